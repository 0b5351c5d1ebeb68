"""Find the header among the rows that people put above a table, and name the columns by it."""

import re
from collections.abc import Sequence
from statistics import median_high

import polars as pl

from eprofits._text import counted, fold, listing
from eprofits.diagnostics import InputError
from eprofits.io import _size_limits
from eprofits.io._distinct_values import distinct_values
from eprofits.io._reading_warnings import BlankRows, Places, ReadingWarning

SAMPLE = 100  # rows or columns, which are enough to show how a table is laid out
# Rows that are not yet split into columns: each has its cells joined by NULs.
JOINED_ROWS = pl.Schema({"line": pl.Int64(), "row": pl.String()})
TOTALS_LABEL = re.compile(r"(grand |sub ?)?(totals?|sum|summe|gesamt|totaal|totale|average|mean)\b")
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_NAMELESS_INDEX = "Unnamed: 0"


def is_saved_index(name: str) -> bool:
    """Whether pandas or Dask gave this name to an index that had none."""
    pattern = rf"{_NAMELESS_INDEX}|__index_level_\d+__|__null_dask_index__"
    return re.fullmatch(pattern, name) is not None


def split_at_header(
    rows: pl.DataFrame, separator: str, noun: str, warnings: list[ReadingWarning]
) -> tuple[list[str], pl.DataFrame, Places]:
    """Turn ``JOINED_ROWS`` into a header, the cells under it, and the places of their rows."""
    filled = rows.filter(pl.col("row").str.contains(r"[^\s\x00]"))
    if filled.is_empty():
        raise InputError(
            "The file is empty.",
            code="empty-file",
            hint="It needs a header and one row for each customer.",
        )
    if len(filled) < len(rows):
        warnings.append(BlankRows.dropped(len(rows) - len(filled)))

    sample = filled["row"].head(SAMPLE)
    _size_limits.COLUMNS.check(max(_widths(sample)))
    top = [row.split("\0") for row in sample]
    header_at = _find_header(top)
    if header_at:
        titles = counted(header_at, "row")
        warnings.append(ReadingWarning("rows-above-header", f"Skipped {titles} above the header."))
    header = top[header_at]
    body = filled[header_at + 1 :]

    widths = _widths(body["row"])
    width = _table_width(header, widths)
    ragged = widths != width
    if ragged.any() and TOTALS_LABEL.match(fold(body["row"][-1])) and widths[-1] < width:
        message = f"Dropped 1 row of totals (line {body['line'][-1]})."
        warnings.append(ReadingWarning("totals-row", message, subject="line"))
        body = body[:-1]
        ragged = ragged[:-1]
    places = Places(noun, body["line"])
    if ragged.any():
        first_ragged = ragged.arg_true()[0]
        raise InputError(
            f"The header has {counted(len(header), 'cell')}, but {places.first(ragged)} has "
            f"{widths[first_ragged]:,} ({counted(int(ragged.sum()), 'such row')} in all).",
            code="ragged-rows",
            hint="Give each row one cell for each column, and put quotes around cells that "
            f"contain {separator!r}.",
        )
    cells = body["row"].str.split_exact("\0", width - 1).struct.unnest()
    padded = header + [""] * width
    return padded[:width], cells, places


def _widths(joined_rows: pl.Series) -> pl.Series:
    return joined_rows.str.count_matches("\0", literal=True) + 1


def _table_width(header: list[str], widths: pl.Series) -> int:
    """Rows may differ from the header by trailing separators, but only if they all do."""
    if widths.is_empty() or len(header) in widths:
        return len(header)
    last_named = max((number for number, name in enumerate(header, 1) if name.strip()), default=1)
    return max(last_named, int(widths[0]))


def _find_header(top: list[list[str]]) -> int:
    """Pick the fullest row before the data: titles and group names fill fewer cells."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in top]
    return max(range(_first_data_row(filled)), key=lambda index: len(filled[index]))


def _first_data_row(filled: list[list[str]]) -> int:
    """The first wide row that has a number and follows another wide row, if there is one."""
    usual_width = median_high(map(len, filled))
    wide = [index for index, row in enumerate(filled) if 2 * len(row) > usual_width] or [0]
    # It is nearly always the second wide row, which spares reading all the other cells.
    if len(wide) > 1 and any(map(_PLAIN_NUMBER.fullmatch, filled[wide[1]])):
        return wide[1]
    distinct = distinct_values(pl.Series([cell for row in filled for cell in row], dtype=pl.String))
    numbers = set(distinct.texts(distinct.number))
    for index in wide[1:]:
        if numbers.intersection(filled[index]):
            return index
    return wide[0] + 1


def name_columns(
    header: Sequence[str], columns: list[pl.Series], places: Places, warnings: list[ReadingWarning]
) -> pl.DataFrame:
    """Give each column its tidied name, and drop those with neither a name nor a value."""
    named: dict[str, pl.Series] = {}
    for number, (written, column) in enumerate(zip(header, columns, strict=True), 1):
        name = " ".join(written.replace("\ufeff", "").split())
        if re.fullmatch(r"(Unnamed: \d+)?", name):
            if column.null_count() == len(column):
                continue
            # Only the first column, a saved index, has a reason to be nameless.
            if number > 1:
                raise InputError(
                    f"Column {number} has no name, but holds {listing(column.drop_nulls()[:1])} "
                    f"({places.first(column.is_not_null())}).",
                    code="nameless-column",
                    hint="Name or remove the column, and check that the row has not shifted.",
                )
            name = _NAMELESS_INDEX
        if re.fullmatch(r"\*|\^.*\$", name):  # Polars would select other columns by it
            raise InputError(
                f"The column name {name!r} would be taken for a pattern that matches several "
                "columns.",
                code="pattern-as-column-name",
                hint="Rename the column.",
            )
        if fold(name) in named:
            raise InputError(
                f"Two columns are named {name!r}.",
                code="duplicate-columns",
                hint="Rename or remove one.",
            )
        named[fold(name)] = column.alias(name)
    if not named:
        raise InputError(
            "The table has no columns of numbers, text or dates.",
            code="no-columns",
            hint="Check the source.",
        )
    if len(named) < len(header):
        dropped = counted(len(header) - len(named), "column")
        warnings.append(
            ReadingWarning("empty-columns", f"Dropped {dropped} with no name and no values.")
        )
    return pl.DataFrame(list(named.values()))
