"""The contact list as a file."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from eprofits._inputs import InputError
from eprofits.campaign._ids import escaped

COLUMNS = ["offer", "churn_probability", "clv", "cost", "expected_gain", "control"]
COLUMNS += ["reason_1", "reason_2", "reason_3", "contact_cost", "accept_rate"]
_SHEET_ROWS = 2**20 - 1


def _csv(contacts: pl.DataFrame, path: Path) -> None:
    names = escaped(pl.Series(contacts.columns))
    safe = contacts.with_columns(escaped(pl.col(pl.String)))
    safe.rename(dict(zip(contacts.columns, names, strict=True))).write_csv(path)


def _xlsx(contacts: pl.DataFrame, path: Path) -> None:
    from xlsxwriter import Workbook

    if len(contacts) > _SHEET_ROWS:
        raise InputError(f"A sheet holds {_SHEET_ROWS:,} rows. Write this list as CSV or Parquet.")
    options = {"strings_to_formulas": False, "strings_to_urls": False, "constant_memory": True}
    # Excel keeps 15 digits of a number, so an id is always text.
    rows = contacts.with_columns(contacts.to_series().cast(pl.String)).iter_rows()
    with path.open("wb") as file, Workbook(file, options) as book:
        sheet = book.add_worksheet("Contacts")
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))  # even {=A1}
        sheet.set_column(0, contacts.width - 1, 20)
        sheet.freeze_panes(1, 1)
        sheet.write_row(0, 0, contacts.columns, book.add_format({"bold": True}))
        for number, row in enumerate(rows, 1):
            sheet.write_row(number, 0, row)


def _parquet(contacts: pl.DataFrame, path: Path) -> None:
    with path.open("wb") as file:
        contacts.write_parquet(file)


def writer(path: Path) -> Callable[[pl.DataFrame, Path], None]:
    writers = {".csv": _csv, ".xlsx": _xlsx, ".parquet": _parquet}
    if path.suffix.lower() not in writers:
        raise InputError(f"`out=` must end in .csv, .xlsx or .parquet, not be {path.name!r}.")
    return writers[path.suffix.lower()]
