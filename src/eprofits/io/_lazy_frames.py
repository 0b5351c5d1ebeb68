"""Lazy frames of any engine: fetching rows, asking for aggregates, and looking values up.

A ``frame`` here is a narwhals frame, lazy or not, and a column is returned as an expression.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from eprofits._arrays import Bools
from eprofits.diagnostics import InputError, unknown

WORKING_PREFIX = "_eprofits_"  # starts the names of working columns
SAMPLED_ROWS = 500_000
_FEWEST_SAMPLED = 200
_HELD_CELLS = 20_000_000


def lazy(source: Any) -> Any:
    """The narwhals frame of a lazy source, or None for any other."""
    frame = nw.from_native(source, pass_through=True)
    return frame if isinstance(frame, nw.LazyFrame) else None


def collect(frame: Any) -> pl.DataFrame:
    """The one way by which a whole result comes back from an engine."""
    native = frame.to_native()
    if isinstance(native, pl.LazyFrame):
        return native.collect(engine="streaming")
    if isinstance(native, pl.DataFrame):
        return native.lazy().collect()
    return pl.DataFrame(frame.collect(backend="polars").to_native())


def fetch_in_parts(frame: Any, rows: int) -> Iterator[pl.DataFrame]:
    """An engine's rows in their order, at most so many at a time."""
    native = frame.to_native()
    if isinstance(native, pl.LazyFrame):
        yield from native.collect_batches(chunk_size=rows)
    elif frame.implementation.is_duckdb():
        # Older versions of DuckDB have only the second name.
        reader = getattr(native, "to_arrow_reader", None) or native.fetch_arrow_reader
        yield from map(pl.DataFrame, reader(rows))
    elif frame.implementation.is_dask():
        for partition in native.partitions:
            yield from collect(nw.from_native(partition)).iter_slices(rows)
    elif frame.implementation.is_pyspark() or frame.implementation.is_pyspark_connect():
        for part in _spark_batches(native):
            yield from part.iter_slices(rows)
    else:
        yield from collect(frame).iter_slices(rows)


def _spark_batches(native: Any) -> Iterator[pl.DataFrame]:
    """Spark streams only rows, which is slow. So each of its Arrow batches travels as one cell."""

    def pack(batches: Iterator[Any]) -> Iterator[Any]:  # it runs where eprofits may be missing
        import pyarrow as pa

        for batch in batches:
            packed = pa.BufferOutputStream()
            with pa.ipc.new_stream(packed, batch.schema) as writer:
                writer.write_batch(batch)
            yield pa.record_batch({"batch": [packed.getvalue().to_pybytes()]})

    for row in native.mapInArrow(pack, "batch binary").toLocalIterator():
        yield pl.read_ipc_stream(bytes(row.batch))


def marks(frame: pl.DataFrame, rows: nw.Expr) -> Bools:
    """Evaluate a condition on a table in memory."""
    return np.asarray(nw.from_native(frame).select(rows).to_native().to_series())


def totals(frame: Any, aggregates: Mapping[Any, nw.Expr]) -> dict[Any, Any]:
    """One pass for all of them, with None for NaN. Keys never become names, so may be anything."""
    named = {f"_{index}": aggregate for index, aggregate in enumerate(aggregates.values())}
    row = collect(frame.select(**named)).row(0)
    answers = {}
    for key, total in zip(aggregates, row, strict=True):
        is_nan = isinstance(total, float) and math.isnan(total)
        answers[key] = None if is_nan else total
    return answers


def aggregate_by(
    frame: Any, keys: Mapping[str, nw.Expr], **columns: tuple[nw.Expr, str]
) -> pl.DataFrame:
    """Each group's ``rows``, and each column's "sum", "min" or "max"."""
    inputs = {}
    aggregates = {}
    for name, (values, aggregation) in columns.items():
        inputs[name] = values
        aggregates[name] = getattr(nw.col(name), aggregation)()
    groups = frame.select(**keys, **inputs).group_by(*keys).agg(rows=nw.len(), **aggregates)
    as_floats = pl.col("rows", *columns).cast(pl.Float64).fill_nan(None)
    return collect(groups).with_columns(as_floats).sort(*keys)


