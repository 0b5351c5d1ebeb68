"""The figures of a comparison. Each has a fixed number of points, however many customers."""

from collections.abc import Callable, Iterator

import numpy as np

from eprofits.metrics._ranking import lift
from eprofits.report._figure import COLOURS, Chart, Figure, canvas
from eprofits.report._rank_figures import radar, ranks
from eprofits.report._words import money
from eprofits.study.judging._measures import View
from eprofits.study.judging._results import Entry, Results

_SHARES = np.linspace(0, 1, 201)


def _each(results: Results) -> Iterator[tuple[int, Entry, View]]:
    return zip(range(len(results.entries)), results.entries, results.views, strict=True)


def _profit(results: Results) -> Figure:
    trial, best, size = results.trial, results.models[0], results.evaluated.size
    chart = Chart(
        ("share_contacted", "total_profit"),
        canvas("Share of customers contacted", "Total profit", ".0%", "~s"),
    )
    by_gain = trial.threshold == "break-even"
    for rank, entry, view in _each(results):
        row, gain = results.models[rank], view.payoffs.gain(view.y)
        ranking = view.ranking(view.payoffs.expected_gain(view.probability) if by_gain else None)
        shares = np.union1d(_SHARES, [row["contacted"] / size])
        chart.model(rank, entry.name, entry.title, shares, ranking.totals_at(gain, shares * size))
    perfect = view.ranking(gain).totals_at(gain, _SHARES * size)
    chart.guide("Perfect foresight", _SHARES, perfect, "dash")
    chart.guide("At random", [0, 1], [0, results.baselines["everyone"]])
    chart.point("Chosen list", best["contacted"] / size, best["e_profits"], "circle", COLOURS[0])
    chart.point("Simple rule", results.share_by_rule, results.baselines["simple_rule"], "diamond")
    chart.point("Everyone", 1, results.baselines["everyone"], "square")
    chart.point("Nobody", 0, 0, "x")
    caption = (
        f"Customers are added from the highest {'expected gain' if by_gain else 'risk'} down; a "
        f"higher curve earns more. {results.winner.title} stops at {best['contacted'] / size:.0%} "
        f"of customers and earns {money(best['e_profits'])}, where perfect foresight would earn "
        f"{money(results.baselines['perfect'])}."
    )
    return Figure("Profit against the share contacted", caption, chart.data, chart.plot)


def _retention(results: Results) -> Figure | None:
    fitted = results.trial.economics.curve_
    if fitted is None:
        return None
    curve = results.trial.economics._observed
    picks = np.unique(np.rint(np.linspace(0, len(curve.tenures_) - 1, 400)).astype(int))
    months = np.union1d([0], curve.tenures_[picks])
    survival, (low, high) = curve.survival(months), curve.band(months)
    chart = Chart(("months", "retained"), canvas("Tenure in months", "Still a customer", "", ".0%"))
    edge = {"width": 0, "shape": "hv"}
    chart.add("low", "Lower limit", months, low, line=edge, showlegend=False)
    chart.add("high", "95% band", months, high, line=edge, fill="tonexty", fillcolor="#CCE3F0")
    line = {"color": COLOURS[0], "shape": "hv"}
    chart.add("estimate", "Kaplan-Meier curve", months, survival, line=line)
    for rank, (title, each) in enumerate(fitted._drawn()[: len(COLOURS) - 1], 1):
        chart.model(rank, title, title, months, each.survival(months))
    use = (
        "Lifetime values came ready, so they do not depend on this curve."
        if results.trial.economics.clv
        else "Where the curve is steep, customers leave soon and are worth less."
    )
    caption = f"Of those who join, {survival[-1]:.0%} remain after {months[-1]:.0f} months. {use}"
    return Figure("Retention", caption, chart.data, chart.plot)


