"""How an export is read whose rows become paid periods, whole or in parts."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from eprofits import diagnostics
from eprofits._text import counted
from eprofits.data._calendar import (
    NEVER,
    date_of,
    is_placeholder,
    today,
)
from eprofits.data._coverage import last_usual_day
from eprofits.data._export import Export
from eprofits.data._faulty_rows import with_others_of_customer
from eprofits.data._schema import ExportOptions
from eprofits.data.billing._billing import Shape
from eprofits.data.billing._charges import LATE
from eprofits.data.billing._paid_periods import paid_periods
from eprofits.data.billing._periods import (
    Periods,
    Reading,
)
from eprofits.data.billing._statuses import NOT_PAYING
from eprofits.data.events._events import Events
from eprofits.data.history._columns import (
    CUTOFF,
)
from eprofits.data.history._history import daily_counts
from eprofits.data.history._parts import LaterPart, PartReader, with_later_parts
from eprofits.data.history._records import Records
from eprofits.data.history._schema import HistorySchema
from eprofits.data.history._subscriptions import Subscriptions
from eprofits.data.history._timeline import (
    WEEKEND,
    Timeline,
)
from eprofits.io._keyed_parts import KeyedParts, read_in_parts
from eprofits.io._source import Source
from eprofits.io._tables import RawTable

_START = pl.col("start")
_END = pl.col("end")


class SubscriptionSchema(HistorySchema):
    """Any shape whose rows become paid periods. A customer leaves when their last one ends."""

    def describe_leaving(self) -> str:
        if self.billing.shape is Shape.PLAN_CHANGES:
            return "they change to no plan, or to one that costs nothing"
        if self.billing.shape.is_charges:
            late = counted(LATE if self.grace is None else self.grace, "day")
            return (
                "the time that they paid for has run out. A charge that is up to "
                f"{late} late does not count as churn"
            )
        bridged = "An upgrade or a renewal"
        if self.grace:
            bridged += f", or a gap of up to {counted(self.grace, 'day')},"
        return f"their last subscription ends. {bridged} does not count as churn"

    def find_faults(
        self, rows: pl.DataFrame, as_of: int | None
    ) -> tuple[pl.DataFrame, dict[str, pl.Expr]]:
        start = self.roles["start"]
        end = self.roles.get("end")
        real_end = pl.when(~is_placeholder(_END)).then(_END) if end else pl.lit(None)
        rows = rows.with_columns(end=real_end.fill_null(NEVER).cast(pl.Int32))
        is_undated = is_placeholder(_START).fill_null(True)
        if self.billing.shape is Shape.INVOICES:  # where that marks a one-off fee
            return rows.with_columns(start=pl.when(~is_undated).then(_START)), {}
        faults = {f"{start!r} is missing or a placeholder": is_undated}
        if self.billing.shape is Shape.PAYMENTS:
            return rows, faults
        faults[f"{end!r} is before {start!r}"] = (_END < _START).fill_null(False)
        if "status" in rows.columns:  # what was never paid for needs no dates
            is_paid = ~pl.col("status").is_in(NOT_PAYING).fill_null(False)
            faults = {why: test & is_paid for why, test in faults.items()}
        # Without the row that followed it, an upgrade would look like a departure. So all of a
        # customer's rows go together.
        return rows, {why: with_others_of_customer(test) for why, test in faults.items()}

    def timeline(self, records: Records, events: Sequence[Events]) -> Timeline:
        if records.timeline is not None:
            if records.as_of is None:
                _ask_for_day_if_events_go_on(records.timeline.as_of, _last_event(events))
            return records.timeline
        return Subscriptions.from_periods(self._paid_periods(records, events), self.grace or 0)

    def read_cells(self, source: Source, named_id: str | None) -> RawTable | KeyedParts:
        def choose_key(glance: RawTable) -> str | None:
            export = Export(glance, named_id)
            has_id = named_id is not None or export.has(self.roles.get("id", ""))
            if not has_id or export.has(CUTOFF) or not self.finds_dates_in(export):
                return None
            return export.id_column(self.roles.get("id"))

        return read_in_parts(source, choose_key)

    def with_later_parts(
        self,
        first: Records,
        later: Iterable[LaterPart],
        options: ExportOptions,
        columns: Collection[str],
    ) -> Records:
        # A part's own dates might fit either order of day and month. No events go to a worker.
        options = replace(options, as_of=None, date_order=first.date_order, events=None)
        reader = PartReader(
            read_records=partial(self.read_records, options=options),
            paid_periods=self._periods_of_part,
            columns=columns,
            billing=self.billing,
        )
        records, periods = with_later_parts(first, later, reader)
        return replace(records, timeline=Subscriptions.from_periods(periods, self.grace or 0))

    def _periods_of_part(self, records: Records) -> Periods:
        self.check_repeats(records)
        return self._paid_periods(records, events=[])

    def _paid_periods(self, records: Records, events: Sequence[Events]) -> Periods:
        reading = Reading(
            source=records.source,
            roles=self.roles,
            billing=self.billing,
            as_of=records.as_of,
            last_event=_last_event(events),
            grace=self.grace,
        )
        return paid_periods(records.frame, reading)

    def warn_of_absent_column(self, role: str) -> None:
        if role == "end" and self.billing.shape is Shape.SUBSCRIPTIONS:
            diagnostics.warn(
                "no-churn-indicator",
                f"The run used {self.roles['end']!r} to tell who had left. This file has no such "
                "column, so all its subscriptions count as running.",
                "Add the column if any have ended, or former customers may be contacted.",
            )


def _last_event(events: Sequence[Events]) -> int | None:
    return max((last_usual_day(*daily_counts(table), today()) for table in events), default=None)


def _ask_for_day_if_events_go_on(assumed: int, last_event: int | None) -> None:
    """An export in parts is dated before its events are read."""
    if last_event is not None and last_event > assumed + WEEKEND:
        diagnostics.ask(
            "export-day-unclear",
            f"The export's own dates end on {date_of(assumed)}, but its events go on until "
            f"{date_of(last_event)}, so it is not clear on which day it was made.",
            "Give that day in `as_of=`.",
        )
