"""Customer ids: their column, their uniqueness, and matching those that two files spell apart."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from eprofits._arrays import Bools
from eprofits._text import counted, listing, words
from eprofits.data._headers import (
    looks_like_account,
    names_a_customer,
    only_candidate,
    resolve_column,
    role_candidates,
    same_header,
)
from eprofits.data._identifiers import id_columns_by_values
from eprofits.diagnostics import InputError
from eprofits.io._lazy_frames import WORKING_PREFIX
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.io._writers import unescape_ids

# The ids' working column, as the user's name may be that of a feature too.
ID = f"{WORKING_PREFIX}id"
ROW = "row"  # the ids' name where a file has none, and its rows are numbered instead
_IDS_AT_ONCE = 2**20
_NUMBER = r"^['+]*0*(\d+)(\.0+)?$"  # as a spreadsheet may write it
_MAY_BE_RESPELT = r"^['+0]|\.0"  # which is far quicker to look for


@dataclass(frozen=True)
class IdSpelling:
    """The one rule by which another file's ids are matched to those of an export.

    A spreadsheet or a CRM may change an id's case, or a number's leading zeros, sign and final .0.
    Each is ignored unless two ids of the export differ by it alone, as Salesforce's do by case.
    """

    keeps_case: bool = False
    keeps_zeros: bool = False

    @classmethod
    def of(cls, *exports: Iterable[pl.Series]) -> Self:
        """Each export is its batches of ids, which are gone through more than once."""
        keeps_case = False
        keeps_zeros = False
        for batches in exports:
            if not cls().count_merged(batches):
                continue
            by_case = cls(keeps_zeros=True).count_merged(batches) > 0
            by_zeros = cls(keeps_case=True).count_merged(batches) > 0
            keeps_case |= by_case
            keeps_zeros |= by_zeros
        return cls(keeps_case=keeps_case, keeps_zeros=keeps_zeros)

    def keys(self, ids: pl.Series) -> pl.Series:
        """Text that is equal where the ids mean the same customer."""
        if ids.dtype.is_integer():
            return ids.cast(pl.String)
        keys = unescape_ids(ids)
        if not self.keeps_case:
            keys = keys.str.to_lowercase()
        if not self.keeps_zeros and keys.str.contains(_MAY_BE_RESPELT).any():
            keys = keys.str.replace(_NUMBER, "${1}")
        return keys

    def among(self, batches: Iterable[pl.Series], others: pl.Series) -> Bools:
        """Mark the ids that are among the others."""
        if others.is_empty():
            return np.zeros(sum(map(len, batches)), np.bool_)
        keys = self.keys(others)
        return np.concatenate([self._has_key(ids, keys) for ids in _in_slices(batches)])

    def key_hashes(self, ids: pl.Series) -> pl.Series:
        return pl.concat([self.keys(some).hash() for some in _in_slices([ids])])

    def __or__(self, other: Self) -> Self:
        """The rule that keeps apart whatever either does."""
        return replace(
            self,
            keeps_case=self.keeps_case or other.keeps_case,
            keeps_zeros=self.keeps_zeros or other.keeps_zeros,
        )

    def count_merged(self, batches: Iterable[pl.Series]) -> int:
        """How many fewer customers there would seem to be under this rule."""
        written = [np.empty(0, np.uint64)]
        folded = [np.empty(0, np.uint64)]
        for ids in _in_slices(batches):
            if ids.dtype.is_integer():
                return 0
            written.append(unescape_ids(ids).hash().to_numpy())
            folded.append(self.keys(ids).hash().to_numpy())
        return _count_distinct(written) - _count_distinct(folded)

    def _has_key(self, ids: pl.Series, keys: pl.Series) -> Bools:
        if ids.dtype.is_integer():  # these are their own keys, and slow to write as text
            numbers = keys.cast(ids.dtype, strict=False)
            keys = numbers.filter(numbers.cast(pl.String) == keys)
        else:
            ids = self.keys(ids)
        return ids.is_in(keys.implode()).fill_null(False).to_numpy()


LOOSEST = IdSpelling()


def _in_slices(batches: Iterable[pl.Series]) -> Iterator[pl.Series]:
    """Keys are copies of the ids, and so are made for only some at a time."""
    for ids in batches:
        for start in range(0, max(len(ids), 1), _IDS_AT_ONCE):
            yield ids.slice(start, _IDS_AT_ONCE)


def _count_distinct(hashes: list[np.ndarray]) -> int:
    """Sorting in place takes far less memory than a hash table."""
    ordered = np.concatenate(hashes)
    ordered.sort()
    return len(ordered) - int(np.count_nonzero(ordered[1:] == ordered[:-1]))


@dataclass(frozen=True)
class CustomerIds:
    """The ids of some customers, which come a batch at a time."""

    rows: PartitionedFrame  # with the column ID
    name: str  # the user's
    export: "CustomerIds | None" = None  # all of its ids, if these are only some

    @cached_property
    def spelling(self) -> IdSpelling:
        return IdSpelling.of(self) if self.export is None else self.export.spelling

    def of_rows(self, rows: PartitionedFrame) -> Self:
        """The ids of some of these customers."""
        return replace(self, rows=rows, export=self)

    def among(self, others: pl.Series) -> Bools:
        """Mark the customers whom some other file names."""
        return self.spelling.among(self, others)

    def __iter__(self) -> Iterator[pl.Series]:
        return self.rows.map_batches(lambda frame, _: self.within(frame), [ID])

    def within(self, frame: pl.DataFrame) -> pl.Series:
        return frame[ID].alias(self.name)

    def require_unique(self, where: str) -> None:
        """Only the ids whose hashes repeat are brought together and compared."""
        hashes = np.empty(len(self.rows), np.uint64)
        filled = 0
        for batch in self:
            ids = batch.drop_nulls()
            hashes[filled : filled + len(ids)] = ids.hash().to_numpy()
            filled += len(ids)
        hashes = hashes[:filled]
        hashes.sort()
        repeated = pl.Series(hashes[1:][hashes[1:] == hashes[:-1]])
        if len(repeated):
            suspects = (batch.filter(batch.hash().is_in(repeated.implode())) for batch in self)
            require_unique(pl.concat(suspects), where)


def id_column(name: str | None, columns: Sequence[str], usual: str | None) -> str | None:
    """The column that is named, or else has the usual name, or else an id's header."""
    if name is not None:
        return resolve_column(name, columns)
    # Where the id is known, a ticket's or a request's id is no stand-in for it.
    eligible = [column for column in columns if not usual or looks_like_account(column)]
    return only_candidate("id", same_header(usual, columns) or role_candidates("id", eligible))


