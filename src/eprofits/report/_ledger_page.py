"""A ledger's campaigns, in words, a table and a figure. An audit's page shows them too."""

from collections.abc import Sequence
from typing import Any

from eprofits._money import Money
from eprofits._text import counted, joined
from eprofits.experiment._ledger_audit import OVER, CampaignList, CampaignSummary
from eprofits.experiment._ledger_outcomes import ASSUMED
from eprofits.report._audit_advice import settled_profit
from eprofits.report._brief import Brief
from eprofits.report._chart import BLUE, ORANGE, Axis, Chart
from eprofits.report._figure import Figure, chart_figure
from eprofits.report._tables import GROUP_SIZES, TextTable, tabulate
from eprofits.report._words import INTERVAL


def campaigns_brief(
    listed: CampaignList, withdrew: int | None, warnings: Sequence[str], money: Money
) -> Brief:
    """``withdrew`` is the number of the campaign that this very command withdrew, if any."""
    sent = [entry for entry in listed.campaigns if entry.status not in ("withdrawn", "pending")]
    contacts = sum(entry.contacted for entry in sent)
    pending = sum(entry.status == "pending" for entry in listed.campaigns)
    holdings = f"{counted(len(sent), 'campaign')}, with {counted(contacts, 'contact')} in all"
    if pending:
        waiting = counted(pending, "pending campaign")
        holdings = f"{holdings}, besides {waiting}" if sent else f"{waiting}, and none delivered"
    verdict = [f"The ledger holds {holdings}."]
    if withdrew:
        verdict.append(f"Campaign {withdrew} is withdrawn, and its customers are free again.")
    verdict += awaited([entry for entry in sent if entry.status != "audited" and entry.contacted])
    for entry in sent:
        if entry.missing:
            verdict.append(
                f"The measured profit of campaign {entry.campaign} assumes that its customers "
                f"without an outcome {ASSUMED[entry.missing]}."
            )
    return Brief(
        subject="The ledger's campaigns",
        verdict=verdict,
        tables=[campaign_table(listed.campaigns, money)],
        warnings=warnings,
    )


def awaited(entries: Sequence[CampaignSummary]) -> list[str]:
    """``entries`` are the campaigns that have no outcomes yet."""
    ended = [str(entry.campaign) for entry in entries if entry.status == OVER]
    running = [entry for entry in entries if entry.status != OVER]
    sentences = []
    if ended:
        which = f"Campaigns {joined(ended)} have" if len(ended) > 1 else f"Campaign {ended[0]} has"
        sentences.append(
            f"{which} ended. For the result, pass the outcomes and the ledger to audit."
        )
    if running:
        verb = "is" if len(running) == 1 else "are"
        sentences.append(
            f"{counted(len(running), 'campaign')} {verb} still running, and the next ends on "
            f"{min(entry.ends for entry in running)}."
        )
    return sentences


def campaign_table(entries: Sequence[CampaignSummary], money: Money) -> TextTable:
    return tabulate(
        title="Campaigns",
        first_heading="Campaign",
        rows=[(str(entry.campaign), _table_row(entry, money)) for entry in entries],
        columns=[
            ("date", "Date", str),
            ("ends", "Ends", str),
            ("status", "Status", str),
            *GROUP_SIZES,
            ("forecast", "Forecast profit", money),
            ("profit", "Measured profit", str),
            ("interval", INTERVAL, str),
        ],
        note="Each campaign is measured against its own control group, once it has ended. Its "
        "forecast is then that of the contacts who could be measured.",
    )


def _forecast(entry: CampaignSummary) -> float:
    """The plan's own also counts the key accounts, which a measured profit leaves out."""
    if entry.measured is None or settled_profit(entry.measured) is None:
        return entry.expected_profit
    return entry.measured.forecast_profit


def _table_row(entry: CampaignSummary, money: Money) -> dict[str, Any]:
    row = entry.to_dict() | {"forecast": _forecast(entry), "profit": None, "interval": None}
    if entry.measured is None:
        return row
    profit = entry.measured.incremental_profit
    if profit:
        row["profit"] = money(profit.estimate)
        row["interval"] = money.span(profit.low, profit.high)
    bounds = entry.measured.profit_bounds
    if bounds:
        row["profit"] = money.span(bounds.low, bounds.high)
    return row


def profit_figure(entries: Sequence[CampaignSummary], money: Money) -> dict[str, Figure]:
    """There is one only if a campaign has a measured profit."""
    names = []
    forecasts = []
    profits = []
    for entry in entries:
        if (
            entry.measured
            and entry.measured.incremental_profit
            and not entry.measured.profit_bounds
        ):
            names.append(f"{entry.campaign}: {entry.date}")
            forecasts.append(_forecast(entry))
            profits.append(entry.measured.incremental_profit)
    if not names:
        return {}
    estimates = [profit.estimate for profit in profits]
    lows = [profit.low for profit in profits]
    highs = [profit.high for profit in profits]
    chart = Chart(x=Axis("campaign", "Campaign"), y=Axis.of_money("profit", "Profit", money))
    chart.bars(ORANGE, "Forecast", names=names, y=forecasts)
    chart.bars(BLUE, "Measured", names=names, y=estimates, limits=(lows, highs))
    figure = chart_figure(
        chart,
        title="Forecast and measured profit over time",
        caption=f"Each black line is a {INTERVAL}. That of a single campaign is wide, so trust the "
        "result of all campaigns together, and look here only for a trend.",
    )
    return {"campaigns": figure}
