"""Which cut-offs of a history are replayed as past campaigns, and the folds before them."""

from dataclasses import replace
from numbers import Real

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from eprofits._arrays import Bools, Indices
from eprofits._text import counted
from eprofits._validation import number, whole_number
from eprofits.data.history._panel import Panel
from eprofits.diagnostics import InputError
from eprofits.selection._cutoff_split import time_folds
from eprofits.selection._splits import RowPair, Split, SplitOptions

BY_DATE = "by date"
_MOST_CAMPAIGNS = 6
_FEWEST_CHURNERS = 5  # on each side of a fold
# These count rows that a departure follows.
_FEWEST_FOR_MODELS = 2 * _FEWEST_CHURNERS  # both to learn from and to test on
_FEWEST_FOR_THE_RULE = 3  # to learn from, which is one for each fold


def backtest_splits(panel: Panel, options: SplitOptions) -> list[Split]:
    """One split for each repeat, and each a horizon earlier than the last."""
    if not isinstance(options.holdout, Real) or not isinstance(options.folds, Real):
        raise InputError(
            "A history is split by its dates, so `holdout=` and `folds=` take numbers.",
            code="invalid-split",
        )
    share = number("holdout", options.holdout, 0, 1)
    fold_count = whole_number("folds", options.folds, 2)
    months = panel.months
    horizon = panel.schema.horizon

    splits = []
    for repeat in range(options.repeats):
        cutoffs = _test_cutoffs(np.unique(months), horizon, share, repeat)
        # Where few have left, the earliest campaigns are given up to have some to learn from.
        churners_before = [panel.y[months + horizon <= cutoff].sum() for cutoff in cutoffs[:-1]]
        cutoffs = cutoffs[np.searchsorted(churners_before, _FEWEST_FOR_THE_RULE) :]
        train = np.flatnonzero(months + horizon <= cutoffs[0])
        test = np.flatnonzero(np.isin(months, cutoffs))
        _check_churners(panel.y[train], "to learn from", fewest=_FEWEST_FOR_THE_RULE)
        _check_churners(panel.y[test], "to test on", fewest=1)
        splits.append(_with_folds(panel, train, test, fold_count, options))
    return splits


def _test_cutoffs(cutoffs: Indices, horizon: int, share: float, repeat: int) -> Indices:
    """They are a horizon apart, so that no departure is counted twice."""
    first = cutoffs[0]
    last = cutoffs[-1]
    campaigns = int(np.clip(round(share * (last + horizon - first) / horizon), 1, _MOST_CAMPAIGNS))
    tested = np.intersect1d(cutoffs, last - horizon * (repeat + np.arange(campaigns)))
    # More campaigns are not worth a past that is too short to tune on.
    is_latest = tested == tested.max(initial=0)
    tested = tested[is_latest | (tested >= first + 3 * horizon)]
    if not len(tested) or tested[0] < first + horizon:
        raise InputError(
            f"This history is only long enough for {counted(repeat, 'backtest')}.",
            code="too-few-splits",
            hint="Lower `repeats=`.",
        )
    return np.asarray(tested)


def suits_models(panel: Panel, split: Split) -> bool:
    """Whether enough have left for more than the rule of thumb."""
    return bool(min(panel.y[split.train].sum(), panel.y[split.test].sum()) >= _FEWEST_FOR_MODELS)


def require_enough_for_models(panel: Panel, split: Split) -> None:
    _check_churners(panel.y[split.train], "to learn from", fewest=_FEWEST_FOR_MODELS)
    _check_churners(panel.y[split.test], "to test on", fewest=_FEWEST_FOR_MODELS)


def _check_churners(y: Bools, purpose: str, fewest: int) -> None:
    churners = int(y.sum())
    if churners < fewest or y.all():
        raise InputError(
            f"The months {purpose} have {len(y):,} rows, one for each customer and month. A "
            f"departure follows {churners:,} of them, which is too few.",
            code="class-too-small",
            hint="Export more customers or more of the past, or try another `horizon=`.",
        )


def _with_folds(
    panel: Panel, train: Indices, test: Indices, fold_count: int, options: SplitOptions
) -> Split:
    """Folds that follow time, unless the past is a single horizon, or has few departures."""

    def split_by(pairs: list[RowPair], how: str) -> Split:
        folds = [(train[earlier], train[later]) for earlier, later in pairs]
        split = Split(train=train, test=test, folds=folds, how=how)
        return split.with_sampled_folds(options.tune_rows, options.seed)

    def has_both_classes(rows: Indices) -> bool:
        return bool(_FEWEST_CHURNERS <= panel.y[rows].sum() < len(rows))

    by_date = split_by(time_folds(panel.months[train], fold_count, panel.schema.horizon), BY_DATE)
    usable = [fold for fold in by_date.folds if all(map(has_both_classes, fold))]
    if usable:
        return replace(by_date, folds=usable)

    splitter = StratifiedGroupKFold(min(fold_count, 3), shuffle=True, random_state=options.seed)
    customer_of_row = panel.frame.to_series()[train].rank("dense")
    return split_by(list(splitter.split(train, panel.y[train], customer_of_row)), "by customer")
