"""Lazy frames of any engine: asking for aggregates, and looking values up."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from eprofits._arrays import Bools
from eprofits.diagnostics import InputError, unknown

OWN = "_eprofits_"  # starts the names of working columns
SAMPLED_ROWS, _FEWEST_SAMPLED = 500_000, 200
_HELD_CELLS = 20_000_000


def lazy(source: Any) -> Any:
    """The narwhals frame of a lazy source, or None for any other."""
    frame = nw.from_native(source, pass_through=True)
    return frame if isinstance(frame, nw.LazyFrame) else None


def collected(frame: Any) -> pl.DataFrame:
    """The one way by which anything comes back from an engine."""
    if isinstance(native := frame.to_native(), pl.DataFrame | pl.LazyFrame):
        return native.lazy().collect(engine="streaming" if lazy(native) is not None else "auto")
    return pl.DataFrame(frame.collect(backend="polars").to_native())


def marks(frame: pl.DataFrame, rows: nw.Expr) -> Bools:
    return np.asarray(nw.from_native(frame).select(rows).to_native().to_series())


def totals(frame: Any, aggregates: Mapping[Any, nw.Expr]) -> dict[Any, Any]:
    """One pass for all of them. Keys never become names, so they may be anything."""
    row = collected(frame.select(**{f"_{n}": each for n, each in enumerate(aggregates.values())}))
    values = (None if isinstance(v, float) and math.isnan(v) else v for v in row.row(0))
    return dict(zip(aggregates, values, strict=True))


def joined(frame: Any, small: pl.DataFrame, on: list[str]) -> Any:
    """Left-join floats, text and times sent to the frame's own engine and connection."""
    native = frame.to_native()
    if isinstance(native, pl.LazyFrame):
        return nw.from_native(native.join(small.lazy(), on, "left", maintain_order="left"))
    if frame.implementation.is_duckdb():
        from duckdb import ConstantExpression, FunctionExpression

        lists = {each.name: ConstantExpression(each.to_list()) for each in small}
        columns = [FunctionExpression("unnest", v).alias(name) for name, v in lists.items()]
        other: Any = nw.from_native(native.limit(1).select(*columns))
    elif frame.implementation.is_spark_like():
        other = nw.from_native(native.sparkSession.createDataFrame(small.rows(), small.columns))
    elif frame.implementation.is_dask():
        other = nw.from_native(small).lazy(frame.implementation)
        # Dask has several types of text, and wants the same on both sides.
        other = nw.from_native(other.to_native().astype(native.dtypes[on].to_dict()))
    else:
        raise InputError(
            f"A lazy {frame.implementation} frame is not supported: only lazy frames of Polars, "
            "DuckDB, Dask and PySpark are. Collect it first, and pass the result."
        )
    return frame.join(other, on, "left")


def sampled(frame: Any, rows: int, rarest: int, without: Sequence[str] = ()) -> Any:
    """A repeatable random sample of a lazy frame with so many rows, or else the frame itself.

    It stays whole if it is small, or if a sample would have too few of the ``rarest`` rows.
    """
    share, place = SAMPLED_ROWS / rows, f"{OWN}place"
    if share >= 0.5 or share * rarest < _FEWEST_SAMPLED or not isinstance(frame, nw.LazyFrame):
        return frame
    native: Any = frame.drop(*without).to_native()
    below = int(share * 2**64)  # rows are picked by a hash, since every nth may follow a pattern
    if isinstance(native, pl.LazyFrame):
        picked = pl.col(place).hash() < pl.lit(below, pl.UInt64)
        native = native.with_row_index(place).filter(picked).drop(place)
        # Polars runs in this process, so holding the sample moves no customer and saves passes.
        if SAMPLED_ROWS * len(frame.collect_schema()) <= _HELD_CELLS:
            native = collected(nw.from_native(native)).lazy()
    elif frame.implementation.is_duckdb():
        numbered = native.project(f"*, hash(row_number() over ()) as {place}")
        native = numbered.filter(f"{place} < {below}").project(f"* exclude ({place})")
    elif frame.implementation.is_spark_like():
        native = native.sample(fraction=share, seed=0)
    elif frame.implementation.is_dask():
        native = native.sample(frac=share, random_state=0)
    return nw.from_native(native)


def kind(frame: Any, name: str) -> Any:
    if isinstance(frame, nw.DataFrame) and name in frame.columns:
        return frame[name].dtype  # the whole schema of a wide table is slow to convert
    if name not in (schema := frame.collect_schema()):
        raise unknown("column", name, schema)
    return schema[name]


def floats(name: str) -> nw.Expr:
    """A column that is known to hold a number in every row, and needs no second look for NaN."""
    return nw.col(name).cast(nw.Float64)


def numbers(frame: Any, name: str) -> nw.Expr:
    """A column as floats, with null for NaN."""
    if not ((held := kind(frame, name)).is_numeric() or held == nw.Boolean):
        raise InputError(f"{name!r} must hold numbers, but holds {held}. Name another column.")
    values = floats(name)
    return nw.when(~values.is_nan()).then(values) if held.is_float() else values


def text(frame: Any, name: str) -> nw.Expr:
    """A column as trimmed text, empty where it is missing."""
    kind(frame, name)
    return trimmed(nw.col(name))


def trimmed(values: nw.Expr) -> nw.Expr:
    spelt = values.cast(nw.String).str.strip_chars()
    return nw.when(values.is_null()).then(nw.lit("")).otherwise(spelt)


def is_text(frame: Any, name: str) -> bool:
    return kind(frame, name) in (nw.String, nw.Categorical, nw.Enum)


def as_read(frame: Any, name: str) -> nw.Expr:
    return text(frame, name) if is_text(frame, name) else nw.col(name)


def filled(frame: Any, name: str) -> nw.Expr:
    if is_text(frame, name):
        return text(frame, name) != ""
    return ~(numbers(frame, name) if kind(frame, name).is_float() else nw.col(name)).is_null()


def only(rows: Any, values: Any) -> nw.Expr:
    return nw.when(rows).then(values).otherwise(0.0)


def count(rows: nw.Expr) -> nw.Expr:
    return rows.fill_null(False).cast(nw.Int64).sum()


def grouped(
    frame: Any, keys: Mapping[str, nw.Expr], **columns: tuple[nw.Expr, str]
) -> pl.DataFrame:
    """Each group's ``rows``, and each column's sum, min or max."""
    staged = frame.select(**keys, **{name: values for name, (values, _) in columns.items()})
    each = {name: getattr(nw.col(name), how)() for name, (_, how) in columns.items()}
    found = collected(staged.group_by(*keys).agg(rows=nw.len(), **each))
    floats = pl.col("rows", *columns).cast(pl.Float64).fill_nan(None)
    return found.with_columns(floats).sort(*keys)
