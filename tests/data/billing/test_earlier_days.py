"""An export that is read as of an earlier day shows nothing that happened after that day."""

from datetime import date

import polars as pl
import pytest
from billing_exports import LAYOUTS
from polars.testing import assert_frame_equal
from subscribers import RATES, paying_customers, simulate

from eprofits import Economics, Offer, compare, overview, plan
from eprofits.datasets._reacting_business import ReactingBusiness
from messages import codes

EARLIER = date(2025, 3, 31)


# Bare payments cannot tell one who has just left from one who is late.
@pytest.mark.parametrize("name", [name for name in LAYOUTS if name != "payments"])
def test_nobody_is_under_notice_who_gave_it_later(name, tmp_path):
    layout = LAYOUTS[name]
    subscriptions = simulate(1, facts=layout.facts)
    file, joins = layout.save(subscriptions, tmp_path)
    result = overview(file, exchange_rates=RATES, as_of=EARLIER, **joins)
    assert result.active_customers == len(paying_customers(subscriptions, EARLIER))
    for state in ("notice", "past due"):
        named = set(result.customers.filter(state=state.replace(" ", "_")).to_series())
        assert named <= {one.customer for one in subscriptions if one.state(EARLIER) == state}


def test_a_later_export_gives_the_list_of_the_days_own():
    business = ReactingBusiness(600, seed=3, months=4, history=12)
    day = business.today
    on_the_day = business.subscriptions()
    for _ in range(4):
        business.step()
    run = compare(on_the_day, as_of=day, economics=Economics(margin=0.5), models="logit", folds=2)
    offer = Offer("call", cost=0, contact_cost=5, accept_rate=0.3)
    expected = plan(run, on_the_day, as_of=day, offers=offer)
    replayed = plan(run, business.subscriptions(), as_of=day, offers=offer)
    assert len(expected) > 50
    assert_frame_equal(replayed.contacts, expected.contacts)
    assert "export-rewound" in codes(replayed)


def test_contracts_that_are_agreed_ahead_do_not_make_a_fresh_export_a_later_one():
    today = date.today()
    days = pl.int_range(-400, 25)
    rows = pl.select(
        customer_id=pl.format("C{}", days + 400),
        start_date=today + pl.duration(days=days),
        end_date=pl.when(days % 40 == 1, days < 0).then(today + pl.duration(days=10)),
        mrr=30,
    )
    assert overview(rows, as_of=today).customers["state"].eq("notice").sum() == 10


def test_subscriptions_that_came_and_went_show_a_later_export_without_new_customers():
    customer = pl.int_range(60)
    first = pl.select(
        customer_id=customer, start_date=date(2024, 1, 1) + pl.duration(days=customer)
    )
    first = first.with_columns(end_date=pl.when(customer < 12).then(date(2024, 7, 5)))
    again = first.head(12).with_columns(start_date=date(2024, 8, 1), end_date=date(2024, 9, 9))
    status = pl.when(pl.col("end_date").is_null()).then(pl.lit("active"))
    rows = pl.concat([first, again]).with_columns(status=status.fill_null("cancelled"), mrr=30)
    states = overview(rows, as_of="2024-06-30").customers["state"]
    assert states.to_list() == ["paying"] * 60
