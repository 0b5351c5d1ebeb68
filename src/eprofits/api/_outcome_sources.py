"""The outcomes that audit and learn are given, and the schema that reads them."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import polars as pl

from eprofits.data._export import Export
from eprofits.data._export_pair import EarlierExport
from eprofits.data._export_summary import ExportSummary
from eprofits.data._headers import looks_like_label, resolve_column, same_header
from eprofits.data._schema import ExportOptions, Schema
from eprofits.data._tenure import DAY_FIRST
from eprofits.data.history._departures import Departures
from eprofits.data.history._schema import HistorySchema
from eprofits.data.joins._joined_source import open_source
from eprofits.diagnostics import InputError
from eprofits.experiment._outcome_checks import check_outcomes
from eprofits.experiment._outcome_rows import OutcomeColumns, read_leaving_dates, read_rows
from eprofits.experiment._outcomes import OutcomeTable
from eprofits.io._dates import as_date
from eprofits.io._keyed_parts import KeyedParts, read_in_parts
from eprofits.io._source import Source
from eprofits.io._tables import RawTable
from eprofits.io._writers import unescape_ids
from eprofits.ledger._contact_list import ContactList
from eprofits.ledger._exports import recorded_exports
from eprofits.ledger._ledger import Ledger
from eprofits.ledger._list_guessing import guess_ids
from eprofits.run._stored_schema import read_history_schema
from eprofits.settings._commands import HistorySettings
from eprofits.settings._experiments import AuditSettings, LearnSettings
from eprofits.settings._groups import File
from eprofits.settings._option import field_values

_Settings: TypeAlias = AuditSettings | LearnSettings


def without_joins(given: Any, settings: File) -> Source:
    return Source(given, **field_values(settings, File))


def open_outcomes(given: Any, settings: _Settings) -> Source:
    """With the joined tables, unless they are meant for a table of customers and this is none.

    The dates or the label of such a table must not stand in for the outcomes' own.
    """
    joined = open_source(given, settings)
    has_features = isinstance(settings, LearnSettings) and settings.features is not None
    if not settings.join or not (settings.came_from_file("join") or has_features):
        return joined
    alone = without_joins(given, settings)
    header = Export(alone).header
    says_who_left = same_header(settings.label, header) or any(map(looks_like_label, header))
    if says_who_left or len(header) <= 2:
        return alone
    try:
        next(joined.batches())
    except InputError as error:
        if error.diagnostic.code != "no-join-key":
            raise
        return alone
    return joined


def names_currency(settings: _Settings) -> bool:
    """One in a settings file says nothing of what a ledger's campaigns were planned in."""
    return settings.currency is not None and not settings.came_from_file("currency")


def stated_day(settings: _Settings) -> datetime.date | None:
    """The day of the outcomes. One in a settings file is that of the table that trained the run."""
    if settings.as_of is None or settings.came_from_file("as_of"):
        return None
    day = as_date("as_of", settings.as_of, DAY_FIRST.get(settings.date_order))
    if day > datetime.date.today() + datetime.timedelta(1):  # it may be tomorrow elsewhere
        raise InputError(
            f"`as_of=` is {day}, which has not come yet, so no export can say who had left by "
            "then.",
            code="outcomes-from-the-future",
            hint="Give the day on which the outcomes were exported.",
        )
    return day


def outcomes_of_list(
    source: Source,
    contacts: ContactList,
    stored: Schema | None,
    settings: _Settings,
    day: datetime.date | None,
    earlier: Sequence[EarlierExport] = (),
) -> OutcomeTable:
    """``stored`` and ``earlier`` are of the run that made the list. ``day`` is the stated one."""

    def listed_ids(cells: RawTable | KeyedParts) -> pl.Series:
        return guess_ids(contacts, named=settings.id, outcome_columns=Export(cells).header)

    def header_of(ids: pl.Series) -> str:
        return str(unescape_ids(pl.Series([ids.name]))[0])

    cells = read_in_parts(
        source, lambda glance: _id_column(glance, header_of(listed_ids(glance)), settings)
    )
    ids = listed_ids(cells)
    history = stored if isinstance(stored, HistorySchema) else None
    table = _read_outcomes(cells, [header_of(ids)], history, settings, day)
    listed = contacts.rows.select("churn_probability", customer=ids)
    period = contacts.period(settings.date_order)
    last_day = None if period is None else period.end
    return check_outcomes(table, listed, lambda _: earlier, last_day)


def outcomes_of_ledger(given: Any, ledger: Ledger, settings: _Settings) -> OutcomeTable:
    """The table is read as the run of the latest campaign read its own."""
    list_id = None
    history = None
    if ledger.standing:
        latest = ledger.standing[-1]
        list_id = latest.id_column
        if latest.origin["recipe"]:
            history = read_history_schema(latest.origin["recipe"])
    choose_key = partial(_id_column, list_id=list_id, settings=settings)
    cells = read_in_parts(open_outcomes(given, settings), choose_key)
    list_ids = [campaign.id_column for campaign in ledger.standing]
    table = _read_outcomes(cells, list_ids, history, settings, stated_day(settings))
    listed = ledger.assignments(ledger.standing)
    last_day = max((campaign.ends for campaign in ledger.standing), default=None)
    table = check_outcomes(table, listed, partial(_latest_export, ledger), last_day)
    # Under another header, all the ids are needed to tell whether they match by chance.
    if isinstance(table.departures, Departures) and table.departures.ids.name == list_id:
        return replace(table, departures=table.departures.only_of(listed["customer"]))
    return table


