"""Saving and loading a run. Only here is it asked which kind of risk or response a run has."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from eprofits.data._export_summary import ExportSummary
from eprofits.data._schema import Schema
from eprofits.diagnostics import DataWarning, InputError
from eprofits.economics._economics import unit_economics, with_context
from eprofits.io._writers import Writer
from eprofits.response._assumed import AssumedResponse
from eprofits.response._offer_response import OfferResponse
from eprofits.response._uplift import UpliftModel
from eprofits.risk._classifier import ClassifierRisk
from eprofits.risk._history import HistoryRisk
from eprofits.risk._risk_model import RiskModel, ScoreColumn, UnknownRisk
from eprofits.run import _folder, _format, _model_files
from eprofits.run._format import StoredHistory, StoredSettings, StoredUplift
from eprofits.run._migrations import RunFiles, migrate
from eprofits.run._run import CustomerModel, Run
from eprofits.run._stored_ensemble import load_ensemble, store_ensemble
from eprofits.run._stored_export import StoredExport, read_export, write_export
from eprofits.run._stored_schema import write_dates, write_labels


def run_writers(run: Run, options: dict[str, Any]) -> dict[str, Writer]:
    """The files that a plan needs, by name. ``options`` are the command's, for the record."""
    writers: dict[str, Writer] = {_folder.TRAINING: run.training.write_parquet}
    valuation = unit_economics(run.economics).valuation
    settings: StoredSettings = {
        "roles": run.schema.table_roles,
        "labels": write_labels(run.schema.table_labels),
        "dates": write_dates(run.schema.dates),
        "window": valuation.window,
        "uniform_columns": run.schema.uniform_columns,
        "joined": run.joined,
        "economics": _format.write_economics(run.economics),
        "unstated_terms": _format.write_unstated_terms(run.economics),
        "value_scale": _format.write_value_scale(valuation.context.scale),
        "limits": None,
        "currency": run.currency,
        "score": None,
        "score_scales": {},
        "model": None,
        "versions": _model_files.versions([]),
        "provenance": _format.write_provenance(run.provenance),
    }

    risk = run.risk
    if isinstance(risk, HistoryRisk):
        history = _format.write_history(run.schema, risk)
        writers[_folder.HISTORY] = _folder.versioned_json(history)
        if risk.latest is not None:
            writers[_folder.LATEST] = risk.latest.write_parquet
        risk = risk.ranker
    if isinstance(risk, ScoreColumn):
        settings["score"] = risk.column
        settings["score_scales"] = {
            name: _format.write_score_scale(scale) for name, scale in risk.scales.items()
        }
    elif isinstance(risk, ClassifierRisk):
        fitted = [member.model for member in risk.ensemble.members]
        settings["versions"] = _model_files.versions(fitted)
        settings["model"], content = store_ensemble(risk.ensemble, run)
        if content:
            writers[_folder.MODEL] = lambda path: path.write_bytes(content)
    elif not isinstance(risk, UnknownRisk):
        raise TypeError(f"A {type(risk).__name__} has no stored format.")

    if isinstance(run.response, UpliftModel):
        writers[_folder.RESPONSE] = _folder.versioned_json(_format.write_uplift(run.response))
    elif isinstance(run.response, AssumedResponse):
        settings["limits"] = _format.write_limits(run.response.judged_under)
    else:
        raise TypeError(f"A {type(run.response).__name__} has no stored format.")

    if run.export is not None:
        writers[_folder.EXPORT] = _folder.versioned_json(write_export(run.export), indent=None)
    writers[_folder.SETTINGS] = _folder.versioned_json({**options, **settings})
    return writers


def load_run(folder: Path) -> Run:
    """Open a run of any released version."""
    try:
        files = _folder.read_files(folder)
        migrate(files)
        return _build_run(files, folder)
    except InputError:
        raise
    except Exception as error:  # the checksums can be edited too
        raise _folder.damaged(folder, f"{type(error).__name__}: {error}") from error


def _build_run(files: RunFiles, folder: Path) -> Run:
    settings = cast(StoredSettings, files.settings)
    history = cast(StoredHistory | None, files.history)
    schema = _format.read_schema(settings, history)
    curves = None if history is None else _format.read_curves(history["curves"])
    economics = with_context(
        _format.read_economics(settings["economics"], settings["unstated_terms"]),
        survival=curves,
        scale=_format.read_value_scale(settings["value_scale"]),
    )
    customers = CustomerModel(schema, files.training, economics, UnknownRisk())
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # given at the time
        economics = customers.refit_economics({}, schema.label_horizon)
    customers = replace(customers, economics=economics)

    provenance = _format.read_provenance(settings["provenance"])
    risk = _load_ranker(settings, customers, folder)
    if history is not None and curves is not None:
        risk = _format.read_history_risk(history, ranker=risk, curves=curves)
        risk = replace(risk, latest=_folder.read_latest(folder))
    response: OfferResponse = AssumedResponse(_format.read_limits(settings["limits"]))
    if files.response is not None:
        response = _format.read_uplift(cast(StoredUplift, files.response))
    return Run(
        schema=schema,
        training=files.training,
        economics=customers.economics,
        risk=risk,
        response=response,
        provenance=provenance,
        currency=settings["currency"],
        export=_stored_export(files),
        joined=settings["joined"],
    )


def _stored_export(files: RunFiles) -> ExportSummary | None:
    return None if files.export is None else read_export(cast(StoredExport, files.export))


def export_behind(folder: Path) -> tuple[Schema, ExportSummary | None]:
    """How a run read its export, and what that said, without loading its model."""
    files = _folder.read_files(folder)
    migrate(files)
    settings = cast(StoredSettings, files.settings)
    schema = _format.read_schema(settings, cast(StoredHistory | None, files.history))
    return schema, _stored_export(files) or schema.summarise_training(files.training)


def economics_behind(folder: Path) -> dict[str, Any]:
    """The settings of a run's economics, without loading its model."""
    files = _folder.read_files(folder)
    migrate(files)
    return cast(StoredSettings, files.settings)["economics"]


def _load_ranker(settings: StoredSettings, customers: CustomerModel, folder: Path) -> RiskModel:
    if settings["model"] is not None:
        return ClassifierRisk(
            winner=settings["provenance"]["winner"],
            ensemble=load_ensemble(settings["model"], settings["versions"], customers, folder),
            pricing=unit_economics(customers.economics),
            training=customers.training,
        )
    if settings["score"] is not None:
        scales = {
            name: _format.read_score_scale(scale)
            for name, scale in settings["score_scales"].items()
        }
        return ScoreColumn(settings["score"], scales)
    return UnknownRisk()
