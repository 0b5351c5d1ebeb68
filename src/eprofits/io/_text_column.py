"""One column of text, read as numbers or as tidy categories. A decimal mark is never guessed."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from eprofits._arrays import Bools
from eprofits._text import counted, fold, listing
from eprofits.diagnostics import InputError
from eprofits.io._distinct_values import SHORT, DistinctValues
from eprofits.io._reading_warnings import Places, ReadingWarning

_OTHER_MARK = {".": ",", ",": "."}


@dataclass(frozen=True)
class TextColumn:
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

    @property
    def ambiguous(self) -> Bools:
        """The numbers that each decimal mark reads, and reads differently."""
        by_point = self.distinct.values["."]
        by_comma = self.distinct.values[","]
        return (by_point < by_comma) | (by_point > by_comma)  # and so neither is NaN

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
        ambiguous = self.ambiguous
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
