"""Scorers inside scikit-learn's searches, routers and meta-estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline

from cost_problems import loss, problem
from eprofits import Economics
from eprofits import metrics as m
from eprofits import models as em
from messages import refused, warned

FEATURES, Y, COSTS = problem(300)
CLV = np.round(np.exp(3 + FEATURES[:, 2]) / 5) * 5 + 5  # with ties
X = pd.DataFrame(FEATURES[:, :2], columns=["a", "b"]).assign(value=CLV)
WEIGHTS = np.random.default_rng(0).permutation(np.tile([0, 1, 2, 5], 75))
ECONOMICS = Economics(
    clv="value", accept_rate=0.5, offer_rate=0.1, min_contact_cost=2, contact_rate=0
)
WON, LOST = 0.5 * 0.9 * CLV - 2, 0.1 * CLV + 2
GAIN = np.where(Y, WON, -LOST)
ALL_ROWS = [(np.arange(len(Y)),) * 2]
PLAIN = LogisticRegression().fit(X, Y)
RISK = PLAIN.predict_proba(X)[:, 1]
SCORERS = {
    "e-Profits": ECONOMICS.scorer,
    "strategy": lambda: ECONOMICS.scorer(m.Profit()),
    "metric": lambda: m.Metric(ECONOMICS.cost_matrix(), m.Profit()).scorer(clv="value"),
}


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def pays(risk):
    return risk * WON > (1 - risk) * LOST


def by_hand(kind, risk, weights=None):
    return np.average(GAIN * (pays(risk) if kind == "e-Profits" else risk), weights=weights)


@pytest.mark.parametrize("kind", SCORERS)
def test_routed_weights_reach_the_scorer(kind, routing):
    def score(scorer, **given):
        model = LogisticRegression().set_fit_request(sample_weight=False)
        scorer = pickle.loads(pickle.dumps(scorer))
        return cross_val_score(model, X, Y, cv=ALL_ROWS, scoring=scorer, params=given)[0]

    weighted = pytest.approx(by_hand(kind, RISK, WEIGHTS))
    assert score(SCORERS[kind](), sample_weight=WEIGHTS) == weighted
    assert score(SCORERS[kind]().set_score_request(sample_weight="w"), w=WEIGHTS) == weighted
    other = SCORERS[kind]().set_score_request(sample_weight=False, accept_rate="takes")
    actual = score(other, takes=np.full(len(Y), 0.5))
    assert actual == pytest.approx(by_hand(kind, RISK))
    assert score(other, takes=np.full(len(Y), 0.2)) < actual / 2
    with refused("unknown-name", match="Did you mean 'sample_weight'"):
        other.set_score_request(sample_weights=True)


def test_a_scorer_asks_for_the_costs_that_it_was_not_given(routing):
    scorer, given = m.expected_cost_loss.scorer(fp_cost=1), {"fn_cost": COSTS["fn_cost"]}
    [actual] = cross_val_score(
        LogisticRegression(), X, Y, cv=ALL_ROWS, scoring=scorer, params=given
    )
    assert -actual == pytest.approx(np.where(Y, (1 - RISK) * COSTS["fn_cost"], RISK).mean())


def test_a_weighted_search_on_several_metrics():
    scoring = {kind: make() for kind, make in SCORERS.items()} | {"auc": "roc_auc"}
    scoring["area"] = ECONOMICS.scorer(m.AUEPC())
    search = GridSearchCV(LogisticRegression(), {}, scoring=scoring, refit="auc", cv=ALL_ROWS)
    with warned("weights-ignored") as texts:
        results = search.fit(X, Y, sample_weight=WEIGHTS).cv_results_
    assert "auepc" in texts[0]
    for kind in SCORERS:
        expected = by_hand(kind, search.predict_proba(X)[:, 1], WEIGHTS)
        assert results[f"mean_test_{kind}"] == pytest.approx([expected])
    assert results["mean_test_area"] == pytest.approx([scoring["area"](search, X, Y)])


@pytest.mark.parametrize("top_by", ["revenue", "risk", "expected_profit"])
@pytest.mark.parametrize("top", [0.1, 1])
def test_a_weight_counts_as_so_many_rows(top, top_by):
    scorer = ECONOMICS.scorer(top=top, top_by=top_by, per_customer=False)
    rows = np.repeat(np.arange(len(Y)), WEIGHTS)
    assert scorer(PLAIN, X, Y, WEIGHTS) == pytest.approx(scorer(PLAIN, X.iloc[rows], Y[rows]))


def tuned(scorer, model=PLAIN):
    cuts = np.linspace(0.05, 0.95, 19)
    return TunedThresholdClassifierCV(
        model, scoring=scorer, thresholds=cuts, cv="prefit", refit=False
    )


@pytest.mark.parametrize("kind", SCORERS)
def test_a_threshold_is_tuned_on_routed_values(kind, routing):
    tuner = tuned(SCORERS[kind]().set_score_request(clv=True))
    tuner.fit(X, Y, **ECONOMICS.parameters(X))
    profits = [GAIN @ (cut <= RISK) / len(Y) for cut in tuner.thresholds]
    assert tuner.best_score_ == pytest.approx(max(profits))
    assert ECONOMICS.scorer()(tuner, X, Y) == pytest.approx(max(profits))


@pytest.mark.parametrize("kind", SCORERS)
def test_a_tuner_without_those_values_is_told_how_to_get_them(kind):
    with refused("scorer-needs-columns", match=r"ProfitClassifier.*set_score_request\(clv=True\)"):
        tuned(SCORERS[kind]()).fit(X, Y)


def test_a_threshold_is_tuned_on_plain_costs_for_any_class():
    words = np.where(Y, "churned", "stayed")
    scorer = m.expected_cost_loss.scorer(fn_cost=5, fp_cost=1, pos_label="churned")
    tuner = tuned(scorer, LogisticRegression().fit(X, words)).fit(X, words)
    costs = [np.where(Y, 5 * (cut > RISK), cut <= RISK).mean() for cut in tuner.thresholds]
    assert -tuner.best_score_ == pytest.approx(min(costs))
    with warned("threshold-tuned-on-ranking"):
        tuned(m.mpc_score.scorer()).fit(X, Y)


TRAINED = em.CSLogitClassifier(loss=ECONOMICS)
RULE = em.ProfitClassifier(LogisticRegression(), ECONOMICS, cv=2)
DECIDING = [
    TRAINED,
    VotingClassifier([("a", RULE)], voting="hard"),
    FixedThresholdClassifier(LogisticRegression(), threshold=0.05),
    make_pipeline(FixedThresholdClassifier(LogisticRegression(), threshold=0.95)),
    FrozenEstimator(FixedThresholdClassifier(PLAIN, threshold=0.7).fit(X, Y)),
    GridSearchCV(em.CSRateClassifier(LogisticRegression(), ECONOMICS, rate=0.05), {}, cv=2),
    em.CSThresholdClassifier(LogisticRegression(), loss(m.Cost(), fn_cost=1, fp_cost=9)),
]
FORECASTING = [
    VotingClassifier([("a", TRAINED)], voting="soft"),
    BaggingClassifier(em.CSLogitClassifier(loss=loss(m.Cost(), fn_cost=3, fp_cost=1)), 2),
    VotingClassifier([("a", RULE)], voting="soft"),
    CalibratedClassifierCV(TRAINED, cv=2),
    StackingClassifier([("a", TRAINED)], cv=2),
    em.CSThresholdClassifier(LogisticRegression()),
]


@pytest.mark.parametrize("model", DECIDING, ids=lambda each: type(each).__name__)
def test_a_model_with_its_own_rule_is_scored_on_its_decisions(model):
    acting = model.fit(X, Y).predict(X)
    assert ECONOMICS.scorer()(model, X, Y) == pytest.approx((GAIN * acting).mean())
    if hasattr(model, "predict_proba"):
        risk = model.predict_proba(X)[:, 1]
        assert (pays(risk) != acting).any()
        actual = ECONOMICS.scorer(threshold=0.3)(model, X, Y)
        assert actual == pytest.approx((GAIN * (risk > 0.3)).mean())


@pytest.mark.parametrize("model", FORECASTING, ids=lambda each: type(each).__name__)
def test_probabilities_are_cut_at_break_even(model):
    risk = model.fit(X, Y).predict_proba(X)[:, 1]
    assert (pays(risk) != model.predict(X)).any()
    assert ECONOMICS.scorer()(model, X, Y) == pytest.approx(by_hand("e-Profits", risk))


def test_a_rule_that_waits_for_arrays_gets_the_scorers_costs():
    rule = em.CSThresholdClassifier(LogisticRegression()).fit(X, Y, fn_cost=WON, fp_cost=LOST)
    acting = rule.predict(X, fn_cost=WON, fp_cost=LOST)
    assert ECONOMICS.scorer()(rule, X, Y) == pytest.approx((GAIN * acting).mean())


@pytest.mark.parametrize("wrap", [lambda each: each, em.RobustCSClassifier])
def test_a_models_own_requests_count(wrap, routing):
    model, costs = wrap(em.CSLogitClassifier()), {"fn_cost": 3, "fp_cost": 1}
    model.set_score_request(sample_weight="w")
    given = costs | {"sample_weight": 1 + 9 * Y, "w": WEIGHTS}
    [actual] = cross_val_score(model, X, Y, cv=ALL_ROWS, params=given)
    acting = model.fit(X, Y, sample_weight=1 + 9 * Y, **costs).predict(X)
    assert actual == pytest.approx(accuracy_score(Y, acting, sample_weight=WEIGHTS))


def test_costs_are_routed_to_predict_under_another_name(routing):
    rule = em.CSThresholdClassifier(LogisticRegression()).set_predict_request(fn_cost="miss")
    pipeline = sklearn.clone(make_pipeline(rule)).fit(X, Y, fn_cost=1, fp_cost=1)
    risk = pipeline.predict_proba(X)[:, 1]
    np.testing.assert_array_equal(pipeline.predict(X, miss=9), risk > 0.1)
