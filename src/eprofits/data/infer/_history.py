"""Read a history for the first time: propose its schema and features, and say how it is read."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import narwhals as nw
import numpy as np
import polars as pl
from sklearn.base import clone

from eprofits import diagnostics
from eprofits._text import counted, months_text
from eprofits.data._amount_columns import check_currency_and_quantity
from eprofits.data._calendar import date_of
from eprofits.data._headers import same_header
from eprofits.data._identifiers import FEW_LEVELS
from eprofits.data._labels import Labels
from eprofits.data._schema import ExportOptions
from eprofits.data.history._columns import HORIZON, OUTCOMES, REVENUE, TENURE
from eprofits.data.history._history import History
from eprofits.data.history._panel import Panel, sample_panel_rows
from eprofits.data.history._schema import HistorySchema
from eprofits.data.history._shapes import schema_class
from eprofits.data.infer import _history_shape, _units
from eprofits.data.infer._data_checks import check_wiped_revenue
from eprofits.data.infer._events import infer_events
from eprofits.data.infer._feature_screening import (
    SCORE,
    excluded_by_role,
    looks_like_score,
    named_as_score,
    why_no_feature,
)
from eprofits.data.infer._roles import (
    copy_economics,
    describe_roles,
    resolve_cost_columns,
    set_amount_columns,
)
from eprofits.data.infer._target_leakage import leaks_in_history
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.economics._economics import Economics, unit_in_force, unused_settings, with_context
from eprofits.io._lazy_type_inference import require_numbers
from eprofits.io._tables import Table
from eprofits.settings._commands import HistorySettings
from eprofits.settings._groups import Columns

_NEVER_FEATURES = {
    "snapshot": "it dates the rows",
    "label": "it is the label",
    "clv": "it is the lifetime value",
}


@dataclass(frozen=True)
class LoadedHistory:
    schema: HistorySchema
    history: History
    economics: Economics  # with the source's columns and units
    features: list[str]
    excluded: dict[str, str]  # column -> reason
    choices: list[str]  # how it is read, in words
    warnings: list[Diagnostic]


@contextmanager
def load_history(
    table: Table, settings: HistorySettings, needs_revenue: bool
) -> Iterator[LoadedHistory]:
    """Its events wait in temporary files, which last as long as the context."""
    with ExitStack() as files:
        with diagnostics.capture() as warnings:
            diagnostics.emit(*table.warnings)
            schema, economics = propose_schema(table, settings, needs_revenue)
            records = schema.read_records(table.frame, ExportOptions.from_settings(settings))
            schema = replace(schema, date_order=records.date_order, labels=records.labels)
            schema, records = _history_shape.refine_by_records(schema, records, settings)
            events = files.enter_context(
                infer_events(
                    settings.events,
                    {} if settings.events is None else records.event_keys(),
                    encoding=settings.encoding,
                    decimal=settings.decimal,
                    date_order=settings.date_order,
                )
            )
            history = schema.build_history(records, events, for_training=True)
            schema = replace(
                schema,
                as_of=date_of(history.timeline.as_of).isoformat(),
                events=history.event_schemas,
                derived=history.derived_features,
            )
            if "label" in schema.roles and settings.churned is None:
                _history_shape.require_ends_to_be_churn(schema, history.timeline)
            schema = _history_shape.refine_by_timeline(schema, history.timeline)
            features, excluded = _choose_features(schema, history, settings)
        yield LoadedHistory(
            schema=schema,
            history=history,
            economics=economics,
            features=features,
            excluded=excluded,
            choices=_describe(schema, history),
            warnings=warnings,
        )


def read_panel(table: Table, settings: HistorySettings, seed: int) -> Panel:
    """A history's rows at its cut-offs, to train on."""
    with load_history(table, settings, needs_revenue=True) as loaded:
        schema = loaded.schema
        with diagnostics.capture() as warnings:
            rows = sample_panel_rows(loaded.history, schema.roles, seed)
    frame = rows.labelled
    economics = _economics_of_panel(loaded.economics, schema, frame.columns)
    positions = np.arange(len(frame))
    return Panel(
        size=loaded.history.customers,
        churners=loaded.history.churners,
        schema=schema,
        named_churned=None,
        economics=economics,
        choices=loaded.choices,
        warnings=[*loaded.warnings, *warnings, *unused_settings(economics)],
        frame=frame,
        y=frame[schema.table_roles["label"]].to_numpy(),
        source=Table(
            frame=frame, warnings=(), positions=positions, size=len(frame), units={}, sheet_hints=()
        ),
        source_rows=positions,
        export=loaded.history.summary,
        sampled=rows.share_sampled,
        followed=rows.followed,
        today=rows.today,
        candidate_features=loaded.features,
        excluded=loaded.excluded,
    )


