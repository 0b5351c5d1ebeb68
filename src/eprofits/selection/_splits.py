"""Which rows are held out, and the folds within the rest."""

import numbers
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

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
from eprofits.settings._commands import CompareSettings


@dataclass(frozen=True)
class Split:
    train: Indices
    test: Indices
    folds: list[tuple[Indices, Indices]]  # rows to fit and to validate on, all within ``train``
    how: str
    sample: int  # the training rows that the folds draw on


def _times(customers: LabelledCustomers) -> Indices | None:
    if "time" not in customers.roles:
        return None
    values = customers.frame[customers.roles["time"]]
    # Months that start with their year sort correctly as text.
    if values.dtype == pl.String and not values.str.contains(r"^\d{4}-\d\d$").all():
        raise InputError(f"The `time=` column {values.name!r} must hold numbers or dates.")
    return np.asarray(values.rank("dense"), dtype=np.intp)


def splits(customers: LabelledCustomers, settings: CompareSettings) -> list[Split]:
    holdout, folds = settings.holdout, settings.folds
    repeats, seed = settings.repeats, settings.seed
    y, groups, times = customers.y, customers.groups, _times(customers)
    if isinstance(holdout, numbers.Real) and number("holdout", holdout, 0, 1) in (0, 1):
        raise InputError(
            "`holdout=` is the share of customers kept for testing, so it must be above 0 and "
            "below 1, such as 0.3."
        )
    if isinstance(folds, numbers.Real):
        whole_number("folds", folds, 2)
        if isinstance(holdout, numbers.Real):
            _enough(y, float(holdout), int(float(folds)))
    elif not hasattr(folds, "split"):
        folds = [_pair("folds", pair, customers) for pair in folds]

    found, outer = [], islice(_holdouts(customers, holdout, groups, times, seed), repeats)
    try:
        for repeat, (train, test, how) in enumerate(outer):
            inner = _folds(customers, train, folds, groups, times, seed + repeat)
            found.append(sampled(Split(train, test, inner, how, len(train)), settings, len(y)))
            _check(found[-1], y, groups, times)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"The rows cannot be split as asked: {error}") from error
    if len(found) < repeats:
        raise InputError(
            f"This way of holding out test customers gives only {counted(len(found), 'split')}. "
            "Lower `repeats=`."
        )
    return found


def sampled(split: Split, settings: CompareSettings, rows: int) -> Split:
    """With folds that draw on no more rows than tuning may use."""
    if len(split.train) <= (most := settings.tune_rows):
        return split
    drawn = np.zeros(rows, np.bool_)
    drawn[np.random.default_rng(settings.seed).choice(split.train, most, replace=False)] = True
    folds = [(fit[drawn[fit]], judged[drawn[judged]]) for fit, judged in split.folds]
    return replace(split, folds=folds, sample=most)


def _enough(y: Bools, holdout: float, folds: int) -> None:
    needed = int(np.ceil(max((folds + 1) / (1 - holdout), 2 / holdout)))
    for kind, count in (
        ("churner", int(y.sum())),
        (
            "non-churner",
            int((~y).sum()),
        ),
    ):
        if count < needed:
            raise InputError(
                f"Too few {kind}s: there {'is' if count == 1 else 'are'} {counted(count, kind)}, "
                f"but at least {needed} are needed to hold out {holdout:.0%} for testing and "
                f"cross-validate the rest in {folds} parts. Use more customers, or change `folds=` "
                "and `holdout=`."
            )


def _holdouts(
    customers: LabelledCustomers,
    holdout: Any,
    groups: Indices | None,
    times: Indices | None,
    seed: int,
) -> Iterator[tuple[Indices, Indices, str]]:
    y, roles = customers.y, customers.roles
    if hasattr(holdout, "split"):
        parts = _by_splitter(holdout, customers, np.arange(len(y)), groups, times)
        # A splitter that walks forward in time has its fullest training set last.
        for train, test in reversed(list(parts)) if isinstance(holdout, TimeSeriesSplit) else parts:
            yield train, test, f"by {type(holdout).__name__}"
    elif isinstance(holdout, tuple) and len(holdout) == 2 and np.ndim(holdout[0]):
        yield *_pair("holdout", holdout, customers), "as given"
    elif not isinstance(holdout, numbers.Real):
        test = _rows("holdout", holdout, customers)
        yield np.setdiff1d(np.arange(len(y)), test), test, "as given"
    elif times is not None:
        late = times >= _boundary(times, 1 - float(holdout))
        yield np.flatnonzero(~late), np.flatnonzero(late), f"as the latest by {roles['time']!r}"
    else:
        kind = StratifiedShuffleSplit if groups is None else GroupShuffleSplit
        how = "at random" if groups is None else f"at random, keeping each {roles['group']!r} whole"
        for state in range(seed, 2**32):
            train, test = next(kind(1, test_size=holdout, random_state=state).split(y, y, groups))
            yield np.sort(train), np.sort(test), how


