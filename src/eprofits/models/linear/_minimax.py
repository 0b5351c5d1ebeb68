"""Minimax probability machines (Maldonado, Lopez and Vairetti, 2020).

They use only each class's mean and covariance. A class whose mean lies k standard deviations on
its own side of the boundary is classified with accuracy at least k^2 / (1 + k^2). Here k is called
the class's reach. Arrays by class have the side to leave alone first, and then the side to target.
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit

from eprofits._arrays import Bools, Floats
from eprofits._docstrings import documented
from eprofits._validation import number, one_of
from eprofits.diagnostics import InputError
from eprofits.metrics import MaxProfit, Objective
from eprofits.models._base import standardise
from eprofits.models._search import warn_not_converged
from eprofits.models.linear._logit import LinearModel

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


class _FrontierPoint(NamedTuple):
    worst_case_error: float  # weighted by the stakes
    slopes: Floats
    reach: Floats


def _class_moments(
    scaled: Any, sides: list[Bools], weights: Floats | None, ridge: float
) -> tuple[Floats, Floats]:
    """Return each side's means, and its covariances with the ridge added."""
    features = scaled.shape[1]
    means = np.empty((2, features))
    covariances = np.tile(ridge * np.eye(features), (2, 1, 1))
    for side, rows in enumerate(sides):
        side_weights = np.ones(rows.sum()) if weights is None else weights[rows]
        if not side_weights.any():
            raise InputError(
                "sample_weight is zero in one class, for all of its rows.",
                code="zero-weights",
                hint="Give some rows of both classes a weight above zero.",
            )
        share = (side_weights / side_weights.sum()).astype(np.float32)
        deviations = scaled[rows]
        means[side] = share @ deviations
        deviations -= means[side].astype(np.float32)
        deviations *= np.sqrt(share)[:, None]
        covariances[side] += deviations.T @ deviations
    return means, covariances


