"""Each offer's effect on the R loss (Nie and Wager 2021), kept as far as evidence supports it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from eprofits._inputs import Floats
from eprofits.models.response._experiment import Experiment


@dataclass(frozen=True)
class Effects:
    rates: list[float]
    variation: float

    @classmethod
    def of(cls, data: Experiment, terms: Floats, outcomes: Floats) -> Self:
        arms = outcomes.shape[1]
        mean = (outcomes * data.chances).sum(axis=1)
        weight = 1 / (mean * (1 - mean) + 0.02) if data.binary else np.ones(len(mean))
        surprise = (np.eye(arms)[data.arm] - data.chances)[:, 1:]
        design = surprise * _scale(data.binary, outcomes[:, 0])[:, None]
        pull = np.linalg.pinv(design.T * weight @ design) @ design.T * weight
        rates = pull @ (data.y - mean)
        z = np.abs(rates) / [data.error(each * (data.y - mean)) + 1e-12 for each in pull]
        return cls((rates * np.clip(z + ndtri(0.02 / (arms - 1)), 0, 1)).tolist(), 0.0)

    def average(self, binary: bool, baseline: Floats) -> Floats:
        return np.outer(_scale(binary, baseline), self.rates)


def _scale(binary: bool, baseline: Floats) -> Floats:
    return baseline if binary else np.ones(len(baseline))
