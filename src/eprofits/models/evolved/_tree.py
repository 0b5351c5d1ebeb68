"""A tree evolved as a whole, so that it need not be greedy."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from eprofits._arrays import Floats, Indices
from eprofits._docstrings import documented
from eprofits._threads import map_in_threads
from eprofits._validation import number, whole_number
from eprofits.diagnostics import InputError
from eprofits.metrics import EmpiricalMaxProfit, Objective
from eprofits.models._parameter_docs import MODEL_TERMS, SEARCH_TERMS, TREE_TERMS
from eprofits.models._search import EarlyStopping, generations
from eprofits.models.trees._constants import LEAF
from eprofits.models.trees._nodes import (
    Cut,
    Node,
    Nodes,
    bin_features,
    log_ratio,
    row_stakes,
)
from eprofits.models.trees._tree import (
    TreeModel,
    gain_noise,
    resolve_count,
)

_CHANGES = ("crossover", "grow", "prune", "mutate_split", "mutate_value")
_NODE_PRICE = 0.05  # standard errors of the mean gain
_REMEMBERED = 50_000  # nodes


def node_price(name: str, price: float | str, gain: Floats) -> float:
    """What each node of a tree or a formula adds to its loss."""
    return _NODE_PRICE * gain_noise(gain) if price == "auto" else number(name, price, 0)


class Branch(NamedTuple):
    """A cut and what lies below it. None in the place of a branch is a leaf."""

    cut: Cut
    left: "Branch | None" = None
    right: "Branch | None" = None


class _ScoredTree(NamedTuple):
    loss: float  # with the price of its nodes
    tree: Branch | None


class _NodeTotals(NamedTuple):
    """What targeting a node's rows loses and gains, and their number."""

    lost: float
    gained: float
    rows: int


Turns: TypeAlias = tuple[bool, ...]  # from the root; True is left
Route: TypeAlias = tuple[tuple[Cut, bool], ...]  # each cut on the way, and the turn


def _walk(tree: Branch | None, turns: Turns = ()) -> Iterator[tuple[Turns, Branch | None]]:
    """Yield every node, each before those below it, with the way there."""
    yield turns, tree
    if tree:
        yield from _walk(tree.left, (*turns, True))
        yield from _walk(tree.right, (*turns, False))


def _graft(tree: Any, turns: Turns, branch: Branch | None) -> Branch | None:
    """Return the tree with this branch in the place that the turns lead to."""
    if not turns:
        return branch
    if turns[0]:
        return Branch(tree.cut, _graft(tree.left, turns[1:], branch), tree.right)
    return Branch(tree.cut, tree.left, _graft(tree.right, turns[1:], branch))


def _route_along(tree: Any, turns: Turns) -> Route:
    route = []
    for left in turns:
        route.append((tree.cut, left))
        tree = tree.left if left else tree.right
    return tuple(route)


def _list_nodes(tree: Branch | None, bin_limits: list[Floats]) -> list[Node]:
    numbers = {turns: index for index, (turns, _) in enumerate(_walk(tree))}
    nodes = []
    for turns, branch in _walk(tree):
        if branch:
            children = numbers[*turns, True], numbers[*turns, False]
            nodes.append(branch.cut.to_node(bin_limits, children))
        else:
            nodes.append(Node())
    return nodes


