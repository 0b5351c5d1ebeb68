"""Three ways to learn how effects vary. Each also predicts every row from the other folds."""

from typing import TypeAlias

import numpy as np

from eprofits._arrays import Floats
from eprofits.models.response._boosting import boosted, cross_boost
from eprofits.models.response._experiment import FOLDS, Experiment
from eprofits.models.response._linear import diagonal, fold_sums, penalties, solve

Regression: TypeAlias = tuple[Floats, Floats]  # a target and its weights
Trees: TypeAlias = list[list[str]]  # for each offer or arm, a model for each fold

PRIOR = 0.03**2  # the variance of a term's effect, where the noise has a variance of 1
EFFECT_TREES = {"learning_rate": 0.15, "lambda_l2": 30, "min_data_in_leaf": 60}
ARM_TREES = {"learning_rate": 0.2, "lambda_l2": 10, "boost_from_average": True}


def against_control(
    data: Experiment, outcomes: Floats, offer: int, average: Floats, weight: Floats
) -> Regression:
    """Return the target and weights of one offer's R loss (Nie and Wager, 2021).

    The offer's average effect is subtracted, so that only its variation is left to learn.
    """
    chance = data.chances[:, offer] / np.maximum(data.chances[:, [0, offer]].sum(axis=1), 1e-300)
    surprise = np.isin(data.arm, (0, offer)) * ((data.arm == offer) - chance)
    residual = data.y - (1 - chance) * outcomes[:, 0] - chance * outcomes[:, offer]
    return residual / np.where(surprise, surprise, 1) - average, weight * surprise**2


def cross_linear(
    data: Experiment, design: Floats, pairs: list[Regression], main: list[float], unit: float
) -> tuple[Floats, Floats]:
    """Slopes for each offer. The design has two columns more than the baseline has `main` terms."""
    # What predicts the outcome is likelier to modify an effect (Cox 1984).
    size = np.abs(main)
    prior = np.r_[1, (1 + size * len(size) / (size.sum() or 1)) / 2] * PRIOR / unit

    def fit(grams: Floats, moments: Floats) -> Floats:
        return solve(grams + diagonal(penalties(grams, moments, 1, prior)), moments)

    sums = [fold_sums(design, *each, data.fold) for each in pairs]
    grams, moments = (np.array(each) for each in zip(*sums, strict=True))
    gram, moment = grams.sum(axis=1), moments.sum(axis=1)
    found = np.empty((len(design), len(pairs)))
    for each in range(FOLDS):
        held = data.fold == each
        found[held] = design[held] @ fit(gram - grams[:, each], moment - moments[:, each]).T
    return fit(gram, moment), found


def cross_effect_trees(
    data: Experiment, room: Floats, pairs: list[Regression], unit: float
) -> tuple[Trees, Floats]:
    """Trees for each offer's effect, as a share of the room that the outcome has to vary."""
    fits = [cross_boost(data, y / room, w * room**2 / unit, EFFECT_TREES) for y, w in pairs]
    return [each for each, _ in fits], np.column_stack([room * each for _, each in fits])


def cross_arm_trees(data: Experiment) -> tuple[Trees, Floats]:
    """Trees for each arm's outcome, which may be simpler than the difference between two."""
    settings = ARM_TREES | {"objective": "binary" if data.binary else "l2"}
    # An arm that some rows could not get is left out: its trees would invent an effect for them.
    fits = [
        cross_boost(data, data.y, (data.arm == arm) * float(chance.min() > 0), settings)
        for arm, chance in enumerate(data.chances.T)
    ]
    trees = [each for each, _ in fits]
    return trees, _differences(trees, [each for _, each in fits])


def arm_effects(trees: Trees, matrix: Floats) -> Floats:
    return _differences(trees, [boosted(each, matrix) for each in trees])


def _differences(trees: Trees, outcomes: list[Floats]) -> Floats:
    fitted = [bool(trees[0] and each) for each in trees[1:]]
    return np.asarray((np.column_stack(outcomes[1:]) - outcomes[0][:, None]) * fitted)
