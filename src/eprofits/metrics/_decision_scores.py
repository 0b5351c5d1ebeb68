"""Metrics of hard decisions and of rankings, as plain functions."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eprofits._arrays import Floats
from eprofits._docstrings import documented
from eprofits._validation import (
    as_labels,
    as_numbers,
    as_probabilities,
    as_weights,
    both_classes,
    number,
    same_rows,
)
from eprofits.costs._costs import Costs
from eprofits.diagnostics import InputError
from eprofits.metrics._expected_cost import worth_targeting
from eprofits.metrics._named import expected_cost_loss, expected_savings_score
from eprofits.metrics._parameter_docs import FOUR_COST_TERMS, METRIC_TERMS
from eprofits.metrics._ranking import lift
from eprofits.metrics._sample import Sample, mean_cost, ranking_of, threshold_at_rate, total_weight
from eprofits.metrics._standard_matrices import FOUR_COSTS

_RANKING_TERMS = """
y_score
    The model's score for each customer, on any scale where higher means more likely to churn.
"""


def _decisions(costs: Costs, scores: Floats) -> Floats:
    """Keep decisions as they are, and turn probabilities into the cheaper action."""
    if ((scores == 0) | (scores == 1)).all():
        return scores
    return worth_targeting(costs, scores, inclusive=False).astype(np.float64)


@documented(METRIC_TERMS, FOUR_COST_TERMS, keywords=FOUR_COSTS._defaults)
def cost_loss(
    y_true: ArrayLike, y_pred: ArrayLike, *, normalize: bool = False, **parameters: Any
) -> float:
    """Return the total cost of a model's decisions. Lower is better.

    Parameters
    ----------
    normalize
        If true, return the cost per customer instead of the total.

    Examples
    --------
    >>> from eprofits.metrics import cost_loss
    >>> churned, targeted = [1, 0, 1, 0], [1, 1, 0, 0]
    >>> cost_loss(churned, targeted, fp_cost=10, fn_cost=200)
    210.0
    """
    parts, sample = expected_cost_loss._read(y_true, y_pred, parameters)
    costs = parts[0].costs
    cost = mean_cost(sample, costs, acting=_decisions(costs, sample.scores))
    return float(cost if normalize else cost * total_weight(sample))


@documented(METRIC_TERMS, FOUR_COST_TERMS, keywords=FOUR_COSTS._defaults)
def savings_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, baseline: Any = "zero_one", **parameters: Any
) -> float:
    """Return the share of a baseline policy's cost that a model's decisions save.

    A result of 0 means no better than the baseline, and a negative one means worse.

    Parameters
    ----------
    baseline
        The policy to compare with: ``"zero"`` targets nobody, ``"one"`` targets everyone, and
        ``"zero_one"`` is the cheaper of those two. An array is read as another model's predictions,
        in the same way as ``y_pred``.

    Examples
    --------
    >>> from eprofits.metrics import savings_score
    >>> churned, targeted = [1, 0, 1, 0], [1, 1, 1, 0]
    >>> savings_score(churned, targeted, fp_cost=10, fn_cost=200)
    0.5
    """
    parameters["baseline"] = baseline
    parts, sample = expected_savings_score._read(y_true, y_pred, parameters)
    costs = parts[0].costs
    if not isinstance(baseline, str):
        predictions = as_probabilities("baseline", baseline, len(sample.y))
        costs = replace(costs, options={"baseline": _decisions(costs, predictions)})
    elif baseline == "prior":
        raise InputError(
            "`baseline=` is 'prior', which gives probabilities and makes no decisions, but "
            "savings_score compares decisions.",
            code="baseline-without-decisions",
            hint="Choose another baseline, or use expected_savings_score.",
        )
    decided = replace(sample, scores=_decisions(costs, sample.scores))
    return parts[0].strategy.score(costs, decided)


def _read_sample(y_true: Any, y_score: Any, pos_label: object, weights: Any = None) -> Sample:
    same_rows({"y_true": y_true, "y_score": y_score, "sample_weight": weights})
    y = as_labels(y_true, pos_label)
    return Sample(y, as_numbers("y_score", y_score, len(y)), as_weights(weights, len(y)))


@documented(METRIC_TERMS, _RANKING_TERMS)
def lift_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    fraction: float = 0.1,
    check_input: bool = True,
    pos_label: object = None,
) -> float:
    """Return the churn rate among the highest-scored customers, divided by the overall rate.

    A lift of 2 means that they churn twice as often as customers in general. Customers with the
    same score each count at the churn rate of their group, so their order does not matter.

    Parameters
    ----------
    fraction
        The share of customers to count as the highest-scored, above 0 and up to 1.
    check_input
        This has no effect, because the input is always checked.

    Examples
    --------
    >>> from eprofits.metrics import lift_score
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> lift_score(churned, scores, fraction=0.25)
    2.0
    """
    sample = _read_sample(y_true, y_score, pos_label)
    both_classes(sample.y)
    if number("fraction", fraction, 0, 1) == 0:
        raise InputError(
            "`fraction=` must be above 0, or there are no customers to measure.",
            code="out-of-range",
            hint="For the top tenth, pass 0.1.",
        )
    top_rows = max(1, round(len(sample.y) * fraction))
    return float(lift(sample.y, ranking_of(sample), top_rows))


@documented(METRIC_TERMS, _RANKING_TERMS)
def classification_threshold(
    y_true: ArrayLike,
    y_score: ArrayLike,
    customer_threshold: float,
    *,
    pos_label: object = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the score threshold that comes closest to targeting a given share of customers.

    Target the customers whose score is at or above it. It is ``inf`` if that should be nobody.

    Parameters
    ----------
    customer_threshold
        The share of customers to target, from 0 to 1.

    Examples
    --------
    >>> from eprofits.metrics import classification_threshold
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> classification_threshold(churned, scores, 0.5)
    0.7
    """
    share = number("customer_threshold", customer_threshold, 0, 1)
    sample = _read_sample(y_true, y_score, pos_label, sample_weight)
    return threshold_at_rate(sample, share)
