"""The options of a dated history."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from eprofits.diagnostics import InputError
from eprofits.settings._checks import above, whole
from eprofits.settings._option import FromFile, HelpSection, Reads, Settings, option


def as_entries(name: str, setting: Any) -> dict[str, tuple[str, ...]]:
    """A table as its keys and their values, from a dict or from words such as 'quantity=seats'.

    The keys of a table within it come after that table's name and a dot.
    """
    if not isinstance(setting, Mapping):
        return _entries_of_words(name, [setting] if isinstance(setting, str) else setting)
    entries: dict[str, tuple[str, ...]] = {}
    for key, entry in setting.items():
        if isinstance(entry, Mapping):
            inner = as_entries(name, entry)
            entries |= {f"{key}.{member}": values for member, values in inner.items()}
        else:
            values = entry if isinstance(entry, list | tuple) else [entry]
            entries[str(key)] = tuple("" if value is None else str(value) for value in values)
    return entries


def _entries_of_words(name: str, written: Any) -> dict[str, tuple[str, ...]]:
    entries: dict[str, tuple[str, ...]] = {}
    for word in written if isinstance(written, list | tuple) else [written]:
        key, equals, value = str(word).partition("=")
        if not equals:
            raise InputError(
                f"`{name}=` takes a key, an equals sign and a value, not {word!r}.",
                code="not-an-entry",
            )
        entries[key.strip()] = (*entries.get(key.strip(), ()), value.strip())
    return entries


class BillingOptions(Settings):
    """What a billing export's columns and words mean, where they do not tell."""

    billing: Any = option(
        default=None,
        section=HelpSection.HISTORY,
        metavar="KEY=VALUE",
        help="A line of the table that describes your billing system, such as shape=invoices, "
        "quantity=seats, minor_units=true or statuses.frozen=paused.",
        python_help="Pass a dict.",
        check=as_entries,
        flag_type=list[str],
        from_file=FromFile.ADDED,
        stored=False,
    )
    exchange_rates: Any = option(
        default=None,
        section=HelpSection.HISTORY,
        metavar="CODE=RATE",
        help="What 1 of a currency in the export is worth in yours, such as EUR=1.08. Give one for "
        "each currency, with 1 for your own.",
        python_help="Pass a dict.",
        check=as_entries,
        flag_type=list[str],
        from_file=FromFile.ADDED,
        stored=False,
    )


class TimelineOptions(BillingOptions):
    """How a history's dates say who was a customer when."""

    snapshot: str | None = option(
        default=None,
        section=HelpSection.HISTORY,
        metavar="COL",
        help="The date of each row, where a customer has a row for every month.",
    )
    grace: int | None = option(
        default=None,
        section=HelpSection.HISTORY,
        metavar="DAYS",
        help="The longest break in days that does not count as leaving. If unset, subscriptions "
        "may have no break, and a monthly table may skip one month.",
        check=whole(0, 3660),
    )


class RecordOptions(TimelineOptions):
    """How a history's dated records are read."""

    events: Any = option(
        default=None,
        section=HelpSection.HISTORY,
        metavar="FILE",
        help="A table of dated events, such as logins or tickets, with the customer's id.",
        python_help="Also a frame, a list of tables, or a dict from a name to a table.",
        flag_type=list[Path],
        reads=Reads.TABLES,
        stored=False,
    )


class Histories(RecordOptions):
    """A history's records, and the period to learn from them."""

    horizon: float | None = option(
        default=None,
        section=HelpSection.HISTORY,
        metavar="MONTHS",
        help="Learn from the dates who leaves within so many months. If unset, 3 for a file with "
        "dates and no label.",
        check=above(0, at_most=1200, why="such as 3 for a quarter"),
    )
