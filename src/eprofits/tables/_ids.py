"""Customers' ids, across files that may have been through a spreadsheet."""

from collections.abc import Sequence

import polars as pl

from eprofits._text import counted, listing
from eprofits.diagnostics import InputError
from eprofits.io._sinks import as_text
from eprofits.tables._loose_ids import loose_ids
from eprofits.tables._roles import candidates, looks_like_account, resolve, same_header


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