@dataclass(frozen=True)
class _TreeSearch:
    """The binned training rows and the limits on a tree, with the steps of the search."""

    bins: Any
    bin_counts: list[int]  # of each feature
    stakes: Floats
    objective: Objective
    node_price: float
    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    rng: np.random.Generator
    _totals: dict[Route, _NodeTotals] = field(default_factory=dict)

    def rows_at(self, route: Route) -> Indices:
        # A mask reads each feature straight through, where row numbers would jump about in it.
        here = np.ones(len(self.stakes), np.bool_)
        for cut, left in route:
            goes_left = cut.goes_left(self.bins[cut.feature])
            here &= goes_left if left else ~goes_left
        return here.nonzero()[0]

    def leaf_rows(self, branch: Branch | None, rows: Indices | None = None) -> Iterator[Indices]:
        """The rows of each leaf, from left to right."""
        if rows is None:
            rows = np.arange(len(self.stakes))
        if branch is None:
            yield rows
            return
        left_rows, right_rows = branch.cut.partition(self.bins, rows)
        yield from self.leaf_rows(branch.left, left_rows)
        yield from self.leaf_rows(branch.right, right_rows)

    def totals_at(self, route: Route) -> _NodeTotals:
        # A changed tree shares most of its nodes with trees that were scored before.
        totals = self._totals.get(route)
        if totals is None:
            from eprofits.models.trees._kernels import total_stakes

            if len(self._totals) > _REMEMBERED:
                self._totals.clear()
            rows = self.rows_at(route)
            lost, gained = total_stakes(self.stakes, rows)
            totals = _NodeTotals(lost, gained, len(rows))
            self._totals[route] = totals
        return totals

    def score(self, tree: Branch | None) -> _ScoredTree:
        """Cut off the splits that break a limit, and score the rest."""
        leaves: list[Route] = []

        def trim(branch: Branch | None, route: Route) -> Branch | None:
            if branch and self._may_split(route):
                left = (*route, (branch.cut, True))
                right = (*route, (branch.cut, False))
                smaller_side = min(self.totals_at(left).rows, self.totals_at(right).rows)
                if smaller_side >= self.min_samples_leaf:
                    return Branch(branch.cut, trim(branch.left, left), trim(branch.right, right))
            leaves.append(route)
            return None

        tree = trim(tree, ())
        stakes = np.array([self.totals_at(route)[:2] for route in leaves])
        lost, gained = stakes.T
        loss = self.objective.relative_loss_of_groups(
            log_ratio(stakes), gained - lost, self.leaf_rows(tree)
        )
        nodes = 2 * len(leaves) - 1
        # Rounded, so that the currency's last digits do not settle a draw.
        return _ScoredTree(round(loss + self.node_price * nodes, 10), tree)

    def _may_split(self, route: Route) -> bool:
        return len(route) < self.max_depth and self.totals_at(route).rows >= self.min_samples_split

    def grow_greedily(
        self, rows: Indices, depth: int, feature_share: float, exact: bool = False
    ) -> Branch | None:
        """Grow the best splits, each among a random share of the features."""
        from eprofits.models.trees._kernels import best_split

        if not depth or len(rows) < self.min_samples_split:
            return None
        count = len(self.bin_counts)
        features = self.rng.choice(count, int(np.ceil(feature_share * count)), replace=False)
        everywhere = np.full(len(features), -1.0)
        _, feature, last_bin, missing_left = best_split(
            self.bins, rows, self.stakes, features, self.min_samples_leaf, everywhere, exact
        )
        if feature == LEAF:
            return None
        cut = Cut(feature, last_bin, missing_left)
        if depth == 1:
            return Branch(cut)
        left_rows, right_rows = cut.partition(self.bins, rows)
        left = self.grow_greedily(left_rows, depth - 1, feature_share)
        right = self.grow_greedily(right_rows, depth - 1, feature_share)
        return Branch(cut, left, right)

    def vary(self, tree: Branch | None, change: str, partner: Branch | None) -> Branch | None:
        """Make one change, at a random place. Only a crossover uses the partner."""
        rng = self.rng
        turns, branch = self._pick_place(tree, change)
        if change == "crossover":
            _, branch = self._pick_place(partner, change)
        elif branch and change == "prune":
            replacements = (None, branch.left, branch.right)
            branch = replacements[rng.integers(3)]
        elif branch and change == "mutate_value":
            branch = branch._replace(cut=self._move_cut(branch.cut))
        else:  # grow a leaf, or give a branch a new cut
            rows = self.rows_at(_route_along(tree, turns))
            exact = bool(rng.integers(2))
            stump = self.grow_greedily(rows, depth=1, feature_share=0.2, exact=exact)
            branch = branch._replace(cut=stump.cut) if stump and branch else stump
        return _graft(tree, turns, branch)

    def _pick_place(self, tree: Branch | None, change: str) -> tuple[Turns, Branch | None]:
        """Any node for a crossover, a leaf to grow, and otherwise a branch if there is one."""
        places = list(_walk(tree))
        if change == "grow":
            places = [(turns, branch) for turns, branch in places if branch is None]
        elif change != "crossover" and tree:
            places = [(turns, branch) for turns, branch in places if branch]
        return places[self.rng.integers(len(places))]

    def _move_cut(self, cut: Cut) -> Cut:
        bin_count = self.bin_counts[cut.feature]
        direction = self.rng.choice([-1, 1])
        distance = 1 + int(self.rng.exponential(bin_count / 20))
        last_bin = np.clip(cut.last_bin + direction * distance, 0, bin_count - 1)
        return cut._replace(last_bin=int(last_bin))


