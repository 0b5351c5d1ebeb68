"""Turn the columns of a table from text cells into numbers or tidy categories."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from eprofits.diagnostics import InputError
from eprofits.io import _size_limits
from eprofits.io._distinct_values import (
    VOID,
    distinct_values_by_column,
    group_columns,
)
from eprofits.io._reading_warnings import Places, ReadingWarning
from eprofits.io._text_column import TextColumn

# Three decimals could be thousands.
_UNMISTAKABLE_DECIMALS = re.compile(r"\.([0-9]{1,2}|[0-9]{4,})\Z")
_MOST_CATEGORIES = 200_000
_UNTRIMMED = r"^[\s\ufeff\u200b]|[\s\ufeff\u200b]$|^$"


@dataclass(frozen=True)
class NumberFormat:
    """What is known of a source's decimal mark, before its cells are looked at."""

    decimal: str | None  # as the user set it
    point_is_usual: bool  # whether such a source writes 1.234 for a decimal


def trim(cells: pl.Expr) -> pl.Expr:
    """Strip spaces and invisible characters, and make null what is left empty."""
    cells = cells.str.strip_chars().str.strip_chars("\ufeff\u200b")
    return pl.when(cells != "").then(cells)


def trim_columns(frame: pl.DataFrame) -> list[pl.Series]:
    """Trim each column of text. Short columns are stacked, so that they share a query."""

    def trimmed_texts() -> Iterator[pl.Series]:
        for group in group_columns(column for column in frame if column.dtype == pl.String):
            stacked = pl.concat(group, rechunk=True).to_frame("text")
            text = stacked.to_series()
            if text.str.contains(_UNTRIMMED).any():  # which is far quicker than trimming
                text = stacked.lazy().select(trim(pl.col("text"))).collect().to_series()
            for index in range(len(group)):
                yield text.slice(index * len(frame), len(frame))

    texts = trimmed_texts()
    return [next(texts) if column.dtype == pl.String else column for column in frame]


def infer_types(
    frame: pl.DataFrame,
    places: Places,
    number_format: NumberFormat,
    warnings: list[ReadingWarning],
    *,
    unused: Collection[str] = (),
    text: Collection[str] = (),
) -> pl.DataFrame:
    """Type every column of text, and add to the ``warnings``, as ``type_columns`` does."""
    columns = type_columns(frame, places, number_format, warnings, unused=unused, text=text)
    by_name = {column.name: column for column in columns}
    return pl.DataFrame([by_name[name] for name in frame.columns])


def type_columns(
    columns: Iterable[pl.Series],
    places: Places,
    number_format: NumberFormat,
    warnings: list[ReadingWarning],
    *,
    unused: Collection[str] = (),
    text: Collection[str] = (),
) -> Iterator[pl.Series]:
    """Give each column as soon as it is typed, so that a long table need not be in memory.

    The ``text`` columns stay as they are written. An ``unused`` one stays text where another would
    be refused, since no model will see it.
    """
    typer = _Typer(places, number_format, unused, text)
    for group in group_columns(columns):
        yield from map(_type_by_values, typer.type_group(group))
    yield from map(_type_by_values, typer.type_undecided())
    warnings.extend([*typer.text_warnings, *typer.number_warnings])


def with_usual_spellings(frame: pl.DataFrame, but: Collection[str | None]) -> pl.DataFrame:
    """Give each category its commonest spelling, in a table whose pieces were typed apart."""
    for cells in frame.select(pl.col(pl.String)):
        if cells.name in but or cells.n_unique() > _MOST_CATEGORIES:
            continue
        (distinct,) = distinct_values_by_column([cells])
        places = Places.consecutive("row", len(cells))
        frame = frame.with_columns(TextColumn(cells, distinct, places, []).to_categories())
    return frame


