"""The whole customer-by-cut-off table, which need not fit in memory."""

import polars as pl

from eprofits import _progress
from eprofits._records import Record
from eprofits._text import months_text
from eprofits.data._calendar import date_of
from eprofits.data.events._events import BLOCK
from eprofits.data.history._schema import CUTOFF, DURATION, EVENT, LABEL, REVENUE, TENURE
from eprofits.data.infer._history import LoadedHistory
from eprofits.diagnostics import InputError
from eprofits.io._partitioned_frame import SpillDirectory


class TrainingTableSummary(Record):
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


def spilled(opened: LoadedHistory) -> tuple[TrainingTableSummary, SpillDirectory]:
    history, screening = opened.history, opened.screening
    recipe, cutoffs = history.recipe, history.past.vstack(history.today)
    names = [history.ids.name, CUTOFF, LABEL, DURATION, EVENT, TENURE]
    # A plan needs these even where they are no features.
    names += [recipe.roles.get("clv", REVENUE)] * bool(recipe.roles.keys() & {"revenue", "clv"})
    names += screening.features
    blocks, table = history.blocks(cutoffs, screening.features), SpillDirectory()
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
    found = TrainingTableSummary(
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
