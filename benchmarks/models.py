"""Held-out savings and fit time beside Empulse: python benchmarks/models.py IBM.csv

Both sides are at their defaults, warm, and on one thread, timed in CPU seconds. Finished fits are
appended to the --results file and not repeated, as Empulse's slowest take most of an hour.
"""

import argparse
import json
import time
import warnings
from functools import cache
from importlib import import_module
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from cost_tables import TABLES, Rows, split

SIDES = ["eprofits", "empulse"]
MODELS = [
    *["CSLogit", "CSBoost", "B2Boost", "CSTree", "CSForest", "CSBagging", "RobustCS"],
    *["CSThreshold", "CSRate", "Profit", "ProfMPM", "ProfMEMPM", "ProfSR", "ProfTree", "ProfLogit"],
]
# On all rows, one of Empulse's fits takes many minutes.
MOST_ROWS = {"ProfTree": 5000, "ProfLogit": 5000}
BY_ROW = ("CSThreshold", "CSRate", "Profit")


class BreakEven:
    """ProfitClassifier's peer: a small LightGBM, cut at each row's own break-even."""

    def fit(self, X, y, **costs):
        small = {"n_estimators": 200, "learning_rate": 0.03, "num_leaves": 8}
        self.model = LGBMClassifier(**small, min_child_samples=50, verbose=-1, n_jobs=1).fit(X, y)
        return self

    def predict(self, X, tp_cost, fp_cost, fn_cost, tn_cost):
        p = self.model.predict_proba(X)[:, 1]
        return p * (fn_cost - tp_cost) > (1 - p) * (fp_cost - tn_cost)


def build(side, name, seed):
    if (side, name) == ("empulse", "Profit"):
        return BreakEven()
    models = import_module(f"{side}.models")
    inner = {
        "CSThreshold": [LogisticRegression()],
        "CSRate": [LogisticRegression()],
        "RobustCS": [models.CSLogitClassifier()],
    }
    model = getattr(models, f"{name}Classifier")(*inner.get(name, []))
    return model.set_params(random_state=seed) if "random_state" in model.get_params() else model


def as_b2b(rows):
    """B2Boost has its own matrix, so a miss's cost over the mean serves as lifetime value."""
    value = rows.costs["fn_cost"] - rows.costs["tp_cost"]
    clv = 1000 * value.clip(0) / value.mean()
    costs = {"tp_cost": 15 - 0.3 * 0.95 * clv, "fp_cost": 15 + 0.05 * clv}
    # Savings need a baseline that costs something, so a churner who is left costs their gain.
    regret = {"fn_cost": -costs["tp_cost"], "fp_cost": costs["fp_cost"]}
    return Rows(rows.X, rows.y, regret), {"clv": clv}


@cache
def warm_up(side, name):
    """A small first fit pays for imports and compiling."""
    X = np.random.default_rng(0).normal(size=(200, 3))
    given = {"clv": np.full(200, 500.0)} if name == "B2Boost" else {"fp_cost": 1.0, "fn_cost": 3.0}
    build(side, name, 0).fit(X, (X[:, 0] + X[:, 1] ** 2 > 1).astype(int), **given)


def measure(side, name, seed, train, test):
    given = train.costs
    if name == "B2Boost":
        given, test = as_b2b(train)[1], as_b2b(test)[0]
    warm_up(side, name)
    seconds = []
    while len(seconds) < 3 and sum(seconds) < 1:  # quick fits are timed three times
        model, start = build(side, name, seed), time.process_time()
        model.fit(train.X, train.y, **given)
        seconds.append(time.process_time() - start)
    decisions = model.predict(test.X, **(test.costs if name in BY_ROW else {}))
    return {"savings": test.savings(decisions), "seconds": min(seconds)}


def summary(results):
    ours, theirs = (results.filter(side=side) for side in SIDES)
    both = ours.join(theirs, on=["model", "table", "seed"], suffix="_peer")
    print(f"| Model | {' | '.join(TABLES)} | Times faster |\n{'|---' * (len(TABLES) + 2)}|")
    for name in (each for each in MODELS if each in both["model"]):
        own, cells = both.filter(model=name), []
        for table in TABLES:
            rows = own.filter(table=table)
            lead = (rows["savings"] - rows["savings_peer"]).to_numpy()
            behind = lead.mean() < -2 * lead.std(ddof=1) / np.sqrt(len(lead))
            mean, peer = rows["savings"].mean(), rows["savings_peer"].mean()
            cells.append(f"{mean:.3f} ({peer:.3f}){' †' * int(behind)}")
        speed = own["seconds_peer"].sum() / own["seconds"].sum()
        print(f"| {name} | {' | '.join(cells)} | {speed:.1f} |")
    print("\nThe peer is in brackets. † is behind by more than two standard errors.")


def growth(names):
    """Fit time on 200,000 simulated rows over that on 20,000."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200_000, 20))
    y = (X[:, 0] + X[:, 1] * X[:, 2] + rng.logistic(size=len(X)) > 2).astype(int)
    costs = {"tp_cost": 0 * y, "fp_cost": 1.0 + 0 * y, "tn_cost": 0 * y}
    costs["fn_cost"] = rng.gamma(2, 3, len(X))
    few, many = (
        Rows(X[:size], y[:size], {cell: costs[cell][:size] for cell in costs})
        for size in (20_000, 200_000)
    )
    for name in names:
        small, large = (measure(SIDES[0], name, 0, rows, few)["seconds"] for rows in (few, many))
        print(f"{name}: {small:.2f} s, then {large:.2f} s: {large / small:.1f} times", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ibm", help="IBM's Telco table")
    parser.add_argument("--results", type=Path, default=Path("models.jsonl"))
    parser.add_argument("--models", nargs="+", default=MODELS, choices=MODELS)
    parser.add_argument("--sides", nargs="+", default=SIDES, choices=SIDES)
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--growth", action="store_true", help="time ten times the rows instead")
    given = parser.parse_args()
    if given.growth:
        return growth(given.models)
    given.results.touch()
    done = [list(json.loads(line).values())[:4] for line in given.results.read_text().splitlines()]
    for seed, name, table in product(range(given.splits), given.models, TABLES):
        sides = [side for side in given.sides if [side, name, table, seed] not in done]
        rows = split(table, seed, given.ibm, MOST_ROWS.get(name)) if sides else ()
        for side in sides:
            record = {"side": side, "model": name, "table": table, "seed": seed}
            record |= measure(side, name, seed, *rows)
            with given.results.open("a") as file:
                print(json.dumps(record), file=file)
    return summary(pl.read_ndjson(given.results))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()
