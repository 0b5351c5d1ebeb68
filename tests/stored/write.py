"""Write the fixtures of a release: PYTHONPATH=tests python tests/stored/write.py FOLDER [jobs]

Run it once, with that release installed. What it wrote is never written again.

With "jobs" it writes only FOLDER/jobs, which is how release 0.2.0 added 2/jobs. Each folder there
holds what a user would have kept: runs, lists, ledgers or settings, and the exports to use them on.
Its results.json has commands that open those, with what each gave and the file of its list.

With "project" it writes only FOLDER/project: a project after its first update, and the next export.
"""

import contextlib
import datetime
import gzip
import json
import shlex
import shutil
import sys
import tempfile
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
    init,
    learn,
    plan,
    prepare,
    simulate_customers,
    update,
)
from eprofits.datasets._simulated_business import World, simulate_business
from recorded import scenarios
from recorded.recorder import INPUTS, run_command
from recorded.scenarios import CHEAP_OFFER, EVENTS, JANUARY, LIMITED_OFFERS, LOGIT, TWO_OFFERS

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


def run(line):
    status, output, errors = run_command([*shlex.split(line), "--json"])
    assert status == 0, errors
    return json.loads(output)


def take(*names):
    for name in names:
        shutil.copy(INPUTS / f"{name}.parquet", ".")


def discard(*names):
    for name in names:
        Path(name).unlink()


def without_prose(content):
    """Later releases may reword a sentence, but must keep the figures and the names."""
    if isinstance(content, dict):
        prose = ("verdict", "warnings", "assumptions", "notes")
        return {key: without_prose(value) for key, value in content.items() if key not in prose}
    if isinstance(content, list):
        return [without_prose(value) for value in content]
    if isinstance(content, str) and (content.endswith(".") or ": " in content):
        return None
    return content


def store_results(*lines):
    """Each command gets a copy of the folder, so that it changes nothing that is stored."""
    folder = Path.cwd()
    results = []
    for number, line in enumerate(lines, 1):
        copy = shutil.copytree(folder, folder.with_name("copy"))
        step = {"command": line}
        with contextlib.chdir(copy):
            if line.startswith("plan"):
                step["list"] = f"planned-{number}.csv"
                step["result"] = without_prose(run(f"{line} --out new.csv"))
                shutil.copy("new.csv", folder / step["list"])
            else:
                step["result"] = without_prose(run(line))
        shutil.rmtree(copy)
        results.append(step)
    Path("results.json").write_text(json.dumps(results, indent=1) + "\n")


def history_job():
    """A run with events, its settings, a ledger that holds its recipe, and a run learnt from it."""
    take("subscriptions", "tickets", "logins")
    scenarios.write_export("2025-08-31", "august.csv")
    august = f"august.csv {EVENTS} --as-of 2025-08-31"
    run(f"check {august} --horizon 2 --out settings.toml")
    events = ["tickets.parquet", "logins.parquet"]
    dated = {"events": events, "as_of": "2025-08-31"}
    study = compare("august.csv", models="hazard", horizon=2, out="run", **dated, **QUICK)
    # Given a run's folder or a list's file, a ledger would store their full paths.
    chosen = plan(study, "august.csv", offers=FREE, control=0.5, ledger="campaigns.db", **dated)
    chosen.save("contacts.parquet")
    scenarios.write_export_after("contacts.parquet", "december.csv")
    discard("subscriptions.parquet")
    december = "december.csv --as-of 2025-12-31"
    run(f"prepare {august} --horizon 2 --out features.parquet")
    run("learn contacts.parquet december.csv --features features.parquet --out learnt")
    discard("features.parquet")
    store_results(
        f"plan run {december} {EVENTS} {CHEAP_OFFER} --max-contacts 25",
        f"plan learnt {december} {EVENTS} --max-contacts 25",
        f"monitor run {december} {EVENTS} --ledger campaigns.db",
        f"audit {december} --ledger campaigns.db",
        "check august.csv --config settings.toml",
    )


def snapshots_job():
    take("snapshots")
    run(f"compare snapshots.parquet --snapshot month --horizon 2 {LOGIT} --out run")
    store_results(f"plan run snapshots.parquet {CHEAP_OFFER} --max-contacts 25")


def window_job():
    """A run with a window, and the settings that check wrote for its table."""
    take("customers", "active")
    run("check customers.parquet --window 12 --margin 0.4 --out settings.toml")
    run(f"compare customers.parquet --config settings.toml {LOGIT} --out run")
    today = f"run active.parquet {JANUARY} {CHEAP_OFFER} --max-contacts 25"
    store_results(
        f"plan {today}",
        f"plan {today} --horizon 3 --config settings.toml",
        "check customers.parquet --config settings.toml",
    )


def calibrated_job():
    take("scored", "active")
    scores = "--score health --score weak --calibrate"
    run(f"evaluate scored.parquet {scores} --budget 2000 {LIMITED_OFFERS} --out run")
    discard("scored.parquet")
    today = f"run active.parquet {JANUARY}"
    store_results(f"plan {today}", f"plan {today} --score weak --max-contacts 25")


def learnt_job(outcome):
    take("experiment", "active")
    run(f"learn experiment.parquet --arm offer --control-arm none {outcome} {TWO_OFFERS} --out run")
    discard("experiment.parquet")
    store_results(f"plan run active.parquet {JANUARY} --max-contacts 25 --explore 0.2")


