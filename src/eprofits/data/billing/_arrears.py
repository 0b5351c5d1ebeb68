"""What became of the charges that were not paid on time.

A customer whose charge is never paid counts as gone from the end of their last paid period, so no
past cut-off shows them as past due. The charges themselves show how many are lost.
"""

import polars as pl

from eprofits.data.billing._periods import Arrears, previous
from eprofits.data.billing._statuses import Status, has_status

_SETTLED = 45  # days after a failure, by which it has been made good or never will be
_RETRIED = 25  # days. A later payment may just be the next month's.

_DAY = pl.col("day")
_OPEN = pl.col("days_open")


def arrears_of_charges(rows: pl.DataFrame, as_of: int, dunning: int) -> Arrears:
    """``rows`` have each charge's "key", "start", "end" and "status", and any other dates."""
    is_paid = has_status(Status.PAYING)
    has_failed = has_status(Status.PAST_DUE, Status.UNPAID)
    attempted = pl.coalesce("issued", "start")
    due = pl.coalesce("due", attempted)
    late = rows.filter(is_paid, pl.col("paid") > due + 1, as_of - _SETTLED >= due)
    late = late.select(days_open=(pl.col("paid") - due).clip(None, dunning))

    troubled = rows.join(rows.filter(has_failed).select("key"), "key", "semi")
    attempts = troubled.filter(is_paid | has_failed).with_columns(day=attempted, is_paid=is_paid)
    attempts = attempts.sort("key", "day", "is_paid")
    next_payment = pl.when("is_paid").then(_DAY).backward_fill().over("key")
    # A first charge that fails is no customer's, and a retry is no new failure.
    failures = attempts.with_columns(days_open=next_payment - _DAY).filter(
        ~pl.col("is_paid"), previous(pl.col("is_paid")), as_of - _SETTLED >= _DAY
    )
    is_recovered = (_OPEN <= _SETTLED).fill_null(False)
    recovered = pl.concat([late, failures.filter(is_recovered).select(_OPEN)])["days_open"]
    lost = failures.filter(~is_recovered)
    # An export of final statuses shows a charge that was made good as if it had never failed.
    if (recovered <= _RETRIED).sum() < max(3, 0.1 * len(failures)):
        return Arrears()

    # On any one day, those who are past due are more likely to be those who stay so for long.
    still_open = (pl.col("end") - pl.col("start")).clip(None, dunning)
    written_off = float(recovered.quantile(0.95) or 0)
    days = pl.when(has_status(Status.PAST_DUE)).then(still_open).otherwise(written_off)
    days_lost = float(lost.select(days.sum()).item())
    days_in_all = days_lost + float(recovered.sum())
    return Arrears(cases=len(recovered) + len(lost), share_lost=days_lost / max(days_in_all, 1))
