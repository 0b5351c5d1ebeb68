"""How reading says what it changed, and in which row."""

from dataclasses import dataclass, field
from typing import Self

import polars as pl

from eprofits._text import counted
from eprofits.diagnostics import Diagnostic


@dataclass(frozen=True)
class ReadingWarning(Diagnostic):
    """Something that was dropped or changed in reading.

    Two batches warn of the same thing if their warnings have one code and one ``subject``, such as
    a column, whatever they count.
    """

    subject: str = field(default="", kw_only=True)


@dataclass(frozen=True)
class BlankRows(ReadingWarning):
    """It keeps its count, so that those of several batches can be added up."""

    rows: int = field(kw_only=True)

    @classmethod
    def dropped(cls, rows: int) -> Self:
        return cls("empty-rows", f"Dropped {counted(rows, 'row')} with no values.", rows=rows)


@dataclass(frozen=True)
class Places:
    """Where each row stands in the source, such as "line 7"."""

    noun: str
    numbers: pl.Series = field(default_factory=pl.Series)  # an engine's rows have none

    @classmethod
    def consecutive(cls, noun: str, count: int, after: int = 0) -> Self:
        return cls(noun, pl.int_range(after + 1, after + count + 1, eager=True))

    def filter(self, kept: pl.Series) -> "Places":
        return Places(self.noun, self.numbers.filter(kept))

    def first(self, marked: pl.Series) -> str:
        """Name the place of the first marked row."""
        if self.numbers.is_empty():
            return self.noun
        return f"{self.noun} {self.numbers.filter(marked)[0]}"
