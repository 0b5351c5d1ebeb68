"""Fitting and scoring an estimator that is wrapped in another, or ends a pipeline."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn import config_context
from sklearn.base import ClassifierMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from eprofits._arrays import Floats
from eprofits._docstrings import documented
from eprofits._text import listing
from eprofits.diagnostics import InputError
from eprofits.economics._economics import Economics
from eprofits.metrics._scorer import positive_margin, positive_probability
from eprofits.metrics._standard_matrices import FOUR_COSTS, on_four_costs
from eprofits.models._base import Model
from eprofits.models._cost_parameters import TakesCosts, default_metric, loss_owner, metric_of
from eprofits.models._metadata_routing import Routed
from eprofits.models._parameter_docs import MODEL_TERMS


def take(values: Any, rows: Any) -> Any:
    """Some rows of an array, a series or a frame."""
    if hasattr(values, "iloc"):
        return values.iloc[rows]
    return values[rows] if hasattr(values, "shape") else np.asarray(values)[rows]


def varies_by_row(value: Any) -> bool:
    """Whether a parameter has a value for each row, and not one for all."""
    return bool(np.ndim(value) and np.size(value) > 1)


def last_step(estimator: Any) -> Any:
    # A subclass may treat its steps differently, as imbalanced-learn's does.
    return last_step(estimator[-1]) if type(estimator) is Pipeline else estimator


def fill_seeds(estimator: Any, seed: int) -> Any:
    """Give a seed to each part of an estimator that has none."""
    unseeded = [
        key
        for key, value in estimator.get_params().items()
        if key.rpartition("__")[2] == "random_state" and value is None
    ]
    return estimator.set_params(**dict.fromkeys(unseeded, seed))


def cost_model(estimator: Any) -> TakesCosts | None:
    """The model at the end of an estimator that takes costs, if there is one."""
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    if isinstance(estimator, Wrapper):
        return cost_model(estimator.estimator)
    return estimator if isinstance(estimator, TakesCosts) else None


def trains_on_costs(estimator: Any) -> bool:
    """Whether an estimator ends in a model whose ``decision_function`` has the costs in it."""
    return isinstance(cost_model(estimator), Model)


def costs_for(estimator: Any, gains: list[Floats], known: dict[str, Any]) -> dict[str, Any]:
    """What to hand to an estimator's ``fit``, if it takes costs.

    A model on the four costs gets the gains. One with a matrix of its own gets the values that
    its matrix names.
    """
    model = cost_model(estimator)
    if model is None:
        return {}
    metric = metric_of(model)
    if on_four_costs(metric):
        given = {"fn_cost": gains[0], "fp_cost": -gains[1]}
    else:
        given = {name: known[name] for name in known if name in metric.parameter_names}
    return _address_to_last_step(estimator, given)


def share_economics(estimator: Any, economics: Economics) -> None:
    """Make an inner model with the same Economics take its costs as arrays.

    Earlier steps of a pipeline may have removed the columns that it would read them from.
    """
    model = cost_model(estimator)
    if model is None:
        return
    owner = loss_owner(model)
    if not isinstance(owner.loss, Economics):
        return
    inner = owner.loss.get_params()
    outer = economics.get_params()
    differing = [name for name in inner if inner[name] not in (None, outer[name])]
    if differing:
        raise InputError(
            f"{type(model).__name__} has an Economics of its own, which differs in "
            f"{listing(differing)} from that of the model around it.",
            code="conflicting-economics",
            hint="Leave the inner model's `loss=` unset, and it will be given the outer model's "
            "costs.",
        )
    owner.loss = default_metric(owner, FOUR_COSTS)


def _address_to_last_step(estimator: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Prefix the names, so that each pipeline on the way hands the values to its last step."""
    if isinstance(estimator, Wrapper):
        return _address_to_last_step(estimator.estimator, given)
    if not isinstance(estimator, Pipeline):
        return given
    step_name, step = estimator.steps[-1]
    inner = _address_to_last_step(step, given)
    return {f"{step_name}__{name}": value for name, value in inner.items()}


def weights_for(estimator: Any, weights: Floats) -> dict[str, Any]:
    """The keyword that hands these sample weights to an estimator's ``fit``."""
    step = last_step(estimator)
    if not (isinstance(step, Routed) or has_fit_parameter(step, "sample_weight")):
        raise InputError(
            f"{type(step).__name__} takes no `sample_weight=` in fit(), so the rows cannot be "
            "weighted.",
            code="estimator-without-weights",
            hint="Use an estimator that takes it.",
        )
    return _address_to_last_step(estimator, {"sample_weight": weights})


