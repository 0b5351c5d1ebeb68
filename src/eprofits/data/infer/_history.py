"""Read a history for the first time: propose its schema and features, and say how it is read."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from sklearn.base import clone

from eprofits import diagnostics
from eprofits._arrays import some_rows
from eprofits._text import counted, joined, months_text
from eprofits.data._calendar import date_of
from eprofits.data._contact_effects import EstimateEffects
from eprofits.data._headers import same_header
from eprofits.data._identifiers import FEW_LEVELS
from eprofits.data._schema import ExportOptions
from eprofits.data.billing._amounts import further_items
from eprofits.data.history._columns import OUTCOMES, REVENUE, TENURE
from eprofits.data.history._history import History
from eprofits.data.history._left_alone import as_if_left_alone
from eprofits.data.history._panel import Panel, sample_panel_rows
from eprofits.data.history._records import Records
from eprofits.data.history._schema import HistorySchema
from eprofits.data.history._timeline import Timeline
from eprofits.data.infer import _history_shape
from eprofits.data.infer._customer_parts import FirstPart
from eprofits.data.infer._data_checks import check_wiped_revenue
from eprofits.data.infer._events import infer_events
from eprofits.data.infer._feature_screening import (
    SCORE,
    excluded_by_role,
    looks_like_score,
    named_as_score,
    why_no_feature,
)
from eprofits.data.infer._history_schema import propose_schema
from eprofits.data.infer._roles import (
    describe_roles,
    resolve_cost_columns,
    set_amount_columns,
)
from eprofits.data.infer._target_leakage import leaks_in_history
from eprofits.diagnostics import Diagnostic
from eprofits.economics._economics import Economics, unused_settings, with_context
from eprofits.io._dates import holds_unix_times
from eprofits.io._tables import Table
from eprofits.io._type_inference import with_usual_spellings
from eprofits.settings._commands import HistorySettings
from eprofits.settings._groups import Columns

_MOST_SCREENED = 1_000_000  # rows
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


def read_timeline(
    table: Table, settings: HistorySettings, needs_revenue: bool, columns: Collection[str] = ()
) -> tuple[HistorySchema, Records, Timeline]:
    """Who was a customer when and for how much, with no events and no features.

    Of a large table's own columns, the records have only these.
    """
    schema, _, records = _read_records(table, settings, needs_revenue, columns, to_learn=False)
    schema.check_repeats(records)
    timeline = schema.timeline(records, events=[])
    _check_departures(schema, timeline, settings)
    return replace(schema, as_of=date_of(timeline.as_of).isoformat()), records, timeline


def _read_records(
    table: Table,
    settings: HistorySettings,
    needs_revenue: bool,
    columns: Collection[str],
    to_learn: bool,
) -> tuple[HistorySchema, Economics, Records]:
    diagnostics.emit(*table.warnings)
    options = ExportOptions.from_settings(settings)
    schema, economics = propose_schema(table, settings, needs_revenue)
    records = schema.read_records(table.frame, options)
    schema = replace(schema, date_order=records.date_order, labels=records.labels)
    if isinstance(table, FirstPart) and table.is_split_by_id(schema):
        account = _account_across_parts(table, schema, records, settings)
        if account is not None:
            return _read_records(
                table.split_by(account), settings, needs_revenue, columns, to_learn
            )
    schema, records = _history_shape.refine_by_records(schema, records, settings, to_learn)
    if not isinstance(table, FirstPart):
        return schema, economics, records
    if not table.has_whole_customers(schema):
        return _read_records(table.whole(), settings, needs_revenue, columns, to_learn)
    records = schema.with_later_parts(records, table.later_parts, options, columns)
    # Each part has merged a category's spellings by itself, perhaps into another one.
    source = with_usual_spellings(
        records.source, but=[records.id_column, *(records.other_ids or ())]
    )
    return schema, economics, replace(records, source=source)


def _account_across_parts(
    table: FirstPart, schema: HistorySchema, records: Records, settings: HistorySettings
) -> str | None:
    """A column that may link one customer's subscriptions, which are now in different parts."""
    options = replace(ExportOptions.from_settings(settings), date_order=schema.date_order)
    for name in _history_shape.possible_accounts(schema, records):
        if same_header(name, settings.settled) and (settings.id or settings.group):
            continue  # the user has said that it is none
        with diagnostics.capture(), diagnostics.gathering_questions():
            rows = table.sample_by(name)
            if not _history_shape.repeats_as_accounts_do(rows[name], len(rows)):
                continue
            sample = schema.read_records(rows, options)
        if _history_shape.may_link_subscriptions(sample, name):
            return name
    return None


def _check_departures(schema: HistorySchema, timeline: Timeline, settings: HistorySettings) -> None:
    if "label" in schema.roles and settings.churned is None:
        _history_shape.require_ends_to_be_churn(schema, timeline)
    revenue = schema.roles.get("revenue")
    periods = timeline.records
    if revenue and periods["left"].n_unique() == 2:
        counts = periods.select(wiped=pl.col("revenue") <= 0, churned="left", rows=1)
        check_wiped_revenue(revenue, counts, settings.keep)


