"""Text and tables as files, written so that a spreadsheet runs nothing."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from eprofits.diagnostics import InputError

_SHEET_ROWS = 2**20 - 1
# A spreadsheet would run text that starts so. Quotes count too, so that the escape can be undone.
_FORMULA = r"('*[-=+@\t\r])"
# A telephone number can run nothing, and a program that imports it needs it as it is.
_TELEPHONE = r"\+[0-9][0-9 ().-]{6,}"
Rows: TypeAlias = pl.DataFrame | pl.LazyFrame
Writer: TypeAlias = Callable[[Path], object]


def text_writer(content: str) -> Writer:
    return lambda path: path.write_text(content, encoding="utf-8", newline="\n")


def escape_formulas(text: Any) -> Any:
    """A series or an expression, with a quote before any text that would be run as a formula."""
    escaped = text.str.replace(f"^{_FORMULA}", "'${1}")
    return escaped.str.replace(f"^'({_TELEPHONE})$", "${1}")


def unescape_ids(ids: pl.Series) -> pl.Series:
    """Ids as text, without the quote that ``escaped`` may have added."""
    text = ids.cast(pl.String)
    if not text.str.starts_with("'").any():  # which is far quicker to find out
        return text
    return text.str.replace(f"^'{_FORMULA}", "${1}")


def table_writer(path: Path, sheet: str = "Sheet1") -> Callable[[Rows, Path], None]:
    """The function that writes the format which this path ends in."""
    writers: dict[str, Callable[[Rows, Path], None]] = {
        ".csv": _write_csv,
        ".xlsx": partial(_write_xlsx, sheet_name=sheet),
        ".parquet": _write_parquet,
    }
    if path.suffix.lower() not in writers:
        raise InputError(
            f"`out=` must end in .csv, .xlsx or .parquet, but is {path.name!r}.",
            code="unknown-file-type",
        )
    return writers[path.suffix.lower()]


def _write_csv(rows: Rows, path: Path) -> None:
    names = pl.Series(rows.collect_schema().names())
    safe = rows.lazy().with_columns(escape_formulas(pl.col(pl.String)))
    with path.open("wb") as file:
        safe.rename(dict(zip(names, escape_formulas(names), strict=True))).sink_csv(file)


def _write_xlsx(rows: Rows, path: Path, sheet_name: str) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError
    from xlsxwriter.worksheet import Worksheet

    frame = rows.lazy().head(_SHEET_ROWS + 1).collect()
    if len(frame) > _SHEET_ROWS:
        raise InputError(
            f"An Excel sheet holds at most {_SHEET_ROWS:,} rows, and this table has more.",
            code="too-many-rows-for-excel",
            hint="Write it as CSV or Parquet.",
        )
    # Excel keeps 15 digits of a number, so the id in the first column is always text.
    frame = frame.with_columns(frame.to_series().cast(pl.String))
    options = {
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "constant_memory": True,
        "tmpdir": str(path.parent),
        "default_date_format": "yyyy-mm-dd",
    }
    # Packed in memory, as a zip file that fails on disk fails again when it is collected.
    packed = io.BytesIO()
    book = Workbook(packed, options)
    sheet = book.add_worksheet(sheet_name)
    sheet.add_write_handler(str, Worksheet.write_string)  # even {=A1}
    sheet.set_column(0, frame.width - 1, 20)
    sheet.freeze_panes(1, 1)
    sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
    for number, row in enumerate(frame.iter_rows(), 1):
        sheet.write_row(number, 0, row)
    try:
        book.close()
    except FileCreateError as error:
        raise OSError(str(error)) from error
    path.write_bytes(packed.getbuffer())


def _write_parquet(rows: Rows, path: Path) -> None:
    with path.open("wb") as file:
        rows.lazy().sink_parquet(file)
