"""Symbolic regression on profit (Aliaga, Vairetti and Maldonado, 2026)."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from eprofits._arrays import Floats
from eprofits._docstrings import documented
from eprofits._threads import map_in_threads
from eprofits._validation import number, one_of, whole_number
from eprofits.diagnostics import InputError
from eprofits.metrics import EmpiricalMaxProfit, Objective
from eprofits.metrics._smooth_losses import logistic_loss
from eprofits.models._base import Model, standardise
from eprofits.models._parameter_docs import MODEL_TERMS, SEARCH_TERMS
from eprofits.models._search import EarlyStopping, generations
from eprofits.models.evolved._formulas import (
    FUNCTIONS,
    Breeder,
    Formula,
    compute_formula,
    features_of,
    format_formula,
)
from eprofits.models.evolved._tree import node_price


def _forward_selection(
    features: Any, gain: Floats, most_terms: int, intercept: bool
) -> Iterator[Formula]:
    """Ever longer weighted sums: forward selection for a cost-weighted logistic regression."""
    chosen: list[int] = []
    weights = np.zeros(1)
    margin = np.zeros(len(gain))
    design = np.ones((1, len(gain)))
    for _ in range(min(most_terms, len(features)) + 1):
        for _ in range(4):  # Newton steps
            _, gradient, curvature = logistic_loss(gain, margin)
            hessian = (design * curvature) @ design.T + np.eye(len(design))
            weights = weights - np.linalg.solve(hessian, design @ gradient + weights)
            margin = weights @ design
        if chosen:
            yield _weighted_sum(chosen, weights, intercept)
        _, gradient, _ = logistic_loss(gain, margin)
        steepness = np.abs(features @ gradient.astype(features.dtype))
        steepness[chosen] = -1
        steepest = int(steepness.argmax())
        chosen.append(steepest)
        design = np.vstack([design, features[steepest]])
        weights = np.append(weights, 0)


def _weighted_sum(features: list[int], weights: Floats, intercept: bool) -> Formula:
    """Write a linear model, whose first weight is its constant, as a formula."""
    # A ranking needs neither the constant nor the first slope's size.
    slopes = weights[1:] if intercept else weights[1:] / abs(weights[1] or 1)
    terms: list[Formula] = [
        ("mul", float(slope), feature) for slope, feature in zip(slopes, features, strict=True)
    ]
    if slopes[0] == 1:
        terms[0] = (features[0],)
    if intercept:
        terms.append((float(weights[0]),))
    additions = ("add",) * (len(terms) - 1)
    return additions + tuple(chain.from_iterable(terms))


@documented(MODEL_TERMS, SEARCH_TERMS)
class ProfSRClassifier(Model):
    """A short scoring formula, found by a genetic search on any metric (symbolic regression).

    The search starts from random formulas and the best short weighted sums of the features.
    Printing the fitted model shows the formula.

    Parameters
    ----------
    function_set
        The operations that a formula may use, out of ``"add"``, ``"sub"``, ``"mul"``, ``"div"``,
        ``"exp"``, ``"log"`` and ``"sig"`` (the logistic function). By default it may use all. To
        keep results finite, ``"log"`` takes the absolute value, that value and any divisor count as
        at least 0.001 in size, and products, quotients and exponentials stay within a million.
    max_length
        The greatest number of operations, features and constants in a formula.
    parsimony_coefficient
        The penalty for each of those, as a share of the average money at stake per row. A larger
        value gives a shorter formula. ``"auto"`` is larger when the gains are noisier.
    tournament_size
        The number of formulas that compete to become each parent.
    crossover_rate
        The share of new formulas that take a part from a second parent. The others are mutated.
    max_time
        The number of seconds after which no new generation starts, or None for no limit. With a
        limit, the result depends on the speed of the machine.

    Examples
    --------
    >>> from eprofits.models import ProfSRClassifier
    >>> complaints = [[0]] * 60 + [[3]] * 40
    >>> churned = [0] * 88 + [1] * 12  # 30% of the customers who complained
    >>> model = ProfSRClassifier(population_size=20)
    >>> model = model.fit(complaints, churned, fn_cost=100, fp_cost=20)
    >>> model.predict([[0], [3]]).tolist()
    [0, 1]
    """

    _strategy = EmpiricalMaxProfit()
    max_time: float | None = None  # for stored models that lack the setting

    def __init__(
        self,
        *,
        loss: Any = None,
        function_set: Sequence[str] = tuple(FUNCTIONS),
        max_length: int = 40,
        parsimony_coefficient: float | str = "auto",
        population_size: int = 200,
        tournament_size: int = 7,
        crossover_rate: float = 0.4,
        max_iter: int = 200,
        patience: int = 5,
        tolerance: float = 1e-3,
        max_time: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.function_set = function_set
        self.max_length = max_length
        self.parsimony_coefficient = parsimony_coefficient
        self.population_size = population_size
        self.tournament_size = tournament_size
        self.crossover_rate = crossover_rate
        self.max_iter = max_iter
        self.patience = patience
        self.tolerance = tolerance
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @documented(MODEL_TERMS)
    def export_text(self, feature_names: Iterable[str] | None = None) -> str:
        """Return the rule for targeting a customer, and how each feature in it is standardised."""
        names = self._printable_names(feature_names)
        lines = [f"target if {format_formula(self._formula, names)} > {self.threshold_:.6g}"]
        for index in features_of(self._formula):
            name = names[index]
            lines.append(
                f"z({name}) = ({name} - {self._mean[index]:.7g}) / {self._spread[index]:.7g}"
            )
        return "\n".join(lines).replace("+ -", "- ").replace("- -", "+ ")

    def __str__(self) -> str:
        return self.export_text() if hasattr(self, "threshold_") else repr(self)

    def _fit(self, X: Any, objective: Objective) -> None:
        functions = [one_of("function_set", name, FUNCTIONS) for name in self.function_set]
        if not functions:
            raise InputError(
                "`function_set=` is empty.",
                code="nothing-to-search",
                hint="Name at least one function.",
            )
        scaled, self._mean, self._spread = standardise(X, objective.weights)
        features = np.ascontiguousarray(scaled.T)
        gain = objective.counted_gain
        max_length = whole_number("max_length", self.max_length, 1, 500)
        price = node_price("parsimony_coefficient", self.parsimony_coefficient, gain)
        size = whole_number("population_size", self.population_size, 2)
        tournament_size = whole_number("tournament_size", self.tournament_size, 1)
        crossover_rate = number("crossover_rate", self.crossover_rate, 0, 1)
        rng = self._rng()
        breeder = Breeder(functions=functions, feature_count=len(features), rng=rng)

        def penalised_loss(formula: Formula) -> float:
            if len(formula) > max_length:
                return np.inf
            margin = compute_formula(formula, features, len(X)).astype(np.float64)
            # Rounded, so that the currency's last digits do not settle a draw.
            return round(objective.relative_loss(margin) + price * len(formula), 10)

        population: list[Formula] = [(0,)]
        if "add" in functions and "mul" in functions:
            relative_gain: Any = np.round(gain / (np.abs(gain).mean() or 1), 9)
            most_terms = (max_length + 3) // 4  # a term takes four tokens, with its addition
            population += _forward_selection(
                features, relative_gain, most_terms, intercept=objective.probabilities
            )
        for index in range(size - len(population)):
            population.append(breeder.random_formula(depth=1 + index % 3))

        losses: dict[str, float] = {}  # by repr, which tells feature 1 from the constant 1.0
        stopping = EarlyStopping(self.patience, self.tolerance)
        for _ in generations(self, self.max_time):
            distinct = {repr(formula): formula for formula in population}
            unscored = {key: formula for key, formula in distinct.items() if key not in losses}
            new_losses = map_in_threads(penalised_loss, unscored.values(), self.n_jobs)
            losses.update(zip(unscored, new_losses, strict=True))
            ranked = [distinct[key] for key in sorted(distinct, key=lambda key: losses[key])]
            stopping.observe(ranked[0], losses[repr(ranked[0])])
            if stopping.stalled:
                break
            # In a ranked population, the lowest of the places drawn wins their tournament.
            parents = rng.integers(len(ranked), size=(tournament_size, size, 2)).min(axis=0)
            population = ranked[: size // 10 + 1]
            for parent, partner in parents[len(population) :]:
                population.append(breeder.child(ranked[parent], ranked[partner], crossover_rate))
        self._formula: Formula = stopping.best

    def _margin(self, X: Any) -> Floats:
        features = {
            index: (X[:, index] - self._mean[index]) / self._spread[index]
            for index in features_of(self._formula)
        }
        return np.asarray(compute_formula(self._formula, features, len(X)), np.float64)
