"""Text and tables as files, written so that a spreadsheet runs nothing."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from eprofits.diagnostics import InputError

_SHEET_ROWS = 2**20 - 1
# A spreadsheet would run text that starts so. Quotes count too, so that the escape can be undone.
_FORMULA = r"('*[-=+@\t\r])"
Rows: TypeAlias = pl.DataFrame | pl.LazyFrame
Writer: TypeAlias = Callable[[Path], object]


def text(content: str) -> Writer:
    return lambda path: path.write_text(content, encoding="utf-8", newline="\n")


def escaped(text: Any) -> Any:
    return text.str.replace(f"^{_FORMULA}", "'${1}")


def as_text(ids: pl.Series) -> pl.Series:
    return ids.cast(pl.String).str.replace(f"^'{_FORMULA}", "${1}")


def _csv(frame: Rows, path: Path) -> None:
    names = pl.Series(frame.collect_schema().names())
    safe = frame.lazy().with_columns(escaped(pl.col(pl.String)))
    with path.open("wb") as file:
        safe.rename(dict(zip(names, escaped(names), strict=True))).sink_csv(file)


def _xlsx(rows: Rows, path: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    if len(frame := rows.lazy().head(_SHEET_ROWS + 1).collect()) > _SHEET_ROWS:
        raise InputError(
            f"An Excel sheet holds at most {_SHEET_ROWS:,} rows, and this table has more. Write it "
            "as CSV or Parquet."
        )
    options = {"strings_to_formulas": False, "strings_to_urls": False, "constant_memory": True}
    # Excel keeps 15 digits of a number, so an id is always text.
    cells = frame.with_columns(frame.to_series().cast(pl.String)).iter_rows()
    # Packed in memory, as a zip file that fails on disk fails again when it is collected.
    packed = io.BytesIO()
    book = Workbook(
        packed, options | {"tmpdir": str(path.parent), "default_date_format": "yyyy-mm-dd"}
    )
    sheet = book.add_worksheet("Contacts")
    sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))  # even {=A1}
    sheet.set_column(0, frame.width - 1, 20)
    sheet.freeze_panes(1, 1)
    sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
    for number, row in enumerate(cells, 1):
        sheet.write_row(number, 0, row)
    try:
        book.close()
    except FileCreateError as error:
        raise OSError(str(error)) from error
    path.write_bytes(packed.getbuffer())


def _parquet(frame: Rows, path: Path) -> None:
    with path.open("wb") as file:
        frame.lazy().sink_parquet(file)


def table_writer(path: Path) -> Callable[[Rows, Path], None]:
    writers = {".csv": _csv, ".xlsx": _xlsx, ".parquet": _parquet}
    if path.suffix.lower() not in writers:
        raise InputError(f"`out=` must end in .csv, .xlsx or .parquet, but is {path.name!r}.")
    return writers[path.suffix.lower()]
