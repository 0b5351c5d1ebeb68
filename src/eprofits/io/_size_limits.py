"""The most that a file may hold. Each is checked before the memory for it is taken."""

from eprofits.diagnostics import InputError

_LIMITS = {
    "columns": (5_000, "Export only the columns that describe the customers."),
    "characters in a cell": (131_072, "Shorten the cell, or leave its column out of the export."),
    "characters in a line": (4_000_000, "Check that it is a table, with a line for each customer."),
    "lines": (20_000_000, "Save the table as Parquet."),
    "bytes when unpacked": (2_000_000_000, "Save the table as Parquet."),
    "different texts in a column that is read in its engine": (
        200_000,
        "Convert that column to numbers or dates before you pass the table.",
    ),
    "cells in a sheet's range": (100_000_000, "Delete any stray cell far from the table."),
}


def most(what: str) -> int:
    return _LIMITS[what][0]


def within(what: str, count: int) -> None:
    limit, remedy = _LIMITS[what]
    if count > limit:
        raise InputError(f"The table has over {limit:,} {what}, which is the limit. {remedy}")
