import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from eprofits import Economics, KaplanMeier, compare
from eprofits.metrics import AUEPC, Metric, e_profits_score, empc_score
from messages import refused

QUICK = {"models": "logit", "folds": 3, "jobs": 1}


def test_leaderboard_against_independent_sums(study, customers):
    held = study.predictions
    train = customers.with_row_index().filter(~pl.col("index").is_in(held["row"].to_list()))
    test, y = customers[held["row"]], held["churned"].to_numpy()
    assert (len(train), len(test)) == (1050, 450)
    assert held["id"].to_list() == test["customer_id"].to_list()
    curve = KaplanMeier().fit(train["tenure_months"], train["churned"] == "Yes")
    rates = {
        "trr": curve.retention(test["tenure_months"]),
        "arr": curve.retention(train["tenure_months"]).mean(),
    }

    def profit(scores, rate="trr", **settings):
        values = {"revenue": test["monthly_revenue"], "retention": rates[rate]}
        return pytest.approx(e_profits_score(y, scores, **values, **settings))

    assert study.baselines["everyone"] == profit(np.ones(len(y)))
    assert study.baselines["perfect"] == profit(y, threshold="break-even")
    assert study.table["name"].sort().to_list() == ["average", "lgbm", "logit"]
    for row in study.table.to_dicts():
        p = held[f"probability_{row['name']}"].to_numpy()
        assert row["e_profits"] == profit(p, threshold="break-even")
        assert row["e_profits_per_customer"] * 450 == profit(p, threshold="break-even")
        assert row["e_profits_at_half"] == profit(p)
        assert row["e_profits_top"] == profit(p, threshold="break-even", top=0.2)
        assert row["e_profits_arr_top_at_half"] == profit(p, "arr", top=0.2)
        assert row["auc"] == pytest.approx(roc_auc_score(y, p))
        assert row["f1"] == pytest.approx(f1_score(y, p > 0.5))
        assert row["accuracy"] == pytest.approx(accuracy_score(y, p > 0.5))
        deciles = y[np.argsort(-p)].reshape(10, 45).sum(axis=1)
        assert row["top_decile_lift"] == pytest.approx(deciles[0] / 45 / y.mean(), rel=0.02)
        assert row["lift_index"] == pytest.approx(
            deciles @ np.arange(10, 0, -1) / 10 / y.sum(), 0.01
        )
        assert row["emp"] == pytest.approx(empc_score(y, p))
        assert row["emp_top"] == pytest.approx(
            empc_score(y[np.argsort(-p)[:90]], np.sort(p)[:-91:-1])
        )
        area = Metric(study.economics.cost_matrix(), AUEPC())
        assert row["auepc"] == pytest.approx(area(y, p, clv=held["clv"]))
        contacted = p > held["break_even"].to_numpy()
        saved = held["clv"].to_numpy()[contacted & y].sum()
        assert row["contacted"] == contacted.sum()
        assert row["spend"] == pytest.approx(saved - row["e_profits"])
        assert row["return_on_spend"] == pytest.approx(saved / row["spend"] - 1)
        fixed_list = profit(contacted, accept_rate=row["break_even_accept_rate"])
        assert fixed_list.expected == pytest.approx(0, abs=1e-6)


def test_winner_has_the_best_cross_validation_and_earns(study):
    assert study.table["cv_score"].to_list() == sorted(study.table["cv_score"])
    assert study.winner == study.table["name"][0]
    assert study.table["e_profits"][0] > study.baselines["everyone"]


def test_held_out_rows_decide_nothing(study, customers):
    held = pl.int_range(pl.len()).is_in(study.predictions["row"].to_list())
    changed = customers.with_columns(
        pl.when(held).then(pl.col(name).reverse()).otherwise(name).alias(name)
        for name in customers.columns
        if name not in ("churned", "customer_id")
    )
    other = compare(changed, models="logit,lgbm", folds=3, jobs=1)
    chosen = ["name", "cv_score", "parameters"]
    assert other.table[chosen].equals(study.table[chosen])
    assert other.economics.curve_.survival_.tolist() == study.economics.curve_.survival_.tolist()
    for key in ("simple_rule", "excluded"):
        assert other.to_dict()[key] == study.to_dict()[key]
    assert other.table["auc"][0] < study.table["auc"][0]


def test_a_seed_gives_one_result_for_any_number_of_jobs(study, customers):
    assert compare(customers, models="logit,lgbm", folds=3, jobs=2).to_html() == study.to_html()
    assert compare(customers, **QUICK, seed=1).baselines != study.baselines


def test_pandas_in_pandas_out(study, customers):
    frame = pd.DataFrame(customers.to_dict(as_series=False), index=np.arange(len(customers))[::-1])
    other = compare(frame, **QUICK)
    assert isinstance(other.figures["roc"].data, pd.DataFrame)
    assert other.table.loc[0, "e_profits"] == study.table.filter(name="logit")["e_profits"][0]


