"""The paid periods of subscriptions, of their versions, and of changes of plan."""

from dataclasses import replace

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._text import counted
from eprofits.data._calendar import NEVER, today
from eprofits.data._coverage import FEW_ENDS, find_export_day, last_usual_date
from eprofits.data._faulty_rows import (
    drop_faulty_rows,
    fill_missing_revenue,
    with_others_of_customer,
)
from eprofits.data._headers import records_leaving
from eprofits.data._missing_values import is_large_loss
from eprofits.data._tenure import require_dated_churners
from eprofits.data.billing._cells import by_level, require_known_statuses, status_of_rows
from eprofits.data.billing._contracts import (
    dated_notices,
    renewals_signed_ahead,
    terms_of_subscriptions,
)
from eprofits.data.billing._cycles import next_renewal
from eprofits.data.billing._periods import (
    PERIOD_COLUMNS,
    Periods,
    Reading,
    State,
    change_between,
    following,
    merge_unchanged,
    state,
)
from eprofits.data.billing._rewinding import (
    SOME_HAVE_TERMS,
    later_day_of_export,
    later_leavers,
    rewind,
)
from eprofits.data.billing._statuses import (
    ENDED,
    NOT_PAYING,
    RUNNING,
    STATUS,
    Status,
    has_ended,
    has_status,
    spelling,
)
from eprofits.data.billing._versions import resolve_versions

_START = pl.col("start")
_END = pl.col("end")
_STATUS = pl.col("status")
_IS_OPEN = _END == NEVER
_NO_REVENUE = pl.lit(0.0)
_PROMPTLY = 14  # days from the end of a trial to the first payment
_USUAL_NOTICE = 120  # days. The ends of yearly terms are further away, on average.
_SHORT_SILENCE = 31  # days that an export may go on after its last sign-up
_SHORT_BREAK = 31  # days from the end of a term to the start of its renewal


def from_subscriptions(rows: pl.DataFrame, reading: Reading) -> Periods:
    rows = rows.with_columns(status=status_of_rows(reading.billing.shape))
    rows = resolve_versions(rows, reading)
    if "status" in reading.billing.columns and "label" not in reading.roles:
        unexplained = rows.filter(_IS_OPEN, _STATUS.is_null())["row"]
        cells = reading.source[reading.billing.columns["status"]]
        require_known_statuses(cells.gather(unexplained), " with no end date")
    rows = _with_days_of_signing(rows, reading)
    rows = _keep_signed_renewals(rows)
    rows = _renew_current_subscriptions(rows, reading)
    rows, left_later = _as_on_the_given_day(rows, reading)
    signed_up = pl.min_horizontal("signed_up", "trial_start")
    is_to_come = has_status(Status.NOTICE)  # so such an end cannot be the day of the export
    dated, as_of = find_export_day(
        rows.select(end=pl.when(is_to_come).then(NEVER).otherwise(_END), start=signed_up),
        end_header=reading.roles.get("end", ""),
        given=reading.as_of,
        last_event=reading.last_event,
        last_entry=_last_entry(rows, signed_up),
        states_terms="contract_months" in reading.billing.columns,
    )
    rows = rows.with_columns(end=pl.when(is_to_come).then(_END).otherwise(dated["end"]))
    rows = _drop_undated_churners(_date_departures(rows, as_of), reading)
    return replace(_paid_periods(rows, reading, as_of), left_later=left_later)


def from_plan_changes(rows: pl.DataFrame, reading: Reading) -> Periods:
    """Each row holds until the next one of its subscription, or else of its customer."""
    rows = rows.with_columns(
        key=pl.struct("customer", "subscription").hash(),
        status=status_of_rows(reading.billing.shape),
    )
    has_paid = (pl.col("price") > 0).cum_max().over("key", order_by="start")
    fell_to_zero = (pl.col("price") == 0) & has_paid & _STATUS.is_null()
    is_departure = has_status(*ENDED) | fell_to_zero.fill_null(False)
    # Of the changes on one day, a trial is the first and a departure the last.
    rows = rows.sort("key", "start", is_departure, ~has_status(*NOT_PAYING), "revenue", "row")
    failed = pl.col("failed_payment") | has_status(Status.UNPAID).replace(False, None)
    rows = rows.with_columns(
        end=following(_START).fill_null(NEVER),
        failed_payment=following(pl.coalesce(failed, "failed_payment")),
        is_departure=is_departure,
    )
    _, as_of = find_export_day(
        rows.with_columns(end=pl.lit(NEVER, pl.Int32)),
        end_header="",
        given=reading.as_of,
        last_event=reading.last_event,
    )
    rows = rows.filter(~pl.col("is_departure"), _START < _END)
    # A change after the day of the export had not happened yet.
    rows = rows.with_columns(end=pl.when(as_of < _END).then(NEVER).otherwise(_END))
    return _paid_periods(rows.filter(as_of >= _START), reading, as_of)


