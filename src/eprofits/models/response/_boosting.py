"""Small boosted trees, one model for each fold."""

from typing import Any

import numpy as np

from eprofits._arrays import Floats
from eprofits.models.response._experiment import FOLDS, Experiment

SETTINGS = {
    "num_iterations": 25,
    "num_leaves": 6,
    "max_bin": 31,
    "feature_pre_filter": False,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "boost_from_average": False,
    "metric": "none",
    "verbose": -1,
}


def cross_boost(
    data: Experiment, target: Floats, weight: Floats, settings: dict[str, Any]
) -> tuple[list[str], Floats]:
    """Return LightGBM's text models, and each row's prediction by the one that left it out."""
    import lightgbm

    models, found, settings = [], np.zeros(len(target)), SETTINGS | settings
    matrix, fold = data.matrix, data.fold
    if not matrix.size or np.bincount(fold[weight > 0], minlength=FOLDS).min() < 40:
        return [], found
    every = lightgbm.Dataset(
        matrix, target, weight=weight, categorical_feature=data.text, params=settings
    )
    for each in range(FOLDS):
        held = fold == each
        train = every.subset(np.flatnonzero(~held & (weight > 0)).tolist())
        booster = lightgbm.train(settings, train)
        found[held] = booster.predict(matrix[held], num_threads=1)
        models.append(booster.model_to_string())
    return models, found


def boosted(models: list[str], matrix: Floats) -> Floats:
    """The mean of the folds' models, which is 0 if there are none."""
    import lightgbm

    found = np.zeros(len(matrix))
    for each in models:
        found += lightgbm.Booster(model_str=each).predict(matrix, num_threads=1)
    return found / max(len(models), 1)
