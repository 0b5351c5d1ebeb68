"""The table that describes a billing system: a vendor's, or the one that a user gives."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any, Self

from eprofits._text import fold
from eprofits._validation import number, one_of, whole_number
from eprofits.data._labels import NO, YES
from eprofits.data.billing._amounts import currency_code
from eprofits.data.billing._billing import TERMS, Shape
from eprofits.data.billing._statuses import Status, spelling
from eprofits.diagnostics import InputError, unknown
from eprofits.settings._history import as_entries

ROLES = ("id", "start", "end", "revenue")  # which the flags of the same names outrank
_SETTINGS = ("system", "shape", "minor_units", "statuses.WORD", "decimals.CURRENCY")
NO_SYSTEM = "none"


@dataclass(frozen=True, kw_only=True)
class BillingTable:
    """What it leaves unsaid is found from the export."""

    system: str | None = None
    shape: Shape | None = None
    # For each role or term, its possible headers, best first. With none, there is no column.
    headers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    statuses: Mapping[str, Status] = field(default_factory=dict)
    minor_units: bool | None = None
    decimals: Mapping[str, int] = field(default_factory=dict)
    recognised_by: Sequence[Sequence[str]] = ()  # an export has all the headers of one of these

    @classmethod
    def from_entries(
        cls, entries: Mapping[str, Sequence[str]], recognised_by: Sequence[Sequence[str]] = ()
    ) -> Self:
        headers = {}
        statuses = {}
        decimals = {}
        settings = {}
        for key, values in entries.items():
            group, _, member = key.partition(".")
            first = values[0] if values else ""
            where = f"billing.{key}"
            if group == "statuses" and member:
                stated = one_of(where, spelling(first).replace(" ", "_"), list(map(str, Status)))
                statuses[spelling(member)] = Status(stated)
            elif group == "decimals" and member:
                count = int(first) if first.isdecimal() else first
                decimals[currency_code(member)] = whole_number(where, count, 0, 8)
            elif key in (*ROLES, *TERMS):
                headers[key] = [header for header in values if header] if first else []
            elif key in _SETTINGS:
                settings[key] = first
            else:
                raise unknown("key in `billing=`:", key, [*_SETTINGS, *ROLES, *TERMS])
        shape = settings.get("shape")
        return cls(
            system=settings.get("system"),
            shape=None if shape is None else Shape(one_of("shape", shape, list(map(str, Shape)))),
            headers=headers,
            statuses=statuses,
            minor_units=_as_switch(settings.get("minor_units")),
            decimals=decimals,
            recognised_by=recognised_by,
        )


def _as_switch(word: str | None) -> bool | None:
    if word is None:
        return None
    if fold(word) not in YES | NO:
        raise InputError(
            f"'minor_units' in `billing=` is true or false, not {word!r}.", code="not-a-switch"
        )
    return fold(word) in YES


def read_exchange_rates(entries: Mapping[str, Sequence[str]]) -> dict[str, float]:
    rates = {}
    for code, values in entries.items():
        try:
            rate = float(values[0])
        except ValueError:
            raise InputError(
                f"The exchange rate of {code!r} must be a number such as 1.08, not {values[0]!r}.",
                code="not-a-number",
            ) from None
        rates[currency_code(code)] = number("exchange_rates", rate, 1e-12, 1e12)
    return rates


@cache
def vendor_tables() -> list[BillingTable]:
    """In the order in which they are tried."""
    text = files(__package__).joinpath("vendors.toml").read_text(encoding="utf-8")
    layouts: list[dict[str, Any]] = tomllib.loads(text)["layouts"]
    tables = []
    for layout in layouts:
        recognised_by = layout.pop("recognised_by")
        tables.append(BillingTable.from_entries(as_entries("billing", layout), recognised_by))
    return tables
