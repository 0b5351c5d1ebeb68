"""What a strategy is given, and what it must give back."""

import re
from dataclasses import dataclass
from enum import Enum
from typing import Any, ClassVar

import numpy as np

from eprofits._arrays import Bools, Floats, Values, blocks, part
from eprofits._cached import cached
from eprofits._docstrings import documented
from eprofits._text import counted
from eprofits.costs._costs import Costs
from eprofits.diagnostics import InputError
from eprofits.metrics._envelope import Envelope
from eprofits.metrics._glossary import METRIC_TERMS
from eprofits.metrics._ranking import Ranking


class Direction(Enum):
    """Whether a higher or a lower value of a metric is better.

    ``MAXIMIZE`` has the value 1 and ``MINIMIZE`` has -1, so multiplying a score by the value always
    gives a number for which higher is better.

    Examples
    --------
    >>> from eprofits.metrics import Direction, expected_cost_loss
    >>> expected_cost_loss.direction is Direction.MINIMIZE
    True
    """

    MAXIMIZE = 1
    MINIMIZE = -1


@documented()
@dataclass(frozen=True)
class Sample:
    """The customers that a :class:`Strategy` is asked to score.

    Parameters
    ----------
    y
        A boolean array that is True for the positive class, such as churners.
    scores
        An array with the model's score for each customer. All are finite.
    weights
        An array that says how many customers each row stands for, or None if each is one.

    Examples
    --------
    >>> import numpy as np
    >>> from eprofits.metrics import Sample
    >>> sample = Sample(np.array([True, False]), np.array([0.9, 0.2]), np.array([1.0, 3.0]))
    >>> sample.mean(np.array([100.0, 20.0]))
    40.0
    """

    y: Bools
    scores: Floats
    weights: Floats | None = None

    @documented()
    def mean(self, values: Values) -> float:
        """Return the average of a value over the customers, using their weights.

        Parameters
        ----------
        values
            An array with a number for each row, or one number for all of them.
        """
        if not isinstance(values, np.ndarray):
            return float(values)
        if self.weights is None:
            return float(values.sum() / len(values))
        return float(values @ self.weights / self.weights.sum())

    def __repr__(self) -> str:
        return f"<Sample of {counted(len(self.y), 'row')}, {np.count_nonzero(self.y):,} positive>"

    def _cost(self, costs: Costs, acting: Any, leaving: Any = None) -> float:
        """Return the mean cost per row, weighting the costs of targeting and of leaving alone.

        ``acting`` and ``leaving`` are the two weights. By default they add up to 1.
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
        """Return the threshold that targets closest to this share. A tie goes to fewer rows."""
        distance = np.abs(self._rates - rate)
        return float(self._ranking.thresholds[np.argmax(distance <= distance.min() + 1e-13)])

    def _best_cut(self, gain: Floats) -> int:
        """Return the cut that gains the most. Of cuts that differ only by rounding, the first."""
        totals = self._over_cuts(gain)
        return int(np.argmax(totals >= totals.max() - 1e-13 * self.mean(np.abs(gain))))


class Strategy:
    """The rule that turns costs and scores into one number. Subclass it to write your own.

    A subclass defines :meth:`score`. For logistic and boosted models to train on it, it also
    defines ``derivatives(costs, sample)``. There the sample's scores are margins (log-odds), and
    the result is two arrays: each row's gradient of the loss, and a positive second derivative.

    Attributes
    ----------
    direction
        Whether a higher or a lower score is better. By default, higher is.
    probabilities
        If true, the scores must be probabilities, and any outside 0 to 1 are refused.
    weighted
        If true, ``sample_weight`` is accepted, and the strategy must use ``sample.weights``.
    options
        The names of any extra keywords that the strategy takes when the metric is called. Their
        values arrive in ``costs.options``.

    Examples
    --------
    >>> from eprofits.metrics import CostMatrix, Metric, Strategy
    >>> class GainAboveHalf(Strategy):
    ...     def score(self, costs, sample):
    ...         return sample.mean(costs.gain(sample.y) * (sample.scores > 0.5))
    >>> matrix = CostMatrix().add_tp_benefit(50).add_fp_cost(10)
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> Metric(matrix, GainAboveHalf())(churned, scores)
    10.0
    """

    direction: ClassVar[Direction] = Direction.MAXIMIZE
    probabilities: ClassVar[bool] = False
    weighted: ClassVar[bool] = False
    options: ClassVar[tuple[str, ...]] = ()
    _in_money: ClassVar[bool] = True

    @property
    def name(self) -> str:
        """The class's name in lower-case words, such as "max profit". It names the metric."""
        return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(self).__name__).lower()

    @documented(METRIC_TERMS)
    def score(self, costs: Costs, sample: Sample) -> float:
        """Return the metric's value for these costs and customers."""
        raise NotImplementedError(f"{type(self).__name__} must define score(costs, sample).")

    @documented(METRIC_TERMS)
    def optimal_rate(self, costs: Costs, sample: Sample) -> float:
        """Return the share of customers that it is best to target, from 0 to 1."""
        raise InputError(
            f"{type(self).__name__} has no best cut-off, so it cannot say which customers to "
            "target. Use the same cost matrix with the strategy EmpiricalMaxProfit."
        )

    @documented(METRIC_TERMS)
    def optimal_threshold(self, costs: Costs, sample: Sample) -> Values:
        """Return the lowest score at which a customer should be targeted.

        Unless a subclass defines it, this is the score that targets :meth:`optimal_rate` of them.
        """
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
