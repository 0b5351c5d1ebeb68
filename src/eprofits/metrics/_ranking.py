"""Rows in order of score, with ties settled once: tied rows enter together."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from eprofits._arrays import Bools, Floats, Indices, blocks
from eprofits._cached import cached
from eprofits._text import counted
from eprofits.diagnostics import InputError

_BANDS = 1024
# With fewer rows than these, a plain argsort is quicker.
_ROWS_FOR_PACKED_SORT = 4096
_ROWS_FOR_BANDS = 8192


@dataclass(frozen=True)
class Ranking:
    """Every way to cut a ranking: target nobody, or all rows at or above one of the scores."""

    scores: Floats
    order: Indices  # rows by falling score
    _ends_cut: Bools  # for 0 to n rows, whether they stop between two distinct scores

    @classmethod
    def from_scores(cls, scores: Floats) -> Self:
        ends_cut = np.empty(len(scores) + 1, dtype=np.bool_)
        ends_cut[0] = ends_cut[-1] = True
        if len(scores) < _ROWS_FOR_PACKED_SORT:
            order = scores.argsort()[::-1]
            ranked = scores[order]
            np.not_equal(ranked[1:], ranked[:-1], out=ends_cut[1:-1])
            return cls(scores, order, ends_cut)
        order = _nearly_sorted(scores, apart=ends_cut[1:-1])
        # Only the places that were not told apart from a neighbour can be wrong.
        close = np.flatnonzero(~(ends_cut[1:] & ends_cut[:-1]))
        ranked = scores[order[close]]
        if (ranked[1:] > ranked[:-1]).any():
            correction = ranked.argsort()[::-1]
            order[close] = order[close[correction]]
            ranked = ranked[correction]
        ends_cut[close[1:]] = ranked[1:] != ranked[:-1]
        return cls(scores, order, ends_cut)

    @cached
    def sizes(self) -> Indices:
        """The rows that each cut targets, from 0 to n."""
        return np.flatnonzero(self._ends_cut)

    @cached
    def thresholds(self) -> Floats:
        """The lowest score that each cut targets, from inf down."""
        return np.append(np.inf, self.scores[self.order])[self._ends_cut]

    def totals(self, values: NDArray[Any]) -> Floats:
        """Sum ``values`` over the rows of each cut."""
        running = np.empty(len(values) + 1)
        running[0] = 0
        values.astype(np.float64, copy=False).take(self.order, out=running[1:], mode="clip")
        running.cumsum(out=running)
        has_ties = np.count_nonzero(self._ends_cut) < len(running)
        return running[self._ends_cut] if has_ties else running

    def totals_at(self, values: NDArray[Any], sizes: Any) -> Floats:
        """Sum ``values`` over the top rows, going linearly through a tie."""
        return np.asarray(np.interp(sizes, self.sizes, self.totals(values)))

    def counting(self, counts: Floats | None) -> "Ranking":
        """The same order, where each row stands for so many customers."""
        if counts is None:
            return self
        return _WeightedRanking(self.scores, self.order, self._ends_cut, counts)


@dataclass(frozen=True)
class _WeightedRanking(Ranking):
    """A ranking whose sizes and totals count each row so many times."""

    counts: Floats

    @cached
    def sizes(self) -> Any:
        return super().totals(self.counts)

    def totals(self, values: NDArray[Any]) -> Floats:
        return super().totals(values * self.counts)


def _nearly_sorted(scores: Floats, apart: Bools) -> Indices:
    """Order rows by all but the last bits of their falling scores, marking neighbours that differ.

    A plain sort is three times quicker than an argsort, so the row's number rides in those bits.
    """
    row_mask = (1 << (len(scores) - 1).bit_length()) - 1
    keys = np.empty(len(scores), dtype=np.int64)
    for rows in blocks(len(keys)):
        # Subtracting from 0.0 gives both zeros the same bits, which negating would not.
        bits = (0.0 - scores[rows].astype(np.float64, copy=False)).view(np.int64)
        bits ^= (bits >> 63) & (2**63 - 1)  # so that negative floats sort as integers do
        np.bitwise_or(bits & ~row_mask, np.arange(rows.start, rows.stop), out=keys[rows])
    keys.sort()
    for rows in blocks(len(apart)):
        apart[rows] = (keys[rows] | row_mask) != (keys[1:][rows] | row_mask)
    keys &= row_mask
    return keys


def best_total(scores: Floats, gain: Floats, pays: Bools) -> float:
    """Return the most that any cut gains. ``pays`` marks the gains above zero.

    Many rows are first totalled in bands of score. Only bands that could hold the best cut are
    then searched, so the time grows no faster than the rows.
    """
    if len(scores) < _ROWS_FOR_BANDS:
        return _best_total_by_sorting(scores, gain)
    # The bands span the bulk of the scores, and outliers go into the two at the ends.
    some_scores = np.sort(scores[:: len(scores) // 256])
    low = float(some_scores[2])
    high = float(some_scores[-3])
    if not 1e-30 < high - low < 1e30:
        return _best_total_by_sorting(scores, gain)
    bands = np.empty(len(scores), np.int16)
    sums = np.zeros(2 * _BANDS)  # each band's losses, and then its gains
    for rows in blocks(len(scores)):
        bands[rows] = (high - scores[rows].clip(low, high)) * ((_BANDS - 1) / (high - low))
        sums += np.bincount(2 * bands[rows] + pays[rows], weights=gain[rows], minlength=2 * _BANDS)
    total_before = np.append(0, sums.cumsum()[1::2])
    best_between_bands = total_before.max()
    # At most, a cut inside a band takes all of its gains and none of its losses.
    upper_bounds = total_before[:-1] + sums[1::2]
    hopeful = np.flatnonzero(upper_bounds > best_between_bands).tolist()
    if not hopeful:
        return float(best_between_bands)
    near = np.flatnonzero((bands >= hopeful[0]) & (bands <= hopeful[-1]))
    if len(near) > 0.9 * len(scores):
        return _best_total_by_sorting(scores, gain)
    best_inside = total_before[hopeful[0]] + best_total(scores[near], gain[near], pays[near])
    return float(max(best_between_bands, best_inside))


def _best_total_by_sorting(scores: Floats, gain: Floats) -> float:
    if scores.min() == scores.max():
        return max(float(gain.sum()), 0.0)
    return float(Ranking.from_scores(scores).totals(gain).max())


def segment_size(share: float, rows: int) -> int:
    """Return floor(share * rows), which must be at least one row."""
    size = math.floor(round(share * rows, 6))  # 0.29 * 100 is 28.999... in binary
    if size < 1:
        raise InputError(
            f"The top share of {share:g} holds no customer, because it is less than one out of "
            f"{counted(rows, 'row')}.",
            code="empty-segment",
            hint="Raise `top=`.",
        )
    return size


def top_places(size: int, *keys: Floats) -> Floats:
    """Return 1 for the ``size`` rows with the highest keys, and 0 for the others.

    Later keys break ties. Rows that are still tied at the edge share the remaining places equally.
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


