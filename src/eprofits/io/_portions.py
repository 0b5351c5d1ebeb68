"""A table that need not fit in memory, read a batch of rows at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import narwhals as nw
import polars as pl

from eprofits.io._lazy_frames import collected
from eprofits.io._source import RawTable, is_path, read_raw, reading, streamed
from eprofits.io._type_inference import Places

ROWS, CELLS = 2**20, 2**25  # the most in a batch, but for the last
_SPARE = 8  # the last batch may be longer by one part in so many, so that none is tiny


@dataclass(frozen=True)
class Portions:
    """A large Parquet file or folder, or a lazy frame."""

    source: Any
    frame: Any
    options: Mapping[str, Any]

    @classmethod
    def of(cls, source: Any, **options: Any) -> Self | None:
        """None for a source that is read whole."""
        frame = streamed(source)
        return None if frame is None else cls(source, frame, options)

    @property
    def header(self) -> list[str]:
        return list(self.frame.collect_schema())

    def read(
        self, columns: Sequence[str], typed: Iterable[str]
    ) -> tuple[Iterator[RawTable], int | None]:
        """The batches, and their number if that is known. ``typed`` columns are read by the rules
        for cells, which need all of a column's text at once, so any such text makes one batch."""
        frame, schema = self.frame.select(*columns), self.frame.collect_schema()
        kinds = (schema[name] for name in typed)
        if not all(e.is_numeric() or e.is_temporal() or e == nw.Boolean for e in kinds):
            return self._batches((collected(each), True) for each in [frame]), 1
        size = min(ROWS, CELLS // len(columns))
        if not is_path(self.source):
            return self._batches(_evened(frame, size)), None
        # Streaming would read far ahead of a slow consumer, and a slice reads only its own rows.
        rows = collected(frame.select(nw.len())).item()
        starts = range(0, max(rows - size // _SPARE, 1), size)
        slices = (
            (frame.to_native()[start:end].collect(), end == rows)
            for start, end in pairwise([*starts, rows])
        )
        return self._batches(slices), len(starts)

    def _batches(self, found: Iterable[tuple[pl.DataFrame, bool]]) -> Iterator[RawTable]:
        done = 0
        with reading(self.source, "Parquet file") if is_path(self.source) else nullcontext():
            for part, last in found:
                cells = read_raw(part, **self.options)
                places = Places(cells.places.noun, cells.places.numbers + done)
                yield replace(cells, places=places, ends=(not done, last))
                done += len(part)


def parts(frame: Any, rows: int) -> Iterator[pl.DataFrame]:
    """An engine's rows in their order, at most so many at a time."""
    native = frame.to_native()
    if isinstance(native, pl.LazyFrame):
        yield from native.collect_batches(chunk_size=rows)
    elif frame.implementation.is_duckdb():
        reader = getattr(native, "to_arrow_reader", None) or native.fetch_arrow_reader
        yield from map(pl.DataFrame, reader(rows))
    else:
        pieces = (
            map(nw.from_native, native.partitions) if frame.implementation.is_dask() else [frame]
        )
        for each in pieces:
            yield from collected(each).iter_slices(rows)


def _evened(frame: Any, size: int) -> Iterator[tuple[pl.DataFrame, bool]]:
    """Batches that do not depend on how the engine splits its rows, and whether each is last."""
    held = None
    for part in filter(len, parts(frame, size // _SPARE + 1)):
        held = part if held is None else pl.concat([held, part], how="vertical_relaxed")
        if len(held) > size + size // _SPARE:
            yield held[:size], False
            held = held[size:]
    yield collected(frame) if held is None else held, True
