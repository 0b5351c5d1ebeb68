"""What the statuses and flags of snapshots say: who is only trying, and who has paused."""

import polars as pl

from eprofits.data.billing._cells import require_known_statuses, status_of_rows
from eprofits.data.billing._contracts import LONGEST_MONTH
from eprofits.data.billing._periods import (
    FACTS,
    Periods,
    Reading,
    State,
    ever_so_far,
    previous,
    state,
    with_absent_columns,
)
from eprofits.data.billing._statuses import ENDED, Status, has_status

_STATUS = pl.col("status")
_LONGEST_QUARTER = 100  # days
_KEPT = (
    *("row", "customer", "date", "revenue", "price"),
    *("start", "end", "period_end", "tenure", "flagged"),  # which an export may lack
)
_STATES = {
    Status.PAST_DUE: State.PAST_DUE,
    Status.NOTICE: State.NOTICE,
    Status.PAUSED: State.PAUSED,
}


def paying_snapshots(rows: pl.DataFrame, reading: Reading) -> Periods:
    """Its rows are those of paying customers, with their "date" and their ``FACTS``."""
    names = [name for name in _KEPT if name in rows.columns]
    last_date = int(rows["date"].to_numpy().max())
    rows = with_absent_columns(rows).with_columns(status=status_of_rows(reading.billing.shape))
    _require_known_statuses(rows, reading)
    is_trial = has_status(Status.TRIAL)
    on_trial = rows.filter(is_trial, pl.col("date") == last_date)["customer"]
    rows = reading.leave_out(rows, is_trial, "they are trials")
    never_paid = "they are sign-ups or plans that were never paid for"
    rows = reading.leave_out(rows, has_status(Status.NEVER_PAID), never_paid)
    if "label" not in reading.roles:  # which is otherwise judged for hindsight first
        is_gone = _STATUS.is_in(ENDED) & ("status" in reading.billing.columns)
        rows = reading.leave_out(rows, is_gone, "they are of customers who had left")

    states = [pl.when(has_status(status)).then(state(to)) for status, to in _STATES.items()]
    rows = rows.with_columns(
        revenue=pl.when(has_status(Status.PAUSED)).then(0.0).otherwise("revenue"),
        state=pl.coalesce(*states, state(State.PAYING)),
        renewal=pl.lit(None, pl.Int32),
        leaves=pl.lit(None, pl.Int32),
    )
    return Periods(
        rows=rows.select(*names, *FACTS),
        as_of=last_date,
        on_trial=on_trial.unique().to_list(),
        left_out=reading.left_out,
    )


def with_dated_standing(rows: pl.DataFrame) -> pl.DataFrame:
    """Add each snapshot's "term_end", and its "dated_state", "dated_renewal" and "term".

    The rows are in order of customer and month. A column that is the same in all of a customer's
    snapshots was joined on afterwards, and holds only for the last.
    """
    stated = [name for name in ("period_end", "end") if name in rows.columns]
    # An end date that most of today's customers lack is a departure, and no term's end.
    latest = pl.col("end").filter(pl.col("month") == pl.col("month").max())
    if "end" in stated and rows.select(latest.is_null().mean() > 0.5).item():
        stated.remove("end")
    term_end = pl.col(stated[0]) if stated else pl.lit(None, pl.Int32)
    wait = term_end - pl.col("date")
    is_yearly = ever_so_far(wait > _LONGEST_QUARTER, "customer")
    is_quarterly = ever_so_far(wait > LONGEST_MONTH, "customer")
    term = pl.when(wait.is_null()).then(None).when(is_yearly).then(12).when(is_quarterly).then(3)
    rows = rows.with_columns(term_end=pl.when(term.is_not_null()).then(term_end), term=term)

    def changes(name: str) -> bool:
        has_changed = previous(pl.col(name), "customer") != pl.col(name)
        return bool(rows.select(has_changed.sum() > 0.005 * pl.col("customer").n_unique()).item())

    has_dated_terms = pl.lit(changes("term_end"))
    return rows.with_columns(
        dated_state=pl.col("state") if changes("state") else state(State.PAYING),
        dated_renewal=pl.when(has_dated_terms).then("term_end"),
        term=pl.when(has_dated_terms).then("term"),
    )


def _require_known_statuses(rows: pl.DataFrame, reading: Reading) -> None:
    header = reading.billing.columns.get("status")
    if header is None or header == reading.roles.get("label"):  # a label's values are checked too
        return
    if not reading.billing.statuses:  # no word has a meaning, so they may be tiers such as 'gold'
        return
    unexplained = rows.filter(_STATUS.is_null(), ~pl.col("flagged"), pl.col("revenue") > 0)
    require_known_statuses(reading.source[header].gather(unexplained["row"]), which_rows="")
