"""What holds for every model."""

import pickle
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_classifiers_train, parametrize_with_checks

from cost_problems import RULES, TRAINED, decide, loss, model, problem
from eprofits import Economics, compare
from eprofits import metrics as m
from eprofits import models as em
from eprofits.models._base import Model
from eprofits.models._wrapping import trains_on_costs
from messages import refused, warned

X, Y, COSTS = problem()
ALL = [*TRAINED, *RULES, "B2Boost", "RobustCS"]
BIAS = ["BiasRelabeling", "BiasResampling", "BiasReweighing"]
# HazardClassifier is checked with its own tests.
ONE_OF_EACH_FAMILY = ["CSLogit", "CSBoost", "CSTree", "ProfSR", "CSThreshold", "BiasResampling"]
STRATEGIES = [m.Cost, m.LogCost, m.Savings, m.MaxProfit, m.EmpiricalMaxProfit, m.AUEPC]
REFUSED_STRATEGIES = {
    **dict.fromkeys(("CSLogit", "CSBoost", "B2Boost", "RobustCS"), STRATEGIES[4:]),
    **dict.fromkeys(("ProfMPM", "ProfMEMPM"), STRATEGIES[:3] + STRATEGIES[4:]),
}


def with_even_costs(name):
    if name in BIAS:
        return getattr(em, f"{name}Classifier")(LogisticRegression())
    strategy = m.MaxProfit() if name.startswith("Prof") and name != "Profit" else m.Cost()
    return model(name, loss=loss(strategy, fp_cost=1, fn_cost=1))


def expected_failures(estimator):
    if isinstance(estimator, em.CSRateClassifier):
        reason = "it targets a share of each batch, so a row's class depends on the others"
        return {"check_methods_subset_invariance": reason}
    if trains_on_costs(estimator):
        return {
            "check_classifiers_train": "predict takes the action that pays, not the likelier class",
            "check_decision_proba_consistency": "decision_function ranks by gain, not by risk",
        }
    return {}


@parametrize_with_checks(
    [with_even_costs(name) for name in ONE_OF_EACH_FAMILY], expected_failed_checks=expected_failures
)
def test_scikit_learns_checks_on_each_family(estimator, check):
    check(estimator)


