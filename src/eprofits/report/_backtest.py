"""A backtest, in words, a table and figures."""

from eprofits._text import months_text
from eprofits.evaluation._results import Results
from eprofits.report._chart import BLUE, ORANGE, Axis, Chart
from eprofits.report._figure import Figure
from eprofits.report._tables import COUNT, WHOLE, Column, TextTable, tabulated


def backtest_tables(results: Results) -> list[TextTable]:
    if (found := results.backtest) is None:
        return []
    columns: list[Column] = [
        ("customers", "Customers", COUNT),
        ("forecast_churners", "Forecast to leave", WHOLE),
        ("churners", "Really left", COUNT),
        ("contacted", "Contacted", COUNT),
        ("forecast_profit", "Forecast profit", results.money),
        ("profit", "Realised profit", results.money),
    ]
    note = (
        f"Each row is a campaign of {months_text(found.horizon)} that could have been run on that "
        "day. Realised profit counts who "
        "really left, and still assumes the acceptance rate and each customer's value."
    )
    rows = ((each.cutoff, each) for each in found.periods)
    return [
        tabulated(
            f"{results.winner.title} in past campaigns (backtest)",
            "Campaign from",
            rows,
            columns,
            note,
        )
    ]


def backtest_figures(results: Results) -> dict[str, Figure]:
    if (found := results.backtest) is None:
        return {}
    days, figures = [each.cutoff for each in found.periods], {}
    left, profit = (
        Axis("churners", "Customers who left"),
        Axis.of_money("profit", "Profit", results.money),
    )
    for axis, form in ((left, WHOLE), (profit, results.money)):
        chart, key, title = Chart(Axis("campaign", "Campaign from"), axis), axis.key, axis.title
        forecast, real = (
            [getattr(e, name) for e in found.periods] for name in (f"forecast_{key}", key)
        )
        chart.bars(ORANGE, "Forecast", days, forecast)
        chart.bars(BLUE, "Realised", days, real)
        caption = (
            f"Over all campaigns, {results.winner.title} forecast {form(sum(forecast))}, and the "
            f"realised figure was {form(sum(real))}. It learnt nothing after the first campaign "
            "began, so a gap that widens means that the model is getting out of date."
        )
        figures[f"backtest_{key}"] = Figure._of(f"{title}, forecast and realised", caption, chart)
    return figures
