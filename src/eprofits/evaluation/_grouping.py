"""Customers in named groups, by the values of one column."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats
from eprofits.data.infer._feature_screening import FEW_LEVELS

Groups: TypeAlias = list[tuple[str, Bools]]


def grouped(low: pl.Series, high: pl.Series, customers: Floats) -> Groups:
    """A row stands for so many customers, whose values lie between these two."""
    if high.dtype.is_numeric() and high.n_unique() > FEW_LEVELS:
        return bands(low, high, customers)
    counts = pl.DataFrame({"level": high, "count": customers}).group_by("level").sum()
    levels = counts.sort("count", "level", descending=[True, False])["level"].head(FEW_LEVELS)
    found = [
        ("(empty)" if each is None else str(each), high.eq_missing(each).to_numpy())
        for each in levels.sort(nulls_last=True)
    ]
    rest = ~np.any([rows for _, rows in found], axis=0)
    return found + ([("(all others)", rest)] if rest.any() else [])


def bands(
    lows: pl.Series,
    highs: pl.Series,
    customers: Floats,
    limits: Sequence[float] | None = None,
    unit: str = "",
) -> Groups:
    """Up to each limit, or else fifths of the customers."""
    low, high = (each.cast(pl.Float64).to_numpy() for each in (lows, highs))
    if limits is None:
        filled = np.isfinite(high)
        weights = {"weights": customers[filled], "method": "inverted_cdf"}
        limits = np.quantile(high[filled], np.arange(1, 5) / 5, **weights) if filled.any() else []
    band = np.where(np.isnan(high), -1, np.searchsorted(limits, high))
    members = [band == each for each in np.unique(band[band >= 0])]
    ends = [(float(low[rows].min()), float(high[rows].max())) for rows in members]
    written = _written({end for pair in ends for end in pair})
    found = [
        (" to ".join(dict.fromkeys(written[end] for end in pair)) + unit, rows)
        for pair, rows in zip(ends, members, strict=True)
    ]
    return found + ([("(empty)", band < 0)] if (band < 0).any() else [])


def _written(ends: set[float]) -> dict[float, str]:
    """Small numbers keep two significant digits, and years have no comma."""
    comma = "" if all(end.is_integer() and 1900 <= end <= 2100 for end in ends) else ","

    def text(end: float) -> str:
        places = 0 if abs(end) >= 100 else 2
        if 0 < abs(end) < 0.1:
            places = min(1 - math.floor(math.log10(abs(end))), 12)
        return f"{end:z{comma}.{places}f}".removesuffix(".00")

    return {end: text(end) for end in ends}
