"""Lengths of time. Everything is computed in months."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from eprofits import diagnostics
from eprofits._arrays import Floats
from eprofits._frames import distinct
from eprofits._text import fold, listing, words
from eprofits.diagnostics import InputError

DAYS_PER_MONTH = 365.25 / 12
_DAY = 1 / DAYS_PER_MONTH
UNITS = {
    "tenure_unit": {"months": 1.0, "days": _DAY, "weeks": 7 * _DAY, "years": 12.0},
    "revenue_unit": {"month": 1.0, "day": _DAY, "week": 7 * _DAY, "quarter": 3.0, "year": 12.0},
}
_UNIT_IN_HEADER = {
    "month": "month|mrr",
    "day": r"days\b|\bday\b|daily",
    "week": "week",
    "quarter": "quarter",
    "year": r"year|annual|\b(?:arr|acv|yrs?)\b",
}
_NAMED_PERIODS = {
    "biweekly": "2 weeks",
    "fortnightly": "2 weeks",
    "semiannual": "6 months",
    "semiannually": "6 months",
    "halfyearly": "6 months",
    "biennial": "2 years",
}
_UNIT_IN_PERIOD = {
    "day": "days?|daily",
    "week": "weeks?|weekly",
    "month": "months?|monthly|mo",
    "quarter": "quarters?|quarterly",
    "year": "years?|yearly|annual|annually|annum|yrs?",
}
# What may come before a period's unit, such as "billed every 3 ".
_BEFORE_UNIT = r"(?:(?:billed|every|per|each)[ _])*(?:(?P<count>[1-9]\d{0,3})[-_ ]?)?"
_PERIOD_IN_NAME = (
    r"\b(?:\d+ ?(?:week|month|year)s?|(?:semi|half|bi) ?(?:annual(?:ly)?|yearly|weekly|monthly)"
    r"|(?:week|month|quarter|year)(?:ly)?|annual(?:ly)?|fortnightly|biennial)\b"
)
_COUNTS = {"two": "2", "three": "3", "four": "4", "five": "5", "six": "6", "twelve": "12"}
TIMES = " * "  # between the column of a period's count and that of its unit


def months_in(period: object) -> float | None:
    """The length of a billing period such as 'year' or 'every 3 months', if it is one."""
    text = fold(period).replace("(s)", "s")
    text = _NAMED_PERIODS.get(re.sub("[-_ ]", "", text), text)
    for unit, spellings in _UNIT_IN_PERIOD.items():
        match = re.fullmatch(f"{_BEFORE_UNIT}(?:{spellings})", text)
        if match:
            return int(match["count"] or 1) * UNITS["revenue_unit"][unit]
    return None


def months_in_name(name: object) -> float | None:
    """The period that a plan's name states, as 'Pro (annual)' does, if it states just one."""
    if months_in(name):
        return months_in(name)
    in_digits = " ".join(_COUNTS.get(word, word) for word in words(str(name)).split())
    stated = {months_in(period) for period in re.findall(_PERIOD_IN_NAME, in_digits)}
    return stated.pop() if len(stated) == 1 else None


def unreadable_periods(name: str, periods: Sequence[object]) -> InputError:
    return InputError(
        f"The billing period {name!r} holds {listing(periods or [''], 5)}, which is not a period "
        "such as month, year or 'every 3 months'.",
        code="unreadable-billing-period",
        hint=(
            "Correct or remove those rows.",
            "If all revenue is for the same period, name that period with `revenue_unit=`.",
        ),
    )


def billing_months(X: Any, name: str) -> Floats:
    """The months that each row's billing period lasts."""
    periods, places = distinct(X, name)
    lengths = [months_in(period) for period in periods]
    unread = [period for period, length in zip(periods, lengths, strict=True) if length is None]
    if unread or (places < 0).any():
        raise unreadable_periods(name, unread)
    return np.array(lengths, np.float64)[places]


@contextmanager
def unit_or_column(applies: bool = True) -> Iterator[None]:
    """Say, in any error within, that a column which is not found may be a misspelt unit."""
    context = ""
    if applies:
        context = f"`revenue_unit=` takes one of {listing(UNITS['revenue_unit'])}, or a column. "
    with diagnostics.revising_errors(lambda error: error.prefixed(context)):
        yield


def unit_in_header(setting: str, header: str) -> str | None:
    """The unit that a column's name states. ``setting`` is a key of ``UNITS``."""
    for unit in UNITS[setting]:
        if re.search(_UNIT_IN_HEADER[unit.removesuffix("s")], words(header)):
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

    def fits(self, months: Floats, counts: Any) -> bool:
        """Whether nearly all customers are on it, and at more than one of its points."""
        nearest = self._nearest(months)
        share_on_grid = np.average(np.abs(months - nearest) <= self.tolerance, weights=counts)
        return bool(share_on_grid >= 0.95 and np.ptp(nearest) > 0)


# Months written as whole weeks, or as years to two decimals, are off by less than this tolerance.
_WHOLE_MONTHS = Grid(step=1.0, offset=0.0, tolerance=0.125)


def find_grid(months: Floats, counts: Any) -> Grid | None:
    """Find the grid, of a month or more, that nearly all of these tenures lie on."""
    monthly = _WHOLE_MONTHS.fits(months, counts)
    tenures = np.unique(_WHOLE_MONTHS.snap(months) if monthly else months)
    if len(tenures) > 1:
        coarse = _grid_of_commonest_gap(tenures)
        if coarse.step > 1 and coarse.fits(months, counts):
            return coarse
    return _WHOLE_MONTHS if monthly else None


def _grid_of_commonest_gap(tenures: Floats) -> Grid:
    gaps = np.diff(tenures)
    _, first_places, frequencies = np.unique(gaps.round(6), return_index=True, return_counts=True)
    place = first_places[np.argmax(frequencies)]
    step = float(gaps[place])
    # Any two values are evenly spaced, so bands' midpoints need more to be believed.
    offset = float(tenures[place] % step) if frequencies.max() > 2 else 0.0
    return Grid(step=step, offset=offset, tolerance=_WHOLE_MONTHS.tolerance)
