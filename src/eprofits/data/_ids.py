"""Customer ids: their column, their uniqueness, and matching those that two files spell apart."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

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
from eprofits.diagnostics import InputError
from eprofits.io._lazy_frames import WORKING_PREFIX
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.io._writers import unescape_ids

# The ids' working column, as the user's name may be that of a feature too.
ID = f"{WORKING_PREFIX}id"
ROW = "row"  # the ids' name where a file has none, and its rows are numbered instead


@dataclass(frozen=True)
class CustomerIds:
    """The ids of some customers, which come a batch at a time."""

    rows: PartitionedFrame  # with the column ID
    name: str  # the user's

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

    def rank(name: str) -> tuple[bool, bool, int]:
        of_contract = re.match("subscription|contract|id$", words(name))
        of_customer = _names_an_account(name) and not of_contract
        return not of_customer, "user" in words(name), -frame[name].n_unique()

    return sorted(names, key=rank)


def other_id_columns(frame: pl.DataFrame, main: str) -> list[str]:
    return [name for name in id_columns(frame) if name != main]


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


def loose_ids(ids: pl.Series) -> pl.Series:
    """Without what a spreadsheet or a CRM may change: case, leading zeros and signs, a final .0"""
    if ids.dtype.is_integer():
        return ids.cast(pl.String)
    return unescape_ids(ids).str.to_lowercase().str.replace(r"^['+]*0*(\d+)(\.0+)?$", "${1}")


def match_ids(ours: pl.Series, theirs: pl.Series) -> tuple[pl.Series, int]:
    """Each of our ids' place among theirs, or null; and how many matched only loosely."""
    our_ids = _both_spellings(ours, "ours")
    their_ids = _both_spellings(theirs, "theirs")
    exact = our_ids.join(their_ids, on="exact")

    def unmatched(ids: pl.DataFrame, place: str) -> pl.DataFrame:
        rest = ids.filter(~pl.col(place).is_in(exact[place].implode()))
        return rest.unique("loose", keep="none")

    loose = unmatched(our_ids, "ours").join(unmatched(their_ids, "theirs"), on="loose")
    pairs = pl.concat([exact.select("ours", "theirs"), loose.select("ours", "theirs")])
    places = our_ids.join(pairs, on="ours", how="left", maintain_order="left")["theirs"]
    return places, len(loose)


def _both_spellings(ids: pl.Series, place: str) -> pl.DataFrame:
    return pl.DataFrame({"exact": unescape_ids(ids), "loose": loose_ids(ids)}).with_row_index(place)


def is_among_loose(ids: pl.Series, loose: pl.Series) -> Bools:
    """Mark the ids that are among some loose ones."""
    if ids.dtype.is_integer():  # these are their own loose form, and slow to write as text
        numbers = loose.cast(ids.dtype, strict=False)
        loose = numbers.filter(numbers.cast(pl.String) == loose)
    else:
        ids = loose_ids(ids)
    return ids.is_in(loose.implode()).fill_null(False).to_numpy()


def is_among(batches: Iterable[pl.Series], others: pl.Series) -> Bools:
    """Mark the ids that are among the others, however either is spelt."""
    loose = loose_ids(others)
    if loose.is_empty():
        return np.zeros(sum(map(len, batches)), np.bool_)
    return np.concatenate([is_among_loose(batch, loose) for batch in batches])
