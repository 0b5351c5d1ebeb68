"""From the Python values that a driver returns to Polars frames.

``polars.read_database`` gives each column one type, whereas a column of SQLite may mix numbers with
text, and a decimal may be an id that is too long for a float.
"""

import datetime
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any
from uuid import UUID

import polars as pl
import sqlalchemy as sa

from eprofits.diagnostics import InputError

_FETCHED_AT_ONCE = 1_000  # rows
_PLAIN_TYPES: dict[type, Any] = {
    str: pl.String,
    float: pl.Float64,
    bool: pl.Boolean,
    bytes: pl.Binary,
    datetime.date: pl.Date,
}


def frames_from_result(result: sa.CursorResult[Any], cells: int | None) -> Iterator[pl.DataFrame]:
    """At least one frame, each with about so many cells, or else one with all the rows."""
    with result:
        names = list(result.keys())
        require_distinct_names(names)
        columns: list[list[Any]] = [[] for _ in names]
        for rows in result.partitions(_FETCHED_AT_ONCE):
            if cells and len(columns[0]) * len(columns) >= cells:
                yield _frame(names, columns)
                columns = [[] for _ in names]
            for column, values in zip(columns, zip(*rows, strict=True), strict=True):
                column.extend(values)
        yield _frame(names, columns)


def require_distinct_names(names: Sequence[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise InputError(
                f"The query gives two columns named {name!r}.",
                code="query-repeats-column",
                hint="Rename one with AS.",
            )


def parse_decimals(text: pl.Series) -> pl.Series:
    """Whole numbers stay exact, as they may be long ids."""
    integers = text.cast(pl.Int128, strict=False)
    if integers.null_count() == text.null_count():
        return _int64_if_it_fits(integers)
    return text.cast(pl.Float64)


def _frame(names: Sequence[str], columns: Sequence[list[Any]]) -> pl.DataFrame:
    return pl.DataFrame({name: _series(cells) for name, cells in zip(names, columns, strict=True)})


def _series(cells: list[Any]) -> pl.Series:
    """Values of mixed or rare types stay objects, to be read as those of a data frame are."""
    types = set(map(type, cells)) - {type(None)}
    if not types:
        return pl.Series(cells, dtype=pl.Null)
    for python_type, dtype in _PLAIN_TYPES.items():
        if types == {python_type}:
            return pl.Series(cells, dtype=dtype)
    if types == {int}:
        return _int64_if_it_fits(pl.Series(cells, dtype=pl.Int128))
    if types == {int, float}:
        return pl.Series(cells, dtype=pl.Float64, strict=False)
    if types == {memoryview}:
        return pl.Series([None if cell is None else bytes(cell) for cell in cells], dtype=pl.Binary)
    if types <= {UUID, Decimal}:
        text = pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
        return parse_decimals(text) if types == {Decimal} else text
    if types == {datetime.datetime}:
        has_zone = any(cell.tzinfo for cell in cells if cell)
        return pl.Series(cells, dtype=pl.Datetime("us", "UTC" if has_zone else None))
    return pl.Series(cells, dtype=pl.Object)


def _int64_if_it_fits(integers: pl.Series) -> pl.Series:
    narrow = integers.cast(pl.Int64, strict=False)
    return narrow if narrow.null_count() == integers.null_count() else integers
