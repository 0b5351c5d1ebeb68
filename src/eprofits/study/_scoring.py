"""One row of the leaderboard from one model's probabilities."""

from typing import Any

import numpy as np

from eprofits._inputs import Bools, Floats
from eprofits.metrics._empirical import profit_area
from eprofits.metrics._named import empc_score
from eprofits.metrics._payoffs import Payoffs, Threshold
from eprofits.metrics._ranking import Ranking, auc, lift, lift_index

TOP = 0.2
HALF = 0.5


def top_share(rows: int) -> float:
    """The top segment, which holds at least one customer."""
    return max(TOP, 1 / rows)


def f1(y: Bools, probability: Floats) -> float:
    flagged = probability > HALF
    return float(2 * (flagged & y).sum() / (flagged.sum() + y.sum()))


def accuracy(y: Bools, probability: Floats) -> float:
    return float(np.mean((probability > HALF) == y))


def profit_and_acceptance(payoffs: Payoffs, y: Bools, contacted: Bools) -> tuple[float, float]:
    """A fixed list's profit is linear in the acceptance rate: return its intercept and slope."""
    none, every = (payoffs.at(accept_rate=rate).gain(y)[contacted].sum() for rate in (0.0, 1.0))
    return float(none), float(every - none)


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
    intercept, slope = profit_and_acceptance(payoffs, y, contacted)
    return row | {
        "e_profits_per_customer": row["e_profits"] / len(y),
        "contacted": int(contacted.sum()),
        "spend": spend,
        "return_on_spend": row["e_profits"] / spend if spend else None,
        "break_even_accept_rate": -intercept / slope if slope > 0 else None,
        "auc": auc(y, ranking),
        "f1": f1(y, probability),
        "accuracy": accuracy(y, probability),
        "top_decile_lift": float(lift(y, ranking, max(len(y) // 10, 1))),
        "lift_index": lift_index(y, ranking),
        "emp": empc_score(y, probability),
        "emp_top": empc_score(
            y, probability, sample_weight=payoffs.segment(probability, top, "risk")
        ),
        "auepc": profit_area(payoffs.gain(y), ranking),
    }
