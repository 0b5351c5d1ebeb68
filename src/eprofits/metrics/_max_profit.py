"""Maximum profit and its expectation over random costs (Verbraken, Verbeke and Baesens, 2013)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from eprofits._arrays import Floats
from eprofits._docstrings import documented
from eprofits._validation import finite, number, one_of, whole_number
from eprofits.costs._costs import FP, TP, Costs, average_parameters
from eprofits.costs._distributions import Distribution, ScipyDistribution
from eprofits.costs._expression import coefficients, evaluate, non_finite_cost
from eprofits.diagnostics import InputError
from eprofits.metrics._integration import METHODS, expectation
from eprofits.metrics._roc_hull import RocHull
from eprofits.metrics._sample import Sample, roc_hull
from eprofits.metrics._smooth_losses import Slopes, SmoothStrategy, sigmoid_loss
from eprofits.metrics._strategy import Direction

_SETTINGS = """
integration_method
    How to average over uncertain parameters: ``"quad"`` integrates numerically, while
    ``"monte-carlo"`` and ``"quasi-monte-carlo"`` draw samples. ``"auto"`` uses an exact formula
    where there is one, and otherwise chooses among those.
n_mc_samples_exp
    The methods that sample draw 2 to this power values, so 16 means 65,536 draws.
random_state
    The seed of those draws. None means the seed 0, so that scores can be repeated.
alpha
    Logistic and boosted models train on a smooth curve in place of the sharp cut-off. This is the
    curve's steepness. It does not affect the metric's value.
"""


@documented(_SETTINGS)
@dataclass(frozen=True)
class MaxProfit(SmoothStrategy):
    """The profit per customer at the best cut-off. Higher is better.

    If a parameter is uncertain, the best cut-off is found for each value that it can take, and the
    profits are averaged. That is the expected maximum profit (EMP). The scores need only rank the
    customers. A parameter that differs between customers is first replaced by its mean: use
    :class:`EmpiricalMaxProfit` to keep each customer's own.

    Examples
    --------
    >>> from eprofits.metrics import CostMatrix, MaxProfit, Metric
    >>> matrix = CostMatrix().add_tp_benefit(50).add_fp_cost(10)
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> profit = Metric(matrix, MaxProfit())
    >>> profit(churned, scores), profit.optimal_rate(churned, scores)
    (22.5, 0.75)
    """

    integration_method: str = "auto"
    n_mc_samples_exp: int = 16
    random_state: Any = None
    alpha: float = 1.0

    weighted = True

    def __post_init__(self) -> None:
        one_of("integration_method", self.integration_method, METHODS)
        whole_number("n_mc_samples_exp", self.n_mc_samples_exp, 1, 24)
        if number("alpha", self.alpha) <= 0:
            raise InputError(f"`alpha=` must be positive, not {self.alpha:g}.", code="out-of-range")
        # A generator is drawn from once, so that every model is scored on the same points.
        if isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            object.__setattr__(self, "random_state", int(self.random_state.random() * 2**32))
        elif self.random_state is not None:
            whole_number("random_state", self.random_state, 0)

    def score(self, costs: Costs, sample: Sample) -> float:
        return self.direction.value * self._expectation(costs, sample, rate=False)

    def optimal_rate(self, costs: Costs, sample: Sample) -> float:
        return min(max(self._expectation(costs, sample, rate=True), 0.0), 1.0)

    def _effective_costs(self, costs: Costs, weights: Floats | None) -> Costs:
        return average_parameters(costs, weights)

    def _slopes(self, gain: Floats, margin: Floats) -> Slopes:
        """Smooth the step at margin zero. A model's intercept moves that to the best cut-off."""
        return sigmoid_loss(gain, margin, self.alpha)

    @np.errstate(all="ignore")
    def _expectation(self, costs: Costs, sample: Sample, rate: bool) -> float:
        """The mean of the best cut's profit or, with ``rate``, of the share that it targets."""
        costs = average_parameters(costs, sample.weights)
        hull = roc_hull(sample)
        distributions = costs._distributions
        if not distributions:
            return _at_best_cut(hull, np.array(costs._cells)[:, None], rate).item()
        if self.integration_method == "auto" and len(distributions) == 1:
            [(name, distribution)] = distributions.items()
            exact = _closed_form(costs, name, distribution, hull, rate)
            if math.isfinite(exact):
                return exact

        def integrand(points: Mapping[str, Floats]) -> Floats:
            values = {**costs._values, **points}
            cells = [evaluate(cell, values) for cell in costs._matrix._cells.values()]
            # Each cell takes the shape of all the points, even of those that it does not use.
            table = np.array(np.broadcast_arrays(*cells, *points.values())[:4])
            return _at_best_cut(hull, table.reshape(4, -1), rate).reshape(table.shape[1:])

        mean = expectation(
            integrand,
            distributions,
            method=self.integration_method,
            draws=2**self.n_mc_samples_exp,
            seed=self.random_state or 0,
        )
        if not math.isfinite(mean):
            raise non_finite_cost(
                "A cost is NaN or infinite for some values of the random parameters."
            )
        return mean


@documented(_SETTINGS)
class MinCost(MaxProfit):
    """The cost per customer at the best cut-off: :class:`MaxProfit` with the opposite sign.

    Examples
    --------
    >>> from eprofits.metrics import CostMatrix, Metric, MinCost
    >>> matrix = CostMatrix().add_fn_cost(100).add_fp_cost(10)
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> Metric(matrix, MinCost())(churned, scores)
    2.5
    """

    direction = Direction.MINIMIZE


def _at_best_cut(hull: RocHull, cells: Floats, rate: bool) -> Floats:
    """The best cut's profit or share, for each column of TP, FP, FN and TN costs."""
    shares, profit = hull.best_cuts(cells)
    if rate:
        return np.where(np.isfinite(profit), shares[TP] + shares[FP], np.nan)
    return profit


def _closed_form(
    costs: Costs, name: str, distribution: Distribution, hull: RocHull, rate: bool
) -> float:
    """Integrate polynomial costs between the points where the best cut changes, or give NaN."""
    if not isinstance(distribution, ScipyDistribution) or distribution.standard is None:
        return np.nan
    standard = distribution.standard
    # Work in the standard variable z, where the powers stay well conditioned.
    values = {**costs._values, name: [distribution.loc, distribution.scale]}
    cells = [coefficients(cell, values) or [np.nan] for cell in costs._matrix._cells.values()]
    terms = max(map(len, cells))
    polynomials = np.array([cell + [0.0] * (terms - len(cell)) for cell in cells])
    if terms != 2 and not finite(polynomials):  # with two terms, NaN carries through to the result
        return np.nan
    limits, shares = hull.pieces(polynomials, standard.lower, standard.upper)
    powers = range(1 if rate else terms)
    moments_below = np.array(
        [standard.partial_moment(power, limits, *distribution.shapes) for power in powers]
    )
    piece_moments = moments_below[:, 1:] - moments_below[:, :-1]
    if rate:
        return float((shares[TP] + shares[FP]).dot(piece_moments[0]))
    profit = -float(np.vdot(shares, polynomials.dot(piece_moments)))
    if terms > 2:
        # High powers of a narrow distribution cancel to noise, which quadrature avoids.
        size_of_terms = np.abs(polynomials).dot(np.abs(moments_below[:, -1])).sum()
        if size_of_terms > 1e7 * abs(profit):
            return np.nan
    return profit
