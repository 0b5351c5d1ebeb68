"""What a plan needs of a finished run, and how that is stored and loaded."""

import hashlib
import json
import warnings
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
import polars as pl
from sklearn.base import clone

from eprofits import diagnostics
from eprofits.data._labels import Labels
from eprofits.data._schema import Schema
from eprofits.data._tenure import Dates
from eprofits.diagnostics import DataWarning, InputError
from eprofits.economics import _retention_setting
from eprofits.economics._economics import Economics, with_context
from eprofits.economics._horizon import Horizon
from eprofits.economics._limits import Limits
from eprofits.evaluation._results import Results
from eprofits.io._writers import Writer
from eprofits.models._calibration import Calibration
from eprofits.models._encoding import Features
from eprofits.models._score_scale import ScoreScale
from eprofits.models._wrapping import raw_scores
from eprofits.response._uplift import UpliftModel
from eprofits.risk._ensemble import Ensemble, Member
from eprofits.run import _estimator_specs, _model_files
from eprofits.run import _folder as folder
from eprofits.selection import _fitting
from eprofits.selection._final_fit import Deployed, Forecaster


@dataclass(frozen=True)
class ValidationSummary:
    """What the run found, which a plan must not forget."""

    profits: dict[str, float]  # of each model
    sure: Sequence[str]  # the models that surely beat the simple baselines
    warnings: Sequence[str]


