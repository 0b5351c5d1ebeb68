"""A list's contacted customers beside its control group, with intervals."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri

from eprofits._arrays import Bools, Floats
from eprofits._records import Record
from eprofits._text import counted
from eprofits.evaluation._bootstrap import CONFIDENCE
from eprofits.ledger._contact_list import DELIVERY, NUMBERS

_Z = float(ndtri((1 + CONFIDENCE) / 2))
_BELIEF = 10  # the weight of the list's own word that its risks are as far apart as they say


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

    def widened(self, factor: float) -> "Estimate":
        ends = (end + (factor - 1) * (end - self.estimate) for end in (self.low, self.high))
        return Estimate(self.estimate, *ends)

    def minus(self, other: "Estimate") -> "Estimate":
        """For independent estimates (Newcombe, 1998)."""
        gap = self.estimate - other.estimate
        below = math.hypot(self.estimate - self.low, other.high - other.estimate)
        above = math.hypot(self.high - self.estimate, other.estimate - other.low)
        return Estimate(gap, gap - below, gap + above)


def rate(churned: Bools, weights: Floats | None = None, relative: Floats | None = None) -> Estimate:
    """Wilson's interval. Unequal weights count as fewer customers (Kish, 1965).

    ``relative`` is each one's risk over that of the customers whom the rate is meant for. What it
    explains is taken out of the estimate, and out of its variance.
    """
    weights = np.ones(len(churned)) if weights is None else weights
    relative = np.ones(len(churned)) if relative is None else relative
    share = min(float(weights @ churned / (weights @ relative)), 1.0)
    own = (
        (max(share, 1e-9) * relative).clip(0, 0.99) if share < 0.99 else np.full(len(weights), 0.99)
    )
    usual = min(max(share, 1e-9), 0.99)
    size = (weights @ relative) ** 2 * usual * (1 - usual) / (weights**2 @ (own * (1 - own)))
    pull = _Z**2 / size
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return Estimate(share, *(float(share + pull / 2 + each) / (1 + pull) for each in (-half, half)))


def _spread(rows: pl.DataFrame) -> float:
    """How much of the spread in the list's risks came true, from 0 to 1, within each arm."""
    risk, left = pl.col("churn_probability"), pl.col("churned").cast(pl.Float64)
    arm = (
        pl.when(~pl.col("control")).then("offer") if "offer" in rows.columns else pl.col("control")
    )
    expected = ((risk / risk.mean() - 1) * left.mean()).over(arm).fill_nan(0)
    noise = max(float(rows["churned"].to_numpy().var()), 1e-9)
    fit, size = rows.select(fit=(expected * left).sum(), size=(expected**2).sum()).row(0)
    return float(np.clip((fit / noise + _BELIEF) / (size / noise + _BELIEF), 0, 1))


def _standing_for(rows: pl.DataFrame) -> Floats:
    """How many contacted customers each control stands for, which differs between strata."""
    control = pl.col("control")
    odds = (~control).sum() / control.sum()
    odds = odds.over("stratum") if "stratum" in rows.columns else odds
    found = rows.with_columns(odds=odds).filter(control)["odds"].to_numpy()
    return np.asarray(found / (found.max() or 1))


def _spend(contacted: pl.DataFrame) -> float:
    """Add up the campaign's cost. Unless the outcomes say more, all who stayed took the offer."""
    took = pl.coalesce("accepted", ~pl.col("churned") & pl.col("reached").fill_null(True))
    cost = pl.coalesce("actual_cost", pl.when(took).then("cost").otherwise("contact_cost"))
    return float(contacted.select(cost.sum()).item())


def _repetition(rows: pl.DataFrame) -> float:
    """Where campaigns overlap, one departure counts in several, which widens the intervals."""
    if "customer" not in rows.columns or not rows["churned"].any():
        return 1.0
    times = rows.filter("churned")["customer"].unique_counts().to_numpy().astype(np.float64)
    return math.sqrt(times @ times / times.sum())


def _acceptance(contacted: Bools, control: Bools, adjusted: float) -> Estimate | None:
    """One less the ratio of the churn rates, with Katz's interval on counts raised by a half."""
    if not control.any() or not adjusted:
        return None
    left = np.array([contacted.sum(), control.sum()]) + 0.5
    sizes = np.array([len(contacted), len(control)]) + 0.5
    ratio, spread = left[0] / sizes[0] / (left[1] / sizes[1]), math.sqrt(sum(1 / left - 1 / sizes))
    # The control group's rate was adjusted to the contacted customers' risks.
    ratio, share = ratio * control.mean() / adjusted, float(1 - contacted.mean() / adjusted)
    low, high = (float(1 - ratio * math.exp(each * spread)) for each in (_Z, -_Z))
    return Estimate(share, min(low, share), max(high, share))


