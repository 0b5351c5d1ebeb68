"""What an export said, in little enough room that a run and a ledger can keep it.

A summary follows a sample of the customers: those whose ids have the lowest hashes. So the samples
of two exports hold the same customers, whatever the order of their rows, and whatever differs
between them is a difference of the exports and no chance of the draw. Days count from 1970-01-01.
"""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from eprofits.data._ids import LOOSEST
from eprofits.diagnostics import Diagnostic

SAMPLED = 2000  # customers
KEY = "key"
ANY_KEY = 2**32  # the limit of a sample that holds everyone
_ODD_MULTIPLIER = np.uint32(2_654_435_761)  # Knuth's, which scatters the checksums of serial ids
_IDS_AT_ONCE = 250_000  # which become Python objects
_EXAMPLES = 2


def id_keys(ids: pl.Series) -> pl.Series:
    """Summaries store these, so they must never change, as the hashes of Polars may."""
    spelt = LOOSEST.keys(ids).fill_null("").cast(pl.Binary).to_list()
    checksums = np.fromiter(map(zlib.crc32, spelt), np.uint32, len(spelt))
    return pl.Series(KEY, checksums * _ODD_MULTIPLIER, pl.Int64)


@dataclass(frozen=True)
class Sample:
    """Some customers of an export, whether or not they have left."""

    rows: pl.DataFrame  # in order of KEY, with their "id" and whatever else they came with
    limit: int  # it has every customer whose key is below this

    @classmethod
    def draw(cls, batches: Iterable[pl.DataFrame]) -> Self:
        """Each batch has a row for each of some customers, with their "id"."""
        lowest = []
        for batch in batches:
            for start in range(0, max(len(batch), 1), _IDS_AT_ONCE):
                some = batch.slice(start, _IDS_AT_ONCE)
                lowest.append(some.with_columns(id_keys(some["id"])).bottom_k(SAMPLED + 1, by=KEY))
        rows = pl.concat(lowest).sort(KEY, "id")
        limit = rows[KEY][SAMPLED] if len(rows) > SAMPLED else ANY_KEY
        return cls(rows.filter(pl.col(KEY) < limit).unique(KEY, keep="none").sort(KEY), limit)

    @property
    def examples(self) -> list[str]:
        return self.rows["id"].head(_EXAMPLES).cast(pl.String).to_list()


@dataclass(frozen=True, kw_only=True)
class PastSummary:
    """When the sampled customers came and went, and the days that the export covers."""

    spells: pl.DataFrame  # KEY, the first day "since", and the day they had "gone", if any
    day: int  # of the export
    first_day: int  # before which it cannot show when a customer joined
    known_until: int  # the last day up to which it is sure who had left
    last_record: int  # the last day with a usual number of sign-ups or departures
    last_departures: int  # the day after which departures nearly stop, or else that of the export
    later_ends: int | None = None  # the customers whose end is dated after its day, if that shows

    def active_on(self, day: int) -> pl.DataFrame:
        """By KEY, whether each customer who had joined by then was "active", and when they last
        had "gone"."""
        gone = pl.when(pl.col("gone") <= day).then("gone")
        spells = self.spells.filter(pl.col("since") <= day).with_columns(gone)
        return spells.group_by(KEY).agg(pl.col("gone").max(), active=pl.col("gone").has_nulls())


@dataclass(frozen=True, kw_only=True)
class LogSummary:
    """One table of events."""

    name: str
    # For each of its latest days: its "events", the "customers" who had any, and how many of those
    # had an "odd" number.
    daily: pl.DataFrame
    first_day: int
    last_day: int  # the last with the usual number of events
    latest: pl.DataFrame  # by KEY, the "day" of each sampled active customer's last event, if any


@dataclass(frozen=True, kw_only=True)
class ExportSummary:
    customers: pl.DataFrame  # the sample: KEY, whether they are "active", and their "revenue"
    limit: int  # of its keys
    examples: Sequence[str]  # of its ids. There are none if rows were only numbered.
    money: str | None  # what the revenue measures, so that only like is compared with like
    past: PastSummary | None = None  # only a history has one
    logs: Sequence[LogSummary] = ()
    accepted: Sequence[str] = ()  # the codes of the changes in it that the user accepted

    # These bear only on the command that reads the export, and are not stored.
    faults: Sequence[Diagnostic] = field(default=(), compare=False)  # which it shows by itself
    day_was_given: bool = False
    passed_ends: int = 0  # the customers whose end is well after its day, but has passed by now
    names_leavers: bool = True  # whether it has, or should have, a column that says who has left


def summarise_rows(
    batches: Iterable[pl.DataFrame], money: str | None, has_ids: bool
) -> ExportSummary:
    """Each batch has a row for each customer: their "id", whether "active", and their "revenue"."""
    sample = Sample.draw(batches)
    return ExportSummary(
        customers=sample.rows.select(KEY, "active", pl.col("revenue").cast(pl.Float64)),
        limit=sample.limit,
        examples=sample.examples if has_ids else (),
        money=money,
    )
