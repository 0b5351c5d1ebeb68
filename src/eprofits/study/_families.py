"""Model families: an estimator and the settings to try."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from eprofits._inputs import InputError, unknown

AVERAGE = "average"
DEFAULT_MODELS = ("logit", "rf", "lgbm")


@dataclass(frozen=True)
class Family:
    """A classifier for :func:`eprofits.compare` to tune.

    Parameters
    ----------
    estimator
        A scikit-learn classifier or pipeline, with ``predict_proba`` or ``decision_function``.
    grid
        The settings to try, as for ``GridSearchCV``.
    encode
        If true, the estimator gets a numeric matrix with text one-hot encoded and gaps filled.
        If false, it gets the feature columns as a frame. By default only an estimator that holds
        a ``ColumnTransformer`` gets the frame.
    title
        The name that reports show.
    """

    estimator: Any
    grid: Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Sequence[Any]]] = field(
        default_factory=dict
    )
    encode: bool | None = field(default=None, kw_only=True)
    title: str | None = field(default=None, kw_only=True)


def _logit() -> Family:
    estimator = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    grid = {"logisticregression__C": [0.003, 0.03, 0.3, 3]}
    return Family(estimator, grid, title="Logistic regression")


def _rf() -> Family:
    grid = {"min_samples_leaf": [2, 8, 24]}
    return Family(RandomForestClassifier(200, max_features=0.25), grid, title="Random forest")


def _lgbm() -> Family:
    from lightgbm import LGBMClassifier

    estimator = LGBMClassifier(
        learning_rate=0.03, colsample_bytree=0.5, subsample=0.8, subsample_freq=1
    )
    estimator.set_params(n_jobs=1, verbose=-1, deterministic=True, force_row_wise=True)
    grid = {"num_leaves": [4, 8, 24], "n_estimators": [100, 200, 400]}
    return Family(estimator, grid, title="LightGBM")


_BUILT_IN: dict[str, Callable[[], Family]] = {"logit": _logit, "rf": _rf, "lgbm": _lgbm}


def resolve_families(
    models: str | Iterable[str] | Mapping[str, Any], seed: int
) -> dict[str, Family]:
    """Turn what a user may write for ``models`` into seeded, complete families."""
    if isinstance(models, str):
        models = [name.strip() for name in models.split(",")]
    if not isinstance(models, Mapping):
        names = list(models) if isinstance(models, Iterable) else [None]
        if not all(isinstance(name, str) for name in names):
            raise InputError("Pass your own estimators to `models=` as a dict: {name: estimator}.")
        models = {name: name for name in names}
    if not models:
        raise InputError("`models=` is empty. Name at least one model.")
    if AVERAGE in models:
        raise InputError(
            f"{AVERAGE!r} is the models' mean, which is always tried. Use another name."
        )
    return {str(name): _complete(str(name), each, seed) for name, each in models.items()}


def _complete(name: str, given: Any, seed: int) -> Family:
    if isinstance(given, str):
        if given not in _BUILT_IN:
            raise unknown("model", given, _BUILT_IN)
        family = _BUILT_IN[given]()
        family = family if name == given else replace(family, title=name)
    elif isinstance(given, Family):
        family = given
    else:
        family = Family(*given) if isinstance(given, tuple) else Family(given)
    try:
        estimator = clone(family.estimator)
        for settings in ParameterGrid(family.grid):
            clone(estimator).set_params(**settings)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Model {name!r} is not an estimator with a valid grid: {error}"
        ) from error
    unseeded = [
        key
        for key, value in estimator.get_params().items()
        if key.rpartition("__")[2] == "random_state" and value is None
    ]
    estimator.set_params(**dict.fromkeys(unseeded, seed))
    picks_columns = any(
        isinstance(each, ColumnTransformer) for each in estimator.get_params().values()
    )
    encode = not picks_columns if family.encode is None else family.encode
    return replace(family, estimator=estimator, encode=encode, title=family.title or name)
