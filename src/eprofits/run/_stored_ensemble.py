"""The winning model in a run folder: stored as it was fitted, or else fitted again at load."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eprofits import diagnostics
from eprofits._arrays import Floats
from eprofits.diagnostics import InputError
from eprofits.models import HazardClassifier
from eprofits.models._encoding import Features
from eprofits.models._wrapping import raw_scores
from eprofits.risk._ensemble import Ensemble, Member
from eprofits.run import _estimator_specs, _folder, _model_files
from eprofits.run._format import (
    StoredEnsemble,
    StoredMember,
    read_member,
    write_calibration,
)
from eprofits.run._run import CustomerModel

_PASS_THE_STUDY = "Pass the Study itself, which compare() returns, to plan() in Python"
_COMPARED_ROWS = 1000
_STORED_SCORES = 100
_SCORE_ALIKE = {"eprofits", "numpy", "skops"}  # a model that loads scores alike in any version


def store_ensemble(
    ensemble: Ensemble, customers: CustomerModel
) -> tuple[StoredEnsemble, bytes | None]:
    """Return its description, and its model file if it has one. If it would not open, say so."""
    stored: StoredEnsemble = {
        "columns": ensemble.features.names,
        "levels": ensemble.features.levels,
        "library": ensemble.library,
        "members": [_describe(member, ensemble.features, customers) for member in ensemble.members],
    }
    for_file = [member.model for member in ensemble.members if not _has_plain_state(member)]
    if not for_file:
        return stored, None
    content, fault = _model_files.serialise(for_file)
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


def _has_plain_state(member: Member) -> bool:
    """It is then stored as a history's curves are, and a plan is spared skops's slow import."""
    return type(member.model) is HazardClassifier


def _describe(member: Member, features: Features, customers: CustomerModel) -> StoredMember:
    stored: StoredMember = {"recipe": None, "encode": member.encode, "calibration": None}
    try:
        stored["recipe"] = _estimator_specs.to_spec(member.estimator)
    except InputError:
        scores = _first_scores(member, features, customers, _STORED_SCORES)
        if scores is not None:
            stored["scores"] = scores.tolist()
    if _has_plain_state(member):
        stored["state"] = member.model._state()  # noqa: SLF001
    if member.calibration:
        stored["calibration"] = write_calibration(member.calibration)
    return stored


def _first_scores(
    member: Member, features: Features, customers: CustomerModel, count: int
) -> Floats | None:
    """The scores of the first training rows, or None if the model cannot give them."""
    rows = customers.training[features.names].head(count)
    try:
        return raw_scores(member.model, features.matrix(rows) if member.encode else rows)
    except Exception:  # as a pipeline may, on rows that are not of the user's own frame
        return None


def _are_alike(scores: ArrayLike | None, others: ArrayLike | None) -> bool:
    return scores is not None and others is not None and np.allclose(scores, others, atol=1e-6)


def _refits_alike(
    ensemble: Ensemble, members: list[StoredMember], customers: CustomerModel
) -> bool:
    if not all(member["recipe"] for member in members):
        return False
    for original, member in zip(ensemble.members, members, strict=True):
        try:
            refitted = _refit(member, ensemble.features, customers)
        except InputError:
            return False
        scores = _first_scores(original, ensemble.features, customers, _COMPARED_ROWS)
        new_scores = _first_scores(refitted, ensemble.features, customers, _COMPARED_ROWS)
        if not _are_alike(scores, new_scores):
            return False
    return True


def load_ensemble(
    stored: StoredEnsemble, versions: dict[str, str], customers: CustomerModel, folder: Path
) -> Ensemble:
    """``versions`` are those of the libraries that it was fitted with."""
    path = folder / _folder.MODEL
    if "fault" in stored:
        if path.exists():
            _model_files.check_types(path.read_bytes())
        raise InputError(
            f"This run's model cannot be opened: {stored['fault']}.",
            code="model-not-stored",
            hint=f"{_PASS_THE_STUDY}.",
        )
    features = Features(stored["columns"], stored["levels"])
    changed = _changed_versions(versions)
    refits = [
        bool(member["recipe"] and (changed or stored.get("refit") or member.get("outdated")))
        for member in stored["members"]
    ]
    loaded = [] if all(refits) else _fitted_models(stored["members"], path, changed)

    members = []
    for place, stored_member in enumerate(stored["members"]):
        if refits[place]:
            members.append(_refit(stored_member, features, customers))
            continue
        member = read_member(loaded[place], stored_member)
        if changed:
            _check_scores(member, stored_member.get("scores"), features, customers, changed)
        members.append(member)
    if changed and any(refits):
        diagnostics.warn(
            "model-refitted",
            f"The run was made with other versions of its libraries ({_listed(changed)}), so its "
            "model was refitted on the stored training rows. Its scores may differ slightly from "
            "before.",
        )
    return Ensemble(features, members, None if all(refits) else stored["library"])


def _changed_versions(versions: dict[str, str]) -> dict[str, str]:
    """For each library whose version has changed, the words that say so."""
    changes = {}
    for name, then in versions.items():
        now = _model_files.installed(name)
        if now != then:
            changes[name] = f"{name} {then}, now {now or 'missing'}"
    return changes


def _listed(changed: dict[str, str]) -> str:
    return ", ".join(changed.values())


def _fitted_models(members: list[StoredMember], path: Path, changed: dict[str, str]) -> list[Any]:
    needs_file = any("state" not in member for member in members)
    from_file = iter(_load_models(path, changed) if needs_file else [])
    models = []
    for member in members:
        if "state" in member:
            models.append(HazardClassifier._restored(member["state"]))  # noqa: SLF001
        else:
            models.append(next(from_file))
    return models


def _load_models(path: Path, changed: dict[str, str]) -> list[Any]:
    if not path.exists():
        raise InputError(
            "This run was saved without its model.",
            code="model-not-stored",
            hint=f"{_PASS_THE_STUDY}.",
        )
    content = path.read_bytes()
    try:
        _model_files.check_types(content)
        return _model_files.load(content)
    except Exception as error:
        if not changed:
            raise
        raise _from_other_versions(changed, "these versions cannot load it") from error


def _check_scores(
    member: Member,
    scores_then: list[float] | None,
    features: Features,
    customers: CustomerModel,
    changed: dict[str, str],
) -> None:
    """Refuse a model that was loaded under other versions, unless it scores as it did."""
    if scores_then is None:
        if changed.keys() - _SCORE_ALIKE:
            raise _from_other_versions(changed, "nothing shows that it still scores as it did")
        return
    scores = _first_scores(member, features, customers, len(scores_then))
    if not _are_alike(scores, scores_then):
        raise _from_other_versions(changed, "it no longer scores as it did")


def _from_other_versions(changed: dict[str, str], cause: str) -> InputError:
    return InputError(
        f"The run was made with other versions of its libraries ({_listed(changed)}). Its model "
        f"has settings that could not be stored, so it cannot be fitted again, and {cause}.",
        code="model-from-other-versions",
        hint=_estimator_specs.AFTER_AN_UPGRADE,
    )


def _refit(stored: StoredMember, features: Features, customers: CustomerModel) -> Member:
    from eprofits.run._refitting import refit  # slow to import, and most runs open without it

    return refit(stored, features, customers)
