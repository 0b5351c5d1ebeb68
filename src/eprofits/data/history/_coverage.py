"""Where records really begin and end. Outside that, an absence of rows means nothing."""

import numpy as np
from scipy.special import xlogy

from eprofits._arrays import Floats

_SURE = 15  # expected records, of which chance would not leave nearly none


def late_beginning(counts: Floats, exposure: Floats) -> int:
    """The first of these months with full records, if those before it have nearly none."""
    found, strongest = 0, 0.0
    for at in range(1, len(counts)):
        after = counts[at : at + 3].sum() / max(exposure[at : at + 3].sum(), 1)
        seen, expected = counts[:at].sum(), after * exposure[:at].sum()
        lately = slice(max(at - 3, 0), at)
        abrupt = counts[lately].sum() <= 0.1 * after * exposure[lately].sum()
        if (
            counts[at]
            and counts[at : at + 3].sum() >= _SURE
            and abrupt
            and expected >= _SURE
            and seen <= 0.1 * expected
        ):
            surprise = expected - seen + xlogy(seen, seen / expected)
            found, strongest = (at, surprise) if surprise > strongest else (found, strongest)
    rates = counts[found:] / np.maximum(exposure[found:], 1)
    partial = found and len(rates) > 3 and rates[0] < 0.7 * rates[1:4].min()
    return found + bool(partial)


def sudden_fall(counts: Floats, share: float, before: int = 6) -> int:
    """How many periods at the end stay below this share of the lowest one before them."""
    highest, totals = np.maximum.accumulate(counts[::-1]), np.cumsum(counts[::-1])
    for tail in range(len(counts) - before, 0, -1):
        usual = counts[-tail - before : -tail].min()
        missing = usual * tail - totals[tail - 1]
        if highest[tail - 1] < share * usual and missing > 4 * np.sqrt(usual * tail):
            return tail
    return 0


def last_full_day(days: Floats, counts: Floats, end: int, share: float) -> int:
    """The last day, up to ``end``, before dated records suddenly thin out or stop."""
    # Days find the place best, but weekly or monthly records show only in longer periods.
    for width, before in ((1, 14), (7, 6), (31, 3)):
        back = ((end - days[days <= end]) // width).astype(np.intp)
        periods = np.bincount(back, counts[days <= end])[::-1].astype(np.float64)
        if tail := sudden_fall(periods, share, before):
            end -= tail * width
            # Records may go on into the first thin period.
            inside = (
                (days > end) & (days <= end + width) & (counts > share * periods[-tail - 1] / 31)
            )
            return int(days[inside].max(initial=end)) if width > 1 else end
    return end
