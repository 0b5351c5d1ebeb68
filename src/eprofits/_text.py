"""Counts and lists as a message writes them, and names as they are compared."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np


def listing(values: Iterable[object], most: int = 12) -> str:
    """Quote values for a message, cutting a long list short."""
    quoted = [repr(value)[:80] for value in values]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def counted(count: int | np.integer[Any], noun: str) -> str:
    """Write a count with its noun: '1 row', '1,200 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def months_text(months: float) -> str:
    """Write a length of time: '1 month', '1.5 months'."""
    return f"{months:g} month{'s' * (months != 1)}"


def fold(value: object) -> str:
    """Spell a name or a level without its case, spacing and Unicode form; 1.0 is 1."""
    text = " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())
    whole, _, zeros = text.partition(".")
    return whole if zeros and not zeros.strip("0") and whole.lstrip("-").isdigit() else text
