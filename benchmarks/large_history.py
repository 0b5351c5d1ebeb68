"""The commands on a large history with events, beside a DuckDB query for today's event counts.

python benchmarks/large_history.py FOLDER [--customers 100000 1000000] [--events 50] [--only plan]

``--events`` is the number for each customer. The files, and the project as it was after its first
month, are kept in FOLDER and used again if they are there. Each job is a process of its own.
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl

from processes import command, measure

FIRST_MONTH = np.datetime64("2023-01")
MONTHS = 36
LAST_MONTH = "2025-11-30"
TODAY = "2025-12-31"
EXPORT = ["subscriptions.parquet", "--events", "logins"]
TERMS = ["--margin", 0.5, "--offer", "voucher:cost=20,contact_cost=3,accept_rate=0.3"]
LIMITS = ["--max-contacts", 20_000]
QUERY = f"""
import duckdb

duckdb.sql('''
    SELECT customer_id,
           count(*) FILTER (timestamp >= DATE '{TODAY}' - 6) AS last_7_days,
           count(*) FILTER (timestamp >= DATE '{TODAY}' - 29) AS last_30_days,
           count(*) FILTER (timestamp >= DATE '{TODAY}' - 89) AS last_90_days,
           DATE '{TODAY}' - max(timestamp)::DATE AS days_since_the_last
    FROM (FROM 'subscriptions.parquet' WHERE end_date IS NULL)
    LEFT JOIN 'logins/*.parquet' USING (customer_id)
    GROUP BY customer_id
''').write_parquet('counts.parquet')
"""


def write_history(folder, customers, events):
    """Customers who joined over three years, and their logins in order of time.

    Those who log in less are likelier to leave, so that a model has something to learn.
    """
    rng = np.random.default_rng(0)
    first_day = FIRST_MONTH.astype("datetime64[D]")
    months = (FIRST_MONTH + np.arange(MONTHS + 1)).astype("datetime64[D]")
    month_starts = (months - first_day).astype(int)
    days = month_starts[-1]
    activity = rng.lognormal(0, 0.8, customers)
    start = rng.integers(0, days, customers)
    end = start + rng.geometric(0.001 / activity.clip(0.1))
    ids = pl.select(pl.format("C{}", pl.int_range(customers))).to_series()
    pl.DataFrame(
        {
            "customer_id": ids,
            "start_date": first_day + start,
            "end_date": pl.Series(first_day + end).set(pl.Series(end >= days), None),
            "plan": pl.Series(["Basic", "Plus", "Premium"]).gather(rng.integers(0, 3, customers)),
            "monthly_revenue": rng.lognormal(4, 0.5, customers).round(2),
        }
    ).write_parquet(folder / "subscriptions.parquet")

    (folder / "logins").mkdir()
    daily_logins = activity * events * customers / (activity @ (end.clip(None, days) - start))
    for month in range(MONTHS):
        since = start.clip(month_starts[month])
        length = (end.clip(None, month_starts[month + 1]) - since).clip(0)
        who = np.repeat(np.arange(customers), rng.poisson(daily_logins * length))
        day = since[who] + rng.random(len(who)) * length[who]
        moment = first_day + (day * 86_400_000).astype("timedelta64[ms]")
        logins = pl.DataFrame({"customer_id": ids.gather(who), "timestamp": moment})
        logins.sort("timestamp").write_parquet(folder / "logins" / f"{month:02}.parquet")


def prepare(folder, customers, events):
    if (folder / "first-month").exists():
        return
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    write_history(folder, customers, events)
    day = ["--as-of", LAST_MONTH]
    command("init", *EXPORT, *TERMS, *LIMITS, *day, "--out", "project", folder=folder)
    command("update", "project", *day, folder=folder)
    (folder / "project").rename(folder / "first-month")


def update(folder, retrain_every):
    project = folder / "project"
    shutil.rmtree(project, ignore_errors=True)
    shutil.copytree(folder / "first-month", project)
    settings = project / "eprofits.toml"
    line = f"retrain_every = {retrain_every}"
    settings.write_text(settings.read_text().replace("retrain_every = 6", line))
    measured = command("update", "project", "--as-of", TODAY, "--json", folder=folder)
    has_retrained = json.loads(measured.output)["retrained"] is not None
    if has_retrained != (retrain_every == 1):
        raise SystemExit("Whether the update trained a model was not as its settings asked.")
    return measured


def single(name, *arguments):
    def run(folder):
        shutil.rmtree(folder / "run", ignore_errors=True)  # whose saved fits would be used again
        return command(name, *arguments, "--as-of", TODAY, "--force", folder=folder)

    return run


JOBS = {
    "update": lambda folder: update(folder, retrain_every=6),
    "retrain": lambda folder: update(folder, retrain_every=1),
    "overview": single("overview", EXPORT[0], "--out", "overview.html"),
    "compare": single("compare", *EXPORT, *TERMS, "--out", "run"),
    "prepare": single("prepare", *EXPORT, "--out", "table.parquet"),
    "plan": single(
        "plan", "first-month/runs/1", *EXPORT, *LIMITS, "--out", "list.csv", "--accept-changes"
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--customers", nargs="+", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--events", type=int, default=50)
    parser.add_argument("--only", nargs="*", choices=JOBS, default=JOBS)
    given = parser.parse_args()
    print("| Customers | Job | Seconds | Times the query's | CPU seconds | GB |")
    print("|---|---|---|---|---|---|")
    for customers in given.customers:
        folder = given.folder / f"history-{customers}-{given.events}"
        prepare(folder, customers, given.events)
        query = min((measure("-c", QUERY, folder=folder) for _ in range(2)), key=_seconds)
        for name in ["query", *given.only]:
            job = query if name == "query" else JOBS[name](folder)
            figures = f"{job.seconds:.1f} | {job.seconds / query.seconds:.1f}"
            figures += f" | {job.cpu_seconds:.1f} | {job.gigabytes:.2f}"
            print(f"| {customers:,} | {name} | {figures} |", flush=True)


def _seconds(measured):
    return measured.seconds


if __name__ == "__main__":
    main()
