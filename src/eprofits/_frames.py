"""Columns of a user's data frame, and results in that frame's library."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from eprofits._arrays import Indices
from eprofits.diagnostics import InputError, unknown


def column(frame: Any, name: str) -> Any:
    """Return a column of any eager data frame, as that library's series."""
    import narwhals as nw

    table = nw.from_native(frame, eager_only=True, pass_through=True)
    if not isinstance(table, nw.DataFrame):
        raise InputError(
            f"Column {name!r} is read from X, so X must be a pandas or Polars data frame, "
            f"not {type(frame).__name__}.",
            code="not-a-data-frame",
        )
    if name not in table.columns:
        raise unknown("column", name, table.columns)
    return table.get_column(name).to_native()


def distinct(frame: Any, name: str) -> tuple[list[Any], Indices]:
    """Return a column's distinct values, and each row's place among them, or -1 if missing."""
    import narwhals as nw

    values = column(frame, name)
    if hasattr(values, "factorize"):  # pandas, whose columns may mix types
        places, levels = values.factorize()
        return list(levels), np.asarray(places)
    cells = nw.from_native(values, series_only=True).to_frame().to_polars().to_series()
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    levels = cells.drop_nulls().unique(maintain_order=True)
    if levels.is_empty():
        return [], np.full(len(cells), -1)
    places = cells.replace_strict(levels, range(len(levels)), default=-1)
    return levels.to_list(), places.to_numpy()


def frame_like(columns: Mapping[str, Any], *sources: Any, same_index: bool = False) -> Any:
    """Build a frame in the library of the first source that has one, or else in Polars."""
    import narwhals as nw

    for source in sources:
        like = nw.from_native(source, allow_series=True, pass_through=True)
        if isinstance(like, nw.DataFrame | nw.Series):
            frame: Any = nw.from_dict(dict(columns), backend=like.implementation).to_native()
            if same_index and like.implementation.is_pandas_like():
                frame.index = source.index
            return frame
    return nw.from_dict(dict(columns), backend="polars").to_native()


def frame_in_library_of(table: Any, source: Any) -> Any:
    """A Polars frame in the source's library. It goes through NumPy, and so needs no pyarrow."""
    import polars as pl

    if isinstance(frame_like({"empty": np.empty(0)}, source), pl.DataFrame):
        return table
    # NumPy has no booleans that may be missing, and scikit-learn takes no objects as labels.
    booleans_as_floats = []
    for series in table:
        if series.dtype == pl.Boolean and series.has_nulls():
            booleans_as_floats.append(series.cast(pl.Float64))
    columns = {}
    for series in table.with_columns(booleans_as_floats):
        columns[series.name] = series.to_list() if series.dtype == pl.String else series.to_numpy()
    return frame_like(columns, source)
