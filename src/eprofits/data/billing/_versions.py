"""Several rows of one subscription: its versions, of which only one holds at a time."""

import polars as pl

from eprofits import diagnostics
from eprofits._text import counted
from eprofits.data._calendar import NEVER
from eprofits.data.billing._periods import Reading, following
from eprofits.data.billing._statuses import NOT_PAYING, Status, has_ended

_START = pl.col("start")
_END = pl.col("end")
_STATUS = pl.col("status")
# Of two undated versions, the later is the one that has got further.
_PROGRESS = (
    4 * ((_END < NEVER) | has_ended()).cast(pl.Int8)
    + 2 * (pl.col("cancel_request").is_not_null() | pl.col("cancels_at_period_end")).cast(pl.Int8)
    + (~_STATUS.is_in(NOT_PAYING).fill_null(False)).cast(pl.Int8)
)
_ORDER = ["is_latest", "version", "progress", "period_end"]
_OLDER = "they are older versions of another row"


def resolve_versions(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """Give each row a "key", and end each version of a subscription where the next begins."""
    own_key = pl.col("row").cast(pl.UInt64)
    shared_key = pl.struct("customer", "subscription", "item").hash()
    rows = rows.with_columns(
        key=pl.when(pl.col("subscription").is_null()).then(own_key).otherwise(shared_key)
    )
    is_repeated = rows["key"].is_duplicated()
    if is_repeated.any():
        versions = _versions_in_turn(rows.filter(is_repeated), reading)
        rows = pl.concat([rows.filter(~is_repeated), versions.select(rows.columns)])
    return reading.leave_out(rows, pl.col("is_deleted"), "they are marked as deleted")


def _versions_in_turn(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    rows = rows.with_columns(progress=_PROGRESS, family=pl.struct("key", "start").hash())
    rows = rows.sort("key", "start", *_ORDER, "row")
    _require_an_order(rows, reading)
    is_last = pl.col("family").is_last_distinct()
    # An undated version does not say when its price held.
    rows = reading.leave_out(rows, ~is_last & pl.col("version_day").is_null(), _OLDER)

    def latest(name: str) -> pl.Expr:
        return pl.col(name).last().over("family")

    is_first = pl.col("family").is_first_distinct()
    since = pl.when(is_first).then(_START).otherwise(pl.max_horizontal(_START, "version_day"))
    replaced = following(since, "family")
    own_end = pl.when(has_ended()).then(pl.when(_END < NEVER).then(_END).otherwise(since))
    # The trial's last day is more exact than the day on which a new status was recorded.
    was_trial = (Status.TRIAL.value == _STATUS) & latest("trial_end").is_not_null()
    stands = _STATUS.is_in([*NOT_PAYING, Status.PAUSED.value]) & ~was_trial.fill_null(False)
    never_paid = pl.when(latest("status") == Status.NEVER_PAID.value).then(latest("status"))
    earlier_status = pl.coalesce(never_paid, pl.when(stands).then(_STATUS))
    rows = rows.with_columns(
        *map(latest, ("trial_start", "trial_end", "first_paid", "is_deleted")),
        is_earlier=~is_last,
        start=since,
        end=pl.when(is_last).then(_END).otherwise(pl.min_horizontal(replaced, own_end)),
        status=pl.when(is_last).then(_STATUS).otherwise(earlier_status),
    )
    rows = _end_with_latest_version(rows, reading)

    # A row with a later start replaces one that was never closed.
    successor = following(_START).fill_null(NEVER)
    is_replaced = (_END == NEVER) & (successor < NEVER)
    is_closed = is_replaced | pl.col("is_earlier")
    return rows.with_columns(
        pl.col("flagged", "stayed", "current") & ~is_closed,
        end=pl.when(is_replaced).then(successor).otherwise(_END),
        status=pl.when(~is_replaced | stands).then(_STATUS),
    )


def _end_with_latest_version(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """The version that records a departure may be written after it, and then has no days."""
    is_earlier = pl.col("is_earlier")
    last_end = _END.last().over("family")
    rows = rows.with_columns(end=pl.min_horizontal(_END, last_end))
    rows = reading.leave_out(rows, is_earlier & (_START >= _END), _OLDER)
    return rows.with_columns(start=pl.min_horizontal(_START, _END))


def _require_an_order(rows: pl.DataFrame, reading: Reading) -> None:
    """The latest rows of a subscription may not differ in price, if nothing else orders them."""
    is_level = pl.all_horizontal(
        pl.col(name).eq_missing(pl.col(name).last().over("family")) for name in _ORDER
    )
    prices = rows.filter(is_level).group_by("family").agg(pl.col("revenue").n_unique())
    doubtful = int((prices["revenue"] > 1).sum())
    if doubtful:
        diagnostics.ask(
            "versions-or-items",
            f"In {counted(doubtful, 'case')}, rows with the same "
            f"{reading.billing.columns['subscription']!r} and start have different amounts, and "
            "nothing says which is the later. They may be versions, of which one holds, or items, "
            "which add up.",
            (
                "For versions, name the column that orders them in `billing=`, as 'version=COL'.",
                "For items, name the column that tells them apart there, as 'item=COL'.",
            ),
        )
