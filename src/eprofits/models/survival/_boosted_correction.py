"""Boosted trees for what the linear hazard misses."""

from typing import Any

import numpy as np

from eprofits._arrays import Bools, Floats, Indices
from eprofits.models.survival._follow_up import MonthsAtRisk

# The trees tell only these stretches of months apart, so that a curve takes few passes.
PHASES = [1, 3, 9]
MOST_TREES = 45
SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.25,
    "num_leaves": 14,
    "min_sum_hessian_in_leaf": 10,
    "lambda_l2": 50,
    "max_bin": 31,
    "bin_construct_sample_cnt": 30_000,
    "num_threads": 1,
    "deterministic": True,
    "force_row_wise": True,
    "verbose": -1,
}


def _tree_inputs(rows: Floats, phase: Any, yearly: Any) -> Any:
    inputs = np.empty((len(rows), rows.shape[1] + 2), np.float32)
    inputs[:, :-2] = rows
    inputs[:, -2] = phase
    inputs[:, -1] = yearly
    return inputs


def fit_correction(
    rows: Floats,
    text_columns: list[int],
    sample: MonthsAtRisk,
    month: Indices,
    yearly: Bools,
    margin: Floats,
) -> str | None:
    """Return LightGBM's text model, or None if held-out customers show no clear gain from it."""
    import lightgbm

    held_out = sample.customer % 4 == 0  # their numbers are random
    if min(sample.left[held_out].sum(), sample.left[~held_out].sum()) < 10:
        return None
    inputs = _tree_inputs(rows, np.digitize(month, PHASES), yearly)
    dataset = lightgbm.Dataset(
        inputs, sample.left, init_score=margin, categorical_feature=text_columns, params=SETTINGS
    )
    train = dataset.subset(np.flatnonzero(~held_out).tolist())
    test = dataset.subset(np.flatnonzero(held_out).tolist())
    stop = lightgbm.early_stopping(6, verbose=False)
    trial = lightgbm.train(SETTINGS, train, MOST_TREES, valid_sets=[test], callbacks=[stop])
    sign = np.where(sample.left[held_out], -1, 1)
    linear = margin[held_out]
    corrected = linear + trial.predict(inputs[held_out], raw_score=True, num_threads=1)
    fall_in_loss = np.logaddexp(0, sign * linear) - np.logaddexp(0, sign * corrected)
    standard_error = np.linalg.norm(np.bincount(sample.customer[held_out], fall_in_loss))
    if fall_in_loss.sum() <= 1.5 * standard_error:
        return None
    return lightgbm.train(SETTINGS, dataset, trial.best_iteration).model_to_string()


def predict_correction(model: str, rows: Floats, month: Indices, yearly: Bools) -> Floats:
    """What the trees add to the log-odds of every row in every month."""
    import lightgbm

    booster = lightgbm.Booster(model_str=model)
    correction = np.zeros(yearly.shape)
    phases = np.digitize(month, PHASES)
    for phase in np.unique(phases):
        for anniversary in (False, True):
            cells = (yearly == anniversary) & (phases == phase)
            affected = cells.any(axis=1)
            if affected.any():
                inputs = _tree_inputs(rows[affected], phase, anniversary)
                added = booster.predict(inputs, raw_score=True, num_threads=1)
                correction[cells] = np.repeat(added, cells.sum(axis=1)[affected])
    return correction
