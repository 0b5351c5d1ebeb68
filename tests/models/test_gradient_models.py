"""Linear, minimax and boosted models."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from cost_problems import loss, problem
from eprofits import metrics as m
from eprofits import models as em
from eprofits.models.linear._optimizers import PenalisedLoss
from eprofits.selection._families import logit_penalty
from messages import refused

X, Y, COSTS = problem()
GAIN = np.where(Y, COSTS["fn_cost"], -COSTS["fp_cost"])
EXACT = em.LBFGSBOptimizer(tolerance=1e-7)


class Squared(m.Strategy):
    weighted = True

    def score(self, costs, sample):
        return -sample.mean((sample.scores - costs.gain(sample.y)) ** 2)

    def derivatives(self, costs, sample):
        return 2 * (sample.scores - costs.gain(sample.y)), np.full(len(sample.y), 2.0)


def held_out_savings(fitted):
    new, y, costs = problem(seed=1)
    return m.expected_savings_score(y, fitted.predict(new), **costs)


@pytest.mark.parametrize(
    "strategy", [m.Cost(), m.LogCost(), m.Savings(), m.MaxProfit(alpha=3), Squared()]
)
def test_the_penalised_gradient_matches_finite_differences(strategy):
    objective = loss(strategy).bind(Y, sample_weight=np.arange(len(Y)) % 3, **COSTS)
    task = PenalisedLoss(X, objective, l1=0, l2=0.3, intercept=True, rng=None)
    at = np.array([0.5, -1, 0.2, 0.1, -0.4])
    slopes = approx_fprime(at, lambda weights: task.smooth(weights)[0], 1e-7)
    np.testing.assert_allclose(task.smooth(at)[1], slopes, atol=1e-5)


def test_max_profits_derivatives_are_those_of_the_smoothed_step():
    margin = X[:, 0]
    gain = np.where(Y, COSTS["fn_cost"].mean(), -COSTS["fp_cost"].mean())
    slopes = -gain * (expit(3 * (margin + 1e-6)) - expit(3 * (margin - 1e-6))) / 2e-6
    gradient, _ = loss(m.MaxProfit(alpha=3)).bind(Y, **COSTS).derivatives(margin)
    np.testing.assert_allclose(gradient, slopes, atol=1e-7)


@pytest.mark.parametrize("intercept", [True, False])
def test_log_cost_is_weighted_logistic_regression(intercept):
    scaled = (X + 0.5) / X.std(axis=0)
    shared = {"C": 0.05, "fit_intercept": intercept}
    peer = LogisticRegression(**dict([logit_penalty(0.05)]), fit_intercept=intercept, tol=1e-9)
    peer.fit(scaled, Y, sample_weight=np.abs(GAIN) / np.abs(GAIN).mean())
    ours = em.CSLogitClassifier(loss=loss(m.LogCost()), l1_ratio=0, optimizer=EXACT, **shared)
    ours.fit(scaled, Y, **COSTS)
    np.testing.assert_allclose(
        ours.decision_function(scaled), peer.decision_function(scaled), atol=5e-3
    )


def test_l1_zeroes_the_noise_and_units_do_not_matter():
    fitted = em.CSLogitClassifier(C=0.1, optimizer=EXACT).fit(X, Y, **COSTS)
    assert (fitted.coef_[0] == 0).tolist()[::3] == [False, True]
    moved = np.column_stack([X * [1e6, 1e-6, 1, 1] + 50, np.full(len(X), 0.1)])
    other = em.CSLogitClassifier(C=0.1, optimizer=EXACT).fit(moved, Y, **COSTS)
    np.testing.assert_allclose(
        other.decision_function(moved), fitted.decision_function(X), atol=0.02
    )


def test_the_coefficients_alone_give_the_decision():
    fitted = em.ProfLogitClassifier().fit(X, Y, **COSTS)
    np.testing.assert_allclose(X @ fitted.coef_[0] + fitted.intercept_, fitted.decision_function(X))


def test_the_genetic_search_improves_on_its_start():
    start = em.CSLogitClassifier(loss=loss(m.LogCost())).fit(X, Y, **COSTS)
    evolved = em.ProfLogitClassifier(random_state=0).fit(X, Y, **COSTS)
    before, after = (
        loss(m.EmpiricalMaxProfit())(Y, fitted.decision_function(X), **COSTS)
        for fitted in (start, evolved)
    )
    assert after > before + 0.002


@pytest.mark.parametrize("kind", ["lbfgs", "adam", "lightgbm", "xgboost"])
def test_a_schedule_is_any_function_of_the_step(kind):
    asked = []

    def alpha(step):
        asked.append(step)
        return 1 + step / 20

    def build(**settings):
        if kind == "lbfgs":
            return em.CSLogitClassifier(
                optimizer=em.LBFGSBOptimizer(alpha_schedule=alpha), **settings
            )
        if kind == "adam":
            adam = em.Adam(lambda step: 0.1 * 0.99**step, alpha_schedule=alpha, batch_size=300)
            return em.CSLogitClassifier(optimizer=adam, random_state=0, **settings)
        return em.CSBoostClassifier(kind, alpha_schedule=alpha, **settings)

    assert held_out_savings(build(loss=loss(m.MaxProfit())).fit(X, Y, **COSTS)) > 0.45
    fits = 1 if kind in ("lbfgs", "adam") else 3  # a booster fits twice more for probabilities
    assert asked == list(range(max(len(asked) // fits, 5))) * fits
    with refused("no-smoothed-cutoff"):
        build().fit(X, Y, **COSTS)


def moments():
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    parts = scaled[Y == 0], scaled[Y == 1]
    return (
        scaled,
        [part.mean(axis=0) for part in parts],
        [np.cov(part.T, bias=True) for part in parts],
    )


@pytest.mark.parametrize(
    "penalty", [{}, {"lambda_reg": 0.02}, {"lambda_reg": 0.02, "penalty": "l1"}]
)
@pytest.mark.parametrize("kind", [em.ProfMPMClassifier, em.ProfMEMPMClassifier])
def test_minimax_matches_a_direct_search(kind, penalty):
    scaled, means, covariances = moments()
    stakes = np.array([(Y == 0).sum(), 4 * Y.sum()])

    def accuracies(point):
        margins = [-(point[:4] @ means[0] + point[4]), point[:4] @ means[1] + point[4]]
        reach = np.array(
            [
                max(d, 0) / np.sqrt(point[:4] @ c @ point[:4])
                for d, c in zip(margins, covariances, strict=True)
            ]
        )
        reach = np.full(2, reach.min()) if kind is em.ProfMPMClassifier else reach
        return reach**2 / (1 + reach**2), point[:4] / max(min(margins), 1e-9)

    def worst(point):
        accuracy, slopes = accuracies(point)
        if not point[:4] @ means[0] <= -point[4] <= point[:4] @ means[1]:
            return 1e9  # the boundary must pass between the classes' means
        size = np.abs(slopes).sum() if "penalty" in penalty else slopes @ slopes / 2
        return stakes @ (1 - accuracy) / stakes.sum() + penalty.get("lambda_reg", 0) * size

    point = np.array([1, -1, 0, 0, -0.4])
    for _ in range(4):
        point = minimize(worst, point, method="Nelder-Mead", tol=1e-9).x
    fitted = kind(ridge_penalty=0, **penalty).fit(scaled, Y, fn_cost=4, fp_cost=1)
    np.testing.assert_allclose(fitted.worst_case_accuracy_, accuracies(point)[0], atol=3e-3)
    directions = [slopes / np.linalg.norm(slopes) for slopes in (fitted.coef_[0], point[:4])]
    np.testing.assert_allclose(*directions, atol=0.02)


@pytest.mark.parametrize("strategy", [m.Cost(), m.LogCost(), m.MaxProfit()])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_each_booster_learns_costs_on_shuffled_rows(library, strategy):
    many, y, _ = problem(4000, seed=2)
    # The label says nothing here: whom to target shows only in the costs.
    costs = {"fn_cost": np.where(many[:, 3] > 0, 30.0, 0.1), "fp_cost": 1}
    y = y if isinstance(strategy, m.MaxProfit) else np.roll(y, 1)
    names = ["a,b", "a[b]", "a<b", "Educação"]
    fitted = em.CSBoostClassifier(library, loss=loss(strategy))
    fitted.fit(pd.DataFrame(many, columns=names), y, **costs)
    new = pd.DataFrame(X, columns=names)
    assert list(fitted.feature_names_in_) == names
    np.testing.assert_array_equal(fitted.predict(new), fitted.decision_function(new) > 0)
    if isinstance(strategy, m.MaxProfit):
        assert m.expected_savings_score(Y, fitted.predict(new), fn_cost=15, fp_cost=1) > 0.2
    else:
        assert (fitted.predict(new) == (X[:, 3] > 0)).mean() > 0.95


@pytest.mark.parametrize("library", ["xgboost", "catboost"])
def test_boosters_ignore_the_currency(library):
    one, other = (
        em.CSBoostClassifier(library).fit(X, Y, **{cell: unit * COSTS[cell] for cell in COSTS})
        for unit in (1000, 0.001)
    )
    np.testing.assert_array_equal(one.predict(X), other.predict(X))


def test_a_booster_of_ones_own_starts_at_margin_zero():
    from catboost import CatBoostClassifier
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    for kind, quiet in (
        (LGBMClassifier, {"verbose": -1}),
        (XGBClassifier, {}),
        (CatBoostClassifier, {"verbose": 0}),
    ):
        booster = kind(n_estimators=2, learning_rate=1e-4, **quiet)
        margin = em.CSBoostClassifier(booster).fit(X, Y, **COSTS).decision_function(X)
        assert 0 < np.abs(margin).max() < 1e-3
    with refused("class-weights"):
        em.CSBoostClassifier(LGBMClassifier(class_weight="balanced")).fit(X, Y, **COSTS)


def test_b2boost_is_a_preset():
    clv = 300 * COSTS["fn_cost"]
    costs = {"tp_cost": 15 - 0.3 * 0.95 * clv, "fp_cost": 15 + 0.05 * clv}
    preset = em.B2BoostClassifier().fit(X, Y, clv=clv)
    plain = em.CSBoostClassifier().fit(X, Y, **costs)
    np.testing.assert_allclose(preset.predict_proba(X), plain.predict_proba(X), atol=1e-6)
