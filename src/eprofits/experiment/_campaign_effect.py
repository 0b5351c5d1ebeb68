"""The audit's estimator: the contacted beside the control group, adjusted for the listed risks.

It fits no model, so it works on a list of any size, with nothing but the list and who left. It
measures the list that was sent, in the values that the list promised. ``learn`` asks what other
lists would have earned, which takes the estimator in ``_cross_fitting``.

A large account's own outcome counts only up to a cap. Its value above the cap is kept at the rate
of the other customers of its cell, unless the large accounts clearly respond in another way.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats
from eprofits._records import Record
from eprofits.experiment._comparison import Churn, Comparison, number_groups
from eprofits.experiment._experiment import Experiment
from eprofits.experiment._intervals import Estimate, Z

_CLEARLY_DIFFERENT = 2.8  # standard errors, as the question is asked of each offer every month


class Bounds(Record):
    low: float
    """[money] The worst case."""
    high: float
    """[money] The best case."""


class CampaignEffect(Record):
    contacted: int
    """[customers] The size of the contacted group."""
    control: int
    """[customers] The size of the control group."""
    churn_contacted: float | None
    """[share] The churn rate of the contacted group."""
    churn_control: float | None
    """[share] The churn rate of the control group."""
    reached: int | None
    """[customers] How many were reached, if the outcomes say so."""
    accepted: int | None
    """[customers] How many took the offer, if the outcomes say so."""
    spend: float
    """[money] The cost. Unless the outcomes say more, all who stayed count as using the offer."""
    forecast_profit: float
    """[money] What the plan expected the profit to be."""
    forecast_churn: float | None
    """[share] The churn rate that the plan expected of the contacted, if left alone."""
    forecast_accept_rate: float | None
    """[share] The acceptance rate that the plan assumed."""
    effect: Estimate | None
    """[share] The control group's churn rate minus that of the contacted, if there is a control."""
    accept_rate: Estimate | None
    """[share] The would-be leavers who stayed, if there is a control group."""
    incremental_profit: Estimate | None
    """[money] The lifetime value that was kept and lasts, minus the spend, summed over the offers
    and the campaigns. It is null without a control group."""
    profit_bounds: Bounds | None
    """The limits of the profit, if missing outcomes could change the conclusion."""

    def to_dict(self) -> dict[str, Any]:
        """Where only bounds are known, the known outcomes alone give no figure to rely on."""
        content = super().to_dict()
        if self.profit_bounds is not None:
            for key in ("effect", "accept_rate", "incremental_profit"):
                if content[key] is not None:
                    content[key]["estimate"] = None
        return content


class LargeAccounts(Record):
    """The customers of one offer whose value is above the cap."""

    offer: str
    """The offer's name."""
    contacted: int
    """[customers] How many such accounts got it."""
    share_above_cap: float
    """[share] Of the value at risk among all who got the offer."""
    effect: Estimate | None
    """[share] The fall in their own churn, if any of them was held back."""
    differ: bool
    """Whether they differ so clearly from the others that their own rate is used."""


def estimate_effect(experiment: Experiment) -> CampaignEffect:
    return Measurement(experiment).effect()


@dataclass(frozen=True)
class Measurement:
    """One reading of an experiment, whose campaigns and whose offers add up to its whole."""

    experiment: Experiment
    # For each offer that only postpones some departures, the share of a kept value that lasts.
    lasting_shares: Mapping[str, Estimate] = field(default_factory=dict)

    def effect(self, part: pl.Expr | None = None) -> CampaignEffect:
        """Of some campaigns or offers, or of all.

        Where outcomes are missing, also fill them in the worst and the best way (Manski, 1990).
        """
        if part is None:
            part = pl.col("control").is_not_null()
        observed = self._observed.effect(part)
        if not self.experiment.rows.filter(part)["churned"].has_nulls():
            return observed
        worst, best = (outcomes.effect(part) for outcomes in self._extremes)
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

    @property
    def large_accounts(self) -> list[LargeAccounts]:
        return list(self._observed.large_accounts.values())

    @cached_property
    def _observed(self) -> "_Outcomes":
        return self._outcomes(self.experiment.rows.drop_nulls("churned"))

    @cached_property
    def _extremes(self) -> list["_Outcomes"]:
        """The worst case, and the best."""
        extremes = []
        for leavers in (~pl.col("control"), pl.col("control")):
            rows = self.experiment.rows.with_columns(pl.col("churned").fill_null(leavers))
            extremes.append(self._outcomes(rows))
        return extremes

    def _outcomes(self, rows: pl.DataFrame) -> "_Outcomes":
        errors = {number: facts.value_error for number, facts in self.experiment.campaigns.items()}
        value_errors = rows["campaign"].replace_strict(errors, default=0, return_dtype=pl.Float64)
        return _Outcomes(rows, self.lasting_shares, value_errors.to_numpy())


