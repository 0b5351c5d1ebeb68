"""Today's file, with its columns named and typed as the run had them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from eprofits._inputs import InputError, Rows, listing
from eprofits.campaign._columns import COLUMNS
from eprofits.io._sources import Cells, Table
from eprofits.tables._ids import id_column
from eprofits.tables._roles import resolve, same_header


def unheard(*_: str) -> None:
    """In place of a warning that was given already, or that is about other rows than today's."""


@dataclass(frozen=True)
class Active:
    frame: pl.DataFrame  # with the run's spelling of its columns
    ids: pl.Series
    positions: Rows  # in what the user passed
    everyone: pl.Series  # the ids of the rows that were left out too
    left: int  # customers who had churned already
    label: str  # how those were told
    as_of: str | None = None  # of a history
    recent: float | None = None  # the share who left within its latest horizon
    shifts: Mapping[str, float] = field(default_factory=dict)  # of each input since training
    carried: Sequence[str] = ()  # onto the list
    past: Sequence["Active"] = ()  # customers whose outcomes have come in since the run

    def of(self, frame: pl.DataFrame, positions: Rows | None = None) -> Self:
        """Other rows of the same file."""
        positions = np.arange(len(frame)) if positions is None else positions
        return replace(self, frame=frame, positions=positions, past=())


@dataclass(frozen=True)
class Export:
    cells: Cells
    header: list[str]
    named_id: str | None

    @classmethod
    def of(cls, cells: Cells, id: str | None) -> Self:
        return cls(cells, [" ".join(name.split()) for name in cells.header], id)

    def has(self, name: str) -> bool:
        return bool(same_header(name, self.header))

    def carried(self, given: Sequence[str], needed: Sequence[str]) -> list[str]:
        """The columns to copy onto a list, spelt as the run does where it knows them."""
        parts = ([each] if self.has(each) else each.split(",") for each in given)
        found = [resolve(name.strip(), self.header) for each in parts for name in each if name]
        if taken := [name for name in found if same_header(name, COLUMNS)]:
            raise InputError(
                f"The list has a column {taken[0]!r} of its own, so `carry=` cannot copy yours. "
                "Rename it in the export."
            )
        return [*dict.fromkeys([*same_header(name, needed), name][0] for name in found)]

    def id(self, usual: str | None) -> str | None:
        return id_column(self.named_id, self.header, usual if self.named_id is None else None)

    def read(
        self,
        needed: Sequence[str],
        text: Collection[str],
        id: str | None,
        renamed: Mapping[str, str] = {},
    ) -> tuple[Table, pl.DataFrame]:
        """The table, and the same under the run's names. ``renamed`` maps those to the user's."""
        wanted = {name: name for name in needed} | dict(renamed)
        usual = [id] if id and self.named_id is None else []
        if missing := [name for name in (*wanted.values(), *usual) if not self.has(name)]:
            raise InputError(
                f"The customers have no column {listing(missing)}, which the run needs. Add it to "
                f"the export. The file's columns are {listing(self.header, 40)}."
            )
        theirs = {ours: resolve(name, self.header) for ours, name in wanted.items()}
        typed = {theirs[name] for name in theirs if name not in text}
        table = self.cells.table(text=[name for name in self.header if name not in typed])
        hidden = theirs.keys() & set(table.frame.columns) - {*theirs.values()}
        return table, table.frame.drop(hidden).rename({name: ours for ours, name in theirs.items()})
