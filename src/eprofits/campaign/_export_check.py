"""Whether today's customers come from a sound export, by what the run and the ledger last saw."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from eprofits._text import listing
from eprofits.campaign._forecast import Today, training_reference
from eprofits.campaign._tenure_changes import tenure_unit_changes
from eprofits.data._export_changes import check_export, refuse_changes
from eprofits.data._export_pair import EarlierExport, ExportPair, exceeds
from eprofits.data._ids import CustomerIds
from eprofits.diagnostics import Diagnostic
from eprofits.ledger._exports import recorded_exports
from eprofits.ledger._ledger import Ledger
from eprofits.risk._drift import moved_columns

_Today = TypeVar("_Today", bound=Today)

_ENOUGH_TO_MATCH = 10  # listed customers, of whom some should still be there
_LATEST_CAMPAIGNS = 12
_NEARLY_FILLED = 0.1  # the share of empty cells. A column with more may not apply to everyone.


def check_todays_export(today: _Today, ledger: Ledger | None) -> _Today:
    """Refuse a damaged export. Return the same, whose export then says what was accepted."""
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
    accept_changes = today.request.settings.accept_changes
    checked = check_export(export, earlier, accept_changes)
    refuse_changes([*_emptied_columns(today), *tenure_unit_changes(run, customers)], accept_changes)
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


def _emptied_columns(today: Today) -> Iterator[Diagnostic]:
    """A join that matches nothing leaves its columns empty, and a model scores that as it may."""
    derived = today.request.run.schema.derived  # which only follow from the others
    moved = [name for name in moved_columns(today.shifts) if name not in derived]
    if not moved:
        return
    training = training_reference(today.request).rows
    sample = today.customers.sample
    emptied = [
        name
        for name in moved
        if training[name].null_count() <= _NEARLY_FILLED * len(training)
        and exceeds(sample[name].null_count(), len(sample), 0.5)
    ]
    if emptied:
        yield Diagnostic(
            "columns-emptied",
            f"Most of today's customers have no value in {listing(emptied)}, where nearly all had "
            "one when the model learnt. Their scores would be wrong.",
            hint=(
                "Check the query or the join that fills those cells.",
                "If the values are gone for good, train the run again without them.",
            ),
        )
