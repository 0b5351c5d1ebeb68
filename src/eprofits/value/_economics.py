"""The public face of a valuation, a response and an offer's terms."""

import warnings
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import narwhals as nw
import polars as pl
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from eprofits._inputs import (
    Bools,
    DataWarning,
    Floats,
    InputError,
    as_labels,
    both_classes,
    column,
    frame_like,
    number,
    one_of,
    same_rows,
    unknown,
)
from eprofits.costs._matrix import CostMatrix
from eprofits.io._engines import OWN, lazy, numbers
from eprofits.io._recoding import with_numbers
from eprofits.metrics._expected import Savings
from eprofits.metrics._metric import Metric, Scorer
from eprofits.metrics._payoffs import SEGMENTS, cost_matrix
from eprofits.metrics._strategy import Strategy
from eprofits.settings._checks import Threshold, check_threshold
from eprofits.settings._economics import EconomicsOptions
from eprofits.settings._option import checked, document, values
from eprofits.value._curves import curve_for
from eprofits.value._in_engine import CHURNED, COUNT, Tallied, label_of
from eprofits.value._period import Period
from eprofits.value._pricing import Pricing, Response, Terms, negative_values
from eprofits.value._scorers import ProfitScorer, StrategyScorer, outcomes, positive
from eprofits.value._units import UNITS, unit_in_header, unit_or_column
from eprofits.value._valuation import Valuation