@dataclass
class _Typer:
    """What the columns of one table have shown so far."""

    places: Places
    number_format: NumberFormat
    unused: Collection[str]
    text: Collection[str]
    marks_in_table: set[str] = field(default_factory=set)
    # Numbers whose decimal mark only another column can show.
    undecided: list[TextColumn] = field(default_factory=list)
    text_warnings: list[ReadingWarning] = field(default_factory=list)
    number_warnings: list[ReadingWarning] = field(default_factory=list)

    def type_group(self, columns: list[pl.Series]) -> Iterator[pl.Series]:
        irregular = []
        for cells in columns:
            typed = self._cast_plainly(cells)
            if typed is None:
                irregular.append(cells)
            else:
                yield typed
        for cells, distinct in zip(irregular, distinct_values_by_column(irregular), strict=True):
            typed = self._read(TextColumn(cells, distinct, self.places, self.text_warnings))
            if typed is not None:
                yield typed

    def type_undecided(self) -> Iterator[pl.Series]:
        return map(self._to_numbers, self.undecided)

    def _cast_plainly(self, cells: pl.Series) -> pl.Series | None:
        """None for a column that no plain cast reads."""
        if cells.dtype != pl.String:
            return cells
        _check_cell_lengths(cells)
        if cells.name in self.text:
            return cells.set(cells.str.contains(VOID).fill_null(False), None)
        integers = _plain_integers(cells)
        if integers is not None or self.number_format.decimal == ",":
            return integers
        decimals = _plain_decimals(cells)
        if decimals is not None:
            self.marks_in_table.add(".")
        return decimals

    def _read(self, column: TextColumn) -> pl.Series | None:
        """None for a column that is left undecided."""
        with self._sparing_unused(column):
            if not column.holds_numbers():
                return column.to_categories()
            column = replace(column, warnings=self.number_warnings)
            marks = column.numbers_by_only_mark()
            self.marks_in_table.update(marks)
            if self.number_format.decimal or marks or not column.ambiguous.any():
                return self._to_numbers(column)
            self.undecided.append(column)
            return None
        return column.cells

    def _to_numbers(self, column: TextColumn) -> pl.Series:
        with self._sparing_unused(column):
            mark = self.number_format.decimal
            if not mark:
                mark = column.decimal_mark(self.marks_in_table, self.number_format.point_is_usual)
            return column.to_numbers(mark)
        return column.cells

    def _sparing_unused(self, column: TextColumn) -> AbstractContextManager[None]:
        return suppress(InputError) if column.name in self.unused else nullcontext()


def _check_cell_lengths(cells: pl.Series) -> None:
    if cells.estimated_size() > _size_limits.CELL_LENGTH.most:
        _size_limits.CELL_LENGTH.check(cells.str.len_chars().fill_null(0).to_numpy().max())


def _plain_integers(cells: pl.Series) -> pl.Series | None:
    """Cast a column of integers at once, if each is written just as a program would write it."""
    integers = cells.cast(pl.Int64, strict=False)
    if integers.null_count() > cells.null_count():
        return None
    return integers if integers.cast(pl.String).equals(cells) else None


def _plain_decimals(cells: pl.Series) -> pl.Series | None:
    """Cast a column of clean decimals at once: it has too many distinct cells to parse fast."""
    decimals = cells.cast(pl.Float64, strict=False)
    if decimals.null_count() > cells.null_count():
        return None
    if not any(map(_UNMISTAKABLE_DECIMALS.search, cells.head(100).drop_nulls().to_list())):
        return None
    if np.count_nonzero(np.isnan(decimals.to_numpy())) > cells.null_count():
        return None
    return decimals


def _type_by_values(column: pl.Series) -> pl.Series:
    """Choose the type from the values alone, so that it does not depend on the source."""
    if not column.dtype.is_temporal() and column.null_count() == len(column):
        return column.cast(pl.Float64)
    if column.dtype == pl.Float64:
        values = column.to_numpy()
        whole = (values == np.floor(values)) & (np.abs(values) < 2**53)
        if np.count_nonzero(whole) == len(column) - column.null_count():
            return column.cast(pl.Int64)
    return column
