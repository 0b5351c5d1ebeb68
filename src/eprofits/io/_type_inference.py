"""Turn columns of text cells into numbers or tidy categories. A decimal mark is never guessed."""

import re
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from eprofits._arrays import Bools
from eprofits._text import counted, fold, listing
from eprofits.diagnostics import InputError
from eprofits.io import _size_limits
from eprofits.io._distinct_values import (
    SHORT,
    VOID,
    DistinctValues,
    distinct_values_by_column,
    group_columns,
)
from eprofits.io._reading_warnings import Places, ReadingWarning

# Three decimals could be thousands.
_UNMISTAKABLE_DECIMALS = re.compile(r"\.([0-9]{1,2}|[0-9]{4,})\Z")
_UNTRIMMED = r"^[\s\ufeff\u200b]|[\s\ufeff\u200b]$|^$"
_OTHER_MARK = {".": ",", ",": "."}


@dataclass(frozen=True)
class NumberFormat:
    """What is known of a source's decimal mark, before its cells are looked at."""

    decimal: str | None  # as the user set it
    point_is_usual: bool  # whether such a source writes 1.234 for a decimal


def trim(cells: pl.Expr) -> pl.Expr:
    """Strip spaces and invisible characters, and make null what is left empty."""
    cells = cells.str.strip_chars().str.strip_chars("\ufeff\u200b")
    return pl.when(cells != "").then(cells)


def trim_columns(frame: pl.DataFrame) -> list[pl.Series]:
    """Trim each column of text. Short columns are stacked, so that they share a query."""

    def trimmed_texts() -> Iterator[pl.Series]:
        for group in group_columns(column for column in frame if column.dtype == pl.String):
            stacked = pl.concat(group, rechunk=True).to_frame("text")
            text = stacked.to_series()
            if text.str.contains(_UNTRIMMED).any():  # which is far quicker than trimming
                text = stacked.lazy().select(trim(pl.col("text"))).collect().to_series()
            for index in range(len(group)):
                yield text.slice(index * len(frame), len(frame))

    texts = trimmed_texts()
    return [next(texts) if column.dtype == pl.String else column for column in frame]


def infer_types(
    frame: pl.DataFrame,
    places: Places,
    number_format: NumberFormat,
    warnings: list[ReadingWarning],
    *,
    unused: Collection[str] = (),
    text: Collection[str] = (),
) -> pl.DataFrame:
    """Type every column of text, and add to the ``warnings``.

    The ``text`` columns stay as they are written. An ``unused`` one stays text where another would
    be refused, since no model will see it.
    """

    def sparing_unused(name: str) -> AbstractContextManager[None]:
        return suppress(InputError) if name in unused else nullcontext()

    columns = {column.name: column for column in frame}
    marks_in_table: set[str] = set()
    irregular = []  # columns that no plain cast reads
    for name, cells in columns.items():
        if cells.dtype != pl.String:
            continue
        _check_cell_lengths(cells)
        if name in text:
            columns[name] = cells.set(cells.str.contains(VOID).fill_null(False), None)
        elif (integers := _plain_integers(cells)) is not None:
            columns[name] = integers
        elif number_format.decimal != "," and (decimals := _plain_decimals(cells)) is not None:
            columns[name] = decimals
            marks_in_table.add(".")
        else:
            irregular.append(cells)

    # Numbers are read last, because one column may show the decimal mark of another.
    numeric = []
    for cells, distinct in zip(irregular, distinct_values_by_column(irregular), strict=True):
        column = _TextColumn(cells, distinct, places, warnings)
        with sparing_unused(column.name):
            if column.holds_numbers():
                numeric.append(column)
                marks_in_table.update(column.numbers_by_only_mark())
            else:
                columns[column.name] = column.to_categories()
    for column in numeric:
        with sparing_unused(column.name):
            mark = number_format.decimal
            if not mark:
                mark = column.decimal_mark(marks_in_table, number_format.point_is_usual)
            columns[column.name] = column.to_numbers(mark)
    return pl.DataFrame([_type_by_values(typed) for typed in columns.values()])


def _check_cell_lengths(cells: pl.Series) -> None:
    if cells.estimated_size() > _size_limits.CELL_LENGTH.most:
        _size_limits.CELL_LENGTH.check(cells.str.len_chars().fill_null(0).to_numpy().max())


def _plain_integers(cells: pl.Series) -> pl.Series | None:
    """Cast a column of integers at once, if each is written just as a program would write it."""
    integers = cells.cast(pl.Int64, strict=False)
    if integers.null_count() > cells.null_count():
        return None
    return integers if integers.cast(pl.String).equals(cells) else None


