"""A row of the leaderboard, and how its measures follow from one model's probabilities."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from eprofits._arrays import Bools, Floats
from eprofits._records import Record, Spread
from eprofits.economics._offer_set import Assignment, OfferSet
from eprofits.metrics._empirical_profit import profit_area
from eprofits.metrics._named import empc_score
from eprofits.metrics._payoffs import Payoffs
from eprofits.metrics._ranking import Ranking, auc, lift, lift_index, segment_size
from eprofits.settings._checks import Threshold

HALF = 0.5  # the threshold of F1, of accuracy, and of the paper's own decision rule
_TOP_SHARE = 0.2


class Tuning(Record):
    cv_score: float
    """[that of `--tune-on`] The cross-validated score by which `compare` chose."""
    parameters: str
    """The settings that it chose."""


class Measures(Record):
    profits: Spread[dict[str, float]]
    """[money] Variants of the profit. `_trr` uses each customer's own retention rate, and `_arr`
    the average rate; neither exists if you supplied lifetime values. `_top` counts only the 20% of
    customers with the highest revenue. `_at_half` uses a threshold of 0.5. They follow `e_profits`
    in that order, as in `e_profits_trr_top`."""
    e_profits_per_customer: float
    """[money] The profit, divided by the number of evaluated customers."""
    contacted: int
    """[customers] How many are contacted."""
    spend: float
    """[money] The cost of the contacts, and of the offers that are taken."""
    return_on_spend: float | None
    """[ratio] The profit divided by that cost."""
    break_even_accept_rate: float | None
    """[share] The acceptance rate at which the same list would earn nothing."""
    auc: float
    """[share] The area under the ROC curve."""
    f1: float
    """[share] The F1 score at a threshold of 0.5."""
    accuracy: float
    """[share] The accuracy at a threshold of 0.5."""
    top_decile_lift: float
    """[ratio] The churn rate of the riskiest tenth (rounded down) over the overall rate."""
    lift_index: float
    """[index] The mean weight of the churners, where one in the riskiest tenth weighs 1.0, one in
    the next tenth 0.9, and so on down to 0.1."""
    emp: float
    """[money] `empc_score` at its defaults, per customer."""
    emp_top: float
    """[money] The same over the riskiest 20%."""
    auepc: float | None
    """[ratio] `AUEPC`, under the run's economics."""

    @property
    def e_profits(self) -> float:
        return self.profits["e_profits"]

    def per_campaign(self, campaigns: int) -> Self:
        """From totals over so many campaigns, those of an average one."""
        return replace(
            self,
            profits={key: total / campaigns for key, total in self.profits.items()},
            contacted=customers_per_campaign(self.contacted, campaigns),
            spend=self.spend / campaigns,
        )


class BinnedMeasures(Measures):
    """Measures from scores that an engine rounded into bins."""

    auc_error_bound: float


class LeaderboardRow(Record):
    name: str
    """The model, or the column of scores."""
    e_profits: float
    """[money] The profit at the run's threshold."""
    e_profits_low: float
    """[money] The lower end of its interval."""
    e_profits_high: float
    """[money] The upper end."""
    measures: Spread[Measures]
    tuning: Spread[Tuning | None]


class ProfitColumn(NamedTuple):
    """One of the ways in which the leaderboard counts a model's profit."""

    key: str
    valuation: str  # the infix of the key, such as "_trr"; empty for the run's own
    top_only: bool  # whether it counts only the top segment
    threshold: Threshold


class ProfitLine(NamedTuple):
    """A fixed list's profit, which is linear in the acceptance rate."""

    if_none_accept: float
    if_all_accept: float

    @property
    def slope(self) -> float:
        return self.if_all_accept - self.if_none_accept

    @property
    def break_even_rate(self) -> float | None:
        return -self.if_none_accept / self.slope if self.slope > 0 else None

    def at(self, accept_rates: Floats) -> Floats:
        return self.if_none_accept + self.slope * accept_rates


