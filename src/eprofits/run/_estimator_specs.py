"""An unfitted estimator as JSON, its spec, which outlives a library's version."""

import inspect
import math
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.utils import all_estimators

from eprofits import models
from eprofits.diagnostics import InputError, missing_extra
from eprofits.run._model_files import BOOSTERS, OUR_MODELS, untrusted_model

AFTER_AN_UPGRADE = "Run compare again, or install the versions that settings.json lists."


def to_spec(setting: Any) -> Any:
    """Write an estimator, or one of its settings. It raises InputError if JSON cannot hold that."""
    if isinstance(setting, np.generic):
        setting = setting.item()
    if isinstance(setting, float) and not math.isfinite(setting):
        return {"float": str(setting)}
    if isinstance(setting, str | int | float | None):
        return setting
    if isinstance(setting, list):
        return [to_spec(member) for member in setting]
    if isinstance(setting, tuple):
        return {"tuple": to_spec(list(setting))}
    if isinstance(setting, dict):
        return {"dict": to_spec(list(setting.items()))}
    if isinstance(setting, type) and issubclass(setting, np.number):
        return {"dtype": np.dtype(setting).name}
    return _estimator_to_spec(setting)


def from_spec(spec: Any, removed: list[str]) -> Any:
    """Build the unfitted estimator, or the setting, again.

    A setting that its library no longer has is left out, and is added to ``removed``.
    """
    match spec:
        case list():
            return [from_spec(member, removed) for member in spec]
        case {"float": text}:
            return float(text)
        case {"tuple": members}:
            return tuple(from_spec(members, removed))
        case {"dict": pairs}:
            return dict(from_spec(pairs, removed))
        case {"dtype": name}:
            return np.dtype(name).type
        case {"estimator": name, "settings": settings}:
            return _estimator_from_spec(name, settings, removed)
    return spec


def _estimator_to_spec(estimator: Any) -> dict[str, Any]:
    name = type(estimator).__name__
    if _trusted_class(name) is not type(estimator):
        raise untrusted_model([name])
    parameters = inspect.signature(type(estimator)).parameters
    settings = {}
    for key, setting in estimator.get_params(deep=False).items():
        # A default is left to the version that reads the spec, which may have dropped the setting.
        is_default = key in parameters and repr(setting) == repr(parameters[key].default)
        if not is_default:
            settings[key] = to_spec(setting)
    return {"estimator": name, "settings": settings}


def _estimator_from_spec(name: str, specs: dict[str, Any], removed: list[str]) -> Any:
    estimator_class = _trusted_class(name)
    if estimator_class is None:
        raise cannot_refit(f"the installed libraries have no {name}")
    settings = {key: from_spec(spec, removed) for key, spec in specs.items()}
    # Versions of scikit-learn name the penalty in two ways, each the inverse of the other.
    if name == "LogisticRegression" and settings.keys() & {"C", "alpha"}:
        from eprofits.selection._families import logit_penalty  # which imports every family

        inverse_strength = settings.pop("C", None)
        if not inverse_strength:
            inverse_strength = 1 / (settings.pop("alpha") or 1e-300)
        key, penalty = logit_penalty(inverse_strength)
        settings[key] = penalty
    parameters = inspect.signature(estimator_class).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    if not takes_any:
        for key in sorted(settings.keys() - parameters.keys()):
            setting = settings.pop(key)
            if hasattr(setting, "fit"):  # without it, this would be another kind of model
                raise cannot_refit(f"{name} no longer takes its inner model as {key!r}")
            removed.append(f"{name}({key}={setting!r})")
    return estimator_class(**settings)


def cannot_refit(cause: str) -> InputError:
    return InputError(
        f"The run's model has to be fitted again, and cannot be: {cause}.",
        code="refit-failed",
        hint=AFTER_AN_UPGRADE,
    )


def _trusted_class(name: str) -> Any:
    """The class of this name, or None if it is not one that a run may hold."""
    for path, extra in BOOSTERS.items():
        module, _, class_name = path.rpartition(".")
        if class_name == name:
            public_module = module.partition("._")[0]
            try:
                return getattr(import_module(public_module), name)
            except ImportError as error:
                raise missing_extra("The run's model", str(extra)) from error
    if name in OUR_MODELS:
        return getattr(models, name)
    return _sklearn_classes().get(name)


@cache
def _sklearn_classes() -> dict[str, Any]:
    """Finding them imports the whole library."""
    return dict(all_estimators())
