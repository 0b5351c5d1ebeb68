"""One row of the leaderboard from one model's probabilities."""

from typing import Any, NamedTuple

import numpy as np

from eprofits._inputs import Bools, Floats
from eprofits.metrics._empirical import profit_area
from eprofits.metrics._named import empc_score
from eprofits.metrics._payoffs import Payoffs, Threshold
from eprofits.metrics._ranking import Ranking, auc, lift, lift_index, segment_size

TOP = 0.2
HALF = 0.5


def top_share(rows: int) -> float:
    """The top segment, which holds at least one customer."""
    return max(TOP, 1 / rows)


class View(NamedTuple):
    """Customers as one model sees them. A row may stand for many who are alike."""

    y: Bools
    probability: Floats
    payoffs: Payoffs
    counts: Floats | None = None

    def ranking(self, key: Floats | None = None) -> Ranking:
        return Ranking.of(self.probability if key is None else key).counting(self.counts)

    def total(self, values: Any) -> float:
        return float(values.sum() if self.counts is None else values @ self.counts)

    def profit(self, threshold: Threshold, **rates: float) -> float:
        """With the list redrawn for these rates."""
        return self.total(self.payoffs.at(**rates).profits(self.y, self.probability, threshold))

    def acceptance(self, contacted: Any) -> tuple[float, float]:
        """A fixed list's profit is linear in the acceptance rate: its intercept and slope."""
        none, every = (
            self.total(self.payoffs.at(accept_rate=rate).gain(self.y) * contacted)
            for rate in (0.0, 1.0)
        )
        return none, every - none


def f1(y: Bools, probability: Floats, counts: Floats | None = None) -> float:
    flagged = probability > HALF
    hits, alarms, churners = (
        np.average(each, weights=counts) for each in (flagged & y, flagged, y)
    )
    return float(2 * hits / (alarms + churners))


def accuracy(y: Bools, probability: Floats, counts: Floats | None = None) -> float:
    return float(np.average((probability > HALF) == y, weights=counts))


def campaign(
    profit: float, size: int, contacted: int, spend: float, intercept: float, slope: float
) -> dict[str, Any]:
    return {
        "e_profits_per_customer": profit / size,
        "contacted": contacted,
        "spend": spend,
        "return_on_spend": profit / spend if spend else None,
        "break_even_accept_rate": -intercept / slope if slope > 0 else None,
    }


def classic(y: Bools, scores: Floats, ranking: Ranking, counts: Floats | None) -> dict[str, Any]:
    size = int(ranking.sizes[-1])
    # Each cut's part of the top segment; tied rows share the places left.
    parts = np.diff(ranking.sizes.clip(None, segment_size(top_share(size), size))) / np.diff(
        ranking.sizes
    )
    riskiest = parts[np.searchsorted(-ranking.thresholds[1:], -scores)]
    return {
        "auc": auc(y, ranking),
        "f1": f1(y, scores, counts),
        "accuracy": accuracy(y, scores, counts),
        "top_decile_lift": float(lift(y, ranking, max(size // 10, 1))),
        "lift_index": lift_index(y, ranking),
        "emp": empc_score(y, scores, sample_weight=counts),
        "emp_top": empc_score(
            y, scores, sample_weight=riskiest * (1 if counts is None else counts)
        ),
    }


def measure(
    y: Bools, probability: Floats, valuations: dict[str, Payoffs], threshold: Threshold
) -> dict[str, Any]:
    """``valuations`` maps a column's infix to payoffs; the run's own has the empty one."""
    row: dict[str, Any] = {}
    top = top_share(len(y))
    for infix, payoffs in valuations.items():
        for segment, share in (("", 1.0), ("_top", top)):
            for rule, cut in (("", threshold), ("_at_half", HALF)):
                profit = payoffs.profits(y, probability, cut, share).sum()
                row[f"e_profits{infix}{segment}{rule}"] = float(profit)
    payoffs, ranking = valuations[""], Ranking.of(probability)
    contacted = payoffs.contacted(probability, threshold)
    spend = float(payoffs.spend(y)[contacted].sum())
    line = View(y, probability, payoffs).acceptance(contacted)
    row |= campaign(row["e_profits"], len(y), int(contacted.sum()), spend, *line)
    row |= classic(y, probability, ranking, None)
    return row | {"auepc": profit_area(payoffs.gain(y), ranking)}
