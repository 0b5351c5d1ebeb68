"""Read a large file of invoices or payments for some customers at a time.

Customers are independent, so each part becomes paid periods alone, and those are few.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import polars as pl

from eprofits import diagnostics
from eprofits._threads import map_ahead
from eprofits.data._ids import id_columns
from eprofits.data._schema import ExportOptions
from eprofits.data.billing._periods import Periods
from eprofits.data.history._records import Records, number_customers
from eprofits.data.history._subscriptions import SubscriptionSchema
from eprofits.data.infer._history_roles import find_shape, named_roles
from eprofits.data.infer._history_shape import is_history
from eprofits.data.infer._layout import find_layout
from eprofits.data.infer._roles import copy_economics
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.io._keyed_parts import read_in_parts
from eprofits.io._source import Source
from eprofits.io._tables import RawTable, Table
from eprofits.settings._commands import HistorySettings

_GLANCE = 50_000  # rows
_MANY_LEVELS = 1000
_THREADS = 2  # each of which holds a part

LaterPart: TypeAlias = Callable[[], Table]  # which types its cells when called


def read_by_customer(
    source: Source, settings: HistorySettings, unused: Collection[str]
) -> tuple[Table, Iterator[LaterPart]]:
    """Return all the rows of some customers, and the other parts if the source has any."""
    keys = []

    def choose_key(batch: RawTable) -> str | None:
        glance = batch.table(unused=batch.header)
        keys.append(_customer_of_charges(glance.frame, settings))
        return keys[0]

    parts = read_in_parts(source, choose_key)
    first = next(parts).table(unused=unused)
    if not any(keys):
        return first, iter(())
    if _customer_of_charges(first.frame, settings) != keys[0]:  # the first rows misled
        return source.read(unused=unused), iter(())
    text = _free_text(first.frame)
    return first, (partial(part.table, unused=unused, text=text) for part in parts)


def _customer_of_charges(frame: pl.DataFrame, settings: HistorySettings) -> str | None:
    """The column of customer ids, if the rows are surely invoices or payments."""
    with suppress(InputError):
        layout = find_layout(frame, settings)
        roles = named_roles(frame, settings, copy_economics(settings), layout)
        if is_history(frame, settings) and find_shape(frame, roles, layout).shape.is_charges:
            return roles.get("id") or next(iter(id_columns(frame)), None)
    return None


def _free_text(frame: pl.DataFrame) -> list[str]:
    """The columns of ids and dates, which typing would take long to leave as they are."""
    text = frame.head(_GLANCE).select(pl.col(pl.String))
    return [values.name for values in text if values.n_unique() > _MANY_LEVELS]


def periods_of_parts(
    schema: SubscriptionSchema, first: Records, later: Iterable[LaterPart], options: ExportOptions
) -> tuple[Records, Periods]:
    """The records that are returned have only the rows that describe a period."""
    periods = schema.paid_periods(first, events=[])
    options = replace(options, as_of=None)

    def read(part: LaterPart) -> tuple[tuple[Records, Periods], list[Diagnostic]]:
        with diagnostics.capture() as captured:
            table = part()
            diagnostics.emit(*table.warnings)
            records = replace(schema.read_records(table.frame, options), as_of=periods.as_of)
            schema.check_repeats(records)
            return _describing_rows(records, schema.paid_periods(records, events=[])), captured

    parts = []
    warnings = []
    for described, captured in map_ahead(read, later, _THREADS):
        parts.append(described)
        warnings += captured
    if not parts:
        return first, periods
    _warn_of_parts(warnings, len(parts) + 1)
    return _put_together([_describing_rows(first, periods), *parts])


def _describing_rows(records: Records, periods: Periods) -> tuple[Records, Periods]:
    """Keep the rows that describe a period, and each customer's first, and number them anew."""
    is_first = pl.col("start").eq_missing(pl.col("start").min().over("customer"))
    firsts = records.frame.select("row", "customer", "start").filter(is_first)
    describes = pl.col("row").is_in(pl.concat([periods.rows["row"], firsts["row"]]).implode())
    frame = records.frame.select("row", "id", "start").filter(describes)
    rows = periods.rows.with_columns(row=frame["row"].search_sorted(periods.rows["row"]))
    source = records.source[frame["row"]]
    return replace(records, source=source, frame=frame.drop("row")), replace(periods, rows=rows)


def _put_together(parts: list[tuple[Records, Periods]]) -> tuple[Records, Periods]:
    frame = pl.concat([records.frame for records, _ in parts], how="vertical_relaxed")
    frame = number_customers(frame.with_row_index("row"))
    source = pl.concat([records.source for records, _ in parts], how="vertical_relaxed")
    rows_before = 0
    pieces = []
    left_out = Counter[str]()
    for records, periods in parts:
        pieces.append(periods.rows.with_columns(pl.col("row") + rows_before))
        rows_before += len(records.frame)
        left_out.update(periods.left_out)
    rows = pl.concat(pieces)
    return replace(parts[0][0], source=source, frame=frame), Periods(
        rows=rows.with_columns(frame["customer"].gather(rows["row"])),
        as_of=parts[0][1].as_of,
        unsure_days=max(periods.unsure_days for _, periods in parts),
        left_out=left_out,
    )


def _warn_of_parts(warnings: list[Diagnostic], parts: int) -> None:
    """Give the first warning of each kind that the first part did not give."""
    given = {warning.code for warning in diagnostics.emitted()}
    for warning in warnings:
        if warning.code not in given:
            given.add(warning.code)
            diagnostics.emit(warning)
    if warnings:
        diagnostics.warn(
            "read-in-parts",
            f"The file is large, and was read in {parts} parts. A warning about its rows counts "
            "those of one part only. The figures cover all the rows.",
        )
