"""A table or a query in a database, as a source."""

import os
import re
from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from eprofits._text import listing
from eprofits.diagnostics import InputError
from eprofits.io._paths import SECRET, InFile, is_url
from eprofits.io.database._database import Database, is_database


@dataclass(frozen=True)
class SqlSource(InFile):
    """With neither a table nor a query, it is the database's only table."""

    database: Database
    table: str | None = None
    query: str | None = field(default=None, repr=False)

    @property
    def file(self) -> Path | None:
        return self.database.path

    def exists(self) -> bool:
        """Whether the table that it names is there."""
        if self.table is None or self.database.is_missing_file:
            return False
        with self.database.reading() as transaction:
            return transaction.has(self.table)

    def read(self) -> pl.DataFrame:
        (whole,) = self.batches(cells=None)
        return whole

    def batches(self, cells: int | None) -> Generator[pl.DataFrame]:
        """At least one batch, each with about so many cells. It is connected until it is closed."""
        with self.database.reading() as transaction:
            if self.query is not None:
                yield from transaction.query_batches(self.query, cells)
            elif self.table is not None:
                yield from transaction.table_batches(self.table, cells)
            else:
                yield from transaction.table_batches(self._only(transaction.tables()), cells)

    def _only(self, tables: list[str]) -> str:
        if len(tables) == 1:
            return tables[0]
        if tables:
            content = f"has the tables {listing(tables, 30)}"
            example = f"{self.database}#{tables[0]}"
        else:
            content = "shows no tables"
            example = f"{self.database}#schema.table"
        raise InputError(
            f"The database {str(self.database)!r} {content}.",
            code="unnamed-table",
            hint=(
                f"Name the one to read after a #, as in {example!r}.",
                "For the command's main source, `table=` or `query=` does that too.",
            ),
        )


def as_sql_source(given: Any) -> Any:
    """A ``SqlSource`` if this names a database or is DATABASE#table, and else what was given."""
    if isinstance(given, str | os.PathLike):
        text = os.fspath(given)
        for position in _table_marks(text):
            if is_database(text[:position]):
                return SqlSource(Database.from_address(text[:position]), table=text[position + 1 :])
    if is_database(given):
        return SqlSource(Database.from_address(given))
    return given


def _table_marks(text: str) -> list[int]:
    """Where a # may start a table's name, as it is no part of a password or a file's name."""
    if is_url(text):
        if re.search(rf"(?i)[?&]{SECRET}=[^&]*$", text):
            return []
        start = text.rfind("@")
    elif os.path.lexists(os.path.expanduser(text)):  # noqa: PTH111
        return []
    else:
        start = 0
    return [mark.start() for mark in re.finditer("#", text) if mark.start() > start]


def with_table_or_query(source: Any, table: str | None, query: str | None) -> Any:
    """Apply the options that say what to read in a database."""
    if table is None and query is None:
        return source
    if table is not None and query is not None:
        raise InputError("Give `table=` or `query=`, not both.", code="table-and-query")
    option = "`table=`" if query is None else "`query=`"
    if not isinstance(source, SqlSource):
        raise InputError(
            f"The source is not a database, so leave out {option}.", code="not-a-database"
        )
    if source.table is not None:
        raise InputError(
            f"The source already names {source.table!r}, so leave out {option}.",
            code="table-named-twice",
        )
    return SqlSource(source.database, table, query)
