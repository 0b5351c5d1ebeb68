"""From the Python values that a driver returns to Polars columns."""

import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

import polars as pl

_PLAIN: dict[type, Any] = {
    str: pl.String,
    float: pl.Float64,
    bool: pl.Boolean,
    bytes: pl.Binary,
    datetime.date: pl.Date,
}


def column_of(cells: list[Any]) -> pl.Series:
    """Values of mixed or rare types stay objects, to be read as those of a data frame are."""
    kinds = set(map(type, cells)) - {type(None)}
    if not kinds:
        return pl.Series(cells, dtype=pl.Null)
    if len(kinds) == 1 and (plain := _PLAIN.get(*kinds)):
        return pl.Series(cells, dtype=plain)
    if kinds == {int}:
        return _narrowed(pl.Series(cells, dtype=pl.Int128))
    if kinds == {int, float}:
        return pl.Series(cells, dtype=pl.Float64, strict=False)
    if kinds == {memoryview}:
        return pl.Series([None if c is None else bytes(c) for c in cells], dtype=pl.Binary)
    if kinds <= {UUID, Decimal}:
        text = pl.Series([None if c is None else str(c) for c in cells], dtype=pl.String)
        return decimals(text) if kinds == {Decimal} else text
    if kinds == {datetime.datetime}:
        zoned = any(c.tzinfo for c in cells if c)
        return pl.Series(cells, dtype=pl.Datetime("us", "UTC" if zoned else None))
    return pl.Series(cells, dtype=pl.Object)


def decimals(text: pl.Series) -> pl.Series:
    """Whole numbers stay exact, as they may be long ids."""
    whole = text.cast(pl.Int128, strict=False)
    return _narrowed(whole) if whole.null_count() == text.null_count() else text.cast(pl.Float64)


def _narrowed(whole: pl.Series) -> pl.Series:
    narrow = whole.cast(pl.Int64, strict=False)
    return narrow if narrow.null_count() == whole.null_count() else whole
