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
_BATCH = 250_000  # cells


@dataclass(frozen=True)
class Levels:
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
        return int(self.count[chosen].sum())

    def texts(self, chosen: Bools) -> list[str]:
        return list(compress(self.text.to_list(), chosen.tolist())) if chosen.any() else []


def in_batches(columns: Iterable[pl.Series]) -> Iterator[list[pl.Series]]:
    """Group columns so that each group is worth a query, and takes little memory."""
    batch, cells = list[pl.Series](), 0
    for column in columns:
        if batch and cells + len(column) > _BATCH:
            yield batch
            batch, cells = [], 0
        batch.append(column)
        cells += len(column)
    if batch:
        yield batch


def readings(cells: pl.Series) -> Levels:
    return _batch([cells])[0]


def all_readings(columns: Iterable[pl.Series]) -> Iterator[Levels]:
    for batch in in_batches(columns):
        yield from _batch(batch)


def _batch(columns: Sequence[pl.Series]) -> list[Levels]:
    places = np.arange(len(columns), dtype=np.int32)
    owners = places.repeat([len(each) for each in columns])
    stacked = pl.DataFrame({"column": owners, "text": pl.concat(columns, rechunk=True)})
    # Normalising turns full-width digits into plain ones, but must not do so to a footnote mark.
    normal = pl.col("text").str.replace_all(r"\p{No}", "*").str.normalize("NFKC")
    levels = (
        stacked.lazy()
        .drop_nulls()
        .group_by("column", "text")
        .len("count")
        .with_columns(bare=normal.str.replace("\u2212", "-", literal=True))
        .collect()
    )
    own: dict[str, list[int]] = {}
    suspects = levels.filter(may_be_signed(pl.col("bare")))["column"].unique()
    for each in levels.filter(pl.col("column").is_in(suspects.implode())).partition_by("column"):
        own.setdefault(unit_pattern(each["bare"]), []).append(each["column"][0])
    own.setdefault(USUAL_UNITS, []).extend(np.setdiff1d(places, suspects.to_numpy()).tolist())
    read = pl.concat(
        _read(levels.filter(pl.col("column").is_in(chosen)), signs)
        for signs, chosen in own.items()
        if chosen
    ).sort("column")
    text, arrays = read["text"], {each.name: each.to_numpy() for each in read.drop("text", "bare")}
    found = []
    for start, end in pairwise(arrays.pop("column").searchsorted(range(len(columns) + 1)).tolist()):
        part: dict[str, Any] = {name: array[start:end] for name, array in arrays.items()}
        values = {mark: part.pop(mark) for mark in ".,"}
        found.append(Levels(text.slice(start, end - start), values, **part))
    return found


def _read(levels: pl.DataFrame, signs: str) -> pl.DataFrame:
    """Read each cell as a number twice: in columns "." and ",", by decimal mark."""
    text, bare, unit = pl.col("text"), pl.col("bare"), pl.col("unit")
    undressed = (
        bare.str.replace(r"^\p{Sc} *-$|^- *\p{Sc}$", "0")  # as accountants write it
        .str.replace(rf"^([-+(]?) *{signs} *| *{signs}(\)?)$", "${1}${2}")
        .str.replace(r"^\((.+)\)$|^([0-9.,]+)-$", "-${1}${2}")
    )

    def read(mark: str) -> pl.Expr:
        shape = rf"(?i)^[-+]?(({_WHOLE[mark]})?([{mark}][0-9]*)?(e[-+]?[0-9]+)?|inf|infinity)$"
        plain = bare.str.replace_all(rf"[^-+0-9a-zA-Z{mark}]", "").str.replace(",", ".")
        # An exponent rounds once, where dividing by 100 would round twice.
        plain = pl.when(unit == "%").then(plain + "e-2").otherwise(plain)
        return pl.when(bare.str.contains(shape)).then(plain.cast(pl.Float64, strict=False))

    return (
        levels.lazy()
        .with_columns(bare=undressed, unit=bare.str.extract(signs, 0))
        .with_columns(read(".").alias("."), read(",").alias(","))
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
