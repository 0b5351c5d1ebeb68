"""Fitted models on disk, through skops, and the versions that they depend on."""

import copy
import io
import json
from importlib import import_module
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from eprofits import models
from eprofits._text import listing
from eprofits.diagnostics import InputError
from eprofits.models._loss import TakesCosts

# Each is known to the recipes by its last name, and so may move between modules.
BOOSTERS = {
    "lightgbm.sklearn.LGBMClassifier": None,
    "lightgbm.sklearn.LGBMRegressor": None,
    "xgboost.sklearn.XGBClassifier": "xgboost",
    "xgboost.sklearn.XGBRegressor": "xgboost",
    "catboost.core.CatBoostClassifier": "catboost",
    "catboost.core.CatBoostRegressor": "catboost",
    "interpret.glassbox._ebm._ebm.ExplainableBoostingClassifier": "ebm",
}
OURS = {name: getattr(models, name) for name in models.__all__}
# Besides scikit-learn's estimators and the plain containers, which skops trusts by itself.
TRUSTED = [
    *BOOSTERS,
    *(f"eprofits.models.{name}" for name in (*OURS, "Calibration", "Features", "Nodes")),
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


def _without_losses(value: Any) -> Any:
    """A copy that scores alike. A loss is needed only to train and decide, and may hold code."""
    if type(value) in (list, tuple):
        return type(value)(map(_without_losses, value))
    if isinstance(value, dict):
        own = copy.copy(value)
        own.update({key: _without_losses(each) for key, each in value.items()})
        return own
    known = type(value).__module__.startswith(("sklearn.", "eprofits."))
    needs_loss = getattr(getattr(value, "_calibration", None), "needs_gains", False)
    if needs_loss or not (known and hasattr(type(value), "predict_proba")):
        return value
    own = copy.copy(value)
    vars(own).update(_without_losses(vars(value)))
    if isinstance(own, TakesCosts):
        own.loss = None
        own.__dict__.pop("economics_", None)
    return own


def dump(fitted: list[Any]) -> bytes:
    import skops.io

    return _by_package(skops.io.dumps(_without_losses(fitted)))


def stored(fitted: list[Any]) -> tuple[bytes | None, str | None]:
    """The file's content and the reason why it would not load, either of which may be None."""
    try:
        content = dump(fitted)
        if foreign := _foreign(content):
            return content, f"it holds {listing(foreign)}, which is outside the trusted types"
        load(content)
    except Exception as error:  # a user's estimator can fail to serialise in any way
        return None, f"skops cannot store it ({str(error).rstrip('.')})"
    return content, None


def _foreign(content: bytes) -> list[str]:
    """Read only the types' names."""
    import skops.io

    return sorted(set(skops.io.get_untrusted_types(data=content)) - set(TRUSTED))


def check_types(content: bytes) -> None:
    if foreign := _foreign(_by_package(content)):
        raise refusal(foreign)


def load(content: bytes) -> list[Any]:
    import skops.io

    return list(skops.io.loads(_by_package(content), trusted=TRUSTED))


def refusal(names: list[str]) -> InputError:
    return InputError(
        f"The run's model holds {listing(names)}, which is outside the trusted types. Loading it "
        "could run unknown code, so it is not loaded. If the code is your own, pass the Study "
        "itself, which compare() returns, to plan() in Python."
    )


def versions(fitted: list[Any]) -> dict[str, str]:
    """Return the versions of the libraries that the fitted models depend on."""
    names = {"eprofits", "numpy", "sklearn", "skops"}
    for model in fitted:
        parts = [model, *getattr(model, "get_params", dict)().values()]
        found = {type(each).__module__.partition(".")[0] for each in parts}
        names |= found & {path.partition(".")[0] for path in BOOSTERS}
        names |= {"lightgbm"} if "eprofits" in found else set()
    return {name: str(installed(name)) for name in sorted(names)}


def installed(name: str) -> str | None:
    if name not in {path.partition(".")[0] for path in (*TRUSTED, "skops")}:
        return None
    try:
        return str(import_module(name).__version__)
    except ImportError:
        return None
