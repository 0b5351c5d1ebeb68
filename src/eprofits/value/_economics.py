"""From a table's columns to what each customer is worth."""

import copy
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from eprofits._inputs import (
    Bools,
    DataWarning,
    Floats,
    InputError,
    Values,
    as_labels,
    as_numbers,
    as_probabilities,
    both_classes,
    column,
    counted,
    frame_like,
    number,
    one_of,
    same_rows,
    unknown,
    whole_number,
)
from eprofits.costs._matrix import CostMatrix
from eprofits.io._engines import lazy
from eprofits.metrics._expected import Savings
from eprofits.metrics._metric import Metric, Scorer
from eprofits.metrics._payoffs import (
    BOUNDS,
    SEGMENTS,
    Payoffs,
    Threshold,
    check_cap,
    check_step,
    check_threshold,
    cost_matrix,
    lifetime_value,
    monthly_retention,
)
from eprofits.metrics._strategy import Strategy
from eprofits.value import _in_engine
from eprofits.value._covariates import ByLevel, Cox
from eprofits.value._curves import curve_for
from eprofits.value._retention import BetaGeometric, Curve, KaplanMeier
from eprofits.value._scorers import ProfitScorer, StrategyScorer
from eprofits.value._units import UNITS, Grid, unit_in_header


