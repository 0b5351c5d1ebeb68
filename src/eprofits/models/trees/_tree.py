"""Greedy trees that split on money (Correa Bahnsen, Aouada and Ottersten, 2015)."""

import heapq
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from eprofits._arrays import Floats, Indices
from eprofits._docstrings import documented
from eprofits._validation import number, one_of, whole_number
from eprofits.metrics import Objective
from eprofits.models._base import Model, draw_seed
from eprofits.models._glossary import MODEL_TERMS, TREE_TERMS
from eprofits.models.trees._codes import LEAF, MISSING
from eprofits.models.trees._nodes import Nodes, binned, log_ratio, row_stakes

_LEAF_PRICE = 0.07  # standard errors of the mean gain
_MANY_ROWS = 10_000


def how_many(name: str, value: Any, total: int) -> int:
    """Read a count, a share of the total, "sqrt", "log2", or None for all."""
    if value is None or isinstance(value, str):
        rule = one_of(name, value or "all", ("all", "sqrt", "log2"))
        return max(int({"all": total, "sqrt": np.sqrt(total), "log2": np.log2(total)}[rule]), 1)
    if isinstance(value, numbers.Integral):
        return whole_number(name, value, 1)
    return max(int(number(name, value, 0, 1) * total), 1)


def goes_left(bins: Any, at: int, missing_left: bool) -> Any:
    return (bins <= at) | (bins == MISSING) if missing_left else bins <= at


