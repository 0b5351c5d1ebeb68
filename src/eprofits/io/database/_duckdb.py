"""DuckDB as a SQLAlchemy engine, whose rows move as Arrow.

SQLAlchemy has no dialect for DuckDB, and those of third parties lag behind: duckdb-engine 0.17
cannot list columns under SQLAlchemy 2.1, and duckdb-sqlalchemy 1.5 holds DuckDB below version 2.
The little of a dialect that a transaction needs is here.
"""

import re
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import sqlalchemy as sa
from sqlalchemy.engine.default import DefaultDialect

from eprofits.diagnostics import InputError
from eprofits.io._timestamps import with_plain_times_in_duckdb
from eprofits.io.database._driver_values import require_distinct_names
from eprofits.io.database._errors import query_not_read_only
from eprofits.io.database._transaction import (
    BUSY_SECONDS,
    TableName,
    Transaction,
    refuse_words_that_write,
)

# DuckDB has one class for all trouble with files, so only its words tell that one is locked.
_LOCKED = re.compile(r"IO Error: (Could not set lock|.*another process)", re.DOTALL)
# By its version, what it raises for a file that this process has open in another way.
_OPEN_HERE = ("ConnectionException", "BinderException", "ResourceInUseException")
_OUR_CONNECTIONS = Counter[Path]()
_CONNECTING = threading.RLock()  # which the garbage collector may need, to close a reader
_USUAL_SCHEMA = "main"


