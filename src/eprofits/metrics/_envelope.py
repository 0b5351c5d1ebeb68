"""The profit envelope: the best cut for any pair of class-wide gains.

With one gain for all positives and one for all negatives, a cut's profit is linear in its two
counts, so the best cut is a corner of the convex hull of the ROC curve.
"""

from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from eprofits._inputs import Bools, Floats
from eprofits.metrics._ranking import Ranking

# An edge must gain more than rounding could, so that the smallest of equal cuts wins.
_ROUNDING = 1 + 1e-12


class Chain:
    """One side of the hull, from nobody to everyone, in shares of all rows."""

    def __init__(self, points: Floats) -> None:
        self.hits, self.misses = shares = points.T / (points[-1, 0] + points[-1, 1])
        self.rise, self.run = shares[:, 1:] - shares[:, :-1]
        self._price = self.run / self.rise * _ROUNDING  # misses for each hit, ascending

    def best(self, hit: Any, miss: Any) -> tuple[Any, Any]:
        """Follow the edges while they gain. Where a hit gains nothing, stay at the start."""
        corner = self._price.searchsorted(hit / np.maximum(-miss, 0.0))
        corner = np.where(miss > 0, len(self._price), corner) * (hit > 0)
        return self.hits[corner], self.misses[corner]


class Envelope:
    """Call its methods under ``np.errstate(all="ignore")``: flat edges divide by zero."""

    def __init__(self, y: Bools, scores: Floats, weights: Floats | None) -> None:
        self._kernels = import_module("eprofits.metrics._kernels")
        if weights is None:
            self._classes = self._kernels.by_class(y, scores)
            for each in self._classes:
                each.sort()
        else:
            ranking = Ranking.of(scores)
            self._classes = ranking.totals(weights * y), ranking.totals(weights * ~y)
        self._weighted = weights is not None
        self.upper = self._chain(*self._classes)
        self.positives, self.negatives = self.upper.hits[-1], self.upper.misses[-1]

    def _chain(self, hits: Floats, misses: Floats) -> Chain:
        if self._weighted:
            return Chain(self._kernels.convex(np.column_stack([hits, misses])))
        return Chain(self._kernels.convex(self._kernels.corners(hits, misses)))

    @cached_property
    def lower(self) -> Chain:
        """The side for when only negatives pay; its hits are the negatives."""
        return self._chain(*self._classes[::-1])

    def best(self, positive: Any, negative: Any) -> tuple[Any, Any]:
        """Return the best cut's true and false positives, as shares of all rows."""
        tp, fp = self.upper.best(positive, negative)
        if np.count_nonzero(negative > 0):
            other_fp, other_tp = self.lower.best(negative, positive)
            tp, fp = np.where(positive > 0, tp, other_tp), np.where(positive > 0, fp, other_fp)
        return tp, fp

    def profit(self, tp: Any, fp: Any, cells: list[Any]) -> Any:
        """The profit per row of a cut, given the TP, FP, FN and TN costs."""
        fn, tn = self.positives - tp, self.negatives - fp
        return -(tp * cells[0] + fp * cells[1] + fn * cells[2] + tn * cells[3])
