"""PostgreSQL, which can forbid changes and hold a lock for us."""

import io
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from eprofits.diagnostics import InputError
from eprofits.io.database._driver_values import decimals
from eprofits.io.database._session import PATIENCE, Name, check_names
from eprofits.io.database._sqlalchemy import SqlAlchemySession

_KEY = int.from_bytes(b"eprofits")  # of the advisory lock
# Values come as text, whose form and order must not depend on how the server is set up.
_SETTINGS = {
    "timezone": "UTC",
    "datestyle": "ISO",
    "extra_float_digits": 3,
    "bytea_output": "hex",
    "client_encoding": "UTF8",
    "synchronize_seqscans": "off",
    "max_parallel_workers_per_gather": 0,
    "lock_timeout": f"{PATIENCE}s",
}


class PostgreSQL(SqlAlchemySession):
    """With any driver."""

    def begin(self, write: bool) -> None:
        # A reader sees one moment. A writer is alone, and sees what the last one committed.
        level: Any = "READ COMMITTED" if write else "REPEATABLE READ"
        self._connection.execution_options(isolation_level=level, postgresql_readonly=not write)
        self._set(**_SETTINGS)

    def lock(self) -> None:
        self._set(statement_timeout=0, idle_in_transaction_session_timeout=0)
        # The lock of a transaction, as that of a session would outlive us in a pool.
        self._connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_KEY})")

    def _set(self, **settings: Any) -> None:
        for name, value in settings.items():
            self._connection.exec_driver_sql(f"SET LOCAL {name} = '{value}'")

    def _tables(self, schema: str | None) -> list[str]:
        inspector: Any = self._inspector()
        return [*super()._tables(schema), *inspector.get_foreign_table_names(schema)]


class Psycopg(PostgreSQL):
    """With psycopg 3, whose COPY moves rows several times faster than Python's objects do."""

    @property
    def _driver(self) -> Any:
        return self._connection.connection.driver_connection

    def _written(self, *names: str | None) -> str:
        from psycopg.sql import Identifier

        return str(Identifier(*filter(None, names)).as_string(self._driver))

    def _table_parts(self, name: Name, cells: int | None) -> Iterator[pl.DataFrame]:
        return self._query_parts(f"SELECT * FROM {self._written(*name)}", cells)

    def _query_parts(self, query: str, cells: int | None) -> Iterator[pl.DataFrame]:
        with self._driver.transaction(force_rollback=True):
            self._set(transaction_read_only="on")
            # Declaring a cursor runs nothing, and fails unless the text is one whole SELECT.
            with self._driver.cursor("eprofits") as cursor:
                columns = cursor.execute(query).description
                check_names([each.name for each in columns])
                kinds = {each.name: each.type_display for each in columns}
            statement = f"COPY ({query}\n) TO STDOUT (FORMAT csv)"
            with self._driver.cursor() as cursor, cursor.copy(statement) as rows:
                most, text = cells and max(cells // len(kinds), 1), _started(len(kinds))
                for count, row in enumerate(rows, 1):
                    text.write(row)
                    if most and not count % most:
                        yield _parsed(text, kinds)
                        text = _started(len(kinds))
        yield _parsed(text, kinds)

    def _insert(self, name: Name, frame: pl.DataFrame) -> None:
        columns = ", ".join(map(self._written, frame.columns))
        statement = f"COPY {self._written(*name)} ({columns}) FROM STDIN"
        with self._driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in frame.iter_rows():
                copy.write_row(row)


def _started(width: int) -> io.BytesIO:
    """With a header, or Polars could take the first cell for the start of a packed file."""
    text = io.BytesIO()
    text.write(",".join(map(str, range(width))).encode() + b"\n")
    return text


def _left_out(text: pl.Series) -> pl.Series:
    return pl.repeat(None, len(text), dtype=pl.List(pl.Null), eager=True)


def _moments(text: pl.Series) -> pl.Series:
    return text.str.to_datetime("%F %T%.f", time_unit="us", strict=False, cache=False)


# By the type's name. Any other stays text.
_PARSERS: dict[str, Callable[[pl.Series], pl.Series]] = {
    **dict.fromkeys(["int2", "int4", "int8"], lambda text: text.cast(pl.Int64)),
    "float4": lambda text: text.cast(pl.Float32),
    "float8": lambda text: text.cast(pl.Float64),
    "numeric": decimals,
    "bool": lambda text: text == "t",
    "bytea": lambda text: text.str.slice(2).str.decode("hex"),
    "date": lambda text: text.str.to_date("%F", strict=False),
    "timestamp": _moments,
    "timestamptz": lambda text: _moments(text.str.strip_suffix("+00")).dt.replace_time_zone("UTC"),
    **dict.fromkeys(["time", "timetz", "interval", "record", "[]"], _left_out),
}


def _parsed(text: io.BytesIO, kinds: dict[str, str]) -> pl.DataFrame:
    columns = {}
    written = pl.read_csv(text.getvalue(), infer_schema=False)
    for (name, kind), cells in zip(kinds.items(), written, strict=True):
        parse = _PARSERS.get("[]" if kind.endswith("[]") else kind.partition("(")[0])
        columns[name] = column = parse(cells) if parse else cells
        if column.dtype.is_temporal() and column.null_count() > cells.null_count():
            raise InputError(
                f"Column {name!r} holds {cells.filter(column.is_null()).drop_nulls()[0]!r}, which "
                "is no day of the calendar. Read the table with a `query=` that gives NULL or a "
                "real date in its place."
            )
    return pl.DataFrame(columns)
