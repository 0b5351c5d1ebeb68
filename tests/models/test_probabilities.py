"""predict_proba is a probability, also where predict and decision_function hold the costs."""

from functools import cache

import numpy as np
import pytest
from imblearn.pipeline import make_pipeline
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import LinearSVC

from cost_problems import TRAINED, loss, model
from eprofits import metrics as m
from eprofits import models as em
from eprofits.metrics._scorer import own_decisions
from messages import refused


def world(rows, seed):
    """Customers whose risk is known, and whose value is a feature that says nothing of it."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    X[:, 2] = np.exp(X[:, 2])
    risk = expit(-2 + 1.2 * X[:, 0] - 0.8 * X[:, 1])
    y = (rng.random(rows) < risk).astype(int)
    return X, y, {"fn_cost": 5 * X[:, 2], "fp_cost": 1}, risk


X, Y, COSTS, _ = world(1500, seed=0)
NEW, NEW_Y, NEW_COSTS, RISK = world(5000, seed=1)


@cache
def fitted(name):
    return model(name).fit(X, Y, **COSTS)


def true_gain_at_break_even(probability):
    won = NEW_COSTS["fn_cost"]
    targeted = probability * won > 1 - probability
    return (RISK * won - (1 - RISK)) @ targeted


@pytest.mark.parametrize("name", [*TRAINED, "RobustCS"])
def test_probabilities_are_near_the_truth_and_pay_at_break_even(name):
    probability = fitted(name).predict_proba(NEW)[:, 1]
    assert np.abs(probability - RISK).mean() < 0.03
    valuable = NEW[:, 2] > 2
    assert probability[valuable].mean() == pytest.approx(RISK[valuable].mean(), abs=0.03)
    assert true_gain_at_break_even(probability) > 0.98 * true_gain_at_break_even(RISK)
    np.testing.assert_array_equal(
        fitted(name).predict(NEW), fitted(name).decision_function(NEW) > 0
    )


def test_what_only_a_tree_can_see_is_in_its_probabilities():
    risk = np.where(np.abs(X[:, 0]) > 1, 0.5, 0.05)
    y = np.random.default_rng(0).random(len(X)) < risk
    holed = np.where(X < -2, np.nan, X)
    tree = em.CSTreeClassifier().fit(holed, y, fn_cost=4, fp_cost=1)
    assert np.abs(tree.predict_proba(holed)[:, 1] - risk).mean() < 0.05


@pytest.mark.parametrize("name", ["CSBoost", "ProfMPM"])
def test_memorised_noise_gives_the_base_rate(name):
    rng = np.random.default_rng(0)
    noise, new = rng.normal(size=(2, 400, 60))
    y = np.arange(400) % 4 == 0
    probability = model(name).fit(noise, y, fn_cost=3, fp_cost=1).predict_proba(new)[:, 1]
    assert np.abs(probability - 0.25).mean() < 0.05


def test_weights_count_as_rows():
    weights = np.where(Y, 3, 1) * (np.arange(len(Y)) % 5 > 0)
    tree = model("CSTree").fit(X, Y, sample_weight=weights, **COSTS)
    tripled = 3 * RISK / (3 * RISK + 1 - RISK)
    assert np.abs(tree.predict_proba(NEW)[:, 1] - tripled).mean() < 0.04


def test_a_sample_of_more_than_half_the_rows_needs_no_bootstrap():
    bag = em.CSBaggingClassifier(n_estimators=2, bootstrap=False, max_samples=len(X) - 1)
    assert np.abs(bag.fit(X, Y, **COSTS).predict_proba(NEW)[:, 1] - RISK).mean() < 0.03
    with refused("no-probabilities"):
        bag.estimators_[0].predict_proba(NEW)


@pytest.mark.parametrize(
    ("inner", "calibrator"),
    [(model("CSTree"), None), (model("CSTree"), "sigmoid"), (LinearSVC(), None)],
)
def test_a_rule_has_probabilities_whatever_its_calibrator(inner, calibrator):
    rule = em.CSThresholdClassifier(inner, calibrator=calibrator).fit(X, Y, **COSTS)
    assert np.abs(rule.predict_proba(NEW)[:, 1] - RISK).mean() < 0.04


def test_scikit_learns_wrappers_get_probabilities():
    tree = FrozenEstimator(fitted("CSTree"))
    targeted = FixedThresholdClassifier(tree, threshold=0.3).fit(X, Y).predict(NEW)
    assert (targeted == (RISK > 0.3)).mean() > 0.95
    calibrated = CalibratedClassifierCV(tree).fit(NEW, NEW_Y)
    assert calibrated.predict_proba(X)[:, 1].mean() == pytest.approx(Y.mean(), abs=0.02)


@pytest.mark.parametrize("name", ["CSTree", "RobustCS"])
def test_a_metrics_scorer_judges_the_score_that_was_trained(name):
    margin = fitted(name).decision_function(NEW)
    cost = m.expected_cost_loss(NEW_Y, expit(margin), **NEW_COSTS)
    assert m.expected_cost_loss.scorer()(fitted(name), NEW, NEW_Y, **NEW_COSTS) == -cost
    ranking = loss(m.EmpiricalMaxProfit())
    profit = ranking(NEW_Y, margin, **NEW_COSTS)
    assert ranking.scorer()(fitted(name), NEW, NEW_Y, **NEW_COSTS) == profit


def test_a_classifier_after_the_cost_sampler_is_scored_on_its_decisions():
    sampler = em.CostSensitiveSampler(loss=loss(m.Cost(), fn_cost=5, fp_cost=1))
    pipeline = make_pipeline(sampler, LogisticRegression()).fit(X, Y)
    np.testing.assert_array_equal(own_decisions(pipeline, NEW, None), pipeline.predict(NEW))
