"""What an event table says of each customer, as of a cut-off. Days count from 1970-01-01."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from eprofits._threads import map_ahead
from eprofits.io._partitioned_frame import SpillDirectory

BLOCK = 50_000  # customers whose features are worked out at once
COUNT_WINDOWS = (7, 30, 90)  # days
SUM_WINDOWS = (30, 90)
# Amounts are summed as whole billionths. That is exact, so neither the order of the rows nor any
# event outside a window can change the last bit of the window's sum.
_BILLION = 1e9
# A moment is one number that sorts by customer and then by day. Each customer has so many.
_MOMENTS = 2**31
_EVENTS_AT_ONCE = 4_000_000
_THREADS = 2  # each of which holds so many
_NO_EVENTS = -1  # an empty partition, for the customers who have none


@dataclass(frozen=True)
class EventSchema:
    """How an event table is read. A run stores it, so that a later export is read alike."""

    name: str
    id: str
    date: str
    date_order: str | None
    amounts: list[str]  # numeric columns that are summed
    kinds: dict[str, list[str]]  # text columns, and their levels that are counted
    monthly: bool = False  # each row is dated the first of the month that it sums up
    lag: int = 0  # the days by which the table ended before the export that was learnt from

    @property
    def columns(self) -> list[str]:
        return [self.id, self.date, *self.amounts, *self.kinds]

    @property
    def features(self) -> list[str]:
        features = [*map(self.count, COUNT_WINDOWS), self.recency, self.trend]
        for amount in self.amounts:
            features += [self.sum_of(amount, days) for days in SUM_WINDOWS]
        for kind, levels in self.kinds.items():
            for level in levels:
                features += [self.count_with(kind, level, days) for days in SUM_WINDOWS]
        return features

    # The names of the features

    @property
    def recency(self) -> str:
        """The feature that counts the days since a customer's last event."""
        return f"{self.name}, days since the last"

    @property
    def trend(self) -> str:
        return f"{self.name}, trend"

    def count(self, days: int) -> str:
        return f"{self.name}, last {days} days"

    def sum_of(self, amount: str, days: int) -> str:
        return f"{self.name}, sum of {amount}, last {days} days"

    def count_with(self, kind: str, level: str, days: int) -> str:
        return f"{self.name} with {kind} {level}, last {days} days"


def to_billionths(amounts: pl.Expr) -> pl.Expr:
    return (amounts * _BILLION).round().cast(pl.Int128)


