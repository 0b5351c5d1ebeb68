"""A source with the tables of ``join=`` added to it. Whatever reads it only sees more columns."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from eprofits import _progress, diagnostics
from eprofits._text import counted, fold, joined, listing
from eprofits.data._headers import resolve_column, same_header
from eprofits.data._tenure import DAY_FIRST
from eprofits.data.joins._column_names import name_column
from eprofits.data.joins._keys import Key, Side, find_keys, may_be_key, require_sound
from eprofits.diagnostics import Diagnostic, InputError, unknown
from eprofits.io._dates import as_dates, holds_dates
from eprofits.io._named_tables import name_tables, table_name
from eprofits.io._reader import Reader
from eprofits.io._reading_warnings import ReadingWarning
from eprofits.io._source import Source
from eprofits.io._spilled_table import KeepsCells, SpilledTable, read_or_spill
from eprofits.io._tables import JoinedTable, RawTable, naming_joined_table
from eprofits.settings._groups import File, Joins
from eprofits.settings._option import field_values

_DAY_OR_MONTH_FIRST = r"^\d{1,2}[-/.] ?\d{1,2}[-/.]"


def open_source(given: Any, settings: Joins, trained: Mapping[str, Sequence[str]] = {}) -> Source:
    """The table of customers, with any others joined to it.

    ``trained`` has the columns that each table gave to the run which is to read this one.
    """
    file_options = field_values(settings, File)
    if name_tables(settings.join, "join", "duplicate-joined-tables"):
        return _JoinedSource(given, settings=settings, trained=trained, **file_options)
    if settings.join_on and not settings.came_from_file("join_on"):
        raise InputError(
            "`join_on=` names the key of a join, but no table is given in `join=`.",
            code="missing-argument",
        )
    return Source(given, **file_options)


def suggesting_joins(trained: Mapping[str, Sequence[str]]) -> AbstractContextManager[None]:
    """Say so if a column that an export lacks came to the run from a joined table."""

    def revise(error: Diagnostic) -> Diagnostic:
        if error.code != "missing-column":
            return error
        origins = []
        for table, columns in trained.items():
            missing = [name for name in columns if repr(name) in error.message]
            if missing:
                origins.append(f"{listing(missing)} from the joined table {table!r}")
        if not origins:
            return error
        message = f"{error.message} The run got {joined(origins)}."
        return Diagnostic(
            error.code,
            message,
            ("Give today's version of each such table in `join=`.", *error.hints[1:]),
        )

    return diagnostics.revising_errors(revise)


@dataclass(frozen=True, eq=False, kw_only=True)
class _JoinedSource(Source, KeepsCells):
    """It has no lazy frame. A large main table waits on disk, and the others stay in memory."""

    settings: Joins
    trained: Mapping[str, Sequence[str]]

    @property
    def place(self) -> None:
        """What is joined, and under which names, differs between commands."""

    @property
    def joined_columns(self) -> dict[str, list[str]]:
        return self.cells.joined_columns

    @cached_property
    def cells(self) -> RawTable | SpilledTable:
        main = Source(self.given, sizes=self.sizes, **field_values(self.settings, File))
        cells = read_or_spill(main)
        if isinstance(cells, RawTable):
            cells = replace(cells.cleaned_for_good(), from_engine=False)
        return _join_tables(cells, table_name(self.given), self.settings, self.trained)

    @property  # if it were kept, the two would keep each other, and so the files
    def _reader(self) -> Reader:
        return _JoiningReader(self)

    def _check_options(self) -> None:
        """The main table's own source does so."""


@dataclass
class _JoiningReader(Reader):
    source: _JoinedSource

    is_read_forwards = True

    def read(self) -> RawTable:
        cells = self.source.cells
        return cells if isinstance(cells, RawTable) else cells.whole()

    def batches(self, columns: Sequence[str] | None) -> Iterator[RawTable]:
        cells = self.source.cells
        return iter([cells]) if isinstance(cells, RawTable) else cells.batches()


def _join_tables(
    main: RawTable | SpilledTable,
    main_name: str | None,
    settings: Joins,
    trained: Mapping[str, Sequence[str]],
) -> RawTable | SpilledTable:
    """Add each table in turn, so that a later one may use the columns of an earlier one.

    Of the main table, only the columns that may be keys are needed for all the rows.
    """
    tables = name_tables(settings.join, "join", "duplicate-joined-tables")
    names_in_run = _names_in_run(list(tables), list(trained))
    named_keys = _named_keys(settings, names_in_run)
    named = [key.partition("=")[0].strip() for key in named_keys.values()]
    keys = main.select(_possible_keys(main.header, named))
    date_order = getattr(settings, "date_order", None)
    for name, given in tables.items():
        first_rows = main if isinstance(main, RawTable) else next(main.batches())
        with naming_joined_table(name):
            other = _read_other(given, settings)
            other = _with_plain_dates(other, date_order, beside=first_rows)
        sides = Side(main_name or "", keys), Side(name, other.frame)
        chosen = _choose_keys(*sides, named_keys.get(name), main_header=main.header)
        prefix = names_in_run[name]
        table = _joined_table(main.header, other, chosen, name, prefix, trained.get(prefix, ()))
        main = main.with_joined(table)
        further_keys = table.cells.select(_possible_keys(table.cells.header, named))
        keys = keys.hstack(table.spread(further_keys))
    return main


