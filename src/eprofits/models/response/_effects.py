"""Each offer's effect: one rate, and as much variation as the evidence supports."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from eprofits._arrays import Floats
from eprofits.models.response import _candidates as candidates
from eprofits.models.response._boosting import boosted
from eprofits.models.response._evidence import Loss, support
from eprofits.models.response._experiment import Experiment


@dataclass(frozen=True)
class Effects:
    floor: float | None  # the least baseline to which a rate applies; None for a 0/1 outcome
    rates: list[float]
    slopes: list[list[float]]  # for each offer
    effect_trees: candidates.Trees
    arm_trees: candidates.Trees
    shares: list[float]  # of those three candidates
    overlap: list[float]  # the part of each offer's rate that the candidates hold already

    @classmethod
    def of(cls, data: Experiment, terms: Floats, outcomes: Floats, main: list[float]) -> Self:
        """Learn from cross-fitted outcomes by arm. `main` is the terms' part in the baseline."""
        floor = None if data.binary else float(np.abs(data.y).mean() / 5) or 1.0
        level, room = _scales(outcomes[:, 0], floor)
        expected = (outcomes * data.chances).sum(axis=1)
        loss = Loss.of(data, expected, _scales(expected, floor)[1], level)
        rates, rate_z = loss.rates()

        pairs = [
            candidates.against_control(data, outcomes, offer, rate * level, loss.weight)
            for offer, rate in enumerate(rates, 1)
        ]
        # Penalties are in this unit, so that one set of them suits any outcome.
        unit = float(np.mean(loss.weight * room**2))
        slopes, linear = candidates.cross_linear(
            data, _design(terms, level, room), pairs, main, unit
        )
        effect_trees, by_effect = candidates.cross_effect_trees(data, room, pairs, unit)
        arm_trees, by_arm = candidates.cross_arm_trees(data)
        shares, share_z, overlaps = loss.stack([linear, by_effect, by_arm])

        trust = support(rate_z, share_z)
        # One offer's success is no reason to believe another's faint rate.
        rates, shares = trust * rates * np.clip(rate_z - 0.5, 0, 1), trust * shares
        return cls(
            floor,
            rates.tolist(),
            slopes.tolist(),
            [each if shares[1] else [] for each in effect_trees],
            [each if shares[2] else [] for each in arm_trees],
            shares.tolist(),
            (overlaps @ shares).tolist(),
        )

    def average(self, baseline: Floats) -> Floats:
        return np.outer(_scales(baseline, self.floor)[0], self.rates)

    def varying(self, matrix: Floats, terms: Floats, baseline: Floats) -> Floats:
        level, room = _scales(baseline, self.floor)
        found = [
            _design(terms, level, room) @ np.array(self.slopes).T,
            np.column_stack([room * boosted(each, matrix) for each in self.effect_trees]),
            candidates.arm_effects(self.arm_trees, matrix),
        ]
        return np.asarray(np.dstack(found) @ self.shares - np.outer(level, self.overlap))


def _scales(baseline: Floats, floor: float | None) -> tuple[Floats, Floats]:
    """Return the level that an offer's rate multiplies, and the outcome's relative variance."""
    if floor is None:
        return baseline, np.maximum(baseline * (1 - baseline), 1e-4)
    return np.maximum(baseline, floor), np.maximum(baseline, floor)


def _design(terms: Floats, level: Floats, room: Floats) -> Floats:
    # The second column lets the rate itself rise or fall with the baseline.
    tilt = 10 * (level / (1 + level) - 0.2)
    return np.column_stack([level, room * tilt, room[:, None] * terms])
