"""Settings, and what a fitted model shows of itself."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_set_params

from cost_problems import model, problem
from eprofits import models as em
from messages import refused

X, Y, COSTS = problem(400)
GAIN = np.where(Y, COSTS["fn_cost"], -COSTS["fp_cost"])
PLAN = np.where(X[:, 1] > 0, "gold", "basic").tolist()
COLUMNS = {"plan": ["odd", *[None] * 6, *PLAN[7:]], "a": X[:, 0], "size": (X[:, 2] > 0).astype(str)}
FLAT = {"fn_cost": 3, "fp_cost": 1}


@pytest.mark.parametrize("library", [pd, pl])
def test_the_default_estimators_read_the_raw_frame(library):
    frame = library.DataFrame(COLUMNS)
    rule = em.ProfitClassifier({"n_estimators": 20}, calibrator=None).fit(frame, Y, **FLAT)
    [inner] = rule.estimators_
    for table in (frame, frame[["size", "a", "plan"]]):
        np.testing.assert_allclose(inner.predict_proba(table), rule.predict_proba(frame))
    np.testing.assert_allclose(
        clone(inner).fit(frame, Y).predict_proba(frame), rule.predict_proba(frame)
    )
    assert list(inner.feature_names_in_) == list(COLUMNS)
    encoded = inner[0].set_output(transform="pandas").transform(frame)
    plans = ["plan=(missing)", "plan=basic", "plan=gold", "plan=(rare)"]
    assert list(encoded) == ["a", *plans, "size=False", "size=True"]
    for name, level in zip(plans, [None, "basic", "gold", "odd"], strict=True):
        assert encoded[name].tolist() == [plan == level for plan in COLUMNS["plan"]]
    with refused("not-a-data-frame"):
        inner.predict(X[:, :3])


def test_the_default_is_tuned_and_explained_on_text():
    check_set_params("ProfitClassifier", em.ProfitClassifier())
    frame = pd.DataFrame(COLUMNS)
    grid = {"estimator__num_leaves": [2], "cv": [2]}
    search = GridSearchCV(em.ProfitClassifier().set_params(estimator__n_estimators=30), grid, cv=2)
    inner = search.fit(frame, Y, **FLAT).best_estimator_.estimators_[0]
    trees = inner[-1].booster_.dump_model()["tree_info"]
    assert [tree["num_leaves"] for tree in trees] == [2] * 30
    assert search.best_estimator_.get_params()["estimator__num_leaves"] == 2
    importances = permutation_importance(
        inner, frame, Y, scoring="roc_auc", n_repeats=1, random_state=0
    )
    assert importances.importances_mean.argmax() == 1


@pytest.mark.parametrize(
    ("estimator", "setting"),
    [
        (em.CSBoostClassifier(), "estimator__num_leaves"),
        (em.B2BoostClassifier("xgboost"), "estimator__max_depth"),
        (em.CSBaggingClassifier(n_estimators=2), "estimator__max_depth"),
        (em.ProfLogitClassifier(), "optimizer__population_size"),
    ],
)
def test_a_default_part_takes_settings(estimator, setting):
    def scores(unfitted):
        costs = {} if isinstance(unfitted, em.B2BoostClassifier) else COSTS
        return clone(unfitted).fit(X, Y, **costs).decision_function(X)

    changed = clone(estimator).set_params(**{setting: 2})
    assert (scores(changed) != scores(estimator)).any()
    part, _, name = setting.partition("__")
    usual = estimator._default_part(part, getattr(estimator, part)).get_params()[name]
    np.testing.assert_array_equal(scores(changed.set_params(**{setting: usual})), scores(estimator))


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        (em.CSLogitClassifier, "fp_cost", r"takes `fp_cost=` in fit\(\)"),
        (em.ProfitClassifier, "tp_cost", r"takes `tp_cost=` in fit\(\)"),
        (em.B2BoostClassifier, "clv", r"takes `clv=` in fit\(\)"),
        (partial(em.RobustCSClassifier, em.CSLogitClassifier()), "fn_cost", r"in fit\(\)"),
        (em.CSForestClassifier, "class_weight", "the costs weigh the classes"),
    ],
)
def test_a_cost_among_the_settings_is_sent_to_fit(kind, name, message):
    with pytest.raises(TypeError, match=message):
        kind(**{name: 1})
    code = "class-weights" if name == "class_weight" else "setting-belongs-in-fit"
    with refused(code, match=name):
        kind().set_params(**{name: 1})


def test_a_trees_importances_and_leaves_are_scikit_learns():
    limits = {"max_depth": 3, "min_samples_leaf": 20}
    tree = em.CSTreeClassifier(**limits, ccp_alpha=None).fit(X, Y, **COSTS)
    plain = DecisionTreeClassifier(**limits, random_state=0).fit(X, Y, sample_weight=np.abs(GAIN))
    np.testing.assert_allclose(tree.feature_importances_, plain.feature_importances_, atol=1e-5)
    np.testing.assert_array_equal(tree.apply(X), plain.apply(X))


@pytest.mark.parametrize(
    "estimator", [model("CSForest"), model("CSBagging", max_features=3), model("ProfTree")]
)
def test_importances_point_to_the_features_that_matter(estimator):
    assert not hasattr(estimator, "feature_importances_")
    importances = clone(estimator).fit(X[:, ::-1], Y, **COSTS).feature_importances_
    assert importances.sum() == pytest.approx(1)
    assert set(importances.argsort()[-2:]) == {2, 3}


def test_a_forests_leaves_fix_its_scores():
    forest = model("CSForest", n_estimators=2, max_depth=2).fit(X, Y, **COSTS)
    leaves = forest.apply(X)
    assert leaves.shape == (len(X), 2)
    scored = np.column_stack([leaves, forest.decision_function(X)])
    assert len(np.unique(scored, axis=0)) == len(np.unique(leaves, axis=0)) < 17


@pytest.mark.parametrize("name", ["CSTree", "CSThreshold", "RobustCS"])
def test_log_probabilities(name):
    fitted = model(name).fit(X, Y, **COSTS)
    np.testing.assert_allclose(np.exp(fitted.predict_log_proba(X)), fitted.predict_proba(X))


def test_a_time_limit_ends_the_search():
    hurried = model("ProfSR", max_time=0).fit(X, Y, **COSTS)
    usual = model("ProfSR", max_time=600).fit(X, Y, **COSTS)
    assert hurried.n_iter_ == 1 < usual.n_iter_
