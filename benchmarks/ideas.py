"""Ideas for a better default model, each beside the default method on the same splits.

python benchmarks/ideas.py IBM_FILE MAVEN_FILE IRANIAN_FILE [--splits 4]

The paper's held-out rows are removed first, so nothing here has seen them.
"""

import argparse
import warnings

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from scipy.optimize import nnls
from scipy.special import logit
from scipy.stats import spearmanr
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler

from eprofits import Economics
from eprofits.economics._economics import unit_economics
from eprofits.models._calibration import Calibration
from eprofits.models._encoding import Features
from protocol import prepared, split_and_economics
from splits import standard_error

BOOSTING = {"subsample": 0.8, "subsample_freq": 1, "colsample_bytree": 0.5, "n_jobs": 1}


def tables(ibm, maven, iranian):
    for path in (ibm, maven):
        name, table = prepared(path)
        given = split_and_economics(table)
        table = table[next(given["holdout"].split(table))[0]]
        yield name, table.drop("Churn"), table["Churn"].to_numpy(), given["economics"]
    table = pl.read_csv(iranian).unique(maintain_order=True)
    yield (
        "iranian",
        table.drop("Churn"),
        table["Churn"].to_numpy() > 0,
        Economics(clv="Customer Value"),
    )


def booster(X, y, weights=None, leaves=8, **more):
    model = LGBMClassifier(num_leaves=leaves, learning_rate=0.06, n_estimators=200, verbose=-1)
    model.set_params(**BOOSTING, **more).fit(X, y, sample_weight=weights)
    return lambda new: [model.predict_proba(new, num_iteration=n)[:, 1] for n in (50, 100, 200)]


def plain(model, X, y):
    model.fit(X, y)
    return lambda new: [model.predict_proba(new)[:, 1]]


def candidates(X, y, value):
    """Each idea's fitted models. Cross-validation picks among the predictions of one idea."""
    trend = np.nan_to_num([spearmanr(column, y)[0] for column in X.T])
    signs = (np.sign(trend) * (abs(trend) > 0.15)).astype(int).tolist()
    sizes = {leaves: booster(X, y, leaves=leaves) for leaves in (4, 8, 24)}
    forest = RandomForestClassifier(100, max_features=0.25, min_samples_leaf=4, max_samples=0.5)
    linear = make_pipeline(StandardScaler(), LogisticRegression(C=0.1))
    curved = np.array([len(np.unique(column)) > 8 for column in X.T])
    spline = SplineTransformer(4, knots="quantile").fit(X[:, curved])

    def bent(rows):
        return np.hstack([rows, spline.transform(rows[:, curved])])

    additive = plain(make_pipeline(StandardScaler(), LogisticRegression(C=0.03)), bent(X), y)
    return {
        "LightGBM": [*sizes.values()],
        "Logistic regression": [plain(linear, X, y)],
        "Random forest": [plain(forest.set_params(random_state=0), X, y)],
        "Splines": [lambda new: additive(bent(new))],
        "Monotone constraints": [booster(X, y, monotone_constraints=signs)],
        "Weights by value": [booster(X, y, np.sqrt(value / value.mean()) + 0.1)],
        "Random split points": [booster(X, y, extra_trees=True, learning_rate=0.12)],
    }


def loss(y, probability, value):
    return -np.log(np.where(y, probability, 1 - probability).clip(1e-15)) @ value / value.sum()


def one_split(frame, y, economics, seed):
    train, test = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=seed)
    payoffs = unit_economics(economics.fit(frame[train], y[train])).payoffs(frame)
    features, value = Features.from_frame(frame), payoffs.clv
    X, scores = features.matrix(frame), {}
    folds = [(train[a], train[b]) for a, b in StratifiedKFold(3).split(train, y[train])]
    for known, new in [*folds, (train, test)]:
        for name, models in candidates(X[known], y[known], value[known]).items():
            found = np.array([each for model in models for each in model(X[new])])
            scores.setdefault(name, np.empty((len(found), len(y))))[:, new] = found

    def best(rows, weights=None):
        tried = [Calibration.fit(each[train], y[train], weights)(each) for each in rows]
        return min(tried, key=lambda each: loss(y[train], each[train], value[train]))

    def stacked(names):
        members, root = np.array([found[name] for name in names]), np.sqrt(value[train])
        weights = nnls((members[:, train] * root).T, y[train] * root)[0]
        return weights / weights.sum() @ members

    found = {name: best(rows) for name, rows in scores.items()}
    usual = ["LightGBM", "Logistic regression", "Random forest"]
    near = np.exp(
        -((logit(found["LightGBM"]) - logit(payoffs.break_even().clip(1e-3, 0.999))) ** 2) / 8
    )
    found["Calibration weighted by value"] = best(scores["LightGBM"], value[train])
    found["Calibration weighted near break-even"] = best(scores["LightGBM"], (near * value)[train])
    found["Mean of the usual three"] = np.mean([found[name] for name in usual], axis=0)
    best_of = min(
        (found[name] for name in [*usual, "Mean of the usual three"]),
        key=lambda each: loss(y[train], each[train], value[train]),
    )
    found["Stack of the usual three"] = stacked(usual)
    found["Stack with splines"] = stacked([*usual, "Splines"])
    found["Stack of all seven"] = stacked(list(scores))
    return {
        name: (payoffs.profits(y, p, "break-even")[test].sum(), loss(y[test], p[test], value[test]))
        for name, p in (found | {"base": best_of}).items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs=3)
    parser.add_argument("--splits", type=int, default=4)
    given = parser.parse_args()
    for name, frame, y, economics in tables(*given.files):
        runs = [one_split(frame, y, economics, seed) for seed in range(given.splits)]
        base = np.array([run.pop("base") for run in runs])
        print(f"\n| {name} | Profit, % | Log loss, % |\n|---|---|---|")
        for idea in runs[0]:
            change = 100 * (np.array([run[idea] for run in runs]) / base - 1)
            cells = (f"{each.mean():+.1f} ± {standard_error(each):.1f}" for each in change.T)
            print(f"| {idea} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
