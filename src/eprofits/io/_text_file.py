"""The text of a file in any encoding: its lines, or pieces that each hold whole records."""

import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import polars as pl

from eprofits.diagnostics import InputError
from eprofits.io import _size_limits
from eprofits.io._header_row import SAMPLE
from eprofits.io._reader import BatchSizes

_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class TextFile:
    """A file of text, plain or gzipped."""

    path: Path
    encoding: str
    gzipped: bool

    def lines(self) -> Iterator[str]:
        """Every line, of a file that is small enough to be held whole."""
        self._check_size()
        return self._lines()

    def first_lines(self) -> list[str]:
        return list(islice(self._lines(), SAMPLE))

    def pieces(self, separator: str, sizes: BatchSizes) -> Iterator[str]:
        """The text, a bounded piece at a time, cut at line ends outside quotes."""
        with self._open_text() as file:
            text = file.read(sizes.small_text_bytes).removeprefix(_BYTE_ORDER_MARK)
            while text:
                text = _to_end_of_record(text, file, separator)
                if "\0" in text:
                    raise UnicodeError("it has a NUL byte")
                yield text
                text = file.read(sizes.text_characters)

    def _lines(self) -> Iterator[str]:
        longest = _size_limits.LINE_LENGTH.most
        with self._open_text() as file:
            for number, line in enumerate(iter(lambda: file.readline(longest + 1), ""), 1):
                if "\0" in line:
                    raise UnicodeError(f"line {number} has a NUL byte")
                if len(line) > longest:
                    _size_limits.LINE_LENGTH.check(len(line))
                yield line if number > 1 else line.removeprefix(_BYTE_ORDER_MARK)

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


def _to_end_of_record(text: str, file: IO[str], separator: str) -> str:
    """The text, and what follows it up to the end of a line at which no quoted cell is open."""
    lines = [text]
    line_start = text
    # A quote that is still open after the longest cell is a stray one.
    allowance = _size_limits.CELL_LENGTH.most
    while line := file.readline(_size_limits.LINE_LENGTH.most):
        _size_limits.LINE_LENGTH.check(len(line) + 1)
        lines.append(line)
        allowance -= len(line)
        if allowance <= 0 or not _ends_in_quoted_cell(line_start + line, separator):
            break
        line_start = '"'
    return "".join(lines)


def _ends_in_quoted_cell(text: str, separator: str) -> bool:
    """Counting the quotes would not tell, as one within a plain cell is text: 15" screen."""
    if '"' not in text:
        return False
    ends = f"{pl.escape_regex(separator)}\n"
    opened = '"(?:[^"]|"")*'
    cell = f' *(?:{opened}"|[^ "{ends}][^{ends}]*)?'
    return has_match(text, f"^(?:{cell}[{ends}])* *{opened}$")


def has_match(text: str, pattern: str) -> bool:
    """On megabytes of text, Polars is far quicker than the re module."""
    return bool(pl.Series([text]).str.contains(pattern).item())
