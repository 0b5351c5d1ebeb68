"""DuckDB through its own client, which speaks Arrow."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from eprofits.diagnostics import InputError
from eprofits.io.database._session import (
    BUSY,
    ONLY_READS,
    Name,
    Session,
    Where,
    check_names,
    check_words,
)

_IN_USE = "set lock|different configuration|another process|handle conflict"
_CATALOGUE = "FROM information_schema.tables WHERE table_catalog = current_database()"


def _quoted(*names: str | None) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names if name is not None)


def _connected(path: Path, write: bool) -> Any:
    """A file has one writer or any number of readers, and DuckDB itself waits for neither."""
    if path.exists() and not path.stat().st_size:  # which DuckDB refuses
        if not write:
            return duckdb.connect()
        path.unlink()
    end = time.monotonic() + BUSY
    while True:
        try:
            return duckdb.connect(path, read_only=not write)
        except duckdb.Error as error:
            if not re.search(_IN_USE, str(error)) or time.monotonic() > end:
                raise
        time.sleep(0.05)


class DuckDB(Session):
    ignores_case = True

    def __init__(self, name: str, path: Path, write: bool) -> None:
        super().__init__(name, None)
        self._connection, self._writes = _connected(path, write), write

    def begin(self, write: bool) -> None:
        # No result may depend on this computer's zone, nor on the names of our own variables.
        self._connection.execute("SET SESSION TimeZone = 'UTC'")
        self._connection.execute("SET python_enable_replacements = false")
        self._connection.execute("SET enable_progress_bar = false")
        self._connection.begin()

    def commit(self) -> None:
        self._connection.commit()

    def close(self) -> None:
        self._connection.close()

    def _names(self, select: str, *values: Any) -> list[str]:
        return [row[0] for row in self._connection.execute(select, values).fetchall()]

    def _schemas(self) -> list[str]:
        return self._names(
            "SELECT schema_name FROM information_schema.schemata "
            "WHERE catalog_name = current_database()"
        )

    def _tables(self, schema: str | None) -> list[str]:
        return self._names(f"SELECT table_name {_CATALOGUE} AND table_schema = ?", schema or "main")

    def _full(self, name: Name) -> str:
        # With the catalogue, as a schema may have the name of the file.
        return _quoted(*self._names("SELECT current_database()"), name[0] or "main", name[1])

    def _columns(self, name: Name) -> list[str]:
        return self._names(f"DESCRIBE {self._full(name)}")

    def _read(self, name: Name, columns: Sequence[str] | None, where: Where) -> pl.DataFrame:
        chosen = ", ".join(map(_quoted, columns or ())) or "*"
        tests = " AND ".join(f"{_quoted(each)} IN (SELECT unnest(?))" for each in where) or "true"
        select = f"SELECT {chosen} FROM {self._full(name)} WHERE {tests}"
        (whole,) = self._parts(select, None, [list(each) for each in where.values()])
        return whole

    def _table_parts(self, name: Name, cells: int | None) -> Iterator[pl.DataFrame]:
        return self._parts(f"SELECT * FROM {self._full(name)}", cells)

    def _query_parts(self, query: str, cells: int | None) -> Iterator[pl.DataFrame]:
        kinds = [each.type for each in self._connection.extract_statements(query)]
        if kinds != [duckdb.StatementType.SELECT]:
            raise InputError(ONLY_READS)
        if self._writes:
            check_words(query)
        return self._parts(query, cells)

    def _parts(self, select: str, cells: int | None, values: Any = ()) -> Iterator[pl.DataFrame]:
        result = self._connection.sql(select, params=values or None)
        check_names(names := result.columns)
        # The method was renamed in DuckDB 1.5.
        batched = getattr(result, "to_arrow_reader", None) or result.fetch_arrow_reader
        reader = batched(max(cells // len(names), 1)) if cells else batched()
        empty = True
        for part in reader if cells else [reader.read_all()]:
            empty = False
            yield _framed(part)
        if empty:
            yield _framed(reader.schema.empty_table())

    @contextmanager
    def _given(self, frame: pl.DataFrame) -> Iterator[str]:
        self._connection.register("_eprofits_rows", frame.to_arrow())
        yield "SELECT * FROM _eprofits_rows"
        self._connection.unregister("_eprofits_rows")

    def _create(self, name: Name, frame: pl.DataFrame) -> None:
        with self._given(frame.clear()) as rows:
            self._connection.execute(f"CREATE TABLE {self._full(name)} AS {rows}")

    def _insert(self, name: Name, frame: pl.DataFrame) -> None:
        with self._given(frame) as rows:
            self._connection.execute(f"INSERT INTO {self._full(name)} BY NAME {rows}")

    def _drop(self, name: Name) -> None:
        self._connection.execute(f"DROP TABLE {self._full(name)}")


def _framed(part: Any) -> pl.DataFrame:
    columns = {}
    for name, values in zip(part.schema.names, part.columns, strict=True):
        if "interval" in str(values.type):  # which Polars cannot take, and no table keeps
            column = pl.repeat(None, len(values), dtype=pl.Duration, eager=True)
        else:
            column = pl.Series(values)
        columns[name] = column
    return pl.DataFrame(columns)
