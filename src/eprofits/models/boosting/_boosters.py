"""Gradient boosting on a metric's derivatives, through LightGBM, XGBoost or CatBoost."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from importlib import import_module
from itertools import count
from typing import Any

import numpy as np

from eprofits._arrays import Floats
from eprofits._docstrings import documented
from eprofits._validation import one_of
from eprofits.diagnostics import InputError, missing_extra
from eprofits.metrics import Objective, SmoothObjective
from eprofits.metrics._standard_matrices import B2BOOST
from eprofits.models._base import (
    Model,
    draw_seed,
    require_derivatives,
    track_steps,
)
from eprofits.models._parameter_docs import MODEL_TERMS
from eprofits.models._search import Schedule
from eprofits.models._wrapping import fill_seeds

STEADY_LIGHTGBM: dict[str, Any] = {
    "n_jobs": 1,
    "verbose": -1,
    "deterministic": True,
    "force_row_wise": True,
}
# Costs are heavy-tailed, so leaves are shrunk: a few dear rows would otherwise decide them.
_SHRUNK = {"n_estimators": 100, "learning_rate": 0.2, "reg_lambda": 20}
_DEFAULT_SETTINGS: dict[str, dict[str, Any]] = {
    "lightgbm": {
        **_SHRUNK,
        **STEADY_LIGHTGBM,
        "num_leaves": 12,
        "colsample_bytree": 0.5,
        "max_bin": 63,
    },
    "xgboost": {**_SHRUNK, "max_depth": 4, "colsample_bytree": 0.5, "n_jobs": 1},
    "catboost": {**_SHRUNK, "depth": 4, "thread_count": 1, "verbose": 0},
}
_REGRESSORS = {
    "lightgbm": "LGBMRegressor",
    "xgboost": "XGBRegressor",
    "catboost": "CatBoostRegressor",
}
# The costs take the place of the objective, under all its names, and of how it reads the labels.
_OBJECTIVE_SETTINGS = ("objective", "objective_type", "app", "application", "loss", "loss_function")
_LABEL_SETTINGS = ("num_class", "num_classes", "classes_count", "class_names", "target_border")
_CLASS_WEIGHTS = ("class_weight", "class_weights", "auto_class_weights", "is_unbalance")
_CATBOOST_LOGGING = ("verbose", "verbose_eval", "silent", "logging_level")
_LIBRARY_ERRORS = ("LightGBMError", "XGBoostError", "CatBoostError")


def _library_of(booster: Any) -> str:
    for ancestor in type(booster).__mro__:
        package = ancestor.__module__.partition(".")[0]
        if package in _REGRESSORS:
            return package
    raise InputError(
        "`estimator=` must be a LightGBM, XGBoost or CatBoost estimator, or one of those names in "
        f"lower case, not {type(booster).__name__}.",
        code="wrong-type",
    )


def _new_regressor(library: str, settings: dict[str, Any]) -> Any:
    regressor_class = getattr(import_module(library), _REGRESSORS[library])
    return regressor_class(**settings)


def _resolve_booster(given: Any) -> Any:
    """The user's own booster, or the default one of the library that they name."""
    if given is not None and not isinstance(given, str):
        _library_of(given)  # refuses any other estimator
        return given
    library = one_of("estimator", given or "lightgbm", _REGRESSORS)
    try:
        return _new_regressor(library, _DEFAULT_SETTINGS[library])
    except ImportError as error:
        raise missing_extra(f"Boosting with {library}", library) from error


def _without(settings: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in names}


