"""The convex hull of the ROC curve, which gives the best cut for any pair of class-wide gains.

With one gain for all positives and one for all negatives, a cut's profit is linear in its two
counts, so the best cut is a corner of the hull.

A chain is one side of the hull: (hits, misses) counts from nobody to everyone. On the upper side
hits are positives; on the lower side they are negatives. An array of costs has a row for each of
TP, FP, FN and TN.
"""

from functools import cached_property

import numpy as np

from eprofits._arrays import Bools, Floats
from eprofits._compiled import compiled_when_busy
from eprofits.costs._costs import FN, FP, TN, TP
from eprofits.metrics._ranking import Ranking

_NOBODY = np.zeros((1, 2))


class RocHull:
    """The cuts of one ranking that are the best for some costs."""

    def __init__(self, y: Bools, scores: Floats, weights: Floats | None) -> None:
        self._weighted = weights is not None
        # Each class is its ascending scores or, with weights, its total weight in each cut.
        if weights is None:
            # Sorting each class and merging them is several times quicker than an argsort.
            by_class = np.empty(len(y))
            positive_count = _split_by_class(y, scores, by_class)
            self._positives: Floats = by_class[:positive_count]
            self._negatives: Floats = by_class[positive_count:]
            self._positives.sort()
            self._negatives.sort()
        else:
            ranking = Ranking.from_scores(scores)
            self._positives = ranking.totals(weights * y)
            self._negatives = ranking.totals(weights * ~y)
        self._upper = self._chain(hits=self._positives, misses=self._negatives)

    def _chain(self, hits: Floats, misses: Floats) -> Floats:
        if self._weighted:
            return _keep_convex(np.column_stack([hits, misses]))
        return _keep_convex(_roc_corners(hits, misses))

    @cached_property
    def _lower(self) -> Floats:
        """The lower side of the hull, for costs that make negatives worth targeting."""
        return self._chain(hits=self._negatives, misses=self._positives)

    def best_cuts(self, costs: Floats) -> tuple[Floats, Floats]:
        """For each column of costs, return the best cut's four shares and its profit."""
        negatives_may_pay = np.count_nonzero(costs[TN] > costs[FP])
        lower = self._lower if negatives_may_pay else _NOBODY
        return _best_cuts(self._upper, lower, costs)

    def pieces(self, costs: Floats, low: float, high: float) -> tuple[Floats, Floats]:
        """For costs that are polynomials in z, split its range where the best cut changes.

        Return the limits of the pieces, and the best cut's four shares on each.
        """
        fp = costs[FP].tolist()
        tn = costs[TN].tolist()
        negatives_may_pay = tn[0] > fp[0] or tn[1:] != fp[1:]
        lower = self._lower if negatives_may_pay else _NOBODY
        gains = _edge_gains(self._upper, lower, costs)
        is_linear = len(fp) == 2
        if is_linear:
            roots = -gains[:, 0] / gains[:, 1]
        else:  # with the complex roots' real parts too: one limit too many does no harm
            roots = np.concatenate([np.roots(gain[::-1]).real for gain in gains], dtype=float)
        roots.sort()
        limits, costs_inside = _split_at_roots(costs, roots, float(low), float(high))
        shares, _ = _best_cuts(self._upper, lower, costs_inside)
        return limits, shares


@compiled_when_busy
def _split_by_class(y: Bools, scores: Floats, out: Floats) -> int:
    """Fill ``out`` with the positives' scores, then the negatives'. Count the positives."""
    front = 0
    back = len(y) - 1
    for row in range(len(y)):
        # Writing to both ends costs less than a branch that cannot be predicted.
        out[front] = out[back] = scores[row]
        front += y[row]
        back -= 1 - y[row]
    return front


@compiled_when_busy
def _roc_corners(hits: Floats, misses: Floats) -> Floats:
    """Merge two ascending classes into the cuts that end on a hit, as (hits, misses) counts."""
    points = np.empty((len(hits) + 2, 2))
    points[0] = 0
    count = 1
    misses_left = len(misses)
    for index in range(len(hits) - 1, -1, -1):
        score = hits[index]
        left_before = misses_left
        while misses_left >= 8:
            passed = 0
            for step in range(1, 9):  # eight at once, again to spare a branch for each
                passed += misses[misses_left - step] >= score
            misses_left -= passed
            if passed < 8:
                break
        while 0 < misses_left < 8 and misses[misses_left - 1] >= score:
            misses_left -= 1
        # With no miss since the last hit, this cut replaces that one; so tied hits enter together.
        count += (misses_left != left_before) | (count == 1)
        points[count - 1, 0] = len(hits) - index
        points[count - 1, 1] = len(misses) - misses_left
    points[count, 0] = len(hits)
    points[count, 1] = len(misses)
    return points[: count + 1]


