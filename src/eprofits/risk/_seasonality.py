"""How the calendar moves everyone's risk: a level that drifts, a season, and passing shocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import NamedTuple, Self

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

    def mean(self, months: Indices) -> Floats:
        """The mean of the log of the risk in these months, past or future."""
        return _mean(tuple(self.past), tuple(self.noise), tuple(months - self.first))

    def forecast(self, months: Indices) -> tuple[Floats, Floats]:
        """That mean, and the covariance between the months, which takes far longer to work out."""
        covariance = _covariance(tuple(self.past), tuple(self.noise), tuple(months - self.first))
        return self.mean(months), covariance


class _Posterior(NamedTuple):
    """What the past says under each setting of the process."""

    weights: Floats  # how well each setting fits
    coefficients: list[Floats]  # of a month's covariances with the past, which give its mean


@lru_cache(16)
def _posterior(seen: tuple[float, ...], noise: tuple[float, ...]) -> _Posterior:
    past = np.array(seen)
    log_evidence = []
    coefficients = []
    for prior in _priors(range(len(past)), range(len(past))):
        among_past = prior + np.diag(noise)
        solved = np.linalg.solve(among_past, past)
        log_determinant = np.linalg.slogdet(among_past)[1]
        log_evidence.append(-(past @ solved + log_determinant) / 2)
        coefficients.append(solved)
    return _Posterior(np.exp(np.array(log_evidence) - max(log_evidence)), coefficients)


def _means_by_setting(posterior: _Posterior, months: tuple[int, ...]) -> list[Floats]:
    with_past = _priors(months, range(len(posterior.coefficients[0])))
    return [prior @ solved for prior, solved in zip(with_past, posterior.coefficients, strict=True)]


@lru_cache(256)  # every block of customers asks for the same months
def _mean(seen: tuple[float, ...], noise: tuple[float, ...], months: tuple[int, ...]) -> Floats:
    posterior = _posterior(seen, noise)
    means = _means_by_setting(posterior, months)
    return np.asarray(np.average(means, axis=0, weights=posterior.weights))


@lru_cache(16)
def _covariance(
    seen: tuple[float, ...], noise: tuple[float, ...], months: tuple[int, ...]
) -> Floats:
    posterior = _posterior(seen, noise)
    size = len(seen)
    all_months = [*range(size), *months]
    means = _means_by_setting(posterior, months)
    second_moments = []
    for prior, mean in zip(_priors(all_months, all_months), means, strict=True):
        solved = np.linalg.solve(prior[:size, :size] + np.diag(noise), prior[:size, size:])
        covariance = prior[size:, size:] - prior[size:, :size] @ solved
        second_moments.append(covariance + np.outer(mean, mean))
    second_moment = np.average(second_moments, axis=0, weights=posterior.weights)
    overall_mean = _mean(seen, noise, months)
    return np.asarray(second_moment - np.outer(overall_mean, overall_mean))


def _priors(months: Sequence[int], others: Sequence[int]) -> Iterator[Floats]:
    """The covariance of each month with each of the others, under each setting of the process."""
    rows = np.array(months, np.float64)[:, None]
    columns = np.array(others, np.float64)
    apart = np.abs(rows - columns)
    random_walk = np.minimum(rows, columns).clip(0)
    yearly_kernels = [
        np.exp(-2 * (np.sin(np.pi * apart / 12) / smoothness) ** 2) for smoothness in _SMOOTHNESS
    ]
    shocks = [shock**2 * remaining**apart for shock, remaining in product(_SHOCKS, _PASSING)]
    for drift, season, yearly in product(_DRIFTS, _SEASONS, yearly_kernels):
        lasting = _LEVEL_VARIANCE + drift**2 * random_walk + season**2 * yearly
        for passing in shocks:
            yield lasting + passing
