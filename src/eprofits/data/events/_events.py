"""Event tables, such as logins, invoices and tickets. Days are counted from 1970-01-01."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import polars as pl

from eprofits import _progress
from eprofits.data.events._features import EventSchema
from eprofits.data.events._ids import Key
from eprofits.data.events._reader import EventReader
from eprofits.data.events._store import BLOCK, EventStore
from eprofits.data.events._table_names import named, paired
from eprofits.diagnostics import InputError
from eprofits.io._batches import batches

__all__ = ["BLOCK", "Events", "read_events"]

_EMPTY = "The table has no rows. Export it again, or leave it out."


@dataclass(frozen=True)
class Events:
    layout: EventSchema
    daily: pl.DataFrame  # "day" and "events", of known customers and real dates, sorted
    excluded: dict[str, str]  # "tickets: status" -> the reason
    zones: Counter[str]
    notes: list[str]
    _store: EventStore = field(repr=False)

    def features(self, rows: pl.DataFrame) -> pl.DataFrame:
        """For each "customer" and "day", from that customer's events strictly before the day."""
        return self._store.features(rows, self.layout)


@contextmanager
def read_events(
    given: Any,
    keys: Mapping[str, pl.DataFrame],
    *,
    encoding: str,
    decimal: str | None,
    date_order: str | None,
    layouts: Sequence[EventSchema] | None = None,
) -> Iterator[list[Events]]:
    """Read each table into a temporary folder, which lasts as long as the context.

    ``keys`` has, for each id header of the customers' table and the preferred one first, a frame
    of "id" and "customer". With ``layouts``, the tables follow those, in their order.
    """
    sources = named(given)
    if sources and not keys:
        raise InputError("To match `events=`, customers need an id. Name its column with `id=`.")

    @cache
    def header(name: str) -> list[str]:
        with _naming(name):
            for batch in batches(sources[name], encoding, decimal):
                return batch.frame.columns
            raise InputError(_EMPTY)

    def read(name: str, stored: EventSchema | None, folder: str) -> Events:
        store, table = EventStore(Path(mkdtemp(dir=folder)), customers), None
        with _naming(name):
            for batch in _progress.track(
                batches(sources[name], encoding, decimal), None, "Batches of events"
            ):
                table = table or EventReader(name, batch, lookups, stored, store)
                table.add(batch)
            if table is None:
                raise InputError(_EMPTY)
            layout, daily, notes = table.finish(date_order)
        if layout.name != name:
            notes.append(
                f"This table is used in place of the one that the run knows as {layout.name!r}."
            )
        excluded = {f"{name}: {each}": why for each, why in table.columns.excluded.items()}
        notes = [f"In the events {name!r}: {note}" for note in notes]
        return Events(layout, daily, excluded, table.zones, notes, store)

    tables = dict.fromkeys(sources) if layouts is None else paired(list(sources), layouts, header)
    lookups = {name: Key(name, frame) for name, frame in keys.items() if sources}
    customers = max((key.exact["customer"].n_unique() for key in lookups.values()), default=0)
    with TemporaryDirectory(prefix="eprofits-", ignore_cleanup_errors=True) as folder:
        yield [read(name, stored, folder) for name, stored in tables.items()]


@contextmanager
def _naming(table: str) -> Iterator[None]:
    """Say which table is at fault, without the advice that fits only a table of customers."""
    try:
        yield
    except InputError as error:
        said = str(error).replace(" To leave the column out, name it with `drop=`.", "")
        said = said.replace("for each customer", "for each event")
        raise InputError(f"In the table {table!r} of `events=`: {said}") from error
