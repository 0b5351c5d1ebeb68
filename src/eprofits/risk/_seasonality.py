"""How the calendar moves everyone's risk: a level that drifts, a season, and passing shocks."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Self

import numpy as np

from eprofits._arrays import Floats, Indices

# The standard deviations to weigh, on the log of the risk.
_DRIFTS, _SEASONS, _SHOCKS = (0, 0.015, 0.04, 0.1, 0.25), (0, 0.08, 0.2, 0.5), (0, 0.05, 0.15, 0.4)
_SMOOTHNESS = (0.2, 1.0)  # a season of single months, or one that spans several
_PASSING = (0.0, 0.7)  # the part of a shock that is left a month later


@dataclass(frozen=True)
class Seasons:
    """A Gaussian process over months, averaged over its settings by how well each fits."""

    first: int
    past: list[float]  # the log of each month's departures over those expected
    noise: list[float]  # the variance that chance gives that

    @classmethod
    def of(cls, month: Indices, left: Floats, expected: Floats) -> Self:
        """Each row is a customer in one month."""
        first = int(month.min())
        seen, usual = (np.bincount(month - first, each) for each in (left, expected))
        past = np.log((seen + 0.5) / (usual + 0.5))
        return cls(first, past.tolist(), np.where(usual > 0, 2 / (seen + usual + 1), 1e6).tolist())

    def forecast(self, months: Indices) -> tuple[Floats, Floats]:
        """The mean and covariance of the log of the risk in these months, past or future."""
        return _forecast(tuple(self.past), tuple(self.noise), tuple(months - self.first))


@lru_cache(16)  # every block of customers asks for the same months
def _forecast(
    seen: tuple[float, ...], noise: tuple[float, ...], months: tuple[int, ...]
) -> tuple[Floats, Floats]:
    past, size = np.array(seen), len(seen)
    time = np.append(np.arange(size), months).astype(np.float64)
    apart, since = np.abs(time[:, None] - time), np.minimum(time[:, None], time).clip(0)
    yearlies = [np.exp(-2 * (np.sin(np.pi * apart / 12) / each) ** 2) for each in _SMOOTHNESS]
    evidence, means, squares = [], [], []
    for drift, season, yearly, shock, lasting in product(
        _DRIFTS, _SEASONS, yearlies, _SHOCKS, [kept**apart for kept in _PASSING]
    ):
        prior = 0.25 + drift**2 * since + season**2 * yearly + shock**2 * lasting
        own = prior[:size, :size] + np.diag(noise)
        solved = np.linalg.solve(own, np.column_stack([past, prior[:size, size:]]))
        evidence.append(-(past @ solved[:, 0] + np.linalg.slogdet(own)[1]) / 2)
        means.append(mean := prior[size:, :size] @ solved[:, 0])
        spread = prior[size:, size:] - prior[size:, :size] @ solved[:, 1:]
        squares.append(spread + np.outer(mean, mean))
    weights = np.exp(np.array(evidence) - max(evidence))
    mean, square = (np.average(each, 0, weights) for each in (means, squares))
    return mean, square - np.outer(mean, mean)
