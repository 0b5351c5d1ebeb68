"""Expected maximum profit against every cut, integrated on a fine grid of probabilities."""

import numpy as np
import pytest
import sympy
import sympy.stats as ss
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from eprofits.metrics import CostMatrix, MaxProfit, Metric
from messages import refused, warned

RNG = np.random.default_rng(3)
Y = RNG.random(60) < 0.4
SCORES = RNG.normal(Y).round(1)
GRID = (np.arange(100_000) + 0.5) / 100_000


def oracle(tp_benefit, fp_cost, y=Y, scores=SCORES, weights=None):
    """The mean over draws of the best cut's profit, and of its share."""
    cuts = np.array([scores >= limit for limit in [np.inf, *np.unique(scores)[::-1]]])
    benefit, cost = np.broadcast_arrays(tp_benefit, fp_cost)
    profits = np.outer(benefit, (cuts & y).mean(1)) - np.outer(cost, (cuts & ~y).mean(1))
    best_profit = profits.max(axis=1)
    best_share = cuts.mean(axis=1)[profits.round(11).argmax(axis=1)]
    return np.average(best_profit, weights=weights), np.average(best_share, weights=weights)


def profit_and_rate(benefit, cost=1, method="auto", y=Y, scores=SCORES, **parameters):
    metric = Metric(CostMatrix().add_tp_benefit(benefit).add_fp_cost(cost), MaxProfit(method))
    return metric(y, scores, **parameters), metric.optimal_rate(y, scores, **parameters)


class Tent(stats.rv_continuous):
    def _pdf(self, x):
        return 2 * x


x = sympy.Symbol("x")
LAWS = [
    (ss.Uniform("x", -1, 3), stats.uniform(-1, 4)),
    (ss.Beta("x", 0.6, 0.7), stats.beta(0.6, 0.7)),
    (ss.Normal("x", 1, 2), stats.norm(1, 2)),
    (ss.LogNormal("x", 0.2, 0.4), stats.lognorm(0.4, scale=np.exp(0.2))),
    (ss.Gamma("x", 2, 0.7), stats.gamma(2, scale=0.7)),
    (ss.Pareto("x", 0.8, 9), stats.pareto(9, scale=0.8)),
    (ss.Triangular("x", 0, 4, 1), stats.triang(0.25, scale=4)),
    (ss.Triangular("x", 0, 4, 4), stats.triang(1, scale=4)),
    (ss.Exponential("x", 0.8), stats.expon(scale=1.25)),
    (ss.ChiSquared("x", 3), stats.chi2(3)),
    (ss.Weibull("x", 1.5, 2.5), stats.weibull_min(2.5, scale=1.5)),
    (ss.Logistic("x", 1, 0.5), stats.logistic(1, 0.5)),
    (ss.Rayleigh("x", 1.2), stats.rayleigh(scale=1.2)),
    (ss.ContinuousRV(x, 2 * x, sympy.Interval(0, 1)), stats.powerlaw(2)),
    (ss.Poisson("x", 2), stats.poisson(2)),
    (ss.Binomial("x", 5, 0.25), stats.binom(5, 0.25)),
    (ss.Logarithmic("x", 0.5), stats.logser(0.5)),
]


@pytest.mark.parametrize(("symbol", "law"), LAWS, ids=[law.dist.name for _, law in LAWS])
def test_laws(symbol, law):
    discrete = hasattr(law, "pmf")  # scipy finds their quantiles one at a time
    draws = np.searchsorted(law.cdf(np.arange(99)), GRID) if discrete else law.ppf(GRID)
    for formula in (lambda x: (2 * x - 0.7, 1.1), lambda x: (x**2 - x + 0.01, 1.3 - x)):
        exact = profit_and_rate(*formula(symbol))
        assert exact == pytest.approx(oracle(*formula(draws)), rel=2e-4, abs=1e-5)
        assert profit_and_rate(*formula(x), x=law) == pytest.approx(exact, rel=1e-7)
        assert profit_and_rate(*formula(x), "quad", x=law) == pytest.approx(exact, rel=1e-7)
    assert profit_and_rate("2*x - 0.7", 1.1, "quasi-monte-carlo", x=law) == pytest.approx(
        profit_and_rate("2*x - 0.7", 1.1, x=law), rel=1e-3
    )


@given(
    st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=1, max_size=25),
    st.lists(st.integers(-4, 4), min_size=5, max_size=5),
)
def test_costs_of_any_sign(rows, terms):
    y, scores = map(np.array, zip(*rows, strict=True))
    a, b, c, d, e = terms
    z = 4 * GRID[5::10] - 2
    actual = profit_and_rate(
        f"{a} + {b}*x + {e}*x**2", f"{c} + {d}*x", y=y, scores=scores, x=stats.uniform(-2, 4)
    )
    assert actual == pytest.approx(oracle(a + b * z + e * z**2, c + d * z, y, scores), abs=1e-3)


@pytest.mark.parametrize(
    ("law", "centre"),
    [
        (ss.Beta("x", 4e5, 6e5), 0.4),
        (ss.Gamma("x", 1e7, 4e-8), 0.4),
        (ss.Logistic("x", 7e5, 1e-2), 7e5),
        (ss.ContinuousRV(x, 50 * sympy.exp(-100 * abs(x - 7000))), 7000),
    ],
)
@pytest.mark.parametrize("formula", [lambda x: 3 * x, sympy.sqrt])
def test_a_narrow_law_scores_as_its_centre(law, centre, formula):
    assert profit_and_rate(formula(law), 0.37)[0] == pytest.approx(
        profit_and_rate(formula(centre), 0.37)[0], rel=1e-5
    )


