"""Each offer's effect: one rate, and candidates for how it varies (Nie and Wager 2021)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from eprofits._inputs import Floats
from eprofits.models.response._boosting import boosted, cross_boost
from eprofits.models.response._evidence import Loss, support
from eprofits.models.response._experiment import FOLDS, Experiment
from eprofits.models.response._linear import diagonal, fold_sums, penalties, solve

TREES = {
    "num_iterations": 25,
    "learning_rate": 0.15,
    "num_leaves": 6,
    "lambda_l2": 30,
    "min_data_in_leaf": 60,
}
PRIOR = 0.03**2  # the variance of a term's effect, as a share of the outcome's noise


@dataclass(frozen=True)
class Effects:
    floor: float | None  # the least baseline to which a rate applies; None for a 0/1 outcome
    rates: list[float]
    slopes: list[list[float]]  # for each offer
    trees: list[list[str]]  # for each offer and fold
    shares: list[float]  # of the slopes and of the trees

    @classmethod
    def of(cls, data: Experiment, terms: Floats, outcomes: Floats, main: list[float]) -> Self:
        """Learn from cross-fitted outcomes by arm. `main` is the terms' part in the baseline."""
        floor = None if data.binary else float(np.abs(data.y).mean() / 5) or 1.0
        level, room = _scales(outcomes[:, 0], floor)
        expected = (outcomes * data.chances).sum(axis=1)
        loss = Loss.of(data, expected, _scales(expected, floor)[1], level)
        rates, rate_z = loss.rates()

        # In these units the noise is 1, whatever the outcome, so one set of penalties will do.
        unit = np.mean(loss.weight * room**2)
        pairs = [
            _against_control(data, outcomes, offer, rate * level, loss.weight)
            for offer, rate in enumerate(rates, 1)
        ]
        design = _design(terms, level, room)
        slopes, linear = _cross_linear(data, design, pairs, _relevance(main) * PRIOR / unit)
        boosts = [cross_boost(data, y / room, w * room**2 / unit, TREES) for y, w in pairs]
        shares, share_z = loss.stack([linear, np.column_stack([room * f for _, f in boosts])])

        trust = support(rate_z, share_z)
        rates, shares = trust * rates * np.clip(rate_z - 0.5, 0, 1), trust * shares
        trees = [models if shares[1] else [] for models, _ in boosts]
        return cls(floor, rates.tolist(), slopes.tolist(), trees, shares.tolist())

    def average(self, baseline: Floats) -> Floats:
        return np.outer(_scales(baseline, self.floor)[0], self.rates)

    def varying(self, matrix: Floats, terms: Floats, baseline: Floats) -> Floats:
        level, room = _scales(baseline, self.floor)
        linear = _design(terms, level, room) @ np.array(self.slopes).T
        trees = np.column_stack([room * boosted(each, matrix) for each in self.trees])
        return np.asarray(self.shares[0] * linear + self.shares[1] * trees)


def _scales(baseline: Floats, floor: float | None) -> tuple[Floats, Floats]:
    """What a rate multiplies, and the room that the outcome has to vary."""
    if floor is None:
        return baseline, np.maximum(baseline * (1 - baseline), 1e-4)
    return np.maximum(baseline, floor), np.maximum(baseline, floor)


def _design(terms: Floats, level: Floats, room: Floats) -> Floats:
    # The second column lets the rate itself rise or fall with the baseline.
    tilt = 10 * (level / (1 + level) - 0.2)
    return np.column_stack([level, room * tilt, room[:, None] * terms])


def _relevance(main: list[float]) -> Floats:
    """What predicts the outcome is likelier to modify an effect (Cox 1984)."""
    size = np.abs(main)
    size = size * len(size) / (size.sum() or 1)
    return np.asarray(np.r_[1, (1 + size) / 2])


def _against_control(
    data: Experiment, outcomes: Floats, offer: int, average: Floats, weight: Floats
) -> tuple[Floats, Floats]:
    """The R loss of one offer, as a weighted regression for what its average effect leaves."""
    chance = data.chances[:, offer] / np.maximum(data.chances[:, [0, offer]].sum(axis=1), 1e-300)
    surprise = np.isin(data.arm, (0, offer)) * ((data.arm == offer) - chance)
    residual = data.y - (1 - chance) * outcomes[:, 0] - chance * outcomes[:, offer]
    return residual / np.where(surprise, surprise, 1) - average, weight * surprise**2


def _cross_linear(
    data: Experiment, design: Floats, pairs: list[tuple[Floats, Floats]], prior: Floats
) -> tuple[Floats, Floats]:
    """Return each offer's slopes, and each row's effects as predicted by the other folds."""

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
