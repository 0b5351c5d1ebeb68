"""The summaries of two exports, side by side."""

import math
from dataclasses import dataclass
from typing import Self

import polars as pl

from eprofits.data._export_summary import ANY_KEY, KEY, ExportSummary

_MONTHS_IF_UNDATED = 12


@dataclass(frozen=True)
class EarlierExport:
    summary: ExportSummary
    name: str  # for a sentence, such as "the run's export"
    may_be_a_sample: bool = False  # as a run may learn from only some of the customers


def exports_of_run(summary: ExportSummary | None) -> list[EarlierExport]:
    if summary is None:
        return []
    return [EarlierExport(summary, "the run's export", may_be_a_sample=True)]


@dataclass(frozen=True)
class ExportPair:
    earlier: EarlierExport
    now: ExportSummary
    limit: int  # the keys below this are in both samples, if they are in both exports

    @classmethod
    def of(cls, earlier: EarlierExport, now: ExportSummary) -> Self:
        return cls(earlier, now, limit=min(earlier.summary.limit, now.limit))

    @property
    def then(self) -> ExportSummary:
        return self.earlier.summary

    @property
    def name(self) -> str:
        return self.earlier.name

    @property
    def are_dated(self) -> bool:
        return self.then.past is not None and self.now.past is not None

    @property
    def months(self) -> float:
        """Between the two."""
        if self.then.past is None or self.now.past is None:
            return _MONTHS_IF_UNDATED
        return abs(self.now.past.day - self.then.past.day) / 30.44

    @property
    def shares_customers(self) -> bool:
        """Whether the smaller one's customers are mostly in the other."""
        sizes = [len(self.in_both_samples(export.customers)) for export in (self.then, self.now)]
        return len(self.in_both()) > min(sizes) / 2

    def in_both_samples(self, customers: pl.DataFrame) -> pl.DataFrame:
        return customers.filter(pl.col(KEY) < self.limit)

    def in_both(self) -> pl.DataFrame:
        """The customers of both exports. The later one's columns end in "_now"."""
        both = self.then.customers.join(self.now.customers, KEY, suffix="_now")
        return both if self.then.examples and self.now.examples else both.clear()

    def active_in_both(self) -> pl.DataFrame:
        return self.in_both().filter("active", "active_now")

    def share(self, some: int, customers: int) -> str:
        """Write "50 (10%) of the 500 customers", and say if those are only a sample."""
        whole = "the" if self.limit == ANY_KEY else "a sample of"
        return f"{some:,} ({some / customers:.0%}) of {whole} {customers:,} customers"


def exceeds(count: float, total: int, share: float) -> bool:
    """Whether a count is more than this share of a total, by more than chance would make it."""
    if share >= 1:
        return False
    return count > total * share + 3 * math.sqrt(total * share * (1 - share)) + 1