def id_columns(frame: pl.DataFrame) -> list[str]:
    """The id columns, with those of customers before those of their subscriptions."""
    names = role_candidates("id", frame.columns)
    names += [name for name in frame.columns if name not in names and _names_an_account(name)]
    if not any(map(_names_an_account, names)):
        others = [name for name in frame.columns if name not in names]
        names += id_columns_by_values(frame, others)

    def kind(name: str) -> tuple[bool, bool]:
        return not is_id_of_customer(name), "user" in words(name)

    def rank(name: str) -> tuple[bool, bool, int]:
        has_rival = sum(kind(other) == kind(name) for other in names) > 1
        return *kind(name), -frame[name].n_unique() if has_rival else 0

    return sorted(names, key=rank)


def other_id_columns(frame: pl.DataFrame, main: str) -> list[str]:
    return [name for name in id_columns(frame) if name != main]


def is_id_of_customer(header: str) -> bool:
    """Whether the header says that it names a customer, and not one of their subscriptions."""
    of_contract = re.match("subscription|contract|id$", words(header))
    return _names_an_account(header) and not of_contract


def _names_an_account(header: str) -> bool:
    firm = re.fullmatch(r"(?:org|organi[sz]ation|company|tenant|workspace) ?id", words(header))
    return bool(firm or looks_like_account(header) or names_a_customer(header))


def require_unique(ids: pl.Series, where: str) -> None:
    filled = ids.drop_nulls()
    repeated = filled.filter(filled.is_duplicated()).unique(maintain_order=True)
    if len(repeated):
        raise InputError(
            f"In {where}, {ids.name!r} has {counted(len(repeated), 'duplicate id')}: "
            f"{listing(repeated[:1000], 5)}.",
            code="duplicate-ids",
            hint="Keep one row for each customer, or name another column with `id=`.",
        )


def match_ids(ours: pl.Series, theirs: pl.Series) -> tuple[pl.Series, int]:
    """Each of our ids' place among theirs, or null; and how many were spelt another way.

    Each side holds ids of one export.
    """
    spelling = IdSpelling.of([ours], [theirs])
    our_ids = pl.DataFrame({"key": spelling.keys(ours)})
    their_ids = pl.DataFrame({"key": spelling.keys(theirs)}).with_row_index("place")
    their_ids = their_ids.unique("key", keep="first")
    places = our_ids.join(their_ids, on="key", how="left", maintain_order="left")["place"]
    respelt = unescape_ids(ours) != unescape_ids(theirs.gather(places))
    return places, int(respelt.sum())
