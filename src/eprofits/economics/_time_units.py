"""Lengths of time. Everything is computed in months."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from eprofits._arrays import Floats
from eprofits._text import fold, listing
from eprofits.diagnostics import InputError

_DAY = 12 / 365.25
UNITS = {
    "tenure_unit": {"months": 1.0, "days": _DAY, "weeks": 7 * _DAY, "years": 12.0},
    "revenue_unit": {"month": 1.0, "day": _DAY, "week": 7 * _DAY, "quarter": 3.0, "year": 12.0},
}
_SPELLINGS = {
    "month": "month|mrr",
    "day": r"days\b|\bday\b|daily",
    "week": "week",
    "quarter": "quarter",
    "year": r"year|annual|\barr\b|\byrs?\b",
}
_NAMED = {"biweekly": "2 weeks", "fortnightly": "2 weeks", "semiannual": "6 months"}
_NAMED |= {"semiannually": "6 months", "halfyearly": "6 months", "biennial": "2 years"}
_PERIODS = {
    "day": "days?|daily",
    "week": "weeks?|weekly",
    "month": "months?|monthly|mo",
    "quarter": "quarters?|quarterly",
    "year": "years?|yearly|annual|annually|annum|yrs?",
}
TIMES = " * "  # between the column of a period's count and that of its unit


def months_in(period: object) -> float | None:
    """The length of a billing period such as 'year' or 'every 3 months', if it is one."""
    text = fold(period).replace("(s)", "s")
    text = _NAMED.get(re.sub("[-_ ]", "", text), text)
    for unit, spelling in _PERIODS.items():
        shape = rf"(?:(?:billed|every|per|each)[ _])*(?:([1-9]\d{{0,3}})[-_ ]?)?(?:{spelling})"
        if found := re.fullmatch(shape, text):
            return int(found[1] or 1) * UNITS["revenue_unit"][unit]
    return None


@contextmanager
def unit_or_column(applies: bool = True) -> Iterator[None]:
    """A column that is not found may be a misspelt unit."""
    try:
        yield
    except InputError as error:
        said = f"`revenue_unit=` takes one of {listing(UNITS['revenue_unit'])}, or a column. "
        raise InputError(said * applies + str(error)) from error


@lru_cache(2**13)  # each header of a wide table is asked for many times
def words(header: str) -> str:
    """Spell a header as lower-case words: 'MonthlyCharges' and 'monthly_charges' are the same."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).lower()))


def unit_in_header(setting: str, header: str) -> str | None:
    for unit in UNITS[setting]:
        if re.search(_SPELLINGS[unit.removesuffix("s")], words(header)):
            return unit
    return None


@dataclass(frozen=True)
class Grid:
    """Evenly spaced tenures. Snapping to them undoes the rounding of another unit."""

    step: float
    offset: float
    tolerance: float

    def snap(self, months: Floats) -> Floats:
        nearest = self._nearest(months)
        return np.where(np.abs(months - nearest) <= self.tolerance, np.abs(nearest), months)

    def _nearest(self, months: Floats) -> Floats:
        return self.offset + self.step * np.rint((months - self.offset) / self.step)

    def _holds(self, months: Floats, counts: Any) -> bool:
        nearest = self._nearest(months)
        near = np.average(np.abs(months - nearest) <= self.tolerance, weights=counts)
        return bool(near >= 0.95 and np.ptp(nearest) > 0)

    @classmethod
    def of(cls, months: Floats, counts: Any) -> Self | None:
        """Find the grid, of a month or more, that nearly all of these tenures lie on."""
        # Months written as whole weeks, or as years to two decimals, are off by less than this.
        whole = cls(1.0, 0.0, 0.125)
        monthly = whole._holds(months, counts)
        distinct = np.unique(whole.snap(months) if monthly else months)
        if len(gaps := np.diff(distinct)):
            _, first, often = np.unique(gaps.round(6), return_index=True, return_counts=True)
            usual = first[np.argmax(often)]
            step = float(gaps[usual])
            # Any two values are evenly spaced, so bands' midpoints need more to be believed.
            offset = float(distinct[usual] % step) if often.max() > 2 else 0.0
            coarse = cls(step, offset, whole.tolerance)
            if step > 1 and coarse._holds(months, counts):
                return coarse
        return whole if monthly else None
