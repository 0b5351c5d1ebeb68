"""The one path by which a file or a data frame becomes a typed customer table."""

import datetime
import io
import numbers
import os
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from eprofits._inputs import InputError, Rows, counted, listing
from eprofits.tables._cells import Places, typed
from eprofits.tables._layout import customers, split

_OTHER_FORMATS = {
    b"PK\x03\x04": "an Excel workbook or a zip archive. Save the table as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the table as CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
}


@dataclass(frozen=True)
class Table:
    """Columns of Float64, Int64, String or Date, with null for missing, and what was changed."""

    frame: pl.DataFrame
    notes: tuple[str, ...]
    positions: Rows  # of each row in the frame that was passed, or among a file's customers
    size: int  # of that frame or file


def read_table(
    source: str | os.PathLike[str] | Any,
    *,
    encoding: str = "utf-8",
    decimal: str | None = None,
    unused: Collection[str] = (),
) -> Table:
    """Read delimited text, Parquet or an eager data frame by the rules in docs/files.md."""
    if decimal not in (None, ".", ","):
        raise InputError(f"`decimal=` must be '.' or ',', not {decimal!r}.")
    notes: list[str] = []
    content = (
        _load(os.fspath(source), encoding) if isinstance(source, str | os.PathLike) else source
    )
    if isinstance(content, str):
        header, cells, places, separator = split(content, notes)
        points = separator == ","
    else:
        header, cells = _from_frame(content, decimal or ".", notes)
        places, points = Places("row", pl.int_range(1, len(cells) + 1, eager=True)), True
    frame, places = customers(header, cells, places, notes)
    frame = typed(frame, places, decimal, points, notes, unused)
    if isinstance(source, str | os.PathLike):
        return Table(frame, tuple(notes), np.arange(len(frame)), len(frame))
    return Table(frame, tuple(notes), places.numbers.to_numpy() - 1, len(cells))


def _load(path: str, encoding: str) -> str | pl.DataFrame:
    try:
        data = Path(path).read_bytes()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"Cannot read {path!r}: {cause}. Give the path of a local CSV or Parquet file."
        ) from error
    for start, advice in _OTHER_FORMATS.items():
        if data.startswith(start):
            raise InputError(f"{path!r} is {advice}.")
    if data.startswith(b"PAR1") or path.lower().endswith(".parquet"):
        try:
            return pl.read_parquet(io.BytesIO(data))
        except (Exception, pl.exceptions.PanicException) as error:
            raise InputError(f"{path!r} is not a whole Parquet file. Export it again.") from error
    remedy = (
        "Name its encoding with `encoding=`, such as cp1252 or utf-16, or save it as UTF-8 CSV."
    )
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except LookupError as error:
        raise InputError(f"Unknown `encoding=` {encoding!r}. Try utf-8 or cp1252.") from error
    except UnicodeError as error:
        raise InputError(f"{path!r} is not {encoding} text ({error}). {remedy}") from error
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path!r} is not {encoding} text: line {line} has a NUL byte. {remedy}")
    return text.removeprefix("\ufeff")


def _from_frame(source: Any, mark: str, notes: list[str]) -> tuple[list[str], pl.DataFrame]:
    if nw.dependencies.is_pandas_like_dataframe(source):
        # A named index holds data, usually the id.
        index = [name for name in source.index.names if name is not None and name not in source]
        given = [*source.items(), *((name, source.index.get_level_values(name)) for name in index)]
        columns = [(str(name), _from_pandas(values, mark)) for name, values in given]
    else:
        frame = nw.from_native(source, eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            raise InputError(
                f"Cannot read a table from {type(source).__name__}. Pass the path of a CSV or "
                "Parquet file, or a pandas or Polars data frame (collect a lazy one first)."
            )
        columns = [(column.name, column) for column in frame.to_polars()]
    header: list[str] = []
    kept, left_out = {}, []
    for name, column in columns:
        plain = _plain(name, column.alias(""), mark, notes)
        if plain is None:
            left_out.append(name)
        else:
            kept[str(len(header))] = plain
            header.append(name)
    if left_out:
        notes.append(
            f"Left out {counted(len(left_out), 'column')} holding neither numbers, text nor "
            f"dates: {listing(left_out)}."
        )
    return header, pl.DataFrame(kept)


def _from_pandas(values: Any, mark: str) -> pl.Series:
    """Convert through NumPy, because Polars' own conversion needs pyarrow."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iufb":
        return pl.Series(values.to_numpy(np.float64 if values.dtype.kind == "f" else None))
    cells = values.astype(object).to_numpy(copy=True)
    cells[np.asarray(values.isna())] = None
    return _from_objects(cells.tolist(), mark)


def _from_objects(cells: list[Any], mark: str) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {str}:
        return pl.Series(cells, dtype=pl.String)
    if all(issubclass(kind, float) for kind in kinds):
        return pl.Series(cells, dtype=pl.Float64)
    if all(issubclass(kind, datetime.date) for kind in kinds):
        times = [c if c is None else datetime.datetime(*c.timetuple()[:6]) for c in cells]
        return pl.Series(times, dtype=pl.Datetime)
    if any(issubclass(kind, list | tuple | set | dict | bytes | np.ndarray) for kind in kinds):
        return pl.Series(dtype=pl.Binary)
    if any(issubclass(kind, datetime.timedelta | datetime.time) for kind in kinds):
        return pl.Series(dtype=pl.Duration)
    # A number among text is written as that text's numbers will be read.
    real = {kind for kind in kinds if issubclass(kind, numbers.Real | Decimal)}
    return pl.Series(
        [c if c is None else str(c).replace(".", mark if type(c) in real else ".") for c in cells],
        dtype=pl.String,
    )


def _plain(name: str, column: pl.Series, mark: str, notes: list[str]) -> pl.Series | None:
    """Cast to one of the table's four types, or return None if there is no fitting one."""
    if column.dtype == pl.Object:
        column = _from_objects(column.to_list(), mark)
    kind = column.dtype
    if kind.is_integer() or (isinstance(kind, pl.Decimal) and not kind.scale):
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == column.null_count() else column.cast(pl.String)
    if kind.is_numeric():
        return column.cast(pl.Float64).fill_nan(None)
    if kind == pl.Datetime:
        if timed := int((column.dt.time() != datetime.time()).sum()):
            notes.append(f"Dropped the time of day from {counted(timed, 'cell')} in {name!r}.")
        return column.dt.date()
    if kind in (pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Null):
        return column.cast(pl.String)
    return column if kind == pl.Date else None
