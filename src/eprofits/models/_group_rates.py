"""The model behind the rule of thumb: the share who left, in each of a few groups of customers."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from eprofits._arrays import Floats, Indices

_PRIOR_ROWS = 2  # at the overall rate, added to each group so that none is certain or unknown


class GroupRates(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """``cuts`` are where each named column of numbers is divided. Without any, there is one group.

    A value that equals a cut belongs above it, and missing values form a group of their own.
    """

    def __init__(self, cuts: Mapping[str, Sequence[float]] | None = None) -> None:
        self.cuts = cuts

    def fit(self, X: Any, y: Any) -> Self:
        group, group_count = self._groups(X)
        left = np.bincount(group, y, group_count) + _PRIOR_ROWS * np.mean(y)
        self.rates_ = left / (np.bincount(group, minlength=group_count) + _PRIOR_ROWS)
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, X: Any) -> Floats:
        group, _ = self._groups(X)
        rate = self.rates_[group]
        return np.column_stack([1 - rate, rate])

    def _groups(self, X: Any) -> tuple[Indices, int]:
        """Each row's group, and the number of groups that there can be."""
        group = np.zeros(len(X), np.intp)
        group_count = 1
        for name, cuts in sorted((self.cuts or {}).items()):
            values = np.asarray(X[name], np.float64)
            band = np.where(np.isnan(values), len(cuts) + 1, np.digitize(values, cuts))
            group += group_count * band
            group_count *= len(cuts) + 2
        return group, group_count
