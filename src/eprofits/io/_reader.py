"""What a ``Source`` asks of the reader of each kind of source."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import polars as pl

from eprofits.diagnostics import InputError
from eprofits.io._tables import RawTable


@dataclass(frozen=True, kw_only=True)
class BatchSizes:
    """How much of a source is in memory at once."""

    # The most in a batch of a lazy frame or of Parquet.
    rows: int = 2**20
    cells: int = 2**25
    # The last batch may be longer by this share, so that none is tiny.
    slack: float = 1 / 8
    # Smaller Parquet has no lazy frame. Reading it whole also cleans its text and finds duplicates.
    small_parquet_rows: int = 1_000_000
    small_parquet_cells: int = 20_000_000
    whole_rows: int = 1_000_000  # beyond which a billing export is read by customer, in parts
    # A text file of up to this many bytes is one batch. A larger one is laid out from as much.
    small_text_bytes: int = 2**21
    text_characters: int = 2**24
    # Fewer, because a database's driver may give each cell as a Python object.
    database_cells: int = 1_000_000

    def is_small(self, rows: int, width: int) -> bool:
        """Whether a table of this size is read into memory."""
        return rows <= self.small_parquet_rows and rows * width <= self.small_parquet_cells

    def batch_rows(self, width: int) -> tuple[int, int]:
        """The rows in a batch, and how many more the last one may have."""
        rows = min(self.rows, self.cells // max(width, 1))
        return rows, int(rows * self.slack)

    def bounds(self, total: int, width: int) -> list[int]:
        """The row at which each batch starts, and then the ``total``."""
        rows, slack = self.batch_rows(width)
        return [*range(0, max(total - slack, 1), rows), total]


class Reader(ABC):
    """One kind of source. It needs only ``read``, and is then a single batch."""

    # Whether it comes in batches, but has no lazy frame by which to get at one column.
    is_read_forwards = False

    @abstractmethod
    def read(self) -> RawTable:
        """All the cells."""

    def batches(self, columns: Sequence[str] | None) -> Iterator[RawTable]:
        yield self.read()

    def count_batches(self, columns: Sequence[str] | None) -> int | None:
        return None

    def lazy_frame(self) -> Any:
        return None

    def sheet_names(self) -> list[str]:
        return []

    def refusing_damage(self) -> AbstractContextManager[None]:
        return nullcontext()


@contextmanager
def refusing_damaged_file(path: str | os.PathLike[str], file_type: str) -> Iterator[None]:
    """A damaged file can make the library that reads it fail in any way."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(
            f"{os.fspath(path)!r} is not a whole {file_type}: it is damaged or was cut short "
            f"({cause}).",
            code="damaged-file",
            hint="Export it again.",
        ) from error
