"""Rows that need not fit in memory. ``SpillDirectory`` is the one place that puts any on disk."""

import shutil
import weakref
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import accumulate, count, pairwise
from pathlib import Path
from tempfile import gettempdir, mkdtemp
from typing import Self, TypeVar

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools, Indices
from eprofits.diagnostics import Diagnostic, InputError

_Result = TypeVar("_Result")
_Frame = TypeVar("_Frame", pl.DataFrame, pl.LazyFrame)
Names = Iterable[str] | None  # None for all the columns


class SpillDirectory:
    """Rows in temporary files, which last until this is closed or is no longer referred to.

    Rows may be added to numbered partitions, so that each can later be read on its own.
    """

    def __init__(self) -> None:
        self._folder = Path(mkdtemp(prefix="eprofits-"))
        self._files = defaultdict[int, list[Path]](list)
        self._file_numbers = count()
        self._remove = weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

    @property
    def partitions(self) -> list[int]:
        return list(self._files)

    def add(self, rows: pl.DataFrame, partition: int = 0) -> pl.LazyFrame:
        """Write the rows, and return a scan of them."""
        path = self._folder / f"{next(self._file_numbers)}.parquet"
        rows.write_parquet(path, compression="lz4", statistics=False)
        self._files[partition].append(path)
        return _scan([path])

    def scan(self, partition: int = 0, schema: pl.Schema | None = None) -> pl.LazyFrame:
        """A partition's rows in their order. Those that lack a column of ``schema`` get nulls."""
        return _scan(self._files[partition], schema)

    def read(
        self, partition: int, names: Collection[str] | None, where: pl.Expr | None
    ) -> list[pl.DataFrame]:
        """A partition's files, which may differ in their columns and in the types of those."""
        columns = pl.all() if names is None else pl.selectors.by_name(names, require_all=False)
        scans = [_scan([path]) for path in self._files[partition]]
        if where is not None:
            scans = [scan.filter(where) for scan in scans]
        return pl.collect_all(scan.select(columns) for scan in scans)

    def remove(self, partition: int) -> None:
        for path in self._files.pop(partition, []):
            path.unlink()

    def close(self) -> None:
        self._remove()


def _scan(files: list[Path], schema: pl.Schema | None = None) -> pl.LazyFrame:
    return pl.scan_parquet(
        files,
        glob=False,
        hive_partitioning=False,
        schema=schema,
        missing_columns="raise" if schema is None else "insert",
    )


@dataclass(frozen=True)
class PartitionedFrame:
    """A table in batches. One batch stays in memory, and several wait in a ``SpillDirectory``."""

    parts: Sequence[pl.LazyFrame]
    sizes: Sequence[int]
    columns: Sequence[str]
    files: SpillDirectory | None = None

    @classmethod
    def from_batches(cls, batches: Iterable[pl.DataFrame], decimal: str | None = None) -> Self:
        """There must be at least one. They get common types, as by ``concat_relaxed``."""
        parts: list[pl.LazyFrame] = []
        sizes = []
        typed_columns = []
        files = None
        for batch in batches:
            if len(parts) == 1:
                files = SpillDirectory()
                parts = [_store(_load(parts[0]), files)]
            parts.append(_store(batch, files))
            sizes.append(len(batch))
            typed_columns.append(_typed_columns(batch))
        if files is not None:
            common_types = pl.concat(typed_columns, how="diagonal_relaxed").schema
            parts = [_with_types(part, common_types, decimal) for part in parts]
        return cls(parts=parts, sizes=sizes, columns=batch.columns, files=files)

    def __len__(self) -> int:
        return sum(self.sizes)

    @property
    def spans(self) -> list[slice]:
        """The place of each batch among all the rows."""
        return [slice(start, stop) for start, stop in pairwise(accumulate(self.sizes, initial=0))]

    def scan(self, names: Names = None) -> pl.LazyFrame:
        return pl.concat(self._select(names))

    def frame(self, names: Names = None) -> pl.DataFrame:
        """All the rows at once."""
        return pl.concat(map(_load, self._select(names)))

    def batches(self, names: Names = None) -> Iterator[pl.DataFrame]:
        return self.map_batches(lambda frame, _: frame, names)

    def map_batches(
        self, work: Callable[[pl.DataFrame, slice], _Result], names: Names = None
    ) -> Iterator[_Result]:
        """Work on each batch, given its place among all the rows."""
        for part, span in zip(self._select(names), self.spans, strict=True):
            locating = diagnostics.revising_errors(_locate_in(span))
            with nullcontext() if self.files is None else locating:
                yield work(_load(part), span)

    def take(self, rows: Indices) -> pl.DataFrame:
        """These rows, in this order."""
        if len(self.parts) == 1 or not len(rows):
            return _load(self.parts[0])[rows]
        order = rows.argsort()
        ascending = rows[order]
        taken = []
        for part, span in zip(self.parts, self.spans, strict=True):
            first, last = ascending.searchsorted([span.start, span.stop])
            if first < last:
                taken.append(_copy_text(_load(part)[ascending[first:last] - span.start]))
        return pl.concat(taken)[order.argsort()]

    def filter(self, kept: Bools) -> Self:
        parts = []
        sizes = []
        for part, span in zip(self.parts, self.spans, strict=True):
            kept_here = kept[span]
            size = int(np.count_nonzero(kept_here))
            if size == 0:
                continue
            if size < len(kept_here):
                part = part.filter(pl.Series(kept_here))
            if self.files is None:
                part = _load(part).lazy()
            parts.append(part)
            sizes.append(size)
        return replace(self, parts=parts, sizes=sizes)

    def with_columns(self, new: pl.DataFrame) -> Self:
        """``new`` has a row for each of these rows."""
        unchanged = self._select(set(self.columns) - set(new.columns))
        parts = [
            pl.concat([part, _store(new[span], self.files)], how="horizontal")
            for part, span in zip(unchanged, self.spans, strict=True)
        ]
        columns = list(dict.fromkeys([*self.columns, *new.columns]))
        return replace(self, parts=parts, columns=columns)

    def _select(self, names: Names) -> list[pl.LazyFrame]:
        wanted = set(self.columns if names is None else names)
        selector = pl.selectors.by_name([name for name in self.columns if name in wanted])
        return [part.select(selector) for part in self.parts]


