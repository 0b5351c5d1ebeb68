"""Snapshots: a row for each customer and date. Leaving is absence from the later ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Indices
from eprofits._text import counted
from eprofits.data._calendar import (
    NEVER,
    first_day,
    month_name,
    months_before,
)
from eprofits.data._export_changes import DEPARTURES_STOPPED
from eprofits.data.billing._periods import (
    FACTS,
    State,
    ever_so_far,
    following,
    previous,
    state,
)
from eprofits.data.billing._snapshots import with_dated_standing
from eprofits.data.history._columns import (
    DUE,
    IN_FIRST_SNAPSHOT,
    NOTICE,
    PAST_DUE,
    RENEWAL,
    REVENUE,
    TENURE,
    TERM,
)
from eprofits.data.history._snapshot_rows import (
    by_customer_and_month,
    drop_former_customers,
    drop_incomplete_snapshots,
    one_row_a_month,
    snapshot_month,
    snapshot_places,
    warn_of_missing_months,
)
from eprofits.data.history._timeline import KEYS, Timeline, rows_of_customers
from eprofits.diagnostics import Diagnostic

_MONTH = pl.col("month")
_DATE = pl.col("date")
_PLACE = pl.col("place")  # of a snapshot among all of them
_SPELL = pl.col("spell")
LOOKBACK = 3  # snapshots
_WEEK = 7  # days
_SURELY_SOME = 12  # departures in a snapshot, of which chance would not leave none in the next


@dataclass(frozen=True)
class Snapshots(Timeline):
    """The timeline of snapshots, with a cut-off on the day after each month's last."""

    present: pl.DataFrame  # a row for each customer in each month in which they were one
    changing: pl.DataFrame  # the columns whose recent course is a feature, by the source's row

    @classmethod
    def from_rows(
        cls, rows: pl.DataFrame, changing: pl.DataFrame, grace: int | None, trust_last: bool = False
    ) -> Self:
        """``rows`` have "row", "customer", "date", "revenue", "price" and the ``FACTS``.

        They may have "start", "end", "tenure" and "flagged". ``trust_last`` keeps the last
        snapshot, however many customers it lacks.
        """
        rows = one_row_a_month(rows.with_columns(month=snapshot_month(rows["date"])))
        rows = by_customer_and_month(rows)
        rows, faults = drop_incomplete_snapshots(rows, trust_last)
        cutoffs = rows.group_by("month").agg(day=_DATE.max() + 1).sort("month")
        grid = cutoffs["month"].to_numpy()
        warn_of_missing_months(grid)

        rows = drop_former_customers(rows)
        rows = rows.with_columns(place=snapshot_places(rows["month"], grid=cutoffs["month"]))
        rows = rows.with_columns(missed=_PLACE - previous(_PLACE, "customer") - 1)
        may_miss = 1 if grace is None else grace // 28
        bridged = int(rows["missed"].is_between(1, may_miss).sum())
        if bridged:
            diagnostics.warn(
                "bridged-snapshots",
                f"In {counted(bridged, 'case')}, a customer was missing from a monthly snapshot "
                "and came back later. That does not count as churn.",
                "To change this, set `grace=` to the most days that a customer may be away without "
                "having left.",
            )
        rows = rows.with_columns(spell=(pl.col("missed") > may_miss).fill_null(True).cum_sum())
        rows = rows.drop("missed").with_columns(cutoffs["day"].gather(rows["place"]))

        known = int(grid[-1])
        # The last snapshot may be too soon after the one before to show a month's departures.
        if len(grid) > 1 and cutoffs["day"][-1] - cutoffs["day"][-2] < 24:
            known -= 1
        if grace and bridged:  # those who are missing from the last ones may yet come back
            known -= may_miss
        spells = _spells(rows, grid)
        if known == grid[-1]:
            faults += _nobody_left(spells, grid)
        return cls(
            spells=spells,
            cutoffs=cutoffs,
            known=known,
            faults=faults,
            present=with_dated_standing(rows),
            changing=changing,
        )

    @property
    def records(self) -> pl.DataFrame:
        return self.spells.select("row", "start", "end", "revenue", "left")

    @property
    def departures_known_until(self) -> int:
        return int(self.cutoffs.filter(self.known >= _MONTH)["day"].to_numpy().max(initial=0)) - 1

    @property
    def shows_joining_from(self) -> int:
        return int(self.cutoffs["day"][0]) - 1

    @property
    def paid_periods(self) -> pl.DataFrame:
        """A snapshot stands for its whole month, and for any later ones that lack a snapshot."""
        grid = self.cutoffs["month"].to_list()
        first_days = pl.Series([*map(first_day, grid), NEVER], dtype=pl.Int32)
        # The last snapshot may be dated the last day of the month before its own.
        first_days[len(grid) - 1] = min(first_days[len(grid) - 1], self.as_of)
        rows = self.present.with_columns(
            start=first_days.gather(self.present["place"]),
            next=first_days.gather(self.present["place"] + 1),
        )
        has_paid = ever_so_far((pl.col("price") > 0).fill_null(False), "customer")
        is_free = ~has_paid & (pl.col("price") > 0).any()
        return rows.select(
            "customer",
            "spell",
            "start",
            pl.coalesce(following(pl.col("start"), "spell"), "next").alias("until"),
            "revenue",
            "row",
            pl.when(is_free).then(state(State.FREE)).otherwise("state").alias("state"),
            *[name for name in FACTS if name != "state"],
        )

    @property
    def spans(self) -> pl.DataFrame:
        dates = self.cutoffs["day"] - 1
        first_with = dates.gather(self.cutoffs["month"].search_sorted(self.spells["first"]))
        first_without = dates.shift(-1).gather(self.spells["place"])
        return self.spells.select("customer", since=first_with, gone=first_without)

    @property
    def feature_sources(self) -> dict[str, str]:
        sources: dict[str, str] = {}
        for name in ("revenue", *self.changing.columns):
            sources |= dict.fromkeys(course_names(name), name)
        return sources

    def day_that_shows(self, day: int) -> int | None:
        """That of the nearest snapshot, since their days of the month vary."""
        dates = self.cutoffs.filter(self.known >= _MONTH)["day"].to_numpy() - 1
        near = dates[np.abs(dates - day) <= _WEEK]
        return int(near[np.abs(near - day).argmin()]) if len(near) else None

    def is_dated(self, month: pl.Expr) -> pl.Expr:
        return super().is_dated(month) & month.is_in(self.cutoffs["month"].implode())

    def at(self, cutoffs: pl.DataFrame, customers: Indices) -> pl.DataFrame:
        rows = rows_of_customers(self.present, customers)
        stated_tenures = []
        if "tenure" in rows.columns:
            stated_tenures.append(pl.col("tenure").floor().cast(pl.Int32))
        if "start" in rows.columns:
            stated_tenures.append(months_before(pl.col("start"), pl.col("day")).clip(0))
        months_seen = _MONTH - _MONTH.first().over("spell")
        features = [
            pl.coalesce(*stated_tenures, months_seen).alias(TENURE),
            pl.col("revenue").alias(REVENUE),
        ]
        if not stated_tenures:
            in_first = pl.col("place").first().over("spell") == 0
            features.append(in_first.cast(pl.Int8).alias(IN_FIRST_SNAPSHOT))
        features += _recent_course(rows["revenue"])
        for column in self.changing:
            features += _recent_course(column.gather(rows["row"]))
        return rows.select(*KEYS, *features).filter(_MONTH.is_in(cutoffs["month"].implode()))

    def standing(self, rows: pl.DataFrame) -> pl.DataFrame:
        known = ("dated_state", "state", "term", "dated_renewal", "term_end")
        present = rows_of_customers(self.present, rows["customer"].unique().sort().to_numpy())
        rows = rows.select("row", "day").join(
            present.select("row", *known), "row", "left", maintain_order="left"
        )
        is_today = self.as_of < pl.col("day")
        renewal = pl.when(is_today).then("term_end").otherwise("dated_renewal")
        return rows.with_columns(
            state=pl.when(is_today).then("state").otherwise("dated_state"),
            renewal=renewal,
            leaves=renewal,
            next_bill=pl.lit(None, pl.Int32),
        )

    @property
    def standing_features(self) -> list[str]:
        past = self.present.filter(self.known > _MONTH)
        features = [TERM, RENEWAL, DUE] if past["term"].count() else []
        for name, dated_state in ((NOTICE, State.NOTICE), (PAST_DUE, State.PAST_DUE)):
            if (past["dated_state"] == dated_state.value).any():
                features.append(name)
        return features


