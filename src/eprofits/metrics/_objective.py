"""A metric bound to labels and costs: all that a model needs to know of it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from eprofits._inputs import Bools, Floats, InputError, Values, as_numbers, as_probabilities
from eprofits.costs._costs import Costs
from eprofits.metrics._smooth import Slopes, Smooth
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
    """What ``metric.bind(y, **parameters)`` returns. It is immutable.

    It holds the labels ``y`` as booleans, and the ``weights`` or None.
    """

    _parts: list[Part]
    y: Bools
    weights: Floats | None

    def __post_init__(self) -> None:
        for each in (self.y, self.weights):
            if each is not None:
                each.flags.writeable = False

    @property
    def strategies(self) -> tuple[Strategy, ...]:
        """The metric's strategy, or those of a mixture's components."""
        return tuple(part.strategy for part in self._parts)

    @property
    def probabilities(self) -> bool:
        """Whether scores must be probabilities. Otherwise a ranking will do."""
        return any(each.probabilities for each in self.strategies)

    @cached_property
    def gain(self) -> Floats:
        """What targeting each row is worth, times its weight (whose mean is 1)."""
        return self._total(weight * costs.gain(self.y) for weight, _, costs in self._parts)

    @cached_property
    def counted_gain(self) -> Floats:
        """The gain as the strategies count it: MaxProfit averages the costs first."""
        return self._total(map(self._counted, self._parts))

    @cached_property
    def scale(self) -> float:
        """The mean size of the gain. Dividing by it makes a model independent of the currency."""
        return float(np.abs(self.gain).mean())

    def loss(self, scores: ArrayLike) -> float:
        """Return the metric, signed so that lower is better. LogCost gives its bounded form."""
        sample = sample_of(self._parts, self.y, scores, self.weights)
        return sum(
            weight * strategy._loss(costs, sample) for weight, strategy, costs in self._parts
        )

    def relative_loss(self, margin: ArrayLike) -> float:
        """Return the loss of raw scores (log-odds, for probabilities), whatever the currency."""
        loss = self.loss(scipy.special.expit(margin) if self.probabilities else margin)
        return loss / self.scale if self.strategies[0]._in_money else loss

    def cutoff(self, scores: ArrayLike) -> Values:
        """Return the metric's optimal threshold or, if it has none, the cut that gains the most."""
        sample = sample_of(self._parts, self.y, scores, self.weights)
        if any(type(each).optimal_rate is Strategy.optimal_rate for each in self.strategies):
            sample = replace(sample, weights=None)  # the gain has them already
            return float(sample._ranking.thresholds[sample._best_cut(self.gain)])
        return threshold_of(self._parts, sample)

    def take(self, rows: ArrayLike) -> Self:
        """Return the objective on some rows, given as positions or as a mask."""
        index = np.asarray(rows, dtype=None if np.size(rows) else np.intp)
        weights = None if self.weights is None else self.weights[index]
        if not len(y := self.y[index]) or (weights is not None and not weights.any()):
            raise InputError("take() needs at least one row, of positive weight.")
        parts = [part._replace(costs=part.costs._take(index)) for part in self._parts]
        return replace(self, _parts=parts, y=y, weights=weights)

    def _counted(self, part: Part) -> Floats:
        return part.weight * part.strategy._counted(part.costs, self.weights).gain(self.y)

    def _total(self, gains: Iterable[Floats]) -> Floats:
        total = self._weighted(sum(gains))
        total.flags.writeable = False
        return total

    def _weighted(self, values: Any) -> Floats:
        weights = self.weights
        return np.asarray(values if weights is None else values * weights / weights.mean())


class SmoothObjective(Objective):
    """What ``bind`` returns if every strategy has derivatives, for gradient models."""

    def derivatives(self, margin: ArrayLike) -> tuple[Floats, Floats]:
        """Return each row's gradient and positive curvature in its margin, in money."""
        return self.smooth_loss(margin)[1:]

    @property
    def row_loss(self) -> Callable[[Floats, Floats], Slopes] | None:
        """A function from any rows' counted gains and margins to their losses and derivatives.

        It is None for a mixture of several parts, and for derivatives of your own.
        """
        strategy: Any = self.strategies[0]
        return None if len(self._parts) > 1 or self._row_gains[0] is None else strategy._slopes

    @cached_property
    def _row_gains(self) -> list[Floats | None]:
        """For each part, the gains that its loss is a function of, or None for a user's own."""
        return [
            self._weighted(self._counted(part))
            if getattr(type(part.strategy), "derivatives", None) is Smooth.derivatives
            else None
            for part in self._parts
        ]

    def smooth_loss(
        self, margin: ArrayLike, alpha: float | None = None
    ) -> tuple[float, Floats, Floats]:
        """Return the mean smooth loss and its derivatives. ``alpha`` replaces MaxProfit's."""
        margin = as_numbers("margin", margin, len(self.y))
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
            sample = Sample(self.y, margin, self.weights)
            slopes = [self._weighted(weight * each) for each in strategy.derivatives(costs, sample)]
            if strategy.probabilities:
                sample = replace(sample, scores=scipy.special.expit(margin))
            found.append((weight * strategy._loss(costs, sample), *slopes))
        loss, gradient, curvature = (sum(each[1:], each[0]) for each in zip(*found, strict=True))
        return float(loss), gradient, curvature
