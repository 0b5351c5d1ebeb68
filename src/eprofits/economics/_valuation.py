"""What customers are valued from: the columns, the settings and the retention that was learnt."""

from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from eprofits._arrays import Bools, Floats
from eprofits._frames import column
from eprofits._validation import as_amounts
from eprofits.economics._covariate_retention import ByLevel, Cox
from eprofits.economics._horizon import Horizon
from eprofits.economics._retention import (
    BetaGeometric,
    Curve,
    KaplanMeier,
    SmoothedKaplanMeier,
    curve_columns,
    curves_to_draw,
    describe_curve,
    fit_curve,
    is_flat_at_end,
)
from eprofits.economics._retention_setting import curve_for
from eprofits.economics._survival_data import SurvivalData, step_of
from eprofits.economics._time_units import UNITS, Grid, find_grid
from eprofits.settings._economics import PERPETUITY, USUAL_MONTHS


class SurvivalFunction(Protocol):
    """Each customer's own survival curve."""

    @property
    def follow_up(self) -> int:
        """The most months for which it saw any customer followed."""

    @property
    def kept_leave_sooner(self) -> bool:
        """Whether any of the ``kept_ratios`` is below 1."""

    def kept_ratios(self, frame: Any, months: Floats) -> Floats:
        """Each row's survival if they had to be kept, over that if they stayed anyway.

        It has a column for each of these months, which are counted from the end of the horizon.
        """

    def __call__(self, frame: Any, months: int) -> Floats:
        """Each row's chance of still being a customer after 0, 1, ... so many months."""


@dataclass(frozen=True)
class Retention:
    """The retention that was learnt from the training rows. All lengths of time are in months."""

    curve: Curve
    observed: KaplanMeier
    grid: Grid | None
    step: float
    average: float  # over that step
    followed: SurvivalData  # a row for each tenure and outcome

    @property
    def description(self) -> str:
        return describe_curve(self.curve)

    @property
    def is_flat_at_end(self) -> bool:
        return is_flat_at_end(self.curve)

    @property
    def curves_to_draw(self) -> list[tuple[str, Curve]]:
        return curves_to_draw(self.curve)


@dataclass(frozen=True)
class ValueScale:
    """A value that is a multiple of a column or, without one, the margin on a fixed amount."""

    factor: float
    column: str | None = None


@dataclass(frozen=True)
class ValueContext:
    """What a valuation takes from the data that it is used on, and not from a setting."""

    horizon: Horizon = field(default_factory=Horizon)
    survival: SurvivalFunction | None = None  # each customer's own curve, from a history
    half_life: float | None = None  # of each customer's own risk, where a forecast gives that
    scale: ValueScale | None = None  # from an experiment that gives no lifetime values


@dataclass(frozen=True, kw_only=True)
class Valuation:
    """The settings of an :class:`Economics` that bear on value. A ``ValueModel`` applies them."""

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
    context: ValueContext
    learnt: Retention | None  # None before a fit, or without a tenure

    @property
    def horizon(self) -> Horizon:
        return self.context.horizon

    @property
    def window(self) -> float | None:
        return self.horizon.window

    @property
    def covariates(self) -> list[str]:
        """The columns besides tenure that the curve reads."""
        return curve_columns(curve_for(self.retention)) if self.tenure else []

    @property
    def fitted(self) -> Retention:
        assert self.learnt is not None
        return self.learnt

    @property
    def term(self) -> int | None:
        """The months that value is summed over, or None for the perpetuity."""
        if self.lifetime_months == PERPETUITY:
            return None
        if self.lifetime_months is not None:
            return int(self.lifetime_months)
        return None if self.window is None else USUAL_MONTHS

    @property
    def monthly_discount(self) -> float:
        return float((1 + self.discount_rate) ** (-1 / 12))

    def learn(self, X: Any, churned: Bools, counts: Floats | None) -> Retention:
        """Fit the retention curve. ``counts`` are the customers that each row stands for."""
        months = self._unsnapped_months(X)
        tenures, places = np.unique(months, return_inverse=True)
        grid = find_grid(tenures, np.bincount(places, counts))
        months = _snap(months, grid)
        step = float(self.retention_step or _spacing(grid))
        weights = np.ones(len(months)) if counts is None else counts.astype(np.float64)
        weights /= self.horizon.overlap
        rows = SurvivalData(months, churned, weights, window=self.window)
        followed = rows.aggregate()
        curve = fit_curve(self._unfitted_curve(self.retention, grid), rows, X)
        observed = KaplanMeier()
        fit_curve(observed, followed)
        average = np.average(curve.retention(months, step, X), weights=counts)
        return Retention(
            curve=curve,
            observed=observed,
            grid=grid,
            step=step,
            average=float(average),
            followed=followed,
        )

    def with_shared_curve(self) -> Self:
        """With the retention curve in place of each customer's own curve or risk."""
        return replace(self, context=replace(self.context, survival=None, half_life=None))

    def with_curve(self, retention: str) -> Self:
        """With another curve of tenure alone, learnt from the same customers."""
        followed = self.fitted.followed
        curve = fit_curve(self._unfitted_curve(retention, self.fitted.grid), followed)
        kept = curve.retention(followed.times, self.fitted.step)
        average = float(np.average(kept, weights=followed.weights))
        learnt = replace(self.fitted, curve=curve, average=average)
        return replace(self.with_shared_curve(), retention=retention, learnt=learnt)

    def in_months(self, tenure: Any) -> Any:
        return tenure * UNITS["tenure_unit"][self.tenure_unit]

    def months(self, X: Any) -> Floats:
        """Each customer's tenure, on the steps in which it is recorded."""
        return _snap(self._unsnapped_months(X), self.fitted.grid)

    def chance_of_leaving(self, X: Any, months: float) -> Floats:
        """Within so many months, by the retention curve."""
        return 1 - self.fitted.curve.retention(self.months(X), months, X)

    def retention_rates(self, X: Any) -> Floats:
        """Each customer's probability of staying for one more step."""
        by_tenure = self.fitted.curve.retention(self.months(X), self.fitted.step, X)
        if self.retention_rate == "arr":
            return np.full_like(by_tenure, self.fitted.average)
        return by_tenure

    def _unsnapped_months(self, X: Any) -> Floats:
        tenure = as_amounts(f"Tenure {self.tenure!r}", column(X, str(self.tenure)), lower=0)
        return np.asarray(self.in_months(tenure))

    def _unfitted_curve(self, retention: Any, grid: Grid | None) -> Curve:
        """A curve whose lengths of time are in months."""
        curve = curve_for(retention)
        inner = curve.curve if isinstance(curve, ByLevel) else curve
        step = _spacing(grid) if self.window is None else step_of(self.window)
        if isinstance(inner, BetaGeometric):
            inner.period = self.in_months(inner.period) if inner.period else step
        if isinstance(inner, Cox):
            inner.tenures = _snap(self.in_months(np.array(inner.tenures)), grid)
        # A forecast needs a curve that neither stands still between its steps nor after its last.
        if self.horizon.months is None:
            return curve
        if isinstance(inner, Cox):
            inner.smooth()
        if type(inner) is not KaplanMeier:
            return curve
        if inner is curve:
            return SmoothedKaplanMeier(step)
        curve.set_params(curve=SmoothedKaplanMeier(step))
        return curve


def _snap(months: Floats, grid: Grid | None) -> Floats:
    return grid.snap(months) if grid else months


def _spacing(grid: Grid | None) -> float:
    return grid.step if grid else 1.0
