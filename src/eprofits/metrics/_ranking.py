"""Rows in order of score, with ties settled once: tied rows enter together."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from eprofits._inputs import Bools, Floats, InputError, Rows, counted


@dataclass(frozen=True)
class Ranking:
    """The cuts of a score: nobody, then all rows at or above each distinct score."""

    order: Rows  # rows by falling score
    sizes: Rows  # rows targeted by each cut, from 0 to n
    thresholds: Floats  # lowest score that each cut targets, from inf down

    @classmethod
    def of(cls, scores: Floats) -> Self:
        order = np.argsort(scores)[::-1]
        ranked = np.concatenate(([np.inf], scores[order], [-np.inf]))
        sizes = np.flatnonzero(ranked[:-1] != ranked[1:])
        return cls(order, sizes, ranked[sizes])

    def totals(self, values: NDArray[Any]) -> Floats:
        """Sum ``values`` over the rows of each cut."""
        running = np.zeros(len(values) + 1)
        np.cumsum(values[self.order], out=running[1:])
        return running if len(running) == len(self.sizes) else running[self.sizes]

    def totals_at(self, values: NDArray[Any], sizes: Any) -> Floats:
        """Sum ``values`` over the top rows, going linearly through a tie."""
        return np.asarray(np.interp(sizes, self.sizes, self.totals(values)))


def segment_size(share: float, rows: int) -> int:
    """Return floor(share * rows), which must be at least one row."""
    size = math.floor(round(share * rows, 6))  # 0.29 * 100 is 28.999... in binary
    if size < 1:
        raise InputError(
            f"The top {share:g} of {counted(rows, 'row')} holds no customer. Raise `top=`."
        )
    return size


def top_places(size: int, *keys: Floats) -> Floats:
    """Return each row's part of a place among the ``size`` highest.

    Later keys break ties, and rows still tied at the edge share the places left equally.
    """
    places = np.zeros(len(keys[0]))
    tied = np.arange(len(places))
    for key in keys:
        values = key[tied]
        edge = np.partition(values, -size)[-size]
        above = tied[values > edge]
        places[above] = 1
        size -= len(above)
        tied = tied[values == edge]
    places[tied] = size / len(tied)
    return places


def auc(y: Bools, ranking: Ranking) -> float:
    hits = ranking.totals(y)
    alarms = ranking.sizes - hits
    return float(np.trapezoid(hits, alarms) / (hits[-1] * alarms[-1]))


def lift(y: Bools, ranking: Ranking, size: Any) -> Floats:
    """The share of positives among the top ``size`` rows, over their share among all."""
    return np.asarray(ranking.totals_at(y, size) / size / y.mean())


def lift_index(y: Bools, ranking: Ranking) -> float:
    """Positives weighted 1.0, 0.9, ..., 0.1 by score decile, over all positives."""
    # Those weights are the mean of the ten cumulative counts.
    edges = (len(y) - 1) * np.arange(1, 11) // 10 + 1
    return float(ranking.totals_at(y, edges).mean() / y.sum())
