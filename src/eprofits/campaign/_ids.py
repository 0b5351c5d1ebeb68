"""Today's ids, a batch at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from eprofits._arrays import Bools
from eprofits.campaign._shelf import Shelf
from eprofits.io._engines import OWN
from eprofits.tables._ids import require_unique
from eprofits.tables._loose_ids import loose_ids

ID = f"{OWN}id"  # their column, as the user's name may be that of an input too


@dataclass(frozen=True)
class Ids:
    rows: Shelf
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
