"""Dates as people write them. The order of day and month is never guessed.

A time that states its offset is taken in UTC, as a typed one is.
"""

import datetime
import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from eprofits._text import counted, listing
from eprofits.diagnostics import InputError
from eprofits.io._distinct_values import MISSING
from eprofits.io._timestamps import plain_times

_TIME = r"(?:[t ,]+\d{1,2}:\d\d.*)?$"
_CLOCK = r"[t ,](?P<h>\d{1,2}):(?P<m>\d\d)(?::(?P<s>\d\d(?:\.\d+)?))? ?(?P<half>[ap]\.?m)?"
# After the clock, as +01, -0800 or GMT+5:30. A range of hours, as in 9:00 - 10:00, is none.
_OFFSET = (
    r"(?i)\d:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]\.?m\.?)? ?(?:utc|gmt)?"
    r"(?P<sign>[-+])(?P<h>\d\d?)(?::?(?P<m>\d\d))?(?:$|[ :\[(])"
)
_OFFSET_FROM_UTC = r":\d\d[^-+]*[-+][0:]*[1-9]"  # a quick test, which most columns fail
# By how many days UTC differs from the written day, a time that moves it so far.
_MOVING_TIMES = {-1: " 00:00+24", 0: "", 1: " 00:00-24"}
_NO_DATE = rf"{MISSING}|^0000-00-00|^[-+]?infinity$"
_EXCEL_SERIAL = r"^[2-6]\d{4}([.,]\d+)?$"  # days since 1899, from 1954 to 2091
_EXCEL_EPOCH = datetime.date(1899, 12, 30)
_MONTH = r"(?P<m>[a-z]{3})[a-z]*\.?"
_DAY = r"(?P<d>\d{1,2})"
_YEAR = r"(?P<y>\d{4}|\d\d)"
# Such as 03/04/2024, where either the day or the month may come first.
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


def holds_dates(cells: pl.Series) -> bool:
    """Whether nine in ten of the first distinct cells look like dates."""
    if cells.dtype != pl.String:
        return cells.dtype.is_temporal()
    filled = cells.drop_nulls() if cells.has_nulls() else cells
    first = filled.head(1000)
    if not any(map(_THREE_DIGITS.search, first.to_list())):
        return False
    parts = _split_dates(first)
    return 10 * parts["y"].null_count() < len(parts)


def as_dates(
    columns: Sequence[pl.Series], day_first: bool | None, usual: bool | None = None
) -> tuple[list[pl.Series], bool | None]:
    """Read columns of one table, which share an order, and return whether the day came first.

    The ``usual`` order holds if neither ``day_first`` nor any cell shows it.
    """
    parts = {cells.name: _split_dates(cells) for cells in columns if not cells.dtype.is_temporal()}
    if day_first is None and parts:
        day_first = _find_order(pl.concat(parts.values()), listing(parts), usual)
    dates = [
        _parse(cells, parts[cells.name], day_first) if cells.name in parts else cells
        for cells in columns
    ]
    return dates, day_first


def as_date(option: str, given: object, day_first: bool | None) -> datetime.date:
    """Read the date that an option was given."""
    if type(given) is datetime.date:  # and no datetime, whose day depends on its offset
        return given
    (dates,), _ = as_dates([pl.Series(f"`{option}=`", [str(given).strip()])], day_first)
    moment = dates[0]
    if not isinstance(moment, datetime.date):
        raise InputError(
            f"`{option}=` takes a date such as 2024-12-31, not {given!r}.", code="unreadable-dates"
        )
    return datetime.date.fromordinal(moment.toordinal())


def as_months_or_dates(
    columns: Sequence[pl.Series], day_first: bool | None, usual: bool | None = None
) -> tuple[list[pl.Series], bool | None]:
    """As ``as_dates``, and a month without a day is its first day."""
    with_days = [
        cells if cells.dtype.is_temporal() else _add_first_days(cells) for cells in columns
    ]
    return as_dates(with_days, day_first, usual)


def _add_first_days(cells: pl.Series) -> pl.Series:
    text = cells.cast(pl.String)
    distinct = text.drop_nulls().unique()
    for shape, first_day in _WHOLE_MONTHS.items():
        months = distinct.filter(distinct.str.contains(f"(?i){shape}"))
        if len(months):
            text = text.replace(months, months.str.replace(f"(?i){shape}", first_day))
    return text


