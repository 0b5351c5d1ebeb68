"""Families, objectives, stored fits and clusters."""

import importlib
import json
import os
import subprocess
import sys
import warnings
from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import LocalCluster
from lightgbm import LGBMClassifier
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from xgboost import XGBClassifier

from eprofits import Economics, compare
from eprofits.metrics import AUEPC, Cost, Metric, empc_score, expected_cost_loss
from eprofits.selection._families import resolve_families
from estimators import Logged
from messages import codes, refused, warning

NUMBERS = ["usage_hours", "support_tickets", "tenure_months", "monthly_revenue"]
QUICK = {"folds": 3, "jobs": 1}
GRID = {"n_estimators": [12, 3, 7], "max_depth": [2, 4]}


@pytest.mark.parametrize(
    ("estimator", "grid", "fits"),
    [
        (RandomForestClassifier(random_state=0), GRID, 6),
        (GradientBoostingClassifier(random_state=0, subsample=0.7), GRID, 6),
        (XGBClassifier(random_state=0, n_jobs=1, colsample_bytree=0.7), GRID, 6),
        (LGBMClassifier(random_state=0, n_jobs=1, verbose=-1, colsample_bytree=0.7), GRID, 6),
        (LGBMClassifier(boosting_type="dart", random_state=0, n_jobs=1, verbose=-1), GRID, 18),
        (LGBMClassifier(boost="dart", random_state=0, n_jobs=1, verbose=-1), GRID, 18),
        (
            make_pipeline(
                StandardScaler(),
                FunctionTransformer(lambda x: x),
                "passthrough",
                RandomForestClassifier(random_state=0),
            ),
            {"randomforestclassifier__n_estimators": [3, 9]},
            3,
        ),
    ],
    ids=["rf", "gbc", "xgb", "lgbm", "dart", "alias", "pipeline"],
)
def test_one_set_of_fits_picks_what_a_search_for_each_objective_does(
    customers, estimator, grid, fits, capsys
):
    X, y = customers.select(NUMBERS), (customers["churned"] == "Yes").to_numpy().astype(int)
    economics = Economics(revenue="monthly_revenue", tenure="tenure_months").fit(X[:1000], y[:1000])
    cost = expected_cost_loss.scorer(fp_cost=20, fn_cost="monthly_revenue")
    scorers = {
        "auc": "roc_auc",
        "accuracy": "accuracy",
        "f1": "f1",
        "emp": empc_score.scorer(),
        "e-profits": economics.scorer(),
        "e-profits-arr-top": copy(economics).set_params(retention_rate="arr").scorer(top=0.2),
        "auepc": economics.scorer(AUEPC()),
        "expected_cost_loss": cost,
    }
    folds = StratifiedKFold(3)
    study = compare(
        X.with_columns(churn=y),
        models={"mine": (estimator, grid)},
        tune_on=[*list(scorers)[:-2], Metric(economics.cost_matrix(), AUEPC()), cost],
        holdout=np.arange(1000, 1500),
        folds=folds,
        calibrate=False,
        jobs=1,
        progress=True,
    )
    assert f"Tuning: {fits} of {fits}\n" in capsys.readouterr().err
    found = (
        GridSearchCV(estimator, grid, scoring=scorers, cv=folds, refit=False)
        .fit(pd.DataFrame(X[:1000].to_dict(as_series=False)), y[:1000])
        .cv_results_
    )
    for row in study.statistics["by_objective"].to_dicts():
        scores = found[f"mean_test_{row['objective']}"]
        best = found["params"][scores.argmax()]
        assert row["parameters"] == " ".join(
            f"{k.rpartition('__')[2]}={v}" for k, v in best.items()
        )
        assert abs(row["cv_score"]) == pytest.approx(abs(scores.max()))


