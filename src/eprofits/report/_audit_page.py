"""An audit, in words and a table."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from eprofits._money import Money
from eprofits._records import Named, Record
from eprofits._text import counted
from eprofits.diagnostics import Diagnostic
from eprofits.experiment._audit import AuditResult
from eprofits.experiment._campaign_effect import Bounds, CampaignEffect, LargeAccounts
from eprofits.experiment._intervals import Estimate
from eprofits.experiment._ledger_audit import PooledAudit
from eprofits.report._audit_advice import (
    Advice,
    advice_by_offer,
    offer_advice,
    raised_churn,
    settled_profit,
)
from eprofits.report._brief import (
    DO,
    SURE,
    Answer,
    Brief,
    Paragraph,
    as_listed,
    how_sure,
    most_assumed,
)
from eprofits.report._follow_up import follow_up_table, postponement_sentence, received_sentence
from eprofits.report._ledger_page import awaited, campaign_table
from eprofits.report._tables import GROUP_SIZES, SHARE, Column, TextTable, rows_by_offer, tabulate
from eprofits.report._words import INTERVAL, in_which_currency, points, within
from eprofits.response._key_assumption import worth_needed

_EARNED = "What did it earn?"
_COST = "What did it cost?"
_NOT_CASH = (
    "The profit is the lifetime value of the customers who were kept, less the spend. It is not "
    "cash received: the money has been spent, and the value comes in over the months ahead."
)
_ASSUMPTIONS = (
    "The control group was drawn at random and left alone, and everyone else was contacted.",
    "A customer who stays is worth the lifetime value on the list. They took the offer, unless "
    "the outcomes say otherwise.",
    "By chance, one of the two groups may have had riskier or more valuable customers. The "
    "comparison corrects for that, using the risks and values on the list.",
    "A customer who was kept is kept for good, unless a dated export shows that their offer only "
    "postpones leaving.",
)
_MUCH_ABOVE_CAP = 0.1  # of an offer's value at risk


def audit_brief(
    audit: AuditResult,
    notes: Sequence[str],
    warnings: Sequence[str],
    money: Money,
    value_terms: Collection[int | None] = (),
    campaigns: int = 1,
) -> Brief:
    """``notes`` end the verdict, as one paragraph. ``value_terms`` are for ``as_listed``."""
    verdict = _verdict(audit, campaigns, money)
    if notes:
        verdict.append(" ".join(notes))
    cautions = [_offer_result(offer, money) for offer in _failed_offers(audit)]
    if audit.incremental_profit or audit.profit_bounds:
        cautions.append(_NOT_CASH)
    cautions += [postponement_sentence(entry) for entry in audit.postponement if entry.postpones]
    cautions += [_own_rate(large) for large in audit.large_accounts if large.differ]
    tables = [_offer_table(audit, money)]
    if audit.follow_up is not None:
        tables.append(follow_up_table(audit.follow_up, money))
    return Brief(
        subject="What the campaign earned",
        verdict=verdict,
        tables=tables,
        assumptions=[*_ASSUMPTIONS, *in_which_currency(money)],
        warnings=warnings,
        answers=_answers(audit, as_listed(value_terms), money),
        cautions=cautions,
    )


def pooled_brief(
    audit: PooledAudit,
    notes: Sequence[str],
    warnings: Sequence[str],
    money: Money,
    value_terms: Collection[int | None] = (),
) -> Brief:
    brief = audit_brief(
        audit.together, notes, warnings, money, value_terms, campaigns=len(audit.campaigns)
    )
    if not audit.campaigns:
        brief = replace(brief, verdict=["No campaign has outcomes yet."], tables=[], assumptions=[])
    summaries = sorted([*audit.campaigns, *audit.waiting], key=lambda summary: summary.campaign)
    return replace(
        brief,
        subject="What the campaigns earned",
        verdict=[*brief.verdict, *awaited(audit.waiting)],
        tables=[campaign_table(summaries, money), *brief.tables],
    )


# The verdict


def _verdict(audit: AuditResult, campaigns: int, money: Money) -> list[Paragraph]:
    if audit.profit_bounds:
        return _verdict_of_bounds(audit, audit.profit_bounds, money)
    if not audit.contacted:
        return ["No contacted customer has an outcome, so there is nothing to measure."]
    effect = audit.effect
    profit = audit.incremental_profit
    churn = f"Of {audit.contacted:,} contacted customers, {audit.churn_contacted:.1%} left"
    forecast = f"The plan forecast {money(audit.forecast_profit)}"
    if effect is None or profit is None:
        return [
            "There is no control group, so nothing here shows what the campaign caused.",
            f"{churn}. The plan expected {audit.forecast_churn:.1%} without contact, but the "
            "gap may be the model's error as much as the offer's effect.",
            f"{forecast} of profit. To measure it, give the next plan a control group.",
        ]
    place = "within"
    if not profit.low <= audit.forecast_profit <= profit.high:
        place = "above" if audit.forecast_profit > profit.high else "below"
    verdict: list[Paragraph] = [
        *_headline(audit, _total(effect, profit, campaigns, money)),
        f"{churn}, against {audit.churn_control:.1%} of the {audit.control:,} in the control "
        f"group, who were left alone. {_effect_on_churn(effect)}",
        f"Compared with running no campaign, the profit is {money(profit.estimate)} "
        f"{within(money, profit.low, profit.high)}, after a spend of {money(audit.spend)}. "
        f"{forecast}, which is {place} that interval.",
    ]
    if audit.accept_rate is not None and audit.forecast_accept_rate is not None:
        verdict.append(
            _acceptance(audit.accept_rate, audit.forecast_accept_rate, len(audit.offers))
        )
    if audit.follow_up is not None:
        verdict.append(received_sentence(audit.follow_up, campaigns, money))
    verdict += _large_accounts(audit)
    verdict += _delivery(audit)
    if len(audit.offers) > 1:  # those that failed are among the cautions
        verdict += [
            _offer_result(offer, money) for offer in audit.offers if not _failed(offer.values)
        ]
    return verdict


def _verdict_of_bounds(audit: AuditResult, bounds: Bounds, money: Money) -> list[Paragraph]:
    return [
        f"The campaign's profit is somewhere between {money(bounds.low)} and {money(bounds.high)}, "
        f"because the outcome is missing for {counted(len(audit.unmatched), 'listed customer')}.",
        "The lower figure holds if those of them who were contacted all left and those in the "
        "control group all stayed, and the higher figure if it was the other way round. Chance "
        "adds to that range.",
        Diagnostic(
            "missing-outcomes",
            "If your system deletes customers who leave, set `missing=` to churned.",
            hint="Set it to stayed if the outcomes list only those who left, or to random if rows "
            "were lost by chance.",
        ),
        f"The plan forecast {money(audit.forecast_profit)} for the contacted customers whose "
        "outcome is known.",
    ]


def _headline(audit: AuditResult, total: str) -> list[str]:
    """The total would hide that one offer should be stopped and another not, so it comes second."""
    advice = advice_by_offer(audit.offers)
    if advice and any(offer_advice(offer.values) is Advice.STOP for offer in audit.offers):
        return [f"{advice}.", total]
    return [total]


def _total(effect: Estimate, profit: Estimate, campaigns: int, money: Money) -> str:
    subject = f"The {campaigns} campaigns" if campaigns > 1 else "The campaign"
    if profit.sign > 0:
        return f"{subject} earned about {money(abs(profit.estimate))}."
    if profit.sign < 0:
        lost = "raised churn, and lost" if effect.sign < 0 else "lost"
        return f"{subject} {lost} about {money(abs(profit.estimate))}."
    if effect.sign:
        change = "cut churn, but" if effect.sign > 0 else "raised churn, although"
        pronoun = "they" if campaigns > 1 else "it"
        return f"{subject} {change} it is not clear whether {pronoun} earned or lost money."
    return f"{subject} may have earned or lost money: the result is too uncertain to tell."


def _effect_on_churn(effect: Estimate) -> str:
    return (
        "After adjusting for how risky each group was to begin with, the effect on churn is "
        f"{_change_in_churn(effect)}."
    )


def _change_in_churn(effect: Estimate) -> str:
    if effect.low < 0 <= effect.high:
        limits = f"from {_fall_or_rise(effect.low)} to {_fall_or_rise(effect.high)}"
    else:
        least, most = sorted([abs(effect.low), abs(effect.high)])
        limits = f"{points(least)} to {points(most)}"
    return f"{_fall_or_rise(effect.estimate)} percentage points ({INTERVAL} {limits})"


def _fall_or_rise(fall: float) -> str:
    return f"a {'fall' if fall >= 0 else 'rise'} of {points(abs(fall))}"


def _acceptance(measured: Estimate, assumed: float, offers: int) -> str:
    subject = "the offers together" if offers > 1 else "the offer"
    plan = f"The plan assumed an acceptance rate of {assumed:.0%}."
    if measured.estimate < 0:
        meaning = f"so {subject} drove customers away"
        if not measured.sign:
            meaning = "but that could be chance"
        return (
            f"{-measured.estimate:.0%} more of the contacted customers left than would have if "
            f"left alone, {meaning}. {plan}"
        )
    limits = f"{INTERVAL} {SHARE(measured.low)} to {SHARE(measured.high)}"
    if measured.low < 0:
        limits = f"{INTERVAL} from some harm up to {SHARE(measured.high)}"
    return (
        f"Of the contacted customers who would have left, {subject} kept "
        f"{SHARE(measured.estimate)} ({limits}). {plan}"
    )


def _large_accounts(audit: AuditResult) -> list[str]:
    """Say where much of the profit rests on the rate of other customers."""
    sentences = []
    for large in audit.large_accounts:
        if large.differ or large.share_above_cap < _MUCH_ABOVE_CAP:
            continue
        shown = "No large account was held back, so nothing shows whether that is so."
        if large.effect is not None:
            shown = f"The large accounts' own effect on churn is {_change_in_churn(large.effect)}."
        sentences.append(
            f"The offer {large.offer!r} went to {counted(large.contacted, 'large account')}. So "
            f"that no one customer decides the result, {SHARE(large.share_above_cap)} of its "
            f"value at risk is taken to be kept at the rate of all who got it. {shown}"
        )
    return sentences


def _own_rate(large: LargeAccounts) -> str:
    assert large.effect is not None
    return (
        f"The offer {large.offer!r} works differently for large accounts, so their value is "
        f"counted at their own rate. Its effect on their churn is {_change_in_churn(large.effect)}."
    )


def _delivery(audit: AuditResult) -> list[str]:
    sentences = []
    if audit.reached is not None:
        sentences.append(
            f"{audit.reached:,} of the {audit.contacted:,} were reached. The others still count as "
            "contacted, because those who can be reached are not like the control group."
        )
    if audit.accepted is not None:
        sentences.append(
            f"{audit.accepted:,} accepted the offer, some of whom would have stayed anyway."
        )
    return sentences


# Offers


def _failed(measured: CampaignEffect) -> bool:
    """Whether it lost money, raised churn or missed its forecast, by more than chance."""
    if offer_advice(measured) is Advice.STOP:
        return True
    profit = settled_profit(measured)
    return profit is not None and profit.high < measured.forecast_profit


def _failed_offers(audit: AuditResult) -> list[Named[CampaignEffect]]:
    """A lone offer is not singled out, as the whole verdict is about it."""
    if len(audit.offers) < 2:
        return []
    return [offer for offer in audit.offers if _failed(offer.values)]


def _offer_result(offer: Named[CampaignEffect], money: Money) -> str:
    profit = settled_profit(offer.values)
    if profit is None:
        return (
            f"What {offer.name!r} earned cannot be measured, as it lacks a control group or "
            "outcomes."
        )
    effect = offer.values.effect
    if effect is not None and raised_churn(offer.values):
        outcome = f"raised churn by {points(-effect.estimate)} percentage points"
        if profit.sign < 0:
            outcome += ", and lost money"
    elif profit.sign < 0:
        outcome = "lost money"
    elif _failed(offer.values):
        outcome = "fell short of its forecast"
        outcome += ", but paid" if profit.sign else ", and may not have paid"
    else:
        outcome = "paid" if profit.sign else "may or may not have paid"
    return (
        f"The offer {offer.name!r} {outcome}: its profit is {money(profit.estimate)} "
        f"{within(money, profit.low, profit.high)}, where the plan forecast "
        f"{money(offer.values.forecast_profit)}."
    )


def _offer_table(audit: AuditResult, money: Money) -> TextTable:
    columns: list[Column] = [
        ("churn_contacted", "Churn, contacted", "{:.1%}".format),
        ("churn_control", "Churn, control", "{:.1%}".format),
        ("forecast_profit", "Forecast profit", money),
        ("measured", "Measured profit", str),
        ("incremental_profit", INTERVAL, lambda profit: money.span(profit["low"], profit["high"])),
    ]
    note = (
        "Each row is measured against its own control group, and the profits add up to the total."
    )
    rows = [(name, _row(measured, money)) for name, measured in rows_by_offer(audit.offers, audit)]
    return tabulate("By offer", "Offer", rows, GROUP_SIZES + columns, note)


def _row(measured: Record, money: Money) -> dict[str, Any]:
    row = measured.to_dict()
    bounds = row["profit_bounds"]
    profit = row["incremental_profit"]
    row["measured"] = None
    if bounds:
        row["measured"] = money.span(bounds["low"], bounds["high"])
    elif profit:
        row["measured"] = money(profit["estimate"])
    return row


# The answers on the first screen


def _answers(audit: AuditResult, period: Answer, money: Money) -> list[Answer]:
    if not audit.contacted:
        return []
    paid = f"This paid for {counted(audit.contacted, 'contact')} and the offers that were taken."
    forecast = f"The plan forecast {money(audit.forecast_profit)}"
    if audit.unmatched and audit.missing in (None, "random"):
        paid += " Contacts with no outcome are left out, so the whole campaign cost more."
        forecast += " for the contacts with an outcome"
    forecast += "."
    cost = Answer(_COST, money(audit.spend), paid)

    profit = settled_profit(audit)
    if profit is not None:
        proven_profit = profit.estimate if profit.sign > 0 else 0
        return [
            _action(audit),
            Answer(_EARNED, money(profit.estimate), f"This is the profit after costs. {forecast}"),
            cost,
            period,
            how_sure(money, profit.low, profit.high, "It allows for chance in who left."),
            most_assumed(worth_needed(proven_profit, audit.spend)),
        ]
    if audit.profit_bounds:
        action = Answer(DO, "Say what became of the missing", "Set `missing=`, and audit again.")
        earned = money.span(audit.profit_bounds.low, audit.profit_bounds.high)
        obstacle = "Some customers have no outcome."
    else:
        action = Answer(
            DO, "Hold back a control group next time", "Give the next plan a share in `control=`."
        )
        earned = "It cannot be measured"
        obstacle = "Nobody was left alone to compare with."
    return [
        action,
        Answer(_EARNED, earned, forecast),
        cost,
        period,
        Answer(SURE, "Not sure at all", obstacle),
        most_assumed(worth_needed(profit=0, spend=0)),
    ]


def _action(audit: AuditResult) -> Answer:
    use_measured = "Give the next plan the acceptance rates that were measured."
    by_offer = advice_by_offer(audit.offers)
    if by_offer is not None:
        return Answer(DO, by_offer, f"Each is judged by its own control group. {use_measured}")
    advice = offer_advice(audit)
    if advice is Advice.STOP:
        return Answer(DO, "Do not repeat it as it was", "Try a cheaper or a different offer.")
    if advice is Advice.KEEP:
        return Answer(DO, "Run it again", use_measured)
    measure_more = "Use a larger control group, or pool several campaigns in a ledger."
    return Answer(DO, "Measure more before deciding", measure_more)
