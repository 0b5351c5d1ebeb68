"""What stands in for scipy.special gives the same numbers."""

import numpy as np
import pytest
from scipy import special

from eprofits._special import logsumexp, xlogy
from eprofits.evaluation._bootstrap import CONFIDENCE
from eprofits.experiment._intervals import DETECTABLE_ERRORS, POWER, Z


@pytest.mark.parametrize(("x", "y"), [(0.0, 0.0), (0.0, 2.0), (3.0, 0.07)])
def test_xlogy(x, y):
    assert xlogy(x, y) == pytest.approx(special.xlogy(x, y), rel=1e-14)


@pytest.mark.parametrize("axis", [None, 0, 2])
@pytest.mark.parametrize("spread", [0, 1, 1000])
def test_logsumexp_with_ties_and_with_numbers_that_would_overflow(axis, spread):
    logs = np.random.default_rng(0).normal(0, spread, (4, 5, 41)).round(1)
    assert logsumexp(logs, axis) == pytest.approx(special.logsumexp(logs, axis), rel=1e-14)


def test_the_quantiles_that_are_written_out():
    quantiles = special.ndtri([(1 + CONFIDENCE) / 2, POWER])
    assert quantiles == pytest.approx([Z, DETECTABLE_ERRORS - Z], rel=1e-14)
