"""The paper's preparation of its two tables, its split and its economics, and errors of splits."""

import numpy as np
import polars as pl
from sklearn.model_selection import ShuffleSplit, StratifiedKFold

from eprofits import Economics

SEED = 42
FAMILIES = ["rf", "gbc", "xgb", "cbc", "lgbm", "ebm"]
OBJECTIVES = ["auc", "accuracy", "f1", "emp", "e-profits"]


def _ibm(table):
    text = pl.col(pl.String)
    return (
        table.drop("customerID")
        .with_columns(
            text.exclude("TotalCharges").replace(["No internet service", "No phone service"], "No"),
            pl.col("TotalCharges").cast(pl.Float64, strict=False).fill_null(0),
            R=pl.col("MonthlyCharges") * (pl.col("tenure") + 1),
        )
        .with_columns(pl.col("Churn") == "Yes")
    )


def _maven(table):
    dropped = ["Customer ID", "Churn Category", "Churn Reason", "Zip Code", "Latitude", "Longitude"]
    return (
        table.filter(pl.col("Customer Status") != "Joined")
        .drop(dropped)
        .rename({"Tenure in Months": "tenure", "Customer Status": "Churn"})
        .with_columns(
            pl.col("Churn") == "Churned",
            pl.col("Multiple Lines").fill_null("no phone service"),
            pl.col("Offer").replace("None", "~None"),  # which sorts last
        )
        .with_columns(pl.col(pl.String).fill_null("no internet service"))
        .fill_null(0)
        .with_columns(R=pl.col("Total Revenue") / (pl.col("tenure") + 1))
    )


def prepared(path):
    """Return "ibm" or "maven", and the table with its text coded in sorted order."""
    table = pl.read_csv(path, infer_schema_length=None)
    known = {"customerID": ("ibm", _ibm), "Customer ID": ("maven", _maven)}
    if table.columns[0] not in known:
        raise SystemExit(f"{path} is neither IBM's nor Maven's telecom table.")
    name, prepare = known[table.columns[0]]
    return name, prepare(table).with_columns((pl.col(pl.String).rank("dense") - 1).cast(pl.Int64))


def split_and_economics(table):
    """The arguments of compare() that fix which rows are held out and what they are worth."""
    return {
        "label": "Churn",
        "keep": table.drop("Churn").columns,
        "economics": Economics(
            revenue="R", revenue_unit="month", tenure="tenure", min_contact_cost=0
        ),
        "holdout": ShuffleSplit(1, test_size=0.3, random_state=SEED),
    }


def exact(table, models=FAMILIES):
    """The arguments of compare() for the whole protocol. Its figures are tuned on e-Profits."""
    return split_and_economics(table) | {
        "folds": StratifiedKFold(5),
        "models": models,
        "grid": "paper",
        "tune_on": ["e-profits", *OBJECTIVES[:-1]],
        "calibrate": False,
        "threshold": 0.5,
        "seed": SEED,
    }


def standard_error(differences):
    """The splits overlap, so this has the correction of Nadeau and Bengio (2003)."""
    return np.std(differences, ddof=1) * np.sqrt(1 / len(differences) + 0.3 / 0.7)
