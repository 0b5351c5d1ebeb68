"""Greedy trees that split on money (Correa Bahnsen, Aouada and Ottersten, 2015)."""

import heapq
import numbers
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from eprofits._arrays import Floats, Indices
from eprofits._docstrings import documented
from eprofits._validation import number, one_of, whole_number
from eprofits.metrics import Objective
from eprofits.models._base import Model, draw_seed
from eprofits.models._parameter_docs import MODEL_TERMS, TREE_TERMS
from eprofits.models.trees._constants import LEAF, MISSING
from eprofits.models.trees._nodes import (
    Cut,
    Node,
    Nodes,
    bin_features,
    log_ratio,
    row_stakes,
)

_LEAF_PRICE = 0.07  # standard errors of the mean gain
_MANY_ROWS = 10_000


def resolve_count(name: str, setting: Any, total: int) -> int:
    """Read a count, a share of the total, "sqrt", "log2", or None for all."""
    if setting is None or isinstance(setting, str):
        counts = {"all": total, "sqrt": np.sqrt(total), "log2": np.log2(total)}
        rule = one_of(name, setting or "all", tuple(counts))
        return max(int(counts[rule]), 1)
    if isinstance(setting, numbers.Integral):
        return whole_number(name, setting, 1)
    return max(int(number(name, setting, 0, 1) * total), 1)


def gain_noise(gain: Floats) -> float:
    """Return the standard error of the mean gain, as a share of the mean absolute gain."""
    size = np.abs(gain).sum()
    return float(np.linalg.norm(gain / size)) if size else 0.0


@dataclass(frozen=True)
class _GrowthLimits:
    """A tree's checked settings, with shares turned into counts, by scikit-learn's names."""

    splitter: str
    min_samples_split: int
    min_samples_leaf: int
    max_features: int
    min_impurity_decrease: float
    max_depth: int | None
    max_leaf_nodes: int | None


class TreeModel(Model):
    """A model that is one tree, however it was grown."""

    _allows_nan = True
    _nodes: Nodes

    @documented(MODEL_TERMS)
    def export_text(self, feature_names: Iterable[str] | None = None) -> str:
        """Return the fitted tree as nested rules, with what targeting a customer gains in each
        leaf.
        """
        names = self._printable_names(feature_names)
        targeted = log_ratio(self._nodes.totals[:, :2]) > self.threshold_
        return "\n".join(self._nodes.lines(names, targeted))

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
class CSTreeClassifier(TreeModel):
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
        limits = self._growth_limits(rows=len(X), features=X.shape[1])
        gain = objective.gain
        money = objective.scale * len(X)
        stakes = row_stakes(gain)
        least_fall = (limits.min_impurity_decrease - 1e-12) * money
        if self.criterion == "cost" or not money:
            if self.min_impurity_decrease is None:  # a split must save something
                least_fall = 1e-12 * money
            nodes = _grow_on_bins(X, stakes, limits, least_fall, self._rng(), exact=True)
        elif self.criterion == "gini" and _bins_will_do(len(X), limits):
            nodes = _grow_on_bins(X, stakes, limits, least_fall, self._rng(), exact=False)
        else:
            nodes = self._grow_on_weights(X, stakes, gain / objective.scale, limits)
        if self.ccp_alpha == "auto":
            nodes = nodes.prune(gain_noise(gain) * money * _LEAF_PRICE)
        elif self.ccp_alpha is not None:
            nodes = nodes.prune(number("ccp_alpha", self.ccp_alpha, 0) * money)
        self._nodes = nodes

    def _growth_limits(self, rows: int, features: int) -> _GrowthLimits:
        splitter = one_of("splitter", self.splitter, ("best", "random"))
        min_split = resolve_count("min_samples_split", self.min_samples_split, rows)
        min_leaf = resolve_count("min_samples_leaf", self.min_samples_leaf, rows)
        max_features = resolve_count("max_features", self.max_features, features)
        min_decrease = 0.0
        if self.min_impurity_decrease is not None:
            min_decrease = number("min_impurity_decrease", self.min_impurity_decrease, 0)
        return _GrowthLimits(
            splitter=splitter,
            min_samples_split=max(min_split, 2),
            min_samples_leaf=min_leaf,
            max_features=min(max_features, features),
            min_impurity_decrease=min_decrease,
            max_depth=_optional_limit("max_depth", self.max_depth, 1),
            max_leaf_nodes=_optional_limit("max_leaf_nodes", self.max_leaf_nodes, 2),
        )

    def _grow_on_weights(
        self, X: Any, stakes: Floats, relative_gain: Floats, limits: _GrowthLimits
    ) -> Nodes:
        """Let scikit-learn grow the tree, with each row weighted by its stake."""
        grower = DecisionTreeClassifier(
            criterion=self.criterion, random_state=draw_seed(self.random_state), **asdict(limits)
        )
        # On a binary grid sums are exact, so the currency's rounding cannot break a tie.
        weights = np.round(np.abs(relative_gain) * 2**20) / 2**20
        tree = grower.fit(X, relative_gain > 0, sample_weight=weights).tree_
        inner = tree.children_left >= 0
        # Say where missing values go only for features that had some.
        missing_left = inner & tree.missing_go_to_left.astype(bool)
        if np.isnan(X.sum()):
            missing_left[missing_left] = np.isnan(X[:, tree.feature[missing_left]]).any(axis=0)
        else:
            missing_left[:] = False
        return Nodes.from_arrays(
            X,
            stakes,
            feature=np.where(inner, tree.feature, LEAF),
            threshold=tree.threshold,
            missing_left=missing_left,
            children=np.column_stack([tree.children_left, tree.children_right]),
        )

    def _best_cut(self, X: Any, objective: Objective) -> float:
        return 0.0


