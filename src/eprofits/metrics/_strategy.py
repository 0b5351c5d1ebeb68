"""The base class of strategies, which turn costs and scores into one number."""

import re
from enum import Enum
from typing import ClassVar

from eprofits._arrays import Floats, Values
from eprofits._docstrings import documented
from eprofits.costs._costs import Costs
from eprofits.diagnostics import InputError
from eprofits.metrics._parameter_docs import METRIC_TERMS
from eprofits.metrics._sample import Sample, cut_totals, mean_cost, threshold_at_rate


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
    _in_money: ClassVar[bool] = True  # as opposed to a ratio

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
            "target.",
            code="no-best-cutoff",
            hint="Use the same cost matrix with the strategy EmpiricalMaxProfit.",
        )

    @documented(METRIC_TERMS)
    def optimal_threshold(self, costs: Costs, sample: Sample) -> Values:
        """Return the lowest score at which a customer should be targeted.

        Unless a subclass defines it, this is the score that targets :meth:`optimal_rate` of them.
        """
        return threshold_at_rate(sample, self.optimal_rate(costs, sample))

    def _effective_costs(self, costs: Costs, weights: Floats | None) -> Costs:
        """The costs as this strategy counts them."""
        return costs

    def _loss(self, costs: Costs, sample: Sample) -> float:
        """What a model minimises."""
        return -self.direction.value * self.score(costs, sample)

    def _profit_curve(self, costs: Costs, sample: Sample) -> Floats:
        """The profit per row of each cut."""
        costs = self._effective_costs(costs, sample.weights)
        profits = cut_totals(sample, costs.gain(sample.y))
        profits -= mean_cost(sample, costs, acting=0.0)
        return profits
