"""How a source is read. A run stores it, so that later exports are read alike."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from eprofits.data._labels import Labels
from eprofits.data._tenure import Dates
from eprofits.data.history._schema import HistorySchema


@dataclass(frozen=True)
class Schema:
    roles: dict[str, str]  # it has no label if the run learnt from an outcome in money
    labels: Labels
    dates: Dates
    columns: Mapping[str, pl.DataType]  # of the training rows
    window: float | None  # the months that the label covers
    history: HistorySchema | None


@dataclass(frozen=True)
class NeededColumns:
    """What a run's models read of each customer."""

    numbers: dict[str, str]  # that no customer may lack, with their roles
    others: Sequence[str]
    levels: Collection[str]  # that are text, even where they look like numbers
    billing: Sequence[str]  # that give the period of each customer's revenue
    positions: bool  # whether a model must find each row again in the user's own frame
    reserved: Sequence[str]  # the list's own columns, whose names no id or carried column may have
