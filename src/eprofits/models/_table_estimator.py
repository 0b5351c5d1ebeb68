"""Reading a table of customers, for estimators that take text and missing values as they are."""

from typing import Any

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from eprofits._arrays import Floats, Indices, blocks
from eprofits._validation import as_vector, within_magnitude
from eprofits.models._encoding import Columns, Features


class TableEstimator(BaseEstimator):  # type: ignore[misc]
    """Turns an array or a frame into one float matrix, in which text is numbered."""

    _features: Features | None

    def _matrix(self, X: Any, reset: bool) -> Floats:
        if reset:
            self._learn_features(X)
        if self._features is None:
            return self._checked_array(X, reset)
        return self._features.matrix(X)

    def _columns(self, X: Any, reset: bool) -> Columns:
        if reset:
            self._learn_features(X)
        if self._features is None:
            matrix = self._checked_array(X, reset)
            return Columns(list(matrix.T), row_count=len(matrix))
        return self._features.columns(X)

    def _learn_features(self, X: Any) -> None:
        self._features = None
        if _has_named_columns(X):
            self._features = Features.from_frame(X)
            validate_data(self, X, skip_check_array=True)

    def _checked_array(self, X: Any, reset: bool) -> Floats:
        matrix: Floats = validate_data(
            self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan"
        )
        within_magnitude("X", np.nanmax(np.abs(matrix), initial=0))
        return matrix

    def _text_columns(self) -> list[int]:
        if self._features is None:
            return []
        return [self._features.names.index(name) for name in self._features.levels]

    def _features_as_json(self) -> dict[str, Any] | None:
        if self._features is None:
            return None
        return {"names": self._features.names, "levels": self._features.levels}

    def _restore_features(self, stored: dict[str, Any] | None) -> None:
        self._features = None
        if stored:
            self._features = Features(names=stored["names"], levels=stored["levels"])
            self.feature_names_in_ = np.array(self._features.names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def seed_as_json(random_state: Any) -> int | None:
    """A generator cannot be stored, and a fitted model has no more need of it."""
    return int(random_state) if isinstance(random_state, int | np.integer) else None


def number_customers(groups: Any, length: int, rng: np.random.Generator) -> Indices:
    """Number the customers in a random order, so that any run of them is a fair sample."""
    if groups is None:
        return rng.permutation(length)
    numbers: dict[Any, int] = {}
    customers = as_vector("`groups=`", groups, length)
    in_order_seen = np.empty(length, np.intp)
    for rows in blocks(length):  # as Python objects, the ids take many times their memory
        ids = customers[rows].tolist()
        in_order_seen[rows] = [numbers.setdefault(customer, len(numbers)) for customer in ids]
    return rng.permutation(len(numbers))[in_order_seen]


def _has_named_columns(X: Any) -> bool:
    table = nw.from_native(X, eager_only=True, pass_through=True)
    return isinstance(table, nw.DataFrame) and all(isinstance(name, str) for name in table.columns)
