"""From a table's columns to the numbers that a model learns from."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer

from eprofits._inputs import Floats, InputError, counted
from eprofits.models._encoding import one_hot

MISSING, UNSEEN = -1, -2


@dataclass(frozen=True)
class Features:
    """Numbers each text level, so that workers get one float matrix and no column names."""

    names: list[str]
    levels: dict[str, list[str]]  # for the text columns

    @classmethod
    def of(cls, frame: pl.DataFrame) -> Self:
        text = [values.cast(pl.String) for values in frame if not values.dtype.is_numeric()]
        levels = {values.name: values.drop_nulls().unique().sort().to_list() for values in text}
        return cls(frame.columns, levels)

    def matrix(self, frame: pl.DataFrame) -> Floats:
        matrix = np.empty((len(frame), len(self.names)))
        for index, name in enumerate(self.names):
            values = frame[name]
            if name in self.levels:
                codes = values.cast(pl.String).cast(pl.Enum(self.levels[name]), strict=False)
                known = codes.to_physical().cast(pl.Float64).fill_null(UNSEEN).to_numpy()
                matrix[:, index] = np.where(values.is_null().to_numpy(), MISSING, known)
            else:
                matrix[:, index] = values.cast(pl.Float64).to_numpy()
                if count := np.count_nonzero(np.isinf(matrix[:, index])):
                    raise InputError(
                        f"{name!r} is infinite in {counted(count, 'row')}. Correct or empty those "
                        "cells, or leave the column out with `drop=`."
                    )
        return matrix

    def encoder(self) -> Any:
        """An unfitted first step for a pipeline, so that it learns inside each fold."""
        text = [index for index, name in enumerate(self.names) if name in self.levels]
        numbers = [index for index, name in enumerate(self.names) if name not in self.levels]
        fill = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
        return ColumnTransformer([("numbers", fill, numbers), ("text", one_hot(), text)])
