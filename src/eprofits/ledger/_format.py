"""How a ledger is stored: its tables, their version, and the migrations from older versions.

Rows are only ever added, by a migration too. A reader applies the migrations in memory, and a
writer stores them. No other module knows of an old version.

To change the format, edit ``TABLES`` and add a ``Migration`` to ``MIGRATIONS``.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from eprofits._cached import command_cache
from eprofits.diagnostics import InputError
from eprofits.io.database._database import Database

if TYPE_CHECKING:
    from eprofits.io.database._transaction import Transaction

PREFIX = "eprofits_"  # of each table's name

# Campaigns and events share one count, "entry", which gives their order.
TABLES: dict[str, dict[str, Any]] = {
    "ledger": {"format_version": pl.Int64},  # the highest is the present one
    "campaigns": {
        "entry": pl.Int64,
        "campaign": pl.Int64,
        "date": pl.Date,
        "ends": pl.Date,
        "horizon": pl.Float64,
        "recorded_at": pl.String,
        "run": pl.String,
        "id_column": pl.String,
        "settings": pl.String,  # JSON
        "forecast": pl.String,  # JSON
        "origin": pl.String,  # JSON
    },
    "assignments": {
        "campaign": pl.Int64,
        "place": pl.Int64,  # on the list, from 0
        "customer": pl.String,
        "offer": pl.String,
        "stratum": pl.String,
        "control": pl.Boolean,
        "churn_probability": pl.Float64,
        "clv": pl.Float64,
        "cost": pl.Float64,
        "expected_gain": pl.Float64,
        "contact_cost": pl.Float64,
        "accept_rate": pl.Float64,
        "assignment_probability": pl.Float64,
    },
    "inputs": {"campaign": pl.Int64, "parquet": pl.Binary, "part": pl.Int64},  # parts of one file
    "events": {
        "entry": pl.Int64,
        "campaign": pl.Int64,
        "kind": pl.String,
        "as_of": pl.Date,
        "missing": pl.String,
        "recorded_at": pl.String,
        "findings": pl.String,  # JSON, of a follow-up
    },
    "outcomes": {
        "entry": pl.Int64,  # of the audit's event
        "campaign": pl.Int64,
        "place": pl.Int64,
        "churned": pl.Boolean,
        "reached": pl.Boolean,
        "accepted": pl.Boolean,
        "actual_cost": pl.Float64,
    },
    # The export that a campaign was planned from, or that an audit's event read.
    "exports": {"entry": pl.Int64, "summary": pl.String},  # JSON
}


@dataclass(frozen=True)
class Migration:
    """What one version adds to a ledger of the version before."""

    version: int
    # From the stored campaigns and events, the events to add.
    new_events: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame] | None = None
    # By table, the columns that are empty in older rows.
    new_columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    new_tables: Sequence[str] = ()


def _settle_deliveries(campaigns: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Give each campaign of version 1 the event that says whether its list was delivered.

    Version 1 stored the temporary path at which the list "waited". A list that is still there was
    never moved into place. The event shares its campaign's entry, as it was so from the start.
    """
    abandoned = events.filter(kind="abandoned")
    unsettled = campaigns.join(abandoned, on="campaign", how="anti", maintain_order="left")
    kinds = []
    for origin in unsettled["origin"]:
        kinds.append("abandoned" if _still_waits(json.loads(origin)) else "delivered")
    return unsettled.select("entry", "campaign", "recorded_at", pl.Series("kind", kinds, pl.String))


def _still_waits(origin: Mapping[str, Any]) -> bool:
    with suppress(OSError):
        return bool(origin.get("waited")) and Path(origin["waited"]).exists()
    return False


MIGRATIONS = [
    Migration(
        version=2,
        new_events=_settle_deliveries,
        new_columns={"inputs": ["part"], "events": ["findings"]},
        new_tables=["exports"],
    ),
]


def format_version() -> int:
    return MIGRATIONS[-1].version