def _roc(results: Results) -> Figure:
    chart = Chart(
        ("false_positive_rate", "true_positive_rate"),
        canvas("Stayers flagged", "Churners caught", ".0%", ".0%"),
    )
    for rank, entry, view in _each(results):
        ranking, sizes = view.ranking(), _SHARES * results.evaluated.size
        caught, flagged = (
            ranking.totals_at(rows, sizes) / view.total(rows) for rows in (view.y, ~view.y)
        )
        chart.model(rank, entry.name, entry.title, flagged, caught)
    chart.guide("At random", [0, 1], [0, 1])
    caption = (
        "A curve nearer the top left tells churners from stayers better, whatever they are worth. "
        f"{results.winner.title} has an area (AUC) of {results.models[0]['auc']:.3f}."
    )
    return Figure("ROC", caption, chart.data, chart.plot)


def _lift(results: Results) -> Figure:
    shares = np.arange(1, 21) / 20
    chart = Chart(("share", "lift"), canvas("Riskiest share of customers", "Lift", ".0%"))
    sizes = np.maximum(results.evaluated.size * np.arange(1, 21) // 20, 1)
    for rank, entry, view in _each(results):
        chart.model(rank, entry.name, entry.title, shares, lift(view.y, view.ranking(), sizes))
    chart.guide("At random", [0, 1], [1, 1])
    caption = (
        f"The tenth of customers whom {results.winner.title} finds riskiest churn "
        f"{results.models[0]['top_decile_lift']:.1f} times as often as the average customer."
    )
    return Figure("Lift", caption, chart.data, chart.plot)


def _calibration(results: Results) -> Figure:
    chart = Chart(
        ("predicted", "observed"), canvas("Predicted churn", "Observed churn", ".0%", ".0%")
    )
    edges = np.linspace(0, results.evaluated.size, 11)
    gaps = []
    for rank, entry, view in _each(results):
        ranking = view.ranking()
        predicted, observed = (
            np.diff(ranking.totals_at(values, edges)) / np.diff(edges)
            for values in (view.probability, view.y)
        )
        gaps.append(np.abs(predicted - observed).mean())
        chart.model(rank, entry.name, entry.title, predicted, observed, mode="lines+markers")
    chart.guide("Perfectly calibrated", [0, 1], [0, 1])
    caption = (
        "Each point is a tenth of the customers. Near the diagonal, a model's probabilities can be "
        f"taken at face value, as the break-even rule needs. {results.winner.title} is off by "
        f"{100 * gaps[0]:.1f} percentage points on average."
    )
    return Figure("Calibration", caption, chart.data, chart.plot)


def _acceptance(results: Results) -> Figure:
    rates, view = np.linspace(0, 1, 21), results.views[0]
    chart = Chart(
        ("accept_rate", "total_profit"),
        canvas("Contacted churners who stay", "Total profit", ".0%", "~s"),
    )
    chosen = view.payoffs.contacted(view.probability, results.trial.threshold)
    intercept, slope = view.acceptance(chosen)
    chart.model(0, "Chosen list", "Chosen list", rates, intercept + slope * rates)
    redrawn = [view.profit("break-even", accept_rate=rate) for rate in rates]
    chart.model(2, "Redrawn list", "List redrawn for each rate", rates, redrawn)
    intercept, slope = view.acceptance(True)
    chart.guide("Everyone", rates, intercept + slope * rates)
    needed = results.models[0]["break_even_accept_rate"]
    if needed is not None and needed <= 1:
        chart.point("Break-even", needed, 0, "circle")
        reading = f"The chosen list pays for itself once {needed:.0%} of its churners stay."
    else:
        reading = "The chosen list earns nothing at any acceptance rate."
    caption = f"{reading} If you expect a lower rate than assumed, a shorter list does better."
    return Figure("How many must accept the offer", caption, chart.data, chart.plot)


_FIGURES: dict[str, Callable[[Results], Figure | None]] = {
    "profit": _profit,
    "retention": _retention,
    "roc": _roc,
    "lift": _lift,
    "calibration": _calibration,
    "acceptance": _acceptance,
    "radar": radar,
    "ranks": ranks,
}


def figures(results: Results) -> dict[str, Figure]:
    """Draw the figures that apply. Their data are plain columns, for the caller to frame."""
    return {name: figure for name, draw in _FIGURES.items() if (figure := draw(results))}
