"""The outcome to expect of a customer who is left alone, learnt from all arms."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from eprofits._arrays import Floats
from eprofits.models.response._base_learners import (
    cross_fit_trees,
    learn_ridges,
    normal_equations_by_fold,
    predict_trees,
    solve_normal_equations,
)
from eprofits.models.response._randomised_rows import RandomisedRows

_TREE_SETTINGS = {"learning_rate": 0.2, "lambda_l2": 30}


@dataclass(frozen=True)
class BaselineModel:
    """A ridge regression, logistic for a 0/1 outcome, and boosted trees for what it misses."""

    binary: bool
    weights: list[float]  # the intercept's, and then the terms'
    trees: list[str]
    tree_weight: float

    @classmethod
    def fit(cls, rows: RandomisedRows, terms: Floats) -> tuple[Self, Floats]:
        """Also return every row's outcome under each arm, as predicted by the other folds."""
        arms = rows.propensity.shape[1]
        offers = arms - 1
        fold = rows.fold
        every_row = np.arange(len(fold))
        # The weights are a shift for each offer, the intercept, and then the terms'.
        offered = rows.arm[:, None] == np.arange(1, arms)
        design = np.column_stack([offered, np.ones(len(terms)), terms])
        weights = np.zeros(design.shape[1])
        prior = np.full(terms.shape[1], 0.02)
        centre = logit((rows.y.sum() + 1) / (len(fold) + 2)) if rows.binary else rows.y.mean()
        for _ in range(4 if rows.binary else 1):
            margin = design @ weights
            step, row_weight = _newton_step(rows, centre + margin)
            grams, moments = normal_equations_by_fold(design, margin + step, row_weight, fold)
            gram = grams.sum(axis=0)
            moment = moments.sum(axis=0)
            gram += learn_ridges(gram[None], moment[None], free=arms, prior=prior)[0]
            weights = solve_normal_equations(gram, moment)

        # The weights without each fold are one Newton step away.
        fold_weights = solve_normal_equations(gram - grams, moment - moments)
        margin = centre + (design @ fold_weights.T)[every_row, fold]
        trees, tree_weight, added = _boost_residuals(rows, margin)
        shifts = np.column_stack([np.zeros(len(fold)), fold_weights[fold, :offers]])
        margin += tree_weight * added - shifts[every_row, rows.arm]  # as if left alone
        weights[offers] += centre
        model = cls(
            binary=rows.binary,
            weights=weights[offers:].tolist(),
            trees=trees,
            tree_weight=tree_weight,
        )
        return model, model.to_outcome(margin[:, None] + shifts)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            binary=stored["binary"],
            weights=stored["weights"],
            trees=stored["trees"],
            tree_weight=stored["tree_weight"],
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "binary": self.binary,
            "weights": self.weights,
            "trees": self.trees,
            "tree_weight": self.tree_weight,
        }

    def predict(self, matrix: Floats, terms: Floats) -> Floats:
        margin = self.weights[0] + terms @ np.array(self.weights[1:])
        return self.to_outcome(margin + self.tree_weight * predict_trees(self.trees, matrix))

    def to_outcome(self, margin: Floats) -> Floats:
        return np.asarray(expit(margin)) if self.binary else margin


def _boost_residuals(rows: RandomisedRows, margin: Floats) -> tuple[list[str], float, Floats]:
    """Return trees for what the margin misses, their weight, and their out-of-fold predictions."""
    step, row_weight = _newton_step(rows, margin)
    trees, added = cross_fit_trees(rows, step, row_weight, _TREE_SETTINGS)
    agreement = (row_weight * added) @ step
    # The trees are kept only if they clearly help the rows that they did not see.
    if agreement <= 2 * rows.standard_error(row_weight * added * step):
        return [], 0.0, added
    tree_weight = float(np.clip(agreement / (row_weight @ added**2 + 1e-9), 0, 1.2))
    return trees, tree_weight, added


def _newton_step(rows: RandomisedRows, margin: Floats) -> tuple[Floats, Floats]:
    """The target and the weights of a least-squares step from this margin."""
    if not rows.binary:
        return rows.y - margin, np.ones(len(margin))
    mean = expit(margin)
    weight = np.maximum(mean * (1 - mean), 1e-3)
    return (rows.y - mean) / weight, weight
