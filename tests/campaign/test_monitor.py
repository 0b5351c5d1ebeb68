"""Monitoring a run that was made from a table with a label."""

import numpy as np
import polars as pl
import pytest

import eprofits
from eprofits import Offer, monitor, plan
from messages import refused, warned


@pytest.fixture(scope="module")
def later():
    return eprofits.simulate_customers(3000, seed=8)


def test_customers_like_the_first_keep_the_run(study, later, tmp_path):
    monitoring = monitor(study, later, out=tmp_path / "monitor.html")
    assert monitoring.decision == "keep"
    (outcome,) = monitoring.to_dict()["outcomes"]
    # A monitor judges the probabilities of the label itself, which a window leaves unscaled.
    free = Offer("free", cost=0, contact_cost=0)
    everyone = plan(study, later.drop("churned"), offers=free, window=3)
    listed = everyone.contacts.join(later, "customer_id")
    risk = listed["churn_probability"].to_numpy()
    left = (listed["churned"] == "Yes").to_numpy()
    assert outcome["churners"] == left.sum()
    assert outcome["forecast_churners"] == pytest.approx(risk.sum())
    clv = study.economics.set_params(lifetime_months=36).lifetime_value(listed)
    cost = 0.1 * clv + np.maximum(0.03 * clv, 5)
    pays = risk * clv > cost
    assert outcome["forecast_profit"] == pytest.approx((risk * clv - cost)[pays].sum())
    assert outcome["realised_profit"] == pytest.approx((left * clv - cost)[pays].sum())
    assert "Keep using this model" in (tmp_path / "monitor.html").read_text()


def test_without_outcomes_only_drift_is_judged(study, later):
    active = later.filter(churned="No").drop("churned")
    assert "No outcomes have come in" in monitor(study, active).verdict
    with warned("export-omits-leavers"):
        assert monitor(study, later.filter(churned="No")).to_dict()["outcomes"] == []
    cents = active.with_columns(pl.col("monthly_revenue") * 100)
    with refused("revenue-changed"):
        monitor(study, cents)
    in_cents = monitor(study, cents, accept_changes=True)
    assert in_cents.decision == "retrain"
    assert [shift["name"] for shift in in_cents.to_dict()["inputs"] if shift["moved"]] == [
        "monthly_revenue"
    ]


def test_a_model_that_no_longer_ranks_is_caught_though_the_total_holds(study, later):
    shuffled = later.with_columns(later["churned"].shuffle(0)).drop("cancel_reason")
    misses = monitor(study, shuffled).to_dict()["misses"]
    assert misses
    assert all(miss["group"] for miss in misses)


def test_scores_made_elsewhere_are_monitored(scored):
    study = eprofits.evaluate(scored, score="good")
    assert monitor(study, scored).decision == "keep"
    inflated = monitor(study, scored.with_columns(good=np.sqrt(scored["good"])))
    assert (inflated.decision, inflated.to_dict()["scores"]["moved"]) == ("retrain", True)


def test_drift_that_moves_no_score_keeps_the_run(scored):
    study = eprofits.evaluate(scored, score="good")
    monitoring = monitor(study, scored.with_columns(pl.col("monthly_revenue") * 1.7))
    assert monitoring.decision == "keep"
    assert monitoring.to_dict()["harmless_inputs"] == ["monthly_revenue"]
    assert "hardly changes their scores" in monitoring.verdict
