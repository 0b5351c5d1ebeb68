"""The loops of the profit envelope.

A chain is one side of the ROC hull: (hits, misses) counts from nobody to everyone. On the upper
side hits are positives; on the lower side they are negatives.
"""

import numpy as np

from eprofits._arrays import Bools, Floats
from eprofits._compiled import compiled_when_busy


@compiled_when_busy
def by_class(y: Bools, scores: Floats, both: Floats) -> int:
    """Fill ``both`` with the positives' scores, then the negatives'. Count the positives."""
    front, back = 0, len(y) - 1
    for row in range(len(y)):
        # Writing to both ends costs less than a branch that cannot be predicted.
        both[front] = both[back] = scores[row]
        front += y[row]
        back -= 1 - y[row]
    return front


@compiled_when_busy
def corners(hits: Floats, misses: Floats) -> Floats:
    """Merge two ascending classes into the cuts that end on a hit, as (hits, misses) counts."""
    points = np.empty((len(hits) + 2, 2))
    points[0] = 0
    count, left = 1, len(misses)
    for index in range(len(hits) - 1, -1, -1):
        score, before = hits[index], left
        while left >= 8:
            passed = 0
            for step in range(1, 9):  # eight at once, again to spare a branch for each
                passed += misses[left - step] >= score
            left -= passed
            if passed < 8:
                break
        while 0 < left < 8 and misses[left - 1] >= score:
            left -= 1
        # With no miss since the last hit, this cut replaces that one; so tied hits enter together.
        count += (left != before) | (count == 1)
        points[count - 1, 0], points[count - 1, 1] = len(hits) - index, len(misses) - left
    points[count, 0], points[count, 1] = len(hits), len(misses)
    return points[: count + 1]


@compiled_when_busy
def convex(points: Floats) -> Floats:
    """Keep, in place, the points whose edges yield ever fewer hits for each miss (Andrew, 1979)."""
    kept = 1
    for index in range(1, len(points)):
        hits, misses = points[index, 0], points[index, 1]
        if hits == points[kept - 1, 0] and misses == points[kept - 1, 1]:
            continue
        while kept > 1:
            first_hits, first_misses = points[kept - 2, 0], points[kept - 2, 1]
            rise, run = points[kept - 1, 0] - first_hits, points[kept - 1, 1] - first_misses
            if rise * (misses - first_misses) > run * (hits - first_hits):
                break
            kept -= 1
        points[kept, 0], points[kept, 1] = hits, misses
        kept += 1
    return points[:kept]


@compiled_when_busy
def best_cuts(upper: Floats, lower: Floats, costs: Floats) -> tuple[Floats, Floats]:
    """For each column of TP, FP, FN and TN costs, return the best cut's shares and its profit."""
    shares, profits = np.empty(costs.shape), np.zeros(costs.shape[1])
    positives, negatives = upper[-1, 0], upper[-1, 1]
    for index in range(costs.shape[1]):
        positive, negative = costs[2, index] - costs[0, index], costs[3, index] - costs[1, index]
        usual = positive > 0
        chain = upper if usual else lower
        hit = positive if usual else negative
        miss = negative if usual else positive
        # The edges that gain come first. Each must gain more than rounding could, so that the
        # smallest of equal cuts wins.
        corner, last = 0, len(chain) - 1 if hit > 0 else 0
        while corner < last:
            edge = (corner + last) // 2
            rise, run = chain[edge + 1, 0] - chain[edge, 0], chain[edge + 1, 1] - chain[edge, 1]
            if rise * hit * (1 - 1e-12) + run * miss > 0:
                corner = edge + 1
            else:
                last = edge
        tp, fp = chain[corner, 0 if usual else 1], chain[corner, 1 if usual else 0]
        for cell, count in enumerate((tp, fp, positives - tp, negatives - fp)):
            shares[cell, index] = count / (positives + negatives)
            profits[index] -= shares[cell, index] * costs[cell, index]
    return shares, profits


@compiled_when_busy
def edge_gains(upper: Floats, lower: Floats, costs: Floats) -> Floats:
    """Return the gain along each edge, as polynomials like the rows of ``costs`` (TP, FP, FN, TN).

    The gains of one positive and of one negative come last: they decide which side is used.
    """
    gains = np.empty((len(upper) + len(lower), costs.shape[1]))
    for power in range(costs.shape[1]):
        positive, negative = costs[2, power] - costs[0, power], costs[3, power] - costs[1, power]
        row = 0
        for chain, hit, miss in ((upper, positive, negative), (lower, negative, positive)):
            for edge in range(len(chain) - 1):
                rise, run = chain[edge + 1, 0] - chain[edge, 0], chain[edge + 1, 1] - chain[edge, 1]
                gains[row, power] = rise * hit + run * miss
                row += 1
        gains[row, power], gains[row + 1, power] = positive, negative
    return gains


@compiled_when_busy
def pieces(costs: Floats, roots: Floats, low: float, high: float) -> tuple[Floats, Floats]:
    """Split (low, high) at the ascending roots. Return the limits, and costs inside each piece."""
    limits = np.empty(len(roots) + 2)
    limits[0], count = low, 0
    for root in roots:
        if limits[count] < root < high:
            count += 1
            limits[count] = root
    limits[count + 1] = high
    inside = np.zeros((4, count + 1))
    for piece in range(count + 1):
        start, end = limits[piece], limits[piece + 1]
        start = start if start > -np.inf else -1 - 2 * abs(min(end, 0.0))
        end = end if end < np.inf else 1 + 2 * abs(start)
        for power in range(costs.shape[1] - 1, -1, -1):
            for cell in range(4):
                inside[cell, piece] = inside[cell, piece] * (start + end) / 2 + costs[cell, power]
    return limits[: count + 2], inside
