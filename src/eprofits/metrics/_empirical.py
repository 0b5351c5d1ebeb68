"""Strategies that walk down the ranking with each row's own gain."""

from dataclasses import dataclass

import numpy as np

from eprofits._inputs import Floats
from eprofits.costs._costs import Costs
from eprofits.metrics._ranking import Ranking
from eprofits.metrics._strategy import Direction, Sample, Strategy


@dataclass(frozen=True)
class EmpiricalMaxProfit(Strategy):
    """The profit per row at the best cut-off, with each row's own costs."""

    weighted = True

    def score(self, costs: Costs, sample: Sample) -> float:
        return self.direction.value * float(self._profits(costs, sample).max())

    def optimal_rate(self, costs: Costs, sample: Sample) -> float:
        return float(sample._rates[sample._best_cut(costs.gain(sample.y))])


class EmpiricalMinCost(EmpiricalMaxProfit):
    """:class:`EmpiricalMaxProfit` with the opposite sign."""

    direction = Direction.MINIMIZE


@dataclass(frozen=True)
class AUEPC(Strategy):
    """The area under the profit curve, relative to a perfect ranking's while that is positive.

    It is 1 for a perfect ranking, and can be negative. With ``normalize=False`` the area is divided
    by all the rows, not only those that the curve covers.
    """

    normalize: bool = True

    _in_money = False

    def score(self, costs: Costs, sample: Sample) -> float:
        return profit_area(costs.gain(sample.y), sample._ranking, self.normalize)


def profit_area(gain: Floats, ranking: Ranking, normalize: bool = True) -> float:
    perfect = -gain
    perfect.sort()
    np.negative(perfect, out=perfect).cumsum(out=perfect)
    # The curve is concave, so its positive part comes first. A true zero may carry rounding.
    size = int(np.count_nonzero(perfect > 1e-12 * max(perfect[perfect.argmax()], 0)))
    if size == 0:
        return 0.0
    totals = ranking.totals(gain)
    if len(totals) <= len(gain):
        totals = np.interp(np.arange(size + 1), ranking.sizes, totals)
    ratios = totals[1 : size + 1] / perfect[:size]
    area = ratios.sum() - (ratios[0] + ratios[-1]) / 2
    if not normalize:
        return float(area / len(gain))
    return float(area / (size - 1) if size > 1 else ratios[0])
