"""The types of columns, from Polars to SQL and back."""

from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

_MYSQL = ("mysql", "mariadb")
# MySQL's own TEXT and BLOB hold only 64 kB, and its usual collations take 001A for 001a.
_LONG_TEXT = mysql.LONGTEXT(charset="utf8mb4", collation="utf8mb4_bin")
_SQL_TYPES: dict[Any, Any] = {
    pl.String: sa.Text().with_variant(_LONG_TEXT, *_MYSQL),
    pl.Float64: sa.Double(),
    pl.Boolean: sa.Boolean(),
    pl.Date: sa.Date(),
    pl.Binary: sa.LargeBinary().with_variant(mysql.LONGBLOB(), *_MYSQL),
}
_POLARS_TYPES: dict[Any, Any] = {
    sa.String: pl.String,
    sa.Integer: pl.Int64,
    sa.Float: pl.Float64,
    sa.Boolean: pl.Boolean,
    sa.Date: pl.Date,
    sa.DateTime: pl.Datetime,
    sa.LargeBinary: pl.Binary,
    mysql.LONGBLOB: pl.Binary,
}


def sql_type(dtype: pl.DataType) -> Any:
    if isinstance(dtype, pl.Datetime):
        timestamp = sa.DateTime(timezone=bool(dtype.time_zone))
        return timestamp.with_variant(mysql.DATETIME(fsp=6), *_MYSQL)
    if dtype.is_integer():
        return sa.BigInteger()
    return _SQL_TYPES[dtype.base_type()]


def polars_type(declared: Any) -> Any:
    """None if it has no plain one."""
    for family, dtype in _POLARS_TYPES.items():
        if isinstance(declared, family):
            return dtype
    if isinstance(declared, sa.Numeric):
        return pl.Int64 if declared.scale == 0 else pl.Float64
    return None


def altered_values(column: pl.Series, declared: Any) -> pl.Series:
    """The values that a column of numbers would change without a word, as 007 or 9.5 to 7 or 10."""
    if declared not in (pl.Int64, pl.Float64) or column.dtype == pl.Binary:
        return column.clear()
    stored = column.cast(declared, strict=False)
    return column.filter(stored.cast(column.dtype).ne_missing(column))
