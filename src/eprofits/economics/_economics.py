"""``Economics``, the public face of a valuation and an offer's terms.

Its public members are promises to users, so the rest of the package reaches what lies behind them
through the functions that follow the class.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals as nw
import polars as pl
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from eprofits._arrays import Bools, Floats
from eprofits._docstrings import documented
from eprofits._frames import column, frame_like
from eprofits._validation import as_labels, both_classes, number, one_of, same_rows
from eprofits.costs._matrix import CostMatrix
from eprofits.diagnostics import Diagnostic, InputError, unknown
from eprofits.economics._lazy_payoffs import CHURNED, COUNT, CustomerGroups, LazyPayoffs, label_of
from eprofits.economics._retention_setting import curve_for
from eprofits.economics._scorers import (
    ProfitScorer,
    StrategyScorer,
    labels_and_probabilities,
    positive,
)
from eprofits.economics._time_units import UNITS, unit_in_header, unit_or_column
from eprofits.economics._unit_economics import DefaultTerms, UnitEconomics, show_negative_values
from eprofits.economics._valuation import Valuation, ValueContext
from eprofits.io._lazy_frames import WORKING_PREFIX, lazy, numbers
from eprofits.io._lazy_type_inference import with_numbers
from eprofits.metrics._expected_cost import Savings
from eprofits.metrics._metric import Metric, Scorer, check_options
from eprofits.metrics._parameter_docs import E_PROFITS_TERMS
from eprofits.metrics._payoffs import SEGMENTS, cost_matrix
from eprofits.metrics._strategy import Strategy
from eprofits.settings._checks import Threshold, check_threshold
from eprofits.settings._economics import USUAL_MONTHS, EconomicsOptions
from eprofits.settings._option import checked_values, glossary

_TERMS = """
X
    A data frame with one row for each customer, and the columns that the settings name.
y
    Whether each customer churned: 0 and 1, booleans, or two labels of which ``pos_label`` is the
    churner's. With a lazy frame, pass the name of the column.
y_score
    Each customer's churn probability. With a lazy frame, pass the name of the column.
