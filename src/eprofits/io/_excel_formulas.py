"""A workbook's cells that hold no value: errors, and formulas that nothing has calculated.

fastexcel fails on the newer errors and cannot see formulas. So ``mark_valueless_cells`` turns both
into text in the workbook's XML, and ``blank_uncalculated`` finds the formulas in the loaded sheet.
"""

import io
import re
from collections.abc import Iterator
from zipfile import ZIP_DEFLATED, ZipFile

import polars as pl

from eprofits._text import counted
from eprofits.diagnostics import InputError
from eprofits.io._reading_warnings import ReadingWarning

_MARK = "\ue000uncalculated "  # followed by the cell's address
_ERROR_TYPE = re.compile(rb"""(\st=["'])e(?=["'][^<>]*>)""")
_FORMULA_CELL = re.compile(
    rb"<(?P<ns>\w+:|)c(?P<cell>\s[^<>]*|)(?<!/)>\s*"
    rb"<(?P=ns)f(?P<formula>\s[^<>]*?|)(?:/>|>[^<]*</(?P=ns)f>)\s*"
    rb"(?P<stored><(?P=ns)v\b[^<>]*?(?:/>|>(?P<value>[^<]*)</(?P=ns)v>))?\s*</(?P=ns)c>"
)
_FORMULA_OR_ERROR = re.compile(rb"""[<:]f[\s>/]|t=["']e["']""")
_CALCULATE_ON_LOAD = re.compile(rb"""fullCalcOnLoad=["'](1|true)""")
_REMEDY = "Open the workbook in Excel and save it, which calculates and stores the results."


def sheet_parts(archive: ZipFile) -> list[str]:
    """The names of the archive's files that hold a sheet."""
    return [name for name in archive.namelist() if "worksheets/" in name and name.endswith(".xml")]


def mark_valueless_cells(archive: ZipFile) -> bytes | None:
    """A copy of the workbook with those cells as text, or None if it has none."""
    # A program that cannot calculate asks Excel to do so on opening, and may store 0 meanwhile.
    books = (archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
    zeros_are_doubtful = any(map(_CALCULATE_ON_LOAD.search, books))
    affected = [
        name
        for name in sheet_parts(archive)
        if any(map(_FORMULA_OR_ERROR.search, _chunks(archive, name)))
    ]
    if not affected:
        return None
    content = io.BytesIO()
    with ZipFile(content, "w", ZIP_DEFLATED, compresslevel=1) as copy:
        for name in dict.fromkeys(archive.namelist()):
            with copy.open(name, "w") as part:
                if name in affected:
                    part.writelines(_mark_sheet(archive, name, zeros_are_doubtful))
                else:
                    part.writelines(_chunks(archive, name))
    return content.getvalue()


def uncalculated_rows(grid: pl.DataFrame) -> list[pl.Series]:
    """For each column of a loaded sheet, the numbers of the rows that were marked."""
    return [cells.str.starts_with(_MARK).arg_true() + 1 for cells in grid]


def uncalculated_error(column: str, row: int) -> InputError:
    return InputError(
        f"Column {column!r} has formulas with no stored result, starting in row {row}.",
        code="uncalculated-formulas",
        hint=(_REMEDY, "To leave the column out, name it with `drop=`."),
    )


def blank_uncalculated(grid: pl.DataFrame, warnings: list[ReadingWarning]) -> pl.DataFrame:
    """Empty the cells of a loaded sheet that were marked as uncalculated, and count them."""
    addresses_by_column = []
    for cells in grid:
        marked = cells.filter(cells.str.starts_with(_MARK))
        if len(marked):
            addresses_by_column.append(marked.str.strip_prefix(_MARK))
    if not addresses_by_column:
        return grid
    addresses = pl.concat(addresses_by_column)
    ranges = addresses.filter(addresses.str.contains(":"))
    if len(ranges):
        raise InputError(
            f"The formula that fills {ranges[0]} has no stored result.",
            code="uncalculated-formulas",
            hint=_REMEDY,
        )
    message = f"Read {counted(len(addresses), 'formula')} with no stored result as missing"
    # A cell need not state its address.
    firsts = [column[0] for column in addresses_by_column[:12] if column[0]]
    if firsts:
        message += f", starting at {', '.join(firsts)}"
    warnings.append(ReadingWarning("uncalculated-formulas", f"{message}.", _REMEDY))
    return grid.select(pl.when(~pl.all().str.starts_with(_MARK)).then(pl.all()))


def _chunks(archive: ZipFile, name: str) -> Iterator[bytes]:
    """A file of the archive, in pieces that end between rows."""
    rest = b""
    with archive.open(name) as content:
        for chunk in iter(lambda: content.read(2**22), b""):
            rows, end_tag, after = (rest + chunk).rpartition(b"row>")
            if end_tag:
                yield rows + end_tag
                rest = after
            else:
                yield after
                rest = b""
    yield rest


def _mark_sheet(archive: ZipFile, name: str, zeros_are_doubtful: bool) -> Iterator[bytes]:
    # A doubtful 0 is a result if another formula in its column has one.
    calculated_columns = set()
    if zeros_are_doubtful:
        for chunk in _chunks(archive, name):
            for formula in _FORMULA_CELL.finditer(chunk):
                if formula["value"] not in (None, b"", b"0"):
                    calculated_columns.add(_column_letters(formula))

    def has_result(formula: re.Match[bytes]) -> bool:
        if formula["value"] == b"0":
            return not zeros_are_doubtful or _column_letters(formula) in calculated_columns
        if formula["value"]:
            return True
        # Empty text is a result too.
        return bool(formula["stored"]) and _attribute(b"t", formula["cell"]) == b"str"

    def rewrite(formula: re.Match[bytes]) -> bytes:
        return formula[0] if has_result(formula) else _marked_cell(formula)

    for chunk in _chunks(archive, name):
        yield _ERROR_TYPE.sub(rb"\1str", _FORMULA_CELL.sub(rewrite, chunk))


def _marked_cell(formula: re.Match[bytes]) -> bytes:
    """The XML of a text cell that holds the mark, and the address of what the formula fills."""
    if _attribute(b"t", formula["formula"]) == b"array":
        address = _attribute(b"ref", formula["formula"])
    else:
        address = _attribute(b"r", formula["cell"])
    return b'<%(ns)bc%(attributes)b t="str"><%(ns)bv>%(text)b</%(ns)bv></%(ns)bc>' % {
        b"ns": formula["ns"],
        b"attributes": re.sub(rb"""\st=["']\w*["']""", b"", formula["cell"]),
        b"text": _MARK.encode() + address,
    }


def _attribute(name: bytes, attributes: bytes) -> bytes:
    match = re.search(rb"""\s%b=["']([^"']*)""" % name, attributes)
    return match[1] if match else b""


def _column_letters(formula: re.Match[bytes]) -> bytes:
    return _attribute(b"r", formula["cell"]).rstrip(b"0123456789")
