"""Which rows are held out, and the folds within the rest."""

from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import StratifiedKFold, train_test_split

from eprofits._inputs import Bools, InputError, Rows, counted, number, whole_number


@dataclass(frozen=True)
class Split:
    train: Rows
    test: Rows
    folds: list[tuple[Rows, Rows]]  # fit and validation positions within ``train``


def split(y: Bools, holdout: float, folds: int, seed: int) -> Split:
    if number("holdout", holdout, 0, 1) in (0, 1):
        raise InputError("`holdout=` must leave rows on both sides, such as 0.3.")
    whole_number("folds", folds, 2)
    needed = int(np.ceil(max((folds + 1) / (1 - holdout), 2 / holdout)))
    for kind, count in (("churner", int(y.sum())), ("stayer", int((~y).sum()))):
        if count < needed:
            raise InputError(
                f"Too few {kind}s: there {'is' if count == 1 else 'are'} {counted(count, kind)}, "
                f"but {folds} folds and a {holdout:.0%} hold-out need {needed}. Use more customers "
                "or other `folds=` and `holdout=`."
            )
    train, test = map(
        np.sort,
        train_test_split(np.arange(len(y)), test_size=holdout, stratify=y, random_state=seed),
    )
    inner = StratifiedKFold(folds, shuffle=True, random_state=seed)
    return Split(train, test, list(inner.split(train, y[train])))
