"""Text in an engine, read as in memory: distinct values come back, and readings go out."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import narwhals as nw
import polars as pl

from eprofits._text import listing
from eprofits.diagnostics import InputError
from eprofits.io._lazy_frames import WORKING_PREFIX, collect, dtype_of, join_lookup, text
from eprofits.io._reading_warnings import Places
from eprofits.io._size_limits import DISTINCT_TEXTS_IN_ENGINE
from eprofits.io._type_inference import NumberFormat, infer_types

_WRITTEN = WORKING_PREFIX
_READ = f"{WORKING_PREFIX}read"


def recode(frame: Any, names: Iterable[str], read: Callable[[list[pl.Series]], Any]) -> Any:
    """Replace columns by what ``read`` makes of them, value by value, in memory or in an engine."""
    names = list(dict.fromkeys(names))
    if isinstance(frame, nw.DataFrame):
        native = frame.to_native()
        return nw.from_native(native.with_columns(read([native[name] for name in names])))
    names = [name for name in names if not dtype_of(frame, name).is_temporal()]
    distinct = [_distinct_texts(frame, name) for name in names]
    readings = read([texts.replace("", None) for texts in distinct])
    for name, texts, values in zip(names, distinct, readings, strict=True):
        dtype = pl.Datetime("us") if values.dtype.is_temporal() else pl.Float64
        lookup = pl.DataFrame({_WRITTEN: texts, _READ: values.cast(dtype)}).drop_nulls()
        frame = join_lookup(
            frame.with_columns(text(frame, name).alias(_WRITTEN)), lookup, [_WRITTEN]
        )
        frame = frame.with_columns(nw.col(_READ).alias(name)).drop(_WRITTEN, _READ)
    return frame


def _distinct_texts(frame: Any, name: str) -> pl.Series:
    distinct = frame.select(text(frame, name).alias(name)).unique()
    texts = collect(distinct.head(DISTINCT_TEXTS_IN_ENGINE.most + 1)).to_series()
    DISTINCT_TEXTS_IN_ENGINE.check(len(texts))
    return texts.sort()


def with_numbers(frame: Any, roles: Mapping[str, str], decimal: str | None = None) -> Any:
    """Read the text in these columns as numbers. Each is given with its role, for a refusal."""
    number_format = NumberFormat(decimal, point_is_usual=True)

    def read(cells: pl.Series) -> pl.Series:
        if isinstance(frame, nw.LazyFrame):  # a table in memory is typed already
            typed = infer_types(cells.to_frame(), Places("a row"), number_format, warnings=[])
            cells = typed.to_series()
        return require_numbers(cells, roles[cells.name])

    dtypes = {name: dtype_of(frame, name) for name in roles if name in frame.collect_schema()}
    names = [
        name for name, dtype in dtypes.items() if not dtype.is_numeric() and dtype != nw.Boolean
    ]
    return recode(frame, names, lambda columns: [read(cells) for cells in columns])


def require_numbers(values: pl.Series, role: str) -> pl.Series:
    if values.dtype.is_numeric() or values.null_count() == len(values):
        return values
    texts = values.drop_nulls().cast(pl.String)
    if role == "score" and texts.is_in(["True", "False"]).all():  # a model's own decisions
        return (values == "True").cast(pl.Float64)
    words = texts.filter(texts.cast(pl.Float64, strict=False).is_null())
    examples = (words if len(words) else texts).unique(maintain_order=True).head(3)
    raise InputError(
        f"The {role} column {values.name!r} must hold plain numbers, but has text such as "
        f"{listing(examples)}.",
        code="not-numbers",
        hint=("Correct those cells.", f"To use another column, name it with `{role}=`."),
    )
