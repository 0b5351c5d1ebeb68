"""Read event tables, such as logins, invoices and tickets, in one pass over each."""

import datetime
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from eprofits import _progress, diagnostics
from eprofits._cached import caching, command_cache
from eprofits._text import counted
from eprofits._threads import map_ahead
from eprofits.data._tenure import DAY_FIRST
from eprofits.data.events._columns import CellCodes, EventColumns, SchemaColumns
from eprofits.data.events._features import DailyTotals, EventSchema
from eprofits.data.events._matching import (
    CustomerLookup,
    is_event_id,
    pair_with_schemas,
)
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.io._dates import as_dates, holds_unix_times, times_of_day, without_times, zones
from eprofits.io._named_tables import name_tables
from eprofits.io._reader import BatchSizes
from eprofits.io._reading_warnings import ReadingWarning
from eprofits.io._source import Source
from eprofits.io._tables import RawTable
from eprofits.io._type_inference import trim_columns

# For each id header of the customers' table, the preferred one first: its "id" and "customer".
CustomerKeys: TypeAlias = Mapping[str, pl.DataFrame]
# From a table's name, its first batch and the customers' ids.
ColumnFinder: TypeAlias = Callable[[str, RawTable, Sequence[CustomerLookup]], EventColumns]

EVENT_BATCHES = BatchSizes(rows=1_000_000, cells=5_000_000, slack=0)
_FIRST_REAL_DAY = datetime.date(1970, 1, 2)
_LAST_REAL_DAY = datetime.date(2998, 12, 31)
_HARDLY_ANY = 0.1
_EASTERN_MIDNIGHTS = set(range(10 * 3600, 24 * 3600, 15 * 60))  # as seconds of the day in UTC
# By the code of an error, in place of the advice that fits only a table of customers.
_HINTS_FOR_EVENTS = {
    "empty-file": "It needs a header and one row for each event.",
    "no-rows": "Add one row for each event.",
    "line-too-long": "Check that it is a table, with a line for each event.",
    "text-among-numbers": "Write a number there or leave the cell empty.",
}


@dataclass(frozen=True, kw_only=True)
class Events:
    """One event table that has been read."""

    schema: EventSchema
    daily: pl.DataFrame  # the counts of ``DailyTotals.sum_up``, of known customers and real dates
    excluded: dict[str, str]  # "tickets: status" -> the reason
    zones: Counter[str]
    warnings: list[Diagnostic]
    totals: DailyTotals = field(repr=False)

    def features(self, rows: pl.DataFrame) -> pl.DataFrame:
        """For each "customer" and "day", from that customer's events strictly before the day."""
        return self.totals.features(rows, self.schema)


class _Reading(NamedTuple):
    """Tables of events, with all that decided how they were read."""

    options: list[object]
    tables: list[Events]


@contextmanager
def read_events(
    given: Any,
    keys: CustomerKeys,
    schemas: Sequence[EventSchema],
    *,
    encoding: str,
    decimal: str | None,
    date_order: str | None,
    sizes: BatchSizes = EVENT_BATCHES,
) -> Iterator[list[Events]]:
    """Read a table for each of the schemas, in their order.

    They last until the command ends, so that an update's monitor and plan share one reading.
    """
    sources = event_sources(given, keys, encoding=encoding, decimal=decimal, sizes=sizes)

    @cache
    def header_of(name: str) -> list[str]:
        with _naming_the_table(name):
            return next(_event_batches(sources[name])).header

    paired = pair_with_schemas(list(sources), schemas, header_of)
    finders = {name: partial(SchemaColumns, schema) for name, schema in paired.items()}
    places = tuple((name, source.place or object()) for name, source in sources.items())
    checksums = [(header, ids.hash_rows().sum()) for header, ids in keys.items()]
    options: list[object] = [paired, checksums, encoding, decimal, date_order]
    with caching() as files:
        readings = command_cache(_Reading)
        if places not in readings or readings[places].options != options:
            tables = files.enter_context(read_event_tables(sources, finders, keys, date_order))
            readings[places] = _Reading(options, tables)
        yield readings[places].tables


def event_sources(
    given: Any, keys: CustomerKeys, *, encoding: str, decimal: str | None, sizes: BatchSizes
) -> dict[str, Source]:
    """The tables of ``events=``, by name."""
    tables = name_tables(given, "events", "duplicate-event-tables")
    if tables and not keys:
        raise InputError(
            "To match `events=`, customers need an id.",
            code="events-without-ids",
            hint="Name its column with `id=`.",
        )
    return {
        name: Source(table, encoding=encoding, decimal=decimal, sizes=sizes)
        for name, table in tables.items()
    }


@contextmanager
def read_event_tables(
    sources: Mapping[str, Source],
    finders: Mapping[str, ColumnFinder],
    keys: CustomerKeys,
    date_order: str | None,
) -> Iterator[list[Events]]:
    """Read the tables into temporary files, in the order of their ``finders``."""
    with ExitStack() as temporary_files:
        tables = list(_read_tables(sources, finders, keys, date_order, temporary_files))
        del keys  # every customer's id, which would last as long as the files
        yield tables


