"""The figures of a comparison."""

from collections.abc import Callable, Iterable
from typing import Any

from eprofits._arrays import Floats
from eprofits.economics._valuation import Retention
from eprofits.evaluation import _profit_curves as curves
from eprofits.evaluation._churn_drivers import ChurnDrivers, RiskGroup
from eprofits.evaluation._results import Backtest, Results
from eprofits.report._chart import BLUE, COLOURS, ORANGE, RED, Axis, Chart
from eprofits.report._figure import Figure, chart_figure
from eprofits.report._study_verdict import earnings, profit_heading
from eprofits.report._tables import WHOLE

DRIVERS_FIGURE = "drivers"
_RADAR_MEASURES = {
    "auc": "AUC",
    "f1": "F1",
    "accuracy": "Accuracy",
    "emp": "EMP",
    "e_profits": "Profit",
}
_RANKED_MEASURES = {"auc": "AUC", "e_profits": "Profit", "e_profits_top": "Top-20% profit"}


def study_figures(results: Results, drivers: ChurnDrivers | None) -> dict[str, Figure]:
    """Draw the figures that apply. Their data are plain columns, for the caller to frame."""
    figures = {"profit": _profit(results)}
    if results.backtest is not None:
        figures |= _backtest_figures(results, results.backtest)
    retention = results.setup.pricing.valuation.learnt
    if retention is not None:
        figures["retention"] = _retention(retention, results.setup.pricing.value.curve_note)
    figures["roc"] = _roc(results)
    figures["lift"] = _lift(results)
    figures["calibration"] = _calibration(results)
    figures["acceptance"] = _acceptance(results)
    if len(results.candidates) > 1:
        figures["radar"] = _radar(results)
        figures["ranks"] = _ranks(results)
    if drivers is not None:
        figures[DRIVERS_FIGURE] = drivers_figure(drivers)
    return figures


def _draw_models(
    chart: Chart, results: Results, lines: Iterable[tuple[Any, Any]], marked: bool = False
) -> None:
    for rank, (candidate, (x, y)) in enumerate(zip(results.candidates, lines, strict=True)):
        chart.model(rank, candidate.name, candidate.title, x, y, marked)


def _profit_axis(results: Results) -> Axis:
    return Axis.of_money("total_profit", profit_heading(results), results.money)


def _profit(results: Results) -> Figure:
    money = results.money
    baselines = results.baselines
    profit = results.winner_row.e_profits
    share = results.winner_measures.contacted / results.evaluator.size
    reach = results.share_by_everyone
    perfect = curves.perfect_profit_curve(results)

    share_axis = Axis("share_contacted", "Share of customers contacted", percent=True)
    chart = Chart(share_axis, _profit_axis(results))
    _draw_models(chart, results, curves.profit_curves(results))
    chart.guide("Perfect foresight", perfect.x, perfect.y, dash=(7, 4))
    chart.guide("At random", [0, reach], [0, baselines["everyone"]])
    chart.point("Chosen list", share, profit, "circle", BLUE)
    chart.point("Simple rule", results.share_by_rule, baselines["simple_rule"], "diamond")
    everyone = "Everyone" if reach == 1 else "As many as fit"
    chart.point(everyone, reach, baselines["everyone"], "square")
    chart.point("Nobody", 0, 0, "x")

    limited = results.setup.limits.scarce
    places = 1 if limited else 0  # a limited list may hold under 1% of the customers
    order = "expected profit" if curves.ranks_by_gain(results) else "risk"
    caption = (
        f"Each curve adds customers to the list from the highest {order} down, so a higher curve "
        f"earns more. {results.winner.title} stops at {share:.{places}%} of customers and "
        f"{earnings(results, profit)}. Knowing who will leave would earn "
        f"{money(baselines['perfect'])}."
    )
    if limited:
        caption += " Each curve ends where its list does."
    return chart_figure(chart, title="Profit against the share contacted", caption=caption)


