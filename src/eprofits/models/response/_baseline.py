"""The outcome to expect of a customer who is left alone, learnt from all arms."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from eprofits._arrays import Floats
from eprofits.models.response._boosting import boosted, cross_boost
from eprofits.models.response._experiment import Experiment
from eprofits.models.response._linear import diagonal, fold_sums, penalties, solve

TREES = {"learning_rate": 0.2, "lambda_l2": 30}


@dataclass(frozen=True)
class Baseline:
    binary: bool
    weights: list[float]  # the intercept's, and then the terms'
    trees: list[str]
    tree_weight: float

    @classmethod
    def of(cls, data: Experiment, terms: Floats) -> tuple[Self, Floats]:
        """Also return every row's outcome under each arm, as predicted by the other folds."""
        arms, fold = data.chances.shape[1], data.fold
        offered = data.arm[:, None] == np.arange(1, arms)
        design = np.column_stack([offered, np.ones(len(terms)), terms])
        weights, prior = np.zeros(design.shape[1]), np.full(terms.shape[1], 0.02)
        centre = logit((data.y.sum() + 1) / (len(fold) + 2)) if data.binary else data.y.mean()
        for _ in range(4 if data.binary else 1):
            margin = design @ weights
            step, weight = _newton(data, centre + margin)
            grams, moments = fold_sums(design, margin + step, weight, fold)
            gram, moment = grams.sum(axis=0), moments.sum(axis=0)
            gram += diagonal(penalties(gram[None], moment[None], arms, prior)[0])
            weights = solve(gram, moment)
        without = solve(gram - grams, moment - moments)  # one Newton step away, for each fold
        margin = centre + (design @ without.T)[np.arange(len(fold)), fold]
        step, weight = _newton(data, margin)
        trees, added = cross_boost(data, step, weight, TREES)
        # The trees are kept only if they clearly help the rows that they did not see.
        share = float(np.clip((weight * added) @ step / (weight @ added**2 + 1e-9), 0, 1.2))
        if (weight * added) @ step <= 2 * data.error(weight * added * step):
            trees, share = [], 0.0
        shifts = np.column_stack([np.zeros(len(fold)), without[fold, : arms - 1]])
        margin += share * added - shifts[np.arange(len(fold)), data.arm]
        weights[arms - 1] += centre
        model = cls(data.binary, weights[arms - 1 :].tolist(), trees, share)
        return model, model._outcome(margin[:, None] + shifts)

    def predict(self, matrix: Floats, terms: Floats) -> Floats:
        margin = self.weights[0] + terms @ np.array(self.weights[1:])
        return self._outcome(margin + self.tree_weight * boosted(self.trees, matrix))

    def _outcome(self, margin: Floats) -> Floats:
        return np.asarray(expit(margin)) if self.binary else margin


def _newton(data: Experiment, margin: Floats) -> tuple[Floats, Floats]:
    """The target and the weights of a least-squares step from this margin."""
    if not data.binary:
        return data.y - margin, np.ones(len(margin))
    mean = expit(margin)
    weight = np.maximum(mean * (1 - mean), 1e-3)
    return (data.y - mean) / weight, weight
