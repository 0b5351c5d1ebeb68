"""An audit, in words and a table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from eprofits._money import Money
from eprofits._records import Record
from eprofits._text import counted, joined
from eprofits.experiment._audit import AuditResult
from eprofits.experiment._campaign_effect import CampaignEffect, Estimate
from eprofits.experiment._ledger_audit import PooledAudit
from eprofits.report._brief import AS_LISTED, DO, SURE, Answer, Brief, how_sure, most_assumed
from eprofits.report._ledger_page import awaited, campaign_table
from eprofits.report._tables import GROUP_SIZES, SHARE, Column, rows_by_offer, tabulate
from eprofits.report._words import INTERVAL, in_which_currency, points, within
from eprofits.response._uplift import worth_needed

_EARNED, _COST = "What did it earn?", "What did it cost?"
_NOT_CASH = (
    "This profit is the lifetime value of the customers who were kept, less the spend. It is not "
    "cash received: the money has been spent, and the value comes in over the months ahead."
)


def _change(fall: float) -> str:
    return f"a {'fall' if fall >= 0 else 'rise'} of {points(abs(fall))}"


def _effect(effect: Estimate) -> str:
    low, high = sorted([abs(effect.low), abs(effect.high)])
    limits = f"{points(low)} to {points(high)}"
    if effect.low < 0 <= effect.high:
        limits = f"from {_change(effect.low)} to {_change(effect.high)}"
    return (
        "After adjusting for how risky each group was to begin with, the effect on churn is "
        f"{_change(effect.estimate)} percentage points ({INTERVAL} {limits})."
    )


def _acceptance(accepted: Estimate, assumed: float) -> str:
    plan = f"The plan assumed an acceptance rate of {assumed:.0%}."
    if accepted.estimate < 0:
        meaning = "so the offer seems to drive customers away"
        if not accepted.sign:
            meaning = "but that could be chance, and need not be the offer's fault"
        return (
            f"{-accepted.estimate:.0%} more of the contacted customers left than would have if "
            f"left alone, {meaning}. {plan}"
        )
    limits = f"{INTERVAL} {SHARE(accepted.low)} to {SHARE(accepted.high)}"
    if accepted.low < 0:
        limits = f"{INTERVAL} from some harm up to {SHARE(accepted.high)}"
    return (
        f"That means that the offer kept {SHARE(accepted.estimate)} of the contacted customers who "
        f"would have left ({limits}). {plan}"
    )


def _unsettled(found: AuditResult, low: float, high: float, money: Money) -> list[str]:
    return [
        f"The campaign's profit is somewhere between {money(low)} and {money(high)}, because "
        f"the outcome is missing for {counted(len(found.unmatched), 'listed customer')}.",
        "The lower figure holds if those of them who were contacted all left and those in the "
        "control group all stayed, and the higher figure if it was the other way round. Chance "
        "adds to that range.",
        "If your system deletes customers who leave, set `missing=` to churned. Set it to stayed "
        "if the outcomes list only those who left, or to random if rows were lost by chance.",
        f"The plan forecast {money(found.forecast_profit)} for the contacted customers whose "
        "outcome is known.",
    ]


def _headline(effect: Estimate, profit: Estimate, campaigns: int, money: Money) -> str:
    subject, it = (
        (f"The {campaigns} campaigns", "they") if campaigns > 1 else ("The campaign", "it")
    )
    if profit.sign:
        lost = "raised churn, and lost" if effect.sign < 0 else "lost"
        return (
            f"{subject} {'earned' if profit.sign > 0 else lost} about "
            f"{money(abs(profit.estimate))}."
        )
    if effect.sign:
        change = "cut churn, but" if effect.sign > 0 else "raised churn, although"
        return f"{subject} {change} it is not clear whether {it} earned or lost money."
    return f"{subject} may have earned or lost money: the result is too uncertain to tell."


def _findings(found: AuditResult, campaigns: int, money: Money) -> list[str]:
    effect, profit, accepted = found.effect, found.incremental_profit, found.accept_rate
    if found.profit_bounds:
        return _unsettled(found, found.profit_bounds.low, found.profit_bounds.high, money)
    if not found.contacted:
        return ["No contacted customer has an outcome, so there is nothing to measure."]
    churn = f"Of {found.contacted:,} contacted customers, {found.churn_contacted:.1%} left"
    forecast = f"The plan forecast {money(found.forecast_profit)}"
    if effect is None or profit is None:
        return [
            "There is no control group, so nothing here shows what the campaign caused.",
            f"{churn}. The plan expected {found.forecast_churn:.1%} without contact, but the "
            "gap may be the model's error as much as the offer's effect.",
            f"{forecast} of profit. To measure it, give the next plan a control group.",
        ]
    place = "within"
    if not profit.low <= found.forecast_profit <= profit.high:
        place = "above" if found.forecast_profit > profit.high else "below"
    said = [
        _headline(effect, profit, campaigns, money),
        f"{churn}, against {found.churn_control:.1%} of the {found.control:,} in the control "
        f"group, who were left alone. {_effect(effect)}",
        f"Compared with running no campaign, the profit is {money(profit.estimate)} "
        f"{within(money, profit.low, profit.high)}, after a spend of {money(found.spend)}. "
        f"{forecast}, which is {place} that interval.",
    ]
    if accepted is not None and found.forecast_accept_rate is not None:
        said.append(_acceptance(accepted, found.forecast_accept_rate))
    others = [each for each in found.offers if len(found.offers) > 1 and not _failed(each.values)]
    return said + _delivery(found) + [_of_offer(each.name, each.values, money) for each in others]


def _delivery(found: AuditResult) -> list[str]:
    said = []
    if found.reached is not None:
        said.append(
            f"{found.reached:,} of the {found.contacted:,} were reached. The others still count as "
            "contacted, because those who can be reached are not like the control group."
        )
    if found.accepted is not None:
        said.append(
            f"{found.accepted:,} accepted the offer, some of whom would have stayed anyway."
        )
    return said


def _failed(found: CampaignEffect) -> bool:
    """Whether it lost money or missed its forecast, by more than chance."""
    profit = None if found.profit_bounds else found.incremental_profit
    return profit is not None and profit.high < max(found.forecast_profit, 0)


def _of_offer(name: str, found: CampaignEffect, money: Money) -> str:
    if (profit := found.incremental_profit) is None or found.profit_bounds:
        return f"What {name!r} earned cannot be measured, as it lacks a control group or outcomes."
    result = {1: "paid", -1: "lost money", 0: "may or may not have paid"}[profit.sign]
    if profit.sign >= 0 and _failed(found):
        result = "fell short of its forecast" + ", and may not have paid" * (not profit.sign)
    return (
        f"The offer {name!r} {result}: its profit is {money(profit.estimate)} "
        f"{within(money, profit.low, profit.high)}, where the plan forecast "
        f"{money(found.forecast_profit)}."
    )


def _action(found: AuditResult, profit: Estimate) -> Answer:
    failed = [repr(e.name) for e in found.offers if len(found.offers) > 1 and _failed(e.values)]
    again = "Give the next plan the acceptance rates that were measured."
    if profit.sign < 0:
        return Answer(DO, "Do not repeat it as it was", "Try a cheaper or a different offer.")
    if failed:
        return Answer(DO, f"Rethink the offer {joined(failed)}", again)
    if profit.sign > 0:
        return Answer(DO, "Run it again", again)
    more = "Use a larger control group, or pool several campaigns in a ledger."
    return Answer(DO, "Measure more before deciding", more)


def _answers(found: AuditResult, money: Money) -> list[Answer]:
    if not found.contacted:
        return []
    paid = f"This paid for {counted(found.contacted, 'contact')} and the offers that were taken."
    partly = bool(found.unmatched) and found.missing in (None, "random")
    left_out = " Contacts with no outcome are left out, so the whole campaign cost more." * partly
    spent = Answer(_COST, money(found.spend), paid + left_out)
    whom = " for the contacts with an outcome" * partly
    forecast = f"The plan forecast {money(found.forecast_profit)}{whom}."
    if (profit := found.incremental_profit) and not found.profit_bounds:
        return [
            _action(found, profit),
            Answer(_EARNED, money(profit.estimate), f"This is the profit after costs. {forecast}"),
            spent,
            AS_LISTED,
            how_sure(money, profit.low, profit.high, "It allows for chance in who left."),
            most_assumed(worth_needed(profit.estimate, found.spend)),
        ]
    action = Answer(
        DO, "Hold back a control group next time", "Give the next plan a share in `control=`."
    )
    earned, why = "It cannot be measured", "Nobody was left alone to compare with."
    if bounds := found.profit_bounds:
        action = Answer(DO, "Say what became of the missing", "Set `missing=`, and audit again.")
        earned, why = money.span(bounds.low, bounds.high), "Some customers have no outcome."
    sure = Answer(SURE, "Not sure at all", why)
    return [
        action,
        Answer(_EARNED, earned, forecast),
        spent,
        AS_LISTED,
        sure,
        most_assumed(worth_needed(0, 0)),
    ]


def _row(found: Record, money: Money) -> dict[str, Any]:
    row = found.to_dict()
    bounds, profit = row["profit_bounds"], row["incremental_profit"]
    return row | {
        "measured": money.span(**bounds) if bounds else profit and money(profit["estimate"])
    }


def audit_brief(
    found: AuditResult, reading: str, warnings: Sequence[str], money: Money, campaigns: int = 1
) -> Brief:
    columns: list[Column] = [
        ("churn_contacted", "Churn, contacted", "{:.1%}".format),
        ("churn_control", "Churn, control", "{:.1%}".format),
        ("forecast_profit", "Forecast profit", money),
        ("measured", "Measured profit", str),
        ("incremental_profit", INTERVAL, lambda each: money.span(each["low"], each["high"])),
    ]
    note = "Each row is measured against its own control group, so the profits need not add up."
    rows = [(name, _row(each, money)) for name, each in rows_by_offer(found.offers, found)]
    table = tabulate("By offer", "Offer", rows, GROUP_SIZES + columns, note)
    assumptions = [
        "The control group was drawn at random and left alone, and everyone else was contacted.",
        "A customer who stays is worth the lifetime value on the list. They took the offer, unless "
        "the outcomes say otherwise.",
        "By chance, one of the two groups may have had riskier or more valuable customers. The "
        "comparison corrects for that, using the risks and values on the list.",
        "A customer who was kept is kept for good, and does not merely leave a little later.",
        *in_which_currency(money),
    ]
    failed = [each for each in found.offers if len(found.offers) > 1 and _failed(each.values)]
    cautions = [_NOT_CASH] * bool(found.incremental_profit or found.profit_bounds)
    return Brief(
        subject="What the campaign earned",
        verdict=[*_findings(found, campaigns, money), *filter(None, [reading])],
        tables=[table],
        assumptions=assumptions,
        warnings=warnings,
        answers=_answers(found, money),
        cautions=[*cautions, *(_of_offer(each.name, each.values, money) for each in failed)],
    )


def pooled_brief(found: PooledAudit, reading: str, warnings: Sequence[str], money: Money) -> Brief:
    brief = audit_brief(found.together, reading, warnings, money, len(found.campaigns))
    every = sorted([*found.campaigns, *found.waiting], key=lambda each: each.campaign)
    if not found.campaigns:
        brief = replace(brief, verdict=["No campaign has outcomes yet."], tables=[], assumptions=[])
    return replace(
        brief,
        subject="What the campaigns earned",
        verdict=[*brief.verdict, *awaited(found.waiting)],
        tables=[campaign_table(every, money), *brief.tables],
    )
