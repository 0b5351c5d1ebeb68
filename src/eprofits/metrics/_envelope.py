"""The profit envelope: the best cut for any pair of class-wide gains.

With one gain for all positives and one for all negatives, a cut's profit is linear in its two
counts, so the best cut is a corner of the convex hull of the ROC curve.
"""

from functools import cached_property

import numpy as np

from eprofits._arrays import Bools, Floats
from eprofits.metrics import _kernels
from eprofits.metrics._ranking import Ranking

_NOBODY = np.zeros((1, 2))


class Envelope:
    def __init__(self, y: Bools, scores: Floats, weights: Floats | None) -> None:
        self._weighted = weights is not None
        if weights is None:
            # Sorting each class and merging them is several times quicker than an argsort.
            both = np.empty(len(y))
            positives = _kernels.by_class(y, scores, both)
            self._classes = both[:positives], both[positives:]
            for each in self._classes:
                each.sort()
        else:
            ranking = Ranking.of(scores)
            self._classes = ranking.totals(weights * y), ranking.totals(weights * ~y)
        self._upper = self._chain(*self._classes)

    def _chain(self, hits: Floats, misses: Floats) -> Floats:
        if self._weighted:
            return _kernels.convex(np.column_stack([hits, misses]))
        return _kernels.convex(_kernels.corners(hits, misses))

    @cached_property
    def _lower(self) -> Floats:
        """The lower side of the ROC hull, for costs that make negatives worth targeting."""
        return self._chain(*self._classes[::-1])

    def best(self, costs: Floats) -> tuple[Floats, Floats]:
        """For each column of TP, FP, FN and TN costs, return the best cut's shares and profit."""
        lower = self._lower if np.count_nonzero(costs[3] > costs[1]) else _NOBODY
        return _kernels.best_cuts(self._upper, lower, costs)

    def pieces(self, costs: Floats, low: float, high: float) -> tuple[Floats, Floats]:
        """For costs that are polynomials in z, split its range where the best cut changes.

        Return the limits of the pieces, and the best cut's four shares on each.
        """
        fp, tn = costs[1].tolist(), costs[3].tolist()
        lower = self._lower if tn[0] > fp[0] or tn[1:] != fp[1:] else _NOBODY
        edges = _kernels.edge_gains(self._upper, lower, costs)
        if len(fp) == 2:
            roots = -edges[:, 0] / edges[:, 1]
        else:  # with the complex roots' real parts too: one limit too many does no harm
            roots = np.concatenate([np.roots(each[::-1]).real for each in edges], dtype=float)
        roots.sort()
        limits, inside = _kernels.pieces(costs, roots, float(low), float(high))
        return limits, _kernels.best_cuts(self._upper, lower, inside)[0]
