"""The one path by which a file, a database or a data frame becomes a typed table."""

import gzip
import io
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from eprofits._arrays import Indices
from eprofits._text import fold
from eprofits.diagnostics import InputError
from eprofits.io._csv import split
from eprofits.io._data_frames import from_frame, with_uuids
from eprofits.io._excel import filled_sheets, read_sheet
from eprofits.io._header_row import from_sheet, records
from eprofits.io._lazy_frames import lazy
from eprofits.io._parquet import is_parquet, scan_parquet
from eprofits.io._paths import local
from eprofits.io._size_limits import most, within
from eprofits.io._type_inference import Places, typed
from eprofits.io.database._sql_source import SqlSource, narrowed, selected

# A smaller file is read whole, which also cleans its text and finds its duplicates.
STREAMED_ROWS, STREAMED_CELLS = 1_000_000, 20_000_000
_ENCODING = "Name its encoding with `encoding=`, such as cp1252 or utf-16, or save it as UTF-8 CSV."


@dataclass(frozen=True)
class Table:
    """Columns of numbers, text, dates or times, with null for missing, and what was changed."""

    frame: pl.DataFrame
    notes: tuple[str, ...]
    positions: Indices  # of each row in the frame that was passed, or among a file's records
    size: int  # of that frame or file
    units: dict[str, str]  # by column, from a row under the header
    chosen: list[str]  # how a sheet was picked and read, which may be why a column is missing


@dataclass(frozen=True)
class RawTable:
    """A source's header and cells, before any row is dropped or any text is typed."""

    header: list[str]
    frame: pl.DataFrame
    places: Places
    points: bool  # whether the source reads 1.234 as a decimal
    notes: list[str]
    from_file: bool
    decimal: str | None
    chosen: list[str]
    ends: tuple[bool, bool] = (True, True)  # whether it has the source's first row, and its last

    def table(self, *, unused: Collection[str] = (), text: Collection[str] = ()) -> Table:
        """``unused`` columns are never refused, and ``text`` ones stay as they are written."""
        notes = list(self.notes)
        frame, places, units = records(self.header, self.frame, self.places, notes, self.ends)
        kept = {name for name in frame.columns if fold(name) in set(map(fold, text))}
        frame = typed(frame, places, self.decimal, self.points, notes, unused, kept)
        rows = np.arange(len(frame)) if self.from_file else places.numbers.to_numpy() - 1
        size = len(frame if self.from_file else self.frame)
        return Table(frame, tuple(notes), rows, size, units, self.chosen)


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def read_table(source: Any, *, unused: Collection[str] = (), **options: Any) -> Table:
    """Read any source by the rules in docs/reference/files.md."""
    return read_raw(source, **options).table(unused=unused)


def read_raw(
    source: Any,
    *,
    encoding: str = "utf-8",
    decimal: str | None = None,
    sheet: str | None = None,
    table: str | None = None,
    query: str | None = None,
) -> RawTable:
    if decimal not in (None, ".", ","):
        raise InputError(f"`decimal=` must be '.' or ',', not {decimal!r}.")
    source = narrowed(selected(source), table, query)
    notes, chosen = list[str](), list[str]()
    kind, points = kind_of(source) if is_path(source) else "frame", True
    if sheet is not None and kind != "workbook":
        raise InputError("Only an Excel workbook has sheets, so leave out `sheet=`.")
    if kind == "workbook":
        with reading(source, "Excel workbook"):
            grid = read_sheet(local(source), sheet, decimal or ".", chosen)
        header, cells, places = from_sheet(grid, notes)
        points = False
    elif kind in ("text", "gzip"):
        with reading(source, f"{kind} file"):
            lines = partial(_lines, local(source), kind == "gzip", encoding)
            header, cells, places, separator = split(lines, notes)
        points = separator == ","
    else:
        frame = source
        if kind == "parquet":
            with reading(source, "Parquet file"):
                frame = scan_parquet(local(source)).collect()
        elif isinstance(source, SqlSource):
            (frame,) = source.parts(None)
        header, cells = from_frame(frame, decimal or ".", notes)
        places = Places("row", pl.int_range(1, len(cells) + 1, eager=True))
        within("columns", len(header))
    return RawTable(header, cells, places, points, chosen + notes, kind != "frame", decimal, chosen)


