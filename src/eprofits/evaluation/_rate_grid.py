"""The models' lists at every pair of an acceptance rate and an offer rate."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from eprofits._arrays import Floats, Indices
from eprofits.evaluation._measures import View
from eprofits.evaluation._results import Results
from eprofits.metrics._payoffs import Payoffs
from eprofits.settings._checks import Threshold

_USUAL = {"accept_rate": np.arange(21) / 20, "offer_rate": np.arange(21) / 50}


class GridTotals(NamedTuple):
    """Each is by offer rate and acceptance rate."""

    contacted: Floats
    profit: Floats
    spend: Floats


@dataclass(frozen=True)
class RateGrid:
    rates: dict[str, list[float]]  # which include the run's own
    own: dict[str, int]  # the places of those
    redrawn: list[GridTotals]  # for each model, as a run at those rates would choose its list
    kept: GridTotals  # of the winner's list as it is
    everyone: GridTotals

    @classmethod
    def of(cls, results: Results) -> Self | None:
        """None where a rate is no single number, or limits would need a solver in every cell."""
        given, views = results.trial.pricing.rates, results.views
        if not results.trial.limits.usual or any(isinstance(given[n], str) for n in _USUAL):
            return None
        rates = {
            name: sorted({*usual.tolist(), float(given[name])}) for name, usual in _USUAL.items()
        }
        accepts, threshold = np.array(rates["accept_rate"]), results.evaluated.threshold

        def totals(view: View, contacted: object = None) -> GridTotals:
            rows = []
            for rate in rates["offer_rate"]:
                ends = [view.menu.usual.at(offer_rate=rate, accept_rate=e) for e in (0.0, 1.0)]
                needed = _needed(view, ends, threshold, contacted)
                rows.append(_along(view, ends, np.searchsorted(accepts, needed, "right"), accepts))
            return GridTotals(*np.swapaxes(rows, 0, 1))

        own = {name: values.index(float(given[name])) for name, values in rates.items()}
        first = views[0]
        kept, everyone = totals(first, first.listed.contacted), totals(first, first.y | True)
        return cls(rates, own, [*map(totals, views)], kept, everyone)


def _needed(view: View, ends: list[Payoffs], threshold: Threshold, contacted: object) -> Floats:
    """The acceptance rate above which each customer is on the list."""
    if contacted is None and threshold != "break-even":
        contacted = ends[0].contacted(view.probability, threshold)
    if contacted is not None:
        return np.where(np.asarray(contacted), -np.inf, np.inf)
    none, every = (each.expected_gain(view.probability) for each in ends)
    never = np.full(len(none), np.inf)
    return np.asarray(np.divide(none, none - every, out=never, where=every > none))


def _along(view: View, ends: list[Payoffs], joins: Indices, accepts: Floats) -> list[Floats]:
    """Profit and spend are linear in the acceptance rate, so one pass gives them at every rate."""
    weights = np.ones(len(joins)) if view.counts is None else view.counts

    def summed(values: Floats) -> Floats:
        return np.bincount(joins, values * weights, len(accepts) + 1).cumsum()[:-1]

    found = [summed(np.ones(len(joins)))]
    for term in (Payoffs.gain, Payoffs.spend):
        none, every = (summed(term(each, view.y)) for each in ends)
        found.append(none + accepts * (every - none))
    return found
