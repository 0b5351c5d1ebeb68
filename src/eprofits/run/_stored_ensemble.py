"""The winning model in a run folder: stored as it was fitted, or else fitted again at load."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from eprofits import diagnostics
from eprofits.diagnostics import InputError
from eprofits.economics._economics import unit_economics
from eprofits.models._encoding import Features
from eprofits.models._wrapping import raw_scores
from eprofits.risk._ensemble import Ensemble, Member
from eprofits.run import _estimator_specs, _folder, _model_files
from eprofits.run._format import StoredEnsemble, StoredMember, read_calibration, write_calibration
from eprofits.run._run import CustomerModel
from eprofits.selection import _fitting

_PASS_THE_STUDY = "Pass the Study itself, which compare() returns, to plan() in Python"
_COMPARED_ROWS = 1000


def store_ensemble(
    ensemble: Ensemble, customers: CustomerModel
) -> tuple[StoredEnsemble, bytes | None]:
    """Return its description, and its model file if it has one. If it would not open, say so."""
    stored: StoredEnsemble = {
        "columns": ensemble.features.names,
        "levels": ensemble.features.levels,
        "library": ensemble.library,
        "members": [_describe(member) for member in ensemble.members],
    }
    content, fault = _model_files.serialise([member.model for member in ensemble.members])
    if fault is None:
        return stored, content
    if _refits_alike(ensemble, stored["members"], customers):
        stored["refit"] = True
        return stored, None
    diagnostics.show(
        "model-not-stored",
        f"plan will not open this run's model from its folder: {fault}, and it cannot be fitted "
        "again from its settings.",
        hint=f"{_PASS_THE_STUDY}, or choose another model.",
    )
    stored["fault"] = fault
    return stored, content


def _describe(member: Member) -> StoredMember:
    stored: StoredMember = {"recipe": None, "encode": member.encode, "calibration": None}
    with suppress(InputError):
        stored["recipe"] = _estimator_specs.to_spec(member.estimator)
    if member.calibration:
        stored["calibration"] = write_calibration(member.calibration)
    return stored


def _refits_alike(
    ensemble: Ensemble, members: list[StoredMember], customers: CustomerModel
) -> bool:
    if not all(member["recipe"] for member in members):
        return False
    rows = customers.training[ensemble.features.names].head(_COMPARED_ROWS)
    try:
        for original, member in zip(ensemble.members, members, strict=True):
            X = ensemble.features.matrix(rows) if original.encode else rows
            refitted = _refit(member, ensemble.features, customers)
            if not np.allclose(raw_scores(original.model, X), raw_scores(refitted, X), atol=1e-6):
                return False
    except Exception:  # as a pipeline may, on rows that are not of the user's own frame
        return False
    return True


def load_ensemble(
    stored: StoredEnsemble, versions: dict[str, str], customers: CustomerModel, folder: Path
) -> Ensemble:
    """``versions`` are those of the libraries that it was fitted with."""
    if "fault" in stored:
        raise InputError(
            f"This run's model cannot be opened: {stored['fault']}.",
            code="model-not-stored",
            hint=f"{_PASS_THE_STUDY}.",
        )
    features = Features(stored["columns"], stored["levels"])
    library = stored["library"]
    changed = _changed_versions(versions)
    can_refit = all(member["recipe"] for member in stored["members"])
    if stored.get("refit") or (changed and can_refit):
        if changed:
            diagnostics.warn(
                "model-refitted",
                f"The run was made with other versions of its libraries ({changed}), so its model "
                "was refitted on the stored training rows, with the same settings and calibration. "
                "Its scores may differ slightly from before.",
            )
        models = [_refit(member, features, customers) for member in stored["members"]]
        library = None
    else:
        models = _load_models(folder / _folder.MODEL, changed)

    members = []
    for model, member in zip(models, stored["members"], strict=True):
        calibration = member["calibration"]
        curve = None if calibration is None else read_calibration(calibration)
        members.append(Member(model, encode=member["encode"], calibration=curve))
    return Ensemble(features, members, library)


def _changed_versions(versions: dict[str, str]) -> str:
    changes = []
    for name, then in versions.items():
        now = _model_files.installed(name)
        if now != then:
            changes.append(f"{name} {then}, now {now or 'missing'}")
    return ", ".join(changes)


def _load_models(path: Path, changed_versions: str) -> list[Any]:
    if not path.exists():
        raise InputError(
            "This run was saved without its model.",
            code="model-not-stored",
            hint=f"{_PASS_THE_STUDY}.",
        )
    models = _model_files.load(path.read_bytes())
    if changed_versions:
        diagnostics.warn(
            "model-from-other-versions",
            f"The run was made with other versions of its libraries ({changed_versions}). Its "
            "model was loaded as it is, because its settings could not be stored to train it "
            "again.",
            hint="It may score differently than before, so run compare again.",
        )
    return models


def _refit(member: StoredMember, features: Features, customers: CustomerModel) -> Any:
    training = customers.training
    inputs = training[features.names]
    y = customers.churned(training)
    data = _fitting.TrainingData.from_customers(
        features,
        inputs,
        inputs,
        y,
        unit_economics(customers.economics),
        training,
        customers.schema.table_roles,
    )
    rows = np.arange(len(y))
    estimator = _estimator_specs.from_spec(member["recipe"])
    fit = _fitting.Fit(estimator, member["encode"], rows, rows[:2], keep=True)
    result = _fitting.run(fit, data)
    if result.error:
        raise InputError(
            f"The run's model could not be refitted: {result.error}", code="refit-failed"
        )
    return result.model
