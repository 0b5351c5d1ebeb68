"""The paid periods of invoices and of payments, once each charge has the days that it is for.

A customer whose last charge has run out has left, unless the next one may still be on its way.
"""

import polars as pl

from eprofits.data._calendar import NEVER, today
from eprofits.data._coverage import last_usual_date, warn_of_assumed_day
from eprofits.data._faulty_rows import drop_faulty_rows
from eprofits.data.billing._arrears import arrears_of_charges
from eprofits.data.billing._contracts import terms_of_charges
from eprofits.data.billing._periods import (
    PERIOD_COLUMNS,
    Periods,
    Reading,
    State,
    following,
    merge_unchanged,
    previous,
    state,
)
from eprofits.data.billing._statuses import ENDED, NOT_PAYING, RUNNING, STATUS, Status, has_status
from eprofits.diagnostics import InputError

LATE = 14  # days by which a charge may be late and still continue the service, without `grace=`
_LONGEST_WAIT = 45  # days from the end of a period to the next invoice, when billing in arrears
_RETRIES = 10  # days by which the last attempt at a charge may follow the first
_NOT_PAID = "they failed, or were void or refunded"

_START = pl.col("start")
_END = pl.col("end")
_REVENUE = pl.col("revenue")
_STATUS = pl.col("status")
IS_PAID = has_status(Status.PAYING)


def usable_charges(rows: pl.DataFrame, reading: Reading) -> tuple[pl.DataFrame, int]:
    """The recurring charges up to the day of the export, with a "key" and a status, and that day.

    The key is the subscription's, or else the customer's.
    """
    issued = pl.coalesce("issued", _START)
    as_of = reading.as_of
    if as_of is None:
        as_of = last_usual_date(rows.select(issued).to_series().drop_nulls(), today()) or today()
        warn_of_assumed_day(as_of)
    rows = reading.leave_out(rows, issued > as_of, "they are dated after the day of the export")
    rows = reading.leave_out(rows, pl.col("is_deleted"), "they are marked as deleted")
    rows = reading.leave_out(rows, pl.col("is_one_off"), "they are one-off fees")
    is_trial = pl.col("is_trial") | pl.col("subscription_status").is_in(NOT_PAYING)
    rows = reading.leave_out(rows, is_trial, "they are trials")
    rows = drop_faulty_rows(
        rows, {f"{reading.roles.get('revenue')!r} is missing": _REVENUE.is_null()}
    )

    is_not_yet_due = has_status(Status.PAST_DUE) & (pl.col("due") >= as_of)
    paid = pl.lit(Status.PAYING.value, STATUS)
    refunded = pl.when("is_refunded").then(pl.lit(Status.NEVER_PAID.value, STATUS))
    status = pl.coalesce(refunded, pl.when(is_not_yet_due).then(paid), _STATUS, paid)
    key = pl.col("customer")
    if "subscription" in reading.billing.columns:
        key = pl.struct("customer", "subscription").hash()
    return _cancel_refunded(rows.with_columns(key=key, status=status), reading), as_of


