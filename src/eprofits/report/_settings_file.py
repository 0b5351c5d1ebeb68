"""The settings file that ``check`` writes, with which other commands read a table the same way."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
import tomlkit
from tomlkit.items import Item

from eprofits import diagnostics
from eprofits.data._customers import LabelledCustomers
from eprofits.data._tenure import LEFT
from eprofits.data.billing._billing import Billing, Shape
from eprofits.data.billing._table import BillingTable
from eprofits.data.history._panel import Panel
from eprofits.data.history._schema import HistorySchema
from eprofits.data.infer._history import LoadedHistory
from eprofits.io._paths import is_path
from eprofits.io.database._sql_source import SqlSource
from eprofits.settings._commands import CheckSettings
from eprofits.settings._economics import Assumptions, Unstated
from eprofits.settings._option import options

# A query may hold a password, as one that reaches another server does.
MAY_HOLD_SECRET = re.compile(r"(?i)://|password|pwd|secret|token|credential|dblink")
_WHY_UNSAVED = "It is left out, as it may hold a secret or the settings that secure a connection."
_OTHER_TABLES = ("join", "events")  # the options that name them
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")


def settings_file(
    customers: LabelledCustomers | LoadedHistory,
    excluded: Mapping[str, str],
    settings: CheckSettings,
) -> str:
    """Return commented TOML. ``excluded`` has the reason for each column that is left out."""
    document = tomlkit.document()
    document.add(
        tomlkit.comment("Settings for eprofits. Pass this file with --config; a flag overrides it.")
    )

    _add_heading(document, "How the table is read")
    for name, setting in _reading_settings(customers, settings).items():
        if setting is not None:
            document.add(name, _item(setting))
    for name in _unsaved_options(settings):
        document.add(tomlkit.comment(f"Give --{name} with each command. {_WHY_UNSAVED}"))
    if customers.schema.needs_export_day:
        document.add("as_of", _item(customers.schema.as_of, "Change it with each export."))

    if isinstance(customers.schema, HistorySchema):
        _add_billing(document, customers.schema.billing, settings)

    _add_heading(
        document, "Columns to leave out, and columns to use although they look like leaks or ids"
    )
    document.add("drop", _item(settings.drop))
    document.add("keep", _item(settings.keep))
    for column, reason in excluded.items():
        note = f"{column!r} is left out: {reason}."
        document.add(tomlkit.comment(_CONTROL_CHARACTER.sub(" ", note)))

    _add_heading(document, "Economics. Put in your own figures: every profit depends on them.")
    for field, option in options(Assumptions):
        assumption = getattr(customers.economics, field.name)
        if isinstance(assumption, Unstated):
            document.add(tomlkit.comment(f"{field.name} = {assumption}  # {option.help}"))
        elif isinstance(assumption, str | int | float):
            document.add(field.name, _item(assumption, option.help))
    return document.as_string()


def _add_billing(document: tomlkit.TOMLDocument, billing: Billing, settings: CheckSettings) -> None:
    """The keys are dotted, so that a line which is added below them does not join their table."""
    stated = BillingTable.from_entries(settings.billing or {})
    lines: dict[tuple[str, ...], Any] = {}
    if billing.system or stated.system:
        lines["billing", "system"] = billing.system or stated.system
    if billing.shape not in (Shape.SUBSCRIPTIONS, Shape.SNAPSHOTS) or stated.shape:
        lines["billing", "shape"] = str(billing.shape)
    if billing.minor_units or stated.minor_units is not None:
        lines["billing", "minor_units"] = billing.minor_units
    lines |= {("billing", term): "" for term, headers in stated.headers.items() if not headers}
    lines |= {("billing", term): name for term, name in billing.columns.items()}
    lines |= {("billing", "statuses", word): str(to) for word, to in billing.statuses.items()}
    lines |= {("billing", "decimals", code): count for code, count in stated.decimals.items()}
    lines |= {("exchange_rates", code): rate for code, rate in billing.exchange_rates.items()}
    if lines:
        _add_heading(document, "What the billing system's columns and words mean")
    for parts, setting in lines.items():
        document.append(tomlkit.key(parts), setting)


def warn_of_unsaved_options(settings: CheckSettings) -> None:
    for name in _unsaved_options(settings):
        diagnostics.warn(
            "option-not-saved",
            f"The settings file does not hold `{name}=`. {_WHY_UNSAVED}",
            hint="Give it with each command.",
        )


def _unsaved_options(settings: CheckSettings) -> list[str]:
    """Those that could be written only with a secret, or without a part of their connection."""
    unsaved = []
    main = settings.customers
    if isinstance(main, SqlSource) and MAY_HOLD_SECRET.search(main.query or ""):
        unsaved.append("query")
    for name in _OTHER_TABLES:
        in_databases = [table for table in _sources(settings, name) if isinstance(table, SqlSource)]
        if any(_source_name(source, main) is None for source in in_databases):
            unsaved.append(name)
    return unsaved


def _add_heading(document: tomlkit.TOMLDocument, heading: str) -> None:
    document.add(tomlkit.nl())
    document.add(tomlkit.comment(heading))


def _item(setting: Any, comment: str = "") -> Item:
    toml_item: Item = tomlkit.item(_plain(setting))
    if comment:
        toml_item.comment(comment)
        toml_item.trivia.comment_ws = "  "
    return toml_item


def _plain(setting: Any) -> Any:
    """Whatever is no text, number or list, such as a date, is written as it would be typed."""
    if isinstance(setting, list | tuple):
        return [_plain(part) for part in setting]
    if isinstance(setting, str | int | float):
        return setting
    return str(setting)


def _reading_settings(
    customers: LabelledCustomers | LoadedHistory, settings: CheckSettings
) -> dict[str, Any]:
    """The settings that say how the table is read, with None for those that are not needed."""
    if isinstance(customers, Panel | LoadedHistory):
        reading = _history_settings(customers.schema)
    else:
        reading = _labelled_table_settings(customers)
    reading.setdefault("churned", settings.churned)
    for name in _OTHER_TABLES:
        reading[name] = _table_names(settings, name) or None
    reading["join_on"] = settings.join_on or None
    if isinstance(settings.customers, SqlSource):
        reading["table"] = settings.customers.table
        reading["query"] = settings.customers.query
    for name in _unsaved_options(settings):
        del reading[name]
    reading["date_order"] = customers.schema.date_order
    reading["window"] = settings.window
    reading["decimal"] = settings.decimal
    reading["sheet"] = settings.sheet
    if settings.encoding != "utf-8":
        reading["encoding"] = settings.encoding
    return reading


def _history_settings(schema: HistorySchema) -> dict[str, Any]:
    return {
        **schema.roles,
        "horizon": schema.horizon,
        "grace": schema.grace,
        "tenure_unit": schema.tenure_unit,
        "revenue_unit": schema.revenue_unit,
    }


def _labelled_table_settings(customers: LabelledCustomers) -> dict[str, Any]:
    roles = dict(customers.roles)
    label = roles.pop("label")
    reading: dict[str, Any] = {}
    if label != LEFT:  # which is no column of the user's, but was worked out from the dates
        churners_labels = customers.frame[label].filter(customers.y).unique().sort()
        reading["label"] = label
        reading["churned"] = churners_labels.cast(pl.String).to_list()
    reading.update(roles)
    if "start" in roles:
        del reading["tenure"]  # it is counted from that date
    elif "tenure" in roles:
        reading["tenure_unit"] = customers.economics.tenure_unit
    if "revenue" in roles:
        reading["revenue_unit"] = customers.economics.revenue_unit
    return reading


def _sources(settings: CheckSettings, option: str) -> Sequence[Any]:
    given = getattr(settings, option)
    return given if isinstance(given, list | tuple) else [given]


def _table_names(settings: CheckSettings, option: str) -> list[str]:
    names = [_source_name(source, settings.customers) for source in _sources(settings, option)]
    return [name for name in names if name]


def _source_name(source: Any, main: Any) -> str | None:
    """How a settings file names a source. A frame has no name."""
    if not isinstance(source, SqlSource):
        return os.fspath(source) if is_path(source) else None
    if isinstance(main, SqlSource) and main.database == source.database:
        return source.table
    if source.database.address is None:
        return None
    return "#".join(filter(None, [source.database.address, source.table]))
