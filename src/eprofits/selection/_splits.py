"""Which rows of a labelled table are held out, and the folds within the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from numbers import Real
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl
from sklearn.model_selection import (
    GroupShuffleSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    StratifiedShuffleSplit,
    TimeSeriesSplit,
)

from eprofits._arrays import Bools, Indices
from eprofits._text import counted
from eprofits._validation import number, whole_number
from eprofits.data._customers import LabelledCustomers
from eprofits.diagnostics import InputError

RowPair: TypeAlias = tuple[Indices, Indices]  # the rows to learn from, and those to test on


@dataclass(frozen=True, kw_only=True)
class SplitOptions:
    """The options of ``compare`` that say how to split the rows."""

    holdout: Any  # a share, a splitter, the test rows, or a pair of training and test rows
    folds: Any  # a number, a splitter, or pairs of rows
    repeats: int
    tune_rows: int
    seed: int


@dataclass(frozen=True, kw_only=True)
class Split:
    """Training rows, held-out rows, and the folds that tuning uses."""

    train: Indices
    test: Indices
    folds: list[RowPair]  # all within ``train``
    how: str  # in words, such as "at random"
    sample_size: int | None = None  # of the training rows in the folds, if that is not all

    def with_sampled_folds(self, most_rows: int, seed: int) -> Self:
        """Return it with folds that draw on no more than so many rows."""
        if len(self.train) <= most_rows:
            return self
        sample = np.random.default_rng(seed).choice(self.train, most_rows, replace=False)
        folds = [
            (train[np.isin(train, sample)], test[np.isin(test, sample)])
            for train, test in self.folds
        ]
        return replace(self, folds=folds, sample_size=most_rows)


def holdout_splits(customers: LabelledCustomers, options: SplitOptions) -> list[Split]:
    """One split for each repeat."""
    splitter = _TableSplitter(customers)
    holdout = options.holdout
    folds = options.folds
    if isinstance(holdout, Real) and number("holdout", holdout, 0, 1) in (0, 1):
        raise InputError(
            "`holdout=` is the share of customers kept for testing, so it must be above 0 and "
            "below 1, such as 0.3.",
            code="out-of-range",
        )
    if isinstance(folds, Real):
        fold_count = whole_number("folds", folds, 2)
        if isinstance(holdout, Real):
            _check_class_sizes(customers.y, float(holdout), fold_count)
    elif not hasattr(folds, "split"):
        folds = [splitter.given_pair("folds", pair) for pair in folds]

    splits = []
    holdouts = islice(splitter.holdouts(holdout, options.seed), options.repeats)
    try:
        for repeat, (train, test, how) in enumerate(holdouts):
            inner_folds = splitter.folds(train, folds, options.seed + repeat)
            split = Split(train=train, test=test, folds=inner_folds, how=how)
            split = split.with_sampled_folds(options.tune_rows, options.seed)
            splitter.check(split)
            splits.append(split)
    except InputError:
        raise
    except ValueError as error:  # from scikit-learn
        raise InputError(
            f"The rows cannot be split as asked: {error}", code="cannot-split"
        ) from error
    if len(splits) < options.repeats:
        raise InputError(
            f"This way of holding out test customers gives only {counted(len(splits), 'split')}.",
            code="too-few-splits",
            hint="Lower `repeats=`.",
        )
    return splits


def _check_class_sizes(y: Bools, holdout: float, folds: int) -> None:
    needed = int(np.ceil(max((folds + 1) / (1 - holdout), 2 / holdout)))
    counts = {"churner": int(y.sum()), "non-churner": int((~y).sum())}
    for kind, count in counts.items():
        if count < needed:
            raise InputError(
                f"Too few {kind}s: there {'is' if count == 1 else 'are'} {counted(count, kind)}, "
                f"but at least {needed} are needed to hold out {holdout:.0%} for testing and "
                f"cross-validate the rest in {folds} parts.",
                code="class-too-small",
                hint="Use more customers, or change `folds=` and `holdout=`.",
            )


class _TableSplitter:
    """Splits one table. It keeps each group whole, and tests on later rows than it trains on."""

    def __init__(self, customers: LabelledCustomers) -> None:
        self._customers = customers
        self._y = customers.y
        self._groups = customers.groups
        self._times = _time_ranks(customers)

    def holdouts(self, holdout: Any, seed: int) -> Iterator[tuple[Indices, Indices, str]]:
        """Yield training rows, test rows and how they were chosen, for as long as there are any."""
        all_rows = np.arange(len(self._y))
        if hasattr(holdout, "split"):
            pairs = self._split_with(holdout, all_rows)
            if isinstance(holdout, TimeSeriesSplit):  # its fullest training set comes last
                pairs = reversed(list(pairs))
            for train, test in pairs:
                yield train, test, f"by {type(holdout).__name__}"
        elif isinstance(holdout, tuple) and len(holdout) == 2 and np.ndim(holdout[0]):
            train, test = self.given_pair("holdout", holdout)
            yield train, test, "as given"
        elif not isinstance(holdout, Real):
            test = self._given_rows("holdout", holdout)
            yield np.setdiff1d(all_rows, test), test, "as given"
        elif self._times is not None:
            late = self._times >= _time_boundary(self._times, 1 - float(holdout))
            how = f"as the latest by {self._customers.roles['time']!r}"
            yield np.flatnonzero(~late), np.flatnonzero(late), how
        else:
            yield from self._random_holdouts(holdout, seed)

    def _random_holdouts(self, share: Real, seed: int) -> Iterator[tuple[Indices, Indices, str]]:
        if self._groups is None:
            splitter_class = StratifiedShuffleSplit
            how = "at random"
        else:
            splitter_class = GroupShuffleSplit
            how = f"at random, keeping each {self._customers.roles['group']!r} whole"
        for random_state in range(seed, 2**32):
            splitter = splitter_class(1, test_size=share, random_state=random_state)
            train, test = next(splitter.split(self._y, self._y, self._groups))
            yield np.sort(train), np.sort(test), how

    def folds(self, train: Indices, folds: Any, seed: int) -> list[RowPair]:
        if isinstance(folds, list):
            return folds
        if hasattr(folds, "split"):
            return list(self._split_with(folds, train))
        if self._times is not None:
            return _forward_folds(train, self._times[train], folds)
        splitter_class = StratifiedKFold if self._groups is None else StratifiedGroupKFold
        return list(self._split_with(splitter_class(folds, shuffle=True, random_state=seed), train))

    def _split_with(self, splitter: Any, rows: Indices) -> Iterator[RowPair]:
        """Split some rows with a scikit-learn splitter, which gets them in the order of time."""
        if self._times is not None:
            rows = rows[np.argsort(self._times[rows], kind="stable")]
        groups = None if self._groups is None else self._groups[rows]
        for train, test in splitter.split(self._customers.frame[rows], self._y[rows], groups):
            yield rows[train], rows[test]

    def given_pair(self, option: str, pair: Any) -> RowPair:
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputError(
                f"`{option}=` takes a number, a splitter, or pairs of row positions.",
                code="invalid-split",
            )
        return self._given_rows(option, pair[0]), self._given_rows(option, pair[1])

    def _given_rows(self, option: str, given: Any) -> Indices:
        """Turn positions or a mask in the user's table into positions among the usable rows."""
        rows = np.asarray(given)
        size = self._customers.source.size
        if rows.dtype == np.bool_ and rows.shape == (size,):
            rows = np.flatnonzero(rows)
        valid = rows.ndim == 1 and rows.dtype.kind in "iu" and ((rows >= 0) & (rows < size)).all()
        if not valid or len(np.unique(rows)) < len(rows):
            raise InputError(
                f"Rows in `{option}=` must be distinct positions below {size:,}, or a mask.",
                code="invalid-split",
            )
        usable_position = np.full(size, -1)
        usable_position[self._customers.positions] = np.arange(len(self._y))
        positions = usable_position[rows]
        return np.asarray(positions[positions >= 0])

    def check(self, split: Split) -> None:
        if not split.folds:
            raise InputError(
                "`folds=` gives no pair of training and validation rows.",
                code="invalid-split",
                hint="Pass a number, such as 5.",
            )
        self._check_pair("holdout", split.train, split.test)
        for train, test in split.folds:
            self._check_pair("folds", train, test)
        if not all(np.isin(rows, split.train).all() for fold in split.folds for rows in fold):
            raise InputError(
                "`folds=` uses held-out rows, which are kept for the final test.",
                code="folds-use-holdout",
                hint="Give only training rows, by their positions in the whole table.",
            )

    def _check_pair(self, option: str, train: Indices, test: Indices) -> None:
        overlap = np.isin(train, test).any()
        # In a split by time, an account's past may predict its future.
        if self._groups is not None and self._times is None:
            overlap |= np.isin(self._groups[train], self._groups[test]).any()
        if overlap:
            raise InputError(
                f"`{option}=` puts a row or a group on both sides of a split, so a model would "
                "be tested on customers that it learnt from.",
                code="overlapping-split",
                hint="Keep the training and test rows apart.",
            )
        if any(self._y[rows].all() or not self._y[rows].any() for rows in (train, test)):
            raise InputError(
                f"`{option}=` leaves one side of a split with only churners, or with none, so a "
                "model cannot be trained or tested on it.",
                code="one-class-split",
                hint="Use more customers, or fewer and larger parts.",
            )
        if self._times is not None and self._times[train].max() > self._times[test].min():
            raise InputError(
                f"`{option}=` trains on rows that are later, by the `time=` column, than rows "
                "that it tests on.",
                code="split-trains-on-future",
                hint="Put every test row after the training rows.",
            )


