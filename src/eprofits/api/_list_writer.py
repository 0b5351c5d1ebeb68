"""Where a plan's list goes: to files, or to tables of a database. All of it arrives, or none."""

import re
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import polars as pl

from eprofits.api._output_guard import OutputGuard
from eprofits.diagnostics import InputError
from eprofits.io._atomic_write import Commit
from eprofits.io._paths import local
from eprofits.io._writers import table_writer, text
from eprofits.io.database._session import Session
from eprofits.io.database._sql_source import SqlSource, selected
from eprofits.ledger._contact_list import rounded
from eprofits.ledger._ledger import PREFIX

_TABLES = ("contacts", "control")  # where a database is named without one


@dataclass(frozen=True)
class Destination:
    """Each holds the place of the list, and then any of the control group."""

    files: list[Path]
    tables: list[SqlSource]

    @classmethod
    def of(cls, out: Any, control_out: Any) -> Self:
        if out is None and control_out is not None:
            raise InputError("`control_out=` needs a place for the list too. Name it in `out=`.")
        places = [selected(each) for each in (out, control_out) if each is not None]
        files = [local(each) for each in places if not isinstance(each, SqlSource)]
        tables = [
            SqlSource(each.database, each.table or usual)
            for each, usual in zip(places, _TABLES, strict=False)
            if isinstance(each, SqlSource)
        ]
        if (files and tables) or len({each.database for each in tables}) > 1:
            raise InputError(
                "The list and its control group are written together, so give `out=` and "
                "`control_out=` two files, or two tables of one database."
            )
        names = [*(each.resolve() for each in files), *(each.table for each in tables)]
        if len({str(each).lower() for each in names}) < len(places):
            raise InputError("`control_out=` names the list itself. Give it another name.")
        for each in files:
            table_writer(each)
        return cls(files, tables)

    @property
    def report(self) -> Path | None:
        return self.files[0].with_suffix(".html") if self.files else None

    @property
    def places(self) -> list[str]:
        """As the report beside them names them."""
        tables = (f"the table {each.table!r}" for each in self.tables)
        return [*(each.name for each in self.files), *tables]

    @property
    def by_name(self) -> dict[str, Path | SqlSource]:
        """As a message names them."""
        tables = {f"the table {each.table!r}": each for each in self.tables}
        return {**{repr(str(each)): each for each in self.files}, **tables}

    def check(self, guard: OutputGuard, force: bool) -> None:
        guard.check_files([*self.files, *filter(None, [self.report])], force)
        for each in self.tables:
            if each.file is None or each.file.exists():
                with each.database.reading() as session:
                    _replaces(session, each, guard, force)

    def write(
        self,
        contacts: pl.DataFrame,
        page: Callable[[], str],
        guard: OutputGuard,
        force: bool,
        commit: Commit = nullcontext,
    ) -> None:
        """The list arrives last, within ``commit``."""
        parts = [short := rounded(contacts)]
        if len(self.files) + len(self.tables) > 1:
            parts = [short.filter(~pl.col("control")), short.filter("control")]
        if self.report:
            pairs = reversed([*zip(self.files, parts, strict=True)])
            lists = {path: partial(table_writer(path), rows) for path, rows in pairs}
            guard.write_files({self.report: text(page()), **lists}, force, commit)
            return
        with ExitStack() as transaction:
            for each, rows in zip(self.tables, parts, strict=False):
                session = transaction.enter_context(each.database.writing())
                if _replaces(session, each, guard, force):
                    session.drop(str(each.table))
                session.append(str(each.table), rows)
            with commit(None):
                transaction.close()


def _replaces(session: Session, place: SqlSource, guard: OutputGuard, force: bool) -> bool:
    """Whether the table exists, and may be replaced."""
    name = str(place.table)
    called = f"The table {name!r} in {str(place.database)!r}"
    if name.lower().rpartition(".")[2].startswith(PREFIX):
        raise InputError(f"{called} has a name that is kept for ledgers. Change `out=`.")
    if not session.has(name):
        return False
    for each in guard.selections:
        read = each.table or each.query or " ".join(session.tables())
        if each.database.place == place.database.place and _mentions(read, name):
            raise InputError(f"{called} is an input, which the list would replace. Change `out=`.")
    if not force:
        raise InputError(
            f"{called} exists already. Choose another `out=`, or replace it with `force=`."
        )
    return True


def _mentions(text: str, table: str) -> bool:
    return bool(re.search(rf"(?i)(?<!\w){re.escape(table.rpartition('.')[2])}(?!\w)", text))
