"""The ROC hull without an argsort: sort each class, merge, and keep the convex corners."""

import numpy as np

from eprofits._compiled import compiled
from eprofits._inputs import Bools, Floats


@compiled
def by_class(y: Bools, scores: Floats) -> tuple[Floats, Floats]:
    """Return the positives' and the negatives' scores."""
    both = np.empty(len(y))
    front, back = 0, len(y) - 1
    for row in range(len(y)):
        # Writing to both ends costs less than a branch that cannot be predicted.
        both[front] = both[back] = scores[row]
        front += y[row]
        back -= 1 - y[row]
    return both[:front], both[front:]


@compiled
def corners(hits: Floats, misses: Floats) -> Floats:
    """Merge two ascending classes into the cuts that end on a hit, as (hits, misses) counts."""
    points = np.zeros((len(hits) + 2, 2))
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


@compiled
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
