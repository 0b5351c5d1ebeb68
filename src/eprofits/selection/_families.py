"""Model families: an estimator and the settings to try."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from eprofits._validation import one_of
from eprofits.diagnostics import InputError, missing_extra, unknown
from eprofits.evaluation._predictions import AVERAGE
from eprofits.models._wrapping import last_step
from eprofits.selection._fitting import TREE_ROWS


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

    Examples
    --------
    Pass it to :func:`eprofits.compare` as ``models={"tree": family}``.

    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from eprofits import Family
    >>> family = Family(DecisionTreeClassifier(), {"max_depth": [3, 5]}, title="Decision tree")
    >>> family.grid
    {'max_depth': [3, 5]}
    """

    estimator: Any
    grid: Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Sequence[Any]]] = field(
        default_factory=dict
    )
    encode: bool | None = field(default=None, kw_only=True)
    title: str | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class ResolvedFamily(Family):
    """A built-in family, of which more is known than of a user's."""

    raced: bool = False  # its settings may be chosen on the first folds alone
    shares: bool = False  # it runs in compiled code, and leaves its inputs as they are


@dataclass(frozen=True)
class _BuiltIn:
    title: str
    make: str  # module and class
    fixed: dict[str, Any]  # quiet, and on one thread
    small: dict[str, list[Any]]
    paper: dict[str, list[Any]]  # Table 2 of Manzoor et al.
    extra: str | None = None


_GREEDY = ("LGBMClassifier", "XGBClassifier")
_Grid = dict[str, list[Any]]
_Grids = Mapping[str, _Grid]
_HUNDREDS: _Grid = {"n_estimators": [100, 200, 300]}
_BOOSTING: _Grid = _HUNDREDS | {"learning_rate": [0.01, 0.1, 0.2], "max_depth": [3, 4, 5]}
_SLOW: _Grid = {"learning_rate": [0.03], "n_estimators": [100, 200, 400], "subsample": [0.8]}


def logit_penalty(C: float) -> tuple[str, float]:
    """The setting's name and value: scikit-learn 1.10 replaced C with its inverse."""
    return ("alpha", 1 / C) if "alpha" in LogisticRegression().get_params() else ("C", C)


_PENALTIES = {
    f"logisticregression__{logit_penalty(1)[0]}": [
        round(logit_penalty(C)[1], 3) for C in (0.003, 0.03, 0.3, 3)
    ]
}
_BUILT_IN = {
    "logit": _BuiltIn(
        "Logistic regression",
        "sklearn.linear_model.LogisticRegression",
        {"max_iter": 1000},
        _PENALTIES,
        _PENALTIES,
    ),
    "rf": _BuiltIn(
        "Random forest",
        "sklearn.ensemble.RandomForestClassifier",
        {"max_samples": TREE_ROWS},
        {"n_estimators": [200], "max_features": [0.25], "min_samples_leaf": [2, 8, 24]},
        _HUNDREDS
        | {
            "max_depth": [None, 10, 20, 30],
            "min_samples_split": [2, 5, 10],
            "min_samples_leaf": [1, 2, 4],
        },
    ),
    "gbc": _BuiltIn(
        "Gradient boosting",
        "sklearn.ensemble.GradientBoostingClassifier",
        {},
        _SLOW | {"max_features": [0.3], "max_depth": [2, 4]},
        _BOOSTING,
    ),
    "xgb": _BuiltIn(
        "XGBoost",
        "xgboost.XGBClassifier",
        {"n_jobs": 1},
        _SLOW | {"colsample_bytree": [0.5], "max_depth": [2, 3, 5]},
        _BOOSTING | {"colsample_bytree": [0.3, 0.7]},
        "xgboost",
    ),
    "lgbm": _BuiltIn(
        "LightGBM",
        "lightgbm.LGBMClassifier",
        {"n_jobs": 1, "verbose": -1, "deterministic": True, "force_row_wise": True},
        {
            "learning_rate": [0.06],
            "n_estimators": [50, 100, 200],
            "num_leaves": [4, 8, 24],
            "subsample": [0.8],
            "subsample_freq": [1],
            "colsample_bytree": [0.5],
        },
        {"n_estimators": [100, 200], "learning_rate": [0.01, 0.1], "num_leaves": [31, 50]},
    ),
    "cbc": _BuiltIn(
        "CatBoost",
        "catboost.CatBoostClassifier",
        {"thread_count": 1, "verbose": 0, "allow_writing_files": False},
        {"iterations": [300], "learning_rate": [0.03], "depth": [4, 6]},
        {"iterations": [100, 200], "learning_rate": [0.01, 0.1], "depth": [3, 5]},
        "catboost",
    ),
    "ebm": _BuiltIn(
        "Explainable Boosting Machine",
        "interpret.glassbox.ExplainableBoostingClassifier",
        {"n_jobs": 1},
        {"learning_rate": [0.05], "max_bins": [128], "outer_bags": [4], "interactions": [0, 10]},
        {
            "learning_rate": [0.01, 0.05, 0.1],
            "max_bins": [128, 256],
            "interactions": [10, 20],
            "max_interaction_bins": [16, 32],
        },
        "ebm",
    ),
}
# The forest rarely wins, so unless it was asked for by name it gets little time.
BY_DEFAULT: _Grids = {
    "rf": {
        "n_estimators": [60],
        "max_samples": [2500],
        "max_features": [0.25],
        "min_samples_leaf": [5],
    }
}
# A history has a row for every customer and month: many more rows, which each say less.
FOR_HISTORIES: _Grids = {
    "rf": {
        "n_estimators": [100],
        "max_samples": [5000],
        "max_features": [0.25],
        "min_samples_leaf": [16],
    },
    "lgbm": _BUILT_IN["lgbm"].small | {"num_leaves": [4, 12], "min_child_samples": [200]},
}
_BUILT_IN["hazard"] = _BuiltIn("Hazard model", "eprofits.models.HazardClassifier", {}, {}, {})
_C: dict[str, list[Any]] = {"C": [0.1, 1]}
_ON_PROFIT: dict[str, dict[str, list[Any]]] = {
    "CSLogit": _C,
    "ProfLogit": _C,
    "ProfMPM": {},
    "ProfMEMPM": {},
    "CSBoost": {},
    "B2Boost": {},
    "CSTree": {"max_depth": [4, 7]},
    "CSForest": {},
    "CSBagging": {},
    "ProfTree": {},
    "ProfSR": {},
    "Profit": {},
}
_BUILT_IN |= {
    name.lower(): _BuiltIn(name, f"eprofits.models.{name}Classifier", {}, grid, grid)
    for name, grid in _ON_PROFIT.items()
}


