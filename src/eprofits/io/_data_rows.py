"""Drop the rows under a header that hold no data: gaps, repeated headers, units and totals."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Protocol, Self, TypeVar

import numpy as np
import polars as pl

from eprofits._text import counted, fold
from eprofits.diagnostics import InputError
from eprofits.io._distinct_values import MISSING, DistinctValues, distinct_values_by_column
from eprofits.io._header_row import SAMPLE, TOTALS_LABEL, is_saved_index
from eprofits.io._reading_warnings import Places, ReadingWarning


class Cells(Protocol):
    """What is asked of a frame here. A table on disk can answer it with one column in memory."""

    @property
    def columns(self) -> Sequence[str]: ...

    def __len__(self) -> int: ...

    def get_column(self, name: str, /) -> pl.Series: ...

    def head(self, rows: int, /) -> pl.DataFrame: ...

    def tail(self, rows: int, /) -> pl.DataFrame: ...

    def filter(self, kept: pl.Series, /) -> Self: ...


_Cells = TypeVar("_Cells", bound=Cells)


def keep_data_rows(
    frame: _Cells,
    places: Places,
    warnings: list[ReadingWarning],
    *,
    starts_table: bool,
    ends_table: bool,
) -> tuple[_Cells, Places, dict[str, str]]:
    """Return the rows of data, their places, and each column's unit if a row gave those."""

    def drop(rows: pl.Series, code: str, description: str) -> None:
        nonlocal frame, places
        count = int(rows.sum())
        if not count:
            return
        where = places.first(rows) if count == 1 else f"first at {places.first(rows)}"
        message = f"Dropped {counted(count, 'row')} {description} ({where})."
        warnings.append(ReadingWarning(code, message, subject=places.noun))
        frame = frame.filter(~rows)
        places = places.filter(~rows)

    drop(_rows_where_all(frame, _is_missing), "empty-rows", "with no values")
    drop(_rows_where_all(frame, _is_column_name), "repeated-header", "repeating the header")
    units = {}
    if starts_table and len(frame) > 1 and _starts_with_units(frame.head(SAMPLE)):
        first_row = frame.head(1).row(0, named=True)
        units = {name: str(cell or "") for name, cell in first_row.items()}
        drop(places.numbers == places.numbers[0], "units-row", "of units or descriptions")
    while ends_table and len(frame) > 1 and _ends_with_totals(frame, warnings, starts_table):
        drop(places.numbers == places.numbers[-1], "totals-row", "of totals")
    if len(frame) == 0:
        raise InputError(
            "The table has a header but no rows.",
            code="no-rows",
            hint="Add one row for each customer.",
        )
    return frame, places, units


