"""Tenure and churn from a table's start and end dates, in memory or in any engine."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals as nw
import polars as pl

from eprofits import diagnostics
from eprofits._text import counted
from eprofits.data._calendar import EPOCH
from eprofits.data._headers import records_leaving
from eprofits.data._missing_values import ask_of_missing_values, is_large_loss
from eprofits.diagnostics import Hints, InputError
from eprofits.io._dates import as_date, as_dates
from eprofits.io._lazy_frames import count, totals
from eprofits.io._lazy_type_inference import recode

# The columns that are derived from dates.
TENURE = "tenure_days"
LEFT = "left_by_end_date"

SET_AS_OF = "Set `as_of=` to the day of the export."
# Whether the day comes before the month.
DAY_FIRST: dict[str | None, bool] = {"day-first": True, "month-first": False}


def order_name(day_first: bool | None) -> str | None:
    return next((name for name in DAY_FIRST if DAY_FIRST[name] is day_first), None)


def truncate_timestamps(frame: pl.DataFrame, but: str | None = None) -> pl.DataFrame:
    """Cut timestamps to their day, which is how categories, segments and groups use them."""
    return frame.with_columns(
        column.dt.date()
        for column in frame
        if isinstance(column.dtype, pl.Datetime) and column.name != but
    )


def _ordinal(name: str) -> nw.Expr:
    """As ``date.toordinal`` counts, since engines subtract dates each in their own way."""
    years = nw.col(name).dt.year().cast(nw.Float64) - 1
    leap_days = (years / 4).floor() - (years / 100).floor() + (years / 400).floor()
    return 365 * years + leap_days + nw.col(name).dt.ordinal_day().cast(nw.Float64)


@dataclass(frozen=True)
class Dates:
    """A table's date columns, the day that it describes, and its order of day and month.

    Each step returns a narwhals frame, and these settings with what it found filled in. Where the
    as-of day has to be found, it is no earlier than ``earliest``, and a warning gives ``hint``.
    """

    start: str | None = None
    end: str | None = None
    as_of: Any = None
    date_order: str | None = None

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.start, self.end) if name]

    def parse(
        self, frame: Any, names: Sequence[str], usual_order: str | None = None
    ) -> tuple[Any, Self]:
        """Read these columns as dates. They share an order of day and month."""
        day_first = DAY_FIRST.get(self.date_order)

        def read(cells: list[pl.Series]) -> list[pl.Series]:
            nonlocal day_first
            columns, day_first = as_dates(cells, day_first, DAY_FIRST.get(usual_order))
            return columns

        frame = recode(frame, names, read)
        return frame, replace(self, date_order=order_name(day_first))

    def add_label(
        self, frame: Any, earliest: str | None = None, hint: Hints = SET_AS_OF
    ) -> tuple[Any, Self]:
        """Add ``LEFT``. An end after the export is a contract's term or a placeholder."""
        written_end = _ordinal(str(self.end))
        end = nw.when(written_end > EPOCH.toordinal()).then(written_end)
        is_past = end <= datetime.date.today().toordinal()
        # A term that has passed since an old export was made says nothing of the export's date.
        departure = nw.when(is_past & records_leaving(str(self.end))).then(end)
        as_of = self._find_as_of(frame, departure, earliest, hint)
        export_day = as_of.toordinal()
        if _count_rows(frame, end.is_null() | (end > export_day)):
            left = (end <= export_day).fill_null(False)
        else:  # some exports give the day of the export to all who are still there
            left = (end < export_day).fill_null(False)
        still_there = _count_rows(frame, ~left & ~written_end.is_null())
        if still_there:
            diagnostics.warn(
                "end-date-not-passed",
                f"Counted {counted(still_there, 'customer')} as still there, because their "
                f"{self.end!r} had not passed on {as_of}, or is a placeholder for no date.",
            )
        return frame.with_columns(left.alias(LEFT)), replace(self, as_of=as_of.isoformat())

    def add_tenure(
        self,
        frame: Any,
        churned: nw.Expr,
        name: str,
        earliest: str | None = None,
        hint: Hints = SET_AS_OF,
    ) -> tuple[Any, Self]:
        """Add the days from each start to the end or the as-of day."""
        start = _ordinal(str(self.start))
        no_end = nw.when(start < 0).then(start)  # null in every row, with the same type
        end = _ordinal(self.end) if self.end else no_end
        as_of = self._find_as_of(frame, nw.when(churned).then(end), earliest, hint)
        today = float(as_of.toordinal())
        ended = ((end >= start) & (end < today)).fill_null(False)
        last_day = nw.when(churned | ended).then(end.clip(None, today)).otherwise(today)
        odd_rows = {
            f"started after {as_of}, so their tenure is unknown": start > today,
            f"churned with no {self.end!r}, so their tenure is unknown": churned & end.is_null(),
            "churned before their start date, so their tenure is unknown": churned & (end < start),
            f"churned after {as_of}, so their tenure ends on that day": churned & (end > today),
            f"stayed but had a past {self.end!r}, so their tenure ends then": ~churned & ended,
        }
        counts = totals(frame, {oddity: count(rows) for oddity, rows in odd_rows.items()})
        for oddity, customers in counts.items():
            if customers:
                message = f"{counted(int(customers), 'customer')} {oddity}."
                diagnostics.warn("inconsistent-dates", message)
        self._require_most_dates(frame, start, end, churned)
        tenure = nw.when(last_day >= start).then(last_day - start).alias(name)
        # Not every engine has whole numbers that may be missing.
        if not isinstance(frame, nw.LazyFrame):
            tenure = tenure.cast(nw.Int64)
        return frame.with_columns(tenure), replace(self, as_of=as_of.isoformat())

    def add_tenure_on_the_day(
        self, frame: Any, name: str, earliest: str | None = None, hint: Hints = SET_AS_OF
    ) -> tuple[Any, Self]:
        """Add the days from each start to the as-of day, whoever has left since."""
        nobody = nw.col(str(self.start)).is_null() & False
        frame, dates = replace(self, end=None).add_tenure(frame, nobody, name, earliest, hint)
        return frame, replace(dates, end=self.end)

    def _require_most_dates(
        self, frame: Any, start: nw.Expr, end: nw.Expr, churned: nw.Expr
    ) -> None:
        """Rows with no tenure are left out, and leaving out churners makes churn look rare."""
        aggregates = {
            "rows": nw.len(),
            "no start": count(start.is_null()),
            "churners": count(churned),
            "no end": count(churned & (end.is_null() | (end < start))),
        }
        counts = {name: int(total or 0) for name, total in totals(frame, aggregates).items()}
        if is_large_loss(counts["no start"], counts["rows"]):
            ask_of_missing_values(
                str(self.start), counts["no start"], counted(counts["rows"], "row")
            )
        require_dated_churners(counts["no end"], counts["churners"], str(self.start), self.end)

    def _find_as_of(
        self, frame: Any, departure: nw.Expr, earliest: str | None, hint: Hints
    ) -> datetime.date:
        """The day that was given, or else that of the latest start or departure."""
        if self.as_of is not None:
            return as_date("as_of", self.as_of, DAY_FIRST.get(self.date_order))
        latest = totals(frame, {"start": _ordinal(str(self.start)).max(), "end": departure.max()})
        if latest["start"] is None:
            raise InputError(
                f"{self.start!r} holds no date.",
                code="no-dates",
                hint="Name another column with `start=`.",
            )
        as_of = datetime.date.fromordinal(int(max(latest["start"], latest["end"] or 0)))
        as_of = min(as_of, datetime.date.today())
        if earliest is not None:
            as_of = max(as_of, datetime.date.fromisoformat(earliest))
        diagnostics.warn(
            "assumed-as-of",
            f"Tenure is counted up to {as_of}, the latest date known. If the data describe a later "
            "day, current customers' tenures are too short.",
            hint,
        )
        return as_of


def require_dated_churners(undated: int, churners: int, start: str, end: str | None) -> None:
    if is_large_loss(undated, churners):
        diagnostics.ask(
            "inconsistent-dates",
            f"In {undated:,} of the {counted(churners, 'row')} that the label marks as churned, "
            f"{end!r} is missing or before {start!r}. Without those, churn would look too rare and "
            "lifetime values too high.",
            "Fill in the day on which each of them left. Remove any who never became customers.",
        )


def _count_rows(frame: Any, rows: nw.Expr) -> int:
    return int(totals(frame, {"rows": count(rows)})["rows"] or 0)
