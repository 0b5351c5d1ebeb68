"""Any database that SQLAlchemy can reach."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from typing import Any

import polars as pl
import sqlalchemy as sa

from eprofits.io.database._driver_values import column_of
from eprofits.io.database._session import Name, Session, Where, check_names, check_words

_AT_ONCE = 1_000  # rows fetched, and values in one IN, of which Oracle takes no more
_TYPES: dict[Any, Any] = {
    pl.String: sa.Text,
    pl.Int64: sa.BigInteger,
    pl.Float64: sa.Double,
    pl.Boolean: sa.Boolean,
    pl.Date: sa.Date,
    pl.Binary: sa.LargeBinary,
}
_FAMILIES: dict[Any, Any] = {
    sa.String: pl.String,
    sa.Integer: pl.Int64,
    sa.Float: pl.Float64,
    sa.Boolean: pl.Boolean,
    sa.Date: pl.Date,
    sa.DateTime: pl.Datetime,
    sa.LargeBinary: pl.Binary,
}


def _quoted(name: str) -> Any:
    return sa.quoted_name(name, quote=True)


def _sql_type(kind: pl.DataType) -> Any:
    if isinstance(kind, pl.Datetime):
        return sa.DateTime(timezone=bool(kind.time_zone))
    return sa.BigInteger if kind.is_integer() else _TYPES[kind.base_type()]


class SqlAlchemySession(Session):
    def __init__(self, name: str, url: sa.URL, connection: sa.Connection) -> None:
        super().__init__(name, url)
        self._connection = connection

    def begin(self, write: bool) -> None:
        # A caller's engine may be set to commit each statement.
        level = self._connection.default_isolation_level
        if level is not None:
            self._connection.execution_options(isolation_level=level)

    def commit(self) -> None:
        self._connection.commit()

    def close(self) -> None:
        self._connection.close()

    def lock(self) -> None:
        """Keep other writers out until this session closes: they wait to add the same key."""
        key = sa.Column("held", sa.Integer, primary_key=True, autoincrement=False)
        table = sa.Table("eprofits_lock", sa.MetaData(), key)
        table.create(self._connection, checkfirst=True)
        self._connection.commit()
        self._connection.execute(table.insert().values(held=1))

    def _inspector(self) -> sa.Inspector:
        return sa.inspect(self._connection)  # a new one, as each remembers what it saw

    def _schemas(self) -> list[str]:
        return self._inspector().get_schema_names()

    def _tables(self, schema: str | None) -> list[str]:
        inspector = self._inspector()
        names = inspector.get_table_names(schema) + inspector.get_view_names(schema)
        with suppress(NotImplementedError):
            names += inspector.get_materialized_view_names(schema)
        return names

    def _declared(self, name: Name) -> dict[str, Any]:
        """Each column's type in Polars, if it has a plain one."""
        return {
            each["name"]: next(
                (kind for family, kind in _FAMILIES.items() if isinstance(each["type"], family)),
                None,
            )
            for each in self._inspector().get_columns(name[1], name[0])
        }

    def _columns(self, name: Name) -> list[str]:
        return list(self._declared(name))

    def _table(self, name: Name, schema: pl.Schema | None = None) -> sa.Table:
        columns = [
            sa.Column(_quoted(each), _sql_type(kind)) for each, kind in (schema or {}).items()
        ]
        return sa.Table(
            _quoted(name[1]), sa.MetaData(), *columns, schema=name[0] and _quoted(name[0])
        )

    def _select(self, name: Name, columns: Sequence[str] | None = None) -> Any:
        chosen: list[Any] = [sa.column(_quoted(each)) for each in columns or ()]
        return sa.select(*chosen or [sa.text("*")]).select_from(self._table(name))

    def _read(self, name: Name, columns: Sequence[str] | None, where: Where) -> pl.DataFrame:
        tests = []
        for column, given in where.items():
            values = list(dict.fromkeys(given))
            starts = range(0, len(values) or 1, _AT_ONCE)
            tests.append([sa.column(_quoted(column)).in_(values[n : n + _AT_ONCE]) for n in starts])
        select, declared = self._select(name, columns), self._declared(name)
        results = (self._connection.execute(select.where(*each)) for each in product(*tests))
        parts = [self._as_declared(part, declared) for r in results for part in framed(r, None)]
        return pl.concat(parts, how="vertical_relaxed")

    def _table_parts(self, name: Name, cells: int | None) -> Iterator[pl.DataFrame]:
        declared = self._declared(name)
        select = self._select(name).execution_options(stream_results=True)
        for part in framed(self._connection.execute(select), cells):
            yield self._as_declared(part, declared)

    def _query_parts(self, query: str, cells: int | None) -> Iterator[pl.DataFrame]:
        as_written = {"stream_results": True, "no_parameters": True}
        with self._unchanging(query):
            yield from framed(self._connection.exec_driver_sql(query, None, as_written), cells)

    @contextmanager
    def _unchanging(self, query: str) -> Iterator[None]:
        check_words(query)
        yield

    def _as_declared(self, part: pl.DataFrame, declared: dict[str, Any]) -> pl.DataFrame:
        return part.with_columns(self._restored(each, declared.get(each.name)) for each in part)

    def _restored(self, column: pl.Series, kind: Any) -> pl.Series:
        """Give a column its declared type, where its values do not show it and all fit it."""
        whole = column.dtype == pl.Int64
        truths = kind == pl.Boolean and whole and column.drop_nulls().is_in([0, 1]).all()
        return column.cast(kind) if truths or (kind and column.dtype == pl.Null) else column

    def _create(self, name: Name, frame: pl.DataFrame) -> None:
        self._table(name, frame.schema).create(self._connection)

    def _insert(self, name: Name, frame: pl.DataFrame) -> None:
        insert = self._table(name, frame.schema).insert()
        for part in frame.iter_slices(20_000):
            self._connection.execute(insert, part.to_dicts())

    def _drop(self, name: Name) -> None:
        self._table(name).drop(self._connection)


def framed(result: sa.CursorResult[Any], cells: int | None) -> Iterator[pl.DataFrame]:
    with result:
        check_names(names := list(result.keys()))
        held: list[list[Any]] = [[] for _ in names]

        def frame() -> pl.DataFrame:
            return pl.DataFrame(dict(zip(names, map(column_of, held), strict=True)))

        for rows in result.partitions(_AT_ONCE):
            if cells and len(held[0]) * len(held) >= cells:
                yield frame()
                held = [[] for _ in names]
            for column, values in zip(held, zip(*rows, strict=True), strict=True):
                column.extend(values)
        yield frame()