def _paid_periods(rows: pl.DataFrame, reading: Reading, as_of: int) -> Periods:
    rows = rows.with_columns(first_day=_first_paid_day(reading))
    is_running = (as_of >= _START) & (as_of < _END)
    is_trying = has_status(Status.TRIAL) | (pl.col("first_day") > as_of)
    is_latest = _START.max().over("customer") == _START  # some systems never close a trial
    is_on_trial = is_running & is_trying & is_latest & ~has_status(Status.NEVER_PAID)
    on_trial = rows.filter(is_on_trial)["customer"]

    rows = _leave_out_unpaid(rows, reading, as_of)
    _require_most_revenue(rows, reading)
    rows = fill_missing_revenue(rows, _money_header(reading))
    rows = _with_facts(rows, reading, as_of)
    terms = terms_of_subscriptions(rows, as_of)
    notices = dated_notices(rows)
    rows = _apply_discount_dates(rows)
    rows = _apply_pauses(rows, as_of)
    rows = merge_unchanged(rows.sort("key", "start", "end"))
    return Periods(
        rows=rows.select(PERIOD_COLUMNS),
        as_of=as_of,
        on_trial=on_trial.unique().to_list(),
        terms=terms,
        notices=notices,
    )


def _money_header(reading: Reading) -> str:
    return reading.roles.get("revenue") or reading.roles.get("clv", "")


# When a subscription ends


