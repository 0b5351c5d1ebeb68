"""A source that is too large for memory, in parts that each have all the rows of some keys."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain

import polars as pl

from eprofits._cached import caching, command_cache
from eprofits._threads import map_ahead
from eprofits.io._distinct_values import MISSING
from eprofits.io._large_tables import (
    distinct_warnings,
    whole_or_batches,
    without_rows,
)
from eprofits.io._lazy_frames import WORKING_PREFIX
from eprofits.io._partitioned_frame import SpillDirectory, concat_relaxed
from eprofits.io._reading_warnings import Places
from eprofits.io._source import Source
from eprofits.io._tables import RawTable

EACH_ROW = f"{WORKING_PREFIX}row"  # as a key: no two rows belong together
_PARTS = 16
_GLANCE = 50_000  # rows, from which the key is chosen
_VALUES_SHOWN = 50  # of each column, by the first part
_HASH = f"{WORKING_PREFIX}hash"  # of the key
_PART = f"{WORKING_PREFIX}part"
_PLACE = f"{WORKING_PREFIX}place"
_JOINED_ROW = f"{WORKING_PREFIX}row in "


@dataclass(frozen=True)
class KeyedParts:
    """They wait on disk until the command ends. Each is a random sample of the keys."""

    source: Source
    key: str
    glance: RawTable  # the source's first rows
    layout: RawTable  # no rows, but all else that they had
    files: SpillDirectory
    examples: pl.Series  # the hashes of the keys that the first part takes from all the others

    @property
    def first(self) -> RawTable:
        """It shows each column's values, however rare, and has the warnings of the reading."""
        return self._table(self._first_rows)

    @property
    def later(self) -> Iterator[RawTable]:
        for rows in self._later_rows():
            yield replace(self._table(rows), warnings=())

    @property
    def row_numbers(self) -> list[pl.Series]:
        """For each part, the numbers of its rows among all the source's, counted from 1."""
        parts = [self._first_rows, *self._later_rows([EACH_ROW, _HASH])]
        return [rows[EACH_ROW] for rows in parts]

    def select(self, names: Collection[str]) -> RawTable:
        """All the rows in their order, with only these columns."""
        joined_rows = [
            _JOINED_ROW + table.name
            for table in self.layout.joined
            if set(table.cells.header) & set(names)
        ]
        rows = self._read(self._partitions, [*names, *joined_rows, _PLACE, EACH_ROW])
        return self._table(rows.sort(EACH_ROW))

    def sample_by(self, key: str) -> RawTable:
        """All the rows of a random sample of another column's values."""
        parts = (self._read([partition]) for partition in self._partitions)
        samples = [rows.filter(_hashes(rows, key) % _PARTS == 0) for rows in parts]
        return self._table(concat_relaxed(samples, self.layout.number_format.decimal))

    @property
    def _partitions(self) -> list[int]:
        return sorted(self.files.partitions)

    @property
    def _is_example(self) -> pl.Expr:
        return pl.col(_HASH).is_in(self.examples.implode())

    @property
    def _first_rows(self) -> pl.DataFrame:
        first = self._partitions[0]
        partitions = sorted({first, *(self.examples % _PARTS)})
        is_in_first = self._is_example | (pl.col(_HASH) % _PARTS == first)
        return self._read(partitions, where=is_in_first)

    def _later_rows(self, names: Collection[str] | None = None) -> Iterator[pl.DataFrame]:
        for partition in self._partitions[1:]:
            rows = self._read([partition], names, where=~self._is_example)
            if len(rows):
                yield rows

    def _read(
        self,
        partitions: Sequence[int],
        names: Collection[str] | None = None,
        where: pl.Expr | None = None,
    ) -> pl.DataFrame:
        files = []
        for partition in partitions:
            files += self.files.read(partition, names, where)
        return concat_relaxed(files, self.layout.number_format.decimal).rechunk()

    def _table(self, rows: pl.DataFrame) -> RawTable:
        joined = [
            table.for_rows(rows[_JOINED_ROW + table.name], rows.columns)
            for table in self.layout.joined
            if _JOINED_ROW + table.name in rows.columns
        ]
        frame = rows.drop(pl.selectors.starts_with(WORKING_PREFIX))
        return replace(
            self.layout,
            header=frame.columns,
            frame=frame,
            places=Places(self.layout.places.noun, rows[_PLACE]),
            joined=tuple(joined),
            from_file=True,  # no caller looks for these rows in the user's own frame
        )