def course_names(name: str) -> tuple[str, str]:
    """The features that follow a column: its recent mean, and its change."""
    return f"{name}, mean of {LOOKBACK} snapshots", f"{name}, change in {LOOKBACK} snapshots"


def _recent_course(values: pl.Series) -> list[pl.Expr]:
    now = pl.lit(values).cast(pl.Float64)
    latest_first = [
        pl.when(_SPELL.shift(lag) == _SPELL).then(now.shift(lag)) for lag in range(LOOKBACK + 1)
    ]
    mean_name, change_name = course_names(values.name)
    return [
        pl.mean_horizontal(latest_first[:-1]).alias(mean_name),
        (now - pl.coalesce(latest_first[::-1])).alias(change_name),
    ]


def _spells(rows: pl.DataFrame, grid: np.ndarray) -> pl.DataFrame:
    start = pl.col("start") if "start" in rows.columns else _DATE
    spells = rows.group_by("spell", maintain_order=True).agg(
        pl.col("customer", "row", "place", "revenue").last(),
        first=_MONTH.first(),
        start=start.first().fill_null(_DATE.first()),
        end=_DATE.last(),
    )
    place = spells["place"].to_numpy()
    # Where snapshots are missing, departures are spread evenly over the months between.
    spread = np.arange(len(place)) % np.append(np.diff(grid), 1)[place]
    left = pl.Series(place < len(grid) - 1)
    return spells.with_columns(left=left, exit=pl.when(left).then(pl.Series(grid[place] + spread)))


def _nobody_left(spells: pl.DataFrame, grid: np.ndarray) -> list[Diagnostic]:
    """A table that was not refreshed gives last month's customers under a new date."""
    last_places = spells.filter("left")["place"].to_numpy()
    departures = np.bincount(last_places, minlength=len(grid) - 1)
    earlier = departures[-LOOKBACK - 1 : -1]
    if not len(earlier) or departures[-1] or earlier.min() < _SURELY_SOME:
        return []
    fault = Diagnostic(
        DEPARTURES_STOPPED,
        f"Nobody has left in the snapshot of {month_name(int(grid[-1]))}, although at least "
        f"{earlier.min():,} customers did in each recent one. It seems to be a copy of the one "
        "before, so former customers would count as current ones.",
        hint="Refresh that snapshot.",
    )
    return [fault]
