"""Snapshots: a row for each customer and date. Leaving is absence from the later ones."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Indices
from eprofits._text import counted, listing
from eprofits.data._calendar import (
    NEVER,
    date_of,
    first_day,
    is_placeholder,
    month_name,
    months,
    months_before,
)
from eprofits.data._export_changes import DEPARTURES_STOPPED
from eprofits.data._faulty_rows import drop_faulty_rows, fill_missing_revenue
from eprofits.data.billing._periods import FACTS, Reading, State, following, state
from eprofits.data.billing._snapshots import paying_snapshots, with_dated_standing
from eprofits.data.events._events import Events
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
from eprofits.data.history._records import Records
from eprofits.data.history._schema import HistorySchema
from eprofits.data.history._timeline import KEYS, Timeline, rows_of_customers
from eprofits.diagnostics import Diagnostic, InputError

_MONTH = pl.col("month")
_DATE = pl.col("date")
_SPELL = pl.col("spell")
_LOOKBACK = 3  # snapshots
_WEEK = 7  # days
_SURELY_SOME = 12  # departures in a snapshot, of which chance would not leave none in the next


class SnapshotSchema(HistorySchema):
    """A row for each customer and date. A customer leaves when the later ones lack them."""

    @property
    def needs_export_day(self) -> bool:
        return False

    def describe_leaving(self) -> str:
        description = (
            "the later snapshots (the file's lists of customers, date by date) no longer include "
            "them"
        )
        if "end" in self.roles or "label" in self.roles:
            description += ", or show them as gone"
        return description

    def find_faults(
        self, rows: pl.DataFrame, as_of: int | None
    ) -> tuple[pl.DataFrame, dict[str, pl.Expr]]:
        for name in ("start", "end"):
            if name in self.roles:
                rows = rows.with_columns(pl.when(~is_placeholder(pl.col(name))).then(name))
        is_later = ~is_placeholder(_DATE).fill_null(True) & ((as_of or NEVER) < _DATE)
        later = {"their date is after the day of the export": is_later}
        rows = fill_missing_revenue(_bridge_missing_revenue(rows), self.money_header)
        rows = drop_faulty_rows(rows, later, may_be_many=True)
        undated = f"{self.roles['snapshot']!r} is missing or a placeholder"
        return rows, {undated: is_placeholder(_DATE)}

    def timeline(self, records: Records, events: Sequence[Events]) -> Timeline:
        reading = Reading(
            source=records.source, roles=self.roles, billing=self.billing, as_of=records.as_of
        )
        rows, on_trial = paying_snapshots(records.frame, reading)
        timeline = Snapshots.from_rows(
            rows,
            changing=records.source.select(self.changing),
            grace=self.grace,
            trust_last=records.accept_changes,
        )
        return replace(timeline, left_out=reading.left_out, on_trial=on_trial)

    def changes_over_time(self, source: pl.DataFrame, name: str) -> bool:
        """It must differ between the snapshots of more than a few customers."""
        customers = source[self.roles["id"]].n_unique()
        return source.n_unique([self.roles["id"], name]) - customers > 0.005 * customers

    def require_enough_past(self, timeline: Timeline, features: Collection[str]) -> None:
        if self.first_snapshot is not None and self.first_snapshot != timeline.first_month:
            first = month_name(self.first_snapshot)
            raise InputError(
                f"The run counted tenure from the monthly snapshot of {first}, but this file "
                f"begins in {month_name(timeline.first_month)}, so its tenures would not match.",
                code="other-first-snapshot",
                hint=f"Pass all the snapshots from {first} on.",
            )
        looks_back = any(name in timeline.feature_sources for name in features)
        snapshots = len(timeline.cutoffs)
        if looks_back and snapshots <= _LOOKBACK:
            raise InputError(
                f"The model looks back over {_LOOKBACK + 1} monthly snapshots to see how each "
                f"customer has changed, but this file has {counted(snapshots, 'snapshot')}.",
                code="too-few-snapshots",
                hint="Add the rows of the earlier months.",
            )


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
        rows = _one_row_a_month(rows.with_columns(month=_snapshot_month(rows["date"])))
        rows, faults = _drop_incomplete_snapshots(rows, trust_last)
        cutoffs = rows.group_by("month").agg(day=_DATE.max() + 1).sort("month")
        grid = cutoffs["month"].to_numpy()
        _warn_of_missing_months(grid)

        rows = _drop_former_customers(rows).sort("customer", "month")
        rows = rows.with_columns(place=pl.Series(np.searchsorted(grid, rows["month"].to_numpy())))
        is_return = ~pl.col("customer").is_first_distinct()
        rows = rows.with_columns(missed=pl.when(is_return).then(pl.col("place").diff() - 1))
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
        rows = rows.join(cutoffs, "month", maintain_order="left")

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
        has_paid = (pl.col("price") > 0).fill_null(False).cum_max().over("customer")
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


def _bridge_missing_revenue(rows: pl.DataFrame) -> pl.DataFrame:
    """An empty cell between two payments is a gap in the export, and no departure."""
    if not rows["revenue"].has_nulls():
        return rows
    revenue = pl.col("revenue")
    before = revenue.forward_fill().over("id", order_by=["date", "row"])
    after = revenue.backward_fill().over("id", order_by=["date", "row"])
    is_whole_gap = revenue.count().over("id", "date") == 0
    bridged = rows.with_columns(revenue.fill_null(pl.when(is_whole_gap, after > 0).then(before)))
    filled = rows["revenue"].null_count() - bridged["revenue"].null_count()
    if filled:
        diagnostics.warn(
            "bridged-revenue",
            f"The revenue is missing in {counted(filled, 'row')} of customers who pay again later. "
            "Their last known revenue is used.",
        )
    return bridged


def course_names(name: str) -> tuple[str, str]:
    """The features that follow a column: its recent mean, and its change."""
    return f"{name}, mean of {_LOOKBACK} snapshots", f"{name}, change in {_LOOKBACK} snapshots"


def _recent_course(values: pl.Series) -> list[pl.Expr]:
    now = pl.lit(values).cast(pl.Float64)
    latest_first = [
        pl.when(_SPELL.shift(lag) == _SPELL).then(now.shift(lag)) for lag in range(_LOOKBACK + 1)
    ]
    mean_name, change_name = course_names(values.name)
    return [
        pl.mean_horizontal(latest_first[:-1]).alias(mean_name),
        (now - pl.coalesce(latest_first[::-1])).alias(change_name),
    ]


def _snapshot_month(dates: pl.Series) -> pl.Expr:
    """Snapshots that are taken around midnight may fall on either side of a month's end.

    London's midnight does so in UTC. By the calendar, one month would have two and another none.
    """
    distinct = dates.unique().sort()
    is_first = distinct.cast(pl.Date).dt.day() == 1
    is_last = (distinct + 1).cast(pl.Date).dt.day() == 1
    has_both_sides_of_one_end = (distinct.diff() == 1).any()
    if not (is_first | is_last).all() or has_both_sides_of_one_end:
        return months(_DATE)
    # The earliest keeps its month, so that a longer export numbers the months alike.
    return months(_DATE + 1) if is_first[0] else months(_DATE - 1)


def _one_row_a_month(rows: pl.DataFrame) -> pl.DataFrame:
    dates = rows.group_by("customer", "month").agg(_DATE.n_unique())["date"]
    several_a_month = (dates > 1).sum() > 0.2 * len(dates)
    within = ["month"] if several_a_month else ["customer", "month"]
    latest = rows.filter(_DATE.max().over(within) == _DATE)
    if len(latest) < len(rows):
        diagnostics.warn(
            "several-snapshots-a-month",
            "The file has several dates within a month, and only each month's last snapshot is "
            f"used. That keeps {len(latest):,} of {len(rows):,} rows.",
        )
    total = pl.col("revenue").sum().over("customer", "month")
    latest = latest.sort("revenue", "row").with_columns(total)
    monthly = latest.unique(["customer", "month"], keep="last")
    if len(monthly) < len(latest):
        diagnostics.warn(
            "several-rows-a-snapshot",
            f"In {counted(len(latest) - len(monthly), 'row')}, a customer appears again on the "
            "same date. Their revenue is added up, and their other columns come from the row with "
            "the highest revenue.",
        )
    return monthly


def _warn_of_missing_months(grid: np.ndarray) -> None:
    missing = np.setdiff1d(np.arange(grid[0], grid[-1]), grid).tolist()
    evenly_spaced = len(grid) >= 3 and not np.ptp(np.diff(grid))  # quarterly ones lack nothing
    if missing and not evenly_spaced:
        diagnostics.warn(
            "missing-snapshots",
            f"There is no full snapshot of the customers for {counted(len(missing), 'month')}: "
            f"{listing(map(month_name, missing), 6)}. Nobody counts as having left just because of "
            "that gap, but periods that end in such a month have no known outcome.",
            "Add those months to the export if you have them.",
        )


def _losses(rows: pl.DataFrame) -> pl.DataFrame:
    """For each snapshot, how many of the previous one's customers it lacks, and how many return."""
    grid = rows["month"].unique().sort()
    rows = rows.select("customer", place=_MONTH.rank("dense").cast(pl.Int32)).sort(pl.all())
    place = pl.col("place")
    has_later_row = ~pl.col("customer").is_last_distinct()
    rows = rows.with_columns(step=pl.when(has_later_row).then(place.shift(-1) - place).otherwise(0))
    losses = rows.group_by("place").agg(
        size=pl.len(), lost=(pl.col("step") != 1).sum(), back=(pl.col("step") == 2).sum()
    )
    return losses.sort("place")[:-1].with_columns(grid[1:], share=pl.col("lost") / pl.col("size"))


