"""Fitting a stored model again, from its settings and the run's training rows."""

from dataclasses import replace

import numpy as np

from eprofits import diagnostics
from eprofits.economics._economics import unit_economics
from eprofits.models._calibration import Calibration
from eprofits.models._encoding import Features
from eprofits.models._score_scale import assign_folds
from eprofits.models._wrapping import trains_on_costs
from eprofits.risk._ensemble import Member
from eprofits.run import _estimator_specs
from eprofits.run._format import (
    StoredMember,
    read_member,
)
from eprofits.run._run import CustomerModel
from eprofits.selection import _fitting


def refit(stored: StoredMember, features: Features, customers: CustomerModel) -> Member:
    removed_settings: list[str] = []
    estimator = _estimator_specs.from_spec(stored["recipe"], removed_settings)
    training = customers.training
    inputs = training[features.names]
    data = _fitting.TrainingData.from_customers(
        features,
        inputs,
        inputs,
        customers.churned(training),
        unit_economics(customers.economics),
        training,
        customers.schema.table_roles,
    )
    rows = np.arange(len(training))
    fit = _fitting.Fit(estimator, stored["encode"], rows, rows[:2], keep=True)
    member = read_member(_run(fit, data).model, stored)
    if removed_settings:
        diagnostics.warn(
            "model-setting-removed",
            f"The run's model was made with {', '.join(removed_settings)}, which the installed "
            "version no longer takes. It was fitted again without that, so it may not be the best "
            "model any more.",
            hint="Run compare again to choose among the settings that there are now.",
        )
    if member.calibration and (removed_settings or stored.get("outdated")):
        return replace(member, calibration=_recalibrate(fit, data, customers))
    return member


def _recalibrate(
    fit: _fitting.Fit, data: _fitting.TrainingData, customers: CustomerModel
) -> Calibration:
    """Learn the calibration anew, out of fold, for a model whose scores have changed."""
    groups = None
    if group_column := customers.schema.table_roles.get("group"):
        groups = customers.training[group_column].rank("dense").fill_null(0).to_numpy()
    folds = assign_folds(data.y, groups, seed=0)
    scores = np.empty(len(folds))
    for fold in np.unique(folds):
        held_out = folds == fold
        train = np.flatnonzero(~held_out)
        test = np.flatnonzero(held_out)
        scores[test] = _run(replace(fit, train=train, test=test, keep=False), data).scores
    gains = data.gains if trains_on_costs(fit.estimator) else None
    return Calibration.fit(scores, data.y, gains=gains)


def _run(fit: _fitting.Fit, data: _fitting.TrainingData) -> _fitting.FitResult:
    result = _fitting.run(fit, data)
    if result.error:
        raise _estimator_specs.cannot_refit(result.error.rstrip("."))
    return result
