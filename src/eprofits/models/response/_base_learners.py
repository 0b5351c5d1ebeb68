"""The two regressions that a response model is built from, each made for cross-fitting.

One is a ridge on linear terms, which learns how far to shrink each of them. The other is small
boosted trees, one model for each fold.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from eprofits._arrays import Floats, Indices
from eprofits.models._feature_shapes import apply_shape, curve_shapes, level_shapes
from eprofits.models.response._randomised_rows import FOLDS, RandomisedRows

_MOST_TERMS = 200
_PENALTY_ROUNDS = 8
_TAILS = 0.3  # the degrees of freedom of the prior
SETTINGS = {
    "num_iterations": 25,
    "num_leaves": 6,
    "max_bin": 31,
    "feature_pre_filter": False,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "boost_from_average": False,
    "metric": "none",
    "verbose": -1,
}


@dataclass(frozen=True)
class ResponseTerms:
    """Standardised shapes of the columns. A missing number counts as the mean."""

    shapes: list[list[Any]]  # each a column's position, its shape, and its mean and spread

    @classmethod
    def from_rows(cls, rows: RandomisedRows) -> Self:
        """Choose the shapes that go most with the outcome."""
        candidates = []
        associations = []
        for column, values in enumerate(rows.matrix.T.copy()):
            if column in rows.text_columns:
                shapes = level_shapes(values)
            else:
                shapes, _ = curve_shapes(values)
            for shape in shapes:
                term = apply_shape(values, shape).astype(float)
                known = ~np.isnan(term)
                term = term[known]
                mean = float(term.mean())
                spread = float(term.std())
                above_lowest = np.count_nonzero(term != term.min())
                below_highest = np.count_nonzero(term != term.max())
                if spread and above_lowest >= 5 and below_highest >= 5:
                    candidates.append([column, shape, mean, spread])
                    associations.append(abs((term - mean) @ rows.y[known]) / spread)
        # This choice is blind to the arms, so it cannot make up an effect.
        strongest = np.sort(np.argsort(associations)[-_MOST_TERMS:])
        return cls([candidates[index] for index in strongest])

    def design(self, matrix: Floats) -> Floats:
        design = np.empty((len(matrix), len(self.shapes)), order="F")
        for index, (column, shape, mean, spread) in enumerate(self.shapes):
            design[:, index] = (apply_shape(matrix[:, column], shape) - mean) / spread
        return np.nan_to_num(design, copy=False)


def normal_equations_by_fold(
    design: Floats, target: Floats, weight: Floats, fold: Indices
) -> tuple[Floats, Floats]:
    """Each fold's share of the normal equations, so that leaving one out is a subtraction."""
    root_weight = np.sqrt(weight)
    weighted_target = root_weight * target
    grams = []
    moments = []
    for fold_number in range(FOLDS):
        rows = np.flatnonzero(fold == fold_number)
        weighted_design = design[rows] * root_weight[rows, None]
        grams.append(weighted_design.T @ weighted_design)
        moments.append(weighted_target[rows] @ weighted_design)
    return np.array(grams), np.array(moments)


def learn_ridges(grams: Floats, moments: Floats, free: int, prior: Floats) -> Floats:
    """A ridge for each of several regressions, as a diagonal matrix, by MacKay's (1992) updates.

    The first terms are free. The others share one heavy-tailed prior, whose variances start at
    `prior` and are rescaled to suit the data. So a clear term is hardly shrunk, and noise is.
    """
    penalties = np.tile(np.r_[np.full(free, 0.1), 1 / prior], (len(moments), 1))
    for _ in range(_PENALTY_ROUNDS):
        inverse = np.linalg.inv(grams + _diagonal_matrices(penalties))
        weights = np.einsum("kij,kj->ki", inverse, moments)
        size = weights[:, free:] ** 2 / prior
        degrees_used = 1 - (penalties * np.einsum("kii->ki", inverse))[:, free:]
        shared_scale = (size.sum() + 1) / (degrees_used.sum() + 1)
        penalties[:, free:] = (degrees_used + _TAILS) / (size + _TAILS * shared_scale) / prior
    return _diagonal_matrices(penalties)


def _diagonal_matrices(diagonals: Floats) -> Floats:
    return np.asarray(diagonals[..., None] * np.eye(diagonals.shape[-1]))


def solve_normal_equations(grams: Floats, moments: Floats) -> Floats:
    return np.asarray(np.linalg.solve(grams, moments[..., None])[..., 0])


def cross_fit_trees(
    rows: RandomisedRows, target: Floats, weight: Floats, settings: dict[str, Any]
) -> tuple[list[str], Floats]:
    """Return LightGBM's text models, and each row's prediction by the one that left it out."""
    import lightgbm

    settings = SETTINGS | settings
    fold = rows.fold
    out_of_fold = np.zeros(len(target))
    smallest_fold = np.bincount(fold[weight > 0], minlength=FOLDS).min()
    if not rows.matrix.size or smallest_fold < 40:
        return [], out_of_fold
    dataset = lightgbm.Dataset(
        rows.matrix, target, weight=weight, categorical_feature=rows.text_columns, params=settings
    )
    models = []
    for fold_number in range(FOLDS):
        held_out = fold == fold_number
        train = dataset.subset(np.flatnonzero(~held_out & (weight > 0)).tolist())
        booster = lightgbm.train(settings, train)
        out_of_fold[held_out] = booster.predict(rows.matrix[held_out], num_threads=1)
        models.append(booster.model_to_string())
    return models, out_of_fold


def predict_trees(models: list[str], matrix: Floats) -> Floats:
    """The mean of the folds' models, which is 0 if there are none."""
    import lightgbm

    total = np.zeros(len(matrix))
    for model in models:
        total += lightgbm.Booster(model_str=model).predict(matrix, num_threads=1)
    return total / max(len(models), 1)
