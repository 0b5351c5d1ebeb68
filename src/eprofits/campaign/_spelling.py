"""Today's file, with its columns named and typed as the run had them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from eprofits._inputs import InputError, Rows, listing
from eprofits.io._sources import Cells, Table, read_cells
from eprofits.settings._campaigns import PlanSettings
from eprofits.settings._groups import File
from eprofits.settings._option import values
from eprofits.tables._ids import id_column
from eprofits.tables._roles import resolve, same_header


@dataclass(frozen=True)
class Active:
    frame: pl.DataFrame  # with the run's spelling of its columns
    ids: pl.Series
    positions: Rows  # in what the user passed
    everyone: pl.Series  # the ids of the rows that were left out too
    left: int  # customers who had churned already
    label: str  # how those were told
    moved: bool = False
    as_of: str | None = None  # of a history
    recent: float | None = None  # the share who left within its latest horizon


@dataclass(frozen=True)
class Export:
    cells: Cells
    header: list[str]
    named_id: str | None

    @classmethod
    def of(cls, settings: PlanSettings) -> Self:
        cells = read_cells(settings.customers, **values(settings, File))
        return cls(cells, [" ".join(name.split()) for name in cells.header], settings.id)

    def has(self, name: str) -> bool:
        return bool(same_header(name, self.header))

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
                f"the export, which has {listing(self.header, 40)}."
            )
        theirs = {ours: resolve(name, self.header) for ours, name in wanted.items()}
        typed = {theirs[name] for name in theirs if name not in text}
        table = self.cells.table(text=[name for name in self.header if name not in typed])
        hidden = theirs.keys() & set(table.frame.columns) - {*theirs.values()}
        return table, table.frame.drop(hidden).rename({name: ours for ours, name in theirs.items()})