def _plain_decimals(cells: pl.Series) -> pl.Series | None:
    """Cast a column of clean decimals at once: it has too many distinct cells to parse fast."""
    decimals = cells.cast(pl.Float64, strict=False)
    if decimals.null_count() > cells.null_count():
        return None
    if not any(map(_UNMISTAKABLE_DECIMALS.search, cells.head(100).drop_nulls().to_list())):
        return None
    if np.count_nonzero(np.isnan(decimals.to_numpy())) > cells.null_count():
        return None
    return decimals


def _type_by_values(column: pl.Series) -> pl.Series:
    """Choose the type from the values alone, so that it does not depend on the source."""
    if not column.dtype.is_temporal() and column.null_count() == len(column):
        return column.cast(pl.Float64)
    if column.dtype == pl.Float64:
        values = column.to_numpy()
        whole = (values == np.floor(values)) & (np.abs(values) < 2**53)
        if np.count_nonzero(whole) == len(column) - column.null_count():
            return column.cast(pl.Int64)
    return column


@dataclass(frozen=True)
class _TextColumn:
    """A column that is read by its distinct values. It adds what it changes to ``warnings``."""

    cells: pl.Series
    distinct: DistinctValues
    places: Places
    warnings: list[ReadingWarning]

    @property
    def name(self) -> str:
        return self.cells.name

    def holds_numbers(self) -> bool:
        """Refuse a column of numbers that has a few words."""
        distinct = self.distinct
        codes = distinct.number & distinct.unsummable
        if codes.any() and distinct.serial[distinct.number].all():  # CAD007 is no sum of money
            self._warn(
                "numbers-as-codes",
                f"Read {self.name!r} as codes, not numbers, because of leading zeros or too many "
                f"digits in {counted(distinct.cells(codes), 'cell')}, such as {self._cite(codes)}.",
            )
            return False
        numbers = distinct.cells(distinct.number)
        words = distinct.cells(distinct.word)
        if not words:
            return numbers > 0
        if numbers > words and words <= max(1, (numbers + words) // 20):
            raise InputError(
                f"Column {self.name!r} holds numbers, except in {counted(words, 'cell')}, such as "
                f"{self._cite(distinct.word)}.",
                code="text-among-numbers",
                hint=(
                    "Write a number there or leave the cell empty.",
                    "To leave the column out, name it with `drop=`.",
                ),
            )
        measures = distinct.cells(distinct.word & distinct.measure)
        if 2 * (numbers + measures) > numbers + words:
            self._warn(
                "numbers-as-categories",
                f"Read {self.name!r} as categories, not numbers, because of the text in "
                f"{counted(words, 'cell')}, such as {self._cite(distinct.word)}.",
            )
        return False

    def numbers_by_only_mark(self) -> dict[str, Bools]:
        """For each decimal mark, the numbers that can be read only with it, if there are any."""
        numbers = {}
        for mark, other in _OTHER_MARK.items():
            needing_mark = self.distinct.number & np.isnan(self.distinct.values[other])
            if needing_mark.any():
                numbers[mark] = needing_mark
        return numbers

    def decimal_mark(self, marks_in_table: set[str], point_is_usual: bool) -> str:
        """The one mark that the evidence leaves."""
        proof = self.numbers_by_only_mark()
        if len(proof) == 2:
            raise InputError(
                f"Column {self.name!r} mixes decimal marks: {self._cite(proof['.'])} and "
                f"{self._cite(proof[','])}.",
                code="mixed-decimal-marks",
                hint="Write all its numbers one way.",
            )
        by_point = self.distinct.values["."]
        by_comma = self.distinct.values[","]
        ambiguous = (by_point < by_comma) | (by_point > by_comma)  # and so neither is NaN
        if not ambiguous.any():
            return next(iter(proof), ".")

        possible = set(proof or marks_in_table)
        written = "".join(self.distinct.texts(ambiguous))
        if point_is_usual and "." in written:
            possible.add(".")
        if possible and not proof and self._suggests_thousands(ambiguous):
            possible.update(mark for mark, other in _OTHER_MARK.items() if other in written)
        if len(possible) != 1:
            raise InputError(
                f"Column {self.name!r} holds {self._cite(ambiguous)}, where the mark could start "
                "the decimals or separate thousands.",
                code="ambiguous-decimal-mark",
                hint="Set `decimal=` to '.' or ','.",
            )
        return possible.pop()

    def _suggests_thousands(self, ambiguous: Bools) -> bool:
        """Three decimals are no way to write money, nor to write some numbers among whole ones."""
        distinct = self.distinct
        if distinct.unit[ambiguous & ~distinct.percent].any():
            return True
        by_point = distinct.values["."]
        whole = np.abs(by_point[(by_point == distinct.values[","]) & (by_point != 0)])
        return len(whole) > 0 and bool((whole < 1000).all())

    def to_numbers(self, mark: str) -> pl.Series:
        distinct = self.distinct
        values = distinct.values[mark]
        unreadable = distinct.number & np.isnan(values)
        if unreadable.any():
            raise InputError(
                f"Column {self.name!r} holds {self._cite(unreadable)}, which is not a number "
                f"when `decimal=` is {mark!r}.",
                code="wrong-decimal-mark",
                hint="Correct the cell or the setting.",
            )
        self._require_one_unit(mark)
        self._warn_of_missing(~distinct.number)
        formatted = distinct.number & (distinct.literal != values)
        if formatted.any():
            texts = distinct.texts(formatted)
            example = max(texts)
            self._warn(
                "formatted-numbers",
                f"Read {counted(distinct.cells(formatted), 'formatted number')} in {self.name!r}, "
                f"such as {example!r} as {values[formatted][texts.index(example)]:.15g}.",
            )
        elif distinct.integer[distinct.number].all():
            return self.cells.cast(pl.Int64, strict=False)  # a float would round a long id
        if len(self.cells) <= SHORT:
            texts = distinct.texts(distinct.number)
            number_of = dict(zip(texts, values[distinct.number].tolist(), strict=True))
            return pl.Series(self.name, list(map(number_of.get, self.cells.to_list())), pl.Float64)
        numbers = pl.Series(values, nan_to_null=True)
        return self.cells.replace_strict(distinct.text, numbers, return_dtype=pl.Float64)

    def _require_one_unit(self, mark: str) -> None:
        distinct = self.distinct
        telling = distinct.number & (distinct.values[mark] != 0)
        # A bare 15 beside 12% could be 15% or 1500%; a bare 15 beside $12 is plainly dollars.
        if not distinct.percent[distinct.number].any():
            telling &= distinct.unit > 0
        units = set(distinct.unit[telling].tolist())
        if len(units) > 1:
            examples = sorted(self._cite(telling & (distinct.unit == unit)) for unit in units)
            raise InputError(
                f"Column {self.name!r} mixes units: {' and '.join(examples)}.",
                code="mixed-units",
                hint="Convert all its numbers to one unit.",
            )

    def to_categories(self) -> pl.Series:
        self._warn_of_missing(self.distinct.void)
        changes: dict[str, str | None] = dict.fromkeys(self.distinct.texts(self.distinct.void))
        if not self._looks_like_ids():  # in which case may be all that tells two customers apart
            for text, spelling in self._usual_spellings().items():
                if spelling != text:
                    changes[text] = spelling
        return self.cells.replace(changes) if changes else self.cells

    def _looks_like_ids(self) -> bool:
        """Two of three signs mark ids."""
        filled = ~self.distinct.void
        values = int(filled.sum())
        mostly_with_digits = 2 * int(self.distinct.digit[filled].sum()) > values
        many = values > 20
        seldom_repeated = 2 * values > self.distinct.cells(filled)
        return sum([mostly_with_digits, many, seldom_repeated]) >= 2

    def _usual_spellings(self) -> dict[str, str]:
        """For each text, the commonest of those that differ from it only in case and spacing."""
        filled = ~self.distinct.void
        counts = self.distinct.count[filled].tolist()
        commonest: dict[str, str] = {}
        spellings = {}
        rarer = {}
        for count, text in sorted(
            zip(counts, self.distinct.texts(filled), strict=True), reverse=True
        ):
            spellings[text] = commonest.setdefault(fold(text), text)
            if spellings[text] != text:
                rarer[text] = count
        if rarer:
            example = next(iter(rarer))
            self._warn(
                "merged-spellings",
                f"Gave {counted(sum(rarer.values()), 'cell')} in {self.name!r} the commonest "
                f"spelling of the same value, such as {spellings[example]!r} for {example!r}, so "
                "that they count as one category.",
            )
        if commonest.keys() <= {"true", "false"}:
            return {text: fold(text).title() for text in spellings}
        return spellings

    def _warn_of_missing(self, missing: Bools) -> None:
        if missing.any():
            count = counted(self.distinct.cells(missing), "cell")
            texts = listing(sorted(self.distinct.texts(missing)))
            message = f"Read {count} in {self.name!r} as missing: {texts}."
            subject = f"{self.name}: {texts}"
            self.warnings.append(ReadingWarning("cells-as-missing", message, subject=subject))

    def _warn(self, code: str, message: str) -> None:
        self.warnings.append(ReadingWarning(code, message, subject=self.name))

    def _cite(self, chosen: Bools) -> str:
        """Quote the first cell that holds one of the chosen distinct values."""
        rows = self.cells.is_in(self.distinct.texts(chosen))
        return f"{listing(self.cells.filter(rows)[:1])} ({self.places.first(rows)})"
