"""The reader of text files: their separator and their quoting."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import Self

import polars as pl

from eprofits.diagnostics import InputError
from eprofits.io import _size_limits
from eprofits.io._header_row import JOINED_ROWS, split_at_header
from eprofits.io._reader import BatchSizes, Reader, refusing_damaged_file
from eprofits.io._reading_warnings import BlankRows, Places, ReadingWarning
from eprofits.io._tables import RawTable
from eprofits.io._text_file import TextFile, has_match
from eprofits.io._type_inference import NumberFormat

# Commas also occur inside numbers and prose, so each counts for less.
_SEPARATOR_WEIGHTS = {",": 0.5, ";": 1.0, "\t": 1.0, "|": 1.0}
# Databases dump with these and quote nothing, while spreadsheets quote as in CSV.
_DUMP_SEPARATORS = ("\t", "|")
_DECLARED_SEPARATOR = re.compile(r'"?sep=([^"])"?[,;\t|]*\n?', re.IGNORECASE)
_STRAY_QUOTE = re.compile(r' *+"(?!(?:[^"]|"")*+"$)')
_RECORDS_AT_ONCE = 20_000  # as Python objects
_WIDEST_STRICT_CSV = 200  # columns, beyond which the pattern of a row grows too large


@dataclass(frozen=True)
class _Dialect:
    """How some lines mark off their cells."""

    separator: str
    is_declared: bool = False  # by a first line such as sep=;
    stray_line: int | None = None  # which shows that the file's quotes are plain text

    @classmethod
    def of(cls, first_lines: list[str]) -> Self:
        declared = _DECLARED_SEPARATOR.fullmatch(first_lines[0]) if first_lines else None
        if declared:
            return cls(declared[1], is_declared=True)
        return cls(_guess_separator(first_lines or [""]))


@dataclass(frozen=True)
class CsvReader(Reader):
    name: str | os.PathLike[str]  # of the file, as the user wrote it
    file: TextFile
    decimal: str | None
    sizes: BatchSizes

    is_read_forwards = True

    def read(self) -> RawTable:
        with self.refusing_damage():
            lines = self.file.lines()
            dialect = self._dialect
            if dialect.separator in _DUMP_SEPARATORS:
                dialect = replace(dialect, stray_line=self._find_stray_quote(self.file.lines()))
            return _split(lines, dialect, self.decimal)

    def batches(self, columns: Sequence[str] | None) -> Iterator[RawTable]:
        if self.file.path.stat().st_size <= self.sizes.small_text_bytes:
            yield self.read()
            return
        with self.refusing_damage():
            yield from self._split_pieces()

    def refusing_damage(self) -> AbstractContextManager[None]:
        return refusing_damaged_file(self.name, "gzip file" if self.file.gzipped else "text file")

    def _split_pieces(self) -> Iterator[RawTable]:
        """The first piece shows the header, which the others follow."""
        pieces = self._pieces()
        text = next(pieces, "")
        batch = _split(io.StringIO(text), self._dialect_of(text), self.decimal)
        lines_before = text.count("\n")
        for text in pieces:
            if re.search(rf"[^\s{re.escape(self._dialect.separator)}]", text):
                yield replace(batch, ends_table=False)
                batch = _split_later_piece(text, batch, self._dialect_of(text), lines_before)
                batch = replace(batch, starts_table=False)
            lines_before += text.count("\n")
        yield batch

    def _pieces(self) -> Iterator[str]:
        return self.file.pieces(self._dialect.separator, self.sizes)

    @cached_property
    def _dialect(self) -> _Dialect:
        return _Dialect.of(self.file.first_lines())

    def _dialect_of(self, piece: str) -> _Dialect:
        """What quotes mean is decided by the whole file, which is searched only if that matters."""
        if '"' in piece and self._dialect.separator in _DUMP_SEPARATORS:
            return replace(self._dialect, stray_line=self._stray_line_in_pieces)
        return self._dialect

    @cached_property
    def _stray_line_in_pieces(self) -> int | None:
        ends = f"{pl.escape_regex(self._dialect.separator)}\n"
        stray_quote = f'(?:^|[{ends}]) *"(?:[^"{ends}]|"")*(?:$|[{ends}]|"[^"{ends}])'
        if not any(has_match(piece, stray_quote) for piece in self._pieces()):
            return None  # which is far quicker to tell than by going through the lines
        return self._find_stray_quote(chain.from_iterable(map(io.StringIO, self._pieces())))

    def _find_stray_quote(self, lines: Iterator[str]) -> int | None:
        return _find_stray_quote(lines, self.file.first_lines(), self._dialect.separator)


def _split_later_piece(
    text: str, earlier: RawTable, dialect: _Dialect, lines_before: int
) -> RawTable:
    width = len(earlier.header)
    separator = dialect.separator
    if dialect.stray_line is None and _is_strict_csv(text, separator, width):
        # Without a header of its own, Polars would skip blank lines or look for a format's mark.
        names = separator.join(f"column_{number}" for number in range(width))
        cells = pl.read_csv(f"{names}\n{text}".encode(), separator=separator, infer_schema=False)
        places = Places("line", lines_before + _first_lines_of_rows(cells, text))
        return _without_blank_rows(replace(earlier, frame=cells, places=places, warnings=()))
    # Split it as a small file is, under a line that gives the width.
    piece = _split(
        chain([separator.join("x" * width)], io.StringIO(text)),
        replace(dialect, is_declared=False),
        earlier.number_format.decimal,
        first_line=lines_before,
    )
    if piece.frame.width != width:
        raise InputError(
            f"The rows after line {lines_before} have more cells than the header.",
            code="ragged-rows",
            hint="Give each row one cell for each column.",
        )
    return replace(piece, header=earlier.header)


def _without_blank_rows(batch: RawTable) -> RawTable:
    is_blank = pl.repeat(True, len(batch.frame), eager=True)
    for column in batch.frame:
        is_blank &= ~column.str.contains(r"\S").fill_null(False)
        if not is_blank.any():
            return batch
    return replace(
        batch,
        frame=batch.frame.filter(~is_blank),
        places=batch.places.filter(~is_blank),
        warnings=(BlankRows.dropped(int(is_blank.sum())),),
    )


def _first_lines_of_rows(cells: pl.DataFrame, text: str) -> pl.Series:
    """Counted from 1, in the text that the cells were read from."""
    rows = pl.int_range(1, len(cells) + 1, eager=True)
    breaks = text.count("\n", 0, -1)  # but for one that ends the last line
    if len(cells) > breaks:
        return rows
    breaks_in_cells = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
    breaks_above = breaks_in_cells.cast(pl.Int64).cum_sum().shift(fill_value=0)
    return rows + cells.select(breaks_above).to_series()


def _is_strict_csv(text: str, separator: str, width: int) -> bool:
    """Polars splits quickly but pads short rows, so it gets only text that passes this."""
    if width > _WIDEST_STRICT_CSV or separator not in _SEPARATOR_WEIGHTS:
        return False
    cell = f'(?:"(?:[^"]|"")*"|[^"{separator}\n]*)'
    row = f"{cell}(?:[{separator}]{cell}){{{width - 1}}}"
    return has_match(text, f"^{row}(?:\n(?:{row})?)*$")


def _split(
    lines: Iterator[str], dialect: _Dialect, decimal: str | None, first_line: int = 1
) -> RawTable:
    """Split lines that hold no NUL into a header and cells."""
    warnings: list[ReadingWarning] = []
    separator = dialect.separator
    if dialect.stray_line is not None:
        warnings.append(
            ReadingWarning(
                "quotes-as-text",
                f"Read quotes as plain text, and not as marks around cells, because line "
                f"{dialect.stray_line} has a stray quote and every line has the right number of "
                "cells that way.",
            )
        )

    skipped = 1 if dialect.is_declared else 0
    is_quoted = dialect.stray_line is None
    records = _records(islice(lines, skipped, None), separator, first_line + skipped, is_quoted)
    parts = [pl.DataFrame(schema=JOINED_ROWS)]
    while some_records := list(islice(records, _RECORDS_AT_ONCE)):
        parts.append(pl.DataFrame(some_records, JOINED_ROWS, orient="row"))
    header, cells, places = split_at_header(pl.concat(parts), separator, "line", warnings)
    return RawTable(
        header=header,
        frame=cells,
        places=places,
        number_format=NumberFormat(decimal, point_is_usual=separator == ","),
        from_file=True,
        warnings=tuple(warnings),
    )


def _guess_separator(lines: list[str]) -> str:
    """Pick the one that splits the most lines into the same, large, number of cells."""
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines]

    def score(separator: str) -> float:
        lines_by_count = Counter(line.count(separator) for line in unquoted)
        agreeing = max(count * rows for count, rows in lines_by_count.items())
        return _SEPARATOR_WEIGHTS[separator] * agreeing

    return max(_SEPARATOR_WEIGHTS, key=score)


def _find_stray_quote(lines: Iterator[str], sample: list[str], separator: str) -> int | None:
    """The first line that shows that a file does not quote its cells, if it does not.

    Quotes around a separator or a line break would leave some line with another number of cells.
    """
    unquoted = [line for line in sample if separator in line and '"' not in line]
    lines_by_count = Counter(line.count(separator) for line in unquoted)
    usual = max(lines_by_count, key=lambda count: (lines_by_count[count], count), default=None)
    stray_line = None
    in_table = False  # as opposed to the titles above it
    for number, line in enumerate(lines, 1):
        in_table = in_table or line.count(separator) == usual
        if not in_table or '"' not in line:
            continue
        if line.count(separator) != usual:
            return None
        if stray_line is None and any(map(_STRAY_QUOTE.match, line.split(separator))):
            stray_line = number
    return stray_line


def _records(
    lines: Iterator[str], separator: str, first_line: int, quoted: bool
) -> Iterator[tuple[int, str]]:
    """Yield each record's first line and its cells, joined by NULs."""
    # Polars' own reader pads short rows without a word, and knows no line numbers.
    reader = csv.reader(
        lines,
        delimiter=separator,
        skipinitialspace=separator != " ",
        strict=True,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    line = first_line
    try:
        for row in reader:
            yield line, "\0".join(row)
            line = first_line + reader.line_num
    except csv.Error as error:
        cause = str(error)
        if "limit" in cause:  # the csv module has one class for all its errors
            longest = _size_limits.CELL_LENGTH.most
            cause = f"a cell has over {longest:,} characters, which is the limit"
        raise InputError(
            f"Cannot split line {line} into cells ({cause}).",
            code="bad-quoting",
            hint="Close each quoted cell just before the separator, and double any quote inside "
            "it.",
        ) from error
