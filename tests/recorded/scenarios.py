"""Whole jobs done through the public surface, with everything that they print and write.

To see what a change does to users, record the jobs before and after it, and compare the folders:

    PYTHONPATH=tests python -m recorded.scenarios FOLDER [NAME ...]
    diff -r BEFORE AFTER

No recording is kept, because fitted numbers differ between processors in their last digits.
test_results_page.py plays the jobs. Most lists go to a SQLite table, because a list in a file
comes with a page, and drawing is slow.
"""

import datetime
import sys
import tempfile
import warnings
from pathlib import Path

import polars as pl

import eprofits
from recorded.recorder import play, read_table

SCENARIOS = {}
QUICK = "--folds 2 --jobs 1"
LOGIT = f"--models logit {QUICK}"
TWO_OFFERS = "--offer discount:cost=25,contact_cost=1 --offer call:cost=0,contact_cost=6"
LIMITED_OFFERS = (
    "--offer voucher:cost=30,contact_cost=2,accept_rate=0.4 "
    "--offer call:cost=0,contact_cost=25,accept_rate=0.5,capacity=8"
)
CHEAP_OFFER = "--offer note:cost=1,contact_cost=0.1,accept_rate=0.5"
EVENTS = "--events tickets.parquet --events logins.parquet"
JANUARY = "--as-of 2025-01-31"


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def plan(record, step, line):
    """Plan into a table, and record the list."""
    place = f"lists.sqlite#{step.replace('-', '_')}"
    record.run(step, f"plan {line} --out {place}", table=place)


def write_outcomes(contacts, path):
    """Write what became of the active customers, of whom the list contacted some."""
    listed = read_table(contacts)
    contacted_ids = listed.filter(~pl.col("control").cast(pl.Boolean))["customer_id"]
    contacted = pl.col("customer_id").is_in(contacted_ids.to_list())
    accepted = contacted & pl.col("persuadable")
    outcomes = pl.read_parquet("fates.parquet").select(
        "customer_id",
        churned=pl.col("would_leave") & ~accepted,
        reached=accepted | (contacted & (pl.int_range(pl.len()) % 3 > 0)),
        accepted=accepted,
        paid=2 * contacted + 20 * accepted,
    )
    outcomes.write_csv(path)
    return outcomes


def write_export(day, path):
    """Write the subscriptions as the billing system had them on an earlier day."""
    day = datetime.date.fromisoformat(day)
    ended = pl.col("end_date") <= day
    export = pl.read_parquet("subscriptions.parquet").filter(pl.col("start_date") <= day)
    export.with_columns(pl.when(ended).then(pl.col("end_date", "cancel_reason"))).write_csv(path)


def write_export_after(contacts, path):
    """Write the latest subscriptions as if the list had kept everyone whom it contacted."""
    contacted = read_table(contacts).filter(~pl.col("control"))["customer_id"]
    kept = pl.col("customer_id").is_in(contacted.to_list()) & pl.col("cancel_reason").is_not_null()
    export = pl.read_parquet("subscriptions.parquet")
    export.with_columns(pl.when(~kept).then(pl.col("end_date", "cancel_reason"))).write_csv(path)


def write_labelled_today(path, kept=()):
    """``kept`` are the customers who took an offer, and so did not leave."""
    fates = pl.read_parquet("fates.parquet")
    has_left = fates["would_leave"] & ~fates["customer_id"].is_in(list(kept))
    churned = has_left.replace_strict({True: "Yes", False: "No"})
    pl.read_parquet("active.parquet").with_columns(churned=churned).write_csv(path)