@dataclass(frozen=True)
class Run:
    roles: dict[str, str]
    labels: Labels
    dates: Dates
    economics: Economics  # fitted
    learnt: pl.DataFrame
    winner: str
    judged: ValidationSummary
    model: Ensemble | None  # none if the scores were made elsewhere
    forecaster: Forecaster | None = None  # of a history
    responder: UpliftModel | None = None  # of an experiment
    limits: Limits = field(default_factory=Limits)  # that the models were judged under
    scales: dict[str, ScoreScale] = field(default_factory=dict)  # of calibrated score columns
    currency: str | None = None

    @property
    def schema(self) -> Schema:
        return Schema(
            self.roles,
            self.labels,
            self.dates,
            self.learnt.schema,
            self.economics._pricing.valuation.window,
            self.forecaster.recipe if self.forecaster else None,
        )

    @property
    def text(self) -> set[str]:
        """The features that are levels, even where they look like numbers."""
        tried = self.responder.covered[0] if self.responder else {}
        levels = {name for name, extent in tried.items() if "levels" in extent}
        return levels | {*(self.model.features.levels if self.model else ())}

    @property
    def key(self) -> str:
        """Names the run on its lists, wherever its folder is."""
        found = json.dumps([self.winner, self.judged.profits], sort_keys=True)
        return f"run-{hashlib.sha256(found.encode()).hexdigest()[:12]}"

    @classmethod
    def of(
        cls, results: Results, model: Ensemble | Deployed | None, warnings: Sequence[str]
    ) -> Self:
        trial, name = results.trial, results.winner.name
        read = trial.customers.roles, trial.customers.labels, trial.customers.dates
        profits = {row.name: row.e_profits for row in results.models}
        judged = ValidationSummary(profits, results.beat_baselines, warnings)
        given: dict[str, Any] = {"limits": trial.limits, "scales": trial.scales}
        given |= {"currency": trial.settings.currency}
        if isinstance(model, Deployed):
            learnt = model.economics, model.learnt
            return cls(*read, *learnt, name, judged, model.model, model.forecaster, **given)
        return cls(*read, trial.economics, trial.learnt, name, judged, model, **given)

    def economics_with(self, changes: dict[str, Any], period: Horizon) -> Economics:
        economics: Economics = with_context(
            clone(self.economics).set_params(**changes), horizon=period
        )
        economics._check_settings()
        return economics._learn(self.learnt, self.learnt[self.roles["label"]])

    def writers(self, settings: dict[str, Any]) -> dict[str, Writer]:
        economics = self.economics.get_params(deep=False)
        economics["retention"] = _retention_setting.to_json(economics["retention"])
        fitted = [] if self.model is None else [each.model for each in self.model.members]
        own: dict[str, Any] = {
            "roles": self.roles,
            "labels": asdict(self.labels),
            "dates": asdict(self.dates),
            "economics": economics,
            "window": self.economics._pricing.valuation.window,
            "limits": self.limits.to_json(),
            "currency": self.currency,
            "score_scales": {name: asdict(each) for name, each in self.scales.items()},
        }
        described, content = self._stored_model(self.model) if self.model else (None, None)
        own |= {"model": described}
        stored = settings | own | {"versions": _model_files.versions(fitted)}
        writers = {
            folder.SETTINGS: folder.versioned_json(stored),
            folder.TRAINING: self.learnt.write_parquet,
        }
        if self.forecaster:
            writers[folder.HISTORY] = folder.versioned_json(self.forecaster.to_json())
        if self.responder:
            taught = {"winner": self.winner, "judged": asdict(self.judged)}
            writers[folder.RESPONSE] = folder.versioned_json(
                taught | {"responder": self.responder.to_json()}
            )
        return writers | ({folder.MODEL: lambda path: path.write_bytes(content)} if content else {})

    def _stored_model(self, winner: Ensemble) -> tuple[dict[str, Any], bytes | None]:
        """Store it fitted, or else as a recipe. If neither would open, say so now."""
        described = _described(winner)
        content, fault = _model_files.stored([each.model for each in winner.members])
        if fault is None:
            return described, content
        if self._refits_alike(winner, described["members"]):
            return described | {"refit": True}, None
        warnings.warn(
            (
                f"plan will not open this run's model from its folder: {fault}, and it cannot be "
                "fitted again from its settings. Pass the Study itself, which compare() returns, "
                "to plan() in Python, or choose another model."
            ),
            DataWarning,
            stacklevel=4,
        )
        return described | {"fault": fault}, content

    def _refits_alike(self, winner: Ensemble, members: list[dict[str, Any]]) -> bool:
        if not all(each["recipe"] for each in members):
            return False
        rows = self.learnt[winner.features.names].head(1000)
        try:
            for old, member in zip(winner.members, members, strict=True):
                X = winner.features.matrix(rows) if old.encode else rows
                new = self._refitted(member, winner.features)
                if not np.allclose(raw_scores(old.model, X), raw_scores(new, X), atol=1e-6):
                    return False
        except Exception:  # as a pipeline may, on rows that are not of the user's own frame
            return False
        return True

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls._load(path)
        except InputError:
            raise
        except Exception as error:  # the checksums can be edited too
            raise folder.damaged(path, f"{type(error).__name__}: {error}") from error

    @classmethod
    def _load(cls, path: Path) -> Self:
        # Foreign code is named, even where its checksum would have the file refused anyway.
        if (path / folder.MODEL).is_file():
            with suppress(BadZipFile, zlib.error):
                _model_files.check_types((path / folder.MODEL).read_bytes())
        files = folder.read_run(path)
        settings, results, history = (
            files[folder.SETTINGS],
            files[folder.RESULTS],
            files.get(folder.HISTORY),
        )
        stated = settings["economics"]
        economics = Economics(
            **stated | {"retention": _retention_setting.from_json(stated["retention"])}
        )
        learnt, responder = pl.read_parquet((path / folder.TRAINING).read_bytes()), None
        if taught := files.get(folder.RESPONSE):
            name, judged = taught["winner"], ValidationSummary(**taught["judged"])
            responder = UpliftModel.from_json(taught["responder"])
        else:
            profits = {row["name"]: row["e_profits"] for row in results["models"]}
            name, judged = (
                results["winner"],
                ValidationSummary(profits, results["beat_baselines"], results["warnings"]),
            )
        labels, dates = Labels(**settings["labels"]), Dates(**settings["dates"])
        forecaster, period = (
            history and Forecaster.from_json(history),
            Horizon.of_label(settings.get("window")),
        )
        if forecaster:
            period = forecaster.recipe.period
            economics = with_context(economics, survival=forecaster.curves)
        run = cls(
            settings["roles"],
            labels,
            dates,
            economics,
            learnt,
            name,
            judged,
            None,
            forecaster,
            responder,
            Limits.from_json(settings.get("limits")),
            {k: ScoreScale.from_json(v) for k, v in settings.get("score_scales", {}).items()},
            settings.get("currency"),
        )
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # said at the time
            run = replace(run, economics=run.economics_with({}, period))
        return replace(run, model=settings["model"] and run._winner(path, settings))

    def _winner(self, path: Path, settings: dict[str, Any]) -> Ensemble:
        stored = settings["model"]
        features, members = Features(stored["columns"], stored["levels"]), stored["members"]
        changed = ", ".join(
            f"{name} {then}, now {now or 'missing'}"
            for name, then in settings["versions"].items()
            if (now := _model_files.installed(name)) != then
        )
        library = stored["library"]
        if fault := stored.get("fault"):
            raise InputError(
                f"This run's model cannot be opened: {fault}. Pass the Study itself, which "
                "compare() returns, to plan() in Python."
            )
        if stored.get("refit") or (changed and all(each["recipe"] for each in members)):
            if changed:
                diagnostics.uncoded(
                    f"The run was made with other versions of its libraries ({changed}), so its "
                    "model was refitted on the stored training rows, with the same settings and "
                    "calibration. Its scores may differ slightly from before."
                )
            fitted, library = [self._refitted(each, features) for each in members], None
        elif not (path / folder.MODEL).exists():
            raise InputError(
                "This run was saved without its model. Pass the Study itself, which compare() "
                "returns, to plan() in Python."
            )
        else:
            fitted = _model_files.load((path / folder.MODEL).read_bytes())
            if changed:
                diagnostics.uncoded(
                    f"The run was made with other versions of its libraries ({changed}). Its model "
                    "was loaded as it is, because its settings could not be stored to train it "
                    "again. It may score differently than before, so run compare again."
                )
        curves = [each["calibration"] and Calibration(**each["calibration"]) for each in members]
        parts = zip(fitted, (each["encode"] for each in members), curves, strict=True)
        return Ensemble(features, [Member(*each) for each in parts], library)

    def _refitted(self, member: dict[str, Any], features: Features) -> Any:
        inputs, y = self.learnt[features.names], self.learnt[self.roles["label"]].to_numpy()
        data = _fitting.TrainingData.of(
            features, inputs, inputs, y, self.economics._pricing, self.learnt, self.roles
        )
        estimator, rows = _estimator_specs.made(member["recipe"]), np.arange(len(y))
        fit = _fitting.Fit(estimator, member["encode"], rows, rows[:2], keep=True)
        if (outcome := _fitting.run(fit, data)).error:
            raise InputError(f"The run's model could not be refitted: {outcome.error}")
        return outcome.model


def _described(winner: Ensemble) -> dict[str, Any]:
    members = []
    for each in winner.members:
        recipe = None
        with suppress(InputError):
            recipe = _estimator_specs.recipe(each.estimator)
        calibration = each.calibration and asdict(each.calibration)
        members.append({"recipe": recipe, "encode": each.encode, "calibration": calibration})
    features = {"columns": winner.features.names, "levels": winner.features.levels}
    return features | {"library": winner.library, "members": members}
