"""Write the fixtures of a release: python tests/stored/write.py FOLDER

Run it once, with that release installed. What it wrote is never written again.
"""

import datetime
import json
import shutil
import sys
import warnings
from pathlib import Path

import polars as pl

from eprofits import (
    Economics,
    Offer,
    audit,
    campaigns,
    compare,
    evaluate,
    learn,
    plan,
    prepare,
    simulate_customers,
)
from eprofits.datasets._simulated_business import World, simulate_business

FREE = Offer("free", cost=0, contact_cost=0)  # puts every customer on the list
TODAY = datetime.date(2024, 12, 31)
QUICK = {"folds": 2, "jobs": 1}


def customers(rows, seed):
    table = simulate_customers(rows, seed=seed).drop("cancel_reason", "city")
    risk = (0.1 + pl.col("support_tickets") / 10 + (pl.col("contract") == "Monthly") / 4).clip(0, 1)
    return table, table.with_columns(risk=risk)


def dated(table):
    left = pl.when(pl.col("churned") == "Yes").then(
        TODAY - pl.duration(days=pl.int_range(pl.len()))
    )
    start = left.fill_null(TODAY) - pl.duration(days=30 * pl.col("tenure_months"))
    return table.with_columns(start_date=start, end_date=left).drop("tenure_months")


def average(table):
    """Only a winner is stored, so try splits until the average wins."""
    tried = (compare(table, models="logit,csboost,cstree", seed=n, **QUICK) for n in range(50))
    return next(each for each in tried if each.winner == "average")


def dated_runs():
    business = simulate_business(250, World(months=10, predating=0.8, signal=0.5), seed=1)
    events = {"events": {"logins": business.logins}, "horizon": 2}
    return {
        "history": (business.subscriptions.drop("city"), {"models": "hazard"}, events),
        "window": (customers(300, 5)[0], {"models": "logit", "window": 12}, {}),
    }


def ledger(folder, study, today):
    """It has an audited, a withdrawn and a running campaign."""
    folder.mkdir()
    path, active = folder / "campaigns.db", today.drop("churned")
    how = {"ledger": path, "offers": FREE, "max_contacts": 30, "control": 0.4, "horizon": 3}
    for day in ("2025-01-31", "2025-05-31", "2025-06-30"):
        plan(study, active, as_of=day, **how)
    audit(today, ledger=path, as_of="2025-04-30")
    listed = campaigns(path, withdraw=2).to_dict()
    (folder / "campaigns.json").write_text(json.dumps(listed, indent=2) + "\n")


def main(folder):
    (past, scored), (today, scored_today) = customers(300, 5), customers(60, 6)
    by_level = Economics(retention="by:contract", lifetime_months=24, accept_rate=0.4)
    runs = {
        "lightgbm": (compare(past, models="lgbm", **QUICK), today),
        "tree": (compare(past, models="cstree", **QUICK), today),
        "forecaster": (compare(past, models="profit", **QUICK), today),
        "average": (average(past), today),
        "evaluated": (evaluate(scored, score="risk"), scored_today),
        "streamed": (evaluate(scored.lazy(), score="risk"), scored_today),
        "dated": (compare(dated(past), models="logit", as_of=TODAY, **QUICK), dated(today)),
        "by-level": (compare(past, models="logit", economics=by_level, **QUICK), today),
    }
    for name, (study, active) in runs.items():
        own = folder / "runs" / name
        study.save(own / "run")
        active.drop("churned", "end_date", strict=False).write_csv(own / "active.csv")
        plan(own / "run", own / "active.csv", offers=FREE, out=own / "contacts.csv")

    for name, (table, given, more) in dated_runs().items():
        own = folder / "runs" / name
        compare(table, **given, **more, **QUICK, out=own / "run")
        active = (
            prepare(table, **more).table.filter(pl.col("cutoff") == pl.col("cutoff").max())
            if more
            else today
        )
        active.drop("churned").head(60).write_csv(own / "active.csv")
        plan(own / "run", own / "active.csv", offers=FREE, out=own / "contacts.csv")

    own, arms = folder / "runs" / "learnt", pl.Series(["none", "free"] * 150)
    saved = (arms == "free") & (pl.int_range(300, eager=True) % 6 > 1)
    tried = past.with_columns(offer=arms, churned=(past["churned"] == "Yes") & ~saved)
    learn(tried, offers=FREE, out=own / "run")
    today.drop("churned").write_csv(own / "active.csv")
    plan(own / "run", own / "active.csv", offers=FREE, out=own / "contacts.csv")

    (lists := folder / "lists").mkdir()
    today.select("customer_id", "churned").write_csv(lists / "outcomes.csv")
    chosen = plan(runs["lightgbm"][0], today.drop("churned"), offers=FREE, control=0.4)
    for kind in ("csv", "xlsx", "parquet"):
        chosen.save(lists / f"contacts.{kind}", force=True)
    found = audit(lists / "contacts.csv", lists / "outcomes.csv").to_dict()
    numbers = {key: found[key] for key in ("contacted", "control", "spend", "forecast_profit")}
    (lists / "audit.json").write_text(json.dumps(numbers, indent=2) + "\n")
    ledger(folder / "ledger", runs["lightgbm"][0], today)
    for page in folder.rglob("*.html"):  # megabytes each, and nothing reads them
        page.unlink()
    for fits in folder.rglob("fits"):
        shutil.rmtree(fits)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]))
