"""The page of the campaigns: each one's forecast beside its result, and the money received."""

from dataclasses import replace

from eprofits._money import Money
from eprofits._text import counted
from eprofits.experiment._audit import AuditResult
from eprofits.experiment._ledger_audit import PooledAudit
from eprofits.report._brief import Answer
from eprofits.report._follow_up import follow_up_table
from eprofits.report._ledger_page import campaign_table
from eprofits.report._words import INTERVAL
from eprofits.report.site._programme import Page, Programme, day_in_words, settled_profit


def campaigns_page(programme: Programme) -> Page:
    if programme.audit is None:
        return Page(headline="No campaign has run yet.")
    money = programme.money
    audit = programme.audit.record
    brief = programme.audit.brief
    entries = sorted([*audit.campaigns, *audit.waiting], key=lambda entry: -entry.campaign)
    page = Page(
        headline=_headline(audit),
        tables=[campaign_table(entries, money)] if entries else [],
    )
    if not audit.campaigns:
        return page
    follow_up = audit.together.follow_up
    return replace(
        page,
        cautions=[str(caution) for caution in brief.cautions],
        answers=[*_profit(audit.together, money), *_received(audit.together, money)],
        figures=programme.audit.figures,
        details=[] if follow_up is None else [follow_up_table(follow_up, money)],
        notes={"Assumptions": brief.assumptions},
    )


def _headline(audit: PooledAudit) -> str:
    measured = len(audit.campaigns)
    total = measured + len(audit.waiting)
    if not total:
        return "No campaign has had anyone to contact."
    if not measured:
        return "No campaign has been measured yet."
    verb = "has" if measured == 1 else "have"
    return f"{measured} of {counted(total, 'campaign')} {verb} ended and been measured."


def _profit(together: AuditResult, money: Money) -> list[Answer]:
    contacts = counted(together.contacted, "contact")
    forecast = Answer(
        "Forecast profit",
        money(together.forecast_profit),
        f"This is what their plans expected of {contacts}.",
    )
    profit = settled_profit(together)
    if profit is None:
        note = "It needs a control group, and the outcomes of the listed customers."
        return [forecast, Answer("Measured profit", "Not known", note)]
    place = "within it"
    if together.forecast_profit > profit.high:
        place = "above it"
    elif together.forecast_profit < profit.low:
        place = "below it"
    note = f"The {INTERVAL} is {money.span(profit.low, profit.high)}. The forecast lies {place}."
    if together.key_accounts:
        left_out = counted(together.key_accounts, "contact")
        note += f" Both leave out {left_out} with key accounts, which have no control group."
    return [forecast, Answer("Measured profit", money(profit.estimate), note)]


def _received(together: AuditResult, money: Money) -> list[Answer]:
    if together.follow_up is None:
        return []
    last = together.follow_up.months[-1]
    received = last.margin or last.revenue
    question = "Revenue received so far" if last.margin is None else "Margin received so far"
    note = (
        f"This is beyond what the control groups brought in, by {day_in_words(last.until)} "
        f"({INTERVAL} {money.span(received.low, received.high)}). The spend was "
        f"{money(last.spend)}."
    )
    return [Answer(question, money(received.estimate), note)]
