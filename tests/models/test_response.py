"""The response model, against campaigns whose effects are known."""

import json

import numpy as np
import polars as pl
import pytest
import sklearn
from scipy.special import expit
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import response
from eprofits.models import ResponseModel
from messages import refused


def campaign(rows, effect=lambda X, risk: -0.5 * risk, seed=0):
    """Features, churn, arms and the true effect of one offer."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    arm = rng.integers(2, size=rows)
    risk = 0.1 + 0.5 * expit(2 * X[:, 0])
    change = effect(X, risk)
    return X, (rng.random(rows) < risk + arm * change).astype(int), arm, change


def fit(*args, control=None, **kwargs):
    return ResponseModel(control=control, random_state=0).fit(*args, **kwargs)


def error(predicted, true):
    return np.sqrt(np.mean((predicted - true) ** 2))


def test_a_constant_share_saved_is_one_rate():
    X, y, arm, true = campaign(4000)
    model = fit(X, y, arm)
    assert model.variation_ == 0
    assert error(model.predict(X)[:, 0], true) < 0.035
    np.testing.assert_array_equal(model.predict_outcomes(X), model._average_outcomes(X))


@pytest.mark.parametrize(
    "effect",
    [
        lambda X, risk: 0.9 * risk * np.tanh(X[:, 1]) * (1 - risk),
        lambda X, risk: np.where(np.abs(X[:, 1]) < 0.7, -0.7, 0.6) * risk,
    ],
    ids=["linear", "bent"],
)
def test_effects_that_cancel_on_average_are_found(effect):
    X, y, arm, true = campaign(5000, effect)
    model = fit(X, y, arm)
    assert model.variation_ > 0
    assert error(model.predict(X)[:, 0], true) < 0.45 * true.std()
    alone, offered = model._average_outcomes(X).T
    assert np.ptp(offered / alone) < 1e-9


def test_shuffled_arms_seldom_give_any_effect():
    X, y, arm, _ = campaign(500)
    shuffled = (np.random.default_rng(seed).permutation(arm) for seed in range(15))
    assert sum(fit(X, y, arms).predict(X).any() for arms in shuffled) <= 2


def test_known_chances_remove_the_bias_of_targeting():
    """Each row has one possible offer, and likelier gets it if a hidden risk is high."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 1))
    risky, kind = rng.integers(2, size=(2, 6000))
    chance = np.where(risky, 0.8, 0.2)
    arm = (rng.random(6000) < chance) * (1 + kind)
    y = rng.random(6000) < np.where(risky, 0.5, 0.2) * np.where(arm == 2, 0.5, 1)
    chances = np.column_stack([1 - chance, chance * (1 - kind), chance * kind])
    assert fit(X, y, arm).predict(X)[:, 0].mean() > 0.1
    predicted = fit(X, y, arm, chances).predict(X).mean(axis=0)
    np.testing.assert_allclose(predicted, [0, -0.175], atol=0.05)


def test_copies_of_a_customer_are_no_evidence():
    X, y, arm, _ = campaign(150, lambda X, risk: 0 * risk)
    rows = np.arange(1500) // 10
    assert fit(X[rows], y[rows], arm[rows]).variation_ > 0
    assert not fit(X[rows], y[rows], arm[rows], groups=rows).predict(X).any()


@pytest.mark.parametrize("shift", [0, -40, 1e6])
def test_amounts_in_any_currency(shift):
    X, bought, arm, true = campaign(3000)
    y = bought * np.random.default_rng(1).gamma(4, 12.5, 3000) + shift
    predicted = fit(X, y, arm).predict(X)
    assert predicted.mean() == pytest.approx(50 * true.mean(), rel=0.2)
    np.testing.assert_allclose(fit(X, 1024 * y, arm).predict(X), 1024 * predicted, rtol=1e-6)


@pytest.mark.parametrize("spared", [0, 1])
def test_an_arm_without_churners(spared):
    X, y, arm, _ = campaign(300)
    y = y * (arm != spared)
    outcomes = fit(X, y, arm).predict_outcomes(X)
    assert outcomes.min() >= 0
    assert outcomes.max() <= 1
    np.testing.assert_allclose(
        outcomes.mean(axis=0), np.bincount(arm, y) / np.bincount(arm), atol=0.06
    )


