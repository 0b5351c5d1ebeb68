"""An id as it is compared when two files spell it differently."""

import polars as pl

from eprofits.io._sinks import as_text


def loose_ids(ids: pl.Series) -> pl.Series:
    """Without what a spreadsheet or a CRM may change: case, leading zeros and signs, a final .0"""
    if ids.dtype.is_integer():
        return ids.cast(pl.String)
    return as_text(ids).str.to_lowercase().str.replace(r"^['+]*0*(\d+)(\.0+)?$", "${1}")
