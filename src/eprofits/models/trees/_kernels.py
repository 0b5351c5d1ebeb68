"""Compiled loops of the trees."""

from typing import Any

import numpy as np

from eprofits._arrays import Bools, Floats, Indices
from eprofits._compiled import compiled
from eprofits.models.trees._codes import LEAF, MISSING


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
                raise ValueError(
                    "The tree is damaged. Fit the model again, or load an intact copy."
                )
            value = X[row, feature[node]]
            right = not missing_left[node] if np.isnan(value) else value > threshold[node]
            parent, node = node, children[node, np.intp(right)]
            if not parent < node < len(feature):
                raise ValueError(
                    "The tree is damaged. Fit the model again, or load an intact copy."
                )
        leaves[row] = node
    return leaves


@compiled
def fill_bins(X: Any, limits: Floats, bins: Any) -> None:
    """Count each value's lower limits, of which a feature has 256, padded with infinity."""
    for row in range(len(X)):
        for feature in range(X.shape[1]):
            value, at = X[row, feature], 0
            for step in (128, 64, 32, 16, 8, 4, 2, 1):  # a search with no branch to mispredict
                at += step * (limits[feature, at + step - 1] < value)
            bins[feature, row] = MISSING if np.isnan(value) else at


@compiled
def total_stakes(stakes: Floats, rows: Indices) -> tuple[float, float]:
    """Return what targeting these rows loses, and what it gains."""
    lost = gained = 0.0
    for row in rows:
        lost += stakes[row, 0]
        gained += stakes[row, 1]
    return lost, gained


@compiled
def best_split(
    bins: Any,
    rows: Indices,
    stakes: Floats,
    features: Indices,
    least: int,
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

    own, lost, gained = np.empty((len(rows), 2)), 0.0, 0.0
    for index, row in enumerate(rows):
        own[index, 0], own[index, 1] = stakes[row, 0], stakes[row, 1]
        lost += own[index, 0]
        gained += own[index, 1]
    best, before = (-np.inf, LEAF, 0, False), impurity(lost, gained)
    rounding = 1e-12 * (lost + gained)
    for place, feature in enumerate(features):
        sums, column = np.zeros((MISSING + 1, 3)), bins[feature]
        for index, row in enumerate(rows):
            at = column[row]
            sums[at, 0] += own[index, 0]
            sums[at, 1] += own[index, 1]
            sums[at, 2] += 1
        filled, gaps = np.flatnonzero(sums[:MISSING, 2]), sums[MISSING]
        only = int(draws[place] * (len(filled) - 1)) if draws[place] >= 0 else -1
        left = np.zeros(3)
        for step, at in enumerate(filled):
            for part in range(3):
                left[part] += sums[at, part]
            for with_gaps in range(1 + (gaps[2] > 0) if only in (-1, step) else 0):
                if not least <= left[2] + with_gaps * gaps[2] <= len(rows) - least:
                    continue
                loses, gains = left[0] + with_gaps * gaps[0], left[1] + with_gaps * gaps[1]
                fall = before - impurity(loses, gains) - impurity(lost - loses, gained - gains)
                if fall > best[0] + rounding:
                    best = fall, int(feature), int(at), with_gaps == 1
    return best
