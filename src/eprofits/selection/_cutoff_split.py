"""Cross-validation that follows time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from sklearn.model_selection import BaseCrossValidator

from eprofits._arrays import Indices
from eprofits._docstrings import documented
from eprofits._frames import column
from eprofits._text import counted
from eprofits._validation import whole_number
from eprofits.data._calendar import days, months
from eprofits.data.history._columns import CUTOFF, HORIZON
from eprofits.diagnostics import InputError
from eprofits.io._dates import as_months_or_dates
from eprofits.io._source import Source

_ARGUMENTS = """
X
    The table, with a row for each customer at each cut-off date.
y
    Not used. It is there for scikit-learn.
groups
    Each row's cut-off date, if X has no column of them.
"""


class CutoffSplit(BaseCrossValidator):  # type: ignore[misc]
    """Cross-validation by date: each model trains on earlier months and is tested on later ones.

    It is for a table such as :func:`eprofits.prepare` writes. Each row describes one customer on a
    cut-off date, and its label says whether they left within the next ``horizon`` months.

    Each fold tests on some consecutive cut-off dates. It trains only on rows whose outcome was
    already known on the first of those dates, so no customer's leaving is both learnt and tested.

    Parameters
    ----------
    n_splits
        The number of folds. The later half of the dates that can be tested is divided among them,
        or more dates if that half has fewer than one for each fold.
    horizon
        The months that a row's label covers.
    cutoff
        The column of X that holds the cut-off dates. If X lacks it, pass the dates as ``groups``.

    Examples
    --------
    >>> from eprofits import CutoffSplit
    >>> dates = [f"2024-{month:02d}-01" for month in range(1, 9)]
    >>> for train, test in CutoffSplit(2, horizon=3).split(dates, groups=dates):
    ...     print(train, test)
    [0 1 2] [5]
    [0 1 2 3] [6 7]
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def __init__(self, n_splits: int = 5, *, horizon: int = HORIZON, cutoff: str = CUTOFF) -> None:
        self.n_splits = whole_number("n_splits", n_splits, 1)
        self.horizon = whole_number("horizon", horizon, 1)
        self.cutoff = cutoff

    @documented(_ARGUMENTS)
    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds."""
        return self.n_splits

    @documented(_ARGUMENTS)
    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Indices, Indices]]:
        """Yield each fold's positions of training rows and of test rows, the earliest first."""
        month = self._months(X, groups)
        folds = time_folds(month, self.n_splits, self.horizon)
        if len(folds) < self.n_splits:
            raise InputError(
                f"The table has {counted(len(np.unique(month)), 'monthly cut-off')} (dates from "
                f"which churn is forecast). With a horizon of {counted(self.horizon, 'month')}, "
                f"they give {counted(len(folds), 'fold')}, not {self.n_splits}.",
                code="too-few-splits",
                hint="Lower `n_splits=`, or use a longer history.",
            )
        return iter(folds)

    def _months(self, X: Any, groups: Any) -> Indices:
        """The number of each row's month."""
        if self.cutoff in getattr(X, "columns", ()):
            groups = column(X, self.cutoff)
        if groups is None or len(groups) != np.shape(X)[0]:
            raise InputError(
                f"CutoffSplit needs each row's cut-off date, in a column {self.cutoff!r} of X or "
                "as `groups=`.",
                code="no-cutoff-dates",
            )
        given = groups.to_frame() if hasattr(groups, "to_frame") else pl.DataFrame({"0": groups})
        cutoffs = Source(given).raw().frame.to_series().alias(self.cutoff)
        dates = as_months_or_dates([cutoffs], None)[0][0]
        if dates.has_nulls():
            raise InputError(
                f"{self.cutoff!r} is missing in {counted(dates.null_count(), 'row')}.",
                code="missing-values",
                hint="Fill in those dates, or drop the rows.",
            )
        # By the eve, so that a cut-off after a month's end falls with that month.
        eve = pl.lit(days(dates)) - 1
        return np.asarray(pl.select(months(eve)).to_series(), np.intp)


def time_folds(month: Indices, folds: int, horizon: int) -> list[tuple[Indices, Indices]]:
    """Up to so many pairs of training and test rows. ``month`` numbers the cut-off of each row."""
    cutoffs = np.unique(month)
    testable = cutoffs[cutoffs >= cutoffs[0] + horizon]
    if not len(testable):
        return []
    later_half = (len(testable) + 1) // 2
    tested = testable[-max(folds, later_half) :]
    # Cut from the end, so that the latest folds get any months that are left over.
    latest_first = np.array_split(tested[::-1], min(folds, len(tested)))
    pairs = []
    for stretch in reversed(latest_first):
        train = np.flatnonzero(month + horizon <= stretch.min())
        test = np.flatnonzero(np.isin(month, stretch))
        pairs.append((train, test))
    return pairs
