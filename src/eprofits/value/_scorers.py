"""The scorers that an Economics hands to a search, and the labels that they read."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eprofits._inputs import Bools, Floats, as_labels, as_probabilities, same_rows
from eprofits.metrics._metric import Scorer
from eprofits.metrics._scorer import positive_scores, scores_acting
from eprofits.settings._checks import Threshold
from eprofits.value._pricing import Pricing


def positive(pos_label: object, y: ArrayLike) -> object:
    """A label named as text does not apply to labels that are already 0/1."""
    return None if isinstance(pos_label, str) and np.asarray(y).dtype.kind in "biuf" else pos_label


def outcomes(X: Any, y: ArrayLike, y_score: ArrayLike, pos_label: object) -> tuple[Bools, Floats]:
    same_rows({"X": X, "y": y, "y_score": y_score})
    churned = as_labels(y, positive(pos_label, y), len(X), "y")
    return churned, as_probabilities("y_score", y_score, len(churned))


@dataclass(frozen=True)
class ProfitScorer:
    pricing: Pricing
    pos_label: object
    threshold: Threshold
    top: float
    top_by: str
    per_customer: bool

    @property
    def __name__(self) -> str:
        return "e_profits_per_customer" if self.per_customer else "e_profits_total"

    def __call__(self, estimator: Any, X: Any, y: ArrayLike) -> float:
        scores = positive_scores(estimator, X, positive(self.pos_label, y), probabilities=True)
        payoffs = self.pricing.payoffs(X, warn=True)
        cut = 0.5 if self.threshold == "break-even" and scores_acting(estimator) else self.threshold
        profits = payoffs.profits(
            *outcomes(X, y, scores, self.pos_label), cut, self.top, self.top_by
        )
        return float(profits.mean() if self.per_customer else profits.sum())


@dataclass(frozen=True)
class StrategyScorer:
    pricing: Pricing
    pos_label: object
    scorer: Scorer

    @property
    def __name__(self) -> str:
        return self.scorer.__name__

    def __call__(self, estimator: Any, X: Any, y: ArrayLike) -> float:
        known = self.pricing.parameters(X, warn=True)
        return self.scorer(estimator, X, y, pos_label=positive(self.pos_label, y), **known)
