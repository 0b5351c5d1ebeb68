"""Keeping a sound run from being replaced by one that learnt from misleading data."""

import datetime
from pathlib import Path

from eprofits.campaign._used_ledgers import UsedLedgers
from eprofits.data._customers import CustomerTable
from eprofits.data._export_changes import check_export
from eprofits.data._export_pair import EarlierExport
from eprofits.diagnostics import InputError
from eprofits.io._paths import local_path
from eprofits.ledger._ledger import Ledger
from eprofits.run._storage import export_behind
from eprofits.settings._commands import CompareSettings


def check_against_replaced_run(
    customers: CustomerTable, settings: CompareSettings, ledger: Ledger | None
) -> None:
    if settings.out is None or not settings.force:
        return
    folder = local_path(settings.out)
    _check_export(customers, folder, settings.accept_changes)
    if not settings.accept_changes:
        as_of = customers.schema.as_of
        day = None if as_of is None else datetime.date.fromisoformat(as_of)
        UsedLedgers([folder]).check_outcomes_explained(ledger, day)


def _check_export(customers: CustomerTable, folder: Path, accept_changes: bool) -> None:
    """Every later plan is compared with the new run, which would make the damage the standard."""
    if customers.export is None:
        return
    try:
        schema, summary = export_behind(folder)
    except InputError:  # there is no run, or replacing it is the remedy
        return
    # A source that is read in another way is meant to give other customers or amounts.
    reads_alike = (schema.roles, schema.revenue_unit) == (
        customers.schema.roles,
        customers.schema.revenue_unit,
    )
    if summary is None or summary.past is None or not reads_alike:
        return
    name = "the export of the run that would be replaced"
    earlier = EarlierExport(summary, name, may_be_a_sample=True)
    check_export(customers.export, [earlier], accept_changes)