def read_in_parts(
    source: Source, choose_key: Callable[[RawTable], str | None]
) -> RawTable | KeyedParts:
    """A small source is read whole, and so is one in whose first rows no key is chosen.

    The steps of a command share one reading.
    """
    readings = command_cache(KeyedParts)
    reading: RawTable | KeyedParts | None = readings.get(source.place)
    if isinstance(reading, KeyedParts) and choose_key(reading.glance) != reading.key:
        reading = None
    if reading is None:
        reading = _read(source, choose_key)
        if source.place is not None:
            readings[source.place] = reading
    return reading


def _read(source: Source, choose_key: Callable[[RawTable], str | None]) -> RawTable | KeyedParts:
    batches = whole_or_batches(source)
    if isinstance(batches, RawTable):
        return batches
    first_batch = next(batches)
    glance = first_batch.head(_GLANCE)
    key = choose_key(glance)
    if key is None:
        return source.raw()
    groups = _in_groups(chain([first_batch], batches), source.sizes.rows // 2)
    with caching() as until_the_end:
        files = until_the_end.enter_context(closing(SpillDirectory()))
        writer = _Writer(key, files)
        # One thread writes while the next rows are cleaned, so each part keeps the source's order.
        written = list(map_ahead(writer.write, groups, threads=1))
    layout = replace(written[0], warnings=distinct_warnings(written))
    return KeyedParts(
        source=source,
        key=key,
        glance=glance,
        layout=layout,
        files=files,
        examples=pl.concat(writer.examples),
    )


def _in_groups(batches: Iterable[RawTable], least_rows: int) -> Iterator[list[RawTable]]:
    """Clean batches, several at a time, because small ones would make very many files."""
    group = []
    for batch in batches:
        if len(batch.frame):
            group.append(batch.cleaned_for_good())
        if sum(len(held.frame) for held in group) >= least_rows:
            yield group
            group = []
    if group:
        yield group


@dataclass
class _Writer:
    key: str
    files: SpillDirectory
    shown: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    examples: list[pl.Series] = field(default_factory=list)
    rows_written: int = 0

    def write(self, batches: list[RawTable]) -> RawTable:
        """Add the clean rows to their parts. Return all that they had but the rows."""
        decimal = batches[0].number_format.decimal
        rows = concat_relaxed([_with_working_columns(batch) for batch in batches], decimal)
        rows = rows.with_row_index(EACH_ROW, offset=self.rows_written + 1)
        self.rows_written += len(rows)
        rows = rows.with_columns(_hashes(rows, self.key).alias(_HASH))
        rows = rows.with_columns((pl.col(_HASH) % _PARTS).alias(_PART))
        parts = rows.partition_by(_PART, as_dict=True, include_key=False)
        for (number,), part in parts.items():
            self.files.add(part, int(number))
        # What the first part has anyway need not be fetched from the others.
        for some_rows in (parts.get((0,), rows), rows):
            for column in some_rows.drop(pl.selectors.starts_with(WORKING_PREFIX)):
                self.examples.append(some_rows[_HASH].gather(self._rows_with_new_values(column)))
        return replace(without_rows(batches[0]), warnings=distinct_warnings(batches))

    def _rows_with_new_values(self, column: pl.Series) -> list[int]:
        """One customer's status, currency or discount may change how all are to be read."""
        shown = self.shown[column.name]
        if len(shown) >= _VALUES_SHOWN:
            return []
        places = []
        for place in column.arg_unique().head(2 * _VALUES_SHOWN):
            value = repr(column[place])
            if value not in shown and len(shown) < _VALUES_SHOWN:
                shown.add(value)
                places.append(place)
        return places


def _with_working_columns(cells: RawTable) -> pl.DataFrame:
    joined_rows = [table.rows.alias(_JOINED_ROW + table.name) for table in cells.joined]
    return cells.frame.with_columns(*joined_rows, cells.places.numbers.alias(_PLACE))


def _hashes(rows: pl.DataFrame, key: str) -> pl.Series:
    """Keys that may be equal once they are typed, as 7 and 7.0 or Ann and ANN, share a hash."""
    keys = rows[key].cast(pl.String)  # an engine may give each batch's keys another type
    if keys.str.contains("[^[:ascii:]]").any():  # as this is slow
        keys = keys.str.normalize("NFKC")
    text = pl.lit(keys)
    number = text.cast(pl.Float64, strict=False)
    folded = text.str.to_lowercase().str.replace_all(" ", "", literal=True)
    # Rows without a key are spread evenly, so that no part seems to lack more than the whole does.
    is_missing = text.str.contains(MISSING).fill_null(True)
    of_key = pl.when(number.is_null()).then(folded.hash()).otherwise(number.hash())
    hashed = pl.when(is_missing).then(pl.col(_PLACE).hash()).otherwise(of_key)
    return rows.select(hashed).to_series()
