"""Histograms of the columns of a lazy frame, which its engine works out."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import polars as pl

from eprofits.io._lazy_frames import aggregate_by, numbers, text, totals

_VALUE_BINS = 4096
_TINY = 1e-9


class ValueRange(NamedTuple):
    low: float
    high: float


def value_ranges(frame: Any, columns: dict[Any, nw.Expr]) -> dict[Any, ValueRange]:
    """The least and the greatest finite value of each expression, in one pass."""
    if not columns:
        return {}
    aggregates = {}
    finite = {key: nw.when(values.abs() < 1e300).then(values) for key, values in columns.items()}
    for key, values in finite.items():
        aggregates[key, "min"] = values.min()
        aggregates[key, "max"] = values.max()
    ends = totals(frame, aggregates)
    return {key: ValueRange(ends[key, "min"] or 0.0, ends[key, "max"] or 0.0) for key in columns}


def value_bin(values: nw.Expr, span: ValueRange, bins: int = _VALUE_BINS) -> nw.Expr:
    """Rising numbers for bins that widen with the value. A missing value gets -1."""
    low, high = span
    inside = values.clip(low, high)
    stretched = (inside - low) * (9999 / (high - low or 1)) + 1  # from 1 to 10,000
    by_range = (stretched.log() * (bins / math.log(10_000))).floor()
    # An outlier stretches those bins, so they are also cut at every step of equal ratio.
    magnitude = inside.clip(_TINY).log()
    if low < 0:
        magnitude = magnitude - (-inside).clip(_TINY).log()
    by_ratio = ((magnitude + 999) * (bins / 8)).floor()
    return nw.when(values.is_null()).then(-1.0).otherwise(by_range + by_ratio)


def score_bin(scores: nw.Expr, span: ValueRange, bins: int) -> nw.Expr:
    """Bins of equal width in log-odds, between the lowest and the highest score."""
    least, most = (math.log((end + _TINY) / (1 - end + _TINY)) for end in span)
    log_odds = ((scores + _TINY) / (1 + _TINY - scores)).log()
    return ((log_odds - least) * (bins / (most - least or 1))).floor().clip(0.0, bins - 1.0)


def band(values: nw.Expr, limits: Sequence[float]) -> nw.Expr:
    """The number of limits that a value is above. It costs far less than a logarithm."""
    first, *others = [(values > float(limit)).cast(nw.Int8) for limit in limits or [math.inf]]
    return sum(others, first)


def is_numeric(frame: Any, name: str) -> bool:
    return bool(frame.collect_schema()[name].is_numeric())


def numbers_or_text(frame: Any, name: str) -> nw.Expr:
    return numbers(frame, name) if is_numeric(frame, name) else text(frame, name)


def histogram(
    frame: Any,
    values: nw.Expr,
    span: ValueRange | None,
    *,
    keys: dict[str, nw.Expr] | None = None,
    sums: dict[str, nw.Expr] | None = None,
) -> pl.DataFrame:
    """Count and sum by bin of a number with this span, or else by level, and by further keys.

    The first column tells the bins apart, and ``low`` and ``high`` give the values in each row.
    """
    keys = keys or {}
    aggregates = {name: (terms, "sum") for name, terms in (sums or {}).items()}
    if span is not None:
        bins = {"bin": value_bin(values, span)}
        return aggregate_by(
            frame, bins | keys, low=(values, "min"), high=(values, "max"), **aggregates
        )
    table = aggregate_by(frame, {"low": values} | keys, **aggregates)
    levels = table["low"]
    if levels.dtype == pl.String:
        levels = levels.replace("", None)
    return table.with_columns(low=levels, high=levels)


def quantile_bins(bins: pl.DataFrame, shares: Sequence[float]) -> pl.DataFrame:
    """The bins of a histogram in which these shares of its rows are reached."""
    reached = bins["rows"].to_numpy().cumsum()
    positions: list[int] = np.searchsorted(reached, np.multiply(shares, reached[-1])).tolist()
    return bins[positions]
