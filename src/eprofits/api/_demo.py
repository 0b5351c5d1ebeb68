"""A simulated business through the whole job. Its true response to each offer is known."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from eprofits.api._audit import Audit, audit
from eprofits.api._compare import compare
from eprofits.api._guard import Guard
from eprofits.api._plan import Plan, plan
from eprofits.api._prepare import prepare
from eprofits.api._study import Study
from eprofits.history._calendar import date_of, day_of, first_day, month_of
from eprofits.history._recipe import CUTOFF, DURATION, EVENT, HORIZON, LABEL
from eprofits.history._simulate import Business, World, simulate_business
from eprofits.io._paths import local
from eprofits.value._offer import Offer

CUSTOMERS, _WORLD = 12_000, World(months=18, predating=0.5)
_OFFERS = [
    Offer("discount", cost=20, contact_cost=3, accept_rate=0.4),
    Offer("call", cost=0, contact_cost=40, accept_rate=0.6, capacity=500),
]


def demo(
    out: Path, seed: int = 0, force: bool = False, **given: Any
) -> tuple[Study, Plan, Audit | None]:
    """Every step reads files in the run's folder, as a user's would."""
    run, guard, business = local(out), Guard(), simulate_business(CUSTOMERS, _WORLD, seed)
    tables = {
        run / f"{name}.csv": getattr(business, name)
        for name in ("subscriptions", "logins", "tickets")
    }
    active, contacts, outcomes = run / "active.csv", run / "contacts.csv", run / "outcomes.csv"
    guard.check_run(run, force)
    guard.check_files([active, contacts, outcomes], force)
    guard.write_files({path: table.write_csv for path, table in tables.items()}, force)
    export, *events = tables
    history: dict[str, Any] = {"events": events, "as_of": business.as_of}
    study = compare(export, **history, **given, seed=seed, out=run, force=force, progress=True)

    today = prepare(export, **history).table.filter(pl.col(CUTOFF) > business.as_of)
    guard.write_files({active: today.drop(LABEL, DURATION, EVENT).write_csv}, force)
    limits: dict[str, Any] = {"budget": 50_000, "offers": _OFFERS, "control": 0.3}
    chosen = plan(run, active, **limits, seed=seed, out=contacts, force=force)
    if not len(chosen):
        return study, chosen, None
    guard.write_files({outcomes: _outcomes(business, chosen, seed).write_csv}, force)
    return study, chosen, audit(contacts, outcomes, out=run / "audit.html", force=force)


def _outcomes(business: Business, chosen: Plan, seed: int) -> pl.DataFrame:
    made = chosen._contacts.filter(~pl.col("control")).select("customer_id", "accept_rate")
    later = business.active.to_frame().join(made, "customer_id", "left", maintain_order="left")
    saved = np.random.default_rng(seed).random(len(later)) < later["accept_rate"].to_numpy()
    over = date_of(first_day(month_of(day_of(business.as_of) + 1) + HORIZON))
    left = (business.leaves_on < over).fill_null(False).to_numpy() & ~saved
    return later.select("customer_id", churned=pl.Series(np.where(left, "Yes", "No")))
