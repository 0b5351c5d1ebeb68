"""A metric bound to labels and costs: all that a model needs to know of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from eprofits._inputs import Bools, Floats, InputError, Values, as_numbers, as_probabilities
from eprofits.costs._costs import Costs
from eprofits.metrics._strategy import Sample, Strategy


class Part(NamedTuple):
    """A metric is one part of weight 1, and a mixture is several."""

    weight: float
    strategy: Strategy
    costs: Costs


def sample_of(parts: list[Part], y: Bools, scores: Any, weights: Floats | None) -> Sample:
    read = as_probabilities if any(part.strategy.probabilities for part in parts) else as_numbers
    return Sample(y, read("y_score", scores, len(y)), weights)


def rate_of(parts: list[Part], sample: Sample) -> float:
    return sum(weight * strategy.optimal_rate(costs, sample) for weight, strategy, costs in parts)


def threshold_of(parts: list[Part], sample: Sample) -> Values:
    if len(parts) == 1:
        return parts[0].strategy.optimal_threshold(parts[0].costs, sample)
    return sample._threshold_at(rate_of(parts, sample))


@dataclass(frozen=True, repr=False)
class Objective:
    """What ``metric.bind(y, **parameters)`` returns. It is immutable."""

    _parts: list[Part]
    _y: Bools
    _weights: Floats | None

    @cached_property
    def gain(self) -> Floats:
        """What targeting each row is worth, times its weight (whose mean is 1)."""
        gain = self._weighted(sum(part.weight * part.costs.gain(self._y) for part in self._parts))
        gain.flags.writeable = False
        return gain

    @cached_property
    def scale(self) -> float:
        """The mean size of the gain. Dividing by it makes a model independent of the currency."""
        return float(np.abs(self.gain).mean())

    def loss(self, scores: ArrayLike) -> float:
        """Return the metric, signed so that lower is better. LogCost gives its bounded form."""
        sample = sample_of(self._parts, self._y, scores, self._weights)
        return sum(
            weight * strategy._loss(costs, sample) for weight, strategy, costs in self._parts
        )

    def cutoff(self, scores: ArrayLike) -> Values:
        """Return the metric's optimal threshold or, if it has none, the cut that gains the most."""
        sample = sample_of(self._parts, self._y, scores, self._weights)
        strategies = [type(part.strategy) for part in self._parts]
        if any(each.optimal_rate is Strategy.optimal_rate for each in strategies):
            sample = replace(sample, weights=None)  # the gain has them already
            return float(sample._ranking.thresholds[sample._best_cut(self.gain)])
        return threshold_of(self._parts, sample)

    def take(self, rows: ArrayLike) -> Self:
        """Return the objective on some rows, given as positions or as a mask."""
        index = np.asarray(rows, dtype=None if np.size(rows) else np.intp)
        weights = None if self._weights is None else self._weights[index]
        if not len(y := self._y[index]) or (weights is not None and not weights.any()):
            raise InputError("take() needs at least one row, of positive weight.")
        parts = [part._replace(costs=part.costs._take(index)) for part in self._parts]
        return replace(self, _parts=parts, _y=y, _weights=weights)

    def _weighted(self, values: Any) -> Floats:
        weights = self._weights
        return np.asarray(values if weights is None else values * weights / weights.mean())


class SmoothObjective(Objective):
    """An objective that gradient models can train on."""

    def derivatives(self, margin: ArrayLike) -> tuple[Floats, Floats]:
        """Return each row's gradient and positive curvature in its margin, in money."""
        sample = Sample(self._y, as_numbers("margin", margin, len(self._y)), self._weights)
        gradient, curvature = np.zeros((2, len(self._y)))
        for weight, strategy, costs in self._parts:
            first, second = strategy.derivatives(costs, sample)  # type: ignore[attr-defined]
            gradient += weight * first
            curvature += weight * second
        return self._weighted(gradient), self._weighted(curvature)