def propose_schema(
    table: Table, settings: HistorySettings, needs_revenue: bool
) -> tuple[HistorySchema, Economics]:
    """The shape, roles, units and label values, as named or found."""
    frame = table.frame
    economics = copy_economics(settings)
    horizon = settings.horizon or HORIZON
    if horizon != int(horizon) or horizon > 36:
        raise InputError(
            f"`horizon=` must be a whole number of months up to 36, not {horizon:g}.",
            code="out-of-range",
        )
    roles = _history_shape.history_roles(frame, settings, economics, needs_revenue)
    _units.take_units_row(economics, roles, table.units)
    set_amount_columns(economics, roles)
    if "revenue" in roles:
        stated = economics.revenue_unit
        cells = nw.from_native(frame)
        economics.revenue_unit = _units.find_revenue_unit(cells, roles["revenue"], stated)
        require_numbers(frame[roles["revenue"]], "revenue")
        if not stated:
            _units.check_assumed_period(frame, economics)
    money = roles.get("revenue") or roles.get("clv")
    uniform_columns = check_currency_and_quantity(frame, money, settings.settled) if money else []

    is_status_in_doubt = _is_label_unusual(frame, roles, settings)
    every_role = roles
    roles, labels = propose_labels(frame, roles, settings)
    if is_status_in_doubt and not same_header(every_role["label"], settings.drop):
        _history_shape.require_known_statuses(frame, every_role, labels)
    schema = schema_class(roles)(
        roles=roles,
        labels=labels,
        revenue_unit=unit_in_force(economics, "revenue_unit") if "revenue" in roles else None,
        tenure_unit=unit_in_force(economics, "tenure_unit") if "tenure" in roles else None,
        uniform_columns=uniform_columns,
        horizon=int(horizon),
        grace=settings.grace,
    )
    return schema, economics


def propose_labels(
    frame: pl.DataFrame, roles: dict[str, str], settings: HistorySettings
) -> tuple[dict[str, str], Labels]:
    """The label's values where they must be guessed, and the roles without a label of no use."""
    if not _is_label_unusual(frame, roles, settings):
        return roles, Labels()
    labels = _history_shape.guess_statuses(frame, roles)
    if not labels.churned and settings.label is None:  # the dates say enough
        roles = {role: name for role, name in roles.items() if role != "label"}
    return roles, labels


def _is_label_unusual(
    frame: pl.DataFrame, roles: dict[str, str], settings: HistorySettings
) -> bool:
    if "label" not in roles or settings.churned is not None:
        return False
    return not _has_usual_values(frame[roles["label"]])


def _has_usual_values(label: pl.Series) -> bool:
    try:
        with diagnostics.capture(), diagnostics.gathering_questions():
            Labels().churners(label)
    except InputError:
        return False
    return True


