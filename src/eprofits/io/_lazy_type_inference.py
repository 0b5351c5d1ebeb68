"""Text in an engine, read as in memory: distinct values come back, and readings go out."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import narwhals as nw
import polars as pl

from eprofits._text import listing
from eprofits.diagnostics import InputError
from eprofits.io._lazy_frames import OWN, collected, joined, kind, text
from eprofits.io._size_limits import most, within
from eprofits.io._type_inference import Places, typed

_DISTINCT = "different texts in a column that is read in its engine"


def recoded(frame: Any, names: Iterable[str], read: Callable[[list[pl.Series]], Any]) -> Any:
    """Replace columns by what ``read`` makes of them, value by value, in memory or in an engine."""
    names = list(dict.fromkeys(names))
    if isinstance(frame, nw.DataFrame):
        native = frame.to_native()
        return nw.from_native(native.with_columns(read([native[name] for name in names])))
    names = [name for name in names if not kind(frame, name).is_temporal()]
    asked = (frame.select(text(frame, name).alias(name)).unique() for name in names)
    cells = [collected(each.head(most(_DISTINCT) + 1)).to_series().sort() for each in asked]
    within(_DISTINCT, max(map(len, cells), default=0))
    for written, values in zip(
        cells, read([each.replace("", None) for each in cells]), strict=True
    ):
        common = pl.Datetime("us") if values.dtype.is_temporal() else pl.Float64
        small = pl.DataFrame({OWN: written, f"{OWN}read": values.cast(common)}).drop_nulls()
        frame = joined(frame.with_columns(text(frame, written.name).alias(OWN)), small, [OWN])
        frame = frame.with_columns(nw.col(f"{OWN}read").alias(written.name)).drop(*small.columns)
    return frame


def with_numbers(frame: Any, roles: Mapping[str, str], decimal: str | None = None) -> Any:
    """Read the text in these columns as numbers. Each is given with its role, for a refusal."""

    def read(cells: pl.Series) -> pl.Series:
        if isinstance(frame, nw.LazyFrame):  # a table in memory is typed already
            cells = typed(cells.to_frame(), Places("a row"), decimal, True, [], (), ()).to_series()
        return require_numbers(cells, roles[cells.name])

    held = {name: kind(frame, name) for name in roles if name in frame.collect_schema()}
    names = [name for name, each in held.items() if not each.is_numeric() and each != nw.Boolean]
    return recoded(frame, names, lambda columns: [read(each) for each in columns])


def require_numbers(values: pl.Series, role: str) -> pl.Series:
    if values.dtype.is_numeric() or values.null_count() == len(values):
        return values
    spelt = values.drop_nulls().cast(pl.String)
    if role == "score" and spelt.is_in(["True", "False"]).all():  # a model's own decisions
        return (values == "True").cast(pl.Float64)
    words = spelt.filter(spelt.cast(pl.Float64, strict=False).is_null())
    shown = (words if len(words) else spelt).unique(maintain_order=True).head(3)
    raise InputError(
        f"The {role} column {values.name!r} must hold plain numbers, but has text such as "
        f"{listing(shown)}. Correct those cells. To use another column, name it with `{role}=`."
    )