def _read_tables(
    sources: Mapping[str, Source],
    finders: Mapping[str, ColumnFinder],
    keys: CustomerKeys,
    date_order: str | None,
    temporary_files: ExitStack,
) -> Iterator[Events]:
    """The indexes of the ids are large, and last only as long as this does."""
    lookups = [CustomerLookup(header, ids) for header, ids in keys.items()] if sources else []
    customers = max((lookup.customer_count for lookup in lookups), default=0)
    for name, find_columns in finders.items():
        totals = temporary_files.enter_context(closing(DailyTotals(customers)))
        batches = iter(_progress.track(_event_batches(sources[name]), None, "Batches of events"))
        with _naming_the_table(name):
            first = next(batches)
            reader = _EventReader(name, find_columns(name, first, lookups), first, totals)
            # Reading, encoding and writing overlap. Each takes the batches in their order.
            encoded = map_ahead(reader.encode, chain([first], batches), threads=1)
            list(map_ahead(totals.add, encoded, threads=1))
            table = reader.finish(date_order)
        yield table


def _naming_the_table(name: str) -> AbstractContextManager[None]:
    def revise(error: Diagnostic) -> Diagnostic:
        error = replace(error, hint=_HINTS_FOR_EVENTS.get(error.code, error.hint))
        return error.prefixed(f"In the table {name!r} of `events=`: ")

    return diagnostics.revising_errors(revise)


def _event_batches(source: Source) -> Iterator[RawTable]:
    """At least one batch, with named columns and trimmed text. Typing would be slow on ids."""
    is_empty = True
    for batch in source.batches():
        if not batch.from_engine:
            batch = batch.clean()
        elif batch.frame.is_empty():
            continue
        else:  # no person has put a row of units or totals into it
            trimmed = zip(batch.header, trim_columns(batch.frame), strict=True)
            batch = replace(batch, frame=pl.DataFrame(dict(trimmed)))
        is_empty = False
        yield batch
    if is_empty:
        raise InputError(
            "The table has no rows.", code="no-events", hint="Export it again, or leave it out."
        )


