"""A metric bound to labels and costs: all that a model needs to know of it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, cast

import numpy as np
import scipy
from numpy.typing import ArrayLike

from eprofits._arrays import Bools, Floats, Indices, Values
from eprofits._docstrings import documented
from eprofits._text import counted
from eprofits._validation import as_numbers, as_probabilities
from eprofits.costs._costs import Costs, take_rows
from eprofits.diagnostics import InputError
from eprofits.metrics._empirical_profit import EmpiricalMaxProfit, EmpiricalMinCost
from eprofits.metrics._ranking import best_total
from eprofits.metrics._sample import Sample, best_cut, mean_cost, ranking_of, threshold_at_rate
from eprofits.metrics._smooth_losses import Slopes, SmoothStrategy
from eprofits.metrics._strategy import Strategy


class MetricPart(NamedTuple):
    """One term of a weighted sum. A metric is one part of weight 1, and a mixture is several."""

    weight: float
    strategy: Strategy
    costs: Costs


def read_sample(parts: list[MetricPart], y: Bools, scores: Any, weights: Floats | None) -> Sample:
    """Validate the scores as these parts need them."""
    if any(part.strategy.probabilities for part in parts):
        return Sample(y, as_probabilities("y_score", scores, len(y)), weights)
    return Sample(y, as_numbers("y_score", scores, len(y)), weights)


def best_rate(parts: list[MetricPart], sample: Sample) -> float:
    return sum(weight * strategy.optimal_rate(costs, sample) for weight, strategy, costs in parts)


def best_threshold(parts: list[MetricPart], sample: Sample) -> Values:
    if len(parts) == 1:
        return parts[0].strategy.optimal_threshold(parts[0].costs, sample)
    return threshold_at_rate(sample, best_rate(parts, sample))


def _has_best_cutoff(strategy: Strategy) -> bool:
    return type(strategy).optimal_rate is not Strategy.optimal_rate


_TERMS = """
scores
    The model's score for each row. They must be probabilities if ``probabilities`` is true.
margin
    The model's raw score for each row, on the scale of log-odds.