def join_lookup(frame: Any, small: pl.DataFrame, on: list[str]) -> Any:
    """Left-join floats, text and times sent to the frame's own engine and connection."""
    native = frame.to_native()
    if isinstance(native, pl.LazyFrame):
        return nw.from_native(native.join(small.lazy(), on, "left", maintain_order="left"))
    if frame.implementation.is_duckdb():
        from duckdb import ConstantExpression, FunctionExpression

        columns = [
            FunctionExpression("unnest", ConstantExpression(column.to_list())).alias(column.name)
            for column in small
        ]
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
            "DuckDB, Dask and PySpark are.",
            code="unsupported-engine",
            hint="Collect it first, and pass the result.",
        )
    return frame.join(other, on, "left")


def sample_rows(frame: Any, rows: int, rarest: int, without: Sequence[str] = ()) -> Any:
    """A repeatable random sample of a lazy frame with so many rows, or else the frame itself.

    It stays whole if it is small, or if a sample would have too few of the ``rarest`` rows.
    """
    share = SAMPLED_ROWS / rows
    if share >= 0.5 or share * rarest < _FEWEST_SAMPLED or not isinstance(frame, nw.LazyFrame):
        return frame
    native: Any = frame.drop(*without).to_native()
    place = f"{WORKING_PREFIX}place"
    below = int(share * 2**64)  # rows are picked by a hash, since every nth may follow a pattern
    if isinstance(native, pl.LazyFrame):
        picked = pl.col(place).hash() < pl.lit(below, pl.UInt64)
        native = native.with_row_index(place).filter(picked).drop(place)
        # Polars runs in this process, so holding the sample moves no customer and saves passes.
        if SAMPLED_ROWS * len(frame.collect_schema()) <= _HELD_CELLS:
            native = collect(nw.from_native(native)).lazy()
    elif frame.implementation.is_duckdb():
        numbered = native.project(f"*, hash(row_number() over ()) as {place}")
        native = numbered.filter(f"{place} < {below}").project(f"* exclude ({place})")
    elif frame.implementation.is_spark_like():
        native = native.sample(fraction=share, seed=0)
    elif frame.implementation.is_dask():
        native = native.sample(frac=share, random_state=0)
    return nw.from_native(native)


def dtype_of(frame: Any, name: str) -> Any:
    """A column's narwhals type. An unknown name is refused."""
    if isinstance(frame, nw.DataFrame) and name in frame.columns:
        return frame[name].dtype  # the whole schema of a wide table is slow to convert
    schema = frame.collect_schema()
    if name not in schema:
        raise unknown("column", name, schema)
    return schema[name]


def is_text(frame: Any, name: str) -> bool:
    return dtype_of(frame, name) in (nw.String, nw.Categorical, nw.Enum)


def floats(name: str) -> nw.Expr:
    """A column that is known to hold a number in every row, and needs no second look for NaN."""
    return nw.col(name).cast(nw.Float64)


def numbers(frame: Any, name: str) -> nw.Expr:
    """A column as floats, with null for NaN."""
    dtype = dtype_of(frame, name)
    if not (dtype.is_numeric() or dtype == nw.Boolean):
        raise InputError(
            f"{name!r} must hold numbers, but holds {dtype}.",
            code="not-numbers",
            hint="Name another column.",
        )
    values = floats(name)
    return nw.when(~values.is_nan()).then(values) if dtype.is_float() else values


def text(frame: Any, name: str) -> nw.Expr:
    """A column as trimmed text, empty where it is missing."""
    dtype_of(frame, name)  # which refuses an unknown name
    return trimmed(nw.col(name))


def trimmed(values: nw.Expr) -> nw.Expr:
    stripped = values.cast(nw.String).str.strip_chars()
    return nw.when(values.is_null()).then(nw.lit("")).otherwise(stripped)


def as_read(frame: Any, name: str) -> nw.Expr:
    """A column with its text trimmed, if it holds text."""
    return text(frame, name) if is_text(frame, name) else nw.col(name)


def filled(frame: Any, name: str) -> nw.Expr:
    """Whether each cell holds something other than null, NaN or blank text."""
    if is_text(frame, name):
        return text(frame, name) != ""
    if dtype_of(frame, name).is_float():
        return ~numbers(frame, name).is_null()
    return ~nw.col(name).is_null()


def only(rows: Any, values: Any) -> nw.Expr:
    """The values in these rows, and zero in the others."""
    return nw.when(rows).then(values).otherwise(0.0)


def count(rows: nw.Expr) -> nw.Expr:
    """How many rows meet a condition."""
    return rows.fill_null(False).cast(nw.Int64).sum()