@pytest.mark.slow
@parametrize_with_checks(
    [with_even_costs(name) for name in [*ALL, *BIAS] if name not in ONE_OF_EACH_FAMILY],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks_on_the_other_classes(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["CSLogit", "CSBoost", "CSTree", "ProfSR"])
def test_the_training_check_fails_only_for_comparing_decisions_with_probabilities(
    name, monkeypatch
):
    monkeypatch.delattr(Model, "predict_proba")
    check_classifiers_train(name, with_even_costs(name))


def unfitted_with_keywords(name):
    """An estimator that uses the public class of this name, and what its ``fit`` needs."""
    public_class = getattr(em, name)
    groups = {"sensitive_feature": X[:, 3] > 0}
    if name in ("Adam", "GeneticAlgorithmOptimizer", "LBFGSBOptimizer"):
        return model("CSLogit", optimizer=public_class(tolerance=1e-3)), COSTS
    if name == "CostSensitiveSampler":
        return public_class(), COSTS
    if name == "BiasResampler":
        return public_class(), groups
    if name.startswith("Bias"):
        return public_class(LogisticRegression()), groups
    if name == "HazardClassifier":
        return public_class(random_state=0), {}
    if name == "ResponseModel":
        return public_class(random_state=0), {"arm": np.arange(len(Y)) % 2}
    if name == "B2BoostClassifier":
        return public_class(), {"clv": 1000}
    return model(name.removesuffix("Classifier")), COSTS


@pytest.mark.parametrize("name", em.__all__)
def test_every_class_fits_predicts_clones_and_pickles(name):
    estimator, keywords = unfitted_with_keywords(name)

    def output(fitted):
        if hasattr(fitted, "fit_resample"):
            return np.column_stack(fitted.fit_resample(X, Y, **keywords))
        if name == "ResponseModel":
            return fitted.predict_outcomes(X)
        return np.column_stack([decide(fitted, X, COSTS), fitted.predict_proba(X)])

    settings = repr(estimator)
    assert estimator.fit(X, Y, **keywords) is estimator
    assert estimator.n_features_in_ == X.shape[1]
    expected = output(estimator)
    assert np.ptp(expected[:, -1]) > 0
    np.testing.assert_array_equal(output(pickle.loads(pickle.dumps(estimator))), expected)
    twin = clone(estimator)
    assert repr(twin) == settings
    assert not hasattr(twin, "n_features_in_")
    np.testing.assert_array_equal(output(twin.fit(X, Y, **keywords)), expected)


@pytest.mark.parametrize("strategy", STRATEGIES, ids=lambda strategy: strategy.__name__)
@pytest.mark.parametrize("name", ALL)
@pytest.mark.slow
def test_each_pair_learns_or_names_the_restriction(name, strategy):
    metric = loss(strategy())
    if strategy in REFUSED_STRATEGIES.get(name, ()):
        code = "unsupported-loss" if "MPM" in name else "loss-without-gradient"
        with refused(code, match=strategy.__name__):
            model(name, loss=metric).fit(X, Y, **COSTS)
        return
    fitted = model(name, loss=metric).fit(X, Y, **COSTS)
    new, y, costs = problem(seed=1)
    objective = metric.bind(y, **costs)
    constant = min(objective.loss(np.full(len(y), score)) for score in np.linspace(0, 1, 11))
    scores = fitted.predict_proba(new)[:, 1]
    if name not in RULES:
        scores = expit(fitted.decision_function(new))
    if name in RULES and objective.probabilities:
        # A rule's probabilities are of the class. Weighed by the stakes, they are of acting.
        won = scores * costs["fn_cost"]
        lost = (1 - scores) * costs["fp_cost"]
        scores = won / (won + lost)
    assert objective.loss(scores) < constant
    assert m.expected_savings_score(y, decide(fitted, new, costs), **costs) > 0.35


@pytest.mark.parametrize("name", [*TRAINED, *RULES])
def test_partners_fit_the_same_model(name):
    pairs = [
        (m.MaxProfit, m.MinCost),
        (m.Cost, m.Profit),
        (m.EmpiricalMaxProfit, m.EmpiricalMinCost),
    ]
    for strategy, partner in pairs:
        if strategy in REFUSED_STRATEGIES.get(name, ()):
            continue
        one = model(name, loss=loss(strategy())).fit(X, Y, **COSTS)
        other = model(name, loss=loss(partner())).fit(X, Y, **COSTS)
        np.testing.assert_array_equal(one.predict_proba(X), other.predict_proba(X))
        np.testing.assert_array_equal(one.predict(X), other.predict(X))


@pytest.mark.parametrize("name", [*TRAINED, *RULES, "RobustCS"])
def test_the_currency_and_storage_change_nothing(name):
    targets = []
    for unit in (1, 1000, 0.001):
        costs = {cell: unit * values for cell, values in COSTS.items()}
        fitted = model(name).fit(X, Y, **costs)
        unpickled = pickle.loads(pickle.dumps(fitted))
        targets += [decide(fitted, X, costs), decide(unpickled, X, costs)]
    assert (np.array(targets) == targets[0]).all()


@pytest.mark.parametrize("name", ["ProfLogit", "CSForest", "CSBagging", "ProfTree", "ProfSR"])
def test_threads_change_nothing_and_progress_shows(name, capsys):
    one = model(name, random_state=3).fit(X, Y, **COSTS).predict_proba(X)
    assert capsys.readouterr().err == ""
    two = model(name, random_state=3, n_jobs=2, verbose=True).fit(X, Y, **COSTS).predict_proba(X)
    assert " of " in capsys.readouterr().err
    np.testing.assert_array_equal(one, two)


@pytest.mark.parametrize(
    "name", ["CSLogit", "ProfLogit", "ProfMPM", "ProfMEMPM", "CSBoost", "ProfTree", "ProfSR"]
)
def test_predict_earns_the_maximum_profit(name):
    costs = {"tp_cost": -9, "fp_cost": 1}
    fitted = model(name, loss=loss(m.MaxProfit())).fit(X, Y, **costs)
    best = m.max_profit_score(Y, fitted.decision_function(X), **costs)
    assert -m.expected_cost_loss(Y, fitted.predict(X), **costs) == pytest.approx(best)


@pytest.mark.parametrize("name", [*TRAINED, *RULES, "RobustCS"])
def test_any_class_may_be_the_target(name):
    words = np.where(Y, "churned", "stayed")
    named = model(name).fit(X, words, pos_label="churned", **COSTS)
    plain = model(name).fit(X, Y, **COSTS)
    np.testing.assert_array_equal(decide(named, X, COSTS) == "churned", decide(plain, X, COSTS))
    np.testing.assert_allclose(named.predict_proba(X)[:, 0], plain.predict_proba(X)[:, 1])


@pytest.mark.parametrize("name", [*TRAINED, *RULES, "RobustCS"])
def test_bad_input(name):
    mistakes = [
        ({"fp_cost": np.ones(5), "fn_cost": 1}, "wrong-length", "length 5"),
        ({"fp_cost": np.where(Y, np.nan, 1), "fn_cost": 1}, "not-finite", None),
        ({"fp_cost": 2, "tn_cost": 2}, "no-better-action", None),
        ({"fp_cost": 0}, "zero-costs", None),
        ({"fp_costs": 1}, "unknown-name", "Did you mean 'fp_cost'"),
    ]
    for costs, code, names in mistakes:
        with refused(code, match=names):
            model(name).fit(X, Y, **costs)
    with refused("one-class"):
        model(name).fit(X, 0 * Y, **COSTS)
    with refused("misaligned-index"):
        model(name).fit(pd.DataFrame(X), Y, fn_cost=pd.Series(Y)[::-1], fp_cost=1)
    with refused("wrong-type", match="`loss=`"):
        model(name, loss=m.Cost()).fit(X, Y)
    with warned("no-costs"):
        model(name).fit(X, Y)


@pytest.mark.parametrize("name", [*TRAINED, *RULES])
@pytest.mark.parametrize(("cell", "who"), [("fn_cost", "everyone"), ("fp_cost", "nobody")])
def test_one_action_for_all_is_said(name, cell, who):
    with warned("one-action-for-all") as texts:
        fitted = model(name).fit(X, Y, **{cell: 1})
    assert f"targets {who}" in texts[-1]
    assert (fitted.predict(100 * X) == (who == "everyone")).all()


@pytest.mark.parametrize(
    "unfinished",
    [
        em.CSLogitClassifier(optimizer=em.LBFGSBOptimizer(max_iter=1)),
        em.CSLogitClassifier(optimizer=em.Adam(max_iter=2)),
        em.ProfLogitClassifier(optimizer=em.GeneticAlgorithmOptimizer(max_iter=1)),
        model("ProfTree", max_iter=1),
        model("ProfSR", max_iter=1),
    ],
)
def test_an_unfinished_fit_names_the_setting(unfinished):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        unfinished.fit(X, Y, **COSTS)


def test_a_missing_booster(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with refused("missing-extra", match=r"eprofits\[xgboost\]"):
        em.CSBoostClassifier("xgboost").fit(X, Y, **COSTS)
    with refused("wrong-type", match="LogisticRegression"):
        em.CSBoostClassifier(LogisticRegression()).fit(X, Y, **COSTS)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("name", ["CSLogit", "CSThreshold", "RobustCS"])
def test_costs_follow_their_rows_into_folds(name, routing):
    # A rule that learns one cut-off needs no costs in predict, to which none are routed.
    settings = {"loss": loss(m.EmpiricalMaxProfit())} if name in RULES else {}
    pipeline = make_pipeline(StandardScaler(), model(name, **settings))
    folds = KFold(3, shuffle=True, random_state=0)
    prefixed = {f"{pipeline.steps[-1][0]}__{cell}": values for cell, values in COSTS.items()}
    expected = np.empty(len(Y))
    for train, test in folds.split(X):
        fold_costs = {key: values[train] for key, values in prefixed.items()}
        expected[test] = clone(pipeline).fit(X[train], Y[train], **fold_costs).predict(X[test])
    with sklearn.config_context(enable_metadata_routing=routing):
        given = COSTS if routing else prefixed
        if routing:
            pipeline[-1].set_fit_request(fn_cost="miss")
            given = {"miss": COSTS["fn_cost"], "fp_cost": COSTS["fp_cost"]}
        predictions = cross_val_predict(pipeline, X, Y, cv=folds, params=given)
    np.testing.assert_array_equal(predictions, expected)


@pytest.mark.parametrize("name", [*TRAINED, *RULES, "B2Boost", "RobustCS"])
def test_any_model_trains_on_economics(name, customers):
    frame = customers.select(pl.selectors.numeric()).fill_null(0)
    y = customers["churned"]
    columns = {"revenue": "monthly_revenue", "tenure": "tenure_months"}
    economics = Economics(**columns, pos_label="Yes")
    settings = {"estimator": make_pipeline(StandardScaler(), LogisticRegression())}
    settings = settings if name in RULES else {}
    direct = model(name, loss=economics, **settings).fit(frame, y)
    strategy = getattr(direct, "estimator_", direct) if name == "RobustCS" else direct
    metric = m.Metric(economics.cost_matrix(), strategy._strategy)
    values = clone(economics).fit(frame, y).parameters(frame)
    by_hand = model(name, loss=metric, **settings).fit(frame, y, **values)
    np.testing.assert_array_equal(direct.predict(frame), decide(by_hand, frame, values))
    assert not hasattr(economics, "curve_")


def test_compare_calibrates_cost_trained_scores_and_refits_for_other_economics(customers, tmp_path):
    settings = {"folds": 3, "jobs": 1, "calibrate": False, "out": tmp_path, "force": True}
    models = {"CSLogitClassifier": "CSLogitClassifier", "own": model("CSTree", loss=Economics())}
    predictions = compare(customers, models=models, **settings).predictions
    for name in models:
        assert predictions[f"probability_{name}"].sum() == pytest.approx(
            predictions["churned"].sum(), rel=0.15
        )
    poorer = {"models": "cslogit", "economics": Economics(accept_rate=0.3)}
    stored = compare(customers, **poorer, **settings).predictions
    assert stored.equals(compare(customers, **poorer, **settings | {"out": None}).predictions)
    with refused("conflicting-economics", match="'accept_rate'"):
        compare(customers, models=models, economics=poorer["economics"], **settings)
