"""Tenure from start and end dates, in any engine."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals as nw
import polars as pl

from eprofits._text import counted
from eprofits.data._headers import records_leaving
from eprofits.diagnostics import InputError
from eprofits.io._dates import as_date, as_dates
from eprofits.io._lazy_frames import count, totals
from eprofits.io._lazy_type_inference import recoded

TENURE, LEFT = "tenure_days", "left_by_end_date"  # the columns that are derived from dates
_SET_AS_OF = " Set `as_of=` to the day of the export."
_EPOCH = datetime.date(1970, 1, 1)  # systems write this, or an earlier day, for no date
ORDERS: dict[str | None, bool] = {"day-first": True, "month-first": False}


def _day(name: str) -> nw.Expr:
    """As ``date.toordinal`` counts, since engines subtract dates each in their own way."""
    years = nw.col(name).dt.year().cast(nw.Float64) - 1
    leap = (years / 4).floor() - (years / 100).floor() + (years / 400).floor()
    return 365 * years + leap + nw.col(name).dt.ordinal_day().cast(nw.Float64)


def has_passed(cells: pl.Series, until: datetime.date | None = None) -> pl.Series:
    """Whether each date of leaving is a real one, and no notice or placeholder."""
    # Where no date shows the order of day and month, it could matter only for this year's notices.
    dates = as_dates([cells], None, usual=True)[0][0].cast(pl.Date)
    last = min(datetime.date.today(), until or datetime.date.max)
    return dates.is_between(_EPOCH, last, "right").fill_null(False)


def by_day(frame: pl.DataFrame, but: str | None = None) -> pl.DataFrame:
    """Cut timestamps to their day, which is how categories, segments and groups use them."""
    times = [each for each in frame if isinstance(each.dtype, pl.Datetime) and each.name != but]
    return frame.with_columns(each.dt.date() for each in times)


@dataclass(frozen=True)
class Dates:
    """The date settings: first as the user gave them, and after reading as they were found."""

    start: str | None = None
    end: str | None = None
    as_of: Any = None
    date_order: str | None = None

    def parsed(
        self, frame: Any, names: Sequence[str], usual: str | None = None
    ) -> tuple[Any, Self]:
        """Read these columns as dates. They share an order of day and month."""
        order = [self.date_order]

        def read(cells: list[pl.Series]) -> list[pl.Series]:
            columns, first = as_dates(cells, ORDERS.get(order[0]), ORDERS.get(usual))
            order[0] = next((name for name in ORDERS if ORDERS[name] is first), None)
            return columns

        return recoded(frame, names, read), replace(self, date_order=order[0])

    def with_label(
        self, frame: Any, earliest: str | None = None, remedy: str = _SET_AS_OF
    ) -> tuple[Any, Self, list[str]]:
        """Add ``LEFT``. An end after the export is a contract's term or a placeholder."""
        start, written = _day(str(self.start)), _day(str(self.end))
        end = nw.when(written > _EPOCH.toordinal()).then(written)
        past = end <= datetime.date.today().toordinal()
        # A term that has passed since an old export was made says nothing of the export's date.
        happened = nw.when(past & records_leaving(str(self.end))).then(end)
        as_of, said = self._as_of(frame, start, happened, earliest, remedy)
        today = as_of.toordinal()
        running = totals(frame, {0: count(end.is_null() | (end > today))})[0]
        # Some exports give the day of the export to all who are still there.
        left = (end <= today if running else end < today).fill_null(False)
        later = int(totals(frame, {0: count(~left & ~written.is_null())})[0])
        note = (
            f"Counted {counted(later, 'customer')} as still there, because their {self.end!r} had "
            f"not passed on {as_of}, or is a placeholder for no date."
        )
        found = replace(self, as_of=as_of.isoformat())
        return frame.with_columns(left.alias(LEFT)), found, said + [note] * bool(later)

    def label_caution(self) -> str:
        term = " That is wrong if the date is only the end of a contract's term, and they renewed."
        return (
            f"No label was found, so a customer whose {self.end!r} has passed counts as a "
            f"churner.{term * (not records_leaving(str(self.end)))} If a column says who churned, "
            "name it with `label=`. Read this way, the table shows who left at any time in the "
            "past. To learn who will leave next, run compare on the same file."
        )

    def _as_of(
        self, frame: Any, start: nw.Expr, left: nw.Expr, earliest: str | None, remedy: str
    ) -> tuple[datetime.date, list[str]]:
        if self.as_of is not None:
            return as_date("as_of", self.as_of, ORDERS.get(self.date_order)), []
        seen = totals(frame, {"start": start.max(), "end": left.max()})
        if seen["start"] is None:
            raise InputError(f"{self.start!r} holds no date. Name another column with `start=`.")
        as_of = datetime.date.fromordinal(int(max(seen["start"], seen["end"] or 0)))
        as_of = min(as_of, datetime.date.today())
        if earliest is not None:
            as_of = max(as_of, datetime.date.fromisoformat(earliest))
        return as_of, [
            f"Tenure is counted up to {as_of}, the latest date known. If the data describe a later "
            f"day, current customers' tenures are too short.{remedy}"
        ]

    def with_tenure_on_the_day(
        self, frame: Any, name: str, earliest: str | None = None, remedy: str = _SET_AS_OF
    ) -> tuple[Any, Self, list[str]]:
        """Add the days from each start to the as-of date, whoever has left since."""
        nobody = nw.col(str(self.start)).is_null() & False
        running = replace(self, end=None)
        frame, found, said = running.with_tenure(frame, nobody, name, earliest, remedy)
        return frame, replace(found, end=self.end), said

    def with_tenure(
        self,
        frame: Any,
        churned: nw.Expr,
        name: str,
        earliest: str | None = None,
        remedy: str = _SET_AS_OF,
    ) -> tuple[Any, Self, list[str]]:
        """Add the days from each start to the end or the as-of date."""
        start = _day(str(self.start))
        end = _day(self.end) if self.end else nw.when(start < 0).then(start)
        as_of, said = self._as_of(frame, start, nw.when(churned).then(end), earliest, remedy)
        today = float(as_of.toordinal())
        ended = ((end >= start) & (end < today)).fill_null(False)
        last = nw.when(churned | ended).then(end.clip(None, today)).otherwise(today)
        odd = {
            f"started after {as_of}, so their tenure is unknown": start > today,
            f"churned with no {self.end!r}, so their tenure is unknown": churned & end.is_null(),
            "churned before their start date, so their tenure is unknown": churned & (end < start),
            f"churned after {as_of}, so their tenure ends on that day": churned & (end > today),
            f"stayed but had a past {self.end!r}, so their tenure ends then": ~churned & ended,
        }
        counts = totals(frame, {k: count(v) for k, v in odd.items()})
        said += [f"{counted(int(n), 'customer')} {what}." for what, n in counts.items() if n]
        days = nw.when(last >= start).then(last - start).alias(name)
        # Not every engine has whole numbers that may be missing.
        frame = frame.with_columns(days if isinstance(frame, nw.LazyFrame) else days.cast(nw.Int64))
        return frame, replace(self, as_of=as_of.isoformat()), said