def learnt_offers_job():
    learnt_job("--label churned --drop spend")


def learnt_money_job():
    learnt_job("--outcome spend --drop churned --margin 0.6")


def lists_job():
    """A list in each format, one with its control group apart, and a run learnt from the first."""
    take("customers", "active", "fates")
    run(f"compare customers.parquet {LOGIT} --window 12 --out run")
    offers = "--offer note:cost=1,contact_cost=0.1,accept_rate=0.3 "
    offers += "--offer call:cost=0,contact_cost=2,accept_rate=0.6,capacity=45"
    planning = f"plan run active.parquet {JANUARY} {offers} --control 0.3 --explore 0.2"
    for kind in ("csv", "xlsx", "parquet"):
        run(f"{planning} --max-contacts 100 --out contacts.{kind} --force")
    run(f"{planning} --max-contacts 30 --out apart.csv --control-out control.csv")
    outcomes = scenarios.write_outcomes("contacts.csv", "outcomes.csv")
    outcomes.select("customer_id", "churned").write_csv("outcomes.csv")
    discard("customers.parquet", "fates.parquet")
    learning = "learn contacts.csv outcomes.csv --features active.parquet"
    run(f"{learning} --out learnt")
    april = "outcomes.csv --as-of 2025-04-30"
    store_results(
        f"audit contacts.csv {april}",
        f"audit contacts.xlsx {april}",
        f"audit contacts.parquet {april}",
        f"audit apart.csv {april} --control-in control.csv",
        f"plan learnt active.parquet {JANUARY} --max-contacts 25",
        f"{learning} --run run",
    )


def fill_ledger(path, study):
    """An audited, a withdrawn and a running campaign, each with exploration."""
    note = Offer("note", cost=1, contact_cost=0.1, accept_rate=0.5)
    how = {"ledger": path, "offers": note, "control": 0.4, "explore": 0.2}
    first = plan(study, "active.parquet", as_of="2025-01-31", max_contacts=70, horizon=3, **how)
    first.contacts.write_parquet("first.parquet")
    outcomes = scenarios.write_outcomes("first.parquet", "outcomes.csv")
    outcomes.filter(pl.int_range(pl.len()) % 20 > 0).write_csv("outcomes.csv")
    audit("outcomes.csv", ledger=path, as_of="2025-04-30", missing="stayed", accepted="accepted")
    plan(study, "active.parquet", as_of="2025-05-31", max_contacts=10, horizon=3, **how)
    campaigns(path, withdraw=2)
    # Its status goes by today's date, so it must run for as long as this test does.
    plan(study, "active.parquet", as_of="2025-06-30", max_contacts=10, horizon=600, **how)
    discard("first.parquet", "outcomes.csv")


def ledger_job():
    take("customers", "active", "fates")
    study = compare("customers.parquet", models="logit", window=6, out="run", **QUICK)
    fill_ledger("campaigns.db", study)
    fill_ledger("campaigns.duckdb", study)
    discard("customers.parquet", "fates.parquet")
    july = f"run active.parquet --as-of 2025-07-31 {CHEAP_OFFER} --horizon 3 --max-contacts 25"
    store_results(
        "campaigns campaigns.db",
        "audit --ledger campaigns.db --as-of 2025-07-31",
        f"plan {july} --ledger campaigns.db --cooldown 200 --measured-rates",
        "learn --ledger campaigns.db --run run",
        "campaigns campaigns.duckdb",
        f"plan {july} --ledger campaigns.duckdb --cooldown 200 --measured-rates",
    )
    # A DuckDB file is megabytes of empty blocks.
    packed = gzip.compress(Path("campaigns.duckdb").read_bytes(), mtime=0)
    Path("campaigns.duckdb.gz").write_bytes(packed)
    discard("campaigns.duckdb")


def project_job():
    """The ledger records where the list was put, so it is made in a folder that says nothing."""
    from project.projects import AUGUST, HOW, JULY, export_on

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("retention").mkdir()
        export_on(JULY).write_parquet("retention/subscriptions.parquet")
        export_on(AUGUST).write_parquet("august.parquet")
        init("retention/subscriptions.parquet", out="retention", as_of=JULY, **HOW)
        update("retention", as_of=JULY)
        made = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    for path, content in made.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


JOBS = {
    "history": history_job,
    "snapshots": snapshots_job,
    "window": window_job,
    "calibrated": calibrated_job,
    "learnt-offers": learnt_offers_job,
    "learnt-money": learnt_money_job,
    "lists": lists_job,
    "ledger": ledger_job,
}


def write_job(folder, job):
    folder.mkdir(parents=True)
    with contextlib.chdir(folder):
        job()
    for page in folder.rglob("*.html"):
        page.unlink()
    for fits in folder.rglob("fits"):
        shutil.rmtree(fits)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    release = Path(sys.argv[1])
    parts = sys.argv[2:] or ["main", "jobs", "project"]
    if "main" in parts:
        main(release)
    if "jobs" in parts:
        for name, job in JOBS.items():
            write_job(release / "jobs" / name, job)
    if "project" in parts:
        write_job(release / "project", project_job)