class Tree(Model):
    _allows_nan = True
    _nodes: Nodes

    @documented(MODEL_TERMS)
    def export_text(self, feature_names: Iterable[str] | None = None) -> str:
        """Return the fitted tree as nested rules, with what targeting a customer gains in each
        leaf.
        """
        names = self._names(feature_names)
        acting = log_ratio(self._nodes.totals[:, :2]) > self.threshold_
        return "\n".join(self._nodes.lines(names, acting))

    @documented(MODEL_TERMS)
    def apply(self, X: Any) -> Indices:
        """Return the number of the leaf that each customer falls in."""
        check_is_fitted(self, "threshold_")
        return self._nodes.leaves(self._matrix(X, reset=False))

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the fall in Gini impurity, with rows weighted by their stakes.

        A row's stake is the money that the right decision gains over the wrong one.
        """
        check_is_fitted(self, "threshold_")
        return self._nodes.importances(self.n_features_in_)

    def __str__(self) -> str:
        return self.export_text() if hasattr(self, "threshold_") else repr(self)

    def _matrix(self, X: Any, reset: bool) -> Any:
        # scikit-learn's trees split in single precision, so rows must descend in it too.
        with np.errstate(over="ignore"):
            return super()._matrix(X, reset).astype(np.float32, copy=False)

    def _margin(self, X: Any) -> Floats:
        return log_ratio(self._stakes(X))

    def _stakes(self, X: Any) -> Floats:
        return self._nodes.stakes(X)


@documented(MODEL_TERMS, TREE_TERMS)
class CSTreeClassifier(Tree):
    """A decision tree in which each leaf takes the action that earns more: target or leave.

    It is grown on what targeting each training row gains, so only the costs of the loss matter, and
    not its strategy. X may hold missing values. Printing the fitted model shows its rules.

    Parameters
    ----------
    splitter
        ``"best"`` tries every cut point of a feature, and ``"random"`` tries one at random.
        From 10,000 rows on, a Gini tree whose leaves must hold 0.4% of the rows or more tries up
        to 254 cut points for each feature, at its quantiles. A cost tree always does.

    Examples
    --------
    >>> from eprofits.models import CSTreeClassifier
    >>> complaints = [[0]] * 60 + [[3]] * 40
    >>> churned = [0] * 88 + [1] * 12  # 30% of the customers who complained
    >>> model = CSTreeClassifier().fit(complaints, churned, fn_cost=100, fp_cost=20)
    >>> print(model.export_text(["complaints"]))
    if complaints <= 1.5:
        leave (60 rows, gain -20 each)
    else:
        target (40 rows, gain +16 each)
    """

    def __init__(
        self,
        *,
        loss: Any = None,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = 7,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 0.01,
        max_features: int | float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float | None = None,
        ccp_alpha: float | str | None = "auto",
        random_state: Any = 0,
    ) -> None:
        self.loss = loss
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.random_state = random_state

    def _fit(self, X: Any, objective: Objective) -> None:
        one_of("criterion", self.criterion, ("gini", "entropy", "log_loss", "cost"))
        gain, money = objective.gain, objective.scale * len(X)
        fall = self.min_impurity_decrease
        limits = {
            "splitter": one_of("splitter", self.splitter, ("best", "random")),
            "min_samples_split": max(
                how_many("min_samples_split", self.min_samples_split, len(X)), 2
            ),
            "min_samples_leaf": how_many("min_samples_leaf", self.min_samples_leaf, len(X)),
            "max_features": min(
                how_many("max_features", self.max_features, X.shape[1]), X.shape[1]
            ),
            "min_impurity_decrease": 0
            if fall is None
            else number("min_impurity_decrease", fall, 0),
        }
        for name, least in (("max_depth", 1), ("max_leaf_nodes", 2)):
            value = getattr(self, name)
            limits[name] = value if value is None else whole_number(name, value, least)
        stakes = row_stakes(gain)
        if self.criterion == "cost" or not money:
            least_fall = (1e-12 if fall is None else fall - 1e-12) * money
            splits = _grow_on_bins(X, stakes, limits, least_fall, self._rng(), exact=True)
        elif self.criterion == "gini" and _bins_will_do(len(X), limits):
            least_fall = (limits["min_impurity_decrease"] - 1e-12) * money
            splits = _grow_on_bins(X, stakes, limits, least_fall, self._rng(), exact=False)
        else:
            splits = self._grow_on_weights(X, gain / objective.scale, limits)
        self._nodes = Nodes.of(splits, X, stakes)
        if self.ccp_alpha == "auto":
            self._nodes = self._nodes.pruned(noise(gain) * money * _LEAF_PRICE)
        elif self.ccp_alpha is not None:
            self._nodes = self._nodes.pruned(number("ccp_alpha", self.ccp_alpha, 0) * money)

    def _grow_on_weights(self, X: Any, gain: Floats, limits: dict[str, Any]) -> list[Any]:
        grower = DecisionTreeClassifier(
            criterion=self.criterion, random_state=draw_seed(self.random_state), **limits
        )
        # On a binary grid sums are exact, so the currency's rounding cannot break a tie.
        weights = np.round(np.abs(gain) * 2**20) / 2**20
        tree = grower.fit(X, gain > 0, sample_weight=weights).tree_
        inner = tree.children_left >= 0
        # Say where missing values go only for features that had some.
        gaps = inner & tree.missing_go_to_left.astype(bool)
        gaps[gaps] = np.isnan(X[:, tree.feature[gaps]]).any(axis=0) if np.isnan(X.sum()) else False
        children = np.column_stack([tree.children_left, tree.children_right])
        return [np.where(inner, tree.feature, LEAF), tree.threshold, gaps, children]

    def _best_cut(self, X: Any, objective: Objective) -> float:
        return 0.0


def noise(gain: Floats) -> float:
    """Return the standard error of the mean gain, as a share of the mean absolute gain."""
    size = np.abs(gain).sum()
    return float(np.linalg.norm(gain / size)) if size else 0.0


def _bins_will_do(rows: int, limits: dict[str, Any]) -> bool:
    """Whether sorting at every node would be slow, and no leaf may be smaller than a bin anyway."""
    coarse = limits["min_samples_leaf"] * MISSING >= rows
    return bool(rows >= _MANY_ROWS and coarse and limits["splitter"] == "best")


def _grow_on_bins(
    X: Any,
    stakes: Floats,
    limits: dict[str, Any],
    least_fall: float,
    rng: np.random.Generator,
    exact: bool,
) -> list[Any]:
    """Always make the split that saves the most next, so that a cap on leaves keeps the best."""
    from eprofits.models.trees._kernels import best_split, total_stakes

    bins, edges = binned(X)
    nodes: list[tuple[Any, ...]] = []
    waiting: list[tuple[Any, ...]] = []

    least = limits["min_samples_leaf"]

    def search(rows: Indices, features: Indices) -> tuple[float, int, int, bool]:
        draws = rng.random(len(features)) - (limits["splitter"] == "best")
        return best_split(bins, rows, stakes, features, least, draws, exact)

    def add(rows: Indices, depth: int) -> int:
        nodes.append((LEAF, np.nan, False, (0, 0)))
        # A cost tree draws even for a node too small to split, so that a seed keeps its tree.
        enough = len(rows) >= max(limits["min_samples_split"], 0 if exact else 2 * least)
        if enough and depth != limits["max_depth"] and all(total_stakes(stakes, rows)):
            features = np.sort(rng.choice(X.shape[1], limits["max_features"], replace=False))
            fall, *split = search(rows, features)
            # As scikit-learn does, look further if none of these features can split the rows.
            if split[0] == LEAF and not exact:
                for other in rng.permutation(X.shape[1])[:, None]:
                    fall, *split = search(rows, other)
                    if split[0] != LEAF:
                        break
            if fall > least_fall:
                heapq.heappush(waiting, (-fall, len(nodes) - 1, split, rows, depth))
        return len(nodes) - 1

    add(np.arange(len(X)), 0)
    while waiting and (len(nodes) + 1) // 2 != limits["max_leaf_nodes"]:
        _, node, (feature, at, missing_left), rows, depth = heapq.heappop(waiting)
        left = goes_left(bins[feature].take(rows), at, missing_left)
        children = add(rows.compress(left), depth + 1), add(rows.compress(~left), depth + 1)
        nodes[node] = feature, edges[feature][at], missing_left, children
    return list(zip(*nodes, strict=True))
