"""What is known of an export before anything is guessed: from its vendor, and from the user."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from eprofits._text import fold, words
from eprofits.data._headers import header_words, resolve_column, same_header
from eprofits.data.billing._billing import Shape
from eprofits.data.billing._statuses import Status
from eprofits.data.billing._table import NO_SYSTEM, BillingTable, vendor_tables
from eprofits.data.infer._term_headers import WRAPPER
from eprofits.diagnostics import unknown
from eprofits.settings._commands import HistorySettings

_FIRST_OF_LIST = r"(?<=.) data\b(?: 0\b)?| 0\b"

# Where several tables have one of these, the one beside the price is meant.
_OF_THE_PRICE = ("quantity", "currency", "interval", "interval_count")


@dataclass(frozen=True, kw_only=True)
class Layout:
    system: str | None
    shape: Shape | None
    # By role or term. None says that there is no such column, so that none is looked for.
    columns: Mapping[str, str | None]
    named: frozenset[str]  # those of them that the user gave
    statuses: Mapping[str, Status]
    minor_units: bool | None
    minor_units_named: bool
    decimals: Mapping[str, int]
    tables: Mapping[str, str]  # the one that each joined column came from

    @property
    def is_known(self) -> bool:
        """Whether anything says that this is a billing system's export."""
        return self.system is not None or self.shape is not None


def find_layout(
    frame: pl.DataFrame, settings: HistorySettings, joined: Mapping[str, Sequence[str]] = {}
) -> Layout:
    """``joined`` has the columns that each joined table gave."""
    tables = {name: table for table, names in joined.items() for name in names}
    users = BillingTable.from_entries(settings.billing or {})
    vendors = _vendor_table(frame.columns, users) or BillingTable()
    columns: dict[str, str | None] = {}
    for name, headers in vendors.headers.items():
        may_be_joined = name in ("revenue", *_OF_THE_PRICE)
        matches = _columns_for(headers, frame.columns, tables if may_be_joined else {})
        if name in _OF_THE_PRICE:
            price_table = tables.get(columns.get("revenue") or "")
            matches.sort(key=lambda column: tables.get(column) != price_table)
        filled = [column for column in matches if not frame[column].is_null().all()]
        if name == "end" and matches:  # where nobody has left yet, a request is still no end
            columns[name] = matches[0]
        elif matches or not headers:
            columns[name] = next(iter([*filled, *matches]), None)
    for name, headers in users.headers.items():
        present = [header for header in headers if same_header(header, frame.columns)]
        columns[name] = resolve_column([*present, *headers][0], frame.columns) if headers else None
    minor_units = vendors.minor_units if users.minor_units is None else users.minor_units
    return Layout(
        system=vendors.system,
        shape=users.shape or vendors.shape,
        columns=columns,
        named=frozenset(users.headers),
        statuses={**vendors.statuses, **users.statuses},
        minor_units=minor_units,
        minor_units_named=users.minor_units is not None,
        decimals={**vendors.decimals, **users.decimals},
        tables=tables,
    )


def _vendor_table(header: Sequence[str], users: BillingTable) -> BillingTable | None:
    tables = [table for table in vendor_tables() if users.shape in (None, table.shape)]
    if users.system is None:
        return next((table for table in tables if _is_layout(table, header)), None)
    if fold(users.system) == NO_SYSTEM:
        return None
    named = [table for table in tables if fold(table.system) == fold(users.system)]
    if not named:
        systems = dict.fromkeys(str(table.system) for table in tables)
        raise unknown("billing system", users.system, [*systems, NO_SYSTEM])
    return next((table for table in named if _is_layout(table, header)), named[0])


def _is_layout(table: BillingTable, header: Sequence[str]) -> bool:
    """Here a zone in brackets is part of the header, as it is what marks a dashboard's file."""
    spellings = [words(name) for name in header]
    fields = {*map(_unwrapped, spellings), *map(_field, spellings)}
    return any(
        {_unwrapped(words(name)) for name in signs} <= fields for signs in table.recognised_by
    )


def _unwrapped(spelt: str) -> str:
    return re.sub(f"^{WRAPPER}", "", spelt)


def _field(spelt: str) -> str:
    return re.sub(_FIRST_OF_LIST, "", _unwrapped(spelt))


def _columns_for(
    headers: Iterable[str], columns: Sequence[str], tables: Mapping[str, str]
) -> list[str]:
    """In the order of the headers. A column that is spelt just like one comes before the others.

    A joined column may have got the name of its table in front.
    """
    fields = {name: _field(header_words(name)) for name in columns}
    own_fields = {
        name: _field(header_words(name.removeprefix(f"{table}."))) for name, table in tables.items()
    }
    matches = []
    for header in map(header_words, headers):
        matches += [name for name in columns if header_words(name) == header]
        matches += [name for name in columns if fields[name] == _field(header)]
        matches += [name for name in columns if own_fields.get(name) == _field(header)]
    return list(dict.fromkeys(matches))
