"""The scorers that an Economics hands to a search, and the labels that they read."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eprofits._arrays import Bools, Floats
from eprofits._text import listing
from eprofits._validation import (
    as_labels,
    as_numbers,
    as_probabilities,
    as_values,
    as_weights,
    same_rows,
)
from eprofits.diagnostics import InputError, unknown
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.metrics._metric import Scorer, score_decisions
from eprofits.metrics._payoffs import Payoffs
from eprofits.metrics._scorer import RoutedScorer, own_decisions, positive_probability, without_x
from eprofits.settings._checks import Threshold
from eprofits.settings._economics import BOUNDS


def positive(pos_label: object, y: ArrayLike) -> object:
    """Return ``pos_label``, or None if it is text and the labels are already numbers."""
    return None if isinstance(pos_label, str) and np.asarray(y).dtype.kind in "biuf" else pos_label


def labels_and_probabilities(
    X: Any, y: ArrayLike, y_score: ArrayLike, pos_label: object
) -> tuple[Bools, Floats]:
    same_rows({"X": X, "y": y, "y_score": y_score})
    churned = as_labels(y, positive(pos_label, y), len(X), "y")
    return churned, as_probabilities("y_score", y_score, len(churned))


@dataclass(frozen=True)
class _EconomicsScorer(RoutedScorer):
    """It reads the cost matrix's values from X. A value that is routed to it takes precedence."""

    pricing: UnitEconomics
    pos_label: object

    def __repr__(self) -> str:
        return f"<Scorer {self.__name__!r} that reads the columns {listing(self.pricing.columns)}>"

    @property
    def _rates(self) -> dict[str, float | str]:
        return {name: rate for name, rate in self.pricing.rates.items() if name != "margin"}

    def _routable(self) -> Collection[str]:
        return {"clv", *self._rates}

    def _pos_label(self) -> object:
        return self.pos_label

    def _check_routed(self, given: Collection[str]) -> None:
        from_columns = {name for name, rate in self._rates.items() if isinstance(rate, str)}
        needed = {"clv"} | from_columns
        if not needed.issubset(given):
            raise without_x(needed, "**economics.parameters(X)")


@dataclass(frozen=True, repr=False)
class ProfitScorer(_EconomicsScorer):
    """e-Profits: the profit of contacting the customers whom an estimator flags."""

    threshold: Threshold
    top: float
    top_by: str
    per_customer: bool

    @property
    def __name__(self) -> str:
        return "e_profits_per_customer" if self.per_customer else "e_profits_total"

    def __call__(
        self, estimator: Any, X: Any, y: ArrayLike, sample_weight: Any = None, **routed: Any
    ) -> float:
        same_rows({"X": X, "y": y, "sample_weight": sample_weight, **routed})
        label = positive(self.pos_label, y)
        self.pricing.warn_of_negative_values(X)
        payoffs = self.pricing.payoffs(X)
        if routed:
            parameters = {"clv": payoffs.clv} | payoffs.rates | routed
            payoffs = self._routed_payoffs(len(X), parameters, revenue=payoffs.revenue)
        contacted = None
        if self.threshold == "break-even":
            contacted = own_decisions(estimator, X, label)
        ranks_a_segment = self.top < 1 and hasattr(estimator, "predict_proba")
        if contacted is None or ranks_a_segment:
            scores = positive_probability(estimator, X, label)
        else:
            scores = contacted.astype(np.float64)
        churned, scores = labels_and_probabilities(X, y, scores, label)
        if contacted is None:
            contacted = payoffs.contacted(scores, self.threshold)
        return self._profit(payoffs, churned, contacted, scores, sample_weight)

    def _of_decisions(
        self, y: ArrayLike, acting: Any, sample_weight: Any = None, **given: Any
    ) -> float:
        if self.top < 1:
            raise InputError(
                f"`top=` is {self.top:g}, but TunedThresholdClassifierCV shows its scorer only "
                "decisions, from which the top segment of customers cannot be ranked.",
                code="top-needs-scores",
                hint="Leave `top=` unset.",
            )
        self._check_routed(given)
        churned = as_labels(y, positive(self.pos_label, y), len(acting), "y")
        payoffs = self._routed_payoffs(len(acting), self._rates | given)
        return self._profit(payoffs, churned, acting, scores=acting, sample_weight=sample_weight)

    def _routed_payoffs(
        self, rows: int, parameters: dict[str, Any], revenue: Floats | None = None
    ) -> Payoffs:
        clv = as_numbers("clv", parameters.pop("clv"), length=rows, lower=0)
        unknown_names = parameters.keys() - self._rates.keys()
        if unknown_names:
            raise unknown("parameter", min(unknown_names), sorted(self._routable()))
        rates = {}
        for name, rate in parameters.items():
            lower, upper = BOUNDS[name]
            rates[name] = as_values(name, rate, length=rows, lower=lower, upper=upper)
        return Payoffs.of(clv if revenue is None else revenue, clv, **rates)

    def _profit(
        self, payoffs: Payoffs, churned: Bools, contacted: Any, scores: Floats, sample_weight: Any
    ) -> float:
        weights = as_weights(sample_weight, len(churned))
        in_segment = payoffs.segment(scores, self.top, self.top_by, weights)
        profits = payoffs.gain(churned) * contacted * in_segment
        if self.per_customer:
            return float(np.average(profits, weights=weights))
        return float(profits.sum() if weights is None else profits @ weights)


@dataclass(frozen=True, repr=False)
class StrategyScorer(_EconomicsScorer):
    """Another strategy's score of the same cost matrix."""

    scorer: Scorer

    @property
    def __name__(self) -> str:
        return self.scorer.__name__

    def __call__(
        self, estimator: Any, X: Any, y: ArrayLike, sample_weight: Any = None, **routed: Any
    ) -> float:
        self.pricing.warn_of_negative_values(X)
        parameters = self.pricing.parameters(X) | routed
        label = positive(self.pos_label, y)
        return self.scorer(estimator, X, y, sample_weight, pos_label=label, **parameters)

    def _of_decisions(self, y: ArrayLike, acting: Any, **given: Any) -> float:
        self._check_routed(given)
        label = positive(self.pos_label, y)
        return score_decisions(self.scorer, y, acting, pos_label=label, **given)
