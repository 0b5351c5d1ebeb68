"""Each migration of the run folder, on the least that it reads."""

import polars as pl
import pytest

from eprofits.run._migrations import FORMAT_VERSION, RunFiles, migrate

RESULTS = {
    "winner": "logit",
    "models": [{"name": "logit", "e_profits": 5.0}, {"name": "rf", "e_profits": -1.0}],
    "beat_baselines": ["logit"],
    "warnings": ["It is 0.5 of it. Set `seed=`. `jobs=` helps too."],
}


def study_files(version, **settings):
    return RunFiles(
        version=version,
        settings={"model": None, "economics": {}} | settings,
        results=RESULTS,
        history=None,
        response=None,
        training=pl.DataFrame(),
    )


def learnt_files(features, worth=None, label="churned", clv="worth"):
    responder = {
        "features": features,
        "offers": [],
        "outcome": None,
        "worth": worth,
        "horizon": 3,
        "doubt": "It may be chance.",
        "models": [],
        "always": True,
        "covered": [{"age": {"low": 1, "high": 2}}],
    }
    judged = {"profits": {"uplift": 2.0}, "sure": [], "warnings": []}
    return RunFiles(
        version=2,
        settings={"model": None, "roles": {"label": label}, "economics": {"clv": clv}},
        results={
            "effects": [{"interval": [0.0, 3.919928]}],
            "control_outcome": 0.2,
            "worth_contacting": 50,
            "customers": 200,
        },
        history=None,
        response={"winner": "score", "judged": judged, "responder": responder},
        training=pl.DataFrame({"age": [1], label: [False], clv: [1.0]}),
    )


def migrated(files):
    migrate(files)
    assert files.version == FORMAT_VERSION
    return files


def test_version_1_has_no_window():
    assert migrated(study_files(1)).settings["window"] is None


@pytest.mark.parametrize("version", [1, 2])
def test_keys_that_came_within_version_2_get_their_defaults(version):
    settings = migrated(study_files(version)).settings
    assert settings["limits"] is None
    assert settings["currency"] is None
    assert settings["score_scales"] == {}


def test_version_2_keeps_what_it_has():
    stored = {"window": 3, "limits": {"budget": 9}, "currency": "EUR", "score_scales": {"a": {}}}
    assert migrated(study_files(2, **stored)).settings.items() >= stored.items()


def test_a_studys_findings_move_into_its_settings():
    assert migrated(study_files(2)).settings["provenance"] == {
        "key": "run-327a2779d7f1",
        "winner": "logit",
        "profits": {"logit": 5.0, "rf": -1.0},
        "beat_baselines": ["logit"],
        "warnings": [
            {
                "code": "stored-warning",
                "message": "It is 0.5 of it.",
                "hints": ["Set `seed=`.", "`jobs=` helps too."],
            }
        ],
        "score_faults": {},
    }


def test_the_papers_terms_count_as_unstated():
    economics = {"accept_rate": 1.0, "offer_rate": 0.05, "contact_rate": 0.3}
    settings = migrated(study_files(2, economics=economics)).settings
    assert settings["unstated_terms"] == ["contact_rate", "accept_rate"]


def test_a_warning_of_reversed_scores_is_remembered_as_their_fault():
    files = study_files(2)
    files.results = RESULTS | {"warnings": ["'rf' gives higher scores to customers who stayed."]}
    assert migrated(files).settings["provenance"]["score_faults"] == {"rf": "reversed-scores"}


def test_the_winner_is_a_column_of_scores_only_if_one_is_read():
    assert migrated(study_files(2)).settings["score"] == "logit"
    assert migrated(study_files(2, model={"members": []})).settings["score"] is None
    assert migrated(learnt_files(["log odds of churn"])).settings["score"] == "score"
    assert migrated(learnt_files(["age"])).settings["score"] is None


def test_a_learnt_run_keeps_its_response_and_its_real_columns():
    files = migrated(learnt_files(["age"]))
    assert files.response == {
        "errors": {"by_offer": [1.0], "control_outcome": 0.2, "share_worth_contacting": 0.25},
        "features": ["age"],
        "offers": [],
        "outcome": None,
        "horizon": 3,
        "doubt": {"code": "stored-warning", "message": "It may be chance.", "hints": []},
        "models": [],
        "always_positive": True,
        "tried": [{"age": {"low": 1, "high": 2}}],
    }
    assert files.settings["provenance"]["profits"] == {"uplift": 2.0}
    assert files.settings["economics"]["clv"] == "worth"
    assert files.training.columns == ["age", "churned", "worth"]


def test_a_learnt_run_loses_the_columns_that_it_made_up():
    scale = {"factor": 2.0, "column": None}
    files = migrated(
        learnt_files(["age"], scale, label="left before the campaign", clv="value of the outcome")
    )
    assert files.settings["value_scale"] == scale
    assert files.settings["economics"]["clv"] is None
    assert files.settings["roles"] == {}
    assert files.training.columns == ["age"]


def test_the_present_version_is_left_alone():
    assert migrated(study_files(FORMAT_VERSION)).settings == {"model": None, "economics": {}}
