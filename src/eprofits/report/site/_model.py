"""The page of the model and the data: the backtest, the checks, the drivers and the reading."""

from eprofits._text import counted, months_text
from eprofits.evaluation._results import Backtest
from eprofits.report._brief import Answer
from eprofits.report._chart import BLUE, ORANGE, Axis, Chart
from eprofits.report._figure import Figure, chart_figure
from eprofits.report._monitor_page import monitor_figures
from eprofits.report._study_figures import drivers_figure
from eprofits.report.site._programme import (
    ModelCheck,
    Page,
    Programme,
    RankedModel,
    month_in_words,
)


def model_page(programme: Programme) -> Page:
    model = programme.model
    notes = {"How the export was read": programme.overview.brief.assumptions}
    own = {"warnings": programme.warnings}
    if model is None or programme.model_month is None:
        return Page(headline="The project has no model yet.", notes=notes, own=own)

    check = programme.check
    winner = model.models[0]
    answers = [_ranking_answer(winner)]
    figures = {}
    if model.why_customers_leave is not None:
        figures["drivers"] = drivers_figure(model.why_customers_leave)
    if model.backtest is not None:
        answers.append(_backtest_answer(model.backtest))
        figures["backtest"] = _backtest_figure(model.backtest)
    if check is not None and check.report.outcomes:
        answers.append(_check_answer(check))
        figures |= monitor_figures(check.report)
    notes["Columns that the model does not use"] = [
        f"{name}: {reason}." for name, reason in model.excluded.items()
    ]
    notes["What the forecasts assume"] = programme.plan_assumptions
    headline, *lead = _verdict(programme)
    trained = month_in_words(programme.model_month)
    lead.insert(0, f"The model in use is {winner.name!r}, from {trained}.")
    return Page(
        headline=headline, lead=lead, answers=answers, figures=figures, notes=notes, own=own
    )


def _verdict(programme: Programme) -> list[str]:
    check = programme.check
    if check is None and programme.model_month == programme.month:
        return ["The model was newly trained for this campaign."]
    if check is None:
        return ["The model was not checked for this campaign."]
    if check.is_replaced:
        said = f'The check of the one before it said: "{check.headline}"'
        return ["The model was trained again for this campaign.", said]
    return ["The model was checked and kept for this campaign.", check.headline]


def _ranking_answer(winner: RankedModel) -> Answer:
    note = "That is how often the riskiest tenth left in the test, beside the average customer."
    return Answer("Does it find the leavers?", f"{winner.top_decile_lift:.1f} times as often", note)


def _leavers(real: int, expected: float) -> str:
    return f"{real:,} left, {expected:,.0f} expected"


def _backtest_answer(backtest: Backtest) -> Answer:
    periods = backtest.periods
    real = sum(period.churners for period in periods)
    expected = sum(period.forecast_churners for period in periods)
    note = (
        f"It was tested on {counted(len(periods), 'past period')} of "
        f"{months_text(backtest.horizon)}, knowing only what came before."
    )
    return Answer("How did it do on the past?", _leavers(real, expected), note)


def _check_answer(check: ModelCheck) -> Answer:
    report = check.report
    question = "How did the one before it do?" if check.is_replaced else "How has it done since?"
    note = f"That is over {months_text(len(report.outcomes))} of use."
    return Answer(question, _leavers(report.churners, report.forecast_churners), note)


def _backtest_figure(backtest: Backtest) -> Figure:
    periods = backtest.periods
    days = [period.cutoff for period in periods]
    left = Axis("churners", f"Left within {months_text(backtest.horizon)}")
    chart = Chart(Axis("cutoff", "Customers as of"), left)
    chart.bars(ORANGE, "Forecast", days, [period.forecast_churners for period in periods])
    chart.bars(BLUE, "Real", days, [period.churners for period in periods])
    caption = "The model learnt nothing after the first of these days."
    return chart_figure(chart, title="The test on the past (backtest)", caption=caption)
