"""Find the header and the records among the rows that people put around them."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from statistics import median_high
from typing import Any

import numpy as np
import polars as pl

from eprofits._text import counted, fold, listing
from eprofits.diagnostics import InputError
from eprofits.io._distinct_values import MISSING, Levels, all_readings, in_batches, readings
from eprofits.io._size_limits import within
from eprofits.io._type_inference import Places, trimmed

_SUMMARY = re.compile(r"(grand |sub ?)?(totals?|sum|summe|gesamt|totaal|totale|average|mean)\b")
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
SAMPLE = 100
_INDEX = "Unnamed: 0"
RECORD: Any = {"line": pl.Int64, "row": pl.String}


def is_saved_index(name: str) -> bool:
    """Whether pandas or Dask gave this name to an index that had none."""
    return re.fullmatch(rf"{_INDEX}|__index_level_\d+__|__null_dask_index__", name) is not None


def from_sheet(grid: pl.DataFrame, notes: list[str]) -> tuple[list[str], pl.DataFrame, Places]:
    cells = pl.all().fill_null("").str.replace_all("\0", "", literal=True)
    rows = grid.select(row=pl.concat_str(cells, separator="\0")) if grid.width else grid
    rows = rows.with_row_index("line", 1) if grid.width else pl.DataFrame(schema=RECORD)
    return under_header(rows, "", "row", notes)


def under_header(
    rows: pl.DataFrame, separator: str, noun: str, notes: list[str]
) -> tuple[list[str], pl.DataFrame, Places]:
    filled = rows.filter(pl.col("row").str.contains(r"[^\s\x00]"))
    if filled.is_empty():
        raise InputError("The file is empty. It needs a header and one row for each customer.")
    if empty := len(rows) - len(filled):
        notes.append(f"Dropped {counted(empty, 'row')} with no values.")
    within("columns", max(filled["row"].head(SAMPLE).str.count_matches("\0", literal=True)) + 1)
    top = [row.split("\0") for row in filled["row"].head(SAMPLE)]
    start = _header_row(top)
    if start:
        notes.append(f"Skipped {counted(start, 'row')} above the header.")
    header, body = top[start], filled[start + 1 :]
    widths = body["row"].str.count_matches("\0", literal=True) + 1
    named = max(at + 1 for at, name in enumerate(header) if name.strip() or not at)
    # Rows may differ from the header by trailing separators, but only if they all do.
    width = len(header) if len(header) in widths or body.is_empty() else max(named, widths[0])
    ragged = widths != width
    if ragged.any() and _SUMMARY.match(fold(body["row"][-1])) and widths[-1] < width:
        notes.append(f"Dropped 1 row of totals (line {body['line'][-1]}).")
        body, ragged = body[:-1], ragged[:-1]
    places = Places(noun, body["line"])
    if ragged.any():
        at = ragged.arg_true()[0]
        raise InputError(
            f"The header has {counted(len(header), 'cell')}, but {places.first(ragged)} has "
            f"{widths[at]:,} ({counted(int(ragged.sum()), 'such row')} in all). Give each row one "
            f"cell for each column, and put quotes around cells that contain {separator!r}."
        )
    cells = body["row"].str.split_exact("\0", width - 1).struct.unnest()
    return (header + [""] * width)[:width], cells, places


def _header_row(top: list[list[str]]) -> int:
    """Pick the fullest row before the data: titles and group names fill fewer cells."""
    filled = [list(filter(None, map(str.strip, row))) for row in top]
    usual = median_high(map(len, filled))
    wide = [at for at, row in enumerate(filled) if 2 * len(row) > usual] or [0]
    if len(wide) > 1 and any(map(_PLAIN_NUMBER.fullmatch, filled[wide[1]])):
        data = wide[1]  # as it nearly always is, which spares reading all the other cells
    else:
        levels = readings(pl.Series([cell for row in filled for cell in row], dtype=pl.String))
        numbers = set(levels.texts(levels.number))
        data = next((at for at in wide[1:] if numbers.intersection(filled[at])), wide[0] + 1)
    return max(range(data), key=lambda at: len(filled[at]))


def records(
    header: Sequence[str],
    cells: pl.DataFrame,
    places: Places,
    notes: list[str],
    ends: tuple[bool, bool] = (True, True),
) -> tuple[pl.DataFrame, Places, dict[str, str]]:
    """Name the columns, and drop what describes no customer. Also return any row of units.

    ``ends`` says whether these rows start the table, and whether they end it.
    """
    frame = _named(header, _trimmed(cells), places, notes)

    def drop(rows: pl.Series, what: str) -> None:
        nonlocal frame, places
        if rows.any():
            count = int(rows.sum())
            where = ("first at " if count > 1 else "") + places.first(rows)
            notes.append(f"Dropped {counted(count, 'row')} {what} ({where}).")
            frame, places = frame.filter(~rows), Places(places.noun, places.numbers.filter(~rows))

    drop(
        _rows_of(frame, lambda cells: cells.str.contains(MISSING).fill_null(True)), "with no values"
    )
    drop(_rows_of(frame, _is_own_name), "repeating the header")
    units = {}
    if ends[0] and len(frame) > 1 and _describes_columns(frame):
        units = {name: str(cell or "") for name, cell in frame.row(0, named=True).items()}
        drop(places.numbers == places.numbers[0], "of units or descriptions")
    while ends[1] and len(frame) > 1 and _sums_up(frame, notes, ends[0]):
        drop(places.numbers == places.numbers[-1], "of totals")
    if frame.is_empty():
        raise InputError("The table has a header but no rows. Add one row for each customer.")
    return frame, places, units


def _trimmed(cells: pl.DataFrame) -> list[pl.Series]:
    def each_trimmed() -> Iterator[pl.Series]:
        for batch in in_batches(each for each in cells if each.dtype == pl.String):
            stacked = pl.concat(batch, rechunk=True).to_frame("text")
            text = stacked.lazy().select(trimmed(pl.col("text"))).collect().to_series()
            yield from (text.slice(at * len(cells), len(cells)) for at in range(len(batch)))

    texts = each_trimmed()
    return [next(texts) if each.dtype == pl.String else each for each in cells]


def _named(
    header: Sequence[str], cells: list[pl.Series], places: Places, notes: list[str]
) -> pl.DataFrame:
    columns: dict[str, pl.Series] = {}
    for at, (written, column) in enumerate(zip(header, cells, strict=True)):
        name = " ".join(written.replace("\ufeff", "").split())
        if re.fullmatch(r"(Unnamed: \d+)?", name):
            if column.null_count() == len(column):
                continue
            # Only the first column, a saved index, has a reason to be nameless.
            if at:
                raise InputError(
                    f"Column {at + 1} has no name, but holds {listing(column.drop_nulls()[:1])} "
                    f"({places.first(column.is_not_null())}). Name or remove the column, and "
                    "check that the row has not shifted."
                )
            name = _INDEX
        if re.fullmatch(r"\*|\^.*\$", name):  # Polars would select other columns by it
            raise InputError(
                f"The column name {name!r} would be taken for a pattern that matches several "
                "columns. Rename the column."
            )
        if fold(name) in columns:
            raise InputError(f"Two columns are named {name!r}. Rename or remove one.")
        columns[fold(name)] = column.alias(name)
    if not columns:
        raise InputError("The table has no columns of numbers, text or dates. Check the source.")
    if dropped := len(header) - len(columns):
        notes.append(f"Dropped {counted(dropped, 'column')} with no name and no values.")
    return pl.DataFrame(list(columns.values()))


def _rows_of(frame: pl.DataFrame, test: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Mark the rows whose cells all pass a test. The first column or two rule most rows out."""
    rows = pl.repeat(True, len(frame), eager=True)
    for column in frame:
        if not rows.any():
            break
        if is_saved_index(column.name):
            continue
        if column.dtype.is_numeric():  # a stored number is neither a gap nor a header
            rows &= column.is_null()
        if rows.any():
            rows &= test(column.cast(pl.String))
    return rows


