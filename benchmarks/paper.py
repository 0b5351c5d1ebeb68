"""Run the paper's study, and print its Tables 3 to 8 beside the published values.

python benchmarks/paper.py [FILE] --out FOLDER
"""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

import published
from eprofits import DataWarning, Economics, InputError, compare, evaluate, fetch_ibm_telco
from eprofits.metrics import e_profits_breakdown
from protocol import FAMILIES, OBJECTIVES, SEED, exact, prepared

REPLICATES = 500
DIGITS = [2, 2, 2, 4, 4, 0, 0, 0, 0, 2, 2]
HEADINGS = [
    "F1",
    "Accuracy",
    "AUC",
    "Lift",
    "Lift index",
    "Top ARR",
    "Top TRR",
    "ARR",
    "TRR",
    "Top EMP",
    "EMP",
]


def show(title, header, rows):
    print(f"\n### {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, cells)), "|")


def amounts(*values):
    return " to ".join(f"{value:,.0f}" for value in values)


def models_table(data, table):
    rows, agree = [], []
    for objective in OBJECTIVES:
        for row in table.filter(objective=objective).sort("name").to_dicts():
            scales = [100] * 3 + [1] * 8
            cells = zip(published.COLUMNS, scales, DIGITS, strict=True)
            ours = [f"{scale * row[key]:.{digits}f}" for key, scale, digits in cells]
            theirs = published.MODELS[data][objective][row["name"]].split()
            agree.append(np.array(ours, float) == np.array(theirs, float))
            rows.append([objective, row["name"], *ours, row["parameters"]])
            rows.append(["", "published", *theirs, f"{agree[-1].sum()} of 11 agree"])
    show(f"Table {3 if data == 'ibm' else 4}", ["Tuned on", "Model", *HEADINGS, "Settings"], rows)
    same = np.array(agree)
    print(
        f"\nOf {len(same)} rows, {same[:, 8].sum()} have the published TRR profit, and "
        f"{same.all(axis=1).sum()} agree in every column."
    )


def best_tables(data, table, in_hindsight):
    rows = []
    for objective, row in in_hindsight.items():
        chosen = table.filter(objective=objective).row(0, named=True)
        name, profit = published.BEST[data][objective]
        rows.append(
            [
                objective,
                row["name"],
                *(f"{100 * row[key]:.2f}" for key in ("auc", "f1", "accuracy")),
                amounts(row["e_profits"]),
                f"{name} {amounts(profit)}",
                f"{chosen['name']} {amounts(chosen['e_profits'])}",
            ]
        )
    header = [
        "Tuned on",
        "Model",
        "AUC",
        "F1",
        "Accuracy",
        "Profit",
        "Published",
        "Picked by cross-validation",
    ]
    show("Table 5 (the model is picked on the test rows, as in the paper)", header, rows)
    rows = [
        [
            key,
            amounts(row["e_profits_bootstrap_mean"]),
            amounts(row["e_profits_low"], row["e_profits_high"]),
            amounts(mean),
            amounts(low, high),
        ]
        for key, (mean, low, high) in published.BOOTSTRAP[data].items()
        for row in [in_hindsight[key]]
    ]
    show(
        "Table 6",
        ["Tuned on", "Bootstrap mean", "95% interval", "Published mean", "Published interval"],
        rows,
    )


def leads_table(data, study, in_hindsight):
    held = study.predictions

    def profits(objective):
        suffix = "" if objective == "e-profits" else f"@{objective}"
        scores = held[f"probability_{in_hindsight[objective]['name']}{suffix}"]
        breakdown = e_profits_breakdown(
            held["churned"], scores, clv=held["clv"], min_contact_cost=0
        )
        return breakdown["profit"].to_numpy()

    draws = np.random.default_rng(SEED).integers(len(held), size=(REPLICATES, len(held)))
    rows = []
    for objective, lead in published.LEADS[data].items():
        leads = (profits("e-profits") - profits(objective))[draws].sum(axis=1)
        families = (
            study.statistics["objective_differences"]
            .filter(first="e-profits", second=objective)
            .row(0, named=True)
        )
        rows.append(
            [
                objective,
                amounts(leads.mean()),
                amounts(lead),
                amounts(*np.quantile(leads, [0.025, 0.975])),
                amounts(families["mean_family_difference"]),
                f"{families['wilcoxon_p']:.3f}",
                f"{stats.wilcoxon(leads).pvalue if leads.any() else 1:.1e}",
            ]
        )
    header = [
        "e-Profits against",
        "Lead",
        "Published",
        "Paired 95% interval",
        "Mean lead over families",
        "p over families",
        "p over bootstrap replicates",
    ]
    show("Table 7 (published p: far below 0.001)", header, rows)
    print(
        f"\nThe last column treats {REPLICATES} replicates as independent observations. It "
        "shrinks with more replicates, so no verdict rests on it."
    )


def agreement_table(data, study):
    rows = [
        [
            row["profit"],
            row["models"],
            f"{row['spearman']:.2f}",
            f"{row['low']:.2f} to {row['high']:.2f}",
            f"{row['wilcoxon_p']:.2f}",
            *published.AGREEMENT[data][row["profit"]],
        ]
        for row in study.statistics.get("rank_agreement", pl.DataFrame()).to_dicts()
    ]
    header = [
        "Profit",
        "Models",
        "Spearman",
        "95% interval",
        "p on rank differences",
        "Published",
        "Published p",
    ]
    show("Table 8", header, rows)


def draw(data, study, families, folder):
    """The ROC curves and the radar show the families tuned on e-Profits, and lift those on AUC."""

    def figures(suffix):
        scores = {name: f"probability_{name}{suffix}" for name in families}
        held = study.predictions.select("churned", "clv", **scores)
        economics = Economics(clv="clv", min_contact_cost=0)
        return evaluate(held, score=families, economics=economics, threshold=0.5).figures

    overview, radar = (2, 4) if data == "ibm" else (3, 5)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        on_profit, on_auc = figures(""), figures("@auc")
    for number, name, source in [
        (f"{overview}a", "retention", study.figures),
        (f"{overview}b", "lift", on_auc),
        (f"{overview}c", "roc", on_profit),
        (radar, "radar", on_profit),
    ]:
        if name in source:
            path = folder / f"figure-{number}-{name}.html"
            source[name].plot.write_html(path, include_plotlyjs="directory")
    print(f"\nFigures {overview} and {radar}, and the report, are in {folder}.")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", help="IBM's or Maven's table. Default: download IBM's.")
    parser.add_argument("--out", type=Path, required=True, help="The run folder; a run resumes.")
    parser.add_argument("--models", default=",".join(FAMILIES))
    parser.add_argument("--force", action="store_true", help="Replace a finished run.")
    options = parser.parse_args(arguments)
    if not set(options.models.split(",")) <= set(FAMILIES):
        parser.error(f"The paper's families are {','.join(FAMILIES)}.")
    data, table = prepared(options.file or fetch_ibm_telco())
    study = compare(
        table, **exact(table, options.models), out=options.out, force=options.force, progress=True
    )

    table = study.statistics["by_objective"].filter(pl.col("name") != "average")
    in_hindsight = {
        key: max(table.filter(objective=key).to_dicts(), key=lambda row: row["e_profits"])
        for key in OBJECTIVES
    }
    models_table(data, table)
    best_tables(data, table, in_hindsight)
    leads_table(data, study, in_hindsight)
    agreement_table(data, study)
    rows = [
        [name, *(f"{each:.1f}" for each in spent.values())] for name, spent in study.seconds.items()
    ]
    show("Time, for all five objectives", ["Family", "Fitting, s", "Scoring, s"], rows)
    draw(data, study, sorted(set(table["name"])), options.out)
    return study


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"Error: {error}".replace("`out=`", "--out").replace("`force=`", "--force"))
