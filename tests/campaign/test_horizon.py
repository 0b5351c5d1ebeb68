"""A labelled table's forecast over a horizon, against a known truth."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier

from eprofits import Economics, Offer, compare, evaluate, plan
from eprofits.economics._covariate_retention import Cox
from eprofits.economics._economics import unit_economics, with_context
from eprofits.economics._horizon import Horizon
from eprofits.response._belief import RateBelief
from messages import refused

FREE = Offer("free", cost=0, contact_cost=0, accept_rate=0.3)
VOUCHER = Offer("voucher", cost=10, contact_cost=2, accept_rate=0.3)
HAZARDS = np.array([0.01, 0.08])  # each month, of two kinds of customer


def everyone_ever(lifetime, rng, **columns):
    """Customers who joined evenly over three years, with whether they have left by now."""
    since_joining = rng.integers(1, 37, len(lifetime))
    return pl.DataFrame(columns).with_columns(
        customer_id=np.arange(len(lifetime)),
        monthly_revenue=100.0,
        tenure_months=np.minimum(lifetime, since_joining),
        churned=lifetime <= since_joining,
    )


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    kind = rng.integers(0, 2, 8000)
    customers = everyone_ever(rng.geometric(HAZARDS[kind]), rng, kind=kind)
    odds = HAZARDS[kind] * (37 - customers["tenure_months"].to_numpy())
    return customers.with_columns(p=odds / (1 + odds))


@pytest.fixture(scope="module")
def study(table):
    return evaluate(table, score="p")


@pytest.fixture(scope="module")
def active(table):
    return table.filter(~pl.col("churned")).drop("churned")


def risks(chosen, customers):
    return customers.join(chosen.contacts, "customer_id").sort("customer_id")


def test_a_label_with_no_period_gives_the_true_risk_at_every_tenure(study, active):
    listed = risks(plan(study, active, offers=FREE), active)
    assert set(listed["horizon"]) == {3}
    groups = listed.group_by("kind", old=pl.col("tenure_months") > 24)
    for kind, _, risk in groups.agg(pl.col("churn_probability").mean()).iter_rows():
        assert risk == pytest.approx(1 - (1 - HAZARDS[kind]) ** 3, rel=0.25)


def test_a_selection_of_customers_keeps_its_risks(study, active):
    risky = active.filter(kind=1)
    alone, among_all = (risks(plan(study, file, offers=FREE), risky) for file in (risky, active))
    assert alone["churn_probability", "clv"].equals(among_all["churn_probability", "clv"])


def test_a_selection_is_refused_where_the_runs_customers_have_no_scores(study, active):
    renamed = active.rename({"p": "other"})
    with refused("horizon-on-other-customers"):
        plan(study, renamed.filter(kind=1), score="other")
    whole = plan(study, renamed, score="other").to_dict()
    assert whole["expected_churners"] == pytest.approx(whole["curve_churners"], rel=0.02)


def test_the_interval_holds_the_truth_even_where_risk_never_fades(study, active, monkeypatch):
    monkeypatch.setattr(RateBelief, "interval", lambda _, rate: (rate, rate))
    chosen = plan(study, active, offers=VOUCHER)
    stay = 1 - HAZARDS[risks(chosen, active)["kind"].to_numpy()]
    alive = stay[:, None] ** np.arange(36)
    outlast = alive[:, [3]]
    months = np.minimum(alive / outlast, 1) - np.maximum(alive - outlast, 0) / (1 - outlast)
    risk = 1 - stay**3
    true = (risk * 0.3 * (30 * months.sum(axis=1) - 10) - (1 - risk) * 10 - 2).sum()
    figures = chosen.to_dict()
    low, high = figures["expected_profit_interval"]
    assert 0 < low < true < high
    assert figures["profit_if_risk_lasts"] == pytest.approx(true, rel=0.2)


def test_those_who_are_about_to_renew_are_at_risk_and_not_those_who_just_did():
    rng = np.random.default_rng(0)
    yearly = rng.integers(0, 2, 6000)
    lifetime = np.where(yearly, 12 * rng.geometric(0.4, 6000), rng.geometric(0.03, 6000))
    table = everyone_ever(lifetime, rng, yearly=yearly)
    tree = DecisionTreeClassifier(min_samples_leaf=20, random_state=0)
    study = compare(table, models={"tree": tree}, keep="tenure_months", folds=2, jobs=1)
    listed = risks(plan(study, table, offers=FREE), table.filter(yearly=1))
    risk = dict(listed.group_by("tenure_months").agg(pl.col("churn_probability").mean()).rows())
    assert risk[10] == pytest.approx(0.4, abs=0.12)
    assert risk[12] < 0.05


@pytest.mark.parametrize(
    "retention",
    [
        "kaplan-meier",
        "by:plan",
        Cox({"fee": 0.0}, offset=0.0, tenures=[12, 24, 36], hazards=[0.24, 0.48, 0.72]),
    ],
)
def test_customers_leave_between_the_steps_of_a_curve_and_after_its_last(retention):
    rng = np.random.default_rng(0)
    years = rng.geometric(1 - np.exp(-0.24), 5000)
    past = pl.DataFrame({"tenure": 12 * years.clip(None, 3), "fee": 1.0, "plan": "Basic"})
    economics = Economics(revenue="fee", tenure="tenure", retention=retention)
    economics = with_context(economics, horizon=Horizon(months=3)).fit(past, years <= 3)
    today = pl.DataFrame({"tenure": [12, 36, 60], "fee": 1.0, "plan": "Basic"})
    chances = unit_economics(economics).valuation.chance_of_leaving(today, months=3)
    assert chances == pytest.approx(1 - np.exp(-0.06), rel=0.1)


def test_a_ledger_needs_to_know_how_long_an_experiment_ran(tmp_path):
    old = Path(__file__).parents[1] / "stored" / "2" / "runs" / "learnt"
    run = shutil.copytree(old / "run", tmp_path / "run")
    undated = plan(run, old / "active.csv").contacts
    with refused("ledger-needs-horizon"):
        plan(run, old / "active.csv", ledger=tmp_path / "campaigns.db")
    dated = plan(run, old / "active.csv", ledger=tmp_path / "campaigns.db", horizon=6).contacts
    assert set(dated["horizon"]) == {6}
    assert dated["expected_gain"].equals(undated["expected_gain"])


def test_the_longer_a_risk_lasts_the_less_a_risky_customer_is_worth(study, active):
    def values(months):
        listed = risks(plan(study, active, offers=FREE, risk_half_life=months), active)
        newcomers = listed.filter(tenure_months=1)
        return [newcomers.filter(kind=kind)["clv"].mean() for kind in (0, 1)]

    by_curve, fading, lasting = map(values, (0, 12, 1200))
    assert by_curve[0] == pytest.approx(by_curve[1])
    assert lasting[1] < fading[1] < by_curve[1] < fading[0] < lasting[0]
