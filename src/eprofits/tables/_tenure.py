"""Tenure from start and end dates, in any engine."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals as nw
import polars as pl

from eprofits._inputs import InputError, counted, one_of
from eprofits.io._dates import as_date, as_dates
from eprofits.io._engines import count, totals

TENURE = "tenure_days"
SET_AS_OF = " Set `as_of=` to the day of the export."
ORDERS = {"day-first": True, "month-first": False}


def _day(name: str) -> nw.Expr:
    """As ``date.toordinal`` counts, since engines subtract dates each in their own way."""
    years = nw.col(name).dt.year().cast(nw.Float64) - 1
    leap = (years / 4).floor() - (years / 100).floor() + (years / 400).floor()
    return 365 * years + leap + nw.col(name).dt.ordinal_day().cast(nw.Float64)


@dataclass(frozen=True)
class Dates:
    """As the user named them or, once they are read, as they were found."""

    start: str | None = None
    end: str | None = None
    as_of: Any = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        if self.date_order is not None:
            one_of("date_order", self.date_order, ORDERS)

    def parsed(
        self, frame: pl.DataFrame, names: Sequence[str], usual: str | None = None
    ) -> tuple[pl.DataFrame, Self]:
        orders = (ORDERS.get(each or "") for each in (self.date_order, usual))
        columns, first = as_dates([frame[name] for name in dict.fromkeys(names)], *orders)
        order = next((name for name in ORDERS if ORDERS[name] is first), None)
        return frame.with_columns(columns), replace(self, date_order=order)

    def with_tenure(
        self, frame: Any, churned: nw.Expr, name: str, earliest: str | None = None
    ) -> tuple[Any, Self, list[str]]:
        """Add the days from each start to the end or the as-of date, to a lazy frame."""
        start, said = _day(str(self.start)), []
        end = _day(self.end) if self.end else nw.when(start < 0).then(start)
        if self.as_of is None:
            seen = totals(frame, {"start": start.max(), "end": nw.when(churned).then(end).max()})
            if seen["start"] is None:
                raise InputError(f"{self.start!r} holds no date. Name another with `start=`.")
            as_of = datetime.date.fromordinal(int(max(seen["start"], seen["end"] or 0)))
            as_of = min(as_of, datetime.date.today())
            if earliest is not None:
                as_of = max(as_of, datetime.date.fromisoformat(earliest))
            said.append(f"Tenure is counted up to {as_of}, the latest date known.{SET_AS_OF}")
        else:
            as_of = as_date("as_of", self.as_of, ORDERS.get(self.date_order or ""))
        today = float(as_of.toordinal())
        ended = ((end >= start) & (end < today)).fill_null(False)
        last = nw.when(churned | ended).then(end.clip(None, today)).otherwise(today)
        odd = {
            f"started after {as_of}, and so got no tenure": start > today,
            f"churned with no {self.end!r}, and so got no tenure": churned & end.is_null(),
            "churned before starting, and so got no tenure": churned & (end < start),
            f"churned after {as_of}; their tenure stops there": churned & (end > today),
            f"stayed but had a past {self.end!r}; their tenure stops there": ~churned & ended,
        }
        counts = totals(frame, {k: count(v) for k, v in odd.items()})
        said += [f"{counted(int(n), 'customer')} {what}." for what, n in counts.items() if n]
        frame = frame.with_columns(nw.when(last >= start).then(last - start).alias(name))
        return frame, replace(self, as_of=as_of.isoformat()), said

    def in_table(
        self, frame: pl.DataFrame, churned: Any, name: str, earliest: str | None = None
    ) -> tuple[pl.DataFrame, Self, list[str]]:
        """The same for parsed dates in memory, with ``churned`` as an array."""
        dates = frame.select(each for each in (self.start, self.end) if each)
        flag = "".join(dates.columns) + "?"
        lazy = nw.from_native(dates.with_columns(pl.Series(flag, churned)).lazy())
        lazy, read, said = self.with_tenure(lazy, nw.col(flag), name, earliest)
        return frame.with_columns(lazy.to_native().collect()[name].cast(pl.Int64)), read, said