@documented(MODEL_TERMS, TREE_TERMS, SEARCH_TERMS)
class ProfTreeClassifier(TreeModel):
    """A decision tree that a genetic search improves as a whole, on any metric.

    The search starts from ordinary greedy trees. In each generation every tree is changed once, and
    the change is kept unless it makes the tree worse. The five rates say how often each kind of
    change is tried, relative to the others. Printing the fitted model shows its rules.

    Parameters
    ----------
    alpha
        The penalty for each node of the tree, as a share of the average money at stake per row. A
        larger value gives a smaller tree. ``"auto"`` is larger when the gains are noisier.
    max_depth
        The greatest number of splits between the root and a leaf, from 1 to 100.
    crossover_rate
        How often a branch is replaced with one from another tree.
    grow_rate
        How often a leaf is split in two.
    prune_rate
        How often a split is removed.
    mutate_split_rate
        How often a split is replaced with a newly chosen one, which may use another feature.
    mutate_value_rate
        How often a split's cut point is moved.

    Examples
    --------
    >>> from eprofits.models import ProfTreeClassifier
    >>> complaints = [[0]] * 60 + [[3]] * 40
    >>> churned = [0] * 88 + [1] * 12  # 30% of the customers who complained
    >>> model = ProfTreeClassifier(population_size=5, patience=3)
    >>> model = model.fit(complaints, churned, fn_cost=100, fp_cost=20)
    >>> model.predict([[0], [3]]).tolist()
    [0, 1]
    """

    _strategy = EmpiricalMaxProfit()

    def __init__(
        self,
        *,
        loss: Any = None,
        alpha: float | str = "auto",
        max_depth: int = 6,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 0.01,
        population_size: int = 30,
        crossover_rate: float = 0.2,
        grow_rate: float = 0.2,
        prune_rate: float = 0.2,
        mutate_split_rate: float = 0.2,
        mutate_value_rate: float = 0.2,
        max_iter: int = 1000,
        patience: int = 20,
        tolerance: float = 5e-4,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.alpha = alpha
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.population_size = population_size
        self.crossover_rate = crossover_rate
        self.grow_rate = grow_rate
        self.prune_rate = prune_rate
        self.mutate_split_rate = mutate_split_rate
        self.mutate_value_rate = mutate_value_rate
        self.max_iter = max_iter
        self.patience = patience
        self.tolerance = tolerance
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _fit(self, X: Any, objective: Objective) -> None:
        chances = self._change_chances()
        bins, bin_limits = bin_features(X)
        gain = objective.counted_gain
        rng = self._rng()
        search = _TreeSearch(
            bins=bins,
            bin_counts=[len(limits) for limits in bin_limits],
            stakes=row_stakes(gain),
            objective=objective,
            node_price=node_price("alpha", self.alpha, gain),
            max_depth=whole_number("max_depth", self.max_depth, 1, 100),
            min_samples_split=resolve_count("min_samples_split", self.min_samples_split, len(X)),
            min_samples_leaf=resolve_count("min_samples_leaf", self.min_samples_leaf, len(X)),
            rng=rng,
        )
        size = whole_number("population_size", self.population_size, 1)
        rows = np.arange(len(X))
        first_trees = []
        for index in range(size):
            # Depths of 2 to 4 take turns, and the first tree of each sees every feature.
            feature_share = 1 if index < 3 else 0.3
            first_trees.append(search.grow_greedily(rows, 2 + index % 3, feature_share))
        population = list(map_in_threads(search.score, first_trees, self.n_jobs))
        stopping = EarlyStopping(self.patience, self.tolerance)
        for _ in generations(self):
            changes = rng.choice(_CHANGES, size, p=chances)
            partners = rng.permutation(size)
            children = [
                search.vary(parent.tree, change, population[partner].tree)
                for parent, change, partner in zip(population, changes, partners, strict=True)
            ]
            for index, child in enumerate(map_in_threads(search.score, children, self.n_jobs)):
                if child.loss <= population[index].loss:
                    population[index] = child
            best = min(population, key=lambda scored: scored.loss)
            stopping.observe(best.tree, best.loss)
            if stopping.stalled:
                break
        self._nodes = Nodes.from_list(_list_nodes(best.tree, bin_limits), X, search.stakes)

    def _change_chances(self) -> Floats:
        names = [f"{change}_rate" for change in _CHANGES]
        rates = np.array([number(name, getattr(self, name), 0) for name in names])
        if not rates.any():
            raise InputError(
                "Every rate is zero, so the search could never change a tree.",
                code="nothing-to-search",
                hint="Set at least one of them, such as `grow_rate=`, above zero.",
            )
        return np.asarray(rates / rates.sum())
