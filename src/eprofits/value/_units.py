"""Lengths of time. Everything is computed in months."""

import numpy as np

from eprofits._inputs import Floats

DAYS_IN_MONTH = 365.25 / 12
TENURE_UNITS = {"days": 1 / DAYS_IN_MONTH, "weeks": 7 / DAYS_IN_MONTH, "months": 1.0, "years": 12.0}
REVENUE_UNITS = {"month": 1.0, "quarter": 3.0, "year": 12.0}

# Whole months written as whole days, or as years to two decimals, are off by less than this.
_ROUNDING = 0.07


def to_whole_months(months: Floats) -> Floats:
    """Undo the rounding of a monthly tenure that was written in another unit."""
    whole = np.rint(months)
    return np.where(np.abs(months - whole) <= _ROUNDING, whole, months)


def resolution(months: Floats) -> int:
    """Return the whole number of months that tenures are recorded in, or 0 if it is finer."""
    distinct = np.unique(to_whole_months(months))
    if len(distinct) < 2 or (distinct % 1).any():
        return 0
    return int(np.gcd.reduce(np.diff(distinct).astype(np.int64)))
