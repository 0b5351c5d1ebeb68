"""From rows with a follow-up to a sample of the months in which each was at risk."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from eprofits._arrays import Bools, Floats, Indices
from eprofits._text import counted
from eprofits._validation import as_numbers
from eprofits.diagnostics import InputError

LONGEST = 1200  # months
ENOUGH = 50  # rows at risk, for a month to be learned from
STAYS_PER_LEAVE = 3  # more of them add little precision


@dataclass(frozen=True)
class Sample:
    """Pairs of a row and a month, in the order of their customers."""

    row: Indices
    month: Indices
    left: Bools
    customer: Indices
    offset: float  # what the sampling adds to the log-odds of leaving


@dataclass(frozen=True)
class FollowUp:
    """Each row is at risk in the months from ``first`` up to, but without, ``end``."""

    first: Indices
    end: Indices
    left: Bools

    @classmethod
    def of(cls, left: Bools, duration: Any, entry: Any) -> Self:
        remedy = "Count it in months from the cut-off, the date that the row describes."
        until = as_numbers("`duration=`", duration, len(left), 0, LONGEST, remedy)
        since = np.zeros(len(left))
        if entry is not None:
            since = as_numbers("`entry=`", entry, len(left), 0, LONGEST, remedy)
        if count := np.count_nonzero(since > until):
            raise InputError(
                f"`entry=` is later than `duration=` in {counted(count, 'row')}. Count both from "
                "the cut-off, the date that the row describes, so that a duration includes the "
                "months before entry."
            )
        end = np.where(left, np.maximum(np.ceil(until), 1), np.floor(until)).astype(np.intp)
        first = np.minimum(np.ceil(since).astype(np.intp), end)
        found = cls(first, end, left & (first < end))
        if not 0 < found.left.sum() < (end - first).sum():
            raise InputError(
                "The rows must cover a whole month in which a customer left and one in which a "
                "customer stayed. Check that `duration=` and `entry=` are in months."
            )
        return found

    def at_risk(self) -> Indices:
        """The number of rows in each month."""
        size = self.end.max() + 1
        changes = np.bincount(self.first, minlength=size) - np.bincount(self.end, minlength=size)
        return changes.cumsum()[:-1]

    def longest(self) -> int:
        """The last month with enough rows, counted from 1. A small table needs fewer."""
        counts = self.at_risk()
        return int(np.flatnonzero(counts >= min(ENOUGH, counts.max() / 4))[-1]) + 1

    def sample(self, customers: Indices, horizon: int, most: int, rng: Any) -> Sample:
        """Draw about ``most`` pairs.

        Thinning by month biases nothing, as the month is a feature. Thinning the stays shifts the
        log-odds by a constant (Prentice and Pyke, 1979).
        """
        at_risk = self.at_risk()
        leaves = np.bincount(self.end[self.left] - 1, minlength=len(at_risk))
        stays = at_risk - leaves
        # A departure recurs in the later months of earlier cut-offs, where it tells little more.
        shares: Floats = np.minimum(horizon / np.arange(1, len(at_risk) + 1), 1) ** 1.5
        rows_each = len(customers) / (customers.max() + 1)
        shares = np.maximum(shares, min(most / at_risk.sum(), 1) / rows_each)
        leaving, staying = shares @ leaves, shares @ stays
        kept = min(max(most - leaving, STAYS_PER_LEAVE * leaving) / staying, 1)
        shares *= min(most / (leaving + kept * staying), 1)
        drawn = []
        for month, share in enumerate(shares):
            rows = np.flatnonzero((self.first <= month) & (month < self.end))
            left = self.left[rows] & (self.end[rows] == month + 1)
            drawn.append(rows[rng.random(len(rows)) < np.where(left, share, share * kept)])
        row = np.concatenate(drawn)
        order = np.argsort(customers[row], kind="stable")
        row, months = row[order], np.repeat(np.arange(len(drawn)), list(map(len, drawn)))[order]
        left = self.left[row] & (self.end[row] == months + 1)
        return Sample(row, months, left, customers[row], -float(np.log(kept)))