def test_rare_values_are_not_left_to_sampling():
    # With free contacts every positive is targeted, so the profit is linear in the means.
    heavy = {"a": stats.beta(6, 14), "v": stats.pareto(1.16, scale=100)}
    assert profit_and_rate("a * v", 0, **heavy)[0] == pytest.approx(Y.mean() * 0.3 * 725, rel=1e-3)
    rare = {"a": stats.bernoulli(5e-6), "v": stats.gamma(4, scale=1e7)}
    assert profit_and_rate("a * v", 0, **rare)[0] == pytest.approx(Y.mean() * 200)
    with warned("rare-values") as texts:
        profit_and_rate("a * v", 0, "monte-carlo", **heavy)
    assert "'v'" in texts[0]


def test_high_powers_of_a_narrow_law():
    moment = np.prod([(2 * k + 1) / (4 * (10_001 + 2 * k)) for k in range(4)])
    actual = profit_and_rate("(v - 0.5)**8 * 1e20", 0, v=stats.beta(5000, 5000))[0]
    assert actual == pytest.approx(Y.mean() * 1e20 * moment)


def test_a_scipy_law_with_only_a_density():
    expected = profit_and_rate("exp(x)", x=stats.powerlaw(2))
    assert profit_and_rate("exp(x)", x=Tent(a=0, b=1)()) == pytest.approx(expected, rel=1e-7)
    assert profit_and_rate("x * v", x=Tent(a=0, b=1)(), v=stats.gamma(3)) == pytest.approx(
        profit_and_rate("x * v", x=stats.powerlaw(2), v=stats.gamma(3)), rel=1e-3
    )


def test_a_discrete_law_is_an_exact_sum():
    law = stats.rv_discrete(values=([1, 3, 8], [0.2, 0.5, 0.3]))
    assert profit_and_rate("x", 2.1, x=law) == pytest.approx(
        oracle([1, 3, 8], 2.1, weights=[2, 5, 3]), 1e-12
    )
    pairs = oracle([1, 3, 8] * 2, np.repeat([1.1, 2.1], 3), weights=[6, 15, 9, 2, 5, 3])
    assert profit_and_rate("x", "1.1 + c", x=law, c=stats.bernoulli(0.25)) == pytest.approx(
        pairs, 1e-12
    )


TWO_LAWS = {"a": stats.beta(6, 14), "b": stats.lognorm(0.5, scale=9)}


@pytest.fixture(scope="module")
def product_of_three():
    # A product of log-normals is log-normal, which leaves one law fewer.
    return profit_and_rate(
        "a * b", 1, "quad", a=TWO_LAWS["a"], b=stats.lognorm(np.hypot(0.5, 0.3), scale=9)
    )


@pytest.fixture(scope="module")
def product_of_two():
    a, b = (law.ppf((np.arange(500) + 0.5) / 500) for law in TWO_LAWS.values())
    return oracle(np.outer(a, b).ravel(), 1)


@pytest.mark.parametrize(
    ("method", "tolerance"),
    [("auto", 5e-4), ("quad", 5e-4), ("quasi-monte-carlo", 5e-4), ("monte-carlo", 2e-2)],
)
def test_several_laws(method, tolerance, product_of_two, product_of_three):
    of_three = profit_and_rate("a * b * c", 1, method, **TWO_LAWS, c=stats.lognorm(0.3))
    assert of_three == pytest.approx(product_of_three, rel=tolerance)
    assert profit_and_rate("a * b * c", 1, method, **TWO_LAWS, c=stats.lognorm(0.3)) == of_three
    of_two = profit_and_rate("a * b", 1, method, **TWO_LAWS)
    assert of_two == pytest.approx(product_of_two, rel=tolerance + 1e-3)


@pytest.mark.parametrize(
    ("benefit", "parameters", "code"),
    [
        (ss.Cauchy("x", 0, 1), {}, "no-finite-mean"),
        (ss.Pareto("x", 1, 1), {}, "no-finite-mean"),
        (ss.Frechet("x", 0.9), {}, "no-finite-mean"),
        ("x", {"x": stats.cauchy()}, "no-finite-mean"),
        ("x", {"x": stats.zipf(1.5)}, "no-finite-mean"),
        ("x**2", {"x": stats.pareto(1.5)}, "no-finite-mean"),
        ("x**2", {"x": stats.pareto(2)}, "no-finite-mean"),
        ("v * x**2", {"x": stats.pareto(1.5), "v": stats.beta(2, 2)}, "no-finite-mean"),
        ("20 / (1 - x)", {"x": stats.norm(0.9, 0.05)}, "no-finite-mean"),
        ("v / (1 - x)", {"x": stats.uniform(0.8, 0.25), "v": stats.gamma(9)}, "no-finite-mean"),
        ("x", {"x": stats.invweibull(0.9)}, "no-finite-mean"),
        (ss.Beta("x", 6, 14) * x, {}, "name-clash"),
        ("log(x)", {"x": stats.norm(1, 1)}, "non-finite-cost"),
        ("1 / x", {"x": stats.poisson(1)}, "non-finite-cost"),
        ("x", {"x": stats.beta(-1, 2)}, "invalid-distribution"),
        ("x", {"x": stats.beta}, "unfrozen-distribution"),
        (ss.Beta("x", x / 2, 1), {}, "name-clash"),
        (ss.Normal("z", 1, x), {"x": -1}, "invalid-distribution"),
        (ss.Normal("z", 1, x), {"x": stats.expon()}, "nested-distribution"),
    ],
)
def test_bad_laws(benefit, parameters, code):
    with refused(code):
        profit_and_rate(benefit, **parameters)