def _split_dates(cells: pl.Series) -> pl.DataFrame:
    """Each distinct "text" with its "y", "m" and "d" as text.

    Where "either" the day or the month may come first, the day is taken to.
    """
    text = cells.cast(pl.String).drop_nulls().unique(maintain_order=True).alias("text")
    text = text.filter(~text.str.contains(_NO_DATE))
    lower = pl.col("text").str.to_lowercase()

    def part(name: str) -> pl.Expr:
        return pl.coalesce(lower.str.extract_groups(shape).struct[name] for shape in _SHAPES)

    return text.to_frame().with_columns(
        y=part("y"), m=part("m"), d=part("d"), either=lower.str.contains(_EITHER)
    )


def _find_order(parts: pl.DataFrame, names: str, usual: bool | None) -> bool | None:
    """Whether the day comes first, or None if that does not matter."""
    either = parts.filter("either").with_columns(pl.col("d", "m").cast(pl.Int32))
    day_first = either.filter(pl.col("d") > 12)
    month_first = either.filter(pl.col("m") > 12)
    if len(day_first) and len(month_first):
        raise InputError(
            f"{names} has the day first in {day_first['text'][0]!r}, but the month first in "
            f"{month_first['text'][0]!r}.",
            code="mixed-date-orders",
            hint="Write all dates one way.",
        )
    if len(month_first):
        return False
    if (day_first["y"].str.len_chars() == 4).any():  # 24/12/31 may start with the year
        return True
    ambiguous = either.filter(pl.col("d") != pl.col("m"))
    if usual is None and len(ambiguous):
        raise InputError(
            f"{names} has dates such as {ambiguous['text'][0]!r}, and none of them shows whether "
            "the day or the month comes first.",
            code="ambiguous-date-order",
            hint="Set `date_order=` to day-first or month-first.",
        )
    return usual


def _parse(cells: pl.Series, parts: pl.DataFrame, day_first: bool | None) -> pl.Series:
    either = parts.filter("either")
    unmistakable = parts.drop_nulls("y").filter(~pl.col("either"))
    if len(either) and len(unmistakable):
        raise InputError(
            f"{cells.name!r} mixes dates such as {either['text'][0]!r} and "
            f"{unmistakable['text'][0]!r}.",
            code="mixed-date-formats",
            hint="A spreadsheet may have swapped day and month in some of them: export them "
            "again, written one way.",
        )
    day = pl.col("d")
    month = pl.col("m").replace(_MONTHS, [str(number) for number in range(1, 13)])
    if day_first is False and len(either):
        day, month = month, day
    written = parts.select(pl.concat_str(_full_year(), month, day, separator="-")).to_series()
    dates = written.str.to_date("%Y-%m-%d", strict=False)

    unreadable = parts["text"].filter(dates.is_null())
    refuse_excel_serials(unreadable.alias(cells.name))
    if len(unreadable):
        order = ""
        if len(either) and day_first is not None:
            order = " with the day first" if day_first else " with the month first"
        raise InputError(
            f"{cells.name!r} has {counted(len(unreadable), 'value')} that cannot be read as a date"
            f"{order}: {listing(unreadable, 3)}.",
            code="unreadable-dates",
            hint="Write dates as 2024-12-31, or leave the cells empty.",
        )
    times = dates.cast(pl.Datetime("us")) + _time_in_utc(parts["text"])
    by_row = cells.cast(pl.String).replace_strict(parts["text"], plain_times(times), default=None)
    return dates_if_all_midnight(by_row)


def refuse_excel_serials(cells: pl.Series) -> None:
    """For cells that should be dates, and cannot be read as such."""
    text = cells.cast(pl.String)
    serials = text.filter(text.str.contains(_EXCEL_SERIAL))
    if len(serials):
        day = _EXCEL_EPOCH + datetime.timedelta(int(serials[0][:5]))
        raise InputError(
            f"{cells.name!r} has numbers that look like Excel's serial dates, such as "
            f"{serials[0]}, which in most workbooks means {day}.",
            code="excel-serial-dates",
            hint="In Excel, format the column as dates and save the file again.",
        )


def _full_year() -> pl.Expr:
    year = pl.col("y").cast(pl.Int32)
    century = pl.when(year < 69).then(2000).otherwise(1900)  # as POSIX does
    is_short = pl.col("y").str.len_chars() == 2
    return pl.when(is_short).then((year + century).cast(pl.String)).otherwise("y")


