"""Fitted models on disk, through skops, and the versions that they depend on."""

import copy
import io
import json
from importlib import import_module
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

from eprofits import models
from eprofits._text import listing
from eprofits.diagnostics import InputError
from eprofits.models._cost_parameters import TakesCosts

# Each with the extra that installs it. A spec names only the class, which may therefore move.
BOOSTERS = {
    "lightgbm.sklearn.LGBMClassifier": None,
    "lightgbm.sklearn.LGBMRegressor": None,
    "xgboost.sklearn.XGBClassifier": "xgboost",
    "xgboost.sklearn.XGBRegressor": "xgboost",
    "catboost.core.CatBoostClassifier": "catboost",
    "catboost.core.CatBoostRegressor": "catboost",
    "interpret.glassbox._ebm._ebm.ExplainableBoostingClassifier": "ebm",
}
OUR_MODELS = (*models.__all__, "GroupRates")
_OUR_PARTS = ("Calibration", "Features", "Nodes", "ProbabilityModel", "Scaling")
# Besides scikit-learn's estimators and the plain containers, which skops trusts by itself.
TRUSTED = [
    *BOOSTERS,
    *(f"eprofits.models.{name}" for name in (*OUR_MODELS, *_OUR_PARTS)),
    "collections.OrderedDict",
    "numpy.dtype",
    "sklearn.tree._tree.Tree",
    "sklearn._loss.link.Interval",
    "sklearn._loss.link.LogitLink",
    "sklearn._loss.loss.HalfBinomialLoss",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    # Plain holders of numbers and of other trusted parts, with no code that runs as they load.
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.calibration._TemperatureScaling",
    "sklearn.model_selection._split.KFold",
    "sklearn.model_selection._split.StratifiedKFold",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.utils._bunch.Bunch",
    "lightgbm.basic.Booster",
    "xgboost.core.Booster",
]
_BOOSTER_PACKAGES = {path.partition(".")[0] for path in BOOSTERS}
_TRUSTED_PACKAGES = {path.partition(".")[0] for path in TRUSTED} | {"skops"}


class ModelFile(NamedTuple):
    content: bytes | None  # None if the models cannot be written at all
    fault: str | None  # why it would not load


def serialise(fitted: list[Any]) -> ModelFile:
    """Write the models, and try whether they load again."""
    try:
        import skops.io

        content = _name_by_package(skops.io.dumps(_without_losses(fitted)))
        untrusted = _untrusted_types(content)
        if untrusted:
            fault = f"it holds {listing(untrusted)}, which is outside the trusted types"
            return ModelFile(content, fault)
        load(content)
    except Exception as error:  # a user's estimator can fail to serialise in any way
        return ModelFile(None, fault=f"skops cannot store it ({str(error).rstrip('.')})")
    return ModelFile(content, fault=None)


def load(content: bytes) -> list[Any]:
    """skops refuses a file that holds an untrusted type, before it loads any of it."""
    import skops.io

    return list(skops.io.loads(_name_by_package(content), trusted=TRUSTED))


def check_types(content: bytes) -> None:
    """Refuse a file that holds an untrusted type, without loading any of it."""
    untrusted = _untrusted_types(_name_by_package(content))
    if untrusted:
        raise untrusted_model(untrusted)


def untrusted_model(type_names: list[str]) -> InputError:
    return InputError(
        f"The run's model holds {listing(type_names)}, which is outside the trusted types. Loading "
        "it could run unknown code, so it is not loaded.",
        code="untrusted-model",
        hint="If the code is your own, pass the Study itself, which compare() returns, to plan() "
        "in Python.",
    )


def versions(fitted: list[Any]) -> dict[str, str]:
    """Return the versions of the libraries that the fitted models depend on."""
    libraries = {"eprofits", "numpy", "sklearn", "skops"}
    for model in fitted:
        parts = [model]
        if hasattr(model, "get_params"):
            parts.extend(model.get_params().values())
        packages = {type(part).__module__.partition(".")[0] for part in parts}
        libraries |= packages & _BOOSTER_PACKAGES
        if "eprofits" in packages:  # our own models boost with it
            libraries.add("lightgbm")
    return {name: str(installed(name)) for name in sorted(libraries)}


def installed(name: str) -> str | None:
    """A library's version. The name may come from a run's file, so no other one is imported."""
    if name not in _TRUSTED_PACKAGES:
        return None
    try:
        return str(import_module(name).__version__)
    except ImportError:
        return None


def _untrusted_types(content: bytes) -> list[str]:
    import skops.io

    return sorted(set(skops.io.get_untrusted_types(data=content)) - set(TRUSTED))


def _name_by_package(content: bytes) -> bytes:
    """Name our classes by their package and not their file, which may move between releases."""

    def rename(node: dict[str, Any]) -> dict[str, Any]:
        if str(node.get("__module__")).startswith("eprofits.models."):
            return node | {"__module__": "eprofits.models"}
        return node

    rewritten = io.BytesIO()
    with ZipFile(io.BytesIO(content)) as old, ZipFile(rewritten, "w") as new:
        for name in old.namelist():
            member = old.read(name)
            if name == "schema.json":
                member = json.dumps(json.loads(member, object_hook=rename)).encode()
            new.writestr(name, member, compress_type=ZIP_DEFLATED, compresslevel=1)
    return rewritten.getvalue()


def _without_losses(part: Any) -> Any:
    """A copy that scores alike. A loss is needed only to train and decide, and may hold code."""
    kind = type(part)
    if kind in (list, tuple):
        return kind(_without_losses(member) for member in part)
    if isinstance(part, dict):
        mapping = copy.copy(part)
        mapping.update({key: _without_losses(member) for key, member in part.items()})
        return mapping
    is_known = kind.__module__.startswith(("sklearn.", "eprofits."))
    if not is_known or not hasattr(kind, "predict_proba"):
        return part
    classifier = copy.copy(part)
    vars(classifier).update(_without_losses(vars(part)))
    if isinstance(classifier, TakesCosts):
        classifier.loss = None
        classifier.__dict__.pop("economics_", None)
    return classifier
