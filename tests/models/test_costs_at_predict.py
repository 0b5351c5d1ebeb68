"""Costs that a decision rule is given after it was fitted."""

import warnings

import numpy as np
import pytest

from cost_problems import RULES, loss, model, problem
from eprofits import metrics as m
from messages import warned

X, Y, COSTS = problem()
EVEN = {"fp_cost": 1, "fn_cost": 1}


@pytest.mark.parametrize("name", RULES)
def test_the_placeholder_is_not_mixed_with_real_costs(name):
    with warned("no-costs"):
        rule = model(name).fit(X, Y)
    p = rule.predict_proba(X)[:, 1]
    np.testing.assert_allclose(rule.expected_gain(X), p - (1 - p))
    np.testing.assert_allclose(rule.expected_gain(X, tp_cost=-0.1, fp_cost=1), 0.1 * p - (1 - p))
    late = rule.predict(X, tp_cost=-0.1, fp_cost=1)
    np.testing.assert_array_equal(late, p > 1 / 1.1)
    early = model(name).fit(X, Y, tp_cost=-0.1, fp_cost=1).predict(X)
    np.testing.assert_array_equal(late, early)


@pytest.mark.parametrize("strategy", [m.Cost(), m.MaxProfit()])
@pytest.mark.parametrize("fitted_on", [{"fn_cost": 9}, {"fn_cost": COSTS["fn_cost"]}])
def test_a_learnt_rate_gives_way_to_new_costs(strategy, fitted_on):
    rule = model("CSRate", loss=loss(strategy)).fit(X, Y, fp_cost=1, **fitted_on)
    p = rule.predict_proba(X)[:, 1]
    np.testing.assert_array_equal(rule.predict(X, fn_cost=0.25), p > 0.8)
    np.testing.assert_array_equal(
        rule.predict(X, fp_cost=COSTS["fp_cost"], fn_cost=2), 2 * p > (1 - p) * COSTS["fp_cost"]
    )


def test_a_learnt_rate_holds_under_the_costs_that_it_was_learnt_on():
    rule = model("CSRate").fit(X, Y, fn_cost=COSTS["fn_cost"], fp_cost=1)
    later = X + 1
    chosen = rule.predict(later, fn_cost=COSTS["fn_cost"][::-1], fp_cost=1, tn_cost=0)
    assert chosen.mean() == pytest.approx(rule.rate_, abs=1 / len(X))


def test_a_fixed_rate_says_that_new_costs_cannot_move_it():
    rule = model("CSRate", rate=0.1).fit(X, Y, **EVEN)
    with warned("rate-overrides-costs"):
        assert rule.predict(X, fn_cost=50).sum() == 90
    with warnings.catch_warnings(action="error"):
        rule.predict(X, **EVEN)
        rule.predict(X, **COSTS)


@pytest.mark.parametrize("name", RULES)
def test_a_loss_without_a_cut_off_is_warned_of(name):
    with warned("loss-without-cut-off") as texts:
        model(name, loss=loss(m.AUEPC())).fit(X, Y, **COSTS)
    assert "AUEPC" in texts[0]
    with warnings.catch_warnings(action="error"):
        model(name, loss=loss(m.MaxProfit())).fit(X, Y, **COSTS)
