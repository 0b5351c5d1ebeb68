"""A binary tree as arrays, whichever way it was grown."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from eprofits._arrays import Bools, Floats, Indices
from eprofits.models.trees._codes import LEAF, MISSING


def log_ratio(stakes: Floats) -> Floats:
    """Return the log of what targeting gains over what it loses: positive where it pays."""
    floor = 1e-3 * stakes.sum(axis=1) + 1e-300
    return np.asarray(np.log((stakes[:, 1] + floor) / (stakes[:, 0] + floor)))


def row_stakes(gain: Floats) -> Floats:
    """For each row: what targeting it loses, what it gains, and 1 to count it."""
    return np.column_stack([(-gain).clip(0), gain.clip(0), np.ones(len(gain))])


@dataclass(frozen=True)
class Nodes:
    """The root is node 0, and children come after their parent."""

    feature: Indices  # LEAF for a leaf
    threshold: Floats  # values up to it go left
    missing_left: Bools
    children: Indices  # left and right
    totals: Floats  # of row_stakes

    @classmethod
    def of(cls, splits: list[Any], X: Any, stakes: Floats) -> Self:
        """Build from the first four fields, and total the rows that reach each node."""
        feature, threshold, missing_left, children = splits
        tree = cls(
            np.array(feature, np.intp),
            np.array(threshold, np.float64),
            np.array(missing_left, np.bool_),
            np.array(children, np.intp),
            np.empty(0),
        )
        leaves = tree.leaves(X)
        totals: Any = np.column_stack(
            [np.bincount(leaves, each, len(feature)) for each in stakes.T]
        )
        for node in np.flatnonzero(tree.feature != LEAF)[::-1].tolist():
            totals[node] = totals[tree.children[node, 0]] + totals[tree.children[node, 1]]
        return replace(tree, totals=totals)

    def leaves(self, X: Any) -> Indices:
        from eprofits.models.trees._kernels import descend

        return descend(X, self.feature, self.threshold, self.missing_left, self.children)

    def stakes(self, X: Any) -> Floats:
        """The mean loss and the mean gain in each row's leaf."""
        return np.asarray((self.totals[:, :2] / self.totals[:, 2:].clip(1))[self.leaves(X)])

    def importances(self, features: int) -> Floats:
        lost, gained = self.totals[:, :2].T
        impurity = lost * (gained / (lost + gained).clip(1e-300))
        inner = self.feature != LEAF
        falls = (impurity[inner] - impurity[self.children[inner]].sum(axis=1)).clip(0)
        total = np.bincount(self.feature[inner], falls, features)
        return np.asarray(total / (total.sum() or 1), np.float64)

    def pruned(self, price: float) -> Self:
        """The subtree with the least cost of wrong actions, when each leaf adds ``price``."""
        cost, feature = self.totals[:, :2].min(axis=1) + price, self.feature.copy()
        for node in np.flatnonzero(feature != LEAF)[::-1].tolist():
            if (below := cost[self.children[node]].sum()) < cost[node] * (1 - 1e-12):
                cost[node] = below
            else:
                feature[node] = LEAF
        kept = [0]
        for node in kept:
            kept.extend(self.children[node].tolist() if feature[node] != LEAF else ())
        place = np.zeros(len(feature), np.intp)
        place[kept] = np.arange(len(kept))
        whole = replace(self, feature=feature, children=place[self.children])
        return type(self)(*(getattr(whole, each.name)[kept] for each in fields(self)))

    def lines(
        self, names: list[str], acting: Bools, node: int = 0, depth: int = 0
    ) -> Iterator[str]:
        pad = "    " * depth
        if self.feature[node] == LEAF:
            lost, gained, rows = self.totals[node]
            mean = (gained - lost) / max(rows, 1)
            action = "target" if acting[node] else "leave"
            yield f"{pad}{action} ({rows:,.0f} rows, gain {mean:+,.4g} each)"
            return
        name, limit = names[self.feature[node]], self.threshold[node]
        test = f"<= {limit:.7g}" if np.isfinite(limit) else "is present"
        yield f"{pad}if {name} {test}{' or missing' * int(self.missing_left[node])}:"
        yield from self.lines(names, acting, self.children[node, 0], depth + 1)
        yield f"{pad}else:"
        yield from self.lines(names, acting, self.children[node, 1], depth + 1)


def binned(X: Any) -> tuple[NDArray[np.uint8], list[Floats]]:
    """Number each feature's values in up to 255 bins. Return them by feature, and their limits."""
    from eprofits.models.trees._kernels import fill_bins

    limits, padded = [], np.full((X.shape[1], MISSING + 1), np.inf)
    for index in range(X.shape[1]):
        ordered = np.sort(X[:, index])
        ordered = ordered[: ordered.searchsorted(ordered.dtype.type(np.nan))]
        last = np.flatnonzero(ordered[1:] != ordered[:-1])  # of each distinct value but the top
        if len(last) >= MISSING:
            places = last.searchsorted(-(np.arange(1, MISSING) * -len(ordered) // MISSING))
            last = np.unique(last[places.clip(max=len(last) - 1)])
        below, above = ordered[last].astype(np.float64), ordered[last + 1].astype(np.float64)
        middle = below / 2 + above / 2
        padded[index, : len(last)] = np.where(middle < above, middle, below)
        limits.append(padded[index, : len(last) + 1])
    fill_bins(X, padded, bins := np.empty(X.shape[::-1], np.uint8))
    return bins, limits
