"""Subscriptions as they stood on a day well before their export was made.

An end, a status or a renewal that came later was not known then. Taken for a notice or a signed
contract, it would put on a list exactly those who went on to leave.
"""

import polars as pl

from eprofits import diagnostics
from eprofits.data._calendar import NEVER, date_of, today
from eprofits.data._coverage import last_usual_date
from eprofits.data.billing._cycles import day_after_cycles
from eprofits.data.billing._statuses import ENDED, STATUS, Status, has_ended, has_status
from eprofits.economics._time_units import DAYS_PER_MONTH

_START = pl.col("start")
_END = pl.col("end")
_STATED_END = pl.col("stated_end")
_NO_DAY = pl.lit(None, pl.Int32)
_SHORTEST_SPAN = 28  # days. In an export that is less late, most undated states held already.
_BOOKED_AHEAD = 62  # days, for which an export may show new customers who are still to start
_FEWEST_SIGN_UPS = 10
_USUAL_PACE = 0.5  # of that in as many days before
# The share of running subscriptions with an end, which notices stay below.
SOME_HAVE_TERMS = 0.25


def later_day_of_export(rows: pl.DataFrame, as_of: int) -> int | None:
    """The last day of sign-ups, if they show that the export is weeks later than ``as_of``.

    Days that are still to come show nothing, as contracts may be agreed ahead.
    """
    last_day = last_usual_date(rows["signed_up"].drop_nulls(), today())
    if last_day is None or last_day < as_of + _SHORTEST_SPAN:
        return None
    brief = rows.filter(pl.col("signed_up") > as_of, _START < _END, today() >= _END)
    if len(brief.filter(has_ended())) >= _FEWEST_SIGN_UPS:
        return last_day
    if last_day <= as_of + _BOOKED_AHEAD and brief.filter(last_day >= _END).is_empty():
        return None
    joined = rows.group_by("customer").agg(pl.col("signed_up").min())["signed_up"]
    before = int(joined.is_between(2 * as_of - last_day + 1, as_of).sum())
    after = joined.is_between(as_of + 1, last_day).sum()
    return last_day if after >= max(_FEWEST_SIGN_UPS, _USUAL_PACE * before) else None


def later_leavers(rows: pl.DataFrame, as_of: int, exported: int) -> list[int]:
    """The customers who left between the two days."""
    ends = rows.group_by("customer").agg(_END.max())
    return ends.filter(_END.is_between(as_of + 1, exported))["customer"].to_list()


def rewind(rows: pl.DataFrame, as_of: int, exported: int, grace: int) -> pl.DataFrame:
    """``rows`` have their departures dated as of the day ``exported``, and a "stated_end"."""
    diagnostics.warn(
        "export-rewound",
        f"Subscriptions go on starting until {date_of(exported)}, so the export is later than "
        f"{date_of(as_of)}. It is read as it stood on that day: later sign-ups, ends and renewals "
        "are ignored, and so is any notice or failed payment that has no date.",
    )
    rows = rows.with_columns(end_then=_term_end_then(rows, as_of, exported))
    # A renewal that follows at once shows that the end before it was no departure.
    is_known = (as_of + 1 + grace >= _START) | (pl.col("signed") <= as_of).fill_null(False)
    rows = rows.filter(is_known)

    was_requested = (pl.col("cancel_request") <= as_of).fill_null(False)
    is_overtaken = (as_of < _END) & ~was_requested
    is_overtaken &= (_END < NEVER) | ~has_ended()  # a departure that nothing dates is left out
    period_is_later = (pl.col("period_start") > as_of).fill_null(False)
    # A customer's first row is what they paid for until it ended, and a later one may be the pause.
    was_paid_to_its_end = (_END < NEVER) & (_START.min().over("customer") == _START)
    paused_later = has_status(Status.PAUSED) & (period_is_later | was_paid_to_its_end)
    paused_later &= pl.col("pause_start").is_null()
    has_later_status = has_status(Status.NOTICE, Status.PAST_DUE, *ENDED) | paused_later
    period_had_begun = (pl.col("period_start") <= as_of).fill_null(False)

    def as_then(name: str, then: pl.Expr, where: pl.Expr | bool = True) -> pl.Expr:
        return pl.when(is_overtaken & where).then(then).otherwise(name).alias(name)

    return rows.with_columns(
        as_then("end", pl.col("end_then").fill_null(NEVER), where=_END < NEVER),
        as_then("stated_end", pl.col("end_then")),
        as_then("status", pl.lit(None, STATUS), where=has_later_status),
        as_then("is_paused", pl.lit(False), where=period_is_later),
        as_then("flagged", pl.lit(False)),
        as_then("cancels_at_period_end", pl.lit(False)),
        as_then("cancel_request", _NO_DAY),
        as_then("scheduled_end", _NO_DAY),
        as_then("period_start", _NO_DAY, where=period_is_later),
        as_then("period_end", _NO_DAY, where=~period_had_begun),
    ).drop("end_then")


def _term_end_then(rows: pl.DataFrame, as_of: int, exported: int) -> pl.Expr:
    """The end that a running row showed on the day, which is none unless ends are those of terms.

    Where a customer has one row, each renewal has moved its end on by a term.
    """
    running = rows.filter(exported >= _START, exported < _END)
    if running["stated_end"].count() < SOME_HAVE_TERMS * max(len(running), 1):
        return _NO_DAY
    months = pl.col("contract_months").fill_null(12).clip(1)
    renewals = ((_STATED_END - as_of - 1) / (months * DAYS_PER_MONTH)).floor().clip(0)
    earlier = day_after_cycles(_STATED_END, -renewals * months).cast(pl.Int32).clip(as_of + 1)
    was_moved = pl.col("customer").is_unique() & (renewals > 0)
    return pl.when(was_moved).then(earlier).otherwise(_STATED_END)
