"""The two forms of a table: the cells as the source has them, and typed columns."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Indices
from eprofits._text import fold
from eprofits.diagnostics import Diagnostic
from eprofits.io._data_rows import keep_data_rows
from eprofits.io._excel_formulas import uncalculated_error
from eprofits.io._header_row import name_columns
from eprofits.io._reading_warnings import Places, ReadingWarning
from eprofits.io._type_inference import NumberFormat, infer_types, trim_columns


@dataclass(frozen=True, kw_only=True)
class Table:
    """Columns of numbers, text, dates or times, with null for missing, and what was changed."""

    frame: pl.DataFrame
    warnings: tuple[Diagnostic, ...]
    positions: Indices  # of each row in the frame that was passed, or among a file's records
    size: int  # of that frame or file
    units: dict[str, str]  # by column, from a row under the header
    sheet_hints: Sequence[str]  # how a sheet was picked and read: perhaps why a column is missing
    joined: Mapping[str, Sequence[str]] = field(default_factory=dict)  # each joined table's columns
    how_joined: Sequence[str] = ()  # in words, for each of those tables


@dataclass(frozen=True, kw_only=True)
class JoinedTable:
    """Columns from another source, which are typed on their own, by that source's decimal mark."""

    name: str
    cells: "RawTable"  # clean, and under the names that they have in the main table
    rows: pl.Series  # for each row of the main table, its row here, or null
    description: str  # of its key and of what it added, in words

    def spread(self, frame: pl.DataFrame) -> list[pl.Series]:
        """Columns of this table, with a cell for each row of the main one."""
        return [column.gather(self.rows) for column in frame]

    def typed(
        self, warnings: list[ReadingWarning], unused: Collection[str], text: Collection[str]
    ) -> pl.DataFrame:
        with naming_joined_table(self.name):
            return _typed(self.cells, warnings, unused, text)

    def for_rows(self, rows: pl.Series, names: Collection[str]) -> Self:
        """For a part of the main table, which has these rows here and keeps the named columns.

        A small table stays whole, as one of its cells may show how the others are to be read.
        """
        frame = self.cells.frame.select(name for name in self.cells.header if name in names)
        cells = replace(self.cells, header=frame.columns, frame=frame)
        if len(frame) <= len(rows):
            return replace(self, cells=cells, rows=rows)
        used = rows.drop_nulls().unique().sort()
        places = Places(cells.places.noun, cells.places.numbers.gather(used))
        cells = replace(cells, frame=frame[used], places=places)
        return replace(self, cells=cells, rows=rows.rank("dense") - 1)


def naming_joined_table(name: str) -> AbstractContextManager[None]:
    return diagnostics.revising_errors(
        lambda error: error.prefixed(f"In the table {name!r} of `join=`: ")
    )


