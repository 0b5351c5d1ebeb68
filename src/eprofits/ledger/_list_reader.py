"""Reading contact lists back, of any version, and also after a spreadsheet or a CRM saved them.

No other module knows of an old version.
"""

from collections.abc import Sequence
from typing import Any

import polars as pl

from eprofits import diagnostics
from eprofits._text import listing
from eprofits._validation import as_amounts
from eprofits.data._headers import same_header
from eprofits.diagnostics import InputError
from eprofits.io._source import Source
from eprofits.io._tables import RawTable
from eprofits.io._writers import unescape_ids
from eprofits.ledger._contact_list import BEST, COLUMNS, ROUNDING, SCHEMA, ContactList
from eprofits.settings._groups import File
from eprofits.settings._option import field_values

_DECISIONS = ("offer", "control")


def is_list(cells: RawTable) -> bool:
    return all(same_header(name, cells.header) for name in (*_DECISIONS, "expected_gain"))


def read_lists(sources: Sequence[Any], settings: File) -> list[ContactList]:
    """A source that holds only a control group is put back on its list."""
    tables = [_read_source(source, settings) for source in sources]
    lists = [migrate(table) for table in _rejoin_control_groups(tables)]
    for contacts in lists:
        _warn_of_absent_control_group(contacts.rows)
    return lists


def migrate(table: pl.DataFrame) -> ContactList:
    """Give a list the columns that its version lacks, or that were deleted from it."""
    # Version 1 drew one share from all its customers, and explored nothing.
    held_out = pl.col("control").mean()
    defaults = {
        "stratum": pl.lit(BEST),
        "assignment_probability": pl.when("control").then(held_out).otherwise(1 - held_out),
    }
    columns = []
    for name, column in SCHEMA.items():
        cells = pl.col(name) if name in table.columns else defaults.get(name, pl.lit(None))
        columns.append(cells.cast(column.dtype, strict=False).alias(name))
    is_as_written = table.columns[1] == COLUMNS[0] and "run" in table.columns
    return ContactList(
        rows=table.with_columns(columns), written_id=table.columns[0] if is_as_written else None
    )


def _read_source(source: Any, settings: File) -> pl.DataFrame:
    """A list is as plan wrote it, or was saved again in the way that the settings describe."""
    try:
        return _parse(Source(source).raw())
    except InputError:
        file_options = field_values(settings, File)
        if not Source(source).is_workbook:
            file_options["sheet"] = None
        if file_options == field_values(File(), File):
            raise
    return _parse(Source(source, **file_options).raw())


def _parse(cells: RawTable) -> pl.DataFrame:
    """Type and check the cells. The columns keep their order, and get the schema's spelling."""
    header = {_schema_name(name): name.strip() for name in cells.header}
    numbers = [name for name, column in SCHEMA.items() if column.dtype == pl.Float64]
    required = [*_DECISIONS, *(name for name in numbers if SCHEMA[name].required)]
    missing = [name for name in required if name not in header]
    if missing:
        raise InputError(
            f"The contact list has no column {listing(missing)}.",
            code="not-a-list",
            hint="Pass the list as plan wrote it, and then the outcomes.",
        )
    if cells.frame.is_empty():
        raise InputError(
            "The contact list holds nobody, so there is nothing to audit.", code="empty-list"
        )
    table = cells.table(text=[written for name, written in header.items() if name not in numbers])
    diagnostics.emit(*(warning.prefixed("In the contact list: ") for warning in table.warnings))
    rows = table.frame.rename(_schema_name)
    rows = rows.with_columns(_control_flags(rows["control"]), unescape_ids(rows["offer"]))
    for name, column in SCHEMA.items():
        if column.bounds is not None and name in rows.columns:
            lower, upper = column.bounds
            amounts = as_amounts(f"The list's {name!r}", rows[name], lower=lower, upper=upper)
            rows = rows.with_columns(pl.Series(name, amounts))
    if (rows["clv"] < rows["cost"] - rows["contact_cost"] - ROUNDING).any():
        raise InputError(
            "On the contact list, some offers cost more than the customer's lifetime value in "
            "'clv', so the list seems to have been edited.",
            code="edited-list",
            hint="Pass the list as plan wrote it.",
        )
    return rows


def _schema_name(header: str) -> str:
    matches = same_header(header, COLUMNS)
    return matches[0] if matches else header


def _control_flags(cells: pl.Series) -> pl.Series:
    flags = cells.cast(pl.String).str.to_lowercase()
    if not flags.is_in(["true", "false", "1", "0"]).fill_null(False).all():
        raise InputError(
            "The contact list's 'control' column must be true or false in every row.",
            code="edited-list",
        )
    return flags.is_in(["true", "1"])


def _rejoin_control_groups(tables: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    lists = [table for table in tables if not table["control"].all()]
    if not lists:
        return list(tables)
    control_groups = [table for table in tables if table["control"].all()]
    for group in control_groups:
        for place, table in enumerate(lists):
            if _plan_stamp(table) == _plan_stamp(group) and not table["control"].any():
                lists[place] = pl.concat([table, group], how="diagonal_relaxed")
                break
        else:
            raise InputError(
                "One file holds only a control group, but its 'run' and 'date' match no contact "
                "list that lacks a control group.",
                code="control-group-without-list",
                hint="Pass the list and the control group that the same plan wrote.",
            )
    return lists


def _plan_stamp(table: pl.DataFrame) -> list[str]:
    """What two files of one plan have in common."""
    return [str(table[name][0])[:16] for name in ("run", "date") if name in table.columns]


def _warn_of_absent_control_group(rows: pl.DataFrame) -> None:
    if (rows["assignment_probability"] < 1).any() and not rows["control"].any():
        diagnostics.warn(
            "control-group-absent",
            "The list was drawn with a control group, but those customers are not in this file. "
            "Without them, the campaign's effect cannot be measured.",
            hint=(
                "If plan wrote them to a file of their own, pass that file too.",
                "For an audit, name it in `control_in=`.",
            ),
        )
