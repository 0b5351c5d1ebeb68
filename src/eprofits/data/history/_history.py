"""A history with its events, as rows of customers at cut-offs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools
from eprofits._text import counted
from eprofits.data._calendar import NEVER, date_of, month_after, month_name, month_of, months
from eprofits.data.events._events import BLOCK, Events, read_events
from eprofits.data.history._coverage import last_full_day, late_beginning
from eprofits.data.history._export_day import as_exported, last_usual_day
from eprofits.data.history._records import SubscriptionRecords
from eprofits.data.history._schema import (
    ANNIVERSARY,
    CUTOFF,
    DURATION,
    EVENT,
    LABEL,
    MONTH,
    REVENUE,
    TENURE,
    HistorySchema,
)
from eprofits.data.history._snapshots import Snapshots
from eprofits.data.history._subscriptions import Subscriptions
from eprofits.data.history._timeline import Timeline
from eprofits.diagnostics import InputError

_MONTH, _EXIT = pl.col("month"), pl.col("exit")
_PLACES = ("customer", "spell", "day", "month", "row")


@dataclass(frozen=True)
class History:
    recipe: HistorySchema
    source: pl.DataFrame
    ids: pl.Series  # by customer
    timeline: Timeline
    events: list[Events]
    complete: list[int]  # the last day on which each table of events is
    past: pl.DataFrame  # the cut-offs at which all the records are whole

    @property
    def today(self) -> pl.DataFrame:
        return self.timeline.cutoffs[-1]

    @property
    def derived(self) -> list[str]:
        """The features that are counted from dates and events."""
        own = self.timeline.at(self.today, range(0)).drop(_PLACES).columns
        own.insert(1, ANNIVERSARY)
        return own + [name for each in self.events for name in each.layout.features]

    def since(self, day: int) -> pl.DataFrame:
        """The cut-offs after a day that have outcomes, and 90 days of every table of events."""
        opening = int(self.timeline.records["start"].to_numpy().min())
        begun = [int(each.daily["day"][0]) for each in self.events]
        short = [first + 83 for first in begun if first > opening + 31]
        usable = (pl.col("day") > max([day, *short])) & (self.timeline.known > _MONTH)
        return self.past.filter(usable)

    def blocks(
        self, cutoffs: pl.DataFrame, carried: Sequence[str], chosen: Bools | None = None
    ) -> Iterator[pl.DataFrame]:
        """The table, for some customers at a time. ``carried`` are columns of the source."""
        roles = self.recipe.roles
        for first in range(0, len(self.ids), BLOCK):
            rows = self.timeline.at(cutoffs, range(first, first + BLOCK))
            if chosen is not None:
                rows = rows.filter(chosen[rows["customer"].to_numpy()])
            own = rows.drop(_PLACES)
            own = own.select(
                TENURE, (11 - pl.col(TENURE) % 12).alias(ANNIVERSARY), pl.exclude(TENURE)
            )
            parts = [self._outcomes(rows), own, *self._counted(rows)]
            # A ready lifetime value is added up as revenue would be.
            parts += [own.select(pl.col(REVENUE).alias(clv))] if (clv := roles.get("clv")) else []
            taken = {name for part in parts for name in part.columns}
            extra = [self.source[n].gather(rows["row"]) for n in carried if n not in taken]
            yield pl.DataFrame([*(each for part in parts for each in part), *extra])

    def _outcomes(self, rows: pl.DataFrame) -> pl.DataFrame:
        timeline, horizon = self.timeline, self.recipe.horizon
        ends = timeline.spells.select("spell", "exit", "left")
        rows = rows.select(_PLACES).join(ends, "spell", "left", maintain_order="left")
        past = pl.col("day") <= timeline.as_of
        season = self.today.select(month_after(pl.col("day")) - _MONTH).item()
        left = (pl.col("left") & (timeline.known > _EXIT) & past).fill_null(False)
        followed = pl.min_horizontal(_EXIT + 1, timeline.known) - _MONTH
        return rows.select(
            self.ids.gather(rows["customer"]),
            pl.col("day").cast(pl.Date).alias(CUTOFF),
            (_MONTH + season).alias(MONTH),
            pl.when(timeline.is_dated(_MONTH + horizon) & past)
            .then(left & (followed <= horizon))
            .alias(LABEL),
            (followed.clip(0) * past).cast(pl.Int32).alias(DURATION),
            left.alias(EVENT),
        )

    def _counted(self, rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Where events stop early, today's are counted back from their last full day."""
        day = pl.col("day")
        for each, last in zip(self.events, self.complete, strict=True):
            until = pl.when(day > self.timeline.as_of).then(last + 1).otherwise(day)
            yield each.features(rows.select("customer", day=until.cast(pl.Int32)))


@contextmanager
def opened(rows: SubscriptionRecords, settings: Any, stored: bool) -> Iterator[History]:
    """``stored`` says that the recipe is a run's, which the events must follow."""
    recipe = rows.recipe
    with read_events(
        settings.events,
        rows.keys if settings.events is not None else {},
        encoding=settings.encoding,
        decimal=settings.decimal,
        date_order=settings.date_order,
        layouts=recipe.events if stored else None,
    ) as events:
        diagnostics.uncoded(*(note for each in events for note in each.notes))
        diagnostics.uncoded(*_mixed_zones(sum((each.zones for each in events), rows.zones)))
        timeline = timeline_of(rows, events)
        diagnostics.uncoded(*_waves(timeline))
        complete = [_complete(each, timeline.as_of) for each in events]
        past = timeline.cutoffs[:-1].filter(pl.col("day") <= min(complete, default=NEVER) + 7)
        for each, last in zip(events, complete, strict=True):
            diagnostics.uncoded(*_monthly_totals(each))
            if stored:
                _check_span(each, last, timeline)
            else:
                past = _covered(each, past, timeline)
        recipe = replace(recipe, events=[each.layout for each in events])
        yield History(recipe, rows.source, rows.ids, timeline, events, complete, past)


