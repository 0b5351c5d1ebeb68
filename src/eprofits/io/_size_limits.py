"""The most that a file may hold. Each limit is checked before the memory for it is taken."""

from dataclasses import dataclass

from eprofits.diagnostics import InputError


@dataclass(frozen=True, kw_only=True)
class SizeLimit:
    most: int
    what: str
    code: str
    hint: str

    def check(self, count: int) -> None:
        if count > self.most:
            raise InputError(
                f"The table has over {self.most:,} {self.what}, which is the limit.",
                code=self.code,
                hint=self.hint,
            )


COLUMNS = SizeLimit(
    most=5_000,
    what="columns",
    code="too-many-columns",
    hint="Export only the columns that describe the customers.",
)
CELL_LENGTH = SizeLimit(
    most=131_072,
    what="characters in a cell",
    code="cell-too-long",
    hint="Shorten the cell, or leave its column out of the export.",
)
LINE_LENGTH = SizeLimit(
    most=4_000_000,
    what="characters in a line",
    code="line-too-long",
    hint="Check that it is a table, with a line for each customer.",
)
LINES = SizeLimit(
    most=20_000_000,
    what="lines",
    code="too-many-lines",
    hint="Save the table as Parquet.",
)
UNPACKED_BYTES = SizeLimit(
    most=2_000_000_000,
    what="bytes when unpacked",
    code="file-too-large",
    hint="Save the table as Parquet.",
)
DISTINCT_TEXTS_IN_ENGINE = SizeLimit(
    most=200_000,
    what="different texts in a column that is read in its engine",
    code="too-many-distinct-texts",
    hint="Convert that column to numbers or dates before you pass the table.",
)
SHEET_CELLS = SizeLimit(
    most=100_000_000,
    what="cells in a sheet's range",
    code="sheet-too-large",
    hint="Delete any stray cell far from the table.",
)
