"""Whether a run still holds, in words, tables and a figure."""

from collections.abc import Sequence

from eprofits._money import Money
from eprofits._text import counted, joined, months_text
from eprofits.campaign._monitor import FEW, KEEP, CalibrationAlarm, MonitorReport
from eprofits.report._brief import ASSUMED, DO, PERIOD, SURE, Answer, Brief
from eprofits.report._chart import BLUE, ORANGE, Axis, Chart
from eprofits.report._figure import Figure, chart_figure
from eprofits.report._tables import COUNT, TWO, WHOLE, Column, tabulate
from eprofits.report._words import in_which_currency
from eprofits.risk._drift import LARGE_SHIFT

_SHOWN = 8  # inputs, besides any that moved


def _missed(miss: CalibrationAlarm) -> str:
    who = "customers"
    if miss.column:
        who += f" whose {miss.column!r} was {miss.group}"
    elif miss.group:
        who += f" whose forecast risk was {miss.group}"
    when = "" if miss.months is None else f" in the latest {months_text(miss.months)}"
    when = when.replace(" 1 month", " month")
    return (
        f"{miss.churners:,} {who} left{when}, where the model expected "
        f"{miss.forecast_churners:,.0f}"
    )


def _reasons(found: MonitorReport) -> list[str]:
    said = [_missed(each) for each in found.misses]
    if moved := [repr(each.name) for each in found.inputs if each.moved]:
        said.append(
            f"today's customers differ from those that the run learnt from in {joined(moved)}"
        )
    if found.scores and found.scores.moved:
        said.append("the churn probabilities are spread differently than they were in training")
    return said


def _profits(found: MonitorReport) -> tuple[float, float] | None:
    """The forecast and the realised one of an average campaign."""
    if not (priced := [each for each in found.outcomes if each.forecast_profit]):
        return None
    forecast = sum(each.forecast_profit or 0 for each in priced) / len(priced)
    return forecast, sum(each.realised_profit or 0 for each in priced) / len(priced)


def _answers(found: MonitorReport, money: Money) -> list[Answer]:
    expected = sum(each.forecast_churners for each in found.outcomes)
    left, profits = sum(each.churners for each in found.outcomes), _profits(found)
    action = Answer(DO, "Keep the model", "Go on planning with it, and check again next month.")
    sure = Answer(SURE, "No sign of a change", "A small or recent change would not show yet.")
    if found.decision != KEEP:
        action = Answer(DO, "Retrain the model", "Run compare again on the latest export.")
        sure = Answer(SURE, "The change is clear", "It is too large to be put down to chance.")
    unknown = "Not known yet", "This needs an export from after a whole campaign's period."
    earned = profits and (money(profits[1]), f"The forecast for it was {money(profits[0])}.")
    churn = f"{left:,}", f"The model expected {expected:,.0f}."
    period = f"{months_text(len(found.outcomes))} since the run", f"The export is of {found.as_of}."
    if not (found.outcomes and found.as_of):
        period = "This file alone", "It has no dated outcomes from after the run."
    return [
        action,
        Answer("What would a campaign have earned?", *(earned or unknown)),
        Answer(
            "How many customers left?",
            *(churn if found.outcomes else ("Not known yet", "The file has no outcomes.")),
        ),
        Answer(PERIOD, *period),
        sure,
        Answer(ASSUMED, "The run's acceptance rate", "Only an audit measures what offers did."),
    ]


def _outcomes(found: MonitorReport, money: Money) -> list[str]:
    if not found.outcomes:
        return [
            "No outcomes have come in since the run, so its forecasts could not be checked. They "
            "need a later export that also has the customers who left."
        ]
    expected = sum(each.forecast_churners for each in found.outcomes)
    left, months = sum(each.churners for each in found.outcomes), len(found.outcomes)
    when = f"In the {months_text(months)} since the run" if found.as_of else "In this file"
    when = when.replace("the 1 month", "the month")
    said = [f"{when}, the model expected {expected:,.0f} customers to leave, and {left:,} did."]
    if expected + left < FEW:
        said.append("That is too few to tell whether the model still holds.")
    if profits := _profits(found):
        forecast, realised = profits
        said.append(
            f"A campaign to everyone worth contacting was forecast to earn {money(forecast)}. "
            f"Going by who really left, it would have earned {money(realised)}."
        )
    if found.contacted:
        said.append(
            "Customers whom a campaign in the ledger contacted are left out of these figures, "
            "because the offer may have kept them."
        )
    return said


