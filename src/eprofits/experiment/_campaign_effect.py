"""The audit's estimator: the contacted beside the control group, adjusted for the listed risks.

It fits no model, so it works on a list of any size, with nothing but the list and who left. It
measures the list that was sent, in the values that the list promised. ``learn`` asks what other
lists would have earned, which takes the estimator in ``_cross_fitting``.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats
from eprofits._records import Record
from eprofits.experiment._experiment import RANDOMISED_WITHIN, Experiment
from eprofits.experiment._intervals import Estimate, Z, estimate_rate

_BELIEF = 10  # the weight of the list's own word that its risks are as far apart as they say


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

    def to_dict(self) -> dict[str, Any]:
        """Where only bounds are known, the known outcomes alone give no figure to rely on."""
        content = super().to_dict()
        if self.profit_bounds is not None:
            for key in ("effect", "accept_rate", "incremental_profit"):
                if content[key] is not None:
                    content[key]["estimate"] = None
        return content


class _Comparison(NamedTuple):
    """What only a control group can show."""

    effect: Estimate | None = None
    accept_rate: Estimate | None = None
    profit: Estimate | None = None


def estimate_effect(experiment: Experiment) -> CampaignEffect:
    """Where outcomes are missing, also fill them in the worst and the best way (Manski, 1990)."""
    rows = experiment.rows
    observed = _estimate_complete(rows.drop_nulls("churned"))
    if not rows["churned"].has_nulls():
        return observed
    churned = pl.col("churned")
    worst = _estimate_complete(rows.with_columns(churned.fill_null(~pl.col("control"))))
    best = _estimate_complete(rows.with_columns(churned.fill_null(pl.col("control"))))
    lowest = worst.incremental_profit
    highest = best.incremental_profit
    if lowest is None or highest is None:
        return observed
    profit = observed.incremental_profit
    if profit is not None:
        is_within = profit.low <= lowest.estimate and highest.estimate <= profit.high
        if is_within and lowest.sign == profit.sign == highest.sign:
            return observed
    return replace(
        observed,
        effect=_widen_to_cover(observed.effect, worst.effect, best.effect),
        accept_rate=_widen_to_cover(observed.accept_rate, worst.accept_rate, best.accept_rate),
        incremental_profit=_widen_to_cover(profit, lowest, highest),
        profit_bounds=Bounds(low=lowest.estimate, high=highest.estimate),
    )


def _widen_to_cover(observed: Estimate | None, *extremes: Estimate | None) -> Estimate | None:
    if observed is None:
        return None
    estimates = [estimate for estimate in (observed, *extremes) if estimate is not None]
    return Estimate(
        observed.estimate,
        low=min(estimate.low for estimate in estimates),
        high=max(estimate.high for estimate in estimates),
    )


def _estimate_complete(rows: pl.DataFrame) -> CampaignEffect:
    """Every row has an outcome."""
    contacted = rows.filter(~pl.col("control"))
    controls = rows.filter("control")
    spend = _spend(contacted)
    comparison = _compare(rows, contacted, controls, spend)
    risk = contacted["churn_probability"].to_numpy()
    forecast_accept_rate = None
    if risk.any():
        forecast_accept_rate = float(risk @ contacted["accept_rate"].to_numpy() / risk.sum())
    return CampaignEffect(
        contacted=len(contacted),
        control=len(controls),
        churn_contacted=_mean(contacted["churned"]),
        churn_control=_mean(controls["churned"]),
        reached=_count_if_known(contacted["reached"]),
        accepted=_count_if_known(contacted["accepted"]),
        spend=spend,
        forecast_profit=float(contacted["expected_gain"].to_numpy().sum()),
        forecast_churn=_mean(contacted["churn_probability"]),
        forecast_accept_rate=forecast_accept_rate,
        effect=comparison.effect,
        accept_rate=comparison.accept_rate,
        incremental_profit=comparison.profit,
        profit_bounds=None,
    )


def _mean(column: pl.Series) -> float | None:
    return float(column.to_numpy().mean()) if len(column) else None


def _count_if_known(flags: pl.Series) -> int | None:
    return None if flags.is_empty() or flags.has_nulls() else int(flags.sum())


def _spend(contacted: pl.DataFrame) -> float:
    """Add up the campaign's cost. Unless the outcomes say more, all who stayed took the offer."""
    took = pl.coalesce("accepted", ~pl.col("churned") & pl.col("reached").fill_null(True))
    cost = pl.coalesce("actual_cost", pl.when(took).then("cost").otherwise("contact_cost"))
    return float(contacted.select(cost.sum()).item())


