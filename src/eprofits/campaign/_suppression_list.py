"""The customers who must be left alone. Where an id is in doubt, its customer is barred."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools
from eprofits._text import counted, listing
from eprofits.data._headers import candidates, same_header
from eprofits.data._ids import alike, among, loose_ids
from eprofits.diagnostics import InputError
from eprofits.io._lazy_frames import lazy
from eprofits.io._source import RawTable, Source, is_path
from eprofits.io._writers import as_text
from eprofits.io.database._sql_source import SqlSource

_FILE = r"(?i).+\.(csv|tsv|txt|gz|xlsx|parquet)"
_SCIENTIFIC, _CUT_SHORT = r"^(\d)(?:[.,](\d+))?e\+?(\d\d)$", r"^\d{15}0{1,25}$"
_SHOWN_DECIMALS, _KEPT_DIGITS = 2, 15  # by Excel, at the least and at the most


@dataclass(frozen=True)
class SuppressionList:
    ids: pl.Series  # of the customers who are barred
    entries: int | None = None  # none if no list was given
    unmatched: int = 0


def barred(batches: Iterable[pl.Series], given: Any, encoding: str) -> SuppressionList:
    """The batches of today's ids are gone through more than once."""
    ids = next(iter(batches)).clear()
    if given is None:
        return SuppressionList(ids)
    entries = pl.concat(_entries(given, ids.name, batches, encoding))
    entries = as_text(entries.str.strip_chars()).replace("", None).drop_nulls().unique()
    theirs = loose_ids(entries)
    hits = pl.concat(each.filter(alike(each, theirs)) for each in batches)
    used = theirs.is_in(loose_ids(hits).implode()).to_numpy()
    # Either file may have been through Excel.
    rest, found, guessed = theirs.set(pl.Series(used), None), [hits], 0
    for each in batches if rest.count() else ():
        ours = loose_ids(each := each.drop_nulls())
        (rounded, likely), (others, unsure) = _could_be(rest, ours), _could_be(ours, rest)
        found.append(each.filter((likely | others) & ~alike(each, theirs)))
        used, guessed = used | rounded | unsure, guessed + len(found[-1])
    if guessed:
        diagnostics.uncoded(
            "Some ids look rounded by a spreadsheet, so every customer whom they could stand for "
            f"is barred from the list: {counted(guessed, 'customer')}. Export the ids again as "
            "text, to bar only the right ones."
        )
    if unmatched := int((~used).sum()):
        diagnostics.uncoded(
            f"{unmatched:,} of the {counted(len(entries), 'id')} on the do-not-contact list "
            f"matched no customer in {ids.name!r}. That is harmless if they are no longer "
            "customers. If their ids are only written another way, they may be contacted."
        )
    return SuppressionList(pl.concat(found), len(entries), unmatched)


def _is_table(entry: Any) -> bool:
    """In a list, text is an id unless it ends as a table's file does."""
    if isinstance(entry, str | int):
        return isinstance(entry, str) and re.fullmatch(_FILE, entry) is not None
    named = is_path(entry) or isinstance(entry, SqlSource)
    return named or lazy(entry) is not None or hasattr(entry, "columns")


def _entries(
    given: Any, name: str, ours: Iterable[pl.Series], encoding: str
) -> Iterator[pl.Series]:
    sources, ids = list[Any](), list[Any]()
    if is_path(given) or _is_table(given):
        sources.append(given)
    elif isinstance(given, Iterable):
        for each in given:
            (sources if _is_table(each) else ids).append(each)
    else:
        raise InputError("`do_not_contact=` takes a file, a frame or a list of ids.")
    yield pl.Series(list(map(str, ids)), dtype=pl.String)
    for source in sources:
        sheets = Source(source, encoding=encoding).sheets()
        found = {sheet: _column(cells, name, ours) for sheet, cells in sheets.items()}
        if all(each is None for each in found.values()):
            raise InputError(
                f"The `do_not_contact=` list needs a column {name!r}, or must consist of a single "
                "column of ids. Its columns are "
                f"{listing(each.strip() for cells in sheets.values() for each in cells.header)}."
            )
        if skipped := [sheet for sheet, each in found.items() if each is None]:
            diagnostics.uncoded(
                f"In the do-not-contact list, {listing(skipped)} has no column {name!r}, so "
                "nobody on that sheet is barred. If it holds ids, give their column that header."
            )
        yield from (each.alias("") for each in found.values() if each is not None)


def _column(cells: RawTable, name: str, ours: Iterable[pl.Series]) -> pl.Series | None:
    """No row may be dropped as a title or a total, and a lone column may have no header."""
    names = [each.strip() for each in cells.header]
    filled = list(filter(None, names))
    if len(found := filled if len(filled) == 1 else same_header(name, names)) != 1:
        return None
    entries = cells.frame[:, names.index(found[0])].cast(pl.String)
    first = pl.Series(entries.name, found)
    headed = same_header(name, found) or candidates("id", found)
    is_entry = cells.from_file and (not headed or among(ours, first).any())
    return pl.concat([first, entries]) if is_entry else entries


def _span(text: str) -> tuple[int, int]:
    """The whole numbers that Excel would write so, by rounding or by cutting off."""
    if found := re.match(_SCIENTIFIC, text):
        decimals, power = found[2] or "", int(found[3])
        value = int(found[1] + decimals) * 10**power // 10 ** len(decimals)
        step = 10 ** max(power - min(max(len(decimals), _SHOWN_DECIMALS), _KEPT_DIGITS - 1), 0)
    else:
        value, step = int(text), 10 ** (len(text) - _KEPT_DIGITS)
    return value - step // 2, value + step


def _could_be(rounded: pl.Series, whole: pl.Series) -> tuple[Bools, Bools]:
    """Mark the rounded ids that could stand for some whole id, and those whole ids."""
    found, meant = np.zeros(len(rounded), np.bool_), np.zeros(len(whole), np.bool_)
    if len(places := rounded.str.contains(f"{_SCIENTIFIC}|{_CUT_SHORT}").arg_true()):
        numbers = sorted(
            (int(whole[at]), at) for at in whole.str.contains(r"^[0-9]{1,99}$").arg_true()
        )
        rows = np.array([at for _, at in numbers], np.intp)
        for at in places:
            low, high = (bisect_left(numbers, (end,)) for end in _span(rounded[at]))
            found[at], meant[rows[low:high]] = high > low, True
    return found, meant
