"""A ledger's part in a plan, and its campaigns as a table and a figure."""

from collections.abc import Sequence
from typing import Any

from eprofits._money import Money
from eprofits._text import counted, joined
from eprofits.campaign._plan import CampaignPlan
from eprofits.campaign._recording import LedgerReceipt
from eprofits.experiment._ledger_audit import OVER, CampaignList, CampaignSummary
from eprofits.experiment._ledger_outcomes import ASSUMED
from eprofits.report._brief import Brief
from eprofits.report._chart import BLUE, ORANGE, Axis, Chart
from eprofits.report._figure import Figure, chart_figure
from eprofits.report._tables import COUNT, SHARE, Column, TextTable, tabulate
from eprofits.report._words import INTERVAL
from eprofits.response._offer_response import MeasuredRate


def of_the_ledger(plan: CampaignPlan, entered: LedgerReceipt) -> list[str]:
    found, said = plan.outlook, []
    resting = {
        "who had a contact too recently": found.in_cooldown,
        "from the control group of a campaign that is still running": found.in_control_group,
    }
    if kept := [f"{counted(n, 'customer')} {why}" for why, n in resting.items() if n]:
        said.append(f"The ledger keeps off the list {', and '.join(kept)}.")
    used = {each.name: each.accept_rate for each in plan.effects.offers}
    said += [_rate(each, used[each.name] == each.usable) for each in found.measured_rates]
    if entered.recorded:
        said.append(f"The ledger records this as campaign {entered.campaign}.")
    elif entered.campaign:
        said.append(
            f"The ledger holds this same plan as campaign {entered.campaign}, so nothing was added."
        )
    if entered.dry_run:
        said.append("This is a dry run, which the ledger does not record. Do not send its list.")
    return said


def _rate(rate: MeasuredRate, used: bool) -> str:
    measured = (
        f"In {counted(rate.campaigns, 'audited campaign')}, the offer {rate.name!r} kept "
        f"{SHARE(rate.measured)} of the contacted customers who would have left ({INTERVAL} "
        f"{SHARE(rate.low)} to {SHARE(rate.high)})."
    )
    if used:
        return f"{measured} This plan uses {rate.usable:.0%} in place of {rate.assumed:.0%}."
    return (
        f"{measured} This plan assumes {rate.assumed:.0%}. To plan with the measured rate, pass "
        "`measured_rates=`."
    )


def _row(entry: CampaignSummary, money: Money) -> dict[str, Any]:
    measured, span = entry.measured, money.span
    profit, bounds = measured and measured.incremental_profit, measured and measured.profit_bounds
    shown = span(bounds.low, bounds.high) if bounds else money(profit.estimate) if profit else None
    return entry.to_dict() | {"profit": shown, "interval": profit and span(profit.low, profit.high)}


def campaign_table(entries: Sequence[CampaignSummary], money: Money) -> TextTable:
    columns: list[Column] = [
        ("date", "Date", str),
        ("ends", "Ends", str),
        ("status", "Status", str),
        ("contacted", "Contacted", COUNT),
        ("control", "Control group", COUNT),
        ("expected_profit", "Forecast profit", money),
        ("profit", "Measured profit", str),
        ("interval", INTERVAL, str),
    ]
    note = "Each campaign is measured against its own control group, once it has ended."
    rows = [(str(each.campaign), _row(each, money)) for each in entries]
    return tabulate("Campaigns", "Campaign", rows, columns, note)


def awaited(entries: Sequence[CampaignSummary]) -> list[str]:
    """``entries`` are the campaigns that have no outcomes yet."""
    over = [str(each.campaign) for each in entries if each.status == OVER]
    running, said = [each for each in entries if each.status != OVER], []
    if over:
        which = f"Campaigns {joined(over)} have" if len(over) > 1 else f"Campaign {over[0]} has"
        said.append(f"{which} ended. For the result, pass the outcomes and the ledger to audit.")
    if running:
        are = "is" if len(running) == 1 else "are"
        said.append(
            f"{counted(len(running), 'campaign')} {are} still running, and the next ends on "
            f"{min(each.ends for each in running)}."
        )
    return said


def campaigns_brief(
    found: CampaignList, withdrew: int | None, warnings: Sequence[str], money: Money
) -> Brief:
    live = [each for each in found.campaigns if each.status not in ("withdrawn", "pending")]
    said = [
        f"The ledger holds {counted(len(live), 'campaign')}, with "
        f"{counted(sum(each.contacted for each in live), 'contact')} in all.",
        *[f"Campaign {withdrew} is withdrawn, and its customers are free again."] * bool(withdrew),
        *awaited([each for each in live if each.status != "audited" and each.contacted]),
        *(
            f"The measured profit of campaign {each.campaign} assumes that its customers without "
            f"an outcome {ASSUMED[each.missing]}."
            for each in live
            if each.missing
        ),
    ]
    return Brief(
        subject="The ledger's campaigns",
        verdict=said,
        tables=[campaign_table(found.campaigns, money)],
        assumptions=[],
        warnings=warnings,
    )


def profit_figure(entries: Sequence[CampaignSummary], money: Money) -> dict[str, Figure]:
    """None unless a campaign has a measured profit."""
    pairs = [(e, e.measured.incremental_profit) for e in entries if e.measured]
    if not (known := [(each, profit) for each, profit in pairs if profit]):
        return {}
    chart = Chart(Axis("campaign", "Campaign"), Axis.of_money("profit", "Profit", money))
    names = [f"{each.campaign}: {each.date}" for each, _ in known]
    chart.bars(ORANGE, "Forecast", names, [each.expected_profit for each, _ in known])
    limits = [profit.low for _, profit in known], [profit.high for _, profit in known]
    chart.bars(BLUE, "Measured", names, [profit.estimate for _, profit in known], limits=limits)
    caption = (
        f"Each black line is a {INTERVAL}. That of a single campaign is wide, so trust the result "
        "of all campaigns together, and look here only for a trend."
    )
    title = "Forecast and measured profit over time"
    return {"campaigns": chart_figure(chart, title=title, caption=caption)}
