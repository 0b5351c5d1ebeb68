"""Dates as people write them. The order of day and month is never guessed."""

import datetime
import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from eprofits._text import counted, listing
from eprofits.diagnostics import InputError
from eprofits.io._distinct_values import MISSING

_TIME = r"(?:[t ,]+\d{1,2}:\d\d.*)?$"
_CLOCK = r"[t ,](?P<h>\d{1,2}):(?P<m>\d\d)(?::(?P<s>\d\d(?:\.\d+)?))? ?(?P<half>[ap]\.?m)?"
_MONTH, _DAY, _YEAR = r"(?P<m>[a-z]{3})[a-z]*\.?", r"(?P<d>\d{1,2})", r"(?P<y>\d{4}|\d\d)"
_EITHER = r"^(?P<d>\d{1,2})[-/.] ?(?P<m>\d{1,2})[-/.] ?" + _YEAR + _TIME
_SHAPES = [
    r"^(?P<y>\d{4})[-/.](?P<m>\d{1,2})[-/.]" + _DAY + _TIME,
    r"^(?P<y>(?:19|20|99)\d\d)(?P<m>[01]\d)(?P<d>[0-3]\d)$",
    rf"^{_DAY}(?:st|nd|rd|th|\.)?[- ]?{_MONTH}[-, ]*{_YEAR}{_TIME}",
    rf"^{_MONTH} {_DAY}(?:st|nd|rd|th)?,? {_YEAR}{_TIME}",
    _EITHER,
]
_THREE_DIGITS = re.compile(r"\d\D*\d\D*\d")  # which every shape has
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
# A month alone, and how to write its first day.
_WHOLE_MONTHS = {
    r"^(\d{4})[-/.m](\d{1,2})$": "${1}-${2}-1",
    r"^((?:19|20)\d\d)([01]\d)$": "${1}-${2}-1",
    r"^(\d{1,2})[-/.](\d{4})$": "${2}-${1}-1",
    r"^([a-z]{3})[a-z]*\.?[-, ]*(\d{4})$": "1 ${1} ${2}",
    r"^(\d{4})[- ]([a-z]{3})[a-z]*$": "1 ${2} ${1}",
}
# Unix time in seconds, or in their thousandths, millionths or billionths.
_UNIX = r"^(?:\d{9}|\d{10}(?:\d{3}){0,3})(?:\.\d*)?$"


def _parts(cells: pl.Series) -> pl.DataFrame:
    """Each distinct cell's year, month and day as text, with the day first where that is open."""
    text = cells.cast(pl.String).drop_nulls().unique(maintain_order=True).alias("text")
    text = text.filter(~text.str.contains(f"{MISSING}|^0000-00-00"))
    low = pl.col("text").str.to_lowercase()
    return text.to_frame().with_columns(
        *(pl.coalesce(low.str.extract_groups(s).struct[part] for s in _SHAPES) for part in "ymd"),
        either=low.str.contains(_EITHER),
    )


def holds_dates(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return cells.dtype.is_temporal()
    first = (cells.drop_nulls() if cells.has_nulls() else cells).head(1000)
    if not any(map(_THREE_DIGITS.search, first.to_list())):
        return False
    parts = _parts(first)
    return 10 * parts["y"].null_count() < len(parts)


def _day_first(parts: pl.DataFrame, names: str, usual: bool | None) -> bool | None:
    either = parts.filter("either").with_columns(pl.col("d", "m").cast(pl.Int32))
    days, months = (either.filter(pl.col(part) > 12) for part in "dm")
    if len(days) and len(months):
        raise InputError(
            f"{names} has the day first in {days['text'][0]!r}, but the month first in "
            f"{months['text'][0]!r}. Write all dates one way."
        )
    if len(months) or (days["y"].str.len_chars() == 4).any():  # 24/12/31 may start with the year
        return months.is_empty()
    if usual is None and len(unsure := either.filter(pl.col("d") != pl.col("m"))):
        raise InputError(
            f"{names} has dates such as {unsure['text'][0]!r}, and none of them shows whether the "
            "day or the month comes first. Set `date_order=` to day-first or month-first."
        )
    return usual


def as_dates(
    columns: Sequence[pl.Series], day_first: bool | None, usual: bool | None = None
) -> tuple[list[pl.Series], bool | None]:
    """Read columns of one table, which share an order. ``usual`` holds if nothing else shows it."""
    parts = {each.name: _parts(each) for each in columns if not each.dtype.is_temporal()}
    if day_first is None and parts:
        day_first = _day_first(pl.concat(parts.values()), listing(parts), usual)
    return [
        _dates(each, parts[each.name], day_first) if each.name in parts else each
        for each in columns
    ], day_first


def _dates(cells: pl.Series, parts: pl.DataFrame, day_first: bool | None) -> pl.Series:
    if parts["either"].any() and len(other := parts.drop_nulls("y").filter(~pl.col("either"))):
        raise InputError(
            f"{cells.name!r} mixes dates such as {parts.filter('either')['text'][0]!r} and "
            f"{other['text'][0]!r}. A spreadsheet may have swapped day and month in some of them: "
            "export them again, written one way."
        )
    day, month = pl.col("d"), pl.col("m").replace(_MONTHS, [str(n + 1) for n in range(12)])
    if day_first is False and parts["either"].any():
        day, month = month, day
    year = pl.col("y").cast(pl.Int32)
    century = pl.when(year < 69).then(2000).otherwise(1900)  # as POSIX does
    year = (
        pl.when(pl.col("y").str.len_chars() == 2)
        .then((year + century).cast(pl.String))
        .otherwise("y")
    )
    dates = parts.select(pl.concat_str(year, month, day, separator="-")).to_series()
    dates = dates.str.to_date("%Y-%m-%d", strict=False)
    if len(unread := parts["text"].filter(dates.is_null())):
        order = {True: " with the day first", False: " with the month first", None: ""}[day_first]
        raise InputError(
            f"{cells.name!r} has {counted(len(unread), 'value')} that cannot be read as a date"
            f"{order * bool(parts['either'].any())}: {listing(unread, 3)}. Write dates as "
            "2024-12-31, or leave the cells empty."
        )
    times = dates.cast(pl.Datetime("us")) + _time_of_day(parts["text"])
    return coarsest(cells.cast(pl.String).replace_strict(parts["text"], times, default=None))


def _time_of_day(text: pl.Series) -> pl.Series:
    hour, minute, second = (pl.col(part).cast(pl.Float64).fill_null(0) for part in "hms")
    hour = (hour % 12 + 12 * pl.col("half").str.starts_with("p")).fill_null(hour)
    seconds = (3600 * hour + 60 * minute + second).clip(0, 86_399.999_999)  # 24:00 keeps its day
    clock = text.str.to_lowercase().str.extract_groups(_CLOCK).struct.unnest()
    return clock.select((seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))).to_series()


