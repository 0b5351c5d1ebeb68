"""Decision rules, and the repair of training rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from cost_problems import loss, model, problem
from eprofits import Economics
from eprofits import metrics as m
from eprofits import models as em
from messages import refused, warned

X, Y, COSTS = problem()
GROUP = X[:, 0] + X[:, 3] > 0.3


def test_the_threshold_is_elkans():
    costs = {"tp_cost": 1, "fp_cost": 5, "fn_cost": 20, "tn_cost": 2}
    rule = model("CSThreshold").fit(X, Y, **costs)
    assert rule.threshold_ == pytest.approx(3 / 22)
    np.testing.assert_array_equal(rule.predict(X), rule.predict_proba(X)[:, 1] > 3 / 22)


@pytest.mark.parametrize("calibrator", ["sigmoid", "isotonic", None])
def test_costs_at_predict_decide_row_by_row(calibrator):
    rule = model("CSThreshold", calibrator=calibrator).fit(X, Y, **COSTS)
    miss, alarm = np.random.default_rng(0).normal(1, 2, (2, len(X)))  # some pay the other way
    p = rule.predict_proba(X)[:, 1]
    np.testing.assert_array_equal(
        rule.predict(X, fn_cost=miss, fp_cost=alarm), p * miss > (1 - p) * alarm
    )
    with warned("costs-averaged") as texts:
        np.testing.assert_array_equal(rule.predict(X), p > rule.threshold_)
    assert "'fn_cost', 'fp_cost'" in texts[0]
    means = {name: costs.mean() for name, costs in COSTS.items()}
    np.testing.assert_array_equal(rule.predict(X, **means), p > rule.threshold_)


@pytest.mark.parametrize("name", ["CSThreshold", "CSRate"])
def test_an_empirical_cut_is_chosen_out_of_fold(name):
    # A deep forest ranks its own training rows perfectly, which would give the share of positives.
    settings = {"estimator": RandomForestClassifier(30), "calibrator": None}
    rule = model(name, loss=loss(m.MaxProfit()), **settings).fit(X, Y, fn_cost=20, fp_cost=1)
    assert rule.predict(problem(seed=1)[0]).mean() > Y.mean() + 0.2


def test_a_rate_takes_the_best_rows_rounding_up():
    rule = model("CSRate", rate=0.1).fit(X, Y, **COSTS)
    costs = {cell: values[:95] for cell, values in COSTS.items()}
    chosen = np.flatnonzero(rule.predict(X[:95], **costs))
    assert set(chosen) == set(rule.expected_gain(X[:95], **costs).argsort()[-10:])
    assert rule.predict(X[[0] * 20], fn_cost=1, fp_cost=1).sum() == 2  # ties cannot stretch it


@pytest.mark.parametrize("library", [pd, pl])
def test_a_cost_trained_pipeline_forecasts_what_it_earns(library):
    def frame(seed):
        table, y, _ = problem(8000, seed)
        return library.DataFrame(
            dict(zip("abcd", table.T, strict=True)) | {"value": np.exp(5 + table[:, 2])}
        ), y

    train, y = frame(3)
    new, later = frame(4)
    pipeline = make_pipeline(
        make_column_transformer(("passthrough", list("abc"))),
        em.CSLogitClassifier(loss=loss(m.LogCost())),
    )
    matrix = m.CostMatrix().add_tp_benefit("0.3 * clv - 20").add_fp_cost(20)
    metric = m.Metric(matrix, m.Cost())
    rule = em.ProfitClassifier(pipeline, metric.scorer(clv="value")).fit(train, y)
    chosen = rule.predict(new) == 1
    clv = np.asarray(new["value"])
    earned = (0.3 * clv * later - 20)[chosen].sum()
    assert rule.expected_gain(new)[chosen].sum() == pytest.approx(earned, rel=0.08)
    for dear in (clv > 300, clv < 150):
        assert rule.predict_proba(new)[dear, 1].mean() == pytest.approx(
            later[dear].mean(), abs=0.04
        )
    named = em.ProfitClassifier(pipeline, metric).fit(train, y, clv="value")
    np.testing.assert_array_equal(named.predict(new), chosen)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_the_default_takes_a_raw_table_and_beats_contacting_everyone(customers, library):
    frame = customers.drop("churned")
    y = customers["churned"].to_numpy()
    frame = frame.rename({frame.columns[-1]: 'a,"b"'})
    frame = frame if library == "polars" else pd.DataFrame(frame.to_dict(as_series=False))
    economics = Economics(revenue="monthly_revenue", tenure="tenure_months", pos_label="Yes")
    rule = em.ProfitClassifier(loss=economics, cv=3).fit(frame[:1000], y[:1000])
    economics.fit(frame[:1000], y[:1000])
    new = frame[1000:]
    p = rule.predict_proba(frame[1000:])[:, 1]
    np.testing.assert_array_equal(rule.predict(new) == "Yes", p > economics.break_even(new))
    everyone = economics.scorer(threshold=0)(rule, new, y[1000:])
    assert economics.scorer()(rule, new, y[1000:]) > everyone


def test_columns_named_like_costs_follow_their_rows_in_a_search():
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], **COSTS}).sample(frac=1, random_state=0)
    scorer = m.expected_savings_score.scorer(fn_cost="fn_cost", fp_cost="fp_cost")
    search = GridSearchCV(model("Profit"), {"estimator__tol": [1e-4, 1e-3]}, scoring=scorer, cv=2)
    rule = search.fit(frame, Y[frame.index]).best_estimator_
    p = rule.predict_proba(frame)[:, 1]
    np.testing.assert_array_equal(rule.predict(frame), p * frame.fn_cost > (1 - p) * frame.fp_cost)


def test_outlying_costs_are_repaired_within_their_class():
    miss = 10 + 2 * X[:, 2] + np.random.default_rng(0).uniform(-0.1, 0.1, len(X))
    wild = np.flatnonzero(Y)[np.argsort(X[Y == 1, 0])[:12]]
    spoilt = miss.copy()
    spoilt[[*wild, np.argmin(Y)]] = 1e5
    robust = model("RobustCS").fit(X, Y, fn_cost=spoilt, fp_cost=3)
    assert set(np.flatnonzero(robust.outliers_["fn_cost"])) == set(wild)
    np.testing.assert_allclose(robust.costs_["fn_cost"][Y == 1], miss[Y == 1], atol=0.2)
    clean = model("CSLogit").fit(X, Y, fn_cost=miss, fp_cost=3)
    naive = model("CSLogit").fit(X, Y, fn_cost=spoilt, fp_cost=3)
    assert robust.score(X, clean.predict(X)) > 0.99 > 0.9 > naive.score(X, clean.predict(X))


def test_only_marked_parameters_are_repaired():
    matrix = m.CostMatrix().add_fn_cost("a").add_fp_cost("b").alias("alarm", "b")
    robust = model("RobustCS", loss=m.Metric(matrix.mark_outlier_sensitive("b"), m.Cost()))
    assert list(robust.fit(X, Y, a=COSTS["fn_cost"], alarm=COSTS["fp_cost"]).costs_) == ["alarm"]


class Spy(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        self.seen_ = X, y, np.ones(len(y)) if sample_weight is None else sample_weight
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize("method", ["Reweighing", "Resampling", "Relabeling"])
def test_bias_models_train_on_level_groups(method):
    kind = getattr(em, f"Bias{method}Classifier")
    table = np.column_stack([X, GROUP])
    fitted = kind(Spy()).fit(table, Y, sensitive_feature=np.where(GROUP, "f", "m"))
    rows, y, weights = fitted.estimator_.seen_
    rates = [np.average(y, weights=weights * (rows[:, -1] == side)) for side in (0, 1)]
    assert Y[GROUP].mean() - Y[~GROUP].mean() > 0.2
    assert rates == pytest.approx([Y.mean()] * 2, abs=0.003)
    # Costs go along with their rows.
    wrapped = kind(em.CSLogitClassifier(), transform_feature=lambda values: values > 0)
    assert wrapped.fit(X, Y, sensitive_feature=X[:, 3], **COSTS).score(X, Y) > 0.7
    with refused("too-many-classes"):
        kind(Spy()).fit(X, Y, sensitive_feature=np.arange(len(Y)) % 3)


def test_bias_samplers():
    frame = pd.DataFrame(X).assign(group=GROUP).rename(columns=str)
    rows, y = em.BiasResampler().fit_resample(frame, pd.Series(Y), sensitive_feature="group")
    assert y.groupby(rows["group"].to_numpy()).mean().tolist() == pytest.approx(
        [Y.mean()] * 2, abs=0.003
    )
    _, labels = em.BiasRelabler(LogisticRegression()).fit_resample(X, Y, sensitive_feature=GROUP)
    demoted = labels < Y
    truth = 2 * X[:, 0] - 1.5 * X[:, 1]
    assert demoted.sum() == (labels > Y).sum() > 0
    assert truth[demoted].mean() < truth[GROUP & (labels == 1)].mean() - 1
    with refused("estimator-without-weights"):
        em.BiasReweighingClassifier(KNeighborsClassifier()).fit(X, Y, sensitive_feature=GROUP)


def test_the_cost_sampler_draws_by_stake_and_labels_by_gain():
    stakes = np.tile([1.0, 0.25, -0.5, 0.0], 2000)
    y = np.ones(8000, int)
    y[-1] = 0
    rows = np.arange(8000)[:, None] % 4
    costs = {"fn_cost": stakes, "fp_cost": 0}
    kinds, labels = em.CostSensitiveSampler("oversampling").fit_resample(rows, y, **costs)
    assert np.bincount(kinds[:, 0], minlength=4).tolist() == [20000, 6000, 10000, 0]
    np.testing.assert_array_equal(labels, kinds[:, 0] != 2)
    kinds, _ = em.CostSensitiveSampler().fit_resample(rows, y, **costs)
    assert np.bincount(kinds[:, 0], minlength=4) == pytest.approx([2000, 500, 1000, 0], rel=0.1)


def test_other_costs_at_predict_leave_the_probabilities_alone():
    frame = pd.DataFrame(X, columns=list("abcd")).assign(miss=COSTS["fn_cost"])
    rule = em.ProfitClassifier(em.CSLogitClassifier()).fit(frame, Y, fn_cost="miss", fp_cost=1)
    p = rule.predict_proba(frame)[:, 1]
    gain = rule.expected_gain(frame, fp_cost=5, fn_cost=2 * frame["miss"])
    np.testing.assert_allclose(gain, 2 * frame["miss"] * p - 5 * (1 - p))


def test_the_default_reads_levels_however_they_are_spelt(customers):
    frame = pd.DataFrame(customers.drop("customer_id", "cancel_reason").to_dict(as_series=False))
    y = frame.pop("churned")
    frame = frame.convert_dtypes()
    frame.loc[0, "plan"] = None
    economics = Economics(revenue="monthly_revenue", tenure="tenure_months")
    with refused("ambiguous-label", match="pos_label"):
        em.ProfitClassifier(loss=economics).fit(frame, y)
    rule = em.ProfitClassifier(loss=economics, cv=2).fit(frame, y == "Yes")
    shouted = frame.assign(contract=frame["contract"].str.upper() + " ")
    np.testing.assert_array_equal(rule.predict_proba(shouted), rule.predict_proba(frame))
    with warned("unseen-levels") as texts:
        rule.predict(frame[:2].assign(contract="Weekly", plan=np.nan))
    assert texts[0].startswith("'contract'")
    assert "in 2 rows: 'Weekly'" in texts[0]


def test_a_trained_model_is_scored_and_wrapped_by_its_own_economics(customers):
    frame = customers.select(pl.selectors.numeric()).fill_null(0)
    y = customers["churned"] == "Yes"
    economics = Economics(revenue="monthly_revenue", tenure="tenure_months", accept_rate=0.3)
    forest = model("CSForest", loss=economics).fit(frame, y)
    earned = economics.fit(frame, y).breakdown(frame, y, 1.0 * forest.predict(frame), threshold=0.5)
    assert economics.scorer()(forest, frame, y) == pytest.approx(earned["profit"].mean())
    assert "tenure_months" in "".join(map(str, forest.estimators_))
    inner, outer = (
        em.ProfitClassifier(model("CSLogit", loss=economics), loss).fit(frame, y)
        for loss in (None, economics)
    )
    np.testing.assert_array_equal(inner.expected_gain(frame), outer.expected_gain(frame))


@pytest.mark.parametrize("method", ["Reweighing", "Resampling", "Relabeling"])
def test_bias_models_take_any_class_as_the_target(method):
    kind = getattr(em, f"Bias{method}Classifier")
    given = COSTS | {"sensitive_feature": GROUP}
    named = kind(model("CSLogit")).fit(X, np.where(Y, "a", "b"), pos_label="a", **given)
    plain = kind(model("CSLogit")).fit(X, Y, **given)
    np.testing.assert_array_equal(named.predict(X) == "a", plain.predict(X))