def _rows_where_all(frame: Cells, test: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Mark the rows whose cells all pass a test. The first column or two rule most rows out."""
    rows = pl.repeat(True, len(frame), eager=True)
    for name in frame.columns:
        if not rows.any():
            break
        if is_saved_index(name):
            continue
        column = frame.get_column(name)
        if column.dtype.is_numeric():  # a stored number is neither a gap nor a header
            rows &= column.is_null()
        if rows.any():
            rows &= test(column.cast(pl.String))
    return rows


def _is_missing(cells: pl.Series) -> pl.Series:
    return cells.str.contains(MISSING).fill_null(True)


def _is_column_name(cells: pl.Series) -> pl.Series:
    spaced = r"\s+".join(map(pl.escape_regex, cells.name.split(" ")))
    return cells.str.contains(f"(?i)^{spaced}$").fill_null(False)


def _as_text(column: pl.Series) -> pl.Series:
    return column if column.dtype == pl.String else column.cast(pl.String)


def _read_row(row: Sequence[pl.Series]) -> Iterator[DistinctValues]:
    """Read each cell of one row. The first few nearly always settle a question on their own."""
    yield from distinct_values_by_column(row[:SAMPLE])
    yield from distinct_values_by_column(row[SAMPLE:])


def _starts_with_units(first_rows: pl.DataFrame) -> bool:
    """Tell whether the first row has words over numbers, and nothing that a row of data would."""
    columns = [_as_text(column) for column in first_rows]
    first_row = _read_row([column.head(1) for column in columns])
    under_words = []
    for column, cell in zip(columns, first_row, strict=True):
        if cell.number.any():
            return False
        if cell.word.any():
            under_words.append(column)
    over_numbers = False
    later_rows = distinct_values_by_column(column.slice(1) for column in under_words)
    for column, below in zip(under_words, later_rows, strict=True):
        if column[0] in below.text.to_list():
            return False
        if below.number.sum() > below.word.sum():
            over_numbers = True
    return over_numbers


def _ends_with_totals(frame: Cells, warnings: list[ReadingWarning], whole: bool) -> bool:
    """Tell whether the last row has two of three signs of totals: a label, gaps, sums.

    Unless the rows are the ``whole`` table, their sums say nothing.
    """
    last_row: dict[str, DistinctValues] = {}
    word = None
    cells = _read_row([_as_text(column) for column in frame.tail(1)])
    for name, cell in zip(frame.columns, cells, strict=True):
        last_row[name] = cell
        if cell.word.any():
            if word is not None:
                return False
            word = cell.text[0]
    is_labelled = word is not None
    if is_labelled and not TOTALS_LABEL.match(fold(word)):
        return False

    def above(name: str) -> pl.Series:
        return frame.get_column(name)[:-1]

    empty_cells = [name for name, cell in last_row.items() if cell.text.is_empty()]
    gaps = [name for name in empty_cells if 2 * above(name).null_count() < len(frame) - 1]
    if not is_labelled and not gaps:
        return False

    is_only_label = is_labelled and TOTALS_LABEL.fullmatch(fold(word).rstrip(": "))
    if is_only_label:
        # A customer can be called Total and lack a number, but hardly lack all other text too.
        first_rows = frame.head(min(SAMPLE, len(frame) - 1))
        above_gaps = distinct_values_by_column(_as_text(first_rows[name]) for name in gaps)
        if any(column.word.any() for column in above_gaps):
            return True
        text_columns = (column for column in map(above, last_row) if column.dtype == pl.String)
        if not whole and not any((column == word).any() for column in text_columns):
            raise InputError(
                f"The last row, {word!r}, is named like a row of totals. The table is read in "
                "batches, so its sums cannot be checked.",
                code="unverifiable-totals-row",
                hint="Remove that row, or rename it if it is a customer.",
            )

    if _holds_for_most_numbers(partial(_is_sum_of, means_too=is_labelled), last_row, above):
        return True
    if is_only_label and _holds_for_most_numbers(_exceeds_all, last_row, above):
        raise InputError(
            f"The last row, {word!r}, looks like a row of totals, but its numbers are not the sums "
            "of the other rows. Some rows may be missing from the export.",
            code="totals-do-not-add-up",
            hint="Export all the rows again, or remove that row, or rename it if it is a customer.",
        )
    if is_labelled:
        warnings.append(
            ReadingWarning(
                "row-named-like-totals",
                f"Kept 1 last row, {word!r}, as a customer. It is named like a row of totals, but "
                "its numbers are not the totals of the other rows.",
                "Remove it if it is not a customer.",
                subject=str(word),
            )
        )
    return False


def _holds_for_most_numbers(
    test: Callable[[DistinctValues, DistinctValues], bool],
    row: dict[str, DistinctValues],
    above: Callable[[str], pl.Series],
) -> bool:
    """The test gets each number of the row, and the column above it."""
    numeric = [name for name, cell in row.items() if cell.number.any()]
    columns = distinct_values_by_column(_as_text(above(name)) for name in numeric)
    passed = sum(test(row[name], column) for name, column in zip(numeric, columns, strict=True))
    return 2 * passed > len(numeric)


def _exceeds_all(cell: DistinctValues, column: DistinctValues) -> bool:
    """With either decimal mark."""
    return any((cell.values[mark] > column.values[mark][column.number]).all() for mark in ".,")


def _is_sum_of(cell: DistinctValues, column: DistinctValues, means_too: bool) -> bool:
    """With either decimal mark."""
    counts = column.count[column.number]
    for mark in ".,":
        number = cell.values[mark][0]
        values = column.values[mark][column.number]
        if number == 0 or len(values) < 2 or number in values:
            continue
        with np.errstate(all="ignore"):
            total = (values * counts)[~np.isnan(values)].sum()
        if math.isclose(number, total, rel_tol=1e-3):
            return True
        if means_too and math.isclose(number, total / counts.sum(), rel_tol=1e-3):
            return True
    return False