def _drop_incomplete_snapshots(
    rows: pl.DataFrame, trust_last: bool
) -> tuple[pl.DataFrame, list[Diagnostic]]:
    """Drop the snapshots that lack many customers who had not left. The last one is a fault."""
    losses = _losses(rows)
    most_returned = (2 * pl.col("back") > pl.col("lost")) & (pl.col("back") >= 10)
    is_unusual = pl.col("share") > pl.col("share").quantile(0.5, "lower") + 0.05
    thin_months = losses.filter(most_returned & is_unusual)["month"]
    if len(thin_months):
        rows = rows.filter(~_MONTH.is_in(thin_months.implode()))
        losses = _losses(rows)
    if len(losses) < 2:
        return rows, []

    # Nobody can have returned after the last snapshot, so it is judged by its losses alone.
    last = losses.row(-1, named=True)
    worst_share = float(losses["share"][-13:-1].to_numpy().max())
    months_apart = last["month"] - losses["month"][-2]

    def loses_more_than(monthly_share: float) -> bool:
        expected = last["size"] * monthly_share * months_apart
        return bool(last["lost"] > expected + 3 * np.sqrt(expected))

    finding = (
        f"The snapshot of {month_name(last['month'])} lacks {last['lost']:,} customers who were in "
        f"the previous one ({last['share']:.0%} of them), although no recent month lost more than "
        f"{worst_share:.0%}."
    )
    if loses_more_than(1.5 * worst_share + 0.02) and not trust_last:
        rows = rows.filter(last["month"] > _MONTH)
        end = date_of(int(rows["date"].to_numpy().max()))
        diagnostics.warn(
            "incomplete-last-snapshot",
            f"{finding} It is taken to be incomplete and is left out, so the history ends on "
            f"{end}.",
        )
        fault = Diagnostic(
            "incomplete-last-snapshot",
            f"{finding} It seems to be incomplete, and the one before it has customers who have "
            "left since.",
            hint=f"Export that month again, or set `as_of=` to {end} to go back to that day.",
        )
        return rows, [fault]
    if loses_more_than(1.1 * worst_share):
        diagnostics.warn(
            "doubtful-last-snapshot",
            f"{finding} They count as churners.",
            "If that month's export is incomplete, set `as_of=` to a day before its date, to leave "
            "it out.",
        )
    return rows, []


