"""A source that is too large for memory, in parts that each have all the rows of some keys."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain

import polars as pl

from eprofits.io._lazy_frames import WORKING_PREFIX
from eprofits.io._partitioned_frame import SpillDirectory
from eprofits.io._reading_warnings import Places, ReadingWarning
from eprofits.io._source import Source
from eprofits.io._tables import RawTable

_PARTS = 16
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
        first = [batch.cleaned_for_good() for batch in first]
        key = choose_key(first[-1])
    if key is None:
        yield source.raw()
        return
    later = (batch.cleaned_for_good() for batch in batches if len(batch.frame))
    yield from _through_files(chain(_emptying(first), later), key, source.sizes.rows // 2)


def _emptying(batches: list[RawTable]) -> Iterator[RawTable]:
    """The list must not keep the batches that have been written."""
    while batches:
        yield batches.pop(0)


def _through_files(batches: Iterable[RawTable], key: str, most_held: int) -> Iterator[RawTable]:
    files = SpillDirectory()
    warnings: dict[tuple[str, str], ReadingWarning] = {}
    held: list[pl.DataFrame] = []
    like = None
    for batch in batches:
        like = like or replace(batch, frame=batch.frame.clear(), from_file=True)
        for warning in batch.warnings:
            warnings.setdefault((warning.code, warning.subject), warning)
        held.append(batch.frame.with_columns(batch.places.numbers.alias(_PLACE)))
        if sum(map(len, held)) >= most_held:
            _write(held, key, files)
    _write(held, key, files)

    assert like is not None
    for number, partition in enumerate(sorted(files.partitions)):
        rows = files.read(partition)
        yield replace(
            like,
            frame=rows.drop(_PLACE),
            places=Places(like.places.noun, rows[_PLACE]),
            warnings=() if number else tuple(warnings.values()),
        )
        files.remove(partition)
    files.close()


def _write(held: list[pl.DataFrame], key: str, files: SpillDirectory) -> None:
    """Move the rows that are held to their parts' files."""
    if not held:
        return
    rows = pl.concat(held, how="diagonal_relaxed")
    held.clear()
    # As text, since an engine may give one batch's ids another type than the next one's.
    rows = rows.with_columns((pl.col(key).cast(pl.String).hash() % _PARTS).alias(_PART))
    for (number,), part in rows.partition_by(_PART, as_dict=True, include_key=False).items():
        files.add(part, int(number))
