"""Model families: an estimator and the settings to try."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, TypeAlias

from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from eprofits._validation import one_of
from eprofits.diagnostics import InputError, missing_extra, unknown
from eprofits.evaluation._predictions import AVERAGE
from eprofits.models._group_rates import GroupRates
from eprofits.models._wrapping import last_step
from eprofits.selection._fitting import TREE_ROWS

RULE = "rule"  # the name of the rule of thumb

_Grid: TypeAlias = dict[str, list[Any]]
_Grids: TypeAlias = Mapping[str, _Grid]  # by the name of a built-in family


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


@dataclass(frozen=True, kw_only=True)
class BuiltInFamily(Family):
    """A built-in family, of which more is known than of a user's."""

    raced: bool  # its settings may be chosen on a fold or two alone
    thread_safe: bool  # it runs in compiled code, and leaves its inputs as they are


def is_raced(family: Family) -> bool:
    return isinstance(family, BuiltInFamily) and family.raced


def is_thread_safe(family: Family) -> bool:
    return isinstance(family, BuiltInFamily) and family.thread_safe


def is_rule(family: Family) -> bool:
    return isinstance(family.estimator, GroupRates)


@dataclass(frozen=True, kw_only=True)
class _FamilySpec:
    """How to make a built-in family. Its library is imported only when it is asked for."""

    title: str
    class_path: str
    fixed: dict[str, Any] = field(default_factory=dict)  # quiet, and on one thread
    small_grid: _Grid = field(default_factory=dict)
    paper_grid: _Grid = field(default_factory=dict)  # Table 2 of Manzoor et al.
    extra: str | None = None  # the extra of eprofits that installs its library
    thread_safe: bool = False
    standardised: bool = False  # it needs its features on one scale
    random: bool = True  # it takes a seed


def logit_penalty(C: float) -> tuple[str, float]:
    """The setting's name and value: scikit-learn 1.10 replaced C with its inverse."""
    if "alpha" in LogisticRegression().get_params():
        return "alpha", 1 / C
    return "C", C


def _logit_grid() -> _Grid:
    grid: _Grid = {}
    for C in (0.003, 0.03, 0.3, 3):
        name, penalty = logit_penalty(C)
        grid.setdefault(f"logisticregression__{name}", []).append(round(penalty, 3))
    return grid


def _profit_driven(name: str, grid: _Grid, *, random: bool = True) -> _FamilySpec:
    """One of this package's models that train on costs."""
    return _FamilySpec(
        title=name,
        class_path=f"eprofits.models.{name}Classifier",
        small_grid=grid,
        paper_grid=grid,
        random=random,
    )


