"""The figures of a comparison."""

from collections.abc import Iterable
from typing import Any

from eprofits.evaluation import _profit_curves as curves
from eprofits.evaluation._results import Results
from eprofits.report._backtest import backtest_figures
from eprofits.report._chart import BLUE, COLOURS, Axis, Chart
from eprofits.report._figure import Figure
from eprofits.report._rank_figures import radar, ranks
from eprofits.report._words import earns


def _models(chart: Chart, results: Results, lines: Iterable[curves.Line], **style: Any) -> None:
    for rank, (entry, line) in enumerate(zip(results.entries, lines, strict=True)):
        chart.model(rank, entry.name, entry.title, *line, **style)


def _total(results: Results) -> Axis:
    return Axis.of_money("total_profit", "Total profit", results.money)


def _profit(results: Results) -> Figure:
    best, money = results.best, results.money
    size = results.evaluated.size
    by_gain, reach = curves.by_gain(results), results.share_by_everyone
    everyone = "Everyone" if reach == 1 else "As many as fit"
    scarce = results.trial.limits.scarce  # such a list may hold under 1% of the customers
    share = ".1%" if scarce else ".0%"
    chart = Chart(Axis("share_contacted", "Share of customers contacted", True), _total(results))
    *lines, perfect = curves.profit(results)
    _models(chart, results, lines)
    chart.guide("Perfect foresight", *perfect, (7, 4))
    chart.guide("At random", [0, reach], [0, results.baselines["everyone"]])
    chart.point("Chosen list", best.contacted / size, best.e_profits, "circle", BLUE)
    chart.point("Simple rule", results.share_by_rule, results.baselines["simple_rule"], "diamond")
    chart.point(everyone, reach, results.baselines["everyone"], "square")
    chart.point("Nobody", 0, 0, "x")
    caption = (
        f"Each curve adds customers to the list from the highest "
        f"{'expected profit' if by_gain else 'risk'} down, so a higher curve earns more. "
        f"{results.winner.title} stops at {best.contacted / size:{share}} "
        f"of customers and {earns(money, best.e_profits)}. Knowing who will leave would earn "
        f"{money(results.baselines['perfect'])}."
    )
    caption += " Each curve ends where its list does." * scarce
    return Figure._of("Profit against the share contacted", caption, chart)


def _retention(results: Results) -> Figure | None:
    if (learnt := results.trial.pricing.valuation.learnt) is None:
        return None
    months, survival, low, high, fitted = curves.survival(learnt)
    chart = Chart(
        Axis("months", "Months since joining"), Axis("retained", "Still a customer", True)
    )
    chart.band(months, low, high, steps=True)
    chart.add("estimate", "As observed (Kaplan-Meier)", months, survival, steps=True)
    for rank, (title, each) in enumerate(list(fitted.items())[: len(COLOURS) - 1], 1):
        chart.model(rank, title, title, months, each)
    use = results.trial.pricing.value.curve_note
    caption = f"Of those who join, {survival[-1]:.0%} remain after {months[-1]:.0f} months. {use}"
    return Figure._of("Retention", caption, chart)


def _roc(results: Results) -> Figure:
    chart = Chart(
        Axis("false_positive_rate", "Share of those who stayed that are flagged", True),
        Axis("true_positive_rate", "Share of leavers that are flagged", True),
    )
    _models(chart, results, map(curves.roc, results.views))
    chart.guide("At random", [0, 1], [0, 1])
    caption = (
        "A curve nearer the top left is better at telling who will leave, whatever they are "
        f"worth. The area under the curve (AUC) of {results.winner.title} is "
        f"{results.best.auc:.3f}."
    )
    return Figure._of("Telling who will leave (ROC curve)", caption, chart)


def _lift(results: Results) -> Figure:
    chart = Chart(
        Axis("share", "Riskiest share of customers", True), Axis("lift", "Times the average churn")
    )
    _models(chart, results, map(curves.lift, results.views))
    chart.guide("At random", [0, 1], [1, 1])
    caption = (
        f"The tenth of customers whom the chosen model finds riskiest left "
        f"{results.best.top_decile_lift:.1f} times as often as the average customer."
    )
    return Figure._of("Lift", caption, chart)


def _calibration(results: Results) -> Figure:
    chart = Chart(
        Axis("predicted", "Predicted churn", True), Axis("observed", "Observed churn", True)
    )
    _models(chart, results, map(curves.calibration, results.views), symbol="circle")
    chart.guide("Perfectly calibrated", [0, 1], [0, 1])
    caption = (
        "Each point is a tenth of the customers. Near the diagonal, a model's probabilities match "
        f"how often customers really left, which a list depends on. {results.winner.title} is off "
        f"by {100 * curves.calibration_error(results.views[0]):.1f} percentage points on average."
    )
    return Figure._of("Are the probabilities right? (calibration)", caption, chart)


def _acceptance(results: Results) -> Figure:
    rates, chosen, redrawn, everyone = curves.acceptance(results)
    chart = Chart(Axis("accept_rate", "Acceptance rate", True), _total(results))
    chart.model(0, "Chosen list", "Chosen list", rates, chosen)
    chart.model(2, "Redrawn list", "List chosen again for each rate", rates, redrawn)
    chart.guide("Everyone" if results.share_by_everyone == 1 else "At random", rates, everyone)
    needed = results.best.break_even_accept_rate
    if needed is not None and needed <= 1:
        chart.point("Break-even", needed, 0, "circle")
        reading = (
            f"The chosen list pays for itself if {needed:.0%} of the customers on it who would "
            "have left accept the offer and stay."
        )
    else:
        reading = "The chosen list earns nothing at any acceptance rate."
    caption = f"{reading} If you expect a lower rate than assumed, a shorter list does better."
    caption += " Here every offer has the same rate." * (len(results.trial.limits.offers) > 1)
    return Figure._of("How many must accept the offer", caption, chart)


def figures(results: Results) -> dict[str, Figure]:
    """Draw the figures that apply. Their data are plain columns, for the caller to frame."""
    drawn = [_profit, _retention, _roc, _lift, _calibration, _acceptance]
    drawn += [radar, ranks] * (len(results.models) > 1)
    found = {draw.__name__.lstrip("_"): figure for draw in drawn if (figure := draw(results))}
    return {"profit": found["profit"]} | backtest_figures(results) | found
