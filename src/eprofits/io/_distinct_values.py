"""What each distinct cell of a column could be: a number, a word or a gap.

A Polars query costs as much as reading hundreds of cells, so short columns share one.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, pairwise
from typing import Any

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats, Indices
from eprofits.io._currency_signs import USUAL_UNITS, may_be_signed, unit_pattern

# Only a program writes these, so they are missing in any column.
_ERRORS = "div/0|value|ref|num|null|spill|calc|field|blocked|connect|busy|unknown|python|timeout"
VOID = rf"(?i)^(nan|nat|null|<na>|\\N|#(n/a|name\?|getting_data|({_ERRORS}|external)!))$"
# These can be real levels (NA is North America), so they are missing only among numbers.
_NO_NUMBER = r"(?i)^(n/?a|n\.a\.|none|missing|[-\u2013\u2014]+|[.?])$"
MISSING = f"{VOID}|{_NO_NUMBER}"
# The digits before each decimal mark: plain, or grouped in thousands (or in India's lakhs).
_GROUPED = r"[0-9]+|[1-9][0-9]{0,2}([ '\u2019][0-9]{3})+"
_WHOLE = {
    ".": _GROUPED + r"|[1-9][0-9]{0,2}(,[0-9]{2})*(,[0-9]{3})+",
    ",": _GROUPED + r"|[1-9][0-9]{0,2}(\.[0-9]{3})+",
}
SHORT = 1000  # cells, which Python looks up before Polars has started a query
_GROUP_CELLS = 250_000


@dataclass(frozen=True, kw_only=True)
class DistinctValues:
    """A column's distinct cells, with one item for each in every array."""

    text: pl.Series
    values: dict[str, Floats]  # by decimal mark, and NaN where that reading fails
    count: Indices
    number: Bools
    word: Bools  # neither a number nor missing
    void: Bools
    unit: Indices  # a code for each unit, and 0 for none
    percent: Bools
    literal: Floats  # the text as a program would read it
    integer: Bools  # as a program would read it
    digit: Bools  # whether it has any
    serial: Bools  # digits alone, or after letters
    unsummable: Bools  # it has leading zeros, or fits no integer
    measure: Bools  # such as 5 kg

    def cells(self, chosen: Bools) -> int:
        """Count the column's cells that hold one of the chosen values."""
        return int(self.count[chosen].sum())

    def texts(self, chosen: Bools) -> list[str]:
        return list(compress(self.text.to_list(), chosen.tolist())) if chosen.any() else []


def distinct_values(cells: pl.Series) -> DistinctValues:
    return _read_group([cells])[0]


def distinct_values_by_column(columns: Iterable[pl.Series]) -> Iterator[DistinctValues]:
    for group in group_columns(columns):
        yield from _read_group(group)


def group_columns(columns: Iterable[pl.Series]) -> Iterator[list[pl.Series]]:
    """Group columns so that each group is worth a query, and takes little memory."""
    group: list[pl.Series] = []
    cells = 0
    for column in columns:
        if group and cells + len(column) > _GROUP_CELLS:
            yield group
            group = []
            cells = 0
        group.append(column)
        cells += len(column)
    if group:
        yield group


def _read_group(columns: Sequence[pl.Series]) -> list[DistinctValues]:
    counts = _count_cells(columns)
    parts = []
    for units, indices in _columns_by_units(counts, len(columns)).items():
        if indices:
            parts.append(_classify(counts.filter(pl.col("column").is_in(indices)), units))
    classified = pl.concat(parts).sort("column")

    text = classified["text"]
    arrays = {field.name: field.to_numpy() for field in classified.drop("text", "bare")}
    bounds = arrays.pop("column").searchsorted(range(len(columns) + 1)).tolist()
    by_column = []
    for start, end in pairwise(bounds):
        fields: dict[str, Any] = {name: array[start:end] for name, array in arrays.items()}
        values = {mark: fields.pop(mark) for mark in ".,"}
        by_column.append(
            DistinctValues(text=text.slice(start, end - start), values=values, **fields)
        )
    return by_column