class Economics(BaseEstimator):  # type: ignore[misc]
    """What customers are worth and what contacting them costs, read from a frame's columns.

    With a lazy frame, labels and scores are the names of its columns, and a method returns that
    frame, still lazy, with its result added as columns.

    Parameters
    ----------
    revenue, tenure
        The columns that lifetime value is built from.
    clv
        A column of ready lifetime values, in place of ``revenue``. No margin is applied to it.
    tenure_unit
        ``"days"``, ``"weeks"``, ``"months"`` or ``"years"``.
    revenue_unit
        The period that revenue covers: ``"day"``, ``"week"``, ``"month"``, ``"quarter"`` or
        ``"year"``. An unset unit is the one that the column's name says, or else monthly.
    margin, offer_rate, min_contact_cost, contact_rate, accept_rate
        As in :func:`eprofits.metrics.e_profits_score`: a number, or a column's name.
    retention_cap
        The highest monthly retention that counts towards lifetime value.
    retention_step
        The months over which retention is measured. If unset it is one month, or the tenure's
        resolution where that is coarser.
    retention_rate
        ``"trr"`` for the retention at each customer's own tenure, or ``"arr"`` for its mean over
        the training rows.
    retention
        The curve: ``"kaplan-meier"``, ``"weibull"`` or ``"beta-geometric"``, or such an object; one
        for each level of a column, as ``"by:Contract"`` or ``"weibull:Contract"``; or a lifelines
        ``CoxPHFitter`` that was fitted on these columns.
    lifetime_months
        Sum each customer's remaining curve over this many months, in place of the perpetuity.
    discount_rate
        The yearly rate at which later months count for less, such as 0.1.
    pos_label
        The label of a churner, where labels are not 0/1 or booleans.

    Attributes
    ----------
    curve_
        The fitted curve, in months, or None without a tenure column.
    retention_step_
        The step in use.
    average_retention_
        ARR: the training rows' mean retention over that step.
    """

    def __init__(
        self,
        *,
        revenue: str | None = None,
        tenure: str | None = None,
        clv: str | None = None,
        tenure_unit: str | None = None,
        revenue_unit: str | None = None,
        margin: float | str = 0.3,
        offer_rate: float | str = 0.1,
        min_contact_cost: float | str = 5.0,
        contact_rate: float | str = 0.3,
        accept_rate: float | str = 1.0,
        retention_cap: float = 0.995,
        retention_step: float | None = None,
        retention_rate: str = "trr",
        retention: Any = "kaplan-meier",
        lifetime_months: int | None = None,
        discount_rate: float = 0.0,
        pos_label: object = None,
    ) -> None:
        self.revenue = revenue
        self.tenure = tenure
        self.clv = clv
        self.tenure_unit = tenure_unit
        self.revenue_unit = revenue_unit
        self.margin = margin
        self.offer_rate = offer_rate
        self.min_contact_cost = min_contact_cost
        self.contact_rate = contact_rate
        self.accept_rate = accept_rate
        self.retention_cap = retention_cap
        self.retention_step = retention_step
        self.retention_rate = retention_rate
        self.retention = retention
        self.lifetime_months = lifetime_months
        self.discount_rate = discount_rate
        self.pos_label = pos_label

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learn the retention curve. Pass training rows only."""
        self._check_settings()
        self._check_columns()
        if (frame := lazy(X)) is not None:
            _in_engine.fit(self, frame, y)
            return self
        # In a search, a misspelt column would only show later, as NaN scores.
        for name in self._columns():
            column(X, name)
        return self._fit_curve(X, y)

    def predict_retention(self, X: Any) -> Any:
        """Return each customer's probability of staying for ``retention_step_`` more months."""
        if getattr(self, "curve_", None) is None or self.curve_ is None:
            raise NotFittedError(
                "Economics has no retention curve. Name a `tenure=` column and call "
                "fit(X_train, y_train) first."
            )
        if (frame := lazy(X)) is not None:
            return _in_engine.retention(self, frame)
        own = self.curve_.retention(self._tenure(X), self.retention_step_, X)
        return np.full_like(own, self.average_retention_) if self.retention_rate == "arr" else own

    def lifetime_value(self, X: Any) -> Any:
        """Return each customer's lifetime value. Negative revenue is valued at zero."""
        frame = lazy(X)
        return self._payoffs(X).clv if frame is None else _in_engine.valued(self, frame, "clv")

    def break_even(self, X: Any) -> Any:
        """Return the churn probability above which contacting each customer pays."""
        if (frame := lazy(X)) is not None:
            return _in_engine.valued(self, frame, "break_even")
        return self._payoffs(X).break_even()

    def breakdown(
        self,
        X: Any,
        y: ArrayLike,
        y_score: ArrayLike,
        *,
        threshold: Threshold = "break-even",
        top: float = 1.0,
        top_by: str = "revenue",
    ) -> Any:
        """Return :func:`eprofits.metrics.e_profits_breakdown` as a frame of X's library."""
        if (frame := lazy(X)) is not None:
            if top != 1:
                raise InputError(
                    "`top=` needs a sort, so collect the frame first, or use evaluate()."
                )
            return _in_engine.breakdown(self, frame, y, y_score, check_threshold(threshold))
        payoffs, churned, probability = self._outcomes(X, y, y_score)
        columns = payoffs.breakdown(churned, probability, check_threshold(threshold), top, top_by)
        return frame_like(columns, X, same_index=True)

    def cost_matrix(self) -> CostMatrix:
        """Return the payoffs as a matrix for any strategy. :meth:`parameters` gives its values."""
        self._check_settings()
        matrix = cost_matrix()
        rates = {name: getattr(self, name) for name in matrix._symbols() - {"clv"}}
        return matrix.set_default(
            **{k: v for k, v in sorted(rates.items()) if not isinstance(v, str)}
        )

    def parameters(self, X: Any) -> dict[str, Floats]:
        """Return the cost matrix's values for these customers: ``clv``, and rates by column."""
        return self._parameters(X, warn=True)

    def scorer(
        self,
        strategy: Strategy | None = None,
        *,
        threshold: Threshold = "break-even",
        top: float = 1.0,
        top_by: str = "revenue",
        per_customer: bool = True,
        **options: Any,
    ) -> Callable[..., float]:
        """Return a picklable ``(estimator, X, y)`` scorer that reads its columns from X.

        It gives e-Profits per customer, so that unequal folds compare, or with
        ``per_customer=False`` each fold's total. It keeps the curve as it is fitted now. With a
        ``strategy``, it gives that strategy's score of the cost matrix, signed so that higher is
        better; ``options`` are the strategy's own, such as ``baseline``.
        """
        # A search turns errors in a scorer into NaN scores, so raise them here.
        self._check_ready()
        if strategy is not None:
            if (threshold, top, per_customer) != ("break-even", 1, True):
                raise InputError("A strategy settles how rows are counted, so pass it alone.")
            if isinstance(strategy, Savings) and options.get("baseline", "zero_one") in (
                "zero",
                "zero_one",
            ):
                raise InputError(
                    "Contacting nobody costs nothing in e-Profits, so there are no savings against "
                    "it. Pass `baseline=` as 'one', 'prior' or a column of scores, or use Profit."
                )
            metric = Metric(self.cost_matrix(), strategy)
            metric._check_names(options, strategy.options)
            return StrategyScorer(copy.deepcopy(self), Scorer(metric, options))
        if options:
            raise unknown("argument", min(options), ("threshold", "top", "top_by", "per_customer"))
        number("top", top, 0, 1)
        one_of("top_by", top_by, SEGMENTS)
        return ProfitScorer(
            copy.deepcopy(self), check_threshold(threshold), top, top_by, per_customer
        )

    def _fit_curve(self, X: Any, y: ArrayLike, counts: Floats | None = None) -> Self:
        """``counts`` are the customers that each row stands for."""
        same_rows({"X": X, "y": y})
        self.curve_: Curve | None = None
        if self.tenure is None:
            return self
        months = self._months(X)
        churned = as_labels(y, self._positive(y), len(months), "y")
        both_classes(churned, "y")
        distinct, places = np.unique(months, return_inverse=True)
        self._grid = Grid.of(distinct, np.bincount(places, counts))
        months, spacing = self._tenure(X), self._grid.step if self._grid else 1.0
        self.retention_step_ = float(self.retention_step or spacing)
        self._observed = KaplanMeier().fit(months, churned, sample_weight=counts)
        self.curve_ = self._unfitted(self.retention).fit(months, churned, X, sample_weight=counts)
        kept = self.curve_.retention(months, self.retention_step_, X)
        self.average_retention_ = float(np.average(kept, weights=counts))
        return self

    def _unfitted(self, retention: Any) -> Curve:
        """A curve whose lengths of time are in months."""
        curve = curve_for(retention)
        inner = curve.curve if isinstance(curve, ByLevel) else curve
        if isinstance(inner, BetaGeometric):
            spacing = self._grid.step if self._grid else 1.0
            inner.period = self._in_months(inner.period) if inner.period else spacing
        if isinstance(inner, Cox):
            inner.tenures = self._snapped(self._in_months(np.array(inner.tenures)))
        return curve

    def _under(self, retention: str) -> Self:
        """Copy with another curve of tenure alone, learnt from the same customers."""
        other, counts = self._with(retention=retention), self._observed._counts()
        other.curve_ = self._unfitted(retention)
        other.curve_._fit_counts(*counts)
        kept = other.curve_.retention(counts[0], self.retention_step_)
        other.average_retention_ = float(np.average(kept, weights=counts[1] + counts[2]))
        return other

    def _check_settings(self) -> None:
        for name, span in BOUNDS.items():
            if not isinstance(getattr(self, name), str):
                number(name, getattr(self, name), *span)
        check_cap(self.retention_cap)
        if self.retention_step is not None:
            check_step(self.retention_step)
        one_of("retention_rate", self.retention_rate, ("trr", "arr"))
        curve_for(self.retention)
        number("discount_rate", self.discount_rate, 0, 1)
        if self.lifetime_months is not None:
            whole_number("lifetime_months", self.lifetime_months, 1, 1200)
        for setting, units in UNITS.items():
            one_of(setting, self._unit(setting), units)
        if self.revenue is not None and self.clv is not None:
            raise InputError("Name a `revenue=` column or a ready `clv=` column, not both.")

    def _check_columns(self) -> None:
        if self.clv is None and (self.revenue is None or self.tenure is None):
            raise InputError("Name the `revenue=` and `tenure=` columns, or a ready `clv=` column.")

    def _check_ready(self) -> None:
        self._check_settings()
        self._check_columns()
        if self.clv is None and getattr(self, "curve_", None) is None:
            raise NotFittedError(
                "Economics has no retention curve yet: call fit(X_train, y_train)."
            )

    def _with(self, **changes: Any) -> Self:
        """Copy with other settings, keeping the fitted curve."""
        other = copy.copy(self)
        other.set_params(**changes)
        return other

    def _unit(self, setting: str) -> str:
        header = str(getattr(self, setting.removesuffix("_unit")))
        return (
            getattr(self, setting) or unit_in_header(setting, header) or next(iter(UNITS[setting]))
        )

    def _positive(self, y: ArrayLike) -> object:
        """A label named as text does not apply to labels that are already 0/1."""
        coded = isinstance(self.pos_label, str) and np.asarray(y).dtype.kind in "biuf"
        return None if coded else self.pos_label

    def _in_months(self, tenure: Any) -> Any:
        return tenure * UNITS["tenure_unit"][self._unit("tenure_unit")]

    def _months(self, X: Any) -> Floats:
        tenure = as_numbers(f"Tenure {self.tenure!r}", column(X, str(self.tenure)), lower=0)
        return np.asarray(self._in_months(tenure))

    def _snapped(self, months: Floats) -> Floats:
        return self._grid.snap(months) if self._grid else months

    def _tenure(self, X: Any) -> Floats:
        return self._snapped(self._months(X))

    def _columns(self) -> list[str]:
        """Every column that is read."""
        named = [self.tenure, self.revenue, self.clv, *(getattr(self, rate) for rate in BOUNDS)]
        covariates = curve_for(self.retention)._columns() if self.tenure else []
        return list(dict.fromkeys(each for each in (*named, *covariates) if isinstance(each, str)))

    def _rate(self, X: Any, name: str) -> Values:
        value = getattr(self, name)
        if isinstance(value, str):
            return as_numbers(f"`{name}=` column {value!r}", column(X, value), None, *BOUNDS[name])
        return float(value)

    def _monthly_retention(self, X: Any) -> Values:
        return monthly_retention(self.predict_retention(X), self.retention_step_)

    def _lifetime(self, X: Any) -> Floats:
        """The months of revenue that each customer is worth, this one included."""
        discount = (1 + self.discount_rate) ** (-1 / 12)
        if self.lifetime_months is None:
            kept, cap = self._monthly_retention(X) * discount, self.retention_cap * discount
            return np.asarray(lifetime_value(1.0, kept, 1.0, cap))
        tenure, months = self._tenure(X), np.arange(1, self.lifetime_months)
        if self.retention_rate == "arr":
            kept = monthly_retention(self.average_retention_, self.retention_step_) * discount
            return np.full(len(tenure), 1 + (kept**months).sum())
        assert self.curve_ is not None
        return 1 + self.curve_._staying(*self.curve_._read(tenure, X), months, discount**months)

    def _at_cap(self, X: Any) -> Bools | None:
        if self.clv is not None or self.lifetime_months is not None:
            return None
        return np.asarray(self._monthly_retention(X) >= self.retention_cap)

    def _payoffs(self, X: Any, warn: bool = True) -> Payoffs:
        self._check_ready()
        name = str(self.revenue if self.clv is None else self.clv)
        money = as_numbers(f"Column {name!r}", column(X, name))
        if warn and (negative := int((money < 0).sum())):
            warnings.warn(negative_values(name, negative), DataWarning, stacklevel=3)
        money = clv = np.maximum(money, 0)
        rates = {name: self._rate(X, name) for name in BOUNDS}
        margin = rates.pop("margin")
        if self.clv is None:
            money = money / UNITS["revenue_unit"][self._unit("revenue_unit")]
            clv = money * margin * self._lifetime(X)
        return Payoffs.of(money, clv, **rates)

    def _parameters(self, X: Any, warn: bool) -> dict[str, Floats]:
        payoffs = self._payoffs(X, warn)
        rates = {name: rate for name, rate in payoffs.rates.items() if isinstance(rate, np.ndarray)}
        return {"clv": payoffs.clv} | rates

    def _outcomes(self, X: Any, y: ArrayLike, y_score: ArrayLike) -> tuple[Payoffs, Bools, Floats]:
        same_rows({"X": X, "y": y, "y_score": y_score})
        payoffs = self._payoffs(X)
        churned = as_labels(y, self._positive(y), len(payoffs.clv), "y")
        return payoffs, churned, as_probabilities("y_score", y_score, len(churned))


def negative_values(name: str, count: int) -> str:
    return f"{name!r} is negative for {counted(count, 'customer')}, valued at zero."
