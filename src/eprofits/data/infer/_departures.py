"""Propose the schema of an export that is read only to see who left when."""

from dataclasses import replace

from eprofits.data._export import Export
from eprofits.data.billing._billing import MONEY, Shape
from eprofits.data.history._schema import HistorySchema
from eprofits.data.infer._history_roles import find_shape, named_roles
from eprofits.data.infer._history_schema import propose_dates, propose_money
from eprofits.data.infer._history_shape import has_dates
from eprofits.data.infer._layout import find_layout
from eprofits.data.infer._roles import copy_economics, set_amount_columns
from eprofits.io._tables import RawTable
from eprofits.settings._commands import HistorySettings


def propose_departure_schema(cells: RawTable, settings: HistorySettings) -> HistorySchema | None:
    """None unless it is a history. ``settings`` name its id."""
    assert settings.id is not None
    frame = cells.table(unused=Export(cells).header, text=[settings.id]).frame
    layout = find_layout(frame, settings)
    if not has_dates(frame, settings, layout, both=True):
        return None
    economics = copy_economics(settings)
    shape = find_shape(frame, named_roles(frame, settings, economics, layout), layout).shape
    if shape is Shape.SUBSCRIPTIONS:  # whose dates and statuses say enough
        economics.revenue = None
        layout = replace(layout, columns={**layout.columns, "revenue": None, "clv": None})
    schema = propose_dates(frame, settings, economics, layout, needs_revenue=False)
    roles = {role: name for role, name in schema.roles.items() if role != "tenure"}
    # As for compare, a label is the outcome where each customer has one row.
    is_one_row_each = frame[roles["id"]].drop_nulls().is_unique().all()
    if "label" in roles and shape is Shape.SUBSCRIPTIONS and is_one_row_each:
        return None
    schema = replace(schema, roles=roles)
    if shape.is_charges:  # the amounts show how long each is for, and which were refunded
        set_amount_columns(economics, roles)
        return propose_money(frame, schema, settings, economics, layout)
    unit = "month" if "revenue" in roles else None  # only whether it is zero counts
    return replace(schema, billing=schema.billing.without(MONEY), revenue_unit=unit)
