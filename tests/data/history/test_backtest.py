"""From a history to a list, against the simulation's truth."""

import json
from datetime import date
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from lifelines import KaplanMeierFitter

import worlds
from browsing import browser, look_over
from eprofits import Economics, InputError, Offer, check, compare, plan, prepare
from eprofits.economics._economics import unit_economics
from eprofits.response._belief import RateBelief
from eprofits.risk._seasonality import Seasons
from eprofits.run import _model_files
from messages import refused, warning

ECONOMICS = Economics(margin=worlds.MARGIN, discount_rate=worlds.DISCOUNT, accept_rate=0.5)
VOUCHER = Offer("voucher", cost=20, contact_cost=3, accept_rate=worlds.ACCEPTANCE)
QUICK = {"folds": 2, "jobs": 1, "economics": ECONOMICS}


@pytest.fixture(scope="module")
def events(business):
    return {"logins": business.logins}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return tmp_path_factory.mktemp("run")


@pytest.fixture(scope="module")
def study(business, events, run):
    return compare(business.subscriptions, events=events, models="logit,hazard", out=run, **QUICK)


@pytest.fixture(scope="module")
def chosen(study, business, events):
    # The doubt about the acceptance rate is wide enough to hide any other error.
    with patch.object(RateBelief, "interval", lambda _, rate: (rate, rate)):
        return plan(study, business.subscriptions, events=events, offers=VOUCHER)


def test_the_forecast_comes_true(chosen, business):
    found, gain = chosen.to_dict(), worlds.true_gain(business)
    true = gain[business.active.is_in(chosen.contacts["customer_id"].implode()).to_numpy()].sum()
    assert (found["customers"], found["horizon"]) == (len(business.active), 3)
    assert found["expected_churners"] == pytest.approx(worlds.true_churn(business).sum(), rel=0.15)
    assert true > 0.7 * gain.clip(0).sum()
    low, high = found["expected_profit_interval"]
    assert low < min(true, found["expected_profit"]) < max(true, found["expected_profit"]) < high
    assert low > -0.5 * true  # which few leavers accept is chance, so a short list may lose
    assert high < 2.5 * true


def test_totals_are_those_of_one_campaign_and_count_no_departure_twice(study):
    rows, found = study.predictions, study.to_dict()
    assert study.backtest["cutoff"].to_list() == ["2025-07-01", "2025-10-01"]
    assert rows.filter("churned")["id"].is_unique().all()
    listed = pl.col(f"probability_{study.winner}") > pl.col("break_even")
    offer = 0.1 * pl.col("clv")
    gain = pl.when("churned").then(0.5 * (pl.col("clv") - offer)).otherwise(-offer) - (
        0.3 * offer
    ).clip(5)
    profits = (
        rows.group_by("cutoff").agg((gain * listed).sum().alias("profit")).sort("cutoff")["profit"]
    )
    assert study.backtest["profit"].to_list() == pytest.approx(profits.to_list())
    assert found["models"][0]["e_profits"] == pytest.approx(profits.mean())
    by_value = study.segments().filter(name=study.winner)
    assert by_value["e_profits"].sum() == pytest.approx(profits.mean())
    assert study.sensitivity(accept_rate=0.5)["e_profits"][0] == pytest.approx(profits.mean())
    curve = study.figures["profit"].data.filter(series=study.winner)
    assert curve["total_profit"][-1] == pytest.approx(study.baselines["everyone"])
    assert "Forecast to leave" in study.to_html()
    assert {"total_paid", "cancel_reason"} <= found["excluded"].keys()


def test_the_backtest_learns_nothing_from_its_own_months(business):
    def scores(table):
        rows = compare(table, models="logit", holdout=0.1, **QUICK).predictions
        return rows["probability_logit"].to_numpy(), rows["clv"].to_numpy(), rows["churned"].sum()

    table = business.snapshots.drop("city")
    early = (pl.col("month") > date(2025, 10, 1)) & pl.col("customer_id").str.ends_with("17")
    before, after = scores(table), scores(table.filter(~early))
    assert after[2] > before[2]
    assert np.array_equal(before[:2], after[:2])


def test_a_stored_run_and_a_prepared_table_give_the_same_plan(
    chosen, run, business, events, command, monkeypatch
):
    business.subscriptions.write_csv("subscriptions.csv")
    business.logins.write_csv("logins-today.csv")
    offer = ("--offer", "voucher:cost=20,contact_cost=3,accept_rate=0.3", "--json")
    status, out, err = command(
        "plan", run, "subscriptions.csv", "--events", "logins-today.csv", *offer
    )
    assert status == 0, err
    assert json.loads(out)["expected_profit"] == pytest.approx(chosen.to_dict()["expected_profit"])
    table = prepare(business.subscriptions, events=events).table
    assert plan(run, table, offers=VOUCHER).contacts.equals(chosen.contacts)
    monkeypatch.setattr(_model_files, "installed", lambda name: "99")
    refitted = plan(run, table, offers=VOUCHER).contacts
    assert refitted["expected_gain"].to_list() == pytest.approx(
        chosen.contacts["expected_gain"].to_list()
    )


