"""One population gives its true figures in every shape of export and every vendor's layout."""

import re

import polars as pl
import pytest
from billing_exports import LAYOUTS
from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st
from subscribers import AS_OF, RATES, mrr_by_customer, paying_customers, simulate, true_months

from eprofits import overview
from messages import refused

# The amounts of prorations are rounded to cents, or to whole yen.
CENTS = 0.25


def assert_today_is_true(result, subscriptions):
    true_mrr = mrr_by_customer(subscriptions, AS_OF)
    assert result.active_customers == len(paying_customers(subscriptions, AS_OF))
    assert result.mrr == pytest.approx(sum(true_mrr.values()), abs=CENTS)
    customers = result.customers.filter(pl.col("mrr") > 0)
    mrr = dict(zip(customers.to_series(), customers["mrr"], strict=True))
    assert mrr == pytest.approx({name: paid for name, paid in true_mrr.items() if paid}, abs=CENTS)


def assert_history_is_true(result, subscriptions):
    assert_today_is_true(result, subscriptions)
    months = {month["month"]: month for month in result.to_dict()["months"]}
    truth = true_months(subscriptions)
    assert list(months) == list(truth)
    for name, true_month in truth.items():
        month = {key: months[name][key] for key in true_month}
        assert month == pytest.approx(true_month, abs=CENTS), name


def assert_departures_are_true(result, subscriptions, shows):
    latest = {
        one.customer: one for one in subscriptions if one.bills and one.bills[0].start <= AS_OF
    }
    gone = {name: one for name, one in latest.items() if one.state(AS_OF) == "gone"}
    leavers = result.customers.filter(pl.col("left_on").is_not_null())
    assert set(leavers.to_series()) == gone.keys()
    if "days" in shows:
        days = dict(zip(leavers.to_series(), leavers["left_on"], strict=True))
        assert days == {name: one.end for name, one in gone.items()}
    if "causes" in shows:
        failed = leavers.filter(cause="failed_payment").to_series()
        assert set(failed) == {name for name, one in gone.items() if one.failed}
    for state in shows & {"notice", "past due"}:
        named = result.customers.filter(state=state.replace(" ", "_")).to_series()
        assert set(named) == {name for name, one in latest.items() if one.state(AS_OF) == state}


def overview_of(layout, subscriptions, folder, **options):
    file, joins = layout.save(subscriptions, folder)
    return overview(file, exchange_rates=RATES, as_of=AS_OF, **joins, **options)


def check_layout(layout, population, folder):
    subscriptions = simulate(population, facts=layout.facts)
    result = overview_of(layout, subscriptions, folder)
    assert_history_is_true(result, subscriptions)
    assert_departures_are_true(result, subscriptions, layout.shows)
    if layout.forgets:
        subscriptions = simulate(population, facts=layout.facts | layout.forgets)
        assert_today_is_true(overview_of(layout, subscriptions, folder), subscriptions)


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_true_figures(name, tmp_path):
    @seed(len(name))
    @settings(max_examples=1, phases=[Phase.generate], database=None, deadline=None)
    @given(st.integers(0, 10**6).filter(bool))
    def holds(population):
        check_layout(LAYOUTS[name], population, tmp_path)

    holds()


FLATTENINGS = {
    "underscores": lambda name: name.replace(".", "_"),
    "no indexes": lambda name: re.sub(r"(\.data)?\.0", "", name),
    "brackets": lambda name: name.replace(".0", "[0]"),
    "a page of a list": lambda name: f"data.{name}",
    "a prefix": lambda name: f"subscription.{name}",
    "capitals": lambda name: name.upper().replace(".", "__"),
}


def export_of(name, customers=50, without=()):
    layout = LAYOUTS[name]
    subscriptions = simulate(1, customers, layout.facts - set(without))
    return subscriptions, *layout.tables(subscriptions)


@pytest.mark.parametrize(
    ("name", "flattening"),
    [
        ("Stripe", "underscores"),
        ("Stripe", "a prefix"),
        ("Stripe with plans", "a page of a list"),
        ("Stripe's invoices", "no indexes"),
        ("Chargebee", "capitals"),
        ("Paddle", "brackets"),
    ],
)
def test_nested_fields_may_be_flattened_in_any_way(name, flattening):
    subscriptions, export, _ = export_of(name)
    result = overview(export.rename(FLATTENINGS[flattening]), exchange_rates=RATES, as_of=AS_OF)
    assert_history_is_true(result, subscriptions)


def test_a_joined_table_of_customers_changes_no_subscription():
    subscriptions, export, joins = export_of("Stripe in Fivetran")
    customers = export.select(id="customer_id").unique()
    customers = customers.with_columns(currency=pl.lit("usd"), is_deleted=True)
    tables = {
        "customer": customers,
        "all_items": joins["subscription_item"],
        "price": joins["price"],
    }
    result = overview(export, join=tables, exchange_rates=RATES, as_of=AS_OF)
    assert_history_is_true(result, subscriptions)


@pytest.mark.parametrize(
    ("times_the_price", "dates_were_rewritten"),
    [(13, True), (60, True), (25, False), (13, False), (61, False)],
)
def test_whole_units_under_a_header_of_cents_are_asked_about(times_the_price, dates_were_rewritten):
    subscriptions, export, _ = export_of("Stripe with plans", without=["currencies"])
    cleaned = export.with_columns(pl.col("plan.amount") // 100 * times_the_price)
    if dates_were_rewritten:
        times = [cells.name for cells in export if cells.dtype.is_integer() and cells.max() > 1e9]
        cleaned = cleaned.with_columns(pl.from_epoch(name).dt.date() for name in times)
    with refused("unknown-money-unit"):
        overview(cleaned, as_of=AS_OF)

    true_mrr = times_the_price * sum(mrr_by_customer(subscriptions, AS_OF).values())
    answered = overview(cleaned, as_of=AS_OF, billing={"minor_units": False})
    assert answered.mrr == pytest.approx(true_mrr)
    with_original = cleaned.with_columns((pl.col("plan.amount") * 100).alias("plan.amount_decimal"))
    assert overview(with_original, as_of=AS_OF).mrr == pytest.approx(true_mrr)


def test_lines_for_different_days_may_not_share_a_row():
    _, export, _ = export_of("Stripe's invoices", without=["currencies"])
    day = pl.when(pl.int_range(pl.len()) == 3).then("created")
    fee = {"lines.data.1.period.start": day, "lines.data.1.period.end": day}
    with refused("lines-side-by-side", "1 invoice"):
        overview(export.with_columns(**fee), as_of=AS_OF)


def test_an_mrr_that_was_wiped_on_leaving_does_not_make_trials_of_the_leavers():
    _, export, _ = export_of("Chargebee", customers=120, without=["currencies"])
    with refused("wiped-revenue"):
        overview(export.drop("subscription.plan_unit_price"), as_of=AS_OF)


@pytest.mark.parametrize("name", ["Recurly", "invoices"])
def test_the_day_of_the_export_is_found(name):
    subscriptions, export, _ = export_of(name, customers=400, without=["currencies"])
    assert_today_is_true(overview(export), subscriptions)
