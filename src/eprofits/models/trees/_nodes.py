"""A binary tree as arrays, whichever way it was grown, and the bins that it is grown on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eprofits._arrays import Bools, Floats, Indices
from eprofits.models.trees._constants import LEAF, MISSING


def log_ratio(stakes: Floats) -> Floats:
    """Return the log of what targeting gains over what it loses: positive where it pays."""
    floor = 1e-3 * stakes.sum(axis=1) + 1e-300
    return np.asarray(np.log((stakes[:, 1] + floor) / (stakes[:, 0] + floor)))


def row_stakes(gain: Floats) -> Floats:
    """For each row: what targeting it loses, what it gains, and 1 to count it."""
    return np.column_stack([(-gain).clip(0), gain.clip(0), np.ones(len(gain))])


class Node(NamedTuple):
    """One node of a growing tree. By default it is a leaf."""

    feature: int = LEAF
    threshold: float = np.nan
    missing_left: bool = False
    children: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class Nodes:
    """A fitted tree. The root is node 0, and children come after their parent."""

    # Stored runs hold these fields by name.
    feature: Indices  # LEAF for a leaf
    threshold: Floats  # values up to it go left
    missing_left: Bools
    children: Indices  # left and right
    totals: Floats  # of row_stakes

    @classmethod
    def from_list(cls, nodes: list[Node], X: Any, stakes: Floats) -> Self:
        return cls.from_arrays(
            X,
            stakes,
            feature=[node.feature for node in nodes],
            threshold=[node.threshold for node in nodes],
            missing_left=[node.missing_left for node in nodes],
            children=[node.children for node in nodes],
        )

    @classmethod
    def from_arrays(
        cls,
        X: Any,
        stakes: Floats,
        *,
        feature: Any,
        threshold: Any,
        missing_left: Any,
        children: Any,
    ) -> Self:
        """Build from the splits, and total the stakes of the rows that reach each node."""
        tree = cls(
            feature=np.array(feature, np.intp),
            threshold=np.array(threshold, np.float64),
            missing_left=np.array(missing_left, np.bool_),
            children=np.array(children, np.intp),
            totals=np.empty(0),
        )
        leaves = tree.leaves(X)
        sums = [np.bincount(leaves, weights=column, minlength=len(feature)) for column in stakes.T]
        totals: Any = np.column_stack(sums)
        for node in tree._splits_from_below():
            totals[node] = totals[tree.children[node, 0]] + totals[tree.children[node, 1]]
        return replace(tree, totals=totals)

    def leaves(self, X: Any) -> Indices:
        from eprofits.models.trees._kernels import descend

        return descend(X, self.feature, self.threshold, self.missing_left, self.children)

    def stakes(self, X: Any) -> Floats:
        """The mean loss and the mean gain in each row's leaf."""
        means = self.totals[:, :2] / self.totals[:, 2:].clip(1)
        return np.asarray(means[self.leaves(X)])

    def importances(self, features: int) -> Floats:
        lost, gained = self.totals[:, :2].T
        impurity = lost * (gained / (lost + gained).clip(1e-300))
        inner = self.feature != LEAF
        falls = (impurity[inner] - impurity[self.children[inner]].sum(axis=1)).clip(0)
        total = np.bincount(self.feature[inner], falls, features)
        return np.asarray(total / (total.sum() or 1), np.float64)

    def prune(self, price: float) -> Self:
        """The subtree with the least cost of wrong actions, when each leaf adds ``price``."""
        cost = self.totals[:, :2].min(axis=1) + price
        feature = self.feature.copy()
        for node in self._splits_from_below():
            cost_if_split = cost[self.children[node]].sum()
            if cost_if_split < cost[node] * (1 - 1e-12):
                cost[node] = cost_if_split
            else:
                feature[node] = LEAF
        kept = [0]
        for node in kept:  # the list grows as it is read, breadth first
            if feature[node] != LEAF:
                kept.extend(self.children[node].tolist())
        new_number = np.zeros(len(feature), np.intp)
        new_number[kept] = np.arange(len(kept))
        return type(self)(
            feature=feature[kept],
            threshold=self.threshold[kept],
            missing_left=self.missing_left[kept],
            children=new_number[self.children[kept]],
            totals=self.totals[kept],
        )

    def lines(
        self, names: list[str], targeted: Bools, node: int = 0, depth: int = 0
    ) -> Iterator[str]:
        """Write the tree as nested rules. ``targeted`` says which nodes are."""
        indent = "    " * depth
        if self.feature[node] == LEAF:
            lost, gained, rows = self.totals[node]
            mean = (gained - lost) / max(rows, 1)
            action = "target" if targeted[node] else "leave"
            yield f"{indent}{action} ({rows:,.0f} rows, gain {mean:+,.4g} each)"
            return
        threshold = self.threshold[node]
        condition = f"<= {threshold:.7g}" if np.isfinite(threshold) else "is present"
        if self.missing_left[node]:
            condition += " or missing"
        yield f"{indent}if {names[self.feature[node]]} {condition}:"
        yield from self.lines(names, targeted, self.children[node, 0], depth + 1)
        yield f"{indent}else:"
        yield from self.lines(names, targeted, self.children[node, 1], depth + 1)

    def _splits_from_below(self) -> list[int]:
        """The nodes that are not leaves, each after its children."""
        splits: list[int] = np.flatnonzero(self.feature != LEAF).tolist()
        return splits[::-1]


def bin_features(X: Any) -> tuple[NDArray[np.uint8], list[Floats]]:
    """Number each feature's values in up to 255 bins. Return them by feature, and their limits."""
    from eprofits.models.trees._kernels import fill_bins

    limits = []
    padded = np.full((X.shape[1], MISSING + 1), np.inf)
    for index in range(X.shape[1]):
        ordered = np.sort(X[:, index])
        ordered = ordered[: ordered.searchsorted(ordered.dtype.type(np.nan))]  # NaN sorts last
        last = np.flatnonzero(ordered[1:] != ordered[:-1])  # of each distinct value but the top
        if len(last) >= MISSING:
            quantile_ranks = (np.arange(1, MISSING) * len(ordered) + MISSING - 1) // MISSING
            places = last.searchsorted(quantile_ranks)
            last = np.unique(last[places.clip(max=len(last) - 1)])
        below = ordered[last].astype(np.float64)
        above = ordered[last + 1].astype(np.float64)
        middle = below / 2 + above / 2
        padded[index, : len(last)] = np.where(middle < above, middle, below)
        limits.append(padded[index, : len(last) + 1])
    bins = np.empty((X.shape[1], len(X)), np.uint8)
    fill_bins(X, padded, bins)
    return bins, limits


class Cut(NamedTuple):
    """A test of one binned feature."""

    feature: int  # LEAF if no test could split the rows
    last_bin: int  # of those that go left
    missing_left: bool

    def goes_left(self, feature_bins: Any) -> Any:
        if self.missing_left:
            return (feature_bins <= self.last_bin) | (feature_bins == MISSING)
        return feature_bins <= self.last_bin

    def partition(self, bins: Any, rows: Indices) -> tuple[Indices, Indices]:
        """Return those of the rows that go left, and those that go right."""
        left = self.goes_left(bins[self.feature].take(rows))
        return rows.compress(left), rows.compress(~left)

    def to_node(self, bin_limits: list[Floats], children: tuple[int, int]) -> Node:
        threshold = bin_limits[self.feature][self.last_bin]
        return Node(self.feature, threshold, self.missing_left, children)
