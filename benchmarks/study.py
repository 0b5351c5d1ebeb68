"""Time five objectives on the paper's grids against one multi-metric GridSearchCV for each family.

python benchmarks/study.py FILE [ROWS] [--separate]

Both sides use the same rows, folds and scorers, and refit what they choose. Both run on one thread
and are timed in CPU seconds. Ours is the whole of compare(), with its statistics.
"""

import argparse
import multiprocessing
import re
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

from eprofits import DataWarning, compare
from eprofits.metrics import empc_score
from protocol import OBJECTIVES, SEED, exact, prepared

TREES = {"n_estimators": [100, 200, 300]}
BOOSTING = TREES | {"learning_rate": [0.01, 0.1, 0.2], "max_depth": [3, 4, 5]}
FOREST = {
    "max_depth": [None, 10, 20, 30],
    "min_samples_split": [2, 5, 10],
    "min_samples_leaf": [1, 2, 4],
}
FAMILIES = {
    "rf": (RandomForestClassifier(random_state=SEED), TREES | FOREST),
    "gbc": (GradientBoostingClassifier(random_state=SEED), BOOSTING),
    "xgb": (
        XGBClassifier(random_state=SEED, n_jobs=1),
        BOOSTING | {"colsample_bytree": [0.3, 0.7]},
    ),
}


def one_search(estimator, grid, scorers, folds, X, y):
    """Score every objective from the same fits, then refit each distinct choice once."""
    search = GridSearchCV(estimator, grid, scoring=scorers, cv=folds, refit=False)
    results = search.fit(X, y).cv_results_
    best = {objective: results[f"rank_test_{objective}"].argmin() for objective in scorers}
    for index in set(best.values()):
        clone(estimator).set_params(**results["params"][index]).fit(X, y)
    return {objective: results["params"][index] for objective, index in best.items()}


def separate_searches(estimator, grid, scorers, folds, X, y):
    """Repeat every fit for each objective, which a skilled user would not do."""
    return {
        objective: GridSearchCV(estimator, grid, scoring=scorer, cv=folds).fit(X, y).best_params_
        for objective, scorer in scorers.items()
    }


def agreements(chosen, family, best):
    """Count the objectives on which compare() chose the same parameters, and print the others."""
    same = 0
    for objective, parameters in best.items():
        theirs = " ".join(f"{key}={value}" for key, value in parameters.items())
        ours = chosen.filter(objective=objective, name=family)["parameters"][0]
        same += ours == theirs
        if ours != theirs:
            print(f"{family} on {objective}: {ours}, against {theirs}")
    return same


def speed(table, families, separate):
    settings = exact(table, families)
    start = time.process_time()
    chosen = compare(table, **settings, jobs=1).statistics["by_objective"]
    ours = time.process_time() - start
    print(f"compare: {ours:.0f} CPU seconds", flush=True)

    train = table[next(settings["holdout"].split(table))[0]]
    X = pd.DataFrame(train.drop("Churn").to_dict(as_series=False))
    y = train["Churn"].to_numpy().astype(int)
    profit = settings["economics"].fit(X, y).scorer(threshold=0.5)
    scorers = dict(
        zip(OBJECTIVES, ["roc_auc", "accuracy", "f1", empc_score.scorer(), profit], strict=True)
    )
    peers = {"One multi-metric GridSearchCV for each family": one_search}
    if separate:
        peers["One GridSearchCV for each objective and family"] = separate_searches
    for title, search in peers.items():
        start = time.process_time()
        best = {
            family: search(*FAMILIES[family], scorers, settings["folds"], X, y)
            for family in families
        }
        theirs = time.process_time() - start
        same = sum(agreements(chosen, family, best[family]) for family in families)
        print(
            f"{title}: {theirs:.0f} CPU seconds. compare is {theirs / ours:.1f} times faster, with "
            f"the same parameters in {same} of {len(families) * len(scorers)} choices.",
            flush=True,
        )


def peak_megabytes(table, candidates):
    warnings.simplefilter("ignore", DataWarning)
    grid = {"max_samples": np.linspace(0.9, 1, candidates)}
    models = {"rf": (RandomForestClassifier(5), grid)}
    compare(table, **exact(table, models) | {"jobs": 1})
    # Linux's high-water mark. getrusage would also count the parent's peak.
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def memory(table, most_candidates):
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        counts = [10, most_candidates]
        for count, peak in zip(counts, pool.map(peak_megabytes, [table] * 2, counts), strict=True):
            print(f"Peak memory with {count} candidates: {peak:.0f} MB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="IBM's or Maven's telecom table")
    parser.add_argument("rows", nargs="?", type=int, help="time a sample of at most this many rows")
    parser.add_argument(
        "--separate", action="store_true", help="also time one search for each objective"
    )
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--candidates", type=int, default=200, help="for the peak memory")
    given = parser.parse_args()
    _, whole = prepared(given.file)
    memory(whole, given.candidates)
    table = whole
    if given.rows is not None and given.rows < len(whole):
        table = whole.sample(given.rows, seed=0)
    speed(table, given.families, given.separate)


if __name__ == "__main__":
    warnings.simplefilter("ignore", DataWarning)
    with threadpool_limits(1):
        main()
