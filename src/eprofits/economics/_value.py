"""What is at stake: each customer's lifetime value, from their revenue and tenure."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats, Values, blocks
from eprofits._frames import column, distinct
from eprofits._text import listing
from eprofits._validation import as_amounts, as_numbers
from eprofits.diagnostics import InputError
from eprofits.economics._covariate_retention import ByLevel, Cox
from eprofits.economics._horizon import Period, months_at_stake
from eprofits.economics._retention import BetaGeometric, Curve, KaplanMeier, SmoothedKaplanMeier
from eprofits.economics._retention_setting import curve_for
from eprofits.economics._survival_data import SurvivalData, step_of
from eprofits.economics._time_units import TIMES, UNITS, Grid, months_in
from eprofits.io._lazy_frames import OWN
from eprofits.metrics._payoffs import lifetime_value, monthly_retention
from eprofits.settings._economics import PERPETUITY, USUAL_MONTHS, Assumptions


@dataclass(frozen=True)
class Retention:
    """The retention that was learnt from the training rows. All lengths of time are in months."""

    curve: Curve
    observed: KaplanMeier
    grid: Grid | None
    step: float
    average: float  # over that step
    followed: SurvivalData  # a row for each tenure and outcome


@dataclass(frozen=True, kw_only=True)
class Valuation:
    revenue: str | None
    tenure: str | None
    clv: str | None
    tenure_unit: str
    revenue_unit: str
    margin: float | str
    retention: Any
    retention_cap: float
    retention_step: float | None
    retention_rate: str
    lifetime_months: int | str | None
    discount_rate: float
    period: Period | None = None  # none where the label does not say what months it covers
    learnt: Retention | None = None  # none before a fit, or without a tenure
    predict: Callable[[Any], Floats] | None = None  # a subclass's own predict_retention

    @property
    def money(self) -> str:
        """The column that value comes from."""
        return str(self.revenue if self.clv is None else self.clv)

    @property
    def covariates(self) -> list[str]:
        """The columns besides tenure that the curve reads."""
        return curve_for(self.retention)._columns() if self.tenure else []

    @property
    def billing_columns(self) -> list[str]:
        """The columns that give each customer's billing period."""
        parts = self.revenue_unit.split(TIMES, 1) if self.clv is None else []
        return [part for part in parts if not months_in(part)]

    @property
    def fitted(self) -> Retention:
        assert self.learnt is not None
        return self.learnt

    @property
    def window(self) -> float | None:
        return self.period.window if self.period else None

    @property
    def term(self) -> int | None:
        """The months that value is summed over, or none for the perpetuity."""
        if self.lifetime_months is None:
            return USUAL_MONTHS if self.period else None
        return None if self.lifetime_months == PERPETUITY else int(self.lifetime_months)

    @property
    def own(self) -> Callable[[Any, int], Floats] | None:
        """The function that gives each customer's own survival curve, if value comes from that.

        A curve that the user names with ``retention=`` takes precedence, and this is then None.
        """
        usual = self.term and self.clv is None and self.retention == Assumptions.retention
        return self.period.own if self.period and usual else None

    @property
    def source(self) -> str:
        """Where the chance of staying comes from, in words."""
        return self.period.words if self.period and self.own else self.fitted.curve._words()

    def learn(self, X: Any, churned: Bools, counts: Floats | None) -> Retention:
        """``counts`` are the customers that each row stands for."""
        months = self._unsnapped(X)
        distinct, places = np.unique(months, return_inverse=True)
        grid = Grid.of(distinct, np.bincount(places, counts))
        months = _snapped(months, grid)
        step = float(self.retention_step or _spacing(grid))
        weights = np.ones(len(months)) if counts is None else counts.astype(np.float64)
        weights /= self.period.overlap if self.period else 1
        rows = SurvivalData(months, churned, weights, window=self.window)
        curve, observed, followed = (
            self._unfitted(self.retention, grid),
            KaplanMeier(),
            rows.tallied(),
        )
        curve._learn(rows, X)
        observed._learn(followed, None)
        average = np.average(curve.retention(months, step, X), weights=counts)
        return Retention(curve, observed, grid, step, float(average), followed)

    def shared(self) -> Self:
        """With the retention curve in place of each customer's own."""
        return replace(self, period=self.period and replace(self.period, own=None))

    def under(self, retention: str) -> Self:
        """With another curve of tenure alone, learnt from the same customers."""
        curve, followed = self._unfitted(retention, self.fitted.grid), self.fitted.followed
        curve._learn(followed, None)
        kept = curve.retention(followed.times, self.fitted.step)
        average = float(np.average(kept, weights=followed.weights))
        learnt = replace(self.fitted, curve=curve, average=average)
        return replace(self.shared(), retention=retention, learnt=learnt)

    def in_months(self, tenure: Any) -> Any:
        return tenure * UNITS["tenure_unit"][self.tenure_unit]

    def months(self, X: Any) -> Floats:
        return _snapped(self._unsnapped(X), self.fitted.grid)

    def kept(self, X: Any) -> Floats:
        """Each customer's probability of staying for one more step."""
        own = self.fitted.curve.retention(self.months(X), self.fitted.step, X)
        return np.full_like(own, self.fitted.average) if self.retention_rate == "arr" else own

    def lifetime(self, X: Any) -> Floats:
        """Return the months of revenue that each customer is worth.

        If churn is counted over a known period, these are only the months that leaving would lose.
        """
        if self.term is None:
            kept, cap = self._monthly(X) * self._discount, self.retention_cap * self._discount
            return np.asarray(lifetime_value(1.0, kept, 1.0, cap))
        discounts: Any = self._discount ** np.arange(self.term)
        if self.period is None:
            return self._along(X, self.term - 1, lambda survival, _: survival @ discounts)
        horizon = self.period.horizon
        months = max(self.term - 1, math.ceil(horizon))

        def stake(survival: Floats, *_: Any) -> Floats:
            return months_at_stake(survival, horizon, discounts)

        if (own := self.own) is None:
            return self._along(X, months, stake)
        if self._remembered in X.columns:
            return np.asarray(column(X, self._remembered), np.float64)
        return np.concatenate([stake(own(X[rows], months)) for rows in blocks(len(X), months)])

    def lifetime_at(self, risk: Floats) -> Floats:
        """The months at stake for customers who keep this risk in every coming horizon."""
        assert self.period is not None
        assert self.term is not None
        horizon, discounts = (
            self.period.horizon,
            np.power(self._discount, np.arange(self.term) * 1.0),
        )
        steps = np.arange(max(self.term, math.ceil(horizon) + 1)) / horizon
        parts = (np.power.outer(1 - risk[rows], steps) for rows in blocks(len(risk), len(steps)))
        return np.concatenate([months_at_stake(each, horizon, discounts) for each in parts])

    def remembering(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Store the months at stake as a column, if they come from slow per-customer curves."""
        if self.own is None:
            return frame
        return frame.with_columns(pl.Series(self._remembered, self.lifetime(frame)))

    def past_the_end(self, X: Any) -> Floats | None:
        """Each customer's share of value that lies past the end of a curve that is flat there."""
        if self.clv is not None or self.term is None or self.own or self.retention_rate == "arr":
            return None
        if not self.fitted.curve._flat_at_the_end():
            return None
        months, end = np.arange(self.term), self.fitted.observed.tenures_[-1]

        def share(survival: Floats, tenure: Floats) -> Floats:
            worth, past = survival * self._discount**months, np.add.outer(tenure, months) > end
            return np.asarray((worth * past)[:, 1:].sum(axis=1) / worth.sum(axis=1))

        return self._along(X, self.term - 1, share)

    def billed_months(self, X: Any) -> Values:
        """The months that each customer's revenue is for."""
        if self.clv is not None:
            return 1.0
        *counts, unit = self.revenue_unit.split(TIMES, 1)
        months = months_in(unit) or _lengths(X, unit)
        for name in counts:
            months = months * as_numbers(f"The period {name!r}", column(X, name), None, 1, 9999)
        return months

    def values(self, money: Any, period: Any, margin: Any, lifetime: Any) -> tuple[Any, Any]:
        """Monthly revenue and lifetime value, from arrays or from an engine's expressions."""
        money = money.clip(0.0)
        if self.clv is not None:
            return money, money
        revenue = money / period
        return revenue, revenue * margin * lifetime

    def share_at_cap(self, X: Any, counts: Floats | None = None) -> float | None:
        if self.clv is not None or self.term is not None:
            return None
        return float(np.average(self._monthly(X) >= self.retention_cap, weights=counts))

    @property
    def _discount(self) -> float:
        return float((1 + self.discount_rate) ** (-1 / 12))

    @property
    def _remembered(self) -> str:
        settings = self.period and self.period.horizon, self.term, self.discount_rate
        return f"{OWN}stake_" + "_".join(repr(float(each or 0)) for each in settings)

    def _along(self, X: Any, months: int, summed: Callable[[Floats, Floats], Floats]) -> Floats:
        """Sum up each customer's survival from now to so many months on, given their tenure."""
        learnt, steps = self.fitted, np.arange(months + 1)
        tenure, profile = learnt.curve._read(self.months(X), X)
        # Most customers share their tenure with many others.
        alike, places = np.unique(
            tenure + 1j * profile if profile.any() else tenure, return_inverse=True
        )
        found = np.empty(len(alike))
        for rows in blocks(len(alike), months):
            tenure, profile = alike[rows].real, alike[rows].imag
            if self.retention_rate == "arr":
                kept = monthly_retention(learnt.average, learnt.step)
                survival = np.tile(kept**steps, (len(tenure), 1))
            else:
                survival = learnt.curve._ahead(tenure, profile, steps)
            survival[:, 0] = 1  # they are here, even where the curve says that nobody is
            found[rows] = summed(survival, tenure)
        return found[places]

    def _monthly(self, X: Any) -> Values:
        return monthly_retention((self.predict or self.kept)(X), self.fitted.step)

    def _unsnapped(self, X: Any) -> Floats:
        tenure = as_amounts(f"Tenure {self.tenure!r}", column(X, str(self.tenure)), 0)
        return np.asarray(self.in_months(tenure))

    def _unfitted(self, retention: Any, grid: Grid | None) -> Curve:
        """A curve whose lengths of time are in months."""
        curve = curve_for(retention)
        inner = curve.curve if isinstance(curve, ByLevel) else curve
        step = step_of(self.period.window) if self.period else _spacing(grid)
        if isinstance(inner, BetaGeometric):
            inner.period = self.in_months(inner.period) if inner.period else step
        if isinstance(inner, Cox):
            inner.tenures = _snapped(self.in_months(np.array(inner.tenures)), grid)
        if self.period and type(inner) is KaplanMeier:
            curve = (
                SmoothedKaplanMeier(step)
                if inner is curve
                else curve.set_params(curve=SmoothedKaplanMeier(step))
            )
        return curve


def _lengths(X: Any, name: str) -> Floats:
    spelt, places = distinct(X, name)
    lengths = [months_in(each) for each in spelt]
    unread = [each for each, length in zip(spelt, lengths, strict=True) if length is None]
    if unread or (places < 0).any():
        raise InputError(
            f"The billing period {name!r} holds {listing(unread or [''], 5)}, which is not a "
            "period such as month, year or 'every 3 months'. Correct or remove those rows. If "
            "all revenue is for the same period, name that period with `revenue_unit=`."
        )
    return np.array(lengths, np.float64)[places]


def _snapped(months: Floats, grid: Grid | None) -> Floats:
    return grid.snap(months) if grid else months


def _spacing(grid: Grid | None) -> float:
    return grid.step if grid else 1.0
