"""Where a plan's list goes: to files, or to tables of a database. All of it arrives, or none."""

import re
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from eprofits import diagnostics
from eprofits.api._output_guard import OutputGuard, output_exists
from eprofits.diagnostics import InputError
from eprofits.io._atomic_write import Commit
from eprofits.io._paths import local_path
from eprofits.io._source import Source
from eprofits.io._writers import table_writer, text_writer, unescape_ids
from eprofits.io.database._sql_source import SqlSource, as_sql_source
from eprofits.ledger._contact_list import (
    USUAL_TABLE,
    control_file_beside,
    control_table_beside,
    round_amounts,
)
from eprofits.ledger._format import PREFIX

if TYPE_CHECKING:
    from eprofits.io.database._transaction import Transaction

_TABLE_PAGE = b"The list is in the table "  # which the page of such a list says


@dataclass(frozen=True)
class Destination:
    """The place of the list, and then any of the control group, as files or else as tables.

    A control group that has no place of its own is on the list, as the user must have asked.
    """

    files: list[Path]
    tables: list[SqlSource]

    @classmethod
    def from_options(cls, out: Any, control_out: Any, has_control_group: bool) -> Self:
        if out is None and control_out is not None:
            raise InputError(
                "`control_out=` needs a place for the list too.",
                code="control-out-without-out",
                hint="Name it in `out=`.",
            )
        places = [] if out is None else _places(out, control_out, has_control_group)
        files = [place for place in places if isinstance(place, Path)]
        tables = [place for place in places if isinstance(place, SqlSource)]
        _check_pair(files, tables)
        for file in files:
            table_writer(file)  # which refuses an unknown suffix
        return cls(files, tables)

    @property
    def report(self) -> Path | None:
        """The page lies beside the list, or its database's file, or else in the current folder."""
        if self.files:
            return self.files[0].with_suffix(".html")
        if not self.tables:
            return None
        file = self.tables[0].database.path or Path("database")
        table = re.sub(r"[^\w.-]", "_", str(self.tables[0].table))
        return file.with_name(f"{file.stem}-{table}.html")

    @property
    def has_page(self) -> bool:
        """Whether the file at ``report`` is there, and is a list's page."""
        if self.report is None or not self.report.is_file():
            return False
        try:
            return bool(self.files) or _TABLE_PAGE in self.report.read_bytes()
        except OSError:
            return False

    @property
    def places(self) -> list[str]:
        """As the report beside them names them."""
        if self.files:
            return [file.name for file in self.files]
        return list(self.by_name)

    @property
    def by_name(self) -> dict[str, Path | SqlSource]:
        """As a message names them."""
        if self.files:
            return {repr(str(file)): file for file in self.files}
        return {f"the table {target.table!r}": target for target in self.tables}

    def check(self, guard: OutputGuard, force: bool) -> None:
        """Refuse now what ``write`` would refuse."""
        if self.files and self.report:
            guard.check_files([*self.files, self.report], force)
        for target in self.tables:
            target.database.require_writable()
            if not target.database.is_missing_file:
                with target.database.reading() as transaction:
                    _check_table(transaction, target, guard, force)

    def write(
        self,
        contacts: pl.DataFrame,
        page: Callable[[], str],
        guard: OutputGuard,
        force: bool,
        commit: Commit = nullcontext,
    ) -> None:
        """Write everything aside, and put it in place within ``commit``."""
        parts = self._parts(contacts)
        if self.files and self.report:
            writers = {self.report: text_writer(page())}
            # The list arrives last, so that it is never there without the others.
            for file, part in reversed(list(zip(self.files, parts, strict=True))):
                writers[file] = partial(table_writer(file, sheet="Contacts"), part)
            guard.write_files(writers, force, commit)
        elif self.tables:
            html = page()
            self._write_tables(parts, guard, force, commit)
            self._write_page_of_tables(html, guard)
        else:
            with commit():
                pass  # the caller's result is the only copy of the list

    def holds(self, contacts: pl.DataFrame) -> bool:
        """Whether this list is there already, with nothing of the user's added to it."""
        places = self.by_name.values()
        return all(map(_holds, places, self._parts(contacts)))

    def _parts(self, contacts: pl.DataFrame) -> list[pl.DataFrame]:
        """The rows for each place."""
        rows = round_amounts(contacts)
        if len(self.by_name) > 1:
            return [rows.filter(control=False), rows.filter(control=True)]
        return [rows]

    def _write_tables(
        self, parts: list[pl.DataFrame], guard: OutputGuard, force: bool, commit: Commit
    ) -> None:
        with ExitStack() as uncommitted:
            transaction = uncommitted.enter_context(self.tables[0].database.writing())
            for target, part in zip(self.tables, parts, strict=True):
                _check_table(transaction, target, guard, force)
                transaction.replace(str(target.table), part)
            with commit():
                uncommitted.close()

    def _write_page_of_tables(self, html: str, guard: OutputGuard) -> None:
        """Nobody named this file, so it replaces only an earlier such page, and stops no plan."""
        assert self.report is not None
        try:
            guard.write_files({self.report: text_writer(html)}, force=self.has_page)
        except InputError:
            diagnostics.warn(
                "page-not-written",
                f"The list was written, but not its page: {str(self.report)!r} is another file, "
                "or cannot be written.",
            )


