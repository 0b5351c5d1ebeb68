"""A tree evolved as a whole, so that it need not be greedy."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from eprofits._arrays import Floats, Indices
from eprofits._docstrings import documented
from eprofits._validation import number, whole_number
from eprofits.diagnostics import InputError
from eprofits.metrics import EmpiricalMaxProfit, Objective
from eprofits.models._base import in_threads
from eprofits.models._glossary import MODEL_TERMS, SEARCH_TERMS, TREE_TERMS
from eprofits.models._optimizers import Record, generations
from eprofits.models.trees._codes import LEAF
from eprofits.models.trees._nodes import Nodes, binned, log_ratio, row_stakes
from eprofits.models.trees._tree import Tree, goes_left, how_many, noise

_CHANGES = ("crossover", "grow", "prune", "mutate_split", "mutate_value")
_NODE_PRICE = 0.05  # standard errors of the mean gain
_REMEMBERED = 50_000  # nodes


def node_price(name: str, price: float | str, gain: Floats) -> float:
    return _NODE_PRICE * noise(gain) if price == "auto" else number(name, price, 0)


class Split(NamedTuple):
    feature: int
    at: int
    missing_left: bool
    left: "Split | None" = None  # None is a leaf
    right: "Split | None" = None


Path: TypeAlias = tuple[bool, ...]  # the turns from the root; True is left
Route: TypeAlias = tuple[tuple[int, int, bool, bool], ...]  # each split on the way, and the turn


def _walk(tree: Split | None, path: Path = ()) -> Iterator[tuple[Path, Split | None]]:
    yield path, tree
    if tree:
        yield from _walk(tree.left, (*path, True))
        yield from _walk(tree.right, (*path, False))


def _grafted(tree: Any, path: Path, branch: Split | None) -> Any:
    if not path:
        return branch
    side = "left" if path[0] else "right"
    return tree._replace(**{side: _grafted(getattr(tree, side), path[1:], branch)})


@dataclass(frozen=True)
class _Garden:
    """The binned training rows and the limits on a tree, with the steps of the search."""

    bins: Any
    sizes: list[int]  # each feature's number of bins
    stakes: Floats
    objective: Objective
    price: float
    max_depth: int
    least_split: int
    least_leaf: int
    rng: np.random.Generator
    _totals: dict[Route, tuple[float, float, int]] = field(default_factory=dict)

    def rows(self, route: Route) -> Indices:
        # A mask reads each feature straight through, where row numbers would jump about in it.
        here = np.ones(len(self.stakes), np.bool_)
        for feature, at, missing_left, left in route:
            side = goes_left(self.bins[feature], at, missing_left)
            here &= side if left else ~side
        return here.nonzero()[0]

    def sides(self, split: Split, rows: Indices) -> tuple[Indices, Indices]:
        left = goes_left(self.bins[split.feature].take(rows), split.at, split.missing_left)
        return rows.compress(left), rows.compress(~left)

    def leaves(self, split: Split | None, rows: Indices | None = None) -> Iterator[Indices]:
        """The rows of each leaf, from left to right."""
        rows = np.arange(len(self.stakes)) if rows is None else rows
        if split is None:
            yield rows
            return
        for branch, own in zip((split.left, split.right), self.sides(split, rows), strict=True):
            yield from self.leaves(branch, own)

    def totals(self, route: Route) -> tuple[float, float, int]:
        """What targeting a node's rows loses and gains, and their number."""
        from eprofits.models.trees._kernels import total_stakes

        # A changed tree shares most of its nodes with trees that were judged before.
        if (found := self._totals.get(route)) is None:
            if len(self._totals) > _REMEMBERED:
                self._totals.clear()
            rows = self.rows(route)
            found = self._totals[route] = *total_stakes(self.stakes, rows), len(rows)
        return found

    def judge(self, tree: Split | None) -> tuple[float, Split | None]:
        """Cut off the splits that break a limit. Return the fitness of the rest, and the rest."""
        leaves: list[Route] = []

        def trimmed(split: Split | None, route: Route) -> Split | None:
            if split and len(route) < self.max_depth and self.totals(route)[2] >= self.least_split:
                left, right = ((*route, (*split[:3], side)) for side in (True, False))
                if min(self.totals(left)[2], self.totals(right)[2]) >= self.least_leaf:
                    below = trimmed(split.left, left)
                    return split._replace(left=below, right=trimmed(split.right, right))
            leaves.append(route)
            return None

        tree = trimmed(tree, ())
        totals = np.array([self.totals(each)[:2] for each in leaves])
        margin, gain = log_ratio(totals), totals[:, 1] - totals[:, 0]
        loss = self.objective.relative_loss_of_groups(margin, gain, self.leaves(tree))
        # Rounded, so that the currency's last digits do not settle a draw.
        return round(loss + self.price * (2 * len(leaves) - 1), 10), tree

    def greedy(self, rows: Indices, depth: int, share: float, exact: bool = False) -> Split | None:
        """Grow the best splits, each among a random share of the features."""
        from eprofits.models.trees._kernels import best_split

        if not depth or len(rows) < self.least_split:
            return None
        count = len(self.sizes)
        features = self.rng.choice(count, int(np.ceil(share * count)), replace=False)
        everywhere = np.full(len(features), -1.0)
        _, *found = best_split(
            self.bins, rows, self.stakes, features, self.least_leaf, everywhere, exact
        )
        if found[0] == LEAF:
            return None
        split: Split = Split(*found)  # type: ignore[arg-type]
        if depth == 1:
            return split
        left, right = (self.greedy(each, depth - 1, share) for each in self.sides(split, rows))
        return split._replace(left=left, right=right)

    def changed(self, tree: Any, change: str, other: Split | None) -> Split | None:
        rng = self.rng
        places = [each for each in _walk(tree) if bool(each[1]) != (change == "grow")]
        if change == "crossover" or not places:
            places = list(_walk(tree))
        path, branch = places[rng.integers(len(places))]
        if change == "crossover":
            branches = list(_walk(other))
            branch = branches[rng.integers(len(branches))][1]
        elif branch and change == "prune":
            branch = (None, branch.left, branch.right)[rng.integers(3)]
        elif branch and change == "mutate_value":
            size = self.sizes[branch.feature]
            step = rng.choice([-1, 1]) * (1 + int(rng.exponential(size / 20)))
            branch = branch._replace(at=int(np.clip(branch.at + step, 0, size - 1)))
        else:
            route, above = list[Any](), tree
            for left in path:
                route.append((*above[:3], left))
                above = above.left if left else above.right
            new = self.greedy(self.rows(tuple(route)), 1, 0.2, exact=bool(rng.integers(2)))
            branch = new._replace(left=branch.left, right=branch.right) if new and branch else new
        return _grafted(tree, path, branch)  # type: ignore[no-any-return]