def _cancel_refunded(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """A refund in a row of its own undoes the latest charge of the same amount."""
    refunds = rows.filter(_REVENUE < 0).select("key", "start", revenue=-_REVENUE, refund="row")
    if refunds.is_empty():
        return rows
    charges = rows.select("key", "start", "revenue", "row").filter(rows.select(IS_PAID).to_series())
    charges = charges.join(refunds, ["key", "revenue"], "semi")
    matched = refunds.sort("start").join_asof(
        charges.sort("start"), on="start", by=["key", "revenue"], check_sortedness=False
    )
    matched = matched.drop_nulls("row").unique("row", keep="first")
    rows = reading.leave_out(
        rows, pl.col("row").is_in(matched["refund"].implode()), "they are refunds"
    )
    is_undone = pl.col("row").is_in(matched["row"].implode())
    never_paid = pl.lit(Status.NEVER_PAID.value, STATUS)
    return rows.with_columns(status=pl.when(is_undone).then(never_paid).otherwise(_STATUS))


def chain_charges(
    rows: pl.DataFrame, as_billed: pl.DataFrame, reading: Reading, as_of: int, dunning: int
) -> Periods:
    """``rows`` are in order of key and start, with an "end" and a monthly "revenue".

    ``as_billed`` are the same before any later charge cut one short. An unpaid charge keeps a
    customer past due for at most ``dunning`` days.
    """
    may_be_late = LATE if reading.grace is None else reading.grace
    rows = _fit_unpaid_charges(_with_first_attempts(rows, as_billed), reading)
    rows = _end_replaced_charges(rows, reading, as_of)
    wait = reading.grace
    if wait is None:
        wait = max(_longest_wait(rows, may_be_late), reading.least_wait)
    rows = _bridge_late_charges(rows, may_be_late)
    rows = _follow_subscriptions(rows, as_of)
    is_running = _is_running(rows, as_of, wait)
    rows = _settle_unpaid_charges(rows, reading, is_running, as_of - dunning)
    if rows.is_empty():
        raise InputError(
            "No recurring charge in this file was paid.",
            code="no-usable-rows",
            hint="Check the statuses, and `as_of=`.",
        )

    is_past_due = has_status(Status.PAST_DUE) | (as_of - wait > _END)
    is_last = (following(_START) > _END).fill_null(True)
    rows = rows.with_columns(
        end=pl.when(is_running & is_last | pl.col("runs_on")).then(NEVER).otherwise(_END),
        stayed=False,
        state=pl.when(pl.col("subscription_status") == Status.NOTICE.value)
        .then(state(State.NOTICE))
        .when(is_past_due)
        .then(state(State.PAST_DUE))
        .otherwise(state(State.PAYING)),
        renewal=_END,
    )
    rows = merge_unchanged(rows)
    renewal = pl.col("renewal").clip(as_of + 1)  # one that is overdue is due at once
    has_notice = pl.col("state") == State.NOTICE.value
    rows = rows.with_columns(
        renewal=pl.when(~has_notice).then(renewal), leaves=pl.when(has_notice).then(renewal)
    )
    is_in_dunning = rows.select(((_END == NEVER) & ~IS_PAID).any()).item()
    return Periods(
        rows=rows.select(PERIOD_COLUMNS),
        as_of=as_of,
        unsure_days=max(wait, min(dunning, 30) if is_in_dunning else 0),
        wait=wait,
        terms=terms_of_charges(as_billed.filter(IS_PAID, _REVENUE > 0), as_of),
        arrears=arrears_of_charges(as_billed, as_of, dunning),
    )


def _latest_end(ends: pl.Expr) -> pl.Expr:
    """The latest of these days in the rows so far of the same key, or a negative one if none."""
    # One running maximum serves all, as each key's days are lifted above the last one's.
    lift = pl.col("key").rle_id().cast(pl.Int64) * 4 * NEVER
    return ((ends.fill_null(-NEVER) + lift).cum_max() - lift).cast(pl.Int32)


def _with_first_attempts(rows: pl.DataFrame, as_billed: pl.DataFrame) -> pl.DataFrame:
    """A renewal shows in an export from its first attempt on, however late it is paid."""
    failed = as_billed.filter(has_status(Status.PAST_DUE, Status.UNPAID))
    attempts = failed.group_by("key", "start").agg(first_attempt=pl.col("issued").min())
    rows = rows.join(attempts, ["key", "start"], "left", maintain_order="left")
    return rows.with_columns(issued=pl.min_horizontal("issued", "first_attempt"))


def _fit_unpaid_charges(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """A charge that was not paid stands only for the days that no other charge does."""
    if rows.select(IS_PAID.all()).item():
        return rows
    paid_until = _latest_end(pl.when(IS_PAID).then(_END))
    # A new period that starts long after a failure, and out of turn, is that of one who came back.
    is_long_after = following(_START) - _START >= _LONGEST_WAIT
    is_out_of_turn = (following(_START) - _END).abs() > _RETRIES
    is_given_up = is_long_after & is_out_of_turn & (following(_END) != _END)
    unpaid_end = pl.when(is_given_up).then(_START + 1).otherwise(following(_START))
    rows = rows.with_columns(
        start=pl.when(IS_PAID).then(_START).otherwise(pl.max_horizontal(_START, paid_until)),
        end=pl.when(IS_PAID).then(_END).otherwise(pl.min_horizontal(_END, unpaid_end)),
        attempted=pl.coalesce("due", _START),
    )
    return reading.leave_out(rows, ~IS_PAID & (_START >= _END), _NOT_PAID)


def _end_replaced_charges(rows: pl.DataFrame, reading: Reading, as_of: int) -> pl.DataFrame:
    """Where a new plan is charged before the old one has run out, the old one ends that day.

    If the old one is charged again, the two run side by side.
    """
    is_overtaken = (following(_START) < _END) & (following(_START) > _START)
    is_overtaken = is_overtaken & (following(_END) > _END)
    overtaken = rows.select("key", "row", "end", cut=following(_START), is_overtaken=is_overtaken)
    overtaken = overtaken.filter("is_overtaken")
    if overtaken.is_empty():
        return rows
    starts = rows.select("key", end="start")
    renewed = overtaken.join(starts.join(overtaken, ["key", "end"], "semi"), ["key", "end"], "semi")
    replaced = overtaken.join(renewed, "row", "anti")
    # Until the old one is due, only the other customers show whether plans run side by side.
    surely_replaced = replaced.filter(as_of >= _END)
    if "subscription" not in reading.billing.columns and len(renewed) > len(surely_replaced):
        replaced = surely_replaced
    cut = pl.col("row").replace_strict(replaced["row"], replaced["cut"], default=None)
    return rows.with_columns(end=pl.coalesce(cut.cast(pl.Int32), _END))


def _longest_wait(rows: pl.DataFrame, may_be_late: int) -> int:
    """The most days after a period's end that this file's renewals took to appear."""
    is_renewal = (following(_START) - _END).is_between(0, may_be_late)
    waits = following(pl.coalesce("issued", _START)) - _END
    longest = rows.select(waits.filter(is_renewal & (waits <= _LONGEST_WAIT)).max()).item()
    return max(int(longest or 0), 0)


def _bridge_late_charges(rows: pl.DataFrame, may_be_late: int) -> pl.DataFrame:
    is_bridged = (following(_START) - _END).is_between(1, may_be_late)
    return rows.with_columns(end=pl.when(is_bridged).then(following(_START)).otherwise(_END))


def _follow_subscriptions(rows: pl.DataFrame, as_of: int) -> pl.DataFrame:
    """Where each charge carries its subscription's own status or end, those outrank the charges."""
    status = pl.col("subscription_status")
    is_active = status.is_in([*RUNNING, Status.NOTICE.value]).fill_null(False)
    ended = pl.when(~is_active & (pl.col("service_end") <= as_of)).then("service_end")
    is_known = is_active | (status.is_in(ENDED).fill_null(False) & ended.is_not_null())
    rows = rows.with_columns(is_known=is_known, runs_on=pl.lit(False), ended=ended)
    if not rows.select((pl.col("is_known") | pl.col("ended").is_not_null()).any()).item():
        return rows
    is_last = following(_START).is_null()
    until = pl.coalesce(following(_START), "ended", _END)
    rows = rows.with_columns(
        end=pl.when("is_known").then(pl.max_horizontal(_END, until)).otherwise(_END),
        runs_on=is_active & is_last,
    )
    rows = rows.with_columns(end=pl.min_horizontal(_END, "ended"))
    # A subscription that ended before its only charge was a customer for a day.
    is_only = previous(_START).is_null() & (_START >= _END)
    rows = rows.with_columns(start=pl.when(is_only).then(_END - 1).otherwise(_START))
    return rows.filter(_START < _END)


def _is_running(rows: pl.DataFrame, as_of: int, wait: int) -> pl.Expr:
    """Whether a charge still covers the day of the export, or the next may be on its way."""
    due_today = rows.select(following(_START).is_not_null().filter(_END.eq(as_of))).to_series()
    # An export that was made early in the day lacks most of that day's renewals.
    is_day_complete = not wait and 2 * due_today.sum() >= len(due_today) > 1
    first_open_end = as_of + 1 if is_day_complete else as_of - wait
    return (first_open_end <= _END) & pl.col("ended").is_null()


def _settle_unpaid_charges(
    rows: pl.DataFrame, reading: Reading, is_running: pl.Expr, oldest_attempt: int
) -> pl.DataFrame:
    """An unpaid charge counts between two paid ones, and while it is still being collected.

    Any other is left out. If it failed, that is why the customer left.
    """
    counts = (IS_PAID & (_REVENUE > 0)) | pl.col("is_known")
    can_tell = not rows.select(IS_PAID.all()).item() or "status" in reading.billing.columns
    voluntary = pl.lit(False if can_tell else None, pl.Boolean)
    if rows.select(counts.all()).item():
        return rows.with_columns(pl.col("failed_payment").fill_null(voluntary))

    begins_run = (previous(_latest_end(_END)) < _START).fill_null(True)
    rows = rows.with_columns(run=begins_run.cum_sum())
    run = pl.col("run")
    is_after_payment = pl.when(counts).then(run).forward_fill() == run
    is_before_payment = pl.when(IS_PAID | counts).then(run).backward_fill() == run
    attempted = pl.col("attempted") if "attempted" in rows.columns else _START
    is_collecting = has_status(Status.PAST_DUE) & is_running & (attempted >= oldest_attempt)
    is_before_collection = pl.when(is_collecting).then(run).backward_fill() == run
    is_kept = is_after_payment.fill_null(False) & (
        is_before_payment.fill_null(False) | is_before_collection.fill_null(False)
    )
    rows = rows.with_columns(is_kept=is_kept)
    has_failed = _STATUS.is_in([Status.PAST_DUE.value, Status.UNPAID.value])
    next_failed = following(has_failed & ~pl.col("is_kept"), "run").replace(False, None)
    rows = rows.with_columns(failed_payment=pl.coalesce("failed_payment", next_failed, voluntary))
    rows = reading.leave_out(rows, ~pl.col("is_kept") & IS_PAID, "they are trials")
    return reading.leave_out(rows, ~pl.col("is_kept"), _NOT_PAID)
