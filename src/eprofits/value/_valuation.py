"""What is at stake: each customer's lifetime value, from their revenue and tenure."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from eprofits._inputs import (
    Bools,
    Floats,
    InputError,
    Values,
    as_amounts,
    as_numbers,
    column,
    distinct,
    listing,
)
from eprofits.metrics._payoffs import lifetime_value, monthly_retention
from eprofits.value._covariates import ByLevel, Cox
from eprofits.value._curves import curve_for
from eprofits.value._retention import BetaGeometric, Curve, KaplanMeier
from eprofits.value._units import TIMES, UNITS, Grid, months_in


@dataclass(frozen=True)
class Retention:
    """What the training rows taught. Its lengths of time are in months."""

    curve: Curve
    observed: KaplanMeier
    grid: Grid | None
    step: float
    average: float  # over that step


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
    lifetime_months: int | None
    discount_rate: float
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
    def periods(self) -> list[str]:
        """The columns that give each customer's billing period."""
        parts = self.revenue_unit.split(TIMES, 1) if self.clv is None else []
        return [part for part in parts if not months_in(part)]

    @property
    def fitted(self) -> Retention:
        assert self.learnt is not None
        return self.learnt

    def learn(self, X: Any, churned: Bools, counts: Floats | None) -> Retention:
        """``counts`` are the customers that each row stands for."""
        months = self._unsnapped(X)
        distinct, places = np.unique(months, return_inverse=True)
        grid = Grid.of(distinct, np.bincount(places, counts))
        months = _snapped(months, grid)
        step = float(self.retention_step or _spacing(grid))
        observed = KaplanMeier().fit(months, churned, sample_weight=counts)
        curve = self._unfitted(self.retention, grid).fit(months, churned, X, sample_weight=counts)
        average = np.average(curve.retention(months, step, X), weights=counts)
        return Retention(curve, observed, grid, step, float(average))

    def under(self, retention: str) -> Self:
        """With another curve of tenure alone, learnt from the same customers."""
        curve, counts = self._unfitted(retention, self.fitted.grid), self.fitted.observed._counts()
        curve._fit_counts(*counts)
        kept = curve.retention(counts[0], self.fitted.step)
        average = float(np.average(kept, weights=counts[1] + counts[2]))
        learnt = replace(self.fitted, curve=curve, average=average)
        return replace(self, retention=retention, learnt=learnt)

    def in_months(self, tenure: Any) -> Any:
        return tenure * UNITS["tenure_unit"][self.tenure_unit]

    def months(self, X: Any) -> Floats:
        return _snapped(self._unsnapped(X), self.fitted.grid)

    def kept(self, X: Any) -> Floats:
        """Each customer's probability of staying for one more step."""
        own = self.fitted.curve.retention(self.months(X), self.fitted.step, X)
        return np.full_like(own, self.fitted.average) if self.retention_rate == "arr" else own

    def lifetime(self, X: Any) -> Floats:
        """The months of revenue that each customer is worth, this one included."""
        discount, learnt = (1 + self.discount_rate) ** (-1 / 12), self.fitted
        if self.lifetime_months is None:
            kept, cap = self._monthly(X) * discount, self.retention_cap * discount
            return np.asarray(lifetime_value(1.0, kept, 1.0, cap))
        tenure, months = self.months(X), np.arange(1, self.lifetime_months)
        if self.retention_rate == "arr":
            kept = monthly_retention(learnt.average, learnt.step) * discount
            return np.full(len(tenure), 1 + (kept**months).sum())
        return 1 + learnt.curve._staying(*learnt.curve._read(tenure, X), months, discount**months)

    def period(self, X: Any) -> Values:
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
        if self.clv is not None or self.lifetime_months is not None:
            return None
        return float(np.average(self._monthly(X) >= self.retention_cap, weights=counts))

    def _monthly(self, X: Any) -> Values:
        return monthly_retention((self.predict or self.kept)(X), self.fitted.step)

    def _unsnapped(self, X: Any) -> Floats:
        tenure = as_amounts(f"Tenure {self.tenure!r}", column(X, str(self.tenure)), 0)
        return np.asarray(self.in_months(tenure))

    def _unfitted(self, retention: Any, grid: Grid | None) -> Curve:
        """A curve whose lengths of time are in months."""
        curve = curve_for(retention)
        inner = curve.curve if isinstance(curve, ByLevel) else curve
        if isinstance(inner, BetaGeometric):
            inner.period = self.in_months(inner.period) if inner.period else _spacing(grid)
        if isinstance(inner, Cox):
            inner.tenures = _snapped(self.in_months(np.array(inner.tenures)), grid)
        return curve


def _lengths(X: Any, name: str) -> Floats:
    spelt, places = distinct(X, name)
    lengths = [months_in(each) for each in spelt]
    unread = [each for each, length in zip(spelt, lengths, strict=True) if length is None]
    if unread or (places < 0).any():
        raise InputError(
            f"The billing period {name!r} holds {listing(unread or [''], 5)}, which is no period "
            "such as month, year or 'every 3 months'. Correct or remove those rows. If all "
            "revenue is for the same period, name that with `revenue_unit=`."
        )
    return np.array(lengths, np.float64)[places]


def _snapped(months: Floats, grid: Grid | None) -> Floats:
    return grid.snap(months) if grid else months


def _spacing(grid: Grid | None) -> float:
    return grid.step if grid else 1.0
