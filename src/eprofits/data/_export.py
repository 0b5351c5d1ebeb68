"""Today's file, with its columns named and typed as the run had them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl

from eprofits import _progress
from eprofits._arrays import some_rows
from eprofits._text import listing
from eprofits.data._headers import resolve, same_header
from eprofits.data._ids import ID, CustomerIds, id_column
from eprofits.diagnostics import InputError
from eprofits.io._lazy_frames import OWN
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.io._portions import Portions
from eprofits.io._source import RawTable, Table

POSITION = f"{OWN}position"  # of a row in the frame that the user passed
SAMPLE = 100_000


@dataclass(frozen=True)
class ActiveCustomers:
    rows: PartitionedFrame  # with the run's spelling of its columns
    everyone: CustomerIds  # of the rows that were left out too
    left: int  # customers who had churned already
    label: str  # how those were told
    as_of: str | None = None  # of a history
    recent: float | None = None  # the share who left within its latest horizon
    carried: Sequence[str] = ()  # onto the list
    sample: pl.DataFrame = field(default_factory=pl.DataFrame)
    past: Sequence["ActiveCustomers"] = ()  # customers whose outcomes have come in since the run

    @property
    def ids(self) -> CustomerIds:
        return replace(self.everyone, rows=self.rows)

    @property
    def frame(self) -> pl.DataFrame:
        """Only for rows that are in memory anyway: a history's, or a monitor's."""
        return self.rows.frame()

    def sampled(self) -> pl.DataFrame:
        """Enough of the customers to show how each column is spread, however they were read."""
        if (size := len(self.rows)) <= SAMPLE:
            return self.frame
        return self.rows.take(some_rows(size, SAMPLE))

    def of(self, frame: pl.DataFrame) -> Self:
        """Other rows of the same history."""
        rows = PartitionedFrame.of([frame.with_columns(frame[self.ids.name].alias(ID))])
        return replace(self, rows=rows, past=())


@dataclass(frozen=True)
class Export:
    cells: RawTable | Portions
    header: list[str]
    named_id: str | None

    @classmethod
    def of(cls, cells: RawTable | Portions, id: str | None) -> Self:
        return cls(cells, [" ".join(name.split()) for name in cells.header], id)

    def has(self, name: str) -> bool:
        return bool(same_header(name, self.header))

    def carried(
        self, given: Sequence[str], needed: Sequence[str], reserved: Sequence[str]
    ) -> list[str]:
        """The columns to copy onto a list, spelt as the run does where it knows them."""
        parts = ([each] if self.has(each) else each.split(",") for each in given)
        found = [resolve(name.strip(), self.header) for each in parts for name in each if name]
        if taken := [name for name in found if same_header(name, reserved)]:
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
        assert isinstance(self.cells, RawTable)
        theirs = self.spellings(needed, id, renamed)
        return _spelt(self.cells, theirs, text)

    def batches(
        self, theirs: Mapping[str, str], text: Collection[str], also: Collection[str]
    ) -> Iterator[tuple[Table, pl.DataFrame]]:
        """As ``read`` gives them. A large source yields only their columns, and ``also`` these."""
        if isinstance(self.cells, RawTable):
            yield _spelt(self.cells, theirs, text)
            return
        columns = [name for name in self.header if name in {*theirs.values(), *also}]
        found, count = self.cells.read(columns, _typed(theirs, text))
        for cells in found if count == 1 else _progress.track(found, count, "Reading"):
            yield _spelt(cells, theirs, text)

    def spellings(
        self, needed: Sequence[str], id: str | None, renamed: Mapping[str, str] = {}
    ) -> dict[str, str]:
        """The user's name for each of the run's."""
        wanted = {name: name for name in needed} | dict(renamed)
        usual = [id] if id and self.named_id is None else []
        if missing := [name for name in (*wanted.values(), *usual) if not self.has(name)]:
            raise InputError(
                f"The customers have no column {listing(missing)}, which the run needs. Add it to "
                f"the export. The file's columns are {listing(self.header, 40)}."
            )
        return {ours: resolve(name, self.header) for ours, name in wanted.items()}


def _typed(theirs: Mapping[str, str], text: Collection[str]) -> set[str]:
    return {theirs[name] for name in theirs if name not in text}


def _spelt(
    cells: RawTable, theirs: Mapping[str, str], text: Collection[str]
) -> tuple[Table, pl.DataFrame]:
    table = cells.table(text={" ".join(e.split()) for e in cells.header} - _typed(theirs, text))
    if unread := [name for name in theirs.values() if name not in table.frame.columns]:
        raise InputError(
            f"The column {listing(unread)} holds neither numbers, text nor dates. Convert it to "
            "one of those."
        )
    hidden = theirs.keys() & set(table.frame.columns) - {*theirs.values()}
    return table, table.frame.drop(hidden).rename({name: ours for ours, name in theirs.items()})
