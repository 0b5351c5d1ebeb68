"""SQLite, which can forbid changes, and whose declared types are only hints."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

import polars as pl
import sqlalchemy as sa

from eprofits.io.database._transaction import BUSY_SECONDS, TableName, Transaction

_READING_ACTIONS = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_DATE = r"^\d{4}-\d\d-\d\d$"
_TIMESTAMP = r"^\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?$"


def file_engine(path: Path, write: bool) -> sa.Engine:
    # A reader does not use mode=ro, which cannot open a file whose last writer was killed.
    mode = "rwc" if write else "rw"

    def connect() -> sqlite3.Connection:
        return sqlite3.connect(f"{file_uri(path)}?mode={mode}", timeout=BUSY_SECONDS, uri=True)

    return sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool)


def file_uri(path: PurePath) -> str:
    """SQLite refuses a URI with a host, so the server of a Windows share stays in the path."""
    rooted = path.as_posix()
    if not rooted.startswith("/"):  # it starts with a drive
        rooted = f"/{rooted}"
    return f"file://{quote(os.fsencode(rooted), safe='/:')}"


class SQLiteTransaction(Transaction):
    ignores_case = True

    def begin(self) -> None:
        # The driver by itself begins no transaction to read, nor to create a table.
        self.connection.exec_driver_sql("BEGIN IMMEDIATE" if self.write else "BEGIN")

    @contextmanager
    def _forbidding_changes(self, query: str) -> Iterator[None]:
        driver: Any = self.connection.connection.driver_connection
        driver.set_authorizer(_authorise_reads)
        try:
            yield
        finally:
            driver.set_authorizer(None)

    def _restore_type(self, column: pl.Series, declared: Any) -> pl.Series:
        if declared in (pl.Date, pl.Datetime) and column.dtype == pl.String:
            return _dates_if_all_are(column)
        return super()._restore_type(column, declared)

    def _insert(self, name: TableName, rows: pl.DataFrame) -> None:
        # Plain tuples go in several times faster than SQLAlchemy's rows.
        insert = str(self._table(name, rows.schema).insert().compile(self.connection))
        rows = rows.with_columns(pl.col(pl.Date, pl.Datetime).cast(pl.String))
        for batch in rows.iter_slices():
            self.connection.exec_driver_sql(insert, batch.rows())


def _authorise_reads(action: int, table: str | None, *_: Any) -> int:
    if action in _READING_ACTIONS:
        return sqlite3.SQLITE_OK
    # SQLite asks to update its catalogue when it first meets a function such as json_each.
    if action == sqlite3.SQLITE_UPDATE and table == "sqlite_master":
        return sqlite3.SQLITE_OK
    return sqlite3.SQLITE_DENY


def _dates_if_all_are(text: pl.Series) -> pl.Series:
    if text.str.contains(_DATE).all():
        dates = text.str.to_date("%F", strict=False)
    elif text.str.contains(_TIMESTAMP).all():
        dates = text.str.replace("T", " ").str.to_datetime("%F %T%.f", strict=False)
    else:
        return text
    return dates if dates.null_count() == text.null_count() else text
