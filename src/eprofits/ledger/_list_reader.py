"""Reading contact lists back, of any version, and also after a spreadsheet or a CRM saved them.

No other module knows of an old version.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from eprofits import diagnostics
from eprofits._text import listing
from eprofits._validation import as_amounts
from eprofits.data._headers import same_header
from eprofits.diagnostics import InputError
from eprofits.io._paths import is_path, local_path
from eprofits.io._source import Source
from eprofits.io._tables import RawTable
from eprofits.io._writers import unescape_ids
from eprofits.io.database._sql_source import SqlSource, as_sql_source
from eprofits.ledger._contact_list import (
    BEST,
    COLUMNS,
    ROUNDING,
    SCHEMA,
    USUAL_TABLE,
    ContactList,
    control_file_beside,
    control_table_beside,
)
from eprofits.settings._groups import File
from eprofits.settings._option import field_values

_DECISIONS = ("offer", "control")
_PASS_CONTROL_GROUP = (
    "Pass the control group that the same plan wrote too, or put it back beside the list.",
    "For an audit, name it in `control_in=`.",
)


def is_list(header: Sequence[str]) -> bool:
    return all(same_header(name, header) for name in (*_DECISIONS, "expected_gain"))


def read_lists(sources: Sequence[Any], settings: File) -> list[ContactList]:
    """Each list with its control group, which is on it, among the sources, or beside it."""
    lists = []
    control_groups = []
    for source in map(_with_usual_table, sources):
        table = _read_source(source, settings)
        if table["control"].all():
            control_groups.append(table)
        else:
            lists.append((source, table))
    # They are paired in order, as nothing else tells apart two older lists of one day.
    for group in control_groups:
        for place, (source, table) in enumerate(lists):
            if _is_control_group_of(table, group):
                lists[place] = (source, _together(table, group))
                break
        else:
            raise InputError(
                "One file holds only a control group, and the contact list of the same plan was "
                "not given.",
                code="control-group-without-list",
                hint="Pass the list and the control group that the same plan wrote.",
            )
    return [migrate(_with_control_group(table, source, settings)) for source, table in lists]


def read_part(source: Any) -> ContactList:
    """What one place holds: contacts, a control group, or both."""
    return migrate(_read_source(source, File()))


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


def _with_usual_table(source: Any) -> Any:
    """A database that is named without a table stands for the one that plan writes there."""
    source = as_sql_source(source)
    if isinstance(source, SqlSource) and source.table is None and source.query is None:
        usual = SqlSource(source.database, USUAL_TABLE)
        if usual.exists():
            return usual
    return source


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


# A list's control group


def _with_control_group(table: pl.DataFrame, source: Any, settings: File) -> pl.DataFrame:
    was_drawn_with_one = (migrate(table).rows["assignment_probability"] < 1).any()
    if table["control"].any() or not was_drawn_with_one:
        return table
    return _together(table, _control_group_beside(table, source, settings))


def _together(table: pl.DataFrame, group: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([table, group], how="diagonal_relaxed")


def _control_group_beside(table: pl.DataFrame, source: Any, settings: File) -> pl.DataFrame:
    places = _control_places(source)
    present = [name for name, place in places.items() if place.exists()]
    if not present:
        absent = f"{next(iter(places))} is missing" if places else "it was not given"
        raise InputError(
            f"The list was drawn with a control group, but {absent}. Without those customers, the "
            "campaign's effect cannot be measured.",
            code="control-group-absent",
            hint=_PASS_CONTROL_GROUP,
        )
    for name in present:
        with suppress(InputError):  # it is empty, or no list
            group = _read_source(places[name], settings)
            if _is_control_group_of(table, group):
                return group
    raise InputError(
        f"The list was drawn with a control group, but {present[0]} does not hold that group. It "
        "comes from another plan, or was edited.",
        code="control-group-of-another-plan",
        hint=_PASS_CONTROL_GROUP,
    )


def _control_places(source: Any) -> dict[str, Path | SqlSource]:
    """Where plan writes it, by the names that messages give them."""
    if isinstance(source, SqlSource) and source.table is not None:
        beside = control_table_beside(source)
        return {f"the table {beside.table!r}": beside}
    if not is_path(source):
        return {}
    usual = control_file_beside(local_path(source))
    # The list may have been saved again in another format.
    files = [usual, *(usual.with_suffix(suffix) for suffix in (".csv", ".xlsx", ".parquet"))]
    return {repr(str(file)): file for file in files}


def _is_control_group_of(table: pl.DataFrame, group: pl.DataFrame) -> bool:
    if table["control"].any() or not group["control"].all():
        return False
    # Before version 3, two files of one plan had only their run and their day in common.
    names = ["campaign_key"] if "campaign_key" in table.columns else ["run", "date"]
    names = [name for name in names if name in table.columns]
    if not set(names) <= set(group.columns):
        return False
    return _stamp(table, names) == _stamp(group, names)


def _stamp(table: pl.DataFrame, names: Sequence[str]) -> list[str]:
    """A spreadsheet may have given the day a time."""
    return [str(table[name][0]).partition(" ")[0] for name in names]
