"""Scores from a fitted classifier."""

from typing import Any

import numpy as np

from eprofits._inputs import Floats, InputError, unknown


def positive_scores(estimator: Any, X: Any, pos_label: object, *, probabilities: bool) -> Floats:
    """Return the positive class's probability or, where a ranking will do, its margin."""
    classes = np.asarray(getattr(estimator, "classes_", [0, 1])).tolist()
    positive = 1 if pos_label is None else pos_label
    if positive not in classes:
        raise unknown("`pos_label=`", positive, classes)
    index = classes.index(positive)
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X), dtype=np.float64)[:, index]
    if probabilities or not hasattr(estimator, "decision_function"):
        raise InputError(
            f"{type(estimator).__name__} has no predict_proba, and this score needs "
            "probabilities. Wrap the classifier in CalibratedClassifierCV."
        )
    return np.asarray(estimator.decision_function(X), dtype=np.float64) * (1 if index else -1)


def scores_acting(estimator: Any) -> bool:
    """Whether its scores have the costs in them already, and pass 0.5 where targeting pays."""
    if hasattr(estimator, "steps"):
        return scores_acting(estimator.steps[-1][1])
    if hasattr(estimator, "_scores_acting"):
        return True
    inner = getattr(estimator, "best_estimator_", getattr(estimator, "estimator_", None))
    return inner is not None and scores_acting(inner)
