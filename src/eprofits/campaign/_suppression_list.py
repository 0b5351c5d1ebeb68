"""The customers who must be left alone. Where an id is in doubt, its customer is barred."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools
from eprofits._text import counted, listing
from eprofits.campaign._suppression_files import SuppressionFile, read_suppression_files
from eprofits.data._ids import LOOSEST, CustomerIds
from eprofits.diagnostics import InputError

# The two ways in which Excel loses the digits of a long number.
_SCIENTIFIC = r"^(\d)(?:[.,](\d+))?e\+?(\d\d)$"
_CUT_SHORT = r"^\d{15}0{1,25}$"
_LEAST_DECIMALS = 2  # that Excel shows
_MOST_DIGITS = 15  # that Excel keeps
_PREFIX = r"^\p{L}+(?:[-_ :#/]+|(\d))"
# Where fewer of the export's ids differ by case or zeros alone, those are slips and no system.
_RARE_TWINS = 0.01
_IDS_SAMPLED = 10_000  # of each batch, to see how ids are written
_IF_EXPECTED = (
    "If that is expected, because none of today's customers has opted out, pass "
    "`allow_unmatched_opt_outs=`."
)

# Given a list's entries and a batch of ids, it marks those of each that resemble one of the other.
_Likeness: TypeAlias = Callable[[pl.Series, pl.Series], tuple[Bools, Bools]]


@dataclass(frozen=True)
class SuppressionList:
    ids: pl.Series  # of the customers who are barred
    entries: int | None = None  # None if no list was given
    unmatched: int = 0


@dataclass(frozen=True)
class _Matches:
    customers: pl.Series
    unmatched: pl.Series  # the entries that stand for none of them


def read_suppression_list(
    customers: CustomerIds,
    given: Any,
    encoding: str,
    allow_unmatched: bool = False,
    from_columns: Sequence[SuppressionFile] = (),
) -> SuppressionList:
    """``customers`` are all those of the export, including any who have left."""
    no_ids = next(iter(customers)).clear()
    if given is None and not from_columns:
        return SuppressionList(no_ids)
    files = list(from_columns)
    if given is not None:
        for file in read_suppression_files(given, customers.name, customers, encoding):
            if not allow_unmatched:
                _require_matches(file, customers)
            files.append(file)

    barred = []
    opted_out = []
    unmatched = []
    for file in files:
        matches = _find_barred(file, customers)
        barred.append(matches.customers)
        opted_out.append(file.opted_out)
        unmatched.append(matches.unmatched)

    entries = pl.concat(opted_out).n_unique()
    strangers = pl.concat(unmatched).n_unique()
    if strangers:
        diagnostics.warn(
            "do-not-contact-unmatched",
            f"{strangers:,} of the {counted(entries, 'id')} on the do-not-contact list matched no "
            f"customer in {customers.name!r}. They are taken to be former customers.",
        )
    ids = pl.concat(barred).unique().sort()
    return SuppressionList(ids, entries=entries, unmatched=strangers)


def _require_matches(file: SuppressionFile, customers: CustomerIds) -> None:
    """Refuse a file that is empty, or whose ids are mostly not this export's kind."""
    if file.ids.is_empty():
        raise InputError(
            f"{file.name} holds no ids, so it would bar nobody.",
            code="do-not-contact-empty",
            hint=("Check that it was exported in full.", _IF_EXPECTED),
        )
    unmatched = _match(file.ids, customers, _differ_by_spelling).unmatched
    unmatched = _match(unmatched, customers, _differ_by_rounding).unmatched
    if len(unmatched) == len(file.ids):
        finding = f"matches no customer. It holds {counted(len(file.ids), 'id')}"
    else:
        # A former customer's id is written as today's are.
        strangers = _match(unmatched, customers, _differ_by_prefix).unmatched
        sample = pl.concat(ids.gather_every(len(ids) // _IDS_SAMPLED + 1) for ids in customers)
        former = strangers.filter(_patterns(strangers).is_in(_patterns(sample).implode()))
        unmatched = unmatched.filter(~unmatched.is_in(former.implode()))
        if 2 * len(unmatched) <= len(file.ids):
            return
        finding = (
            f"has {len(unmatched):,} of its {len(file.ids):,} ids written unlike any customer's"
        )
    raise InputError(
        f"{file.name} {finding}, such as {listing(unmatched[:3])}, while the customers' "
        f"{customers.name!r} holds ids such as {listing(next(iter(customers))[:3])}. Customers who "
        "opted out could be contacted.",
        code="do-not-contact-unmatched",
        hint=("Export it with the same ids as the customers.", _IF_EXPECTED),
    )


def _patterns(ids: pl.Series) -> pl.Series:
    """How each id is written: 'CUS-0042' is 'a-9'."""
    words_as_letters = LOOSEST.keys(ids).str.replace_all(r"\d*\p{L}[\p{L}\d]*", "a")
    return words_as_letters.str.replace_all(r"\d+", "9")


def _find_barred(file: SuppressionFile, customers: CustomerIds) -> _Matches:
    spelling = customers.spelling
    entries = file.opted_out
    named = pl.concat(ids.filter(spelling.among([ids], entries)) for ids in customers)
    unmatched = entries.filter(~spelling.among([entries], named))
    barred = [named]

    if _may_be_respelt(file, unmatched, customers):
        matches = _match(entries, customers, _differ_by_spelling)
        barred.append(matches.customers)
        unmatched = matches.unmatched
        _warn_of_likenesses("respelt-ids", "lost their case or zeros", matches.customers, named)
    doubts: list[tuple[str, str, _Likeness]] = [
        ("rounded-ids", "been rounded by a spreadsheet", _differ_by_rounding),
        ("ids-without-prefix", "lost or gained a prefix", _differ_by_prefix),
    ]
    for code, damage, likeness in doubts:
        matches = _match(unmatched, customers, likeness)
        barred.append(matches.customers)
        unmatched = matches.unmatched
        _warn_of_likenesses(code, damage, matches.customers, named)
    return _Matches(pl.concat(barred), unmatched)


def _may_be_respelt(file: SuppressionFile, unmatched: pl.Series, customers: CustomerIds) -> bool:
    """Whether entries that differ from an id by case or zeros alone may yet mean that customer.

    Where such ids are different customers, they are former ones, unless the file shows otherwise.
    """
    spelling = customers.spelling
    if spelling == LOOSEST or not LOOSEST.among(customers, unmatched).any():
        return False
    ids = file.ids
    has_one_case = ids.equals(ids.str.to_lowercase()) or ids.equals(ids.str.to_uppercase())
    lost_case = spelling.keeps_case and has_one_case
    lost_zeros = spelling.keeps_zeros and not ids.str.contains(r"^0\d").any()
    twins_are_rare = LOOSEST.count_merged(customers) < _RARE_TWINS * len(customers.rows)
    return lost_case or lost_zeros or twins_are_rare


def _warn_of_likenesses(code: str, damage: str, alike: pl.Series, named: pl.Series) -> None:
    guessed = int((~alike.is_in(named.implode())).sum())
    if guessed:
        diagnostics.warn(
            code,
            f"Some ids seem to have {damage}, so every customer whom an entry of the "
            f"do-not-contact list could stand for is barred: {counted(guessed, 'customer')}.",
            hint="Export both files' ids as the same text, to bar only the right ones.",
        )


def _match(entries: pl.Series, customers: Iterable[pl.Series], likeness: _Likeness) -> _Matches:
    if entries.is_empty():
        return _Matches(next(iter(customers)).clear(), entries)
    keys = LOOSEST.keys(entries)
    is_matched = np.zeros(len(entries), np.bool_)
    alike = []
    for batch in customers:
        ids = batch.drop_nulls()
        entry_marks, id_marks = likeness(keys, LOOSEST.keys(ids))
        is_matched |= entry_marks
        alike.append(ids.filter(id_marks))
    return _Matches(pl.concat(alike), entries.filter(~is_matched))


def _differ_by_spelling(entries: pl.Series, ids: pl.Series) -> tuple[Bools, Bools]:
    is_named = _is_in(ids, entries)
    return _is_in(entries, ids.filter(is_named)), is_named


def _differ_by_prefix(entries: pl.Series, ids: pl.Series) -> tuple[Bools, Bools]:
    short_entries, long_ids = _differ_by_spelling(entries, _without_prefix(ids))
    long_entries, short_ids = _differ_by_spelling(_without_prefix(entries), ids)
    return short_entries | long_entries, long_ids | short_ids


def _without_prefix(ids: pl.Series) -> pl.Series:
    """Null where there is none. The first word of an e-mail address is no prefix."""
    stems = LOOSEST.keys(ids.str.replace(_PREFIX, "${1}"))
    return stems.set((stems == ids) | ids.str.contains("@", literal=True), None)


def _is_in(ids: pl.Series, others: pl.Series) -> Bools:
    return ids.is_in(others.implode()).fill_null(False).to_numpy()


def _differ_by_rounding(entries: pl.Series, ids: pl.Series) -> tuple[Bools, Bools]:
    """Either file may have been through Excel."""
    rounded_entries, whole_ids = _match_rounded(entries, ids)
    rounded_ids, whole_entries = _match_rounded(ids, entries)
    return rounded_entries | whole_entries, whole_ids | rounded_ids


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