@dataclass(frozen=True)
class LedgerTables:
    """A ledger's tables in the present format, whichever version is stored."""

    database: Database
    stored_version: int
    campaigns: pl.DataFrame
    events: pl.DataFrame
    unstored_events: pl.DataFrame  # those of the events that only a migration gave

    @classmethod
    def empty(cls, database: Database) -> Self:
        return cls(
            database=database,
            stored_version=format_version(),
            campaigns=_no_rows("campaigns"),
            events=_no_rows("events"),
            unstored_events=_no_rows("events"),
        )

    @classmethod
    def load(cls, database: Database) -> Self | None:
        """Read the campaigns and events at one moment. None if the database holds no ledger."""
        with database.reading() as transaction:
            if f"{PREFIX}ledger" not in transaction.tables():
                return None
            version = _stored_version(transaction)
            campaigns = _read(transaction, version, "campaigns").sort("entry")
            events = _read(transaction, version, "events").sort("entry")
        stored_count = len(events)
        for migration in _migrations_after(version):
            if migration.new_events is not None:
                try:
                    new_events = migration.new_events(campaigns, events)
                except (TypeError, ValueError) as error:
                    raise unreadable_settings(str(database)) from error
                events = pl.concat([events, _as_stored("events", new_events)])
        return cls(
            database=database,
            stored_version=version,
            campaigns=campaigns,
            events=events.sort("entry", maintain_order=True),
            unstored_events=events[stored_count:],
        )

    def upgrade(self) -> None:
        """Store the migrations in one transaction. It must have been loaded under the lock."""
        migrations = _migrations_after(self.stored_version)
        if not migrations:
            return
        with self.database.writing() as transaction:
            for table, dtypes in TABLES.items():
                if transaction.has(PREFIX + table):  # version 1 made narrow ones in MySQL
                    transaction.widen(PREFIX + table, pl.Schema(dtypes))
            for migration in migrations:
                for table in migration.new_tables:
                    transaction.append(PREFIX + table, _no_rows(table))
                for table, columns in migration.new_columns.items():
                    for column in columns:
                        transaction.add_column(PREFIX + table, column, TABLES[table][column]())
            self.append(events=self.unstored_events, ledger=_version_row())

    def read(self, table: str, **where: list[int]) -> pl.DataFrame:
        """The rows in which each column that is named has one of its values."""
        if not all(where.values()):
            return _no_rows(table)
        with self.database.reading() as transaction:
            return _read(transaction, self.stored_version, table, where)

    def read_once(self, table: str, column: str, values: Sequence[int]) -> pl.DataFrame:
        """The customers of each of these campaigns or entries in turn, by place.

        Those never change, so a command fetches them only once.
        """
        known = command_cache((self.database, table))
        missing = [value for value in values if value not in known]
        rows = self.read(table, **{column: missing}).sort("place")
        for (value,), part in rows.partition_by(column, as_dict=True).items():
            known[value] = part
        return pl.concat([rows.clear(), *(known[value] for value in values if value in known)])

    def copy_to(self, database: Database) -> None:
        """Store the ledger as it was loaded, in the present format, in a database that has none."""
        if self.campaigns.is_empty():
            return
        rows_by_table = {"campaigns": self.campaigns, "events": self.events}
        with self.database.reading() as transaction:
            for table in TABLES.keys() - {"ledger", *rows_by_table}:
                rows_by_table[table] = _read(transaction, self.stored_version, table)
        self.empty(database).append(**rows_by_table)

    def append(self, **rows_by_table: pl.DataFrame) -> None:
        """Add the rows in one transaction, which creates the ledger if there is none."""
        with self.database.writing() as transaction:
            if f"{PREFIX}ledger" not in transaction.tables():
                # The version's table comes last, since MySQL keeps those that a killed writer made.
                empty_tables = {table: _no_rows(table) for table in TABLES if table != "ledger"}
                rows_by_table = empty_tables | rows_by_table | {"ledger": _version_row()}
            for table, rows in rows_by_table.items():
                transaction.append(PREFIX + table, _as_stored(table, rows))


def damaged(name: str, cause: str) -> InputError:
    return InputError(
        f"The ledger {name!r} is damaged or was edited: {cause}.",
        code="damaged-ledger",
        hint="Restore it from a backup.",
    )


def unreadable_settings(name: str) -> InputError:
    return damaged(name, "a campaign's settings cannot be read")


def _migrations_after(version: int) -> list[Migration]:
    return [migration for migration in MIGRATIONS if migration.version > version]


def _stored_version(transaction: "Transaction") -> int:
    versions = _read(transaction, format_version(), "ledger")["format_version"].drop_nulls()
    version: int = max(versions, default=1)
    if version > format_version():
        raise InputError(
            f"The ledger {transaction.database_name!r} has format version {version}, and this "
            f"eprofits reads up to {format_version()}.",
            code="newer-ledger",
            hint="Upgrade eprofits.",
        )
    return version


def _read(
    transaction: "Transaction", version: int, table: str, where: Mapping[str, list[int]] = {}
) -> pl.DataFrame:
    if any(table in migration.new_tables for migration in _migrations_after(version)):
        return _no_rows(table)
    rows = transaction.read(PREFIX + table, where)
    for migration in _migrations_after(version):
        rows = _with_empty_columns(rows, migration.new_columns.get(table, ()))
    try:
        return _cast(table, rows)
    except pl.exceptions.PolarsError as error:
        cause = f"its table {PREFIX + table!r} has other columns"
        raise damaged(transaction.database_name, cause) from error


def _as_stored(table: str, rows: pl.DataFrame) -> pl.DataFrame:
    return _cast(table, _with_empty_columns(rows, list(TABLES[table])))


def _with_empty_columns(rows: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    return rows.with_columns(pl.lit(None).alias(name) for name in names if name not in rows.columns)


def _cast(table: str, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(pl.col(name).cast(dtype) for name, dtype in TABLES[table].items())


def _no_rows(table: str) -> pl.DataFrame:
    return pl.DataFrame(schema=TABLES[table])


def _version_row() -> pl.DataFrame:
    return pl.DataFrame({"format_version": [format_version()]})