def weighted_places(share: float, weights: Floats, *keys: Floats) -> Floats:
    """As :func:`top_places`, for a segment that holds this share of the weight."""
    _, group_of_row = np.unique(-np.column_stack(keys), axis=0, return_inverse=True)
    group_weights = np.bincount(group_of_row, weights)
    weight_above = group_weights.cumsum() - group_weights
    room_left = share * group_weights.sum() - weight_above
    places = room_left.clip(0, group_weights) / np.where(group_weights > 0, group_weights, 1)
    return np.asarray(places[group_of_row])


def auc(y: Bools, ranking: Ranking, weights: Floats | None = None) -> float:
    """The area under the ROC curve."""
    if weights is None:
        hits = ranking.totals(y)
        alarms = ranking.sizes - hits
    else:
        hits = ranking.totals(y * weights)
        alarms = ranking.totals(weights) - hits
    return roc_area(hits, alarms)


def roc_area(hits: Floats, alarms: Floats) -> float:
    """From the positives and the negatives in each cut, starting with that of nobody."""
    area = ((alarms[1:] - alarms[:-1]) * (hits[1:] + hits[:-1])).sum() / 2  # the trapezoid rule
    return float(area / (hits[-1] * alarms[-1]))


def lift(y: Bools, ranking: Ranking, size: Any) -> Floats:
    """The share of positives among the top ``size`` rows, over their share among all."""
    hits = ranking.totals(y)
    top_rate = np.interp(size, ranking.sizes, hits) / size
    overall_rate = hits[-1] / ranking.sizes[-1]
    return np.asarray(top_rate / overall_rate)


def lift_index(y: Bools, ranking: Ranking) -> float:
    """Positives weighted 1.0, 0.9, ..., 0.1 by score decile, over all positives."""
    # Those weights are the mean of the ten cumulative counts.
    # Deciles are cut at the quantiles of the ascending ranks, as in the paper's tables.
    rows = int(ranking.sizes[-1])
    last_rank = rows - 1
    decile_ends = last_rank - last_rank * np.arange(9, 0, -1) // 10
    hits = ranking.totals_at(y, np.append(decile_ends, rows))
    return float(hits.mean() / hits[-1])