@documented(MODEL_TERMS, TREE_TERMS, SEARCH_TERMS)
class ProfTreeClassifier(Tree):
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
        rates = np.array(
            [number(f"{each}_rate", getattr(self, f"{each}_rate"), 0) for each in _CHANGES]
        )
        if not rates.any():
            raise InputError(
                "Every rate is zero, so the search could never change a tree. Set at least one "
                "of them, such as `grow_rate=`, above zero."
            )
        (bins, edges), gain, rng = binned(X), objective.counted_gain, self._rng()
        garden = _Garden(
            bins,
            [len(each) for each in edges],
            row_stakes(gain),
            objective,
            node_price("alpha", self.alpha, gain),
            whole_number("max_depth", self.max_depth, 1, 100),
            how_many("min_samples_split", self.min_samples_split, len(X)),
            how_many("min_samples_leaf", self.min_samples_leaf, len(X)),
            rng,
        )
        size, rows = whole_number("population_size", self.population_size, 1), np.arange(len(X))
        seeds = [garden.greedy(rows, 2 + at % 3, 1 if at < 3 else 0.3) for at in range(size)]
        population = list(in_threads(garden.judge, seeds, self.n_jobs))
        record = Record(self.patience, self.tolerance)
        for _ in generations(self):
            changes = rng.choice(_CHANGES, size, p=rates / rates.sum())
            children = [
                garden.changed(tree, change, population[other][1])
                for (_, tree), change, other in zip(
                    population, changes, rng.permutation(size), strict=True
                )
            ]
            for at, child in enumerate(in_threads(garden.judge, children, self.n_jobs)):
                population[at] = child if child[0] <= population[at][0] else population[at]
            fitness, best = min(population, key=lambda each: each[0])
            if record.add(best, fitness):
                break
        place = {path: at for at, (path, _) in enumerate(_walk(best))}
        nodes: list[tuple[Any, ...]] = [(LEAF, np.nan, False, (0, 0))] * len(place)
        for path, split in _walk(best):
            if split:
                limit = edges[split.feature][split.at]
                below = place[*path, True], place[*path, False]
                nodes[place[path]] = split.feature, limit, split.missing_left, below
        self._nodes = Nodes.of(list(zip(*nodes, strict=True)), X, garden.stakes)