"""


@dataclass(kw_only=True, eq=False, repr=False)
@documented(glossary(EconomicsOptions))
class Economics(EconomicsOptions, BaseEstimator):  # type: ignore[misc]
    """What customers are worth and what contacting them costs, read from a data frame's columns.

    Name the ``revenue`` and ``tenure`` columns and call :meth:`fit`, which learns how long
    customers stay. If you already have lifetime values, name that column as ``clv`` instead. You
    can then value customers, score a model in money, or pass the object to a model as ``loss``.

    With a lazy frame, pass labels and scores as the names of its columns. A method then returns
    that frame, still lazy, with the result added as columns.

    Attributes
    ----------
    curve_
        The fitted retention curve, with tenure in months, or None without a tenure column.
    retention_step_
        The number of months over which retention is measured.
    average_retention_
        The training customers' mean probability of staying for that many more months. The e-Profits
        paper calls it the average retention rate (ARR).

    Examples
    --------
    A contact pays at a lower churn probability for the more valuable customer:

    >>> import polars as pl
    >>> from eprofits import Economics
    >>> X = pl.DataFrame({"revenue": [100, 20, 50, 80], "tenure": [1, 1, 2, 3]})
    >>> economics = Economics(revenue="revenue", tenure="tenure").fit(X, [0, 1, 1, 0])
    >>> economics.lifetime_value(X[:2]).round().tolist()
    [60.0, 12.0]
    >>> economics.break_even(X[:2]).round(2).tolist()
    [0.18, 0.52]
    """

    # It comes from the table that a command reads, so it is no setting. See with_context.
    _context = ValueContext()

    @documented(_TERMS)
    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learn the retention curve, which says how long customers of each tenure go on to stay.

        Pass only training rows, so that the outcomes of test rows do not leak into their values.
        """
        pricing = self._checked_pricing(needs_fit=False)
        frame = lazy(X)
        if frame is not None:
            typed = _with_number_columns(frame, pricing)
            customer_groups = CustomerGroups.count(pricing, typed, by={CHURNED: label_of(frame, y)})
            fit_retention(
                self,
                customer_groups.customers,
                self._is_churn_label(customer_groups.counts[CHURNED]),
            )
            return self
        # In a search, a misspelt column would only show later, as NaN scores.
        for name in pricing.columns:
            with unit_or_column(name in pricing.value.billing_columns):
                column(X, name)
        same_rows({"X": X, "y": y})
        fit_retention(self, X, y)
        return self

    @documented(_TERMS)
    def predict_retention(self, X: Any) -> Any:
        """Return each customer's probability of staying for ``retention_step_`` more months."""
        pricing = unit_economics(self)
        valuation = pricing.valuation
        if valuation.learnt is None:
            raise NotFittedError(
                "Economics has no retention curve. Name a `tenure=` column and call "
                "fit(X_train, y_train) first."
            )
        frame = lazy(X)
        if frame is None:
            return valuation.retention_rates(X)
        customer_groups = CustomerGroups.count(pricing, _with_number_columns(frame, pricing), by={})
        with_retention = customer_groups.with_values(
            **{WORKING_PREFIX: valuation.retention_rates(customer_groups.customers)}
        )
        return _result(frame, with_retention, {"retention": nw.col(WORKING_PREFIX)})

    @documented(_TERMS)
    def lifetime_value(self, X: Any) -> Any:
        """Return each customer's lifetime value, in the currency of the revenue.

        A customer with negative revenue is valued at zero.
        """
        frame = lazy(X)
        if frame is None:
            return self._pricing_for(X).payoffs(X).clv
        _, priced, payoffs = self._lazy_payoffs(frame, by={})
        return _result(frame, priced, {"clv": payoffs.clv})

    @documented(_TERMS)
    def break_even(self, X: Any) -> Any:
        """Return the churn probability above which contacting each customer is expected to pay.

        It is ``inf`` for a customer whose contact never pays.
        """
        frame = lazy(X)
        if frame is None:
            return self._pricing_for(X).payoffs(X).break_even()
        _, priced, payoffs = self._lazy_payoffs(frame, by={})
        return _result(frame, priced, {"break_even": payoffs.break_even()})

    @documented(E_PROFITS_TERMS, _TERMS)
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
        """Return a table of each customer's value, costs, decision and profit.

        It has the columns of :func:`eprofits.metrics.e_profits_breakdown`, and is in X's library.
        """
        threshold = check_threshold("threshold", threshold)
        frame = lazy(X)
        if frame is None:
            payoffs = self._pricing_for(X).payoffs(X)
            churned, probability = labels_and_probabilities(X, y, y_score, self.pos_label)
            columns = payoffs.breakdown(churned, probability, threshold, top, top_by)
            return frame_like(columns, X, same_index=True)
        if top != 1:
            raise InputError(
                f"`top=` is {top!r}, which needs the customers to be sorted, and that is not done "
                "on a lazy frame.",
                code="needs-memory",
                hint="Either collect the frame first, or use evaluate().",
            )
        # Both must be names, and the error for an array is the same for either.
        label = label_of(frame, y if isinstance(y_score, str) else None)
        score = str(y_score)
        customer_groups, priced, lazy_payoffs = self._lazy_payoffs(
            frame, {CHURNED: label}, scores=[score]
        )
        labels = customer_groups.counts[CHURNED].unique()
        is_churner = label.is_in(labels.filter(self._is_churn_label(labels)).to_list())
        columns = lazy_payoffs.breakdown(is_churner, numbers(priced, score), threshold)
        return _result(frame, priced, columns)

    def cost_matrix(self) -> CostMatrix:
        """Return these costs as a :class:`~eprofits.metrics.CostMatrix`, for use with any strategy.

        :meth:`parameters` gives the values that it needs for each customer.
        """
        check_settings(self)
        rates = sorted(vars(_default_terms(self)).items())
        fixed_rates = {name: rate for name, rate in rates if not isinstance(rate, str)}
        return cost_matrix().set_default(**fixed_rates)

    @documented(_TERMS)
    def parameters(self, X: Any) -> dict[str, Floats]:
        """Return the values that :meth:`cost_matrix` needs for these customers, as a dict.

        It holds ``clv``, their lifetime values, and any cost or rate that is read from a column.
        """
        return self._pricing_for(X).parameters(X)

    @documented(E_PROFITS_TERMS, _TERMS)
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
        """Return a scorer for scikit-learn's ``scoring=``, which measures a model in money.

        It is called as ``scorer(estimator, X, y)``, reads its columns from X, takes
        ``sample_weight`` and can be pickled. It keeps the retention curve as it is fitted now. At
        the default ``threshold``, an estimator that trained on costs or has its own decision rule
        is judged on the decisions of its ``predict``.

        Parameters
        ----------
        strategy
            By default the score is e-Profits, the profit of contacting the flagged customers. Pass
            a :class:`~eprofits.metrics.Strategy` to score :meth:`cost_matrix` with that instead,
            signed so that higher is better. ``threshold``, ``top`` and ``per_customer`` must then
            be left unset.
        per_customer
            If true, the score is the profit per customer, so that folds of different sizes can be
            compared. If false, it is each fold's total.
        **options
            The strategy's own keywords, such as ``baseline`` for
            :class:`~eprofits.metrics.Savings`.
        """
        # A search turns errors in a scorer into NaN scores, so raise them here.
        pricing = self._checked_pricing()
        if strategy is not None:
            if threshold != "break-even" or top != 1 or not per_customer:
                raise InputError(
                    "A strategy decides for itself which customers count, so pass it alone.",
                    code="conflicting-options",
                    hint="Leave `threshold=`, `top=` and `per_customer=` unset, or leave out "
                    "`strategy=`.",
                )
            _refuse_free_baseline(strategy, options)
            metric = Metric(self.cost_matrix(), strategy)
            check_options(metric, options)
            return StrategyScorer(pricing, self.pos_label, Scorer(metric, options))
        if options:
            raise unknown("argument", min(options), ("threshold", "top", "top_by", "per_customer"))
        number("top", top, lower=0, upper=1)
        one_of("top_by", top_by, SEGMENTS)
        return ProfitScorer(
            pricing=pricing,
            pos_label=self.pos_label,
            threshold=check_threshold("threshold", threshold),
            top=top,
            top_by=top_by,
            per_customer=per_customer,
        )

    def __sklearn_clone__(self) -> Self:
        twin: Self = super().__sklearn_clone__()
        twin._context = self._context
        return twin

    def _checked_pricing(self, needs_fit: bool = True) -> UnitEconomics:
        check_settings(self)
        if self.clv is None and (self.revenue is None or self.tenure is None):
            raise InputError(
                "The customers cannot be valued yet.",
                code="no-value-columns",
                hint="Name the `revenue=` and `tenure=` columns, or name a column of lifetime "
                "values that you already have with `clv=`.",
            )
        pricing = unit_economics(self)
        if needs_fit and self.clv is None and pricing.valuation.learnt is None:
            raise NotFittedError(
                "Economics has no retention curve yet, so it cannot tell how long customers will "
                "stay. First call fit(X_train, y_train)."
            )
        return pricing

    def _pricing_for(self, X: Any) -> UnitEconomics:
        pricing = self._checked_pricing()
        pricing.warn_of_negative_values(X)
        return pricing

    def _lazy_payoffs(
        self, frame: Any, by: Mapping[str, nw.Expr], scores: Sequence[str] = ()
    ) -> tuple[CustomerGroups, Any, LazyPayoffs]:
        """Return the customers' counts, and the frame on which the payoffs can be evaluated."""
        pricing = self._checked_pricing()
        customer_groups = CustomerGroups.count_and_total(
            pricing, _with_number_columns(frame, pricing, scores), by, scores
        )
        show_negative_values(pricing.value.money, int(customer_groups.counts["negative"].sum()))
        priced, (payoffs,) = customer_groups.with_payoffs([pricing])
        return customer_groups, priced, payoffs

    def _is_churn_label(self, labels: pl.Series) -> Bools:
        if labels.dtype == pl.String:
            labels = labels.replace("", None)
        return as_labels(labels, positive(self.pos_label, labels), length=len(labels), name="y")


