"""Reading a table of customers, for estimators that take text and missing values as they are."""

from typing import Any

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from eprofits._arrays import Floats, Indices
from eprofits._validation import _vector, within_magnitude
from eprofits.models._encoding import Features


class TableEstimator(BaseEstimator):  # type: ignore[misc]
    """Turns an array or a frame into one float matrix, in which text is numbered."""

    _features: Features | None

    def _matrix(self, X: Any, reset: bool) -> Floats:
        if reset:
            self._features = Features.of(X) if _is_frame(X) else None
        if self._features is None:
            checks = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}
            matrix: Floats = validate_data(self, X, reset=reset, **checks)
            within_magnitude("X", np.nanmax(np.abs(matrix), initial=0))
            return matrix
        if reset:
            validate_data(self, X, skip_check_array=True)
        return self._features.matrix(X)

    def _text(self) -> list[int]:
        features = self._features
        return [features.names.index(each) for each in features.levels] if features else []

    def _restore_features(self, stored: dict[str, Any] | None) -> None:
        self._features = Features(**stored) if stored else None
        if self._features:
            self.feature_names_in_ = np.array(self._features.names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def number_customers(groups: Any, length: int, rng: np.random.Generator) -> Indices:
    """Number the customers in a random order, so that any run of them is a fair sample."""
    if groups is None:
        return rng.permutation(length)
    seen: dict[Any, int] = {}
    names = _vector("`groups=`", groups, length).tolist()
    places = [seen.setdefault(each, len(seen)) for each in names]
    return rng.permutation(len(seen))[places]


def _is_frame(X: Any) -> bool:
    table = nw.from_native(X, eager_only=True, pass_through=True)
    return isinstance(table, nw.DataFrame) and all(isinstance(each, str) for each in table.columns)
