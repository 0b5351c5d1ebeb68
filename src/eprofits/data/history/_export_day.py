"""The day on which subscriptions were exported, and which of them were then still running."""

import datetime

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._text import counted
from eprofits.data._calendar import NEVER, date_of, day_of
from eprofits.data._headers import records_leaving
from eprofits.data.history._coverage import last_full_day

_END = pl.col("end")
_LONGEST_TERM = 400  # days. Ends that go on for longer after the last start are real departures.


def as_exported(
    rows: pl.DataFrame, header: str, given: int | None, events: int | None
) -> tuple[pl.DataFrame, int]:
    """``events`` is the last day that has any. An end that stands for none becomes ``NEVER``."""
    today = day_of(datetime.date.today()) if given is None else given
    past = rows.filter(today >= _END)["end"]
    stamp = int(past.to_numpy().max(initial=-NEVER))
    # Some exports write their own day, or the end of the month paid for, for all who are there.
    stamped, running = int((past == stamp).sum()), int((rows["end"] > today).sum())
    begun = rows.filter(pl.col("start") <= today)["start"].to_numpy().max(initial=-NEVER)
    others = past.filter(past.is_between(int(begun), stamp, "none")).unique_counts().to_numpy()
    if stamped > max(running, 3 * others.max(initial=0), 1) and begun <= stamp:
        diagnostics.uncoded(
            f"{header!r} is {date_of(stamp)} for {counted(stamped, 'subscription')}, which is most "
            "of those that lasted until then. Some systems write such a date for every current "
            "customer, so these subscriptions count as still running, not as churn."
        )
        rows = rows.with_columns(end=_END.replace(stamp, NEVER))
        as_of = stamp if given is None else given
    else:
        as_of = _latest(rows, header, today, events) if given is None else given
    if given is None:
        diagnostics.uncoded(
            f"The file is assumed to have been exported on {date_of(as_of)}, the last day with a "
            "normal number of records. That day decides who counts as a current customer, and when "
            "the forecast starts. Set `as_of=` to the day of the export."
        )
    if later := int(rows["end"].is_between(as_of + 1, NEVER - 1).sum()):
        diagnostics.uncoded(
            f"{header!r} is after {date_of(as_of)} for {counted(later, 'subscription')}. Such a "
            "date is read as notice given or as the end of a contract's term, so those "
            "subscriptions count as still running."
        )
    if early := int((rows["start"] > as_of).sum()):
        diagnostics.uncoded(
            f"Left out {counted(early, 'subscription')} that had not begun on {date_of(as_of)}."
        )
    return rows, as_of


def last_usual_day(days: np.ndarray, counts: np.ndarray, today: int | None = None) -> int:
    """A few records that are dated ahead do not move the day of the export."""
    today = day_of(datetime.date.today()) if today is None else today
    latest = int(days[days <= today].max(initial=-NEVER))
    return latest if latest == -NEVER else last_full_day(days, counts, latest, 0.1)


def _latest(rows: pl.DataFrame, header: str, today: int, events: int | None) -> int:
    starts, ends = (
        np.unique(rows[name].to_numpy(), return_counts=True) for name in ("start", "end")
    )
    begun, ended = last_usual_day(*starts, today), last_usual_day(*ends, today)
    if begun == -NEVER:
        return today
    # Sales on so few days cannot show that the export is older than the next such day.
    pause = int(min(np.diff(starts[0][starts[0] <= begun][-30:]).max(initial=0), 31))
    if events is not None:
        return max(begun, min(events, max(ended, begun + pause)))
    if not (rows["end"] == NEVER).any():  # then most ends are terms
        return begun
    real = records_leaving(header) or ended <= begun + pause or ended > begun + _LONGEST_TERM
    return max(begun, ended) if real or ends[0][0] > begun else begun
