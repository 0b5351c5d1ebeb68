"""Partial moments E[Z^k; Z <= z] in closed form, for the standard forms of scipy.stats.

The shapes have scipy.stats' own names, such as a, b, c and s.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy  # which loads scipy.special on first use

from eprofits._arrays import Floats
from eprofits._compiled import compiled_when_busy

# These shapes have short finite sums, which spare the slow import of scipy.special.
_SUMMABLE = frozenset(range(1, 65))


class StandardForm(NamedTuple):
    """A family of distributions at location 0 and scale 1, between its bounds."""

    lower: float
    upper: float
    mean: Callable[..., Any]  # of (*shapes)
    partial_moment: Callable[..., Any]  # of (k, z, *shapes)


def _summable(*shapes: Any) -> bool:
    return _SUMMABLE.issuperset(map(float, shapes))


@compiled_when_busy
def _binomial_tail(z: Floats, least: int, trials: int) -> Floats:
    """The chance of at least so many successes, which is an incomplete beta function."""
    tails = np.zeros(len(z))
    for index in range(len(z)):
        chance = float(z[index])
        term = 1.0
        total = 0.0
        for successes in range(1, trials + 1):
            term = term * (trials + 1 - successes) / successes * chance
            if successes >= least:
                total = total * (1 - chance) + term
        tails[index] = total
    return tails


@compiled_when_busy
def _poisson_tail(z: Floats, least: int) -> Floats:
    """The chance of at least so many events, which is an incomplete gamma function."""
    tails = np.zeros(len(z))
    for index in range(len(z)):
        mean = min(float(z[index]), 1000.0)  # no mass is left beyond, and inf * 0 is not 0
        term = fewer = math.exp(-mean)
        for events in range(1, least):
            term *= mean / events
            fewer += term
        tails[index] = 1 - fewer
    return tails


def _beta(k: int, z: Any, a: Any, b: Any) -> Any:
    if _summable(a, b):
        moment = _binomial_tail(z, int(a) + k, int(a + b) + k - 1)
    else:
        moment = scipy.special.betainc(a + k, b, z)
    for step in range(k):  # a product of ratios cannot overflow, as gamma functions would
        moment *= (a + step) / (a + b + step)
    return moment


def _gamma(k: int, z: Any, a: Any) -> Any:
    if _summable(a + k):
        return float(math.perm(int(a) + k - 1, k)) * _poisson_tail(z, int(a) + k)
    return scipy.special.poch(a, k) * scipy.special.gammainc(a + k, z)


def _normal(k: int, z: Any) -> Any:
    if k == 0:
        return scipy.special.ndtr(z)
    z = np.clip(z, -40, 40)  # the density is 0 beyond, and inf * 0 is not
    edge = z ** (k - 1) * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    return -edge if k == 1 else (k - 1) * _normal(k - 2, z) - edge


def _log_normal(k: int, z: Any, s: Any) -> Any:
    return np.exp((k * s) ** 2 / 2) * scipy.special.ndtr(np.log(z) / s - k * s)


def _pareto(k: int, z: Any, b: Any) -> Any:
    return b * np.log(z) if k == b else b / (b - k) * (1 - z ** (k - b))


def _triangular(k: int, z: Any, c: Any) -> Any:
    def falling(x: Any) -> Any:
        return 2 * (x ** (k + 1) / (k + 1) - x ** (k + 2) / (k + 2)) / (1 - c)

    rise = 2 * np.minimum(z, c) ** (k + 2) / (c * (k + 2)) if c > 0 else 0
    fall = falling(np.maximum(z, c)) - falling(c) if c < 1 - 1e-9 else 0
    return rise + fall


def _weibull(k: int, z: Any, c: Any) -> Any:
    return scipy.special.gamma(1 + k / c) * scipy.special.gammainc(1 + k / c, z**c)


STANDARD_FORMS = {
    "uniform": StandardForm(0, 1, lambda: 0.5, lambda k, z: z ** (k + 1) / (k + 1)),
    "beta": StandardForm(0, 1, lambda a, b: a / (a + b), _beta),
    "norm": StandardForm(-np.inf, np.inf, lambda: 0.0, _normal),
    "lognorm": StandardForm(0, np.inf, lambda s: np.exp(s * s / 2), _log_normal),
    "gamma": StandardForm(0, np.inf, lambda a: a, _gamma),
    "expon": StandardForm(0, np.inf, lambda: 1.0, lambda k, z: _gamma(k, z, 1)),
    "chi2": StandardForm(
        0, np.inf, lambda df: df, lambda k, z, df: 2**k * _gamma(k, z / 2, df / 2)
    ),
    "pareto": StandardForm(1, np.inf, lambda b: np.where(b > 1, b / (b - 1), np.inf), _pareto),
    "triang": StandardForm(0, 1, lambda c: (1 + c) / 3, _triangular),
    "weibull_min": StandardForm(0, np.inf, lambda c: scipy.special.gamma(1 + 1 / c), _weibull),
}