def test_own_estimator_is_tuned_and_calibrated_as_scikit_learn_would(customers):
    columns = make_column_transformer(
        (OneHotEncoder(), ["contract"]), (StandardScaler(), ["tenure_months", "usage_hours"])
    )
    mine = make_pipeline(columns, LinearSVC())
    grid = {"linearsvc__C": [1e-6, 1]}
    study = compare(customers, models={"svm": (mine, grid)}, folds=3, jobs=1)
    assert study.table["parameters"][0] == "C=1"
    held = study.predictions
    train = customers[np.setdiff1d(np.arange(len(customers)), held["row"])]
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    peer = CalibratedClassifierCV(mine, cv=folds, ensemble=False).fit(train, train["churned"])
    expected = peer.predict_proba(customers[held["row"]])[:, 1]
    np.testing.assert_allclose(held["probability_svm"], expected, atol=1e-3)


def test_awkward_column_names(customers, study):
    names = ["a,b", "a[b]", "a<b", "Educação", "a b", "a_b"]
    old = ["plan", "contract", "city", "age", "autopay", "usage_hours"]
    renamed = customers.rename(dict(zip(old, names, strict=True)))
    other = compare(renamed, models="logit,lgbm", folds=3, jobs=1)
    assert other.table.equals(study.table)
    rule = study.to_dict()["simple_rule"]
    for before, after in zip(old, names, strict=True):
        rule = rule.replace(f"{before} is", f"{after} is")
    assert other.to_dict()["simple_rule"] == rule


def test_the_currency_does_not_change_the_targets(customers):
    def targets(scale):
        frame = customers.with_columns(pl.col("monthly_revenue") * scale)
        held = compare(frame, economics=Economics(min_contact_cost=5 * scale), **QUICK).predictions
        return (held["probability_logit"] > held["break_even"]).to_list()

    assert targets(1) == targets(1000) == targets(0.001)


def test_run_folder_holds_the_results_and_predictions(study, tmp_path):
    study.save(tmp_path)
    assert json.loads((tmp_path / "results.json").read_text()) == {
        "format_version": 3,
        **study.to_dict(),
    }
    held = pl.read_parquet(tmp_path / "predictions.parquet")
    assert held.equals(study.predictions)
    assert pl.read_parquet(tmp_path / "table.parquet")[held["row"]]["customer_id"].equals(
        held["id"]
    )


def test_a_failed_save_loses_nothing(study, tmp_path, monkeypatch):
    study.save(tmp_path)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    with refused("output-exists"):
        study.save(tmp_path)

    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(pl.DataFrame, "write_parquet", full)
    with refused("write-failed", match="No space"):
        study.save(tmp_path, force=True)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("edit", "code", "named"),
    [
        (pl.lit("No").alias("churned"), "one-class", None),
        ((pl.int_range(pl.len()) < 4).alias("churned"), "class-too-small", "churners: there are 4"),
        (pl.col("tenure_months") - 2, "out-of-range", "Tenure 'tenure_months' .* negative"),
        (pl.col("monthly_revenue") / pl.col("support_tickets"), "not-finite", "infinite"),
        (pl.col("usage_hours") / pl.col("support_tickets"), "not-finite", "'usage_hours'"),
        (pl.col("monthly_revenue") * 0, "no-positive-value", None),
        (pl.col("plan").alias("monthly_revenue"), "not-numbers", "'monthly_revenue'"),
    ],
)
def test_bad_columns(customers, edit, code, named):
    with refused(code, match=named):
        compare(customers.with_columns(edit), **QUICK)


@pytest.mark.parametrize(
    ("settings", "code", "named"),
    [
        ({"label": "churnd"}, "unknown-name", "Did you mean 'churned'"),
        ({"churned": "Yess"}, "unknown-name", "Did you mean 'Yes'"),
        ({"models": "lgb"}, "unknown-name", "Did you mean 'lgbm'"),
        ({"models": [LogisticRegression()]}, "unnamed-estimator", None),
        (
            {"models": {"tree": (DecisionTreeClassifier(), {"depth": [1]})}},
            "invalid-estimator",
            "'tree'",
        ),
        (
            {"models": {"bad": LogisticRegression(tol=-1)}},
            "every-model-failed",
            "InvalidParameterError",
        ),
        ({"economics": {"margin": 0.3}}, "wrong-type", "takes an Economics"),
        ({"holdout": 30}, "out-of-range", "between 0 and 1"),
        ({"folds": 1}, "out-of-range", "at least 2"),
        ({"jobs": 0}, "out-of-range", "at least 1"),
        ({"seed": -1}, "out-of-range", "whole number"),
    ],
)
def test_bad_settings(customers, settings, code, named):
    with refused(code, match=named):
        compare(customers, **QUICK | settings)


def test_a_pipeline_sees_the_users_own_frame(customers):
    frame = pd.DataFrame(customers.to_dict(as_series=False)).astype({"contract": "category"})
    frame = frame.set_index("customer_id")
    frame.iloc[3, -1] = None

    def run(columns):
        mine = make_pipeline(
            make_column_transformer((OneHotEncoder(), columns)), LogisticRegression()
        )
        return compare(frame, models={"mine": mine}, folds=3, jobs=1), mine

    study, mine = run(make_column_selector(dtype_include="category"))
    assert study.predictions.equals(run(["contract"])[0].predictions)
    assert study.table["auc"][0] > 0.6
    assert study.predictions["id"].tolist() == frame.index[study.predictions["row"]].tolist()
    X, labels, scorer = frame[4:], frame["churned"][4:], study.economics.scorer()
    coded = labels == "Yes"
    assert scorer(mine.fit(X, labels), X, labels) == scorer(mine.fit(X, coded), X, coded)
