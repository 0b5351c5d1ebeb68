"""A run opens in a plan, or says as it is saved that it will not."""

import json
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from eprofits import Economics, Family, Offer, compare, plan, simulate_customers
from eprofits import models as em
from eprofits.api._result import run_of
from eprofits.metrics import mpc_score
from eprofits.run._stored_ensemble import load_ensemble, store_ensemble
from estimators import Logged
from messages import refused, warned

FEW = simulate_customers(200, seed=3).drop("cancel_reason", "city")
FREE = Offer("free", cost=0, contact_cost=0)
# Each with whether it is stored fitted.
OPENING = {
    "calibrated": (CalibratedClassifierCV(GaussianNB(), cv=StratifiedKFold(2)), True),
    "network": (MLPClassifier(3, tol=1e9, n_iter_no_change=2), True),
    "vote": (VotingClassifier([("a", em.CSLogitClassifier(loss=mpc_score))], voting="soft"), True),
    "on economics": (em.CSLogitClassifier(loss=Economics()), True),
    "rule": (em.ProfitClassifier({"n_estimators": 5}, Economics(), cv=2), True),
    "neighbours": (KNeighborsClassifier(), False),
}


def studied(model, table=FEW):
    return compare(table, models={"own": model}, folds=2, jobs=1)


def risks(run, table=FEW):
    return plan(run, table, offers=FREE, window=12).contacts["churn_probability"]


@pytest.mark.parametrize("name", OPENING)
def test_it_opens_and_scores_as_it_did(name, tmp_path):
    model, as_fitted = OPENING[name]
    study = studied(model)
    with warnings.catch_warnings(action="error"):
        study.save(tmp_path)
    assert (tmp_path / "model.skops").exists() == as_fitted
    np.testing.assert_allclose(risks(tmp_path), risks(study))


def test_a_hazard_model_is_stored_as_plain_values_alone_or_beside_others(tmp_path):
    study = studied(Family(em.HazardClassifier(), encode=False))
    study.save(tmp_path)
    assert not (tmp_path / "model.skops").exists()
    assert risks(tmp_path).equals(risks(study))

    run = run_of(study)
    hazard = run.risk.ensemble
    (other,) = run_of(studied(GaussianNB())).risk.ensemble.members
    mixed = replace(hazard, members=[*hazard.members, other, *hazard.members])
    stored, content = store_ensemble(mixed, run)
    (tmp_path / "model.skops").write_bytes(content)
    opened = load_ensemble(json.loads(json.dumps(stored)), {}, run, tmp_path)
    for member, original in zip(opened.members, mixed.members, strict=True):
        assert type(member.model) is type(original.model)


def test_a_pipeline_on_pandas_columns_is_fitted_again(tmp_path):
    table = pd.DataFrame(FEW.to_dict(as_series=False))
    columns = make_column_transformer(("passthrough", ["tenure_months", "support_tickets"]))
    study = studied(make_pipeline(columns, KNeighborsClassifier()), table)
    study.save(tmp_path)
    np.testing.assert_allclose(risks(tmp_path, table), risks(study, table))


@pytest.mark.parametrize(
    ("model", "cause", "code"),
    [
        (Logged(), "estimators.Logged", "untrusted-model"),
        (
            make_pipeline(FunctionTransformer(np.sort), GaussianNB()),
            "numpy.sort",
            "untrusted-model",
        ),
    ],
)
def test_otherwise_saving_says_why_it_will_not(model, cause, code, tmp_path):
    with warned("model-not-stored") as texts:
        studied(model).save(tmp_path)
    assert cause in texts[0]
    with refused(code, match=cause):
        risks(tmp_path)


def test_a_refit_that_differs_is_not_relied_on(tmp_path):
    study = studied(KNeighborsClassifier())
    [member] = study._run.risk.ensemble.members
    member.model[-1]._y = 1 - member.model[-1]._y
    with warned("model-not-stored") as texts:
        study.save(tmp_path)
    assert "KDTree" in texts[0]
