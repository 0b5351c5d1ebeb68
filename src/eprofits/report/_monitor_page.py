"""Whether a run still holds, in words, tables and a figure."""

from collections.abc import Sequence

from eprofits._money import Money
from eprofits._text import counted, joined, months_text
from eprofits.campaign._monitor import FEW, KEEP, CalibrationAlarm, MonitorReport
from eprofits.report._brief import ASSUMED, DO, PERIOD, SURE, Answer, Brief
from eprofits.report._chart import BLUE, ORANGE, Axis, Chart
from eprofits.report._figure import Figure, chart_figure
from eprofits.report._tables import COUNT, TWO, WHOLE, TextTable, tabulate
from eprofits.report._words import in_which_currency
from eprofits.risk._drift import LARGE_SHIFT

_INPUTS_SHOWN = 8  # besides any that moved
_RETRAIN = "Run compare again on the latest export."


def monitor_brief(
    report: MonitorReport,
    *,
    has_ledger: bool,
    guesses: Sequence[str],
    warnings: Sequence[str],
    money: Money,
) -> Brief:
    """``guesses`` are what must be said of the acceptance rate beside any profit."""
    return Brief(
        subject="Whether the run still holds",
        verdict=[*_decision(report, has_ledger), *_outcomes(report, money)],
        tables=[*_outcome_tables(report, money), *_drift_tables(report)],
        assumptions=_assumptions(report, money),
        warnings=warnings,
        answers=_answers(report, money),
        cautions=guesses if report.mean_profits else (),
    )


def _decision(report: MonitorReport, has_ledger: bool) -> list[str]:
    if report.decision == KEEP:
        headline = "Keep using this model: today's customers are like those that it learnt from"
        if report.outcomes:
            headline += ", and its forecasts have held"
        if not report.harmless_inputs:
            return [f"{headline}."]
        names = joined([repr(name) for name in report.harmless_inputs])
        return [f"{headline}.", f"They differ in {names}, but that hardly changes their scores."]
    first, *others = _reasons_to_retrain(report)
    paragraphs = [f"Retrain: {first}.", *(f"Also, {reason}." for reason in others), _RETRAIN]
    if any(shift.moved for shift in report.inputs):
        paragraphs.append("First check that no column has changed its unit or its meaning.")
    fewer_left = any(alarm.churners < alarm.forecast_churners for alarm in report.misses)
    if fewer_left and not has_ledger:
        paragraphs.append(
            "If your own campaigns kept these customers, name their record in `ledger=`."
        )
    return paragraphs


def _reasons_to_retrain(report: MonitorReport) -> list[str]:
    reasons = [_describe_alarm(alarm) for alarm in report.misses]
    moved = [repr(shift.name) for shift in report.inputs if shift.moved]
    if moved and not report.harmless_inputs:
        reasons.append(
            f"today's customers differ from those that the run learnt from in {joined(moved)}"
        )
    if report.scores and report.scores.moved:
        reasons.append("the churn probabilities are spread differently than they were in training")
    return reasons


def _describe_alarm(alarm: CalibrationAlarm) -> str:
    who = "customers"
    if alarm.column:
        who += f" whose {alarm.column!r} was {alarm.group}"
    elif alarm.group:
        who += f" whose forecast risk was {alarm.group}"
    when = "" if alarm.months is None else f" in the latest {_months_after_the(alarm.months)}"
    return (
        f"{alarm.churners:,} {who} left{when}, where the model expected "
        f"{alarm.forecast_churners:,.0f}"
    )


def _months_after_the(months: int) -> str:
    """For "the month" and "the 2 months"."""
    return "month" if months == 1 else months_text(months)


def _outcomes(report: MonitorReport, money: Money) -> list[str]:
    if not report.outcomes:
        return [
            "No outcomes have come in since the run, so its forecasts could not be checked. They "
            "need a later export that also has the customers who left."
        ]
    when = "In this file"
    if report.as_of:
        when = f"In the {_months_after_the(len(report.outcomes))} since the run"
    paragraphs = [
        f"{when}, the model expected {report.forecast_churners:,.0f} departures, and there were "
        f"{report.churners:,}."
    ]
    if report.forecast_churners + report.churners < FEW:
        paragraphs.append("That is too few to tell whether the model still holds.")
    profits = report.mean_profits
    if profits:
        paragraphs.append(
            "A campaign to everyone worth contacting was forecast to earn "
            f"{money(profits.forecast)}. Going by who really left, it would have earned "
            f"{money(profits.realised)}."
        )
    if report.contacted:
        paragraphs.append(
            "The expected departures allow for what offers did to the customers whom the ledger's "
            "campaigns contacted. Any profits leave those customers out."
        )
    return paragraphs


