"""Split lines of text into cells, by the separator and the quoting that they use."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, dropwhile, islice

import polars as pl

from eprofits.diagnostics import InputError
from eprofits.io._header_row import RECORD, SAMPLE, under_header
from eprofits.io._size_limits import most
from eprofits.io._type_inference import Places

# Commas also occur inside numbers and prose, so each counts for less.
_SEPARATORS = {",": 0.5, ";": 1.0, "\t": 1.0, "|": 1.0}
# Databases dump with these and quote nothing, while spreadsheets quote as in CSV.
_DUMPED = ("\t", "|")
_STRAY = re.compile(r' *+"(?!(?:[^"]|"")*+"$)')


def split(
    read: Callable[[], Iterator[str]], notes: list[str]
) -> tuple[list[str], pl.DataFrame, Places, str]:
    """Split lines without NULs into header, cells, line numbers and separator."""
    first = list(islice(lines := read(), SAMPLE))
    declared = re.fullmatch(r'"?sep=([^"])"?[,;\t|]*\n?', "".join(first[:1]), re.IGNORECASE)
    skip = 1 if declared else 0
    separator = declared[1] if declared else _separator(first or [""])
    if stray := separator in _DUMPED and _stray_quote(read(), first, separator):
        notes.append(
            f"Read quotes as plain text, and not as marks around cells, because line {stray} has a "
            "stray quote and every line has the right number of cells that way."
        )
    records = _records(chain(first[skip:], lines), separator, skip, quoted=not stray)
    batches = iter(lambda: list(islice(records, 20_000)), [])
    rows = pl.concat(pl.DataFrame(each, RECORD, orient="row") for each in chain([[]], batches))
    return *under_header(rows, separator, "line", notes), separator


def _separator(lines: list[str]) -> str:
    def score(separator: str) -> float:
        sample = (re.sub(r'"[^"]*"', "", line) for line in lines)
        counts = Counter(line.count(separator) for line in sample)
        return _SEPARATORS[separator] * max(count * rows for count, rows in counts.items())

    return max(_SEPARATORS, key=score)


def _stray_quote(lines: Iterator[str], first: list[str], separator: str) -> int | None:
    """The first line that shows that a file does not quote its cells, if it does not.

    Quotes around a separator or a line break would leave some line with another number of cells.
    """
    plain = Counter(
        line.count(separator) for line in first if separator in line and '"' not in line
    )
    usual = max(plain, key=lambda count: (plain[count], count), default=None)
    stray = None
    for number, line in dropwhile(
        lambda each: each[1].count(separator) != usual, enumerate(lines, 1)
    ):
        if '"' in line:
            if line.count(separator) != usual:
                return None
            if not stray and any(map(_STRAY.match, line.split(separator))):
                stray = number
    return stray


def _records(
    lines: Iterator[str], separator: str, skip: int, quoted: bool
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
    line = skip + 1
    try:
        for row in reader:
            yield line, "\0".join(row)
            line = skip + reader.line_num + 1
    except csv.Error as error:
        longest = f"a cell has over {most('characters in a cell'):,} characters, which is the limit"
        raise InputError(
            f"Cannot split line {line} into cells ({longest if 'limit' in str(error) else error}). "
            "Close each quoted cell just before the separator, and double any quote inside it."
        ) from error