def _latest_export(ledger: Ledger, export: ExportSummary) -> Sequence[EarlierExport]:
    """That of an audit too, so that a change which one accepted does not stop the next."""
    return recorded_exports(ledger, export)[:1]


def _read_outcomes(
    cells: RawTable | KeyedParts,
    list_ids: Sequence[str],
    stored: HistorySchema | None,
    settings: _Settings,
    day: datetime.date | None,
) -> OutcomeTable:
    """``list_ids`` are the headers of the lists' ids, of which the latest list's is the last."""
    list_id = list_ids[-1] if list_ids else None
    export = Export(cells)
    named = _named_columns(export, settings)
    columns = replace(
        OutcomeColumns.from_settings(settings),
        id=_named_id(export, list_id, settings),
        end=named.get("end"),
        list_ids=list_ids,
    )
    table = OutcomeTable(
        cells=cells,
        columns=columns,
        stated_day=day,
        date_order=settings.date_order,
        missing=settings.missing,
        accept_changes=settings.accept_changes,
    )
    id = _id_column(cells, list_id, settings)
    if id is None:
        return table  # whose matching names what it lacks

    export = Export(cells, id)
    options = replace(ExportOptions.from_settings(settings), id=id, as_of=day, snapshot=None)
    schema = None if stored is None else _stored_schema(stored, export, named, settings)
    if schema is not None:
        return replace(table, departures=schema.read_departures(export, options))
    schema = _propose_schema(cells, id, named, stored, settings)
    if schema is not None:
        departures = schema.read_departures(export, options)
        if not schema.billing.shape.is_charges:  # only a run knows the units of its amounts
            departures = replace(departures, has_revenue=False)
        return replace(table, departures=departures)
    dates = read_leaving_dates(read_rows(cells, columns), columns, id, day, settings.date_order)
    return replace(table, departures=dates)


def _id_column(
    cells: RawTable | KeyedParts, list_id: str | None, settings: _Settings
) -> str | None:
    named = _named_id(Export(cells), list_id, settings)
    return Export(cells, named).id_column(list_id)


def _named_columns(export: Export, settings: _Settings) -> dict[str, str]:
    """By role. A settings file describes the training table, whose columns this one may lack."""
    names = {
        "start": settings.start,
        "end": settings.end,
        "snapshot": settings.snapshot,
        "revenue": settings.revenue if isinstance(settings, AuditSettings) else None,
    }
    named = {}
    for role, name in names.items():
        if name and (export.has(name) or not settings.came_from_file(role)):
            named[role] = resolve_column(name, export.header)
    if isinstance(settings, LearnSettings):  # whose revenue may be a feature's instead
        revenue = getattr(settings.economics, "revenue", None)
        if revenue and export.has(revenue):
            named["revenue"] = resolve_column(revenue, export.header)
    return named


def _named_id(export: Export, list_id: str | None, settings: _Settings) -> str | None:
    """A run that was given both an id and a group has put one of them on its lists."""
    if settings.group is None:
        return settings.id
    if same_header(list_id, export.header):
        return list_id
    return settings.group if export.has(settings.group) else settings.id


def _stored_schema(
    stored: HistorySchema, export: Export, named: Mapping[str, str], settings: _Settings
) -> HistorySchema | None:
    """With the columns that the user names. None if the table is not of its kind."""
    if "snapshot" in named and "snapshot" not in stored.roles:
        return None
    if settings.label and not same_header(settings.label, [stored.roles.get("label", "")]):
        return None
    schema = replace(stored, roles=stored.roles | dict(named))
    return schema if schema.finds_dates_in(export) else None


def _propose_schema(
    cells: RawTable | KeyedParts,
    id: str,
    named: Mapping[str, str],
    stored: HistorySchema | None,
    settings: _Settings,
) -> HistorySchema | None:
    """As compare would. Under other headers, a customer may stay away as long."""
    # These bring scikit-learn with them, which the usual audit of a ledger is spared.
    from eprofits.data.infer._departures import propose_departure_schema
    from eprofits.economics._economics import Economics

    grace = settings.grace
    if grace is None and stored is not None:
        grace = stored.grace
    of_history = HistorySettings(
        id=id,
        start=named.get("start"),
        end=named.get("end"),
        snapshot=named.get("snapshot"),
        label=settings.label,
        churned=settings.churned,
        grace=grace,
        billing=None if settings.came_from_file("billing") else settings.billing,
        exchange_rates=None
        if settings.came_from_file("exchange_rates")
        else settings.exchange_rates,
        economics=Economics(revenue=named.get("revenue")),
    )
    first_part = cells.first if isinstance(cells, KeyedParts) else cells
    return propose_departure_schema(first_part, of_history)
