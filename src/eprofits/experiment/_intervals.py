"""Estimates with their confidence intervals."""

import math
from typing import Self

import numpy as np

from eprofits._arrays import Bools, Floats, Indices
from eprofits._records import Record

# The normal quantiles are written out, so that an audit does not import scipy.special for them.
Z = 1.959963984540054  # the standard errors on each side of an estimate, at CONFIDENCE
POWER = 0.8  # the chance of noticing an effect, at which an experiment counts as large enough
DETECTABLE_ERRORS = Z + 0.8416212335729143  # the standard errors of an effect so noticed

_LEAST_RATE = 1e-9
_HIGHEST_RATE = 0.99


class Estimate(Record):
    estimate: float
    """[as its key] The measured value. It is null in an audit that has `profit_bounds`."""
    low: float
    """[as its key] The lower end of its interval."""
    high: float
    """[as its key] The upper end."""

    @classmethod
    def exactly(cls, amount: float) -> Self:
        return cls(estimate=amount, low=amount, high=amount)

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def sign(self) -> int:
        """0 unless the interval lies on one side of zero."""
        if self.low > 0:
            return 1
        return -1 if self.high < 0 else 0

    def times(self, factor: float) -> "Estimate":
        low, high = sorted([factor * self.low, factor * self.high])
        return Estimate(factor * self.estimate, low=low, high=high)

    def widen(self, factor: float) -> "Estimate":
        return Estimate(
            self.estimate,
            low=self.low + (factor - 1) * (self.low - self.estimate),
            high=self.high + (factor - 1) * (self.high - self.estimate),
        )

    def plus(self, other: "Estimate") -> "Estimate":
        """For independent estimates."""
        return self.minus(other.times(-1))

    def minus(self, other: "Estimate") -> "Estimate":
        """For independent estimates (Newcombe, 1998)."""
        gap = self.estimate - other.estimate
        below = math.hypot(self.estimate - self.low, other.high - other.estimate)
        above = math.hypot(self.high - self.estimate, other.estimate - other.low)
        return Estimate(gap, low=gap - below, high=gap + above)


def estimate_rate(
    churned: Bools, weights: Floats | None = None, relative_risk: Floats | None = None
) -> Estimate:
    """With Wilson's interval. Unequal weights count as fewer customers (Kish, 1965).

    ``relative_risk`` is each one's risk over that of the customers whom the rate is meant for. What
    it explains is taken out of the estimate, and out of its variance.
    """
    if weights is None:
        weights = np.ones(len(churned))
    if relative_risk is None:
        relative_risk = np.ones(len(churned))
    exposure = weights @ relative_risk
    rate = min(float(weights @ churned / exposure), 1.0)

    mean_risk = min(max(rate, _LEAST_RATE), _HIGHEST_RATE)
    if rate < _HIGHEST_RATE:
        risks = (mean_risk * relative_risk).clip(0, _HIGHEST_RATE)
    else:
        risks = np.full(len(weights), _HIGHEST_RATE)
    variance = weights**2 @ (risks * (1 - risks))
    effective_size = exposure**2 * mean_risk * (1 - mean_risk) / variance

    pull = Z**2 / effective_size  # towards a half
    centre = rate + pull / 2
    half_width = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    return Estimate(
        rate,
        low=float(centre - half_width) / (1 + pull),
        high=float(centre + half_width) / (1 + pull),
    )


def estimate_total(terms: Floats, customer: Indices) -> Estimate:
    """The sum of the terms. A customer who has several rows is one draw."""
    _, clusters = np.unique(customer, return_inverse=True)
    sums = np.bincount(clusters, terms)
    half_width = 0.0
    if len(sums) > 1:
        half_width = Z * float(np.sqrt(len(sums) * sums.var(ddof=1)))
    total = float(terms.sum()) + 0.0  # not -0.0
    return Estimate(total, low=total - half_width, high=total + half_width)