@contextmanager
def _explaining_refusals(library: str) -> Iterator[None]:
    """Some settings need the library's own objective, or rows to validate on."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if not (type(error).__name__ in _LIBRARY_ERRORS or isinstance(error, ValueError)):
            raise
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"{library} cannot train on costs with these settings: {cause}.",
            code="unsupported-booster-setting",
            hint="Remove that setting from the booster that you passed as `estimator=`.",
        ) from error


class _CatBoostLoss:
    """CatBoost passes rows in chunks without ids, so the gain travels as label and weight."""

    def __init__(self, row_loss: Callable[[Floats, Floats], Any]) -> None:
        self.row_loss = row_loss

    def calc_ders_range(self, margin: Any, labels: Any, weights: Any) -> Any:
        gain = np.where(np.asarray(labels) > 0, 1.0, -1.0)
        if weights is not None:
            gain *= np.asarray(weights)
        _, gradient, curvature = self.row_loss(gain, np.asarray(margin, np.float64))
        return list(zip((-gradient).tolist(), (-curvature).tolist(), strict=True))


_TERMS = """
estimator
    The booster to train: ``"lightgbm"`` (the default), ``"xgboost"`` or ``"catboost"`` for a small
    one with ready settings, or your own estimator from one of those libraries. Its objective is
    replaced by the costs.
alpha_schedule
    Only for a MaxProfit loss, and not with CatBoost: a function from the number of the boosting
    round to ``alpha``, the steepness of the smoothed cut-off.
random_state
    The seed that the booster gets if it has none of its own.