def _daily(events: Events) -> tuple[np.ndarray, np.ndarray]:
    return events.daily["day"].to_numpy(), events.daily["events"].to_numpy()


def timeline_of(rows: SubscriptionRecords, events: list[Events]) -> Timeline:
    recipe = rows.recipe
    if recipe.shape == "snapshots":
        return Snapshots.of(rows.frame, rows.source.select(recipe.changing), recipe.grace)
    latest = max((last_usual_day(*_daily(each)) for each in events), default=None)
    frame, as_of = as_exported(rows.frame, recipe.roles.get("end", ""), rows.as_of, latest)
    return Subscriptions.of(frame, as_of, recipe.grace or 0)


def _waves(timeline: Timeline) -> list[str]:
    first = int(timeline.cutoffs["month"][0])
    left, active = timeline.by_month(first, max(timeline.known, first + 1))
    rates = left / np.maximum(active, 1)
    usual = float(np.median(rates))
    waves = np.flatnonzero((rates > max(4 * usual, 0.1)) & (left >= 30))
    return [
        (
            f"In {month_name(first + int(at))}, {rates[at]:.0%} of the customers left, against "
            f"{usual:.1%} in a usual month. The models learn from this as real churn. If it was a "
            "move to another system or a gap in the export, correct the file first."
        )
        for at in waves[np.argsort(-rates[waves])][:1]
    ]


def _mixed_zones(zones: Counter[str]) -> list[str]:
    counts = ", ".join(f"{n:,} in {zone or 'no stated zone'}" for zone, n in zones.most_common(5))
    return [
        f"The timestamps mix time zones: {counts}. Each date is taken as it is written, without "
        "conversion, so some may be a day off. Export them all in one zone to avoid that."
    ] * (len(+zones) > 1)


def _complete(events: Events, as_of: int) -> int:
    (days, counts), name = _daily(events), events.layout.name
    if later := int(counts[days > as_of].sum()):
        diagnostics.uncoded(
            f"In {name!r}, left out {counted(later, 'event')} dated after {date_of(as_of)}."
        )
    if later == counts.sum():
        raise InputError(f"{name!r} has no event up to {date_of(as_of)}. Check `as_of=`.")
    if (last := last_full_day(days, counts, as_of, 0.6)) < as_of:
        diagnostics.uncoded(
            f"The events in {name!r} stop or suddenly thin out after {date_of(last)}, "
            f"{counted(as_of - last, 'day')} before the day of the export. So that this does not "
            "look like customers going quiet, their recent activity is measured up to "
            f"{date_of(last)} instead. A complete export would give a more accurate forecast."
        )
    return last


def _monthly_totals(events: Events) -> list[str]:
    firsts = events.daily.filter(pl.col("day").cast(pl.Date).dt.day() == 1)["events"].sum()
    return [
        f"Nearly all events in {events.layout.name!r} are dated the first of a month. After a "
        "month of 31 days, a count of the last 30 days misses them, and customers look inactive. "
        "If each row sums up a month, date it on that month's last day, which is also when it "
        "became known."
    ] * bool(firsts > 0.9 * int(events.daily["events"].sum()) and len(events.daily) > 3)


def _check_span(events: Events, last: int, timeline: Timeline) -> None:
    """A short export would make everyone look quieter than the run's customers."""
    days, counts = _daily(events)
    lacking = int(days[0]) - max(last - 89, int(timeline.records["start"].to_numpy().min()))
    usual = np.diff(days).max(initial=1)
    if lacking > 2 * usual and counts.sum() >= 30:
        raise InputError(
            f"The events in {events.layout.name!r} begin on {date_of(int(days[0]))}, but the model "
            "uses each customer's events in the last 90 days, and the days since their last event. "
            "With fewer days, customers would look less active than they are. Export at least 90 "
            "days of events, and all of them if you can."
        )


def _covered(events: Events, past: pl.DataFrame, timeline: Timeline) -> pl.DataFrame:
    """Drop the cut-offs before the events begin, when having none did not mean being inactive."""
    first, end = month_of(int(timeline.records["start"].to_numpy().min())), timeline.known
    if past.is_empty() or end <= first:
        return past
    places = events.daily.select((months(pl.col("day")) - first).clip(0, end - first)).to_series()
    counts = np.bincount(places.to_numpy(), _daily(events)[1], end - first + 1)[:-1].astype(
        np.float64
    )
    # Snapshots do not show how many customers there were before the first.
    active = timeline.by_month(first, end)[1]
    active[: max(int(timeline.cutoffs["month"][0]) - first, 0)] = active[active > 0][:1].sum()
    if not (late := late_beginning(counts, active)):
        return past
    # The longest count needs three months of the log, which a short history cannot spare.
    whole = past.filter(first + late + 3 <= _MONTH)
    kept = whole if len(whole) >= 15 else past.filter(first + late + 1 <= _MONTH)
    if len(past) - len(kept) > 3:
        diagnostics.uncoded(
            f"The events in {events.layout.name!r} begin in {month_name(first + late)}, so the "
            f"first {len(past) - len(kept)} months of the history are not used: customers would "
            "wrongly look inactive in them. Export earlier events to learn from those months too."
        )
    return kept
