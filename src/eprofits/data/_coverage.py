"""What an export covers: where its records really begin and end, and on which day it was made.

Outside that, an absence of rows means nothing. These are facts about each export, so they are
worked out anew whenever one is read, and no schema stores them.
"""

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Floats
from eprofits._special import xlogy
from eprofits._text import counted
from eprofits.data._calendar import NEVER, date_of, today
from eprofits.data._headers import records_leaving
from eprofits.data._tenure import SET_AS_OF
from eprofits.diagnostics import InputError

_START = pl.col("start")
_END = pl.col("end")
_SURE = 15  # expected records, of which chance would not leave nearly none
_FRESH = 7  # days since an export was made
_LONGEST_TERM = 400  # days. Ends that go on for longer after the last start are real departures.
FEW_ENDS = 60  # too few to show whether they thin out after the last sign-up, as notices do


def late_beginning(counts: Floats, exposure: Floats) -> int:
    """The first of these months with full records, if those before it have nearly none."""
    beginning = 0
    strongest = 0.0
    for month in range(1, len(counts)):
        after = slice(month, month + 3)
        lately = slice(max(month - 3, 0), month)
        rate = counts[after].sum() / max(exposure[after].sum(), 1)
        seen = counts[:month].sum()
        expected = rate * exposure[:month].sum()
        has_records = counts[month] and counts[after].sum() >= _SURE
        is_abrupt = counts[lately].sum() <= 0.1 * rate * exposure[lately].sum()
        if has_records and is_abrupt and expected >= _SURE and seen <= 0.1 * expected:
            surprise = expected - seen + xlogy(seen, seen / expected)
            if surprise > strongest:
                beginning = month
                strongest = surprise
    rates = counts[beginning:] / np.maximum(exposure[beginning:], 1)
    first_is_partial = beginning > 0 and len(rates) > 3 and rates[0] < 0.7 * rates[1:4].min()
    return beginning + 1 if first_is_partial else beginning


