"""A later export, with its columns named and typed as the run had them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import narwhals as nw
import polars as pl

from eprofits import _progress, diagnostics
from eprofits._text import listing
from eprofits.data._headers import resolve_column, same_header
from eprofits.data._ids import id_column
from eprofits.diagnostics import InputError
from eprofits.io._keyed_parts import KeyedParts
from eprofits.io._source import Source
from eprofits.io._spilled_table import SpilledTable, read_or_spill
from eprofits.io._tables import RawTable, Table


@dataclass(frozen=True)
class Export:
    """Its headers may be spelt otherwise than the run's, as "Monthly Fee" for "monthly_fee"."""

    cells: RawTable | KeyedParts | SpilledTable | Source  # a source has a lazy frame
    named_id: str | None = None

    @cached_property
    def header(self) -> list[str]:
        cells = self.cells.layout if isinstance(self.cells, KeyedParts) else self.cells
        return _tidy(cells.header)

    def has(self, name: str) -> bool:
        return bool(same_header(name, self.header))

    def id_column(self, usual: str | None) -> str | None:
        """The column that the user named, or else the run's."""
        return id_column(self.named_id, self.header, usual)

    def carried_columns(
        self, given: Sequence[str], known: Sequence[str], reserved: Sequence[str]
    ) -> list[str]:
        """The columns to copy onto a list, spelt as the run does where it knows them."""
        columns = []
        for entry in given:
            names = [entry] if self.has(entry) else entry.split(",")
            columns += [resolve_column(name.strip(), self.header) for name in names if name]
        carried = []
        for column in columns:
            if same_header(column, reserved):
                raise InputError(
                    f"The list has a column {column!r} of its own, so `carry=` cannot copy yours.",
                    code="reserved-column",
                    hint="Rename it in the export.",
                )
            spellings = same_header(column, known)
            carried.append(spellings[0] if spellings else column)
        return list(dict.fromkeys(carried))

    def find_columns(
        self, needed: Sequence[str], usual_id: str | None, renamed: Mapping[str, str] = {}
    ) -> dict[str, str]:
        """The export's header for each of the run's. ``renamed`` has those that the user gave."""
        wanted = {name: name for name in needed} | dict(renamed)
        required = list(wanted.values())
        if usual_id and self.named_id is None:
            required.append(usual_id)
        missing = [name for name in required if not self.has(name)]
        if missing:
            raise InputError(
                f"The customers have no column {listing(missing)}, which the run needs.",
                code="missing-column",
                hint=(
                    "Add it to the export.",
                    f"The file's columns are {listing(self.header, 40)}.",
                ),
            )
        return {ours: resolve_column(name, self.header) for ours, name in wanted.items()}

    def batches(
        self, headers: Mapping[str, str], text: Collection[str], also: Collection[str] = ()
    ) -> Iterator[tuple[Table, pl.DataFrame]]:
        """Each batch as it was written, and the same under the run's names.

        ``headers`` comes from :meth:`find_columns`. Those columns are typed, unless they are among
        ``text``. Of a large source only they are read, and ``also`` these.
        """
        typed = _typed_headers(headers, text)
        wanted = {*headers.values(), *also}
        columns = [name for name in self.header if name in wanted]
        cells = self.cells
        if isinstance(cells, Source) and _has_text(cells, typed):
            cells = read_or_spill(cells, columns)  # as the rules for text need all of a column

        if isinstance(cells, SpilledTable):
            names = set(self.header)
            for table in cells.without(names - wanted).table(text=names - typed).batches():
                yield table, _renamed(table, headers)
            return
        for batch in _raw_batches(cells, columns):
            yield _under_our_names(batch, headers, text, also)

    def read(
        self, headers: Mapping[str, str], text: Collection[str], also: Collection[str] = ()
    ) -> tuple[Table, pl.DataFrame]:
        """An export that is in memory, or the first of its parts."""
        assert isinstance(self.cells, RawTable | KeyedParts)
        cells = self.cells.first if isinstance(self.cells, KeyedParts) else self.cells
        return _under_our_names(cells, headers, text, also)

    @property
    def batch_rows(self) -> int:
        """The rows to hold in memory at once, of a table that is made from it."""
        if isinstance(self.cells, RawTable):
            return len(self.cells.frame)
        source = self.cells.source if isinstance(self.cells, KeyedParts) else self.cells
        return source.sizes.rows // 4


def _has_text(source: Source, names: Collection[str]) -> bool:
    schema = source.lazy_frame.collect_schema()
    types = [schema[name] for name in names]
    return not all(kind.is_numeric() or kind.is_temporal() or kind == nw.Boolean for kind in types)


def _raw_batches(cells: RawTable | KeyedParts | Source, columns: list[str]) -> Iterable[RawTable]:
    if isinstance(cells, RawTable):
        return [cells]
    if isinstance(cells, KeyedParts):
        return chain([cells.first], cells.later)
    batches = cells.batches(columns)
    count = cells.count_batches(columns)
    return batches if count == 1 else _progress.track(batches, count, "Reading")


def _tidy(header: Sequence[str]) -> list[str]:
    return [" ".join(name.split()) for name in header]


def _typed_headers(headers: Mapping[str, str], text: Collection[str]) -> set[str]:
    return {header for name, header in headers.items() if name not in text}


def renamed_rows(
    cells: RawTable, headers: Mapping[str, str], text: Collection[str]
) -> pl.DataFrame:
    _, rows = _under_our_names(cells, headers, text, also=())
    return rows


def _under_our_names(
    cells: RawTable, headers: Mapping[str, str], text: Collection[str], also: Collection[str]
) -> tuple[Table, pl.DataFrame]:
    typed = _typed_headers(headers, text)
    wanted = {*headers.values(), *also}
    names = set(_tidy(cells.header))
    table = cells.table(unused=names - wanted, text=names - typed)
    return table, _renamed(table, headers)


def _renamed(table: Table, headers: Mapping[str, str]) -> pl.DataFrame:
    """It also gives the table's warnings."""
    columns = set(table.frame.columns)
    unreadable = [header for header in headers.values() if header not in columns]
    if unreadable:
        raise InputError(
            f"The column {listing(unreadable)} holds neither numbers, text nor dates.",
            code="unreadable-columns",
            hint="Convert it to one of those.",
        )
    diagnostics.emit(*table.warnings)
    # These have a name of the run's, for which the user has named another column.
    displaced = headers.keys() & (columns - set(headers.values()))
    return table.frame.drop(displaced).rename({header: name for name, header in headers.items()})