def _time_in_utc(text: pl.Series) -> pl.Series:
    """The time since the written day began in UTC, which may be negative or over a day."""
    hour, minute, second = (pl.col(part).cast(pl.Float64).fill_null(0) for part in "hms")
    # Without am or pm, the first is null and the hour stays as it is.
    hour = (hour % 12 + 12 * pl.col("half").str.starts_with("p")).fill_null(hour)
    seconds = (3600 * hour + 60 * minute + second).clip(0, 86_399.999_999)  # 24:00 keeps its day
    clock = text.str.to_lowercase().str.extract_groups(_CLOCK).struct.unnest()
    in_utc = clock.select(seconds).to_series() - _offset_seconds(text)
    return (in_utc * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))


def _offset_seconds(text: pl.Series) -> pl.Series:
    hours, minutes = (pl.col(part).cast(pl.Int64).fill_null(0) for part in "hm")
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    offset = text.str.extract_groups(_OFFSET).struct.unnest()
    return offset.select(sign * (3600 * hours + 60 * minutes)).to_series()


def dates_if_all_midnight(times: pl.Series) -> pl.Series:
    return times if (times.dt.time() != datetime.time()).any() else times.dt.date()


def holds_unix_times(cells: pl.Series) -> bool:
    """Phone numbers look the same, so only a header can say that these are times."""
    first = cells.drop_nulls().head(1000).cast(pl.String)
    first = first.filter(~first.str.contains(rf"{MISSING}|^0(\.0)?$"))
    return 2 * first.str.contains(_UNIX).sum() > len(first)


def _refuse_rounded_times(seconds: pl.Series, header: str) -> None:
    """A spreadsheet saves a long number as it shows it, with six digits at most: 1.69434E+09."""
    times = seconds.head(1000).unique()
    unit = 10**4 if len(times) > 3 else 10**7  # one midnight in 25 is round by chance
    if len(times) and (times % unit == 0).all():
        raise InputError(
            f"{header!r} holds Unix times that have lost their last digits, such as "
            f"{seconds[0]:.5E}, as when a spreadsheet saves a file. They no longer tell the day.",
            code="rounded-unix-times",
            hint="Use the file as it was exported, without saving it from a spreadsheet.",
        )


def without_times(cells: pl.Series) -> pl.Series:
    """Each cell's day, as a date or as text for ``as_dates``, which is slow on distinct cells."""
    if cells.dtype.is_temporal():
        return cells.dt.date()
    text = cells.cast(pl.String)
    is_short = text.str.len_bytes() <= len("2024-12-31")
    if (is_short & text.str.contains("-", literal=True)).all():  # so there is no room for a time
        return text
    if holds_unix_times(cells):
        seconds = text.str.head(10).str.strip_chars_end(".").cast(pl.Int64, strict=False)
        _refuse_rounded_times(seconds.filter(text.str.contains(_UNIX)), cells.name)
        days = (seconds // 86_400).set(~text.str.contains(_UNIX), None).cast(pl.Date)
        return days.cast(pl.String).fill_null(text.str.replace(r"^0(\.0)?$", "1970-01-01"))
    written_days = text.str.replace(r"(?i)[t ,]+\d{1,2}:\d\d.*$|\.0$", "")
    if not text.str.contains(_OFFSET_FROM_UTC).any():
        return written_days
    # The day cannot be moved yet, as the order of day and month is still unknown.
    days_later = (_time_in_utc(text).dt.total_microseconds() // (86_400 * 10**6)).clip(-1, 1)
    return written_days + days_later.replace_strict(_MOVING_TIMES, return_dtype=pl.String)


def times_of_day(cells: pl.Series) -> set[int]:
    """The times at which these cells fall, in seconds since midnight in UTC."""
    filled = cells.drop_nulls()
    if filled.dtype == pl.Datetime:
        seconds = filled.dt.time().cast(pl.Int64) // 10**9
    else:
        seconds = _time_in_utc(filled.cast(pl.String)).dt.total_seconds() % 86_400
    return set(seconds.to_list())


def zones(cells: pl.Series) -> Counter[str]:
    """Written timestamps that state a zone, by the zone that they are taken in."""
    counts = Counter[str]()
    if cells.dtype == pl.String:
        times = cells.filter(cells.str.contains(r"\d:\d\d"))
        after = times.str.replace(r"(?i)^[^:]*:\d\d(?::\d\d)?(?:[.,]\d+)? ?(?:[ap]\.?m\b\.?)?", "")
        for written, count in after.alias("zone").value_counts().iter_rows():
            if written.strip():
                counts[_zone_name(written.strip())] += count
    return counts


def _zone_name(written: str) -> str:
    """UTC for any offset, and else the name as it is: CST may be in China, Cuba or Chicago."""
    is_converted = re.fullmatch(r"(?i)z|(etc/)?(utc|gmt)|(utc|gmt)?[-+]\d.*", written)
    return "UTC" if is_converted else written
