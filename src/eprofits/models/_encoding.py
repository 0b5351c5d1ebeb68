"""From a table's columns to the numbers that a model learns from."""

from dataclasses import dataclass
from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

from eprofits._arrays import Floats, Indices
from eprofits._frames import column, distinct
from eprofits._text import counted, fold, listing
from eprofits._validation import within_magnitude
from eprofits.diagnostics import InputError

MISSING, UNSEEN = -1, -2


@dataclass(frozen=True)
class Features:
    """Numbers each text level, so that a model gets one float matrix and no column names."""

    names: list[str]
    levels: dict[str, list[str]]  # for the text columns

    @classmethod
    def of(cls, frame: Any) -> Self:
        schema = nw.from_native(frame, eager_only=True).schema
        text = [name for name, kind in schema.items() if not kind.is_numeric()]
        levels = {name: sorted(set(map(str, distinct(frame, name)[0]))) for name in text}
        return cls(list(schema), levels)

    def codes(self, frame: Any, name: str) -> tuple[Indices, list[Any]]:
        """Number a text column, whatever its case and spacing. Also return its new levels."""
        known = {fold(level): code for code, level in enumerate(self.levels[name])}
        exact = {level: code for code, level in enumerate(self.levels[name])}
        values, places = distinct(frame, name)
        codes = [exact.get(str(each), known.get(fold(each), UNSEEN)) for each in values]
        new = [each for each, code in zip(values, codes, strict=True) if code == UNSEEN]
        return np.array([*codes, MISSING])[places], new

    def matrix(self, frame: Any) -> Floats:
        matrix = np.empty((len(frame), len(self.names)), order="F")  # filled by column
        for index, name in enumerate(self.names):
            known = name in self.levels
            matrix[:, index] = self.codes(frame, name)[0] if known else _numbers(frame, name)
        return matrix

    def novelties(self, frame: Any, matrix: Floats) -> list[str]:
        return [
            (
                f"{name!r} has levels that the model never saw, in {counted(count, 'row')}: "
                f"{listing(self.codes(frame, name)[1], 5)}. They are treated like the values that "
                "were rare in training, so those predictions are less reliable. Check their "
                "spelling, or train again on data that includes them."
            )
            for index, name in enumerate(self.names)
            if name in self.levels and (count := np.count_nonzero(matrix[:, index] == UNSEEN))
        ]

    def encoder(self, fill: bool = True) -> Any:
        """An unfitted first step for a pipeline, so that it learns inside each fold."""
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


def _numbers(frame: Any, name: str) -> Floats:
    values = nw.from_native(column(frame, name), series_only=True)
    numbers = np.full(len(values), np.nan)
    try:
        if values.null_count():
            numbers[~values.is_null().to_numpy()] = values.drop_nulls().to_numpy()
        else:
            numbers[:] = values.to_numpy()
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name!r} held numbers in training, but does not now: {error}. Convert the column to "
            "numbers, and empty any cell that is not one."
        ) from error
    if count := np.count_nonzero(np.isinf(numbers)):
        raise InputError(
            f"{name!r} is infinite in {counted(count, 'row')}. Correct or empty those cells. To "
            "leave the column out, name it with `drop=`."
        )
    within_magnitude(f"Column {name!r}", np.abs(numbers).max(initial=0, where=~np.isnan(numbers)))
    return numbers