def _optional_limit(name: str, limit: int | None, least: int) -> int | None:
    return None if limit is None else whole_number(name, limit, least)


def _bins_will_do(rows: int, limits: _GrowthLimits) -> bool:
    """Whether sorting at every node would be slow, and no leaf may be smaller than a bin anyway."""
    coarse = limits.min_samples_leaf * MISSING >= rows
    return rows >= _MANY_ROWS and coarse and limits.splitter == "best"


def _grow_on_bins(
    X: Any,
    stakes: Floats,
    limits: _GrowthLimits,
    least_fall: float,
    rng: np.random.Generator,
    exact: bool,
) -> Nodes:
    """Always make the split that saves the most next, so that a cap on leaves keeps the best."""
    from eprofits.models.trees._kernels import best_split, total_stakes

    bins, bin_limits = bin_features(X)
    nodes: list[Node] = []
    # A heap of the leaves that can be split: minus the fall, the node, its cut, rows and depth.
    waiting: list[tuple[float, int, Cut, Indices, int]] = []
    min_rows = limits.min_samples_split
    # A cost tree draws even for a node too small to split, so that a seed keeps its tree.
    if not exact:
        min_rows = max(min_rows, 2 * limits.min_samples_leaf)

    def best_cut_among(features: Indices, rows: Indices) -> tuple[float, Cut]:
        draws = rng.random(len(features))
        if limits.splitter == "best":
            draws -= 1  # a negative draw tries every cut point
        fall, feature, last_bin, missing_left = best_split(
            bins, rows, stakes, features, limits.min_samples_leaf, draws, exact
        )
        return fall, Cut(feature, last_bin, missing_left)

    def choose_cut(rows: Indices) -> tuple[float, Cut]:
        features = np.sort(rng.choice(X.shape[1], limits.max_features, replace=False))
        fall, cut = best_cut_among(features, rows)
        # As scikit-learn does, look further if none of these features can split the rows.
        if cut.feature == LEAF and not exact:
            for one_feature in rng.permutation(X.shape[1])[:, None]:
                fall, cut = best_cut_among(one_feature, rows)
                if cut.feature != LEAF:
                    break
        return fall, cut

    def add_leaf(rows: Indices, depth: int) -> int:
        node = len(nodes)
        nodes.append(Node())
        if len(rows) < min_rows or depth == limits.max_depth:
            return node
        lost, gained = total_stakes(stakes, rows)
        if lost and gained:  # or else one action is right for every row
            fall, cut = choose_cut(rows)
            if fall > least_fall:
                heapq.heappush(waiting, (-fall, node, cut, rows, depth))
        return node

    add_leaf(np.arange(len(X)), 0)
    leaves = 1
    while waiting and leaves != limits.max_leaf_nodes:
        _, node, cut, rows, depth = heapq.heappop(waiting)
        left_rows, right_rows = cut.partition(bins, rows)
        left = add_leaf(left_rows, depth + 1)
        right = add_leaf(right_rows, depth + 1)
        nodes[node] = cut.to_node(bin_limits, children=(left, right))
        leaves += 1
    return Nodes.from_list(nodes, X, stakes)