def _answers(report: MonitorReport, money: Money) -> list[Answer]:
    if report.decision == KEEP:
        action = Answer(
            DO, short="Keep the model", note="Go on planning with it, and check again next month."
        )
        certainty = Answer(
            SURE, short="No sign of a change", note="A small or recent change would not show yet."
        )
    else:
        action = Answer(DO, short="Retrain the model", note=_RETRAIN)
        certainty = Answer(
            SURE, short="The change is clear", note="It is too large to be put down to chance."
        )
    return [
        action,
        _profit_answer(report, money),
        _churn_answer(report),
        _period_answer(report),
        certainty,
        Answer(
            ASSUMED,
            short="The run's acceptance rate",
            note="Only an audit measures what offers did.",
        ),
    ]


def _profit_answer(report: MonitorReport, money: Money) -> Answer:
    question = "What would a campaign have earned?"
    profits = report.mean_profits
    if profits is None and any(month.forecast_profit == 0 for month in report.outcomes):
        note = "Under the run's offers and acceptance rate, nobody was worth contacting."
        return Answer(question, short=money(0), note=note)
    if profits is None:
        note = "This needs an export from after a whole campaign's period."
        return Answer(question, short="Not known yet", note=note)
    note = f"The forecast for it was {money(profits.forecast)}."
    return Answer(question, short=money(profits.realised), note=note)


def _churn_answer(report: MonitorReport) -> Answer:
    question = "How many customers left?"
    if not report.outcomes:
        return Answer(question, short="Not known yet", note="The file has no outcomes.")
    note = f"The model expected {report.forecast_churners:,.0f}."
    return Answer(question, short=f"{report.churners:,}", note=note)


def _period_answer(report: MonitorReport) -> Answer:
    if report.outcomes and report.as_of:
        since = f"{months_text(len(report.outcomes))} since the run"
        return Answer(PERIOD, short=since, note=f"The export is of {report.as_of}.")
    note = "It has no dated outcomes from after the run."
    return Answer(PERIOD, short="This file alone", note=note)


def _outcome_tables(report: MonitorReport, money: Money) -> list[TextTable]:
    if not report.outcomes:
        return []
    expected = "Expected to leave in the next month" if report.as_of else "Expected to leave"
    table = tabulate(
        title="Forecast beside outcome",
        first_heading="As of",
        rows=[(month.as_of or "This file", month) for month in report.outcomes],
        columns=[
            ("customers", "Customers", COUNT),
            ("forecast_churners", expected, WHOLE),
            ("churners", "Left", COUNT),
            ("forecast_profit", "Forecast profit", money),
            ("realised_profit", "Realised profit", money),
        ],
        note="The profit is that of a campaign on that day. It is known once it would have ended.",
    )
    return [table]


def _drift_tables(report: MonitorReport) -> list[TextTable]:
    rows = []
    if report.scores:
        rows.append(("Churn probability", report.scores))
    for place, shift in enumerate(report.inputs):
        if place < _INPUTS_SHOWN or shift.moved:
            rows.append((shift.name, shift))
    if not rows:
        return []
    table = tabulate(
        title="How far the columns have moved since the run",
        first_heading="Column",
        rows=rows,
        columns=[
            ("index", "Stability index", TWO),
            ("moved", "Moved", lambda moved: "yes" if moved else "no"),
        ],
        note="The stability index (PSI) is 0 where a column's values are spread among today's "
        f"customers as they were in training. Above {LARGE_SHIFT}, the column counts as having "
        "moved.",
    )
    return [table]


def _assumptions(report: MonitorReport, money: Money) -> list[str]:
    assumptions = [
        "The profits take the run's acceptance rate and lifetime values as given. Only an audit "
        "measures what offers really did."
    ]
    if report.outcomes and not report.as_of:
        assumptions.append(
            "The file's label covers as long a time as the label that the model learnt from, and "
            "the file is a newer one. The file that the model learnt from cannot test it."
        )
    return [
        *assumptions,
        f"The columns were compared on {counted(report.customers, 'active customer')}.",
        *in_which_currency(money),
    ]


def monitor_figures(report: MonitorReport) -> dict[str, Figure]:
    """There is one only if the outcomes have dates."""
    months = report.outcomes
    if not months or not report.as_of:
        return {}
    chart = Chart(x=Axis("as_of", "Customers as of"), y=Axis("churners", "Left in the next month"))
    days = [str(month.as_of) for month in months]
    chart.bars(ORANGE, "Forecast", names=days, y=[month.forecast_churners for month in months])
    chart.bars(BLUE, "Real", names=days, y=[month.churners for month in months])
    caption = "One month may be off by chance. A gap that lasts shows that behaviour has changed."
    return {"churn": chart_figure(chart, title="Forecast and real churn", caption=caption)}