def _built_in(name: str, grid: str, seed: int, lighter: _Grids) -> Family:
    key = name.lower().replace("-", "").replace("_", "").removesuffix("classifier")
    if key not in _BUILT_IN:
        raise unknown("model", name, _BUILT_IN)
    known = _BUILT_IN[key]
    module, _, kind = known.make.rpartition(".")
    try:
        make = getattr(import_module(module), kind)
    except ImportError as error:
        if known.extra is None:
            raise
        raise missing_extra(f"The model {name!r}", known.extra) from error
    values = lighter.get(key) if grid == "small" else None
    values = values or getattr(known, grid)
    # A setting with one value is no choice, so it does not belong in the reported grid.
    settled = {key: each[0] for key, each in values.items() if len(each) == 1}
    seeds = {} if key.endswith("mpm") else {"random_state": seed}  # those draw nothing
    estimator = make(**known.fixed | settled | seeds)
    estimator = make_pipeline(StandardScaler(), estimator) if key == "logit" else estimator
    tried = {key: values[key] for key in values if key not in settled}
    shares = key in ("logit", "rf", "lgbm", "xgb", "hazard")
    return ResolvedFamily(estimator, tried, grid == "small", shares, title=known.title)


def resolve_families(
    models: str | Iterable[str] | Mapping[str, Any], grid: str, seed: int, lighter: _Grids
) -> dict[str, Family]:
    """Turn what a user may write for ``models`` into seeded, complete families.

    The grids in ``lighter`` take the place of the small ones.
    """
    one_of("grid", grid, ("small", "paper"))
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
            f"The name {AVERAGE!r} is taken by the average of all the models, which is always "
            "tried. Give your model another name."
        )
    return {
        str(name): _complete(str(name), each, grid, seed, lighter) for name, each in models.items()
    }


def _complete(name: str, given: Any, grid: str, seed: int, lighter: _Grids) -> Family:
    if isinstance(given, str):
        family = _built_in(given, grid, seed, lighter)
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
    # These would take every core for each fit, while the other fits run too.
    if type(model := last_step(estimator)).__name__ in _GREEDY and model.n_jobs is None:
        model.set_params(n_jobs=1)
    picks_columns = any(isinstance(e, ColumnTransformer) for e in estimator.get_params().values())
    encode = not picks_columns if family.encode is None else family.encode
    return replace(family, estimator=estimator, encode=encode, title=family.title or name)


def shares(family: Family) -> bool:
    return isinstance(family, ResolvedFamily) and family.shares
