"""A table that waits on disk, and is cleaned and typed with one column in memory at a time.

The rules for cells look at all of a column: its decimal mark, its commonest spelling, whether the
last row holds its sum. So they cannot be applied to batches, but they seldom need two columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, pairwise
from typing import Self

import numpy as np
import polars as pl

from eprofits import _progress
from eprofits.io._data_rows import keep_data_rows
from eprofits.io._header_row import is_saved_index, name_columns
from eprofits.io._large_tables import distinct_warnings, without_rows
from eprofits.io._partitioned_frame import PartitionedFrame, SpillDirectory
from eprofits.io._reader import BatchSizes
from eprofits.io._reading_warnings import BlankRows, Places, ReadingWarning
from eprofits.io._source import Source
from eprofits.io._tables import JoinedTable, RawTable, Table, matching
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

    layout: RawTable  # with no cells, but with the header, the places and any joined tables
    cells: _ColumnsOnDisk  # of the main table
    sizes: BatchSizes

    @property
    def header(self) -> list[str]:
        return self.layout.header

    @property
    def joined_columns(self) -> dict[str, list[str]]:
        return self.layout.joined_columns

    def select(self, names: Collection[str]) -> pl.DataFrame:
        """Some of the main table's columns, in memory."""
        return self.cells.rows.frame(names)

    def with_joined(self, table: JoinedTable) -> Self:
        return replace(self, layout=self.layout.noting_joined(table))

    def without(self, names: Collection[str]) -> Self:
        left_out = matching(self.header, names)
        header = [name for name in self.header if name not in left_out]
        columns = [name for name in self.cells.columns if name not in left_out]
        return replace(
            self,
            layout=replace(self.layout, header=header),
            cells=replace(self.cells, columns=columns),
        )

    def batches(self) -> Iterator[RawTable]:
        """The first has the warnings."""
        rows = self.cells.rows
        for frame, span in zip(rows.batches(self.cells.columns), rows.spans, strict=True):
            yield self._raw_table(frame, span)

    def whole(self) -> RawTable:
        return self._raw_table(self.select(self.cells.columns), slice(0, len(self.cells)))

    def _raw_table(self, frame: pl.DataFrame, span: slice) -> RawTable:
        """From the main table's cells in these rows."""
        joined = [replace(table, rows=table.rows[span]) for table in self.layout.joined]
        for table in joined:
            frame = frame.hstack(table.spread(table.cells.frame))
        return replace(
            self.layout,
            frame=frame,
            places=Places(self.layout.places.noun, self.layout.places.numbers[span]),
            joined=tuple(joined),
            warnings=self.layout.warnings if span.start == 0 else (),
        )

    def table(self, *, unused: Collection[str] = (), text: Collection[str] = ()) -> BatchedTable:
        """Type the cells, just as ``RawTable.table`` would if they were all in memory."""
        warnings = list(self.layout.warnings)
        columns = self._typed_columns(warnings, unused, text)
        bounds = self.sizes.bounds(len(self.cells), len(self.header))
        rows = _in_batches_of_rows(columns, self.header, bounds)
        no_rows = pl.DataFrame(schema=rows.scan().collect_schema())
        return BatchedTable(self.layout.as_table(no_rows, warnings), rows)

    def _typed_columns(
        self, warnings: list[ReadingWarning], unused: Collection[str], text: Collection[str]
    ) -> Iterator[pl.Series]:
        yield from type_columns(
            _progress.track(self.cells.in_turn(self.sizes.rows), None, "Reading the columns"),
            self.layout.places,
            self.layout.number_format,
            warnings,
            unused=matching(self.header, unused),
            text=matching(self.header, text),
        )
        for table in self.layout.joined:
            left_out = set(table.cells.header) - set(self.header)
            for column in table.typed(warnings, {*unused, *left_out}, {*text, *left_out}):
                if column.name not in left_out:
                    yield column.gather(table.rows)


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


class KeepsCells(ABC):
    """A source that is read only once, and so has its cells at hand."""

    @property
    @abstractmethod
    def cells(self) -> RawTable | SpilledTable: ...


def read_or_spill(source: Source, columns: Sequence[str] | None = None) -> RawTable | SpilledTable:
    """All the cells, from one reading. Those of a large table stay on disk."""
    if isinstance(source, KeepsCells):
        return source.cells
    if not source.is_read_forwards and source.lazy_frame is None:
        return source.raw()
    batches = source.batches(columns)
    first = next(batches)
    second = next(batches, None)
    if second is None:
        return replace(first, ends_table=True)
    every_batch = _progress.track(chain([first, second], batches), None, "Reading")
    return _spill(every_batch, first.number_format.decimal, source.sizes)


def _spill(
    batches: Iterable[RawTable], decimal: str | None, sizes: BatchSizes
) -> RawTable | SpilledTable:
    namer = _BatchNamer()
    rows = PartitionedFrame.from_batches(map(namer.name, batches), decimal)
    first = namer.layouts[0]
    names = [name for name in rows.columns if name not in namer.unreadable]
    places = Places(first.places.noun, pl.concat(namer.places))
    warnings = _warnings_of_all(namer.layouts)
    layout = replace(
        first, header=names, places=places, from_engine=False, starts_table=True, ends_table=True
    )
    if sizes.is_small(len(rows), len(names)):
        return replace(layout, frame=rows.frame(names), warnings=tuple(warnings))

    cells, places, units = keep_data_rows(
        _ColumnsOnDisk(rows, names), places, warnings, starts_table=True, ends_table=True
    )
    layout = replace(
        layout, places=places, units=units, warnings=tuple(warnings), size_before_cleaning=len(rows)
    )
    return SpilledTable(layout=layout, cells=cells, sizes=sizes)


@dataclass
class _BatchNamer:
    """It gives each batch the named and trimmed columns of the first, and notes the rest."""

    columns: list[str] = field(default_factory=list)
    unreadable: set[str] = field(default_factory=set)  # in any batch
    layouts: list[RawTable] = field(default_factory=list)
    places: list[pl.Series] = field(default_factory=list)

    def name(self, batch: RawTable) -> pl.DataFrame:
        warnings = list(batch.warnings)
        frame = name_columns(batch.header, trim_columns(batch.frame), batch.places, warnings)
        self.columns = self.columns or frame.columns
        absent = [name for name in self.columns if name not in frame.columns]
        self.unreadable.update(name for name in absent if not is_saved_index(name))
        self.layouts.append(replace(without_rows(batch), warnings=tuple(warnings)))
        self.places.append(batch.places.numbers)
        empty_columns = [pl.lit(None, pl.String).alias(name) for name in absent]
        return frame.with_columns(empty_columns)[self.columns]


def _warnings_of_all(batches: Sequence[RawTable]) -> list[ReadingWarning]:
    every_warning = chain.from_iterable(batch.warnings for batch in batches)
    blank_rows = sum(warning.rows for warning in every_warning if isinstance(warning, BlankRows))
    return [
        BlankRows.dropped(blank_rows) if isinstance(warning, BlankRows) else warning
        for warning in distinct_warnings(batches)
    ]