def coarsest(times: pl.Series) -> pl.Series:
    """Timestamps that all fall on midnight are dates. A time is that of the clock, in any zone."""
    return times if (times.dt.time() != datetime.time()).any() else times.dt.date()


def as_date(name: str, value: object, day_first: bool | None) -> datetime.date:
    found = as_dates([pl.Series(f"`{name}=`", [str(value).strip()])], day_first)[0][0][0]
    if not isinstance(found, datetime.date):
        raise InputError(f"`{name}=` takes a date such as 2024-12-31, not {value!r}.")
    return datetime.date.fromordinal(found.toordinal())


def as_months_or_dates(
    columns: Sequence[pl.Series], day_first: bool | None, usual: bool | None = None
) -> tuple[list[pl.Series], bool | None]:
    """As ``as_dates``, and a month without a day is its first day."""

    def with_days(cells: pl.Series) -> pl.Series:
        text = cells.cast(pl.String)
        distinct = text.drop_nulls().unique()
        for shape, first in _WHOLE_MONTHS.items():
            months = distinct.filter(distinct.str.contains(f"(?i){shape}"))
            if len(months):
                text = text.replace(months, months.str.replace(f"(?i){shape}", first))
        return text

    given = [each if each.dtype.is_temporal() else with_days(each) for each in columns]
    return as_dates(given, day_first, usual)


def holds_unix_times(cells: pl.Series) -> bool:
    """Phone numbers look the same, so only a header can say that these are times."""
    first = cells.drop_nulls().head(1000).cast(pl.String)
    first = first.filter(~first.str.contains(rf"{MISSING}|^0(\.0)?$"))
    return 2 * first.str.contains(_UNIX).sum() > len(first)


def without_times(cells: pl.Series) -> pl.Series:
    """Each cell's day, as a date or as text for ``as_dates``, which is slow on distinct cells."""
    if cells.dtype.is_temporal():
        return cells.dt.date()
    text = cells.cast(pl.String)
    if holds_unix_times(cells):
        seconds = text.str.head(10).str.strip_chars_end(".").cast(pl.Int64, strict=False)
        days = (seconds // 86_400).set(~text.str.contains(_UNIX), None).cast(pl.Date)
        return days.cast(pl.String).fill_null(text.str.replace(r"^0(\.0)?$", "1970-01-01"))
    return text.str.replace(r"(?i)[t ,]+\d{1,2}:\d\d.*$|\.0$", "")


def zones(cells: pl.Series) -> Counter[str]:
    """Timestamps by the time zone that they state, which is "" if none. Dates have no zone."""
    found = Counter[str]()
    if isinstance(cells.dtype, pl.Datetime):
        found[zone_name(cells.dtype.time_zone or "")] = cells.count()
    elif cells.dtype == pl.String:
        times = cells.filter(cells.str.contains(r"\d:\d\d"))
        after = times.str.replace(r"(?i)^[^:]*:\d\d(?::\d\d)?(?:[.,]\d+)? ?(?:[ap]\.?m\b\.?)?", "")
        for written, count in after.alias("zone").value_counts().iter_rows():
            found[zone_name(written.strip())] += count
    return +found


def zone_name(written: str) -> str:
    if offset := re.match(r"(?i)(?:utc|gmt)? ?([-+])(\d\d?):?(\d\d)?\b", written):
        written = f"{offset[1]}{offset[2]:0>2}:{offset[3] or '00'}"
    return "UTC" if re.fullmatch(r"(?i)z|(etc/)?(utc|gmt)|[-+]00:00", written) else written