def _backtest_figures(results: Results, backtest: Backtest) -> dict[str, Figure]:
    campaigns = backtest.periods

    def figure(
        axis: Axis, form: Callable[[float], str], forecast: list[float], realised: list[float]
    ) -> Figure:
        days = [campaign.cutoff for campaign in campaigns]
        chart = Chart(Axis("campaign", "Campaign from"), axis)
        chart.bars(ORANGE, "Forecast", days, forecast)
        chart.bars(BLUE, "Realised", days, realised)
        caption = (
            f"Over all campaigns, {results.winner.title} forecast {form(sum(forecast))}, and the "
            f"realised figure was {form(sum(realised))}. It learnt nothing after the first "
            "campaign began, so a gap that widens means that the model is getting out of date."
        )
        return chart_figure(chart, title=f"{axis.title}, forecast and realised", caption=caption)

    return {
        "backtest_churners": figure(
            Axis("churners", "Customers who left"),
            WHOLE,
            forecast=[campaign.forecast_churners for campaign in campaigns],
            realised=[campaign.churners for campaign in campaigns],
        ),
        "backtest_profit": figure(
            Axis.of_money("profit", "Profit", results.money),
            results.money,
            forecast=[campaign.forecast_profit for campaign in campaigns],
            realised=[campaign.profit for campaign in campaigns],
        ),
    }


def _retention(retention: Retention, note: str) -> Figure:
    lines = curves.retention_curves(retention)
    months = lines.months
    chart = Chart(
        Axis("months", "Months since joining"), Axis("retained", "Still a customer", percent=True)
    )
    chart.band(months, lines.low, lines.high, steps=True)
    chart.add("estimate", "As observed (Kaplan-Meier)", months, lines.observed, steps=True)
    # The first colour is taken, and a curve past the last is left out.
    for rank, (title, survival) in zip(range(1, len(COLOURS)), lines.fitted.items(), strict=False):
        chart.model(rank, title, title, months, survival)
    caption = (
        f"Of those who join, {lines.observed[-1]:.0%} remain after {months[-1]:.0f} months. {note}"
    )
    return chart_figure(chart, title="Retention", caption=caption)


def _roc(results: Results) -> Figure:
    chart = Chart(
        Axis("false_positive_rate", "Share of those who stayed that are flagged", percent=True),
        Axis("true_positive_rate", "Share of leavers that are flagged", percent=True),
    )
    _draw_models(chart, results, map(curves.roc_curve, results.views))
    chart.guide("At random", [0, 1], [0, 1])
    caption = (
        "A curve nearer the top left is better at telling who will leave, whatever they are "
        f"worth. The area under the curve (AUC) of {results.winner.title} is "
        f"{results.winner_measures.auc:.3f}."
    )
    return chart_figure(chart, title="Telling who will leave (ROC curve)", caption=caption)


def _lift(results: Results) -> Figure:
    chart = Chart(
        Axis("share", "Riskiest share of customers", percent=True),
        Axis("lift", "Times the average churn"),
    )
    _draw_models(chart, results, map(curves.lift_curve, results.views))
    chart.guide("At random", [0, 1], [1, 1])
    caption = (
        "The tenth of customers whom the chosen model finds riskiest left "
        f"{results.winner_measures.top_decile_lift:.1f} times as often as the average customer."
    )
    return chart_figure(chart, title="Lift", caption=caption)


def _calibration(results: Results) -> Figure:
    chart = Chart(
        Axis("predicted", "Predicted churn", percent=True),
        Axis("observed", "Observed churn", percent=True),
    )
    _draw_models(chart, results, map(curves.calibration_curve, results.views), marked=True)
    highest = max(share for series in chart.series for share in (*series.x, *series.y))
    chart.guide("Perfectly calibrated", [0, highest], [0, highest])
    error = curves.calibration_error(results.winner_view)
    caption = (
        "Each point is a tenth of the customers. Near the diagonal, a model's probabilities match "
        f"how often customers really left, which a list depends on. {results.winner.title} is off "
        f"by {100 * error:.1f} percentage points on average."
    )
    return chart_figure(chart, title="Are the probabilities right? (calibration)", caption=caption)