def test_a_handful_who_all_stayed_prove_nothing():
    X, y, _, _ = campaign(600)
    arm = np.arange(600) < 5
    assert not fit(X, y * ~arm, arm).predict(X).any()


@pytest.mark.parametrize("outcome", [0, 1, 7.5])
def test_an_outcome_that_never_varies(outcome):
    X, _, arm, _ = campaign(300)
    model = fit(X, np.full(300, outcome), arm)
    np.testing.assert_allclose(model.predict_outcomes(X), outcome, atol=0.01)
    assert not model.predict(X).any()


def test_useless_columns_leave_the_difference_of_means():
    _, y, arm, _ = campaign(1000)
    X = pl.DataFrame({"id": [f"c{at}" for at in range(1000)], "same": 1.0, "empty": np.nan})
    difference = y[arm == 1].mean() - y[arm == 0].mean()
    np.testing.assert_allclose(fit(X, y, arm).predict(X), difference, atol=0.01)


def test_frames_labels_and_storage():
    table, _ = response.simulate("tangled", 4000, 0)
    X = table.select("price", "age", "rating", "plan", "tenure")
    model = fit(X, table["churned"], table["offer"], control="none")
    assert model.offers_.tolist() == ["call", "discount"]
    assert model.variation_ > 0
    X = X.head(200).with_columns(pl.col("plan").replace("pro", "unseen"))
    predicted = model.predict_outcomes(X)
    state = json.dumps(model._state(), allow_nan=False)
    restored = ResponseModel._restored(json.loads(state))
    assert json.dumps(restored._state()) == state
    np.testing.assert_array_equal(restored.predict_outcomes(X.to_pandas()), predicted)
    np.testing.assert_array_equal(model.predict(X), predicted[:, 1:] - predicted[:, :1])


def test_the_stored_keys_are_fixed():
    X, y, arm, _ = campaign(100)
    state = fit(X, y, arm)._state()
    plain = ["variation_", "n_features_in_", "_unit", "_range"]
    assert list(state) == [
        *plain,
        "_terms",
        "_baseline",
        "_effects",
        "features",
        "settings",
        "offers",
    ]
    assert list(state["_terms"]) == ["shapes"]
    assert list(state["_baseline"]) == ["binary", "weights", "trees", "tree_weight"]
    candidates = ["slopes", "effect_trees", "arm_trees"]
    assert list(state["_effects"]) == ["floor", "rates", *candidates, "shares", "overlap"]
    assert list(state["settings"]) == ["control", "random_state"]


def test_a_pipeline_routes_the_arm():
    X, y, arm, _ = campaign(600)
    with sklearn.config_context(enable_metadata_routing=True):
        model = ResponseModel(random_state=0).set_fit_request(arm=True)
        pipeline = clone(make_pipeline(StandardScaler(), model)).fit(X, y, arm=arm)
    scaled = StandardScaler().fit_transform(X)
    np.testing.assert_array_equal(pipeline.predict(X), fit(scaled, y, arm).predict(scaled))


@pytest.mark.parametrize(
    ("given", "code", "names"),
    [
        ({"arm": None}, "missing-argument", "`arm=`"),
        ({"arm": [1, 1, 1, 1]}, "one-arm", None),
        ({"arm": ["a", None, "b", "a"]}, "unreadable-arms", None),
        ({"arm": [0, np.nan, 1, 0]}, "unreadable-arms", None),
        ({"arm": [0, 1]}, "wrong-length", "arm="),
        ({"control": "none"}, "unknown-name", "control arm 'none'"),
        ({"y": [0, 1, np.nan, 1]}, "not-finite", "y "),
        ({"propensity": [0.5] * 4}, "wrong-shape", None),
        ({"propensity": [["a", "b"]] * 4}, "not-numbers", None),
        ({"propensity": [[0.5, 0.2]] * 4}, "invalid-propensity", "in 4 rows"),
        ({"propensity": [[1, 0]] * 4}, "zero-propensity", "in 2 rows"),
    ],
)
def test_bad_input(given, code, names):
    with refused(code, match=names):
        fit(np.eye(4), **{"y": [0, 1, 1, 0], "arm": [0, 1, 0, 1]} | given)
