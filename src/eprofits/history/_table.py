"""The whole customer-by-cut-off table, which need not fit in memory."""

import shutil
import weakref
from pathlib import Path
from tempfile import mkdtemp

import polars as pl

from eprofits import _progress
from eprofits._records import Record
from eprofits._text import months_text
from eprofits.diagnostics import InputError
from eprofits.history._calendar import date_of
from eprofits.history._events import BLOCK
from eprofits.history._opening import Opened
from eprofits.history._recipe import CUTOFF, DURATION, EVENT, LABEL, REVENUE, TENURE


class Contents(Record):
    customers: int
    churners: int
    rows: int
    labelled_rows: int
    churned_rows: int
    horizon: int
    as_of: str
    cutoffs: list[str]
    roles: dict[str, str]
    features: list[str]
    excluded: dict[str, str]


class Spilled:
    """Rows in temporary files, which last for as long as this does."""

    def __init__(self) -> None:
        self._folder, self._parts = Path(mkdtemp(prefix="eprofits-")), list[Path]()
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

    def add(self, rows: pl.DataFrame) -> pl.LazyFrame:
        self._parts.append(self._folder / f"{len(self._parts)}.parquet")
        rows.write_parquet(self._parts[-1], compression="lz4", statistics=False)
        return _scanned(self._parts[-1:])

    @property
    def frame(self) -> pl.LazyFrame:
        return _scanned(self._parts)


def _scanned(parts: list[Path]) -> pl.LazyFrame:
    return pl.scan_parquet(parts, glob=False, hive_partitioning=False)


def spilled(opened: Opened) -> tuple[Contents, Spilled]:
    history, screening = opened.history, opened.screening
    recipe, cutoffs = history.recipe, history.past.vstack(history.today)
    names = [history.ids.name, CUTOFF, LABEL, DURATION, EVENT, TENURE]
    # A plan needs these even where they are no features.
    names += [recipe.roles.get("clv", REVENUE)] * bool(recipe.roles.keys() & {"revenue", "clv"})
    names += screening.features
    blocks, table = history.blocks(cutoffs, screening.features), Spilled()
    for rows in _progress.track(blocks, -(-len(history.ids) // BLOCK), "Counting"):
        table.add(rows.select(*dict.fromkeys(names)))
    label = pl.col(LABEL)
    size, known, left = (
        table.frame.select(rows=pl.len(), known=label.count(), left=label.sum()).collect().row(0)
    )
    if not known:
        span = history.timeline.known - int(cutoffs["month"][0])
        raise InputError(
            f"The history is too short for a horizon of {months_text(recipe.horizon)}: no row is "
            "followed by that much data, so no row has a known outcome. "
            f"{history.timeline.too_short(recipe.horizon, span)}"
        )
    days = [str(date_of(each)) for each in (history.timeline.as_of, *cutoffs["day"])]
    found = Contents(
        opened.customers,
        opened.departures,
        size,
        known,
        left,
        recipe.horizon,
        days[0],
        days[1:],
        recipe.roles,
        screening.features,
        screening.excluded,
    )
    return found, table