@pytest.mark.slow
def test_every_family_runs_from_the_command(command, customers):
    customers[:500].drop("city", "age", "autopay", "plan").write_csv("small.csv")
    models = ("--models", "gbc,xgb,cbc,ebm", "--tune-on", "all", "--folds", 2, "--jobs", 1)
    status, out, _ = command("compare", "small.csv", *models, "--out", "run", "--json")
    result = json.loads(out)
    assert (status, result["warnings"]) == (0, [])
    assert len(result["statistics"]["by_objective"]) == 6 * 5
    assert min(row["auc"] for row in result["models"]) > 0.7
    assert Path("run/model.skops").exists()
    assert json.loads(Path("run/timings.json").read_text())["seconds"]["ebm"]["fitting"] > 0


def test_a_missing_package_names_its_extra(customers, monkeypatch):
    monkeypatch.setitem(sys.modules, "catboost", None)
    with refused("missing-extra", match=r"eprofits\[catboost\]"):
        compare(customers, models="logit,cbc")


def test_failures_are_reported_and_never_win(customers):
    models = {"some": (Logged(), {"fault": ["nan", "raises", None]}), "all": Logged(fault="raises")}
    study = compare(customers, models=models, **QUICK)
    assert study.table.select("name", "parameters").rows() == [("some", "fault=None")]
    assert codes(study) == ["candidates-failed", "candidates-failed"]
    assert "2 candidates of 'some' failed" in study.warnings[0]
    assert "RuntimeError: out of luck" in study.warnings[1]


def test_a_nan_objective_never_wins(customers):
    class Fussy(Cost):
        def score(self, costs, sample):
            return np.nan if len(set(sample.scores)) <= 2 else super().score(costs, sample)

    metric = Metric(Economics().cost_matrix(), Fussy())
    models = {"tree": (Logged(), {"max_depth": [1, 3]})}
    study = compare(customers, models=models, tune_on=metric, **QUICK)
    assert study.table["parameters"][0] == "max_depth=3"
    assert "its fussy is NaN" in warning(study, "candidates-failed")


def test_a_fit_is_reused_only_with_the_same_data_and_settings(customers, tmp_path):
    log = tmp_path / "log"

    def fits(frame=customers, depths=(2, 3), **settings):
        log.write_text("")
        models = {"tree": (Logged(str(log)), {"max_depth": depths})}
        compare(frame, models=models, out=tmp_path / "run", force=True, **QUICK | settings)
        return len(log.read_text()) - 1  # the winner is always refitted, to be stored

    assert fits() == 6
    assert fits() == 0
    assert fits(economics=Economics(margin=0.6, accept_rate=0.4), tune_on="e-profits") == 0
    for path in (tmp_path / "run" / "fits").iterdir():
        path.write_bytes(path.read_bytes()[:200])
    assert fits() == 6
    assert fits(depths=(2, 3, 4)) == 3
    assert fits(seed=1) == 6
    assert fits(drop="age") == 6
    assert fits(customers.with_columns(pl.col("usage_hours") + (pl.int_range(pl.len()) == 9))) == 6