def _choose_features(
    schema: HistorySchema, history: History, settings: Columns
) -> tuple[list[str], dict[str, str]]:
    """Return the features, and the reason for each column that is left out.

    All rows are looked at, as a leak shows only in relation to the export's day.
    """
    source = history.source
    roles = schema.roles
    all_columns = list(dict.fromkeys([*source.columns, *schema.derived]))
    excluded, kept = excluded_by_role(all_columns, roles, settings)
    excluded |= {roles[role]: why for role, why in _NEVER_FEATURES.items() if role in roles}
    plain = [name for name in source.columns if name not in (*roles.values(), *excluded)]
    shadowed = [name for name in plain if name in (*schema.derived, *OUTCOMES)]
    excluded |= dict.fromkeys(
        shadowed, "a column of the same name is worked out from the dates, and is used instead"
    )
    rows = source[history.timeline.records["row"]]
    customers = rows.unique(roles["id"], keep="last") if "id" in roles else rows
    for name in plain:
        if name not in excluded and name not in kept:
            reason = _why_unusable(source[name] if rows[name].n_unique() == 1 else rows[name])
            reason = reason or _why_id_of_customer(customers[name])
            if reason:
                excluded[name] = reason

    revenue = roles.get("revenue")
    suspects = [*plain, revenue] if revenue else plain
    suspects = [name for name in suspects if name not in excluded]
    suspects = [name for name in suspects if not schema.changes_over_time(source, name)]
    if suspects:
        excluded |= _find_leaks(rows[suspects], history.timeline.records, kept)
    if revenue and history.timeline.records["left"].n_unique() == 2:
        wiped = pl.col("revenue") <= 0
        counts = history.timeline.records.select(wiped=wiped, churned="left", rows=1)
        check_wiped_revenue(revenue, counts, kept)

    # What is counted from a column goes with it.
    gone = excluded.keys() - shadowed
    if revenue is None or revenue in excluded:
        gone |= {REVENUE, "revenue"}
    if roles.get("tenure") in excluded:
        gone.add(TENURE)
    sources = history.timeline.feature_sources
    features = [
        name for name in schema.derived if name not in gone and sources.get(name) not in gone
    ]
    features += [name for name in plain if name not in excluded]
    for table in history.events:
        excluded |= table.excluded
    return features, excluded


def _why_unusable(values: pl.Series) -> str | None:
    if named_as_score(values.name, looks_like_score(values)):
        return SCORE
    return why_no_feature(values)


def _why_id_of_customer(values: pl.Series) -> str | None:
    """An id repeats in a customer's rows, so it shows only among one row for each customer."""
    return why_no_feature(values) if values.n_unique() > FEW_LEVELS else None


def _find_leaks(columns: pl.DataFrame, records: pl.DataFrame, kept: list[str]) -> dict[str, str]:
    """The columns that were not known in advance. Those that the user keeps get a warning."""
    leaks = leaks_in_history(
        columns,
        start=records["start"].cast(pl.Float64).to_numpy(),
        end=records["end"].cast(pl.Float64).to_numpy(),
        left=records["left"].to_numpy(),
        revenue=records["revenue"].cast(pl.Float64).to_numpy(),
    )
    for name in kept:
        if name in leaks:
            diagnostics.warn(
                "kept-leak",
                f"{name!r} is used on request, although {leaks.pop(name)}. The results may be much "
                "better than a real campaign's. Testing on past months cannot reveal that, because "
                "the column gives the outcome away there too.",
            )
    return leaks


def _economics_of_panel(given: Economics, schema: HistorySchema, columns: list[str]) -> Economics:
    """The panel has its own columns of tenure and revenue, which are in months."""
    roles = schema.table_roles
    economics: Economics = clone(given).set_params(
        tenure_unit="months", revenue_unit="month" if "revenue" in roles else None, pos_label=None
    )
    set_amount_columns(economics, roles)
    resolve_cost_columns(economics, columns)
    return with_context(economics, horizon=schema.label_horizon)


def _describe(schema: HistorySchema, history: History) -> list[str]:
    overview = (
        f"The table is read as a history of {schema.shape} up to {schema.as_of}, to forecast who "
        f"leaves within a horizon of {months_text(schema.horizon)}. A customer leaves when "
        f"{schema.describe_leaving()}."
    )
    details = {
        "id": ", which names a customer",
        "revenue": f", per {schema.revenue_unit}",
        "tenure": f", in {schema.tenure_unit}",
    }
    choices = [overview, *describe_roles(schema, details)]
    for table in history.events:
        events = counted(int(table.daily["events"].sum()), "event")
        choices.append(
            f"Events: {table.schema.name!r} has {events}, with the customer in "
            f"{table.schema.id!r} and the date in {table.schema.date!r}."
        )
    return choices
