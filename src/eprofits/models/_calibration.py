"""Platt scaling (Platt, 1999): a logistic curve from a model's scores to churn rates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from eprofits._arrays import Bools, Floats

# Forests give exactly 0 and 1. Squeezing, unlike clipping, makes no new ties.
_SQUEEZE = 1e-4


def log_odds(scores: Floats) -> Floats:
    return np.asarray(logit(_SQUEEZE + scores * (1 - 2 * _SQUEEZE)))


def _stake_odds(gains: list[Floats]) -> Floats:
    """The log of what a positive gains over what a negative loses, within sane bounds."""
    won = gains[0].clip(0)
    lost = (-gains[1]).clip(0)
    return log_odds((won + 1e-300) / (won + lost + 2e-300))


@dataclass(frozen=True)
class Calibration:
    """A logistic curve that turns a model's scores into churn probabilities.

    A model that trains on costs gives higher scores to rows with more to gain. Its curve therefore
    depends on each row's ratio of possible gain to possible loss, and is interpolated between a few
    values of that ratio, the knots. Any other model has one knot, and so one curve.
    """

    # Stored runs hold these fields by name.
    slopes: Sequence[float]
    intercepts: Sequence[float]
    knots: Sequence[float] = (0.0,)

    @classmethod
    def fit(
        cls,
        scores: Floats,
        y: Bools,
        counts: Floats | None = None,
        gains: list[Floats] | None = None,
    ) -> Self:
        """Fit on out-of-fold scores, by Newton's method with step halving."""
        counts = np.ones(len(y)) if counts is None else counts / counts.mean()
        churners = counts @ y
        stayers = counts @ ~y
        # Platt's softened targets keep the fit finite when the classes are separable.
        target = np.where(y, (churners + 1) / (churners + 2), 1 / (stayers + 2))
        odds = _stake_odds(gains) if gains else np.zeros(len(y))
        knots = _place_knots(odds, float(np.minimum(churners, stayers)))
        # A hat function for each knot: how far each row belongs to it.
        hats = np.array([np.interp(odds, knots, peak) for peak in np.eye(len(knots))])
        design = np.vstack([hats * log_odds(scores), hats])
        # A knot with few rows leans on its neighbours, as if the steps had a prior N(0, 2^2).
        steps = np.kron(np.eye(2), np.diff(np.eye(len(knots)), axis=0))
        roughness = steps.T @ steps / 4

        def loss(weights: Floats) -> float:
            margin = weights @ design
            log_loss = counts @ (np.logaddexp(0, margin) - target * margin)
            return float((log_loss + weights @ roughness @ weights / 2) / len(y))

        flat = np.repeat([0.0, logit(counts @ target / len(y))], len(knots))
        weights = flat
        lowest_loss = loss(flat)
        for _ in range(100):
            fitted = expit(weights @ design)
            curvature = (design * (counts * fitted * (1 - fitted))) @ design.T + roughness
            descent = design @ (counts * (target - fitted)) - roughness @ weights
            step = np.linalg.lstsq(curvature, descent, rcond=1e-12)[0]
            while (new_loss := loss(weights + step)) > lowest_loss + 1e-15:
                step /= 2
            weights = weights + step
            lowest_loss = new_loss
            if np.abs(step).max() < 1e-7:
                break
        # Scores that point the wrong way are noise, not a signal to be turned round.
        rising = weights[: len(knots)] @ hats @ counts > 0
        slopes, intercepts = np.split(weights if rising else flat, 2)
        return cls(slopes=slopes.tolist(), intercepts=intercepts.tolist(), knots=knots.tolist())

    @property
    def needs_gains(self) -> bool:
        return len(self.knots) > 1

    def __call__(self, scores: Floats, gains: list[Floats] | None = None) -> Floats:
        odds = _stake_odds(gains) if self.needs_gains and gains else 0.0
        slope = np.interp(odds, self.knots, self.slopes)
        intercept = np.interp(odds, self.knots, self.intercepts)
        return np.asarray(expit(slope * log_odds(scores) + intercept))


def _place_knots(odds: Floats, rarer_class_size: float) -> Floats:
    """Place knots at both extremes, and at quantiles of the rows whose label decides the action."""
    undecided = odds[np.abs(odds) < -logit(_SQUEEZE) - 1e-6]
    shares = np.linspace(0.02, 0.98, int(np.clip(rarer_class_size // 100, 2, 6)))
    inner = np.quantile(undecided, shares) if len(undecided) else []
    return np.unique(np.round([odds.min(), *inner, odds.max()], 4))


def shift_to_total(probability: Floats, churners: float) -> Floats:
    """Multiply everyone's odds alike, so that the probabilities sum to so many churners."""
    odds = logit(probability.clip(1e-12, 1 - 1e-12))
    share = churners / len(probability)
    if not 1e-15 < share < 1 - 1e-15:
        return np.full(len(probability), float(share > 0.5))
    return np.asarray(expit(odds + shift_for_total(odds, churners)))


def shift_for_total(odds: Floats, churners: float) -> float:
    """What to add to these log odds, so that the probabilities sum to so many churners."""
    share = min(max(churners / len(odds), 1e-15), 1 - 1e-15)
    return float(brentq(lambda shift: expit(odds + shift).mean() - share, -70, 70, xtol=1e-12))
