"""Today's customers, as a schema reads them for a plan or a monitor."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._hashing import hash_ids
from eprofits._text import listing
from eprofits.data._export_summary import ExportSummary
from eprofits.data._ids import ID, ROW, CustomerIds
from eprofits.data._spells import Spells
from eprofits.diagnostics import InputError
from eprofits.io._lazy_frames import WORKING_PREFIX
from eprofits.io._partitioned_frame import PartitionedFrame

POSITION = f"{WORKING_PREFIX}position"  # of a row in the frame that the user passed
SAMPLE = 100_000


@dataclass(frozen=True)
class NeededColumns:
    """What a run's models, and its list, read of each customer."""

    numbers: dict[str, str]  # that no customer may lack, with their roles
    others: Sequence[str]
    levels: Collection[str]  # that are text, even where they look like numbers
    trained_on: Mapping[str, pl.DataType]  # every column of the training rows
    positions: bool = False  # whether a model must find each row again in the user's own frame
    carry: Sequence[str] = ()  # to copy onto the list, as the user named them
    reserved: Sequence[str] = ()  # the list's own names, which no id or carried column may have

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys([*self.numbers, *self.others]))


@dataclass(frozen=True)
class ActiveCustomers:
    """A row for each customer who has not left and has every needed value."""

    rows: PartitionedFrame  # with the run's spelling of its columns
    everyone: CustomerIds  # of the rows that were left out too
    left: int  # customers who had churned already
    label: str  # how those were told, in words
    export: ExportSummary | None  # of the whole file, if it can be compared with another
    as_of: str | None = None  # of a history
    recent: float | None = None  # the share who left within its latest horizon
    spells: Spells | None = None  # of everyone in a history
    carried: Sequence[str] = ()  # onto the list
    possible_ids: Sequence[str] = ()  # unused columns, where rows are numbered for want of an id
    sample: pl.DataFrame = field(default_factory=pl.DataFrame)
    past: Sequence["ActiveCustomers"] = ()  # customers whose outcomes have come in since the run

    @property
    def ids(self) -> CustomerIds:
        return self.everyone.of_rows(self.rows)

    @property
    def frame(self) -> pl.DataFrame:
        """Only for the rows that a monitor checks, which are in memory anyway."""
        return self.rows.frame()

    def check_row_numbers(self, has_opt_outs: bool) -> None:
        """A list may number the export's rows only where nothing else names their customers."""
        if self.possible_ids:
            raise InputError(
                "The list must name its customers, but no column has a usual header for an id. By "
                f"its values, it could be {listing(self.possible_ids)}.",
                code="no-id-column",
                hint=("Name it with `id=`.", "If none of those is an id, add one to the export."),
            )
        if has_opt_outs:
            raise InputError(
                "These customers have no id, so nothing shows which of them a do-not-contact list "
                "names.",
                code="no-id-column",
                hint="Add one to the export, and name it with `id=`.",
            )
        diagnostics.warn(
            "no-id-column",
            "No column could be a customer id, so the list identifies customers by their place in "
            f"this very file, counted from 1, in a column {ROW!r}.",
            "Add an id to the export, and name it with `id=`.",
        )

    def with_sample(self) -> Self:
        """Add enough customers to show how each column is spread, however they were read."""
        if len(self.rows) <= SAMPLE:
            return replace(self, sample=self.frame)
        lowest = hash_ids(self.ids).argpartition(SAMPLE)[:SAMPLE]
        return replace(self, sample=self.rows.take(np.sort(lowest)))

    def with_rows(self, batches: Iterable[pl.DataFrame]) -> Self:
        """Other rows of the same history."""
        with_ids = (frame.with_columns(frame[self.ids.name].alias(ID)) for frame in batches)
        return replace(self, rows=PartitionedFrame.from_batches(with_ids), past=())

    @classmethod
    def on_day(
        cls,
        batches: Iterable[pl.DataFrame],
        everyone: pl.Series,
        as_of: str,
        export: ExportSummary | None,
        recent: float | None = None,
    ) -> Self:
        """Those of a history's customers who have a row in a batch. The others have left."""
        ids = CustomerIds(PartitionedFrame.from_batches([everyone.to_frame(ID)]), everyone.name)
        customers = cls(
            rows=ids.rows,
            everyone=ids,
            left=0,
            label=f"They were not customers on {as_of}.",
            export=export,
            as_of=as_of,
            recent=recent,
        )
        customers = customers.with_rows(batches)
        return replace(customers, left=len(everyone) - len(customers.rows))