_PAPER_BOOSTING: _Grid = {
    "n_estimators": [100, 200, 300],
    "learning_rate": [0.01, 0.1, 0.2],
    "max_depth": [3, 4, 5],
}
_SLOW_BOOSTING: _Grid = {
    "learning_rate": [0.03],
    "n_estimators": [100, 200, 400],
    "subsample": [0.8],
}
_BUILT_IN = {
    "logit": _FamilySpec(
        title="Logistic regression",
        class_path="sklearn.linear_model.LogisticRegression",
        fixed={"max_iter": 1000},
        small_grid=_logit_grid(),
        paper_grid=_logit_grid(),
        thread_safe=True,
        standardised=True,
    ),
    "rf": _FamilySpec(
        title="Random forest",
        class_path="sklearn.ensemble.RandomForestClassifier",
        fixed={"max_samples": TREE_ROWS},
        small_grid={"n_estimators": [200], "max_features": [0.25], "min_samples_leaf": [2, 8, 24]},
        paper_grid={
            "n_estimators": [100, 200, 300],
            "max_depth": [None, 10, 20, 30],
            "min_samples_split": [2, 5, 10],
            "min_samples_leaf": [1, 2, 4],
        },
        thread_safe=True,
    ),
    "gbc": _FamilySpec(
        title="Gradient boosting",
        class_path="sklearn.ensemble.GradientBoostingClassifier",
        small_grid=_SLOW_BOOSTING | {"max_features": [0.3], "max_depth": [2, 4]},
        paper_grid=_PAPER_BOOSTING,
    ),
    "xgb": _FamilySpec(
        title="XGBoost",
        class_path="xgboost.XGBClassifier",
        fixed={"n_jobs": 1},
        small_grid=_SLOW_BOOSTING | {"colsample_bytree": [0.5], "max_depth": [2, 3, 5]},
        paper_grid=_PAPER_BOOSTING | {"colsample_bytree": [0.3, 0.7]},
        extra="xgboost",
        thread_safe=True,
    ),
    "lgbm": _FamilySpec(
        title="LightGBM",
        class_path="lightgbm.LGBMClassifier",
        fixed={"n_jobs": 1, "verbose": -1, "deterministic": True, "force_row_wise": True},
        small_grid={
            "learning_rate": [0.06],
            "n_estimators": [50, 100, 200],
            "num_leaves": [4, 8, 24],
            "subsample": [0.8],
            "subsample_freq": [1],
            "colsample_bytree": [0.5],
        },
        paper_grid={
            "n_estimators": [100, 200],
            "learning_rate": [0.01, 0.1],
            "num_leaves": [31, 50],
        },
        thread_safe=True,
    ),
    "cbc": _FamilySpec(
        title="CatBoost",
        class_path="catboost.CatBoostClassifier",
        fixed={"thread_count": 1, "verbose": 0, "allow_writing_files": False},
        small_grid={"iterations": [300], "learning_rate": [0.03], "depth": [4, 6]},
        paper_grid={"iterations": [100, 200], "learning_rate": [0.01, 0.1], "depth": [3, 5]},
        extra="catboost",
    ),
    "ebm": _FamilySpec(
        title="Explainable Boosting Machine",
        class_path="interpret.glassbox.ExplainableBoostingClassifier",
        fixed={"n_jobs": 1},
        small_grid={
            "learning_rate": [0.05],
            "max_bins": [128],
            "outer_bags": [4],
            "interactions": [0, 10],
        },
        paper_grid={
            "learning_rate": [0.01, 0.05, 0.1],
            "max_bins": [128, 256],
            "interactions": [10, 20],
            "max_interaction_bins": [16, 32],
        },
        extra="ebm",
    ),
    "hazard": _FamilySpec(
        title="Hazard model", class_path="eprofits.models.HazardClassifier", thread_safe=True
    ),
    RULE: _FamilySpec(
        title="Rule of thumb",
        class_path="eprofits.models.GroupRates",
        thread_safe=True,
        random=False,
    ),
    "cslogit": _profit_driven("CSLogit", {"C": [0.1, 1]}),
    "proflogit": _profit_driven("ProfLogit", {"C": [0.1, 1]}),
    "profmpm": _profit_driven("ProfMPM", {}, random=False),
    "profmempm": _profit_driven("ProfMEMPM", {}, random=False),
    "csboost": _profit_driven("CSBoost", {}),
    "b2boost": _profit_driven("B2Boost", {}),
    "cstree": _profit_driven("CSTree", {"max_depth": [4, 7]}),
    "csforest": _profit_driven("CSForest", {}),
    "csbagging": _profit_driven("CSBagging", {}),
    "proftree": _profit_driven("ProfTree", {}),
    "profsr": _profit_driven("ProfSR", {}),
    "profit": _profit_driven("Profit", {}),
}
# The forest rarely wins, so unless it was asked for by name it gets little time.
_DEFAULT_GRIDS: _Grids = {
    "rf": {
        "n_estimators": [60],
        "max_samples": [2500],
        "max_features": [0.25],
        "min_samples_leaf": [5],
    }
}
# A history has a row for every customer and month: many more rows, which each say less.
_HISTORY_GRIDS: _Grids = {
    "rf": {
        "n_estimators": [100],
        "max_samples": [5000],
        "max_features": [0.25],
        "min_samples_leaf": [16],
    },
    "lgbm": _BUILT_IN["lgbm"].small_grid | {"num_leaves": [4, 12], "min_child_samples": [200]},
}
# These would take every core for each fit, while the other fits run too.
_MULTITHREADED_BY_DEFAULT = ("LGBMClassifier", "XGBClassifier")


