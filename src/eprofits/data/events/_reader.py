"""One pass over an event table, from its batches to its store."""

import datetime
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from eprofits._text import counted, listing
from eprofits.data._headers import same_header
from eprofits.data._tenure import ORDERS
from eprofits.data.events._columns import Codes, EventColumns
from eprofits.data.events._features import EventSchema
from eprofits.data.events._headers import date_column, names_an_event
from eprofits.data.events._ids import Key, id_column
from eprofits.data.events._store import EventStore
from eprofits.data.events._table_names import needed
from eprofits.diagnostics import InputError
from eprofits.io._batches import Batch
from eprofits.io._dates import as_dates, holds_unix_times, without_times, zone_name, zones

_REAL_DAYS = datetime.date(1970, 1, 2), datetime.date(2998, 12, 31)
_HARDLY_ANY = 0.1


class EventReader:
    """What has been learnt of a table so far. Its first batch shows the id and the date."""

    def __init__(
        self,
        name: str,
        first: Batch,
        keys: Mapping[str, Key],
        stored: EventSchema | None,
        store: EventStore,
    ) -> None:
        self.name, self.stored, self.store = name, stored, store
        self.renamed = _stored_names(first.frame.columns, stored) if stored else {}
        frame = first.frame.rename(self.renamed)
        self.id, self.key = id_column(frame, keys, name, stored.id if stored else None)
        self.date = stored.date if stored else date_column(frame, self.id)
        others = [each for each in frame.columns if each not in (self.id, self.date)]
        self.has_own_id = any(names_an_event(each, name) for each in others)
        self.columns = EventColumns(
            needed(stored)[2:] if stored else others, self.date, name, stored
        )
        self.mismatch = self.key.mismatch(frame[self.id])
        self.seen = np.zeros(self.key.exact["customer"].to_numpy().max(initial=0) + 1, bool)
        self.dates, self.zones, self.counts = Codes(), Counter[str](), Counter[str]()
        self.said = dict[str, str]()

    def add(self, batch: Batch) -> None:
        zone = {self.renamed.get(name, name): each for name, each in batch.zones.items()}
        batch = replace(batch, frame=batch.frame.rename(self.renamed))
        ids, times = batch.frame[self.id], batch.frame[self.date]
        if stated := zone.get(self.date, "UTC" * holds_unix_times(times)):
            self.zones[zone_name(stated)] += times.count()
        else:
            self.zones += zones(times)
        customers, loose = self.key.customers(ids)
        self.seen[customers.drop_nulls().to_numpy()] = True
        self.counts.update(rows=len(ids), known=customers.count(), loose=loose)
        self.counts.update(nameless=ids.null_count())
        rows = {"customer": customers, "date": self.dates.of(without_times(times))}
        rows |= self.columns.compact(batch)
        rows |= {"hash": batch.frame.hash_rows()} if self.has_own_id else {}
        self.store.add(pl.DataFrame(rows).drop_nulls(["customer", "date"]))
        for note in batch.notes:  # one of each sort
            sort = re.sub(r"[\d,]+|s\b|first at |such as.*", "", note)
            if self.said.setdefault(sort, note) != note and not self.said[sort].endswith(_MORE):
                self.said[sort] += _MORE

    def finish(self, date_order: str | None) -> tuple[EventSchema, pl.DataFrame, list[str]]:
        """The layout, the events by day, and the notes."""
        rows, known, nameless = (self.counts[each] for each in ("rows", "known", "nameless"))
        # A few customers may be a sample of those who have events, and the other way round.
        if max(known / rows, self.seen.mean()) < _HARDLY_ANY:
            raise self.mismatch
        usual = ORDERS.get(self.stored.date_order if self.stored else None)
        written = pl.Series(self.date, list(map(str, self.dates.counts)), pl.String)
        (dates,), day_first = as_dates([written], ORDERS.get(date_order), usual)
        dates, counts = (
            dates.cast(pl.Date),
            pl.Series(list(self.dates.counts.values()), dtype=pl.Int64),
        )
        unreal = ~dates.is_between(*_REAL_DAYS)
        notes = list(self.said.values())
        order = next((name for name, first in ORDERS.items() if first is day_first), None)
        chosen = self.columns.chosen(rows, notes)
        layout = self.stored or EventSchema(self.name, self.id, self.date, order, *chosen)
        duplicates = self.store.duplicates()
        days = dates.cast(pl.Int32).set(unreal, None)
        daily = self.store.sum_up(days, self.columns.totals(layout))
        if daily.is_empty():
            raise InputError(
                f"No customer's event has a real date in {self.date!r}. Give each event its day, "
                "written as 2024-12-31."
            )
        found = {
            f"Left out {{}} with no {self.id!r}.": nameless,
            "Left out {} whose customer is not in the customers' table.": rows - known - nameless,
            "Left out {} with no date.": rows - counts.filter(dates.is_not_null()).sum(),
            "Left out {} with a placeholder for a date, such as 1970-01-01 or 9999-12-31.": (
                counts.filter(unreal).sum()
            ),
            "Matched {} only by ignoring the ids' case, leading zeros or a final .0.": (
                self.counts["loose"]
            ),
            (
                "Found {} repeating an earlier row exactly, including the event's id. Every copy "
                "is counted, so remove them if the same events were exported twice."
            ): duplicates,
        }
        notes += [say.replace("{}", counted(int(n), "event"), 1) for say, n in found.items() if n]
        return layout, daily, notes


_MORE = " Later rows had more of these."


def _stored_names(columns: list[str], layout: EventSchema) -> dict[str, str]:
    found = {name: same_header(name, columns) for name in needed(layout)}
    if missing := [name for name, same in found.items() if not same]:
        raise InputError(
            f"The run learnt from {listing(missing)} in {layout.name!r}, which this table lacks. "
            "Export it with the same columns as before."
        )
    return {same[0]: name for name, same in found.items()}
