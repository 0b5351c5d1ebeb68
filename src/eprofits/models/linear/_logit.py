"""Logistic models, trained on a metric."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from eprofits._arrays import Floats
from eprofits._docstrings import documented
from eprofits._validation import number, whole_number
from eprofits.diagnostics import InputError
from eprofits.metrics import EmpiricalMaxProfit, Objective, expected_log_cost_loss
from eprofits.models._base import (
    Model,
    require_derivatives,
    standardise,
)
from eprofits.models._parameter_docs import MODEL_TERMS, SEARCH_TERMS
from eprofits.models.linear._optimizers import (
    GeneticAlgorithmOptimizer,
    LBFGSBOptimizer,
    Optimizer,
    PenalisedLoss,
    run_lbfgsb,
)

_TERMS = """
C
    The inverse strength of the penalty on the coefficients, so a smaller value gives a simpler
    model. It applies to standardised features, and does not depend on the currency.
l1_ratio
    The share of the penalty that is L1, which sets weak coefficients to zero. The rest is L2.
fit_intercept
    Whether the model has an intercept. The intercept is not penalised.
n_jobs
    The number of threads for a genetic search. None means one, and -1 means all processors.
"""


class LinearModel(Model):
    """A model whose margin is a weighted sum of the features."""

    coef_: Floats
    intercept_: Floats

    def _set_coefficients(self, slopes: Floats, intercept: float) -> None:
        # As in scikit-learn, the coefficients speak for classes_[1].
        self.coef_ = self._sign() * slopes[None]
        self.intercept_ = self._sign() * np.array([intercept])

    def _margin(self, X: Any) -> Floats:
        return np.asarray((X @ self.coef_[0] + self.intercept_[0]) * self._sign())

    def _held_out_margin(self, X: Any, objective: Objective) -> Floats:
        # A weighted sum of the features adds nothing to a regression on those features.
        return np.zeros(len(X))

    def _set_threshold(self, threshold: float) -> None:
        if np.isfinite(threshold) and getattr(self, "fit_intercept", True):
            self.intercept_ -= threshold * self._sign()
            threshold = 0.0
        self.threshold_ = threshold


class _Logit(LinearModel):
    _default_optimizer: ClassVar[type[Optimizer]]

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
        if name == "optimizer":
            return self._default_optimizer()
        return super()._default_part(name, given)

    def _fit(self, X: Any, objective: Objective) -> None:
        optimizer = self._checked_optimizer(objective)
        if np.inf != self.C and number("C", self.C) <= 0:
            raise InputError(f"`C=` must be positive, not {self.C:g}.", code="out-of-range")
        strength = 1 / (self.C * len(X))
        l1_ratio = number("l1_ratio", self.l1_ratio, 0, 1)
        scaled, mean, spread = standardise(X, objective.weights)
        # A ranking's cut-off is an intercept in all but name.
        has_intercept = self.fit_intercept or not objective.probabilities
        if not has_intercept:
            scaled += mean / spread
        problem = PenalisedLoss(
            X=scaled,
            objective=objective,
            l1=strength * l1_ratio,
            l2=strength * (1 - l1_ratio),
            intercept=has_intercept,
            rng=self._rng(),
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        start = _convex_start(problem, steps=3 if isinstance(optimizer, LBFGSBOptimizer) else 100)
        weights, self.n_iter_ = optimizer._minimize(problem, start)  # noqa: SLF001
        slopes = weights[:-1] / spread
        intercept = weights[-1] - slopes @ mean if self.fit_intercept else 0.0
        self._set_coefficients(slopes, intercept)

    def _checked_optimizer(self, objective: Objective) -> Optimizer:
        optimizer = self._default_optimizer() if self.optimizer is None else self.optimizer
        if not isinstance(optimizer, Optimizer):
            raise InputError(
                "`optimizer=` must be LBFGSBOptimizer(), Adam() or GeneticAlgorithmOptimizer(), "
                f"not {optimizer!r}.",
                code="wrong-type",
            )
        whole_number("max_iter", optimizer.max_iter, 1)
        number("tolerance", optimizer.tolerance, 0)
        if not isinstance(optimizer, GeneticAlgorithmOptimizer):
            require_derivatives(objective, f"{type(self).__name__} with {type(optimizer).__name__}")
        return optimizer


def _convex_start(problem: PenalisedLoss, steps: int) -> Floats:
    """Weighted cross-entropy is convex, and so a safe start for any search."""
    gain = problem.objective.counted_gain
    log_cost = expected_log_cost_loss.bind(gain > 0, fn_cost=abs(gain), fp_cost=abs(gain))
    start, _ = run_lbfgsb(
        replace(problem, objective=log_cost),
        np.zeros(problem.X.shape[1] + 1),
        max_iter=steps,
        tolerance=LBFGSBOptimizer().tolerance,
    )
    return start


@documented(MODEL_TERMS, _TERMS)
class CSLogitClassifier(_Logit):
    """A logistic regression that minimises the expected cost (Hoeppner et al., 2022).

    With the default optimizer the loss must have derivatives, as those with the strategies Cost,
    LogCost, Savings and MaxProfit do.

    Parameters
    ----------
    optimizer
        How the coefficients are found: :class:`LBFGSBOptimizer` (the default), :class:`Adam` or
        :class:`GeneticAlgorithmOptimizer`.

    Attributes
    ----------
    coef_, intercept_
        The coefficients, in the features' own units. The intercept includes the best cut-off.

    Examples
    --------
    Most customers who complain do stay, but a missed churner costs five times as much as a needless
    offer, so they are worth targeting:

    >>> from eprofits.models import CSLogitClassifier
    >>> complaints = [[0]] * 60 + [[3]] * 40
    >>> churned = [0] * 88 + [1] * 12  # 30% of the customers who complained
    >>> model = CSLogitClassifier().fit(complaints, churned, fn_cost=100, fp_cost=20)
    >>> model.predict([[0], [3]]).tolist()
    [0, 1]
    """

    _default_optimizer = LBFGSBOptimizer


@documented(MODEL_TERMS, SEARCH_TERMS, _TERMS)
class ProfLogitClassifier(_Logit):
    """A logistic regression that maximises profit at the best cut-off (Stripling et al., 2018).

    Its coefficients are found by a genetic search, so it can train on any metric.

    Parameters
    ----------
    optimizer
        How the coefficients are found: :class:`GeneticAlgorithmOptimizer` (the default),
        :class:`LBFGSBOptimizer` or :class:`Adam`. The last two need a loss with derivatives.

    Attributes
    ----------
    coef_, intercept_
        The coefficients, in the features' own units. The intercept includes the best cut-off.

    Examples
    --------
    >>> from eprofits.models import ProfLogitClassifier
    >>> complaints = [[0]] * 60 + [[3]] * 40
    >>> churned = [0] * 88 + [1] * 12  # 30% of the customers who complained
    >>> model = ProfLogitClassifier().fit(complaints, churned, fn_cost=100, fp_cost=20)
    >>> model.predict([[0], [3]]).tolist()
    [0, 1]
    """

    _default_optimizer = GeneticAlgorithmOptimizer
    _strategy = EmpiricalMaxProfit()
