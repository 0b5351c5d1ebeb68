"""An export that is read as of an earlier day shows nothing that happened after that day."""

from datetime import date

import polars as pl
import pytest
from billing_exports import LAYOUTS
from polars.testing import assert_frame_equal
from subscribers import RATES, paying_customers, simulate

from eprofits import Economics, Offer, check, compare, overview, plan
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


def daily_sign_ups(until=date(2025, 6, 30)):
    """Every tenth customer leaves after 40 days."""
    rows = pl.select(start_date=pl.date_range(date(2024, 1, 1), until)).with_row_index("n")
    end = pl.col("start_date") + pl.duration(days=40)
    has_left = (pl.col("n") % 10 == 0) & (end <= min(until, EARLIER))
    return rows.select(
        "start_date",
        customer_id=pl.format("C{}", "n"),
        end_date=pl.when(has_left).then(end),
        status=pl.when(has_left).then(pl.lit("cancelled")).otherwise(pl.lit("active")),
        mrr=30,
    )


def states_of_twenty(others, *rows):
    """The states on the earlier day of twenty more customers, who each have these rows."""
    usual = {"start_date": date(2024, 2, 1), "mrr": 30}
    twenty = [{"customer_id": f"X{n}"} | usual | row for n in range(20) for row in rows]
    export = pl.concat([others, pl.DataFrame(twenty)], how="diagonal_relaxed")
    customers = overview(export, as_of=EARLIER).customers
    return set(customers.filter(pl.first().str.starts_with("X"))["state"])


JUNE = date(2025, 6, 1)
JUNES_PERIOD = {"current_period_start": JUNE, "current_period_end": date(2025, 7, 1)}


@pytest.mark.parametrize(
    "row",
    [
        {"status": "paused", **JUNES_PERIOD},
        {"status": "paused", "end_date": JUNE},
        {"status": "unpaid", **JUNES_PERIOD},
        {"status": "cancelled", "cancel_requested_at": JUNE},
    ],
)
def test_a_status_that_came_later_does_not_count(row):
    assert states_of_twenty(daily_sign_ups(), row) == {"paying"}


def test_a_later_comeback_does_not_revive_the_subscription_before_it():
    ended = {"status": "active", "end_date": date(2024, 10, 1)}
    comeback = {"status": "active", "start_date": JUNE}
    assert states_of_twenty(daily_sign_ups(), ended, comeback) == {"left"}


def test_starts_that_were_booked_a_month_ahead_leave_an_old_export_as_it_is():
    booked = daily_sign_ups(until=date(2025, 4, 30))
    assert states_of_twenty(booked, {"status": "past_due"}) == {"past_due"}


def test_a_contract_that_was_renewed_later_was_due_like_one_that_was_not():
    rows = pl.select(start_date=pl.date_range(date(2024, 4, 1), date(2025, 6, 30)))
    first_end = pl.col("start_date").dt.offset_by("1y")
    was_due = first_end <= date(2025, 6, 30)
    has_left = was_due & (pl.int_range(pl.len()) % 5 == 0)
    rows = rows.with_columns(
        customer_id=pl.int_range(pl.len()),
        end_date=pl.when(was_due, ~has_left)
        .then(first_end.dt.offset_by("1y"))
        .otherwise(first_end),
        status=pl.when(has_left).then(pl.lit("cancelled")).otherwise(pl.lit("active")),
        mrr=30,
    )
    renewals = overview(rows, as_of=EARLIER).customers["next_renewal"].drop_nulls().sort()
    expected = rows.filter(pl.col("start_date") <= EARLIER).select(first_end).to_series()
    assert renewals.to_list() == expected.to_list()


def test_a_column_that_gives_later_leavers_away_is_no_feature():
    business = ReactingBusiness(600, seed=3, months=5, history=12)
    day = business.today
    for _ in range(5):
        business.step()
    export = business.subscriptions().unique("customer_id", keep="last", maintain_order=True)
    export = export.with_columns(remark=pl.when(pl.col("end_date").is_not_null()).then(pl.lit("x")))
    assert "remark" in check(export, as_of=day).to_dict()["excluded"]
