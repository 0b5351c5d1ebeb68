"""Telling a large source from a small one while reading it only once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import polars as pl

from eprofits.io._partitioned_frame import concat_relaxed
from eprofits.io._paths import is_path
from eprofits.io._reading_warnings import Places, ReadingWarning
from eprofits.io._source import Source
from eprofits.io._tables import RawTable


def whole_or_batches(source: Source) -> RawTable | Iterator[RawTable]:
    """All the cells of a small source, or the batches of a large one."""
    batches = source.batches()
    first = []
    rows = 0
    for batch in batches:
        first.append(batch)
        rows += len(batch.frame)
        if rows > source.sizes.whole_rows:
            return chain(_emptying(first), batches)
    if len(first) == 1 and not batch.from_engine:
        return batch
    if batch.from_engine and not is_path(source.given):
        return _as_one_table(first)  # as a query may be slow to run again
    return source.raw()


def _emptying(batches: list[RawTable]) -> Iterator[RawTable]:
    """The list must not keep the batches that have been used."""
    while batches:
        yield batches.pop(0)


def _as_one_table(batches: Sequence[RawTable]) -> RawTable:
    first = batches[0]
    frame = concat_relaxed([batch.frame for batch in batches], first.number_format.decimal)
    places = Places.consecutive(first.places.noun, len(frame))
    return replace(first, frame=frame, places=places, from_engine=False, ends_table=True)


def distinct_warnings(batches: Iterable[RawTable]) -> tuple[ReadingWarning, ...]:
    """The first of each sort."""
    warnings: dict[tuple[str, str], ReadingWarning] = {}
    for batch in batches:
        for warning in batch.warnings:
            warnings.setdefault((warning.code, warning.subject), warning)
    return tuple(warnings.values())


def without_rows(cells: RawTable) -> RawTable:
    return replace(cells, frame=pl.DataFrame(), places=Places(cells.places.noun))
