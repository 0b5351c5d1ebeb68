"""The contact list as a stored format: its columns, and how they are written.

A list has the customer's id, then the columns of ``SCHEMA``, then any that the user carried along.
Its control group has the same columns, and a file or a table of its own beside it.
It holds no version number, so its columns tell its version. To add a column, describe it here and
give older lists a value for it in ``_list_reader.migrate``.
"""

import datetime
import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._text import listing
from eprofits.data._calendar import horizon_end
from eprofits.data._tenure import DAY_FIRST
from eprofits.io._dates import as_dates
from eprofits.io._writers import escape_formulas
from eprofits.io.database._sql_source import SqlSource


@dataclass(frozen=True)
class ListColumn:
    dtype: Any  # once it is read
    version: int  # that added it
    required: bool = False  # a list without it is refused
    bounds: tuple[float, float] | None = None  # of a number that is checked when it is read


_NOT_NEGATIVE = (0, math.inf)
_ANY = (-math.inf, math.inf)

SCHEMA = {
    "offer": ListColumn(pl.String, version=1, required=True),
    "churn_probability": ListColumn(pl.Float64, version=1, required=True, bounds=_NOT_NEGATIVE),
    "clv": ListColumn(pl.Float64, version=1, required=True, bounds=_NOT_NEGATIVE),
    "cost": ListColumn(pl.Float64, version=1, required=True, bounds=_NOT_NEGATIVE),
    # A contact that explores may be expected to lose money.
    "expected_gain": ListColumn(pl.Float64, version=1, required=True, bounds=_ANY),
    "control": ListColumn(pl.Boolean, version=1, required=True),
    "reason_1": ListColumn(pl.String, version=1),
    "reason_2": ListColumn(pl.String, version=1),
    "reason_3": ListColumn(pl.String, version=1),
    "contact_cost": ListColumn(pl.Float64, version=1, required=True, bounds=_NOT_NEGATIVE),
    "accept_rate": ListColumn(pl.Float64, version=1, required=True, bounds=_ANY),
    "assignment_probability": ListColumn(pl.Float64, version=2, bounds=(1e-9, 1)),
    "stratum": ListColumn(pl.String, version=2),
    "date": ListColumn(pl.String, version=2),  # text, as a spreadsheet may have rewritten it
    "horizon": ListColumn(pl.Float64, version=2),
    "run": ListColumn(pl.String, version=2),
    "campaign_key": ListColumn(pl.String, version=3),  # which pairs a list with its control group
}
COLUMNS = list(SCHEMA)
# The strata. The key accounts on the best list have no control group.
STRATA = BEST, EXPLORE, KEY = "best", "explore", "key"
ROUNDING = 0.0151  # by how much a sum of three amounts may be off on a written list
USUAL_TABLE = "contacts"  # where a database is named without one

_MONEY = ("clv", "cost", "expected_gain", "contact_cost")
_PROBABILITIES = ("churn_probability", "accept_rate")


@dataclass(frozen=True)
class Period:
    """The day of a list, and the last day of its horizon."""

    start: datetime.date
    end: datetime.date


@dataclass(frozen=True)
class ContactList:
    """A list that has been read, in the present format whichever version was stored."""

    rows: pl.DataFrame  # every column of SCHEMA, and the file's others in their places
    written_id: str | None  # the id's column, if the list is still laid out as plan writes it

    @property
    def first_column(self) -> pl.Series:
        """The ids, unless columns were moved."""
        return self.rows.to_series()

    @property
    def run(self) -> str | None:
        """The key of the run that made it."""
        key: str | None = self.rows["run"][0]
        return key

    @property
    def dates(self) -> list[str]:
        """As they are written. There is one, unless the list is old or was edited."""
        return self.rows["date"].drop_nulls().unique(maintain_order=True).to_list()

    def period(self, date_order: str | None) -> Period | None:
        """None unless it names both its day and its horizon.

        ``date_order`` is for a date that a spreadsheet has rewritten.
        """
        written = self.rows["date"].unique()
        if len(written) != 1 or written.has_nulls() or self.rows["horizon"].has_nulls():
            return None
        with diagnostics.revising_errors(lambda error: error.prefixed("In the contact list: ")):
            (dates,), _ = as_dates([written], DAY_FIRST.get(date_order))
        day: datetime.date = dates.cast(pl.Date)[0]
        return Period(start=day, end=horizon_end(day, self.rows["horizon"][0]))


def control_file_beside(list_file: Path) -> Path:
    return list_file.with_stem(f"{list_file.stem}-control")


def control_table_beside(list_table: SqlSource) -> SqlSource:
    return SqlSource(list_table.database, f"{list_table.table}_control")


def with_campaign_key(assignments: pl.DataFrame) -> pl.DataFrame:
    """Name the contacts and the control group of one plan by a digest of both, as written."""
    decided = round_amounts(assignments).select(
        pl.first(), "offer", "control", *_MONEY, *_PROBABILITIES
    )
    digest = hashlib.sha256(decided.write_csv(include_header=False).encode())
    digest.update(assignments.select("date", "horizon", "run").head(1).write_csv().encode())
    return assignments.with_columns(campaign_key=pl.lit(f"campaign-{digest.hexdigest()[:12]}"))


def round_amounts(contacts: pl.DataFrame) -> pl.DataFrame:
    """Money to cents and probabilities to four places, or further where that leaves too little."""
    columns = [_round(contacts[name], least_places=2) for name in _MONEY]
    columns += [_round(contacts[name], least_places=4) for name in _PROBABILITIES]
    # A chance of an assignment is a weight, so it must not become 0 or 1.
    exact = contacts["assignment_probability"]
    short = _round(exact, least_places=4)
    columns.append(exact.zip_with(short.is_in([0.0, 1.0]), short))
    return contacts.with_columns(columns)


def _round(amounts: pl.Series, least_places: int) -> pl.Series:
    """The typical amount keeps two significant digits at least."""
    sizes = np.abs(amounts.filter(amounts != 0).to_numpy())
    if not len(sizes):
        return amounts.round(least_places)
    magnitude = math.floor(math.log10(np.median(sizes)))
    return amounts.round(max(least_places, 1 - magnitude))


def warn_of_escaped_cells(contacts: pl.DataFrame, carried: Sequence[str]) -> None:
    """For a list that is written as CSV."""
    imported = contacts[[contacts.columns[0], "offer", *carried]]
    texts = [column for column in imported if column.dtype == pl.String]
    changed = [column.name for column in texts if (escape_formulas(column) != column).any()]
    if changed:
        diagnostics.warn(
            "escaped-cells",
            f"Some values of {listing(changed)} start with a sign such as + or =, which a "
            "spreadsheet would run as a formula, so the CSV file has an apostrophe before them.",
            hint="If a program imports the list, write it as .xlsx, as .parquet or to a database.",
        )