def _with_days_of_signing(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """Add "signed_up", which is null where a row may have begun after the day of the export."""
    is_future = pl.lit(False)
    if "status" in reading.billing.columns:  # a draft has the same meaning, but is not agreed
        words = reading.source[reading.billing.columns["status"]].gather(rows["row"])
        is_future = pl.lit(by_level(words, lambda word: spelling(word) == "future", pl.Boolean))
    rows = rows.with_columns(is_future=is_future.fill_null(False))
    is_ahead = pl.col("is_future") | pl.lit(renewals_signed_ahead(rows))
    return rows.with_columns(signed_up=pl.min_horizontal("signed", pl.when(~is_ahead).then(_START)))


def _keep_signed_renewals(rows: pl.DataFrame) -> pl.DataFrame:
    """A row with the status "future" that follows a customer's paid time is their next term."""
    is_paid = ~has_status(*NOT_PAYING)
    paid_until = pl.when(is_paid).then(_END).max().over("customer")
    is_renewal = pl.col("is_future") & (paid_until >= _START - _SHORT_BREAK)
    paying = pl.lit(Status.PAYING.value, STATUS)
    return rows.with_columns(status=pl.when(is_renewal).then(paying).otherwise(_STATUS))


def _last_entry(rows: pl.DataFrame, signed_up: pl.Expr) -> int | None:
    """The last day on which something is known to have happened, other than a sign-up."""
    entries = pl.concat([rows["cancel_request"], rows["period_start"], rows["version_day"]])
    last_entry = last_usual_date(entries.drop_nulls(), today())
    # A status of having ended speaks of the past, unless such ends run on as notices do.
    ended = _END.filter(has_status(*ENDED) & ~_IS_OPEN)
    last_end, ends, last_start = rows.select(
        last_end=ended.max(), ends=ended.len(), last_start=signed_up.max()
    ).row(0)
    if not ends or last_end > today():
        return last_entry
    if ends < FEW_ENDS or last_end <= last_start + _SHORT_SILENCE:
        return int(max(last_end, last_entry or last_end))
    return last_entry


def _renew_current_subscriptions(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """A last subscription whose status is active has outlived the end of its term.

    The date that it had is kept as "stated_end".
    """
    last_start = rows.filter((reading.as_of or today()) >= pl.col("signed_up"))["signed_up"].max()
    is_active = pl.col("current") | has_status(*RUNNING)
    is_draft = has_status(Status.NEVER_PAID)  # which ends nothing
    last_end = pl.when(~is_draft).then(_END).max().over("customer")
    is_current = is_active & (last_end == _END)
    outlived = len(rows.filter(is_current, pl.lit(last_start) >= _END))
    if outlived:
        header = reading.roles.get("label") or reading.billing.columns["status"]
        diagnostics.warn(
            "assumed-renewed",
            f"{header!r} marks {counted(outlived, 'subscription')} with a past end date as still "
            "active. Each is assumed to have been renewed, and counts as still running.",
        )
    return rows.with_columns(
        stated_end=pl.when(~_IS_OPEN).then(_END),
        end=pl.when(is_current).then(NEVER).otherwise(_END),
    )


def _as_on_the_given_day(
    rows: pl.DataFrame, reading: Reading
) -> tuple[pl.DataFrame, list[int] | None]:
    """Rewind an export that is from a later day, and then also say who left in between."""
    as_of = reading.as_of
    exported = None if as_of is None else later_day_of_export(rows, as_of)
    if as_of is None or exported is None:
        return rows, None
    rows = _date_departures(rows, exported)
    rewound = rewind(rows, as_of, exported, grace=reading.grace or 0)
    return rewound, later_leavers(rows, as_of, exported)


def _date_departures(rows: pl.DataFrame, as_of: int) -> pl.DataFrame:
    """Find the end of a subscription that has none, although its status says that it is over."""
    period_end = pl.when(pl.col("period_end") <= as_of).then("period_end")
    trial_end = pl.when(has_status(Status.LAPSED) & (pl.col("trial_end") > _START))
    other_end = pl.coalesce(
        "scheduled_end",
        "cancel_request",
        period_end,
        pl.when(has_status(Status.UNPAID)).then("period_start"),  # the period that was not paid
        "version_day",
        trial_end.then("trial_end"),
    )
    is_undated = _IS_OPEN & has_status(*ENDED) & other_end.is_not_null()
    return rows.with_columns(end=pl.when(is_undated).then(other_end.clip(_START)).otherwise(_END))


def _drop_undated_churners(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    header = reading.roles.get("label") or reading.billing.columns.get("status")
    if header is None:
        return rows
    end = reading.roles.get("end")
    has_churned = has_ended()
    is_undated = has_churned & _IS_OPEN
    if end:  # a later export may have the label alone, which will do to keep them off the list
        churners = len(rows.filter(has_churned))
        require_dated_churners(len(rows.filter(is_undated)), churners, reading.roles["start"], end)
    reason = f"{header!r} says that they churned, but no end date says when"
    return drop_faulty_rows(rows, {reason: with_others_of_customer(is_undated)}, may_be_many=True)


# When it is paid for


def _is_later_trial() -> pl.Expr:
    """Stripe gives a paying customer free time as a trial that starts in mid-life."""
    return (pl.col("trial_start") > _START.min().over("key") + 1).fill_null(False)


def _first_paid_day(reading: Reading) -> pl.Expr:
    trial_end = pl.when(~_is_later_trial()).then("trial_end")
    first_paid = pl.col("first_paid")
    if "first_paid" in reading.billing.columns:
        first_paid = first_paid.fill_null(NEVER)
    return pl.max_horizontal(_START, trial_end, first_paid)


def _leave_out_unpaid(rows: pl.DataFrame, reading: Reading, as_of: int) -> pl.DataFrame:
    first_day = pl.col("first_day")
    rows = reading.leave_out(
        rows, has_status(Status.NEVER_PAID), "they are sign-ups or plans that were never paid for"
    )
    rows = rows.with_columns(is_later_trial=_is_later_trial())
    is_all_trial = (first_day > _START) & ((first_day >= _END) | (first_day > as_of))
    is_trial = (has_status(Status.TRIAL) & ~pl.col("is_later_trial")) | is_all_trial
    rows = reading.leave_out(rows, is_trial, "they are trials")
    rows = rows.with_columns(start=first_day)

    # Where some who began at no cost went on to pay, such a row is a trial under another name.
    first_priced = pl.when(pl.col("price") > 0).then(_START).min().over("customer")
    rows = rows.with_columns(first_priced=first_priced.fill_null(NEVER))
    is_free = (pl.col("price") == 0) & (pl.col("first_priced") > _START)
    # One who comes back much later is no convert: their first price may have been wiped.
    last_chance = pl.min_horizontal(_END + _PROMPTLY, NEVER - 1)
    has_conversions = (is_free & (pl.col("first_priced") <= last_chance)).any()
    rows = reading.leave_out(rows, is_free & has_conversions, "they are trials")
    return rows.with_columns(is_free=is_free.fill_null(False) & bool(_money_header(reading)))


def _require_most_revenue(rows: pl.DataFrame, reading: Reading) -> None:
    missing = len(rows.filter(pl.col("revenue").is_null(), ~has_status(Status.PAUSED)))
    if is_large_loss(missing, len(rows)):
        diagnostics.ask(
            "missing-revenue",
            f"{_money_header(reading)!r} is missing in {missing:,} of {counted(len(rows), 'row')}, "
            "so those customers would be worth nothing, and never be contacted.",
            "Fill in those cells, with 0 for a subscription that costs nothing.",
        )


def _with_facts(rows: pl.DataFrame, reading: Reading, as_of: int) -> pl.DataFrame:
    """Add what the export already knows of each subscription's future, or of why it ended."""

    def to_come(day: pl.Expr) -> pl.Expr:
        return pl.when((day > as_of) & (day < NEVER)).then(day)

    stated_end = pl.col("stated_end") if "stated_end" in rows.columns else _END
    end_is_notice = records_leaving(reading.roles.get("end", "")) or _are_notices(
        rows.filter(as_of >= _START, as_of < _END).select(stated_end - as_of).to_series()
    )
    may_end_term = not end_is_notice and "stated_end" in rows.columns
    has_given_notice = (
        has_status(Status.NOTICE, *ENDED)
        | pl.col("cancels_at_period_end")
        | pl.col("cancel_request").is_not_null()
        | to_come(pl.col("scheduled_end")).is_not_null()
        | (to_come(stated_end).is_not_null() & end_is_notice)
    )
    renewal = pl.coalesce(
        to_come(pl.col("period_end")),
        to_come(stated_end),
        next_renewal(_START.min().over("key"), pl.col("cycle"), as_of),
    )
    last_day = pl.coalesce(to_come(pl.col("scheduled_end")), to_come(stated_end), renewal)
    asked_in_advance = pl.col("cancel_request") < _END
    return rows.with_columns(
        state=pl.when("is_free")
        .then(state(State.FREE))
        .when(has_given_notice)
        .then(state(State.NOTICE))
        .when(has_status(Status.PAST_DUE))
        .then(state(State.PAST_DUE))
        .otherwise(state(State.PAYING)),
        renewal=pl.when(~has_given_notice).then(renewal),
        term_end=stated_end if may_end_term else pl.lit(None, pl.Int32),
        leaves=pl.when(has_given_notice).then(last_day),
        failed_payment=pl.when(has_status(Status.UNPAID))
        .then(True)
        .otherwise(pl.col("failed_payment").fill_null(pl.when(asked_in_advance).then(False))),
    )


def _are_notices(days_left: pl.Series) -> bool:
    """Whether the running rows' ends are too few and too near to be those of contracts' terms."""
    ending = days_left.filter(days_left.is_between(1, NEVER // 2)).to_numpy()
    are_few = 0 < len(ending) < SOME_HAVE_TERMS * len(days_left)
    return are_few and bool(np.median(ending) <= _USUAL_NOTICE)


def _apply_discount_dates(rows: pl.DataFrame) -> pl.DataFrame:
    full_price = pl.col("price").fill_null(0)
    rows = change_between(rows, _START, pl.col("discount_start"), revenue=full_price)
    rows = change_between(rows, pl.col("discount_end"), _END, revenue=full_price)
    free_from = pl.when("is_later_trial").then("trial_start")
    return change_between(rows, free_from, pl.col("trial_end"), revenue=_NO_REVENUE)


def _apply_pauses(rows: pl.DataFrame, as_of: int) -> pl.DataFrame:
    """A paused customer pays nothing, and has not left."""
    is_paused = has_status(Status.PAUSED) | (pl.col("is_paused") & _IS_OPEN)
    rows = rows.sort("customer", "start", "end")
    resumed = following(_START, "customer")
    follows_directly = (_START - _END.shift()).is_between(0, 1) & ~pl.col(
        "customer"
    ).is_first_distinct()
    # Such a row is the pause itself, or else what was paid for until the pause began.
    is_the_pause = (pl.col("price").fill_null(0) == 0) | (
        follows_directly & (_IS_OPEN | (resumed <= _END + 1).fill_null(False))
    )
    period_end = pl.when(pl.col("period_end") <= as_of).then("period_end")
    undated_start = (
        pl.when(is_the_pause)
        .then(_START)
        .when(~_IS_OPEN)
        .then(_END)
        .otherwise(pl.coalesce(period_end, "period_start", pl.lit(as_of)))
    )
    ends_in_pause = is_paused & ~_IS_OPEN & ~is_the_pause & pl.col("pause_start").is_null()
    rows = rows.with_columns(
        pause_start=pl.coalesce("pause_start", pl.when(is_paused).then(undated_start)),
        end=pl.when(ends_in_pause).then(resumed.fill_null(NEVER).clip(_END)).otherwise(_END),
    )
    return change_between(
        rows.with_columns(status=pl.lit(None, STATUS)),
        pl.col("pause_start"),
        pl.col("pause_end").fill_null(NEVER),
        revenue=_NO_REVENUE,
        state=state(State.PAUSED),
        renewal=pl.when(pl.col("pause_end") > as_of).then("pause_end"),
    )
