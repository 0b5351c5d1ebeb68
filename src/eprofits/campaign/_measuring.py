"""A list's contacted customers beside its control group, with intervals."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri

from eprofits._inputs import Bools, Floats
from eprofits._records import Record
from eprofits.study.judging._bootstrap import CONFIDENCE

_Z = float(ndtri((1 + CONFIDENCE) / 2))
NUMBERS = ["churn_probability", "clv", "cost", "expected_gain", "contact_cost", "accept_rate"]


class Estimate(Record):
    estimate: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """0 unless the interval lies on one side of zero."""
        return (self.low > 0) - (self.high < 0)

    def times(self, factor: float) -> "Estimate":
        return Estimate(*(factor * each for each in vars(self).values()))

    def minus(self, other: "Estimate") -> "Estimate":
        """For independent estimates (Newcombe, 1998)."""
        gap = self.estimate - other.estimate
        below = math.hypot(self.estimate - self.low, other.high - other.estimate)
        above = math.hypot(self.high - self.estimate, other.estimate - other.low)
        return Estimate(gap, gap - below, gap + above)


def rate(churned: Bools, weights: Floats | None = None) -> Estimate:
    """Wilson's interval. Unequal weights count as fewer customers (Kish, 1965)."""
    weights = np.ones(len(churned)) if weights is None else weights
    share, size = weights @ churned / weights.sum(), weights.sum() ** 2 / (weights @ weights)
    share, pull = min(float(share), 1.0), _Z**2 / size
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return Estimate(share, *(float(share + pull / 2 + each) / (1 + pull) for each in (-half, half)))


def _acceptance(contacted: Bools, control: Bools) -> Estimate | None:
    """One less the ratio of the churn rates, with Katz's interval on counts raised by a half."""
    if not control.any():
        return None
    left = np.array([contacted.sum(), control.sum()]) + 0.5
    sizes = np.array([len(contacted), len(control)]) + 0.5
    ratio, spread = left[0] / sizes[0] / (left[1] / sizes[1]), math.sqrt(sum(1 / left - 1 / sizes))
    share = float(1 - contacted.mean() / control.mean())
    low, high = (float(1 - ratio * math.exp(each * spread)) for each in (_Z, -_Z))
    return Estimate(share, min(low, share), max(high, share))


class Bounds(Record):
    low: float
    high: float


class Measured(Record):
    contacted: int
    control: int
    churn_contacted: float | None
    churn_control: float | None
    spend: float
    forecast_profit: float
    forecast_churn: float | None
    forecast_accept_rate: float | None
    effect: Estimate | None
    accept_rate: Estimate | None
    incremental_profit: Estimate | None
    profit_bounds: Bounds | None  # if the missing outcomes could change the verdict


def measure(rows: pl.DataFrame) -> Measured:
    """``rows`` are those of a list, with a column ``churned``."""
    contacted, control = rows.filter(~rows["control"]), rows.filter("control")
    y, others = contacted["churned"].to_numpy(), control["churned"].to_numpy()
    risk, clv, cost, gain, contact, accept = (contacted[name].to_numpy() for name in NUMBERS)
    effect = implied = profit = None
    if len(y) and len(others):
        effect, implied = rate(others).minus(rate(y)), _acceptance(y, others)
        # Left alone, the contacted would have lost the same share of value as the control group.
        at_risk = rate(others, control["clv"].to_numpy()).times(float(clv.sum()))
        stake = clv - (cost - contact)  # a customer who leaves does not take the offer
        lost = rate(y, stake).times(float(stake.sum()))
        profit = at_risk.minus(lost).minus(Estimate(*[float(cost.sum())] * 3))
    return Measured(
        contacted=len(y),
        control=len(others),
        churn_contacted=float(y.mean()) if len(y) else None,
        churn_control=float(others.mean()) if len(others) else None,
        spend=float(np.where(y, contact, cost).sum()),
        forecast_profit=float(gain.sum()),
        forecast_churn=float(risk.mean()) if len(y) else None,
        forecast_accept_rate=float(risk @ accept / risk.sum()) if risk.any() else None,
        effect=effect,
        accept_rate=implied,
        incremental_profit=profit,
        profit_bounds=None,
    )


def bounded(rows: pl.DataFrame) -> Measured:
    """Where ``churned`` has gaps, also fill them in the worst and the best way (Manski, 1990)."""
    seen = measure(rows.drop_nulls("churned"))
    churned, control = pl.col("churned"), pl.col("control")
    if not rows["churned"].has_nulls():
        return seen
    worst, best = (measure(rows.with_columns(churned.fill_null(e))) for e in (~control, control))
    own, low, high = (each.incremental_profit for each in (seen, worst, best))
    if low is None or high is None:
        return seen
    within = own and own.low <= low.estimate and high.estimate <= own.high
    if own and within and low.sign == own.sign == high.sign:
        return seen
    widened: dict[str, Any] = {}
    for name in ("effect", "accept_rate", "incremental_profit"):
        ends = [each for found in (seen, worst, best) if (each := getattr(found, name))]
        if middle := getattr(seen, name):
            limits = min(each.low for each in ends), max(each.high for each in ends)
            widened[name] = Estimate(middle.estimate, *limits)
    return replace(seen, **widened, profit_bounds=Bounds(low.estimate, high.estimate))
