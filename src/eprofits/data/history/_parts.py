"""Read a large billing export for some customers at a time.

Customers are independent, so each part becomes paid periods alone, on any machine. Those are
small, and are put together as if the export had been read whole.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from eprofits import _progress, diagnostics
from eprofits._cluster import map_parts
from eprofits._text import listing
from eprofits.data._calendar import date_of
from eprofits.data._identifiers import possible_ids
from eprofits.data._ids import other_id_columns
from eprofits.data.billing._billing import Billing
from eprofits.data.billing._periods import Arrears, Periods
from eprofits.data.history._records import Records, places_of_repeats
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.io._keyed_parts import KeyedParts
from eprofits.io._partitioned_frame import concat_relaxed
from eprofits.io._tables import RawTable

_ORDER_OF_PERIODS = ("customer", "date", "start", "end", "revenue", "row")  # as in a timeline
_THREADS = 2  # each of which holds a part
_IN_PARTS = Diagnostic(
    "read-in-parts",
    "The export is large, and was read in parts. A warning about its rows counts those of one part "
    "only. The figures cover all the rows.",
)


class LaterParts(NamedTuple):
    """The parts after the first, and how to type each as that one was, perhaps on a worker."""

    parts: KeyedParts
    type_cells: Callable[[RawTable], pl.DataFrame]


@dataclass(frozen=True, kw_only=True)
class PartReader:
    """How a schema reads the rows of some customers."""

    read_records: Callable[[pl.DataFrame], Records]
    paid_periods: Callable[[Records, int], Periods]
    columns: Collection[str]  # of the source, that are still needed after that
    billing: Billing
    least_wait: int = 0  # days, as in a ``Reading``


class Part(NamedTuple):
    records: Records
    periods: Periods


class _Reply(NamedTuple):
    part: Part
    warnings: list[Diagnostic]
    questions: list[Diagnostic]


def with_later_parts(first: Records, later: LaterParts, reader: PartReader) -> Part:
    """The first part shows the day of the export, and the others are read as of that day."""
    other_ids = _other_ids(first, reader.billing)
    kept = {*other_ids, *reader.columns}
    if first.id_column is None:  # a list is refused if another column could name its customers
        kept.update(possible_ids(first.source, first.source.columns))
    reader = replace(reader, columns=kept)
    first = replace(first, other_ids=other_ids)
    parts = _read_every_part(first, later, reader)
    # One late renewal in any part shows how long to wait for everyone's.
    longest_wait = max(part.periods.wait for part in parts)
    if parts[0].periods.wait < longest_wait:
        parts.clear()
        parts = _read_every_part(first, later, replace(reader, least_wait=longest_wait))
    if first.id_column is None:
        parts = list(map(_named_by_row, parts, later.parts.row_numbers))
    return _put_together(parts)


def _read_every_part(first: Records, later: LaterParts, reader: PartReader) -> list[Part]:
    parts = [_with_periods(first, reader)]
    as_of = parts[0].periods.as_of
    reader = replace(reader, least_wait=parts[0].periods.wait)
    read = partial(_read_part, type_cells=later.type_cells, reader=reader, as_of=as_of)
    given = {warning.code for warning in diagnostics.emitted()}
    replies = map_parts(read, later.parts.later, _THREADS)
    for reply in _progress.track(replies, None, "Parts of the export"):
        parts.append(reply.part)
        for question in reply.questions:
            diagnostics.ask(question.code, question.message, question.hints)
        for warning in reply.warnings:
            if warning.code not in given:
                diagnostics.emit(warning)
            given.add(warning.code)
            diagnostics.emit(_IN_PARTS)
    return parts


def _other_ids(first: Records, billing: Billing) -> list[str]:
    if first.id_column is None:
        return []
    other_ids = other_id_columns(first.source, first.id_column)
    if billing.shape.is_charges:  # whose own ids go with the rows that are dropped
        return [name for name in other_ids if name == billing.columns.get("subscription")]
    return other_ids


def _read_part(
    cells: RawTable, type_cells: Callable[[RawTable], pl.DataFrame], reader: PartReader, as_of: int
) -> _Reply:
    with diagnostics.capture() as warnings, diagnostics.gathering_questions() as questions:
        records = replace(reader.read_records(type_cells(cells)), as_of=as_of)
        return _Reply(_with_periods(records, reader), warnings, questions)


def _with_periods(records: Records, reader: PartReader) -> Part:
    """Keep only what is still needed. Of charges, that is a few rows for each customer."""
    periods = reader.paid_periods(records, reader.least_wait)
    frame = records.frame
    if reader.billing.shape.is_charges:
        owner = ["customer", "subscription"] if "subscription" in frame.columns else ["customer"]
        is_first = pl.col("start").eq_missing(pl.col("start").min().over(owner))
        describes_period = pl.col("row").is_in(periods.rows["row"].implode())
        frame = frame.select("row", "id", "start", *owner).filter(is_first | describes_period)
    rows = periods.rows.with_columns(row=frame["row"].search_sorted(periods.rows["row"]))
    order = [name for name in _ORDER_OF_PERIODS if name in rows.columns]
    kept_columns = [name for name in records.source.columns if name in reader.columns]
    source = records.source[kept_columns][frame["row"]] if kept_columns else pl.DataFrame()
    source = source.drop(records.id_column or [], strict=False)  # as the frame has the ids
    frame = frame.select("customer", records.day_column, "id")
    records = replace(records, source=source, frame=frame.with_row_index("row"))
    return Part(records, replace(periods, rows=rows.sort(order)))


def _named_by_row(part: Part, row_numbers: pl.Series) -> Part:
    """A customer without an id has the number of their row, so far only that within their part."""
    frame = part.records.frame
    ids = row_numbers.gather(frame["id"] - 1).cast(frame["id"].dtype)
    return part._replace(records=replace(part.records, frame=frame.with_columns(id=ids)))


def _put_together(parts: list[Part]) -> Part:
    """The list is emptied, so that each part's memory is freed as soon as it has been copied."""
    totals = replace(
        parts[0].records,
        source=pl.DataFrame(),
        frame=pl.DataFrame(),
        time_zones=sum((part.records.time_zones for part in parts), Counter[str]()),
        unusable_rows=sum(part.records.unusable_rows for part in parts),
    )
    sources = []
    frames = []
    period_rows = []
    periods = []
    rows_before = 0
    for numbers in _number_customers([part.records.ids for part in parts]):
        part = parts.pop(0)
        sources.append(part.records.source)
        frames.append(_renumbered(part.records.frame, numbers, rows_before))
        period_rows.append(_renumbered(part.periods.rows, numbers, rows_before))
        periods.append(_renumbered_facts(part.periods, numbers))
        rows_before += len(part.records.frame)
    source = _concat(sources)
    frame = _concat(frames)
    if totals.id_column is not None:
        source = pl.DataFrame([frame["id"].alias(totals.id_column), *source])
    rows = _concat(period_rows, order="customer")
    return Part(replace(totals, source=source, frame=frame), _concat_periods(periods, rows))


