"""The hazard model, against known hazards and lifelines."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lifelines import KaplanMeierFitter
from scipy.special import expit
from sklearn.utils.estimator_checks import parametrize_with_checks

from eprofits.models import HazardClassifier
from eprofits.run._model_files import load, serialise
from messages import refused


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def followed(hazards, rng):
    """Outcomes drawn from a hazard for each row and month."""
    leaves = rng.random(hazards.shape) < hazards
    left = leaves.any(axis=1)
    return {"y": left, "duration": np.where(left, leaves.argmax(axis=1) + 1, hazards.shape[1])}


def model(horizon=3, **settings):
    return HazardClassifier(horizon, random_state=0, **settings)


@parametrize_with_checks([HazardClassifier(3)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_late_entry_agrees_with_kaplan_meier(rng):
    lasts = np.ceil(15 * rng.weibull(0.7, 6000))
    entry = rng.integers(0, 12, 6000)
    observed = lasts > entry
    lasts = lasts[observed]
    entry = entry[observed]
    duration = np.minimum(lasts, entry + rng.integers(1, 18, len(entry)))
    X = np.zeros((len(entry), 1))
    left = duration == lasts
    # Half a month later, no entry ties with a departure.
    peer = KaplanMeierFitter().fit(duration, left, entry=entry + 0.5).predict(range(1, 25))
    late = model().fit(X, left, duration, entry).predict_survival(X[:1], 24)[0]
    np.testing.assert_allclose(late[1:], peer, atol=0.02)
    assert model().fit(X, left, duration).predict_survival(X[:1], 24)[0, 12] > peer[12] + 0.1


@pytest.mark.parametrize("max_rows", [15_000, 100_000])
def test_known_hazards_are_recovered_with_or_without_sampling(max_rows, rng):
    X = rng.normal(size=(8000, 2))
    truth = expit(-3 + 0.6 * X[:, :1] + 0.8 * X[:, 1:] * np.exp(-np.arange(8) / 2))
    fitted = model(max_rows=max_rows).fit(X, **followed(truth, rng))
    hazard = fitted.predict_hazard(X, 8)
    assert np.abs(np.log(hazard / truth)).mean() < 0.1
    assert hazard[:, 0].sum() == pytest.approx(truth[:, 0].sum(), rel=0.1)
    curves = fitted.predict_survival(X, 8)
    np.testing.assert_allclose(curves, np.c_[np.ones(len(X)), np.cumprod(1 - hazard, axis=1)])
    np.testing.assert_allclose(fitted.predict_proba(X)[:, 1], 1 - curves[:, 3])


def test_anniversaries_go_on_past_the_follow_up_and_the_rest_is_held(rng):
    tenure = rng.integers(0, 40, (6000, 1))
    yearly = rng.random((6000, 1)) < 0.5
    truth = np.where(yearly, 0.3 * ((tenure + np.arange(4) + 1) % 12 == 0), 0.04)
    X = pl.DataFrame({"age": tenure[:, 0], "contract": np.where(yearly[:, 0], "year", "month")})
    fitted = model(tenure="age").fit(X, **followed(truth, rng))
    new = pl.DataFrame({"age": [9, 9, None], "contract": ["year", "month", "year"]})
    renewing, monthly, unknown = fitted.predict_hazard(new, 36)
    assert fitted.follow_up_ == 4
    assert np.flatnonzero(renewing > 0.005).tolist() == [2, 14, 26]
    assert renewing[[2, 14, 26]] == pytest.approx(0.3, abs=0.06)
    assert monthly == pytest.approx(0.04, abs=0.025)
    assert len(set(monthly[3:14])) == 1
    assert unknown.max() < 0.005


def test_no_signal_gives_a_flat_risk_though_customers_repeat(rng):
    traits = rng.normal(size=(800, 8))
    lasts = rng.geometric(0.04, 800)
    customer, cutoff = np.nonzero(lasts[:, None] > np.arange(12))
    outcome = lasts[customer] <= 12, np.minimum(lasts[customer], 12) - cutoff
    fitted = model(max_rows=15_000).fit(traits[customer], *outcome, groups=customer)
    risk = fitted.predict_proba(traits)[:, 1]
    assert risk.mean() == pytest.approx(1 - 0.96**3, rel=0.15)
    assert risk.std() < 0.005
    by_row = model(max_rows=15_000).fit(traits[customer], *outcome)
    assert by_row.predict_proba(traits)[:, 1].std() > 0.03


def test_a_bare_label_covers_the_horizon(rng):
    X = rng.normal(size=(4000, 1))
    truth = expit(X[:, 0] - 1)
    fitted = model(6).fit(X, np.where(rng.random(4000) < truth, "Yes", "No"))
    assert np.abs(fitted.predict_proba(X)[:, 1] - truth).mean() < 0.02
    assert fitted.follow_up_ == 6
    assert not np.ptp(fitted.predict_hazard(X, 24), axis=1).any()


@pytest.fixture(scope="module")
def tangled():
    """A risk that only trees can find, in a table with text and gaps."""
    rng = np.random.default_rng(0)
    usage = rng.normal(size=4000)
    plan = rng.choice(["a", "b"], 4000)
    truth = np.where((usage > 0) == (plan == "a"), 0.2, 0.02)
    gaps = np.where(rng.random(4000) < 0.3, np.nan, rng.lognormal(size=4000))
    X = pd.DataFrame({"usage": usage, "plan": plan, "gaps": gaps, "empty": np.nan})
    outcome = followed(np.tile(truth[:, None], 4), rng)
    return X, outcome, truth, model().fit(X, **outcome)


def test_trees_find_what_is_not_linear(tangled):
    X, _, truth, fitted = tangled
    assert np.abs(fitted.predict_hazard(X, 4) - truth[:, None]).mean() < 0.03


def test_a_stored_or_refitted_model_predicts_the_same(tangled):
    X, outcome, _, fitted = tangled
    state = json.loads(json.dumps(fitted._state(), allow_nan=False))
    content, reason = serialise([fitted])
    assert reason is None
    assert HazardClassifier._restored(state)._state() == state == fitted._state()
    new = pl.from_pandas(X[:50]).with_columns(pl.col("plan").replace("b", "unseen"))
    for twin in (HazardClassifier._restored(state), *load(content), model().fit(X, **outcome)):
        np.testing.assert_array_equal(twin.predict_hazard(new, 14), fitted.predict_hazard(new, 14))


X = np.arange(8.0)[:, None]
LEFT = np.arange(8) % 2 == 0
MONTHS = np.arange(1, 9)


@pytest.mark.parametrize(
    "outcome",
    [
        {"y": np.rec.fromarrays([LEFT, MONTHS], names="status,time")},
        {"y": pl.DataFrame({"duration": MONTHS, "event": LEFT})},
        {"y": pd.DataFrame({"duration": MONTHS, "event": 1 * LEFT})},
        {"y": LEFT, "duration": MONTHS + np.where(LEFT, -0.9, 0.9)},
    ],
)
def test_other_ways_to_give_the_same_outcome(outcome):
    expected = model().fit(X, LEFT, MONTHS).predict_proba(X)
    np.testing.assert_array_equal(model().fit(X, **outcome).predict_proba(X), expected)


def test_the_stored_keys_are_fixed(tangled):
    *_, fitted = tangled
    state = fitted._state()
    plain = ["follow_up_", "n_features_in_", "_step", "_tenure_at", "_term_at", "_renewal_at"]
    plain += ["_terms", "_trees"]
    assert list(state) == [*plain, "settings", "features", "classes", "weights"]
    assert list(state["_terms"]) == ["terms", "groups", "main"]
    assert list(state["settings"]) == [
        "horizon",
        "tenure",
        "term",
        "renewal",
        "max_rows",
        "random_state",
    ]
    assert list(state["features"]) == ["names", "levels"]


def test_a_term_ends_when_its_renewal_says_whatever_the_tenure():
    rng = np.random.default_rng(0)
    tenure, renewal = rng.integers(0, 12, (2, 3000))
    leaves = rng.random(3000) < 0.3
    table = np.column_stack([tenure, np.full(3000, 24), renewal])
    fitted = HazardClassifier(tenure=0, term=1, renewal=2, random_state=0)
    fitted.fit(table, leaves, duration=np.where(leaves, renewal + 1, 18))
    hazard = fitted.predict_hazard([[3, 24, 4]], 30)[0]
    assert np.flatnonzero(hazard > 0.05).tolist() == [4, 28]
    assert hazard[4] == pytest.approx(0.3, abs=0.05)


def test_everyone_may_leave():
    assert model().fit(X, np.ones(8, bool), MONTHS).classes_.tolist() == [False, True]


@pytest.mark.parametrize(
    ("settings", "given", "code", "names"),
    [
        ({"horizon": 0}, {}, "out-of-range", "`horizon=`"),
        ({"max_rows": 5}, {}, "out-of-range", "`max_rows=`"),
        ({"tenure": 1}, {}, "out-of-range", "`tenure=`"),
        ({"tenure": "age"}, {}, "no-column-names", None),
        (
            {"tenure": "age"},
            {"X": pl.DataFrame({"ages": MONTHS})},
            "unknown-name",
            "Did you mean 'ages'",
        ),
        ({"tenure": "age"}, {"X": pl.DataFrame({"age": ["a"] * 8})}, "not-numbers", "'age'"),
        ({"tenure": 0}, {"X": X - 2}, "negative-tenure", "in 2 rows"),
        ({}, {"X": X * 1e300}, "number-too-large", None),
        ({}, {"y": np.zeros(8)}, "one-class", None),
        ({}, {"y": ["a", "b", None, "a"] * 2}, "missing-labels", None),
        ({}, {"y": pl.DataFrame({"event": LEFT, "duration": MONTHS})}, "conflicting-options", None),
        ({}, {"duration": -MONTHS}, "out-of-range", "between 0 and 1200"),
        ({}, {"duration": MONTHS * np.nan}, "not-finite", None),
        ({}, {"duration": MONTHS / 10}, "too-little-follow-up", None),
        ({}, {"duration": None, "entry": MONTHS}, "missing-argument", "`duration=`"),
        ({}, {"entry": MONTHS + 1}, "entry-after-duration", "in 8 rows"),
        ({}, {"groups": [1, 2]}, "wrong-length", "length 2"),
    ],
)
def test_bad_input(settings, given, code, names):
    with refused(code, match=names):
        model(**settings).fit(**{"X": X, "y": LEFT, "duration": MONTHS} | given)
