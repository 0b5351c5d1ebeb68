"""Time five objectives on the paper's grids against one GridSearchCV for each objective.

python benchmarks/study.py FILE [ROWS]

Both sides use the same rows, folds, scorers and cores, and refit what they choose. Ours is the
whole of compare(), with its statistics.
"""

import multiprocessing
import re
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import GridSearchCV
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


def speed(table):
    settings = exact(table, list(FAMILIES))
    start = time.perf_counter()
    chosen = compare(table, **settings).statistics["by_objective"]
    ours = time.perf_counter() - start
    print(f"compare: {ours:.0f} s", flush=True)

    train = table[next(settings["holdout"].split(table))[0]]
    X, y = (
        pd.DataFrame(train.drop("Churn").to_dict(as_series=False)),
        train["Churn"].to_numpy().astype(int),
    )
    profit = settings["economics"].fit(X, y).scorer(threshold=0.5)
    scorers = dict(
        zip(OBJECTIVES, ["roc_auc", "accuracy", "f1", empc_score.scorer(), profit], strict=True)
    )
    same, start = 0, time.perf_counter()
    for objective, scorer in scorers.items():
        for name, (estimator, grid) in FAMILIES.items():
            search = GridSearchCV(estimator, grid, scoring=scorer, cv=settings["folds"], n_jobs=-1)
            best = " ".join(
                f"{key}={value}" for key, value in search.fit(X, y).best_params_.items()
            )
            picked = chosen.filter(objective=objective, name=name)["parameters"][0]
            same += best == picked
            if best != picked:
                print(f"{name} on {objective}: {picked}, against {best}")
        print(f"GridSearchCV, up to {objective}: {time.perf_counter() - start:.0f} s", flush=True)
    theirs = time.perf_counter() - start
    print(f"{theirs / ours:.1f} times faster; the same parameters in {same} of 15 searches.")


def peak_megabytes(table, candidates):
    warnings.simplefilter("ignore", DataWarning)
    grid = {"max_samples": np.linspace(0.9, 1, candidates)}
    models = {"rf": (RandomForestClassifier(5), grid)}
    compare(table, **exact(table, models) | {"jobs": 1})
    # Linux's high-water mark. getrusage would also count the parent's peak.
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def memory(table):
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(2, spawn, max_tasks_per_child=1) as pool:
        counts = [10, 200]
        for count, peak in zip(counts, pool.map(peak_megabytes, [table] * 2, counts), strict=True):
            print(f"Peak memory with {count} candidates: {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", DataWarning)
    _, whole = prepared(sys.argv[1])
    memory(whole)
    speed(whole.sample(int(sys.argv[2]), seed=0) if len(sys.argv) > 2 else whole)
