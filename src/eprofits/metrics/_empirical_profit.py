"""Strategies that walk down the ranking with each row's own gain."""

from dataclasses import dataclass

import numpy as np

from eprofits._arrays import Floats
from eprofits._docstrings import documented
from eprofits.costs._costs import Costs
from eprofits.metrics._ranking import Ranking
from eprofits.metrics._sample import Sample, best_cut, cut_rates, ranking_of
from eprofits.metrics._strategy import Direction, Strategy


@dataclass(frozen=True)
class EmpiricalMaxProfit(Strategy):
    """The profit per customer at the best cut-off, using each customer's own costs.

    The scores need only rank the customers. An uncertain parameter is replaced by its mean.

    Examples
    --------
    >>> from eprofits.metrics import CostMatrix, EmpiricalMaxProfit, Metric
    >>> matrix = CostMatrix().add_tp_benefit("clv").add_fp_cost(10)
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> Metric(matrix, EmpiricalMaxProfit())(churned, scores, clv=[200, 80, 5, 40])
    50.0
    """

    weighted = True

    def score(self, costs: Costs, sample: Sample) -> float:
        return self.direction.value * float(self._profit_curve(costs, sample).max())

    def optimal_rate(self, costs: Costs, sample: Sample) -> float:
        cut = best_cut(sample, costs.gain(sample.y))
        return float(cut_rates(sample)[cut])


class EmpiricalMinCost(EmpiricalMaxProfit):
    """The cost per customer at the best cut-off, using each customer's own costs.

    It is :class:`EmpiricalMaxProfit` with the opposite sign, so lower is better.

    Examples
    --------
    >>> from eprofits.metrics import CostMatrix, EmpiricalMinCost, Metric
    >>> matrix = CostMatrix().add_fn_cost("clv").add_fp_cost(10)
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> Metric(matrix, EmpiricalMinCost())(churned, scores, clv=[200, 80, 5, 40])
    1.25
    """

    direction = Direction.MINIMIZE


@documented()
@dataclass(frozen=True)
class AUEPC(Strategy):
    """The area under the expected profit curve, relative to that of a perfect ranking.

    For each length of contact list, the model's profit is divided by the most that any list of that
    length could earn. Those ratios are averaged over the lengths at which the best list is
    profitable. The result is 1 for a perfect ranking, and can be negative.

    Parameters
    ----------
    normalize
        If true, the area is divided by the range of lengths that the curve covers. If false, it is
        divided by the number of customers.

    Examples
    --------
    >>> from eprofits.metrics import AUEPC, CostMatrix, Metric
    >>> matrix = CostMatrix().add_tp_benefit(50).add_fp_cost(10)
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(Metric(matrix, AUEPC())(churned, scores), 2)
    0.8
    """

    normalize: bool = True

    _in_money = False

    def score(self, costs: Costs, sample: Sample) -> float:
        return profit_area(costs.gain(sample.y), ranking_of(sample), self.normalize)


def profit_area(gain: Floats, ranking: Ranking, normalize: bool = True) -> float:
    """The area under the ratio of a ranking's profit to the most that as many rows could earn."""
    # The running total of the falling gains, computed in one array.
    perfect = -gain
    perfect.sort()
    np.negative(perfect, out=perfect)
    perfect.cumsum(out=perfect)
    # The curve is concave, so its positive part comes first. A true zero may carry rounding.
    peak = max(perfect[perfect.argmax()], 0)
    size = int(np.count_nonzero(perfect > 1e-12 * peak))
    if size == 0:
        return 0.0
    totals = ranking.totals(gain)
    has_ties = len(totals) <= len(gain)
    if has_ties:
        totals = np.interp(np.arange(size + 1), ranking.sizes, totals)
    ratios = totals[1 : size + 1] / perfect[:size]
    area = ratios.sum() - (ratios[0] + ratios[-1]) / 2  # the trapezoid rule
    if not normalize:
        return float(area / len(gain))
    return float(area / (size - 1) if size > 1 else ratios[0])
