"""Columns that name customers, told by their values as well as by their header."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from eprofits._text import words
from eprofits.data._headers import is_row_number, names_a_customer
from eprofits.io._dates import holds_dates

FEW_LEVELS = 20  # a column with no more values is a category
NEARLY_ALL = 0.9
# A customer may have several rows, but a column with fewer distinct values groups customers.
LEAST_DISTINCT = 0.2

_CODE_HEADER = r"(?:.* )?(?:num|number|no|nr|nbr|ref|reference|key|msisdn)|.*nummer"
_MEASURE_HEADER = (
    r"\b(?:amount|income|salary|value|total|sum|balance|revenue|price|fee|charges?|spend|limit"
    r"|premium|arr|mrr|clv|ltv|seconds|minutes|bytes|usage|points|count|time|timestamp)\b"
)
_CODE = r"^[^\s@]*\d[^\s@]*$|^\S+@\S+$|^\+?\d[\d ()-]+$"  # or an address, or a telephone number
_DECIMAL = r"^-?\d*[.,]\d+$"
_SURE_COLLISIONS = 5  # so many expected, of which none is seen, cannot be chance


def has_code_header(header: str) -> bool:
    """Whether it is one such as 'pol_num', which a count may have too."""
    return names_a_customer(header) or bool(re.fullmatch(_CODE_HEADER, words(header)))


def is_serial(header: str, distinct: float, rows: int, low: float, high: float) -> bool:
    """Whether whole numbers, of which this share is distinct, only name the rows."""
    if _is_surely_serial(header, distinct, rows, low, high):
        return True
    if distinct <= 0.999 or not _have_one_length(low, high):
        return False
    is_measure = bool(re.search(_MEASURE_HEADER, words(header)))
    return low >= (1e6 if is_measure else 1e5)


def _is_surely_serial(header: str, distinct: float, rows: int, low: float, high: float) -> bool:
    if distinct > NEARLY_ALL and has_code_header(header):
        return True
    # Measurements would repeat by chance, as birthdays do, and even more where they bunch.
    collisions = rows**2 / (2 * (high - low + 1))
    # Training rows are a sample, so their row numbers have gaps.
    are_row_numbers = rows > 0.3 * (high - low)
    return distinct == 1 and (are_row_numbers or collisions > _SURE_COLLISIONS)


def _have_one_length(low: float, high: float) -> bool:
    return len(f"{low:.0f}") == len(f"{high:.0f}")


def id_columns_by_values(frame: pl.DataFrame, columns: Iterable[str]) -> list[str]:
    """Those that surely name customers. Under a header such as 'pol_num', they may repeat."""
    return [values.name for values in _candidates(frame, columns) if _is_id(values)]


def possible_ids(frame: pl.DataFrame, columns: Iterable[str]) -> list[str]:
    """Those that would name customers better than a row's number does. They may be untyped."""
    return [values.name for values in _candidates(frame, columns) if _may_be_id(values)]


def _candidates(frame: pl.DataFrame, columns: Iterable[str]) -> Iterator[pl.Series]:
    """The filled cells of each column that is nearly full, and holds whole numbers or text."""
    for name in columns:
        values = _typed(frame[name])
        if values is not None and values.count() >= NEARLY_ALL * len(values):
            yield values.drop_nulls()


def _is_id(values: pl.Series) -> bool:
    distinct = values.n_unique()
    share = distinct / len(values)
    if distinct <= FEW_LEVELS:
        return False
    is_named_as_code = has_code_header(values.name)
    if values.dtype == pl.String:
        return _are_codes(values) and (share > NEARLY_ALL or is_named_as_code)
    low, high = _ends(values)
    if is_named_as_code and low >= 1e4 and _have_one_length(low, high):
        return True
    return _is_surely_serial(values.name, share, distinct, low, high)


def _may_be_id(values: pl.Series) -> bool:
    distinct = values.n_unique()
    share = distinct / len(values)
    if distinct <= FEW_LEVELS:  # so few values may all differ by chance
        has_digits = values.dtype == pl.String and values.str.contains(_CODE).all()
        return share == 1 and bool(has_digits or has_code_header(values.name))
    if values.dtype == pl.String:  # a name will do, and so will a code that a join has repeated
        return share == 1 or (_are_codes(values) and share > 2 * LEAST_DISTINCT)
    return is_serial(values.name, share, distinct, *_ends(values))


def _typed(values: pl.Series) -> pl.Series | None:
    """The column as whole numbers or else as text, or None if it can be no id."""
    if is_row_number(values.name) or not values.count():
        return None
    if values.dtype.is_integer():
        return values
    if values.dtype != pl.String:
        return None
    first_cells = values.drop_nulls().head(1000)
    if first_cells.str.contains(_DECIMAL).any() or holds_dates(first_cells):
        return None
    numbers = values.cast(pl.Int64, strict=False)
    are_padded = first_cells.str.contains(r"^0\d").any()
    return numbers if numbers.count() == values.count() and not are_padded else values


def _are_codes(texts: pl.Series) -> bool:
    first_cells = texts.head(1000)
    is_code = first_cells.str.contains(_CODE)
    # Random letters may lack a digit, but unlike words they all have one length.
    is_code |= first_cells.str.contains(r"^\S{6,}$") & (first_cells.str.len_chars().n_unique() == 1)
    return bool(is_code.sum() > NEARLY_ALL * len(first_cells))


def _ends(numbers: pl.Series) -> tuple[Any, Any]:
    return numbers.min(), numbers.max()
