"""Read a labelled table for the first time: propose its schema, check it, and say how it is read.

A table in memory and one on disk get the same checks. An engine's rows stay there, and get fewer.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Indices
from eprofits.data._amount_columns import check_currency_and_quantity, columns_bearing_on
from eprofits.data._customers import CustomerTable, LabelledCustomers, LazyCustomers
from eprofits.data._headers import AMOUNTS, looks_like_account, role_candidates
from eprofits.data._labelled_table import TableSchema
from eprofits.data._tenure import truncate_timestamps
from eprofits.data.infer import _data_checks, _units
from eprofits.data.infer._feature_screening import GLANCE
from eprofits.data.infer._labelled_rows import Reading, read_by_roles
from eprofits.data.infer._roles import (
    copy_economics,
    resolve_cost_columns,
    set_amount_columns,
    table_roles,
)
from eprofits.economics._economics import Economics, unused_settings
from eprofits.economics._lazy_payoffs import CHURNED
from eprofits.io._dates import holds_dates
from eprofits.io._lazy_frames import (
    WORKING_PREFIX,
    marks,
)
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.io._spilled_table import BatchedTable, lasting_scan
from eprofits.io._tables import Table
from eprofits.settings._groups import Columns

_ROW_HASH = f"{WORKING_PREFIX}hash"


def read_labelled_table(
    table: Table, settings: Columns, scores: Sequence[str] = (), needs_tenure: bool = True
) -> LabelledCustomers:
    """``scores`` are columns that are never guessed to have another role."""
    with (
        diagnostics.revising_errors(lambda error: error.with_hint(*table.sheet_hints)),
        diagnostics.capture() as warnings,
    ):
        diagnostics.emit(*table.warnings)
        schema, economics = _propose_roles(table.frame, settings, scores, needs_tenure)
        _units.take_units_row(economics, schema.roles, table.units)
        revenue_unit_was_stated = bool(economics.revenue_unit)
        source_rows, schema = _tell_customers_apart(table.frame, schema)
        frame = table.frame if len(source_rows) == len(table.frame) else table.frame[source_rows]
        cells = nw.from_native(truncate_timestamps(frame, but=schema.roles.get("time")))
        other_dates = _other_dates(table.frame, schema)
        reading = read_by_roles(
            cells, schema, economics, settings, scores, other_dates, needs_tenure
        )

        is_usable = marks(reading.frame.to_native(), reading.is_usable)
        usable_rows = reading.frame.to_native().filter(is_usable)
        frame = usable_rows.drop(CHURNED)
        customers = _check_usable_rows(frame, frame, reading, settings, revenue_unit_was_stated)
    return LabelledCustomers(
        **vars(replace(customers, warnings=warnings)),
        frame=frame,
        y=usable_rows[CHURNED].to_numpy(),
        source=table,
        source_rows=source_rows[is_usable],
    )


def read_batched_table(
    table: BatchedTable, settings: Columns, scores: Sequence[str]
) -> LazyCustomers:
    """The same for a table on disk, of which only a few columns are in memory at once."""
    rows = table.rows
    with diagnostics.capture() as warnings:
        diagnostics.emit(*table.layout.warnings)
        first_rows = _rows_that_show_roles(rows, scores)
        schema, economics = _propose_roles(first_rows, settings, scores)
        _units.take_units_row(economics, schema.roles, table.layout.units)
        revenue_unit_was_stated = bool(economics.revenue_unit)
        source_rows, schema = _tell_customers_apart(_checked_columns(rows.scan(), schema), schema)
        rows = _only_rows(rows, source_rows)
        rows, settings = _with_dates_read(rows, schema, settings, _other_dates(first_rows, schema))
        frame = nw.from_native(lasting_scan(rows))
        reading = read_by_roles(frame, schema, economics, settings, scores)

        usable_rows = reading.usable_rows.to_native()
        checked = _checked_columns(usable_rows, schema, also=[CHURNED, schema.money_header])
        glance = usable_rows.drop(CHURNED).head(GLANCE).collect(engine="streaming")
        customers = _check_usable_rows(checked, glance, reading, settings, revenue_unit_was_stated)
    outcomes = checked.with_columns(checked[CHURNED].alias(schema.roles["label"]))
    export = customers.schema.summarise_training(outcomes)
    customers = replace(customers, warnings=warnings, export=export)
    return _lazy_customers(customers, reading, checked_for_duplicates=True)


def read_lazy_table(frame: Any, settings: Columns, scores: Sequence[str]) -> LazyCustomers:
    """The same for a narwhals lazy frame, of which only aggregates leave the engine."""
    types = {
        name: pl.Float64 if dtype.is_numeric() else pl.String
        for name, dtype in frame.collect_schema().items()
    }
    with diagnostics.capture() as warnings:
        schema, economics = _propose_roles(pl.DataFrame(schema=types), settings, scores)
        _data_checks.check_repeated_ids(frame, schema.roles)
        reading = read_by_roles(frame, schema, economics, settings, scores)
        diagnostics.emit(*unused_settings(economics))
    customers = replace(reading.customers, warnings=warnings)
    return _lazy_customers(customers, reading, checked_for_duplicates=False)


def _lazy_customers(
    customers: CustomerTable, reading: Reading, checked_for_duplicates: bool
) -> LazyCustomers:
    return LazyCustomers(
        **vars(customers),
        frame=reading.usable_rows,
        sample=reading.sample,
        columns=[name for name in reading.usable_rows.collect_schema() if name != CHURNED],
        checked_for_duplicates=checked_for_duplicates,
    )


def _propose_roles(
    frame: pl.DataFrame, settings: Columns, scores: Sequence[str], needs_tenure: bool = True
) -> tuple[TableSchema, Economics]:
    """The economics are a copy, which the later steps fill in."""
    economics = copy_economics(settings)
    roles = table_roles(frame, settings, economics, scores, needs_tenure)
    # The others are filled in once the table has been checked.
    named = {role: roles[role] for role in AMOUNTS if getattr(economics, role) is not None}
    set_amount_columns(economics, named)
    resolve_cost_columns(economics, frame.columns)
    return TableSchema(roles=roles, window=settings.window), economics


def _other_dates(frame: pl.DataFrame, schema: TableSchema) -> list[str]:
    time = schema.roles.get("time")
    return [time] if time and holds_dates(frame[time]) else []


def _tell_customers_apart(frame: pl.DataFrame, schema: TableSchema) -> tuple[Indices, TableSchema]:
    """The rows that are no copies, and the schema with any accounts that have several rows."""
    source_rows = _data_checks.rows_without_copies(frame, schema.roles)
    if len(source_rows) < len(frame):
        frame = frame[source_rows]
    _data_checks.check_repeated_ids(nw.from_native(frame), schema.roles)
    if "group" not in schema.roles:
        account = _data_checks.find_account_column(frame, schema.roles)
        if account:
            schema = replace(schema, roles=schema.roles | {"group": account})
    return source_rows, schema


def _check_usable_rows(
    frame: pl.DataFrame,
    first_rows: pl.DataFrame,
    reading: Reading,
    settings: Columns,
    revenue_unit_was_stated: bool,
) -> CustomerTable:
    """``frame`` has every row, but needs only the checked columns. ``first_rows`` has them all."""
    customers = reading.customers
    roles = customers.roles
    _data_checks.check_repeats(frame, roles)
    uniform = check_currency_and_quantity(frame, customers.schema.money_header, settings.settled)
    diagnostics.emit(*unused_settings(customers.economics))
    if "revenue" in roles and not revenue_unit_was_stated:
        _units.check_assumed_period(first_rows, customers.economics)
    ids = frame[roles["id"]].drop_nulls() if "id" in roles else pl.Series()
    return replace(
        customers,
        schema=replace(customers.schema, uniform_columns=uniform),
        repeated_ids=len(ids) - ids.n_unique(),
    )


def _checked_columns(
    rows: pl.LazyFrame, schema: TableSchema, also: Sequence[str] = ()
) -> pl.DataFrame:
    """Those that the checks read in every row. A hash stands for the rest, to show copies."""
    header = rows.collect_schema().names()
    wanted = {schema.roles.get("id"), *columns_bearing_on(schema.money_header, header), *also}
    names = [name for name in header if name in wanted or looks_like_account(name)]
    row_hash = pl.struct(pl.all()).hash().alias(_ROW_HASH)
    return rows.select(*names, row_hash).collect(engine="streaming")


def _rows_that_show_roles(rows: PartitionedFrame, scores: Sequence[str]) -> pl.DataFrame:
    """The first rows, and any later one in which several possible labels go together anew."""
    chosen = np.arange(min(GLANCE, len(rows)))
    labels = role_candidates("label", [name for name in rows.columns if name not in scores])
    if len(labels) > 1:
        is_new = rows.frame(labels).select(pl.struct(pl.all()).is_first_distinct()).to_series()
        chosen = np.union1d(chosen, np.flatnonzero(is_new)[:GLANCE])
    return rows.take(chosen)


def _only_rows(rows: PartitionedFrame, chosen: Indices) -> PartitionedFrame:
    """They are written anew, or every pass would repeat the filter."""
    if len(chosen) == len(rows):
        return rows
    kept = np.zeros(len(rows), np.bool_)
    kept[chosen] = True
    return PartitionedFrame.from_batches(rows.filter(kept).batches())


def _with_dates_read(
    rows: PartitionedFrame, schema: TableSchema, settings: Columns, other_dates: Sequence[str]
) -> tuple[PartitionedFrame, Columns]:
    """An engine could read only so many different texts. The settings get the order of the day."""
    names = [*schema.dates.columns, *other_dates]
    timestamps = rows.scan().select(pl.selectors.datetime()).collect_schema().names()
    if not names and not timestamps:
        return rows, settings
    cells = truncate_timestamps(rows.frame([*names, *timestamps]), but=schema.roles.get("time"))
    dates = replace(schema.dates, date_order=settings.date_order)
    parsed, dates = dates.parse(nw.from_native(cells), names)
    return rows.with_columns(parsed.to_native()), replace(settings, date_order=dates.date_order)
