"""Customers in named groups by the values of one column, and each model's profit within them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats
from eprofits._records import Record
from eprofits.data._identifiers import FEW_LEVELS

# The two segmentations that are no column of the table.
BY_VALUE = "value_quintile"
BY_TENURE = "tenure_band"
TENURE_BAND_LIMITS = (6, 12, 24, 48)  # months
FIFTHS = (0.2, 0.4, 0.6, 0.8)
EMPTY_LABEL = "(empty)"


class CustomerGroup(NamedTuple):
    label: str
    rows: Bools


class Segment(Record):
    """One model's result in one group of customers."""

    segment: str
    """The group."""
    name: str
    """The model."""
    customers: int
    """[customers] The size of the group."""
    churners: int
    """[customers] How many of them churned."""
    contacted: int
    """[customers] How many of them the model contacts."""
    e_profits: float
    """[money] The model's profit there."""
    e_profits_per_customer: float
    """[money] That profit, divided by the size of the group."""
    everyone: float
    """[money] The profit of contacting everyone in the group."""


@dataclass(frozen=True, kw_only=True)
class SumsByValue:
    """Sums over customers who are alike in the value that segments them. A row may be just one."""

    low: pl.Series  # the least of each row's values
    high: pl.Series
    customers: Floats
    churners: Any
    everyone: Floats  # the profit of contacting them all
    contacted: dict[str, Any]  # by model
    profit: dict[str, Floats]  # by model
    limits: Sequence[float] | None = None  # of the bands, if they are fixed already


def segment_table(sums: SumsByValue, by: str) -> list[Segment]:
    if by == BY_TENURE:
        groups = _bands(sums.low, sums.high, TENURE_BAND_LIMITS, unit=" months")
    elif by == BY_VALUE:
        limits = _fifths(sums.high, sums.customers) if sums.limits is None else sums.limits
        groups = _bands(sums.low, sums.high, limits)
    else:
        groups = group_by_value(sums.low, sums.high, sums.customers)

    table = []
    for label, rows in groups:
        size = whole_customers(sums.customers[rows].sum())
        for name, profits in sums.profit.items():
            profit = float(profits[rows].sum()) + 0.0  # never minus zero
            table.append(
                Segment(
                    segment=label,
                    name=name,
                    customers=size,
                    churners=whole_customers(sums.churners[rows].sum()),
                    contacted=whole_customers(sums.contacted[name][rows].sum()),
                    e_profits=profit,
                    e_profits_per_customer=profit / size,
                    everyone=float(sums.everyone[rows].sum()),
                )
            )
    return table


def whole_customers(count: float) -> int:
    """Round up, as an average campaign may have part of a customer."""
    return math.ceil(round(float(count), 6))


def group_by_value(low: pl.Series, high: pl.Series, customers: Floats) -> list[CustomerGroup]:
    """Fifths of a column of many numbers, and otherwise its commonest levels.

    A row stands for so many customers, whose values lie between ``low`` and ``high``.
    """
    if high.dtype.is_numeric() and high.n_unique() > FEW_LEVELS:
        return _bands(low, high, _fifths(high, customers))
    counts = pl.DataFrame({"level": high, "count": customers}).group_by("level").sum()
    commonest = counts.sort("count", "level", descending=[True, False])["level"].head(FEW_LEVELS)
    groups = []
    for level in commonest.sort(nulls_last=True):
        label = EMPTY_LABEL if level is None else str(level)
        groups.append(CustomerGroup(label, high.eq_missing(level).to_numpy()))
    others = ~np.any([group.rows for group in groups], axis=0)
    if others.any():
        groups.append(CustomerGroup("(all others)", others))
    return groups


def _fifths(column: pl.Series, customers: Floats) -> Sequence[float]:
    """The values that cut the customers into five groups of one size."""
    values = column.cast(pl.Float64).to_numpy()
    filled = np.isfinite(values)
    if not filled.any():
        return []
    limits = np.quantile(values[filled], FIFTHS, weights=customers[filled], method="inverted_cdf")
    return list(limits)


def _bands(
    lows: pl.Series, highs: pl.Series, limits: Sequence[float], unit: str = ""
) -> list[CustomerGroup]:
    """A group up to each limit, named by the least and the greatest value that it holds."""
    low = lows.cast(pl.Float64).to_numpy()
    high = highs.cast(pl.Float64).to_numpy()
    empty = np.isnan(high)
    band_of_row = np.where(empty, -1, np.searchsorted(limits, high))
    members = [band_of_row == band for band in np.unique(band_of_row[~empty])]
    spans = [(float(low[rows].min()), float(high[rows].max())) for rows in members]
    are_years = all(end.is_integer() and 1900 <= end <= 2100 for span in spans for end in span)

    groups = []
    for (least, greatest), rows in zip(spans, members, strict=True):
        first = _number_text(least, are_years)
        last = _number_text(greatest, are_years)
        label = first if first == last else f"{first} to {last}"
        groups.append(CustomerGroup(label + unit, rows))
    if empty.any():
        groups.append(CustomerGroup(EMPTY_LABEL, empty))
    return groups


def _number_text(number: float, is_year: bool) -> str:
    """Small numbers keep two significant digits, and years have no comma."""
    comma = "" if is_year else ","
    places = 0 if abs(number) >= 100 else 2
    if 0 < abs(number) < 0.1:
        places = min(1 - math.floor(math.log10(abs(number))), 12)
    return f"{number:z{comma}.{places}f}".removesuffix(".00")
