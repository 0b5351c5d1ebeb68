"""Platt scaling (Platt, 1999): a logistic curve from a model's scores to churn rates."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from eprofits._inputs import Bools, Floats

# Forests give exactly 0 and 1. Squeezing, unlike clipping, makes no new ties.
_SQUEEZE = 1e-4


def _log_odds(scores: Floats) -> Floats:
    return np.asarray(logit(_SQUEEZE + scores * (1 - 2 * _SQUEEZE)))


@dataclass(frozen=True)
class Calibration:
    slope: float
    intercept: float

    @classmethod
    def fit(cls, scores: Floats, y: Bools) -> Self:
        """Fit on out-of-fold scores, by Newton's method with step halving."""
        churners, stayers = y.sum(), (~y).sum()
        # Platt's softened targets keep the fit finite when the classes are separable.
        target = np.where(y, (churners + 1) / (churners + 2), 1 / (stayers + 2))
        design = np.column_stack([_log_odds(scores), np.ones(len(y))])

        def loss(weights: Floats) -> float:
            margin = design @ weights
            return float(np.mean(np.logaddexp(0, margin) - target * margin))

        weights = flat = np.array([0.0, logit(target.mean())])
        best = loss(weights)
        for _ in range(100):
            fitted = expit(design @ weights)
            curvature = design.T @ (design * (fitted * (1 - fitted))[:, None])
            step = np.linalg.lstsq(curvature, design.T @ (target - fitted), rcond=1e-12)[0]
            while (trial := loss(weights + step)) > best + 1e-15:
                step /= 2
            weights, best = weights + step, trial
            if np.abs(step).max() < 1e-7:
                break
        # Scores that point the wrong way are noise, not a signal to be turned round.
        return cls(*map(float, weights if weights[0] > 0 else flat))

    def __call__(self, scores: Floats) -> Floats:
        return np.asarray(expit(self.slope * _log_odds(scores) + self.intercept))
