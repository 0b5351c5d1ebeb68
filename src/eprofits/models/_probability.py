"""The churn probabilities of a model that trained on costs.

Such a model's margin mixes a customer's risk with what is at stake for them, so no curve of the
margin alone gives the risk. A logistic regression on the margin and the features does: the features
take the stakes out again, and put back the risk that the model ignored because it changed no
decision. This is stacking (Wolpert, 1992), so the margins must come from rows not trained on.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from eprofits._arrays import Bools, Floats, blocks, some_rows

_TAIL = 0.005  # the share of values that is clipped at each end
SCALING_ROWS = 2000
_MARGIN_VARIANCE = 4.0  # of the prior on the margin's slope


@dataclass(frozen=True)
class Scaling:
    """Standardises columns. Outliers are clipped, and a missing value becomes the mean."""

    # Stored runs hold these fields by name.
    low: Floats
    high: Floats
    mean: Floats
    spread: Floats

    @classmethod
    def fit(cls, columns: Any) -> Self:
        sample = np.asarray(columns[some_rows(len(columns), SCALING_ROWS)], np.float64)
        ordered = np.sort(sample.clip(-1e100, 1e100), axis=0)  # NaN sorts last
        present = (~np.isnan(ordered)).sum(axis=0).clip(1)
        tail = (present * _TAIL).astype(int)
        places = np.array([tail, present - 1 - tail])
        low, high = np.nan_to_num(np.take_along_axis(ordered, places, axis=0))
        clipped = ordered.clip(low, high)
        mean = np.nansum(clipped, axis=0) / present
        spread = np.sqrt(np.nansum((clipped - mean) ** 2, axis=0) / present)
        varies = (high > low) & (spread > 0)
        return cls(low=low, high=high, mean=mean, spread=np.where(varies, spread, np.inf))

    def __call__(self, columns: Any) -> Floats:
        scaled: Floats = np.clip(columns, self.low, self.high, dtype=np.float64)
        scaled -= self.mean
        scaled /= self.spread
        scaled[np.isnan(scaled)] = 0
        return scaled


@dataclass(frozen=True)
class ProbabilityModel:
    """A logistic regression on a model's standardised margin, and on the features."""

    # Stored runs hold these fields by name.
    scaling: Scaling  # of the features
    slopes: Floats
    margin_slope: float
    intercept: float

    @classmethod
    def fit(cls, X: Any, margin: Floats, y: Bools, weights: Floats | None) -> Self:
        counts = np.ones(len(y)) if weights is None else weights / weights.mean()
        # Half a row of each class keeps the fit finite when the classes are separable.
        target = (y * len(y) + 0.5) / (len(y) + 1)
        rate = counts @ target / len(y)
        information = len(y) * rate * (1 - rate)  # that the rows hold about one slope
        scaling = Scaling.fit(X)
        features = scaling(X)
        lone_slopes = (counts * (target - rate)) @ features / information
        # Empirical Bayes: slopes vary as much as they do one at a time, less what chance explains.
        variance = max(np.mean(lone_slopes**2) - 1 / information, 0.01 / information)
        precision = np.array([0, 1 / _MARGIN_VARIANCE, *[1 / variance] * X.shape[1]])
        design = np.column_stack([np.ones(len(y)), margin, features])

        def loss(coefficients: Floats) -> tuple[float, Floats]:
            log_odds = design @ coefficients
            probability = expit(log_odds)
            softplus = log_odds.clip(0) - np.log(np.maximum(probability, 1 - probability))
            pull = precision * coefficients
            total = counts @ (softplus - target * log_odds) + pull @ coefficients / 2
            gradient = (counts * (probability - target)) @ design + pull
            return total / information, gradient / information

        start = np.zeros(len(precision))
        start[0] = logit(rate)
        best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"gtol": 1e-3}).x
        return cls(
            scaling=scaling, slopes=best[2:], margin_slope=float(best[1]), intercept=float(best[0])
        )

    def __call__(self, X: Any, margin: Floats) -> Floats:
        log_odds = self.intercept + self.margin_slope * margin
        for rows in blocks(len(X), X.shape[1]):
            log_odds[rows] += self.scaling(X[rows]) @ self.slopes
        return np.asarray(expit(log_odds))
