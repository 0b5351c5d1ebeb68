"""How the files in inputs/ were made, once, with the simulators of release 0.2.0.

Making them again with other code would change every recording.
"""

import datetime
from pathlib import Path

import numpy as np
import polars as pl

from eprofits import simulate_customers
from eprofits.datasets._simulated_business import World, simulate_business

INPUTS = Path(__file__).parent / "inputs"
LEFT = pl.col("churned") == "Yes"


def save(table, name):
    table.write_parquet(INPUTS / f"{name}.parquet", statistics=False)


def scored(rows, seed):
    """Customers with a good and a weak probability, and a score that falls with risk."""
    table = simulate_customers(rows, seed=seed).drop("city")
    rng = np.random.default_rng(seed)
    left = table.select(LEFT).to_series().to_numpy()
    good = rng.normal(1.5 * left, 1)
    weak = rng.normal(0.5 * left, 1)
    return table.with_columns(
        good=(1 / (1 + np.exp(2 - 1.5 * good))).round(3),
        weak=(1 / (1 + np.exp(1 - 0.5 * weak))).round(3),
        health=(60 - 12 * good).round(),
    )


def with_dates(table):
    export_day = datetime.date(2024, 12, 31)
    end = pl.when(LEFT).then(export_day - pl.duration(days=pl.int_range(pl.len())))
    start = end.fill_null(export_day) - pl.duration(days=30 * pl.col("tenure_months"))
    return table.with_columns(start_date=start, end_date=end).drop("tenure_months")


def experiment():
    """A discount keeps those without autopay, and a call keeps those who had trouble."""
    rows = 900
    table = simulate_customers(rows, seed=7).drop("city", "cancel_reason", "age", "usage_hours")
    rng = np.random.default_rng(7)
    arm = rng.choice(["none", "discount", "call"], rows)
    by_discount = (arm == "discount") & (table["autopay"] == "No").to_numpy()
    by_call = (arm == "call") & (table["support_tickets"] > 0).to_numpy()
    moved = by_discount | by_call
    risk = np.where((table["contract"] == "Monthly").to_numpy(), 0.6, 0.3)
    left = rng.random(rows) < risk * np.where(moved, 0.25, 1)
    spend = rng.gamma(4, 25 + 30 * moved).round()
    return table.with_columns(offer=arm, churned=left, spend=spend)


def main():
    scores = ["good", "weak", "health"]
    past = scored(400, seed=5)
    save(past.drop(scores), "customers")
    save(past.drop("cancel_reason"), "scored")
    save(with_dates(past.drop("cancel_reason", *scores)), "dated")

    today = scored(240, seed=6).drop("cancel_reason")
    email = pl.format("{}@example.com", pl.col("customer_id").str.to_lowercase())
    save(today.drop("churned").with_columns(email=email), "active")
    # An offer keeps the persuadable, so a scenario can work out the outcomes of any list.
    persuadable = np.random.default_rng(6).random(len(today)) < 0.6
    save(today.select("customer_id", would_leave=LEFT, persuadable=persuadable), "fates")
    save(experiment(), "experiment")

    business = simulate_business(400, World(months=16, predating=0.7, signal=1.2), seed=1)
    save(business.subscriptions.drop("city"), "subscriptions")
    save(business.tickets, "tickets")
    save(business.logins.gather_every(8), "logins")
    save(business.snapshots.drop("city"), "snapshots")


if __name__ == "__main__":
    main()
