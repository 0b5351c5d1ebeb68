"""The reader of a Parquet file, or of a folder of them."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import narwhals as nw
import polars as pl

from eprofits._text import listing
from eprofits.diagnostics import InputError
from eprofits.io import _size_limits
from eprofits.io._data_frames import FrameReader, read_frame
from eprofits.io._lazy_frames import WORKING_PREFIX, collect
from eprofits.io._paths import is_hidden, local_path
from eprofits.io._reader import BatchSizes, Reader, refusing_damaged_file
from eprofits.io._tables import RawTable

# In these formats, a log says which of the files and rows still count: its name, and its reader.
_LOGGED_FORMATS = {
    "a Delta": ("_delta_log", "polars.scan_delta"),
    "an Iceberg": ("metadata/*.metadata.json*", "polars.scan_iceberg"),
    "a Hudi": (".hoodie", "Spark"),
}
_NULL_PARTITIONS = ("__HIVE_DEFAULT_PARTITION__", "NULL", "")


def is_parquet(path: Path, start: bytes) -> bool:
    return start == b"PAR1" or path.suffix.lower() == ".parquet"


@dataclass(frozen=True)
class ParquetReader(Reader):
    path: str | os.PathLike[str]
    decimal: str | None
    sizes: BatchSizes

    def read(self) -> RawTable:
        with self.refusing_damage():
            frame = self._scan.frame.collect()
        return replace(read_frame(frame, self.decimal), from_file=True)

    def lazy_frame(self) -> Any:
        with self.refusing_damage():
            rows = self._scan.frame.select(pl.len()).collect().item()
            if not self.sizes.is_small(rows, len(self._scan.frame.collect_schema())):
                return self._scan.lazy_frame()
        return None

    def batches(self, columns: Sequence[str] | None) -> Iterator[RawTable]:
        with self.refusing_damage():
            yield from self._scan.batches(columns)

    def count_batches(self, columns: Sequence[str] | None) -> int | None:
        with self.refusing_damage():
            return self._scan.count_batches(columns)

    def refusing_damage(self) -> AbstractContextManager[None]:
        return refusing_damaged_file(self.path, "Parquet file")

    @cached_property
    def _scan(self) -> FrameReader:
        return _ScanReader(_scan_parquet(local_path(self.path)), self.decimal, self.sizes)


class _ScanReader(FrameReader):
    """Streaming would read far ahead of a slow consumer, and a slice reads only its own rows."""

    def _cut(self, frame: Any) -> Iterator[tuple[pl.DataFrame, bool]]:
        bounds = self._bounds(frame)
        for start, end in pairwise(bounds):
            yield frame.to_native()[start:end].collect(), end == bounds[-1]

    def _count_cuts(self, frame: Any) -> int:
        return len(self._bounds(frame)) - 1

    def _bounds(self, frame: Any) -> list[int]:
        total = collect(frame.select(nw.len())).item()
        return self.sizes.bounds(total, len(frame.collect_schema()))


def _scan_parquet(path: Path) -> pl.LazyFrame:
    path = path.absolute()
    frame = _scan_folder(path) if path.is_dir() else _with_pandas_index(_scan_files([path]), path)
    _size_limits.COLUMNS.check(len(frame.collect_schema()))
    return frame


def _scan_files(files: list[Path], path_column: str | None = None) -> pl.LazyFrame:
    # Polars would take name=value from the folders above the table too, and read 007 as 7.
    return pl.scan_parquet(
        files, glob=False, hive_partitioning=False, include_file_paths=path_column
    )


def _with_pandas_index(frame: pl.LazyFrame, path: Path) -> pl.LazyFrame:
    """pandas stores an index of evenly spaced ids as a range in the metadata, and as no column."""
    with path.open("rb") as file:
        metadata = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))
    for index in metadata.get("index_columns", ()):
        if not isinstance(index, dict) or index.get("name") is None:
            continue
        name = str(index["name"])
        if name in frame.collect_schema():
            continue
        ids = range(index["start"], index["stop"], index["step"])
        if len(ids) == frame.select(pl.len()).collect().item():  # else it is another table's
            position = pl.col(name).cast(pl.Int64)
            frame = frame.with_row_index(name).with_columns(position * ids.step + ids.start)
    return frame


def _scan_folder(folder: Path) -> pl.LazyFrame:
    """The ``name=value`` folders below it become columns, unless the files have those."""
    files = _list_files(folder)
    schema = _scan_files(files[:1]).collect_schema()
    partitions = {}
    for file in files:
        partition = _partition_values(file.parent.relative_to(folder))
        # On Windows, Polars may give a path back with either kind of slash.
        partitions[str(file)] = partition
        partitions[file.as_posix()] = partition
    first = partitions[str(files[0])]
    for path, partition in partitions.items():
        differing = sorted((partition.keys() ^ first.keys()) - set(schema))
        if differing:
            raise InputError(
                f"Only one of {str(files[0])!r} and {path!r} has a folder for "
                f"{listing(differing)}.",
                code="uneven-partitions",
                hint="Give every file the same name=value folders.",
            )
    columns = []
    for name in first:
        if name not in schema:
            texts = pl.Series(name, [values[name] for values in partitions.values()], pl.String)
            by_path = pl.col(WORKING_PREFIX).replace_strict(
                list(partitions), _type_partition_values(texts)
            )
            columns.append(by_path.alias(name))
    if not columns:
        return _scan_files(files)
    return _scan_files(files, path_column=WORKING_PREFIX).with_columns(columns).drop(WORKING_PREFIX)


def _list_files(folder: Path) -> list[Path]:
    inside = sorted(folder.rglob("*"))
    _refuse_logged_formats(folder, [path for path in inside if path.is_dir()])
    files = [path for path in inside if path.is_file() and not is_hidden(path.relative_to(folder))]
    if not files:
        raise InputError(f"The folder {str(folder)!r} holds no Parquet file.", code="empty-folder")
    others = []
    for path in files:
        with path.open("rb") as file:
            if not is_parquet(path, file.read(4)):
                others.append(path.name)
    if others:
        raise InputError(
            f"A folder is read as Parquet files, but {str(folder)!r} also holds "
            f"{listing(others, 3)}.",
            code="mixed-folder",
            hint="Move those out, or name one file.",
        )
    return files


def _refuse_logged_formats(folder: Path, subfolders: list[Path]) -> None:
    """The table may start at the folder, below it, or above it if that is one of its parts."""
    roots = [folder]
    part = folder.resolve()
    while "=" in part.name or part.name == "data":
        part = part.parent
        roots.append(part)
    for subfolder in subfolders:
        if "=" not in subfolder.name and not is_hidden(subfolder.relative_to(folder)):
            roots.append(subfolder)
    for root in roots:
        for format_name, (log, reader) in _LOGGED_FORMATS.items():
            if any(root.glob(log)):
                raise InputError(
                    f"{str(root)!r} is {format_name} table, whose files also hold deleted and "
                    "replaced rows.",
                    code="logged-table-format",
                    hint=f"Read it with {reader}, and pass that frame or save it as plain Parquet.",
                )


def _partition_values(subfolder: Path) -> dict[str, str | None]:
    values = {}
    for part in subfolder.parts:
        name, equals, text = part.partition("=")
        if equals:
            values[unquote(name)] = None if text in _NULL_PARTITIONS else unquote(text)
    return values


def _type_partition_values(texts: pl.Series) -> pl.Series:
    """Take a type only if it writes every value back as it was. A streamed table needs one."""
    lower = texts.str.to_lowercase()
    for typed in (
        texts.cast(pl.Int64, strict=False),
        texts.cast(pl.Float64, strict=False),
        texts.str.to_date("%Y-%m-%d", strict=False),
        lower == "true",
    ):
        if typed.cast(pl.String).equals(lower):
            return typed
    return texts