def fit_clone(
    estimator: Any,
    X: Any,
    y: Any,
    given: dict[str, Any],
    rows: Any = None,
    *,
    only_raw_scores: bool = False,
) -> Any:
    """Fit a copy on some rows, with the values that belong to them.

    With ``only_raw_scores``, a model that trains on costs saves the time of learning probabilities.
    """
    if rows is not None:
        row_values = {name: values for name, values in given.items() if varies_by_row(values)}
        for name, values in row_values.items():
            if len(values) != len(y):
                raise InputError(
                    f"{name} has length {len(values):,}, but y has {len(y):,}.",
                    code="wrong-length",
                    hint="Pass one value for each row.",
                )
        X = take(X, rows)
        y = y[rows]
        given = given | {name: take(values, rows) for name, values in row_values.items()}
    copy = clone(estimator)
    model = cost_model(copy)
    if only_raw_scores and isinstance(model, Model):
        model._learns_probability = False  # noqa: SLF001
    # The names say which step each value is for, so there is nothing to route.
    with config_context(enable_metadata_routing=False):
        return copy.fit(X, y, **given)


def raw_scores(model: Any, X: Any) -> Floats:
    """The scores of class 1, in [0, 1], that a comparison calibrates and a run stores.

    Those of a model that trained on costs have the costs in them, which the calibration takes out
    by each row's own stakes.
    """
    if trains_on_costs(model):
        return _squashed_margin(model, X)
    return risk_scores(model, X)


def risk_scores(model: Any, X: Any) -> Floats:
    """The probability of class 1 or, for a model that has none, its margin in [0, 1]."""
    if not hasattr(model, "predict_proba"):
        return _squashed_margin(model, X)
    with _ignoring_feature_names():
        return positive_probability(model, X, 1)


def _squashed_margin(model: Any, X: Any) -> Floats:
    with _ignoring_feature_names():
        return np.asarray(expit(positive_margin(model, X, 1)))


@contextmanager
def _ignoring_feature_names() -> Iterator[None]:
    """LightGBM names the columns of an array itself, and then misses those names."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        yield


def copy_input_attributes(model: Any, wrapper: Any) -> None:
    """Give a wrapper the number and names of the features that its model was fitted on."""
    for name in ("n_features_in_", "feature_names_in_"):
        vars(wrapper).pop(name, None)
        if hasattr(model, name):
            setattr(wrapper, name, getattr(model, name))


class Wrapper(ClassifierMixin):  # type: ignore[misc]
    """A classifier that changes what its estimator is trained on, and then predicts with it."""

    estimator: Any

    @documented(MODEL_TERMS)
    def predict(self, X: Any, **parameters: Any) -> Any:
        """Return the labels that the fitted estimator predicts.

        Parameters
        ----------
        **parameters
            Keywords for the fitted estimator's own ``predict``, such as new costs.
        """
        check_is_fitted(self, "estimator_")
        return self.estimator_.predict(X, **parameters)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))  # type: ignore[untyped-decorator]
    @documented(MODEL_TERMS)
    def predict_proba(self, X: Any) -> Any:
        """Return the fitted estimator's ``predict_proba``, with a column for each class."""
        check_is_fitted(self, "estimator_")
        return self.estimator_.predict_proba(X)

    @available_if(lambda self: hasattr(self.estimator, "predict_log_proba"))  # type: ignore[untyped-decorator]
    @documented(MODEL_TERMS)
    def predict_log_proba(self, X: Any) -> Any:
        """Return the natural logarithm of :meth:`predict_proba`."""
        check_is_fitted(self, "estimator_")
        return self.estimator_.predict_log_proba(X)

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))  # type: ignore[untyped-decorator]
    @documented(MODEL_TERMS)
    def decision_function(self, X: Any) -> Any:
        """Return the fitted estimator's raw score for each customer."""
        check_is_fitted(self, "estimator_")
        return self.estimator_.decision_function(X)

    def _keep_fitted(self, model: Any) -> Self:
        self.estimator_ = model
        self.classes_ = model.classes_
        copy_input_attributes(model, self)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags = replace(get_tags(self.estimator).input_tags)
        return tags
