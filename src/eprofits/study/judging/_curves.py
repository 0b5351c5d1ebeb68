"""The numbers behind the figures. Each has a fixed number of points, however many customers."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy.stats import rankdata

from eprofits._inputs import Floats
from eprofits.metrics import _ranking
from eprofits.study.judging._measures import View
from eprofits.study.judging._results import Results
from eprofits.value._valuation import Retention

Line: TypeAlias = tuple[Floats, Floats]
_SHARES = np.linspace(0, 1, 201)


def profit(results: Results) -> Iterator[Line]:
    """Against the share contacted: for each model, and then with perfect foresight."""
    size, by_gain = results.evaluated.size, results.evaluated.threshold == "break-even"
    for row, view in zip(results.models, results.views, strict=True):
        gain = view.payoffs.gain(view.y)
        shares = np.union1d(_SHARES, [row.measures.contacted / size])
        ranking = view.ranking(view.payoffs.expected_gain(view.probability) if by_gain else None)
        yield shares, ranking.totals_at(gain, shares * size)
    yield _SHARES, view.ranking(gain).totals_at(gain, _SHARES * size)


def survival(learnt: Retention) -> tuple[Floats, Floats, Floats, Floats, dict[str, Floats]]:
    """Months, the observed curve with its band, and the fitted curves by title."""
    curve = learnt.observed
    picks = np.unique(np.rint(np.linspace(0, len(curve.tenures_) - 1, 400)).astype(int))
    months = np.union1d([0], curve.tenures_[picks])
    fitted = {title: each.survival(months) for title, each in learnt.curve._drawn()}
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
    lists = view.payoffs.contacted(view.probability, results.evaluated.threshold), True
    chosen, everyone = (start + slope * rates for start, slope in map(view.acceptance, lists))
    return rates, chosen, [view.profit("break-even", accept_rate=rate) for rate in rates], everyone


def side_by_side(results: Results, measures: Sequence[str]) -> tuple[Any, Any, Any]:
    """By model and measure: the values, those scaled from worst to best, and their ranks."""
    values = np.array([[row.to_dict()[key] for key in measures] for row in results.models])
    spread, above = np.ptp(values, axis=0), values - values.min(axis=0)
    scaled = np.divide(above, spread, out=np.ones_like(values), where=spread > 0)
    return values, scaled, rankdata(-values, "min", axis=0)
