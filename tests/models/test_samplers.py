"""Samplers as imbalanced-learn expects them, and the bias models' strategies."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from imblearn.pipeline import make_pipeline
from imblearn.utils import estimator_checks
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from cost_problems import problem
from eprofits import models as em
from messages import refused, warned

X, Y, _ = problem(400)
GROUP = X[:, 0] + X[:, 3] > 0.3
SAMPLERS = [em.CostSensitiveSampler(), em.BiasResampler(), em.BiasRelabler(LogisticRegression())]
each_sampler = pytest.mark.parametrize("sampler", SAMPLERS, ids=repr)


def needs(sampler, rows=None):
    if isinstance(sampler, em.CostSensitiveSampler):
        return {"fn_cost": 3, "fp_cost": 1}
    return {"sensitive_feature": GROUP if rows is None else np.arange(rows) % 3 == 0}


@each_sampler
@pytest.mark.parametrize("working", [False, True])
def test_imbalanced_learns_checks(sampler, working, monkeypatch):
    if working:
        # The checks pass no costs or groups, which leaves a sampler nothing to do.
        kind = type(sampler)
        usual = type(sampler).fit_resample

        def with_needs(self, X, y):
            return usual(self, X, y, **needs(self, len(y)))

        monkeypatch.setattr(kind, "fit_resample", with_needs)
        monkeypatch.setattr(estimator_checks, "sample_dataset_generator", lambda: (X, Y))
    checks = list(estimator_checks.estimator_checks_generator(sampler))
    assert len(checks) >= 15
    for estimator, check in checks:
        # That one needs three classes.
        if not (working and check.func is estimator_checks.check_samplers_multiclass_ova):
            check(estimator)


@each_sampler
def test_labels_come_back_as_they_went_in(sampler):
    rows, expected = clone(sampler).fit_resample(X, Y, **needs(sampler))
    assert len(rows) != len(X) or (expected != Y).any() or (rows != X).any()
    words = np.array(["no", "yes"])
    index = pd.RangeIndex(400)[::-1]
    frame = pd.DataFrame(X, index, list("abcd"))
    series = pd.Series(words[Y], index, "category", "left")
    table, y = clone(sampler).fit_resample(frame, series, **needs(sampler))
    pd.testing.assert_series_equal(y, pd.Series(words[expected], table.index, "category", "left"))
    table, y = clone(sampler).fit_resample(pl.DataFrame(X), pl.Series("left", Y), **needs(sampler))
    assert (y.name, y.to_list()) == ("left", expected.tolist())
    _, y = clone(sampler).fit_resample(X, np.eye(2, dtype=int)[Y], **needs(sampler))
    np.testing.assert_array_equal(y, np.eye(2)[expected])
    fitted = clone(sampler).fit(frame, series, **needs(sampler))
    assert list(fitted.get_feature_names_out()) == list("abcd")
    assert list(fitted.sampling_strategy_.values()) == np.bincount(expected).tolist()
    with refused("too-many-classes"):
        clone(sampler).fit_resample(X, np.arange(400) % 3, **needs(sampler))


@each_sampler
def test_a_pipeline_routes_to_a_sampler(sampler):
    expected = LogisticRegression().fit(*clone(sampler).fit_resample(X, Y, **needs(sampler)))
    (name, value), *others = needs(sampler).items()
    with sklearn.config_context(enable_metadata_routing=True):
        first = clone(sampler).set_fit_resample_request(**{name: "other"})
        pipeline = make_pipeline(first, LogisticRegression()).fit(X, Y, other=value, **dict(others))
    np.testing.assert_array_equal(pipeline[-1].coef_, expected.coef_)


def test_a_function_may_weigh_each_row():
    weights = np.exp(X[:, 2] / 2)
    fair = em.BiasReweighingClassifier(LogisticRegression(), strategy=lambda y, group: weights)
    expected = LogisticRegression().fit(X, Y, sample_weight=weights / weights.max())
    trained = fair.fit(X, Y, sensitive_feature=GROUP).estimator_
    np.testing.assert_allclose(trained.coef_, expected.coef_)


def test_rows_are_drawn_by_their_own_weights():
    kinds = np.array([0, 0.2, 0.7, 2.5])
    copies = []
    for seed in range(20):
        sampler = em.BiasResampler(strategy=lambda y, group: np.tile(kinds, 100), random_state=seed)
        rows = sampler.fit(X, Y, sensitive_feature=GROUP).sample_indices_
        copies.append(np.bincount(rows % 4, minlength=4) / 100)
    assert np.mean(copies, axis=0) == pytest.approx(kinds, abs=0.03)


@pytest.mark.parametrize("method", ["Reweighing", "Resampling", "Relabeling"])
def test_one_group_changes_nothing_and_a_bad_function_is_named(method):
    kind = getattr(em, f"Bias{method}Classifier")
    with warned("one-sensitive-group"):
        fair = kind(LogisticRegression()).fit(X, Y, sensitive_feature=["f"] * len(Y))
    np.testing.assert_array_equal(fair.estimator_.coef_, LogisticRegression().fit(X, Y).coef_)
    mistakes = [
        (np.ones(3), "wrong-shape"),
        (-np.ones(len(Y)), "out-of-range"),
        (np.nan, "wrong-shape"),
    ]
    for bad, code in mistakes:
        with refused("invalid-flip-count" if method == "Relabeling" else code, match="`strategy=`"):
            kind(LogisticRegression(), strategy=lambda *_, bad=bad: bad).fit(
                X, Y, sensitive_feature=GROUP
            )
