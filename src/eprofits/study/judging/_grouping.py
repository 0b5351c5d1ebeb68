"""Customers in named groups, by the values of one column."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import polars as pl

from eprofits._inputs import Bools, Floats
from eprofits.tables._screening import FEW_LEVELS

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
    found = []
    for rows in (band == each for each in np.unique(band[band >= 0])):
        ends = [
            f"{end:z,.{0 if abs(end) >= 100 else 2}f}".removesuffix(".00")
            for end in (low[rows].min(), high[rows].max())
        ]
        found.append((" to ".join(dict.fromkeys(ends)) + unit, rows))
    return found + ([("(empty)", band < 0)] if (band < 0).any() else [])
