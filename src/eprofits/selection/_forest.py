"""Grow the built-in random forest, each tree on only the rows that it draws.

scikit-learn hands every row to every tree, with a weight of zero for those that it did not draw.
Where a tree draws a few thousand of many rows, checking the others takes longer than growing it.
The draws and the seeds here are scikit-learn's, so the trees are the same.
"""

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from eprofits._arrays import Floats, Indices

_SEEDS = np.iinfo(np.int32).max


def grow_forest(
    estimator: RandomForestClassifier, X: Floats, y: Indices, rows: Indices
) -> RandomForestClassifier:
    """Return a copy that is fitted on these rows. X has no gaps, and ``max_samples`` is a count."""
    forest = clone(estimator)
    tree_settings = {name: getattr(forest, name) for name in forest.estimator_params}
    draws = forest.max_samples or len(rows)
    classes, first_of_class = np.unique(y[rows], return_index=True)
    seeds = np.random.RandomState(forest.random_state).randint(_SEEDS, size=forest.n_estimators)

    trees = []
    for seed in seeds.tolist():
        drawn = np.random.RandomState(seed).randint(len(rows), size=draws)
        places, counts = np.unique(drawn, return_counts=True)
        # A row of each class with no weight, so that a tree that drew only one still knows both.
        tree_rows = rows[np.append(places, first_of_class)]
        weights = np.append(counts, np.zeros(len(classes)))
        tree = DecisionTreeClassifier(**tree_settings | {"random_state": seed})
        tree.fit(X[tree_rows].astype(np.float32), y[tree_rows], weights, check_input=False)
        trees.append(tree)

    forest.estimator_ = forest.estimator
    forest.estimators_ = trees
    forest.classes_ = classes
    forest.n_classes_ = len(classes)
    forest.n_outputs_ = 1
    forest.n_features_in_ = X.shape[1]
    return forest