def _widen_to_cover(observed: Estimate | None, *extremes: Estimate | None) -> Estimate | None:
    if observed is None:
        return None
    estimates = [estimate for estimate in (observed, *extremes) if estimate is not None]
    return Estimate(
        observed.estimate,
        low=min(estimate.low for estimate in estimates),
        high=max(estimate.high for estimate in estimates),
    )


class _Outcomes:
    """An experiment's rows, of which every one has an outcome."""

    def __init__(
        self, rows: pl.DataFrame, lasting_shares: Mapping[str, Estimate], value_errors: Floats
    ) -> None:
        self.rows = rows
        self.value_errors = value_errors
        self.lasting_shares = lasting_shares
        self.comparison = Comparison.of(rows)
        self.churn = Churn.of(self.comparison, rows["churned"].to_numpy())
        self.clv = rows["clv"].to_numpy()
        self.capped = self.comparison.capped(self.clv)
        self.is_large = self.capped < self.clv
        self.offers = {
            name: rows["offer"].eq_missing(name).to_numpy()
            for name in rows["offer"].unique().sort()
        }
        self.large_accounts = {
            name: self._judge_large_accounts(name)
            for name, of_offer in self.offers.items()
            if self.comparison.at_risk(self.clv - self.capped)[of_offer].any()
        }

    def effect(self, part: pl.Expr) -> CampaignEffect:
        chosen = self.rows.select(part).to_series().to_numpy()
        rows = self.rows.filter(chosen)
        contacted = rows.filter(~pl.col("control"))
        controls = rows.filter("control")
        risk = contacted["churn_probability"].to_numpy()
        forecast_accept_rate = None
        if risk.any():
            forecast_accept_rate = float(risk @ contacted["accept_rate"].to_numpy() / risk.sum())
        described = CampaignEffect(
            contacted=len(contacted),
            control=len(controls),
            churn_contacted=_mean(contacted["churned"]),
            churn_control=_mean(controls["churned"]),
            reached=_count_if_known(contacted["reached"]),
            accepted=_count_if_known(contacted["accepted"]),
            spend=_spend(contacted),
            forecast_profit=float(contacted["expected_gain"].to_numpy().sum()),
            forecast_churn=_mean(contacted["churn_probability"]),
            forecast_accept_rate=forecast_accept_rate,
            effect=None,
            accept_rate=None,
            incremental_profit=None,
            profit_bounds=None,
        )
        weights = self.comparison.weights(chosen)
        if not weights.any():
            return described
        inflation = _overlap_inflation(rows)
        effect = self._fall_in_churn(weights)
        accept_rate = _implied_accept_rate(self.churn, weights, effect.estimate)
        return replace(
            described,
            effect=effect.widen(inflation),
            accept_rate=None if accept_rate is None else accept_rate.widen(inflation),
            incremental_profit=self._profit(chosen, described.spend).widen(inflation),
        )

    def _fall_in_churn(self, weights: Floats) -> Estimate:
        kept = self.churn.margins(weights).plus(Estimate.exactly(self.churn.total(weights)))
        return kept.times(1 / weights[self.churn.control].sum())

    def _profit(self, chosen: Bools, spend: float) -> Estimate:
        weights = np.zeros(len(chosen))
        profit = Estimate.exactly(-spend)
        for name, of_offer in self.offers.items():
            lasting = self.lasting_shares.get(name, Estimate.exactly(1.0))
            is_apart = name in self.large_accounts and self.large_accounts[name].differ
            of_value = self.comparison.value_weights(
                chosen & of_offer, self.clv, self.capped, peers=of_offer if is_apart else None
            )
            profit = profit.plus(lasting.times(self.churn.total(of_value)))
            weights += lasting.estimate * of_value
        # One campaign is measured in its list's own values, with or without a ledger. Over many,
        # chance evens out, and an error in the values does not.
        if self.rows["campaign"].filter(chosen).n_unique() > 1:
            off_by = Z * abs(self.churn.total(weights * self.value_errors))
            profit = profit.plus(Estimate(0.0, low=-off_by, high=off_by))
        # A contacted customer who leaves does not take the offer, so that much less is lost.
        incentive = (self.rows["cost"] - self.rows["contact_cost"]).to_numpy()
        weights += incentive * (chosen & ~self.churn.control)
        return profit.plus(self.churn.margins(weights))

    def _judge_large_accounts(self, offer: str) -> LargeAccounts:
        """Set what was kept of them beside what the rates of their cells would have kept."""
        comparison = self.comparison
        of_offer = self.offers[offer]
        large = self.capped * self.is_large
        share = comparison.share_of_cell(large, self.capped)
        gap = comparison.weights(of_offer, large) - comparison.weights(
            of_offer * share, self.capped
        )

        alone = comparison.among(self.is_large)
        weights = np.zeros(len(large))
        weights[self.is_large] = alone.weights(of_offer[self.is_large])
        above_cap = comparison.at_risk(self.clv - self.capped)[of_offer].sum()
        error = self.churn.standard_error(gap, number_groups(self.rows, "customer"))
        is_clear = abs(self.churn.total(gap)) > _CLEARLY_DIFFERENT * error
        return LargeAccounts(
            offer=offer,
            contacted=int((of_offer & self.is_large & ~comparison.control).sum()),
            share_above_cap=above_cap / comparison.at_risk(self.clv)[of_offer].sum(),
            effect=self._fall_in_churn(weights) if weights.any() else None,
            differ=bool(is_clear and weights.any()),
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


def _overlap_inflation(rows: pl.DataFrame) -> float:
    """Where campaigns overlap, one departure counts in several, which widens the intervals."""
    if not rows["churned"].any():
        return 1.0
    repeats = rows.filter("churned")["customer"].unique_counts().to_numpy().astype(np.float64)
    return math.sqrt(repeats @ repeats / repeats.sum())


def _implied_accept_rate(churn: Churn, weights: Floats, effect: float) -> Estimate | None:
    """One less the ratio of the churn rates, with Katz's interval on counts raised by a half."""
    contacted_left = churn.left[weights < 0]
    control_weights = weights[weights > 0]
    control_churn = np.average(churn.left[weights > 0], weights=control_weights)
    churn_if_left_alone = contacted_left.mean() + effect
    if not control_churn or churn_if_left_alone <= 0:
        return None
    controls = control_weights.sum() ** 2 / (control_weights @ control_weights)  # Kish (1965)
    leavers = np.array([contacted_left.sum(), control_churn * controls]) + 0.5
    sizes = np.array([len(contacted_left), controls]) + 0.5
    contacted_rate, control_rate = leavers / sizes
    # The control group's rate was adjusted to the contacted customers' risks.
    ratio = contacted_rate / control_rate * control_churn / churn_if_left_alone
    log_error = math.sqrt(max(sum(1 / leavers - 1 / sizes), 0))
    low = float(1 - ratio * math.exp(Z * log_error))
    high = float(1 - ratio * math.exp(-Z * log_error))
    rate = float(1 - contacted_left.mean() / churn_if_left_alone)
    return Estimate(rate, low=min(low, rate), high=max(high, rate))
