"""Searches for a linear model's coefficients."""

import time
import warnings
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from scipy.optimize import Bounds, minimize
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from eprofits._arrays import Floats
from eprofits._docstrings import documented
from eprofits._validation import number, whole_number
from eprofits.metrics import Objective
from eprofits.models._base import in_threads, needs_derivatives, steps
from eprofits.models._glossary import SEARCH_TERMS

Schedule: TypeAlias = Callable[[int], float]


def not_converged(what: str, limit: int, setting: str = "`max_iter=`") -> None:
    message = (
        f"{what} was still improving after {limit:,} steps, when it had to stop, so the model may "
        f"earn less than it could. Raise {setting}."
    )
    warnings.warn(message, ConvergenceWarning, stacklevel=2)


def generations(model: Any, max_time: float | None = None) -> Iterator[int]:
    """Count a model's generations in ``n_iter_``, and warn if nothing stops them early."""
    most = whole_number("max_iter", model.max_iter, 1)
    end = np.inf if max_time is None else time.monotonic() + number("max_time", max_time, 0)
    for step in steps(most, "Generations", model.verbose):
        model.n_iter_ = step + 1
        yield step
        if time.monotonic() >= end:
            return
    not_converged(type(model).__name__, most)


@dataclass(frozen=True)
class Problem:
    """A penalised loss of coefficients on standardised features. The intercept comes last."""

    X: Any
    objective: Objective
    l1: float
    l2: float
    intercept: bool
    rng: np.random.Generator
    n_jobs: int | None = None
    verbose: bool = False

    def margins(self, weights: Floats) -> Floats:
        product = weights[..., :-1].astype(self.X.dtype) @ self.X.T
        return np.asarray(product + weights[..., -1:])

    def smooth(self, weights: Floats, alpha: float | None = None) -> tuple[float, Floats]:
        """Return the smoothed loss and its gradient, with the L2 penalty but not the L1 penalty."""
        objective, slopes = needs_derivatives(self.objective, "This optimizer"), weights[:-1]
        loss, rows, _ = objective.smooth_loss(self.margins(weights), alpha)
        rows = rows / (objective.scale * len(rows))
        gradient = rows.astype(self.X.dtype) @ self.X + self.l2 * slopes
        loss = loss / objective.scale + self.l2 * float(slopes @ slopes) / 2
        return loss, np.append(gradient, rows.sum() * self.intercept)

    def exact(self, population: Floats) -> Floats:
        """The metric itself with the whole penalty, for each row of coefficients."""
        slopes, losses = population[:, :-1], []
        for part in np.array_split(population, -(-len(population) * len(self.X) // 2**22)):
            losses += in_threads(self.objective.relative_loss, self.margins(part), self.n_jobs)
        penalties = (self.l1 * np.abs(slopes) + self.l2 * slopes**2 / 2).sum(axis=1)
        return np.asarray(penalties + losses)

    def take(self, rows: Any) -> Self:
        return replace(self, X=self.X[rows], objective=self.objective.take(rows))


class Optimizer(BaseEstimator):  # type: ignore[misc]
    max_iter: int
    tolerance: float

    def _minimize(self, problem: Problem, start: Floats) -> tuple[Floats, int]:
        """Return the best coefficients found, and the steps taken."""
        raise NotImplementedError


@documented()
class LBFGSBOptimizer(Optimizer):
    """Finds a logistic model's coefficients with L-BFGS-B, a fast method that uses the gradient.

    The loss must have derivatives: its strategy is Cost, LogCost, Savings or MaxProfit, or one of
    their opposites.

    Parameters
    ----------
    max_iter
        The greatest number of steps. A search that reaches it gives a warning.
    tolerance
        The search stops once no element of the gradient is larger than this.
    alpha_schedule
        Only for a MaxProfit loss: a function from the number of a stage (0, 1, ...) to ``alpha``,
        the steepness of the smoothed cut-off. Each stage starts where the last one ended, and the
        stage with the best exact profit is kept.
    n_stages
        The number of stages, if there is an ``alpha_schedule``.

    Examples
    --------
    >>> from eprofits.models import CSLogitClassifier, LBFGSBOptimizer
    >>> complaints = [[0]] * 60 + [[3]] * 40
    >>> churned = [0] * 88 + [1] * 12  # 30% of the customers who complained
    >>> model = CSLogitClassifier(optimizer=LBFGSBOptimizer(max_iter=200))
    >>> model = model.fit(complaints, churned, fn_cost=100, fp_cost=20)
    >>> model.predict([[0], [3]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        *,
        max_iter: int = 1000,
        tolerance: float = 3e-4,
        alpha_schedule: Schedule | None = None,
        n_stages: int = 5,
    ) -> None:
        self.max_iter = max_iter
        self.tolerance = tolerance
        self.alpha_schedule = alpha_schedule
        self.n_stages = n_stages

    def _minimize(self, problem: Problem, start: Floats) -> tuple[Floats, int]:
        stages, taken = [start], 0
        count = whole_number("n_stages", self.n_stages, 1) if self.alpha_schedule else 1
        for stage in steps(count, "Stages", problem.verbose):
            alpha = self.alpha_schedule(stage) if self.alpha_schedule else None
            found, iterations = self._descend(problem, stages[-1], alpha)
            if iterations >= self.max_iter:
                not_converged("L-BFGS-B", self.max_iter, "the optimizer's `max_iter=`")
            stages, taken = [*stages, found], taken + iterations
        best = problem.exact(np.array(stages[1:])).argmin() if count > 1 else 0
        return stages[1 + best], taken

    def _descend(self, problem: Problem, start: Floats, alpha: float | None) -> tuple[Floats, int]:
        search = {
            "jac": True,
            "method": "L-BFGS-B",
            "options": {"maxiter": self.max_iter, "gtol": self.tolerance, "ftol": 1e-12},
        }
        if not problem.l1:
            found = minimize(problem.smooth, start, (alpha,), **search)
            return found.x, found.nit
        # As the difference of two non-negative parts, a coefficient's size is smooth.
        size = len(start)
        price = np.tile(np.append(np.full(size - 1, problem.l1), 0), 2)

        def split(parts: Floats) -> tuple[float, Floats]:
            loss, gradient = problem.smooth(parts[:size] - parts[size:], alpha)
            return loss + float(price @ parts), np.append(gradient, -gradient) + price

        found = minimize(split, np.append(start, -start).clip(0), bounds=Bounds(0), **search)
        return found.x[:size] - found.x[size:], found.nit


@documented(SEARCH_TERMS)
class Adam(Optimizer):
    """Finds a logistic model's coefficients with Adam (Kingma and Ba, 2015).

    It takes small steps along the gradient, and can work on batches of rows. The loss must have
    derivatives. The best coefficients seen are kept.

    Parameters
    ----------
    lr
        The learning rate: a number, or a function from the number of the step to a number.
    alpha_schedule
        Only for a MaxProfit loss: a function from the number of the step to ``alpha``, the
        steepness of the smoothed cut-off.
    batch_size
        The number of rows in each step, or None for all of them.
    max_iter
        The greatest number of steps. A search that reaches it gives a warning.
    patience
        The search stops after this many passes over the rows without an improvement.

    Examples
    --------
    >>> from eprofits.models import Adam, CSLogitClassifier
    >>> complaints = [[0]] * 60 + [[3]] * 40
    >>> churned = [0] * 88 + [1] * 12  # 30% of the customers who complained
    >>> model = CSLogitClassifier(optimizer=Adam(lr=0.1, tolerance=1e-3))
    >>> model = model.fit(complaints, churned, fn_cost=100, fp_cost=20)
    >>> model.predict([[0], [3]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        lr: float | Schedule = 0.02,
        *,
        alpha_schedule: Schedule | None = None,
        batch_size: int | None = None,
        max_iter: int = 1000,
        patience: int = 20,
        tolerance: float = 1e-5,
    ) -> None:
        self.lr = lr
        self.alpha_schedule = alpha_schedule
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.patience = patience
        self.tolerance = tolerance

    def _minimize(self, problem: Problem, start: Floats) -> tuple[Floats, int]:
        rows = len(problem.X)
        size = rows if self.batch_size is None else whole_number("batch_size", self.batch_size, 1)
        record = Record(self.patience, self.tolerance)
        record.add(start, problem.exact(start[None])[0])
        weights, first, second = start, np.zeros_like(start), np.zeros_like(start)
        for step in steps(self.max_iter, "Steps", problem.verbose):
            rate = number("lr", self.lr(step) if callable(self.lr) else self.lr, 0)
            alpha = self.alpha_schedule(step) if self.alpha_schedule else None
            batch = problem if size >= rows else problem.take(problem.rng.choice(rows, size, False))
            if not batch.objective.scale:
                continue
            # Each batch divides by its own scale, which would bias the steps.
            share = batch.objective.scale / problem.objective.scale
            gradient = replace(batch, l2=0.0).smooth(weights, alpha)[1] * share
            gradient[:-1] += problem.l2 * weights[:-1] + problem.l1 * np.sign(weights[:-1])
            first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
            spread = np.sqrt(second / (1 - 0.999 ** (step + 1))) + 1e-8
            weights = weights - rate * first / (1 - 0.9 ** (step + 1)) / spread
            due = (step + 1) % max(rows // size, 1) == 0 or step + 1 == self.max_iter
            if due and record.add(weights, problem.exact(weights[None])[0]):
                return record.best, step + 1
        not_converged("Adam", self.max_iter, "the optimizer's `max_iter=` or `lr=`")
        return record.best, self.max_iter


@documented(SEARCH_TERMS)
class GeneticAlgorithmOptimizer(Optimizer):
    """Finds a logistic model's coefficients with a genetic search on the exact metric.

    It needs no derivatives, so it works with any loss. It starts from a logistic regression in
    which each customer is weighted by the money at stake.

    Parameters
    ----------
    crossover_rate
        The probability that a new candidate is a blend of two parents.
    mutation_rate
        The probability that each coefficient of a new candidate is changed at random.
    elitism
        The share of each generation, taken from the best, that survives unchanged.

    Examples
    --------
    >>> from eprofits.models import GeneticAlgorithmOptimizer, ProfLogitClassifier
    >>> complaints = [[0]] * 60 + [[3]] * 40
    >>> churned = [0] * 88 + [1] * 12  # 30% of the customers who complained
    >>> model = ProfLogitClassifier(optimizer=GeneticAlgorithmOptimizer(population_size=10))
    >>> model = model.fit(complaints, churned, fn_cost=100, fp_cost=20)
    >>> model.predict([[0], [3]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        *,
        population_size: int = 40,
        crossover_rate: float = 0.8,
        mutation_rate: float = 0.1,
        elitism: float = 0.1,
        max_iter: int = 1000,
        patience: int = 5,
        tolerance: float = 1e-3,
    ) -> None:
        self.population_size = population_size
        self.crossover_rate = crossover_rate
        self.mutation_rate = mutation_rate
        self.elitism = elitism
        self.max_iter = max_iter
        self.patience = patience
        self.tolerance = tolerance

    def _minimize(self, problem: Problem, start: Floats) -> tuple[Floats, int]:
        rng, size = problem.rng, whole_number("population_size", self.population_size, 2)
        crossing = number("crossover_rate", self.crossover_rate, 0, 1)
        mutating = max(number("mutation_rate", self.mutation_rate, 0, 1), 1 / len(start))
        elite = min(max(round(number("elitism", self.elitism, 0, 1) * size), 1), size - 1)
        radius = float(np.linalg.norm(start[:-1])) or 1.0

        def mutated(children: Floats) -> Floats:
            reach = radius / np.sqrt(len(start)) * 10 ** rng.uniform(-1, 0, (len(children), 1))
            moves = (
                reach * rng.normal(size=children.shape) * (rng.random(children.shape) < mutating)
            )
            moves[:, -1] *= problem.intercept
            children = children + moves
            if problem.objective.probabilities:
                return np.asarray(children * rng.normal(1, 0.1, (len(children), 1)))
            # A ranking ignores scale, so the search stays on a sphere.
            length = np.linalg.norm(children[:, :-1], axis=1, keepdims=True)
            return np.asarray(children * radius / np.maximum(length, 1e-12))

        population = np.vstack([start, mutated(np.tile(start, (size - 1, 1)))])
        losses, record = problem.exact(population), Record(self.patience, self.tolerance)
        for step in steps(self.max_iter, "Generations", problem.verbose):
            order = losses.argsort(kind="stable")
            population, losses = population[order], losses[order]
            if record.add(population[0], losses[0]):
                return record.best, step
            # In a sorted population, the lowest of three places wins their tournament.
            mother, father = population[rng.integers(size, size=(3, 2, size - elite)).min(axis=0)]
            blend = rng.uniform(-0.25, 1.25, (size - elite, 1))
            children = mutated(
                mother + (father - mother) * blend * (rng.random(blend.shape) < crossing)
            )
            population[elite:], losses[elite:] = children, problem.exact(children)
        not_converged("The genetic search", self.max_iter, "the optimizer's `max_iter=`")
        return population[losses.argmin()], self.max_iter


class Record:
    """The best candidate so far, and whether the search has stalled."""

    def __init__(self, patience: int, tolerance: float) -> None:
        self._patience = whole_number("patience", patience, 1)
        self._tolerance = number("tolerance", tolerance, 0)
        self._lowest = self._mark = np.inf
        self._waited = 0
        self.best: Any = None

    def add(self, candidate: Any, loss: float) -> bool:
        if loss < self._lowest:
            self.best, self._lowest = copy(candidate), loss
        self._waited += 1
        if loss < self._mark - self._tolerance:
            self._mark, self._waited = loss, 0
        return self._waited >= self._patience
