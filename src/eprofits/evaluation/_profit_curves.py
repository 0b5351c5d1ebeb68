"""The numbers behind the figures. Each has a fixed number of points, however many customers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from eprofits._arrays import Floats
from eprofits.economics._offer_set import Assignment
from eprofits.economics._valuation import Retention
from eprofits.evaluation._leaderboard import ModelView
from eprofits.evaluation._results import Results
from eprofits.metrics._ranking import lift

_SHARES = np.linspace(0, 1, 201)
_SURVIVAL_POINTS = 400


class CurvePoints(NamedTuple):
    x: Floats
    y: Floats


class RetentionCurves(NamedTuple):
    months: Floats
    observed: Floats
    low: Floats
    high: Floats
    fitted: dict[str, Floats]  # by title


class AcceptanceCurves(NamedTuple):
    """Total profit at each acceptance rate."""

    rates: Floats
    chosen_list: Floats
    redrawn_list: list[float]
    everyone: Floats


class MeasureMatrices(NamedTuple):
    """Each has a row for each model and a column for each measure."""

    values: Floats
    scaled: Floats  # from 0 for the worst model to 1 for the best
    ranks: Floats


def ranks_by_gain(results: Results) -> bool:
    """Whether lists are chosen by expected gain, and not by risk."""
    return results.evaluator.threshold == "break-even" or results.setup.limits.scarce


def profit_curves(results: Results) -> list[CurvePoints]:
    """Each model's profit against the share contacted."""
    curves = []
    for row, view in zip(results.leaderboard, results.views, strict=True):
        priority = view.probability
        if ranks_by_gain(results):
            priority = view.payoffs.expected_gain(view.probability)
        shares = np.union1d(_SHARES, [row.measures.contacted / results.evaluator.size])
        curves.append(_profit_curve(results, view, view.contact_list, priority, shares))
    return curves


def perfect_profit_curve(results: Results) -> CurvePoints:
    """The same for someone who knows who will leave."""
    view = results.views[-1]
    contact_list = view.offers.best_list(view.y.astype(np.float64))
    return _profit_curve(results, view, contact_list, contact_list.payoffs.gain(view.y), _SHARES)


def _profit_curve(
    results: Results, view: ModelView, contact_list: Assignment, priority: Floats, shares: Floats
) -> CurvePoints:
    size = results.evaluator.size
    if results.setup.limits.scarce:  # a longer list would pass the limits
        priority = np.where(contact_list.contacted, priority, priority.min() - 1)
        shares = _SHARES * view.total(contact_list.contacted) / size
    gain = contact_list.payoffs.gain(view.y)
    return CurvePoints(shares, view.ranking(priority).totals_at(gain, shares * size))


def retention_curves(retention: Retention) -> RetentionCurves:
    observed = retention.observed
    picks = np.rint(np.linspace(0, len(observed.tenures_) - 1, _SURVIVAL_POINTS)).astype(int)
    months = np.union1d([0], observed.tenures_[picks])
    low, high = observed.band(months)
    return RetentionCurves(
        months=months,
        observed=observed.survival(months),
        low=low,
        high=high,
        fitted={title: curve.survival(months) for title, curve in retention.curves_to_draw},
    )


def roc_curve(view: ModelView) -> CurvePoints:
    ranking = view.ranking()
    sizes = _SHARES * ranking.sizes[-1]
    false_positive_rate = ranking.totals_at(~view.y, sizes) / view.total(~view.y)
    true_positive_rate = ranking.totals_at(view.y, sizes) / view.total(view.y)
    return CurvePoints(false_positive_rate, true_positive_rate)


def lift_curve(view: ModelView) -> CurvePoints:
    ranking = view.ranking()
    twentieths = np.arange(1, 21)
    sizes = np.maximum(ranking.sizes[-1] * twentieths // 20, 1)
    return CurvePoints(twentieths / 20, lift(view.y, ranking, sizes))


def calibration_curve(view: ModelView) -> CurvePoints:
    """Predicted and observed churn in each tenth of the customers."""
    ranking = view.ranking()
    edges = np.linspace(0, ranking.sizes[-1], 11)
    predicted = np.diff(ranking.totals_at(view.probability, edges)) / np.diff(edges)
    observed = np.diff(ranking.totals_at(view.y, edges)) / np.diff(edges)
    return CurvePoints(predicted, observed)


def calibration_error(view: ModelView) -> float:
    predicted, observed = calibration_curve(view)
    return float(np.abs(predicted - observed).mean())


def acceptance_curves(results: Results) -> AcceptanceCurves:
    rates = np.linspace(0, 1, 21)
    view = results.winner_view
    return AcceptanceCurves(
        rates=rates,
        chosen_list=view.profit_line(view.contact_list).at(rates),
        redrawn_list=[view.profit(view.offers.accepted_by(rate)) for rate in rates],
        everyone=view.profit_line(results.evaluator.everyone_list(view.offers)).at(rates),
    )


def measure_matrices(results: Results, measures: Sequence[str]) -> MeasureMatrices:
    rows = [row.to_dict() for row in results.leaderboard]
    values = np.array([[row[measure] for measure in measures] for row in rows])
    spread = np.ptp(values, axis=0)
    above_worst = values - values.min(axis=0)
    return MeasureMatrices(
        values=values,
        scaled=np.divide(above_worst, spread, out=np.ones_like(values), where=spread > 0),
        ranks=rankdata(-values, "min", axis=0),
    )
