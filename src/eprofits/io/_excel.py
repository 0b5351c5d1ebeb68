"""The sheet of an Excel workbook that holds the table, as text cells."""

import re
import zipfile
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import IO, Any

import fastexcel
import polars as pl

from eprofits._text import fold, listing
from eprofits.diagnostics import InputError, unknown
from eprofits.io._excel_formulas import blanked, marked, sheets
from eprofits.io._size_limits import within


def _opened(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        if "[Content_Types].xml" not in archive.namelist():
            raise InputError(
                f"{str(path)!r} is a zip file, but no Excel workbook. Unpack it first."
            )
        within("bytes when unpacked", sum(each.file_size for each in archive.infolist()))
        for name in sheets(archive):
            with archive.open(name) as content:
                within("cells in a sheet's range", _range(content))
        return fastexcel.read_excel(marked(archive) or path.read_bytes())


def filled_sheets(path: Path) -> list[str]:
    book = _opened(path)
    loaded = (book.load_sheet(name, header_row=None, dtypes="boolean") for name in book.sheet_names)
    return [sheet.name for sheet in loaded if sheet.height]


def read_sheet(path: Path, sheet: str | None, mark: str, notes: list[str]) -> pl.DataFrame:
    """Return the cells from row 1 down, with numbers written with this decimal mark."""
    book = _opened(path)
    named = {fold(name): name for name in book.sheet_names}
    if sheet is not None and fold(sheet) not in named:
        raise unknown("`sheet=`", sheet, book.sheet_names)

    def load(name: str, kind: Any) -> Any:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)

    name = _fullest(book.sheet_names, load, notes) if sheet is None else named[fold(sheet)]
    text, numbers = (pl.DataFrame(load(name, kind)) for kind in ("string", "float"))
    within("columns", text.width)
    grid = pl.DataFrame([_exact(*pair, mark) for pair in zip(text, numbers, strict=True)])
    return blanked(grid, notes)


def _range(content: IO[bytes]) -> int:
    """At least the cells of the box around a sheet's values, all of which its reader allocates."""
    rows, columns = 0, 26
    for chunk in iter(lambda: content.read(2**22), b""):
        rows = max([rows, *map(int, re.findall(rb'row r="(\d{1,9})"', chunk))])
        for letters in set(re.findall(rb'c r="([A-Z]{2,3})\d+"[^>/]*>', chunk)):
            columns = max(columns, reduce(lambda total, each: 26 * total + each - 64, letters, 0))
    return rows * columns


def _shapes(names: list[str], load: Any) -> Iterator[tuple[int, int, str]]:
    for name in names:
        if (sheet := load(name, "boolean")).visible == "visible":
            yield sheet.height * sheet.width, sheet.width, name


def _fullest(names: list[str], load: Any, notes: list[str]) -> str:
    if len(names) == 1:
        return names[0]
    (size, width, name), *others = sorted(_shapes(names, load), reverse=True)
    if rivals := [each[2] for each in others if 3 * each[0] > size or each[1] == width > 2]:
        raise InputError(
            f"The table could be on the sheets {listing([name, *rivals])}. Name one with `sheet=`."
        )
    if filled := [each[2] for each in others if each[0]]:
        notes.append(
            f"Read the sheet {name!r}, and not {listing(filled)}. To read another sheet, name it "
            "with `sheet=`."
        )
    return name


def _exact(text: pl.Series, numbers: pl.Series, mark: str) -> pl.Series:
    """The reader writes a number to nine decimals, and a date with a time of day."""
    cell, number = pl.col("text"), pl.col("number")
    whole = number.cast(pl.String)
    rounded = (number != number.round()) & (
        (cell.cast(pl.Float64, strict=False) - number).abs() < 1e-9
    )
    # No thousands are written as 1.2340, so the added zero settles the mark.
    unmistakable = whole.str.replace(r"(\.\d{3})$", "${1}0").str.replace(".", mark, literal=True)
    exact = pl.when(rounded).then(unmistakable).otherwise(cell.str.strip_suffix(" 00:00:00"))
    both = pl.DataFrame({"text": text.cast(pl.String), "number": numbers.cast(pl.Float64)})
    return both.select(exact.alias(text.name)).to_series()
