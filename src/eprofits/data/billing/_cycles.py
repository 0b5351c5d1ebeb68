"""Billing cycles: how many months lie between two days, and on which day one comes round."""

import polars as pl

from eprofits.data._calendar import months
from eprofits.economics._time_units import DAYS_PER_MONTH

WEEK = 7 / DAYS_PER_MONTH  # months


def whole_cycle(start: pl.Expr, end: pl.Expr) -> pl.Expr:
    """The months from one day to another if they are whole months or weeks, and else null.

    Some systems count 30 days as a month, and 360 as a year.
    """
    length = end - start
    count = (length / DAYS_PER_MONTH).round()
    is_near = (length - count * DAYS_PER_MONTH).abs() <= 1.6 + 0.35 * count
    # From 31 January to 28 February, such a period starts in February or on the day before it.
    is_february = (length == 28) & start.cast(pl.Date).dt.ordinal_day().is_between(31, 59)
    return (
        pl.when((count >= 1) & (is_near | is_february))
        .then(count)
        .when(length.is_in([7, 14, 28]))
        .then(length / DAYS_PER_MONTH)
    )


def day_after_cycles(start: pl.Expr, length: pl.Expr) -> pl.Expr:
    """The day so many months after a start. Weeks and other parts of a month go by their days."""
    whole = length.round().cast(pl.Int32)
    month = months(start) + whole
    first = pl.date(month // 12, month % 12 + 1, 1)
    day = pl.min_horizontal(start.cast(pl.Date).dt.day(), first.dt.days_in_month())
    by_calendar = first.cast(pl.Int32) + day - 1
    by_days = start + (length * DAYS_PER_MONTH).round().cast(pl.Int32)
    return pl.when((length - whole).abs() < 1e-9).then(by_calendar).otherwise(by_days)


def next_renewal(start: pl.Expr, cycle: pl.Expr, as_of: int) -> pl.Expr:
    """The first day after ``as_of`` on which a cycle that began at the start comes round."""
    nearest = ((as_of - start) / (cycle * DAYS_PER_MONTH)).round().clip(1)
    candidate = day_after_cycles(start, nearest * cycle)
    following = day_after_cycles(start, (nearest + 1) * cycle)
    return pl.when(candidate > as_of).then(candidate).otherwise(following).cast(pl.Int32)
