"""Linear terms, and a ridge that learns how far to shrink each of them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from eprofits._arrays import Floats, Indices
from eprofits.models._shapes import curve_shapes, in_shape, level_shapes
from eprofits.models.response._experiment import FOLDS, Experiment

MOST_TERMS = 200
ROUNDS = 8
TAILS = 0.3  # the degrees of freedom of the prior


@dataclass(frozen=True)
class Terms:
    """Standardised shapes of the columns. A missing number counts as the mean."""

    shapes: list[list[Any]]  # each a column's position, its shape, and its mean and spread

    @classmethod
    def of(cls, data: Experiment) -> Self:
        kept, links = [], []
        for at, values in enumerate(data.matrix.T.copy()):
            for shape in level_shapes(values) if at in data.text else curve_shapes(values)[0]:
                term = in_shape(values, *shape).astype(float)
                known = ~np.isnan(term)
                term = term[known]
                mean, spread = float(term.mean()), float(term.std())
                unusual = min(np.count_nonzero(term != each) for each in (term.min(), term.max()))
                if spread and unusual >= 5:
                    kept.append([at, shape, mean, spread])
                    links.append(abs((term - mean) @ data.y[known]) / spread)
        # This choice is blind to the arms, so it cannot make up an effect.
        return cls([kept[each] for each in np.sort(np.argsort(links)[-MOST_TERMS:])])

    def design(self, matrix: Floats) -> Floats:
        found = np.empty((len(matrix), len(self.shapes)), order="F")
        for index, (at, shape, mean, spread) in enumerate(self.shapes):
            found[:, index] = (in_shape(matrix[:, at], *shape) - mean) / spread
        return np.nan_to_num(found, copy=False)


def fold_sums(
    design: Floats, target: Floats, weight: Floats, fold: Indices
) -> tuple[Floats, Floats]:
    """Each fold's share of the normal equations, so that leaving one out is a subtraction."""
    root = np.sqrt(weight)
    rows = [np.flatnonzero(fold == each) for each in range(FOLDS)]
    parts = [design[each] * root[each, None] for each in rows]
    moments = [(root * target)[each] @ part for each, part in zip(rows, parts, strict=True)]
    return np.array([part.T @ part for part in parts]), np.array(moments)


def penalties(grams: Floats, moments: Floats, free: int, prior: Floats) -> Floats:
    """A ridge penalty for every term of several regressions, by MacKay's (1992) updates.

    The first terms are free. The others share one heavy-tailed prior, whose variances start at
    `prior` and are rescaled to suit the data. So a clear term is hardly shrunk, and noise is.
    """
    found = np.tile(np.r_[np.full(free, 0.1), 1 / prior], (len(moments), 1))
    for _ in range(ROUNDS):
        inverse = np.linalg.inv(grams + diagonal(found))
        size = np.einsum("kij,kj->ki", inverse, moments)[:, free:] ** 2 / prior
        used = 1 - (found * np.einsum("kii->ki", inverse))[:, free:]
        shared = (size.sum() + 1) / (used.sum() + 1)
        found[:, free:] = (used + TAILS) / (size + TAILS * shared) / prior
    return found


def diagonal(values: Floats) -> Floats:
    return np.asarray(values[..., None] * np.eye(values.shape[-1]))


def solve(grams: Floats, moments: Floats) -> Floats:
    return np.asarray(np.linalg.solve(grams, moments[..., None])[..., 0])
