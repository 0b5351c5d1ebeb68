"""The reader of Excel workbooks: it finds the sheet that holds the table, and reads it as text."""

import os
import re
import zipfile
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import fastexcel
import polars as pl

from eprofits._text import fold, listing
from eprofits.diagnostics import InputError, unknown
from eprofits.io import _size_limits
from eprofits.io._excel_formulas import (
    blank_uncalculated,
    mark_valueless_cells,
    sheet_parts,
    uncalculated_rows,
)
from eprofits.io._header_row import JOINED_ROWS, split_at_header
from eprofits.io._paths import local_path
from eprofits.io._reader import Reader, refusing_damaged_file
from eprofits.io._reading_warnings import ReadingWarning
from eprofits.io._tables import RawTable
from eprofits.io._type_inference import NumberFormat


@dataclass(frozen=True)
class ExcelReader(Reader):
    path: str | os.PathLike[str]
    sheet: str | None
    decimal: str | None

    def read(self) -> RawTable:
        sheet_warnings: list[ReadingWarning] = []
        with self.refusing_damage():
            book = _open_workbook(local_path(self.path))
            name = _choose_sheet(book, self.sheet, sheet_warnings)
            grid = _read_as_text(book, name, self.decimal or ".")
            del book  # which holds the file's bytes
            uncalculated = uncalculated_rows(grid)
            grid = blank_uncalculated(grid, sheet_warnings)
        warnings = list(sheet_warnings)
        header, cells, places = split_at_header(_join_rows(grid), "", "row", warnings)
        return RawTable(
            header=header,
            frame=cells,
            places=places,
            number_format=NumberFormat(self.decimal, point_is_usual=False),
            from_file=True,
            warnings=tuple(warnings),
            sheet_warnings=tuple(sheet_warnings),
            uncalculated=dict(zip(header, uncalculated, strict=False)),
        )

    def sheet_names(self) -> list[str]:
        """Those that are not empty."""
        with self.refusing_damage():
            book = _open_workbook(local_path(self.path))
            return [
                name
                for name in book.sheet_names
                if book.load_sheet(name, header_row=None, dtypes="boolean").height
            ]

    def refusing_damage(self) -> AbstractContextManager[None]:
        return refusing_damaged_file(self.path, "Excel workbook")


def _open_workbook(path: Path) -> fastexcel.ExcelReader:
    with zipfile.ZipFile(path) as archive:
        if "[Content_Types].xml" not in archive.namelist():
            raise InputError(
                f"{str(path)!r} is a zip file, but no Excel workbook.",
                code="zip-file",
                hint="Unpack it first.",
            )
        _size_limits.UNPACKED_BYTES.check(sum(part.file_size for part in archive.infolist()))
        for name in sheet_parts(archive):
            with archive.open(name) as content:
                _size_limits.SHEET_CELLS.check(_cells_in_range(content))
        return fastexcel.read_excel(mark_valueless_cells(archive) or path.read_bytes())


def _cells_in_range(content: IO[bytes]) -> int:
    """At least the cells of the box around a sheet's values, all of which fastexcel allocates."""
    rows = 0
    columns = 26  # so that only columns of two or three letters need be looked for
    for chunk in iter(lambda: content.read(2**22), b""):
        rows = max([rows, *map(int, re.findall(rb'row r="(\d{1,9})"', chunk))])
        for letters in set(re.findall(rb'c r="([A-Z]{2,3})\d+"[^>/]*>', chunk)):
            columns = max(columns, _column_number(letters))
    return rows * columns


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _load_sheet(book: fastexcel.ExcelReader, name: str, dtype: Any) -> fastexcel.ExcelSheet:
    """From row 1 down, with every cell read as one type."""
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


class _SheetShape(NamedTuple):
    cells: int
    width: int
    name: str

    def rivals(self, fullest: "_SheetShape") -> bool:
        return 3 * self.cells > fullest.cells or self.width == fullest.width > 2


def _choose_sheet(
    book: fastexcel.ExcelReader, wanted: str | None, warnings: list[ReadingWarning]
) -> str:
    """The sheet that the user named, or else the visible one that is by far the fullest."""
    if wanted is not None:
        names = {fold(name): name for name in book.sheet_names}
        if fold(wanted) not in names:
            raise unknown("`sheet=`", wanted, book.sheet_names)
        return names[fold(wanted)]
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]

    shapes = []
    for name in book.sheet_names:
        sheet = _load_sheet(book, name, "boolean")
        if sheet.visible == "visible":
            shapes.append(_SheetShape(sheet.height * sheet.width, sheet.width, name))
    fullest, *others = sorted(shapes, reverse=True)
    rivals = [shape.name for shape in others if shape.rivals(fullest)]
    if rivals:
        raise InputError(
            f"The table could be on the sheets {listing([fullest.name, *rivals])}.",
            code="ambiguous-sheet",
            hint="Name one with `sheet=`.",
        )
    skipped = [shape.name for shape in others if shape.cells]
    if skipped:
        warnings.append(
            ReadingWarning(
                "skipped-sheets",
                f"Read the sheet {fullest.name!r}, and not {listing(skipped)}.",
                "To read another sheet, name it with `sheet=`.",
            )
        )
    return fullest.name


def _read_as_text(book: fastexcel.ExcelReader, name: str, mark: str) -> pl.DataFrame:
    """The sheet's cells, with numbers written with this decimal mark."""
    texts = pl.DataFrame(_load_sheet(book, name, "string"))
    numbers = pl.DataFrame(_load_sheet(book, name, "float"))
    _size_limits.COLUMNS.check(texts.width)
    return pl.DataFrame(
        [_exact_text(text, number, mark) for text, number in zip(texts, numbers, strict=True)]
    )


def _exact_text(text: pl.Series, numbers: pl.Series, mark: str) -> pl.Series:
    """fastexcel writes a number to nine decimals, and a date with a time of day."""
    cell = pl.col("text")
    number = pl.col("number")
    is_fraction = number != number.round()
    is_that_number = (cell.cast(pl.Float64, strict=False) - number).abs() < 1e-9
    # No thousands are written as 1.2340, so the added zero settles the mark.
    unmistakable = number.cast(pl.String).str.replace(r"(\.\d{3})$", "${1}0")
    exact = (
        pl.when(is_fraction & is_that_number)
        .then(unmistakable.str.replace(".", mark, literal=True))
        .otherwise(cell.str.strip_suffix(" 00:00:00"))
    )
    both = pl.DataFrame({"text": text.cast(pl.String), "number": numbers.cast(pl.Float64)})
    return both.select(exact.alias(text.name)).to_series()


def _join_rows(grid: pl.DataFrame) -> pl.DataFrame:
    if not grid.width:
        return pl.DataFrame(schema=JOINED_ROWS)
    cells = pl.all().fill_null("").str.replace_all("\0", "", literal=True)
    return grid.select(row=pl.concat_str(cells, separator="\0")).with_row_index("line", 1)
