"""Compiled loops of the trees."""

from typing import Any

import numpy as np

from eprofits._arrays import Bools, Floats, Indices
from eprofits._compiled import compiled
from eprofits.models.trees._constants import LEAF, MISSING

_DAMAGED = "The tree is damaged. Fit the model again, or load an intact copy."
# The columns of stakes, and of their sums.
_LOST = 0
_GAINED = 1
_COUNT = 2


@compiled
def descend(
    X: Any, feature: Indices, threshold: Floats, missing_left: Bools, children: Indices
) -> Indices:
    """Return each row's leaf."""
    leaves = np.empty(len(X), np.intp)
    for row in range(len(X)):
        node = 0
        while feature[node] != LEAF:
            # A stored tree may have been edited, and nothing else checks these indexes.
            if not 0 <= feature[node] < X.shape[1]:
                raise ValueError(_DAMAGED)
            value = X[row, feature[node]]
            right = not missing_left[node] if np.isnan(value) else value > threshold[node]
            parent = node
            node = children[node, np.intp(right)]
            if not parent < node < len(feature):
                raise ValueError(_DAMAGED)
        leaves[row] = node
    return leaves


@compiled
def fill_bins(X: Any, limits: Floats, bins: Any) -> None:
    """Count each value's lower limits, of which a feature has 256, padded with infinity."""
    for row in range(len(X)):
        for feature in range(X.shape[1]):
            value = X[row, feature]
            below = 0
            for step in (128, 64, 32, 16, 8, 4, 2, 1):  # a search with no branch to mispredict
                below += step * (limits[feature, below + step - 1] < value)
            bins[feature, row] = MISSING if np.isnan(value) else below


@compiled
def total_stakes(stakes: Floats, rows: Indices) -> tuple[float, float]:
    """Return what targeting these rows loses, and what it gains."""
    lost = 0.0
    gained = 0.0
    for row in rows:
        lost += stakes[row, _LOST]
        gained += stakes[row, _GAINED]
    return lost, gained


@compiled
def best_split(
    bins: Any,
    rows: Indices,
    stakes: Floats,
    features: Indices,
    min_leaf: int,
    draws: Floats,
    exact: bool,
) -> tuple[float, int, int, bool]:
    """Return the best split's fall in impurity, its feature and bin, and where missing values go.

    Impurity is the cost of the better action if ``exact``, and else the money-weighted Gini. A
    feature with a draw in [0, 1) is tried only at that point of its range.
    """

    def impurity(lost: float, gained: float) -> float:
        if exact or lost + gained <= 0:
            return min(lost, gained)
        return 2 * lost * gained / (lost + gained)

    # Gathered once, the node's stakes are read straight through for every feature.
    node_stakes = np.empty((len(rows), 2))
    lost = 0.0
    gained = 0.0
    for index, row in enumerate(rows):
        node_stakes[index, _LOST] = stakes[row, _LOST]
        node_stakes[index, _GAINED] = stakes[row, _GAINED]
        lost += node_stakes[index, _LOST]
        gained += node_stakes[index, _GAINED]
    before = impurity(lost, gained)
    rounding = 1e-12 * (lost + gained)

    best_fall = -np.inf
    best_feature = LEAF
    best_bin = 0
    best_missing_left = False
    for place, feature in enumerate(features):
        column = bins[feature]
        histogram = np.zeros((MISSING + 1, 3))
        for index, row in enumerate(rows):
            row_bin = column[row]
            histogram[row_bin, _LOST] += node_stakes[index, _LOST]
            histogram[row_bin, _GAINED] += node_stakes[index, _GAINED]
            histogram[row_bin, _COUNT] += 1
        filled_bins = np.flatnonzero(histogram[:MISSING, _COUNT])
        missing = histogram[MISSING]
        missing_sides = 2 if missing[_COUNT] > 0 else 1
        only_step = int(draws[place] * (len(filled_bins) - 1)) if draws[place] >= 0 else -1
        left = np.zeros(3)
        for step, last_bin in enumerate(filled_bins):
            for part in range(3):
                left[part] += histogram[last_bin, part]
            if only_step >= 0 and step != only_step:
                continue
            for missing_left in range(missing_sides):  # 1 adds the missing values to the left
                left_count = left[_COUNT] + missing_left * missing[_COUNT]
                if not min_leaf <= left_count <= len(rows) - min_leaf:
                    continue
                left_lost = left[_LOST] + missing_left * missing[_LOST]
                left_gained = left[_GAINED] + missing_left * missing[_GAINED]
                left_impurity = impurity(left_lost, left_gained)
                right_impurity = impurity(lost - left_lost, gained - left_gained)
                fall = before - left_impurity - right_impurity
                if fall > best_fall + rounding:
                    best_fall = fall
                    best_feature = int(feature)
                    best_bin = int(last_bin)
                    best_missing_left = missing_left == 1
    return best_fall, best_feature, best_bin, best_missing_left
