"""Where each customer stands at a cut-off: their state, and the term that binds them.

A feature holds only what is dated, so it means the same at every cut-off. A fact also holds what
the export knows of its own day alone, such as a status or a renewal that has been signed. In the
past the two agree. No model learns from a fact, and the forecast is corrected by it.
"""

from typing import Any

import numpy as np
import polars as pl

from eprofits.data._calendar import months_before
from eprofits.data._headers import same_header
from eprofits.data.billing._periods import STATE as STATE_TYPE
from eprofits.data.billing._periods import State
from eprofits.data.history._columns import (
    DECISION,
    DUE,
    NEXT_RENEWAL,
    NOTICE,
    PAST_DUE,
    RENEWAL,
    SHORT_NAMES,
    STATE,
    TERM,
)

FACT_TYPES: dict[str, Any] = {STATE: STATE_TYPE, DECISION: pl.Date, NEXT_RENEWAL: pl.Date}

_DAY = pl.col("day")


def months_until(day: pl.Expr, cutoff: pl.Expr) -> pl.Expr:
    """The month after a cut-off in which a day falls. The first is 0, also for an earlier day."""
    return months_before(cutoff.cast(pl.Int32), day.cast(pl.Int32) + 1).clip(0)


def standing_columns(standing: pl.DataFrame, horizon: int) -> pl.DataFrame:
    """The features and the facts, from what ``Timeline.standing`` gives."""
    renewal = months_until(pl.col("dated_renewal"), _DAY).fill_null(0)
    has_notice = pl.col("state") == State.NOTICE.value
    decision = pl.when(has_notice).then("leaves").otherwise("renewal")
    return standing.select(
        pl.col("term").fill_null(1).cast(pl.Int32).alias(TERM),
        renewal.alias(RENEWAL),
        (pl.col("dated_renewal").is_not_null() & (renewal < horizon)).cast(pl.Int8).alias(DUE),
        (pl.col("dated_state") == State.NOTICE.value).cast(pl.Int8).alias(NOTICE),
        (pl.col("dated_state") == State.PAST_DUE.value).cast(pl.Int8).alias(PAST_DUE),
        pl.col("state").alias(STATE),
        decision.cast(pl.Date).alias(DECISION),
        pl.coalesce(decision, "next_bill").cast(pl.Date).alias(NEXT_RENEWAL),
    )


def with_short_names(rows: pl.DataFrame) -> pl.DataFrame:
    """Add the facts under the names that a user writes, unless the user's own columns have them."""
    free = [name for name in SHORT_NAMES if not same_header(name, rows.columns)]
    return rows.with_columns(pl.col(SHORT_NAMES[name]).alias(name) for name in free)


def spread_over_days(intervals: pl.DataFrame, days: pl.Series) -> pl.DataFrame:
    """A row for each interval on each "day" after its "since", up to its "until"."""
    ordered = np.unique(days.to_numpy())
    first = pl.Series(np.searchsorted(ordered, intervals["since"].to_numpy(), "right"))
    end = pl.Series(np.searchsorted(ordered, intervals["until"].to_numpy(), "right"))
    rows = intervals.with_columns(day=pl.int_ranges(first, end, eager=True)).filter(first < end)
    rows = rows.explode("day")
    return rows.with_columns(day=pl.Series(ordered, dtype=days.dtype).gather(rows["day"]))
