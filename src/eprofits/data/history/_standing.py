"""Where each customer stands at a cut-off: their state, and the term that binds them.

A feature holds only what is dated, so it means the same at every cut-off. A fact also holds what
the export knows of its own day alone, such as a status or a renewal that has been signed. In the
past the two agree. No model learns from a fact, and the forecast is corrected by it.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Indices
from eprofits._frames import column, distinct
from eprofits.data._calendar import months_before
from eprofits.data._headers import same_header
from eprofits.data.billing._periods import STATE as STATE_TYPE
from eprofits.data.billing._periods import State
from eprofits.data.history._columns import (
    CUTOFF,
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

MARKED_STATES = (State.NOTICE, State.PAST_DUE)  # which bring a risk and a response of their own

_DAY = pl.col("day")
_USUAL_TERM = 12  # months, where only the end of a term is known


@dataclass(frozen=True)
class Standing:
    """The facts of some rows of a history's table. Without facts, it goes by the features."""

    term: Indices  # in months, and 1 without a term
    renewal: Indices  # the month after the cut-off, from 0, in which the term or a notice runs out
    is_in: dict[State, Bools]  # for each of the marked states
    is_undated: Bools  # whether the term's end is other than the features say

    @classmethod
    def of(cls, frame: Any) -> Self:
        """``frame`` may be of any library."""
        term = _whole_numbers(frame, TERM, default=1)
        renewal = _whole_numbers(frame, RENEWAL, default=0)
        is_in = dict.fromkeys(MARKED_STATES, np.zeros(len(frame), np.bool_))
        if not {STATE, DECISION, CUTOFF} <= set(frame.columns):
            return cls(term, renewal, is_in, is_undated=np.zeros(len(frame), np.bool_))

        levels, places = distinct(frame, STATE)
        for state in MARKED_STATES:
            is_in[state] = np.array([*(level == state.value for level in levels), False])[places]
        days = pl.DataFrame(
            {name: np.asarray(column(frame, name), "datetime64[D]") for name in (DECISION, CUTOFF)}
        )
        decision = days.select(months_until(pl.col(DECISION), pl.col(CUTOFF))).to_series()
        is_known = decision.is_not_null().to_numpy()
        has_new_term = is_known & (term == 1) & ~is_in[State.NOTICE]
        known_renewal = np.where(is_known, decision.fill_null(0).to_numpy(), renewal)
        return cls(
            term=np.where(has_new_term, _USUAL_TERM, term),
            renewal=known_renewal,
            is_in=is_in,
            is_undated=has_new_term | (known_renewal != renewal),
        )

    @property
    def has_term(self) -> Bools:
        return self.term > 1

    @property
    def is_marked(self) -> Bools:
        return np.asarray(np.logical_or.reduce(list(self.is_in.values())))

    @property
    def state_ends(self) -> Indices:
        """The month from which a marked state may cost the customer."""
        return np.where(self.is_in[State.NOTICE], self.renewal, 0)


def _whole_numbers(frame: Any, name: str, default: int) -> Indices:
    if name not in frame.columns:
        return np.full(len(frame), default)
    numbers = np.asarray(column(frame, name), np.float64)
    return np.nan_to_num(numbers, nan=default).clip(default).astype(np.intp)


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
