"""How the calendar moves everyone's risk: a level that drifts, a season, and passing shocks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Self

import numpy as np

from eprofits._arrays import Floats, Indices

# The standard deviations to weigh, on the log of the risk.
_DRIFTS = (0, 0.015, 0.04, 0.1, 0.25)
_SEASONS = (0, 0.08, 0.2, 0.5)
_SHOCKS = (0, 0.05, 0.15, 0.4)
_SMOOTHNESS = (0.2, 1.0)  # a season of single months, or one that spans several
_PASSING = (0.0, 0.7)  # the part of a shock that is left a month later
_LEVEL_VARIANCE = 0.25  # of what all months share


@dataclass(frozen=True)
class Seasons:
    """A Gaussian process over months, averaged over its settings by how well each fits."""

    first: int  # the month that the lists begin with
    past: list[float]  # the log of each month's departures over those expected
    noise: list[float]  # the variance that chance gives that

    @classmethod
    def fit(cls, month: Indices, left: Floats, expected: Floats) -> Self:
        """Each row is a customer in one month."""
        first = int(month.min())
        observed = np.bincount(month - first, left)
        predicted = np.bincount(month - first, expected)
        past = np.log((observed + 0.5) / (predicted + 0.5))
        noise = np.where(predicted > 0, 2 / (observed + predicted + 1), 1e6)
        return cls(first=first, past=past.tolist(), noise=noise.tolist())

    def forecast(self, months: Indices) -> tuple[Floats, Floats]:
        """The mean and covariance of the log of the risk in these months, past or future."""
        return _forecast(tuple(self.past), tuple(self.noise), tuple(months - self.first))


@lru_cache(16)  # every block of customers asks for the same months
def _forecast(
    seen: tuple[float, ...], noise: tuple[float, ...], months: tuple[int, ...]
) -> tuple[Floats, Floats]:
    past = np.array(seen)
    size = len(past)
    log_evidence = []
    means = []
    second_moments = []
    for prior in _priors(np.append(np.arange(size), months).astype(np.float64)):
        among_past = prior[:size, :size] + np.diag(noise)
        asked_with_past = prior[size:, :size]
        solved = np.linalg.solve(among_past, np.column_stack([past, prior[:size, size:]]))
        log_determinant = np.linalg.slogdet(among_past)[1]
        log_evidence.append(-(past @ solved[:, 0] + log_determinant) / 2)
        mean = asked_with_past @ solved[:, 0]
        covariance = prior[size:, size:] - asked_with_past @ solved[:, 1:]
        means.append(mean)
        second_moments.append(covariance + np.outer(mean, mean))
    weights = np.exp(np.array(log_evidence) - max(log_evidence))
    mean = np.average(means, axis=0, weights=weights)
    second_moment = np.average(second_moments, axis=0, weights=weights)
    return mean, second_moment - np.outer(mean, mean)


def _priors(months: Floats) -> Iterator[Floats]:
    """The covariance between these months, under each setting of the process."""
    apart = np.abs(months[:, None] - months)
    random_walk = np.minimum(months[:, None], months).clip(0)
    yearly_kernels = [
        np.exp(-2 * (np.sin(np.pi * apart / 12) / smoothness) ** 2) for smoothness in _SMOOTHNESS
    ]
    shock_kernels = [remaining**apart for remaining in _PASSING]
    settings = product(_DRIFTS, _SEASONS, yearly_kernels, _SHOCKS, shock_kernels)
    for drift, season, yearly, shock, fading in settings:
        yield _LEVEL_VARIANCE + drift**2 * random_walk + season**2 * yearly + shock**2 * fading
