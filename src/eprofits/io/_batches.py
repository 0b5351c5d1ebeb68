"""Any source in batches of bounded size, so that it need not fit in memory."""

import gzip
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Any

import narwhals as nw
import polars as pl

from eprofits.diagnostics import InputError
from eprofits.io._csv import split
from eprofits.io._data_frames import from_frame
from eprofits.io._header_row import records
from eprofits.io._parquet import scan_parquet
from eprofits.io._paths import local
from eprofits.io._portions import parts
from eprofits.io._size_limits import most, within
from eprofits.io._source import is_path, kind_of, read_raw, reading, streamed, tidy_names
from eprofits.io._type_inference import Places, trimmed, typed
from eprofits.io.database._sql_source import SqlSource

ROWS = 1_000_000
CELLS = 5_000_000
FETCHED = 1_000_000  # cells, which a database's driver may give as Python objects
CHARACTERS = 2**24
# A text file of up to this many bytes is read whole. A larger one is laid out from as much.
SMALL = 2**21


@dataclass(frozen=True)
class Batch:
    """Rows under their header. Text is trimmed but not yet typed, which is slow on ids."""

    frame: pl.DataFrame
    places: Places
    points: bool
    decimal: str | None
    notes: list[str]
    zones: dict[str, str] = field(default_factory=dict)  # that the source's timestamps had

    def typed(self, names: Sequence[str]) -> pl.DataFrame:
        chosen = pl.DataFrame([self.frame[name] for name in names])
        return typed(chosen, self.places, self.decimal, self.points, self.notes, (), ())


def batches(source: Any, encoding: str = "utf-8", decimal: str | None = None) -> Iterator[Batch]:
    """The rows in their order. A source that has none gives no batch, or an error."""
    kind = kind_of(source) if is_path(source) else "frame"
    if kind == "parquet":
        with reading(source, "Parquet file"):
            yield from batches(scan_parquet(local(source)), encoding, decimal)
    elif kind in ("text", "gzip") and local(source).stat().st_size > SMALL:
        with reading(source, f"{kind} file"):
            yield from _from_text(source, kind == "gzip", encoding, decimal)
    elif isinstance(source, SqlSource):
        with closing(source.parts(FETCHED)) as fetched:
            yield from _from_parts(map(_renamed, fetched), decimal)
    elif (frame := streamed(source)) is not None:
        yield from _from_engine(frame, decimal)
    else:
        cells = read_raw(source, encoding=encoding, decimal=decimal)
        rows, places, _ = records(cells.header, cells.frame, cells.places, cells.notes)
        yield Batch(rows, places, cells.points, decimal, cells.notes, _zones(source))


def _zones(source: Any) -> dict[str, str]:
    if nw.dependencies.is_pandas_like_dataframe(source):
        found = {name: getattr(kind, "tz", None) for name, kind in source.dtypes.items()}
    else:
        schema = {} if is_path(source) else nw.from_native(source).collect_schema()
        found = {name: getattr(kind, "time_zone", None) for name, kind in schema.items()}
    return {" ".join(str(name).split()): str(zone) for name, zone in found.items() if zone}


def _from_engine(frame: Any, decimal: str | None) -> Iterator[Batch]:
    rows = min(ROWS, CELLS // max(len(frame.collect_schema()), 1))
    return _from_parts(parts(frame, rows), decimal)


def _renamed(part: pl.DataFrame) -> pl.DataFrame:
    return part.rename(tidy_names(part.columns))


def _from_parts(parts: Iterable[pl.DataFrame], decimal: str | None) -> Iterator[Batch]:
    done = 0
    for part in filter(len, parts):
        header, cells = from_frame(part, decimal or ".", notes := list[str]())
        cells.columns = header
        cells = cells.with_columns(trimmed(pl.col(pl.String)))
        places = Places("row", pl.int_range(done + 1, done + len(part) + 1, eager=True))
        yield Batch(cells, places, True, decimal, notes, _zones(part))
        done += len(part)


def _from_text(source: Any, packed: bool, encoding: str, decimal: str | None) -> Iterator[Batch]:
    header, separator, done = list[str](), "", 0
    for text in _pieces(source, packed, encoding):
        notes, lines = list[str](), text.count("\n")
        if not header:
            header, cells, places, separator = split(partial(io.StringIO, text), notes)
        elif not re.search(rf"[^\s{separator}]", text):
            done += lines
            continue
        elif (plain := _plain_cells(text, separator, len(header))) is not None:
            cells, places = plain, Places("line", pl.int_range(len(plain), eager=True) + done + 1)
            if len(plain) < lines:  # some cells span lines
                places = Places(f"after line {done}, row", places.numbers - done)
        else:
            cells, places = _odd_cells(text, header, separator, done, notes)
        rows, places, _ = records(header, cells, places, notes)
        yield Batch(rows, places, separator == ",", decimal, notes)
        done += lines


def _pieces(source: Any, packed: bool, encoding: str) -> Iterator[str]:
    """The file's text, cut at ends of lines that are outside quotes."""
    path, longest = local(source), most("characters in a line")
    raw: IO[bytes] = io.BufferedReader(gzip.GzipFile(path)) if packed else path.open("rb")
    try:
        with raw, io.TextIOWrapper(raw, encoding) as file:
            text = file.read(SMALL).removeprefix("\ufeff")
            while text:
                rest, quotes = list[str](), text.count('"')
                # A quote that is still open after the longest cell is a stray one.
                spare = most("characters in a cell")
                while (not rest or (quotes % 2 and spare > 0)) and (line := file.readline(longest)):
                    within("characters in a line", len(line) + 1)
                    spare -= len(line)
                    quotes += line.count('"')
                    rest.append(line)
                if "\0" in (text := "".join([text, *rest])):
                    raise UnicodeError("it has a NUL byte")
                yield text
                text = file.read(CHARACTERS)
    except LookupError as error:
        raise InputError(f"Unknown `encoding=` {encoding!r}. Try utf-8 or cp1252.") from error
    except UnicodeError as error:
        raise InputError(
            f"{str(path)!r} is not {encoding} text ({getattr(error, 'reason', error)}). Name its "
            "encoding with `encoding=`, such as cp1252 or utf-16, or save it as UTF-8 CSV."
        ) from error


def _plain_cells(text: str, separator: str, width: int) -> pl.DataFrame | None:
    """Polars splits quickly but pads short rows, so it gets only text that is strictly CSV."""
    if width > 200 or separator not in ",;\t|":
        return None
    cell = f'(?:"(?:[^"]|"")*"|[^"{separator}\n]*)'
    row = f"{cell}(?:[{separator}]{cell}){{{width - 1}}}"
    if not pl.Series([text]).str.contains(f"^{row}(?:\n(?:{row})?)*$").item():
        return None
    return pl.read_csv(text.encode(), has_header=False, separator=separator, infer_schema=False)


def _odd_cells(
    text: str, header: list[str], separator: str, done: int, notes: list[str]
) -> tuple[pl.DataFrame, Places]:
    """Split as a small file is, under two lines that give the separator and the width."""
    top = f"sep={separator}\n{separator.join('x' * len(header))}\n"
    try:
        _, cells, places, _ = split(partial(io.StringIO, top + text), notes)
    except InputError as error:
        said = re.sub(r"(?<=line )\d+", lambda at: str(int(at[0]) + done - 2), str(error))
        raise InputError(said) from error
    if cells.width != len(header):
        raise InputError(
            f"The rows after line {done} have more cells than the header. Give each row one cell "
            "for each column."
        )
    return cells, Places("line", places.numbers + done - 2)
