"""MySQL and MariaDB, which commit a transaction at any statement that makes or alters a table.

So those statements run on a second connection, and the rows still arrive together or not at all.
A table that was made for a transaction is dropped if that fails, and stays empty after a kill.
"""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import polars as pl
import sqlalchemy as sa

from eprofits.diagnostics import InputError
from eprofits.io.database._transaction import BUSY_SECONDS, TableName, Transaction

_BIT = 16  # the protocol's number for that type
_IDLE_SECONDS = 24 * 3600  # a server that closed an idle connection sooner would free its lock


class MySQLTransaction(Transaction):
    def __init__(self, database_name: str, connection: sa.Connection, write: bool) -> None:
        super().__init__(database_name, connection, write)
        self._new_tables: list[TableName] = []

    def begin(self) -> None:
        # A reader sees one moment. A writer is alone, and sees the tables that it has made aside.
        _set_up(self.connection, "READ COMMITTED" if self.write else "REPEATABLE READ")
        run = self.connection.exec_driver_sql
        self.ignores_case = bool(run("SELECT @@lower_case_table_names").scalar_one())
        run("START TRANSACTION" if self.write else "START TRANSACTION READ ONLY")

    def commit(self) -> None:
        self._new_tables.clear()  # first, as a commit that reports failure may have happened
        super().commit()

    def close(self) -> None:
        super().close()
        for name in self._new_tables:
            with suppress(sa.exc.DBAPIError), self._aside() as connection:
                self._table(name).drop(connection)

    def lock(self, seconds: float) -> None:
        # The whole server shares the names of locks, which have at most 64 characters.
        database = self.connection.exec_driver_sql("SELECT DATABASE()").scalar_one()
        name = f"eprofits {hashlib.sha256(str(database).encode()).hexdigest()[:32]}"
        if not self.connection.scalar(sa.select(sa.func.get_lock(name, seconds))):
            raise TimeoutError("the database is locked by another eprofits command")

    def widen(self, table: str, dtypes: Mapping[str, pl.DataType]) -> None:
        with self._explaining_errors():
            name = self._require(table)
            declared = self._declared_types(name)
            changes = ["ENGINE = InnoDB"]
            for column, dtype in dtypes.items():
                if column in declared and dtype in (pl.String, pl.Binary):
                    changes.append(f"MODIFY {self._definition(column, dtype)}")
            self._alter(name, ", ".join(changes))

    @contextmanager
    def _aside(self) -> Iterator[sa.Connection]:
        with self.connection.engine.connect() as connection:
            _set_up(connection, "AUTOCOMMIT")
            yield connection

    def _create(self, name: TableName, dtypes: pl.Schema) -> None:
        table = self._table(name, dtypes)
        table.dialect_options[self.connection.dialect.name]["engine"] = "InnoDB"
        with self._aside() as connection:
            table.create(connection)
        self._new_tables.append(name)

    def _require_writable(self, name: TableName) -> None:
        super()._require_writable(name)
        query = sa.text(
            "SELECT engine FROM information_schema.tables JOIN information_schema.engines "
            "USING (engine) WHERE transactions <> 'YES' "
            "AND table_schema = coalesce(:schema, DATABASE()) AND table_name = :table"
        )
        engine = self.connection.scalar(query, {"schema": name.schema, "table": name.table})
        if engine:
            raise InputError(
                f"The table {name.table!r} in {self.database_name!r} is stored by {engine}, which "
                "cannot take back a write that fails.",
                code="table-without-transactions",
                hint=f"Convert it with: ALTER TABLE {name.table} ENGINE = InnoDB",
            )

    def _frames(self, result: sa.CursorResult[Any], cells: int | None) -> Iterator[pl.DataFrame]:
        """A BIT, in which many programs keep true and false, comes as bytes."""
        bits = [column[0] for column in result.cursor.description if column[1] == _BIT]
        as_integers = pl.col(bits).bin.encode("hex").str.to_integer(base=16, dtype=pl.UInt64)
        for frame in super()._frames(result, cells):
            yield frame.cast(dict.fromkeys(bits, pl.Binary)).with_columns(as_integers)


def _set_up(connection: sa.Connection, isolation_level: Any) -> None:
    """No result may depend on how the server is set up, and no value may be cut to fit."""
    connection.execution_options(isolation_level=isolation_level)
    connection.detach()  # so that neither these settings nor a lock outlive us in a caller's pool
    connection.exec_driver_sql(
        "SET SESSION time_zone = '+00:00', sql_select_limit = 18446744073709551615, "
        "sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES'), "
        f"sql_safe_updates = 0, lock_wait_timeout = {BUSY_SECONDS}, wait_timeout = {_IDLE_SECONDS}"
    )