def _drop_former_customers(rows: pl.DataFrame) -> pl.DataFrame:
    """Drop the rows of customers whom an end date, their revenue or a label shows to have left."""
    gone = _past_their_end(rows) | _stopped_paying(rows) | _flagged_as_gone(rows)
    rows = rows.filter(~gone)
    if rows.is_empty():
        raise InputError(
            "Every row belongs to a customer who had already left, so the history has no active "
            "customers.",
            code="no-active-customers",
            hint="Check `end=` and `label=`.",
        )
    return rows


def _past_their_end(rows: pl.DataFrame) -> pl.Expr:
    if "end" not in rows.columns:
        return pl.lit(False)
    is_over = (pl.col("end") <= _DATE).fill_null(False)
    paying_on = (
        rows.filter(is_over, pl.col("revenue") > 0)
        .group_by("customer")
        .agg(pl.len(), vanished=_MONTH.max() < rows["month"].max())
        .filter(pl.col("len") > 2)
    )
    # Those who go on paying for months and only then vanish had renewed.
    if paying_on["vanished"].sum() >= 10:
        diagnostics.warn(
            "end-date-is-a-term",
            f"{counted(len(paying_on), 'customer')} go on paying for months after their end date. "
            "That date is therefore taken to be the end of a contract's term, and is not used to "
            "tell who left.",
        )
        return pl.lit(False)
    customers = rows.filter(is_over)["customer"].n_unique()
    if customers:
        diagnostics.warn(
            "rows-after-end-date",
            f"The file has rows for {counted(customers, 'customer')} on or after their end date. "
            "They count as gone from their end date, and those rows are ignored.",
        )
    return is_over


