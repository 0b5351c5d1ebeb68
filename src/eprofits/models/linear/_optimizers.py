"""Searches for a linear model's coefficients."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.optimize import Bounds, minimize
from sklearn.base import BaseEstimator

from eprofits._arrays import Floats
from eprofits._docstrings import documented
from eprofits._threads import map_in_threads
from eprofits._validation import number, whole_number
from eprofits.metrics import Objective
from eprofits.models._base import require_derivatives, track_steps
from eprofits.models._parameter_docs import SEARCH_TERMS
from eprofits.models._search import EarlyStopping, Schedule, warn_not_converged

_MOST_MARGINS = 2**22  # candidates times rows, to hold in memory at once


@dataclass(frozen=True)
class PenalisedLoss:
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
        objective = require_derivatives(self.objective, "This optimizer")
        slopes = weights[:-1]
        loss, row_gradient, _ = objective.smooth_loss(self.margins(weights), alpha)
        row_gradient = row_gradient / (objective.scale * len(row_gradient))
        gradient = row_gradient.astype(self.X.dtype) @ self.X + self.l2 * slopes
        intercept_gradient = row_gradient.sum() if self.intercept else 0.0
        loss = loss / objective.scale + self.l2 * float(slopes @ slopes) / 2
        return loss, np.append(gradient, intercept_gradient)

    def exact(self, population: Floats) -> Floats:
        """The metric itself with the whole penalty, for each row of coefficients."""
        batches = math.ceil(len(population) * len(self.X) / _MOST_MARGINS)
        losses: list[float] = []
        for batch in np.array_split(population, batches):
            losses += map_in_threads(self.objective.relative_loss, self.margins(batch), self.n_jobs)
        slopes = population[:, :-1]
        penalties = (self.l1 * np.abs(slopes) + self.l2 * slopes**2 / 2).sum(axis=1)
        return np.asarray(penalties + losses)

    def take(self, rows: Any) -> Self:
        return replace(self, X=self.X[rows], objective=self.objective.take(rows))


def run_lbfgsb(
    problem: PenalisedLoss,
    start: Floats,
    *,
    max_iter: int,
    tolerance: float,
    alpha: float | None = None,
) -> tuple[Floats, int]:
    """Return the coefficients that minimise the smoothed loss, and the steps taken."""
    settings = {
        "jac": True,
        "method": "L-BFGS-B",
        "options": {"maxiter": max_iter, "gtol": tolerance, "ftol": 1e-12},
    }
    if not problem.l1:
        optimum = minimize(problem.smooth, start, args=(alpha,), **settings)
        return optimum.x, optimum.nit
    # As the difference of two non-negative parts, a coefficient's size is smooth.
    size = len(start)
    l1_prices = np.append(np.full(size - 1, problem.l1), 0)  # the intercept is free
    part_prices = np.tile(l1_prices, 2)

    def loss_of_parts(parts: Floats) -> tuple[float, Floats]:
        loss, gradient = problem.smooth(parts[:size] - parts[size:], alpha)
        return loss + float(part_prices @ parts), np.append(gradient, -gradient) + part_prices

    start_parts = np.append(start, -start).clip(0)
    optimum = minimize(loss_of_parts, start_parts, bounds=Bounds(0), **settings)
    return optimum.x[:size] - optimum.x[size:], optimum.nit


class Optimizer(BaseEstimator):  # type: ignore[misc]
    """A way to search for coefficients, with its settings."""

    max_iter: int
    tolerance: float

    def _minimize(self, problem: PenalisedLoss, start: Floats) -> tuple[Floats, int]:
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

    def _minimize(self, problem: PenalisedLoss, start: Floats) -> tuple[Floats, int]:
        stages = whole_number("n_stages", self.n_stages, 1) if self.alpha_schedule else 1
        weights = start
        stage_ends = []
        total_steps = 0
        for stage in track_steps(stages, "Stages", problem.verbose):
            alpha = self.alpha_schedule(stage) if self.alpha_schedule else None
            weights, steps = run_lbfgsb(
                problem, weights, max_iter=self.max_iter, tolerance=self.tolerance, alpha=alpha
            )
            if steps >= self.max_iter:
                warn_not_converged("L-BFGS-B", self.max_iter, "the optimizer's `max_iter=`")
            stage_ends.append(weights)
            total_steps += steps
        best = problem.exact(np.array(stage_ends)).argmin() if stages > 1 else 0
        return stage_ends[best], total_steps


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

    def _minimize(self, problem: PenalisedLoss, start: Floats) -> tuple[Floats, int]:
        rows = len(problem.X)
        batch_size = rows
        if self.batch_size is not None:
            batch_size = whole_number("batch_size", self.batch_size, 1)
        steps_per_pass = max(rows // batch_size, 1)
        stopping = EarlyStopping(self.patience, self.tolerance)
        stopping.observe(start, problem.exact(start[None])[0])
        weights = start
        first_moment = np.zeros_like(start)
        second_moment = np.zeros_like(start)
        for step in track_steps(self.max_iter, "Steps", problem.verbose):
            rate = number("lr", self.lr(step) if callable(self.lr) else self.lr, 0)
            alpha = self.alpha_schedule(step) if self.alpha_schedule else None
            batch = problem
            if batch_size < rows:
                batch = problem.take(problem.rng.choice(rows, batch_size, replace=False))
            if not batch.objective.scale:
                continue
            _, gradient = replace(batch, l2=0.0).smooth(weights, alpha)
            # Each batch divides by its own scale, which would bias the steps.
            gradient = gradient * (batch.objective.scale / problem.objective.scale)
            gradient[:-1] += problem.l2 * weights[:-1] + problem.l1 * np.sign(weights[:-1])
            first_moment = 0.9 * first_moment + 0.1 * gradient
            second_moment = 0.999 * second_moment + 0.001 * gradient**2
            taken = step + 1
            spread = np.sqrt(second_moment / (1 - 0.999**taken)) + 1e-8
            weights = weights - rate * first_moment / (1 - 0.9**taken) / spread
            if taken % steps_per_pass == 0 or taken == self.max_iter:
                stopping.observe(weights, problem.exact(weights[None])[0])
                if stopping.stalled:
                    return stopping.best, taken
        warn_not_converged("Adam", self.max_iter, "the optimizer's `max_iter=` or `lr=`")
        return stopping.best, self.max_iter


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

    def _minimize(self, problem: PenalisedLoss, start: Floats) -> tuple[Floats, int]:
        rng = problem.rng
        size = whole_number("population_size", self.population_size, 2)
        crossover_rate = number("crossover_rate", self.crossover_rate, 0, 1)
        mutation_rate = max(number("mutation_rate", self.mutation_rate, 0, 1), 1 / len(start))
        elite = round(number("elitism", self.elitism, 0, 1) * size)
        elite = min(max(elite, 1), size - 1)
        radius = float(np.linalg.norm(start[:-1])) or 1.0

        def mutate(children: Floats) -> Floats:
            reach = radius / np.sqrt(len(start)) * 10 ** rng.uniform(-1, 0, (len(children), 1))
            noise = rng.normal(size=children.shape)
            mutating = rng.random(children.shape) < mutation_rate
            moves = np.where(mutating, reach * noise, 0)
            if not problem.intercept:
                moves[:, -1] = 0
            children = children + moves
            if problem.objective.probabilities:
                return np.asarray(children * rng.normal(1, 0.1, (len(children), 1)))
            # A ranking ignores scale, so the search stays on a sphere.
            length = np.linalg.norm(children[:, :-1], axis=1, keepdims=True)
            return np.asarray(children * radius / np.maximum(length, 1e-12))

        population = np.vstack([start, mutate(np.tile(start, (size - 1, 1)))])
        losses = problem.exact(population)
        stopping = EarlyStopping(self.patience, self.tolerance)
        for step in track_steps(self.max_iter, "Generations", problem.verbose):
            order = losses.argsort(kind="stable")
            population = population[order]
            losses = losses[order]
            stopping.observe(population[0], losses[0])
            if stopping.stalled:
                return stopping.best, step
            # In a sorted population, the lowest of three places wins their tournament.
            winners = rng.integers(size, size=(3, 2, size - elite)).min(axis=0)
            mothers, fathers = population[winners]
            blend = rng.uniform(-0.25, 1.25, (size - elite, 1))
            crossing = rng.random(blend.shape) < crossover_rate
            children = mutate(np.where(crossing, mothers + (fathers - mothers) * blend, mothers))
            population[elite:] = children
            losses[elite:] = problem.exact(children)
        warn_not_converged("The genetic search", self.max_iter, "the optimizer's `max_iter=`")
        return population[losses.argmin()], self.max_iter
