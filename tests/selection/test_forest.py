"""The built-in forest, beside scikit-learn's own fit."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier

from eprofits.selection._forest import grow_forest


@pytest.mark.parametrize(
    "settings",
    [
        {"max_samples": 300, "max_features": 0.25, "min_samples_leaf": 5},
        {"max_samples": None, "max_depth": 4, "min_samples_split": 10},
        {"max_samples": 3},  # so few that most trees draw one class
    ],
)
@pytest.mark.parametrize("step", [1, 3])
def test_the_forest_is_the_one_that_scikit_learn_grows(settings, step):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 8)).round(1)
    y = (X[:, 0] + rng.normal(size=len(X)) > 2).astype(int)
    rows = np.arange(0, len(X), step)
    estimator = RandomForestClassifier(12, random_state=7, **settings)

    ours = grow_forest(estimator, X, y, rows)
    theirs = clone(estimator).fit(X[rows], y[rows])

    np.testing.assert_array_equal(ours.predict_proba(X), theirs.predict_proba(X))
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    np.testing.assert_array_equal(ours.feature_importances_, theirs.feature_importances_)
