"""Whether a run still holds, in words, tables and a figure."""

from collections.abc import Sequence
from typing import NamedTuple

from eprofits._money import Money
from eprofits._text import counted, joined, months_text
from eprofits.campaign._calibration import CalibrationAlarm
from eprofits.campaign._monitor import KEEP, MonitorReport
from eprofits.report._brief import ASSUMED, DO, PERIOD, SURE, Answer, Brief
from eprofits.report._chart import BLUE, ORANGE, Axis, Chart
from eprofits.report._figure import Figure, chart_figure
from eprofits.report._tables import COUNT, TWO, WHOLE, TextTable, tabulate
from eprofits.report._words import earns, in_which_currency
from eprofits.risk._drift import LARGE_SHIFT

_INPUTS_SHOWN = 8  # besides any that moved
_SHORTFALL = 0.5  # the share of its forecast below which a campaign's profit is a miss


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
        verdict=[*_decision(report, has_ledger, money), *_outcomes(report, money)],
        tables=[*_outcome_tables(report, money), *_drift_tables(report)],
        assumptions=_assumptions(report, money),
        warnings=warnings,
        answers=_answers(report, money),
        cautions=guesses if report.mean_profits else (),
    )


class _Standing(NamedTuple):
    """What the figures show of a model that is kept."""

    headline: str
    certainty: str
    note: str
    is_doubtful: bool = True


def _standing(report: MonitorReport, money: Money) -> _Standing:
    keep = "Keep using this model"
    if not report.outcomes:
        return _Standing(
            f"{keep}: it scores today's customers like those that it learnt from.",
            "Its forecasts are not checked",
            "Only the customers' columns could be compared.",
            is_doubtful=False,
        )
    expected = WHOLE(report.forecast_churners)
    departures = f"{counted(report.churners, 'customer')} left where it expected {expected}"
    if not report.has_enough_leavers:
        return _Standing(
            f"{keep} for now: too few customers have left to check its forecasts.",
            "Too few leavers to tell",
            "Even a large change would not show yet.",
        )
    if not report.leavers_as_forecast:
        return _Standing(
            f"{keep} for now, but {departures}.",
            "The gap may not last",
            "It is not clear enough in the latest outcomes to call for retraining.",
        )
    shortfall = profit_shortfall(report, money)
    if shortfall is not None:
        return _Standing(
            f"{keep} for now, but {shortfall}.",
            "The profit fell short",
            "About as many left as expected, but too few of those on the list. That may be chance.",
        )
    return _Standing(
        f"{keep}: {departures}.",
        "No sign of a change",
        "A small or recent change would not show yet.",
        is_doubtful=False,
    )


def profit_shortfall(report: MonitorReport, money: Money) -> str | None:
    """A clause about the model, if its list would have earned far less than it forecast."""
    profits = report.mean_profits
    if profits is None or profits.realised >= _SHORTFALL * profits.forecast:
        return None
    realised = earns(money, profits.realised, words=("earned only", "lost"))
    return f"a campaign that it forecast to earn {money(profits.forecast)} would have {realised}"


def _decision(report: MonitorReport, has_ledger: bool, money: Money) -> list[str]:
    if report.decision == KEEP:
        paragraphs = [_standing(report, money).headline]
        if report.harmless_inputs:
            names = joined([repr(name) for name in report.harmless_inputs])
            paragraphs.append(
                f"Today's customers differ from those that it learnt from in {names}, but that "
                "hardly changes their scores."
            )
        return paragraphs
    first, *others = _reasons_to_retrain(report)
    action = _action(report, money)
    link = "That may be why" if _moved_columns(report) else "Also,"
    paragraphs = [f"{action.short}: {first}."]
    paragraphs += [f"{link} {reason}." for reason in others]
    paragraphs.append(action.note)
    fewer_left = any(alarm.churners < alarm.forecast_churners for alarm in report.misses)
    if fewer_left and not has_ledger:
        paragraphs.append(
            "If your own campaigns kept these customers, name their record in `ledger=`."
        )
    return paragraphs


def _moved_columns(report: MonitorReport) -> list[str]:
    """Those that change the scores, the furthest first."""
    moved = [shift.name for shift in report.inputs if shift.moved]
    return [repr(name) for name in moved if name not in report.harmless_inputs]


def _action(report: MonitorReport, money: Money) -> Answer:
    if report.decision == KEEP and _standing(report, money).is_doubtful:
        note = "Hold back a control group from its lists, and check again next month."
        return Answer(DO, "Keep the model for now", note)
    if report.decision == KEEP:
        return Answer(DO, "Keep the model", "Go on planning with it, and check again next month.")
    moved = _moved_columns(report)
    if moved:
        note = (
            f"First check the unit and the meaning of {joined(moved)}. If nothing is wrong, run "
            "compare again on the latest export."
        )
        return Answer(DO, "Check the export before you retrain", note)
    return Answer(DO, "Retrain the model", "Run compare again on the latest export.")


def _reasons_to_retrain(report: MonitorReport) -> list[str]:
    """A column that has moved comes first, as a new unit would cause the misses too."""
    reasons = []
    moved = _moved_columns(report)
    if moved:
        reasons.append(
            f"today's customers differ from those that the run learnt from in {joined(moved)}"
        )
    reasons += [_describe_alarm(alarm) for alarm in report.misses]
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
    expected = counted(round(report.forecast_churners), "customer")
    paragraphs = [f"{when}, the model expected {expected} to leave, and {report.churners:,} did."]
    if not report.has_enough_leavers:
        paragraphs.append("That is too few to tell whether the model still holds.")
    profits = report.mean_profits
    if profits:
        paragraphs.append(
            "A campaign to everyone worth contacting was forecast to earn "
            f"{money(profits.forecast)}. Going by who really left, it would have "
            f"{earns(money, profits.realised, words=('earned', 'lost'))}."
        )
    if report.contacted:
        paragraphs.append(
            "The expected departures allow for what offers did to the customers whom the ledger's "
            "campaigns contacted. Any profits leave those customers out."
        )
    return paragraphs


def _answers(report: MonitorReport, money: Money) -> list[Answer]:
    if report.decision == KEEP:
        standing = _standing(report, money)
        certainty = Answer(SURE, short=standing.certainty, note=standing.note)
    else:
        certainty = Answer(
            SURE, short="The gap is clear", note="It is too large to be put down to chance."
        )
    return [
        _action(report, money),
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
