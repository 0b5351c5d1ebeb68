"""The summaries of the exports that a ledger's campaigns were planned and audited from."""

import json
from dataclasses import dataclass

from eprofits.data._export_pair import EarlierExport, ExportPair
from eprofits.data._export_summary import ExportSummary
from eprofits.ledger._format import damaged
from eprofits.ledger._ledger import Campaign, Ledger
from eprofits.run._stored_export import read_export, write_export


@dataclass(frozen=True)
class RecordedExport(EarlierExport):
    planned_by: str | None = None  # the key of the run, unless an audit read this export


def export_as_text(summary: ExportSummary | None) -> str | None:
    return None if summary is None else json.dumps(write_export(summary), separators=(",", ":"))


def recorded_exports(ledger: Ledger, export: ExportSummary) -> list[RecordedExport]:
    """Those to compare this one with, from the latest back.

    One ledger may serve several lines of business, so they are those of the same customers, if any
    are. They go back only to the latest plan's, as each was compared with the one before it.
    """
    recorded = [_recorded(ledger, *stored) for stored in ledger.latest_exports()]
    alike = [seen for seen in recorded if ExportPair.of(seen, export).shares_customers]
    latest_first = alike or recorded
    plans = [seen for seen in latest_first if seen.planned_by]
    if not latest_first or latest_first[0].planned_by:
        return plans[:1]
    return [latest_first[0], *plans[:1]]


def _recorded(ledger: Ledger, campaign: Campaign, entry: int, text: str) -> RecordedExport:
    try:
        summary = read_export(json.loads(text))
    except (KeyError, TypeError, ValueError) as error:
        cause = f"the summary of an export of campaign {campaign.campaign} cannot be read"
        raise damaged(str(ledger.database), cause) from error
    if entry == campaign.entry:
        name = f"the export of campaign {campaign.campaign}"
        return RecordedExport(summary, name, planned_by=campaign.run)
    return RecordedExport(summary, f"the export that audited campaign {campaign.campaign}")
