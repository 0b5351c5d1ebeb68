"""A simulated business through the whole job. Its true response to each offer is known."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from eprofits.api._audit import Audit, audit
from eprofits.api._compare import compare
from eprofits.api._learn import Learning, learn
from eprofits.api._output_guard import OutputGuard
from eprofits.api._plan import Plan, plan
from eprofits.api._prepare import prepare
from eprofits.api._study import Study
from eprofits.data._calendar import date_of, day_of, first_day, horizon_end, month_of
from eprofits.data.history._columns import CUTOFF, DURATION, EVENT, HORIZON, LABEL
from eprofits.datasets._simulated_business import Business, World, simulate_business
from eprofits.datasets._stripe_export import crm_accounts, stripe_subscriptions
from eprofits.diagnostics import DataWarning
from eprofits.economics._economics import Economics
from eprofits.economics._offer import Offer
from eprofits.io._paths import local_path
from eprofits.ledger._contact_list import control_file_beside
from eprofits.settings._economics import Unstated

CUSTOMERS = 12_000
_WORLD = World(months=18, predating=0.5)
# Good but possible terms, wherever the user states none. The paper's would keep everyone.
_TERMS = {"accept_rate": 0.2, "offer_rate": 0.02, "contact_rate": 0.1, "min_contact_cost": 3.0}
_CURRENCY = "$"
_OFFERS = [
    Offer("discount", cost=10, contact_cost=1),
    Offer("call", cost=0, contact_cost=14, accept_rate=0.3, capacity=500),
]
_LIMITS: dict[str, Any] = {"budget": 50_000, "control": 0.3, "explore": 0.1}


@dataclass(frozen=True)
class Step:
    """One command of the demo. It has no result if the first plan contacted nobody."""

    key: str  # in the JSON
    report: Path
    result: Study | Plan | Audit | Learning | None


def demo(
    out: Path,
    seed: int = 0,
    force: bool = False,
    economics: Economics | None = None,
    currency: str = _CURRENCY,
    **compare_options: Any,
) -> list[Step]:
    """Every step reads files in the run's folder, as a user's would."""
    run = local_path(out)
    subscriptions = run / "subscriptions.csv"
    logins = run / "logins.csv"
    tickets = run / "tickets.csv"
    active = run / "active.csv"
    contacts = run / "contacts.csv"
    outcomes = run / "outcomes.csv"
    learnt_run = run / "learnt"
    next_contacts = run / "next-contacts.csv"
    guard = OutputGuard()
    guard.check_run(run, force)
    lists = [contacts, next_contacts]
    control_groups = [control_file_beside(file) for file in lists]
    guard.check_files([active, outcomes, *lists, *control_groups], force)

    business = simulate_business(CUSTOMERS, _WORLD, seed)
    exports = {
        subscriptions: business.subscriptions,
        logins: business.logins,
        tickets: business.tickets,
        run / "stripe-subscriptions.csv": stripe_subscriptions(business),
        run / "accounts.csv": crm_accounts(business),
    }
    guard.write_files({path: table.write_csv for path, table in exports.items()}, force)
    study = compare(
        subscriptions,
        events=[logins, tickets],
        as_of=business.as_of,
        economics=_with_realistic_terms(economics or Economics()),
        currency=currency,
        seed=seed,
        out=run,
        force=force,
        progress=True,
        **compare_options,
    )

    guard.write_files({active: _active_customers(business).write_csv}, force)
    first_plan = plan(run, active, offers=_OFFERS, seed=seed, out=contacts, force=force, **_LIMITS)

    audited = learning = next_plan = None
    if len(first_plan):
        guard.write_files({outcomes: _outcomes(business, first_plan, seed).write_csv}, force)
        last_day = horizon_end(business.as_of, HORIZON)
        audited = audit(
            contacts,
            outcomes,
            as_of=last_day,
            currency=currency,
            out=run / "audit.html",
            force=force,
        )
        learning = learn(
            contacts,
            outcomes,
            as_of=last_day,
            features=active,
            seed=seed,
            out=learnt_run,
            force=force,
        )
        # One campaign may be too small to learn from, and then the next one tests the guess again.
        next_run = learnt_run if learning.to_dict()["worth_contacting"] else run
        # The same customers stand for those of the next campaign, with a new control group.
        next_plan = plan(
            next_run,
            active,
            offers=_OFFERS if next_run == run else (),
            seed=seed + 1,
            out=next_contacts,
            force=force,
            **_LIMITS,
        )
    return [
        Step(key="", report=out / "report.html", result=study),
        Step(key="plan", report=out / "contacts.html", result=first_plan),
        Step(key="audit", report=out / "audit.html", result=audited),
        Step(key="learn", report=out / "learnt" / "report.html", result=learning),
        Step(key="next_plan", report=out / "next-contacts.html", result=next_plan),
    ]


def _with_realistic_terms(economics: Economics) -> Economics:
    unstated = [term for term in _TERMS if isinstance(getattr(economics, term), Unstated)]
    realistic: Economics = clone(economics).set_params(**{term: _TERMS[term] for term in unstated})
    return realistic


def _active_customers(business: Business) -> pl.DataFrame:
    events = {"logins": business.logins, "tickets": business.tickets}
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # compare gave them
        prepared = prepare(business.subscriptions, events=events, as_of=business.as_of)
    table: pl.DataFrame = prepared.table
    return table.filter(pl.col(CUTOFF) > business.as_of).drop(LABEL, DURATION, EVENT)


def _outcomes(business: Business, chosen: Plan, seed: int) -> pl.DataFrame:
    """Who left within the horizon, if each offer works at the rate that the plan assumed."""
    contacted = chosen.contacts.select("customer_id", "accept_rate")
    customers = business.active.to_frame().join(
        contacted, on="customer_id", how="left", maintain_order="left"
    )
    draws = np.random.default_rng(seed).random(len(customers))
    kept_by_offer = draws < customers["accept_rate"].to_numpy()
    first_month = month_of(day_of(business.as_of) + 1)
    day_after_horizon = date_of(first_day(first_month + HORIZON))
    would_leave = (business.leaves_on < day_after_horizon).fill_null(False).to_numpy()
    churned = np.where(would_leave & ~kept_by_offer, "Yes", "No")
    return customers.select("customer_id", churned=pl.Series(churned))
