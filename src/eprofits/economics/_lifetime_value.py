"""Lifetime value as a sum along a survival curve, and the choice among all kinds of value."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from eprofits._arrays import Floats, Indices, blocks, some_rows
from eprofits._cluster import map_parts
from eprofits._frames import column
from eprofits._text import months_text
from eprofits.economics._fading_risk import SHORTEST_HALF_LIFE, rounded_risk, survival_with_own_risk
from eprofits.economics._retention import survival_ahead, tenures_and_profiles
from eprofits.economics._revenue_value import PerpetuityValue, RevenueValue
from eprofits.economics._valuation import SurvivalFunction, Valuation
from eprofits.economics._value_model import (
    ColumnValue,
    LifetimeMethod,
    ScaledValue,
    ValueModel,
)
from eprofits.io._lazy_frames import WORKING_PREFIX
from eprofits.metrics._payoffs import monthly_retention
from eprofits.settings._economics import PERPETUITY, Assumptions

# The start of the name of a column that values are worked out from. Runs store such columns.
PRECOMPUTED = f"{WORKING_PREFIX}stake_"
OWN_RISK = f"{PRECOMPUTED}risk"  # each customer's chance of leaving within the horizon
_OWN_CURVE = "each customer's own survival curve"
_ROWS_FOR_ERROR = 5_000
_ERRORS_IN_RANGE = 3.92  # standard errors from one end of a 95% range to the other


def value_model(valuation: Valuation) -> ValueModel:
    """Choose the kind of value that the settings ask for."""
    context = valuation.context
    if context.scale is not None:
        return ScaledValue(context.scale)
    if valuation.clv is not None:
        return ColumnValue(valuation)
    if valuation.term is None:
        return PerpetuityValue(valuation)
    # A curve that the user names takes precedence over a history's own curves.
    if context.survival is not None and valuation.retention == Assumptions.retention:
        return OwnCurveValue(valuation, valuation.term, context.survival)
    if context.half_life is not None:
        return FadingRiskValue(valuation, valuation.term, context.half_life)
    return SharedCurveValue(valuation, valuation.term)


def months_at_stake(survival: Floats, horizon: float, discounts: Floats) -> Floats:
    """Return the extra months that a customer stays if they do not leave within the horizon.

    The months are discounted. ``survival`` has a column for each month from 0, up to the horizon at
    least. ``discounts`` has a factor for each month that is valued.
    """
    months = np.arange(len(discounts))
    fraction = horizon % 1
    before = survival[:, [math.floor(horizon)]]
    after = survival[:, [math.ceil(horizon)]]
    outlast = before ** (1 - fraction) * after**fraction
    alive = survival[:, months]
    # Where nobody outlasts the horizon, one who did is given no more than the horizon.
    stays = np.where(months <= horizon, 1.0, alive / np.where(outlast > 0, outlast, np.inf))
    # Where nobody leaves within it, one who did is as likely to leave at any time in it.
    some_leave = outlast < 1 - 1e-12
    leavers = np.where(some_leave, 1 - outlast, 1)
    leaves = np.where(some_leave, (alive - outlast) / leavers, 1 - months / horizon)
    return np.asarray((stays.clip(None, 1) - leaves.clip(0)) @ discounts)


@dataclass(frozen=True)
class _SummedValue(RevenueValue):
    """The margin of each month of a term, weighted by the chance of still being a customer.

    If churn is counted over a known period, only the months that leaving would lose are counted.
    """

    term: int

    @property
    def unused_settings(self) -> dict[str, str]:
        return {
            "retention_cap": (
                f"each customer's value is summed over {months_text(self.term)}. It applies only "
                "where `lifetime_months=` is 'perpetuity'"
            )
        }

    def share_earned(self, X: Any) -> Callable[[int], Floats]:
        whole = self.lifetime(X)

        def within(months: int) -> Floats:
            valuation = replace(self.valuation, lifetime_months=months)
            return replace(self, valuation=valuation, term=months).lifetime(X) / whole

        return within

    @property
    def period(self) -> str:
        return f"The next {months_text(self.term)}"

    def summary(self) -> list[str]:
        margin = "that would be lost if they left"
        if self.valuation.horizon.months is None:
            margin = "that is expected from them"
        return [
            f"A customer's lifetime value is the margin {margin}, over the next "
            f"{months_text(self.term)}."
        ]

    @property
    def _discounts(self) -> Floats:
        return np.asarray(self.valuation.monthly_discount ** np.arange(self.term))

    @property
    def _months_needed(self) -> int:
        """How far ahead survival must be known."""
        return max(self.term - 1, math.ceil(self.valuation.horizon.months or 0))

    def _sum(self, survival: Floats) -> Floats:
        horizon = self.valuation.horizon.months
        if horizon is None:
            return survival @ self._discounts
        return months_at_stake(survival, horizon, self._discounts)

    def _sum_in_words(self) -> list[str]:
        summed = (
            f"added up over {months_text(self.term)}, with each month weighted by the chance of "
            "still being a customer"
        )
        sentences = [self._formula(summed)]
        horizon = self.valuation.horizon.months
        if horizon is not None:
            sentences.append(
                "Only the value that leaving would lose is counted. That is the value of a "
                f"customer who stays through the next {months_text(horizon)}, less the value of "
                f"one who leaves during them. {self._kept_in_words}"
            )
        return sentences

    @property
    def _kept_in_words(self) -> str:
        return "A customer who is kept is assumed to behave like similar ones who stayed."


@dataclass(frozen=True)
class SharedCurveValue(_SummedValue):
    """All customers follow one retention curve, each from their own tenure."""

    def lifetime(self, X: Any) -> Floats:
        starts, places = self._distinct_starts(X)
        parts = blocks(len(starts), self._months_needed)
        return np.concatenate([self._sum(self._survival(starts[rows])) for rows in parts])[places]

    @property
    def adjustable(self) -> Sequence[str]:
        return ("margin", "retention_rate")

    @property
    def other_term(self) -> str | None:
        return PERPETUITY if self.valuation.window is None else None

    def assumptions(self, share_at_cap: float | None) -> list[str]:
        subject = "The chance of still being a customer"
        if self.valuation.horizon.months is None:
            subject = "That chance"
        return [*self._sum_in_words(), self._curve_in_words(subject), *self._flat_end_in_words()]

    def _distinct_starts(self, X: Any) -> tuple[Any, Indices]:
        """Where on the curve customers are, which most share, and each one's place among those.

        A start is a tenure, with the curve's profile as its imaginary part.
        """
        curve = self.valuation.fitted.curve
        tenure, profile = tenures_and_profiles(curve, self.valuation.months(X), X)
        return np.unique(tenure + 1j * profile if profile.any() else tenure, return_inverse=True)

    def _survival(self, starts: Any) -> Floats:
        """From each start, with a column for each month from now."""
        learnt = self.valuation.fitted
        steps = np.arange(self._months_needed + 1)
        if self.valuation.retention_rate == "arr":
            retention = monthly_retention(learnt.average, learnt.step)
            survival = np.tile(retention**steps, (len(starts), 1))
        else:
            survival = survival_ahead(learnt.curve, starts.real, starts.imag, steps)
        survival[:, 0] = 1  # they are here, even where the curve says that nobody is
        return survival


@dataclass(frozen=True)
class FadingRiskValue(SharedCurveValue):
    """Each customer starts at their own risk, which then fades towards the shared curve's."""

    half_life: float  # months

    def risk_columns(self, probability: Floats) -> list[pl.Series]:
        return [pl.Series(OWN_RISK, rounded_risk(probability))]

    def lifetime(self, X: Any) -> Floats:
        starts, start_of = self._distinct_starts(X)
        risks, risk_of = np.unique(np.asarray(column(X, OWN_RISK)), return_inverse=True)
        pairs, places = np.unique(start_of * len(risks) + risk_of, return_inverse=True)
        lifetimes = []
        for rows in blocks(len(pairs), self._months_needed):
            start, risk = np.divmod(pairs[rows], len(risks))
            shared = self._survival(starts[start])
            survival = survival_with_own_risk(shared, risks[risk], self._horizon, self.half_life)
            lifetimes.append(self._sum(survival))
        return np.concatenate(lifetimes)[places]

    def share_if_risk_lasts(self, X: Any) -> Floats:
        risks, places = np.unique(np.asarray(column(X, OWN_RISK)), return_inverse=True)
        horizons = np.arange(self._months_needed + 1) / self._horizon
        return self._as_share(X, self._sum(np.power.outer(1 - risks, horizons))[places])

    def error(self, X: Any, amounts: Floats) -> float:
        if not amounts.any():
            return 0.0
        passing = replace(self, half_life=min(self.half_life, SHORTEST_HALF_LIFE))
        if_it_passes = np.abs(amounts) @ self._as_share(X, passing.lifetime(X))
        if_it_lasts = np.abs(amounts) @ self.share_if_risk_lasts(X)
        return abs(math.log(if_it_passes / if_it_lasts)) / _ERRORS_IN_RANGE

    def alternatives(self) -> list[LifetimeMethod]:
        words = f"each customer's own risk, fading towards {self.valuation.fitted.description}"
        return [LifetimeMethod(words, self.valuation), *super().alternatives()]

    def summary(self) -> list[str]:
        return [
            *super().summary(),
            "Customers who are at high risk are valued lower, because they may still leave after "
            "they have been kept. One table cannot show how long such risk lasts, so the "
            "forecast's range allows for anything from a few months to for ever.",
        ]

    def assumptions(self, share_at_cap: float | None) -> list[str]:
        fading = (
            "Each customer starts at their own risk. After the horizon it moves towards that of "
            f"the retention curve, and is half-way there after {months_text(self.half_life)}."
        )
        return [*self._sum_in_words(), fading, self._curve_in_words("That later risk")]

    @property
    def _horizon(self) -> float:
        assert self.valuation.horizon.months is not None
        return self.valuation.horizon.months

    def _as_share(self, X: Any, lifetime: Floats) -> Floats:
        """Other lifetimes of these customers, each as a share of this model's."""
        return np.asarray(lifetime.clip(1e-12) / self.lifetime(X).clip(1e-12))


