"""Boosted trees for what the linear hazard misses."""

from typing import Any

import numpy as np

from eprofits._arrays import Bools, Floats, Indices
from eprofits.models.survival._months import Sample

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


def _inputs(rows: Floats, phase: Any, yearly: Any) -> Any:
    found = np.empty((len(rows), rows.shape[1] + 2), np.float32)
    found[:, :-2], found[:, -2], found[:, -1] = rows, phase, yearly
    return found


def fit_trees(
    rows: Floats, text: list[int], sample: Sample, month: Indices, yearly: Bools, margin: Floats
) -> str | None:
    """Return LightGBM's text model, or None if held-out customers show no clear gain from it."""
    import lightgbm

    held = sample.customer % 4 == 0  # their numbers are random
    if min(sample.left[held].sum(), sample.left[~held].sum()) < 10:
        return None
    inputs = _inputs(rows, np.digitize(month, PHASES), yearly)
    every = lightgbm.Dataset(
        inputs, sample.left, init_score=margin, categorical_feature=text, params=SETTINGS
    )
    train, test = (every.subset(np.flatnonzero(each).tolist()) for each in (~held, held))
    stop = lightgbm.early_stopping(6, verbose=False)
    trial = lightgbm.train(SETTINGS, train, MOST_TREES, [test], callbacks=[stop])
    sign = np.where(sample.left[held], -1, 1)
    better = margin[held] + trial.predict(inputs[held], raw_score=True, num_threads=1)
    gain = np.logaddexp(0, sign * margin[held]) - np.logaddexp(0, sign * better)
    error = np.linalg.norm(np.bincount(sample.customer[held], gain))
    if gain.sum() <= 1.5 * error:
        return None
    return lightgbm.train(SETTINGS, every, trial.best_iteration).model_to_string()


def corrections(model: str, rows: Floats, month: Indices, yearly: Bools) -> Floats:
    """What the trees add to the log-odds of every row in every month."""
    import lightgbm

    booster = lightgbm.Booster(model_str=model)
    found, phases = np.zeros(yearly.shape), np.digitize(month, PHASES)
    for phase in np.unique(phases):
        for flag in (False, True):
            cells = (yearly == flag) & (phases == phase)
            if (some := cells.any(axis=1)).any():
                inputs = _inputs(rows[some], phase, flag)
                added = booster.predict(inputs, raw_score=True, num_threads=1)
                found[cells] = np.repeat(added, cells.sum(axis=1)[some])
    return found
