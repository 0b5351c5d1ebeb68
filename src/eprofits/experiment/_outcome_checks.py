"""Refusing outcomes that come from a damaged export."""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from eprofits._text import counted
from eprofits.data._calendar import day_of
from eprofits.data._export_changes import DEPARTURES_STOPPED, check_export, refuse_changes
from eprofits.data._export_pair import EarlierExport, exceeds
from eprofits.data._export_summary import ExportSummary
from eprofits.data._ids import LOOSEST
from eprofits.data.history._departures import Departures
from eprofits.diagnostics import Diagnostic
from eprofits.experiment._outcomes import OutcomeTable

_SURELY_SOME = 5  # expected leavers among the listed alone


def check_outcomes(
    table: OutcomeTable,
    listed: pl.DataFrame,
    earlier: Callable[[ExportSummary], Sequence[EarlierExport]],
    last_day: datetime.date | None,
) -> OutcomeTable:
    """Return the table, with the summary of its export if that is one for a ledger to keep.

    ``listed`` has each listed "customer" and their "churn_probability", and ``earlier`` finds the
    exports to compare one with. ``last_day`` ends the latest of their horizons, if it is known.
    """
    departures = table.departures
    if not isinstance(departures, Departures):
        return table
    # A history of the listed customers alone rightly lacks all the others.
    is_extract = LOOSEST.among([departures.ids], listed["customer"]).mean() > 0.9
    export = departures.export
    export = replace(export, faults=[*export.faults, *_nobody_left(departures, listed)])
    harmless = []
    if export.past and last_day and day_of(last_day) <= export.past.last_departures:
        harmless.append(DEPARTURES_STOPPED)  # only after every horizon
    checked = check_export(
        export,
        [] if is_extract else earlier(export),
        table.accept_changes,
        may_be_older=True,
        harmless=harmless,
    )
    return table if is_extract else replace(table, export=checked)


def _nobody_left(departures: Departures, listed: pl.DataFrame) -> list[Diagnostic]:
    """An export of current customers shows no departure either, but it lacks the leavers."""
    expected = float(listed["churn_probability"].sum())
    if departures.timeline.spells["left"].any() or expected < _SURELY_SOME:
        return []
    if not LOOSEST.among([listed["customer"]], departures.ids).all():
        return []
    fault = Diagnostic(
        "departures-lost",
        f"Nobody has ever left by this export, although {expected:,.0f} of the listed customers "
        "alone were expected to.",
        hint="Export it again with the dates on which customers left.",
    )
    return [fault]


def protect_stored_outcomes(
    name: str, stored: pl.DataFrame, new: pl.DataFrame, table: OutcomeTable
) -> None:
    """Both have the "place" of each of a campaign's customers, and whether they "churned"."""
    leavers = new.join(stored.filter("churned"), "place", "semi")
    revived = len(leavers.filter(~pl.col("churned")))
    nobody_left = revived >= 3 and not new["churned"].any()
    # A label may be meant to correct the stored one, but an export only repeats the past.
    rewrites_past = table.departures is not None and exceeds(revived, len(leavers), 0.3)
    if nobody_left or rewrites_past:
        change = Diagnostic(
            "departures-lost",
            f"The ledger records that {counted(len(leavers), 'customer')} of {name} left, and "
            f"these outcomes say that {revived:,} of them stayed.",
            hint="Check that the outcomes show each customer who has left as gone.",
        )
        refuse_changes([change], table.accept_changes)