def health_brief(
    found: MonitorReport,
    has_ledger: bool,
    warnings: Sequence[str],
    money: Money,
    guess: Sequence[str],
) -> Brief:
    """``guess`` is what must be said of the acceptance rate beside any profit."""
    held = ", and its forecasts have held" * bool(found.outcomes)
    verdict = [
        f"Keep using this model: today's customers are like those that it learnt from{held}."
    ]
    if found.decision != KEEP:
        first, *others = _reasons(found)
        verdict = [f"Retrain: {first}.", *(f"Also, {each}." for each in others)]
        verdict.append("Run compare again on the latest export.")
    if any(each.moved for each in found.inputs):
        verdict.append("First check that no column has changed its unit or its meaning.")
    if not has_ledger and any(each.churners < each.forecast_churners for each in found.misses):
        verdict.append(
            "If your own campaigns kept these customers, name their record in `ledger=`."
        )

    shifts = [("Churn probability", each) for each in filter(None, [found.scores])]
    shifts += [(e.name, e) for at, e in enumerate(found.inputs) if at < _SHOWN or e.moved]
    drift: list[Column] = [("index", "Stability index", TWO)]
    drift += [("moved", "Moved", lambda moved: "yes" if moved else "no")]
    note = (
        "The stability index (PSI) is 0 where a column's values are spread among today's customers "
        f"as they were in training. Above {LARGE_SHIFT}, the column counts as having moved."
    )
    tables = [
        tabulate("How far the columns have moved since the run", "Column", shifts, drift, note)
    ] * bool(shifts)
    if found.outcomes:
        soon = " in the next month" * bool(found.as_of)
        columns: list[Column] = [
            ("customers", "Customers", COUNT),
            ("forecast_churners", f"Expected to leave{soon}", WHOLE),
            ("churners", "Left", COUNT),
            ("forecast_profit", "Forecast profit", money),
            ("realised_profit", "Realised profit", money),
        ]
        rows = [(each.as_of or "This file", each) for each in found.outcomes]
        note = "The profit is that of a campaign on that day. It is known once it would have ended."
        tables.insert(0, tabulate("Forecast beside outcome", "As of", rows, columns, note))
    assumptions = [
        "The profits take the run's acceptance rate and lifetime values as given. Only an audit "
        "measures what offers really did.",
        *[
            "The file's label covers as long a time as the label that the model learnt from, and "
            "the file is a newer one. The file that the model learnt from cannot test it."
        ]
        * bool(found.outcomes and not found.as_of),
        f"The columns were compared on {counted(found.customers, 'active customer')}.",
        *in_which_currency(money),
    ]
    subject = "Whether the run still holds"
    verdict += _outcomes(found, money)
    answers, cautions = _answers(found, money), guess if _profits(found) else ()
    return Brief(
        subject=subject,
        verdict=verdict,
        tables=tables,
        assumptions=assumptions,
        warnings=warnings,
        answers=answers,
        cautions=cautions,
    )


def churn_figure(found: MonitorReport) -> dict[str, Figure]:
    if not found.outcomes or not found.as_of:
        return {}
    chart = Chart(Axis("as_of", "Customers as of"), Axis("churners", "Left in the next month"))
    days = [str(each.as_of) for each in found.outcomes]
    chart.bars(ORANGE, "Forecast", days, [each.forecast_churners for each in found.outcomes])
    chart.bars(BLUE, "Real", days, [each.churners for each in found.outcomes])
    caption = "One month may be off by chance. A gap that lasts shows that behaviour has changed."
    return {"churn": chart_figure(chart, title="Forecast and real churn", caption=caption)}
