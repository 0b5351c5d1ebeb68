"""A backtest, in words, a table and figures."""

from eprofits._inputs import months_text
from eprofits.report._figure import Chart, Figure
from eprofits.report._tables import COUNT, Column, TextTable, tabulated
from eprofits.report._words import money
from eprofits.study.judging._results import Results

_WHOLE = "{:,.0f}".format


def backtest_tables(results: Results) -> list[TextTable]:
    if (found := results.backtest) is None:
        return []
    columns: list[Column] = [
        ("customers", "Customers", COUNT),
        ("forecast_churners", "Forecast churners", _WHOLE),
        ("churners", "Real churners", COUNT),
        ("contacted", "Contacted", COUNT),
        ("forecast_profit", "Forecast profit", money),
        ("profit", "Realised profit", money),
    ]
    note = (
        f"Each row is a campaign of {months_text(found.horizon)}. Realised profit counts who "
        "really left, and still assumes the acceptance rate and each customer's value."
    )
    rows = ((each.cutoff, each) for each in found.periods)
    return [tabulated(f"Backtest of {results.winner.title}", "Campaign from", rows, columns, note)]


def backtest_figures(results: Results) -> dict[str, Figure]:
    if (found := results.backtest) is None:
        return {}
    days, figures = [each.cutoff for each in found.periods], {}
    for key, title, form in (("churners", "Churners", _WHOLE), ("profit", "Profit", money)):
        chart = Chart("", ",.0f", campaign="Campaign from", **{key: title})
        forecast, real = (
            [getattr(e, name) for e in found.periods] for name in (f"forecast_{key}", key)
        )
        chart.bars(0, "Forecast", days, forecast)
        chart.bars(1, "Realised", days, real)
        caption = (
            f"Over all campaigns, {results.winner.title} forecast {form(sum(forecast))}, and the "
            f"realised figure was {form(sum(real))}. It learnt nothing after the first campaign "
            "began, so a gap that widens shows it going stale."
        )
        figures[f"backtest_{key}"] = Figure(
            f"{title}, forecast and realised", caption, chart.data, chart.plot
        )
    return figures
