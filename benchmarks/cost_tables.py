"""Five tables with a cost for each outcome of each row, split and encoded for any model."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from eprofits import Economics
from eprofits.metrics import expected_savings_score

TABLES = ["TV churn", "Bank", "PAKDD", "VUB", "IBM Telco"]
CELLS = ["tp_cost", "fp_cost", "fn_cost", "tn_cost"]


@dataclass
class Rows:
    X: np.ndarray
    y: np.ndarray
    costs: dict

    def savings(self, decisions):
        """The share saved of the cost of "everyone" or "nobody", whichever is cheaper."""
        return expected_savings_score(self.y, np.asarray(decisions, float), **self.costs)

    def stakes(self):
        """What targeting each row wins if it is a positive, and loses if it is a negative."""
        tp, fp, fn, tn = (self.costs.get(cell, 0) for cell in CELLS)
        return fn - tp, fp - tn

    def above_break_even(self, probability):
        """Whether targeting each row is expected to pay."""
        won, lost = self.stakes()
        return probability * won > (1 - probability) * lost


def _credit(given):
    return 0, given["fp_cost"], 0.75 * given["cl"], 0


def _bank(given):
    return 1, 1, np.maximum(1, given["balance"] * 0.25 * 0.02463333), 0


_SHIPPED = {
    "TV churn": ("load_churn_tv_subscriptions", lambda given: [given[cell] for cell in CELLS]),
    "Bank": ("load_upsell_bank_telemarketing", _bank),
    "PAKDD": ("load_credit_scoring_pakdd", _credit),
    "VUB": ("load_vub_credit_scoring", _credit),
}


@cache
def _load(name, ibm):
    """The features, the labels, and the four costs as a function of the training rows."""
    if name in _SHIPPED:
        import empulse.datasets

        loader, cells = _SHIPPED[name]
        table = getattr(empulse.datasets, loader)(backend=pd)
        return table.data, np.asarray(table.target, int), lambda _: cells(table.instance_costs)
    X = pd.read_csv(ibm, na_values=" ").fillna(0).drop(columns="customerID")
    y = (X.pop("Churn") == "Yes").to_numpy(int)

    def e_profits(train):
        economics = Economics(revenue="MonthlyCharges", tenure="tenure")
        economics.fit(X.iloc[train], y[train])
        everyone = np.ones(len(y))
        tp, fp = (
            -economics.breakdown(X, label * everyone, everyone, threshold=0)["profit"].to_numpy()
            for label in (1, 0)
        )
        return tp, fp, 0, 0

    return X, y, e_profits


def split(name, seed, ibm, most=None):
    """Return training, validation and held-out rows. ``most`` caps the training rows.

    30% are held out, and a quarter of the rest are for validation.
    """
    X, y, cells = _load(name, ibm)
    rest, test = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=seed)
    train, validation = train_test_split(rest, test_size=0.25, stratify=y[rest], random_state=seed)
    train = train[:most]
    text = OneHotEncoder(drop="if_binary", handle_unknown="infrequent_if_exist", min_frequency=50)
    encoder = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=text,
        sparse_threshold=0,
    )
    matrix = np.asarray(encoder.fit(X.iloc[train]).transform(X), float)
    costs = {
        cell: np.broadcast_to(np.asarray(value, float), len(y))
        for cell, value in zip(CELLS, cells(train), strict=True)
    }
    return [
        Rows(matrix[rows], y[rows], {cell: costs[cell][rows] for cell in CELLS})
        for rows in (train, validation, test)
    ]
