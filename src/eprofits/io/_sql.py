"""The reader of a table or a query in a database."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from eprofits.io._data_frames import number_batches, read_frame, tidy_names
from eprofits.io._reader import BatchSizes, Reader
from eprofits.io._tables import RawTable
from eprofits.io.database._sql_source import SqlSource


@dataclass(frozen=True)
class SqlReader(Reader):
    selection: SqlSource
    decimal: str | None
    sizes: BatchSizes

    is_read_forwards = True

    def read(self) -> RawTable:
        return read_frame(self.selection.read(), self.decimal)

    def batches(self, columns: Sequence[str] | None) -> Iterator[RawTable]:
        with closing(self.selection.batches(self.sizes.database_cells)) as fetched:
            # Looking ahead for the last part would hold two of them, so none is taken for it.
            parts = ((part.rename(tidy_names(part.columns)), False) for part in fetched)
            yield from number_batches(parts, self.decimal)
