"""Days and months as whole numbers.

Days are counted from 1970-01-01, and months from January of the year 0.
"""

import datetime

import polars as pl

from eprofits.economics._time_units import DAYS_PER_MONTH

NEVER = 10**7  # the end of what still runs
EPOCH = datetime.date(1970, 1, 1)


def date_of(day: int) -> datetime.date:
    return EPOCH + datetime.timedelta(day)


def day_of(date: datetime.date) -> int:
    return (date - EPOCH).days


def today() -> int:
    return day_of(datetime.date.today())


def month_of(day: int) -> int:
    date = date_of(day)
    return 12 * date.year + date.month - 1


def first_day(month: int) -> int:
    return day_of(datetime.date(month // 12, month % 12 + 1, 1))


def month_name(month: int) -> str:
    return f"{month // 12}-{month % 12 + 1:02d}"


def days(dates: pl.Series) -> pl.Series:
    return dates.cast(pl.Date).cast(pl.Int32)


def months(day: pl.Expr) -> pl.Expr:
    date = day.cast(pl.Date)
    return 12 * date.dt.year() + date.dt.month().cast(pl.Int32) - 1


def month_after(cutoff: pl.Expr) -> pl.Expr:
    """The month that most of the 30 days from a cut-off fall in."""
    return months(cutoff.cast(pl.Date).cast(pl.Int32) + 15)


def months_before(start: pl.Expr, cutoff: pl.Expr) -> pl.Expr:
    """The monthly anniversaries of a start that fall before a cut-off."""
    eve = (cutoff - 1).cast(pl.Date)
    early = eve.dt.day() < start.cast(pl.Date).dt.day()
    short = cutoff.cast(pl.Date).dt.day() == 1  # the 31st has its anniversary on the 30th
    return months(cutoff - 1) - months(start) - (early & ~short).cast(pl.Int32)


def is_placeholder(day: pl.Expr) -> pl.Expr:
    """What systems write for no date."""
    year = day.cast(pl.Date).dt.year()
    return (day == 0) | (year <= 1900) | (year >= 2099)


def horizon_end(day: datetime.date, horizon: float) -> datetime.date:
    """The last day of so many months after a day. From a month's end, it is a month's end."""
    whole_months = f"{int(horizon)}mo"
    same_day = pl.lit(day).dt.offset_by(whole_months)
    eve_of_next_day = pl.lit(day).dt.offset_by("1d").dt.offset_by(whole_months).dt.offset_by("-1d")
    last_day: datetime.date = pl.select(pl.max_horizontal(same_day, eve_of_next_day)).item()
    return last_day + datetime.timedelta(round(horizon % 1 * DAYS_PER_MONTH))
