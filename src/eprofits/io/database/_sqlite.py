"""SQLite, whose driver begins no transaction for a new table, and whose types are only hints."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from eprofits.io.database._session import BUSY, Name
from eprofits.io.database._sqlalchemy import SqlAlchemySession

_READS = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_DAY = r"^\d{4}-\d\d-\d\d$"
_CLOCK = r"^\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?$"


def engine_of(path: Path, write: bool) -> sa.Engine:
    # Not mode=ro, which cannot open a file whose last writer was killed.
    address = f"{path.as_uri()}?mode={'rwc' if write else 'rw'}"
    return sa.create_engine(
        "sqlite://",
        creator=lambda: sqlite3.connect(address, BUSY, uri=True),
        poolclass=sa.NullPool,
    )


class SQLite(SqlAlchemySession):
    ignores_case = True

    def begin(self, write: bool) -> None:
        self._connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")

    @contextmanager
    def _unchanging(self, query: str) -> Iterator[None]:
        def allowed(action: int, table: str | None, *_: Any) -> int:
            # SQLite asks to update its catalogue when it first meets a function such as json_each.
            reads = action in _READS or (action, table) == (sqlite3.SQLITE_UPDATE, "sqlite_master")
            return sqlite3.SQLITE_OK if reads else sqlite3.SQLITE_DENY

        driver: Any = self._connection.connection.driver_connection
        driver.set_authorizer(allowed)
        try:
            yield
        finally:
            driver.set_authorizer(None)

    def _restored(self, column: pl.Series, kind: Any) -> pl.Series:
        if kind not in (pl.Date, pl.Datetime) or column.dtype != pl.String:
            return super()._restored(column, kind)
        dated = column
        if column.str.contains(_DAY).all():
            dated = column.str.to_date("%F", strict=False)
        elif column.str.contains(_CLOCK).all():
            dated = column.str.replace("T", " ").str.to_datetime("%F %T%.f", strict=False)
        return dated if dated.null_count() == column.null_count() else column

    def _insert(self, name: Name, frame: pl.DataFrame) -> None:
        # Plain tuples go in several times faster than SQLAlchemy's rows.
        insert = str(self._table(name, frame.schema).insert().compile(self._connection))
        for part in frame.with_columns(pl.col(pl.Date, pl.Datetime).cast(pl.String)).iter_slices():
            self._connection.exec_driver_sql(insert, part.rows())
