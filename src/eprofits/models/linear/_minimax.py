"""Minimax probability machines (Maldonado, Lopez and Vairetti, 2020).

They use only each class's mean and covariance. A class whose mean lies k standard deviations on
its own side of the boundary is classified with accuracy at least k^2 / (1 + k^2).
"""

from typing import Any, ClassVar

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit

from eprofits._arrays import Floats
from eprofits._docstrings import documented
from eprofits._validation import number, one_of
from eprofits.diagnostics import InputError
from eprofits.metrics import MaxProfit, Objective
from eprofits.models._base import standardised
from eprofits.models._optimizers import not_converged
from eprofits.models.linear._logit import Linear

_SIDES = np.array([-1.0, 1.0])
_MOST_STEPS = 1000


_TERMS = """
loss
    What each outcome costs: a :class:`~eprofits.metrics.Metric` whose strategy is MaxProfit or
    MinCost, or an :class:`~eprofits.Economics`. By default it is MaxProfit, and ``fit`` takes
    ``tp_cost``, ``fp_cost``, ``fn_cost`` and ``tn_cost``.
penalty
    The kind of penalty on the coefficients of the standardised features: ``"l1"`` or ``"l2"``.
lambda_reg
    The strength of that penalty. 0 turns it off.
ridge_penalty
    An amount added to the variance of each standardised feature, which steadies the model when
    features are strongly correlated.
"""


