"""One fit: a model trained on some rows and scored on others."""

import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from threading import Lock
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline

from eprofits._arrays import Bools, Floats, Indices, blocks, some_rows
from eprofits.diagnostics import DataWarning
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.metrics._scorer import positive_scores
from eprofits.models import HazardClassifier
from eprofits.models._encoding import Features
from eprofits.models._wrapping import by_row, costs_for, fitted, last_step, take

TREES = "n_estimators"
TREE_ROWS = 20_000  # the most for a tree of the built-in forest, which else grows with the table
_ENCODER_ROWS = 200_000  # enough for medians, and for the commonest levels
_BOOSTERS = ("boost", "booster", "boosting", "boosting_type")


class Encoded(NamedTuple):
    encoder: Any  # fitted on the training rows alone
    train: Floats
    test: Floats


class _Latest:
    """The encoding of the latest fold, which the fits on that fold share. It is never pickled."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._held: tuple[Indices, Encoded] | None = None

    def __reduce__(self) -> Any:
        return type(self), ()

    def of(self, rows: Indices, encode: Callable[[], Encoded]) -> Encoded:
        with self._lock:
            if self._held is None or self._held[0] is not rows:
                self._held = None  # so that two are not held at once
                self._held = rows, encode()
            return self._held[1]


@dataclass(frozen=True)
class TrainingData:
    matrix: Floats
    encoder: Any
    frame: Any  # the same columns by name, for families that do their own encoding
    y: Bools
    gains: list[Floats]  # of contacting each row, if a churner and if not
    parameters: dict[str, Floats]  # of the e-Profits matrix
    follow_up: dict[str, Any]  # of a history's rows, for a hazard model
    latest: _Latest = field(default_factory=_Latest)

    def encoded(self, train: Indices, test: Indices) -> Encoded:
        some = train[some_rows(len(train), _ENCODER_ROWS)]
        encoder = clone(self.encoder).fit(self.matrix[some])

        def transformed(rows: Indices) -> Floats:
            """In blocks, as the encoder copies its input several times."""
            found = None
            for part in blocks(len(rows)):
                block = encoder.transform(self.matrix[rows[part]])
                found = (
                    np.empty((len(rows), block.shape[1]), block.dtype) if found is None else found
                )
                found[part] = block
            return np.asarray(found)

        return Encoded(encoder, transformed(train), transformed(test))

    @classmethod
    def of(
        cls,
        features: Features,
        inputs: Any,
        own: Any,
        y: Bools,
        pricing: UnitEconomics,
        frame: Any,
        roles: dict[str, str],
    ) -> Self:
        payoffs, known = pricing.payoffs(frame), pricing.parameters(frame)
        gains = [payoffs.churner, payoffs.stayer]
        follow_up = {}
        if "duration" in roles:
            follow_up["duration"] = frame[roles["duration"]].to_numpy()
            follow_up["groups"] = frame[roles["group"]].rank("dense").to_numpy()
        matrix = np.ascontiguousarray(features.matrix(inputs))  # folds take it by row
        return cls(matrix, features.encoder(), own, y, gains, known, follow_up)


@dataclass(frozen=True)
class Fit:
    estimator: Any  # with its settings
    encode: bool
    train: Indices
    test: Indices
    sizes: tuple[int, ...] = ()  # ascending numbers of trees to score with
    keep: bool = False
    shares: bool = False  # whether it leaves its inputs as they are


@dataclass(frozen=True)
class FitResult:
    scores: Floats | None = None  # a row for each size
    seconds: float = 0.0
    model: Any = None
    error: str | None = None


def _forest(model: Any, X: Any, sizes: tuple[int, ...]) -> Iterator[Floats]:
    X = np.asarray(X, dtype=np.float32) if not hasattr(X, "toarray") else X
    total = 0.0
    for size, tree in enumerate(model.estimators_, 1):
        total += tree.predict_proba(X)
        if size in sizes:
            yield np.asarray(total / size)


def _gradient_boosting(model: Any, X: Any, sizes: tuple[int, ...]) -> Iterator[Floats]:
    stages = model.staged_predict_proba(X)
    for before, size in zip((0, *sizes), sizes, strict=False):
        yield next(islice(stages, size - before - 1, None))


def _lightgbm(model: Any, X: Any, sizes: tuple[int, ...]) -> Iterator[Floats]:
    return (model.predict_proba(X, num_iteration=size) for size in sizes)


def _xgboost(model: Any, X: Any, sizes: tuple[int, ...]) -> Iterator[Floats]:
    return (model.predict_proba(X, iteration_range=(0, size)) for size in sizes)


# Ensembles whose first trees are exactly a smaller fit's. CatBoost is not one: some of its
# defaults depend on the number of iterations.
_STAGES: dict[str, Callable[..., Iterator[Floats]]] = {
    "RandomForestClassifier": _forest,
    "ExtraTreesClassifier": _forest,
    "GradientBoostingClassifier": _gradient_boosting,
    "LGBMClassifier": _lightgbm,
    "XGBClassifier": _xgboost,
}


def trees_setting(estimator: Any) -> str:
    if type(estimator) is Pipeline:
        return f"{estimator.steps[-1][0]}__{trees_setting(estimator[-1])}"
    return TREES


def grows(estimator: Any) -> bool:
    """Whether one fit with the most trees also gives the predictions of those with fewer."""
    model = last_step(estimator)
    if type(model).__name__ not in _STAGES:
        return False
    settings = model.get_params(deep=False)
    size = settings[TREES]
    # Early stopping and dropout make the trees depend on how many there will be, and LightGBM
    # has other names for their number.
    stops = ("stop", "no_change", "callbacks", "num_it", "num_tree", "round", "n_iter", "max_iter")
    return bool(
        isinstance(size, int | np.integer)
        and size > 0
        and not any(value and part in name for name, value in settings.items() for part in stops)
        and all(settings.get(name) in (None, "gbdt", "gbtree") for name in _BOOSTERS)
    )


def _staged_scores(model: Any, X: Any, sizes: tuple[int, ...]) -> list[Floats]:
    while isinstance(model, Pipeline):
        for _, step in model.steps[:-1]:
            X = X if step in (None, "passthrough") else step.transform(X)
        model = model[-1]
    return [each[:, 1] for each in _STAGES[type(model).__name__](model, X, sizes)]


def _drawn_from(model: Any, rows: int) -> Indices | None:
    """A built-in forest needs no more rows than its trees draw in all, yet each would scan them."""
    if not isinstance(model, RandomForestClassifier) or not isinstance(model.max_samples, int):
        return None
    most = model.max_samples * model.n_estimators
    return some_rows(rows, most) if rows > most else None


def _inputs(fit: Fit, data: TrainingData) -> Encoded:
    if not fit.encode:
        return Encoded(None, take(data.frame, fit.train), take(data.frame, fit.test))
    encode = partial(data.encoded, fit.train, fit.test)
    return data.latest.of(fit.train, encode) if fit.shares else encode()


def run(fit: Fit, data: TrainingData) -> FitResult:
    """Never raises: a candidate that fails must not stop the others."""
    start = time.perf_counter()
    model, y = fit.estimator, data.y.astype(int)
    if isinstance(model, RandomForestClassifier) and (model.max_samples or 0) > len(fit.train):
        model.set_params(max_samples=None)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            warnings.filterwarnings("ignore", category=DataWarning)  # the study has its own
            costs = costs_for(model, data.gains, data.parameters)
            costs |= data.follow_up if isinstance(model, HazardClassifier) else {}
            encoder, known, new = _inputs(fit, data)
            costs = {
                k: take(each, fit.train) if by_row(each) else each for k, each in costs.items()
            }
            rows = _drawn_from(model, len(fit.train)) if fit.shares else None
            model = fitted(model, known, y[fit.train], costs, rows)
            if fit.sizes:
                scores = np.array(_staged_scores(model, new, fit.sizes), float)
            else:
                scores = positive_scores(model, new, 1, probabilities=False)[None]
    except Exception as error:
        return FitResult(error=f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")
    scores = scores if hasattr(model, "predict_proba") else expit(scores)
    if not ((scores >= 0) & (scores <= 1)).all():
        return FitResult(error="its scores are NaN or outside [0, 1]")
    model = Pipeline([("encode", encoder), ("model", model)]) if fit.encode else model
    return FitResult(scores, time.perf_counter() - start, model if fit.keep else None)
