"""One row of the leaderboard from one model's probabilities."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from eprofits._arrays import Bools, Floats
from eprofits.economics._offer_set import Assignment, OfferSet
from eprofits.evaluation._leaderboard import Measures
from eprofits.metrics._empirical_profit import profit_area
from eprofits.metrics._named import empc_score
from eprofits.metrics._payoffs import Payoffs
from eprofits.metrics._ranking import Ranking, auc, lift, lift_index, segment_size
from eprofits.settings._checks import Threshold

TOP = 0.2
HALF = 0.5


def top_share(rows: int) -> float:
    """The top segment, which holds at least one customer."""
    return max(TOP, 1 / rows)


class View(NamedTuple):
    """Customers as one model sees them. A row may stand for many who are alike."""

    y: Bools
    probability: Floats
    menu: OfferSet
    listed: Assignment
    counts: Floats | None = None

    @property
    def payoffs(self) -> Payoffs:
        return self.listed.payoffs

    def ranking(self, key: Floats | None = None) -> Ranking:
        return Ranking.of(self.probability if key is None else key).counting(self.counts)

    def total(self, values: Any) -> float:
        return float(values.sum() if self.counts is None else values @ self.counts)

    def profit(self, menu: OfferSet, threshold: Threshold = "break-even") -> float:
        """With the list redrawn from this menu."""
        return self.total(menu.listed(self.probability, threshold).profits(self.y))

    def acceptance(self, listed: Assignment) -> tuple[float, float]:
        """A fixed list's profit is linear in the acceptance rate: its intercept and slope."""
        none, every = (
            self.total(listed.among(listed.payoffs.at(accept_rate=rate).gain(self.y)))
            for rate in (0.0, 1.0)
        )
        return none, every - none


def f1(y: Bools, probability: Floats, counts: Floats | None = None) -> float:
    flagged = probability > HALF
    hits, alarms, churners = (np.average(e, weights=counts) for e in (flagged & y, flagged, y))
    return float(2 * hits / (alarms + churners))


def accuracy(y: Bools, probability: Floats, counts: Floats | None = None) -> float:
    return float(np.average((probability > HALF) == y, weights=counts))


def profit_columns(
    infixes: Iterable[str], threshold: Threshold
) -> dict[str, tuple[str, bool, Threshold]]:
    """Each one's valuation, whether it counts the top segment only, and its decision rule."""
    return {
        f"e_profits{infix}{'_top' * top}{rule}": (infix, top, cut)
        for infix in infixes
        for top in (False, True)
        for rule, cut in (("", threshold), ("_at_half", HALF))
    }


def list_profits(listed: Assignment, y: Bools, probability: Floats, top: bool = False) -> Floats:
    """Each customer's term, or those of the top segment alone."""
    terms: Floats = listed.profits(y)
    if not top:
        return terms
    return terms * listed.payoffs.segment(probability, top_share(len(y)), "revenue")


def measures(
    profits: dict[str, float], contacted: int, spend: float, line: tuple[float, float], view: View
) -> Measures:
    """``line`` is the list's profit against the acceptance rate."""
    y, scores, counts, ranking = view.y, view.probability, view.counts, view.ranking()
    size, profit = int(ranking.sizes[-1]), profits["e_profits"]
    # Each cut's part of the top segment; tied rows share the places left.
    top = ranking.sizes.clip(None, segment_size(top_share(size), size))
    parts = np.diff(top) / np.diff(ranking.sizes)
    riskiest = parts[np.searchsorted(-ranking.thresholds[1:], -scores)]
    return Measures(
        profits=profits,
        e_profits_per_customer=profit / size,
        contacted=contacted,
        spend=spend,
        return_on_spend=profit / spend if spend else None,
        break_even_accept_rate=-line[0] / line[1] if line[1] > 0 else None,
        auc=auc(y, ranking),
        f1=f1(y, scores, counts),
        accuracy=accuracy(y, scores, counts),
        top_decile_lift=float(lift(y, ranking, max(size // 10, 1))),
        lift_index=lift_index(y, ranking),
        emp=empc_score(y, scores, sample_weight=counts),
        emp_top=empc_score(y, scores, sample_weight=riskiest * (1 if counts is None else counts)),
        auepc=profit_area(view.payoffs.gain(y), ranking) if counts is None else None,
    )