def _places(out: Any, control_out: Any, has_control_group: bool) -> list[Path | SqlSource]:
    of_list = _place(out, USUAL_TABLE)
    if control_out is not None:
        of_control = _place(control_out, "control")
        return [of_list] if of_control == of_list else [of_list, of_control]
    if isinstance(of_list, SqlSource):
        of_control = control_table_beside(of_list)
    else:
        table_writer(of_list)  # which refuses a path without a file's name
        of_control = control_file_beside(of_list)
    # An earlier plan's control group is emptied, so that it does not pass for this one's.
    if has_control_group or of_control.exists():
        return [of_list, of_control]
    return [of_list]


def _place(given: Any, usual_table: str) -> Path | SqlSource:
    place = as_sql_source(given)
    if isinstance(place, SqlSource):
        return SqlSource(place.database, place.table or usual_table)
    return local_path(place)


def _holds(place: Path | SqlSource, rows: pl.DataFrame) -> bool:
    """Only text is compared, as each format has its own way with numbers and dates."""
    try:
        written = Source(place).raw().frame
    except InputError:
        return False
    if written.shape != rows.shape:
        return False
    return all(
        _as_text(theirs).equals(_as_text(ours))
        for theirs, ours in zip(written, rows, strict=True)
        if ours.dtype == pl.String
    )


def _as_text(cells: pl.Series) -> pl.Series:
    return unescape_ids(cells).fill_null("").str.strip_chars()


def _check_pair(files: list[Path], tables: list[SqlSource]) -> None:
    """The list and the control group must have two places that can be written as one."""
    databases = {target.database for target in tables}
    if (files and tables) or len(databases) > 1:
        raise InputError(
            "The list and its control group are written together, so give `out=` and "
            "`control_out=` two files, or two tables of one database.",
            code="outputs-apart",
        )
    names = [str(file.resolve()).lower() for file in files]
    names += [str(target.table).lower() for target in tables]
    if len(set(names)) < len(names):
        raise InputError(
            "`control_out=` is another spelling of the list's own name.",
            code="outputs-coincide",
            hint="Give it another name.",
        )


def _check_table(
    transaction: "Transaction", target: SqlSource, guard: OutputGuard, force: bool
) -> None:
    """Refuse a table that the list may not be written to."""
    table = str(target.table)
    without_schema = table.rpartition(".")[2]
    subject = f"The table {table!r} in {str(target.database)!r}"
    if without_schema.lower().startswith(PREFIX):
        raise InputError(
            f"{subject} has a name that is kept for ledgers.",
            code="output-is-ledger",
            hint="Change `out=`.",
        )
    if not transaction.has(table):
        return
    for source in guard.sql_inputs:
        if source.database.place != target.database.place:
            continue
        what_is_read = source.table or source.query or " ".join(transaction.tables())
        if re.search(rf"(?i)(?<!\w){re.escape(without_schema)}(?!\w)", what_is_read):
            raise InputError(
                f"{subject} is an input, which the list would replace.",
                code="output-is-input",
                hint="Change `out=`.",
            )
    if not force and transaction.has_rows(table):
        raise output_exists(f"{subject} exists already.")