def record_prepared(record, step, path):
    """The whole table is too large to keep, so keep a sample and the sum of each column."""
    table = pl.read_parquet(path)
    record.table(f"{step}-sample", table.gather_every(len(table) // 40))
    summary = {
        "types": {name: str(kind) for name, kind in table.schema.items()},
        "missing": table.null_count().row(0, named=True),
        "sums": table.select(pl.selectors.numeric() | pl.selectors.boolean()).sum().to_dicts(),
    }
    record.value(f"{step}-columns", summary)


@scenario
def table(record):
    """A labelled table, with the options of a plan and of an audit."""
    record.run("check", "check customers.parquet --out settings.toml")
    record.keep("check.toml", Path("settings.toml").read_text(encoding="utf-8"))
    record.run(
        "compare",
        f"compare customers.parquet --config settings.toml {LOGIT} --accept-rate 0.4 "
        "--segment plan --currency EUR --out run",
        page="run/report.html",
    )
    today = f"run active.parquet {JANUARY}"
    plan(record, "plan-default", today)
    plan(record, "plan-offers", f"{today} {LIMITED_OFFERS} --budget 900")
    plan(record, "plan-expected", f"{today} {LIMITED_OFFERS} --budget 400 --budget-on expected")
    plan(record, "plan-horizon", f"{today} --horizon 12 {CHEAP_OFFER} --max-contacts 15")
    plan(record, "plan-window", f"{today} --window 12 --horizon 6 {CHEAP_OFFER} --budget 15")
    plan(record, "plan-score", f"{today} --score good --max-contacts 15")
    plan(
        record,
        "plan-economics",
        f"{today} --accept-rate 0.7 --margin 0.5 --lifetime-months 24 --discount-rate 0.1 "
        "--retention weibull --max-contacts 15",
    )
    Path("barred.csv").write_text("customer_id\nc000003\nC000010\nC000020\nC000021\nX1\n")
    plan(record, "plan-barred", f"{today} --do-not-contact barred.csv --carry email --budget 900")
    plan(record, "plan-nobody", f"{today} --accept-rate 0.001")
    record.run("plan-terminal", f"plan {today} {LIMITED_OFFERS} --control 0.2", as_json=False)

    record.run(
        "plan-explore",
        f"plan {today} {TWO_OFFERS} --control 0.4 --explore 0.2 --seed 3 --out contacts.csv",
        table="contacts.csv",
        page="contacts.html",
    )
    outcomes = write_outcomes("contacts.csv", "outcomes.csv")
    audit = "audit contacts.csv outcomes.csv --as-of 2025-04-30"
    record.run("audit", f"{audit} --out audit.html", page="audit.html")
    record.run("audit-terminal", audit, as_json=False)
    record.run("audit-reached", f"{audit} --reached reached")
    record.run("audit-accepted", f"{audit} --accepted accepted")
    record.run("audit-cost", f"{audit} --actual-cost paid")
    outcomes.filter(pl.int_range(pl.len()) % 5 > 0).write_csv("gaps.csv")
    gaps = "audit contacts.csv gaps.csv --as-of 2025-04-30"
    record.run("audit-gaps", gaps)
    for meaning in ("churned", "stayed", "random"):
        record.run(f"audit-gaps-{meaning}", f"{gaps} --missing {meaning}")

    record.run(
        "plan-apart",
        f"plan {today} --max-contacts 25 --control 0.3 --out apart.xlsx --control-out control.csv",
        table="apart.xlsx",
    )
    record.table("plan-apart-control", read_table("control.csv"))
    april = "outcomes.csv --as-of 2025-04-30"
    record.run("audit-apart", f"audit apart.xlsx {april} --control-in control.csv")
    record.run("audit-no-control", f"audit lists.sqlite#plan_offers {april}")

    record.run("monitor", f"monitor {today}")
    drifted = pl.read_parquet("active.parquet").with_columns(
        pl.col("monthly_revenue") * 3, pl.col("plan").replace("Plus", "Gold")
    )
    drifted.write_csv("drifted.csv")
    changed = f"run drifted.csv {JANUARY}"
    record.refuse("refuse-changed", f"plan {changed}")
    record.run("monitor-drifted", f"monitor {changed} --accept-changes", status=3)
    plan(record, "plan-drifted", f"{changed} --accept-changes --max-contacts 10")


@scenario
def ledger(record):
    """A table with a window, through the months of a ledger, and a run learnt from that."""
    record.run(
        "compare", f"compare customers.parquet {LOGIT} --window 6 --accept-rate 0.4 --out run"
    )
    plan(record, "plan-default", f"run active.parquet {JANUARY} --max-contacts 15")
    routine = f"run active.parquet --ledger campaigns.db {CHEAP_OFFER} --horizon 3"
    first = f"{routine} {JANUARY} --cooldown 100 --max-contacts 70 --control 0.4 --explore 0.1"
    record.run("plan-dry", f"plan {first} --dry-run")
    plan(record, "plan-first", first)
    record.run("plan-repeated", f"plan {first}")
    second = f"{routine} --as-of 2025-02-28 --cooldown 100 --max-contacts 25 --control 0.4"
    plan(record, "plan-second", second)
    record.run("plan-third", f"plan {routine} --as-of 2025-03-31 --max-contacts 10")
    record.run("withdraw", "campaigns campaigns.db --withdraw 3")

    write_outcomes("lists.sqlite#plan_first", "first.csv")
    record.run("audit-early", "audit first.csv --ledger campaigns.db --as-of 2025-03-15")
    record.run("audit-first", "audit first.csv --ledger campaigns.db --as-of 2025-04-30")
    outcomes = write_outcomes("lists.sqlite#plan_second", "second.csv")
    outcomes.filter(pl.int_range(pl.len()) % 7 > 0).write_csv("second.csv")
    record.run(
        "audit-second",
        "audit second.csv --ledger campaigns.db --as-of 2025-05-31 --campaign 2 "
        "--missing stayed --accepted accepted --out audit.html",
        page="audit.html",
    )
    record.run("audit-stored", "audit --ledger campaigns.db --as-of 2025-05-31")
    measured = f"{routine} --as-of 2025-06-30 --cooldown 130 --max-contacts 15 --measured-rates"
    plan(record, "plan-measured", measured)
    record.run("campaigns", "campaigns campaigns.db")
    record.run("campaigns-terminal", "campaigns campaigns.db", as_json=False)

    write_labelled_today("labelled.csv")
    monitor = "monitor run labelled.csv --as-of 2025-07-31"
    record.run("monitor", f"{monitor} --accept-changes")
    outcomes = pl.concat([pl.read_csv("first.csv"), outcomes], how="vertical_relaxed")
    write_labelled_today("labelled.csv", kept=outcomes.filter("accepted")["customer_id"])
    record.run("monitor-ledger", f"{monitor} --ledger campaigns.db")
    record.run("learn", "learn --ledger campaigns.db --out learnt")
    plan(record, "plan-learnt", "learnt active.parquet --as-of 2025-07-31 --max-contacts 15")
    record.refuse("refuse-withdraw", "campaigns campaigns.db --withdraw 9")


@scenario
def dates(record):
    """A labelled table whose tenure is counted from dates."""
    record.run("check", "check dated.parquet")
    record.run("compare", f"compare dated.parquet {LOGIT} --as-of 2024-12-31 --out run")
    today = "run dated.parquet --as-of 2024-12-31"
    plan(record, "plan", f"{today} --horizon 6 {CHEAP_OFFER} --max-contacts 20 --control 0.3")
    record.run("monitor", f"monitor {today}")
    record.refuse("refuse-window", f"plan {today} --window 12")


@scenario
def clv(record):
    """Lifetime values that come with the table, and a study and a plan as objects."""
    value = (pl.col("monthly_revenue") * 9).round(2)
    past = pl.read_parquet("customers.parquet").with_columns(clv=value).drop("monthly_revenue")
    today = pl.read_parquet("active.parquet").with_columns(clv=value).drop("monthly_revenue")
    past.write_csv("valued.csv")
    record.run("check", "check valued.csv --clv clv")
    economics = eprofits.Economics(clv="clv", accept_rate=0.5)
    study = eprofits.compare(past, models="logit", economics=economics, folds=2, jobs=1)
    record.value("compare", study.to_dict())
    record.table("leaderboard", study.table)
    record.table("segments", study.segments())
    record.table("sensitivity", study.sensitivity(accept_rate=[0.2, 0.8]))
    record.table("predictions", study.predictions.head(20))
    chosen = eprofits.plan(study, today, max_contacts=20, control=0.3, as_of="2025-01-31")
    record.value("plan", chosen.to_dict())
    record.table("plan", chosen.contacts)
    outcomes = pl.read_parquet("fates.parquet").select("customer_id", churned="would_leave")
    record.value("audit", eprofits.audit(chosen, outcomes, as_of="2025-04-30").to_dict())
    record.value("monitor", eprofits.monitor(study, today, as_of="2025-01-31").to_dict())


@scenario
def scores(record):
    """Scores made elsewhere: as they are, calibrated, and in a lazy frame."""
    today = f"active.parquet {JANUARY}"
    record.run("evaluate", "evaluate scored.parquet --score good --score weak --out run")
    plan(record, "plan", f"run {today} --max-contacts 15")
    record.run("monitor", f"monitor run {today}")
    record.run(
        "calibrate",
        "evaluate scored.parquet --score health --score weak --calibrate --budget 2000 "
        f"{LIMITED_OFFERS} --out calibrated",
        page="calibrated/report.html",
    )
    plan(record, "plan-calibrated", f"calibrated {today} --budget 600")
    plan(record, "plan-other-score", f"calibrated {today} --score weak --max-contacts 15")
    study = eprofits.evaluate(pl.scan_parquet("scored.parquet"), score=["good", "weak"])
    record.value("lazy", study.to_dict())
    active = pl.scan_parquet("active.parquet")
    chosen = eprofits.plan(study, active, accept_rate=0.5, max_contacts=15, as_of="2025-01-31")
    record.value("plan-lazy", chosen.to_dict())
    record.table("plan-lazy", chosen.contacts)


@scenario
def history(record):
    """Subscriptions with events, and later exports of them as outcomes."""
    write_export("2025-08-31", "august.csv")
    write_export("2025-09-30", "september.csv")
    august = f"august.csv {EVENTS} --as-of 2025-08-31"
    december = "december.csv --as-of 2025-12-31"
    record.run("check", f"check {august} --horizon 2 --out settings.toml")
    record.keep("check.toml", Path("settings.toml").read_text(encoding="utf-8"))
    record.run("prepare", f"prepare {august} --horizon 2 --out table.parquet")
    record_prepared(record, "prepare", "table.parquet")
    record.run(
        "compare",
        f"compare {august} --horizon 2 --models hazard {QUICK} --accept-rate 0.5 --out run",
        page="run/report.html",
    )
    plan(record, "plan-default", f"run {august} --max-contacts 15")
    plan(record, "plan-prepared", f"run table.parquet {CHEAP_OFFER} --max-contacts 15")
    routine = f"{CHEAP_OFFER} --control 0.4 --ledger campaigns.db --cooldown 62"
    record.run(
        "plan-first",
        f"plan run {august} {routine} --max-contacts 110 --carry plan --out contacts.parquet",
        table="contacts.parquet",
        page="contacts.html",
    )
    september = f"september.csv {EVENTS} --as-of 2025-09-30"
    plan(record, "plan-second", f"run {september} {routine} --max-contacts 20")
    write_export_after("contacts.parquet", "december.csv")
    record.run("audit-export", f"audit contacts.parquet {december}")
    record.run("audit-ledger", f"audit {december} --ledger campaigns.db")
    record.run("monitor", f"monitor run {december} {EVENTS} --accept-changes")
    record.run(
        "monitor-ledger",
        f"monitor run {december} {EVENTS} --ledger campaigns.db --out monitor.html",
        page="monitor.html",
    )
    record.run("learn", "learn --ledger campaigns.db --out learnt")
    plan(record, "plan-learnt", f"learnt {december} {EVENTS} --max-contacts 15")
    record.refuse("refuse-no-events", f"plan run {december}")
    record.refuse("refuse-horizon", f"plan run {august} --horizon 5")


@scenario
def snapshots(record):
    """A row for each customer and month."""
    rows = pl.read_parquet("snapshots.parquet")
    rows.filter(pl.col("month") <= datetime.date(2025, 9, 30)).write_csv("september.csv")
    september = "september.csv --snapshot month --horizon 2"
    record.run("check", f"check {september}")
    record.run("prepare", f"prepare {september} --out table.parquet")
    record_prepared(record, "prepare", "table.parquet")
    record.run("compare", f"compare {september} {LOGIT} --out run")
    plan(record, "plan", f"run september.csv {CHEAP_OFFER} --max-contacts 25 --control 0.4")
    record.run("audit", "audit lists.sqlite#plan snapshots.parquet --as-of 2025-12-31")
    record.run("monitor", "monitor run snapshots.parquet")


@scenario
def experiment(record):
    """A run learnt from a table with two offers."""
    record.run(
        "learn",
        "learn experiment.parquet --arm offer --control-arm none --label churned --drop spend "
        f"{TWO_OFFERS} --out learnt",
        page="learnt/report.html",
    )
    today = f"learnt active.parquet {JANUARY}"
    plan(record, "plan-capacity", f"{today} --offer call:capacity=12 --margin 0.5")
    record.run(
        "plan",
        f"plan {today} --budget 600 --control 0.3 --explore 0.2 --out contacts.csv",
        table="contacts.csv",
        page="contacts.html",
    )
    write_outcomes("contacts.csv", "outcomes.csv")
    record.run("audit", "audit contacts.csv outcomes.csv --as-of 2025-04-30")
    record.run("monitor", f"monitor {today}")
    record.refuse("refuse-offer", f"plan {today} --offer gift:cost=5")
    record.run("plan-accept-rate", f"plan {today} --accept-rate 0.3 --max-contacts 10")


@scenario
def money(record):
    """A run learnt from an outcome in money."""
    record.run(
        "learn",
        "learn experiment.parquet --arm offer --control-arm none --outcome spend --drop churned "
        "--margin 0.4 --offer discount:cost=5,contact_cost=1 --offer call:cost=0,contact_cost=6 "
        "--out learnt",
    )
    plan(record, "plan", f"learnt active.parquet {JANUARY} --max-contacts 20 --control 0.3")


@scenario
def lists(record):
    """A run learnt from a list and its outcomes."""
    record.run("compare", f"compare customers.parquet {LOGIT} --window 12 --out run", as_json=False)
    today = f"active.parquet {JANUARY}"
    record.run(
        "plan",
        f"plan run {today} {CHEAP_OFFER} --max-contacts 90 --control 0.4 --explore 0.2 "
        "--out contacts.csv",
    )
    write_outcomes("contacts.csv", "outcomes.csv").select("customer_id", "churned").write_csv(
        "outcomes.csv"
    )
    record.run("learn", "learn contacts.csv outcomes.csv --features active.parquet --out learnt")
    plan(record, "plan-learnt", f"learnt {today} --max-contacts 15")
    record.refuse("refuse-replace", f"plan run {today} --out contacts.csv")
    record.refuse("refuse-input", f"plan run {today} --out active.parquet --force")
    record.refuse("refuse-columns", "plan run fates.parquet")
    record.refuse("refuse-carry", f"plan run {today} --carry phone")
    outcomes = pl.read_csv("outcomes.csv")
    pl.concat([outcomes, outcomes.with_columns(~pl.col("churned"))]).write_csv("twice.csv")
    record.refuse("refuse-twice", "audit contacts.csv twice.csv")


@scenario
def messy(record):
    """An export that draws notes and warnings, and mistakes that are refused."""
    customers = pl.read_parquet("customers.parquet")
    row = pl.int_range(pl.len())
    untidy = customers.with_columns(
        monthly_revenue=pl.when(row % 50 > 0).then(pl.format("${}", "monthly_revenue")),
        autopay=pl.when(row % 9 == 0)
        .then(pl.col("autopay").str.to_uppercase())
        .otherwise("autopay"),
        churned=pl.when(row % 70 > 0).then("churned"),
        country=pl.lit("NL"),
        refund=(pl.col("churned") == "Yes") * (row + 1),
    )
    Path("untidy.csv").write_text("Customer export\n\n" + untidy.write_csv(separator=";"))
    record.run("check", "check untidy.csv")
    record.run("check-terminal", "check untidy.csv", as_json=False)
    record.run("compare", f"compare untidy.csv {LOGIT} --retention by:contract")

    customers.drop("churned").write_csv("unlabelled.csv")
    customers.with_columns(churned=pl.lit("No")).write_csv("loyal.csv")
    customers.rename({"monthly_revenue": "x", "tenure_months": "y"}).write_csv("unnamed.csv")
    Path("ragged.csv").write_text("id,tenure,revenue,churned\n1,2,3,0\n2,3,4,1,5\n3,4,5,0\n")
    record.refuse("refuse-no-file", "check absent.csv")
    record.refuse("refuse-ragged", "check ragged.csv")
    record.refuse("refuse-no-label", "compare unlabelled.csv")
    record.refuse("refuse-no-churn", "compare loyal.csv")
    record.refuse("refuse-unnamed", "compare unnamed.csv")
    record.refuse("refuse-column", "compare customers.parquet --label churnd")
    record.refuse("refuse-model", "compare customers.parquet --models logti")
    record.refuse("refuse-margin", "compare customers.parquet --margin 30")
    record.refuse("refuse-score", "evaluate scored.parquet --score health")
    record.refuse("refuse-no-dates", "prepare customers.parquet")
    record.refuse("refuse-no-run", "plan absent active.parquet")
    record.refuse("refuse-offer", "plan absent active.parquet --offer voucher:price=3")
    record.refuse("refuse-cooldown", "plan absent active.parquet --cooldown 30")
    record.refuse("refuse-no-list", "audit active.parquet fates.parquet")
    record.refuse("refuse-no-ledger", "campaigns absent.db")
    record.refuse("refuse-arm", "learn experiment.parquet --arm offer --control-arm nothing")


def write_recordings(name, folder):
    with tempfile.TemporaryDirectory() as scratch:
        files = play(SCENARIOS[name], Path(scratch))
    folder.mkdir(parents=True)
    for file, text in files.items():
        (folder / file).write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", eprofits.DataWarning)
    destination, *names = sys.argv[1:]
    for name in names or SCENARIOS:
        write_recordings(name, Path(destination) / name)
