"""From a score on any scale to a churn probability, by Platt scaling on its best reading."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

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
    """By how many standard errors these scores rank churners better than chance does."""
    return above_chance(auc(y, Ranking.from_scores(scores)), len(y), int(y.sum()))


@dataclass(frozen=True)
class ScoreScale:
    """Turns a column of scores that were made elsewhere into churn probabilities."""

    # Stored runs hold these fields by name.
    quantiles: Sequence[float]  # of the scores that it was learnt on
    reading: str  # as a share of a power of ten, as log-odds, or as a rank
    falling: bool  # a higher score means less churn
    curve: Calibration

    @classmethod
    def fit(cls, scores: Floats, y: Bools) -> Self:
        """Calibrate each reading of the scores, and keep the one that fits best."""
        quantiles = np.quantile(scores, _QUANTILES, method="inverted_cdf").tolist()
        falling = skill(scores, y) < _REVERSED
        readings = ["log-odds", "rank"]
        if quantiles[0] >= 0:
            readings.insert(0, "share")
        identity = Calibration(slopes=[1.0], intercepts=[0.0])
        scales = []
        for reading in readings:
            raw = cls(quantiles=quantiles, reading=reading, falling=falling, curve=identity)
            scales.append(replace(raw, curve=Calibration.fit(raw.read(scores), y)))

        def likelihood(scale: Self) -> float:
            probability = scale(scores)
            return float(np.log(np.where(y, probability, 1 - probability).clip(1e-15)).sum())

        return max(scales, key=likelihood)

    def __call__(self, scores: Floats) -> Floats:
        return self.curve(self.read(scores))

    def shift(self, scores: Floats) -> float:
        """The Kolmogorov-Smirnov distance of these scores from those that it was learnt on."""
        points = np.concatenate([self.quantiles, scores])
        then = _share_up_to(np.asarray(self.quantiles), points)
        now = _share_up_to(scores, points)
        return float(np.abs(now - then).max())

    def read(self, scores: Floats) -> Floats:
        """Convert scores to numbers from 0 to 1 that rise with the risk of churn."""
        points = np.asarray(self.quantiles)
        if self.reading == "share":
            power_of_ten = 10.0 ** math.ceil(math.log10(max(points[-1], 1)))
            shares = (scores / power_of_ten).clip(0, 1)
        elif self.reading == "log-odds":
            # The ends are left out, as one wild score would press all the others together.
            spread = points[1:-1].std() or 1
            shares = expit((scores - np.median(points)) / spread)
        else:
            distinct, counts = np.unique(points, return_counts=True)
            middle_ranks = (counts.cumsum() - counts / 2) / len(points)
            shares = np.interp(scores, distinct, middle_ranks)
        return np.asarray(1 - shares if self.falling else shares)


def _share_up_to(sample: Floats, points: Floats) -> Floats:
    """The sample's empirical distribution function, at these points."""
    return np.asarray(np.sort(sample).searchsorted(points, "right") / len(sample))


def assign_folds(y: Bools, groups: Indices | None, seed: int) -> Indices:
    """Return each row's fold. An account's rows stay together, and churners are spread evenly."""
    account = np.arange(len(y)) if groups is None else groups
    churners = np.bincount(account, y)
    sizes = np.bincount(account)
    tie_breaks = np.random.default_rng(seed).random(len(sizes))
    order = np.lexsort([tie_breaks, sizes, churners])
    return np.asarray(order.argsort()[account] % FOLDS)


def out_of_fold(scores: Floats, y: Bools, folds: Indices) -> Floats:
    """Each row's probability, by a scale that was learnt on the other folds."""
    probability = np.empty(len(y))
    for fold in np.unique(folds):
        held_out = folds == fold
        scale = ScoreScale.fit(scores[~held_out], y[~held_out])
        probability[held_out] = scale(scores[held_out])
    return probability
