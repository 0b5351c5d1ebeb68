"""Maximum profit and its expectation over random costs (Verbraken, Verbeke and Baesens, 2013)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from eprofits._inputs import Floats, InputError, finite, number, one_of, whole_number
from eprofits.costs._costs import Costs
from eprofits.costs._expression import coefficients, evaluate
from eprofits.costs._laws import Law, Named
from eprofits.metrics._envelope import Envelope
from eprofits.metrics._integration import METHODS, expectation
from eprofits.metrics._strategy import Direction, Sample, Strategy


@dataclass(frozen=True)
class MaxProfit(Strategy):
    """The profit per row at the best cut-off, averaged over the random parameters.

    It needs only a ranking. A parameter that varies by row is first replaced by its mean.

    Parameters
    ----------
    integration_method
        ``"auto"``, ``"quad"``, ``"monte-carlo"`` or ``"quasi-monte-carlo"``.
    n_mc_samples_exp
        The sampled methods draw two to this power.
    random_state
        Their seed. None is the fixed seed 0.
    alpha
        The steepness of the smoothed cut-off that gradient models train on.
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
            raise InputError(f"`alpha=` must be positive, not {self.alpha:g}.")
        # A generator is drawn from once, so that every model is scored on the same points.
        if isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            object.__setattr__(self, "random_state", int(self.random_state.random() * 2**32))
        elif self.random_state is not None:
            whole_number("random_state", self.random_state, 0)

    def score(self, costs: Costs, sample: Sample) -> float:
        return self.direction.value * self._expected(costs, sample, rate=False)

    def optimal_rate(self, costs: Costs, sample: Sample) -> float:
        return min(max(self._expected(costs, sample, rate=True), 0.0), 1.0)

    def derivatives(self, costs: Costs, sample: Sample) -> tuple[Floats, Floats]:
        """Smooth the step at the best cut-off into a logistic curve."""
        cut = np.minimum(self.optimal_threshold(costs, sample), sample.scores.max())
        acting = scipy.special.expit(self.alpha * (sample.scores - cut))
        gain = costs._averaged(sample.weights).gain(sample.y)
        slope = self.alpha * acting * (1 - acting)
        return -gain * slope, self.alpha * np.abs(gain) * slope

    def _profits(self, costs: Costs, sample: Sample) -> Floats:
        return super()._profits(costs._averaged(sample.weights), sample)

    def _expected(self, costs: Costs, sample: Sample, rate: bool) -> float:
        costs = costs._averaged(sample.weights)
        with np.errstate(all="ignore"):
            envelope, laws = sample._envelope, costs._laws()

            def at_best_cut(cells: list[Any]) -> Any:
                tp, fp = envelope.best(cells[2] - cells[0], cells[3] - cells[1])
                profit = envelope.profit(tp, fp, cells)
                return np.where(np.isfinite(profit), tp + fp, np.nan) if rate else profit

            def integrand(points: Mapping[str, Floats]) -> Floats:
                values = {**costs._values, **points}
                cells = [evaluate(cell, values) for cell in costs._matrix._cells.values()]
                shape = np.broadcast_shapes(*(each.shape for each in points.values()))
                return np.broadcast_to(at_best_cut(cells), shape)

            if not laws:
                return float(at_best_cut(costs._cells))
            if self.integration_method == "auto" and len(laws) == 1:
                exact = _closed_form(costs, *next(iter(laws.items())), envelope, rate)
                if finite(exact):
                    return exact
            seed = self.random_state or 0
            found = expectation(
                integrand, laws, self.integration_method, 2**self.n_mc_samples_exp, seed
            )
        if not finite(found):
            raise InputError("A cost is NaN or infinite for some values of the random parameters.")
        return found


class MinCost(MaxProfit):
    """:class:`MaxProfit` with the opposite sign."""

    direction = Direction.MINIMIZE


def _closed_form(costs: Costs, name: str, law: Law, envelope: Envelope, rate: bool) -> float:
    """Integrate polynomial costs between the points where the best cut changes, or give NaN."""
    if not isinstance(law, Named) or law.standard is None:
        return np.nan
    # Work in the standard variable z, where the powers stay well conditioned.
    values = {**costs._values, name: [law.loc, law.scale]}
    cells = [coefficients(cell, values) or [np.nan] for cell in costs._matrix._cells.values()]
    terms = max(map(len, cells))
    table = np.array([cell + [0.0] * (terms - len(cell)) for cell in cells])
    if not finite(table):
        return np.nan
    positive, negative = gains = table[2:] - table[:2]

    # The best cut changes only where the gain along some edge of the hull changes sign.
    edges = envelope.upper.rise[:, None] * positive + envelope.upper.run[:, None] * negative
    if negative[0] > 0 or np.count_nonzero(negative[1:]):
        lower = envelope.lower.rise[:, None] * negative + envelope.lower.run[:, None] * positive
        edges = np.concatenate([edges, lower, gains])
    roots = -edges[:, 0] / edges[:, 1] if terms == 2 else _roots(edges)
    low, high = law.standard.lower, law.standard.upper
    limits = np.concatenate([roots[(roots > low) & (roots < high)], (low, high)])
    limits.sort()
    inside = (limits[:-1] + limits[1:]) / 2
    if high == np.inf:
        inside[-1] = 1 + 2 * abs(limits[-2]) if len(inside) > 1 else 1
    if low == -np.inf:
        inside[0] = -1 - 2 * abs(limits[1]) if len(inside) > 1 else 0
    tp, fp = envelope.best(*(gains @ inside ** np.arange(terms)[:, None]))

    moments = np.array(
        [law.standard.partial_moment(k, limits, *law.shapes) for k in range(1 if rate else terms)]
    )
    moments = moments[:, 1:] - moments[:, :-1]
    if rate:
        return float((tp + fp) @ moments[0])
    return float(envelope.profit(tp, fp, table @ moments).sum())


def _roots(polynomials: Floats) -> Floats:
    """Real parts of all roots: one limit too many does no harm."""
    return np.concatenate([np.roots(each[::-1]).real for each in polynomials])
