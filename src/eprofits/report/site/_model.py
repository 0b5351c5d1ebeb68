"""The page of the model and the data: the backtest, the checks, the drivers and the reading."""

from eprofits._text import counted, months_text
from eprofits.campaign._monitor import MonitorReport
from eprofits.evaluation._results import Backtest
from eprofits.report._brief import Answer, Brief
from eprofits.report._chart import BLUE, ORANGE, Axis, Chart
from eprofits.report._figure import Figure, chart_figure
from eprofits.report._monitor_page import monitor_brief, monitor_figures
from eprofits.report._study_figures import drivers_figure
from eprofits.report.site._programme import Page, Programme, StoredModel, month_in_words


def model_page(programme: Programme) -> Page:
    model = programme.model
    notes = {"How the export was read": programme.overview.brief.assumptions}
    own = {"warnings": programme.warnings}
    if programme.model_month is None:
        return Page(headline="The project has no model yet.", notes=notes, own=own)
    if model is None:
        lead = ["Its results cannot be read."]
        return Page(headline="The model's folder is damaged.", lead=lead, notes=notes, own=own)

    answers = _ranking_answer(model)
    figures = {}
    if model.why_customers_leave is not None:
        figures["drivers"] = drivers_figure(model.why_customers_leave)
    if model.backtest is not None:
        answers.append(_backtest_answer(model.backtest))
        figures["backtest"] = _backtest_figure(model.backtest)
    check = programme.check_of_kept_model
    if check is not None:
        figures |= monitor_figures(check)
    brief = None if check is None else _brief(check, programme)
    notes["Columns that the model does not use"] = [
        f"{name}: {reason}." for name, reason in model.excluded.items()
    ]
    notes["What the forecasts assume"] = programme.plan_assumptions
    return Page(
        headline=_why_unchecked(programme) if brief is None else brief.headline,
        lead=[f"It is {model.winner!r}, trained in {month_in_words(programme.model_month)}."],
        answers=answers,
        figures=figures,
        details=() if brief is None else brief.tables,
        notes=notes,
        own=own,
    )


def _brief(check: MonitorReport, programme: Programme) -> Brief:
    return monitor_brief(check, has_ledger=True, guesses=(), warnings=(), money=programme.money)


def _why_unchecked(programme: Programme) -> str:
    if programme.check is None:
        return "The model was not checked for this campaign."
    return f"The model is new, because {programme.check.retrained}."


def _ranking_answer(model: StoredModel) -> list[Answer]:
    lift = next(ranked.top_decile_lift for ranked in model.models if ranked.name == model.winner)
    if lift is None:
        return []
    short = f"Its riskiest tenth left {lift:.1f} times as often"
    note = "That is beside the average customer."
    return [Answer("Did it find the leavers, in the test?", short, note)]


def _backtest_answer(backtest: Backtest) -> Answer:
    periods = backtest.periods
    real = sum(period.churners for period in periods)
    expected = sum(period.forecast_churners for period in periods)
    note = (
        f"It was tested on {counted(len(periods), 'past period')} of "
        f"{months_text(backtest.horizon)}, knowing only what came before."
    )
    return Answer(
        "Did it foresee how many, in the test?", f"{real:,} left, {expected:,.0f} expected", note
    )


def _backtest_figure(backtest: Backtest) -> Figure:
    periods = backtest.periods
    days = [period.cutoff for period in periods]
    left = Axis("churners", f"Left within {months_text(backtest.horizon)}")
    chart = Chart(Axis("cutoff", "Customers as of"), left)
    chart.bars(ORANGE, "Forecast", days, [period.forecast_churners for period in periods])
    chart.bars(BLUE, "Real", days, [period.churners for period in periods])
    caption = "The model learnt nothing after the first of these days."
    return chart_figure(chart, title="The test on the past (backtest)", caption=caption)
