"""The customers that a strategy scores, and the sums over them that strategies share.

A cut is a place in the ranking by score: the rows above it are targeted.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eprofits._arrays import Bools, Floats, Values, blocks, part
from eprofits._cached import cached
from eprofits._docstrings import documented
from eprofits._text import counted
from eprofits.costs._costs import FN, FP, TN, TP, Costs, cell_on_rows, cells_in_use
from eprofits.metrics._ranking import Ranking
from eprofits.metrics._roc_hull import RocHull


@documented()
@dataclass(frozen=True)
class Sample:
    """The customers that a :class:`Strategy` is asked to score.

    Parameters
    ----------
    y
        A boolean array that is True for the positive class, such as churners.
    scores
        An array with the model's score for each customer. All are finite.
    weights
        An array that says how many customers each row stands for, or None if each is one.

    Examples
    --------
    >>> import numpy as np
    >>> from eprofits.metrics import Sample
    >>> sample = Sample(np.array([True, False]), np.array([0.9, 0.2]), np.array([1.0, 3.0]))
    >>> sample.mean(np.array([100.0, 20.0]))
    40.0
    """

    y: Bools
    scores: Floats
    weights: Floats | None = None

    @documented()
    def mean(self, values: Values) -> float:
        """Return the average of a value over the customers, using their weights.

        Parameters
        ----------
        values
            An array with a number for each row, or one number for all of them.
        """
        if not isinstance(values, np.ndarray):
            return float(values)
        if self.weights is None:
            return float(values.sum() / len(values))
        return float(values @ self.weights / self.weights.sum())

    def __repr__(self) -> str:
        return f"<Sample of {counted(len(self.y), 'row')}, {np.count_nonzero(self.y):,} positive>"

    @cached
    def _ranking(self) -> Ranking:
        return Ranking.from_scores(self.scores)

    @cached
    def _roc_hull(self) -> RocHull:
        return RocHull(self.y, self.scores, self.weights)


def roc_hull(sample: Sample) -> RocHull:
    """The hull of the sample's ROC curve. It is computed once, however many strategies ask."""
    return sample._roc_hull


def ranking_of(sample: Sample) -> Ranking:
    """The sample's rows in order of score. They are sorted once, however many strategies ask."""
    return sample._ranking


def total_weight(sample: Sample) -> float:
    """The number of customers that the rows stand for."""
    return len(sample.y) if sample.weights is None else sample.weights.sum()


def mean_cost(sample: Sample, costs: Costs, acting: Any, leaving: Any = None) -> float:
    """Return the mean cost per row, weighting the costs of targeting and of leaving alone.

    ``acting`` and ``leaving`` are the two weights. By default they add up to 1.
    """
    cells = cells_in_use(costs)
    targets_nobody = isinstance(acting, float) and acting == 0 and leaving is None
    if targets_nobody:
        cells = [cell for cell in cells if cell in (FN, TN)]
    if not cells:
        return 0.0
    total = 0.0
    for rows in blocks(len(sample.y)):
        targeted = part(acting, rows)
        left_alone = 1 - targeted if leaving is None else part(leaving, rows)
        positive = sample.y[rows].astype(np.float64)
        for cell in cells:
            cost = cell_on_rows(costs, cell, rows)
            decided = targeted if cell in (TP, FP) else left_alone
            share = positive * decided
            if cell in (FP, TN):  # the negatives have what the positives leave
                np.subtract(decided, share, out=share)
            if sample.weights is not None:
                share *= sample.weights[rows]
            total += share.dot(cost) if isinstance(cost, np.ndarray) else share.sum() * cost
    return float(total / total_weight(sample))


def cut_totals(sample: Sample, values: Floats) -> Floats:
    """For each cut, the sum of a value over its rows, per row of the whole sample."""
    if sample.weights is None:
        totals = sample._ranking.totals(values)
        return np.divide(totals, len(values), out=totals)
    return sample._ranking.totals(values * (sample.weights / sample.weights.sum()))


def cut_rates(sample: Sample) -> Floats:
    """The share of customers that each cut targets."""
    if sample.weights is None:
        return sample._ranking.sizes / len(sample.y)
    return cut_totals(sample, np.ones(len(sample.y)))


def threshold_at_rate(sample: Sample, rate: float) -> float:
    """Return the threshold that targets closest to this share. A tie goes to fewer rows."""
    distance = np.abs(cut_rates(sample) - rate)
    closest = np.argmax(distance <= distance.min() + 1e-13)
    return float(sample._ranking.thresholds[closest])


def best_cut(sample: Sample, gain: Floats) -> int:
    """Return the cut that gains the most. Of cuts that differ only by rounding, the first."""
    totals = cut_totals(sample, gain)
    rounding = 1e-13 * sample.mean(np.abs(gain))
    return int(np.argmax(totals >= totals.max() - rounding))