def read_sheets(source: Any, encoding: str) -> dict[str | None, RawTable]:
    """Every sheet of a workbook that is not empty, by name, or the one table of another source."""
    if not is_path(source) or kind_of(source) != "workbook":
        return {None: read_raw(source, encoding=encoding)}
    with reading(source, "Excel workbook"):
        names = filled_sheets(local(source))
    return {name: read_raw(source, sheet=name) for name in names} or {None: read_raw(source)}


def streamed(source: Any) -> Any:
    """The lazy frame of a source that can stay in its engine, or else None."""
    frame = lazy(with_uuids(source) if isinstance(source, pl.LazyFrame) else source)
    if is_path(source) and kind_of(source) == "parquet":
        with reading(source, "Parquet file"):
            scan = scan_parquet(local(source))
            rows = scan.select(pl.len()).collect().item()
            large = rows > STREAMED_ROWS or rows * len(scan.collect_schema()) > STREAMED_CELLS
            frame = lazy(with_uuids(scan)) if large else None
    if frame is None:
        return None
    return frame.rename(tidy_names(frame.collect_schema()))


def tidy_names(header: Iterable[str]) -> dict[str, str]:
    """The new name of each column that has stray spaces."""
    names = {name: " ".join(name.split()) for name in header}
    within("columns", len(names))
    if len(set(map(fold, names))) < len(names):
        raise InputError("Two columns differ only in case or spaces. Rename or remove one.")
    return {old: new for old, new in names.items() if old != new}


def kind_of(source: Any) -> str:
    """Tell a file's format by how it starts. A folder holds Parquet files."""
    path = local(source)
    try:
        if path.is_dir():
            return "parquet"
        with path.open("rb") as file:
            start = file.read(4)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"Cannot read {str(path)!r}: {cause}. Give the path of a local CSV, Excel or Parquet "
            "file, or a database."
        ) from error
    if start == b"\xd0\xcf\x11\xe0":
        raise InputError(
            f"{str(path)!r} is an old or locked Excel workbook. Save it as xlsx, with no password."
        )
    if is_parquet(path, start):
        return "parquet"
    return "workbook" if start == b"PK\x03\x04" else "gzip" if start[:2] == b"\x1f\x8b" else "text"


@contextmanager
def reading(source: Any, what: str) -> Iterator[None]:
    """A damaged file can make the library that reads it fail in any way."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(
            f"{os.fspath(source)!r} is not a whole {what}: it is damaged or was cut short "
            f"({cause}). Export it again."
        ) from error


def _lines(path: Path, packed: bool, encoding: str) -> Iterator[str]:
    def opened() -> IO[bytes]:
        return io.BufferedReader(gzip.GzipFile(path)) if packed else path.open("rb")

    size = lines = 0
    with opened() as file:
        for chunk in iter(lambda: file.read(2**24), b""):
            size, lines = size + len(chunk), lines + max(chunk.count(b"\n"), chunk.count(b"\r"))
            within("bytes when unpacked", size)
            within("lines", lines)
    longest = most("characters in a line")
    try:
        with opened() as file, io.TextIOWrapper(file, encoding) as text:
            for number, line in enumerate(iter(lambda: text.readline(longest + 1), ""), 1):
                if "\0" in line:
                    raise UnicodeError(f"line {number} has a NUL byte")
                if len(line) > longest:
                    within("characters in a line", len(line))
                yield line if number > 1 else line.removeprefix("\ufeff")
    except LookupError as error:
        raise InputError(f"Unknown `encoding=` {encoding!r}. Try utf-8 or cp1252.") from error
    except UnicodeError as error:
        cause = getattr(error, "reason", error)
        raise InputError(f"{str(path)!r} is not {encoding} text ({cause}). {_ENCODING}") from error
