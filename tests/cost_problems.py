"""A small problem with costs by row, and each model at settings that fit it quickly."""

from functools import cache

import numpy as np
from sklearn.linear_model import LogisticRegression

from eprofits import metrics, models


@cache
def problem(rows=900, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    y = (2 * X[:, 0] - 1.5 * X[:, 1] + rng.logistic(size=rows) > 1.8).astype(int)
    return X, y, {"fn_cost": np.exp(1 + 0.4 * X[:, 2]), "fp_cost": rng.uniform(0.5, 1.5, rows)}


def loss(strategy, **defaults):
    return metrics.Metric(metrics.expected_cost_loss.cost_matrix.set_default(**defaults), strategy)


_QUICK = {
    "CSForest": {"n_estimators": 12, "max_features": 0.5, "max_samples": 0.5},
    "CSBagging": {"n_estimators": 5},
    "ProfTree": {"population_size": 6, "patience": 3},
    "ProfSR": {"population_size": 20, "patience": 2},
    "CSThreshold": {"estimator": LogisticRegression()},
    "CSRate": {"estimator": LogisticRegression()},
    "Profit": {"estimator": LogisticRegression(), "cv": 3},
}
TRAINED = [
    "CSLogit",
    "ProfLogit",
    "ProfMPM",
    "ProfMEMPM",
    "CSBoost",
    "CSTree",
    "CSForest",
    "CSBagging",
    "ProfTree",
    "ProfSR",
]
RULES = ["CSThreshold", "CSRate", "Profit"]


def model(name, **settings):
    if name == "RobustCS":
        return models.RobustCSClassifier(models.CSLogitClassifier(**settings))
    return getattr(models, f"{name}Classifier")(**_QUICK.get(name, {}) | settings)


def decide(fitted, X, costs):
    by_row = hasattr(fitted, "expected_gain")
    return fitted.predict(X, **costs) if by_row else fitted.predict(X)