"""


@dataclass(frozen=True, repr=False)
class Objective:
    """A metric with its labels and costs fixed, which is what a model trains on.

    Get one from :meth:`Metric.bind`. You need it only to write a model of your own. It cannot be
    changed.

    Attributes
    ----------
    y
        The labels, as a boolean array that is True for the positive class.
    weights
        How many customers each row stands for, or None if each is one.

    Examples
    --------
    >>> from eprofits.metrics import empb_score
    >>> objective = empb_score.bind([1, 0], clv=[1000, 400])
    >>> objective.gain.round().tolist()  # of targeting the churner, and the customer who stays
    [270.0, -35.0]
    >>> round(objective.loss([0.9, 0.1]))
    -135
    """

    _parts: list[MetricPart]
    y: Bools
    weights: Floats | None

    def __post_init__(self) -> None:
        self.y.flags.writeable = False
        if self.weights is not None:
            self.weights.flags.writeable = False

    @property
    def strategies(self) -> tuple[Strategy, ...]:
        """The metric's strategy, or those of a mixture's components."""
        return tuple(part.strategy for part in self._parts)

    @property
    def probabilities(self) -> bool:
        """Whether scores must be probabilities. Otherwise a ranking will do."""
        return any(strategy.probabilities for strategy in self.strategies)

    @cached_property
    def gain(self) -> Floats:
        """The money gained by targeting each row, times its weight relative to the mean weight."""
        return self._sum_gains(weight * costs.gain(self.y) for weight, _, costs in self._parts)

    @cached_property
    def counted_gain(self) -> Floats:
        """The gain as the strategy sees it. MaxProfit first averages costs over the customers."""
        return self._sum_gains(map(self._counted_gain_of, self._parts))

    @cached_property
    def scale(self) -> float:
        """The mean absolute gain. Dividing by it makes a model independent of the currency."""
        return float(np.abs(self.gain).mean())

    @documented(_TERMS)
    def loss(self, scores: ArrayLike) -> float:
        """Return the metric's value, with its sign chosen so that lower is better.

        :class:`LogCost` gives its bounded form here.
        """
        sample = read_sample(self._parts, self.y, scores, self.weights)
        return sum(
            weight * strategy._loss(costs, sample) for weight, strategy, costs in self._parts
        )

    @documented(_TERMS)
    def relative_loss(self, margin: ArrayLike) -> float:
        """Return the loss of raw scores, in a form that does not depend on the currency.

        A loss that is an amount of money is divided by :attr:`scale`.
        """
        if self._needs_only_best_total:
            scores = as_numbers("y_score", margin, len(self.y))
            return self._relative_loss_of_gain(best_total(scores, self.gain, self._pays))
        loss = self.loss(scipy.special.expit(margin) if self.probabilities else margin)
        return loss / self.scale if self.strategies[0]._in_money else loss

    @documented(_TERMS)
    def cutoff(self, scores: ArrayLike) -> Values:
        """Return the lowest score at which a row should be targeted.

        This is the metric's best threshold or, if it has none, the one with the highest total gain.
        """
        sample = read_sample(self._parts, self.y, scores, self.weights)
        if not all(map(_has_best_cutoff, self.strategies)):
            sample = replace(sample, weights=None)  # the gain has them already
            return float(ranking_of(sample).thresholds[best_cut(sample, self.gain)])
        return best_threshold(self._parts, sample)

    @documented()
    def take(self, rows: ArrayLike) -> Self:
        """Return the same objective for some of the rows, such as a batch or a bootstrap sample.

        Parameters
        ----------
        rows
            The positions of the rows, or a boolean mask.
        """
        # An empty list would become floats, which cannot index.
        index = np.asarray(rows, dtype=None if np.size(rows) else np.intp)
        weights = None if self.weights is None else self.weights[index]
        y = self.y[index]
        if not len(y) or (weights is not None and not weights.any()):
            raise InputError(
                "take() needs at least one row whose weight is above zero, but `rows=` selects "
                "none.",
                code="no-rows",
                hint="Select more rows.",
            )
        parts = [part._replace(costs=take_rows(part.costs, index)) for part in self._parts]
        return replace(self, _parts=parts, y=y, weights=weights)

    def __repr__(self) -> str:
        names = ", ".join(type(strategy).__name__ for strategy in self.strategies)
        return f"<{type(self).__name__}: {names} on {counted(len(self.y), 'row')}>"

    @cached_property
    def _needs_only_best_total(self) -> bool:
        """Whether the loss needs only the best cut's total gain, and so no full ranking."""
        if len(self._parts) != 1:
            return False
        return type(self._parts[0].strategy) in (EmpiricalMaxProfit, EmpiricalMinCost)

    @cached_property
    def _pays(self) -> Bools:
        return self.gain > 0

    @cached_property
    def _idle_cost(self) -> float:
        """The cost per row of targeting nobody."""
        part = self._parts[0]
        sample = Sample(self.y, scores=self.gain, weights=self.weights)  # the scores are not read
        return part.weight * mean_cost(sample, part.costs, acting=0.0)

    def _relative_loss_of_gain(self, total_gain: float) -> float:
        return (self._idle_cost - total_gain / len(self.y)) / self.scale

    def relative_loss_of_groups(
        self, margin: Floats, gain: Floats, groups: Iterable[Indices]
    ) -> float:
        """Return :meth:`relative_loss` where whole groups share a margin, as a tree's leaves do.

        Parameters
        ----------
        margin
            Each group's margin.
        gain
            Each group's total of the rows' gains. For many metrics, that is all that is needed.
        groups
            Each group's rows. They are read only if the totals are not enough.
        """
        if self._needs_only_best_total:
            return self._relative_loss_of_gain(best_total(margin, gain, gain > 0))
        by_row = np.empty(len(self.y))
        for rows, group_margin in zip(groups, margin, strict=True):
            by_row[rows] = group_margin
        return self.relative_loss(by_row)

    def _counted_gain_of(self, part: MetricPart) -> Floats:
        costs = part.strategy._effective_costs(part.costs, self.weights)
        return part.weight * costs.gain(self.y)

    def _sum_gains(self, gains: Iterable[Floats]) -> Floats:
        total = self._weighted(sum(gains))
        total.flags.writeable = False
        return total

    def _weighted(self, values: Any) -> Floats:
        if self.weights is None:
            return np.asarray(values)
        return np.asarray(values * self.weights / self.weights.mean())