class _EventReader:
    """What has been learnt of one table so far."""

    def __init__(
        self, name: str, columns: EventColumns, first: RawTable, totals: DailyTotals
    ) -> None:
        self._name = name
        self._columns = columns
        self._totals = totals
        frame = first.frame.rename(columns.renamed)
        others = [header for header in frame.columns if header not in (columns.id, columns.date)]
        # Without an id of its own, an event may well equal another.
        self._checks_duplicates = any(is_event_id(header, name) for header in others)
        self._mismatch_error = columns.lookup.mismatch_error(frame[columns.id])
        self._has_events = np.zeros(columns.lookup.customer_count, bool)  # by customer
        self._dates = CellCodes()
        self._zones = Counter[str]()
        self._times_of_day: set[int] = set()  # of a few events from each batch
        self._warnings = _BatchWarnings()
        self._rows = 0
        self._matched = 0
        self._matched_loosely = 0
        self._without_id = 0

    def encode(self, batch: RawTable) -> pl.DataFrame:
        """Take note of a batch, and return its events as ``DailyTotals.add`` takes them."""
        columns = self._columns
        batch = _rename(batch, columns.renamed)
        ids = batch.frame[columns.id]
        times = batch.frame[columns.date]
        self._zones += _count_zones(times)
        self._times_of_day |= times_of_day(times.gather_every(len(times) // 100 + 1))

        customers, matched_loosely = columns.lookup.look_up(ids)
        self._has_events[customers.drop_nulls().to_numpy()] = True
        self._rows += len(ids)
        self._matched += customers.count()
        self._matched_loosely += matched_loosely
        self._without_id += ids.null_count()

        warnings = list(batch.warnings)
        encoded = [
            customers.alias("customer"),
            self._dates.encode(without_times(times)).alias("date"),
            *columns.encode(batch, warnings),
        ]
        if self._checks_duplicates:
            encoded.append(batch.frame.hash_rows().alias("hash"))
        self._warnings.add(warnings)
        return pl.DataFrame(encoded).drop_nulls(["customer", "date"])

    def finish(self, date_order: str | None) -> Events:
        columns = self._columns
        # A few customers may be a sample of those who have events, and the other way round.
        if max(self._matched / self._rows, self._has_events.mean()) < _HARDLY_ANY:
            raise self._mismatch_error
        dates, date_order = self._read_dates(date_order)
        is_placeholder = ~dates.is_between(_FIRST_REAL_DAY, _LAST_REAL_DAY)
        events_by_date = pl.Series(list(self._dates.counts.values()), dtype=pl.Int64)
        _refuse_months_at_local_midnight(dates, self._times_of_day, columns.date)
        schema = columns.final_schema(self._rows, date_order, _is_monthly(dates, events_by_date))
        if schema.monthly:
            # On the first, a month's total was not yet known, and 31 days on it would be missed.
            dates = dates.dt.month_end()
        duplicates = self._totals.drop_duplicates()
        days = dates.cast(pl.Int32).set(is_placeholder, None)
        daily = self._totals.sum_up(days, columns.addends(schema))
        if daily.is_empty():
            raise InputError(
                f"No customer's event has a real date in {columns.date!r}.",
                code="no-event-dates",
                hint="Give each event its day, written as 2024-12-31.",
            )

        warnings = [
            *self._warnings.merged(),
            *columns.amount_warnings(),
            *self._row_warnings(
                undated=self._rows - int(events_by_date.filter(dates.is_not_null()).sum()),
                placeholders=int(events_by_date.filter(is_placeholder).sum()),
                duplicates=duplicates,
            ),
        ]
        if schema.monthly:
            message = (
                "The rows are dated the first of a month, so each is taken to stand for that "
                "month, and counts from its last day."
            )
            warnings.append(Diagnostic("monthly-event-totals", message))
        if schema.name != self._name:
            message = (
                f"This table is used in place of the one that the run knows as {schema.name!r}."
            )
            warnings.append(Diagnostic("renamed-event-table", message))
        return Events(
            schema=schema,
            daily=daily,
            excluded={f"{self._name}: {name}": why for name, why in columns.excluded.items()},
            zones=self._zones,
            warnings=[warning.prefixed(f"In the events {self._name!r}: ") for warning in warnings],
            totals=self._totals,
        )

    def _read_dates(self, date_order: str | None) -> tuple[pl.Series, str | None]:
        """The date of each code, and the order in which they were read."""
        written = pl.Series(self._columns.date, list(map(str, self._dates.counts)), pl.String)
        usual = DAY_FIRST.get(self._columns.usual_date_order)
        (dates,), day_first = as_dates([written], DAY_FIRST.get(date_order), usual)
        order = next((name for name, first in DAY_FIRST.items() if first is day_first), None)
        return dates.cast(pl.Date), order

    def _row_warnings(self, undated: int, placeholders: int, duplicates: int) -> list[Diagnostic]:
        warnings = []
        if self._without_id:
            events = counted(self._without_id, "event")
            message = f"Left out {events} with no {self._columns.id!r}."
            warnings.append(Diagnostic("events-without-customer", message))
        strangers = self._rows - self._matched - self._without_id
        if strangers:
            events = counted(strangers, "event")
            message = f"Left out {events} whose customer is not in the customers' table."
            warnings.append(Diagnostic("events-of-unknown-customers", message))
        if undated:
            message = f"Left out {counted(undated, 'event')} with no date."
            warnings.append(Diagnostic("undated-events", message))
        if placeholders:
            message = (
                f"Left out {counted(placeholders, 'event')} with a placeholder for a date, such as "
                "1970-01-01 or 9999-12-31."
            )
            warnings.append(Diagnostic("placeholder-dates", message))
        if self._matched_loosely:
            message = (
                f"Matched {counted(self._matched_loosely, 'event')} only by ignoring the ids' "
                "case, leading zeros or a final .0."
            )
            warnings.append(Diagnostic("loosely-matched-ids", message))
        if duplicates:
            message = (
                f"Left out {counted(duplicates, 'event')} that repeated another row exactly, "
                "including the event's id."
            )
            warnings.append(Diagnostic("duplicate-events", message))
        return warnings


def _is_monthly(dates: pl.Series, events: pl.Series) -> bool:
    on_firsts = int(events.filter(dates.dt.day() == 1).sum())
    return on_firsts > 0.9 * int(events.sum()) and dates.n_unique() > 3


def _refuse_months_at_local_midnight(dates: pl.Series, times: set[int], header: str) -> None:
    """In UTC, a month's total would be dated in the month before, and give the future away."""
    days = dates.drop_nulls().unique()
    is_month_end = days == days.dt.month_end()
    if len(days) <= 3 or not is_month_end.any() or not (is_month_end | (days.dt.day() == 1)).all():
        return
    evenings = times - {0}
    if evenings and evenings <= _EASTERN_MIDNIGHTS:
        raise InputError(
            f"In UTC, {header!r} falls late on the last day of a month, as midnight on the first "
            "does east of Greenwich. It does not tell which month each row stands for.",
            code="ambiguous-event-month",
            hint="Export that column as local dates, without times or zones.",
        )


def _rename(batch: RawTable, names: Mapping[str, str]) -> RawTable:
    frame = batch.frame.rename(names)
    return replace(batch, header=frame.columns, frame=frame)


def _count_zones(times: pl.Series) -> Counter[str]:
    if holds_unix_times(times):
        return Counter({"UTC": times.count()})
    return zones(times)


class _BatchWarnings:
    """The warnings of all the batches, of which only the first of each sort is given."""

    def __init__(self) -> None:
        self._first: dict[tuple[str, str], ReadingWarning] = {}
        self._repeated: set[tuple[str, str]] = set()

    def add(self, warnings: list[ReadingWarning]) -> None:
        for warning in warnings:
            sort = warning.code, warning.subject
            if self._first.setdefault(sort, warning) != warning:
                self._repeated.add(sort)

    def merged(self) -> Iterator[Diagnostic]:
        for sort, warning in self._first.items():
            if sort in self._repeated:
                warning = warning.with_hint("Later rows had more of these.")
            yield warning
