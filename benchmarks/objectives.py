"""Compare the tuning objectives by held-out profit, over ten splits of each table.

python benchmarks/objectives.py FILE [FILE ...]

Everything but the objective is the default of compare(). Last comes the default method on the
paper's own preparation, split and economics.
"""

import sys
import warnings

import numpy as np

from eprofits import DataWarning, compare
from protocol import prepared, split_and_economics

SPLITS = 10


def over_splits(path):
    profits = {}
    for seed in range(SPLITS):
        study = compare(path, tune_on="all", seed=seed)
        for row in study.statistics["best_by_objective"].to_dicts():
            profits.setdefault(row["objective"], []).append(row["e_profits_per_customer"])
    print(f"\n{path}\n\n| Objective | Profit per customer | Lead over log-loss | Standard error |")
    print("|---|---|---|---|")
    for objective, values in profits.items():
        lead = np.subtract(values, profits["log-loss"])
        # The splits overlap, so the error has the correction of Nadeau and Bengio (2003).
        error = lead.std(ddof=1) * np.sqrt(1 / SPLITS + 0.3 / 0.7)
        print(
            f"| {objective} | {np.mean(values):.1f} | {lead.mean():+.1f} | {error:.1f} |",
            flush=True,
        )


def on_the_papers_split(path):
    name, table = prepared(path)
    study = compare(table, **split_and_economics(table))
    profit, everyone = study.table["e_profits"][0], study.baselines["everyone"]
    print(
        f"{name}, the paper's split: {study.winner} earns {profit:,.0f}; everyone {everyone:,.0f}"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", DataWarning)
    for step in (over_splits, on_the_papers_split):
        for each in sys.argv[1:]:
            step(each)