class DailyTotals:
    """Each customer's totals for each day. They wait on disk, and are used a partition at a time.

    ``add`` every batch of events, ``sum_up`` once, and then ask for ``features``.
    """

    def __init__(self, customers: int) -> None:
        self._events = SpillDirectory()
        self._totals = SpillDirectory()
        self._event_columns = pl.Schema()
        # Few customers may have very many events, so their blocks are divided further.
        if customers > 16 * BLOCK:
            self._partition_size = BLOCK
        elif customers > 16 * (BLOCK // 5):
            self._partition_size = BLOCK // 5
        else:
            self._partition_size = BLOCK // 25

    def add(self, events: pl.DataFrame) -> None:
        """Each event has a "customer", the code of its "date", and perhaps its row's "hash"."""
        self._event_columns.update(events.schema)
        for partition, rows in self._split(events).items():
            self._events.add(rows, partition)

    def drop_duplicates(self) -> int:
        """Keep one of the events that were added with the same hash, and count the others."""
        if "hash" not in self._event_columns:
            return 0
        duplicates = 0
        for partition in self._events.partitions:
            events = self._scan_events(partition)
            counts = events.select(pl.len() - pl.col("hash").n_unique())
            copies = int(counts.collect(engine="streaming").item())
            if copies:
                distinct = events.unique("hash").collect(engine="streaming")
                self._events.remove(partition)
                self._events.add(distinct, partition)
            duplicates += copies
        return duplicates

    def sum_up(self, days: pl.Series, addends: list[pl.Expr]) -> pl.DataFrame:
        """Leave one row for each customer and day, and return the counts of each "day".

        Those are its "events", its "customers", and those of them with an "odd" number of events.
        ``days`` has the day of each date's code. ``addends`` say what an event adds to each total
        of its schema, after the count of events.
        """
        named_addends = {f"total {index}": addend for index, addend in enumerate(addends)}

        def sum_partition(partition: int) -> tuple[pl.DataFrame, pl.DataFrame]:
            totals = None
            for events in self._read_events(partition):
                dated = events.with_columns(day=days.gather(events["date"])).drop_nulls("day")
                added = dated.select(moment=_moment(), events=pl.lit(1, pl.UInt32), **named_addends)
                totals = _sum_by_moment(added if totals is None else totals.vstack(added))
            assert totals is not None
            return totals, _count_by_day(totals)

        partitions = [_NO_EVENTS, *self._events.partitions]
        summed = map_ahead(sum_partition, partitions, _THREADS)
        counts = []
        for partition, (totals, by_day) in zip(partitions, summed, strict=True):
            self._totals.add(totals, partition)
            self._events.remove(partition)
            counts.append(by_day)
        return pl.concat(counts).group_by("day").sum().sort("day")

    def features(self, rows: pl.DataFrame, schema: EventSchema) -> pl.DataFrame:
        """For each "customer" and "day", from that customer's events strictly before the day."""
        rows = rows.select("customer", "day").with_row_index("row")
        by_partition = self._split(rows) or {_NO_EVENTS: rows}

        def count(partition: int) -> pl.DataFrame:
            has_events = partition in self._totals.partitions
            totals = self._totals.scan(partition if has_events else _NO_EVENTS).collect()
            return _features_at(by_partition[partition], totals, schema)

        features = pl.concat(map_ahead(count, by_partition, _THREADS))
        order = pl.concat(cutoffs["row"] for cutoffs in by_partition.values())
        return features if order.is_sorted() else features[order.arg_sort()]

    def close(self) -> None:
        self._events.close()
        self._totals.close()

    def _split(self, rows: pl.DataFrame) -> dict[int, pl.DataFrame]:
        rows = rows.with_columns(partition=pl.col("customer") // self._partition_size)
        parts = rows.partition_by("partition", as_dict=True, include_key=False)
        return {partition: part for (partition,), part in parts.items()}

    def _read_events(self, partition: int) -> Iterator[pl.DataFrame]:
        """At least one batch."""
        scan = self._scan_events(partition)
        for start in range(0, max(scan.select(pl.len()).collect().item(), 1), _EVENTS_AT_ONCE):
            yield scan.slice(start, _EVENTS_AT_ONCE).collect()

    def _scan_events(self, partition: int) -> pl.LazyFrame:
        if partition == _NO_EVENTS:
            return pl.LazyFrame(schema=self._event_columns)
        # A column may be missing from the batches in which it was empty.
        return self._events.scan(partition, self._event_columns)


def _moment() -> pl.Expr:
    return pl.col("customer").cast(pl.Int64) * _MOMENTS + pl.col("day")


def _sum_by_moment(rows: pl.DataFrame) -> pl.DataFrame:
    """In order of moment. Sorting is several times quicker than a hash table of so many groups."""
    ordered = rows[rows["moment"].to_numpy().argsort()]
    ends_moment = pl.col("moment").ne_missing(pl.col("moment").shift(-1))
    totals = pl.exclude("moment")
    so_far = ordered.with_columns(totals.fill_null(0).cum_sum()).filter(ends_moment)
    return so_far.with_columns(totals - totals.shift(fill_value=0))


def _count_by_day(totals: pl.DataFrame) -> pl.DataFrame:
    day = totals["moment"].to_numpy() & (_MOMENTS - 1)
    events = totals["events"].to_numpy()
    counts = {
        "events": np.bincount(day, events),
        "customers": np.bincount(day),
        "odd": np.bincount(day, events % 2),
    }
    by_day = pl.DataFrame(counts).cast(pl.Int64).with_row_index("day").cast({"day": pl.Int32})
    return by_day.filter(pl.col("customers") > 0)


def _features_at(rows: pl.DataFrame, totals: pl.DataFrame, schema: EventSchema) -> pl.DataFrame:
    """``totals`` has a sorted "moment", and then a column for each of the schema's totals."""
    cutoffs = rows.select(_moment()).to_series()
    # The events of a window lie between two places in the sorted totals.
    sorted_moments = totals["moment"].to_numpy()
    places = {
        days: pl.Series(sorted_moments.searchsorted(cutoffs.to_numpy() - days), dtype=pl.UInt32)
        for days in (0, *COUNT_WINDOWS)
    }
    # After a first row of zeros, the running sum at a place is that of the rows before the place.
    zeros = pl.DataFrame([pl.Series(column.name, [0], column.dtype) for column in totals])
    moments, *columns = pl.concat([zeros.with_columns(moment=pl.lit(-(2**62))), totals])
    events, *other_totals = (column.rechunk().cum_sum() for column in columns)
    amounts = other_totals[: len(schema.amounts)]
    levels = other_totals[len(schema.amounts) :]

    def in_window(running_sum: pl.Series, days: int) -> pl.Expr:
        return pl.lit(running_sum.gather(places[0]) - running_sum.gather(places[days]))

    counts = {days: in_window(events, days).cast(pl.Int64) for days in COUNT_WINDOWS}
    gap = pl.lit(cutoffs - moments.rechunk().gather(places[0]))
    since_last = pl.when(gap < _MOMENTS // 2).then(gap)  # a longer gap reaches another customer
    # The log of the last 30 days' rate over that of the 60 before, each with one event added.
    earlier = counts[90] - counts[30]
    trend = ((counts[30] + 1) / (earlier / 2 + 1)).log()

    features = [*counts.values(), since_last, trend]
    for amount in amounts:
        features += [in_window(amount, days).cast(pl.Float64) / _BILLION for days in SUM_WINDOWS]
    for level in levels:
        features += [in_window(level, days).cast(pl.Int64) for days in SUM_WINDOWS]
    return pl.select(
        feature.alias(name) for feature, name in zip(features, schema.features, strict=True)
    )
