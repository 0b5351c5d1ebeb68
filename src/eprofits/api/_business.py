"""Read any table of customers as a business, for ``overview`` and for the start of ``check``."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from eprofits import diagnostics
from eprofits.data._headers import looks_like_id, same_header
from eprofits.data._schema import Schema
from eprofits.data.history._schema import HistorySchema
from eprofits.data.infer._customer_parts import every_row
from eprofits.data.infer._history import describe_reading, read_timeline
from eprofits.data.infer._history_shape import has_dates, is_history
from eprofits.data.infer._labelled_table import read_labelled_table
from eprofits.data.infer._layout import find_layout
from eprofits.data.infer._roles import unnamed_roles
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.io._dates import holds_unix_times
from eprofits.io._tables import Table
from eprofits.revenue._business import Business
from eprofits.settings._commands import HistorySettings


@dataclass(frozen=True, kw_only=True)
class BusinessReading:
    business: Business
    schema: Schema
    choices: list[str]  # how the table is read, in words
    why_no_months: str = ""  # in whole sentences
    faults: Sequence[Diagnostic] = ()  # for which today's customers would be wrong


def read_business(
    table: Table, settings: HistorySettings, segments: Collection[str] = ()
) -> BusinessReading:
    """Dates say more than a label does, so a table with both is read by its dates if it can be.

    ``segments`` are the columns that the business will be split by.
    """
    if is_history(table.frame, settings):
        return _read_dates(table, settings, segments)
    why_no_months = "The table says who has left, but has no dates of joining and leaving."
    if settings.window is not None:
        why_no_months = "The table's label covers one window of time."
    else:
        try:
            with diagnostics.capture() as warnings:
                reading = _read_any_dates(table, settings, segments)
        except InputError as error:
            why_no_months = f"The table's dates could not be used. {error.diagnostic.message}"
        else:
            if reading is not None:
                diagnostics.emit(*warnings)
                return reading
    customers = read_labelled_table(every_row(table), settings, needs_tenure=False)
    diagnostics.emit(*customers.warnings)
    return BusinessReading(
        business=Business.from_labelled_table(customers),
        schema=customers.schema,
        choices=customers.choices,
        why_no_months=why_no_months,
    )


def _read_any_dates(
    table: Table, settings: HistorySettings, segments: Collection[str]
) -> BusinessReading | None:
    layout = find_layout(table.frame, settings)
    if has_dates(table.frame, settings, layout, both=True):
        return _read_dates(table, settings, segments)
    return None


def _read_dates(
    table: Table, settings: HistorySettings, segments: Collection[str] = ()
) -> BusinessReading:
    schema, records, timeline = read_timeline(
        table, settings, needs_revenue=False, columns=segments
    )
    if "revenue" not in schema.roles and "clv" not in schema.roles:
        _ask_for_revenue(table.frame, schema, settings)
    shape = schema.billing.shape.replace("-", " ")
    opening = f"The table is read as a history of {shape} up to {schema.as_of}."
    return BusinessReading(
        business=Business.from_timeline(schema, records, timeline),
        schema=schema,
        choices=[opening, *describe_reading(schema, timeline)],
        faults=timeline.faults,
    )


def _ask_for_revenue(frame: pl.DataFrame, schema: HistorySchema, settings: HistorySettings) -> None:
    """Customers are counted without their revenue only if no column could hold it."""
    taken = [*schema.roles.values(), *schema.billing.columns.values()]
    candidates = [
        values
        for values in frame
        if values.name not in taken
        and not same_header(values.name, settings.drop)
        and values.dtype.is_numeric()
        and not looks_like_id(values.name)
        and not values.drop_nulls().cast(pl.Float64).is_in([0.0, 1.0]).all()
        and not holds_unix_times(values)
    ]
    if candidates:
        without = "If none is the revenue, leave them out with `drop=`, to count customers alone."
        raise unnamed_roles(pl.DataFrame(candidates), ["revenue"], {}, {"revenue": without})