def test_a_plan_may_value_customers_in_other_ways(study, chosen, business, events):
    table = prepare(business.subscriptions, events=events).table

    def mean(**economics):
        return plan(study, table, max_contacts=1, **economics).to_dict()["mean_clv_by_retention"][0]

    usual = chosen.to_dict()["mean_clv_by_retention"][0]
    assert usual["mean_clv"] == pytest.approx(worlds.true_stake(business).mean(), rel=0.15)
    assert mean(lifetime_months=12)["mean_clv"] < 0.6 * usual["mean_clv"]
    assert mean(margin=0.25)["mean_clv"] == pytest.approx(usual["mean_clv"] / 2)
    assert mean(lifetime_months="perpetuity")["lifetime_months"] is None
    assert "Weibull" in mean(retention="weibull")["retention"]


def test_a_plan_refuses_what_the_run_cannot_answer(study, business, events):
    with refused("missing-event-table", "`events=`"):
        plan(study, business.subscriptions)
    recent = {"logins": business.logins.filter(pl.col("date") > date(2025, 11, 1))}
    with refused("too-few-days-of-events"):
        plan(study, business.subscriptions, events=recent)
    with pytest.raises(InputError, match="within 3 months"):
        plan(study, business.subscriptions, events=events, horizon=12)


def test_a_plan_on_snapshots_needs_those_that_it_looks_back_on(business):
    study = compare(business.snapshots, models="logit", horizon=4, **QUICK)
    with refused("too-few-snapshots"):
        plan(study, business.snapshots.filter(month=business.as_of))
    found = plan(
        study, business.snapshots.filter(pl.col("month") > date(2025, 9, 1)), accept_rate=1
    )
    assert found.contacts.equals(plan(study, business.snapshots, accept_rate=1).contacts)
    assert "stays for the whole 4 months" in found.verdict


def test_a_window_gives_both_ends_of_what_its_list_may_earn(business):
    past, today = worlds.cohort(business)
    chosen = plan(compare(past, window=3, models="logit", **QUICK), today, offers=VOUCHER)
    listed = business.active.is_in(chosen.contacts["customer_id"].implode()).to_numpy()
    found = chosen.to_dict()
    assert (
        found["profit_if_risk_lasts"]
        < worlds.true_gain(business)[listed].sum()
        < found["expected_profit"]
    )
    assert "how long such risk lasts" in chosen.verdict


def test_a_column_kept_against_advice_trips_the_last_guard(business):
    table = business.subscriptions.drop("city")
    found = compare(table, models="logit", keep="cancel_reason", **QUICK)
    assert "'cancel_reason'" in warning(found, "kept-leak")
    assert any("left in the latest 3 months" in text for text in found.warnings)


def test_the_curve_has_late_entry_as_in_lifelines(business):
    rows = prepare(business.subscriptions, horizon=1).table.drop_nulls("churned")
    spells = rows.group_by("customer_id").agg(
        pl.col("churned").any(),
        entry=pl.col("tenure_months").min(),
        exit=pl.col("tenure_months").max() + 1,
    )
    peer = KaplanMeierFitter().fit(
        spells["exit"].to_numpy(), spells["churned"].to_numpy(), entry=spells["entry"].to_numpy()
    )
    found = compare(business.subscriptions, models="logit", horizon=1, **QUICK)._run.economics
    months = np.arange(1, 50)
    ours = unit_economics(found).valuation.fitted.observed.survival(months)
    assert ours == pytest.approx(peer.predict(months).to_numpy())


def test_the_settings_file_reads_the_history_alike(business, command):
    business.subscriptions.write_csv("subscriptions.csv")
    business.tickets.write_csv("tickets.csv")
    given = ("--events", "tickets.csv", "--horizon", 2, "--grace", 4)
    first = command("check", "subscriptions.csv", *given, "--out", "s.toml", "--json")[1]
    again = command("check", "subscriptions.csv", "--config", "s.toml", "--json")[1]
    assert json.loads(first)["verdict"] == json.loads(again)["verdict"]
    assert json.loads(first)["churners"] == check(business.subscriptions).to_dict()["churners"] > 0


@pytest.mark.parametrize(
    "effect",
    [lambda m: 0 * m, lambda m: 0.4 * np.cos(np.pi * m / 6), lambda m: 0.4 * (m > 28)],
    ids=["flat", "seasons", "step"],
)
def test_the_calendar_is_followed(effect):
    month, future = np.arange(36), np.arange(36, 39)
    left = np.random.default_rng(0).poisson(400 * np.exp(effect(month)))
    mean, spread = Seasons.fit(month, left, np.full(36, 400.0)).forecast(future)
    assert mean.mean() == pytest.approx(effect(future).mean(), abs=0.07)
    assert 0 < np.sqrt(spread.mean()) < 0.15


def test_the_pages_of_a_history(study, chosen, business):
    whole = study.to_dict()["whole_base"]
    assert whole["customers"] == len(business.active)
    with browser() as visit:
        look_over(page := visit(study))
        assert page.locator("#figure-backtest_profit img").count() == 1
        assert f"today's {whole['customers']:,} customers" in page.inner_text("#verdict")
        low, high = chosen.to_dict()["expected_profit_interval"]
        assert f"{low:,.0f} to {high:,.0f}" in visit(chosen).inner_text("#verdict")
