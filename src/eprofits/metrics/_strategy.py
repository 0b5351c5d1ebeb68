"""What a strategy is given, and what it must give back."""

import re
from dataclasses import dataclass
from enum import Enum
from typing import Any, ClassVar

import numpy as np

from eprofits._blocks import blocks, part
from eprofits._inputs import Bools, Floats, InputError, Values
from eprofits._lazy import cached
from eprofits.costs._costs import Costs
from eprofits.metrics._envelope import Envelope
from eprofits.metrics._ranking import Ranking


class Direction(Enum):
    """Whether higher or lower is better. The value turns a score into a profit."""

    MAXIMIZE = 1
    MINIMIZE = -1


@dataclass(frozen=True)
class Sample:
    """The rows to score: labels ``y`` as booleans, finite ``scores``, and ``weights`` or None."""

    y: Bools
    scores: Floats
    weights: Floats | None = None

    def mean(self, values: Values) -> float:
        """Average a value over the rows, by their weights."""
        if not isinstance(values, np.ndarray):
            return float(values)
        if self.weights is None:
            return float(values.sum() / len(values))
        return float(values @ self.weights / self.weights.sum())

    def _cost(self, costs: Costs, acting: Any, leaving: Any = None) -> float:
        """The mean cost per row, where targeting counts by one weight and leaving by the other.

        By default the two add up to 1, as probabilities do.
        """
        total, idle = 0.0, isinstance(acting, float) and acting == 0 and leaving is None
        cells = [cell for cell in costs._in_use if cell >= 2 or not idle]
        for rows in blocks(len(self.y)) if cells else ():
            act = part(acting, rows)
            shares = act, 1 - act if leaving is None else part(leaving, rows)
            positive = self.y[rows].astype(np.float64)
            for cell in cells:
                cost, share = costs._cell(cell, rows), positive * shares[cell // 2]
                if cell % 2:  # the negatives have what the positives leave
                    np.subtract(shares[cell // 2], share, out=share)
                if self.weights is not None:
                    share *= self.weights[rows]
                total += share.dot(cost) if isinstance(cost, np.ndarray) else share.sum() * cost
        return float(total / (len(self.y) if self.weights is None else self.weights.sum()))

    @cached
    def _ranking(self) -> Ranking:
        return Ranking.of(self.scores)

    @cached
    def _envelope(self) -> Envelope:
        return Envelope(self.y, self.scores, self.weights)

    def _over_cuts(self, values: Floats) -> Floats:
        """For each cut, the sum of a value over its rows, per row of the whole sample."""
        if self.weights is None:
            totals = self._ranking.totals(values)
            return np.divide(totals, len(values), out=totals)
        return self._ranking.totals(values * (self.weights / self.weights.sum()))

    @property
    def _rates(self) -> Floats:
        if self.weights is None:
            return self._ranking.sizes / len(self.y)
        return self._over_cuts(np.ones(len(self.y)))

    def _threshold_at(self, rate: float) -> float:
        """The lowest targeted score of the cut whose share is nearest, the smaller on a draw."""
        distance = np.abs(self._rates - rate)
        return float(self._ranking.thresholds[np.argmax(distance <= distance.min() + 1e-13)])

    def _best_cut(self, gain: Floats) -> int:
        """The smallest cut that gains the most, but for rounding."""
        totals = self._over_cuts(gain)
        return int(np.argmax(totals >= totals.max() - 1e-13 * self.mean(np.abs(gain))))


class Strategy:
    """Turns costs and scores into one number. Subclass it, and define :meth:`score`.

    A smooth strategy also defines ``derivatives(costs, sample)``, where the sample's scores are
    margins. It returns each row's gradient of the loss, and a positive curvature.

    Attributes
    ----------
    direction
        Whether a higher or a lower score is better.
    probabilities
        If true, scores outside [0, 1] are refused.
    weighted
        If true, ``sample_weight`` is accepted, and the strategy must honour ``sample.weights``.
    options
        The names of call arguments that are not the matrix's. They arrive in ``costs.options``.
    """

    direction: ClassVar[Direction] = Direction.MAXIMIZE
    probabilities: ClassVar[bool] = False
    weighted: ClassVar[bool] = False
    options: ClassVar[tuple[str, ...]] = ()
    _in_money: ClassVar[bool] = True

    @property
    def name(self) -> str:
        return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(self).__name__).lower()

    def score(self, costs: Costs, sample: Sample) -> float:
        raise NotImplementedError(f"{type(self).__name__} must define score(costs, sample).")

    def optimal_rate(self, costs: Costs, sample: Sample) -> float:
        """Return the share of rows to target."""
        raise InputError(f"{type(self).__name__} has no best cut-off. Use EmpiricalMaxProfit.")

    def optimal_threshold(self, costs: Costs, sample: Sample) -> Values:
        """Return the score from which to target a row. By default it follows from the rate."""
        return sample._threshold_at(self.optimal_rate(costs, sample))

    def _counted(self, costs: Costs, weights: Floats | None) -> Costs:
        """The costs as this strategy counts them."""
        return costs

    def _loss(self, costs: Costs, sample: Sample) -> float:
        return -self.direction.value * self.score(costs, sample)

    def _profits(self, costs: Costs, sample: Sample) -> Floats:
        """The profit per row of each cut."""
        costs = self._counted(costs, sample.weights)
        profits = sample._over_cuts(costs.gain(sample.y))
        profits -= sample._cost(costs, 0.0)
        return profits
