"""The default method beside FLAML, which gets the same time and then five times as much.

python benchmarks/automl.py FILE [FILE ...] [--splits 5]

Both get the same rows, columns and cores, and both contact at each customer's break-even.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from flaml import AutoML

from eprofits import compare, simulate_customers
from protocol import standard_error


def one_split(path, seed, options):
    start = time.perf_counter()
    study = compare(path, seed=seed, **options)
    seconds = time.perf_counter() - start
    setup = study._results.setup
    X, y = setup.customers.frame[setup.features].to_pandas(), setup.customers.y
    train, test = np.setdiff1d(np.arange(len(y)), setup.rows), setup.rows
    found = [seconds, study.table["e_profits_per_customer"][0]]
    for times in (1, 5):
        given = {"metric": "log_loss", "time_budget": times * seconds, "seed": seed, "verbose": 0}
        (peer := AutoML()).fit(X.iloc[train], y[train].astype(int), task="classification", **given)
        risk = peer.predict_proba(X.iloc[test])[:, 1]
        found.append(study._results.evaluator.payoffs.profits(y[test], risk, "break-even").mean())
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--models", help="ours, in place of the default ones")
    given = parser.parse_args()
    options = {"models": given.models} if given.models else {}
    compare(simulate_customers(500), **options)  # so that neither side's time holds imports
    print("| Table | Our time, s | Ours | FLAML | Our lead | FLAML, 5 times as long | Our lead |")
    print("|---" * 7 + "|")
    for path in given.files:
        splits = [one_split(path, seed, options) for seed in range(given.splits)]
        seconds, ours, *peers = np.transpose(splits)
        cells = (
            f"{each.mean():.1f} | {(ours - each).mean():+.1f} ± {standard_error(ours - each):.1f}"
            for each in peers
        )
        print(f"| {path.stem} | {seconds.mean():.1f} | {ours.mean():.1f} |", " | ".join(cells), "|")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