class DuckDBTransaction(Transaction):
    ignores_case = True

    @property
    def _client(self) -> Any:
        return self.connection.connection.client

    def begin(self) -> None:
        # No result may depend on this computer's zone, nor on the names of our own variables.
        self.connection.exec_driver_sql("SET SESSION TimeZone = 'UTC'")
        self.connection.exec_driver_sql("SET SESSION python_enable_replacements = false")
        self.connection.exec_driver_sql("SET SESSION enable_progress_bar = false")
        self.connection.exec_driver_sql("BEGIN" if self.write else "BEGIN TRANSACTION READ ONLY")

    def _schema(self, name: TableName) -> str:
        # With the catalogue, as a schema may have the name of the file.
        catalogue = self.connection.exec_driver_sql("SELECT current_database()").scalar_one()
        quote = self.connection.dialect.identifier_preparer.quote_identifier
        schema = name.schema or _USUAL_SCHEMA
        return sa.quoted_name(f"{quote(catalogue)}.{quote(schema)}", quote=False)

    def _fetch_select(
        self, name: TableName, select: sa.Select[Any], cells: int | None
    ) -> Iterator[pl.DataFrame]:
        compiled = select.compile(self.connection, compile_kwargs={"render_postcompile": True})
        by_name = compiled.params
        parameters = [by_name[parameter] for parameter in compiled.positiontup or ()]
        return self._fetch_arrow(str(compiled), cells, parameters)

    def _fetch_query(self, query: str, cells: int | None) -> Iterator[pl.DataFrame]:
        statements = self._client.extract_statements(query)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise query_not_read_only()
        if self.write:  # or else the transaction is read-only
            refuse_words_that_write(query)
        try:
            yield from self._fetch_arrow(query, cells)
        except duckdb.InvalidInputException:  # for a write to a read-only file, among other things
            refuse_words_that_write(query)
            raise

    def _fetch_arrow(
        self, query: str, cells: int | None, parameters: Sequence[Any] = ()
    ) -> Iterator[pl.DataFrame]:
        relation = self._client.sql(query, params=parameters or None)
        names = relation.columns
        require_distinct_names(names)
        relation = with_plain_times_in_duckdb(relation)
        # The method was renamed in DuckDB 1.5.
        to_arrow = getattr(relation, "to_arrow_reader", None) or relation.fetch_arrow_reader
        if not cells:
            yield _from_arrow(to_arrow().read_all())
            return
        reader = to_arrow(max(cells // len(names), 1))
        is_empty = True
        for batch in reader:
            is_empty = False
            yield _from_arrow(batch)
        if is_empty:
            yield _from_arrow(reader.schema.empty_table())

    def _create(self, name: TableName, dtypes: pl.Schema) -> None:
        self._load(f"CREATE TABLE {self._full_name(name)} AS", pl.DataFrame(schema=dtypes))

    def _insert(self, name: TableName, rows: pl.DataFrame) -> None:
        self._load(f"INSERT INTO {self._full_name(name)} BY NAME", rows)

    def _load(self, statement: str, rows: pl.DataFrame) -> None:
        """Run a statement that ends in a SELECT of these rows."""
        self._client.register("_eprofits_rows", rows.to_arrow())
        self._client.execute(f"{statement} SELECT * FROM _eprofits_rows")
        self._client.unregister("_eprofits_rows")


def _from_arrow(batch: Any) -> pl.DataFrame:
    columns = {}
    for name, values in zip(batch.schema.names, batch.columns, strict=True):
        if "interval" in str(values.type):  # which Polars cannot take, and no table keeps
            columns[name] = pl.repeat(None, len(values), dtype=pl.Duration, eager=True)
        else:
            columns[name] = pl.Series(values)
    return pl.DataFrame(columns)


def file_engine(path: Path, write: bool) -> sa.Engine:
    pool = sa.NullPool(lambda: _open(path, write))  # type: ignore[arg-type]
    return sa.Engine(pool, _Dialect(dbapi=duckdb), sa.make_url("duckdb://"))


def _open(path: Path, write: bool) -> "_Connection":
    """A file has one writer or any number of readers, and DuckDB itself waits for neither."""
    if path.exists() and path.stat().st_size == 0:  # which DuckDB refuses
        if not write:
            return _Connection(duckdb.connect(), path)
        path.unlink()
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection = _join_or_connect(path, write)
        except duckdb.IOException as error:
            if not _LOCKED.match(str(error)):
                raise
            connection = None
        if connection is not None:
            return connection
        if time.monotonic() > deadline:
            raise TimeoutError(f"it was still in use after {BUSY_SECONDS} seconds")
        time.sleep(0.05)


def _join_or_connect(path: Path, write: bool) -> "_Connection | None":
    """All of a process's connections must be alike. None if one of ours is in the way."""
    with _CONNECTING:
        # A reader can also share a connection that may write.
        for read_only in [False] if write else [True, False]:
            try:
                return _Connection(duckdb.connect(path, read_only=read_only), path)
            except duckdb.Error as error:
                if type(error).__name__ not in _OPEN_HERE:
                    raise
        if _OUR_CONNECTIONS[path]:
            return None
    raise InputError(
        f"This Python process has {str(path)!r} open in a way that cannot be shared: read-only, "
        "with settings of its own, or attached to another database.",
        code="database-open-here",
        hint="Close that connection first, or open it with a plain duckdb.connect(path).",
    )


class _Connection:
    """DuckDB's client as a DB-API connection. Its own cursors do not share its transaction."""

    def __init__(self, client: Any, path: Path) -> None:
        self.client = client
        self._path = path
        _OUR_CONNECTIONS[path] += 1

    def cursor(self) -> "_Cursor":
        return _Cursor(self.client)

    def commit(self) -> None:
        self.client.commit()

    def rollback(self) -> None:
        """Leave it to ``close``, which always follows: DuckDB refuses a needless rollback."""

    def close(self) -> None:
        with _CONNECTING:
            _OUR_CONNECTIONS[self._path] -= 1
            self.client.close()


class _Cursor:
    def __init__(self, client: Any) -> None:
        self.client = client

    def __getattr__(self, name: str) -> Any:
        return getattr(self.client, name)

    @property
    def description(self) -> list[tuple[str, None]]:
        # Without the types, which SQLAlchemy would hash and some releases of DuckDB cannot.
        return [(column[0], None) for column in self.client.description or ()]

    def close(self) -> None:
        """Leave the connection open."""


class _Dialect(DefaultDialect):
    """Standard SQL, and the names of schemas, tables and columns."""

    name = "duckdb"
    supports_native_boolean = True
    supports_statement_cache = False

    def get_schema_names(self, connection: sa.Connection, **_: Any) -> list[str]:
        query = "SELECT schema_name FROM information_schema.schemata"
        result = connection.exec_driver_sql(f"{query} WHERE catalog_name = current_database()")
        return list(result.scalars())

    def get_table_names(
        self, connection: sa.Connection, schema: str | None = None, **_: Any
    ) -> list[str]:
        return _names_of_tables(connection, schema, "BASE TABLE")

    def get_view_names(
        self, connection: sa.Connection, schema: str | None = None, **_: Any
    ) -> list[str]:
        return _names_of_tables(connection, schema, "VIEW")

    def get_columns(
        self, connection: sa.Connection, table_name: str, schema: str | None = None, **_: Any
    ) -> list[Any]:
        """With a type only for numbers. Arrow brings the others with the rows."""
        result = connection.exec_driver_sql(
            "SELECT column_name, numeric_scale, data_type FROM information_schema.columns "
            "WHERE table_catalog = current_database() AND table_schema = ? AND table_name = ? "
            "ORDER BY ordinal_position",
            (schema or _USUAL_SCHEMA, table_name),
        )
        return [{"name": name, "type": _number_type(kind, scale)} for name, scale, kind in result]


def _number_type(kind: str, scale: int | None) -> Any:
    if kind in ("FLOAT", "DOUBLE"):
        return sa.Double()
    return sa.types.NullType() if scale is None else sa.Numeric(scale=scale)


def _names_of_tables(connection: sa.Connection, schema: str | None, table_type: str) -> list[str]:
    result = connection.exec_driver_sql(
        "SELECT table_name FROM information_schema.tables "
        "WHERE table_catalog = current_database() AND table_schema = ? AND table_type = ?",
        (schema or _USUAL_SCHEMA, table_type),
    )
    return list(result.scalars())
