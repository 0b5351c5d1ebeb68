"""From a table's columns to the numbers that a model learns from."""

from dataclasses import dataclass
from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from eprofits._arrays import Floats, Indices
from eprofits._frames import column, distinct
from eprofits._text import counted, fold, listing
from eprofits._validation import within_magnitude
from eprofits.diagnostics import Diagnostic, InputError

# The codes of text that has no level.
MISSING = -1
UNSEEN = -2
# Each database and export has its own words for these, and some change them as they load a file.
_TRUE_WORDS = ("true", "yes", "t", "y", "1")
_FALSE_WORDS = ("false", "no", "f", "n", "0")


@dataclass(frozen=True)
class Columns:
    """A float matrix that is built only for the rows in use, so that no large table is copied."""

    arrays: list[np.ndarray]  # of numbers, each in a type of its own
    row_count: int

    def matrix(self, rows: Indices) -> Floats:
        matrix = np.empty((len(rows), len(self.arrays)), order="F")  # filled by column
        for index, array in enumerate(self.arrays):
            matrix[:, index] = array[rows]
        return matrix


@dataclass(frozen=True)
class Features:
    """Numbers each text level, so that a model gets one float matrix and no column names."""

    # Stored runs hold these fields by name.
    names: list[str]
    levels: dict[str, list[str]]  # for the text columns

    @classmethod
    def from_frame(cls, frame: Any) -> Self:
        schema = nw.from_native(frame, eager_only=True).schema
        levels = {}
        for name, dtype in schema.items():
            if not dtype.is_numeric():
                values, _ = distinct(frame, name)
                levels[name] = sorted(set(map(str, values)))
        return cls(names=list(schema), levels=levels)

    def codes(self, frame: Any, name: str) -> tuple[Indices, list[Any]]:
        """Number a text column, whatever its case and spacing. Also return its new levels."""
        exact = {level: code for code, level in enumerate(self.levels[name])}
        folded = {fold(level): code for code, level in enumerate(self.levels[name])}
        folded = _other_truth_words(folded) | folded
        values, places = distinct(frame, name)
        codes = [exact.get(str(value), folded.get(fold(value), UNSEEN)) for value in values]
        unseen = [value for value, code in zip(values, codes, strict=True) if code == UNSEEN]
        return np.array([*codes, MISSING])[places], unseen

    def matrix(self, frame: Any) -> Floats:
        matrix = np.empty((len(frame), len(self.names)), order="F")  # filled by column
        for index, name in enumerate(self.names):
            matrix[:, index] = self._column(frame, name)
        return matrix

    def columns(self, frame: Any) -> Columns:
        """The matrix's columns. Those that need no conversion share the frame's memory."""
        return Columns([self._column(frame, name) for name in self.names], row_count=len(frame))

    def _column(self, frame: Any, name: str) -> np.ndarray:
        if name in self.levels:
            codes, _ = self.codes(frame, name)
            return codes
        return _read_numbers(frame, name)

    def unseen_level_warnings(self, frame: Any, matrix: Floats) -> list[Diagnostic]:
        """A warning for each text column of the frame that holds levels new to the model."""
        warnings = []
        for index, name in enumerate(self.names):
            if name not in self.levels:
                continue
            count = np.count_nonzero(matrix[:, index] == UNSEEN)
            if not count:
                continue
            _, unseen = self.codes(frame, name)
            warnings.append(
                Diagnostic(
                    "unseen-levels",
                    f"{name!r} has levels that the model never saw, in {counted(count, 'row')}: "
                    f"{listing(unseen, 5)}. They are treated like the values that were rare in "
                    "training, so those predictions are less reliable.",
                    hint="Check their spelling, or train again on data that includes them.",
                )
            )
        return warnings

    def encoder(self, fill: bool = True) -> Any:
        """An unfitted first step for a pipeline, so that it learns inside each fold."""
        # These are slow to import, and a model that is fitted already may need none.
        from sklearn.compose import ColumnTransformer
        from sklearn.impute import SimpleImputer
        from sklearn.preprocessing import OneHotEncoder

        text = [index for index, name in enumerate(self.names) if name in self.levels]
        numbers = [index for index, name in enumerate(self.names) if name not in self.levels]
        median = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
        one_hot = OneHotEncoder(
            handle_unknown="infrequent_if_exist",
            min_frequency=5,
            max_categories=30,
            sparse_output=False,
            dtype=np.float32,
        )
        steps = [("numbers", median if fill else "passthrough", numbers), ("text", one_hot, text)]
        return ColumnTransformer(steps).set_output(transform="default")


