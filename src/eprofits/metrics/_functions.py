"""Metrics of hard decisions and of rankings, as plain functions."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eprofits._inputs import (
    Floats,
    InputError,
    as_labels,
    as_numbers,
    as_probabilities,
    as_weights,
    both_classes,
    number,
    same_rows,
)
from eprofits.costs._costs import Costs
from eprofits.metrics._expected import pays
from eprofits.metrics._named import expected_cost_loss, expected_savings_score
from eprofits.metrics._ranking import lift
from eprofits.metrics._strategy import Sample


def _decisions(costs: Costs, scores: Floats) -> Floats:
    if ((scores == 0) | (scores == 1)).all():
        return scores
    return pays(costs, scores, np.greater).astype(np.float64)


def cost_loss(
    y_true: ArrayLike, y_pred: ArrayLike, *, normalize: bool = False, **parameters: Any
) -> float:
    """Return the total cost of decisions, or with ``normalize`` the cost per row.

    The keywords are ``tp_cost``, ``fp_cost``, ``fn_cost`` and ``tn_cost``, 0 by default, and those
    of every :class:`Metric`. Predictions that are all 0 or 1 are decisions. Otherwise they are
    probabilities, and a row is targeted where that is cheaper in expectation.

    >>> y, decisions = [1, 0, 0, 1, 1, 1, 1, 0, 0, 0], [1, 1, 1, 0, 0, 0, 0, 0, 0, 0]
    >>> round(cost_loss(y, decisions, tp_cost=1, fp_cost=20, fn_cost=300, tn_cost=4000))
    13241
    """
    ((_, _, costs),), sample = expected_cost_loss._read(y_true, y_pred, parameters)
    cost = sample._cost(costs, _decisions(costs, sample.scores))
    rows = len(sample.y) if sample.weights is None else sample.weights.sum()
    return float(cost if normalize else cost * rows)


def savings_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, baseline: Any = "zero_one", **parameters: Any
) -> float:
    """Return the share of a baseline's cost that the decisions of :func:`cost_loss` save.

    ``baseline`` is ``"zero_one"``, ``"zero"``, ``"one"`` or another model's predictions.
    """
    parameters["baseline"] = baseline
    ((_, savings, costs),), sample = expected_savings_score._read(y_true, y_pred, parameters)
    if not isinstance(baseline, str):
        rival = _decisions(costs, as_probabilities("baseline", baseline, len(sample.y)))
        costs = replace(costs, options={"baseline": rival})
    elif baseline == "prior":
        raise InputError("The 'prior' baseline makes no decisions. Use expected_savings_score.")
    return savings.score(costs, replace(sample, scores=_decisions(costs, sample.scores)))


def _sample(y_true: Any, y_score: Any, pos_label: object, weights: Any = None) -> Sample:
    same_rows({"y_true": y_true, "y_score": y_score, "sample_weight": weights})
    y = as_labels(y_true, pos_label)
    return Sample(y, as_numbers("y_score", y_score, len(y)), as_weights(weights, len(y)))


def lift_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    fraction: float = 0.1,
    check_input: bool = True,
    pos_label: object = None,
) -> float:
    """Return the share of positives in the top ``fraction`` of rows, over their share in all.

    Tied rows share their group's mean label. Input is checked whatever ``check_input`` says.
    """
    sample = _sample(y_true, y_score, pos_label)
    both_classes(sample.y)
    if number("fraction", fraction, 0, 1) == 0:
        raise InputError("`fraction=` must be above 0.")
    return float(lift(sample.y, sample._ranking, max(1, round(len(sample.y) * fraction))))


def classification_threshold(
    y_true: ArrayLike,
    y_score: ArrayLike,
    customer_threshold: float,
    *,
    pos_label: object = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the lowest targeted score of the cut whose share is nearest; ``inf`` for nobody."""
    share = number("customer_threshold", customer_threshold, 0, 1)
    return _sample(y_true, y_score, pos_label, sample_weight)._threshold_at(share)
