"""Held-out savings and fit time beside Empulse: python benchmarks/models.py IBM.csv

Both sides are at their defaults, warm, and on one thread, timed in CPU seconds. Each fitted model
is judged under every decision rule in RULES, by the same code for both sides. Finished fits are
appended to the --results file and not repeated, and the slowest models come last.
"""

import argparse
import json
import time
import warnings
from collections import Counter
from functools import cache
from importlib import import_module
from itertools import product
from operator import itemgetter
from pathlib import Path

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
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
SLOW = ("ProfSR", "ProfTree", "ProfLogit")
# With fewer splits, the standard error is too rough to call either side ahead.
FEWEST_SPLITS = 5
RULES = {
    "own": "The model's own predict",
    "break_even": "Break-even on predict_proba",
    "calibrated": "Break-even after calibration",
    "chosen": "The best of those three on the validation rows",
}
KEY = ["side", "model", "table", "seed"]


class BreakEven:
    """ProfitClassifier's peer: a small LightGBM, cut at each row's own break-even."""

    def fit(self, X, y, **costs):
        small = {"n_estimators": 200, "learning_rate": 0.03, "num_leaves": 8}
        self.model = LGBMClassifier(**small, min_child_samples=50, verbose=-1, n_jobs=1).fit(X, y)
        return self

    def predict_proba(self, X):
        return self.model.predict_proba(X)

    def predict(self, X, **costs):
        return Rows(X, None, costs).above_break_even(self.predict_proba(X)[:, 1])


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


def timed_fit(side, name, seed, train):
    """Return the fitted model and its CPU seconds."""
    given = as_b2b(train)[1] if name == "B2Boost" else train.costs
    warm_up(side, name)
    seconds = []
    while len(seconds) < 3 and sum(seconds) < 1:  # quick fits are timed three times
        model = build(side, name, seed)
        start = time.process_time()
        model.fit(train.X, train.y, **given)
        seconds.append(time.process_time() - start)
    return model, min(seconds)


def trained_score(side, model, X):
    """The score that a model was trained to give, from 0 to 1.

    Our predict_proba also draws on a logistic regression, and calibration is to judge the model.
    """
    if side == "eprofits" and hasattr(model, "decision_function"):
        return expit(model.decision_function(X))
    return model.predict_proba(X)[:, 1]


def calibration_inputs(score, rows):
    """The log-odds of each row's score and of its break-even.

    A model that trained on costs has them in its score, and a plain break-even cut would count
    them twice. Given the break-even too, the calibration can take them out again.
    """
    won, lost = (stake.clip(1e-12) for stake in rows.stakes())
    shares = np.column_stack([score, lost / (won + lost)])
    return logit(1e-4 + shares * (1 - 2e-4))  # squeezed, as trees give exactly 0 and 1


def judge(side, model, name, validation, test):
    """Return the held-out savings under each rule, and the rule that the validation rows pick."""
    if name == "B2Boost":
        validation, test = as_b2b(validation)[0], as_b2b(test)[0]

    def savings(rows, calibrated):
        probability = model.predict_proba(rows.X)[:, 1]
        own = model.predict(rows.X, **(rows.costs if name in BY_ROW else {}))
        return {
            "own": rows.savings(own),
            "break_even": rows.savings(rows.above_break_even(probability)),
            "calibrated": rows.savings(rows.above_break_even(calibrated)),
        }

    curve = make_pipeline(StandardScaler(), LogisticRegression())
    score = trained_score(side, model, validation.X)
    inputs = calibration_inputs(score, validation)
    # Out of fold, so that calibration is not favoured for having seen these labels.
    calibrated = cross_val_predict(curve, inputs, validation.y, method="predict_proba")[:, 1]
    trial = savings(validation, calibrated)
    choice = max(trial, key=trial.get)

    curve.fit(inputs, validation.y)
    score = trained_score(side, model, test.X)
    held_out = savings(test, curve.predict_proba(calibration_inputs(score, test))[:, 1])
    return held_out | {"chosen": held_out[choice], "choice": choice}


def standing(rows, rule):
    """Whether ours is ahead of its peer or behind it by over two standard errors, or level."""
    if len(rows) < FEWEST_SPLITS:
        return "unknown"
    lead = (rows[rule] - rows[f"{rule}_peer"]).to_numpy()
    if abs(lead.mean()) > 2 * lead.std(ddof=1) / np.sqrt(len(lead)):
        return "ahead" if lead.mean() > 0 else "behind"
    return "level"


def print_table(header, lines):
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for line in lines:
        print(f"| {' | '.join(map(str, line))} |")


def savings_cell(rows, rule):
    mark = {"ahead": " ▲", "behind": " ▼"}.get(standing(rows, rule), "")
    return f"{rows[rule].mean():.3f} ({rows[f'{rule}_peer'].mean():.3f}){mark}"


def print_savings(models):
    print("Savings, with the peer's in brackets. ▲ is ahead and ▼ behind by two standard errors.")
    for rule, title in RULES.items():
        print(f"\n{title}")
        lines = [
            [name, *(savings_cell(rows.filter(table=table), rule) for table in TABLES)]
            for name, rows in models.items()
        ]
        print_table(["Model", *TABLES], lines)


