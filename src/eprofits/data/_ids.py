"""An id as it is compared when two files spell it differently."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from eprofits._arrays import Bools
from eprofits._text import counted, listing
from eprofits.data._headers import candidates, looks_like_account, resolve, same_header
from eprofits.diagnostics import InputError
from eprofits.io._lazy_frames import OWN
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.io._writers import as_text


def loose_ids(ids: pl.Series) -> pl.Series:
    """Without what a spreadsheet or a CRM may change: case, leading zeros and signs, a final .0"""
    if ids.dtype.is_integer():
        return ids.cast(pl.String)
    return as_text(ids).str.to_lowercase().str.replace(r"^['+]*0*(\d+)(\.0+)?$", "${1}")


def id_column(name: str | None, columns: Sequence[str], usual: str | None) -> str | None:
    """The column that is named, or else has the usual name, or else an id's header."""
    if name is not None:
        return resolve(name, columns)
    # Where the id is known, a ticket's or a request's id is no stand-in for it.
    others = [each for each in columns if not usual or looks_like_account(each)]
    found = same_header(usual, columns) or candidates("id", others)
    if len(found) > 1:
        raise InputError(f"Several columns could be the id: {listing(found)}. Name one with `id=`.")
    return found[0] if found else None


def require_unique(ids: pl.Series, where: str) -> None:
    filled = ids.drop_nulls()
    if len(repeated := filled.filter(filled.is_duplicated()).unique(maintain_order=True)):
        raise InputError(
            f"In {where}, {ids.name!r} has {counted(len(repeated), 'duplicate id')}: "
            f"{listing(repeated[:1000], 5)}. Keep one row for each customer, or name another "
            "column with `id=`."
        )


def matched(ours: pl.Series, theirs: pl.Series) -> tuple[pl.Series, int]:
    """Each of our ids' place among theirs, or null; and how many matched only loosely."""
    left, right = (
        pl.DataFrame({"exact": as_text(ids), "loose": loose_ids(ids)}).with_row_index(name)
        for ids, name in ((ours, "ours"), (theirs, "theirs"))
    )
    exact = left.join(right, on="exact")
    rest = [
        side.filter(~pl.col(name).is_in(exact[name].implode())).unique("loose", keep="none")
        for side, name in ((left, "ours"), (right, "theirs"))
    ]
    loose = rest[0].join(rest[1], on="loose")
    pairs = pl.concat(each.select("ours", "theirs") for each in (exact, loose))
    return left.join(pairs, on="ours", how="left", maintain_order="left")["theirs"], len(loose)


ID = f"{OWN}id"  # their column, as the user's name may be that of an input too


@dataclass(frozen=True)
class CustomerIds:
    rows: PartitionedFrame
    name: str

    def __iter__(self) -> Iterator[pl.Series]:
        return self.rows.each(lambda frame, _: self.within(frame), [ID])

    def within(self, frame: pl.DataFrame) -> pl.Series:
        return frame[ID].alias(self.name)

    def require_unique(self, where: str) -> None:
        """Only the ids whose hashes repeat are brought together and compared."""
        hashes, done = np.empty(len(self.rows), np.uint64), 0
        for each in map(pl.Series.drop_nulls, self):
            hashes[done : done + len(each)] = each.hash().to_numpy()
            done += len(each)
        (hashes := hashes[:done]).sort()
        if len(repeated := pl.Series(hashes[1:][hashes[1:] == hashes[:-1]])):
            suspects = (each.filter(each.hash().is_in(repeated.implode())) for each in self)
            require_unique(pl.concat(suspects), where)


def alike(ids: pl.Series, loose: pl.Series) -> Bools:
    """Mark the ids that are among some loose ones."""
    if ids.dtype.is_integer():  # these are their own loose form, and slow to write as text
        numbers = loose.cast(ids.dtype, strict=False)
        loose = numbers.filter(numbers.cast(pl.String) == loose)
    else:
        ids = loose_ids(ids)
    return ids.is_in(loose.implode()).fill_null(False).to_numpy()


def among(batches: Iterable[pl.Series], others: pl.Series) -> Bools:
    """Mark the ids that are among the others, however either is spelt."""
    loose = loose_ids(others)
    return np.concatenate(
        [alike(each, loose) if len(loose) else np.zeros(len(each), np.bool_) for each in batches]
    )