def _other_truth_words(codes: dict[str, int]) -> dict[str, int]:
    """Where the levels have one word for true and one for false, the same codes for the others."""
    true = [codes[word] for word in _TRUE_WORDS if word in codes]
    false = [codes[word] for word in _FALSE_WORDS if word in codes]
    if len(true) != 1 or len(false) != 1 or "0" in codes:  # 0 and 1 may be among other counts
        return {}
    return dict.fromkeys(_TRUE_WORDS, true[0]) | dict.fromkeys(_FALSE_WORDS, false[0])


def _read_numbers(frame: Any, name: str) -> np.ndarray:
    values = nw.from_native(column(frame, name), series_only=True)
    try:
        if values.null_count():
            numbers = np.full(len(values), np.nan)
            numbers[~values.is_null().to_numpy()] = values.drop_nulls().to_numpy()
        else:
            numbers = values.to_numpy()
            if numbers.dtype.kind not in "iuf":
                numbers = numbers.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name!r} held numbers in training, but does not now: {error}.",
            code="not-numbers",
            hint="Convert the column to numbers, and empty any cell that is not one.",
        ) from error
    if count := np.count_nonzero(np.isinf(numbers)):
        raise InputError(
            f"{name!r} is infinite in {counted(count, 'row')}.",
            code="not-finite",
            hint=(
                "Correct or empty those cells.",
                "To leave the column out, name it with `drop=`.",
            ),
        )
    sizes = np.abs(numbers, dtype=np.float64)
    within_magnitude(f"Column {name!r}", sizes.max(initial=0, where=~np.isnan(sizes)))
    return numbers


class TableEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Reads a frame's columns by name. Numbers pass, and each level of text becomes a column.

    It is the default model's encoding as a transformer, for tools that explain a model.
    """

    @classmethod
    def from_fitted(cls, features: Features, encoder: Any) -> Self:
        """From the encoder of these features, once it is fitted."""
        transformer = cls()
        return transformer._keep_fitted(features, encoder)

    def fit(self, X: Any, y: Any = None) -> Self:
        features = Features.from_frame(X)
        encoder = features.encoder(fill=False).fit(features.matrix(X))
        return self._keep_fitted(features, encoder)

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._encoder.transform(self._features.matrix(X))

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return a number's own name, and ``column=level`` for text."""
        check_is_fitted(self)
        levels = self._features.levels
        names = [name for name in self._features.names if name not in levels]
        text_names = [name for name in self._features.names if name in levels]
        one_hot = self._encoder.named_transformers_["text"]
        for index, name in enumerate(text_names):
            rare = one_hot.infrequent_categories_[index]
            for code in np.setdiff1d(one_hot.categories_[index], () if rare is None else rare):
                level = "(missing)" if code == MISSING else levels[name][int(code)]
                names.append(f"{name}={level}")
            if rare is not None:
                names.append(f"{name}=(rare)")
        return np.array(names, dtype=object)

    def _keep_fitted(self, features: Features, encoder: Any) -> Self:
        self._features = features
        self._encoder = encoder
        self.feature_names_in_ = np.array(features.names, dtype=object)
        self.n_features_in_ = len(features.names)
        return self