class Bounds(Record):
    low: float
    high: float


class CampaignEffect(Record):
    contacted: int
    control: int
    churn_contacted: float | None
    churn_control: float | None
    reached: int | None
    accepted: int | None
    spend: float
    forecast_profit: float
    forecast_churn: float | None
    forecast_accept_rate: float | None
    effect: Estimate | None
    accept_rate: Estimate | None
    incremental_profit: Estimate | None
    profit_bounds: Bounds | None  # if the missing outcomes could change the verdict


def with_delivery(rows: pl.DataFrame) -> pl.DataFrame:
    """Add any missing columns on who was reached, who accepted and what it cost, as nulls."""
    untold = {name: kind for name, kind in DELIVERY.items() if name not in rows.columns}
    return rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in untold.items())


def pooled(rows: pl.DataFrame) -> pl.DataFrame:
    """Several campaigns as one, in which each control stands only for their own campaign."""
    return rows.with_columns(stratum=pl.format("{} {}", "campaign", "stratum"))


def comparable(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """A control group says nothing of a part of the list that has none."""
    if "stratum" not in rows.columns or not rows["control"].any():
        return rows, []
    kept = rows.filter(pl.col("control").any().over("stratum"))
    said = (
        f"These figures leave out {counted(len(rows) - len(kept), 'contacted customer')}, whose "
        "part of the list has no control group to compare them with. What contacting them earned "
        "is not known."
    )
    return kept, [said] * (len(kept) < len(rows))


def measure(rows: pl.DataFrame) -> CampaignEffect:
    """``rows`` are those of a list, with a column ``churned``."""
    rows = with_delivery(rows)
    contacted, control = rows.filter(~rows["control"]), rows.filter("control")
    y, others = contacted["churned"].to_numpy(), control["churned"].to_numpy()
    risk, clv, cost, gain, contact, accept = (contacted[name].to_numpy() for name in NUMBERS)
    effect = implied = profit = None
    spend = _spend(contacted)
    if len(y) and len(others) and (odds := _standing_for(rows)).any():
        spread, theirs = _spread(rows), control["churn_probability"].to_numpy()

        def relative(risks: Floats, weights: Floats) -> Floats:
            usual = np.average(risk, weights=weights)
            return (
                1 + min(spread, 0.999) * (risks / usual - 1).round(12)
                if usual
                else np.ones(len(risks))
            )

        each = np.ones(len(y))
        alone = rate(others, odds, relative(theirs, each))
        effect = alone.minus(rate(y, each, relative(risk, each)))
        implied = _acceptance(y, others, alone.estimate)
        # Left alone, the contacted would have lost as much of their value at risk as the controls.
        at_risk = rate(others, odds * control["clv"].to_numpy(), relative(theirs, clv))
        stake = clv - (cost - contact)  # a customer who leaves does not take the offer
        lost = rate(y, stake, relative(risk, stake)).times(float(stake.sum()))
        # What was really spent moves the profit by a known amount.
        due = float(cost.sum() - np.where(y, contact, cost).sum()) + spend
        profit = at_risk.times(float(clv.sum())).minus(lost).minus(Estimate(due, due, due))
        wider = _repetition(rows)
        effect, profit = effect.widened(wider), profit.widened(wider)
        implied = implied and implied.widened(wider)
    told = (contacted[name] for name in ("reached", "accepted"))
    counts = [int(each.sum()) if len(each) and not each.has_nulls() else None for each in told]
    return CampaignEffect(
        contacted=len(y),
        control=len(others),
        churn_contacted=float(y.mean()) if len(y) else None,
        churn_control=float(others.mean()) if len(others) else None,
        reached=counts[0],
        accepted=counts[1],
        spend=spend,
        forecast_profit=float(gain.sum()),
        forecast_churn=float(risk.mean()) if len(y) else None,
        forecast_accept_rate=float(risk @ accept / risk.sum()) if risk.any() else None,
        effect=effect,
        accept_rate=implied,
        incremental_profit=profit,
        profit_bounds=None,
    )


def estimate_with_bounds(rows: pl.DataFrame) -> CampaignEffect:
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
