"""Subscriptions as they stood on a day well before their export was made.

An end, a status or a renewal that came later was not known then. Taken for a notice or a signed
contract, it would put on a list exactly those who went on to leave.
"""

import polars as pl

from eprofits import diagnostics
from eprofits.data._calendar import NEVER, date_of, today
from eprofits.data._coverage import last_usual_date
from eprofits.data.billing._periods import Reading
from eprofits.data.billing._statuses import ENDED, STATUS, Status, has_status

_START = pl.col("start")
_END = pl.col("end")
_HAS_ENDED = has_status(*ENDED) | pl.col("flagged")
_SHORTEST_SPAN = 28  # days. In an export that is less late, most undated states held already.
_FEWEST_SIGN_UPS = 10
_USUAL_PACE = 0.5  # of that in as many days before
_SOME_HAVE_TERMS = 0.25  # the share of running subscriptions with an end, which notices stay below


def rewind(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """``rows`` have "signed_up". They stay as they are unless the export is from a later day."""
    as_of = reading.as_of
    exported = None if as_of is None else _later_day_of_export(rows, as_of)
    if as_of is None or exported is None:
        return rows
    diagnostics.warn(
        "export-rewound",
        f"Subscriptions go on starting until {date_of(exported)}, so the export is later than "
        f"{date_of(as_of)}. It is read as it stood on that day: later sign-ups, ends and renewals "
        "are ignored, and so is any notice or failed payment that has no date.",
    )
    running = rows.filter(exported >= _START, exported < _END)
    ends_are_terms = (running["end"] < NEVER).sum() >= _SOME_HAVE_TERMS * max(len(running), 1)
    # A renewal that follows at once shows that the end before it was no departure.
    is_known = as_of + 1 + (reading.grace or 0) >= _START
    is_known |= (pl.col("signed") <= as_of).fill_null(False)
    rows = rows.filter(is_known)

    was_requested = (pl.col("cancel_request") <= as_of).fill_null(False)
    is_overtaken = (as_of < _END) & ~was_requested
    # Without an end, such a status is dated by the other columns, or its row is left out.
    is_overtaken &= (_END < NEVER) | ~_HAS_ENDED
    has_later_status = is_overtaken & has_status(Status.NOTICE, Status.PAST_DUE, *ENDED)
    no_day = pl.lit(None, pl.Int32)

    def as_then(name: str, then: pl.Expr, where: pl.Expr = is_overtaken) -> pl.Expr:
        return pl.when(where).then(then).otherwise(name).alias(name)

    return rows.with_columns(
        as_then("end", _END if ends_are_terms else pl.lit(NEVER, pl.Int32)),
        as_then("status", pl.lit(None, STATUS), where=has_later_status),
        as_then("flagged", pl.lit(False)),
        as_then("cancels_at_period_end", pl.lit(False)),
        as_then("cancel_request", no_day),
        as_then("scheduled_end", no_day),
        as_then("period_start", no_day, where=is_overtaken & (pl.col("period_start") > as_of)),
        as_then("period_end", no_day, where=is_overtaken & ~_covers(as_of)),
    )


def _covers(day: int) -> pl.Expr:
    """Whether the billing period that the export shows had begun by then."""
    return (pl.col("period_start") <= day).fill_null(False)


def _later_day_of_export(rows: pl.DataFrame, as_of: int) -> int | None:
    """The last day of sign-ups, if they show that the export is weeks later than ``as_of``.

    Days that are still to come show nothing, as contracts may be agreed ahead.
    """
    last_day = last_usual_date(rows["signed_up"].drop_nulls(), today())
    if last_day is None or last_day < as_of + _SHORTEST_SPAN:
        return None
    came_and_went = rows.filter(
        pl.col("signed_up") > as_of, _HAS_ENDED, _START < _END, today() >= _END
    )
    joined = rows.group_by("customer").agg(pl.col("signed_up").min())["signed_up"]
    before = joined.is_between(2 * as_of - last_day + 1, as_of).sum()
    after = joined.is_between(as_of + 1, last_day).sum()
    go_on_joining = after >= max(_FEWEST_SIGN_UPS, _USUAL_PACE * before)
    return last_day if go_on_joining or len(came_and_went) >= _FEWEST_SIGN_UPS else None