def _count_cells(columns: Sequence[pl.Series]) -> pl.DataFrame:
    """Each distinct "text" of each "column", with its "count", and "bare" in plain characters."""
    indices = np.arange(len(columns), dtype=np.int32).repeat([len(column) for column in columns])
    stacked = pl.DataFrame({"column": indices, "text": pl.concat(columns, rechunk=True)})
    # Normalising turns full-width digits into plain ones, but must not do so to a footnote mark.
    normal = pl.col("text").str.replace_all(r"\p{No}", "*").str.normalize("NFKC")
    return (
        stacked.lazy()
        .drop_nulls()
        .group_by("column", "text")
        .len("count")
        .with_columns(bare=normal.str.replace("\u2212", "-", literal=True))
        .collect()
    )


def _columns_by_units(counts: pl.DataFrame, width: int) -> dict[str, list[int]]:
    """Group the columns' indices by the pattern of the units that their numbers may have."""
    columns: dict[str, list[int]] = {}
    suspects = counts.filter(may_be_signed(pl.col("bare")))["column"].unique()
    for suspect in counts.filter(pl.col("column").is_in(suspects.implode())).partition_by("column"):
        columns.setdefault(unit_pattern(suspect["bare"]), []).append(suspect["column"][0])
    others = np.setdiff1d(np.arange(width), suspects.to_numpy())
    columns.setdefault(USUAL_UNITS, []).extend(others.tolist())
    return columns


def _classify(counts: pl.DataFrame, units: str) -> pl.DataFrame:
    """Add the fields of ``DistinctValues``. Its values are in the columns "." and ",", by mark."""
    text = pl.col("text")
    bare = pl.col("bare")
    unit = pl.col("unit")
    without_units = (
        bare.str.replace(r"^\p{Sc} *-$|^- *\p{Sc}$", "0")  # as accountants write it
        .str.replace(rf"^([-+(]?) *{units} *| *{units}(\)?)$", "${1}${2}")
        .str.replace(r"^\((.+)\)$|^([0-9.,]+)-$", "-${1}${2}")
    )

    def number(mark: str) -> pl.Expr:
        shape = rf"(?i)^[-+]?(({_WHOLE[mark]})?([{mark}][0-9]*)?(e[-+]?[0-9]+)?|inf|infinity)$"
        plain = bare.str.replace_all(rf"[^-+0-9a-zA-Z{mark}]", "").str.replace(",", ".")
        # An exponent rounds once, where dividing by 100 would round twice.
        plain = pl.when(unit == "%").then(plain + "e-2").otherwise(plain)
        return pl.when(bare.str.contains(shape)).then(plain.cast(pl.Float64, strict=False))

    return (
        counts.lazy()
        .with_columns(bare=without_units, unit=bare.str.extract(units, 0))
        .with_columns(number(".").alias("."), number(",").alias(","))
        .with_columns(number=pl.coalesce(".", ",").is_not_null())
        .with_columns(
            word=~(pl.col("number") | text.str.contains(MISSING)),
            void=text.str.contains(VOID),
            unit=unit.rank("dense").fill_null(0),
            percent=unit.eq_missing("%"),
            literal=text.cast(pl.Float64, strict=False),
            integer=text.cast(pl.Int64, strict=False).is_not_null(),
            digit=text.str.contains(r"\d"),
            serial=text.str.contains(r"^(\p{L}+ ?)?[0-9]+$"),
            unsummable=bare.str.contains("^0.") | bare.cast(pl.Int64, strict=False).is_null(),
            measure=text.str.contains(r"^-?[0-9][0-9.,]* \D+$|^\p{Lu}\p{L}? [0-9]{2,}$"),
        )
        .collect()
    )