def unit_economics(economics: Economics) -> UnitEconomics:
    """The settings as they stand, with whatever was last learnt."""
    valuation = Valuation(
        revenue=economics.revenue,
        tenure=economics.tenure,
        clv=economics.clv,
        tenure_unit=unit_in_force(economics, "tenure_unit"),
        revenue_unit=unit_in_force(economics, "revenue_unit"),
        margin=economics.margin,
        retention=economics.retention,
        retention_cap=economics.retention_cap,
        retention_step=economics.retention_step,
        retention_rate=economics.retention_rate,
        lifetime_months=economics.lifetime_months,
        discount_rate=economics.discount_rate,
        context=economics._context,
        learnt=getattr(economics, "_learnt", None),
    )
    return UnitEconomics(valuation, _default_terms(economics))


def fit_retention(economics: Economics, X: Any, y: Any) -> Economics:
    """Fit it in place, as ``fit`` does, on a table whose columns were checked already.

    Rows that have ``COUNT`` each stand for so many customers.
    """
    economics._learnt = None
    economics.curve_ = None
    if economics.tenure is None:
        return economics
    churned = as_labels(y, positive(economics.pos_label, y), length=len(X), name="y")
    both_classes(churned, "y")
    counts = None
    if isinstance(X, pl.DataFrame) and COUNT in X:
        counts = X[COUNT].to_numpy()
    retention = unit_economics(economics).valuation.learn(X, churned, counts)
    economics._learnt = retention
    economics.curve_ = retention.curve
    economics.retention_step_ = retention.step
    economics.average_retention_ = retention.average
    return economics


