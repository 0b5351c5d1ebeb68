"""An audit, in words and a table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from eprofits._inputs import counted
from eprofits._records import Record
from eprofits.campaign._audit import Findings
from eprofits.campaign._measuring import Estimate, Measured
from eprofits.campaign._pooling import Pooled
from eprofits.report._campaign import COUNTS, by_offer, points
from eprofits.report._page import Brief
from eprofits.report._routine import awaited, campaign_table
from eprofits.report._tables import Column, Form, tabulated
from eprofits.report._words import money, span
from eprofits.study.judging._bootstrap import CONFIDENCE


def _within(estimate: Estimate, form: Form) -> str:
    return f"{CONFIDENCE:.0%} interval {form(estimate.low)} to {form(estimate.high)}"


def _change(fall: float) -> str:
    return f"a {'fall' if fall >= 0 else 'rise'} of {points(abs(fall))}"


def _effect(effect: Estimate) -> str:
    low, high = sorted([abs(effect.low), abs(effect.high)])
    limits = f"{points(low)} to {points(high)}"
    if effect.low < 0 <= effect.high:
        limits = f"from {_change(effect.low)} to {_change(effect.high)}"
    return f"The effect is {_change(effect.estimate)} points ({CONFIDENCE:.0%} interval {limits})."


def _acceptance(accepted: Estimate, assumed: float) -> str:
    plan = f"The plan assumed that {assumed:.0%} of contacted churners would stay."
    if accepted.estimate < 0:
        chance = "" if accepted.sign else " That could be chance."
        return (
            f"The contacted lost {-accepted.estimate:.0%} more customers than they would have if "
            f"left alone, so the offer seems to drive customers away.{chance} {plan}"
        )
    limits = _within(accepted, "{:.0%}".format)
    if accepted.low < 0:
        limits = f"{CONFIDENCE:.0%} interval from some harm up to {accepted.high:.0%}"
    return (
        f"That implies that {accepted.estimate:.0%} of contacted churners stayed ({limits}). {plan}"
    )


def _unsettled(found: Findings, low: float, high: float) -> list[str]:
    return [
        f"The campaign's profit is somewhere between {money(low)} and {money(high)}, because "
        f"{counted(len(found.unmatched), 'listed customer')} have no outcome.",
        "The lower bound holds if those of them who were contacted all left and those in the "
        "control group all stayed, and the upper bound if it was the other way round. Chance adds "
        "to that range.",
        "If your system deletes customers who leave, set `missing=` to churned. Set it to stayed "
        "if the outcomes list only those who left, or to random if rows were lost by chance.",
        f"The plan forecast {money(found.forecast_profit)} for the contacted who have an outcome.",
    ]


def _findings(found: Findings, campaigns: int = 1) -> list[str]:
    effect, profit, accepted = found.effect, found.incremental_profit, found.accept_rate
    if found.profit_bounds:
        return _unsettled(found, found.profit_bounds.low, found.profit_bounds.high)
    if not found.contacted:
        return ["No contacted customer has an outcome, so there is nothing to measure."]
    churn = f"Of {found.contacted:,} contacted customers, {found.churn_contacted:.1%} churned"
    forecast = f"The plan forecast {money(found.forecast_profit)}"
    if effect is None or profit is None:
        return [
            "There is no control group, so nothing here shows what the campaign caused.",
            f"{churn}. The plan expected {found.forecast_churn:.1%} without contact, but the "
            "gap may be the model's error as much as the offer's effect.",
            f"{forecast} of profit. To measure it, give the next plan a control group.",
        ]
    subject, it, its = "The campaign", "it", "its"
    if campaigns > 1:
        subject, it, its = f"The {campaigns} campaigns", "they", "their"
    if profit.sign:
        result = (
            "earned" if profit.sign > 0 else "raised churn, and lost" if effect.sign < 0 else "lost"
        )
        headline = f"{subject} {result} about {money(abs(profit.estimate))}."
    elif effect.sign > 0:
        headline = f"{subject} cut churn, but whether {it} paid is not sure."
    elif effect.sign < 0:
        headline = f"{subject} raised churn, though {its} profit cannot be told from zero."
    else:
        headline = f"{subject} may or may not have paid: {its} profit cannot be told from zero."
    place = "within"
    if not profit.low <= found.forecast_profit <= profit.high:
        place = "above" if found.forecast_profit > profit.high else "below"
    said = [
        headline,
        f"{churn}, against {found.churn_control:.1%} of {found.control:,} in the control "
        f"group. {_effect(effect)}",
        f"Incremental profit is {money(profit.estimate)} ({_within(profit, money)}), after a "
        f"spend of {money(found.spend)}. {forecast}, which is {place} that interval.",
    ]
    if accepted is not None and found.forecast_accept_rate is not None:
        said.append(_acceptance(accepted, found.forecast_accept_rate))
    return (
        said
        + _delivery(found)
        + [_of_offer(e.name, e.values) for e in found.offers if len(found.offers) > 1]
    )


def _delivery(found: Findings) -> list[str]:
    said = []
    if found.reached is not None:
        said.append(
            f"{found.reached:,} of the {found.contacted:,} were reached. All of them count as "
            "contacted, because those who can be reached are not like the control group."
        )
    if found.accepted is not None:
        said.append(
            f"{found.accepted:,} accepted the offer, some of whom would have stayed anyway."
        )
    return said


def _of_offer(name: str, found: Measured) -> str:
    if (profit := found.incremental_profit) is None or found.profit_bounds:
        return f"What {name!r} earned cannot be measured, as it lacks a control group or outcomes."
    result = {1: "paid", -1: "lost money", 0: "may or may not have paid"}[profit.sign]
    short = ", and fell short of its forecast" * (found.forecast_profit > profit.high)
    return (
        f"The offer {name!r} {result}{short}: its profit is {money(profit.estimate)} "
        f"({_within(profit, money)}), where the plan forecast {money(found.forecast_profit)}."
    )


def _row(found: Record) -> dict[str, Any]:
    row = found.to_dict()
    bounds, profit = row["profit_bounds"], row["incremental_profit"]
    return row | {"measured": span(**bounds) if bounds else profit and money(profit["estimate"])}


def audit_brief(
    found: Findings, reading: str, warnings: Sequence[str], campaigns: int = 1
) -> Brief:
    columns: list[Column] = [
        ("churn_contacted", "Churn, contacted", "{:.1%}".format),
        ("churn_control", "Churn, control", "{:.1%}".format),
        ("forecast_profit", "Forecast profit", money),
        ("measured", "Measured profit", str),
        ("incremental_profit", "95% interval", lambda each: span(each["low"], each["high"])),
    ]
    note = "Each row is measured against its own control group, so the profits need not add up."
    rows = [(name, _row(each)) for name, each in by_offer(found)]
    table = tabulated("By offer", "Offer", rows, COUNTS + columns, note)
    assumptions = [
        "The control group was drawn at random and left alone, and everyone else was contacted.",
        "A customer who stays is worth the lifetime value on the list. They took the offer, unless "
        "the outcomes say otherwise.",
        "The comparison allows for chance differences between the two groups in the list's own "
        "risks and values.",
        "The churn that was prevented is prevented for good, not put off past the outcomes' date.",
    ]
    verdict = [*_findings(found, campaigns), *filter(None, [reading])]
    return Brief("What the campaign earned", verdict, [table], assumptions, warnings)


def pooled_brief(found: Pooled, reading: str, warnings: Sequence[str]) -> Brief:
    brief = audit_brief(found.together, reading, warnings, len(found.campaigns))
    every = sorted([*found.campaigns, *found.waiting], key=lambda each: each.campaign)
    if not found.campaigns:
        brief = replace(brief, verdict=["No campaign has outcomes yet."], tables=[], assumptions=[])
    return replace(
        brief,
        subject="What the campaigns earned",
        verdict=[*brief.verdict, *awaited(found.waiting)],
        tables=[campaign_table(every), *brief.tables],
    )
