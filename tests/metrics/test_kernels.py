"""Small inputs run the kernels as plain Python, and large or many ones run them compiled."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import special

from eprofits import _compiled
from eprofits import metrics as m
from eprofits.costs._partial_moments import STANDARD_FORMS


def test_a_first_small_call_imports_nothing_slow():
    program = (
        "import sys, eprofits.metrics as m\n"
        "for each in m.empc, m.empa, m.empcs, m.mpc_score: each([0, 1] * 500, range(1000))\n"
        "print({'numba', 'scipy.special', 'scipy.stats'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"set()"


@pytest.mark.parametrize("weighted", [False, True])
def test_compiling_changes_no_digit(monkeypatch, weighted):
    rng = np.random.default_rng(0)
    y = rng.random(300) < 0.3
    scores = rng.normal(y).round(1)
    given = {"sample_weight": rng.random(300)} if weighted else {}

    def results(patience):
        monkeypatch.setattr(_compiled, "_PATIENCE", patience)
        backwards = m.max_profit_score(y, -scores, tp_cost=3, fp_cost=-1, **given)
        return [backwards, *(each(y, scores, **given) for each in (m.empc, m.empa, m.empcs))]

    assert results(np.inf) == results(0)


def test_many_small_calls_end_up_compiled(monkeypatch):
    monkeypatch.setattr(_compiled, "_interpreted", 0)
    monkeypatch.setattr(_compiled, "compiled", lambda kernel: lambda values: "compiled")
    kernel, values = _compiled.compiled_when_busy(lambda values: "plain"), np.zeros(1000)
    ran = [kernel(values) for _ in range(1000)]
    assert (ran[0], ran[-1]) == ("plain", "compiled")


@pytest.mark.parametrize(("a", "b"), [(1, 1), (6, 14), (1, 64), (62, 1), (62, 64)])
@pytest.mark.parametrize("k", [0, 1, 2])
def test_finite_sums_match_the_special_functions(a, b, k):
    z = np.array([0, 1e-9, 0.01, 0.3, 0.5, 0.97, 1 - 1e-9, 1])
    beta = special.betainc(a + k, b, z) * special.poch(a, k) / special.poch(a + b, k)
    assert STANDARD_FORMS["beta"].partial_moment(k, z, a, b) == pytest.approx(beta, 1e-12, 1e-300)
    z = np.array([0, 1e-9, a / 2, a, 2 * a, 700, 1e200, np.inf])
    gamma = STANDARD_FORMS["gamma"].partial_moment(k, z, a) / special.poch(a, k)
    assert gamma == pytest.approx(special.gammainc(a + k, z), rel=0, abs=1e-14)


@pytest.mark.parametrize(
    "shape",
    [np.positive, np.negative, np.round, np.zeros_like, np.reciprocal, lambda x: 1e307 * x],
)
@pytest.mark.parametrize("strategy", [m.EmpiricalMaxProfit(), m.EmpiricalMinCost()])
def test_the_loss_by_bands_of_score_is_that_of_the_full_ranking(shape, strategy):
    rng = np.random.default_rng(0)
    y = rng.random(20_000) < 0.3
    metric = m.Metric(m.CostMatrix().add_fn_cost("value").add_fp_cost(2), strategy)
    objective = metric.bind(y, value=rng.gamma(2, 3, len(y)), sample_weight=rng.random(len(y)))
    scores = shape(rng.normal(y))
    expected = objective.loss(scores) / objective.scale
    assert objective.relative_loss(scores) == pytest.approx(expected, rel=1e-11)