@compiled_when_busy
def _keep_convex(points: Floats) -> Floats:
    """Keep, in place, the points whose edges yield ever fewer hits for each miss (Andrew, 1979)."""
    kept = 1
    for index in range(1, len(points)):
        hits = points[index, 0]
        misses = points[index, 1]
        if hits == points[kept - 1, 0] and misses == points[kept - 1, 1]:
            continue
        while kept > 1:
            first_hits = points[kept - 2, 0]
            first_misses = points[kept - 2, 1]
            rise = points[kept - 1, 0] - first_hits
            run = points[kept - 1, 1] - first_misses
            if rise * (misses - first_misses) > run * (hits - first_hits):
                break
            kept -= 1
        points[kept, 0] = hits
        points[kept, 1] = misses
        kept += 1
    return points[:kept]


@compiled_when_busy
def _best_cuts(upper: Floats, lower: Floats, costs: Floats) -> tuple[Floats, Floats]:
    """Bisect a chain for each column of costs. Return the best cut's shares and its profit."""
    shares = np.empty(costs.shape)
    profits = np.zeros(costs.shape[1])
    positives = upper[-1, 0]
    negatives = upper[-1, 1]
    for index in range(costs.shape[1]):
        positive_gain = costs[FN, index] - costs[TP, index]
        negative_gain = costs[TN, index] - costs[FP, index]
        on_upper = positive_gain > 0
        chain = upper if on_upper else lower
        hit_gain = positive_gain if on_upper else negative_gain
        miss_gain = negative_gain if on_upper else positive_gain
        # The edges that gain come first. Each must gain more than rounding could, so that the
        # smallest of equal cuts wins.
        corner = 0
        last = len(chain) - 1 if hit_gain > 0 else 0
        while corner < last:
            edge = (corner + last) // 2
            rise = chain[edge + 1, 0] - chain[edge, 0]
            run = chain[edge + 1, 1] - chain[edge, 1]
            if rise * hit_gain * (1 - 1e-12) + run * miss_gain > 0:
                corner = edge + 1
            else:
                last = edge
        tp = chain[corner, 0 if on_upper else 1]
        fp = chain[corner, 1 if on_upper else 0]
        for cell, count in enumerate((tp, fp, positives - tp, negatives - fp)):
            shares[cell, index] = count / (positives + negatives)
            profits[index] -= shares[cell, index] * costs[cell, index]
    return shares, profits


@compiled_when_busy
def _edge_gains(upper: Floats, lower: Floats, costs: Floats) -> Floats:
    """Return the gain along each edge, as polynomials like the rows of ``costs`` (TP, FP, FN, TN).

    The gains of one positive and of one negative come last: they decide which side is used.
    """
    gains = np.empty((len(upper) + len(lower), costs.shape[1]))
    for power in range(costs.shape[1]):
        positive_gain = costs[FN, power] - costs[TP, power]
        negative_gain = costs[TN, power] - costs[FP, power]
        sides = ((upper, positive_gain, negative_gain), (lower, negative_gain, positive_gain))
        row = 0
        for chain, hit_gain, miss_gain in sides:
            for edge in range(len(chain) - 1):
                rise = chain[edge + 1, 0] - chain[edge, 0]
                run = chain[edge + 1, 1] - chain[edge, 1]
                gains[row, power] = rise * hit_gain + run * miss_gain
                row += 1
        gains[row, power] = positive_gain
        gains[row + 1, power] = negative_gain
    return gains


@compiled_when_busy
def _split_at_roots(costs: Floats, roots: Floats, low: float, high: float) -> tuple[Floats, Floats]:
    """Split (low, high) at the ascending roots. Return the limits, and costs inside each piece."""
    limits = np.empty(len(roots) + 2)
    limits[0] = low
    count = 0
    for root in roots:
        if limits[count] < root < high:
            count += 1
            limits[count] = root
    limits[count + 1] = high
    inside = np.zeros((4, count + 1))
    for piece in range(count + 1):
        start = limits[piece]
        end = limits[piece + 1]
        # An endless piece has no middle, but any point in it will do.
        start = start if start > -np.inf else -1 - 2 * abs(min(end, 0.0))
        end = end if end < np.inf else 1 + 2 * abs(start)
        for power in range(costs.shape[1] - 1, -1, -1):  # Horner's rule
            for cell in range(4):
                inside[cell, piece] = inside[cell, piece] * (start + end) / 2 + costs[cell, power]
    return limits[: count + 2], inside