class _Minimax(LinearModel):
    _strategy = MaxProfit()
    _one_accuracy: ClassVar[bool]  # whether both classes are guaranteed the same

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
                    f"{type(strategy).__name__}.",
                    code="unsupported-loss",
                    hint="Give `loss=` one of those strategies, or use CSLogitClassifier or "
                    "ProfLogitClassifier.",
                )
        one_of("penalty", self.penalty, ("l1", "l2"))
        ridge = max(number("ridge_penalty", self.ridge_penalty, 0), 1e-6)
        scaled, mean, spread = standardise(X, objective.weights)
        gain = objective.counted_gain
        y = objective.y
        negatives_pay = bool(gain[~y].sum() > 0 > gain[y].sum())
        sides = [y, ~y] if negatives_pay else [~y, y]
        means, covariances = _class_moments(scaled, sides, objective.weights, ridge)
        stakes = np.array([np.abs(gain[rows]).sum() for rows in sides])
        stakes /= stakes.sum() or 1.0
        slopes, reach = self._search_frontier(means[1] - means[0], covariances, stakes)
        if number("lambda_reg", self.lambda_reg, 0) and slopes.any():
            slopes, reach = self._apply_penalty(slopes, reach, means, covariances, stakes)
        accuracy = reach**2 / (1 + reach**2)
        targeted_class = 1 - self._positive if negatives_pay else self._positive
        self.worst_case_accuracy_ = accuracy if targeted_class == 1 else accuracy[::-1]
        self._set_coefficients(slopes / spread, -float(slopes / spread @ mean))

    def _search_frontier(
        self, gap: Floats, covariances: Floats, stakes: Floats
    ) -> tuple[Floats, Floats]:
        """Every optimum is ((1 - t) S0 + t S1)^-1 gap for some t. Diagonalise once and search t."""
        if np.abs(gap).max() < 1e-7:
            return np.zeros_like(gap), np.zeros(2)
        eigenvalues, eigenvectors = eigh(covariances[1], covariances.sum(axis=0))
        variances = np.array([1 - eigenvalues, eigenvalues]).clip(1e-12)
        gap = gap @ eigenvectors

        def point_at(log_odds: float) -> _FrontierPoint:
            mix = expit(_SIDES * log_odds)  # 1 - t and t
            slopes = gap / (mix @ variances)
            slopes /= slopes @ gap
            spreads = np.sqrt(variances @ slopes**2)
            reach = np.ones(2) if self._one_accuracy else mix * spreads
            reach /= reach @ spreads
            return _FrontierPoint(float(stakes @ (1 / (1 + reach**2))), slopes, reach)

        def error_at(log_odds: float) -> float:
            return point_at(log_odds).worst_case_error

        grid = np.linspace(-12, 12, 49)
        nearest = grid[np.argmin([error_at(log_odds) for log_odds in grid])]
        optimum = minimize_scalar(error_at, bounds=(nearest - 0.5, nearest + 0.5))
        best = point_at(optimum.x)
        return eigenvectors @ best.slopes, best.reach

    def _apply_penalty(
        self, slopes: Floats, reach: Floats, means: Floats, covariances: Floats, stakes: Floats
    ) -> tuple[Floats, Floats]:
        """Minimise the penalty plus the worst-case errors, with each mean at margin 1 or more."""
        features = len(slopes)
        reaches = 1 if self._one_accuracy else 2
        # The unknowns are the slopes' positive and negative parts, the intercept and the reaches.
        # Each of these matrices takes a point of those unknowns to the quantity that it names.
        unknowns = np.eye(2 * features + 1 + reaches)
        to_slopes = unknowns[:features] - unknowns[features : 2 * features]
        to_reach = unknowns[[-reaches, -1]]
        to_margins = _SIDES[:, None] * (means @ to_slopes + unknowns[2 * features])
        to_l1_norm = unknowns[: 2 * features].sum(axis=0)

        def loss(point: Floats) -> tuple[float, Floats]:
            slopes = to_slopes @ point
            reach = to_reach @ point
            if self.penalty == "l2":
                penalty = slopes @ slopes / 2
                penalty_gradient = slopes @ to_slopes
            else:
                penalty = to_l1_norm @ point
                penalty_gradient = to_l1_norm
            errors = 1 / (1 + reach**2)
            error_fall = (2 * stakes * reach * errors**2) @ to_reach
            gradient = self.lambda_reg * penalty_gradient - error_fall
            return float(self.lambda_reg * penalty + stakes @ errors), gradient

        def constraints(point: Floats) -> tuple[Floats, Floats]:
            """Return the slack in each constraint, and its Jacobian."""
            slopes = to_slopes @ point
            reach = to_reach @ point
            margins = to_margins @ point
            pulls = covariances @ slopes
            spreads = np.sqrt(pulls @ slopes + 1e-18)
            needed = spreads[:, None] * to_reach + (reach / spreads)[:, None] * pulls @ to_slopes
            slack = np.append(margins - 1, margins - reach * spreads)
            return slack, np.vstack([to_margins, to_margins - needed])

        # The unpenalised optimum may lie at one class's mean, where scaling up costs too much.
        margins = (reach * np.sqrt(covariances @ slopes @ slopes)).clip(0.1, 0.9)
        slopes = slopes / margins.min()
        margins = margins / margins.min()
        intercept = margins[1] - slopes @ means[1]
        start = [slopes.clip(0), (-slopes).clip(0), [intercept], reach[:reaches].clip(0.3)]
        non_negative = (0, None)
        free = (None, None)
        optimum = minimize(
            loss,
            np.concatenate(start),
            jac=True,
            method="SLSQP",
            bounds=[non_negative] * (2 * features) + [free] + [non_negative] * reaches,
            constraints={
                "type": "ineq",
                "fun": lambda point: constraints(point)[0],
                "jac": lambda point: constraints(point)[1],
            },
            options={"maxiter": _MOST_STEPS, "ftol": 1e-9},
        )
        if not optimum.success:
            warn_not_converged(type(self).__name__, optimum.nit, "`ridge_penalty=`")
        return to_slopes @ optimum.x, to_reach @ optimum.x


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