"""


@documented(MODEL_TERMS, _TERMS)
class CSBoostClassifier(Model):
    """Gradient boosting that minimises the expected cost (Hoeppner et al., 2022).

    The loss must have derivatives, as those with the strategies Cost, LogCost, Savings and
    MaxProfit do. X may hold missing values.

    Attributes
    ----------
    estimator_
        The fitted booster. It takes the features without names, in the order of X, and its raw
        output is the model's score before the cut-off is subtracted.

    Examples
    --------
    >>> from eprofits.models import CSBoostClassifier
    >>> complaints = [[0]] * 60 + [[3]] * 40
    >>> churned = [0] * 88 + [1] * 12  # 30% of the customers who complained
    >>> model = CSBoostClassifier().set_params(estimator__n_estimators=10)
    >>> model = model.fit(complaints, churned, fn_cost=100, fp_cost=20)
    >>> model.predict([[0], [3]]).tolist()
    [0, 1]
    """

    _allows_nan = True
    _missing = np.nan  # XGBoost keeps this setting outside its fitted booster

    def __init__(
        self,
        estimator: Any = None,
        *,
        loss: Any = None,
        alpha_schedule: Schedule | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.loss = loss
        self.alpha_schedule = alpha_schedule
        self.random_state = random_state
        self.verbose = verbose

    def _default_part(self, name: str, given: Any) -> Any:
        if name == "estimator":
            return _resolve_booster(given)
        return super()._default_part(name, given)

    def _fit(self, X: Any, objective: Objective) -> None:
        smooth = require_derivatives(objective, type(self).__name__)
        booster = _resolve_booster(self.estimator)
        seed = draw_seed(self.random_state)
        library = _library_of(booster)
        settings = _without(deepcopy(booster.get_params()), _OBJECTIVE_SETTINGS + _LABEL_SETTINGS)
        scales_positives = settings.get("scale_pos_weight") not in (None, 1)
        if scales_positives or any(settings.get(name) for name in _CLASS_WEIGHTS):
            raise InputError(
                "The booster in `estimator=` has class weights, but the costs already weigh the "
                "classes, so they would be weighted twice.",
                code="class-weights",
                hint="Remove class_weight, scale_pos_weight or the similar setting from the "
                "booster.",
            )
        with _explaining_refusals(library):
            if library == "catboost":
                self.estimator_ = self._fit_catboost(settings, X, smooth, seed)
            else:
                self.estimator_ = self._fit_lightgbm_or_xgboost(library, settings, X, smooth, seed)

    def _fit_lightgbm_or_xgboost(
        self, library: str, settings: dict[str, Any], X: Any, smooth: SmoothObjective, seed: int
    ) -> Any:
        schedule = self.alpha_schedule
        # The rounds can be set under other names, so their number is only for show.
        progress = iter(track_steps(settings["n_estimators"] or 100, "Rounds", self.verbose))
        round_numbers = count()

        def derivatives(labels: Any, margin: Any) -> tuple[Floats, Floats]:
            next(progress, None)
            alpha = schedule(next(round_numbers)) if schedule else None
            _, gradient, curvature = smooth.smooth_loss(margin.ravel(), alpha)
            return gradient / smooth.scale, curvature / smooth.scale

        # A regressor takes the margin as it is, and does not mind a single class.
        regressor = fill_seeds(_new_regressor(library, settings), seed)
        regressor.set_params(objective=derivatives)
        if library == "xgboost":
            regressor.set_params(base_score=0.0)
            self._missing = np.nan if regressor.missing is None else float(regressor.missing)
        else:  # with no feature worth splitting left, LightGBM would stop with an error
            regressor.set_params(feature_pre_filter=False)
        regressor.fit(X, (smooth.gain > 0).astype(float))
        next(progress, None)
        # The fitted model must not hold on to the training rows' costs.
        return regressor.get_booster() if library == "xgboost" else regressor.booster_

    def _fit_catboost(
        self, settings: dict[str, Any], X: Any, objective: SmoothObjective, seed: int
    ) -> Any:
        from catboost import CatBoost

        if self.alpha_schedule or objective.row_loss is None:
            raise InputError(
                "CatBoost trains on one built-in strategy only, so it cannot take a mixture of "
                "metrics, a strategy of your own or an `alpha_schedule=`.",
                code="unsupported-loss",
                hint="Set `estimator=` to 'lightgbm' or 'xgboost'.",
            )
        if "random_state" not in settings and "random_seed" not in settings:
            settings["random_seed"] = seed
        defaults: dict[str, Any] = {"allow_writing_files": False}
        if "eta" not in settings:
            defaults["learning_rate"] = 0.05
        if self.verbose:
            settings = _without(settings, _CATBOOST_LOGGING) | {"verbose": 50}
        for_costs = {
            "loss_function": _CatBoostLoss(objective.row_loss),
            "eval_metric": "RMSE",
            "allow_const_label": True,
            "boost_from_average": False,
        }
        booster = CatBoost(defaults | settings | for_costs)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Failed to (optimize|import)|Can't optim")
            gain = objective.counted_gain
            weight = np.abs(gain) / np.abs(gain).mean()
            booster.fit(X, (gain > 0).astype(float), sample_weight=weight)
        return booster

    def _margin(self, X: Any) -> Floats:
        library = _library_of(self.estimator_)
        if library == "lightgbm":
            margin = self.estimator_.predict(X, raw_score=True)
        elif library == "xgboost":
            from xgboost import DMatrix

            # Linear boosters cannot predict in place.
            rows = DMatrix(X, missing=self._missing, feature_types=self.estimator_.feature_types)
            margin = self.estimator_.predict(rows, output_margin=True)
        else:
            margin = self.estimator_.predict(X, prediction_type="RawFormulaVal")
        return np.asarray(margin, np.float64)


@documented(MODEL_TERMS, _TERMS)
class B2BoostClassifier(CSBoostClassifier):
    """Gradient boosting on the costs of a retention campaign (Janssens et al., 2022).

    It is :class:`CSBoostClassifier` with another default loss.

    Parameters
    ----------
    loss
        What each outcome costs: a metric with derivatives, or an :class:`~eprofits.Economics`. By
        default it is the expected cost of a campaign, and ``fit`` takes four values. ``clv`` is a
        customer's lifetime value (200 if not given). ``accept_rate`` is the share of contacted
        churners who stay (0.3). ``incentive_fraction`` is the offer's cost as a share of lifetime
        value (0.05). ``contact_cost`` is the cost of one contact (15).

    Examples
    --------
    >>> from eprofits.models import B2BoostClassifier
    >>> complaints = [[0]] * 60 + [[3]] * 40
    >>> churned = [0] * 88 + [1] * 12  # 30% of the customers who complained
    >>> model = B2BoostClassifier().set_params(estimator__n_estimators=10)
    >>> model = model.fit(complaints, churned, clv=2000, contact_cost=10)
    >>> model.predict([[0], [3]]).tolist()
    [0, 1]
    """

    _matrix_by_default = B2BOOST
