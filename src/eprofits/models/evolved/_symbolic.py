"""Symbolic regression on profit (Aliaga, Vairetti and Maldonado, 2026)."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from eprofits._arrays import Floats
from eprofits._docstrings import documented
from eprofits._validation import number, one_of, whole_number
from eprofits.diagnostics import InputError
from eprofits.metrics import EmpiricalMaxProfit, Objective
from eprofits.metrics._smooth_losses import logistic_loss
from eprofits.models._base import Model, in_threads, standardised
from eprofits.models._glossary import MODEL_TERMS, SEARCH_TERMS
from eprofits.models._optimizers import Record, generations
from eprofits.models.evolved._formulas import (
    FUNCTIONS,
    Breeder,
    Formula,
    compute,
    features_of,
    written,
)
from eprofits.models.evolved._tree import node_price


def _sums(features: Any, gain: Floats, most: int, intercept: bool) -> Iterator[Formula]:
    """Ever longer weighted sums: forward selection for a cost-weighted logistic regression."""
    chosen: list[int] = []
    weights, margin = np.zeros(1), np.zeros(len(gain))
    design = np.ones((1, len(gain)))
    for _ in range(min(most, len(features)) + 1):
        for _ in range(4):
            _, gradient, curvature = logistic_loss(gain, margin)
            hessian = (design * curvature) @ design.T + np.eye(len(design))
            weights = weights - np.linalg.solve(hessian, design @ gradient + weights)
            margin = weights @ design
        if chosen:
            # A ranking needs neither the constant nor the first weight's size.
            slopes = weights[1:] if intercept else weights[1:] / abs(weights[1] or 1)
            terms: list[Formula] = [
                ("mul", float(w), at) for w, at in zip(slopes, chosen, strict=True)
            ]
            terms += [(float(weights[0]),)] if intercept else []
            terms[0] = (chosen[0],) if slopes[0] == 1 else terms[0]
            yield ("add",) * (len(terms) - 1) + tuple(token for term in terms for token in term)
        pulls = np.abs(features @ logistic_loss(gain, margin)[1].astype(features.dtype))
        pulls[chosen] = -1
        chosen.append(int(pulls.argmax()))
        design, weights = np.vstack([design, features[chosen[-1]]]), np.append(weights, 0)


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
        names = self._names(feature_names)
        legend = [
            f"z({names[at]}) = ({names[at]} - {self._mean[at]:.7g}) / {self._spread[at]:.7g}"
            for at in features_of(self._formula)
        ]
        rule = f"target if {written(self._formula, names)} > {self.threshold_:.6g}"
        return "\n".join([rule, *legend]).replace("+ -", "- ").replace("- -", "+ ")

    def __str__(self) -> str:
        return self.export_text() if hasattr(self, "threshold_") else repr(self)

    def _fit(self, X: Any, objective: Objective) -> None:
        functions = [one_of("function_set", name, FUNCTIONS) for name in self.function_set]
        if not functions:
            raise InputError("`function_set=` is empty. Name at least one function.")
        scaled, self._mean, self._spread = standardised(X, objective.weights)
        features, gain = np.ascontiguousarray(scaled.T), objective.counted_gain
        longest = whole_number("max_length", self.max_length, 1, 500)
        price = node_price("parsimony_coefficient", self.parsimony_coefficient, gain)
        size = whole_number("population_size", self.population_size, 2)
        rivals = whole_number("tournament_size", self.tournament_size, 1)
        crossing = number("crossover_rate", self.crossover_rate, 0, 1)
        breeder = Breeder(functions, len(features), rng := self._rng())

        def judge(formula: Formula) -> float:
            if len(formula) > longest:
                return np.inf
            loss = objective.relative_loss(compute(formula, features, len(X)).astype(np.float64))
            # Rounded, so that the currency's last digits do not settle a draw.
            return round(loss + price * len(formula), 10)

        population: list[Formula] = [(0,)]
        if {"add", "mul"} <= set(functions):
            relative: Any = np.round(gain / (np.abs(gain).mean() or 1), 9)
            population += _sums(features, relative, (longest + 3) // 4, objective.probabilities)
        population += [tuple(breeder.random(1 + at % 3)) for at in range(size - len(population))]
        known: dict[str, float] = {}  # by repr, which tells feature 1 from the constant 1.0
        record = Record(self.patience, self.tolerance)
        for _ in generations(self, self.max_time):
            distinct = {repr(each): each for each in population}
            new = [key for key in distinct if key not in known]
            losses = in_threads(judge, [distinct[key] for key in new], self.n_jobs)
            known.update(zip(new, losses, strict=True))
            ranked = [distinct[key] for key in sorted(distinct, key=known.__getitem__)]
            if record.add(ranked[0], known[repr(ranked[0])]):
                break
            parents = rng.integers(len(ranked), size=(rivals, size, 2)).min(axis=0)
            population = ranked[: size // 10 + 1]
            population += [
                breeder.child(ranked[a], ranked[b], crossing) for a, b in parents[len(population) :]
            ]
        self._formula: Formula = record.best

    def _margin(self, X: Any) -> Floats:
        used = features_of(self._formula)
        features = {at: (X[:, at] - self._mean[at]) / self._spread[at] for at in used}
        return np.asarray(compute(self._formula, features, len(X)), np.float64)
