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
from eprofits.metrics._expected import pays
from eprofits.metrics._glossary import FOUR_COST_TERMS, METRIC_TERMS
from eprofits.metrics._named import FOUR_COSTS, expected_cost_loss, expected_savings_score
from eprofits.metrics._ranking import lift
from eprofits.metrics._strategy import Sample

_RANKING = """
y_score
    The model's score for each customer, on any scale where higher means more likely to churn.
"""


def _decisions(costs: Costs, scores: Floats) -> Floats:
    if ((scores == 0) | (scores == 1)).all():
        return scores
    return pays(costs, scores, np.greater).astype(np.float64)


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
    ((_, _, costs),), sample = expected_cost_loss._read(y_true, y_pred, parameters)
    cost = sample._cost(costs, _decisions(costs, sample.scores))
    rows = len(sample.y) if sample.weights is None else sample.weights.sum()
    return float(cost if normalize else cost * rows)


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
    ((_, savings, costs),), sample = expected_savings_score._read(y_true, y_pred, parameters)
    if not isinstance(baseline, str):
        rival = _decisions(costs, as_probabilities("baseline", baseline, len(sample.y)))
        costs = replace(costs, options={"baseline": rival})
    elif baseline == "prior":
        raise InputError(
            "`baseline=` is 'prior', which gives probabilities and makes no decisions, but "
            "savings_score compares decisions. Choose another baseline, or use "
            "expected_savings_score."
        )
    return savings.score(costs, replace(sample, scores=_decisions(costs, sample.scores)))


def _sample(y_true: Any, y_score: Any, pos_label: object, weights: Any = None) -> Sample:
    same_rows({"y_true": y_true, "y_score": y_score, "sample_weight": weights})
    y = as_labels(y_true, pos_label)
    return Sample(y, as_numbers("y_score", y_score, len(y)), as_weights(weights, len(y)))


@documented(METRIC_TERMS, _RANKING)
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
    sample = _sample(y_true, y_score, pos_label)
    both_classes(sample.y)
    if number("fraction", fraction, 0, 1) == 0:
        raise InputError(
            "`fraction=` must be above 0, or there are no customers to measure. For the top "
            "tenth, pass 0.1."
        )
    return float(lift(sample.y, sample._ranking, max(1, round(len(sample.y) * fraction))))


@documented(METRIC_TERMS, _RANKING)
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
    return _sample(y_true, y_score, pos_label, sample_weight)._threshold_at(share)
