"""A source that is too large for memory, in parts that each have all the rows of some keys."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import polars as pl

from eprofits._cached import caching, command_cache
from eprofits._threads import map_ahead
from eprofits.io._distinct_values import MISSING
from eprofits.io._lazy_frames import WORKING_PREFIX
from eprofits.io._partitioned_frame import SpillDirectory, concat_relaxed
from eprofits.io._paths import is_path
from eprofits.io._reading_warnings import Places, ReadingWarning
from eprofits.io._source import Source
from eprofits.io._tables import RawTable

_PARTS = 16
_GLANCE = 50_000  # rows, from which the key is chosen
_PART = f"{WORKING_PREFIX}part"
_PLACE = f"{WORKING_PREFIX}place"


@dataclass(frozen=True)
class KeyedParts:
    """They wait on disk until the command ends. Each is a random sample of the keys."""

    source: Source
    key: str
    glance: RawTable  # the source's first rows
    layout: RawTable  # no rows, but all else that they had
    files: SpillDirectory
    # By partition, the columns that hold anything. The first has the most of them.
    filled: Mapping[int, set[str]]

    @property
    def first(self) -> RawTable:
        """It has the warnings of reading the whole source."""
        return self._read(next(iter(self.filled)))

    @property
    def later(self) -> Iterator[RawTable]:
        for partition in list(self.filled)[1:]:
            yield replace(self._read(partition), warnings=())

    @property
    def first_shows_every_column(self) -> bool:
        of_first, *of_later = self.filled.values()
        return all(columns <= of_first for columns in of_later)

    def _read(self, partition: int) -> RawTable:
        rows = self.files.read(partition)
        return replace(
            self.layout,
            frame=rows.drop(_PLACE),
            places=Places(self.layout.places.noun, rows[_PLACE]),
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
    batches = source.batches()
    first = []
    rows = 0
    for batch in batches:
        first.append(batch)
        rows += len(batch.frame)
        if rows > source.sizes.whole_rows:
            break
    is_small = rows <= source.sizes.whole_rows
    if is_small and len(first) == 1 and not batch.from_engine:
        return batch
    if is_small and batch.from_engine and not is_path(source.given):
        return _as_one_table(first)  # as a query may be slow to run again
    if is_small or batch.joined:
        return source.raw()
    places = Places(first[0].places.noun, first[0].places.numbers[:_GLANCE])
    glance = replace(first[0], frame=first[0].frame[:_GLANCE], places=places, ends_table=False)
    key = choose_key(glance)
    if key is None:
        return source.raw()
    groups = _in_groups(chain(_emptying(first), batches), source.sizes.rows // 2)
    filled = defaultdict[int, set[str]](set)
    with caching() as until_the_end:
        files = until_the_end.enter_context(closing(SpillDirectory()))
        # One thread writes while the next rows are read, so each part keeps the source's order.
        write = partial(_write, key=key, files=files, filled=filled)
        written = list(map_ahead(write, groups, threads=1))
    warnings: dict[tuple[str, str], ReadingWarning] = {}
    for group in written:
        for warning in group.warnings:
            warnings.setdefault((warning.code, warning.subject), warning)
    layout = replace(written[0], warnings=tuple(warnings.values()))
    fullest_first = sorted(filled, key=lambda partition: (-len(filled[partition]), partition))
    return KeyedParts(
        source=source,
        key=key,
        glance=glance,
        layout=layout,
        files=files,
        filled={partition: filled[partition] for partition in fullest_first},
    )


def _as_one_table(batches: list[RawTable]) -> RawTable:
    frame = concat_relaxed([batch.frame for batch in batches])
    places = Places.consecutive(batches[0].places.noun, len(frame))
    return replace(batches[0], frame=frame, places=places, from_engine=False, ends_table=True)


def _emptying(batches: list[RawTable]) -> Iterator[RawTable]:
    """The list must not keep the batches that have been written."""
    while batches:
        yield batches.pop(0)


def _in_groups(batches: Iterable[RawTable], least_rows: int) -> Iterator[list[RawTable]]:
    """Small batches would make very many files."""
    group = []
    for batch in batches:
        if len(batch.frame):
            group.append(batch)
        if sum(len(held.frame) for held in group) >= least_rows:
            yield group
            group = []
    if group:
        yield group


def _write(
    batches: list[RawTable], key: str, files: SpillDirectory, filled: dict[int, set[str]]
) -> RawTable:
    """Clean the rows and add them to their parts. Return no rows, with all else that they had."""
    batches = [batch.cleaned_for_good() for batch in batches]
    frames = [batch.frame.with_columns(batch.places.numbers.alias(_PLACE)) for batch in batches]
    rows = concat_relaxed(frames)
    rows = rows.with_columns(_part_of(pl.col(key)).alias(_PART))
    for (number,), part in rows.partition_by(_PART, as_dict=True, include_key=False).items():
        files.add(part, int(number))
        filled[int(number)] |= {column.name for column in part if column.count()}
    warnings = tuple(warning for batch in batches for warning in batch.warnings)
    first = batches[0]
    return replace(first, frame=pl.DataFrame(), places=Places(first.places.noun), warnings=warnings)


def _part_of(key: pl.Expr) -> pl.Expr:
    """Keys that will be equal once they are typed, as 7 and 7.0 are, must share a part."""
    text = key.cast(pl.String)  # an engine may give one batch's keys another type than the next's
    number = text.cast(pl.Float64, strict=False)
    # Rows without a key are spread evenly, so that no part seems to lack more than the whole does.
    is_missing = text.str.contains(MISSING).fill_null(True)
    hashed = (
        pl.when(is_missing).then(pl.col(_PLACE).hash()).when(number.is_null()).then(text.hash())
    )
    return hashed.otherwise(number.hash()) % _PARTS
