"""Writing files, so that a failure loses nothing and a spreadsheet runs nothing."""

import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from eprofits._inputs import InputError

_SHEET_ROWS = 2**20 - 1
# A spreadsheet would run text that starts so. Quotes count too, so that the escape can be undone.
_FORMULA = r"('*[-=+@\t\r])"
Writer: TypeAlias = Callable[[Path], object]


def text(content: str) -> Writer:
    return lambda path: path.write_text(content, encoding="utf-8", newline="\n")


def check_writable(folder: Path) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"{str(existing)!r} is not a folder that can be written. Change `out=`.")


def check_files(paths: list[Path], force: bool) -> None:
    for path in paths:
        check_writable(path.parent)
        if path.is_dir():
            raise InputError(f"{str(path)!r} is a folder. Give `out=` a file's name.")
        if path.exists() and not force:
            raise InputError(
                f"{str(path)!r} exists already. Choose another `out=`, or replace it with `force=`."
            )


def write_files(folder: Path, writers: Mapping[str, Writer], stale: tuple[str, ...] = ()) -> None:
    """Write every file aside first, so that a failure leaves the old ones as they were."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as aside:
            for name, write in writers.items():
                write(Path(aside, name))
            for name in stale:
                (folder / name).unlink(missing_ok=True)
            for name in writers:
                Path(aside, name).replace(folder / name)
    except OSError as error:
        raise InputError(f"Could not write to {str(folder)!r}: {error}") from error


def write_text(out: Any, content: str, force: bool, what: str, *suffixes: str) -> None:
    if (path := Path(out)).suffix.lower() not in suffixes:
        raise InputError(f"{what}, so end `out=` in {suffixes[0]}: {path.name!r}.")
    check_files([path], force)
    write_files(path.parent, {path.name: text(content)})


def escaped(text: Any) -> Any:
    return text.str.replace(f"^{_FORMULA}", "'${1}")


def as_text(ids: pl.Series) -> pl.Series:
    return ids.cast(pl.String).str.replace(f"^'{_FORMULA}", "${1}")


def _csv(frame: pl.DataFrame, path: Path) -> None:
    names = escaped(pl.Series(frame.columns))
    safe = frame.with_columns(escaped(pl.col(pl.String)))
    safe.rename(dict(zip(frame.columns, names, strict=True))).write_csv(path)


def _xlsx(frame: pl.DataFrame, path: Path) -> None:
    from xlsxwriter import Workbook

    if len(frame) > _SHEET_ROWS:
        raise InputError(f"A sheet holds {_SHEET_ROWS:,} rows. Write this list as CSV or Parquet.")
    options = {"strings_to_formulas": False, "strings_to_urls": False, "constant_memory": True}
    # Excel keeps 15 digits of a number, so an id is always text.
    rows = frame.with_columns(frame.to_series().cast(pl.String)).iter_rows()
    with path.open("wb") as file, Workbook(file, options) as book:
        sheet = book.add_worksheet("Contacts")
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))  # even {=A1}
        sheet.set_column(0, frame.width - 1, 20)
        sheet.freeze_panes(1, 1)
        sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
        for number, row in enumerate(rows, 1):
            sheet.write_row(number, 0, row)


def _parquet(frame: pl.DataFrame, path: Path) -> None:
    with path.open("wb") as file:
        frame.write_parquet(file)


def table_writer(path: Path) -> Callable[[pl.DataFrame, Path], None]:
    writers = {".csv": _csv, ".xlsx": _xlsx, ".parquet": _parquet}
    if path.suffix.lower() not in writers:
        raise InputError(f"`out=` must end in .csv, .xlsx or .parquet, not be {path.name!r}.")
    return writers[path.suffix.lower()]
