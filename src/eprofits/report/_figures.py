"""The figures of a comparison."""

from collections.abc import Iterable
from typing import Any

from eprofits.report._backtest import backtest_figures
from eprofits.report._figure import COLOURS, Chart, Figure
from eprofits.report._rank_figures import radar, ranks
from eprofits.report._words import money
from eprofits.study.judging import _curves as curves
from eprofits.study.judging._results import Results


def _models(chart: Chart, results: Results, lines: Iterable[curves.Line], **style: Any) -> None:
    for rank, (entry, line) in enumerate(zip(results.entries, lines, strict=True)):
        chart.model(rank, entry.name, entry.title, *line, **style)


def _profit(results: Results) -> Figure:
    best = results.best
    size = results.evaluated.size
    by_gain, reach = curves.by_gain(results), results.share_by_everyone
    everyone = "Everyone" if reach == 1 else "As many as fit"
    scarce = results.trial.limits.scarce  # such a list may hold under 1% of the customers
    ticks, share = (".2~%", ".1%") if scarce else (".0%", ".0%")
    chart = Chart(
        ticks, "~s", share_contacted="Share of customers contacted", total_profit="Total profit"
    )
    *lines, perfect = curves.profit(results)
    _models(chart, results, lines)
    chart.guide("Perfect foresight", *perfect, "dash")
    chart.guide("At random", [0, reach], [0, results.baselines["everyone"]])
    chart.point("Chosen list", best.contacted / size, best.e_profits, "circle", COLOURS[0])
    chart.point("Simple rule", results.share_by_rule, results.baselines["simple_rule"], "diamond")
    chart.point(everyone, reach, results.baselines["everyone"], "square")
    chart.point("Nobody", 0, 0, "x")
    caption = (
        f"Customers are added from the highest {'expected gain' if by_gain else 'risk'} down; a "
        f"higher curve earns more. {results.winner.title} stops at {best.contacted / size:{share}} "
        f"of customers and earns {money(best.e_profits)}, where perfect foresight would earn "
        f"{money(results.baselines['perfect'])}."
    )
    caption += " Each curve ends where its list does." * scarce
    return Figure("Profit against the share contacted", caption, chart.data, chart.plot)


def _retention(results: Results) -> Figure | None:
    if (learnt := results.trial.pricing.valuation.learnt) is None:
        return None
    months, survival, low, high, fitted = curves.survival(learnt)
    chart = Chart("", ".0%", months="Tenure in months", retained="Still a customer")
    edge = {"width": 0, "shape": "hv"}
    chart.add("low", "Lower limit", months, low, line=edge, showlegend=False)
    chart.add("high", "95% band", months, high, line=edge, fill="tonexty", fillcolor="#CCE3F0")
    line = {"color": COLOURS[0], "shape": "hv"}
    chart.add("estimate", "Kaplan-Meier curve", months, survival, line=line)
    for rank, (title, each) in enumerate(list(fitted.items())[: len(COLOURS) - 1], 1):
        chart.model(rank, title, title, months, each)
    use = (
        "Lifetime values came ready, so they do not depend on this curve."
        if results.trial.economics.clv
        else "Values come from each customer's own curve, and this is that of them all."
        if results.trial.pricing.valuation.own
        else "Where the curve is steep, customers leave soon and are worth less."
    )
    caption = f"Of those who join, {survival[-1]:.0%} remain after {months[-1]:.0f} months. {use}"
    return Figure("Retention", caption, chart.data, chart.plot)


def _roc(results: Results) -> Figure:
    chart = Chart(
        ".0%", ".0%", false_positive_rate="Stayers flagged", true_positive_rate="Churners caught"
    )
    _models(chart, results, map(curves.roc, results.views))
    chart.guide("At random", [0, 1], [0, 1])
    caption = (
        "A curve nearer the top left tells churners from stayers better, whatever they are worth. "
        f"{results.winner.title} has an area (AUC) of {results.best.auc:.3f}."
    )
    return Figure("ROC", caption, chart.data, chart.plot)


def _lift(results: Results) -> Figure:
    chart = Chart(".0%", "", share="Riskiest share of customers", lift="Lift")
    _models(chart, results, map(curves.lift, results.views))
    chart.guide("At random", [0, 1], [1, 1])
    caption = (
        f"The tenth of customers whom {results.winner.title} finds riskiest churn "
        f"{results.best.top_decile_lift:.1f} times as often as the average customer."
    )
    return Figure("Lift", caption, chart.data, chart.plot)


def _calibration(results: Results) -> Figure:
    chart = Chart(".0%", ".0%", predicted="Predicted churn", observed="Observed churn")
    _models(chart, results, map(curves.calibration, results.views), mode="lines+markers")
    chart.guide("Perfectly calibrated", [0, 1], [0, 1])
    caption = (
        "Each point is a tenth of the customers. Near the diagonal, a model's probabilities can be "
        f"taken at face value, as the break-even rule needs. {results.winner.title} is off by "
        f"{100 * curves.calibration_error(results.views[0]):.1f} percentage points on average."
    )
    return Figure("Calibration", caption, chart.data, chart.plot)


def _acceptance(results: Results) -> Figure:
    rates, chosen, redrawn, everyone = curves.acceptance(results)
    chart = Chart(
        ".0%", "~s", accept_rate="Contacted churners who stay", total_profit="Total profit"
    )
    chart.model(0, "Chosen list", "Chosen list", rates, chosen)
    chart.model(2, "Redrawn list", "List redrawn for each rate", rates, redrawn)
    chart.guide("Everyone" if results.share_by_everyone == 1 else "At random", rates, everyone)
    needed = results.best.break_even_accept_rate
    if needed is not None and needed <= 1:
        chart.point("Break-even", needed, 0, "circle")
        reading = f"The chosen list pays for itself once {needed:.0%} of its churners stay."
    else:
        reading = "The chosen list earns nothing at any acceptance rate."
    caption = f"{reading} If you expect a lower rate than assumed, a shorter list does better."
    caption += " Here every offer has the same rate." * (len(results.trial.limits.offers) > 1)
    return Figure("How many must accept the offer", caption, chart.data, chart.plot)


def figures(results: Results) -> dict[str, Figure]:
    """Draw the figures that apply. Their data are plain columns, for the caller to frame."""
    drawn = [_profit, _retention, _roc, _lift, _calibration, _acceptance]
    drawn += [radar, ranks] * (len(results.models) > 1)
    found = {draw.__name__.lstrip("_"): figure for draw in drawn if (figure := draw(results))}
    return {"profit": found["profit"]} | backtest_figures(results) | found
