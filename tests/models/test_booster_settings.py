"""A booster's own settings must not undo the costs."""

import numpy as np
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from xgboost import XGBClassifier

from cost_problems import problem
from eprofits.metrics import cost_loss
from eprofits.models import CSBoostClassifier
from messages import refused

X, Y, _ = problem(400)
COSTS = {"fp_cost": 1, "fn_cost": 8}
SMALL = {
    XGBClassifier: {"n_jobs": 1},
    LGBMClassifier: {"n_jobs": 1, "verbose": -1},
    CatBoostClassifier: {"thread_count": 1, "silent": True},
}


def fit(kind, features=X, verbose=False, **settings):
    booster = kind(n_estimators=5, **SMALL[kind], **settings)
    return CSBoostClassifier(booster, verbose=verbose).fit(features, Y, **COSTS)


@pytest.mark.parametrize("booster", ["gbtree", "dart", "gblinear"])
def test_xgboosts_marker_of_a_missing_value_holds_at_prediction(booster):
    gaps = np.where(X > 0.5, np.nan, X)
    marked = np.where(X > 0.5, -999, X)
    settings = {"booster": booster}
    expected = fit(XGBClassifier, gaps, **settings).decision_function(gaps)
    scores = fit(XGBClassifier, marked, missing=-999, **settings).decision_function(marked)
    np.testing.assert_allclose(scores, expected)


def test_a_linear_booster_learns_the_costs():
    fitted = fit(XGBClassifier, booster="gblinear")
    assert cost_loss(Y, fitted.predict(X), **COSTS) < 0.7 * (Y == 0).sum()


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        *((LGBMClassifier, {name: "binary"}) for name in ("loss", "app", "application")),
        (LGBMClassifier, {"objective_type": "binary"}),
        (LGBMClassifier, {"objective": "multiclass", "num_class": 2}),
        (XGBClassifier, {"objective": "multi:softprob", "num_class": 2, "base_score": 0.9}),
        (CatBoostClassifier, {"objective": "Logloss", "class_names": [0, 1], "target_border": 2}),
        (CatBoostClassifier, {"eta": 0.05, "verbose": True}),
    ],
)
def test_its_objective_is_replaced_and_nothing_is_written(kind, settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scores = fit(kind, **settings).decision_function(X)
    np.testing.assert_array_equal(scores, fit(kind).decision_function(X))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("kind", "settings", "cause"),
    [
        (LGBMClassifier, {"boosting_type": "rf", "colsample_bytree": 0.5}, "RF mode"),
        (XGBClassifier, {"early_stopping_rounds": 2}, "early stopping"),
        (CatBoostClassifier, {"use_best_model": True}, "use_best_model"),
    ],
)
def test_a_setting_that_cannot_work_is_named(kind, settings, cause):
    with refused("unsupported-booster-setting", match=cause):
        fit(kind, **settings)
