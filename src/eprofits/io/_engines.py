"""Lazy frames of any engine: asking for aggregates, and looking values up."""

import math
from collections.abc import Mapping
from typing import Any

import narwhals as nw
import polars as pl

from eprofits._inputs import InputError, unknown


def lazy(source: Any) -> Any:
    """The narwhals frame of a lazy source, or None for any other."""
    frame = nw.from_native(source, pass_through=True)
    return frame if isinstance(frame, nw.LazyFrame) else None


def collected(frame: Any) -> pl.DataFrame:
    """The one way by which anything comes back from an engine. Pass only aggregates."""
    native = frame.to_native()
    if isinstance(native, pl.LazyFrame):
        return native.collect(engine="streaming")
    return pl.DataFrame(frame.collect(backend="polars").to_native())


def totals(frame: Any, aggregates: Mapping[Any, nw.Expr]) -> dict[Any, Any]:
    """One pass for all of them. Keys never become names, so they may be anything."""
    row = collected(frame.select(**{f"_{n}": each for n, each in enumerate(aggregates.values())}))
    values = (None if isinstance(v, float) and math.isnan(v) else v for v in row.row(0))
    return dict(zip(aggregates, values, strict=True))


def joined(frame: Any, small: pl.DataFrame, on: list[str]) -> Any:
    """Left-join a table of floats and text, sent to the frame's own engine and connection."""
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
    else:
        other = nw.from_native(small).lazy(frame.implementation)
        # Dask has several types of text, and wants the same on both sides.
        other = nw.from_native(other.to_native().astype(native.dtypes[on].to_dict()))
    return frame.join(other, on, "left")


def numbers(frame: Any, name: str) -> nw.Expr:
    """A column as floats, with null for NaN."""
    schema = frame.collect_schema()
    if name not in schema:
        raise unknown("column", name, schema)
    if not (schema[name].is_numeric() or schema[name] == nw.Boolean):
        raise InputError(
            f"{name!r} holds {schema[name]}, and a lazy or streamed table needs it as numbers. "
            "Cast it at the source."
        )
    values = nw.col(name).cast(nw.Float64)
    return nw.when(~values.is_nan()).then(values) if schema[name].is_float() else values


def text(name: str) -> nw.Expr:
    """A column as trimmed text, empty where it is missing."""
    return trimmed(nw.col(name))


def trimmed(values: nw.Expr) -> nw.Expr:
    spelt = values.cast(nw.String).str.strip_chars()
    return nw.when(values.is_null()).then(nw.lit("")).otherwise(spelt)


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
