"""The CPU time of the monthly commands, as whole processes, beside those of an earlier release.

python benchmarks/commands.py FOLDER EARLIER_SRC [--customers 5000] [--repeats 3]

EARLIER_SRC is the src folder of a checkout of version 0.2.0. Each version trains its own run with
its default models, and plans one campaign. Three months later, both are timed on the same export.
The files are kept in FOLDER, and used again if they are there.
"""

import argparse
import shutil
import sys
import warnings
from collections import defaultdict
from pathlib import Path

from eprofits import Economics, Offer, compare, plan
from eprofits.datasets._reacting_business import HORIZON, VOUCHER, ReactingBusiness
from processes import SOURCE, command

CAMPAIGNS = 10  # in the long ledger. The others have one.
EXPORT = "subscriptions.csv --events usage.csv"
TERMS = "--margin 0.5 --offer voucher:cost=20,contact_cost=3,accept_rate=0.3"
LIMITS = "--max-contacts 400 --control 0.2"
RELEASE = {"run": "release/run", "ledger": "release/campaigns.db"}
TODAY = {"run": "project/runs/1", "ledger": "project/campaigns.db"}
COMMANDS = {
    "audit": "audit subscriptions.csv --ledger {ledger} --out audit.html",
    "monitor": f"monitor {{run}} {EXPORT} --ledger {{ledger}} --out monitor.html",
    "plan": f"plan {{run}} {EXPORT} {LIMITS} --ledger {{ledger}} --out contacts.csv",
}


def cpu_seconds(source, line, folder):
    """Run a command on the folder's export, and count its worker processes too."""
    day = (folder / "day.txt").read_text()
    seconds = command(*line.split(), "--as-of", day, source=source, folder=folder).cpu_seconds
    print(f"{seconds:5.1f} s  {line}", file=sys.stderr)
    return seconds


def write_export(business, folder):
    business.subscriptions().write_csv(folder / "subscriptions.csv")
    business.usage().write_csv(folder / "usage.csv")
    (folder / "day.txt").write_text(str(business.today))


def prepare(folder, release, customers):
    """Leave the release's run and ledger, a project, and the same project with a long ledger."""
    business = ReactingBusiness(customers, [VOUCHER], months=CAMPAIGNS - 1 + HORIZON)
    offer = Offer("voucher", cost=20, contact_cost=3, accept_rate=0.3)
    terms = {"economics": Economics(margin=0.5), "offers": offer}
    study = compare(**business.export(), **terms, models="logit", folds=2)
    for campaign in range(CAMPAIGNS):
        if campaign:
            business.step()
        limits = {"max_contacts": 400, "control": 0.2}
        chosen = plan(study, **business.export(), **limits, ledger=folder / "long.db")
        business.send(chosen.contacts)

    write_export(business, folder)
    (folder / "release").mkdir()
    cpu_seconds(release, f"compare {EXPORT} {TERMS} --out release/run", folder)
    cpu_seconds(release, COMMANDS["plan"].format(**RELEASE), folder)
    for path in folder.glob("contacts*"):
        path.unlink()
    cpu_seconds(SOURCE, f"init {EXPORT} {TERMS} {LIMITS} --out project", folder)
    cpu_seconds(SOURCE, "update project", folder)
    (folder / "long").mkdir()
    shutil.copy(folder / "project/eprofits.toml", folder / "long")
    shutil.copytree(folder / "project/runs", folder / "long/runs")
    shutil.move(folder / "long.db", folder / "long/campaigns.db")
    for _ in range(HORIZON):
        business.step()
    write_export(business, folder)


def measure(start, folder, release):
    """Each version goes through the month from the same files."""

    def reset():
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(start, folder)

    seconds = {}
    for version, source, places in (("release", release, RELEASE), ("now", SOURCE, TODAY)):
        reset()
        for name, line in COMMANDS.items():
            seconds[version, name] = cpu_seconds(source, line.format(**places), folder)
    training = cpu_seconds(release, f"compare {EXPORT} {TERMS} --out release/next", folder)
    seconds["release", "update"] = training + sum(seconds["release", name] for name in COMMANDS)

    reset()
    for name in ("project", "long"):
        seconds[name] = cpu_seconds(SOURCE, f"update {name} --accept-changes", folder)
        if (folder / name / "runs/2").exists():
            sys.exit(f"The update of {name} trained a model, so the ledgers cannot be compared.")
    reset()
    settings = folder / "project/eprofits.toml"
    settings.write_text(settings.read_text().replace("retrain_every = 6", "retrain_every = 3"))
    seconds["now", "update"] = cpu_seconds(SOURCE, "update project", folder)
    if not (folder / "project/runs/2").exists():
        sys.exit("The update trained no model.")
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("folder", "release"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--customers", type=int, default=5000, help="active ones")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    start = given.folder / f"commands-{given.customers}-start"
    folder = given.folder / f"commands-{given.customers}"  # runs note their ledgers' places
    if not start.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        prepare(folder, given.release, given.customers)
        folder.rename(start)
    if not given.repeats:
        return

    timings = defaultdict(list)
    for _ in range(given.repeats):
        for key, seconds in measure(start, folder, given.release).items():
            timings[key].append(seconds)
    best = {key: min(seconds) for key, seconds in timings.items()}
    rows = len((start / "subscriptions.csv").read_text().splitlines()) - 1
    print(f"{rows:,} subscriptions. CPU seconds, the least of {given.repeats} runs.\n")
    print("| Command | The release | Now | Times faster |\n|---|---|---|---|")
    for name in [*COMMANDS, "update"]:
        then, now = best["release", name], best["now", name]
        print(f"| `{name}` | {then:.1f} | {now:.1f} | {then / now:.1f} |")
    print(
        f"\nWithout training, an update takes {best['project']:.1f} with one campaign in the "
        f"ledger and {best['long']:.1f} with {CAMPAIGNS}: {best['long'] / best['project']:.2f} "
        "times as long."
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
