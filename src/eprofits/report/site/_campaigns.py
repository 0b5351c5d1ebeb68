"""The page of the campaigns: each one's forecast beside its result, and the money received."""

from dataclasses import replace

from eprofits._money import Money
from eprofits._text import counted
from eprofits.experiment._audit import AuditResult
from eprofits.experiment._ledger_audit import PooledAudit
from eprofits.report._audit_advice import settled_profit
from eprofits.report._brief import Answer
from eprofits.report._follow_up import follow_up_table
from eprofits.report._ledger_page import campaign_table
from eprofits.report._words import INTERVAL, points, within
from eprofits.report.site._programme import Page, Programme

_NOT_CASH = "Profit is the lifetime margin of the customers kept, less the spend."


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
        lead=[_how_many(audit, measured=len(programme.compared_campaigns)), _NOT_CASH],
        answers=[
            *_churn(audit.together),
            *_profit(audit.together, money),
            *_received(audit.together, len(programme.compared_campaigns), money),
        ],
        figures=programme.audit.figures,
        details=[] if follow_up is None else [follow_up_table(follow_up, money)],
        notes={"Cautions and assumptions": [*map(str, brief.cautions), *brief.assumptions]},
    )


def _headline(audit: PooledAudit) -> str:
    if not audit.campaigns and not audit.waiting:
        return "No campaign has had anyone to contact."
    if not audit.campaigns:
        return "No campaign has been measured yet."
    profit = settled_profit(audit.together)
    if profit is None:
        return "The result cannot be compared with the forecast."
    if audit.together.forecast_profit > profit.high:
        return "The result is clearly below the forecast."
    if audit.together.forecast_profit < profit.low:
        return "The result is clearly above the forecast."
    return "The gap between the result and the forecast could be chance."


def _how_many(audit: PooledAudit, measured: int) -> str:
    total = counted(len(audit.campaigns) + len(audit.waiting), "campaign")
    return f"{measured} of {total} {'has' if measured == 1 else 'have'} been measured."


def _churn(together: AuditResult) -> list[Answer]:
    if together.effect is None or settled_profit(together) is None:
        return []
    change = together.effect.times(-1)
    note = (
        f"That is the change among the contacted ({INTERVAL} {points(change.low)} to "
        f"{points(change.high)})."
    )
    return [Answer("Effect on churn", f"{100 * change.estimate:+z.1f} percentage points", note)]


def _profit(together: AuditResult, money: Money) -> list[Answer]:
    contacts = counted(together.contacted, "contact")
    forecast = Answer(
        "Forecast profit",
        money(together.forecast_profit),
        f"The plans expected this of {contacts}.",
    )
    profit = settled_profit(together)
    if profit is None:
        note = "It needs a control group, and the outcomes of the listed customers."
        return [forecast, Answer("Measured profit", "Not known", note)]
    note = f"The {INTERVAL} is {money.span(profit.low, profit.high)}."
    if together.key_accounts:
        left_out = counted(together.key_accounts, "contact")
        note += f" Both leave out {left_out} with key accounts, which have no control group."
    return [forecast, Answer("Measured profit", money(profit.estimate), note)]


def _received(together: AuditResult, campaigns: int, money: Money) -> list[Answer]:
    if together.follow_up is None:
        return []
    last = together.follow_up.months[-1]
    received = last.margin or last.revenue
    question = "Revenue received so far" if last.margin is None else "Margin received so far"
    note = (
        f"That is beyond the control groups {within(money, received.low, received.high)}, for a "
        f"spend of {money(last.spend)}."
    )
    followed = len(together.follow_up.followed_campaigns)
    if followed < campaigns:
        note += f" The export can follow only {followed} of the {campaigns} campaigns."
    return [Answer(question, money(received.estimate), note)]