def _number_customers(ids: Sequence[pl.Series]) -> list[pl.Series]:
    """For each part's customers, their numbers in the order of all the ids."""
    everyone = pl.concat([part.to_frame() for part in ids], how="vertical_relaxed").to_series()
    _refuse_respelt_ids(everyone)
    numbers = np.empty(len(everyone), np.uint32)
    numbers[everyone.arg_sort()] = np.arange(len(everyone), dtype=np.uint32)
    ends = np.cumsum([len(part) for part in ids])
    return [pl.Series("customer", part) for part in np.split(numbers, ends[:-1])]


def _refuse_respelt_ids(ids: pl.Series) -> None:
    """In two parts, one customer would count as two."""
    repeated = ids.gather(places_of_repeats(ids.to_frame())).unique(maintain_order=True)
    if len(repeated):
        raise InputError(
            f"{ids.name!r} writes the same id in more than one way, as for "
            f"{listing(repeated[:3])}. An export of this size cannot be read like that.",
            code="ids-written-in-several-ways",
            hint="Export the ids without thousands separators or other formatting.",
        )


def _renumbered(rows: pl.DataFrame, numbers: pl.Series, rows_before: int = 0) -> pl.DataFrame:
    rows = rows.with_columns(numbers.gather(rows["customer"]))
    return rows.with_columns(pl.col("row") + rows_before) if rows_before else rows


def _renumbered_facts(periods: Periods, numbers: pl.Series) -> Periods:
    """All but its rows."""
    left_later = periods.left_later
    return replace(
        periods,
        rows=pl.DataFrame(),
        terms=_renumbered(periods.terms, numbers),
        notices=_renumbered(periods.notices, numbers),
        on_trial=numbers.gather(list(periods.on_trial)).to_list(),
        left_later=None if left_later is None else numbers.gather(list(left_later)).to_list(),
    )


def _concat(frames: list[pl.DataFrame], order: str | None = None) -> pl.DataFrame:
    """It empties the list, and copies a column at a time, so that no table is held twice."""
    rows = concat_relaxed(frames)
    frames.clear()
    places = None if order is None else rows[order].to_numpy().argsort(kind="stable")
    columns = []
    for name in rows.columns:
        column = rows.drop_in_place(name).rechunk()
        columns.append(column if places is None else column.gather(places))
    return pl.DataFrame(columns)


def _concat_periods(parts: list[Periods], rows: pl.DataFrame) -> Periods:
    rewound = [part.left_later for part in parts if part.left_later is not None]
    if 0 < len(rewound) < len(parts):
        raise InputError(
            "Only some of this large export's customers show that it was made after "
            f"{date_of(parts[0].as_of)}, so it cannot be read as of that day.",
            code="export-day-unclear",
            hint="Set `as_of=` to the day on which it was made.",
        )
    arrears = [part.arrears for part in parts if part.arrears is not None]
    return Periods(
        rows=rows,
        as_of=parts[0].as_of,
        unsure_days=max(part.unsure_days for part in parts),
        on_trial=[customer for part in parts for customer in part.on_trial],
        left_out=sum((Counter(part.left_out) for part in parts), Counter[str]()),
        terms=pl.concat([part.terms for part in parts], how="vertical_relaxed"),
        notices=pl.concat([part.notices for part in parts], how="vertical_relaxed"),
        arrears=Arrears.pooled(arrears) if arrears else None,
        left_later=[customer for part in rewound for customer in part] if rewound else None,
    )
