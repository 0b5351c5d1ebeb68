"""The numbers behind the figures. Each has a fixed number of points, however many customers."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy.stats import rankdata

from eprofits._arrays import Floats
from eprofits.economics._offer_set import Assignment
from eprofits.economics._valuation import Retention
from eprofits.evaluation._measures import View
from eprofits.evaluation._results import Results
from eprofits.metrics import _ranking

Line: TypeAlias = tuple[Floats, Floats]
_SHARES = np.linspace(0, 1, 201)


def profit(results: Results) -> Iterator[Line]:
    """Against the share contacted: for each model, and then with perfect foresight."""
    size, scarce = results.evaluated.size, results.trial.limits.scarce

    def line(view: View, listed: Assignment, key: Floats, shares: Floats) -> Line:
        if scarce:  # a longer list would pass the limits
            key = np.where(listed.contacted, key, key.min() - 1)
            shares = _SHARES * view.total(listed.contacted) / size
        return shares, view.ranking(key).totals_at(listed.payoffs.gain(view.y), shares * size)

    for row, view in zip(results.models, results.views, strict=True):
        key = view.payoffs.expected_gain(view.probability) if by_gain(results) else view.probability
        yield line(view, view.listed, key, np.union1d(_SHARES, [row.measures.contacted / size]))
    foreseen = view.menu.listed(view.y * 1.0)
    yield line(view, foreseen, foreseen.payoffs.gain(view.y), _SHARES)


def by_gain(results: Results) -> bool:
    """Whether lists are drawn by expected gain, and not by risk."""
    return results.evaluated.threshold == "break-even" or results.trial.limits.scarce


def survival(learnt: Retention) -> tuple[Floats, Floats, Floats, Floats, dict[str, Floats]]:
    """Months, the observed curve with its band, and the fitted curves by title."""
    curve = learnt.observed
    picks = np.unique(np.rint(np.linspace(0, len(curve.tenures_) - 1, 400)).astype(int))
    months = np.union1d([0], curve.tenures_[picks])
    fitted = {title: each.survival(months) for title, each in learnt.curves_to_draw}
    return months, curve.survival(months), *curve.band(months), fitted


def roc(view: View) -> Line:
    size = (ranking := view.ranking()).sizes[-1]
    shares = [ranking.totals_at(y, _SHARES * size) / view.total(y) for y in (~view.y, view.y)]
    return shares[0], shares[1]


def lift(view: View) -> Line:
    steps, ranking = np.arange(1, 21), view.ranking()
    sizes = np.maximum(ranking.sizes[-1] * steps // 20, 1)
    return steps / 20, _ranking.lift(view.y, ranking, sizes)


def calibration(view: View) -> Line:
    edges = np.linspace(0, (ranking := view.ranking()).sizes[-1], 11)
    tenths = [np.diff(ranking.totals_at(each, edges)) for each in (view.probability, view.y)]
    return tenths[0] / np.diff(edges), tenths[1] / np.diff(edges)


def calibration_error(view: View) -> float:
    return float(np.abs(np.subtract(*calibration(view))).mean())


def acceptance(results: Results) -> tuple[Floats, Floats, list[float], Floats]:
    """Acceptance rates, and the profit of the chosen list, of one redrawn, and of everyone."""
    rates, view = np.linspace(0, 1, 21), results.views[0]
    lists = view.listed, results.evaluated.everyone(view.menu)
    chosen, everyone = (start + slope * rates for start, slope in map(view.acceptance, lists))
    return rates, chosen, [view.profit(view.menu.accepted_by(rate)) for rate in rates], everyone


def side_by_side(results: Results, measures: Sequence[str]) -> tuple[Any, Any, Any]:
    """By model and measure: the values, those scaled from worst to best, and their ranks."""
    values = np.array([[row.to_dict()[key] for key in measures] for row in results.models])
    spread, above = np.ptp(values, axis=0), values - values.min(axis=0)
    scaled = np.divide(above, spread, out=np.ones_like(values), where=spread > 0)
    return values, scaled, rankdata(-values, "min", axis=0)