def test_fits_are_not_reused_once_the_users_code_changes(customers, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def cv_score(depth):
        path = tmp_path / "own_model.py"
        path.write_text(
            "from sklearn.tree import DecisionTreeClassifier as Tree\n"
            f"__version__, DEPTH = '1', {depth}\n"
            "class Own(Tree):\n"
            "    def fit(self, X, y): return Tree.fit(self.set_params(max_depth=DEPTH), X, y)\n"
        )
        os.utime(path, (0, 0))
        try:
            models = {"own": importlib.import_module("own_model").Own()}
            study = compare(customers, models=models, out=tmp_path / "run", force=True, **QUICK)
        finally:
            del sys.modules["own_model"]
        return study.table["cv_score"][0]

    assert cv_score(1) != cv_score(3)


def test_estimators_in_a_grid_are_seeded(customers):
    grid = {"logged": [RandomForestClassifier(3)]}
    first, second = (
        compare(customers, models={"rf": (make_pipeline(Logged()), grid)}, **QUICK)
        for _ in range(2)
    )
    assert first.table.equals(second.table)


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_result(customers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    customers.write_parquet("customers.parquet")
    program = (
        f"import sys; sys.path.append({str(Path(__file__).parents[1])!r})\n"
        "from eprofits import compare; from estimators import Logged\n"
        "models = {'tree': (Logged('log', dies_at=7), {'max_depth': [2, 3, 4, 5]})}\n"
        "compare('customers.parquet', models=models, folds=3, jobs=1, tune_on='all', out='killed')"
    )

    def run_program():
        return subprocess.run([sys.executable, "-c", program], check=False).returncode

    def fits_so_far():
        return len(Path("log").read_text())

    assert (run_program(), fits_so_far()) == (9, 7)
    assert not Path("killed/results.json").exists()
    assert run_program() == 0
    resumed = fits_so_far() - 7
    models = {"tree": (Logged("log", dies_at=7), {"max_depth": [2, 3, 4, 5]})}
    compare("customers.parquet", models=models, folds=3, jobs=1, tune_on="all", out="whole")
    whole = fits_so_far() - resumed - 7
    assert whole - resumed == 6
    for name in ("results.json", "report.html", "predictions.parquet"):
        assert (tmp_path / "killed" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
@pytest.mark.slow
def test_a_cluster_gives_the_local_result_when_a_worker_dies(customers, tmp_path):
    log = tmp_path / "log"
    models = {"logit": "logit", "tree": (Logged(str(log), dies_at=4), {"max_depth": [2, 3, 4]})}
    quiet = {
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet) as cluster:
        remote = compare(customers, models=models, folds=3, scheduler=cluster.scheduler_address)
    assert len(log.read_text()) > 10  # nine folds and a refit, and the fit that died
    assert remote.to_dict() == compare(customers, models=models, **QUICK).to_dict()


@pytest.mark.parametrize(
    ("settings", "code", "named"),
    [
        ({"tune_on": "auk"}, "unknown-name", "Did you mean 'auc'"),
        ({"tune_on": [expected_cost_loss]}, "zero-costs", None),
        ({"tune_on": [empc_score, empc_score]}, "duplicate-name", "'empc_score'"),
        ({"grid": "papers"}, "unknown-name", "Did you mean 'paper'"),
        ({"segment": "plans"}, "unknown-name", "Did you mean 'plan'"),
    ],
)
def test_bad_settings(customers, settings, code, named):
    with refused(code, match=named):
        compare(customers, **QUICK | settings)


def test_only_the_leading_built_in_setting_is_fitted_on_every_fold(customers, capsys):
    given = {"folds": 5, "jobs": 1, "progress": True}
    raced = compare(customers, models="logit", **given)
    progress = capsys.readouterr().err
    assert "Trying settings: 8 of 8" in progress
    assert "Tuning: 3 of 3" in progress
    assert "reusing" not in progress
    # A user's own grid is never raced, and here it holds just the setting that led.
    family = resolve_families("logit", "small", 0, {})["logit"]
    ((name, _),) = family.grid.items()
    chosen = float(raced.table["parameters"][0].partition("=")[2])
    full = compare(customers, models={"logit": (family.estimator, {name: [chosen]})}, **given)
    assert full.table["cv_score", "e_profits"].equals(raced.table["cv_score", "e_profits"])
    compare(customers, models={"logit": (family.estimator, family.grid)}, **given)
    assert "Tuning: 20 of 20" in capsys.readouterr().err


def test_threads_give_one_threads_result_and_leave_the_warning_filters_alone(customers):
    filters = list(warnings.filters)
    one, several = (compare(customers, folds=2, jobs=jobs).table for jobs in (1, 3))
    assert one.equals(several)
    assert warnings.filters == filters


def test_a_further_objective_does_not_change_what_the_first_one_picks(customers):
    one, more = (
        compare(customers, models="logit", tune_on=goals, folds=5, jobs=1, seed=3).table
        for goals in ("accuracy", "accuracy,log-loss,auc,f1")
    )
    assert one.equals(more)