def _compare(
    rows: pl.DataFrame, contacted: pl.DataFrame, controls: pl.DataFrame, spend: float
) -> _Comparison:
    if contacted.is_empty() or controls.is_empty():
        return _Comparison()
    control_weights = _control_weights(rows)
    if not control_weights.any():
        return _Comparison()
    left = contacted["churned"].to_numpy()
    risk = contacted["churn_probability"].to_numpy()
    control_left = controls["churned"].to_numpy()
    control_risk = controls["churn_probability"].to_numpy()
    slope = min(_calibration_slope(rows), 0.999)

    def relative(risks: Floats, weights: Floats) -> Floats:
        """These risks over the mean of the contacted customers', under those weights."""
        mean_risk = np.average(risk, weights=weights)
        if not mean_risk:
            return np.ones(len(risks))
        return np.asarray(1 + slope * (risks / mean_risk - 1).round(12))

    equal = np.ones(len(left))
    churn_if_left_alone = estimate_rate(
        control_left, control_weights, relative(control_risk, equal)
    )
    churn_if_contacted = estimate_rate(left, equal, relative(risk, equal))
    effect = churn_if_left_alone.minus(churn_if_contacted)
    accept_rate = _implied_accept_rate(left, control_left, churn_if_left_alone.estimate)

    # Left alone, the contacted would have lost as much of their value at risk as the controls.
    clv = contacted["clv"].to_numpy()
    value_weights = _weights_or(control_weights * controls["clv"].to_numpy(), control_weights)
    control_relative_risk = relative(control_risk, _weights_or(clv, equal))
    share_at_risk = estimate_rate(control_left, value_weights, control_relative_risk)
    lost_if_left_alone = share_at_risk.times(float(clv.sum()))
    cost = contacted["cost"].to_numpy()
    contact_cost = contacted["contact_cost"].to_numpy()
    stake = clv - (cost - contact_cost)  # a customer who leaves does not take the offer
    stake_weights = _weights_or(stake, equal)
    share_lost = estimate_rate(left, stake_weights, relative(risk, stake_weights))
    lost = share_lost.times(float(stake.sum()))
    # What was really spent moves the profit by a known amount.
    untaken_offers = float(cost.sum() - np.where(left, contact_cost, cost).sum())
    profit = lost_if_left_alone.minus(lost).minus(Estimate.exactly(untaken_offers + spend))

    inflation = _overlap_inflation(rows)
    return _Comparison(
        effect=effect.widen(inflation),
        accept_rate=None if accept_rate is None else accept_rate.widen(inflation),
        profit=profit.widen(inflation),
    )


def _weights_or(amounts: Floats, otherwise: Floats) -> Floats:
    """Amounts of money as weights, unless they add up to nothing."""
    return amounts if amounts.sum() else otherwise


def _control_weights(rows: pl.DataFrame) -> Floats:
    """How many contacted customers each control stands for, which differs between strata."""
    control = pl.col("control")
    odds = ((~control).sum() / control.sum()).over(RANDOMISED_WITHIN)
    weights = rows.select(odds.filter(control)).to_series().to_numpy()
    return np.asarray(weights / (weights.max() or 1))


def _calibration_slope(rows: pl.DataFrame) -> float:
    """How much of the spread in the list's risks came true, from 0 to 1, within each arm."""
    risk = pl.col("churn_probability")
    left = pl.col("churned").cast(pl.Float64)
    arm = pl.when(~pl.col("control")).then("offer")
    excess_risk = ((risk / risk.mean() - 1) * left.mean()).over(arm).fill_nan(0)
    noise = max(float(rows["churned"].to_numpy().var()), 1e-9)
    fit, size = rows.select(fit=(excess_risk * left).sum(), size=(excess_risk**2).sum()).row(0)
    return float(np.clip((fit / noise + _BELIEF) / (size / noise + _BELIEF), 0, 1))


def _overlap_inflation(rows: pl.DataFrame) -> float:
    """Where campaigns overlap, one departure counts in several, which widens the intervals."""
    if not rows["churned"].any():
        return 1.0
    repeats = rows.filter("churned")["customer"].unique_counts().to_numpy().astype(np.float64)
    return math.sqrt(repeats @ repeats / repeats.sum())


def _implied_accept_rate(
    contacted_left: Bools, control_left: Bools, churn_if_left_alone: float
) -> Estimate | None:
    """One less the ratio of the churn rates, with Katz's interval on counts raised by a half."""
    if not control_left.any() or not churn_if_left_alone:
        return None
    leavers = np.array([contacted_left.sum(), control_left.sum()]) + 0.5
    sizes = np.array([len(contacted_left), len(control_left)]) + 0.5
    contacted_rate, control_rate = leavers / sizes
    # The control group's rate was adjusted to the contacted customers' risks.
    ratio = contacted_rate / control_rate * control_left.mean() / churn_if_left_alone
    log_error = math.sqrt(sum(1 / leavers - 1 / sizes))
    low = float(1 - ratio * math.exp(Z * log_error))
    high = float(1 - ratio * math.exp(-Z * log_error))
    rate = float(1 - contacted_left.mean() / churn_if_left_alone)
    return Estimate(rate, low=min(low, rate), high=max(high, rate))
