"""PostgreSQL, which can forbid changes and hold a lock for us.

Rows are read with COPY, as CSV that Polars parses. That is nearly three times as fast as
``polars.read_database``. ADBC and ConnectorX save only a fifth more, cannot use a caller's engine,
and misread types: ADBC 1.13 gives money in cents and an inet as bytes, and ConnectorX 0.4 rounds
a decimal to ten places and fails on long ids and on intervals.
"""

import io
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl
import sqlalchemy as sa

from eprofits.io._atomic_write import LOCK_SECONDS
from eprofits.io.database._driver_values import parse_decimals, require_distinct_names
from eprofits.io.database._transaction import TableName, Transaction

_ADVISORY_LOCK = int.from_bytes(b"eprofits")
# Values come as text, whose form and order must not depend on how the server is set up.
_SETTINGS = {
    "timezone": "UTC",
    "datestyle": "ISO",
    "extra_float_digits": 3,
    "bytea_output": "hex",
    "client_encoding": "UTF8",
    "synchronize_seqscans": "off",
    "max_parallel_workers_per_gather": 0,
}


class PostgreSQLTransaction(Transaction):
    """With any driver."""

    def begin(self) -> None:
        # A reader sees one moment. A writer is alone, and sees what the last one committed.
        level: Any = "READ COMMITTED" if self.write else "REPEATABLE READ"
        self.connection.execution_options(isolation_level=level, postgresql_readonly=not self.write)
        self._set(**_SETTINGS, lock_timeout=f"{LOCK_SECONDS}s")

    def lock(self, seconds: float) -> None:
        self._set(
            lock_timeout=round(seconds * 1000),
            statement_timeout=0,
            idle_in_transaction_session_timeout=0,
        )
        # The lock of a transaction, as that of a session would outlive us in a pool.
        self.connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")

    def _set(self, **settings: Any) -> None:
        for name, setting in settings.items():
            self.connection.exec_driver_sql(f"SET LOCAL {name} = '{setting}'")

    def _table_names(self, schema: str | None) -> list[str]:
        inspector: Any = sa.inspect(self.connection)
        return [*super()._table_names(schema), *inspector.get_foreign_table_names(schema)]


class PsycopgTransaction(PostgreSQLTransaction):
    """With psycopg 3, whose COPY moves rows several times faster than Python's objects do."""

    @property
    def _driver(self) -> Any:
        return self.connection.connection.driver_connection

    def _identifier(self, *parts: str | None) -> str:
        # SQLAlchemy's quoting doubles a %, which is right only in a statement with parameters.
        from psycopg.sql import Identifier

        return str(Identifier(*filter(None, parts)).as_string(self._driver))

    def _fetch_table(self, name: TableName, cells: int | None) -> Iterator[pl.DataFrame]:
        table = self._identifier(name.schema, name.table)
        return self._fetch_query(f"SELECT * FROM {table}", cells)

    def _fetch_query(self, query: str, cells: int | None) -> Iterator[pl.DataFrame]:
        with self._driver.transaction(force_rollback=True):
            self._set(transaction_read_only="on")
            types = self._column_types(query)
            batch_rows = max(cells // len(types), 1) if cells else None
            csv = _csv_with_header(len(types))
            statement = f"COPY ({query}\n) TO STDOUT (FORMAT csv)"
            with self._driver.cursor() as cursor, cursor.copy(statement) as lines:
                for count, line in enumerate(lines, 1):
                    csv.write(line)
                    if batch_rows and count % batch_rows == 0:
                        yield _parse_csv(csv, types)
                        csv = _csv_with_header(len(types))
        yield _parse_csv(csv, types)

    def _column_types(self, query: str) -> dict[str, str]:
        # Declaring a cursor runs nothing, and fails unless the text is one whole SELECT.
        with self._driver.cursor("eprofits") as cursor:
            columns = cursor.execute(query).description
            require_distinct_names([column.name for column in columns])
            return {column.name: column.type_display for column in columns}

    def _insert(self, name: TableName, rows: pl.DataFrame) -> None:
        table = self._identifier(name.schema, name.table)
        columns = ", ".join(map(self._identifier, rows.columns))
        statement = f"COPY {table} ({columns}) FROM STDIN"
        with self._driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in rows.iter_rows():
                copy.write_row(row)


def _csv_with_header(width: int) -> io.BytesIO:
    """Without a header, Polars could take the first cell for the start of a compressed file."""
    csv = io.BytesIO()
    csv.write(",".join(map(str, range(width))).encode() + b"\n")
    return csv


def _parse_csv(csv: io.BytesIO, types: dict[str, str]) -> pl.DataFrame:
    columns = {}
    texts = pl.read_csv(csv.getvalue(), infer_schema=False)
    for (name, sql_type), text in zip(types.items(), texts, strict=True):
        columns[name] = _parse_column(text, sql_type)
    return pl.DataFrame(columns)


def _parse_column(text: pl.Series, sql_type: str) -> pl.Series:
    family = sql_type.partition("(")[0]
    if sql_type.endswith("[]") or family in ("time", "timetz", "interval", "record"):
        # As an empty column of lists, which every reader leaves out.
        return pl.repeat(None, len(text), dtype=pl.List(pl.Null), eager=True)
    if family in _PARSERS:
        return _PARSERS[family](text)
    return text


def _parse_timestamps(text: pl.Series) -> pl.Series:
    return text.str.to_datetime("%F %T%.f", time_unit="us", strict=False, cache=False)


def _parse_utc_timestamps(text: pl.Series) -> pl.Series:
    return _parse_timestamps(text.str.strip_suffix("+00")).dt.replace_time_zone("UTC")


# A date that is beyond the calendar, such as infinity, becomes null as in every other source.
_PARSERS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "int2": lambda text: text.cast(pl.Int64),
    "int4": lambda text: text.cast(pl.Int64),
    "int8": lambda text: text.cast(pl.Int64),
    "float4": lambda text: text.cast(pl.Float32),
    "float8": lambda text: text.cast(pl.Float64),
    "numeric": parse_decimals,
    "bool": lambda text: text == "t",
    "bytea": lambda text: text.str.slice(2).str.decode("hex"),
    "date": lambda text: text.str.to_date("%F", strict=False),
    "timestamp": _parse_timestamps,
    "timestamptz": _parse_utc_timestamps,
}
