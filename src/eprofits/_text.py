"""Counts, rates and lists as a message writes them, and names as they are compared."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np


def listing(values: Iterable[object], most: int = 12) -> str:
    """Quote values for a message, cutting a long list short."""
    quoted = [repr(value)[:80] for value in values]
    text = ", ".join(quoted[:most])
    if len(quoted) > most:
        text += f" and {len(quoted) - most:,} more"
    return text


def counted(count: int | np.integer[Any], noun: str) -> str:
    """Write a count with its noun: '1 row', '1,200 rows'."""
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun}{ending}"


def months_text(months: float) -> str:
    """Write a length of time: '1 month', '1.5 months'."""
    unit = "month" if months == 1 else "months"
    return f"{months:g} {unit}"


def joined(names: Sequence[str]) -> str:
    """Write names within a sentence: 'a, b and c'."""
    leading = ", ".join(names[:-1])
    return " and ".join(part for part in (leading, names[-1]) if part)


def percent(share: float) -> str:
    return f"{100 * share:z.4g}%"


def rounded(number: float, digits: int = 3) -> str:
    """Write a bound of a rule with so many significant digits, or with all its whole ones."""
    if abs(number) >= 10 ** (digits - 1):
        return f"{number:,.0f}"
    return np.format_float_positional(number + 0.0, precision=digits, fractional=False, trim="-")


def setting(stated: float | str, form: Callable[[float], str] = percent) -> str:
    """Write a setting that is a number, or else the name of a column."""
    if isinstance(stated, str):
        return f"the customer's {stated!r}"
    return form(stated)


def fold(value: object) -> str:
    """Spell a name or a level without its case, spacing and Unicode form; 1.0 is 1."""
    lowered = unicodedata.normalize("NFKC", str(value)).casefold()
    text = " ".join(lowered.split())
    whole, _, decimals = text.partition(".")
    if decimals and not decimals.strip("0") and whole.lstrip("-").isdigit():
        return whole
    return text


@lru_cache(2**13)  # each header of a wide table is asked for many times
def words(header: str) -> str:
    """Spell a header as lower-case words: 'MonthlyCharges' and 'monthly_charges' are the same."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))
