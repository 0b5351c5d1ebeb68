"""A timeline with its events, as rows of customers at cut-offs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools, Indices
from eprofits._text import counted
from eprofits._threads import map_ahead
from eprofits.data._active_customers import ActiveCustomers
from eprofits.data._calendar import NEVER, date_of, month_after, month_name, month_of, months
from eprofits.data._coverage import last_full_day, late_beginning
from eprofits.data._export_changes import EVENTS_STOPPED
from eprofits.data._export_summary import ExportSummary
from eprofits.data._spells import Spells
from eprofits.data.billing._periods import State
from eprofits.data.events._events import Events
from eprofits.data.events._features import BLOCK, EventSchema
from eprofits.data.history._columns import (
    ANNIVERSARY,
    CUTOFF,
    DURATION,
    EVENT,
    LABEL,
    MONTH,
    REVENUE,
    TENURE,
)
from eprofits.data.history._standing import standing_columns, with_short_names
from eprofits.data.history._timeline import KEYS, Timeline, rows_of_customers
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.io._partitioned_frame import in_batches

LOOKED_BACK = 6  # the latest cut-offs, whose outcomes a monitor compares with their forecasts
_MOST_LOOKED_BACK = 100_000  # customers at each of those. More would show no smaller change.
_THREADS = 2
_LATE_EVENTS = 14  # days by which a table of events may end earlier than it did in training

_DAY = pl.col("day")
_MONTH = pl.col("month")
_EXIT = pl.col("exit")


@dataclass(frozen=True)
class History:
    """One export, from which the features and outcomes at any cut-off can be counted."""

    source: pl.DataFrame  # the user's columns
    ids: pl.Series  # by customer
    timeline: Timeline
    horizon: int
    clv_column: str | None  # a ready lifetime value, which the timeline holds as revenue
    events: list[Events]
    counted_until: list[int]  # for each table of events, the last day of today's features
    past: pl.DataFrame  # the cut-offs at which all the records are whole
    summary: ExportSummary
    # Where an offer "saved" a customer or drove them away in a "month", in order of month: the
    # "exit" and "left" that their "spell" would have had if left alone.
    redrawn_exits: pl.DataFrame = field(default_factory=pl.DataFrame)

    @property
    def today(self) -> pl.DataFrame:
        """The last cut-off."""
        return self.timeline.cutoffs[-1]

    @property
    def customers(self) -> int:
        return self.timeline.spells["customer"].n_unique()

    @property
    def churners(self) -> int:
        """The customers who have ever left, however often they came back."""
        return self.timeline.spells.filter("left")["customer"].n_unique()

    @property
    def block_count(self) -> int:
        return len(range(0, len(self.ids), BLOCK))

    @property
    def event_schemas(self) -> list[EventSchema]:
        """As a run stores them, with how far each table lags behind the export."""
        return [
            replace(table.schema, lag=self.timeline.as_of - last_day)
            for table, last_day in zip(self.events, self.counted_until, strict=True)
        ]

    @property
    def derived_features(self) -> list[str]:
        """The features that are counted from dates and events."""
        names = _timeline_features(self.timeline.at(self.today, np.arange(0))).columns
        names += self.timeline.standing_features
        for table in self.events:
            names += table.schema.features
        return names

    @property
    def has_standing(self) -> bool:
        """Whether a term binds anyone, or anyone has given notice or is past due."""
        timeline = self.timeline
        if timeline.standing_features:
            return True
        for customers in self._customer_blocks():
            today = timeline.standing(timeline.at(self.today, customers))
            is_marked = today["state"].is_in([State.NOTICE.value, State.PAST_DUE.value])
            if is_marked.any() or today["renewal"].count():
                return True
        return False

    @property
    def spells(self) -> Spells:
        return Spells.by_id(self.ids, self.timeline.spans, self.timeline.departures_known_until)

    def active_customers(
        self, carried: Sequence[str], batch_rows: int, since: int | None
    ) -> ActiveCustomers:
        """Today's, and with the day ``since`` also those at the latest cut-offs after it."""
        as_of = str(date_of(self.timeline.as_of))
        batches = in_batches(self.blocks(self.today, carried), batch_rows)
        first_batch = next(batches, None)
        if first_batch is None:
            raise InputError(
                f"No customer is active on {as_of}.",
                code="no-active-customers",
                hint="Check `as_of=`.",
            )
        active = ActiveCustomers.on_day(
            chain([first_batch], batches),
            everyone=self.ids,
            as_of=as_of,
            export=self.summary,
            recent=self.timeline.recent_churn_rate(self.horizon),
        )
        active = replace(active, spells=self.spells)
        cutoffs = self.past.clear() if since is None else self._cutoffs_after(since)[-LOOKED_BACK:]
        if cutoffs.is_empty():
            return active
        chosen = np.random.default_rng(0).random(len(self.ids)) < share_looked_back(active)
        rows = pl.concat(self.blocks(cutoffs, carried, chosen)).sort(CUTOFF, maintain_order=True)
        return replace(
            active, past=[active.with_rows([month]) for month in rows.partition_by(CUTOFF)]
        )

    def _cutoffs_after(self, day: int) -> pl.DataFrame:
        """The cut-offs after a day that have outcomes, and 90 days of every table of events."""
        for table in self.events:
            first_event = int(table.daily["day"][0])
            if first_event > self.timeline.first_start + 31:
                day = max(day, first_event + 83)
        return self.past.filter(day < _DAY, self.timeline.known > _MONTH)

    def blocks(
        self,
        cutoffs: pl.DataFrame,
        carried: Sequence[str],
        chosen: Bools | None = None,
        size: int = BLOCK,
    ) -> Iterator[pl.DataFrame]:
        """The table, for ``size`` customers at a time.

        ``carried`` are columns of the source, and ``chosen`` marks the customers to include.
        """
        count = partial(self._block, cutoffs, carried)
        blocks = self._customer_blocks(chosen, size)
        if len(cutoffs) > LOOKED_BACK:  # several such blocks would take too much memory
            return map(count, blocks)
        return map_ahead(count, blocks, _THREADS)

    def _block(
        self, cutoffs: pl.DataFrame, carried: Sequence[str], customers: Indices
    ) -> pl.DataFrame:
        rows = self.timeline.at(cutoffs, customers)
        columns = [*self._outcomes(rows, customers), *_timeline_features(rows)]
        columns += standing_columns(self.timeline.standing(rows), self.horizon).get_columns()
        for features in self._event_features(rows):
            columns += features.get_columns()
        if self.clv_column:
            columns.append(rows[REVENUE].alias(self.clv_column))
        taken = {column.name for column in columns}
        for name in carried:
            if name not in taken:
                columns.append(self.source[name].gather(rows["row"]))
        return with_short_names(pl.DataFrame(columns))

    def _customer_blocks(self, chosen: Bools | None = None, size: int = BLOCK) -> list[Indices]:
        customers = np.arange(len(self.ids)) if chosen is None else np.flatnonzero(chosen)
        return np.split(customers, range(size, len(customers), size))

    def _outcomes(self, rows: pl.DataFrame, customers: Indices) -> pl.DataFrame:
        timeline = self.timeline
        ends = rows_of_customers(timeline.spells, customers).select("spell", "exit", "left")
        rows = rows.select(KEYS).join(ends, "spell", "left", maintain_order="left")
        rows = self._with_redrawn_exits(rows)
        is_past = timeline.as_of >= _DAY
        season_shift = self.today.select(month_after(_DAY) - _MONTH).item()
        left = (pl.col("left") & (timeline.known > _EXIT) & is_past).fill_null(False)
        followed = pl.min_horizontal(_EXIT + 1, timeline.known) - _MONTH
        horizon_is_over = timeline.is_dated(_MONTH + self.horizon) & is_past
        return rows.select(
            self.ids.gather(rows["customer"]),
            _DAY.cast(pl.Date).alias(CUTOFF),
            (_MONTH + season_shift).alias(MONTH),
            pl.when(horizon_is_over).then(left & (followed <= self.horizon)).alias(LABEL),
            pl.when(is_past).then(followed.clip(0)).otherwise(0).cast(pl.Int32).alias(DURATION),
            left.alias(EVENT),
        )

    def _with_redrawn_exits(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Each row gets the first from its month on, so a saved customer's later rows stay real."""
        if self.redrawn_exits.is_empty():
            return rows
        redrawn = self.redrawn_exits.cast({name: rows[name].dtype for name in ("month", "exit")})
        places = rows.select("spell", "month").with_row_index("place").sort("month")
        following = places.join_asof(
            redrawn, on="month", by="spell", strategy="forward", check_sortedness=False
        ).sort("place")
        return rows.with_columns(following[name].fill_null(rows[name]) for name in ("exit", "left"))

    def _event_features(self, rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Where events stop early, today's are counted back from their last full day."""
        for table, last_day in zip(self.events, self.counted_until, strict=True):
            until = pl.when(self.timeline.as_of < _DAY).then(last_day + 1).otherwise(_DAY)
            yield table.features(rows.select("customer", day=until.cast(pl.Int32)))


def share_looked_back(active: ActiveCustomers) -> float:
    """The share of the customers on whom a monitor checks the past forecasts."""
    share = _MOST_LOOKED_BACK / len(active.rows)
    if share >= 1:
        return 1
    diagnostics.warn(
        "history-sampled",
        f"The history is large, so the forecasts are checked on a random {share:.0%} of its "
        "customers. Each month's numbers cover only that sample.",
    )
    return share


def _timeline_features(rows: pl.DataFrame) -> pl.DataFrame:
    anniversary = (11 - pl.col(TENURE) % 12).alias(ANNIVERSARY)
    return rows.drop(KEYS).select(TENURE, anniversary, pl.exclude(TENURE))


class Coverage(NamedTuple):
    last_full_days: list[int]  # of each table of events
    counted_until: list[int]
    past: pl.DataFrame  # the past cut-offs that can be used
    faults: list[Diagnostic]  # which make today's features unfit to act on


def check_coverage(timeline: Timeline, events: Sequence[Events], for_training: bool) -> Coverage:
    """Training leaves out the cut-offs before the events begin.

    A later export is refused if its events begin too late for today's features.
    """
    _warn_of_churn_wave(timeline)
    as_of = timeline.as_of
    last_full_days = [_last_full_day(table, as_of) for table in events]
    past = timeline.cutoffs[:-1].filter(min(last_full_days, default=NEVER) + 7 >= _DAY)
    counted_until = []
    faults = []
    for table, last_day in zip(events, last_full_days, strict=True):
        if for_training:
            past = _cutoffs_with_events(table, past, timeline)
        else:
            _require_90_days(table, last_day, timeline)
        has_stopped = not for_training and as_of - last_day > _longest_lag(table)
        if has_stopped:
            faults.append(_stopped(table, last_day, as_of))
        elif last_day < as_of:
            _warn_of_early_stop(table, last_day, as_of)
        # Whoever accepts that fault says that the customers have really gone quiet.
        counted_until.append(as_of if has_stopped else last_day)
    return Coverage(last_full_days, counted_until, past, faults)


def daily_counts(events: Events) -> tuple[np.ndarray, np.ndarray]:
    """The days that have events, and the number on each."""
    return events.daily["day"].to_numpy(), events.daily["events"].to_numpy()


def _warn_of_churn_wave(timeline: Timeline) -> None:
    left, active = timeline.by_month(timeline.first_month)
    rates = left / np.maximum(active, 1)
    usual = float(np.median(rates))
    waves = np.flatnonzero((rates > max(4 * usual, 0.1)) & (left >= 30))
    if not len(waves):
        return
    worst = int(waves[np.argsort(-rates[waves])[0]])
    diagnostics.warn(
        "churn-wave",
        f"In {month_name(timeline.first_month + worst)}, {rates[worst]:.0%} of the customers left, "
        f"against {usual:.1%} in a usual month. The models learn from this as real churn.",
        "If it was a move to another system or a gap in the export, correct the file first.",
    )


def _last_full_day(events: Events, as_of: int) -> int:
    name = events.schema.name
    days, counts = daily_counts(events)
    too_late = int(counts[days > as_of].sum())
    if too_late:
        diagnostics.warn(
            "events-after-export",
            f"In {name!r}, left out {counted(too_late, 'event')} dated after {date_of(as_of)}.",
        )
    if too_late == counts.sum():
        raise InputError(
            f"{name!r} has no event up to {date_of(as_of)}.",
            code="no-events-before-export",
            hint="Check `as_of=`.",
        )
    return last_full_day(days, counts, as_of, 0.6)


def _warn_of_early_stop(events: Events, last_day: int, as_of: int) -> None:
    diagnostics.warn(
        "events-stop-early",
        f"The events in {events.schema.name!r} stop or suddenly thin out after "
        f"{date_of(last_day)}, {counted(as_of - last_day, 'day')} before the day of the export. So "
        "that this does not look like customers going quiet, their recent activity is measured up "
        f"to {date_of(last_day)} instead.",
        "A complete export would give a more accurate forecast.",
    )


def _longest_lag(events: Events) -> float:
    """Weekly or monthly events may also lack their latest batch."""
    days, _ = daily_counts(events)
    usual_gap = float(np.median(np.diff(days))) if len(days) > 1 else 0
    return events.schema.lag + usual_gap + _LATE_EVENTS


def _stopped(events: Events, last_day: int, as_of: int) -> Diagnostic:
    return Diagnostic(
        EVENTS_STOPPED,
        f"The events in {events.schema.name!r} stop or suddenly thin out after "
        f"{date_of(last_day)}, {counted(as_of - last_day, 'day')} before the day of the export. "
        "Customers would seem to have gone quiet.",
        hint="Export all the events again.",
    )


def _require_90_days(events: Events, last_day: int, timeline: Timeline) -> None:
    """A short export would make everyone look quieter than the run's customers."""
    days, counts = daily_counts(events)
    first_day = int(days[0])
    lacking = first_day - max(last_day - 89, timeline.first_start)
    longest_pause = np.diff(days).max(initial=1)
    if lacking > 2 * longest_pause and counts.sum() >= 30:
        raise InputError(
            f"The events in {events.schema.name!r} begin on {date_of(first_day)}, but the model "
            "uses each customer's events in the last 90 days, and the days since their last event. "
            "With fewer days, customers would look less active than they are.",
            code="too-few-days-of-events",
            hint="Export at least 90 days of events, and all of them if you can.",
        )


def _cutoffs_with_events(events: Events, past: pl.DataFrame, timeline: Timeline) -> pl.DataFrame:
    """Drop the cut-offs before the events begin, when having none did not mean being inactive."""
    first = month_of(timeline.first_start)
    span = timeline.known - first
    if past.is_empty() or span <= 0:
        return past
    places = events.daily.select((months(_DAY) - first).clip(0, span)).to_series().to_numpy()
    counts = np.bincount(places, events.daily["events"].to_numpy(), span + 1)[:-1]
    _, active = timeline.by_month(first)
    # Snapshots do not show how many customers there were before the first.
    active[: max(timeline.first_month - first, 0)] = active[active > 0][:1].sum()
    late = late_beginning(counts.astype(np.float64), active)
    if not late:
        return past
    kept = past.filter(first + late + 3 <= _MONTH)
    # The longest count needs three months of the log, which a short history cannot spare.
    if len(kept) < 15:
        kept = past.filter(first + late + 1 <= _MONTH)
    if len(past) - len(kept) > 3:
        diagnostics.warn(
            "events-begin-late",
            f"The events in {events.schema.name!r} begin in {month_name(first + late)}, so the "
            f"first {len(past) - len(kept)} months of the history are not used: customers would "
            "wrongly look inactive in them.",
            "Export earlier events to learn from those months too.",
        )
    return kept
