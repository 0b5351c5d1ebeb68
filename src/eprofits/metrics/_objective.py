"""A metric bound to labels and costs: all that a model needs to know of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from eprofits._inputs import Bools, Floats, InputError, Values, as_numbers, as_probabilities
from eprofits.costs._costs import Costs
from eprofits.metrics._smooth import Smooth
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

    @property
    def _probabilities(self) -> bool:
        return any(part.strategy.probabilities for part in self._parts)

    @cached_property
    def _counted_gain(self) -> Floats:
        """The gain as the strategies count it: MaxProfit averages the costs first."""
        return self._weighted(
            sum(
                weight * strategy._gain(costs, self._y, self._weights)
                for weight, strategy, costs in self._parts
            )
        )

    def _relative_loss(self, margin: Floats) -> float:
        """The loss of margins, in units that do not depend on the currency."""
        loss = self.loss(scipy.special.expit(margin) if self._probabilities else margin)
        return loss / self.scale if self._parts[0].strategy._in_money else loss

    def _weighted(self, values: Any) -> Floats:
        weights = self._weights
        return np.asarray(values if weights is None else values * weights / weights.mean())


class SmoothObjective(Objective):
    """An objective that gradient models can train on."""

    def derivatives(self, margin: ArrayLike) -> tuple[Floats, Floats]:
        """Return each row's gradient and positive curvature in its margin, in money."""
        return self._slopes(as_numbers("margin", margin, len(self._y)))[1:]

    @cached_property
    def _row_gains(self) -> list[Floats | None]:
        """For each part, the gains that its loss is a function of, or None for a user's own."""
        return [
            self._weighted(weight * strategy._gain(costs, self._y, self._weights))
            if getattr(type(strategy), "derivatives", None) is Smooth.derivatives
            else None
            for weight, strategy, costs in self._parts
        ]

    def _slopes(self, margin: Floats, alpha: float | None = None) -> tuple[float, Floats, Floats]:
        """Return the mean smooth loss with its derivatives. ``alpha`` replaces MaxProfit's."""
        found = []
        for (weight, own, costs), gain in zip(self._parts, self._row_gains, strict=True):
            strategy: Any = own
            if alpha is not None:
                if not hasattr(strategy, "alpha"):
                    raise InputError(f"`alpha_schedule=` is for MaxProfit, not {strategy.name}.")
                strategy = replace(strategy, alpha=alpha)
            if gain is not None:
                losses, *slopes = strategy._slopes(gain, margin)
                found.append((losses.mean(), *slopes))
                continue
            sample = Sample(self._y, margin, self._weights)
            slopes = [self._weighted(weight * each) for each in strategy.derivatives(costs, sample)]
            if strategy.probabilities:
                sample = replace(sample, scores=scipy.special.expit(margin))
            found.append((weight * strategy._loss(costs, sample), *slopes))
        loss, gradient, curvature = (sum(each[1:], each[0]) for each in zip(*found, strict=True))
        return float(loss), gradient, curvature
