"""The reader of any library's data frame, in memory or lazy."""

import datetime
import numbers
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from eprofits._text import counted, fold, listing
from eprofits.diagnostics import InputError
from eprofits.io import _size_limits
from eprofits.io._dates import dates_if_all_midnight
from eprofits.io._lazy_frames import collect, fetch_in_parts, lazy
from eprofits.io._reader import BatchSizes, Reader
from eprofits.io._reading_warnings import Places, ReadingWarning
from eprofits.io._tables import RawTable
from eprofits.io._timestamps import plain_time, plain_times, with_plain_times
from eprofits.io._type_inference import NumberFormat

_UUID_GROUPS = "^(.{8})(.{4})(.{4})(.{4})(.{12})$"


@dataclass(frozen=True)
class FrameReader(Reader):
    """It also cuts every lazy source into batches, for a Parquet file is a lazy frame too."""

    frame: Any
    decimal: str | None
    sizes: BatchSizes

    def read(self) -> RawTable:
        return read_frame(self.frame, self.decimal)

    def lazy_frame(self) -> Any:
        return self._lazy

    def batches(self, columns: Sequence[str] | None) -> Iterator[RawTable]:
        if self._lazy is None:
            yield self.read()
        else:
            yield from number_batches(self._cut(self._select(columns)), self.decimal)

    def count_batches(self, columns: Sequence[str] | None) -> int | None:
        return 1 if self._lazy is None else self._count_cuts(self._select(columns))

    @cached_property
    def _lazy(self) -> Any:
        is_polars = isinstance(self.frame, pl.LazyFrame)
        frame = lazy(with_uuids(self.frame) if is_polars else self.frame)
        if frame is None:
            return None
        return with_plain_times(frame.rename(tidy_names(frame.collect_schema())))

    def _select(self, columns: Sequence[str] | None) -> Any:
        return self._lazy if columns is None else self._lazy.select(*columns)

    def _cut(self, frame: Any) -> Iterator[tuple[pl.DataFrame, bool]]:
        """Parts that do not depend on how the engine splits its rows, and whether each is last."""
        rows, slack = self.sizes.batch_rows(len(frame.collect_schema()))
        held = None
        for part in fetch_in_parts(frame, rows // 8 + 1):
            if part.is_empty():
                continue
            held = part if held is None else pl.concat([held, part], how="vertical_relaxed")
            if len(held) > rows + slack:
                yield held[:rows], False
                held = held[rows:]
        if held is None:
            held = collect(frame)  # no rows, but the columns
        yield held, True

    def _count_cuts(self, frame: Any) -> int | None:
        return None


def number_batches(
    parts: Iterable[tuple[pl.DataFrame, bool]], decimal: str | None
) -> Iterator[RawTable]:
    """Make batches of an engine's parts, each of which comes with whether it is the last."""
    rows_before = 0
    for part, is_last in parts:
        yield replace(
            read_frame(part, decimal),
            places=Places.consecutive("row", len(part), after=rows_before),
            from_engine=True,
            starts_table=rows_before == 0,
            ends_table=is_last,
        )
        rows_before += len(part)


def tidy_names(header: Iterable[str]) -> dict[str, str]:
    """The new name of each column that has stray spaces."""
    names = {name: " ".join(name.split()) for name in header}
    _size_limits.COLUMNS.check(len(names))
    if len(set(map(fold, names))) < len(names):
        raise InputError(
            "Two columns differ only in case or spaces.",
            code="duplicate-columns",
            hint="Rename or remove one.",
        )
    return {old: new for old, new in names.items() if old != new}


def read_frame(frame: Any, decimal: str | None) -> RawTable:
    """Convert a whole frame to Polars columns of the types that a table may have."""
    mark = decimal or "."
    header: list[str] = []
    cells = {}
    left_out = []
    for name, column in _polars_columns(frame, mark):
        converted = _to_table_type(column.alias(""), mark)
        if converted is None:
            left_out.append(name)
        else:
            cells[str(len(header))] = converted  # by position, since names may repeat
            header.append(name)
    _size_limits.COLUMNS.check(len(header))
    warnings = []
    if left_out:
        warnings.append(
            ReadingWarning(
                "unreadable-columns",
                f"Left out {counted(len(left_out), 'column')} holding neither numbers, text nor "
                f"dates: {listing(left_out)}.",
                subject=listing(left_out),
            )
        )
    table = pl.DataFrame(cells)
    return RawTable(
        header=header,
        frame=table,
        places=Places.consecutive("row", len(table)),
        number_format=NumberFormat(decimal, point_is_usual=True),
        from_file=False,
        warnings=tuple(warnings),
    )


def _polars_columns(native: Any, mark: str) -> Iterator[tuple[str, pl.Series]]:
    """Each column's name and its cells."""
    if nw.dependencies.is_pandas_like_dataframe(native):
        for name, values in native.items():
            yield str(name), _from_pandas(values, mark)
        # A named index holds data, usually the id.
        for name in native.index.names:
            if name is not None and name not in native:
                yield str(name), _from_pandas(native.index.get_level_values(name), mark)
        return
    frame = nw.from_native(native, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = nw.from_native(collect(frame))
    if not isinstance(frame, nw.DataFrame):
        raise InputError(
            f"Cannot read a table from {type(native).__name__}.",
            code="not-a-table",
            hint="Pass the path of a file, or a data frame.",
        )
    for column in frame.to_polars():
        yield column.name, column


def with_uuids(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Write UUIDs as text. Polars gives Parquet's and Arrow's as plain bytes, 16 in each cell."""
    binary = [name for name, dtype in frame.collect_schema().items() if dtype == pl.Binary]
    for name in binary:
        first = frame.select(name).head(10_000).collect().to_series().drop_nulls()
        digits = first.bin.encode("hex")
        printable = digits.str.contains("^([2-7].)*$").all()  # text that was stored as bytes
        if (digits.str.len_bytes() == 32).all() and not printable:
            uuids = pl.col(name).bin.encode("hex").str.replace(_UUID_GROUPS, "$1-$2-$3-$4-$5")
            frame = frame.with_columns(uuids)
    return frame


def _from_pandas(values: Any, mark: str) -> pl.Series:
    """Convert through NumPy, because Polars' own conversion needs pyarrow."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iufb":
        return pl.Series(values.to_numpy(np.float64 if values.dtype.kind == "f" else None))
    cells = values.astype(object).to_numpy(copy=True)
    cells[np.asarray(values.isna())] = None
    return _from_objects(cells.tolist(), mark)


def _from_objects(cells: list[Any], mark: str) -> pl.Series:
    """Objects that no table can hold give an empty series, of a type that is then left out."""
    classes = set(map(type, cells)) - {type(None)}
    if classes <= {str}:
        return pl.Series(cells, dtype=pl.String)
    if all(issubclass(cls, float) for cls in classes):
        return pl.Series(cells, dtype=pl.Float64)
    if all(issubclass(cls, datetime.date) for cls in classes):
        return pl.Series([plain_time(cell) for cell in cells], dtype=pl.Datetime)
    if classes <= {bytes}:
        return pl.Series(cells, dtype=pl.Binary)
    if any(issubclass(cls, list | tuple | set | dict | bytes | np.ndarray) for cls in classes):
        return pl.Series(dtype=pl.List(pl.Null))
    if any(issubclass(cls, datetime.timedelta | datetime.time) for cls in classes):
        return pl.Series(dtype=pl.Duration)
    # A number among text is written as that text's numbers will be read.
    numeric = {cls for cls in classes if issubclass(cls, numbers.Real | Decimal)}
    texts: list[str | None] = []
    for cell in cells:
        if cell is None:
            texts.append(None)
        elif type(cell) in numeric:
            texts.append(str(cell).replace(".", mark))
        else:
            texts.append(str(cell))
    return pl.Series(texts, dtype=pl.String)


def _to_table_type(column: pl.Series, mark: str) -> pl.Series | None:
    """Cast to one of the table's types, or return None if there is no fitting one."""
    if column.dtype == pl.Object:
        column = _from_objects(column.to_list(), mark)
    if column.dtype == pl.Binary:
        column = with_uuids(column.to_frame("bytes").lazy()).collect().to_series()
    dtype = column.dtype
    if dtype.is_integer() or (isinstance(dtype, pl.Decimal) and not dtype.scale):
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == column.null_count() else column.cast(pl.String)
    if dtype.is_numeric():
        return column.cast(pl.Float64).fill_nan(None)
    if dtype == pl.Datetime:
        return dates_if_all_midnight(plain_times(column).dt.cast_time_unit("us"))
    if dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Null):
        return column.cast(pl.String)
    return plain_times(column) if dtype == pl.Date else None
