"""Show what the decision rule earns on the paper's split, and compare the tuning objectives.

python benchmarks/objectives.py FILE [FILE ...] [--only rules|objectives]

"rules" sets the default method beside one untuned model under two decision rules, on the paper's
own preparation, split and economics. "objectives" is much slower: it gives each objective's
held-out profit over ten splits, with everything else at the default of compare().
"""

import argparse
import warnings

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier

from eprofits import DataWarning, compare
from protocol import SEED, prepared, split_and_economics, standard_error


def over_splits(path, splits, options):
    profits = {}
    for seed in range(splits):
        study = compare(path, tune_on="all", seed=seed, **options)
        for row in study.statistics["best_by_objective"].to_dicts():
            profits.setdefault(row["objective"], []).append(row["e_profits_per_customer"])
    print(f"\n{path}\n\n| Objective | Profit per customer | Lead over log-loss | Standard error |")
    print("|---|---|---|---|")
    for objective, values in profits.items():
        lead = np.subtract(values, profits["log-loss"])
        error = standard_error(lead)
        print(
            f"| {objective} | {np.mean(values):.1f} | {lead.mean():+.1f} | {error:.1f} |",
            flush=True,
        )


def untuned(table):
    """The held-out profit of one uncalibrated model's probabilities, under each rule."""
    settings = split_and_economics(table)
    X = table.drop("Churn")
    y = table["Churn"].to_numpy()
    train, test = next(settings["holdout"].split(table))
    economics = settings["economics"].fit(X[train], y[train])
    model = GradientBoostingClassifier(random_state=SEED).fit(X[train], y[train])
    risk = model.predict_proba(X[test])[:, 1]
    rules = {"0.5": risk > 0.5, "each customer's break-even": risk > economics.break_even(X[test])}
    for rule, contact in rules.items():
        outcome = economics.breakdown(X[test], y[test], contact.astype(float), threshold=0.5)
        yield rule, outcome["profit"].sum(), contact.mean()


def on_the_papers_split(path, options):
    name, table = prepared(path)
    print(
        f"\n{name}, the paper's split\n\n| Model | Contacts above | Total profit |\n|---|---|---|"
    )
    for rule, profit, share in untuned(table):
        print(f"| Untuned gradient boosting | {rule} ({share:.0%} of customers) | {profit:,.0f} |")
    study = compare(table, **split_and_economics(table), **options)
    profit, everyone = study.table["e_profits"][0], study.baselines["everyone"]
    print(f"| The default method ({study.winner}) | each customer's break-even | {profit:,.0f} |")
    print(f"| Contact everyone | | {everyone:,.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="IBM's or Maven's telecom table, or both")
    parser.add_argument("--only", choices=["rules", "objectives"], help="print just this table")
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--models", help="in place of the default ones")
    given = parser.parse_args()
    options = {"models": given.models} if given.models else {}
    if given.only != "objectives":
        for path in given.files:
            on_the_papers_split(path, options)
    if given.only != "rules":
        for path in given.files:
            over_splits(path, given.splits, options)


if __name__ == "__main__":
    warnings.simplefilter("ignore", DataWarning)
    main()
