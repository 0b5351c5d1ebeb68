"""Comparing a table of events with an earlier export of it."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from eprofits._text import counted
from eprofits.data._calendar import date_of
from eprofits.data._export_pair import ExportPair, exceeds
from eprofits.data._export_summary import KEY, LogSummary
from eprofits.diagnostics import Diagnostic

_SETTLING = 7  # days, within which events may still arrive late
_DAYS_COMPARED = 56
_DAY = pl.col("day")
_EXPORT_ALL = "Export all the events again."
_EXPORT_ONCE = "Export each event once."


def changes_in_logs(pair: ExportPair) -> Iterator[Diagnostic]:
    earlier_logs = {log.name: log for log in pair.then.logs}
    for now in pair.now.logs:
        then = earlier_logs.get(now.name)
        if then is not None:
            yield from _events_lost(pair, then, now)
            yield from _totals_changed(pair, then, now)
            yield from _doubled(pair, then, now)


def _events_lost(pair: ExportPair, then: LogSummary, now: LogSummary) -> Iterator[Diagnostic]:
    """A customer's last event cannot move back in time."""
    both = then.latest.join(now.latest, KEY, suffix="_now")
    if then.last_day - _SETTLING <= now.first_day:
        yield from _gone_silent(pair, both, then, now)
        return
    had_events = both.filter(_DAY.is_between(now.first_day + 1, now.last_day))
    # Another time zone may move an event by a day.
    lost = len(had_events.filter((pl.col("day_now") < _DAY - 1).fill_null(True)))
    if exceeds(lost, len(had_events), 0.02):
        yield Diagnostic(
            "events-missing",
            f"In {now.name!r}, {pair.share(lost, len(had_events))} lack events that they had in "
            f"{pair.name}.",
            hint=_EXPORT_ALL,
        )


def _gone_silent(
    pair: ExportPair, both: pl.DataFrame, then: LogSummary, now: LogSummary
) -> Iterator[Diagnostic]:
    """Where the two logs have no days in common, only the customers' habits can be compared."""
    had_events = len(both.filter(then.last_day - 90 < _DAY))
    have_events = len(both.filter(pl.col("day_now") > now.last_day - 90))
    if exceeds(had_events - have_events - 2 * np.sqrt(have_events), had_events, 0.3):
        yield Diagnostic(
            "events-missing",
            f"In {now.name!r}, {pair.share(have_events, len(both))} who are also in {pair.name} "
            f"have an event in the last 90 days, where {had_events:,} did then.",
            hint=_EXPORT_ALL,
        )


def _totals_changed(pair: ExportPair, then: LogSummary, now: LogSummary) -> Iterator[Diagnostic]:
    last = min(then.last_day, now.last_day) - _SETTLING
    first = max(then.first_day, now.first_day, last - _DAYS_COMPARED) + 1
    if min(len(then.daily), len(now.daily)) == 0:
        return
    first = max(first, *(int(log.daily["day"][0]) for log in (then, now)))
    earlier, later = (
        log.daily.filter(_DAY.is_between(first, last)).select("events", "customers").sum()
        for log in (then, now)
    )
    before = int(earlier["events"].item())
    after = int(later["events"].item())
    if before < 20:
        return
    is_more = after > 1.15 * before + 10
    if is_more and pair.earlier.may_be_a_sample:  # more customers rightly have more events
        is_more = after / later["customers"].item() > 1.15 * before / earlier["customers"].item()
    # A log may hold only the events of those who are still customers.
    is_fewer = exceeds(before - after, before, 0.1 + _share_gone(pair, first))
    if is_more or is_fewer:
        yield Diagnostic(
            "events-repeated" if is_more else "events-missing",
            f"{now.name!r} has {counted(after, 'event')} from {date_of(first)} to {date_of(last)}, "
            f"and had {before:,} for the same days in {pair.name}.",
            hint=_EXPORT_ONCE if is_more else _EXPORT_ALL,
        )


def _share_gone(pair: ExportPair, day: int) -> float:
    """The share of the customers since that day who are not active in the later export."""
    assert pair.then.past is not None
    spells = pair.then.past.spells.filter((pl.col("gone") > day).fill_null(True))
    customers = pair.in_both_samples(spells).unique(KEY)
    gone = customers.join(pair.now.customers.filter("active"), KEY, "anti")
    return len(gone) / max(len(customers), 1)


def _doubled(pair: ExportPair, then: LogSummary, now: LogSummary) -> Iterator[Diagnostic]:
    """Where each event is there twice, no customer has an odd number of them in a day."""
    usual = int(then.daily["odd"].sum()) / max(int(then.daily["customers"].sum()), 1)
    weeks = now.daily.group_by(week=(now.last_day - _DAY) // 7).agg(
        pl.col("odd", "customers").sum(), first=_DAY.min(), last=_DAY.max()
    )
    expected = usual * pl.col("customers")
    doubled = weeks.filter(pl.col("week") < 13, expected >= 10, pl.col("odd") < expected / 5)
    if len(doubled) and usual > 0.25:
        first, last = doubled.select(pl.col("first").min(), pl.col("last").max()).row(0)
        yield Diagnostic(
            "events-repeated",
            f"The events in {now.name!r} from {date_of(first)} to {date_of(last)} seem to be there "
            f"twice: nearly every customer has an even number on each day, unlike in {pair.name}.",
            hint=_EXPORT_ONCE,
        )
