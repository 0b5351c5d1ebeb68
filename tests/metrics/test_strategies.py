"""Every strategy against brute force over all cuts, in exact fractions."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import log_loss

from eprofits import metrics as m
from eprofits.metrics._ranking import Ranking
from messages import refused

MATRIX = m.expected_cost_loss.cost_matrix
NAMES = ("tp_cost", "fp_cost", "fn_cost", "tn_cost")
cost = st.integers(-6, 6)
row = st.tuples(st.booleans(), st.sampled_from([0, 0.25, 0.5, 0.75, 1]), cost, cost, cost, cost)
tables = st.lists(row, min_size=2, max_size=30)


def arguments(rows):
    y, scores, *cells = map(list, zip(*rows, strict=True))
    return (y, scores), dict(zip(NAMES, cells, strict=True))


def costs_of(row):
    """The cost of targeting the row, and of leaving it."""
    y, _, tp, fp, fn, tn = row
    return (tp, fn) if y else (fp, tn)


def cuts(rows):
    """Each cut's profit per row, share and threshold, smallest first."""
    for limit in [math.inf, *sorted({row[1] for row in rows}, reverse=True)]:
        profit = -sum(Fraction(costs_of(row)[row[1] < limit]) for row in rows) / len(rows)
        yield profit, sum(row[1] >= limit for row in rows) / len(rows), limit


def expected_cost(rows, scores):
    pairs = zip(map(costs_of, rows), scores, strict=True)
    return sum(p * act + (1 - p) * leave for (act, leave), p in pairs) / len(rows)


@given(tables, st.booleans())
def test_best_cut(rows, averaged):
    data, costs = arguments(rows)
    pair = (m.EmpiricalMaxProfit, m.EmpiricalMinCost)
    if averaged:
        # Sixteenths are exact in binary, and the means of 16 copies.
        rows = (rows * 8)[:16]
        data, costs = arguments(rows)
        means = [Fraction(sum(cell), 16) for cell in costs.values()]
        assume(any(means))
        rows, pair = [(*row[:2], *means) for row in rows], (m.MaxProfit, m.MinCost)
    profit, rate, threshold = max(cuts(rows), key=lambda cut: cut[0])
    for sign, strategy in zip((1, -1), pair, strict=True):
        metric = m.Metric(MATRIX, strategy())
        assert metric(*data, **costs) == pytest.approx(sign * float(profit))
        assert metric.optimal_rate(*data, **costs) == pytest.approx(rate)
        assert metric.optimal_threshold(*data, **costs) == threshold
        curve = metric.profit_curve(*data, **costs).select("profit", "rate", "threshold")
        np.testing.assert_allclose(curve, np.array(list(cuts(rows)), float), atol=1e-12)


@given(tables)
def test_expected_costs(rows):
    (y, scores), costs = arguments(rows)
    cost = expected_cost(rows, scores)
    assert m.expected_cost_loss(y, scores, **costs) == pytest.approx(cost)
    assert m.Metric(MATRIX, m.Profit())(y, scores, **costs) == pytest.approx(-cost)
    flat = {p: expected_cost(rows, [p] * len(y)) for p in (0, 1, Fraction(sum(y), len(y)))}
    for baseline, base in [
        ("zero", flat[0]),
        ("one", flat[1]),
        ("zero_one", min(flat[0], flat[1])),
        ("prior", flat[Fraction(sum(y), len(y))]),
        (scores[::-1], expected_cost(rows, scores[::-1])),
    ]:
        if base == 0:
            with refused("free-baseline"):
                m.expected_savings_score(y, scores, baseline=baseline, **costs)
        else:
            savings = m.expected_savings_score(y, scores, baseline=baseline, **costs)
            assert savings == pytest.approx(float((base - cost) / abs(base)))


@given(tables)
def test_decisions_go_to_the_cheaper_action(rows):
    (y, scores), costs = arguments(rows)
    assume(len(set(y)) == 2 and set(scores) - {0, 1})
    decisions = [p * tp + (1 - p) * fp < p * fn + (1 - p) * tn for _, p, tp, fp, fn, tn in rows]
    total = len(rows) * expected_cost(rows, decisions)
    assert m.cost_loss(y, scores, **costs) == pytest.approx(total)
    assert m.cost_loss(y, decisions, **costs, normalize=True) == pytest.approx(total / len(rows))
    if base := expected_cost(rows, [0] * len(y)):
        savings = (base - total / len(rows)) / abs(base)
        assert m.savings_score(y, scores, baseline="zero", **costs) == pytest.approx(savings)


