"""Logistic models, trained on a metric."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from eprofits._inputs import Floats, InputError, number, whole_number
from eprofits.metrics import EmpiricalMaxProfit, Objective, expected_log_cost_loss
from eprofits.models._base import Model, needs_derivatives, standardised
from eprofits.models._optimizers import (
    GeneticAlgorithmOptimizer,
    LBFGSBOptimizer,
    Optimizer,
    Problem,
)


class Linear(Model):
    coef_: Floats
    intercept_: Floats

    def _keep(self, slopes: Floats, intercept: float) -> None:
        # As in scikit-learn, the coefficients speak for classes_[1].
        sign = 1 if self._positive else -1
        self.coef_, self.intercept_ = sign * slopes[None], sign * np.array([intercept])

    def _margin(self, X: Any) -> Floats:
        return np.asarray((X @ self.coef_[0] + self.intercept_[0]) * (1 if self._positive else -1))

    def _cut(self, threshold: float) -> None:
        if np.isfinite(threshold) and getattr(self, "fit_intercept", True):
            self.intercept_ -= threshold * (1 if self._positive else -1)
            threshold = 0.0
        self.threshold_ = threshold


class _Logit(Linear):
    _optimizer: ClassVar[type[Optimizer]]

    def __init__(
        self,
        *,
        loss: Any = None,
        C: float = 1.0,
        l1_ratio: float = 1.0,
        fit_intercept: bool = True,
        optimizer: Optimizer | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.C = C
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.optimizer = optimizer
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _default_part(self, name: str, given: Any) -> Any:
        return self._optimizer() if name == "optimizer" else super()._default_part(name, given)

    def _fit(self, X: Any, objective: Objective) -> None:
        optimizer = self._optimizer() if self.optimizer is None else self.optimizer
        if not isinstance(optimizer, Optimizer):
            raise InputError(
                "`optimizer=` is LBFGSBOptimizer(), Adam() or GeneticAlgorithmOptimizer()."
            )
        whole_number("max_iter", optimizer.max_iter, 1)
        number("tolerance", optimizer.tolerance, 0)
        if not isinstance(optimizer, GeneticAlgorithmOptimizer):
            needs_derivatives(objective, f"{type(self).__name__} with {type(optimizer).__name__}")
        if np.inf != self.C and number("C", self.C) <= 0:
            raise InputError(f"`C=` must be positive, not {self.C:g}.")
        strength, share = 1 / (self.C * len(X)), number("l1_ratio", self.l1_ratio, 0, 1)
        scaled, mean, spread = standardised(X, objective.weights)
        # A ranking's cut-off is an intercept in all but name.
        intercept = self.fit_intercept or not objective.probabilities
        if not intercept:
            scaled += mean / spread
        problem = Problem(
            scaled, objective, strength * share, strength * (1 - share), intercept, self._rng()
        )
        # Weighted cross-entropy is convex, and so a safe start for any search.
        gain = objective.counted_gain
        log_cost = expected_log_cost_loss.bind(gain > 0, fn_cost=abs(gain), fp_cost=abs(gain))
        convex = replace(problem, objective=log_cost)
        first = LBFGSBOptimizer(max_iter=3 if isinstance(optimizer, LBFGSBOptimizer) else 100)
        start, _ = first._descend(convex, np.zeros(X.shape[1] + 1), None)
        problem = replace(problem, n_jobs=self.n_jobs, verbose=self.verbose)
        weights, self.n_iter_ = optimizer._minimize(problem, start)
        slopes = weights[:-1] / spread
        self._keep(slopes, weights[-1] - slopes @ mean if self.fit_intercept else 0.0)


class CSLogitClassifier(_Logit):
    """Logistic regression that minimises expected cost (Hoeppner et al., 2022).

    Parameters
    ----------
    loss
        A metric with derivatives, or an Economics. The default is Cost of the four costs.
    C, l1_ratio
        The inverse strength of the elastic-net penalty, and its share of L1. It applies to the
        coefficients of standardised features, whatever the currency.
    fit_intercept
        Whether there is an intercept. It is not penalised.
    optimizer
        By default :class:`LBFGSBOptimizer`.
    n_jobs, random_state, verbose
        Threads for the genetic search, its seed, and whether to show progress.

    Attributes
    ----------
    coef_, intercept_
        In the features' own units. The intercept includes the best cut-off.
    """

    _optimizer = LBFGSBOptimizer


class ProfLogitClassifier(_Logit):
    """Logistic regression evolved for profit at the best cut-off (Stripling et al., 2018).

    It has the parameters of :class:`CSLogitClassifier` and trains on any metric. The defaults are
    EmpiricalMaxProfit of the four costs, and :class:`GeneticAlgorithmOptimizer`.
    """

    _optimizer = GeneticAlgorithmOptimizer
    _strategy = EmpiricalMaxProfit()
