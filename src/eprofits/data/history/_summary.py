"""The summary of a history, from its timeline or from its rows at cut-offs."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from eprofits._text import counted
from eprofits.data._calendar import date_of, days, today
from eprofits.data._coverage import last_full_day, last_usual_day
from eprofits.data._export_summary import KEY, ExportSummary, PastSummary, Sample
from eprofits.data._ids import ROW
from eprofits.data.events._events import Events
from eprofits.data.events._summary import summarise_log
from eprofits.data.history._columns import CUTOFF, REVENUE
from eprofits.data.history._history import Coverage
from eprofits.data.history._records import Records
from eprofits.data.history._timeline import Timeline
from eprofits.diagnostics import Diagnostic
from eprofits.io._partitioned_frame import concat_relaxed

_FEW_DEPARTURES = 0.25  # of the lowest recent number
_LONG_WEEKEND = 4  # days
_SURELY_SOME = 12  # expected records, of which chance would not leave none


def summarise_history(
    records: Records,
    timeline: Timeline,
    money: str | None,
    events: Sequence[Events] = (),
    coverage: Coverage | None = None,
) -> ExportSummary:
    """``coverage`` is that of the events, if there are any."""
    last_full_days = [] if coverage is None else coverage.last_full_days
    spans = timeline.spans
    has_ids = records.id_column is not None
    everyone = _customers_by_id(records.ids, spans) if has_ids else _customers_by_start(spans)
    sample = Sample.draw([everyone])
    sampled = sample.rows.select("customer", KEY)
    current = timeline.at(timeline.cutoffs[-1], sampled["customer"].unique().sort().to_numpy())
    active = sampled.join(current.select("customer", revenue=REVENUE, active=True), "customer")
    customers = sampled.join(active.drop(KEY), "customer", "left", maintain_order="left")

    as_of = timeline.as_of
    departures = spans["gone"].drop_nulls()
    record_days, counts = _by_day(pl.concat([spans["since"], departures]))
    last_record = last_usual_day(record_days, counts, as_of)
    past = PastSummary(
        spells=spans.join(sampled, "customer").select(KEY, "since", "gone").sort(KEY, "since"),
        day=as_of,
        first_day=timeline.shows_joining_from,
        known_until=timeline.departures_known_until,
        last_record=last_record,
        last_departures=_last_usual_departures(departures, as_of),
        later_ends=None if timeline.is_rewound else len(timeline.later_ends),
    )
    faults = list(timeline.faults)
    if records.as_of is not None and _is_silent(record_days, counts, last_record, records.as_of):
        faults.append(_stale(last_record, records.as_of))
    if coverage is not None:
        faults += coverage.faults
    return ExportSummary(
        customers=customers.select(KEY, pl.col("active").fill_null(False), "revenue"),
        limit=sample.limit,
        examples=sample.examples,
        money=money,
        past=past,
        logs=[
            summarise_log(table, active.select("customer", KEY), as_of, last_day)
            for table, last_day in zip(events, last_full_days, strict=True)
        ],
        faults=faults,
        day_was_given=records.as_of is not None,
        passed_ends=int(timeline.later_ends.is_between(as_of + _LONG_WEEKEND, today()).sum()),
    )


def summarise_cutoffs(
    batches: Iterable[pl.DataFrame], id_column: str, money: str | None
) -> ExportSummary | None:
    """From a row for each customer at each cut-off, which dates everything only to the month.

    Each batch has all the rows of its customers.
    """
    if id_column == ROW:
        return None
    everyone = concat_relaxed([_first_and_last(rows, id_column, money) for rows in batches])
    first_cutoff = int(everyone["since"].to_numpy().min()) + 1
    last_cutoff = int(everyone["last"].to_numpy().max())
    is_active = pl.col("last") == last_cutoff
    everyone = everyone.with_columns(active=is_active, revenue=pl.when(is_active).then("revenue"))
    sample = Sample.draw([everyone])
    day = last_cutoff - 1
    past = PastSummary(
        spells=sample.rows.select(KEY, "since", gone=pl.when(~pl.col("active")).then("last")),
        day=day,
        first_day=first_cutoff - 1,
        known_until=day,
        last_record=int(everyone["since"].to_numpy().max()) - 31,
        last_departures=day,
    )
    return ExportSummary(
        customers=sample.rows.select(KEY, "active", "revenue"),
        limit=sample.limit,
        examples=sample.examples,
        money=money,
        # One cut-off is a table of today's customers, which may be any selection of them.
        past=past if first_cutoff < last_cutoff else None,
    )


def _first_and_last(rows: pl.DataFrame, id_column: str, money: str | None) -> pl.DataFrame:
    """The day before each customer's first cut-off, their last one, and their revenue then."""
    revenue = pl.col(money) if money in rows.columns and money else pl.lit(None)
    rows = rows.select(id=id_column, day=days(rows[CUTOFF]), revenue=revenue.cast(pl.Float64))
    day = pl.col("day")
    by_customer = rows.drop_nulls(["id", "day"]).group_by("id")
    return by_customer.agg(
        pl.col("revenue").get(day.arg_max()), since=day.min() - 1, last=day.max()
    )


def _customers_by_id(ids: pl.Series, spans: pl.DataFrame) -> pl.DataFrame:
    customers = spans["customer"].set_sorted().unique()
    return pl.DataFrame({"customer": customers, "id": ids.gather(customers)})


def _customers_by_start(spans: pl.DataFrame) -> pl.DataFrame:
    """Without ids, a customer is the first or the second to leave of those who joined that day."""
    spans = spans.sort("gone", nulls_last=True)
    place = pl.int_range(1, pl.len() + 1).over("since")
    name = pl.format("number {} of {}", place, pl.col("since").cast(pl.Date))
    return spans.select("customer", id=name)


def _by_day(dated: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    return np.unique(dated.to_numpy(), return_counts=True)


def _last_usual_departures(departures: pl.Series, as_of: int) -> int:
    if departures.is_empty():
        return as_of
    departure_days, counts = _by_day(departures)
    last_day = last_full_day(departure_days, counts, as_of, _FEW_DEPARTURES)
    # A small business has too few in each month to show a fall, but shows a long silence.
    latest = int(departure_days[-1])
    if _is_silent(departure_days, counts, latest, as_of):
        return min(last_day, latest)
    return last_day


def _is_silent(record_days: np.ndarray, counts: np.ndarray, last_record: int, as_of: int) -> bool:
    """Whether the records stop for longer than chance, a holiday or a monthly batch explains."""
    in_last_year = (last_record - 365 < record_days) & (record_days <= last_record)
    recent = record_days[in_last_year]
    if len(recent) < 3:
        return False
    silence = as_of - last_record
    expected = counts[in_last_year][1:].sum() * silence / (recent[-1] - recent[0])
    return bool(silence > 1.5 * np.diff(recent).max() + _LONG_WEEKEND and expected >= _SURELY_SOME)


def _stale(last_record: int, as_of: int) -> Diagnostic:
    return Diagnostic(
        "export-older-than-as-of",
        f"`as_of=` is {date_of(as_of)}, but hardly anyone joins or leaves in this export after "
        f"{date_of(last_record)}, {counted(as_of - last_record, 'day')} earlier. It seems to be an "
        "old export, in which those who have left since still count as customers.",
        hint="Refresh the export, or set `as_of=` to the day on which it was made.",
    )