@given(st.lists(row, min_size=2, max_size=6), st.booleans())
def test_area_and_lift_average_over_the_orders_of_tied_rows(rows, normalize):
    def gains(order):
        return np.cumsum([costs_of(row)[1] - costs_of(row)[0] for row in order])

    orders = [sorted(order, key=lambda row: -row[1]) for order in itertools.permutations(rows)]
    perfect = np.max([gains(order) for order in itertools.permutations(rows)], axis=0)
    ratios = np.mean([gains(order) for order in orders], axis=0)[perfect > 0] / perfect[perfect > 0]
    area = np.trapezoid(ratios) if len(ratios) else 0
    normal = area / (len(ratios) - 1) if len(ratios) > 1 else ratios.sum()
    data, costs = arguments(rows)
    actual = m.Metric(MATRIX, m.AUEPC(normalize))(*data, **costs)
    assert actual == pytest.approx(normal if normalize else area / len(rows))
    if len(set(data[0])) == 2:
        top = np.mean([[row[0] for row in order[: round(len(rows) / 2)]] for order in orders])
        assert m.lift_score(*data, fraction=0.5) == pytest.approx(top / np.mean(data[0]))


@given(
    st.lists(st.tuples(row, st.integers(0, 3)), min_size=2, max_size=20),
    st.sampled_from(
        [m.Cost(), m.LogCost(), m.LogCost(True), m.MaxProfit(), m.EmpiricalMaxProfit()]
    ),
)
def test_weights_count_as_repeated_rows(weighted, strategy):
    rows, weights = zip(*weighted, strict=True)
    assume(sum(weights) > 1)
    (data, costs), metric = (
        arguments(rows),
        m.Metric(m.expected_cost_loss.cost_matrix.add_tn_cost(0.37), strategy),
    )
    copies, their_costs = arguments([row for row, weight in weighted for _ in range(weight)])
    for method in (metric.score, metric.optimal_rate):
        expected = pytest.approx(method(*copies, **their_costs))
        assert method(*data, **costs, sample_weight=weights) == expected


@pytest.mark.parametrize("kind", ["distinct", "tied", "last bits", "signs"])
def test_long_arrays_agree_with_plain_sums(kind):
    rng, size = np.random.default_rng(0), 70_001
    y = rng.random(size) < 0.3
    scores = {
        "distinct": rng.normal(y),
        "tied": rng.normal(y).round(1),
        "last bits": rng.integers(1, 4, size) + (rng.integers(0, 9, size) + y) * 2.0**-50,
        "signs": rng.choice([-1e300, -5e-324, -0.0, 0.0, 5e-324, 1e300], size),
    }[kind]
    limits, cut = np.unique(-scores, return_inverse=True)
    assert Ranking.from_scores(scores).thresholds[1:].tolist() == (-limits).tolist()

    def best(gain):
        return pytest.approx(max(np.bincount(cut, gain).cumsum().max(), 0) / size)

    clv, p = rng.gamma(2, 200, size), rng.random(size)
    gain = np.where(y, 0.3 * 0.95 * clv, -0.05 * clv) - 15
    assert m.empb_score(y, scores, clv=clv) == best(gain)
    assert m.mpc_score(y, scores) == best(np.where(y, 56, -11))
    assert m.expected_cost_loss_churn(y, p, clv=clv, contact_cost=15) == pytest.approx(
        -p @ gain / size
    )
    total = m.e_profits_breakdown(y, p, clv=clv, accept_rate=p)["profit"].sum()
    assert m.e_profits_score(y, p, clv=clv, accept_rate=p) == pytest.approx(total)


def test_log_cost():
    y, p = [0, 1, 1, 0], [0.2, 0.6, 0.99, 0.7]
    assert m.expected_log_cost_loss(y, p, tp_cost=-1, tn_cost=-1) == pytest.approx(log_loss(y, p))
    bounded = m.Metric(MATRIX, m.LogCost(bounded=True))
    weighted = 3 * log_loss(y, p, sample_weight=[1, 5, 5, 1])
    assert bounded(y, p, fp_cost=1, fn_cost=5) == pytest.approx(weighted)
    assert m.expected_log_cost_loss.bind(y, fp_cost=1, fn_cost=5).loss(p) == pytest.approx(weighted)


def test_thresholds_for_each_row():
    y, p = [0, 1, 0, 1], [0.25, 0.5, 1, 0.1]
    costs = {"fp_cost": [1, 0, 2, -1], "fn_cost": [3, 0, -2, 1]}
    assert m.expected_cost_loss.optimal_threshold(y, p, **costs).tolist() == [
        0.25,
        np.inf,
        np.inf,
        0,
    ]
    assert m.expected_cost_loss.optimal_rate(y, p, **costs) == 0.5
    assert m.expected_cost_loss.optimal_threshold(y, p, fp_cost=1, fn_cost=3) == 0.25
    with refused("reversed-costs"):
        m.expected_cost_loss.optimal_threshold(y, p, fp_cost=-1, fn_cost=-3)


def test_the_empty_cut_is_above_a_score_of_one():
    assert m.classification_threshold([0, 1], [0.5, 1], 0) == np.inf
    assert m.classification_threshold([0, 1], [0.5, 1], 0.25) == np.inf
    assert m.classification_threshold([0, 1], [0.5, 1], 0.26) == 1