def print_tally(both):
    pairs = both.filter(pl.col("model") != "Profit").partition_by("model", "table")
    pairs = [rows for rows in pairs if len(rows) >= FEWEST_SPLITS]
    if not pairs:
        return
    print(f"\nThe {len(pairs)} pairs of model and table with a namesake and enough splits")
    lines = []
    for rule, title in RULES.items():
        counts = Counter(standing(rows, rule) for rows in pairs)
        means = [np.mean([rows[each].mean() for rows in pairs]) for each in (rule, f"{rule}_peer")]
        tally = [counts[each] for each in ("ahead", "level", "behind")]
        lines.append([title, *tally, *(f"{mean:.3f}" for mean in means)])
    print_table(["Rule", "Ahead", "Level", "Behind", "Our mean savings", "Empulse's"], lines)


def print_speed(models):
    lines = []
    for name, rows in models.items():
        seconds = rows["seconds"].mean()
        peer = rows["seconds_peer"].mean()
        splits = rows["seed"].n_unique()
        lines.append([name, splits, f"{seconds:.3f}", f"{peer:.3f}", f"{peer / seconds:.1f}"])
    print_table(["Model", "Splits", "Our fit, CPU s", "The peer's, CPU s", "Times faster"], lines)


def summary(results):
    ours, theirs = (results.filter(side=side) for side in SIDES)
    both = ours.join(theirs, on=KEY[1:], suffix="_peer")
    # A split counts once both sides have finished it on every table.
    both = both.filter(pl.len().over("model", "seed") == len(TABLES))
    models = {name: both.filter(model=name) for name in MODELS if name in both["model"]}
    print_savings(models)
    print_tally(both)
    print_speed(models)


def growth(names, most):
    """Fit time on so many simulated rows over that on a tenth, and the savings on other rows."""

    def simulated(seed, sizes):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(max(sizes), 20))
        y = (X[:, 0] + X[:, 1] * X[:, 2] + rng.logistic(size=len(X)) > 2).astype(int)
        costs = {"tp_cost": 0 * y, "fp_cost": 1.0 + 0 * y, "tn_cost": 0 * y}
        costs["fn_cost"] = rng.gamma(2, 3, len(X))
        return [
            Rows(X[:size], y[:size], {cell: costs[cell][:size] for cell in costs}) for size in sizes
        ]

    few, many = simulated(0, [most // 10, most])
    (test,) = simulated(1, [most // 2])
    build(SIDES[0], "CSTree", 0).fit(few.X, few.y, **few.costs)  # compiles what many rows need
    for name in names:
        models, (small, large) = zip(
            *(timed_fit(SIDES[0], name, 0, rows) for rows in (few, many)), strict=True
        )
        line = f"{name}: {small:.2f} s, then {large:.2f} s: {large / small:.1f} times"
        if name != "B2Boost":
            given = test.costs if name in BY_ROW else {}
            saved = [test.savings(each.predict(test.X, **given)) for each in models]
            line += f"; held-out savings {saved[0]:.4f}, then {saved[1]:.4f}"
        print(line, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ibm", nargs="?", help="IBM's Telco table, which --growth does not need")
    parser.add_argument("--results", type=Path, default=Path("models.jsonl"))
    parser.add_argument("--models", nargs="+", default=MODELS, choices=MODELS)
    parser.add_argument("--sides", nargs="+", default=SIDES, choices=SIDES)
    parser.add_argument("--splits", type=int, default=FEWEST_SPLITS)
    parser.add_argument("--slow-splits", type=int, default=1, help=f"for {', '.join(SLOW)}")
    parser.add_argument("--growth", action="store_true", help="time ten times the rows instead")
    parser.add_argument("--rows", type=int, default=200_000, help="the most to train on")
    given = parser.parse_args()
    if given.growth:
        return growth(given.models, given.rows)
    if given.ibm is None:
        parser.error("give the path of IBM's Telco table")
    given.results.touch()
    done = [itemgetter(*KEY)(json.loads(line)) for line in given.results.read_text().splitlines()]
    quick = [name for name in given.models if name not in SLOW]
    slow = [name for name in given.models if name in SLOW]
    for seed, name, table in [
        *product(range(given.splits), quick, TABLES),
        *product(range(given.slow_splits), slow, TABLES),
    ]:
        sides = [side for side in given.sides if (side, name, table, seed) not in done]
        if not sides:
            continue
        most = min(given.rows, MOST_ROWS.get(name, given.rows))
        train, validation, test = split(table, seed, given.ibm, most)
        for side in sides:
            model, seconds = timed_fit(side, name, seed, train)
            record = dict(zip(KEY, (side, name, table, seed), strict=True), seconds=seconds)
            record |= judge(side, model, name, validation, test)
            with given.results.open("a") as file:
                print(json.dumps(record), file=file)
    return summary(pl.read_ndjson(given.results))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()
