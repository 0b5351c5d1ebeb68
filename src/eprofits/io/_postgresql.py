"""PostgreSQL, which can forbid changes and hold a lock for us."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl

from eprofits.io._alchemy import General
from eprofits.io._sessions import PATIENCE, Name

_KEY = int.from_bytes(b"eprofits")  # of the advisory lock


class PostgreSQL(General):
    """With any driver."""

    def begin(self, write: bool) -> None:
        # A reader sees one moment. A writer is alone, and sees what the last one committed.
        level: Any = "READ COMMITTED" if write else "REPEATABLE READ"
        self._connection.execution_options(isolation_level=level, postgresql_readonly=not write)
        self._set(extra_float_digits=3, datestyle="ISO", lock_timeout=f"{PATIENCE}s")

    def lock(self) -> None:
        self._set(statement_timeout=0, idle_in_transaction_session_timeout=0)
        # The lock of a transaction, as that of a session would outlive us in a pool.
        self._connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_KEY})")

    def _set(self, **settings: Any) -> None:
        for name, value in settings.items():
            self._connection.exec_driver_sql(f"SET LOCAL {name} = '{value}'")


class Psycopg(PostgreSQL):
    """With psycopg 3, whose cursors on the server take only one statement."""

    @contextmanager
    def _unchanging(self, query: str) -> Iterator[None]:
        savepoint = self._connection.begin_nested()
        try:
            self._set(transaction_read_only="on")
            yield
        finally:
            savepoint.rollback()

    def _insert(self, name: Name, frame: pl.DataFrame) -> None:
        from psycopg import sql

        table = sql.Identifier(*filter(None, name))
        columns = sql.SQL(", ").join(map(sql.Identifier, frame.columns))
        statement = sql.SQL("COPY {} ({}) FROM STDIN").format(table, columns)
        driver: Any = self._connection.connection.driver_connection
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in frame.iter_rows():
                copy.write_row(row)