@dataclass(frozen=True, kw_only=True)
class RawTable:
    """The header and the cells of a source, or of one batch of it, before any text is typed."""

    header: list[str]  # as it is written, so that names may be empty or repeated
    frame: pl.DataFrame  # with a column for each of those, in order
    places: Places
    number_format: NumberFormat
    from_file: bool
    warnings: tuple[ReadingWarning, ...] = ()
    sheet_warnings: tuple[ReadingWarning, ...] = ()
    units: dict[str, str] = field(default_factory=dict)
    # By a workbook's headers, the rows whose formulas have no result.
    uncalculated: Mapping[str, pl.Series] = field(default_factory=dict)
    # Whether it is a batch from an engine or a database, whose columns have proper names already.
    from_engine: bool = False
    # A row of units is looked for only at the table's start, and totals only at its end.
    starts_table: bool = True
    ends_table: bool = True
    joined: tuple[JoinedTable, ...] = ()  # whose columns are the last of the frame
    size_before_cleaning: int | None = None  # set once the rows are clean for good

    def table(self, *, unused: Collection[str] = (), text: Collection[str] = ()) -> Table:
        """Clean the cells and type them.

        ``unused`` columns are never refused, and ``text`` ones stay as they are written.
        """
        clean = self.clean(unused)
        warnings = list(clean.warnings)
        joined_columns = [name for table in self.joined for name in table.cells.header]
        main = replace(clean, frame=clean.frame.drop(joined_columns))
        frame = _typed(main, warnings, unused, text)
        for table in self.joined:
            frame = frame.hstack(table.spread(table.typed(warnings, unused, text)))
        size = self.size_before_cleaning or len(self.frame)
        return replace(clean, size_before_cleaning=size).as_table(frame, warnings)

    def as_table(self, typed: pl.DataFrame, warnings: Sequence[Diagnostic]) -> Table:
        """These clean cells, once they are typed."""
        assert self.size_before_cleaning is not None
        if self.from_file:
            positions = np.arange(len(self.places.numbers))
            size = len(positions)
        else:
            positions = self.places.numbers.to_numpy() - 1
            size = self.size_before_cleaning
        sheet_hints: list[str] = []
        for warning in self.sheet_warnings:
            sheet_hints += [warning.message, *warning.hints]
        return Table(
            frame=typed,
            warnings=tuple(warnings),
            positions=positions,
            size=size,
            units=self.units,
            sheet_hints=tuple(sheet_hints),
            joined=self.joined_columns,
            how_joined=[table.description for table in self.joined],
        )

    @property
    def joined_columns(self) -> dict[str, list[str]]:
        """By the name of the table that they came from."""
        return {table.name: table.cells.header for table in self.joined}

    def cleaned_for_good(self) -> Self:
        """The clean rows. Formulas are judged later, when it is known which columns are used."""
        clean = replace(self, uncalculated={}).clean()
        return replace(clean, uncalculated=self.uncalculated, size_before_cleaning=len(self.frame))

    def select(self, names: Sequence[str]) -> pl.DataFrame:
        return pl.DataFrame([self.frame[name] for name in names])

    def head(self, rows: int) -> Self:
        return replace(
            self,
            frame=self.frame.head(rows),
            places=Places(self.places.noun, self.places.numbers.head(rows)),
            joined=tuple(replace(table, rows=table.rows.head(rows)) for table in self.joined),
            ends_table=False,
        )

    def with_joined(self, table: JoinedTable) -> Self:
        frame = self.frame.hstack(table.spread(table.cells.frame))
        return replace(self.noting_joined(table), frame=frame)

    def noting_joined(self, table: JoinedTable) -> Self:
        """With all of that table but its cells."""
        return replace(
            self,
            header=[*self.header, *table.cells.header],
            units=self.units | table.cells.units,
            warnings=(*self.warnings, *table.cells.warnings),
            joined=(*self.joined, table),
        )

    def clean(self, unused: Collection[str] = ()) -> Self:
        """Name the columns, trim the text, and drop the rows that hold no data."""
        if self.size_before_cleaning is not None:
            self._refuse_uncalculated(self.places, unused)
            return self
        warnings = list(self.warnings)
        frame = name_columns(self.header, trim_columns(self.frame), self.places, warnings)
        frame, places, units = keep_data_rows(
            frame, self.places, warnings, starts_table=self.starts_table, ends_table=self.ends_table
        )
        self._refuse_uncalculated(places, unused)
        return replace(
            self,
            header=frame.columns,
            frame=frame,
            places=places,
            units=units,
            uncalculated={},
            warnings=tuple(warnings),
        )

    def _refuse_uncalculated(self, data_rows: Places, unused: Collection[str]) -> None:
        """Read as missing, an end date would keep a leaver active. Titles and totals may be so."""
        spared = matching(list(self.uncalculated), unused)
        for name, rows in self.uncalculated.items():
            among_data = rows.filter(rows.is_between(data_rows.numbers[0], data_rows.numbers[-1]))
            if len(among_data) and name not in spared:
                raise uncalculated_error(name, among_data[0])


def _typed(
    clean: RawTable, warnings: list[ReadingWarning], unused: Collection[str], text: Collection[str]
) -> pl.DataFrame:
    return infer_types(
        clean.frame,
        clean.places,
        clean.number_format,
        warnings,
        unused=matching(clean.header, unused),
        text=matching(clean.header, text),
    )


def matching(header: Sequence[str], names: Collection[str]) -> set[str]:
    """The columns that these names stand for, whatever their case and spacing."""
    folded = set(map(fold, names))
    return {name for name in header if fold(name) in folded}
