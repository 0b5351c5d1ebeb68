"""From any library's data frame to Polars columns of the table's types."""

import datetime
import numbers
from decimal import Decimal
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from eprofits._text import counted, listing
from eprofits.diagnostics import InputError
from eprofits.io._dates import coarsest
from eprofits.io._lazy_frames import collected


def from_frame(source: Any, mark: str, notes: list[str]) -> tuple[list[str], pl.DataFrame]:
    if nw.dependencies.is_pandas_like_dataframe(source):
        # A named index holds data, usually the id.
        index = [name for name in source.index.names if name is not None and name not in source]
        given = [*source.items(), *((name, source.index.get_level_values(name)) for name in index)]
        columns = [(str(name), _from_pandas(values, mark)) for name, values in given]
    else:
        frame = nw.from_native(source, pass_through=True)
        frame = nw.from_native(collected(frame)) if isinstance(frame, nw.LazyFrame) else frame
        if not isinstance(frame, nw.DataFrame):
            raise InputError(
                f"Cannot read a table from {type(source).__name__}. Pass the path of a file, "
                "or a data frame."
            )
        columns = [(column.name, column) for column in frame.to_polars()]
    header: list[str] = []
    kept, left_out = {}, []
    for name, column in columns:
        plain = _plain(column.alias(""), mark)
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


def with_uuids(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Write UUIDs as text. Polars gives Parquet's and Arrow's as plain bytes, 16 in each cell."""
    for name in [name for name, kind in frame.collect_schema().items() if kind == pl.Binary]:
        first = frame.select(name).head(10_000).collect().to_series().drop_nulls()
        digits = first.bin.encode("hex")
        printable = digits.str.contains("^([2-7].)*$").all()  # text that was stored as bytes
        if (digits.str.len_bytes() == 32).all() and not printable:
            groups = "^(.{8})(.{4})(.{4})(.{4})(.{12})$", "$1-$2-$3-$4-$5"
            frame = frame.with_columns(pl.col(name).bin.encode("hex").str.replace(*groups))
    return frame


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
        times = [
            c
            and datetime.datetime(*c.timetuple()[:6]).replace(
                microsecond=getattr(c, "microsecond", 0)
            )
            for c in cells
        ]
        return pl.Series(times, dtype=pl.Datetime)
    if kinds <= {bytes}:
        return pl.Series(cells, dtype=pl.Binary)
    if any(issubclass(kind, list | tuple | set | dict | bytes | np.ndarray) for kind in kinds):
        return pl.Series(dtype=pl.List(pl.Null))
    if any(issubclass(kind, datetime.timedelta | datetime.time) for kind in kinds):
        return pl.Series(dtype=pl.Duration)
    # A number among text is written as that text's numbers will be read.
    real = {kind for kind in kinds if issubclass(kind, numbers.Real | Decimal)}
    return pl.Series(
        [c if c is None else str(c).replace(".", mark if type(c) in real else ".") for c in cells],
        dtype=pl.String,
    )


def _plain(column: pl.Series, mark: str) -> pl.Series | None:
    """Cast to one of the table's types, or return None if there is no fitting one."""
    if column.dtype == pl.Object:
        column = _from_objects(column.to_list(), mark)
    if column.dtype == pl.Binary:
        column = with_uuids(column.to_frame("bytes").lazy()).collect().to_series()
    kind = column.dtype
    if kind.is_integer() or (isinstance(kind, pl.Decimal) and not kind.scale):
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == column.null_count() else column.cast(pl.String)
    if kind.is_numeric():
        return column.cast(pl.Float64).fill_nan(None)
    if kind == pl.Datetime:
        return coarsest(column.dt.replace_time_zone(None).dt.cast_time_unit("us"))
    if kind in (pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Null):
        return column.cast(pl.String)
    return column if kind == pl.Date else None
