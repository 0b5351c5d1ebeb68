"""Reading who left and when, and drawing a sample of the months in which each was at risk."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from eprofits._arrays import Bools, Floats, Indices
from eprofits._text import counted, listing
from eprofits._validation import as_numbers, as_vector
from eprofits.diagnostics import InputError

LONGEST = 1200  # months
_ENOUGH_AT_RISK = 50  # rows, for a month to be learned from
_STAYS_PER_LEAVE = 3  # more of them add little precision


def split_outcome(y: Any, duration: Any) -> tuple[Any, Any]:
    """Take the durations out of a y that holds them, as other survival libraries' do."""
    fields = y.dtype.names if isinstance(y, np.ndarray) else None
    if {"event", "duration"} <= set(fields or getattr(y, "columns", ())):
        fields = "event", "duration"
    if not fields or len(fields) != 2:
        return y, duration
    if duration is not None:
        raise InputError(
            "y already holds the durations.",
            code="conflicting-options",
            hint="Leave out `duration=`.",
        )
    event_field, duration_field = fields
    return y[event_field], y[duration_field]


def read_labels(y: Any, length: int, timed: bool) -> tuple[Any, Bools]:
    """Return the two classes, and who is in the later one."""
    labels = as_vector("y", column_or_1d(y, warn=True), length)
    if labels.dtype == object and None in labels.tolist():
        raise InputError(
            "y has missing values.", code="missing-labels", hint="Drop the rows that have no label."
        )
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    classes = np.unique(labels)
    if timed and classes.tolist() == [1]:  # everyone was followed until they left
        classes = np.array([0, 1], labels.dtype)
    if len(classes) > 2:
        raise InputError(
            f"Only binary classification is supported. y holds {listing(classes.tolist())}, so "
            "recode it to say only whether each customer left.",
            code="too-many-classes",
        )
    if len(classes) < 2:
        raise InputError(
            "y has one class only.",
            code="one-class",
            hint="Pass customers who left and some who stayed.",
        )
    return classes, labels == classes[1]


@dataclass(frozen=True)
class MonthsAtRisk:
    """Pairs of a row and a month in which it was at risk, in the order of their customers."""

    row: Indices
    month: Indices
    left: Bools
    customer: Indices
    offset: float  # what the sampling adds to the log-odds of leaving


@dataclass(frozen=True)
class AtRiskIntervals:
    """Each row is at risk in the months from ``first`` up to, but without, ``end``."""

    first: Indices
    end: Indices
    left: Bools

    @classmethod
    def from_durations(cls, left: Bools, duration: Any, entry: Any) -> Self:
        remedy = "Count it in months from the cut-off, the date that the row describes."
        until = as_numbers("`duration=`", duration, len(left), 0, LONGEST, remedy)
        since = np.zeros(len(left))
        if entry is not None:
            since = as_numbers("`entry=`", entry, len(left), 0, LONGEST, remedy)
        if count := np.count_nonzero(since > until):
            raise InputError(
                f"`entry=` is later than `duration=` in {counted(count, 'row')}.",
                code="entry-after-duration",
                hint="Count both from the cut-off, the date that the row describes, so that a "
                "duration includes the months before entry.",
            )
        end = np.where(left, np.maximum(np.ceil(until), 1), np.floor(until)).astype(np.intp)
        first = np.minimum(np.ceil(since).astype(np.intp), end)
        left_while_observed = left & (first < end)
        if not 0 < left_while_observed.sum() < (end - first).sum():
            raise InputError(
                "The rows must cover a whole month in which a customer left and one in which a "
                "customer stayed.",
                code="too-little-follow-up",
                hint="Check that `duration=` and `entry=` are in months.",
            )
        return cls(first=first, end=end, left=left_while_observed)

    def at_risk(self) -> Indices:
        """The number of rows in each month."""
        size = self.end.max() + 1
        changes = np.bincount(self.first, minlength=size) - np.bincount(self.end, minlength=size)
        return changes.cumsum()[:-1]

    def longest(self) -> int:
        """The last month with enough rows, counted from 1. A small table needs fewer."""
        counts = self.at_risk()
        enough = min(_ENOUGH_AT_RISK, counts.max() / 4)
        return int(np.flatnonzero(counts >= enough)[-1]) + 1

    def sample(
        self, customers: Indices, horizon: int, most: int, rng: np.random.Generator
    ) -> MonthsAtRisk:
        """Draw about ``most`` pairs.

        Thinning by month biases nothing, as the month is a feature. Thinning the stays shifts the
        log-odds by a constant (Prentice and Pyke, 1979).
        """
        at_risk = self.at_risk()
        leaves = np.bincount(self.end[self.left] - 1, minlength=len(at_risk))
        stays = at_risk - leaves
        # A departure recurs in the later months of earlier cut-offs, where it tells little more.
        shares: Floats = np.minimum(horizon / np.arange(1, len(at_risk) + 1), 1) ** 1.5
        rows_per_customer = len(customers) / (customers.max() + 1)
        shares = np.maximum(shares, min(most / at_risk.sum(), 1) / rows_per_customer)
        leaving = shares @ leaves
        staying = shares @ stays
        stays_kept = min(max(most - leaving, _STAYS_PER_LEAVE * leaving) / staying, 1)
        shares *= min(most / (leaving + stays_kept * staying), 1)

        drawn_by_month = []
        for month, share in enumerate(shares):
            candidates = np.flatnonzero((self.first <= month) & (month < self.end))
            chances = np.where(self._left_in(candidates, month), share, share * stays_kept)
            drawn_by_month.append(candidates[rng.random(len(candidates)) < chances])
        rows = np.concatenate(drawn_by_month)
        months = np.repeat(np.arange(len(shares)), [len(drawn) for drawn in drawn_by_month])
        order = np.argsort(customers[rows], kind="stable")
        rows = rows[order]
        months = months[order]
        return MonthsAtRisk(
            row=rows,
            month=months,
            left=self._left_in(rows, months),
            customer=customers[rows],
            offset=-float(np.log(stays_kept)),
        )

    def _left_in(self, rows: Indices, month: int | Indices) -> Bools:
        return np.asarray(self.left[rows] & (self.end[rows] == month + 1))