def _possible_keys(header: Sequence[str], named: Sequence[str]) -> list[str]:
    given = [spelling for name in named for spelling in same_header(name, header)]
    return [name for name in header if may_be_key(name) or name in given]


def _names_in_run(today: list[str], trained: list[str]) -> dict[str, str]:
    """A file's name may change with each export, so new names stand for the absent ones in turn."""
    new = [name for name in today if name not in trained]
    absent = [name for name in trained if name not in today]
    renamed = dict(zip(new, absent, strict=True)) if len(new) == len(absent) else {}
    return {name: renamed.get(name, name) for name in today}


def _named_keys(settings: Joins, names_in_run: Mapping[str, str]) -> dict[str, str]:
    """The user's "COLUMN" or "COLUMN=ITS_COLUMN" for each table that has one."""
    tables = {fold(alias): name for name, alias in names_in_run.items()}
    tables |= {fold(name): name for name in names_in_run}
    keys = {}
    for entry in settings.join_on:
        table, colon, columns = entry.partition(":")
        if colon and fold(table) in tables:
            keys[tables[fold(table)]] = columns
        elif colon and not settings.came_from_file("join_on"):
            raise unknown("table of `join=`", table, list(names_in_run))
        elif not colon and len(names_in_run) == 1:
            keys[next(iter(names_in_run))] = entry
        elif not colon:
            raise InputError(
                f"Several tables are joined, so `join_on=` must say which one {entry!r} is for.",
                code="unclear-join-key",
                hint=f"Put its name in front, as '{next(iter(names_in_run))}:{entry}'.",
            )
    return keys


def _read_other(table: Any, settings: Joins) -> RawTable:
    """An exact copy of a row says nothing new, so it is no repeat of its key."""
    other = Source(table, encoding=settings.encoding, decimal=settings.decimal).raw().clean()
    if other.frame.to_series().is_unique().all():
        return other
    is_first = other.frame.select(pl.struct(pl.all()).is_first_distinct()).to_series()
    return replace(other, frame=other.frame.filter(is_first), places=other.places.filter(is_first))


def _with_plain_dates(other: RawTable, date_order: str | None, beside: RawTable) -> RawTable:
    """Write dates such as 03/04/2024 with the year first, or the main table's order would hold."""
    columns = _dates_needing_an_order(other.frame)
    usual = DAY_FIRST.get(date_order)
    try:
        dates, _ = as_dates(columns, day_first=None, usual=usual)
    except InputError:
        if _dates_needing_an_order(beside.frame):
            raise
        return other  # the columns that are used will be refused, and only those
    plain = [column.cast(pl.String) for column in dates]
    return replace(other, frame=other.frame.with_columns(plain))


def _dates_needing_an_order(frame: pl.DataFrame) -> list[pl.Series]:
    return [
        column
        for column in frame
        if column.dtype == pl.String
        and column.drop_nulls().head(1000).str.contains(_DAY_OR_MONTH_FIRST).any()
        and holds_dates(column)
    ]


def _choose_keys(
    main: Side, other: Side, named: str | None, main_header: Sequence[str]
) -> list[Key]:
    if named is None:
        keys = find_keys(main, other)
    else:
        ours, _, theirs = named.partition("=")
        ours = resolve_column(ours.strip(), main_header)
        with naming_joined_table(other.name):
            theirs = resolve_column(theirs.strip() or ours, other.frame.columns)
        keys = [Key(main.frame[ours], other.frame[theirs])]
    require_sound(keys[0], other)
    return keys


def _joined_table(
    main_header: Sequence[str],
    other: RawTable,
    keys: list[Key],
    name: str,
    prefix: str,
    trained: Sequence[str],
) -> JoinedTable:
    key = keys[0]
    shared = {shared_key.theirs.name for shared_key in keys}
    names = {
        header: name_column(header, prefix, main_header, trained)
        for header in other.header
        if header not in shared
    }
    description = _describe(name, key, names)
    _progress.say(description)
    frame = other.frame.select(pl.col(header).alias(names[header]) for header in names)
    units = {names[header]: unit for header, unit in other.units.items() if header in names}
    warnings = [warning.prefixed(f"In the table {name!r}: ") for warning in other.warnings]
    if key.rows.has_nulls():
        warnings.append(_partial_match(name, key))
    cells = replace(other, header=frame.columns, frame=frame, units=units, warnings=tuple(warnings))
    return JoinedTable(name=prefix, cells=cells, rows=key.rows, description=description)


def _describe(name: str, key: Key, names: Mapping[str, str]) -> str:
    sentences = [f"Joined {name!r} by {str(key)!r}, which added {counted(len(names), 'column')}."]
    renamed = [new for header, new in names.items() if new != header]
    if renamed:
        sentences.append(f"To keep them apart from others, some are named {listing(renamed)}.")
    return " ".join(sentences)


def _partial_match(name: str, key: Key) -> ReadingWarning:
    unmatched = key.ours.filter(key.rows.is_null())
    examples = unmatched.fill_null("") if unmatched.dtype == pl.String else unmatched
    return ReadingWarning(
        "join-partly-matched",
        f"The table {name!r} has no row for {len(unmatched):,} of {counted(len(key.rows), 'row')}, "
        f"such as those whose {key.ours.name!r} is "
        f"{listing(examples.head(1000).unique(maintain_order=True).head(3))}. They are kept, and "
        "its columns are empty for them.",
        subject=name,
    )