def _stopped_paying(rows: pl.DataFrame) -> pl.Expr:
    has_paid = (pl.col("revenue") > 0).cum_max().over("customer", order_by="month")
    is_excused = (pl.col("state") == State.PAUSED.value) | (pl.col("price") > 0).fill_null(False)
    has_lapsed = has_paid & (pl.col("revenue") == 0) & ~is_excused
    customers = rows.filter(has_lapsed)["customer"].n_unique()
    if not customers:
        return pl.lit(False)
    diagnostics.warn(
        "revenue-falls-to-zero",
        f"The revenue of {counted(customers, 'customer')} falls to zero in some months. They count "
        "as absent in those months, and so as churners unless they soon pay again.",
        "If they were still customers, fill in their usual revenue.",
    )
    return has_lapsed


def _flagged_as_gone(rows: pl.DataFrame) -> pl.Expr:
    if "flagged" not in rows.columns:
        return pl.lit(False)
    flagged = (
        rows.group_by("customer")
        .agg(pl.col("flagged").sum(), vanished=_MONTH.max() < rows["month"].max())
        .filter(pl.col("flagged") > 0)
    )
    vanished = flagged.filter("vanished")
    # A label that marks months of rows before a customer vanishes was written afterwards.
    marks_ahead = (vanished["flagged"] > 1).sum() > len(flagged) / 4
    marks_last_month = rows.filter(_MONTH.max() == _MONTH)["flagged"].any()
    if marks_ahead or (len(vanished) >= 30 and not marks_last_month):
        diagnostics.warn(
            "label-filled-in-afterwards",
            "The label marks customers before they leave, so it seems to have been filled in "
            "afterwards, and is not used. Instead, a customer counts as having left when they no "
            "longer appear in later months.",
        )
        return pl.lit(False)
    return pl.col("flagged")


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
    earlier = departures[-_LOOKBACK - 1 : -1]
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