class _Minimax(Linear):
    _strategy = MaxProfit()
    _one_accuracy: ClassVar[bool]

    def __init__(
        self,
        *,
        loss: Any = None,
        penalty: str = "l2",
        lambda_reg: float = 0.0,
        ridge_penalty: float = 0.05,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.lambda_reg = lambda_reg
        self.ridge_penalty = ridge_penalty

    def _fit(self, X: Any, objective: Objective) -> None:
        for strategy in objective.strategies:
            if not isinstance(strategy, MaxProfit):
                raise InputError(
                    f"{type(self).__name__} trains only on MaxProfit or MinCost, not "
                    f"{type(strategy).__name__}. Give `loss=` one of those strategies, or use "
                    "CSLogitClassifier or ProfLogitClassifier."
                )
        one_of("penalty", self.penalty, ("l1", "l2"))
        ridge = max(number("ridge_penalty", self.ridge_penalty, 0), 1e-6) * np.eye(X.shape[1])
        scaled, mean, spread = standardised(X, objective.weights)
        gain, y = objective.counted_gain, objective.y
        sides = [y, ~y] if gain[~y].sum() > 0 > gain[y].sum() else [~y, y]
        means, covariances = np.empty((2, len(ridge))), np.array([ridge, ridge])
        for side, rows in enumerate(sides):
            weights = np.ones(rows.sum()) if objective.weights is None else objective.weights[rows]
            if not weights.any():
                raise InputError(
                    "sample_weight is zero in one class, for all of its rows. Give some rows of "
                    "both classes a weight above zero."
                )
            share, own = (weights / weights.sum()).astype(np.float32), scaled[rows]
            means[side] = share @ own
            own -= means[side].astype(np.float32)
            own *= np.sqrt(share)[:, None]
            covariances[side] += own.T @ own
        stakes = np.array([np.abs(gain[rows]).sum() for rows in sides])
        stakes /= stakes.sum() or 1.0
        slopes, reach = self._frontier(means[1] - means[0], covariances, stakes)
        if number("lambda_reg", self.lambda_reg, 0) and slopes.any():
            slopes, reach = self._penalised(slopes, reach, means, covariances, stakes)
        accuracy = reach**2 / (1 + reach**2)
        self.worst_case_accuracy_ = accuracy[:: 1 if (sides[1] is y) == self._positive else -1]
        self._keep(slopes / spread, -float(slopes / spread @ mean))

    def _frontier(self, gap: Floats, covariances: Floats, stakes: Floats) -> tuple[Floats, Floats]:
        """Every optimum is ((1 - t) S0 + t S1)^-1 gap for some t. Diagonalise once and search t."""
        if np.abs(gap).max() < 1e-7:
            return np.zeros_like(gap), np.zeros(2)
        values, vectors = eigh(covariances[1], covariances.sum(axis=0))
        variances, gap = np.array([1 - values, values]).clip(1e-12), gap @ vectors

        def at(odds: float) -> tuple[float, Floats, Floats]:
            mix = expit(_SIDES * odds)
            slopes = gap / (mix @ variances)
            slopes /= slopes @ gap
            spreads = np.sqrt(variances @ slopes**2)
            reach = np.ones(2) if self._one_accuracy else mix * spreads
            reach /= reach @ spreads
            return float(stakes @ (1 / (1 + reach**2))), slopes, reach

        grid = np.linspace(-12, 12, 49)
        best = grid[np.argmin([at(odds)[0] for odds in grid])]
        found = minimize_scalar(lambda odds: at(odds)[0], bounds=(best - 0.5, best + 0.5))
        _, slopes, reach = at(found.x)
        return vectors @ slopes, reach

    def _penalised(
        self, slopes: Floats, reach: Floats, means: Floats, covariances: Floats, stakes: Floats
    ) -> tuple[Floats, Floats]:
        """Minimise the penalty plus the worst-case errors, with each mean at margin 1 or more."""
        size, count = len(slopes), 1 if self._one_accuracy else 2
        # The unknowns are the slopes' positive and negative parts, the intercept and the reaches.
        unknowns = np.eye(2 * size + 1 + count)
        to_slopes, to_reach = unknowns[:size] - unknowns[size : 2 * size], unknowns[[-count, -1]]
        to_margins = _SIDES[:, None] * (means @ to_slopes + unknowns[2 * size])
        sizes = unknowns[: 2 * size].sum(axis=0)

        def loss(point: Floats) -> tuple[float, Floats]:
            slopes, reach = to_slopes @ point, to_reach @ point
            size, slope = sizes @ point, sizes
            if self.penalty == "l2":
                size, slope = slopes @ slopes / 2, slopes @ to_slopes
            errors = 1 / (1 + reach**2)
            gradient = self.lambda_reg * slope - (2 * stakes * reach * errors**2) @ to_reach
            return float(self.lambda_reg * size + stakes @ errors), gradient

        def slack(point: Floats) -> tuple[Floats, Floats]:
            slopes, reach, margins = to_slopes @ point, to_reach @ point, to_margins @ point
            pulls = covariances @ slopes
            spreads = np.sqrt(pulls @ slopes + 1e-18)
            needed = spreads[:, None] * to_reach + (reach / spreads)[:, None] * pulls @ to_slopes
            rooms = np.append(margins - 1, margins - reach * spreads)
            return rooms, np.vstack([to_margins, to_margins - needed])

        # The unpenalised optimum may lie at one class's mean, where scaling up costs too much.
        margins = (reach * np.sqrt(covariances @ slopes @ slopes)).clip(0.1, 0.9)
        slopes, margins = slopes / margins.min(), margins / margins.min()
        start = [slopes.clip(0), (-slopes).clip(0), [margins[1] - slopes @ means[1]]]
        found = minimize(
            loss,
            np.concatenate([*start, reach[:count].clip(0.3)]),
            jac=True,
            method="SLSQP",
            bounds=[(0, None)] * 2 * size + [(None, None)] + [(0, None)] * count,
            constraints={
                "type": "ineq",
                "fun": lambda point: slack(point)[0],
                "jac": lambda point: slack(point)[1],
            },
            options={"maxiter": _MOST_STEPS, "ftol": 1e-9},
        )
        if not found.success:
            not_converged(type(self).__name__, found.nit, "`ridge_penalty=`")
        return to_slopes @ found.x, to_reach @ found.x


@documented(_TERMS)
class ProfMPMClassifier(_Minimax):
    """A profit-driven minimax probability machine: a linear model for the worst case.

    It uses only each class's means and covariances, and finds the boundary with the highest
    accuracy that is guaranteed for both classes alike, whatever the features' distribution. The
    cut-off is then moved to where the profit is highest.

    Attributes
    ----------
    coef_, intercept_
        The coefficients, in the features' own units. The intercept includes the best cut-off.
    worst_case_accuracy_
        The guaranteed accuracy for each class, before the cut-off was moved.

    Examples
    --------
    >>> from eprofits.models import ProfMPMClassifier
    >>> complaints = [[0]] * 60 + [[3]] * 40
    >>> churned = [0] * 88 + [1] * 12  # 30% of the customers who complained
    >>> model = ProfMPMClassifier().fit(complaints, churned, fn_cost=100, fp_cost=20)
    >>> model.predict([[0], [3]]).tolist()
    [0, 1]
    """

    _one_accuracy = True


@documented(_TERMS)
class ProfMEMPMClassifier(_Minimax):
    """A profit-driven minimum-error minimax probability machine.

    It is like :class:`ProfMPMClassifier` and has the same attributes, but each class has its own
    guaranteed accuracy. The class with more money at stake counts for more.

    Examples
    --------
    >>> from eprofits.models import ProfMEMPMClassifier
    >>> complaints = [[0]] * 60 + [[3]] * 40
    >>> churned = [0] * 88 + [1] * 12  # 30% of the customers who complained
    >>> model = ProfMEMPMClassifier().fit(complaints, churned, fn_cost=100, fp_cost=20)
    >>> model.predict([[0], [3]]).tolist()
    [0, 1]
    """

    _one_accuracy = False
