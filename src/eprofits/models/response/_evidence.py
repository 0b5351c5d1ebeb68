"""How far a campaign supports an effect, judged by the R loss of all offers together."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtr

from eprofits._arrays import Floats
from eprofits.models.response._experiment import Experiment

# A candidate for variation is phased in from this many standard errors. Trees need more.
FIRST_SIGNS = np.array([0.25, 1.0, 1.0])
# In simulations, noise passes this in about 1 campaign of 20.
LEAST_EVIDENCE = 4.1


@dataclass(frozen=True)
class Loss:
    """The R loss (Nie and Wager, 2021), as a weighted regression.

    It regresses the outcome's residual on each row's surprise: 1 for the arm that it was assigned
    and 0 for the others, minus its probability of being assigned each.
    """

    data: Experiment
    residual: Floats
    weight: Floats  # the inverse of each row's variance
    surprise: Floats  # (rows, offers)
    average: Floats  # the design that gives one rate for each offer
    pull: Floats  # (offers, rows): its least-squares solution, as a matrix

    @classmethod
    def of(cls, data: Experiment, expected: Floats, variance: Floats, level: Floats) -> Self:
        """The variance is needed only up to a factor. A rate multiplies the level."""
        residual = data.y - expected
        weight = 1 / (variance + variance.mean() / 8)
        weight /= np.mean(weight * residual**2) + 1e-6
        surprise = (np.eye(data.chances.shape[1])[data.arm] - data.chances)[:, 1:]
        average = surprise * level[:, None]
        pull = np.linalg.pinv(average.T * weight @ average) @ (average.T * weight)
        return cls(data, residual, weight, surprise, average, pull)

    def rates(self) -> tuple[Floats, Floats]:
        """Return each offer's rate, and its size in standard errors."""
        return self.pull @ self.residual, np.abs([self._z(each) for each in self.pull])

    def stack(self, candidates: list[Floats]) -> tuple[Floats, Floats, Floats]:
        """Return each cross-fitted candidate's share, evidence in standard errors, and rates."""
        columns = np.column_stack([(self.surprise * each).sum(axis=1) for each in candidates])
        rates = self.pull @ columns
        columns -= self.average @ rates  # what the rates explain is no variation
        z = np.array([self._z(self.weight * each) for each in columns.T])
        passed, root = np.clip((z - FIRST_SIGNS) / 1.25, 0, 1), np.sqrt(self.weight)
        # The linear candidate has shrunk itself already, so three more rows lean towards all of it.
        design = np.vstack([columns * root[:, None] * (passed > 0), 3 * np.eye(3)])
        shares = passed * nnls(design, np.r_[root * self.residual, 3, 0, 0])[0]
        return shares / max(1, shares.sum() / 1.2), z, rates

    def _z(self, contrast: Floats) -> float:
        # A small arm's own spread may be far too low, as when none of its customers left.
        expected = float(np.sqrt(contrast**2 @ (1 / self.weight)))
        error = max(self.data.error(contrast * self.residual), expected)
        return float(contrast @ self.residual / error) if error > 1e-12 else 0.0


def support(rate_z: Floats, share_z: Floats) -> float:
    """Return how far to trust the effects, from 0 to 1.

    Fisher's method combines the evidence for any average effect with that for any variation.
    """
    no_rate = 1 - (1 - 2 * ndtr(-rate_z.max())) ** len(rate_z)
    # Cross-fitting counts every pair of folds twice, which doubles the variance of a null z.
    no_variation = 1 - ndtr(share_z.max() / np.sqrt(2)) ** len(share_z)
    evidence = -np.log(no_rate * no_variation + 1e-300)
    return float(np.clip((evidence - LEAST_EVIDENCE) / 0.8, 0, 1))