def concat_relaxed(batches: Sequence[pl.DataFrame], decimal: str | None = None) -> pl.DataFrame:
    """Each column gets a type that holds the values of all the batches.

    SQLite may hold text among numbers. Those then become text too, with the ``decimal`` mark.
    """
    types = pl.concat(map(_typed_columns, batches), how="diagonal_relaxed").schema
    typed = [_with_types(batch, types, decimal) for batch in batches]
    return pl.concat(typed, how="diagonal_relaxed")


def _with_types(rows: _Frame, types: pl.Schema, decimal: str | None) -> _Frame:
    before = rows.collect_schema()
    present = {name: dtype for name, dtype in types.items() if name in before}
    rows = rows.cast(pl.Schema(present))
    if decimal is None:
        return rows
    retyped = [name for name in present if before[name].is_float() and types[name] == pl.String]
    return rows.with_columns(pl.selectors.by_name(retyped).str.replace(".", decimal, literal=True))


def _typed_columns(batch: pl.DataFrame) -> pl.DataFrame:
    """No rows. A batch in which a column is empty says nothing of its type."""
    empty = [column.name for column in batch if column.null_count() == len(column)]
    return batch.clear().drop(empty)


def in_batches(blocks: Iterable[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    """Join small blocks until each batch but the last has so many rows. None is empty."""
    held: list[pl.DataFrame] = []
    for block in blocks:
        if len(block):
            held.append(block)
        if sum(map(len, held)) >= rows:
            yield pl.concat(held)
            held = []
    if held:
        yield pl.concat(held)


def _locate_in(span: slice) -> Callable[[Diagnostic], Diagnostic]:
    hint = f"This was found, and is counted, among customers {span.start + 1:,} to {span.stop:,}."
    return lambda error: error.with_hint(hint)


def _load(part: pl.LazyFrame) -> pl.DataFrame:
    return part.collect(engine="in-memory")


def _copy_text(rows: pl.DataFrame) -> pl.DataFrame:
    """Text that is not copied keeps all the text of its batch in memory."""
    return rows.with_columns(pl.col(pl.String) + "")


def _store(rows: pl.DataFrame, files: SpillDirectory | None) -> pl.LazyFrame:
    if files is None:
        return rows.lazy()
    try:
        return files.add(rows)
    except (OSError, pl.exceptions.ComputeError) as error:
        raise InputError(
            f"A table of this size waits in temporary files, which cannot be written in "
            f"{gettempdir()!r} ({error}).",
            code="no-temporary-space",
            hint="Free some space there, or name another folder in the environment variable "
            "TMPDIR.",
        ) from error