@contextmanager
def load_history(
    table: Table,
    settings: HistorySettings,
    needs_revenue: bool,
    effects: EstimateEffects | None = None,
) -> Iterator[LoadedHistory]:
    """Its events wait in temporary files, which last as long as the context.

    With the ``effects`` of offers, its outcomes are those if nobody had been contacted.
    """
    with ExitStack() as files:
        with diagnostics.capture() as warnings:
            schema, economics, records = _read_records(
                table, settings, needs_revenue, columns=table.frame.columns, to_learn=True
            )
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
            _check_departures(schema, history.timeline, settings)
            schema = _history_shape.refine_by_timeline(schema, history.timeline)
            features, excluded = _choose_features(schema, history, settings, table)
            if effects is not None:
                history = as_if_left_alone(history, effects(history.spells), features)
        yield LoadedHistory(
            schema=schema,
            history=history,
            economics=economics,
            features=features,
            excluded=excluded,
            choices=_describe(schema, history),
            warnings=warnings,
        )


def read_panel(
    table: Table, settings: HistorySettings, seed: int, effects: EstimateEffects | None
) -> Panel:
    """A history's rows at its cut-offs, to train on."""
    with load_history(table, settings, needs_revenue=True, effects=effects) as loaded:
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
        allows_for_contacts=effects is not None,
        arrears=loaded.history.timeline.arrears,
    )


def _choose_features(
    schema: HistorySchema, history: History, settings: Columns, table: Table
) -> tuple[list[str], dict[str, str]]:
    """Return the features, and the reason for each column that is left out.

    Rows of all times are looked at, as a leak shows only in relation to the export's day.
    """
    source = history.source
    roles = schema.roles
    all_columns = list(dict.fromkeys([*source.columns, *schema.derived]))
    excluded, kept = excluded_by_role(all_columns, roles, settings, table.joined)
    excluded |= {roles[role]: why for role, why in _NEVER_FEATURES.items() if role in roles}
    excluded = _bookkeeping_columns(schema, source, kept) | excluded
    plain = [name for name in source.columns if name not in (*roles.values(), *excluded)]
    shadowed = [name for name in plain if name in (*schema.derived, *OUTCOMES)]
    excluded |= dict.fromkeys(
        shadowed, "a column of the same name is worked out from the dates, and is used instead"
    )
    records = history.timeline.records
    records = records[some_rows(len(records), _MOST_SCREENED)]
    rows = source[records["row"]]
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
        excluded |= _find_leaks(rows[suspects], records, kept)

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
    for events in history.events:
        excluded |= events.excluded
    return features, excluded


def _bookkeeping_columns(
    schema: HistorySchema, source: pl.DataFrame, kept: list[str]
) -> dict[str, str]:
    """Those that the billing system keeps for itself, as of the export, each with the reason."""
    reasons = {}
    start = schema.roles.get("start")
    if start and holds_unix_times(source[start]):  # and so its other dates look like numbers
        for values in source:
            if values.dtype.is_numeric() and holds_unix_times(values):
                reasons[values.name] = "it holds dates"
    for name, term in schema.billing.hindsight_columns.items():
        reasons[name] = "it is an id" if term == "subscription" else f"it is read as {term!r}"
    for first_item in (schema.money_header, schema.billing.columns.get("quantity")):
        reasons |= dict.fromkeys(further_items(source.columns, first_item), "it is in the revenue")
    needed = [*kept, *schema.roles.values()]
    return {name: reason for name, reason in reasons.items() if name not in needed}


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


def describe_reading(schema: HistorySchema, timeline: Timeline) -> list[str]:
    """How the rows became paid periods, and which did not."""
    billing = schema.billing
    period = f"per {schema.revenue_unit}" if schema.revenue_unit else "for each row's own period"
    details = {
        "id": ", which names a customer",
        "revenue": f", {period}{', in cents or other minor units' if billing.minor_units else ''}",
        "tenure": f", in {schema.tenure_unit}",
    }
    sentences = [f"It has the layout of {billing.system}."] if billing.system else []
    sentences.append(f"A customer leaves when {schema.describe_leaving()}.")
    sentences += describe_roles(schema, details)
    if billing.columns:
        terms = [f"{term} from {name!r}" for term, name in billing.columns.items()]
        sentences.append(f"It also reads {joined(terms)}.")
    for reason, rows in timeline.left_out.items():
        sentences.append(f"Left out {counted(rows, 'row')}, because {reason}.")
    return sentences


def _describe(schema: HistorySchema, history: History) -> list[str]:
    shape = schema.billing.shape.replace("-", " ")
    overview = (
        f"The table is read as a history of {shape} up to {schema.as_of}, to forecast who "
        f"leaves within a horizon of {months_text(schema.horizon)}."
    )
    choices = [overview, *describe_reading(schema, history.timeline)]
    for table in history.events:
        events = counted(int(table.daily["events"].sum()), "event")
        choices.append(
            f"Events: {table.schema.name!r} has {events}, with the customer in "
            f"{table.schema.id!r} and the date in {table.schema.date!r}."
        )
    if len(history.redrawn_exits):
        is_saved = history.redrawn_exits["saved"]
        choices.append(
            "To learn who leaves if left alone, the outcomes gain "
            f"{counted(int(is_saved.sum()), 'departure')} that the ledger's campaigns probably "
            f"prevented, and lose {(~is_saved).sum():,} that they probably caused or postponed."
        )
    return choices
