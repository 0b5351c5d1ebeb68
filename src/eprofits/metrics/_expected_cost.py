"""Strategies of expected cost, which take scores as probabilities."""

from dataclasses import dataclass

import numpy as np

from eprofits._arrays import Bools, Floats, Values
from eprofits._docstrings import documented
from eprofits._validation import as_probabilities, one_of
from eprofits.costs._costs import Costs, break_even, class_gains
from eprofits.diagnostics import InputError
from eprofits.metrics._sample import Sample, mean_cost
from eprofits.metrics._smooth_losses import Slopes, SmoothStrategy, logistic_loss
from eprofits.metrics._strategy import Direction

BASELINES = ("zero_one", "zero", "one", "prior")
_EPSILON = 2.0**-52


def worth_targeting(costs: Costs, probability: Floats, *, inclusive: bool) -> Bools:
    """Where targeting is cheaper in expectation. ``inclusive`` takes a score on the threshold."""
    positive, negative = class_gains(costs)
    threshold = break_even(positive, negative)
    above = probability >= threshold if inclusive else probability > threshold
    expected_gain = probability * positive + (1 - probability) * negative
    return np.where(negative > 0, expected_gain > 0, above)


class _ProbabilityStrategy(SmoothStrategy):
    probabilities = True
    weighted = True

    def optimal_rate(self, costs: Costs, sample: Sample) -> float:
        targeted = worth_targeting(costs, sample.scores, inclusive=True)
        return sample.mean(targeted.astype(np.float64))

    def optimal_threshold(self, costs: Costs, sample: Sample) -> Values:
        positive, negative = class_gains(costs)
        threshold = break_even(positive, negative)
        if np.isnan(threshold).any():
            raise InputError(
                "With these costs, targeting pays for low scores and not for high ones, so no "
                "threshold describes it.",
                code="reversed-costs",
                hint="Check for swapped costs or labels.",
            )
        return threshold if threshold.ndim else float(threshold)


@dataclass(frozen=True)
class Cost(_ProbabilityStrategy):
    """The expected cost per customer. Lower is better.

    The scores must be probabilities. Each is read as the chance that the customer is targeted, so
    decisions of 0 and 1 give their actual cost.

    Examples
    --------
    >>> from eprofits.metrics import Cost, CostMatrix, Metric
    >>> matrix = CostMatrix().add_fn_cost(100).add_fp_cost(10)
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(Metric(matrix, Cost())(churned, scores), 2)
    19.5
    """

    direction = Direction.MINIMIZE

    def score(self, costs: Costs, sample: Sample) -> float:
        return -self.direction.value * mean_cost(sample, costs, acting=sample.scores)


class Profit(Cost):
    """The expected profit per customer: :class:`Cost` with the opposite sign. Higher is better.

    Examples
    --------
    >>> from eprofits.metrics import CostMatrix, Metric, Profit
    >>> matrix = CostMatrix().add_tp_benefit(50).add_fp_cost(10)
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(Metric(matrix, Profit())(churned, scores), 2)
    14.25
    """

    direction = Direction.MAXIMIZE


@documented()
@dataclass(frozen=True)
class LogCost(_ProbabilityStrategy):
    """The cost per customer, with each outcome weighted by the log of its probability.

    The scores must be probabilities. Lower is better.

    Parameters
    ----------
    bounded
        If true, the result is a weighted cross-entropy, which is never negative. A customer's label
        is then whether targeting them pays, and their weight is the money that the decision gains
        or loses. Models always train on this form.

    Examples
    --------
    >>> from eprofits.metrics import CostMatrix, LogCost, Metric
    >>> matrix = CostMatrix().add_fn_cost(100).add_fp_cost(10)
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(Metric(matrix, LogCost(bounded=True))(churned, scores), 2)
    28.81
    """

    bounded: bool = False

    direction = Direction.MINIMIZE

    def score(self, costs: Costs, sample: Sample) -> float:
        if self.bounded:
            return self._loss(costs, sample)
        log_acting, log_leaving = _log_probabilities(sample.scores)
        return mean_cost(sample, costs, acting=log_acting, leaving=log_leaving)

    def _loss(self, costs: Costs, sample: Sample) -> float:
        gain = costs.gain(sample.y)
        log_acting, log_leaving = _log_probabilities(sample.scores)
        return sample.mean(-np.abs(gain) * np.where(gain > 0, log_acting, log_leaving))

    def _slopes(self, gain: Floats, margin: Floats) -> Slopes:
        return logistic_loss(gain, margin)


def _log_probabilities(scores: Floats) -> tuple[Floats, Floats]:
    clipped = scores.clip(_EPSILON, 1 - _EPSILON)
    return np.log(clipped), np.log1p(-clipped)


@dataclass(frozen=True)
class Savings(_ProbabilityStrategy):
    """The share of a baseline policy's cost that the model saves. Higher is better.

    It is ``(baseline cost - cost) / abs(baseline cost)``, so 0 means no better than the baseline.
    The scores must be probabilities.

    Choose the policy with ``baseline=`` when you call the metric. ``"zero"`` targets nobody,
    ``"one"`` targets everyone, and ``"zero_one"``, the default, is the cheaper of those two.
    ``"prior"`` gives every customer the overall churn rate as their probability. An array is read
    as another model's probabilities.

    Examples
    --------
    >>> from eprofits.metrics import CostMatrix, Metric, Savings
    >>> matrix = CostMatrix().add_fn_cost(100).add_fp_cost(10)
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(Metric(matrix, Savings())(churned, scores, baseline="zero"), 2)
    0.61
    """

    options = ("baseline",)
    _in_money = False

    def score(self, costs: Costs, sample: Sample) -> float:
        baseline = costs.options.get("baseline", "zero_one")
        if isinstance(baseline, str):
            name = one_of("baseline", baseline, BASELINES)
            baseline_cost = _policy_cost(sample, costs, name)
        else:
            name = "given"
            probabilities = as_probabilities("baseline", baseline, len(sample.y))
            baseline_cost = mean_cost(sample, costs, acting=probabilities)
        cost = mean_cost(sample, costs, acting=sample.scores)
        # Costs and benefits that cancel leave rounding error, not an exact zero.
        cells = (costs.tp, costs.fp, costs.fn, costs.tn)
        rounding = 1e-13 * sum(sample.mean(np.abs(cell)) for cell in cells)
        if abs(baseline_cost) <= rounding:
            raise InputError(
                f"The {name!r} baseline costs nothing, so savings cannot be expressed as a share "
                "of its cost.",
                code="free-baseline",
                hint="Choose another `baseline=`, or use the strategy Cost.",
            )
        return (baseline_cost - cost) / abs(baseline_cost)


def _policy_cost(sample: Sample, costs: Costs, baseline: str) -> float:
    """The cost per customer of one of the ``BASELINES``."""
    if baseline == "zero":
        return mean_cost(sample, costs, acting=0.0)
    if baseline == "one":
        return mean_cost(sample, costs, acting=1.0)
    if baseline == "prior":
        churn_rate = sample.mean(sample.y.astype(np.float64))
        return mean_cost(sample, costs, acting=churn_rate)
    return min(mean_cost(sample, costs, acting=0.0), mean_cost(sample, costs, acting=1.0))
