"""From a score on any scale to a churn probability, by Platt scaling on its best reading."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit

from eprofits._arrays import Bools, Floats, Indices
from eprofits.metrics._ranking import Ranking, auc
from eprofits.models._calibration import Calibration

FOLDS = 5
_QUANTILES = np.linspace(0, 1, 201)
_REVERSED = -3  # standard errors of the AUC, which chance passes once in a thousand times


def above_chance(auc: float, size: int, churners: int) -> float:
    """By how many standard errors an AUC is above that of shuffled scores."""
    return float((auc - 0.5) * (12 * churners * (size - churners) / (size + 1)) ** 0.5)


def skill(scores: Floats, y: Bools) -> float:
    return above_chance(auc(y, Ranking.of(scores)), len(y), int(y.sum()))


@dataclass(frozen=True)
class ScoreScale:
    quantiles: Sequence[float]  # of the scores that it was learnt on
    reading: str  # as a share of a power of ten, as log-odds, or as a rank
    falling: bool  # a higher score means less churn
    curve: Calibration

    @classmethod
    def fit(cls, scores: Floats, y: Bools) -> Self:
        quantiles = np.quantile(scores, _QUANTILES, method="inverted_cdf").tolist()
        falling, found = skill(scores, y) < _REVERSED, []
        for reading in ["share"] * (quantiles[0] >= 0) + ["log-odds", "rank"]:
            raw = cls(quantiles, reading, falling, Calibration([1.0], [0.0]))
            found.append(replace(raw, curve=Calibration.fit(raw.read(scores), y)))

        def likelihood(scale: Self) -> float:
            probability = scale(scores)
            return float(np.log(np.where(y, probability, 1 - probability).clip(1e-15)).sum())

        return max(found, key=likelihood)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        curve = Calibration(**stored["curve"])
        return cls(stored["quantiles"], stored["reading"], stored["falling"], curve)

    def __call__(self, scores: Floats) -> Floats:
        return self.curve(self.read(scores))

    def shift(self, scores: Floats) -> float:
        """The Kolmogorov-Smirnov distance of these scores from those that it was learnt on."""
        points = np.concatenate([self.quantiles, scores])
        then, now = (
            np.sort(each).searchsorted(points, "right") / len(each)
            for each in (np.asarray(self.quantiles), scores)
        )
        return float(np.abs(now - then).max())

    def read(self, scores: Floats) -> Floats:
        """Convert scores to numbers from 0 to 1 that rise with the risk of churn."""
        points = np.asarray(self.quantiles)
        if self.reading == "share":
            read = (scores / 10.0 ** math.ceil(math.log10(max(points[-1], 1)))).clip(0, 1)
        elif self.reading == "log-odds":
            # The ends are left out, as one wild score would press all the others together.
            read = expit((scores - np.median(points)) / (points[1:-1].std() or 1))
        else:
            distinct, counts = np.unique(points, return_counts=True)
            read = np.interp(scores, distinct, (counts.cumsum() - counts / 2) / len(points))
        return np.asarray(1 - read if self.falling else read)


def dealt(y: Bools, groups: Indices | None, seed: int) -> Indices:
    """Return each row's fold. An account's rows stay together, and churners are spread evenly."""
    unit = np.arange(len(y)) if groups is None else groups
    churners, sizes = np.bincount(unit, y), np.bincount(unit)
    order = np.lexsort([np.random.default_rng(seed).random(len(sizes)), sizes, churners])
    return np.asarray(order.argsort()[unit] % FOLDS)


def out_of_fold(scores: Floats, y: Bools, folds: Indices) -> Floats:
    """Each row's probability, by a scale that was learnt on the other folds."""
    probability = np.empty(len(y))
    for own in (folds == fold for fold in np.unique(folds)):
        probability[own] = ScoreScale.fit(scores[~own], y[~own])(scores[own])
    return probability
