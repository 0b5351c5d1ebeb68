"""Keeping a sound run from being replaced by one that learnt from a damaged export."""

from eprofits.data._customers import CustomerTable
from eprofits.data._export_changes import check_export
from eprofits.data._export_pair import EarlierExport
from eprofits.diagnostics import InputError
from eprofits.io._paths import local_path
from eprofits.run._storage import export_behind
from eprofits.settings._commands import CompareSettings


def check_against_replaced_run(customers: CustomerTable, settings: CompareSettings) -> None:
    """Every later plan is compared with the new run, which would make the damage the standard."""
    if customers.export is None or settings.out is None or not settings.force:
        return
    try:
        schema, summary = export_behind(local_path(settings.out))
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
    check_export(customers.export, [earlier], settings.accept_changes)
