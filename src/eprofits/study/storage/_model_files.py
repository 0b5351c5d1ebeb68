"""Models on disk: fitted ones through skops, and as recipes that outlive a library's version."""

import inspect
import io
import json
import math
from functools import cache
from importlib import import_module
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from sklearn.utils import all_estimators

from eprofits import models
from eprofits._inputs import InputError, listing, missing_extra
from eprofits.study.training._families import logit_penalty

# Each is known to the recipes by its last name, and so may move between modules.
_BOOSTERS = {
    "lightgbm.sklearn.LGBMClassifier": None,
    "lightgbm.sklearn.LGBMRegressor": None,
    "xgboost.sklearn.XGBClassifier": "xgboost",
    "xgboost.sklearn.XGBRegressor": "xgboost",
    "catboost.core.CatBoostClassifier": "catboost",
    "catboost.core.CatBoostRegressor": "catboost",
    "interpret.glassbox._ebm._ebm.ExplainableBoostingClassifier": "ebm",
}
_OURS = {name: getattr(models, name) for name in models.__all__}
# Besides scikit-learn's estimators and the plain containers, which skops trusts by itself.
TRUSTED = [
    *_BOOSTERS,
    *(f"eprofits.models.{name}" for name in (*_OURS, "Calibration", "Features", "Nodes")),
    "collections.OrderedDict",
    "numpy.dtype",
    "sklearn.tree._tree.Tree",
    "sklearn._loss.link.Interval",
    "sklearn._loss.link.LogitLink",
    "sklearn._loss.loss.HalfBinomialLoss",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "lightgbm.basic.Booster",
    "xgboost.core.Booster",
]


def _by_package(content: bytes) -> bytes:
    """Name our classes by their package and not their file, which may move between releases."""

    def renamed(node: dict[str, Any]) -> dict[str, Any]:
        ours = str(node.get("__module__")).startswith("eprofits.models.")
        return node | {"__module__": "eprofits.models"} if ours else node

    found = io.BytesIO()
    with ZipFile(io.BytesIO(content)) as old, ZipFile(found, "w") as new:
        for name in old.namelist():
            part = old.read(name)
            if name == "schema.json":
                part = json.dumps(json.loads(part, object_hook=renamed)).encode()
            new.writestr(name, part, ZIP_DEFLATED, 1)
    return found.getvalue()


def dump(fitted: list[Any]) -> bytes:
    import skops.io

    return _by_package(skops.io.dumps(fitted))


def check_types(content: bytes) -> None:
    """Read only the types' names."""
    import skops.io

    held = skops.io.get_untrusted_types(data=_by_package(content))
    if foreign := sorted(set(held) - set(TRUSTED)):
        raise _refusal(foreign)


def load(content: bytes) -> list[Any]:
    import skops.io

    return list(skops.io.loads(_by_package(content), trusted=TRUSTED))


def _refusal(names: list[str]) -> InputError:
    return InputError(
        f"The run's model holds {listing(names)}, which is outside the trusted types, so it is not "
        "loaded. If the code is your own, pass the Study itself to plan() in Python."
    )


@cache
def _estimators() -> dict[str, Any]:
    return dict(all_estimators()) | _OURS


def _kind(name: str) -> Any:
    for path, extra in _BOOSTERS.items():
        if path.endswith(f".{name}"):
            try:
                return getattr(
                    import_module(path.partition("._")[0].removesuffix(f".{name}")), name
                )
            except ImportError as error:
                raise missing_extra("The run's model", str(extra)) from error
    if name not in _estimators():
        raise _refusal([name])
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
        raise _refusal([name])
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


def versions(fitted: list[Any]) -> dict[str, str]:
    """Of the libraries that the fitted models depend on."""
    names = {"eprofits", "numpy", "sklearn", "skops"}
    for model in fitted:
        parts = [model, *getattr(model, "get_params", dict)().values()]
        found = {type(each).__module__.partition(".")[0] for each in parts}
        names |= found & {path.partition(".")[0] for path in _BOOSTERS}
        names |= {"lightgbm"} if "eprofits" in found else set()
    return {name: str(installed(name)) for name in sorted(names)}


def installed(name: str) -> str | None:
    if name not in {path.partition(".")[0] for path in (*TRUSTED, "skops")}:
        return None
    try:
        return str(import_module(name).__version__)
    except ImportError:
        return None
