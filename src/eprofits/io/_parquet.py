"""A Parquet file, or a folder of them, as a lazy frame."""

import json
from itertools import chain, takewhile
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from eprofits._text import listing
from eprofits.diagnostics import InputError
from eprofits.io._lazy_frames import OWN
from eprofits.io._paths import is_hidden
from eprofits.io._size_limits import within

# In these formats, a log says which of the files and rows still count.
_LOGS = {
    "a Delta": ("_delta_log", "polars.scan_delta"),
    "an Iceberg": ("metadata/*.metadata.json*", "polars.scan_iceberg"),
    "a Hudi": (".hoodie", "Spark"),
}
_NO_VALUE = ("__HIVE_DEFAULT_PARTITION__", "NULL", "")


def is_parquet(path: Path, start: bytes) -> bool:
    return start == b"PAR1" or path.suffix.lower() == ".parquet"


def scan_parquet(path: Path) -> pl.LazyFrame:
    path = path.absolute()
    frame = _scan_folder(path) if path.is_dir() else _with_pandas_index(_scan([path]), path)
    within("columns", len(frame.collect_schema()))
    return frame


def _scan(files: list[Path], paths_in: str | None = None) -> pl.LazyFrame:
    # Polars would take name=value from the folders above the table too, and read 007 as 7.
    return pl.scan_parquet(files, glob=False, hive_partitioning=False, include_file_paths=paths_in)


def _with_pandas_index(frame: pl.LazyFrame, path: Path) -> pl.LazyFrame:
    """pandas stores an index of evenly spaced ids as a range in the metadata, and as no column."""
    with path.open("rb") as file:
        described = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))
    for index in described.get("index_columns", ()):
        name = index.get("name") if isinstance(index, dict) else None
        if name is not None and str(name) not in frame.collect_schema():
            ids = range(index["start"], index["stop"], index["step"])
            if len(ids) == frame.select(pl.len()).collect().item():  # else it is another table's
                place = pl.col(name := str(name)).cast(pl.Int64)
                frame = frame.with_row_index(name).with_columns(place * ids.step + ids.start)
    return frame


def _scan_folder(folder: Path) -> pl.LazyFrame:
    """The ``name=value`` folders below it become columns, unless the files have those."""
    files = _files(folder)
    schema = _scan(files[:1]).collect_schema()
    # On Windows, Polars may give a path back with either kind of slash.
    keys = {
        spelt: _keys(file.parent.relative_to(folder))
        for file in files
        for spelt in (str(file), file.as_posix())
    }
    first = keys[str(files[0])]
    for file, own in keys.items():
        if differing := sorted((own.keys() ^ first.keys()) - set(schema)):
            raise InputError(
                f"Only one of {str(files[0])!r} and {file!r} has a folder for "
                f"{listing(differing)}. Give every file the same name=value folders."
            )
    if not (names := [name for name in first if name not in schema]):
        return _scan(files)
    columns = [
        _typed(pl.Series(name, [own[name] for own in keys.values()], pl.String)) for name in names
    ]
    looked_up = (pl.col(OWN).replace_strict(list(keys), each).alias(each.name) for each in columns)
    return _scan(files, OWN).with_columns(looked_up).drop(OWN)


def _files(folder: Path) -> list[Path]:
    inside = sorted(folder.rglob("*"))
    _refuse_a_log(folder, [each for each in inside if each.is_dir()])
    files = [each for each in inside if each.is_file() and not is_hidden(each.relative_to(folder))]
    if not files:
        raise InputError(f"The folder {str(folder)!r} holds no Parquet file.")
    if others := [each.name for each in files if not is_parquet(each, _start(each))]:
        raise InputError(
            f"A folder is read as Parquet files, but {str(folder)!r} also holds "
            f"{listing(others, 3)}. Move those out, or name one file."
        )
    return files


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def _refuse_a_log(folder: Path, below: list[Path]) -> None:
    """The table may start at the folder, below it, or above it if that is one of its parts."""
    real = folder.resolve()
    parts = takewhile(lambda at: "=" in at.name or at.name == "data", (real, *real.parents))
    shown = (at for at in below if "=" not in at.name and not is_hidden(at.relative_to(folder)))
    for root in chain([folder], (at.parent for at in parts), shown):
        for kind, (log, reader) in _LOGS.items():
            if any(root.glob(log)):
                raise InputError(
                    f"{str(root)!r} is {kind} table, whose files also hold deleted and replaced "
                    f"rows. Read it with {reader}, and pass that frame or save it as plain Parquet."
                )


def _keys(inside: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in inside.parts if "=" in part)
    return {unquote(name): None if value in _NO_VALUE else unquote(value) for name, value in pairs}


def _typed(values: pl.Series) -> pl.Series:
    """Take a type only if it writes every value back as it was. A streamed table needs one."""
    lower = values.str.to_lowercase()
    for read in (
        values.cast(pl.Int64, strict=False),
        values.cast(pl.Float64, strict=False),
        values.str.to_date("%Y-%m-%d", strict=False),
        lower == "true",
    ):
        if read.cast(pl.String).equals(lower):
            return read
    return values