def _boundary(times: Indices, share: float) -> int:
    """The time before which this share of rows lies most nearly. Equal times stay together."""
    distinct, first = np.unique(np.sort(times), return_index=True)
    if len(distinct) < 2:
        raise InputError(
            "The `time=` column has too few different values to separate earlier rows from later "
            "ones. Name another column, or leave the option out."
        )
    return int(distinct[1:][np.abs(first[1:] - share * len(times)).argmin()])


def _folds(
    customers: LabelledCustomers,
    train: Indices,
    folds: Any,
    groups: Indices | None,
    times: Indices | None,
    seed: int,
) -> list[tuple[Indices, Indices]]:
    if isinstance(folds, list):
        return folds
    if not hasattr(folds, "split") and times is not None:
        # Each fold learns from the past and is judged on the next stretch of time.
        when = times[train]
        starts = sorted({_boundary(when, step / (folds + 1)) for step in range(1, folds + 1)})
        return [
            (train[when < start], train[(when >= start) & (when < end)])
            for start, end in zip(starts, [*starts[1:], np.inf], strict=True)
        ]
    if not hasattr(folds, "split"):
        kind = StratifiedKFold if groups is None else StratifiedGroupKFold
        folds = kind(folds, shuffle=True, random_state=seed)
    return list(_by_splitter(folds, customers, train, groups, times))


def _by_splitter(
    splitter: Any,
    customers: LabelledCustomers,
    rows: Indices,
    groups: Indices | None,
    times: Indices | None,
) -> Iterator[tuple[Indices, Indices]]:
    rows = rows if times is None else rows[np.argsort(times[rows], kind="stable")]
    within = None if groups is None else groups[rows]
    for first, second in splitter.split(customers.frame[rows], customers.y[rows], within):
        yield rows[first], rows[second]


def _pair(name: str, pair: Any, customers: LabelledCustomers) -> tuple[Indices, Indices]:
    if not hasattr(pair, "__len__") or len(pair) != 2:
        raise InputError(f"`{name}=` takes a number, a splitter, or pairs of row positions.")
    return _rows(name, pair[0], customers), _rows(name, pair[1], customers)


def _rows(name: str, given: Any, customers: LabelledCustomers) -> Indices:
    """Turn positions or a mask in the user's table into positions among the usable rows."""
    rows, size = np.asarray(given), customers.source.size
    if rows.dtype == np.bool_ and rows.shape == (size,):
        rows = np.flatnonzero(rows)
    valid = rows.ndim == 1 and rows.dtype.kind in "iu" and ((rows >= 0) & (rows < size)).all()
    if not valid or len(np.unique(rows)) < len(rows):
        raise InputError(f"Rows in `{name}=` must be distinct positions below {size:,}, or a mask.")
    usable = np.full(size, -1)
    usable[customers.positions] = np.arange(len(customers.y))
    return np.asarray(usable[rows][usable[rows] >= 0])


def _check(split: Split, y: Bools, groups: Indices | None, times: Indices | None) -> None:
    groups = groups if times is None else None  # an account's past may predict its future
    if not split.folds:
        raise InputError(
            "`folds=` gives no pair of training and validation rows. Pass a number, such as 5."
        )
    for name, pairs in (("holdout", [(split.train, split.test)]), ("folds", split.folds)):
        for first, second in pairs:
            if np.isin(first, second).any() or (
                groups is not None and np.isin(groups[first], groups[second]).any()
            ):
                raise InputError(
                    f"`{name}=` puts a row or a group on both sides of a split, so a model would "
                    "be tested on customers that it learnt from. Keep the training and test rows "
                    "apart."
                )
            if any(y[rows].all() or not y[rows].any() for rows in (first, second)):
                raise InputError(
                    f"`{name}=` leaves one side of a split with only churners, or with none, so a "
                    "model cannot be trained or tested on it. Use more customers, or fewer and "
                    "larger parts."
                )
            if times is not None and times[first].max() > times[second].min():
                raise InputError(
                    f"`{name}=` trains on rows that are later, by the `time=` column, than rows "
                    "that it tests on. Put every test row after the training rows."
                )
    if not all(np.isin(rows, split.train).all() for fold in split.folds for rows in fold):
        raise InputError(
            "`folds=` uses held-out rows, which are kept for the final test. Give only training "
            "rows, by their positions in the whole table."
        )
