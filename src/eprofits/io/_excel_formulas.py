"""A workbook's cells that hold no value: errors, and formulas that nothing has calculated.

Its reader fails on the newer errors and cannot see formulas, so both are turned into text first.
"""

import io
import re
from collections.abc import Iterator
from zipfile import ZIP_DEFLATED, ZipFile

import polars as pl

from eprofits._text import counted
from eprofits.diagnostics import InputError

_MARK = "\ue000uncalculated "  # followed by the cell's address
_ERROR = re.compile(rb"""(\st=["'])e(?=["'][^<>]*>)""")
_FORMULA = re.compile(
    rb"<(?P<ns>\w+:|)c(?P<cell>\s[^<>]*|)(?<!/)>\s*"
    rb"<(?P=ns)f(?P<formula>\s[^<>]*?|)(?:/>|>[^<]*</(?P=ns)f>)\s*"
    rb"(?P<stored><(?P=ns)v\b[^<>]*?(?:/>|>(?P<value>[^<]*)</(?P=ns)v>))?\s*</(?P=ns)c>"
)
_SIGNS = re.compile(rb"""[<:]f[\s>/]|t=["']e["']""")
_REMEDY = "Open the workbook in Excel and save it, which calculates and stores the results."


def sheets(archive: ZipFile) -> list[str]:
    return [name for name in archive.namelist() if "worksheets/" in name and name.endswith(".xml")]


def marked(archive: ZipFile) -> bytes | None:
    """A copy of the workbook with those cells as text, or None if it has none."""
    # A program that cannot calculate asks Excel to do so on opening, and may store 0 meanwhile.
    books = (archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
    pending = any(re.search(rb"""fullCalcOnLoad=["'](1|true)""", each) for each in books)
    changed = [name for name in sheets(archive) if any(map(_SIGNS.search, _chunks(archive, name)))]
    if not changed:
        return None
    with ZipFile(copy := io.BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as new:
        for name in dict.fromkeys(archive.namelist()):
            with new.open(name, "w") as part:
                chunks = _chunks(archive, name)
                part.writelines(_rewritten(archive, name, pending) if name in changed else chunks)
    return copy.getvalue()


def blanked(grid: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Empty the cells of a loaded sheet that were marked as uncalculated, and count them."""
    found = [cells.filter(cells.str.starts_with(_MARK)).str.strip_prefix(_MARK) for cells in grid]
    if not (found := [each for each in found if len(each)]):
        return grid
    places = pl.concat(found)
    if len(ranges := places.filter(places.str.contains(":"))):
        raise InputError(f"The formula that fills {ranges[0]} has no stored result. {_REMEDY}")
    first = ", ".join(filter(None, (each[0] for each in found[:12])))
    notes.append(
        f"Read {counted(len(places), 'formula')} with no stored result as missing"
        f"{f', starting at {first}' * bool(first)}. {_REMEDY}"
    )
    return grid.select(pl.when(~pl.all().str.starts_with(_MARK)).then(pl.all()))


def _chunks(archive: ZipFile, name: str) -> Iterator[bytes]:
    """The part in pieces that end between rows."""
    rest = b""
    with archive.open(name) as content:
        for chunk in iter(lambda: content.read(2**22), b""):
            rows, end, after = (rest + chunk).rpartition(b"row>")
            piece, rest = (rows + end, after) if end else (after, b"")
            yield piece
    yield rest


def _attribute(name: bytes, among: bytes) -> bytes:
    found = re.search(rb"""\s%b=["']([^"']*)""" % name, among)
    return found[1] if found else b""


def _column(formula: re.Match[bytes]) -> bytes:
    return _attribute(b"r", formula["cell"]).rstrip(b"0123456789")


def _rewritten(archive: ZipFile, name: str, pending: bool) -> Iterator[bytes]:
    # A 0 is a result if another formula in its column has one.
    formulas = (each for chunk in _chunks(archive, name) for each in _FORMULA.finditer(chunk))
    calculated = (
        {_column(f) for f in formulas if f["value"] not in (None, b"", b"0")} if pending else None
    )

    def mark(formula: re.Match[bytes]) -> bytes:
        ns, cell, value = formula["ns"], formula["cell"], formula["value"]
        if value == b"0":
            stored = calculated is None or _column(formula) in calculated
        else:  # empty text is a result too
            stored = bool(value or (formula["stored"] and _attribute(b"t", cell) == b"str"))
        if stored:
            return formula[0]
        fills = _attribute(b"t", formula["formula"]) == b"array"
        place = _attribute(b"ref", formula["formula"]) if fills else _attribute(b"r", cell)
        untyped = re.sub(rb"""\st=["']\w*["']""", b"", cell)
        text = _MARK.encode() + place
        return b'<%bc%b t="str"><%bv>%b</%bv></%bc>' % (ns, untyped, ns, text, ns, ns)

    for chunk in _chunks(archive, name):
        yield _ERROR.sub(rb"\1str", _FORMULA.sub(mark, chunk))
