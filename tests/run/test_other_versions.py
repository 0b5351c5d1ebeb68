"""A run that was made with other versions of its libraries is right, or is refused."""

import shutil

import numpy as np
import pytest
import skops.io
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB

from eprofits import compare, simulate_customers
from eprofits.run import _model_files
from eprofits.run._migrations import _reads_cost_scores
from eprofits.run._storage import load_run
from messages import refused, warned
from run_files import edit_settings

FEW = simulate_customers(400, seed=3).drop("cancel_reason", "city")


class Foreign(GaussianNB):
    pass


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    without_recipe = CalibratedClassifierCV(GaussianNB(), cv=StratifiedKFold(2))
    for name, model in {"logit": "logit", "without recipe": without_recipe}.items():
        compare(FEW, models={name: model}, folds=2, jobs=1, out=folder / name)
    return folder


def aged(saved, name, tmp_path, edit_member=lambda member: None, library="sklearn"):
    """A copy of a run that claims to come from another version of a library."""

    def edit(settings):
        settings["versions"][library] = "0.1"
        edit_member(settings["model"]["members"][0])

    run = shutil.copytree(saved / name, tmp_path / "aged")
    edit_settings(run, edit)
    return run


def risks(folder):
    run = load_run(folder)
    return run.risk.score_rows(run.training)


def logit_recipe(member):
    return member["recipe"]["settings"]["steps"][-1]["tuple"][1]


def test_a_model_that_is_fitted_again_is_never_loaded(saved, tmp_path, monkeypatch):
    before = risks(saved / "logit")
    run = aged(saved, "logit", tmp_path)
    skops.io.dump([Foreign()], run / "model.skops")
    edit_settings(run, lambda settings: None)
    monkeypatch.setattr(skops.io, "loads", None)
    with warned("model-refitted"):
        assert risks(run) == pytest.approx(before)


def test_without_a_removed_setting_the_model_is_calibrated_anew(saved, tmp_path):
    def edit(member):
        logit_recipe(member)["settings"]["gone"] = "ovr"
        member["calibration"]["intercepts"] = [-4.0]  # as suited the model with that setting

    with warned("model-setting-removed") as texts:
        probability = risks(aged(saved, "logit", tmp_path, edit))
    assert "LogisticRegression(gone='ovr')" in texts[0]
    assert probability.mean() == pytest.approx((FEW["churned"] == "Yes").mean(), abs=0.03)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"estimator": "Gone"}, "no Gone"),
        ({"settings": {"solver": "gone"}}, "'solver'"),
        ({"settings": {"base": {"estimator": "GaussianNB", "settings": {}}}}, "inner model"),
    ],
)
def test_what_cannot_be_fitted_again_is_refused_with_its_cause(saved, tmp_path, change, cause):
    run = aged(saved, "logit", tmp_path, lambda member: logit_recipe(member).update(change))
    with refused("refit-failed", match=cause):
        risks(run)


def test_a_model_without_a_recipe_opens_if_it_scores_as_it_did(saved, tmp_path):
    run = aged(saved, "without recipe", tmp_path)
    np.testing.assert_array_equal(risks(run), risks(saved / "without recipe"))


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda member: member["scores"].reverse(), "no longer scores"),
        (lambda member: member.pop("scores"), "nothing shows"),
    ],
)
def test_otherwise_it_is_refused(saved, tmp_path, edit, cause):
    with refused("model-from-other-versions", match=cause):
        risks(aged(saved, "without recipe", tmp_path, edit))


def test_our_own_upgrade_needs_no_stored_scores(saved, tmp_path):
    run = aged(saved, "without recipe", tmp_path, lambda member: member.pop("scores"), "eprofits")
    np.testing.assert_array_equal(risks(run), risks(saved / "without recipe"))


def test_an_untrusted_type_is_not_loaded_for_want_of_a_recipe(saved, tmp_path, monkeypatch):
    run = aged(saved, "without recipe", tmp_path)
    skops.io.dump([Foreign()], run / "model.skops")
    edit_settings(run, lambda settings: None)
    loads = []
    monkeypatch.setattr(_model_files, "load", loads.append)
    with refused("model-from-other-versions", match="cannot load"):
        risks(run)
    assert not loads


def recipe(name, **settings):
    return {"estimator": name, "settings": settings}


TREE = recipe("CSTreeClassifier")


@pytest.mark.parametrize(
    ("stored", "outdated"),
    [
        (None, False),
        (TREE, False),
        (recipe("CSBaggingClassifier", estimator=TREE), False),
        (recipe("Pipeline", steps=[{"tuple": ["tree", TREE]}]), False),
        (recipe("ProfitClassifier", estimator=recipe("GaussianNB")), False),
        (recipe("ProfitClassifier", estimator=TREE), True),
        (recipe("VotingClassifier", estimators=[{"tuple": ["tree", TREE]}]), True),
    ],
)
def test_which_released_models_took_a_cost_score_for_a_probability(stored, outdated):
    assert _reads_cost_scores(stored, wrapped=False) == outdated
