"""Rows in batches. One batch stays in memory, and several wait in temporary files."""

from __future__ import annotations

import shutil
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path
from tempfile import gettempdir, mkdtemp
from typing import Self, TypeVar

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Indices
from eprofits.diagnostics import InputError

_Found = TypeVar("_Found")
Names = Iterable[str] | None  # None for all the columns


@dataclass(frozen=True)
class PartitionedFrame:
    parts: Sequence[pl.LazyFrame]
    sizes: Sequence[int]
    columns: Sequence[str]
    files: SpillDirectory | None = None

    @classmethod
    def of(cls, frames: Iterable[pl.DataFrame]) -> Self:
        parts, sizes, kinds, files = list[pl.LazyFrame](), [], [], None
        for frame in frames:
            if len(parts) == 1:
                parts = [_stored(_collected(parts[0]), files := SpillDirectory())]
            parts.append(_stored(frame, files))
            sizes.append(len(frame))
            # A batch in which a column is empty says nothing of its type.
            kinds.append(frame.clear().drop(e.name for e in frame if e.null_count() == len(e)))
        if files:
            common = pl.concat(kinds, how="diagonal_relaxed").schema
            parts = [each.cast(common) for each in parts]
        return cls(parts, sizes, frame.columns, files)

    def __len__(self) -> int:
        return sum(self.sizes)

    @property
    def spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(accumulate(self.sizes, initial=0))]

    def scan(self, names: Names = None) -> pl.LazyFrame:
        return pl.concat(self._only(names))

    def frame(self, names: Names = None) -> pl.DataFrame:
        """All the rows at once."""
        return pl.concat(map(_collected, self._only(names)))

    def each(
        self, work: Callable[[pl.DataFrame, slice], _Found], names: Names = None
    ) -> Iterator[_Found]:
        """Work on each batch, given its place among all the rows."""
        for part, span in zip(self._only(names), self.spans, strict=True):
            try:
                yield work(_collected(part), span)
            except InputError as error:
                if self.files:
                    among = f"customers {span.start + 1:,} to {span.stop:,}"
                    error._revise(
                        error.diagnostic.with_hint(
                            f"This was found, and is counted, among {among}."
                        )
                    )
                raise

    def take(self, rows: Indices) -> pl.DataFrame:
        """These rows, in this order."""
        if len(self.parts) == 1 or not len(rows):
            return _collected(self.parts[0])[rows]
        order, found = rows.argsort(), []
        rising = rows[order]
        for part, span in zip(self.parts, self.spans, strict=True):
            own = rising[slice(*rising.searchsorted([span.start, span.stop]))] - span.start
            found += [_compact(_collected(part)[own])] if len(own) else []
        return pl.concat(found)[order.argsort()]

    def filter(self, kept: Bools) -> Self:
        parts, sizes = [], []
        for part, span in zip(self.parts, self.spans, strict=True):
            if size := np.count_nonzero(own := kept[span]):
                some = part if size == len(own) else part.filter(pl.Series(own))
                parts.append(some if self.files else _collected(some).lazy())
                sizes.append(int(size))
        return replace(self, parts=parts, sizes=sizes)

    def with_columns(self, new: pl.DataFrame) -> Self:
        """``new`` has a row for each of these rows."""
        pairs = zip(self._only({*self.columns} - {*new.columns}), self.spans, strict=True)
        parts = [
            pl.concat([part, _stored(new[span], self.files)], how="horizontal")
            for part, span in pairs
        ]
        return replace(self, parts=parts, columns=[*dict.fromkeys([*self.columns, *new.columns])])

    def _only(self, names: Names) -> list[pl.LazyFrame]:
        wanted = set(self.columns if names is None else names)
        chosen = pl.selectors.by_name([name for name in self.columns if name in wanted])
        return [each.select(chosen) for each in self.parts]


def _collected(part: pl.LazyFrame) -> pl.DataFrame:
    return part.collect(engine="in-memory")


def _compact(rows: pl.DataFrame) -> pl.DataFrame:
    """Copy the text, which would otherwise keep all the text of its batch in memory."""
    return rows.with_columns(pl.col(pl.String) + "")


def _stored(rows: pl.DataFrame, files: SpillDirectory | None) -> pl.LazyFrame:
    try:
        return files.add(rows) if files else rows.lazy()
    except (OSError, pl.exceptions.ComputeError) as error:
        raise InputError(
            f"A table of this size waits in temporary files, which cannot be written in "
            f"{gettempdir()!r} ({error}). Free some space there, or name another folder in the "
            "environment variable TMPDIR."
        ) from error


class SpillDirectory:
    """Rows in temporary files, which last for as long as this does."""

    def __init__(self) -> None:
        self._folder, self._parts = Path(mkdtemp(prefix="eprofits-")), list[Path]()
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

    def add(self, rows: pl.DataFrame) -> pl.LazyFrame:
        self._parts.append(self._folder / f"{len(self._parts)}.parquet")
        rows.write_parquet(self._parts[-1], compression="lz4", statistics=False)
        return _scanned(self._parts[-1:])

    @property
    def frame(self) -> pl.LazyFrame:
        return _scanned(self._parts)


def _scanned(parts: list[Path]) -> pl.LazyFrame:
    return pl.scan_parquet(parts, glob=False, hive_partitioning=False)
