"""A simulated business through the whole job. Its true response to each offer is known."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from eprofits.api._audit import Audit, audit
from eprofits.api._compare import compare
from eprofits.api._learn import Learning, learn
from eprofits.api._output_guard import OutputGuard
from eprofits.api._plan import Plan, plan
from eprofits.api._prepare import prepare
from eprofits.api._study import Study
from eprofits.data._calendar import date_of, day_of, first_day, month_of
from eprofits.data.history._columns import CUTOFF, DURATION, EVENT, HORIZON, LABEL
from eprofits.datasets._simulated_business import Business, World, simulate_business
from eprofits.diagnostics import DataWarning
from eprofits.economics._offer import Offer
from eprofits.io._paths import local

CUSTOMERS, _WORLD = 12_000, World(months=18, predating=0.5)
_OFFERS = [
    Offer("discount", cost=20, contact_cost=3, accept_rate=0.4),
    Offer("call", cost=0, contact_cost=40, accept_rate=0.6, capacity=500),
]


_LIMITS: dict[str, Any] = {"budget": 50_000, "control": 0.3, "explore": 0.1}


@dataclass(frozen=True)
class Step:
    key: str  # in the JSON
    report: Path
    result: Study | Plan | Audit | Learning | None


def demo(out: Path, seed: int = 0, force: bool = False, **given: Any) -> list[Step]:
    """Every step reads files in the run's folder, as a user's would."""
    run, guard, business = local(out), OutputGuard(), simulate_business(CUSTOMERS, _WORLD, seed)
    names = "subscriptions", "logins", "tickets"
    tables = {run / f"{name}.csv": getattr(business, name) for name in names}
    files = "active", "contacts", "outcomes", "next-active", "next-contacts"
    active, contacts, outcomes, later, second = (run / f"{name}.csv" for name in files)
    guard.check_run(run, force)
    guard.check_files([active, contacts, outcomes, later, second], force)
    guard.write_files({path: table.write_csv for path, table in tables.items()}, force)
    (export, *events), each = tables, dict[str, Any](seed=seed, force=force)
    study = compare(
        export, events=events, as_of=business.as_of, **given, **each, out=run, progress=True
    )

    guard.write_files({active: _today(business).write_csv}, force)
    chosen = plan(run, active, **_LIMITS, **each, offers=_OFFERS, out=contacts)
    measured = learnt = following = None
    currency = given.get("currency")
    if len(chosen):
        guard.write_files({outcomes: _outcomes(business, chosen, seed).write_csv}, force)
        measured = audit(contacts, outcomes, currency=currency, out=run / "audit.html", force=force)
        learnt = learn(contacts, outcomes, features=active, **each, out=run / "learnt")
        # Other customers of the same business stand for those of the next campaign.
        others = _today(simulate_business(CUSTOMERS // 2, _WORLD, seed + 1))
        others = others.with_columns(pl.col("customer_id").str.replace("C", "N"))
        guard.write_files({later: others.write_csv}, force)
        following = plan(run / "learnt", later, **_LIMITS, **each, out=second)
    return [
        Step("", out / "report.html", study),
        Step("plan", out / "contacts.html", chosen),
        Step("audit", out / "audit.html", measured),
        Step("learn", out / "learnt" / "report.html", learnt),
        Step("next_plan", out / "next-contacts.html", following),
    ]


def _today(business: Business) -> pl.DataFrame:
    events = {"logins": business.logins, "tickets": business.tickets}
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # compare gave them
        table: pl.DataFrame = prepare(
            business.subscriptions, events=events, as_of=business.as_of
        ).table
    return table.filter(pl.col(CUTOFF) > business.as_of).drop(LABEL, DURATION, EVENT)


def _outcomes(business: Business, chosen: Plan, seed: int) -> pl.DataFrame:
    made = chosen._contacts.filter(~pl.col("control")).select("customer_id", "accept_rate")
    later = business.active.to_frame().join(made, "customer_id", "left", maintain_order="left")
    saved = np.random.default_rng(seed).random(len(later)) < later["accept_rate"].to_numpy()
    over = date_of(first_day(month_of(day_of(business.as_of) + 1) + HORIZON))
    left = (business.leaves_on < over).fill_null(False).to_numpy() & ~saved
    return later.select("customer_id", churned=pl.Series(np.where(left, "Yes", "No")))
