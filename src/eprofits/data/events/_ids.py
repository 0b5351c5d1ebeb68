"""Whose events they are."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import polars as pl

from eprofits._text import listing
from eprofits.data._headers import candidates, looks_like_account, names_a_customer, same_header
from eprofits.data._ids import loose_ids
from eprofits.data.events._headers import names_an_event
from eprofits.diagnostics import InputError
from eprofits.io._header_row import is_saved_index

_SAMPLE = 10_000


class Key:
    """One of the customers' id columns, for looking up the customer of an event."""

    def __init__(self, name: str, frame: pl.DataFrame) -> None:
        self.name = name
        pairs = frame.select(pl.col("id").cast(pl.String), pl.col("customer").cast(pl.UInt32))
        self.examples = pairs["id"].drop_nulls().head(1000).unique(maintain_order=True).head(3)
        self.exact = _indexed(pairs.drop_nulls().unique("id", keep="first"))

    @cached_property
    def loose(self) -> pl.DataFrame:
        pairs = self.exact.select(loose_ids(self.exact["id"]), "customer")
        return _indexed(pairs.unique().unique("id", keep="none"))

    def customers(self, cells: pl.Series) -> tuple[pl.Series, int]:
        """Each id's customer, or null; and how many matched only loosely."""
        ids = cells.cast(pl.String)
        ids = ids.str.strip_suffix(".0") if cells.dtype.is_float() else ids
        found = _looked_up(ids, self.exact)
        rest = found.is_null().arg_true()
        if rest.is_empty():
            return found, 0
        loose = _looked_up(loose_ids(ids.gather(rest)), self.loose)
        return found.scatter(rest, loose), loose.count()

    def mismatch(self, cells: pl.Series) -> InputError:
        theirs = listing(cells.drop_nulls().head(1000).unique(maintain_order=True).head(3))
        return InputError(
            f"Hardly any ids in {cells.name!r} are those of customers. It holds "
            f"{theirs or 'nothing'}, while the customers' {self.name!r} holds "
            f"{listing(self.examples)}. Export both tables with the same ids."
        )


def _indexed(pairs: pl.DataFrame) -> pl.DataFrame:
    return pairs.with_columns(hash=pl.col("id").hash()).sort("hash").rechunk()


def _looked_up(ids: pl.Series, index: pl.DataFrame) -> pl.Series:
    """Search sorted hashes, because a join would index all the customers again for each batch."""
    if index.is_empty():
        return index["customer"].clear(len(ids))
    hashes = ids.hash().to_numpy()
    order, places = np.argsort(hashes), np.empty(len(ids), np.int64)
    places[order] = index["hash"].to_numpy()[:-1].searchsorted(hashes[order])
    found = index.select("id", "customer")[places]
    return found["customer"].set(found["id"].ne_missing(ids), None)


def id_column(
    frame: pl.DataFrame, keys: Mapping[str, Key], table: str, stored: str | None
) -> tuple[str, Key]:
    """The column that names each event's customer, and the key that it holds."""
    columns = [stored] if stored else frame.columns
    accounts = [name for name in columns if looks_like_account(name) or names_a_customer(name)]
    for header, key in keys.items():
        same = same_header(header, columns)
        # Beside a customer_id, a plain id is the event's own.
        if same and not (accounts and names_an_event(same[0], table)):
            return same[0], key
    ids = [name for name in columns if candidates("id", [name]) and not is_saved_index(name)]
    # Events that are numbered from 1 would match customers that are.
    others = [name for name in ids if not names_an_event(name, table)]
    possible = [stored] if stored else accounts or others or same_header("id", columns)
    if not possible:
        raise InputError(
            f"None of the columns {listing(columns)} names the customer. Give that column the "
            f"header {next(iter(keys))!r}, as in the customers' table."
        )

    def matches(pair: tuple[str, Key]) -> int:
        cells = frame[pair[0]].drop_nulls()
        return pair[1].customers(cells.gather_every(len(cells) // _SAMPLE + 1))[0].count()

    pairs = [(name, key) for key in keys.values() for name in possible]
    return max(pairs, key=matches) if len(pairs) > 1 else pairs[0]