class SmoothObjective(Objective):
    """An :class:`Objective` that also has derivatives, for models that follow a gradient.

    :meth:`Metric.bind` returns one if the metric's strategy defines ``derivatives``.

    Examples
    --------
    >>> from eprofits.metrics import expected_cost_loss
    >>> objective = expected_cost_loss.bind([1, 0], fn_cost=100, fp_cost=20)
    >>> gradient, curvature = objective.derivatives([0.0, 0.0])
    >>> gradient.tolist()  # the cost falls as the churner's score rises
    [-25.0, 5.0]
    """

    @documented(_TERMS)
    def derivatives(self, margin: ArrayLike) -> tuple[Floats, Floats]:
        """Return each row's gradient of the loss and a positive second derivative, in money."""
        _, gradient, curvature = self.smooth_loss(margin)
        return gradient, curvature

    @property
    def row_loss(self) -> Callable[[Floats, Floats], Slopes] | None:
        """The loss as a function of two arrays: some rows' ``counted_gain`` and their margins.

        The function returns each row's loss, gradient and second derivative. This is None for a
        mixture of several metrics, and for a strategy whose derivatives you wrote yourself.
        """
        if len(self._parts) > 1 or self._row_gains[0] is None:
            return None
        return cast(SmoothStrategy, self.strategies[0])._slopes

    @cached_property
    def _row_gains(self) -> list[Floats | None]:
        """For each part, the gains that its loss is a function of, or None for a user's own."""
        gains: list[Floats | None] = []
        for part in self._parts:
            derivatives = getattr(type(part.strategy), "derivatives", None)
            if derivatives is SmoothStrategy.derivatives:
                gains.append(self._weighted(self._counted_gain_of(part)))
            else:
                gains.append(None)
        return gains

    @documented(_TERMS)
    def smooth_loss(
        self, margin: ArrayLike, alpha: float | None = None
    ) -> tuple[float, Floats, Floats]:
        """Return the mean smoothed loss, with each row's gradient and second derivative.

        Parameters
        ----------
        alpha
            The steepness of the smoothed cut-off, in place of :class:`MaxProfit`'s own ``alpha``.
        """
        margin = as_numbers("margin", margin, len(self.y))
        terms = []
        for part, gain in zip(self._parts, self._row_gains, strict=True):
            if alpha is not None:
                part = part._replace(strategy=_with_steepness(part.strategy, alpha))
            terms.append(self._smooth_loss_of(part, gain, margin))
        loss, gradient, curvature = terms[0]
        for part_loss, part_gradient, part_curvature in terms[1:]:
            loss = loss + part_loss
            gradient = gradient + part_gradient
            curvature = curvature + part_curvature
        return float(loss), gradient, curvature

    def _smooth_loss_of(
        self, part: MetricPart, gain: Floats | None, margin: Floats
    ) -> tuple[float, Floats, Floats]:
        """One part's term of :meth:`smooth_loss`. ``gain`` is None for a user's own strategy."""
        strategy: Any = part.strategy
        if gain is not None:
            losses, gradient, curvature = strategy._slopes(gain, margin)
            return losses.mean(), gradient, curvature
        sample = Sample(self.y, margin, self.weights)
        gradient, curvature = strategy.derivatives(part.costs, sample)
        gradient = self._weighted(part.weight * gradient)
        curvature = self._weighted(part.weight * curvature)
        if strategy.probabilities:
            sample = replace(sample, scores=scipy.special.expit(margin))
        return part.weight * strategy._loss(part.costs, sample), gradient, curvature


def _with_steepness(strategy: Any, alpha: float) -> Any:
    if not hasattr(strategy, "alpha"):
        raise InputError(
            "`alpha_schedule=` is for MaxProfit, whose smoothed cut-off it steepens, but the loss "
            f"has the strategy {strategy.name!r}.",
            code="no-smoothed-cutoff",
            hint="Leave it unset, or train on MaxProfit.",
        )
    return replace(strategy, alpha=alpha)
