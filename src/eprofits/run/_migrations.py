"""From each released version of the run folder's format to the next, in memory, at load.

No other code knows of an old version. A migration names its keys as text, and uses no constant or
class of the package, because it must go on doing the same when those change.
"""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl


@dataclass
class RunFiles:
    """The content of a run's files, which a migration changes in place."""

    version: int
    settings: dict[str, Any]
    results: dict[str, Any]
    history: dict[str, Any] | None
    response: dict[str, Any] | None
    training: pl.DataFrame
    export: dict[str, Any] | None = None  # no release before version 3 kept one


def _to_version_2(files: RunFiles) -> None:
    """Version 1 had no windows."""
    files.settings["window"] = None


def _to_version_3(files: RunFiles) -> None:
    """Version 2 left a run's findings in its results, and held its warnings as plain text."""
    settings = files.settings
    # The first runs of version 2 had no offers, currencies or calibrated scores.
    settings.setdefault("limits", None)
    settings.setdefault("currency", None)
    settings.setdefault("score_scales", {})
    settings["uniform_columns"] = []
    settings["joined"] = {}
    _mark_outdated_models(settings["model"])
    # Nothing recorded whether the user had stated a term, but few would state the paper's.
    papers_terms = {"offer_rate": 0.1, "min_contact_cost": 5, "contact_rate": 0.3, "accept_rate": 1}
    settings["unstated_terms"] = [
        term for term, default in papers_terms.items() if settings["economics"].get(term) == default
    ]
    if files.response is None:
        results = files.results
        winner = results["winner"]
        profits = {row["name"]: row["e_profits"] for row in results["models"]}
        beat_baselines = results["beat_baselines"]
        warnings = results["warnings"]
        reads_scores = True
        settings["value_scale"] = None
    else:
        winner = files.response["winner"]
        profits = files.response["judged"]["profits"]
        beat_baselines = files.response["judged"]["sure"]
        warnings = files.response["judged"]["warnings"]
        responder = files.response["responder"]
        reads_scores = "log odds of churn" in responder["features"]
        settings["value_scale"] = responder["worth"]
        files.response = _uplift_of_version_3(responder)
        files.response["errors"] = _effect_errors(files.results)
        _remove_stand_ins(files)
    settings["score"] = winner if settings["model"] is None and reads_scores else None
    # Its lists and ledgers know the run by this key.
    digest = hashlib.sha256(json.dumps([winner, profits], sort_keys=True).encode())
    settings["provenance"] = {
        "key": f"run-{digest.hexdigest()[:12]}",
        "winner": winner,
        "profits": profits,
        "beat_baselines": beat_baselines,
        "warnings": [_diagnostic(text) for text in warnings],
        "score_faults": {},
    }
    if files.response is None and settings["model"] is None and not settings["score_scales"]:
        settings["provenance"]["score_faults"] = _score_faults(list(profits), warnings)


def _score_faults(names: list[str], warnings: list[str]) -> dict[str, str]:
    """Version 2 had only its warnings to say which scores were no probabilities."""
    openings = {"not-calibrated": "is not calibrated", "reversed-scores": "gives higher scores"}
    faults = {}
    for name in names:
        for fault, opening in openings.items():
            if any(text.startswith(f"{name!r} {opening}") for text in warnings):
                faults[name] = fault
    return faults


def _mark_outdated_models(model: dict[str, Any] | None) -> None:
    """In version 2, predict_proba of a model that trains on costs gave a score with costs in it."""
    if model is None:
        return
    for member in model.get("members", ()):
        if _reads_cost_scores(member["recipe"], wrapped=False):
            member["outdated"] = True


def _reads_cost_scores(recipe: Any, wrapped: bool) -> bool:
    """Whether a model that trains on costs is inside one that may call its predict_proba."""
    if isinstance(recipe, list):
        return any(_reads_cost_scores(part, wrapped) for part in recipe)
    if not isinstance(recipe, dict):
        return False
    if "settings" not in recipe:
        return _reads_cost_scores(list(recipe.values()), wrapped)
    name = recipe["estimator"]
    if re.match("CS(Logit|Boost|Tree|Forest|Bagging)|B2Boost|Prof(Logit|MPM|MEMPM|Tree|SR)", name):
        return wrapped
    passes_scores_on = re.match("Pipeline|RobustCS|BiasRe(weighing|sampling)", name)
    return _reads_cost_scores(list(recipe["settings"].values()), wrapped or not passes_scores_on)


def _uplift_of_version_3(responder: dict[str, Any]) -> dict[str, Any]:
    return {
        "features": responder["features"],
        "offers": responder["offers"],
        "outcome": responder["outcome"],
        "horizon": responder["horizon"],
        "doubt": _diagnostic(responder["doubt"]) if responder["doubt"] else None,
        "models": responder["models"],
        "always_positive": responder["always"],
        "tried": responder["covered"],
    }


def _effect_errors(results: dict[str, Any]) -> dict[str, Any]:
    """Version 2 had only the effects' 95% intervals, in its results."""
    intervals = [effect["interval"] for effect in results["effects"]]
    return {
        "by_offer": [(high - low) / (2 * 1.959964) for low, high in intervals],
        "control_outcome": results["control_outcome"],
        "share_worth_contacting": results["worth_contacting"] / results["customers"],
    }


def _remove_stand_ins(files: RunFiles) -> None:
    """Version 2 of learn made up a column of lifetime values and a label where it had none."""
    made_up_value = "value of the outcome"
    made_up_label = "left before the campaign"
    if files.settings["value_scale"] is not None:
        files.settings["economics"]["clv"] = None
        files.training = files.training.drop(made_up_value, strict=False)
    if files.settings["roles"].get("label") == made_up_label:
        del files.settings["roles"]["label"]
        files.training = files.training.drop(made_up_label, strict=False)


def _diagnostic(text: str) -> dict[str, Any]:
    """Any sentence after the first may be advice, so each becomes a hint."""
    message, *hints = re.split(r"(?<=[.?]) (?=[A-Z`'])", text)
    return {"code": "stored-warning", "message": message, "hints": hints}


_MIGRATIONS: dict[int, Callable[[RunFiles], None]] = {2: _to_version_2, 3: _to_version_3}
FORMAT_VERSION = max(_MIGRATIONS)


def migrate(files: RunFiles) -> None:
    """Bring the files of any released version to the present one."""
    while files.version < FORMAT_VERSION:
        files.version += 1
        _MIGRATIONS[files.version](files)
