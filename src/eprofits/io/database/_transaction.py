"""Reading and writing Polars frames in one transaction, through SQLAlchemy Core."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, NamedTuple

import polars as pl
import sqlalchemy as sa

from eprofits._text import listing
from eprofits.diagnostics import InputError
from eprofits.io.database._driver_values import frames_from_result
from eprofits.io.database._errors import explaining_errors, query_not_read_only
from eprofits.io.database._sql_types import altered_values, polars_type, sql_type

BUSY_SECONDS = 60  # of waiting for a program other than eprofits

_MOST_IN_LIST = 1_000  # values, as Oracle takes no more
_INSERTED_AT_ONCE = 20_000  # rows
_STARTS_AS_SELECT = re.compile(
    r"""
    (?: [\s(] | --[^\n]*\n | /\*.*?\*/ )*+      # spaces, brackets and comments
    (?: select | with | values | from | table )\b
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_WORDS_THAT_WRITE = (
    r"(?i);|\b(insert|update|delete|merge|into|create|alter|drop|truncate|grant|revoke|commit"
    r"|exec|execute|call)\b"
)


class TableName(NamedTuple):
    """A table as its database spells it."""

    schema: str | None  # None for the usual one
    table: str


class Transaction:
    """One transaction, in standard SQL. Only those of its subclasses are ever written in.

    A table's name may be ``schema.table``, where no table has that very name.
    """

    ignores_case = False  # of the names of tables

    def __init__(self, database_name: str, connection: sa.Connection, write: bool) -> None:
        self.database_name = database_name
        self.connection = connection
        self.write = write

    def begin(self) -> None:
        # A caller's engine may be set to commit each statement.
        level = self.connection.default_isolation_level
        if level is not None:
            self.connection.execution_options(isolation_level=level)

    def commit(self) -> None:
        with self._explaining_errors():
            self.connection.commit()

    def close(self) -> None:
        """Take back whatever was not committed."""
        with self._explaining_errors():
            self.connection.close()

    def lock(self, seconds: float) -> None:
        """Keep other writers of a server's database out until this closes."""
        raise NotImplementedError

    def tables(self) -> list[str]:
        """The tables and views that need no schema before their names."""
        with self._explaining_errors():
            return sorted(self._table_names(schema=None))

    def has(self, table: str) -> bool:
        with self._explaining_errors():
            return self._find(table) is not None

    def has_rows(self, table: str) -> bool:
        with self._explaining_errors(), self._aside() as connection:
            select = self._select(self._require(table))
            return bool(connection.scalar(sa.select(select.exists())))

    def read(self, table: str, where: Mapping[str, Sequence[Any]] = {}) -> pl.DataFrame:
        """The rows in which each column of ``where`` has one of its values, in no set order."""
        with self._explaining_errors():
            name = self._require(table)
            self._require_columns(name, list(where))
            conditions = [_is_among(column, values) for column, values in where.items()]
            (rows,) = self._fetch_select(name, self._select(name).where(*conditions), cells=None)
            return rows

    def table_batches(self, table: str, cells: int | None) -> Iterator[pl.DataFrame]:
        """A table in at least one batch, each with about so many cells, or else whole."""
        with self._explaining_errors():
            yield from self._fetch_table(self._require(table), cells)

    def query_batches(self, query: str, cells: int | None) -> Iterator[pl.DataFrame]:
        """The same for a user's query, which is refused if it would change anything."""
        if not _STARTS_AS_SELECT.match(query):
            raise query_not_read_only()
        with self._explaining_errors(users_query=True):
            yield from self._fetch_query(query.rstrip("; \t\r\n"), cells)

    def append(self, table: str, rows: pl.DataFrame) -> None:
        """Add the rows, to a new table if there is none."""
        rows = _with_storable_types(rows)
        with self._explaining_errors():
            name = self._find(table)
            if name is None:
                name = self._readings(table)[-1]
                self._create(name, rows.schema)
            else:
                self._require_writable(name)
                self._require_columns(name, rows.columns)
            if not rows.is_empty():
                self._insert(name, rows)

    def replace(self, table: str, rows: pl.DataFrame) -> None:
        """Put the rows in place of the table's own, so that its grants, views and indexes stay.

        It gains the columns that it lacks, and any others of its own take their defaults.
        """
        rows = _with_storable_types(rows)
        with self._explaining_errors():
            name = self._find(table)
            if name is not None:
                self._require_writable(name)
                self._require_columns(name, rows.columns[:1])  # or it is some other table
                self._require_fitting_types(name, rows)
                self._add_columns(name, rows.schema)
                self.connection.execute(self._table(name).delete())
        self.append(table, rows)

    def add_column(self, table: str, column: str, dtype: pl.DataType) -> None:
        """Add an empty column, unless it is there: MySQL keeps one whose transaction failed."""
        with self._explaining_errors():
            self._add_columns(self._require(table), {column: dtype})

    def widen(self, table: str, dtypes: Mapping[str, pl.DataType]) -> None:
        """Let these columns hold whatever those of a new table would. Only MySQL's may not."""

    def _explaining_errors(self, users_query: bool = False) -> AbstractContextManager[None]:
        return explaining_errors(self.database_name, self.connection.engine.url, users_query)

    # Finding tables and columns. Each inspector is a new one, as it remembers what it saw.

    def _table_names(self, schema: str | None) -> list[str]:
        inspector = sa.inspect(self.connection)
        names = inspector.get_table_names(schema) + inspector.get_view_names(schema)
        with suppress(NotImplementedError):
            names += inspector.get_materialized_view_names(schema)
        return names

    def _declared_types(self, name: TableName) -> dict[str, Any]:
        """Each column's type in Polars, or None if it has no plain one."""
        columns = sa.inspect(self.connection).get_columns(name.table, name.schema)
        return {column["name"]: polars_type(column["type"]) for column in columns}

    def _is_same_name(self, one: str, other: str) -> bool:
        return one.lower() == other.lower() if self.ignores_case else one == other

    def _readings(self, text: str) -> list[TableName]:
        """What a name may mean: a table of that very name, and then one within a schema."""
        readings = [TableName(None, text)]
        prefix, _, table = text.partition(".")
        if table:
            for schema in sa.inspect(self.connection).get_schema_names():
                if self._is_same_name(schema, prefix):
                    readings.append(TableName(schema, table))
        return readings

    def _find(self, text: str) -> TableName | None:
        for reading in self._readings(text):
            for table in self._table_names(reading.schema):
                if self._is_same_name(table, reading.table):
                    return TableName(reading.schema, table)
        return None

    def _require(self, text: str) -> TableName:
        name = self._find(text)
        if name is not None:
            return name
        others = sorted(self._table_names(self._readings(text)[-1].schema))
        raise InputError(
            f"The database {self.database_name!r} has no table {text!r}.",
            code="no-table",
            hint=f"Name one of {listing(others, 30)}." if others else "It has no tables at all.",
        )

    def _require_columns(self, name: TableName, wanted: Sequence[str]) -> None:
        # SQLite would take an unknown name in quotes for text.
        columns = list(self._declared_types(name))
        missing = [column for column in wanted if column not in columns]
        if missing:
            raise InputError(
                f"The table {name.table!r} in {self.database_name!r} has no column "
                f"{listing(missing)}. Its columns are {listing(columns, 30)}.",
                code="table-lacks-column",
                hint="Name another table.",
            )

    def _require_writable(self, name: TableName) -> None:
        if name.table in sa.inspect(self.connection).get_view_names(name.schema):
            raise InputError(
                f"{name.table!r} in {self.database_name!r} is a view, and writing to it would "
                "change the tables behind it.",
                code="output-is-view",
                hint="Name a table.",
            )

    def _require_fitting_types(self, name: TableName, rows: pl.DataFrame) -> None:
        declared = self._declared_types(name)
        for column in rows:
            altered = altered_values(column, declared.get(column.name))
            if len(altered):
                raise InputError(
                    f"The column {column.name!r} of the table {name.table!r} in "
                    f"{self.database_name!r} has a type that cannot hold {altered[0]!r} as it is.",
                    code="column-of-other-type",
                    hint="Change the column's type in the database, or name another table.",
                )

    def _table(self, name: TableName, dtypes: Mapping[str, pl.DataType] = {}) -> sa.Table:
        columns = [sa.Column(_quoted(column), sql_type(dtype)) for column, dtype in dtypes.items()]
        return sa.Table(_quoted(name.table), sa.MetaData(), *columns, schema=self._schema(name))

    def _full_name(self, name: TableName) -> str:
        return self.connection.dialect.identifier_preparer.format_table(self._table(name))

    def _schema(self, name: TableName) -> str | None:
        return None if name.schema is None else _quoted(name.schema)

    # Making and altering tables

    @contextmanager
    def _aside(self) -> Iterator[sa.Connection]:
        """The connection on which a table can be made or altered without ending the transaction."""
        yield self.connection

    def _create(self, name: TableName, dtypes: pl.Schema) -> None:
        self._table(name, dtypes).create(self.connection)

    def _add_columns(self, name: TableName, dtypes: Mapping[str, pl.DataType]) -> None:
        declared = self._declared_types(name)
        for column, dtype in dtypes.items():
            if column not in declared:
                self._alter(name, f"ADD {self._definition(column, dtype)}")

    def _definition(self, column: str, dtype: pl.DataType) -> str:
        dialect = self.connection.dialect
        quoted = dialect.identifier_preparer.quote_identifier(column)
        return f"{quoted} {sql_type(dtype).compile(dialect)}"

    def _alter(self, name: TableName, change: str) -> None:
        with self._aside() as connection:
            connection.exec_driver_sql(f"ALTER TABLE {self._full_name(name)} {change}")

    # Moving rows. A subclass replaces the steps that its database does better.

    def _select(self, name: TableName) -> sa.Select[Any]:
        return sa.select(sa.text("*")).select_from(self._table(name))

    def _fetch_select(
        self, name: TableName, select: sa.Select[Any], cells: int | None
    ) -> Iterator[pl.DataFrame]:
        declared = self._declared_types(name)
        result = self.connection.execute(select.execution_options(stream_results=True))
        for batch in self._frames(result, cells):
            yield batch.with_columns(
                self._restore_type(column, declared.get(column.name)) for column in batch
            )

    def _fetch_table(self, name: TableName, cells: int | None) -> Iterator[pl.DataFrame]:
        return self._fetch_select(name, self._select(name), cells)

    def _fetch_query(self, query: str, cells: int | None) -> Iterator[pl.DataFrame]:
        as_written = {"stream_results": True, "no_parameters": True}
        with self._forbidding_changes(query):
            result = self.connection.exec_driver_sql(query, execution_options=as_written)
            yield from self._frames(result, cells)

    def _frames(self, result: sa.CursorResult[Any], cells: int | None) -> Iterator[pl.DataFrame]:
        return frames_from_result(result, cells)

    @contextmanager
    def _forbidding_changes(self, query: str) -> Iterator[None]:
        refuse_words_that_write(query)
        yield

    def _restore_type(self, column: pl.Series, declared: Any) -> pl.Series:
        """Give a column its declared type, where its values do not show it and all fit it."""
        if declared is not None and column.dtype == pl.Null:
            return column.cast(declared)
        holds_flags = declared == pl.Boolean and column.dtype == pl.Int64
        if holds_flags and column.drop_nulls().is_in([0, 1]).all():
            return column.cast(pl.Boolean)
        return column

    def _insert(self, name: TableName, rows: pl.DataFrame) -> None:
        insert = self._table(name, rows.schema).insert()
        for batch in rows.iter_slices(_INSERTED_AT_ONCE):
            self.connection.execute(insert, batch.to_dicts())


def refuse_words_that_write(query: str) -> None:
    """Where nothing forbids changes, any word that could make one is refused."""
    word = re.search(_WORDS_THAT_WRITE, query)
    if word:
        raise query_not_read_only(hint=f"Write it without {word[0]!r}, or read a view.")


def _quoted(name: str) -> sa.quoted_name:
    return sa.quoted_name(name, quote=True)


def _is_among(column: str, values: Sequence[Any]) -> sa.ColumnElement[bool]:
    starts = range(0, len(values), _MOST_IN_LIST)
    lists = [values[start : start + _MOST_IN_LIST] for start in starts]
    return sa.or_(sa.false(), *(sa.column(_quoted(column)).in_(some) for some in lists))


def _with_storable_types(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(
        pl.col(pl.Categorical, pl.Enum, pl.Null).cast(pl.String),
        pl.col(pl.Float32).cast(pl.Float64),
    )
