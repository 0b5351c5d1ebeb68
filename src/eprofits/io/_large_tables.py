"""Telling a large source from a small one while reading it only once, and keeping its batches."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import polars as pl

from eprofits.io._lazy_frames import WORKING_PREFIX
from eprofits.io._partitioned_frame import SpillDirectory, concat_relaxed
from eprofits.io._paths import is_path
from eprofits.io._reading_warnings import Places, ReadingWarning
from eprofits.io._source import Source
from eprofits.io._tables import RawTable

PLACE = f"{WORKING_PREFIX}place"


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
        return as_one_table(first)  # as a query may be slow to run again
    return source.raw()


def _emptying(batches: list[RawTable]) -> Iterator[RawTable]:
    """The list must not keep the batches that have been used."""
    while batches:
        yield batches.pop(0)


def as_one_table(batches: Sequence[RawTable]) -> RawTable:
    """They are all clean, or else all come from an engine."""
    first = batches[0]
    frame = concat_relaxed([batch.frame for batch in batches])
    numbers = pl.concat(batch.places.numbers for batch in batches)
    table = replace(
        first,
        frame=frame,
        places=Places(first.places.noun, numbers),
        warnings=distinct_warnings(batches),
        from_engine=False,
        ends_table=True,
    )
    if first.size_before_cleaning is None:
        return table
    size = sum(batch.size_before_cleaning or 0 for batch in batches)
    return replace(table, header=frame.columns, size_before_cleaning=size)


def distinct_warnings(batches: Iterable[RawTable]) -> tuple[ReadingWarning, ...]:
    """The first of each sort."""
    warnings: dict[tuple[str, str], ReadingWarning] = {}
    for batch in batches:
        for warning in batch.warnings:
            warnings.setdefault((warning.code, warning.subject), warning)
    return tuple(warnings.values())


def with_places(cells: RawTable) -> pl.DataFrame:
    return cells.frame.with_columns(cells.places.numbers.alias(PLACE))


def without_rows(cells: RawTable) -> RawTable:
    return replace(cells, frame=pl.DataFrame(), places=Places(cells.places.noun))


def with_rows(layout: RawTable, rows: pl.DataFrame) -> RawTable:
    """``rows`` have their places, and any of the layout's columns."""
    frame = rows.drop(PLACE)
    places = Places(layout.places.noun, rows[PLACE])
    return replace(layout, header=frame.columns, frame=frame, places=places)


class CleanBatches:
    """A source's clean rows, which can be gone through again. Several batches wait on disk.

    Reading the source again would not do, as a query may give its rows in another order.
    """

    def __init__(self, source: Source) -> None:
        cells = whole_or_batches(source)
        batches = iter([cells]) if isinstance(cells, RawTable) else cells
        self.first = next(batches).cleaned_for_good()
        self._later: list[RawTable] = []
        self._files: SpillDirectory | None = None
        for batch in batches:
            if len(batch.frame):
                self._add(batch.cleaned_for_good())

    def _add(self, batch: RawTable) -> None:
        self._files = self._files or SpillDirectory()
        self._files.add(with_places(batch), partition=len(self._later))
        self._later.append(without_rows(batch))

    def __iter__(self) -> Iterator[RawTable]:
        yield self.first
        for number, layout in enumerate(self._later):
            assert self._files is not None
            yield with_rows(layout, self._files.read(number))
