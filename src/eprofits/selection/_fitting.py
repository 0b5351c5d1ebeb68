"""One fit: a model trained on some rows and scored on others."""

import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, pairwise
from threading import Lock
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline

from eprofits._arrays import Bools, Floats, Indices, blocks, some_rows
from eprofits.diagnostics import DataWarning
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.models import HazardClassifier
from eprofits.models._encoding import Columns, Features
from eprofits.models._wrapping import (
    costs_for,
    fit_clone,
    last_step,
    raw_scores,
    take,
    varies_by_row,
)
from eprofits.selection._forest import grow_forest

TREES = "n_estimators"
TREE_ROWS = 20_000  # the most for a tree of the built-in forest, which else grows with the table
_ENCODER_ROWS = 200_000  # enough for medians, and for the commonest levels
_LONGEST_ERROR = 300  # characters


class FoldInputs(NamedTuple):
    encoder: Any  # fitted on the training rows alone; none if the estimator takes a frame
    train: Any
    test: Any


class _LatestEncoding:
    """The encoding of the latest fold, which the fits on that fold share. It is never pickled."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._train: Indices | None = None
        self._inputs: FoldInputs | None = None

    def __reduce__(self) -> Any:
        return type(self), ()

    def get(self, train: Indices, encode: Callable[[], FoldInputs]) -> FoldInputs:
        with self._lock:
            if self._inputs is None or self._train is not train:
                self._inputs = None  # so that two are not held at once
                self._inputs = encode()
                self._train = train
            return self._inputs


@dataclass(frozen=True, kw_only=True)
class TrainingData:
    """All the rows, in each form that some model needs. A fit picks its own from them."""

    columns: Columns  # of the matrix that the encoder takes
    encoder: Any
    frame: Any  # the same columns by name, for families that do their own encoding
    y: Bools
    gains: list[Floats]  # of contacting each row, if a churner and if not
    parameters: dict[str, Floats]  # of the e-Profits matrix
    follow_up: dict[str, Any]  # of a history's rows, for a hazard model
    latest_encoding: _LatestEncoding = field(default_factory=_LatestEncoding)

    @classmethod
    def from_customers(
        cls,
        features: Features,
        inputs: pl.DataFrame,
        native_inputs: Any,
        y: Bools,
        pricing: UnitEconomics,
        frame: pl.DataFrame,
        roles: dict[str, str],
    ) -> Self:
        """``inputs`` are the features of ``frame``, and ``native_inputs`` the user's own form."""
        payoffs = pricing.payoffs(frame)
        follow_up = {}
        if "duration" in roles:
            follow_up["duration"] = frame[roles["duration"]].to_numpy()
            follow_up["groups"] = frame[roles["group"]].rank("dense").to_numpy()
        return cls(
            parameters=pricing.parameters(frame),
            columns=features.columns(inputs),
            encoder=features.encoder(),
            frame=native_inputs,
            y=y,
            gains=[payoffs.churner, payoffs.stayer],
            follow_up=follow_up,
        )

    def encode(self, train: Indices, test: Indices) -> FoldInputs:
        sample = train[some_rows(len(train), _ENCODER_ROWS)]
        encoder = clone(self.encoder).fit(self.columns.matrix(sample))
        return FoldInputs(encoder, self._transform(encoder, train), self._transform(encoder, test))

    def _transform(self, encoder: Any, rows: Indices) -> Floats:
        """In blocks, as the encoder copies its input several times."""
        encoded = None
        for block in blocks(len(rows)):
            part = encoder.transform(self.columns.matrix(rows[block]))
            if encoded is None:
                encoded = np.empty((len(rows), part.shape[1]), part.dtype)
            encoded[block] = part
        return np.asarray(encoded)


@dataclass(frozen=True)
class Fit:
    """A fit that is yet to run."""

    estimator: Any  # with its settings
    encode: bool
    train: Indices
    test: Indices
    tree_counts: tuple[int, ...] = ()  # ascending numbers of trees to score with
    keep: bool = False  # whether to return the model as well as its scores
    thread_safe: bool = False  # it is built in, and leaves its inputs as they are
    sampled: bool = False  # a built-in forest gets no more rows than its trees draw in all


@dataclass(frozen=True, kw_only=True)
class FitResult:
    scores: Floats | None = None  # a row for each number of trees
    seconds: float = 0.0
    model: Any = None
    error: str | None = None


def run(fit: Fit, data: TrainingData) -> FitResult:
    """Never raises: a candidate that fails must not stop the others."""
    start = time.perf_counter()
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            warnings.filterwarnings("ignore", category=DataWarning)  # the study has its own
            parameters = _fit_parameters(fit, data)
            inputs = _inputs(fit, data)
            model = _train(fit, inputs.train, data.y[fit.train].astype(int), parameters)
            if fit.tree_counts:
                scores = _staged_scores(model, inputs.test, fit.tree_counts)
            else:
                scores = raw_scores(model, inputs.test)[None]
    except Exception as error:
        one_line = " ".join(str(error).split())
        return FitResult(error=f"{type(error).__name__}: {one_line[:_LONGEST_ERROR]}")

    if not ((scores >= 0) & (scores <= 1)).all():
        return FitResult(error="its scores are NaN or outside [0, 1]")
    if not fit.keep:
        model = None
    elif fit.encode:
        model = Pipeline([("encode", inputs.encoder), ("model", model)])
    return FitResult(scores=scores, seconds=time.perf_counter() - start, model=model)


