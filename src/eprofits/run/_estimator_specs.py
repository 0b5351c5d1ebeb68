"""Unfitted estimators as JSON, which outlives a library's version."""

import inspect
import math
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.utils import all_estimators

from eprofits.diagnostics import missing_extra
from eprofits.run._model_files import BOOSTERS, OURS, refusal
from eprofits.selection._families import logit_penalty


@cache
def _estimators() -> dict[str, Any]:
    return dict(all_estimators()) | OURS


def _kind(name: str) -> Any:
    for path, extra in BOOSTERS.items():
        if path.endswith(f".{name}"):
            try:
                return getattr(
                    import_module(path.partition("._")[0].removesuffix(f".{name}")), name
                )
            except ImportError as error:
                raise missing_extra("The run's model", str(extra)) from error
    if name not in _estimators():
        raise refusal([name])
    return _estimators()[name]


def recipe(value: Any) -> Any:
    """An estimator's settings as JSON. It raises InputError for what JSON cannot hold."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, list):
        return [recipe(each) for each in value]
    if isinstance(value, tuple | dict):
        parts = list(value.items() if isinstance(value, dict) else value)
        return {"dict" if isinstance(value, dict) else "tuple": recipe(parts)}
    if isinstance(value, type) and issubclass(value, np.number):
        return {"dtype": np.dtype(value).name}
    if _kind(name := type(value).__name__) is not type(value):
        raise refusal([name])
    settings = value.get_params(deep=False)
    usual = inspect.signature(type(value)).parameters
    # A default is left to the version that follows the recipe, which may have dropped the setting.
    own = {k: v for k, v in settings.items() if k not in usual or repr(v) != repr(usual[k].default)}
    return {"estimator": name, "settings": {key: recipe(each) for key, each in own.items()}}


def made(stored: Any) -> Any:
    """The unfitted estimator of a recipe."""
    match stored:
        case list():
            return [made(each) for each in stored]
        case {"float": text}:
            return float(text)
        case {"tuple": parts}:
            return tuple(made(parts))
        case {"dict": parts}:
            return dict(made(parts))
        case {"dtype": name}:
            return np.dtype(name).type
        case {"estimator": name, "settings": settings}:
            own = {key: made(each) for key, each in settings.items()}
            if name == "LogisticRegression" and own.keys() & {"C", "alpha"}:
                own.update([logit_penalty(own.pop("C", None) or 1 / (own.pop("alpha") or 1e-300))])
            return _kind(name)(**own)
    return stored
