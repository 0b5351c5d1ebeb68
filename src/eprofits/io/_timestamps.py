"""Dates and timestamps that their source has typed, made the same whatever the source.

A timestamp with a zone is taken in UTC, since a database keeps the moment and not the zone. A date
beyond the calendar, such as a database's infinity, stands for no date and becomes missing.
"""

import datetime
from typing import Any

import narwhals as nw
import polars as pl

_EPOCH = datetime.date(1970, 1, 1)
_FIRST_DAY = (datetime.date.min - _EPOCH).days
_LAST_DAY = (datetime.date.max - _EPOCH).days
_TICKS_IN_A_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
_INFINITE_TICKS = 2**63 - 1  # which in nanoseconds is only in the year 2262


def plain_times(times: pl.Series) -> pl.Series:
    """Dates, or timestamps without a zone."""
    plain = _plain(pl.first(), times.dtype)
    return times.to_frame().select(plain).to_series()


def plain_time(moment: datetime.date | None) -> datetime.datetime | None:
    """The same for one date, or for any library's timestamp."""
    if moment is None:
        return None
    if not isinstance(moment, datetime.datetime):
        return datetime.datetime.combine(moment, datetime.time())
    offset = moment.utcoffset() or datetime.timedelta()
    try:
        return datetime.datetime.combine(moment.date(), moment.time()) - offset
    except OverflowError:
        return None


def with_plain_times(frame: Any) -> Any:
    """The same for a lazy narwhals frame, whose engine may then work out days by itself."""
    native = frame.to_native()
    if isinstance(native, pl.LazyFrame):
        for name, dtype in native.collect_schema().items():
            if dtype in (pl.Date, pl.Datetime):
                native = native.with_columns(_plain(pl.col(name), dtype))
        return nw.from_native(native)
    if frame.implementation.is_duckdb():
        return nw.from_native(with_plain_times_in_duckdb(native))
    if frame.implementation.is_dask():
        for name, dtype in frame.collect_schema().items():
            if getattr(dtype, "time_zone", None):
                in_utc = nw.col(name).dt.convert_time_zone("UTC")
                frame = frame.with_columns(in_utc.dt.replace_time_zone(None))
    return frame


def with_plain_times_in_duckdb(relation: Any) -> Any:
    replacements = []
    for name, dtype in zip(relation.columns, map(str, relation.types), strict=True):
        if not dtype.startswith(("DATE", "TIMESTAMP")) or dtype.endswith("]"):
            continue
        column = '"' + name.replace('"', '""') + '"'
        plain = f"timezone('UTC', {column})" if dtype.endswith("ZONE") else column
        replacements.append(f"CASE WHEN isfinite({column}) THEN {plain} END AS {column}")
    if not replacements:
        return relation
    return relation.project(f"* REPLACE ({', '.join(replacements)})")


def _plain(times: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    ticks = times.to_physical()  # since 1970 in UTC
    if not isinstance(dtype, pl.Datetime):
        return pl.when(ticks.is_between(_FIRST_DAY, _LAST_DAY)).then(times)
    day = ticks // _TICKS_IN_A_DAY[dtype.time_unit]
    is_finite = ticks.is_between(-_INFINITE_TICKS, _INFINITE_TICKS, closed="none")
    real = pl.when(is_finite & day.is_between(_FIRST_DAY, _LAST_DAY)).then(ticks)
    return real.cast(pl.Datetime(dtype.time_unit))
