"""Propose the schema of an export that is read only to see who left when."""

from eprofits.data._export import Export
from eprofits.data._headers import role_candidates, same_header
from eprofits.data.history._columns import HORIZON
from eprofits.data.history._schema import HistorySchema
from eprofits.data.history._shapes import schema_class
from eprofits.data.infer import _history_shape
from eprofits.data.infer._history import propose_labels
from eprofits.data.infer._roles import copy_economics
from eprofits.io._tables import RawTable
from eprofits.settings._commands import HistorySettings


def propose_departure_schema(cells: RawTable, settings: HistorySettings) -> HistorySchema | None:
    """None unless it is a history. ``settings`` name its id."""
    assert settings.id is not None
    frame = cells.table(unused=Export(cells).header, text=[settings.id]).frame
    snapshot = settings.snapshot or _history_shape.snapshot_column(frame, settings)
    if not snapshot and not _history_shape.has_start_and_end(frame, settings):
        return None
    economics = copy_economics(settings)
    if not snapshot:  # only in snapshots does a revenue of zero show that a customer has left
        economics.revenue = None
        named = (settings.start, settings.end, settings.label, settings.id)
        needed = [name for name in named if name]
        for role in ("start", "end", "label"):
            needed += role_candidates(role, frame.columns)
        frame = frame.select(name for name in frame.columns if same_header(name, needed))

    roles = _history_shape.history_roles(frame, settings, economics, needs_revenue=False)
    roles.pop("tenure", None)
    roles, labels = propose_labels(frame, roles, settings)
    # As for compare, a label is the outcome where each customer has one row.
    if "label" in roles and not snapshot and frame[roles["id"]].drop_nulls().is_unique().all():
        return None
    return schema_class(roles)(
        roles=roles,
        labels=labels,
        revenue_unit="month" if "revenue" in roles else None,  # only whether it is zero counts
        horizon=HORIZON,
        grace=settings.grace,
    )