@dataclass(frozen=True)
class OwnCurveValue(_SummedValue):
    """Each customer has a survival curve of their own, which a history taught."""

    survival: SurvivalFunction

    def lifetime(self, X: Any) -> Floats:
        if self._precomputed_column in X.columns:
            return np.asarray(column(X, self._precomputed_column), np.float64)
        months = self._months_needed
        parts = [
            self._sum(self.survival(X[rows], months) * self._kept_ratios(X[rows]))
            for rows in blocks(len(X), months)
        ]
        return np.concatenate(parts)

    def error(self, X: Any, amounts: Floats) -> float:
        """What a kept customer falls short by may be anything from nothing to twice as much."""
        rows = some_rows(len(X), _ROWS_FOR_ERROR)
        weights = np.abs(amounts[rows])
        if not weights.any():
            return 0.0
        survival = self.survival(X[rows], self._months_needed)
        of_kept = self._sum(survival * self._kept_ratios(X[rows])).clip(1e-12)
        if_like_stayers = np.average(self._sum(survival).clip(1e-12) / of_kept, weights=weights)
        return 2 * math.log(if_like_stayers) / _ERRORS_IN_RANGE

    def precompute(self, batches: Iterable[pl.DataFrame]) -> list[pl.Series]:
        # As a column, the slow result follows its rows through every split and sample.
        lifetimes = np.concatenate(list(map_parts(self.lifetime, batches)))
        return [pl.Series(self._precomputed_column, lifetimes)]

    @property
    def adjustable(self) -> Sequence[str]:
        return ("margin",)

    @property
    def unused_settings(self) -> dict[str, str]:
        reason = f"each customer's value comes from {_OWN_CURVE}"
        return super().unused_settings | {"retention_rate": reason, "retention_step": reason}

    def alternatives(self) -> list[LifetimeMethod]:
        return [LifetimeMethod(_OWN_CURVE, self.valuation), *super().alternatives()]

    def extrapolated_after(self) -> int:
        return self.survival.follow_up

    @property
    def proportional_to_revenue(self) -> bool:
        return False

    @property
    def curve_note(self) -> str:
        return "Lifetime values come from each customer's own curve, and not from this overall one."

    def assumptions(self, share_at_cap: float | None) -> list[str]:
        source = f"The chance of still being a customer comes from {_OWN_CURVE}."
        return [*self._sum_in_words(), source]

    def _kept_ratios(self, X: Any) -> Floats:
        """Customer by month from now."""
        after_horizon = np.arange(self._months_needed + 1.0) - (self.valuation.horizon.months or 0)
        return self.survival.kept_ratios(X, after_horizon)

    @property
    def _kept_in_words(self) -> str:
        if not self.survival.kept_leave_sooner:
            return super()._kept_in_words
        return (
            "A customer who has to be kept is assumed to be less loyal than similar ones who stay "
            "anyway, as far as the history suggests that."
        )

    @property
    def _precomputed_column(self) -> str:
        """Named for the settings that it holds under, so that other settings do not reuse it."""
        settings = (self.valuation.horizon.months, self.term, self.valuation.discount_rate)
        return PRECOMPUTED + "_".join(repr(float(number or 0)) for number in settings)