def _time_ranks(customers: LabelledCustomers) -> Indices | None:
    if "time" not in customers.roles:
        return None
    times = customers.frame[customers.roles["time"]]
    # Months that start with their year sort correctly as text.
    if times.dtype == pl.String and not times.str.contains(r"^\d{4}-\d\d$").all():
        raise InputError(
            f"The `time=` column {times.name!r} must hold numbers or dates.",
            code="unordered-time-column",
        )
    return np.asarray(times.rank("dense"), dtype=np.intp)


def _time_boundary(times: Indices, share: float) -> int:
    """The time before which this share of rows lies most nearly. Equal times stay together."""
    distinct, rows_before = np.unique(np.sort(times), return_index=True)
    if len(distinct) < 2:
        raise InputError(
            "The `time=` column has too few different values to separate earlier rows from later "
            "ones.",
            code="too-few-times",
            hint="Name another column, or leave the option out.",
        )
    nearest = np.abs(rows_before[1:] - share * len(times)).argmin()
    return int(distinct[1:][nearest])


def _forward_folds(rows: Indices, times: Indices, folds: int) -> list[RowPair]:
    """Each fold learns from the past and is tested on the next stretch of time."""
    starts = sorted({_time_boundary(times, step / (folds + 1)) for step in range(1, folds + 1)})
    return [
        (rows[times < start], rows[(times >= start) & (times < end)])
        for start, end in pairwise([*starts, np.inf])
    ]
