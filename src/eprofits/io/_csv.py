"""The reader of text files: their encoding, their separator and their quoting."""

import csv
import gzip
import io
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import IO

import polars as pl

from eprofits.diagnostics import InputError
from eprofits.io import _size_limits
from eprofits.io._header_row import JOINED_ROWS, SAMPLE, split_at_header
from eprofits.io._reader import BatchSizes, Reader, refusing_damaged_file
from eprofits.io._reading_warnings import Places, ReadingWarning
from eprofits.io._tables import RawTable
from eprofits.io._type_inference import NumberFormat

# Commas also occur inside numbers and prose, so each counts for less.
_SEPARATOR_WEIGHTS = {",": 0.5, ";": 1.0, "\t": 1.0, "|": 1.0}
# Databases dump with these and quote nothing, while spreadsheets quote as in CSV.
_DUMP_SEPARATORS = ("\t", "|")
_DECLARED_SEPARATOR = re.compile(r'"?sep=([^"])"?[,;\t|]*\n?', re.IGNORECASE)
_STRAY_QUOTE = re.compile(r' *+"(?!(?:[^"]|"")*+"$)')
_BYTE_ORDER_MARK = "\ufeff"
_RECORDS_AT_ONCE = 20_000  # as Python objects
_WIDEST_STRICT_CSV = 200  # columns, beyond which the pattern of a row grows too large


@dataclass(frozen=True)
class TextFile:
    """A file of text, plain or gzipped."""

    path: Path
    encoding: str
    gzipped: bool

    def lines(self) -> Iterator[str]:
        """Every line, of a file that is small enough to be held whole."""
        self._check_size()
        longest = _size_limits.LINE_LENGTH.most
        with self._open_text() as file:
            for number, line in enumerate(iter(lambda: file.readline(longest + 1), ""), 1):
                if "\0" in line:
                    raise UnicodeError(f"line {number} has a NUL byte")
                if len(line) > longest:
                    _size_limits.LINE_LENGTH.check(len(line))
                yield line if number > 1 else line.removeprefix(_BYTE_ORDER_MARK)

    def pieces(self, first_size: int, size: int) -> Iterator[str]:
        """The text, about so many characters at a time, cut at line ends outside quotes."""
        with self._open_text() as file:
            text = file.read(first_size).removeprefix(_BYTE_ORDER_MARK)
            while text:
                text += _rest_of_record(file, quotes=text.count('"'))
                if "\0" in text:
                    raise UnicodeError("it has a NUL byte")
                yield text
                text = file.read(size)

    def _open_bytes(self) -> IO[bytes]:
        if self.gzipped:
            return io.BufferedReader(gzip.GzipFile(self.path))
        return self.path.open("rb")

    @contextmanager
    def _open_text(self) -> Iterator[IO[str]]:
        try:
            with self._open_bytes() as content, io.TextIOWrapper(content, self.encoding) as file:
                yield file
        except LookupError as error:
            raise InputError(
                f"Unknown `encoding=` {self.encoding!r}.",
                code="unknown-encoding",
                hint="Try utf-8 or cp1252.",
            ) from error
        except UnicodeError as error:
            cause = getattr(error, "reason", error)
            raise InputError(
                f"{str(self.path)!r} is not {self.encoding} text ({cause}).",
                code="wrong-encoding",
                hint="Name its encoding with `encoding=`, such as cp1252 or utf-16, or save it as "
                "UTF-8 CSV.",
            ) from error

    def _check_size(self) -> None:
        size = 0
        lines = 0
        with self._open_bytes() as file:
            for chunk in iter(lambda: file.read(2**24), b""):
                size += len(chunk)
                lines += max(chunk.count(b"\n"), chunk.count(b"\r"))
                _size_limits.UNPACKED_BYTES.check(size)
                _size_limits.LINES.check(lines)


def _rest_of_record(file: IO[str], quotes: int) -> str:
    """Read on to the end of a line at which no quote is open, after so many ``quotes``."""
    lines = []
    # A quote that is still open after the longest cell is a stray one.
    allowance = _size_limits.CELL_LENGTH.most
    while line := file.readline(_size_limits.LINE_LENGTH.most):
        _size_limits.LINE_LENGTH.check(len(line) + 1)
        lines.append(line)
        quotes += line.count('"')
        allowance -= len(line)
        if quotes % 2 == 0 or allowance <= 0:
            break
    return "".join(lines)


@dataclass(frozen=True)
class CsvReader(Reader):
    name: str | os.PathLike[str]  # of the file, as the user wrote it
    file: TextFile
    decimal: str | None
    sizes: BatchSizes

    def read(self) -> RawTable:
        with self.refusing_damage():
            table, _ = _split(self.file.lines, self.decimal)
        return table

    def batches(self, columns: Sequence[str] | None, typed: Collection[str]) -> Iterator[RawTable]:
        if self.file.path.stat().st_size <= self.sizes.small_text_bytes:
            yield self.read()
            return
        pieces = self.file.pieces(self.sizes.small_text_bytes, self.sizes.text_characters)
        with self.refusing_damage():
            yield from _split_pieces(pieces, self.decimal)

    def refusing_damage(self) -> AbstractContextManager[None]:
        return refusing_damaged_file(self.name, "gzip file" if self.file.gzipped else "text file")


