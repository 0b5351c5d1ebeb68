"""Who was a customer when, whatever the shape of the file that says so.

A spell is an unbroken stretch as a customer. A cut-off is a day, one in each month, from which
churn is forecast. The horizon is the number of months that such a forecast covers.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from eprofits._arrays import Floats, Indices
from eprofits.data._calendar import NEVER, date_of
from eprofits.data.billing._periods import Arrears
from eprofits.diagnostics import Diagnostic

# The columns of ``Timeline.at`` that say whom and when a row describes, and are no features.
KEYS = ("customer", "spell", "day", "month", "row")
_BLOCK_ROWS = 500_000
WEEKEND = 3  # days by which an export's last record may be older than the export


@dataclass(frozen=True)
class Timeline(ABC):
    """Each shape of history has a subclass, which also counts that shape's own features."""

    # A row for each spell: "spell", "customer", the "first" month at whose cut-off it counts, the
    # month of its "exit" if it has ended, and whether the customer "left".
    spells: pl.DataFrame
    cutoffs: pl.DataFrame  # "month" and "day". The last is today's: the day after the export.
    known: int  # outcomes are known for the months before this one
    # Why its last cut-off is unfit to act on, although its past may be learnt from.
    faults: Sequence[Diagnostic] = field(default=(), kw_only=True)
    # The number of rows that are no paid period, by the words that follow "because".
    left_out: Mapping[str, int] = field(default_factory=dict, kw_only=True)
    # The customers who have a running trial, whether or not they also pay.
    on_trial: Sequence[int] = field(default=(), kw_only=True)
    # Of an export of charges, whose past cut-offs cannot show who was past due.
    arrears: Arrears | None = field(default=None, kw_only=True)
    # Whether the export is from a later day, and so does not show what was then dated ahead.
    is_rewound: bool = field(default=False, kw_only=True)

    @property
    @abstractmethod
    def records(self) -> pl.DataFrame:
        """Each "row", "start", "end", "revenue" and "left", to look for target leakage."""

    @property
    @abstractmethod
    def paid_periods(self) -> pl.DataFrame:
        """Who paid how much a month, from when until when, in order of customer.

        A row has the "customer", their "spell", the first day as "start", the first day without
        service as "until", the monthly "revenue", the source's "row", and the ``FACTS``. A period
        that runs on the day of the export has an "until" after that day.
        """

    @property
    @abstractmethod
    def departures_known_until(self) -> int:
        """The last day up to which departures are known."""

    @property
    @abstractmethod
    def spans(self) -> pl.DataFrame:
        """By spell: the "customer", its first day "since", and the day they had "gone", if any."""

    @property
    @abstractmethod
    def feature_sources(self) -> dict[str, str]:
        """For each feature that follows a column's course, that column, or else "revenue"."""

    @abstractmethod
    def at(self, cutoffs: pl.DataFrame, customers: Indices) -> pl.DataFrame:
        """A row for each of these ordered customers at each cut-off at which they were active.

        It has the ``KEYS``, of which "row" is the source's row that describes the customer, and
        then the features, with the tenure first.
        """

    @abstractmethod
    def standing(self, rows: pl.DataFrame) -> pl.DataFrame:
        """For each row of ``at``: its "day", the customer's state, and the days that matter next.

        The "dated_state", the "dated_renewal" and the months of the "term" were known on that day.
        Today's "state" and "renewal" may know more. "leaves" is the day on which a notice runs
        out, and "next_bill" is today's next day of billing.
        """

    @property
    @abstractmethod
    def standing_features(self) -> list[str]:
        """Those that the past dates for some customer."""

    @property
    def as_of(self) -> int:
        return int(self.cutoffs["day"][-1]) - 1

    @property
    def first_month(self) -> int:
        """That of the first cut-off."""
        return int(self.cutoffs["month"][0])

    @property
    def first_start(self) -> int:
        """The day on which the first customer joined."""
        return int(self.records["start"].to_numpy().min())

    @property
    def shows_joining_from(self) -> int:
        """Whoever joined before this day has it in ``spans`` as their first."""
        return -NEVER

    @property
    def later_ends(self) -> pl.Series:
        """For each customer whose end is dated after the export, that day."""
        return pl.Series(dtype=pl.Int32)

    def day_that_shows(self, day: int) -> int | None:
        """The day that shows who had left by this one: itself, or one that is as good."""
        known_until = self.departures_known_until
        return min(day, known_until) if day <= known_until + WEEKEND else None

    def advice_when_too_short(self, horizon: int, shorter: int) -> tuple[str, ...]:
        """What to try where there are too few outcomes. ``shorter`` is a horizon that fits."""
        months = self.cutoffs["month"].unique().sort().to_numpy()
        step = int(np.diff(months).min(initial=NEVER)) if len(months) > 1 else 1
        if horizon % step:
            return (f"Its snapshots are {step} months apart, so set `horizon=` to {step}.",)
        export_more = "Export more of the past."
        if 1 <= shorter < horizon:
            export_more = f"Set `horizon=` to {shorter} or less, or export more of the past."
        return export_more, f"If the export is later than {date_of(self.as_of)}, set `as_of=`."

    def is_dated(self, month: pl.Expr) -> pl.Expr:
        """Whether it is known who was still there when a month began."""
        return month <= self.known

    def by_month(self, first: int) -> tuple[Floats, Floats]:
        """The departures in each known month from this one on, and the customers at its cut-off.

        There is at least one month.
        """
        end = max(self.known, first + 1)

        def counts(months: pl.Series) -> Floats:
            places = (months.drop_nulls() - first).clip(0, end - first).to_numpy()
            return np.bincount(places, minlength=end - first + 1)[:-1].astype(np.float64)

        spells = self.spells.select("first", "exit", "left")
        spells = spells.filter(pl.col("exit").fill_null(end) >= pl.col("first").clip(first))
        active = np.cumsum(counts(spells["first"]) - counts(spells["exit"] + 1))
        return counts(spells.filter("left")["exit"]), active

    def recent_churn_rate(self, horizon: int) -> float | None:
        """The share who left within the latest horizon that is over, if anyone did."""
        first = self.known - horizon
        active = self.spells.select("first", "exit", "left").filter(
            pl.col("first") <= first, pl.col("exit").fill_null(first) >= first
        )
        left = active.filter("left", pl.col("exit") < self.known)
        return len(left) / len(active) if len(left) else None


def rows_of_customers(frame: pl.DataFrame, customers: Indices) -> pl.DataFrame:
    """Both are in order of customer."""
    if not len(customers):
        return frame.clear()
    first, last = (int(customer) for customer in customers[[0, -1]])
    low = bisect_left(frame["customer"], first)
    high = bisect_right(frame["customer"], last, lo=low)
    rows = frame[low:high]
    if len(customers) == last - first + 1:
        return rows
    return rows.filter(np.isin(rows["customer"].to_numpy(), customers, kind="table"))


def blocks_of_customers(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """At least one block of a frame that is in order of customer, each with whole customers.

    Joins and sorts take several times the memory of their rows, which this bounds.
    """
    start = 0
    while start + _BLOCK_ROWS < len(frame):
        customers = frame["customer"]
        end = bisect_right(customers, customers[start + _BLOCK_ROWS - 1], lo=start)
        yield frame[start:end]
        start = end
    if start < len(frame) or not start:
        yield frame[start:]
