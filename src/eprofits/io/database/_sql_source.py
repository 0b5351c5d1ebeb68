"""A table or a query in a database, as a source."""

import os
import re
from collections.abc import Generator
from contextlib import closing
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

    def columns(self) -> list[str]:
        with closing(self.batches(cells=1)) as batches:
            return next(batches).columns

    def read(self) -> pl.DataFrame:
        (whole,) = self.parts(None)
        return whole

    def batches(self, cells: int) -> Generator[pl.DataFrame]:
        return self.parts(cells)

    def parts(self, cells: int | None) -> Generator[pl.DataFrame]:
        """At least one part, each with about so many cells, or else the whole."""
        with self.database.borrowed() as session:
            if self.query is not None:
                yield from session.answer(self.query, cells)
                return
            names = session.tables() if self.table is None else [self.table]
            if len(names) != 1:
                held = f"has the tables {listing(names, 30)}" if names else "shows no tables"
                example = f"{self.database}#{names[0] if names else 'schema.table'}"
                raise InputError(
                    f"The database {str(self.database)!r} {held}. Name the one to read after a #, "
                    f"as in {example!r}. For the command's "
                    "main source, `table=` or `query=` does that too."
                )
            yield from session.parts(names[0], cells)


def selected(given: Any) -> Any:
    """Return a selection if this names a database or is DATABASE#table, and else the source."""
    if isinstance(given, str | os.PathLike):
        text = os.fspath(given)
        for at in _marks(text):
            if is_database(text[:at]):
                return SqlSource(Database.of(text[:at]), text[at + 1 :])
    return SqlSource(Database.of(given)) if is_database(given) else given


def _marks(text: str) -> list[int]:
    """Where a # may start a table's name, as it is no part of a password or a file's name."""
    if is_url(text):
        hidden = re.search(rf"(?i)[?&]{SECRET}=[^&]*$", text)
        start = len(text) if hidden else text.rfind("@")
    else:
        start = len(text) if os.path.lexists(os.path.expanduser(text)) else 0  # noqa: PTH111
    return [found.start() for found in re.finditer("#", text) if found.start() > start]


def narrowed(source: Any, table: str | None, query: str | None) -> Any:
    """Apply the options that say what to read in a database."""
    if table is None and query is None:
        return source
    option = "`table=`" if query is None else "`query=`"
    if table is not None and query is not None:
        raise InputError("Give `table=` or `query=`, not both.")
    if not isinstance(source, SqlSource):
        raise InputError(f"The source is not a database, so leave out {option}.")
    if source.table is not None:
        raise InputError(f"The source already names {source.table!r}, so leave out {option}.")
    return SqlSource(source.database, table, query)
