"""One population gives its true figures in every shape of export and every vendor's layout."""

import re

import polars as pl
import pytest
from exports import LAYOUTS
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
    latest = {one.customer: one for one in subscriptions if one.bills and one.bills[0].start <= AS_OF}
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
