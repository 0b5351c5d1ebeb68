"""Linear terms, and a ridge that learns how far to shrink each of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from eprofits._inputs import Floats, Rows
from eprofits.models._shapes import Shape, curve_shapes, in_shape, level_shapes
from eprofits.models.response._experiment import FOLDS


@dataclass(frozen=True)
class Terms:
    """Standardised shapes of the columns. A missing number counts as the mean."""

    shapes: list[list[Shape]]  # each a column's position, its shape, and its mean and spread

    @classmethod
    def of(cls, matrix: Floats, text: list[int]) -> Self:
        kept = []
        for at, values in enumerate(matrix.T):
            for shape in level_shapes(values) if at in text else curve_shapes(values)[0]:
                known = in_shape(values, *shape).astype(float)
                known = known[~np.isnan(known)]
                if np.count_nonzero(known != np.median(known)) >= 5:
                    kept.append([[at], shape, [float(known.mean()), float(known.std())]])
        return cls(kept)

    def design(self, matrix: Floats) -> Floats:
        found = np.empty((len(matrix), len(self.shapes)), order="F")
        for index, ((at,), shape, (mean, spread)) in enumerate(self.shapes):
            found[:, index] = (in_shape(matrix[:, at], *shape) - mean) / spread
        return np.nan_to_num(found, copy=False)


def fold_sums(design: Floats, target: Floats, weight: Floats, fold: Rows) -> tuple[Floats, Floats]:
    """Each fold's share of the normal equations, so that leaving one out is a subtraction."""
    root = np.sqrt(weight)
    rows = [np.flatnonzero(fold == each) for each in range(FOLDS)]
    parts = [design[each] * root[each, None] for each in rows]
    moments = [(root * target)[each] @ part for each, part in zip(rows, parts, strict=True)]
    return np.array([part.T @ part for part in parts]), np.array(moments)


def penalties(gram: Floats, moment: Floats, free: int, start: float) -> Floats:
    """Empirical Bayes under a heavy-tailed prior, by MacKay's (1992) updates."""
    penalty = np.r_[np.full(free, 0.1), np.full(len(moment) - free, start)]
    for _ in range(8):
        inverse = np.linalg.inv(gram + np.diag(penalty))
        square = (inverse @ moment)[free:] ** 2
        used = 1 - (penalty * inverse.diagonal())[free:]
        shared = (used.sum() + 1) / (square.sum() + 1 / start / 4)
        penalty[free:] = (used + 0.5) / (square + 0.5 / shared)
    return penalty