def _is_own_name(cells: pl.Series) -> pl.Series:
    return cells.str.replace_all(r"\s+", " ").str.to_lowercase().eq_missing(cells.name.lower())


def _describes_columns(frame: pl.DataFrame) -> bool:
    """Tell whether the first row has words over numbers, and nothing that a customer would."""
    columns = [_as_text(column) for column in frame.head(SAMPLE)]
    firsts: list[Levels] = []
    for some in columns[:SAMPLE], columns[SAMPLE:]:  # the first few nearly always settle it
        firsts += all_readings(column.head(1) for column in some)
        if any(first.number.any() for first in firsts):
            return False
    worded = [column for column, first in zip(columns, firsts, strict=True) if first.word.any()]
    over_numbers = False
    for column, rest in zip(worded, all_readings(each.slice(1) for each in worded), strict=True):
        if column[0] in rest.text.to_list():
            return False
        over_numbers |= bool(rest.number.sum() > rest.word.sum())
    return over_numbers


def _as_text(column: pl.Series) -> pl.Series:
    return column if column.dtype == pl.String else column.cast(pl.String)


def _sums_up(frame: pl.DataFrame, notes: list[str], whole: bool) -> bool:
    """Tell whether the last row has two of three signs of totals: a label, gaps, sums.

    Unless the rows are the ``whole`` table, their sums say nothing.
    """
    above = frame[:-1]
    cells: dict[str, Levels] = {}
    last = [_as_text(column) for column in frame[-1:]]
    for some in last[:SAMPLE], last[SAMPLE:]:
        cells.update(zip((each.name for each in some), all_readings(some), strict=True))
        words = [cell.text[0] for cell in cells.values() if cell.word.any()]
        if len(words) > 1:
            return False
    label = _SUMMARY.match(fold(words[0])) if words else None
    gaps = [c for c in above if cells[c.name].text.is_empty() and 2 * c.null_count() < len(c)]
    if not label and (words or not gaps):
        return False
    # A customer can be called Total and lack a number, but hardly lack all other text too.
    bare = label and _SUMMARY.fullmatch(label.string.rstrip(": "))
    tops = all_readings(_as_text(gap.head(SAMPLE)) for gap in gaps)
    if bare and any(top.word.any() for top in tops):
        return True
    if bare and not whole and not any((e == words[0]).any() for e in above if e.dtype == pl.String):
        raise InputError(
            f"The last row, {words[0]!r}, is named like a row of totals. The table is read in "
            "batches, so its sums cannot be checked. Remove that row, or rename it if it is a "
            "customer."
        )
    numbers = {name: cell for name, cell in cells.items() if cell.number.any()}
    columns = all_readings(_as_text(above[name]) for name in numbers)
    sums = sum(
        _is_summary(*pair, bool(label)) for pair in zip(numbers.values(), columns, strict=True)
    )
    if label and 2 * sums <= len(numbers):
        notes.append(
            f"Kept 1 last row, {words[0]!r}, as a customer. It is named like a row of totals, but "
            "its numbers are not the totals of the other rows. Remove it if it is not a customer."
        )
    return 2 * sums > len(numbers)


def _is_summary(cell: Levels, column: Levels, labelled: bool) -> bool:
    counts = column.count[column.number]
    for mark in ".,":
        given, values = cell.values[mark][0], column.values[mark][column.number]
        if given and len(values) > 1 and given not in values:
            with np.errstate(all="ignore"):
                total = (values * counts)[~np.isnan(values)].sum()
            fits = [total, total / counts.sum()] if labelled else [total]
            if any(math.isclose(given, fit, rel_tol=1e-3) for fit in fits):
                return True
    return False
