"""A campaign on simulated customers, whose true response to each offer is known."""

from pathlib import Path

import numpy as np
import polars as pl

from eprofits.api._audit import Audit, audit
from eprofits.api._guard import Guard
from eprofits.api._plan import Plan, plan
from eprofits.io._paths import local
from eprofits.tables._simulate import simulate_customers
from eprofits.value._offer import Offer

_OFFERS = [
    Offer("discount", offer_rate=0.1, contact_cost=5, accept_rate=0.5),
    Offer("call", cost=0, contact_cost=25, accept_rate=0.2, capacity=1000),
]


def campaign(run: Path, seed: int, force: bool) -> tuple[Plan, Audit | None]:
    """Plan and audit from files in the run's folder, as a user would."""
    run, guard = local(run), Guard()
    active, contacts, outcomes = run / "active.csv", run / "contacts.csv", run / "outcomes.csv"
    guard.check_files([active, outcomes], force)
    later = simulate_customers(20_000, seed=seed + 1)
    later = later.with_columns(pl.col("customer_id").str.replace("C", "N"))
    guard.write_files({active: later.drop("churned", "cancel_reason").write_csv}, force)
    limits = {"budget": 150_000, "offers": _OFFERS, "control": 0.2}
    chosen = plan(run, active, **limits, seed=seed, out=contacts, force=force)
    if not len(chosen):
        return chosen, None

    made = chosen._contacts.filter(~pl.col("control")).select("customer_id", "accept_rate")
    later = later.join(made, "customer_id", "left", maintain_order="left")
    saved = np.random.default_rng(seed).random(len(later)) < later["accept_rate"].to_numpy()
    churned = pl.when(pl.Series(saved)).then(pl.lit("No")).otherwise("churned")
    guard.write_files({outcomes: later.select("customer_id", churned=churned).write_csv}, force)
    return chosen, audit(contacts, outcomes, out=run / "audit.html", force=force)