def _acceptance(results: Results) -> Figure:
    lines = curves.acceptance_curves(results)
    rates = lines.rates
    chart = Chart(Axis("accept_rate", "Acceptance rate", percent=True), _profit_axis(results))
    chart.model(0, "Chosen list", "Chosen list", rates, lines.chosen_list)
    chart.model(2, "Redrawn list", "List chosen again for each rate", rates, lines.redrawn_list)
    everyone = "Everyone" if results.share_by_everyone == 1 else "At random"
    chart.guide(everyone, rates, lines.everyone)
    needed = results.winner_measures.break_even_accept_rate
    if needed is not None and needed <= 1:
        chart.point("Break-even", needed, 0, "circle")
        caption = (
            f"The chosen list pays for itself if {needed:.0%} of the customers on it who would "
            "have left accept the offer and stay."
        )
    else:
        caption = "The chosen list earns nothing at any acceptance rate."
    caption += " If you expect a lower rate than assumed, a shorter list does better."
    if len(results.setup.limits.offers) > 1:
        caption += " Here every offer has the same rate."
    return chart_figure(chart, title="How many must accept the offer", caption=caption)


def _radar(results: Results) -> Figure:
    matrices = curves.measure_matrices(results, list(_RADAR_MEASURES))
    chart = Chart(Axis("measure", ""), Axis("scaled", ""), layout="radar")
    lines = [(_RADAR_MEASURES.values(), scaled) for scaled in matrices.scaled]
    _draw_models(chart, results, lines, marked=True)
    caption = (
        "Each spoke runs from the worst of these models, near the centre, to the best. That "
        "stretches small gaps, so read it for which model leads on what, not for by how much."
    )
    data = _long_table(results, _RADAR_MEASURES, value=matrices.values, scaled=matrices.scaled)
    return Figure("Five measures at once", caption, data, chart)


def _ranks(results: Results) -> Figure:
    matrices = curves.measure_matrices(results, list(_RANKED_MEASURES))
    chart = Chart(Axis("measure", "Ranked by"), Axis("rank", "Rank", places=True))
    lines = [(_RANKED_MEASURES.values(), ranks) for ranks in matrices.ranks]
    _draw_models(chart, results, lines, marked=True)
    by_auc, by_profit, _ = matrices.ranks.T
    caption = (
        "Where lines cross, models change places. Ranking by profit in place of AUC moves "
        f"{(by_auc != by_profit).sum()} of the {len(by_auc)} models. Between models that earn "
        "about the same, that can be chance."
    )
    data = _long_table(results, _RANKED_MEASURES, value=matrices.values, rank=matrices.ranks)
    return Figure("How ranks move from AUC to profit", caption, data, chart)


def _long_table(
    results: Results, measures: dict[str, str], **matrices: Floats
) -> dict[str, list[Any]]:
    """A row for each model and measure, and a column for each matrix."""
    names = [candidate.name for candidate in results.candidates]
    table = {
        "name": [name for name in names for _ in measures],
        "measure": [measure for _ in names for measure in measures],
    }
    return table | {column: matrix.ravel().tolist() for column, matrix in matrices.items()}


def drivers_figure(churn: ChurnDrivers) -> Figure:
    rate_axis = Axis("churn_rate", "Share of the group who left", percent=True)
    chart = Chart(Axis("group", ""), rate_axis, layout="rows", base=churn.churn_rate)

    def draw_bars(colour: str, title: str, groups: dict[str, RiskGroup]) -> None:
        labels = [f"{column}: {group.group}" for column, group in groups.items()]
        chart.bars(colour, title, labels, [group.churn_rate for group in groups.values()])

    draw_bars(RED, "Highest risk", {driver.column: driver.riskiest for driver in churn.drivers})
    draw_bars(BLUE, "Lowest risk", {driver.column: driver.safest for driver in churn.drivers})
    first = churn.drivers[0]
    caption = (
        "These columns say the most about whom the model expects to leave, the strongest first. "
        f"Where {first.column!r} is {first.riskiest.group}, {first.riskiest.churn_rate:.1%} left, "
        f"against {first.safest.churn_rate:.1%} where it is {first.safest.group}. Each bar starts "
        f"from the average of {churn.churn_rate:.1%}. These things go together with leaving, which "
        "does not prove that they cause it."
    )
    return chart_figure(chart, title="Why customers leave", caption=caption)