def _fit_parameters(fit: Fit, data: TrainingData) -> dict[str, Any]:
    """The training rows' costs, or how long each was followed, for a model that takes those."""
    parameters = costs_for(fit.estimator, data.gains, data.parameters)
    if isinstance(fit.estimator, HazardClassifier):
        parameters |= data.follow_up
    return {
        name: take(values, fit.train) if varies_by_row(values) else values
        for name, values in parameters.items()
    }


def _inputs(fit: Fit, data: TrainingData) -> FoldInputs:
    if not fit.encode:
        return FoldInputs(None, take(data.frame, fit.train), take(data.frame, fit.test))
    if fit.thread_safe:
        return data.latest_encoding.get(fit.train, partial(data.encode, fit.train, fit.test))
    return data.encode(fit.train, fit.test)


def _train(fit: Fit, X: Any, y: Indices, parameters: dict[str, Any]) -> Any:
    estimator = fit.estimator
    if isinstance(estimator, RandomForestClassifier):
        if (estimator.max_samples or 0) > len(y):
            estimator.set_params(max_samples=None)
        if fit.thread_safe:
            most_rows = len(y)
            if fit.sampled and estimator.max_samples:
                most_rows = estimator.max_samples * estimator.n_estimators
            return grow_forest(estimator, X, y, rows=some_rows(len(y), most_rows))
    return fit_clone(estimator, X, y, parameters, only_raw_scores=not fit.keep)


def _forest_stages(model: Any, X: Any, tree_counts: tuple[int, ...]) -> Iterator[Floats]:
    if not hasattr(X, "toarray"):
        X = np.asarray(X, dtype=np.float32)
    total = 0.0
    for count, tree in enumerate(model.estimators_, 1):
        total += tree.predict_proba(X)
        if count in tree_counts:
            yield np.asarray(total / count)


def _gradient_boosting_stages(model: Any, X: Any, tree_counts: tuple[int, ...]) -> Iterator[Floats]:
    stages = model.staged_predict_proba(X)
    for previous, count in pairwise((0, *tree_counts)):
        skipped = count - previous - 1
        yield next(islice(stages, skipped, None))


def _lightgbm_stages(model: Any, X: Any, tree_counts: tuple[int, ...]) -> Iterator[Floats]:
    return (model.predict_proba(X, num_iteration=count) for count in tree_counts)


def _xgboost_stages(model: Any, X: Any, tree_counts: tuple[int, ...]) -> Iterator[Floats]:
    return (model.predict_proba(X, iteration_range=(0, count)) for count in tree_counts)


# Ensembles whose first trees are exactly a smaller fit's. CatBoost is not one: some of its
# defaults depend on the number of iterations.
_STAGED_PREDICTORS: dict[str, Callable[..., Iterator[Floats]]] = {
    "RandomForestClassifier": _forest_stages,
    "ExtraTreesClassifier": _forest_stages,
    "GradientBoostingClassifier": _gradient_boosting_stages,
    "LGBMClassifier": _lightgbm_stages,
    "XGBClassifier": _xgboost_stages,
}
# Early stopping and dropout make the trees depend on how many there will be, and LightGBM has
# other names for their number. These are parts of the names of such settings.
_STOPPING_SETTINGS = (
    "stop",
    "no_change",
    "callbacks",
    "num_it",
    "num_tree",
    "round",
    "n_iter",
    "max_iter",
)
_BOOSTER_SETTINGS = ("boost", "booster", "boosting", "boosting_type")


def has_staged_predictions(estimator: Any) -> bool:
    """Whether one fit with the most trees also gives the predictions of those with fewer."""
    model = last_step(estimator)
    if type(model).__name__ not in _STAGED_PREDICTORS:
        return False
    settings = model.get_params(deep=False)
    trees = settings[TREES]
    if not isinstance(trees, int | np.integer) or trees <= 0:
        return False
    for name, setting in settings.items():
        if setting and any(part in name for part in _STOPPING_SETTINGS):
            return False
    return all(settings.get(name) in (None, "gbdt", "gbtree") for name in _BOOSTER_SETTINGS)


def trees_setting(estimator: Any) -> str:
    """The name by which a grid sets the number of trees."""
    if type(estimator) is Pipeline:
        last_name, last_estimator = estimator.steps[-1]
        return f"{last_name}__{trees_setting(last_estimator)}"
    return TREES


def _staged_scores(model: Any, X: Any, tree_counts: tuple[int, ...]) -> Floats:
    while isinstance(model, Pipeline):
        for _, step in model.steps[:-1]:
            if step not in (None, "passthrough"):
                X = step.transform(X)
        model = model[-1]
    stages = _STAGED_PREDICTORS[type(model).__name__](model, X, tree_counts)
    return np.array([probabilities[:, 1] for probabilities in stages], float)