@dataclass(kw_only=True, eq=False, repr=False)
class Economics(EconomicsOptions, BaseEstimator):  # type: ignore[misc]
    """What customers are worth and what contacting them costs, read from a frame's columns.

    With a lazy frame, labels and scores are the names of its columns, and a method returns that
    frame, still lazy, with its result added as columns.

    Attributes
    ----------
    curve_
        The fitted curve, in months, or None without a tenure column.
    retention_step_
        The step in use.
    average_retention_
        ARR: the training rows' mean retention over that step.
    """

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learn the retention curve. Pass training rows only."""
        pricing = self._checked(fitted=False)
        if (frame := lazy(X)) is not None:
            tallied = Tallied.of(pricing, self._typed(frame), {CHURNED: label_of(frame, y)})
            return self._learn(tallied.customers, self._marks(tallied.counts[CHURNED]))
        # In a search, a misspelt column would only show later, as NaN scores.
        for name in pricing.columns:
            with unit_or_column(name in pricing.valuation.billing_columns):
                column(X, name)
        same_rows({"X": X, "y": y})
        return self._learn(X, y)

    def predict_retention(self, X: Any) -> Any:
        """Return each customer's probability of staying for ``retention_step_`` more months."""
        if (value := self._pricing.valuation).learnt is None:
            raise NotFittedError(
                "Economics has no retention curve. Name a `tenure=` column and call "
                "fit(X_train, y_train) first."
            )
        if (frame := lazy(X)) is None:
            return value.kept(X)
        tallied = Tallied.of(self._pricing, self._typed(frame), {})
        kept = tallied.with_values(**{OWN: value.kept(tallied.customers)})
        return _result(frame, kept, {"retention": nw.col(OWN)})

    def lifetime_value(self, X: Any) -> Any:
        """Return each customer's lifetime value. Negative revenue is valued at zero."""
        if (frame := lazy(X)) is None:
            return self._checked().payoffs(X, warn=True).clv
        _, priced, payoffs = self._in_engine(frame, {})
        return _result(frame, priced, {"clv": payoffs.clv})

    def break_even(self, X: Any) -> Any:
        """Return the churn probability above which contacting each customer pays."""
        if (frame := lazy(X)) is None:
            return self._checked().payoffs(X, warn=True).break_even()
        _, priced, payoffs = self._in_engine(frame, {})
        return _result(frame, priced, {"break_even": payoffs.break_even()})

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
        rule = check_threshold("threshold", threshold), top, top_by
        if (frame := lazy(X)) is None:
            payoffs = self._checked().payoffs(X, warn=True)
            known, probability = outcomes(X, y, y_score, self.pos_label)
            return frame_like(payoffs.breakdown(known, probability, *rule), X, same_index=True)
        if top != 1:
            raise InputError("`top=` needs a sort, so collect the frame first, or use evaluate().")
        label = label_of(frame, y if isinstance(y_score, str) else None)
        tallied, priced, rows = self._in_engine(frame, {CHURNED: label}, str(y_score))
        labels = tallied.counts[CHURNED].unique()
        churned = label.is_in(labels.filter(self._marks(labels)).to_list())
        return _result(frame, priced, rows.breakdown(churned, numbers(priced, str(y_score)), *rule))

    def cost_matrix(self) -> CostMatrix:
        """Return the payoffs as a matrix for any strategy. :meth:`parameters` gives its values."""
        self._check_settings()
        matrix = cost_matrix()
        rates = sorted((values(self, Terms) | values(self, Response)).items())
        return matrix.set_default(**{k: v for k, v in rates if not isinstance(v, str)})

    def parameters(self, X: Any) -> dict[str, Floats]:
        """Return the cost matrix's values for these customers: ``clv``, and rates by column."""
        return self._checked().parameters(X, warn=True)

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

        At the default ``threshold``, e-Profits are those of ``predict`` if the estimator trained on
        costs or has a decision rule of its own. The scorer takes ``sample_weight``.
        """
        # A search turns errors in a scorer into NaN scores, so raise them here.
        pricing = self._checked()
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
            return StrategyScorer(pricing, self.pos_label, Scorer(metric, options))
        if options:
            raise unknown("argument", min(options), ("threshold", "top", "top_by", "per_customer"))
        number("top", top, 0, 1)
        one_of("top_by", top_by, SEGMENTS)
        threshold = check_threshold("threshold", threshold)
        return ProfitScorer(pricing, self.pos_label, threshold, top, top_by, per_customer)

    def __sklearn_clone__(self) -> Self:
        twin: Self = super().__sklearn_clone__()
        return twin._over(self._period)

    @property
    def _period(self) -> Period | None:
        """It belongs to the table's label, and so is no setting of the economics."""
        period: Period | None = vars(self).get("_covers")
        return period

    def _over(self, period: Period | None) -> Self:
        """Set the period, in place. Another window needs another fit; another horizon does not."""
        self._covers = period
        return self

    @property
    def _pricing(self) -> Pricing:
        """The settings as they stand, with whatever was last learnt."""
        given: Any = vars(self) | {name: self._unit(name) for name in UNITS}
        given["learnt"] = given.get("_learnt") and replace(
            given["_learnt"],
            curve=self.curve_,
            step=self.retention_step_,
            average=self.average_retention_,
        )
        given["period"] = self._period
        overridden = type(self).predict_retention is not Economics.predict_retention
        given["predict"] = copy(self).predict_retention if overridden else None
        valuation = Valuation(**{each.name: given[each.name] for each in fields(Valuation)})
        return Pricing(valuation, Response(**values(self, Response)), Terms(**values(self, Terms)))

    def _learn(self, X: Any, y: Any) -> Self:
        """Rows that have ``COUNT`` each stand for so many customers."""
        self._learnt = self.curve_ = None
        if self.tenure is not None:
            churned = as_labels(y, positive(self.pos_label, y), len(X), "y")
            both_classes(churned, "y")
            counts = X[COUNT].to_numpy() if isinstance(X, pl.DataFrame) and COUNT in X else None
            self._learnt = learnt = self._pricing.valuation.learn(X, churned, counts)
            self.curve_, self.retention_step_ = learnt.curve, learnt.step
            self.average_retention_ = learnt.average
        return self

    def _check_settings(self) -> None:
        checked(self)
        curve_for(self.retention)
        one_of("tenure_unit", self._unit("tenure_unit"), UNITS["tenure_unit"])
        if not isinstance(unit := self._unit("revenue_unit"), str):
            raise unknown("`revenue_unit=`", unit, UNITS["revenue_unit"])
        if self.revenue is not None and self.clv is not None:
            raise InputError("Name a `revenue=` column or a ready `clv=` column, not both.")

    def _checked(self, fitted: bool = True) -> Pricing:
        self._check_settings()
        if self.clv is None and (self.revenue is None or self.tenure is None):
            raise InputError("Name the `revenue=` and `tenure=` columns, or a ready `clv=` column.")
        if fitted and self.clv is None and getattr(self, "_learnt", None) is None:
            raise NotFittedError(
                "Economics has no retention curve yet: call fit(X_train, y_train)."
            )
        return self._pricing

    def _unit(self, setting: str) -> str:
        header = str(getattr(self, setting.removesuffix("_unit")))
        usual = next(iter(UNITS[setting]))
        return getattr(self, setting) or unit_in_header(setting, header) or usual

    def _marks(self, labels: pl.Series) -> Bools:
        labels = labels.replace("", None) if labels.dtype == pl.String else labels
        return as_labels(labels, positive(self.pos_label, labels), len(labels), "y")

    def _typed(self, frame: Any, *scores: str) -> Any:
        return with_numbers(frame, self._pricing.numbers | dict.fromkeys(scores, "score"))

    def _in_engine(
        self, frame: Any, by: Mapping[str, Any], *scores: str
    ) -> tuple[Tallied, Any, Any]:
        pricing = self._checked()
        tallied = Tallied.valued(pricing, self._typed(frame, *scores), by, scores)
        if negative := int(tallied.counts["negative"].sum()):
            message = negative_values(pricing.valuation.money, negative)
            warnings.warn(message, DataWarning, stacklevel=3)
        priced, (payoffs,) = tallied.under([pricing])
        return tallied, priced, payoffs


document(Economics, EconomicsOptions)


def _result(frame: Any, priced: Any, columns: dict[str, Any]) -> Any:
    """The user's frame with these columns, in its own library."""
    own = [name for name in frame.collect_schema() if name not in columns]
    return priced.select(*own, **columns).to_native()
