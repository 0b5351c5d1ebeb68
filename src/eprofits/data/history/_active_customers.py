"""Today's customers of a history, with their features, for a plan or a monitor."""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import narwhals as nw
import polars as pl

from eprofits import diagnostics
from eprofits._cached import run_cache
from eprofits.data._active_customers import ActiveCustomers, NeededColumns
from eprofits.data._calendar import day_of
from eprofits.data._export import Export
from eprofits.data._ids import ROW
from eprofits.data._missing_values import complete_rows
from eprofits.data._schema import ExportOptions, Schema
from eprofits.data.history._columns import CUTOFF, SHORT_NAMES
from eprofits.data.history._prepared_table import read_prepared_table
from eprofits.data.history._standing import FACT_TYPES
from eprofits.diagnostics import Diagnostic
from eprofits.io._lazy_type_inference import with_numbers

# From an export, its needed columns, those that stay text, and the day after which to look back.
_CountFeatures: TypeAlias = Callable[
    [Export, Sequence[str], set[str], ExportOptions, int | None], ActiveCustomers
]


class _Count(NamedTuple):
    """Today's customers, with all that decided how they were read."""

    export: Export  # whose cells must outlive their id
    question: list[object]
    customers: ActiveCustomers
    warnings: list[Diagnostic]


def read_active_customers(
    stored: Schema,
    export: Export,
    needs: NeededColumns,
    carried: Sequence[str],
    options: ExportOptions,
    looking_back: bool,
    count_features: _CountFeatures,
) -> ActiveCustomers:
    """The export may be a history like the run's own, or the table that prepare wrote."""
    assert stored.as_of is not None
    inputs = [name for name in needs.inputs if not _is_fact(name, export, needs)]
    only_carried = [name for name in carried if name not in inputs]
    text = {name for name in inputs if needs.trained_on.get(name) == pl.String}
    text = text.union(needs.levels) - needs.numbers.keys()
    typed_roles = {name for role, name in stored.roles.items() if role != "id"}
    text |= set(only_carried) - typed_roles
    columns = [*inputs, *only_carried]
    since = day_of(datetime.date.fromisoformat(stored.as_of)) if looking_back else None

    derived = [name for name in inputs if name in stored.derived]
    if all(export.has(name) for name in (CUTOFF, *derived)):
        usual_id = stored.roles.get("id", ROW)
        active = read_prepared_table(export, usual_id, columns, text, since, stored.money_column)
    else:
        active = _count_features_once(stored, export, columns, text, options, since, count_features)
    if str(active.as_of) < stored.as_of:
        diagnostics.warn(
            "export-older-than-run",
            f"This file describes the customers as of {active.as_of}, but the run learnt from "
            f"data up to {stored.as_of}. The model already knows which of them left, so its "
            "scores are not a real forecast.",
            "Pass the latest export.",
        )
    complete = _with_every_number(active, needs.numbers)
    with diagnostics.capture():  # these rows are not today's
        past = [_with_every_number(earlier, needs.numbers) for earlier in active.past]
    return replace(complete, past=past)


def _count_features_once(
    stored: Schema,
    export: Export,
    columns: Sequence[str],
    text: set[str],
    options: ExportOptions,
    since: int | None,
    count_features: _CountFeatures,
) -> ActiveCustomers:
    """An update's plan takes the customers that its monitor has read."""
    question = [stored, columns, text, options]
    counts: dict[int, _Count] = run_cache(_Count)
    count = counts.pop(id(export.cells), None)
    if count is not None and since is None and count.question == question:
        diagnostics.emit(*count.warnings)
        return count.customers
    del count  # which may be large
    with diagnostics.recording() as warnings:
        customers = count_features(export, columns, text, options, since)
    if since is not None:
        counts[id(export.cells)] = _Count(export, question, replace(customers, past=()), warnings)
    return customers


def _is_fact(name: str, export: Export, needs: NeededColumns) -> bool:
    """Whether every row gets this column anyway, so that no export needs to have it."""
    if name not in SHORT_NAMES:
        return name in FACT_TYPES
    our_type = FACT_TYPES[SHORT_NAMES[name]]
    return not export.has(name) and needs.trained_on.get(name, our_type) == our_type


def _with_every_number(customers: ActiveCustomers, numbers: dict[str, str]) -> ActiveCustomers:
    names = list(dict.fromkeys([customers.ids.name, *numbers]))
    written = customers.rows.frame(names)
    typed = with_numbers(nw.from_native(written), numbers)
    is_complete = typed.select(complete_rows(typed, names)).to_native().to_series()
    rows = customers.rows
    retyped = [column for column in typed.to_native() if column.dtype != written[column.name].dtype]
    if retyped:
        rows = rows.with_columns(pl.DataFrame(retyped))
    return replace(customers, rows=rows.filter(is_complete.to_numpy()))
