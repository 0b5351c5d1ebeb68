"""Tune each family by cross-validation, calibrate it, and score the held-out rows."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from joblib import Parallel, delayed, parallel_config
from scipy.special import expit
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from eprofits._inputs import Bools, Floats, InputError, Rows
from eprofits.metrics._scorer import positive_scores
from eprofits.study._calibration import Calibration
from eprofits.study._families import AVERAGE, Family
from eprofits.study._splits import Split

# Wraps an iterable of known length and a given description, to show progress.
Track: TypeAlias = Callable[[Iterable[Any], int, str], Iterable[Any]]


@dataclass(frozen=True)
class Data:
    matrix: Floats
    encoder: Any
    frame: Any  # the same columns by name, for families that do their own encoding
    y: Bools


@dataclass(frozen=True)
class Tuned:
    name: str
    title: str
    parameters: dict[str, Any]
    cv_score: float
    probability: Floats  # of the held-out rows
    members: list[tuple[Any, Calibration]]  # the prediction is their mean


def weighted_log_loss(y: Bools, probability: Floats, clv: Floats) -> float:
    return float(np.average(-np.log(np.where(y, probability, 1 - probability)), weights=clv))


def _take(X: Any, rows: Rows) -> Any:
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def _fit(
    family: Family, settings: dict[str, Any], data: Data, fit: Rows, score: Rows, keep: bool
) -> tuple[Floats, Any]:
    model = clone(family.estimator).set_params(**clone(settings, safe=False))
    X = data.frame
    if family.encode:
        X, model = data.matrix, Pipeline([("encode", clone(data.encoder)), ("model", model)])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        try:
            model.fit(_take(X, fit), data.y[fit].astype(int))
            scores = positive_scores(model, _take(X, score), 1, probabilities=False)
        except Exception as error:  # a user's estimator can fail in any way
            raise InputError(f"{family.title} failed to fit: {error}") from error
    if not np.isfinite(scores).all():
        raise InputError(f"{family.title} gave NaN or infinite scores. Check its settings.")
    return scores if hasattr(model, "predict_proba") else expit(scores), model if keep else None


def _run(tasks: list[Any], jobs: int, track: Track, what: str) -> Iterator[Any]:
    # One thread for each fit: no oversubscription, and the same result for any number of jobs.
    with parallel_config("loky", inner_max_num_threads=1), threadpool_limits(1):
        yield from track(Parallel(jobs, return_as="generator")(tasks), len(tasks), what)


def tune(
    families: dict[str, Family], data: Data, split: Split, clv: Floats, jobs: int, track: Track
) -> list[Tuned]:
    """Return each family's best candidate and their average, best in cross-validation first."""
    y = data.y[split.train]
    candidates = [(name, each) for name in families for each in ParameterGrid(families[name].grid)]
    tasks = [
        delayed(_fit)(families[name], settings, data, split.train[fit], split.train[score], False)
        for name, settings in candidates
        for fit, score in split.folds
    ]
    best: dict[str, tuple[float, dict[str, Any], Calibration, Floats]] = {}
    scores = np.empty(len(y))
    for task, (part, _) in enumerate(_run(tasks, jobs, track, "Tuning")):
        candidate, fold = divmod(task, len(split.folds))
        scores[split.folds[fold][1]] = part
        if fold == len(split.folds) - 1:
            name, settings = candidates[candidate]
            calibration = Calibration.fit(scores, y)
            loss = weighted_log_loss(y, calibration(scores), clv)
            if name not in best or loss < best[name][0]:
                best[name] = loss, settings, calibration, calibration(scores)

    tasks = [
        delayed(_fit)(families[name], best[name][1], data, split.train, split.test, True)
        for name in families
    ]
    tuned = []
    refits = list(_run(tasks, jobs, track, "Refitting"))
    for name, (scores, model) in zip(families, refits, strict=True):
        loss, settings, calibration, _ = best[name]
        title = families[name].title or name
        tuned.append(
            Tuned(name, title, settings, loss, calibration(scores), [(model, calibration)])
        )
    if len(tuned) > 1:
        loss = weighted_log_loss(y, np.mean([each[3] for each in best.values()], axis=0), clv)
        probability = np.mean([each.probability for each in tuned], axis=0)
        members = [member for each in tuned for member in each.members]
        tuned.append(Tuned(AVERAGE, "Average of the models", {}, loss, probability, members))
    return sorted(tuned, key=lambda each: each.cv_score)