def _split_pieces(pieces: Iterator[str], decimal: str | None) -> Iterator[RawTable]:
    """The first piece shows the header and the separator, which the others follow."""
    text = next(pieces, "")
    batch, separator = _split(lambda: io.StringIO(text), decimal)
    yield batch
    lines_before = text.count("\n")
    for text in pieces:
        if re.search(rf"[^\s{separator}]", text):
            batch = _split_later_piece(text, batch, separator, lines_before)
            yield batch
        lines_before += text.count("\n")


def _split_later_piece(text: str, earlier: RawTable, separator: str, lines_before: int) -> RawTable:
    width = len(earlier.header)
    if _is_strict_csv(text, separator, width):
        cells = pl.read_csv(
            text.encode(), has_header=False, separator=separator, infer_schema=False
        )
        if len(cells) < text.count("\n"):  # some cells span lines
            places = Places.consecutive(f"after line {lines_before}, row", len(cells))
        else:
            places = Places.consecutive("line", len(cells), after=lines_before)
        return replace(earlier, frame=cells, places=places, warnings=())
    # Split it as a small file is, under two lines that give the separator and the width.
    top = f"sep={separator}\n{separator.join('x' * width)}\n"
    piece, _ = _split(
        lambda: io.StringIO(top + text), earlier.number_format.decimal, first_line=lines_before - 1
    )
    if piece.frame.width != width:
        raise InputError(
            f"The rows after line {lines_before} have more cells than the header.",
            code="ragged-rows",
            hint="Give each row one cell for each column.",
        )
    return replace(piece, header=earlier.header)


def _is_strict_csv(text: str, separator: str, width: int) -> bool:
    """Polars splits quickly but pads short rows, so it gets only text that passes this."""
    if width > _WIDEST_STRICT_CSV or separator not in _SEPARATOR_WEIGHTS:
        return False
    cell = f'(?:"(?:[^"]|"")*"|[^"{separator}\n]*)'
    row = f"{cell}(?:[{separator}]{cell}){{{width - 1}}}"
    return bool(pl.Series([text]).str.contains(f"^{row}(?:\n(?:{row})?)*$").item())


def _split(
    read_lines: Callable[[], Iterator[str]], decimal: str | None, first_line: int = 1
) -> tuple[RawTable, str]:
    """Split lines that hold no NUL into a header and cells. Also return the separator."""
    warnings: list[ReadingWarning] = []
    lines = read_lines()
    sample = list(islice(lines, SAMPLE))
    declared = _DECLARED_SEPARATOR.fullmatch(sample[0]) if sample else None
    separator = declared[1] if declared else _guess_separator(sample or [""])

    stray_line = None
    if separator in _DUMP_SEPARATORS:
        stray_line = _find_stray_quote(enumerate(read_lines(), first_line), sample, separator)
    if stray_line is not None:
        warnings.append(
            ReadingWarning(
                "quotes-as-text",
                f"Read quotes as plain text, and not as marks around cells, because line "
                f"{stray_line} has a stray quote and every line has the right number of cells "
                "that way.",
            )
        )

    skipped = 1 if declared else 0
    records = _records(
        chain(sample[skipped:], lines), separator, first_line + skipped, quoted=stray_line is None
    )
    parts = [pl.DataFrame(schema=JOINED_ROWS)]
    while some_records := list(islice(records, _RECORDS_AT_ONCE)):
        parts.append(pl.DataFrame(some_records, JOINED_ROWS, orient="row"))
    header, cells, places = split_at_header(pl.concat(parts), separator, "line", warnings)
    table = RawTable(
        header=header,
        frame=cells,
        places=places,
        number_format=NumberFormat(decimal, point_is_usual=separator == ","),
        from_file=True,
        warnings=tuple(warnings),
    )
    return table, separator


def _guess_separator(lines: list[str]) -> str:
    """Pick the one that splits the most lines into the same, large, number of cells."""
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines]

    def score(separator: str) -> float:
        lines_by_count = Counter(line.count(separator) for line in unquoted)
        agreeing = max(count * rows for count, rows in lines_by_count.items())
        return _SEPARATOR_WEIGHTS[separator] * agreeing

    return max(_SEPARATOR_WEIGHTS, key=score)


def _find_stray_quote(
    numbered_lines: Iterator[tuple[int, str]], sample: list[str], separator: str
) -> int | None:
    """The first line that shows that a file does not quote its cells, if it does not.

    Quotes around a separator or a line break would leave some line with another number of cells.
    """
    unquoted = [line for line in sample if separator in line and '"' not in line]
    lines_by_count = Counter(line.count(separator) for line in unquoted)
    usual = max(lines_by_count, key=lambda count: (lines_by_count[count], count), default=None)
    stray_line = None
    in_table = False  # as opposed to the titles above it
    for number, line in numbered_lines:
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
