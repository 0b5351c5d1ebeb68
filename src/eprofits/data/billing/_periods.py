"""Paid periods: who paid how much a month, from when until when. Every shape becomes these."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import polars as pl

from eprofits.data.billing._billing import DATES, FLAGS, Billing
from eprofits.data.billing._statuses import STATUS

_START = pl.col("start")
_END = pl.col("end")


class State(StrEnum):
    """What is known of a period. Where a customer has several, the first in this order holds."""

    PAST_DUE = "past_due"
    PAYING = "paying"
    NOTICE = "notice"
    PAUSED = "paused"
    FREE = "free"  # it costs nothing, and the customer has never had a price


STATE = pl.Enum([state.value for state in State])
# What a paid period has beside its customer, its days, its revenue and its row.
FACTS: dict[str, Any] = {
    "state": STATE,  # past due and notice are as of the export, and so hold only for its day
    "renewal": pl.Int32,  # the day on which it is next billed or its term is over, if known
    "leaves": pl.Int32,  # the day on which it will end, if notice was given
    "failed_payment": pl.Boolean,  # whether that is why it ended, if known
}
PERIOD_COLUMNS = ("row", "customer", "start", "end", "revenue", "stayed", *FACTS)

# A row of these holds at the cut-offs after the day "since", up to the one on the day "until".
_INTERVAL: dict[str, Any] = {"customer": pl.UInt32, "since": pl.Int32, "until": pl.Int32}
# One that is not dated is known only of the day of the export.
TERMS = pl.Schema(_INTERVAL | {"renewal": pl.Int32, "months": pl.Int32, "is_dated": pl.Boolean})
NOTICES = pl.Schema(_INTERVAL | {"leaves": pl.Int32})

# What stands in for a column that the export lacks.
_ABSENT = {
    **dict.fromkeys((*DATES, "version_day"), pl.lit(None, pl.Int32)),
    **dict.fromkeys((*FLAGS, "is_one_off", "is_refunded"), pl.lit(False)),
    **dict.fromkeys(("flagged", "stayed", "current"), pl.lit(False)),
    **dict.fromkeys(("status", "subscription_status", "plan_status"), pl.lit(None, STATUS)),
    **dict.fromkeys(("subscription", "item"), pl.lit(None, pl.UInt64)),
    **dict.fromkeys(("version", "cycle", "contract_months"), pl.lit(None, pl.Float64)),
    "failed_payment": pl.lit(None, pl.Boolean),
}


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What turning one export's rows into periods needs to know, and notes on the way."""

    source: pl.DataFrame  # the user's columns, to quote
    roles: Mapping[str, str]
    billing: Billing
    as_of: int | None  # if the user gave it
    last_event: int | None = None
    least_wait: int = 0  # the longest that other parts of the export have waited for a renewal
    grace: int | None = None
    left_out: Counter[str] = field(default_factory=Counter)  # rows, by reason

    def leave_out(self, rows: pl.DataFrame, unwanted: pl.Expr, reason: str) -> pl.DataFrame:
        """``reason`` finishes the sentence "So many rows are left out because"."""
        is_unwanted = rows.select(unwanted.fill_null(False)).to_series()
        if not is_unwanted.any():
            return rows
        self.left_out[reason] += int(is_unwanted.sum())
        return rows.filter(~is_unwanted)


@dataclass(frozen=True)
class Arrears:
    """What charges show of customers who were past due. With no cases, they show nothing."""

    cases: int = 0
    share_lost: float = 0.0  # of those who are past due on any one day

    @classmethod
    def pooled(cls, parts: Sequence["Arrears"]) -> "Arrears":
        cases = sum(part.cases for part in parts)
        lost = sum(part.cases * part.share_lost for part in parts)
        return cls(cases=cases, share_lost=lost / max(cases, 1))


@dataclass(frozen=True, kw_only=True)
class Periods:
    """The paid periods of one export, before they are joined into spells."""

    # With the PERIOD_COLUMNS, unless they are snapshots. The end of one that still runs is NEVER.
    rows: pl.DataFrame
    as_of: int
    unsure_days: int = 0  # the latest days, in which a customer who has not paid may only be late
    wait: int = 0  # the days after a period's end for which its renewal is awaited
    on_trial: Sequence[int] = ()  # customers
    left_out: Mapping[str, int] = field(default_factory=dict)  # rows, by reason
    terms: pl.DataFrame = field(default_factory=TERMS.to_frame)
    notices: pl.DataFrame = field(default_factory=NOTICES.to_frame)
    arrears: Arrears | None = None  # of an export of charges
    left_later: Sequence[int] | None = None  # customers, if the export is from a later day


def with_absent_columns(rows: pl.DataFrame) -> pl.DataFrame:
    """Let the rules be written as if every export had every term."""
    absent = {name: blank for name, blank in _ABSENT.items() if name not in rows.columns}
    return rows.with_columns(**absent)


def state(value: State) -> pl.Expr:
    return pl.lit(value.value, STATE)


def previous(values: pl.Expr, key: str = "key") -> pl.Expr:
    """The value in the row before, if that has the same key. The rows are in order of key."""
    return pl.when(pl.col(key).shift() == pl.col(key)).then(values.shift())


def following(values: pl.Expr, key: str = "key") -> pl.Expr:
    return pl.when(pl.col(key).shift(-1) == pl.col(key)).then(values.shift(-1))


def ever_so_far(flags: pl.Expr, key: str = "key") -> pl.Expr:
    """Whether this row or an earlier one with its key is flagged. The rows are in order of key."""
    return pl.when(flags).then(key).forward_fill().eq_missing(pl.col(key))


def change_between(
    rows: pl.DataFrame, first: pl.Expr, until: pl.Expr, **changes: pl.Expr
) -> pl.DataFrame:
    """Split periods, and make changes to the part from ``first`` up to ``until``.

    Nothing changes where ``first`` is null.
    """
    rows = rows.with_columns(cut=first.clip(_START, _END), mend=until.clip(_START, _END))
    is_touched = (pl.col("cut") < pl.col("mend")).fill_null(False)
    touched = rows.filter(is_touched)
    parts = [
        touched.with_columns(end="cut"),
        touched.with_columns(start="cut", end="mend", **changes),
        touched.with_columns(start="mend"),
    ]
    split = pl.concat(parts).filter(_START < _END)
    return pl.concat([rows.filter(~is_touched), split]).drop("cut", "mend")


def merge_unchanged(rows: pl.DataFrame) -> pl.DataFrame:
    """Make one of a "key"'s periods that follow each other at the same revenue.

    The rows are in order of key and start. The first row describes the customer, as nothing in it
    can come from later, and the last has the facts.
    """
    is_paused = pl.col("state") == State.PAUSED.value
    goes_on = (
        (previous(_END) == _START)
        & ((pl.col("revenue") - pl.col("revenue").shift()).abs() < 1e-6)
        & (is_paused == is_paused.shift())
    )
    is_first = rows.select(~goes_on.fill_null(False)).to_series()
    firsts = rows.select("row", "start").filter(is_first)
    return rows.filter(is_first.shift(-1, fill_value=True)).with_columns(firsts)
