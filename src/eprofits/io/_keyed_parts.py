"""A source that is too large for memory, in parts that each have all the rows of some keys."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain

import polars as pl

from eprofits._threads import map_ahead
from eprofits.io._lazy_frames import WORKING_PREFIX
from eprofits.io._partitioned_frame import SpillDirectory
from eprofits.io._reading_warnings import Places, ReadingWarning
from eprofits.io._source import Source
from eprofits.io._tables import RawTable

_PARTS = 16
_GLANCE = 50_000  # rows, from which the key is chosen
_PART = f"{WORKING_PREFIX}part"
_PLACE = f"{WORKING_PREFIX}place"


def read_in_parts(
    source: Source, choose_key: Callable[[RawTable], str | None]
) -> Iterator[RawTable]:
    """A small source is one part, and so is one in whose first rows no key is chosen."""
    batches = source.batches()
    first = []
    rows = 0
    for batch in batches:
        first.append(batch)
        rows += len(batch.frame)
        if rows > source.sizes.whole_rows:
            break
    if len(first) == 1 and not batch.from_engine and rows <= source.sizes.whole_rows:
        yield batch
        return
    key = None
    if rows > source.sizes.whole_rows and not batch.joined:
        places = Places(batch.places.noun, batch.places.numbers[:_GLANCE])
        key = choose_key(replace(batch, frame=batch.frame[:_GLANCE], places=places))
    if key is None:
        yield source.raw()
        return
    groups = _in_groups(chain(_emptying(first), batches), source.sizes.rows // 2)
    with closing(SpillDirectory()) as files:
        # One thread writes while the next rows are read, so each part keeps the source's order.
        written = list(map_ahead(partial(_write, key=key, files=files), groups, threads=1))
        yield from _read_back(files, written)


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


def _write(batches: list[RawTable], key: str, files: SpillDirectory) -> RawTable:
    """Clean the rows and add them to their parts. Return no rows, with all else that they had."""
    batches = [batch.cleaned_for_good() for batch in batches]
    frames = [batch.frame.with_columns(batch.places.numbers.alias(_PLACE)) for batch in batches]
    rows = pl.concat(frames, how="diagonal_relaxed")
    # As text, since an engine may give one batch's ids another type than the next one's.
    rows = rows.with_columns((pl.col(key).cast(pl.String).hash() % _PARTS).alias(_PART))
    for (number,), part in rows.partition_by(_PART, as_dict=True, include_key=False).items():
        files.add(part, int(number))
    warnings = tuple(warning for batch in batches for warning in batch.warnings)
    first = batches[0]
    return replace(first, frame=pl.DataFrame(), places=Places(first.places.noun), warnings=warnings)


def _read_back(files: SpillDirectory, written: list[RawTable]) -> Iterator[RawTable]:
    warnings: dict[tuple[str, str], ReadingWarning] = {}
    for group in written:
        for warning in group.warnings:
            warnings.setdefault((warning.code, warning.subject), warning)
    for number, partition in enumerate(sorted(files.partitions)):
        rows = files.read(partition)
        files.remove(partition)
        yield replace(
            written[0],
            frame=rows.drop(_PLACE),
            places=Places(written[0].places.noun, rows[_PLACE]),
            warnings=() if number else tuple(warnings.values()),
            from_file=True,  # no caller looks for these rows in the user's own frame
        )