@dataclass(frozen=True)
class ModelView:
    """Customers as one model sees them. A row may stand for many who are alike."""

    y: Bools
    probability: Floats
    offers: OfferSet
    contact_list: Assignment
    counts: Floats | None = None  # the customers that each row stands for

    @property
    def payoffs(self) -> Payoffs:
        return self.contact_list.payoffs

    @property
    def churners(self) -> int:
        return round(self.total(self.y))

    def ranking(self, key: Floats | None = None) -> Ranking:
        """The customers in order of the key, or else of their probability."""
        return Ranking.from_scores(self.probability if key is None else key).counting(self.counts)

    def total(self, values: Any) -> float:
        return float(values.sum() if self.counts is None else values @ self.counts)

    def profit(self, offers: OfferSet) -> float:
        """With the list chosen again for these offers, at break-even."""
        return self.total(offers.best_list(self.probability).profits(self.y))

    def profit_line(self, contact_list: Assignment) -> ProfitLine:
        def profit_at(accept_rate: float) -> float:
            gain = contact_list.payoffs.at(accept_rate=accept_rate).gain(self.y)
            return self.total(contact_list.among(gain))

        return ProfitLine(profit_at(0.0), profit_at(1.0))


def customers_per_campaign(customers: int, campaigns: int) -> int:
    """The mean, rounded up."""
    return (customers + campaigns - 1) // campaigns


def top_share(rows: int) -> float:
    """The share of the top segment, which holds at least one customer."""
    return max(_TOP_SHARE, 1 / rows)


def profit_columns(valuations: Iterable[str], threshold: Threshold) -> Iterator[ProfitColumn]:
    for valuation in valuations:
        for segment, top_only in (("", False), ("_top", True)):
            key = f"e_profits{valuation}{segment}"
            yield ProfitColumn(key, valuation, top_only, threshold)
            yield ProfitColumn(f"{key}_at_half", valuation, top_only, HALF)


def list_profits(
    contact_list: Assignment, y: Bools, probability: Floats, top_only: bool = False
) -> Floats:
    """What a list earns from each customer, or from those of the top segment alone."""
    profits: Floats = contact_list.profits(y)
    if not top_only:
        return profits
    return profits * contact_list.payoffs.segment(probability, top_share(len(y)), "revenue")


def f1(y: Bools, probability: Floats, counts: Floats | None = None) -> float:
    flagged = probability > HALF
    hits = np.average(flagged & y, weights=counts)
    alarms = np.average(flagged, weights=counts)
    churners = np.average(y, weights=counts)
    return float(2 * hits / (alarms + churners))


def accuracy(y: Bools, probability: Floats, counts: Floats | None = None) -> float:
    return float(np.average((probability > HALF) == y, weights=counts))


def measure_model(
    view: ModelView, *, profits: dict[str, float], contacted: int, spend: float, line: ProfitLine
) -> Measures:
    """Join a list's exact totals to the measures of how well the model ranks customers."""
    y = view.y
    counts = view.counts
    ranking = view.ranking()
    size = int(ranking.sizes[-1])
    profit = profits["e_profits"]
    top_weights = _share_in_riskiest_segment(view.probability, ranking)
    if counts is not None:
        top_weights = top_weights * counts
    return Measures(
        profits=profits,
        e_profits_per_customer=profit / size,
        contacted=contacted,
        spend=spend,
        return_on_spend=profit / spend if spend else None,
        break_even_accept_rate=line.break_even_rate,
        auc=auc(y, ranking),
        f1=f1(y, view.probability, counts),
        accuracy=accuracy(y, view.probability, counts),
        top_decile_lift=float(lift(y, ranking, max(size // 10, 1))),
        lift_index=lift_index(y, ranking),
        emp=empc_score(y, view.probability, sample_weight=counts),
        emp_top=empc_score(y, view.probability, sample_weight=top_weights),
        auepc=profit_area(view.payoffs.gain(y), ranking) if counts is None else None,
    )


def _share_in_riskiest_segment(probability: Floats, ranking: Ranking) -> Floats:
    """1 for a row in the top segment by risk, and 0 outside. Tied rows share the places left."""
    size = int(ranking.sizes[-1])
    places_taken = ranking.sizes.clip(None, segment_size(top_share(size), size))
    share_by_cut = np.diff(places_taken) / np.diff(ranking.sizes)
    cut_of_row = np.searchsorted(-ranking.thresholds[1:], -probability)
    return np.asarray(share_by_cut[cut_of_row])
