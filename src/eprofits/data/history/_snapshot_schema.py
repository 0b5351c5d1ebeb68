"""How an export of snapshots is read."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from eprofits import diagnostics
from eprofits._text import counted
from eprofits.data._calendar import (
    NEVER,
    is_placeholder,
    month_name,
)
from eprofits.data._faulty_rows import drop_faulty_rows, fill_missing_revenue
from eprofits.data.billing._periods import (
    Periods,
    Reading,
)
from eprofits.data.billing._snapshots import paying_snapshots
from eprofits.data.history._records import Records
from eprofits.data.history._schema import HistorySchema
from eprofits.data.history._snapshots import LOOKBACK, Snapshots
from eprofits.data.history._timeline import Timeline
from eprofits.diagnostics import InputError

_DATE = pl.col("date")


class SnapshotSchema(HistorySchema):
    """A row for each customer and date. A customer leaves when the later ones lack them."""

    @property
    def needs_export_day(self) -> bool:
        return False

    def describe_leaving(self) -> str:
        description = (
            "the later snapshots (the file's lists of customers, date by date) no longer include "
            "them"
        )
        if "end" in self.roles or "label" in self.roles:
            description += ", or show them as gone"
        return description

    def find_faults(
        self, rows: pl.DataFrame, as_of: int | None
    ) -> tuple[pl.DataFrame, dict[str, pl.Expr]]:
        for name in ("start", "end"):
            if name in self.roles:
                rows = rows.with_columns(pl.when(~is_placeholder(pl.col(name))).then(name))
        is_later = ~is_placeholder(_DATE).fill_null(True) & ((as_of or NEVER) < _DATE)
        later = {"their date is after the day of the export": is_later}
        rows = fill_missing_revenue(_bridge_missing_revenue(rows), self.money_header)
        rows = drop_faulty_rows(rows, later, may_be_many=True)
        undated = f"{self.roles['snapshot']!r} is missing or a placeholder"
        return rows, {undated: is_placeholder(_DATE)}

    def paid_periods(self, records: Records, reading: Reading) -> Periods:
        return paying_snapshots(records.frame, reading)

    def join_periods(self, periods: Periods, records: Records) -> Timeline:
        timeline = Snapshots.from_rows(
            periods.rows,
            changing=records.source.select(self.changing),
            grace=self.grace,
            trust_last=records.accept_changes,
        )
        return replace(timeline, left_out=periods.left_out, on_trial=periods.on_trial)

    def changes_over_time(self, source: pl.DataFrame, name: str) -> bool:
        """It must differ between the snapshots of more than a few customers."""
        customers = source[self.roles["id"]].n_unique()
        return source.n_unique([self.roles["id"], name]) - customers > 0.005 * customers

    def require_enough_past(self, timeline: Timeline, features: Collection[str]) -> None:
        if self.first_snapshot is not None and self.first_snapshot != timeline.first_month:
            first = month_name(self.first_snapshot)
            raise InputError(
                f"The run counted tenure from the monthly snapshot of {first}, but this file "
                f"begins in {month_name(timeline.first_month)}, so its tenures would not match.",
                code="other-first-snapshot",
                hint=f"Pass all the snapshots from {first} on.",
            )
        looks_back = any(name in timeline.feature_sources for name in features)
        snapshots = len(timeline.cutoffs)
        if looks_back and snapshots <= LOOKBACK:
            raise InputError(
                f"The model looks back over {LOOKBACK + 1} monthly snapshots to see how each "
                f"customer has changed, but this file has {counted(snapshots, 'snapshot')}.",
                code="too-few-snapshots",
                hint="Add the rows of the earlier months.",
            )


def _bridge_missing_revenue(rows: pl.DataFrame) -> pl.DataFrame:
    """An empty cell between two payments is a gap in the export, and no departure."""
    if not rows["revenue"].has_nulls():
        return rows
    revenue = pl.col("revenue")
    before = revenue.forward_fill().over("id", order_by=["date", "row"])
    after = revenue.backward_fill().over("id", order_by=["date", "row"])
    is_whole_gap = revenue.count().over("id", "date") == 0
    bridged = rows.with_columns(revenue.fill_null(pl.when(is_whole_gap, after > 0).then(before)))
    filled = rows["revenue"].null_count() - bridged["revenue"].null_count()
    if filled:
        diagnostics.warn(
            "bridged-revenue",
            f"The revenue is missing in {counted(filled, 'row')} of customers who pay again later. "
            "Their last known revenue is used.",
        )
    return bridged
