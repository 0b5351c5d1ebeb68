"""Whether today's customers come from a sound export, by what the run and the ledger last saw."""

from collections.abc import Iterator
from dataclasses import replace

from eprofits._text import listing
from eprofits.campaign._forecast import Forecast
from eprofits.data._export_changes import check_export
from eprofits.data._export_pair import EarlierExport, ExportPair
from eprofits.data._ids import CustomerIds
from eprofits.diagnostics import Diagnostic
from eprofits.ledger._exports import recorded_exports
from eprofits.ledger._ledger import Ledger

_ENOUGH_TO_MATCH = 10  # listed customers, of whom some should still be there
_LATEST_CAMPAIGNS = 12


def check_todays_export(today: Forecast, ledger: Ledger | None) -> Forecast:
    """Refuse a damaged export. Return the forecast, whose export then says what was accepted."""
    customers = today.customers
    export = customers.export
    if export is None:
        return today
    run = today.request.run
    recorded = [] if ledger is None else recorded_exports(ledger, export)
    earlier: list[EarlierExport] = [*recorded]
    # A plan of this run has compared the two already, and may have accepted a change.
    if all(seen.planned_by != run.key for seen in recorded):
        earlier += run.earlier_exports()
    # A table may be any selection, so no sample can show that its ids are the ledger's.
    pairs = [ExportPair.of(seen, export) for seen in recorded]
    if ledger is not None and not any(pair.shares_customers or pair.are_dated for pair in pairs):
        export = replace(export, faults=[*export.faults, *_unknown_ids(customers.everyone, ledger)])
    checked = check_export(export, earlier, today.request.settings.accept_changes)
    return replace(today, customers=replace(customers, export=checked))


def _unknown_ids(ids: CustomerIds, ledger: Ledger) -> Iterator[Diagnostic]:
    listed = ledger.assignments(ledger.standing[-_LATEST_CAMPAIGNS:])["customer"]
    if len(listed) >= _ENOUGH_TO_MATCH and not ids.among(listed).any():
        yield Diagnostic(
            "ids-changed",
            f"None of the customers of the ledger's latest campaigns, such as "
            f"{listing(listed[-2:])}, is among today's, such as {listing(next(iter(ids))[:2])}. "
            "Neither the cooldown nor the control groups would be respected.",
            hint="Export the ids as they were written before, or name their column with `id=`.",
        )
