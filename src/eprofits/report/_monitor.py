"""Whether a run still holds, in words, tables and a figure."""

from collections.abc import Sequence

from eprofits._inputs import counted, months_text
from eprofits.campaign._drift import MOVED
from eprofits.campaign._monitoring import FEW, KEEP, Health, Miss
from eprofits.report._figure import Chart, Figure
from eprofits.report._page import Brief
from eprofits.report._tables import COUNT, Column, tabulated
from eprofits.report._words import joined, money

_WHOLE = "{:,.0f}".format
_SHOWN = 8  # inputs, besides any that moved


def _missed(miss: Miss) -> str:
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


def _reasons(found: Health) -> list[str]:
    said = [_missed(each) for each in found.misses]
    if moved := [repr(each.name) for each in found.inputs if each.moved]:
        said.append(
            f"today's customers differ from those that the run learnt from in {joined(moved)}"
        )
    if found.scores and found.scores.moved:
        said.append("the churn probabilities are spread differently than they were in training")
    return said


def _outcomes(found: Health) -> list[str]:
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
    if priced := [each for each in found.outcomes if each.forecast_profit]:
        forecast = sum(each.forecast_profit or 0 for each in priced) / len(priced)
        realised = sum(each.realised_profit or 0 for each in priced) / len(priced)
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


def health_brief(found: Health, has_ledger: bool, warnings: Sequence[str]) -> Brief:
    checked = "its inputs and forecasts are" if found.outcomes else "its inputs are"
    verdict = [f"Keep the run: {checked} as they should be, as far as this file shows."]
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
    drift: list[Column] = [("index", "Stability index", "{:.2f}".format)]
    drift += [("moved", "Moved", lambda moved: "yes" if moved else "no")]
    note = (
        "The population stability index is 0 where today's customers are spread like those that "
        f"the run learnt from. Above {MOVED}, the column has moved."
    )
    tables = [tabulated("Drift since the run", "Column", shifts, drift, note)] * bool(shifts)
    if found.outcomes:
        soon = " in the next month" * bool(found.as_of)
        columns: list[Column] = [
            ("customers", "Customers", COUNT),
            ("forecast_churners", f"Expected to leave{soon}", _WHOLE),
            ("churners", "Left", COUNT),
            ("forecast_profit", "Forecast profit", money),
            ("realised_profit", "Realised profit", money),
        ]
        rows = [(each.as_of or "This file", each) for each in found.outcomes]
        note = "The profit is that of a campaign on that day. It is known once its horizon is over."
        tables.insert(0, tabulated("Forecast beside outcome", "As of", rows, columns, note))
    assumptions = [
        "The profits take the run's acceptance rate and lifetime values as given. Only an audit "
        "measures what offers really did.",
        *["The file's label covers as long a time as the label that the run learnt from."]
        * bool(found.outcomes and not found.as_of),
        f"The drift is measured on {counted(found.customers, 'active customer')}.",
    ]
    subject = "Whether the run still holds"
    return Brief(subject, [*verdict, *_outcomes(found)], tables, assumptions, warnings)


def churn_figure(found: Health) -> dict[str, Figure]:
    if not found.outcomes or not found.as_of:
        return {}
    chart = Chart("", ",.0f", as_of="Customers as of", churners="Leavers in the next month")
    days = [str(each.as_of) for each in found.outcomes]
    chart.bars(1, "Forecast", days, [each.forecast_churners for each in found.outcomes])
    chart.bars(0, "Real", days, [each.churners for each in found.outcomes])
    caption = "One month may be off by chance. A gap that lasts shows that behaviour has changed."
    return {"churn": Figure("Forecast and real churn", caption, chart.data, chart.plot)}
