"""Rerun every command that docs/benchmarks.md names, one after another. That takes many hours.

python benchmarks/everything.py FOLDER DATA EARLIER_SRC [--quick] [--only WORD] [--peer-python PATH]

Each command's output goes to a file in FOLDER, which also holds the simulated tables. DATA is a
folder with the public tables. EARLIER_SRC is the src folder of a checkout of version 0.2.0.

With --quick, each command runs at a tiny size. That shows that it still works, and its figures mean
nothing. A command whose peer is not installed is reported as skipped.
"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
TABLES = {
    "IBM_FILE": "ibm-telco.csv",
    "MAVEN_FILE": "maven-telecom.csv",
    "IRANIAN_FILE": "iranian-telecom.csv",
}
PEERS = (
    "causalml",
    "econml",
    "empulse",
    "featuretools",
    "flaml",
    "hazardous",
    "lifelines",
    "mabwiser",
    "vowpalwabbit",
)
QUICK_ROWS = 600  # of each public table
SMALL_PROGRAMME = "--customers 1000 --months 4 --seeds 0 --models logit"
# What --quick adds to the commands that start with these words. Of two equal flags, the last holds.
QUICK = {
    "audits.py total": "--futures 8",
    "audits.py postponing": "--futures 1",
    "automl.py": "--splits 2 --models logit",
    "commands.py": "--customers 600 --repeats 1",
    "databases.py": "2000",
    "event_features.py": "100",
    "exports.py": "--sizes 400 --seeds 1",
    "firms.py": "--sizes 200 --seeds 1",
    "hazard.py": "--worlds linear --seeds 1 --customers 500",
    "hindsight.py": "--sizes 300 --seeds 1",
    "histories.py": "--worlds monthly --customers 1000 --seeds 1 --models logit --jobs 1",
    "intervals.py": "--runs 1 --customers 600",
    "large_history.py": "--customers 2000 --events 10",
    "left_alone.py": "--customers 1000 --seeds 1 --offers keeps",
    "metrics.py": "--rows 100 --processes 1",
    "models.py --growth": "--rows 2000",
    "models.py IBM_FILE": "--rows 600 --splits 1 --models CSLogit B2Boost Profit",
    "objectives.py": "--splits 2 --models logit",
    "overview.py": "20000",
    "plan.py": "--customers 1000 --seeds 1",
    "prior.py": "--worlds monthly",
    # A held-out business is for reporting, so a check that is run often does not play it.
    "programme.py run FOLDER --kinds held-out": f"--kinds wears-out {SMALL_PROGRAMME}",
    "programme.py run FOLDER --kinds uniform": f"--kinds uniform {SMALL_PROGRAMME}",
    "reasons.py": "--customers 1000 --accounts 400 --seeds 11 --models logit",
    "response.py": "--worlds constant --seeds 101 --customers 1000",
    "scale.py FOLDER compare": "--millions 0.002 --models logit --jobs 2",
    "scale.py FOLDER evaluate": "--millions 1.1",  # a smaller table would be loaded
    "scale.py FOLDER plan": "--millions 0.01 --models logit",
    "study.py": "--families xgb --candidates 11",
    "ties.py": "--trials 5",
}


def commands():
    page = (ROOT / "docs" / "benchmarks.md").read_text("utf-8")
    lines = re.findall(r"`python (benchmarks/[^`]+)`", page)
    return [line.split() for line in dict.fromkeys(lines)]


def quick_arguments(words):
    line = " ".join(words)
    for start, arguments in QUICK.items():
        if line.startswith(f"benchmarks/{start}"):
            return arguments.split()
    sys.exit(f"`{line}` has no small size. Add one to QUICK in benchmarks/everything.py.")


def write_first_rows(data, folder):
    for name in TABLES.values():
        lines = (data / name).read_bytes().splitlines(keepends=True)
        (folder / name).write_bytes(b"".join(lines[: 1 + QUICK_ROWS]))


def cpu_of_children():
    times = os.times()
    return times.children_user + times.children_system


def run(words, folder, log):
    """Return "Done", "Failed", or why the command was skipped."""
    script, *arguments = words
    with log.open("w") as out:
        command = [sys.executable, ROOT / script, *arguments]
        status = subprocess.call(command, cwd=folder, stdout=out, stderr=subprocess.STDOUT)
    if status == 0:
        return "Done"
    output = log.read_text(errors="replace")
    for peer in PEERS:
        if f"No module named '{peer}'" in output:
            return f"Skipped, as {peer} is not installed"
    return "Failed"


def run_all(chosen, given, folder, data):
    """Return whether any command failed. ``folder`` is for the files that they make."""
    values = {word: data / name for word, name in TABLES.items()}
    values |= {"FOLDER": folder, "EARLIER_SRC": given.earlier, "PYTHON": given.peer_python}
    outcomes = []
    for words in chosen:
        line = " ".join(words)
        name = re.sub(r"\W+", "-", line.removeprefix("benchmarks/"))
        log = given.folder / f"{name}.txt"
        cpu_before = cpu_of_children()
        outcome = run([values.get(word, word) for word in words], folder, log)
        cpu_seconds = cpu_of_children() - cpu_before
        print(f"{outcome}: {line} ({cpu_seconds:.0f} CPU seconds) -> {log}", flush=True)
        outcomes.append(outcome)
    return "Failed" in outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("folder", "data", "earlier"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--quick", action="store_true", help="run each command at a tiny size")
    parser.add_argument("--only", default="", help="run just the commands that hold this word")
    parser.add_argument(
        "--peer-python",
        type=lambda text: Path(text).absolute(),
        default=sys.executable,
        help="the path of one with featuretools",
    )
    given = parser.parse_args()
    given.folder.mkdir(exist_ok=True)
    chosen = [words for words in commands() if given.only in " ".join(words)]
    if given.quick:
        chosen = [words + quick_arguments(words) for words in chosen]
        # Some scripts skip the work whose files they find, so this run starts with none.
        with TemporaryDirectory(dir=given.folder) as name:
            scratch = Path(name)
            write_first_rows(given.data, scratch)
            failed = run_all(chosen, given, folder=scratch, data=scratch)
    else:
        failed = run_all(chosen, given, folder=given.folder, data=given.data)
    sys.exit(failed)


if __name__ == "__main__":
    main()
