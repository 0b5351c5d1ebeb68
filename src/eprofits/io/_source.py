"""The one way by which a file, a database or a data frame is read.

To add a kind of source, write a ``Reader`` and return it from ``_choose_reader``.
"""

from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any

from eprofits.diagnostics import InputError
from eprofits.io._csv import CsvReader
from eprofits.io._data_frames import FrameReader
from eprofits.io._excel import ExcelReader
from eprofits.io._parquet import ParquetReader, is_parquet
from eprofits.io._paths import is_path, local_path
from eprofits.io._reader import BatchSizes, Reader
from eprofits.io._sql import SqlReader
from eprofits.io._tables import RawTable, Table
from eprofits.io._text_file import TextFile
from eprofits.io.database._sql_source import SqlSource, as_sql_source, with_table_or_query

DEFAULT_SIZES = BatchSizes()

# The first bytes of each format.
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_ZIP = b"PK\x03\x04"
_GZIP = b"\x1f\x8b"


@dataclass(frozen=True, eq=False)
class Source:
    """What the user passed as a table, with the options that say how to read it.

    Nothing is opened until it is asked for, and no rows are kept. The rules of reading are in
    docs/reference/files.md.
    """

    given: Any
    _: KW_ONLY
    encoding: str = "utf-8"
    decimal: str | None = None
    sheet: str | None = None
    table: str | None = None
    query: str | None = None
    sizes: BatchSizes = field(default_factory=lambda: DEFAULT_SIZES)

    @property
    def place(self) -> Hashable | None:
        """Equal for sources that read the same cells. A frame has no name, and so no place."""
        if not is_path(self.given) and not isinstance(self.given, SqlSource):
            return None
        return self.given, self.encoding, self.decimal, self.sheet, self.table, self.query

    @property
    def header(self) -> list[str]:
        """The names of the columns, from no more rows than it takes to find them."""
        if self.lazy_frame is not None:
            return list(self.lazy_frame.collect_schema())
        return next(self.batches()).header

    def read(self, *, unused: Collection[str] = (), text: Collection[str] = ()) -> Table:
        """The whole table, typed as ``RawTable.table`` says."""
        return self.raw().table(unused=unused, text=text)

    def raw(self) -> RawTable:
        """All the cells, before any row is dropped or any text is typed."""
        self._check_options()
        return self._reader.read()

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[RawTable]:
        """The rows in their order, in at least one batch of bounded size.

        A table that is in memory is one batch. A lazy source gives only the ``columns``, if any
        are named.
        """
        self._check_options()
        return self._reader.batches(columns)

    def count_batches(self, columns: Sequence[str] | None = None) -> int | None:
        """How many ``batches`` there will be, if that is known before they are read."""
        return self._reader.count_batches(columns)

    @property
    def is_read_forwards(self) -> bool:
        """Whether it comes in batches and has no lazy frame, as a text file or a database does."""
        return self._reader.is_read_forwards

    @cached_property
    def lazy_frame(self) -> Any:
        """The narwhals frame of a source that can stay in its engine, or else None."""
        return self._reader.lazy_frame()

    def refusing_damage(self) -> AbstractContextManager[None]:
        """A context for work on ``lazy_frame``, whose file shows damage only as it is read."""
        return self._reader.refusing_damage()

    @property
    def joined_columns(self) -> dict[str, list[str]]:
        """The columns that come from other tables, by the name of each."""
        return {}

    @property
    def is_workbook(self) -> bool:
        return isinstance(self._reader, ExcelReader)

    def sheets(self) -> dict[str | None, RawTable]:
        """Each sheet of a workbook that is not empty, by name, or else the source's one table."""
        names = self._reader.sheet_names()
        if not names:
            return {None: self.raw()}
        return {name: replace(self, sheet=name).raw() for name in names}

    @cached_property
    def _reader(self) -> Reader:
        return _choose_reader(self)

    def _check_options(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(
                f"`decimal=` must be '.' or ',', not {self.decimal!r}.", code="unknown-decimal-mark"
            )
        if self.sheet is not None and not self.is_workbook:
            raise InputError(
                "Only an Excel workbook has sheets, so leave out `sheet=`.", code="not-a-workbook"
            )


def _choose_reader(source: Source) -> Reader:
    """A file's format is told by how it starts. A folder holds Parquet files."""
    given = with_table_or_query(as_sql_source(source.given), source.table, source.query)
    if isinstance(given, SqlSource):
        return SqlReader(given, source.decimal, source.sizes)
    if not is_path(given):
        return FrameReader(given, source.decimal, source.sizes)
    path = local_path(given)
    start = _first_bytes(given)
    if start == _OLD_EXCEL:
        raise InputError(
            f"{str(path)!r} is an old or locked Excel workbook.",
            code="old-workbook",
            hint="Save it as xlsx, with no password.",
        )
    if start is None or is_parquet(path, start):
        return ParquetReader(given, source.decimal, source.sizes)
    if start == _ZIP:
        return ExcelReader(given, source.sheet, source.decimal)
    file = TextFile(path, source.encoding, gzipped=start.startswith(_GZIP))
    return CsvReader(given, file, source.decimal, source.sizes)


def _first_bytes(given: Any) -> bytes | None:
    """None for a folder."""
    path = local_path(given)
    try:
        if path.is_dir():
            return None
        with path.open("rb") as file:
            return file.read(4)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"Cannot read {str(path)!r}: {cause}.",
            code="unreadable-file",
            hint="Give the path of a local CSV, Excel or Parquet file, or a database.",
        ) from error