def sudden_fall(counts: Floats, share: float, before: int = 6) -> int:
    """How many periods at the end stay below this share of the lowest one before them."""
    highest = np.maximum.accumulate(counts[::-1])
    totals = np.cumsum(counts[::-1])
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
        periods_back = ((end - days[days <= end]) // width).astype(np.intp)
        periods = np.bincount(periods_back, counts[days <= end])[::-1].astype(np.float64)
        tail = sudden_fall(periods, share, before)
        if not tail:
            continue
        end -= tail * width
        if width == 1:
            return end
        # Records may go on into the first thin period.
        is_full = counts > share * periods[-tail - 1] / 31
        return int(days[(days > end) & (days <= end + width) & is_full].max(initial=end))
    return end


def last_usual_day(days: np.ndarray, counts: np.ndarray, until: int) -> int:
    """A few records that are dated ahead do not move the day of the export."""
    latest = int(days[days <= until].max(initial=-NEVER))
    return latest if latest == -NEVER else last_full_day(days, counts, latest, 0.1)


def last_usual_date(days: pl.Series, until: int) -> int | None:
    """The same, from each record's day."""
    counts = days.alias("day").value_counts().sort("day")
    last_day = last_usual_day(counts["day"].to_numpy(), counts["count"].to_numpy(), until)
    return None if last_day == -NEVER else last_day


def warn_of_assumed_day(as_of: int) -> None:
    diagnostics.warn(
        "assumed-as-of",
        f"The file is assumed to have been exported on {date_of(as_of)}, the last day with a "
        "normal number of records. That day decides who counts as a current customer, and when "
        "the forecast starts.",
        SET_AS_OF,
    )


def find_export_day(
    subscriptions: pl.DataFrame,
    end_header: str,
    given: int | None,
    last_event: int | None,
    last_entry: int | None = None,
    states_terms: bool = False,
) -> tuple[pl.DataFrame, int]:
    """Return the subscriptions, with ``NEVER`` for an end that stands for none, and the day.

    ``last_entry`` is the last day of whatever else the export records, such as a renewal. If it
    states its contracts' terms, an end that is still to come is no surprise.
    """
    until = today() if given is None else given
    stamp = _stamped_end(subscriptions, until)
    if stamp is not None:
        stamped = int((subscriptions["end"] == stamp).sum())
        diagnostics.warn(
            "stamped-end-date",
            f"{end_header!r} is {date_of(stamp)} for {counted(stamped, 'subscription')}, which is "
            "most of those that lasted until then. Some systems write such a date for every "
            "current customer, so these subscriptions count as still running, not as churn.",
        )
        subscriptions = subscriptions.with_columns(end=_END.replace(stamp, NEVER))

    as_of = stamp if given is None else given
    if as_of is None:
        as_of = _last_day_of_records(subscriptions, end_header, until, last_event)
        if last_event is None and last_entry is None:
            _ask_of_passed_ends(subscriptions, as_of, until, end_header)
    if given is None:
        as_of = max(as_of, last_entry or as_of)
        warn_of_assumed_day(as_of)
    ending_later = int(subscriptions["end"].is_between(as_of + 1, NEVER - 1).sum())
    if ending_later and not states_terms:
        diagnostics.warn(
            "end-date-not-passed",
            f"{end_header!r} is after {date_of(as_of)} for "
            f"{counted(ending_later, 'subscription')}. Such a date is read as notice given or as "
            "the end of a contract's term, so those subscriptions count as still running.",
        )
    not_begun = int((subscriptions["start"] > as_of).sum())
    if not_begun:
        diagnostics.warn(
            "not-yet-started",
            f"Left out {counted(not_begun, 'subscription')} that had not begun on "
            f"{date_of(as_of)}.",
        )
    return subscriptions, as_of


def _stamped_end(subscriptions: pl.DataFrame, until: int) -> int | None:
    """Some exports write their own day, or the end of the month paid for, for all who are there."""
    past_ends = subscriptions.filter(until >= _END)["end"]
    last_end = int(past_ends.to_numpy().max(initial=-NEVER))
    starts = subscriptions.filter(until >= _START)["start"]
    last_start = int(starts.to_numpy().max(initial=-NEVER))
    stamped = int((past_ends == last_end).sum())
    running = int((subscriptions["end"] > until).sum())
    between = past_ends.filter(past_ends.is_between(last_start, last_end, "none"))
    busiest_other_day = between.unique_counts().to_numpy().max(initial=0)
    if stamped > max(running, 3 * busiest_other_day, 1) and last_start <= last_end:
        return last_end
    return None


def _last_day_of_records(
    subscriptions: pl.DataFrame, end_header: str, until: int, last_event: int | None
) -> int:
    start_days, starts = np.unique(subscriptions["start"].drop_nulls(), return_counts=True)
    end_days, ends = np.unique(subscriptions["end"].to_numpy(), return_counts=True)
    last_start = last_usual_day(start_days, starts, until)
    last_end = last_usual_day(end_days, ends, until)
    if last_start == -NEVER:
        return until
    # Sales on so few days cannot show that the export is older than the next such day.
    recent_starts = start_days[start_days <= last_start][-30:]
    pause = int(min(np.diff(recent_starts).max(initial=0), 31))
    if last_event is not None:
        return max(last_start, min(last_event, max(last_end, last_start + pause)))
    if not (subscriptions["end"] == NEVER).any():  # then most ends are terms
        return last_start
    ends_are_departures = (
        records_leaving(end_header)
        or last_end <= last_start + pause
        or last_end > last_start + _LONGEST_TERM
        or end_days[0] > last_start
        # Terms and notices would run on into the future, and not stop just now.
        or until - _FRESH <= last_end <= end_days[end_days < NEVER][-1] <= until
        or _are_few_departures(subscriptions, last_start, until)
    )
    if ends_are_departures:
        return max(last_start, last_end)
    _refuse_doubtful_day(
        end_days[end_days <= until], ends[end_days <= until], last_start, end_header
    )
    return last_start


def _are_few_departures(subscriptions: pl.DataFrame, last_start: int, until: int) -> bool:
    """A few ends that have all passed are taken at their word, unless they end yearly terms."""
    ended = subscriptions.filter(_END < NEVER)
    if len(ended) >= FEW_ENDS or (ended["end"] > until).any():
        return False
    return not _look_like_terms(ended.filter(last_start < _END))


def _look_like_terms(ended: pl.DataFrame) -> bool:
    """Whether at least half end on an anniversary. Yearly customers also leave on those days."""
    years = ended.select((_END - _START) / 365.25).to_series()
    is_anniversary = (years - years.round()).abs() < 0.01
    return bool(2 * is_anniversary.sum() >= len(ended))


def _ask_of_passed_ends(subscriptions: pl.DataFrame, as_of: int, until: int, header: str) -> None:
    """Ends since the last sign-up are departures in a new export, and only plans in an old one.

    They are plans where every row has an end, where most are still to come, or where there are
    enough to show that they thin out as notices do.
    """
    ended = subscriptions.filter(_END < NEVER)
    passed = ended.filter(_END.is_between(as_of + 1, until))
    if len(ended) == len(subscriptions) or len(passed) <= (ended["end"] > until).sum():
        return
    if len(ended) < FEW_ENDS or _look_like_terms(passed):
        diagnostics.ask(
            "ambiguous-as-of",
            f"Nobody signs up after {date_of(as_of)}, but {header!r} has "
            f"{counted(len(passed), 'later date')} up to {date_of(passed['end'].sort()[-1])}. The "
            "file does not tell whether those customers had left when it was exported, or were "
            "still within a term or a notice period.",
            SET_AS_OF,
        )


def _refuse_doubtful_day(
    end_days: np.ndarray, ends: np.ndarray, last_start: int, header: str
) -> None:
    """Notices soon thin out. Ends that go on as before may be departures after the last sign-up."""
    usual = ends[(last_start - 93 < end_days) & (end_days <= last_start)].sum() / 3
    is_second_month = (last_start + 31 < end_days) & (end_days <= last_start + 62)
    second_month = ends[is_second_month].sum()
    # Terms that all end on one day of the month are no trickle of departures.
    if is_second_month.sum() < 3 or not usual / 2 <= second_month <= 2 * usual:
        return
    raise InputError(
        f"Nobody signs up after {date_of(last_start)}, but {header!r} goes on at its usual pace, "
        f"with {counted(ends[end_days > last_start].sum(), 'later date')} up to "
        f"{date_of(int(end_days[-1]))}. The file does not tell whether those customers had left "
        "when it was exported, or had only given notice.",
        code="ambiguous-as-of",
        hint=("Check that the export has all its rows.", SET_AS_OF),
    )