class ModelChoice:
    """The models that were asked for. Making one checks them, before any data is read."""

    def __init__(self, models: Any, *, grid: str, seed: int, by_default: bool) -> None:
        self._models = models
        self._grid = grid
        self._seed = seed
        self.by_default = by_default  # the user named none
        self._for_table = resolve_families(models, grid, seed, _DEFAULT_GRIDS if by_default else {})

    def for_table(self, limited: bool) -> dict[str, Family]:
        """A table shows no renewals, so the rule of thumb is a rival only where not all fit."""
        if self.by_default and limited:
            return self._for_table | resolve_families(RULE, self._grid, self._seed, {})
        return self._for_table

    def for_history(self) -> dict[str, Family]:
        models = [*self._for_table, "hazard", RULE] if self.by_default else self._models
        return resolve_families(models, self._grid, self._seed, _HISTORY_GRIDS)


def resolve_families(
    models: str | Iterable[str] | Mapping[str, Any], grid: str, seed: int, small_grids: _Grids
) -> dict[str, Family]:
    """Turn what a user may write for ``models`` into seeded, complete families.

    ``small_grids`` take the place of the built-in families' own small grids.
    """
    one_of("grid", grid, ("small", "paper"))
    families = {}
    for key, model in _models_by_name(models).items():
        name = str(key)
        if isinstance(model, str):
            family = _built_in_family(model, grid, seed, small_grids)
            if name != model:
                family = replace(family, title=name)
        elif isinstance(model, Family):
            family = model
        elif isinstance(model, tuple):  # an estimator and its grid
            family = Family(*model)
        else:
            family = Family(model)
        families[name] = _with_defaults(name, family)
    return families


def _models_by_name(models: Any) -> Mapping[str, Any]:
    if isinstance(models, str):
        models = [name.strip() for name in models.split(",")]
    if not isinstance(models, Mapping):
        names = list(models) if isinstance(models, Iterable) else [models]
        if not all(isinstance(name, str) for name in names):
            raise InputError(
                "Pass your own estimators to `models=` as a dict: {name: estimator}.",
                code="unnamed-estimator",
            )
        models = {name: name for name in names}
    if not models:
        raise InputError(
            "`models=` is empty.", code="empty-option", hint="Name at least one model."
        )
    if AVERAGE in models:
        raise InputError(
            f"The name {AVERAGE!r} is taken by the average of all the models, which is always "
            "tried.",
            code="reserved-name",
            hint="Give your model another name.",
        )
    return dict(models)


def _built_in_family(name: str, grid: str, seed: int, small_grids: _Grids) -> Family:
    key = name.lower().replace("-", "").replace("_", "").removesuffix("classifier")
    if key not in _BUILT_IN:
        raise unknown("model", name, _BUILT_IN)
    spec = _BUILT_IN[key]
    module, _, class_name = spec.class_path.rpartition(".")
    try:
        estimator_class = getattr(import_module(module), class_name)
    except ImportError as error:
        if spec.extra is None:
            raise
        raise missing_extra(f"The model {name!r}", spec.extra) from error

    whole_grid = small_grids.get(key, spec.small_grid) if grid == "small" else spec.paper_grid
    parameters = dict(spec.fixed)
    choices = {}
    for setting, values in whole_grid.items():
        # A setting with one value is no choice, so it does not belong in the reported grid.
        if len(values) == 1:
            parameters[setting] = values[0]
        else:
            choices[setting] = values
    if spec.random:
        parameters["random_state"] = seed

    estimator = estimator_class(**parameters)
    if spec.standardised:
        estimator = make_pipeline(StandardScaler(), estimator)
    return BuiltInFamily(
        estimator, choices, title=spec.title, raced=grid == "small", thread_safe=spec.thread_safe
    )


def _with_defaults(name: str, family: Family) -> Family:
    """Check the grid, and return a copy of the family with nothing left unset."""
    try:
        estimator = clone(family.estimator)
        for settings in ParameterGrid(family.grid):
            clone(estimator).set_params(**settings)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Model {name!r} is not an estimator with a valid grid: {error}",
            code="invalid-estimator",
        ) from error

    model = last_step(estimator)
    if type(model).__name__ in _MULTITHREADED_BY_DEFAULT and model.n_jobs is None:
        model.set_params(n_jobs=1)

    encode = family.encode
    if encode is None:
        parts = estimator.get_params().values()
        encode = not any(isinstance(part, ColumnTransformer) for part in parts)
    return replace(family, estimator=estimator, encode=encode, title=family.title or name)
