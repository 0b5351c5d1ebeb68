"""A table that waits on disk, and is cleaned and typed with one column in memory at a time.

The rules for cells look at all of a column: its decimal mark, its commonest spelling, whether the
last row holds its sum. So they cannot be applied to batches, but they seldom need two columns.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, pairwise
from typing import Self

import numpy as np
import polars as pl

from eprofits import _progress
from eprofits._text import fold
from eprofits.io._data_rows import keep_data_rows
from eprofits.io._header_row import is_saved_index, name_columns
from eprofits.io._large_tables import distinct_warnings, without_rows
from eprofits.io._partitioned_frame import PartitionedFrame, SpillDirectory
from eprofits.io._reader import BatchSizes
from eprofits.io._reading_warnings import BlankRows, Places, ReadingWarning
from eprofits.io._source import Source
from eprofits.io._tables import RawTable, Table
from eprofits.io._type_inference import trim_columns, type_columns


@dataclass(frozen=True)
class BatchedTable:
    """A ``Table`` whose typed rows are in batches."""

    layout: Table  # with no rows, but with the positions of them all
    rows: PartitionedFrame

    def batches(self) -> Iterator[Table]:
        for part, span in zip(self.rows.parts, self.rows.spans, strict=True):
            yield replace(self.layout, frame=part.collect(), positions=self.layout.positions[span])


def lasting_scan(rows: PartitionedFrame) -> pl.LazyFrame:
    """A scan whose files last as long as any lazy frame that is made from it."""
    return rows.scan().map_batches(
        partial(_holding, rows.files),
        predicate_pushdown=True,
        projection_pushdown=True,
        slice_pushdown=True,
        streamable=True,
        validate_output_schema=False,
    )


def _holding(files: SpillDirectory | None, batch: pl.DataFrame) -> pl.DataFrame:
    """A function is the only Python object that a query keeps alive."""
    return batch


@dataclass(frozen=True)
class _ColumnsOnDisk:
    """The ``Cells`` of a partitioned frame."""

    rows: PartitionedFrame
    columns: Sequence[str]

    def __len__(self) -> int:
        return len(self.rows)

    def get_column(self, name: str) -> pl.Series:
        return self.rows.frame([name]).to_series()

    def in_turn(self, most_cells: int) -> Iterator[pl.Series]:
        """Each column. Short ones are read together, as a wide file is slow to open."""
        at_once = max(most_cells // len(self), 1)
        for start in range(0, len(self.columns), at_once):
            yield from self.rows.frame(self.columns[start : start + at_once])

    def head(self, rows: int) -> pl.DataFrame:
        return self.rows.take(np.arange(min(rows, len(self))))[self.columns]

    def tail(self, rows: int) -> pl.DataFrame:
        return self.rows.take(np.arange(max(len(self) - rows, 0), len(self)))[self.columns]

    def filter(self, kept: pl.Series) -> Self:
        return replace(self, rows=self.rows.filter(kept.to_numpy()))


@dataclass(frozen=True, kw_only=True)
class SpilledTable:
    """The clean cells of a large source. Their files last as long as this does."""

    layout: RawTable  # with no cells, but with the header and the places of all rows
    cells: _ColumnsOnDisk
    size: int  # before any row was dropped
    sizes: BatchSizes

    @property
    def header(self) -> list[str]:
        return self.layout.header

    def without(self, names: Collection[str]) -> Self:
        left_out = self._matching(names)
        columns = [name for name in self.cells.columns if name not in left_out]
        return replace(self, cells=replace(self.cells, columns=columns))

    def table(self, *, unused: Collection[str] = (), text: Collection[str] = ()) -> BatchedTable:
        """Type the cells, just as ``RawTable.table`` would if they were all in memory."""
        names = self.cells.columns
        places = self.layout.places
        warnings = list(self.layout.warnings)
        columns = type_columns(
            _progress.track(self.cells.in_turn(self.sizes.rows), None, "Reading the columns"),
            places,
            self.layout.number_format,
            warnings,
            unused=self._matching(unused),
            text=self._matching(text),
        )
        rows = _in_batches_of_rows(columns, names, self.sizes.bounds(len(self.cells), len(names)))
        if self.layout.from_file:
            positions = np.arange(len(rows))
            size = len(rows)
        else:
            positions = places.numbers.to_numpy() - 1
            size = self.size
        layout = Table(
            frame=pl.DataFrame(schema=rows.scan().collect_schema()),
            warnings=tuple(warnings),
            positions=positions,
            size=size,
            units=self.layout.units,
            sheet_hints=(),
        )
        return BatchedTable(layout, rows)

    def _matching(self, names: Collection[str]) -> set[str]:
        folded = set(map(fold, names))
        return {name for name in self.cells.columns if fold(name) in folded}


def _in_batches_of_rows(
    columns: Iterable[pl.Series], order: Sequence[str], bounds: list[int]
) -> PartitionedFrame:
    """Each column is put away before the next is taken."""
    by_name = {}
    for column in columns:
        slices = (column[start:end].to_frame() for start, end in pairwise(bounds))
        by_name[column.name] = PartitionedFrame.from_batches(slices)
    side_by_side = zip(*(by_name[name].parts for name in order), strict=True)
    return PartitionedFrame.from_batches(
        pl.concat(pl.collect_all(parts), how="horizontal") for parts in side_by_side
    )


def read_or_spill(source: Source, columns: Sequence[str] | None = None) -> RawTable | SpilledTable:
    """All the cells, from one reading. Those of a large table stay on disk."""
    batches = source.batches(columns)
    first = next(batches)
    second = next(batches, None)
    if second is None:
        return replace(first, ends_table=True)
    every_batch = _progress.track(chain([first, second], batches), None, "Reading")
    return _spill(every_batch, source.sizes)


def _spill(batches: Iterable[RawTable], sizes: BatchSizes) -> RawTable | SpilledTable:
    namer = _BatchNamer()
    rows = PartitionedFrame.from_batches(map(namer.name, batches))
    first = namer.layouts[0]
    rows = _with_decimal_mark(rows, namer.floats, first.number_format.decimal or ".")
    names = [name for name in rows.columns if name not in namer.unreadable]
    places = Places(first.places.noun, pl.concat(namer.places))
    warnings = _warnings_of_all(namer.layouts)
    layout = replace(first, header=names, places=places, from_engine=False, ends_table=True)
    if sizes.is_small(len(rows), len(names)):
        return replace(layout, frame=rows.frame(names), warnings=tuple(warnings))

    cells, places, units = keep_data_rows(
        _ColumnsOnDisk(rows, names), places, warnings, starts_table=True, ends_table=True
    )
    layout = replace(layout, places=places, units=units, warnings=tuple(warnings))
    return SpilledTable(layout=layout, cells=cells, size=len(rows), sizes=sizes)


@dataclass
class _BatchNamer:
    """It gives each batch the named and trimmed columns of the first, and notes the rest."""

    columns: list[str] = field(default_factory=list)
    unreadable: set[str] = field(default_factory=set)  # in any batch
    layouts: list[RawTable] = field(default_factory=list)
    places: list[pl.Series] = field(default_factory=list)
    floats: list[set[str]] = field(default_factory=list)  # the columns of those in each batch

    def name(self, batch: RawTable) -> pl.DataFrame:
        warnings = list(batch.warnings)
        frame = name_columns(batch.header, trim_columns(batch.frame), batch.places, warnings)
        self.columns = self.columns or frame.columns
        absent = [name for name in self.columns if name not in frame.columns]
        self.unreadable.update(name for name in absent if not is_saved_index(name))
        self.layouts.append(replace(without_rows(batch), warnings=tuple(warnings)))
        self.places.append(batch.places.numbers)
        self.floats.append({column.name for column in frame if column.dtype.is_float()})
        empty_columns = [pl.lit(None, pl.String).alias(name) for name in absent]
        return frame.with_columns(empty_columns)[self.columns]


def _with_decimal_mark(
    rows: PartitionedFrame, floats: Sequence[set[str]], mark: str
) -> PartitionedFrame:
    """SQLite may hold text among numbers. Those are then text too, and so need its mark."""
    parts = []
    for part, names in zip(rows.parts, floats, strict=True):
        turned_to_text = pl.selectors.by_name(names, require_all=False) & pl.selectors.string()
        parts.append(part.with_columns(turned_to_text.str.replace(".", mark, literal=True)))
    return replace(rows, parts=parts)


def _warnings_of_all(batches: Sequence[RawTable]) -> list[ReadingWarning]:
    every_warning = chain.from_iterable(batch.warnings for batch in batches)
    blank_rows = sum(warning.rows for warning in every_warning if isinstance(warning, BlankRows))
    return [
        BlankRows.dropped(blank_rows) if isinstance(warning, BlankRows) else warning
        for warning in distinct_warnings(batches)
    ]
