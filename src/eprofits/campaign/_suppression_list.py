"""The customers who must be left alone. Where an id is in doubt, its customer is barred."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools
from eprofits._text import counted, listing
from eprofits.data._headers import role_candidates, same_header
from eprofits.data._ids import is_among, is_among_loose, loose_ids
from eprofits.diagnostics import InputError
from eprofits.io._lazy_frames import lazy
from eprofits.io._paths import is_path
from eprofits.io._source import Source
from eprofits.io._tables import RawTable
from eprofits.io._writers import unescape_ids
from eprofits.io.database._sql_source import SqlSource

_FILE = r"(?i).+\.(csv|tsv|txt|gz|xlsx|parquet)"
# The two ways in which Excel loses the digits of a long number.
_SCIENTIFIC = r"^(\d)(?:[.,](\d+))?e\+?(\d\d)$"
_CUT_SHORT = r"^\d{15}0{1,25}$"
_LEAST_DECIMALS = 2  # that Excel shows
_MOST_DIGITS = 15  # that Excel keeps


@dataclass(frozen=True)
class SuppressionList:
    ids: pl.Series  # of the customers who are barred
    entries: int | None = None  # None if no list was given
    unmatched: int = 0


def read_suppression_list(
    customers: Iterable[pl.Series], given: Any, encoding: str
) -> SuppressionList:
    """``customers`` are the batches of today's ids, which are gone through more than once."""
    no_ids = next(iter(customers)).clear()
    if given is None:
        return SuppressionList(no_ids)
    entries = pl.concat(_read_entries(given, no_ids.name, customers, encoding))
    entries = unescape_ids(entries.str.strip_chars()).replace("", None).drop_nulls().unique()
    loose_entries = loose_ids(entries)
    exact = pl.concat(ids.filter(is_among_loose(ids, loose_entries)) for ids in customers)
    used = loose_entries.is_in(loose_ids(exact).implode()).to_numpy()

    # Either file may have been through Excel.
    unused = loose_entries.set(pl.Series(used), None)
    barred = [exact]
    guessed = 0
    for batch in customers if unused.count() else ():
        ids = batch.drop_nulls()
        rounded_entries, their_customers = _match_rounded(unused, loose_ids(ids))
        rounded_customers, their_entries = _match_rounded(loose_ids(ids), unused)
        barred.append(
            ids.filter((their_customers | rounded_customers) & ~is_among_loose(ids, loose_entries))
        )
        used = used | rounded_entries | their_entries
        guessed += len(barred[-1])
    if guessed:
        diagnostics.warn(
            "rounded-ids",
            "Some ids look rounded by a spreadsheet, so every customer whom they could stand for "
            f"is barred from the list: {counted(guessed, 'customer')}.",
            hint="Export the ids again as text, to bar only the right ones.",
        )
    unmatched = int((~used).sum())
    if unmatched:
        diagnostics.warn(
            "do-not-contact-unmatched",
            f"{unmatched:,} of the {counted(len(entries), 'id')} on the do-not-contact list "
            f"matched no customer in {no_ids.name!r}. That is harmless if they are no longer "
            "customers. If their ids are only written another way, they may be contacted.",
        )
    return SuppressionList(pl.concat(barred), entries=len(entries), unmatched=unmatched)


def _is_table(entry: Any) -> bool:
    """In a list, text is an id unless it ends as a table's file does."""
    if isinstance(entry, str):
        return re.fullmatch(_FILE, entry) is not None
    if isinstance(entry, int):
        return False
    named = is_path(entry) or isinstance(entry, SqlSource)
    return named or lazy(entry) is not None or hasattr(entry, "columns")


def _read_entries(
    given: Any, id_column: str, customers: Iterable[pl.Series], encoding: str
) -> Iterator[pl.Series]:
    tables = []
    ids = []
    if is_path(given) or _is_table(given):
        tables.append(given)
    elif isinstance(given, Iterable):
        for entry in given:
            if _is_table(entry):
                tables.append(entry)
            else:
                ids.append(str(entry))
    else:
        raise InputError(
            "`do_not_contact=` takes a file, a frame or a list of ids.", code="wrong-type"
        )
    yield pl.Series(ids, dtype=pl.String)
    for table in tables:
        yield from _read_sheets(Source(table, encoding=encoding).sheets(), id_column, customers)


def _read_sheets(
    sheets: Mapping[str | None, RawTable], id_column: str, customers: Iterable[pl.Series]
) -> list[pl.Series]:
    columns = []
    skipped = []
    for sheet, cells in sheets.items():
        column = _find_ids(cells, id_column, customers)
        if column is None:
            skipped.append(sheet)
        else:
            columns.append(column.alias(""))
    if not columns:
        headers = [name.strip() for cells in sheets.values() for name in cells.header]
        raise InputError(
            f"The `do_not_contact=` list needs a column {id_column!r}, or must consist of a single "
            f"column of ids. Its columns are {listing(headers)}.",
            code="missing-column",
        )
    if skipped:
        diagnostics.warn(
            "do-not-contact-sheet-skipped",
            f"In the do-not-contact list, {listing(skipped)} has no column {id_column!r}, so "
            "nobody on that sheet is barred.",
            hint="If it holds ids, give their column that header.",
        )
    return columns


def _find_ids(cells: RawTable, id_column: str, customers: Iterable[pl.Series]) -> pl.Series | None:
    """No row may be dropped as a title or a total, and a lone column may have no header."""
    names = [name.strip() for name in cells.header]
    filled = [name for name in names if name]
    matches = filled if len(filled) == 1 else same_header(id_column, names)
    if len(matches) != 1:
        return None
    entries = cells.frame[:, names.index(matches[0])].cast(pl.String)
    if not cells.from_file:
        return entries
    top_cell = pl.Series(entries.name, matches)
    reads_as_header = same_header(id_column, matches) or role_candidates("id", matches)
    if reads_as_header and not is_among(customers, top_cell).any():
        return entries
    return pl.concat([top_cell, entries])


def _possible_numbers(text: str) -> tuple[int, int]:
    """The range of whole numbers that Excel would write so, by rounding or by cutting off."""
    scientific = re.match(_SCIENTIFIC, text)
    if scientific:
        decimals = scientific[2] or ""
        power = int(scientific[3])
        number = int(scientific[1] + decimals) * 10**power // 10 ** len(decimals)
        decimals_shown = min(max(len(decimals), _LEAST_DECIMALS), _MOST_DIGITS - 1)
        step = 10 ** max(power - decimals_shown, 0)
    else:
        number = int(text)
        step = 10 ** (len(text) - _MOST_DIGITS)
    return number - step // 2, number + step


def _match_rounded(rounded: pl.Series, whole: pl.Series) -> tuple[Bools, Bools]:
    """Mark the rounded ids that could stand for some whole id, and those whole ids."""
    matched = np.zeros(len(rounded), np.bool_)
    meant = np.zeros(len(whole), np.bool_)
    places = rounded.str.contains(f"{_SCIENTIFIC}|{_CUT_SHORT}").arg_true()
    if places.is_empty():
        return matched, meant
    numeric_rows = whole.str.contains(r"^[0-9]{1,99}$").arg_true()
    numbers = sorted((int(whole[row]), row) for row in numeric_rows)
    rows = np.array([row for _, row in numbers], np.intp)
    for place in places:
        least, beyond = _possible_numbers(rounded[place])
        first = bisect_left(numbers, (least,))
        stop = bisect_left(numbers, (beyond,))
        matched[place] = stop > first
        meant[rows[first:stop]] = True
    return matched, meant