def check_settings(economics: Economics) -> None:
    """Refuse settings that are wrong whatever the table."""
    checked_values(economics)
    curve_for(economics.retention)
    one_of("tenure_unit", unit_in_force(economics, "tenure_unit"), UNITS["tenure_unit"])
    revenue_unit = unit_in_force(economics, "revenue_unit")
    if not isinstance(revenue_unit, str):
        raise unknown("`revenue_unit=`", revenue_unit, UNITS["revenue_unit"])
    if economics.revenue is not None and economics.clv is not None:
        raise InputError(
            f"Both `revenue=` ({economics.revenue!r}) and `clv=` ({economics.clv!r}) were given.",
            code="conflicting-options",
            hint="Name a column of revenue to compute lifetime values from, or a column of "
            "lifetime values that you already have, not both.",
        )


def unit_in_force(economics: Economics, setting: str) -> str:
    """The ``tenure_unit`` or ``revenue_unit``: as set, else as the header says, else months."""
    header = str(getattr(economics, setting.removesuffix("_unit")))
    months = next(iter(UNITS[setting]))
    return getattr(economics, setting) or unit_in_header(setting, header) or months


def with_context(economics: Economics, **context: Any) -> Economics:
    """Return a copy with another ``horizon``, ``survival`` or ``scale``.

    Another window needs another fit. Another number of months to forecast does not.
    """
    twin = copy(economics)
    twin._context = replace(economics._context, **context)
    return twin


def with_finite_term(economics: Economics) -> Economics:
    """Return a copy that sums a fixed number of months, unless the user chose a term.

    A comparison of an undated table keeps the paper's perpetuity. Whatever chooses customers does
    not, because one step of a curve is noise for one customer, and a list would pick that noise.
    """
    twin = copy(economics)
    if twin.lifetime_months is None and twin.clv is None:
        twin.lifetime_months = USUAL_MONTHS
    return twin


def unused_settings(economics: Economics) -> list[Diagnostic]:
    """Warnings for the settings that were changed, and have no effect on these values."""
    default = Economics()
    return [
        Diagnostic("unused-option", f"`{name}=` has no effect, because {reason}.")
        for name, reason in unit_economics(economics).value.unused_settings.items()
        if getattr(economics, name) != getattr(default, name)
    ]


def _default_terms(economics: Economics) -> DefaultTerms:
    return DefaultTerms(
        offer_rate=economics.offer_rate,
        min_contact_cost=economics.min_contact_cost,
        contact_rate=economics.contact_rate,
        accept_rate=economics.accept_rate,
    )


def _refuse_free_baseline(strategy: Strategy, options: Mapping[str, Any]) -> None:
    baseline = options.get("baseline", "zero_one")
    if isinstance(strategy, Savings) and baseline in ("zero", "zero_one"):
        raise InputError(
            "Contacting nobody costs nothing in e-Profits, so savings cannot be expressed as a "
            "share of that cost.",
            code="free-baseline",
            hint="Set `baseline=` to 'one' (contact everyone), 'prior' or the name of a column of "
            "scores, or use the strategy Profit.",
        )


def _with_number_columns(frame: Any, pricing: UnitEconomics, scores: Sequence[str] = ()) -> Any:
    return with_numbers(frame, pricing.numbers | dict.fromkeys(scores, "score"))


def _result(frame: Any, priced: Any, columns: dict[str, Any]) -> Any:
    """The user's frame with these columns, in its own library."""
    kept = [name for name in frame.collect_schema() if name not in columns]
    return priced.select(*kept, **columns).to_native()
