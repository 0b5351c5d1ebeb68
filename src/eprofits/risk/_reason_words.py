"""Headers, numbers, days and lengths of time, as an account manager would say them."""

import datetime
import re

import polars as pl

from eprofits._text import counted, fold
from eprofits.economics._time_units import UNITS

_MONTHS = (
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
)
_NEAR = 330  # days, within which a date needs no year
_TERM_NAMES = {1: "monthly", 3: "quarterly", 6: "half-yearly", 12: "yearly"}
_TRUTH_WORDS = {"true": "yes", "yes": "yes", "false": "no", "no": "no"}


def label(header: str) -> str:
    """'PaymentMethod' is 'payment method', and 'NPS_score' is 'NPS score'."""
    parts = re.sub(r"(?<=[a-z])(?=[A-Z])|_|\.(?=[^\W\d])", " ", header).split()
    is_all_capitals = header.isupper() and len(header) > 4
    parts = [part.lower() if is_all_capitals or part.istitle() else part for part in parts]
    return " ".join(parts) or header


def level(text: str) -> str:
    return _TRUTH_WORDS.get(fold(text), text)


def singular(plural: str) -> str:
    """Of a name such as 'logins'. One that is no plural, such as 'usage', stays as it is."""
    if plural.endswith("ies"):
        return plural.removesuffix("ies") + "y"
    if plural.endswith(("ches", "shes", "sses", "xes")):
        return plural.removesuffix("es")
    if plural.endswith(("ss", "us", "is", "sms")):
        return plural
    return plural.removesuffix("s")


def how_many(count: str, things: str) -> str:
    """'no logins', '1 login' or '2 logins'."""
    if count == "0":
        return f"no {things}"
    return f"{count} {singular(things) if count == '1' else things}"


def rounded(numbers: pl.Expr) -> pl.Expr:
    """To three significant digits, or to a whole number where that has more."""
    numbers = numbers.cast(pl.Float64).fill_nan(None)
    is_large = numbers.abs() >= 100
    return pl.when(is_large).then(numbers.round()).otherwise(numbers.round_sig_figs(3))


def number(value: float) -> str:
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:z.3g}"


def usually(value: str, usual: str | None) -> str:
    """What follows a value, unless it is the usual one."""
    return "" if usual in (None, value) else f" (usually {usual})"


def duration(months: float) -> str:
    if months < 1:
        return "less than a month"
    if months < 48:
        return counted(int(months), "month")
    return counted(int(months / 12), "year")


def term(months: float) -> str:
    """The word before 'contract'."""
    if months in _TERM_NAMES:
        return _TERM_NAMES[int(months)]
    if months % 12 == 0:
        return f"{months / 12:g}-year"
    if months >= 1:
        return f"{number(months)}-month"
    weeks = round(months / UNITS["revenue_unit"]["week"])
    return {0: "daily", 1: "weekly"}.get(weeks, f"{weeks}-week")


def day(date: datetime.date, today: datetime.date) -> str:
    year = "" if abs((date - today).days) < _NEAR else f" {date.year}"
    return f"{date.day} {_MONTHS[date.month - 1]}{year}"
