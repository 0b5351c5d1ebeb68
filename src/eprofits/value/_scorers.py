"""The scorers that an Economics hands to a search."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from eprofits.metrics._metric import Scorer
from eprofits.metrics._payoffs import Threshold
from eprofits.metrics._scorer import positive_scores, scores_acting

if TYPE_CHECKING:
    from eprofits.value._economics import Economics


@dataclass(frozen=True)
class ProfitScorer:
    economics: "Economics"
    threshold: Threshold
    top: float
    top_by: str
    per_customer: bool

    @property
    def __name__(self) -> str:
        return "e_profits_per_customer" if self.per_customer else "e_profits_total"

    def __call__(self, estimator: Any, X: Any, y: ArrayLike) -> float:
        scores = positive_scores(estimator, X, self.economics._positive(y), probabilities=True)
        payoffs, churned, probability = self.economics._outcomes(X, y, scores)
        cut = 0.5 if self.threshold == "break-even" and scores_acting(estimator) else self.threshold
        profits = payoffs.profits(churned, probability, cut, self.top, self.top_by)
        return float(profits.mean() if self.per_customer else profits.sum())


@dataclass(frozen=True)
class StrategyScorer:
    economics: "Economics"
    scorer: Scorer

    @property
    def __name__(self) -> str:
        return self.scorer.__name__

    def __call__(self, estimator: Any, X: Any, y: ArrayLike) -> float:
        label = self.economics._positive(y)
        return self.scorer(estimator, X, y, pos_label=label, **self.economics.parameters(X))
