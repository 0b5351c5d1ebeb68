"""Rerun every command that docs/benchmarks.md names, one after another. That takes many hours.

python benchmarks/everything.py FOLDER DATA EARLIER_SRC [--only WORD] [--peer-python PATH]

Each command's output goes to a file in FOLDER, which also holds the simulated tables. DATA is a
folder with the public tables. EARLIER_SRC is the src folder of a checkout of version 0.2.0.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
TABLES = {
    "IBM_FILE": "ibm-telco.csv",
    "MAVEN_FILE": "maven-telecom.csv",
    "IRANIAN_FILE": "iranian-telecom.csv",
    "RAVENSTACK_FILE": "saas-ravenstack.csv",
}


def commands():
    page = (ROOT / "docs" / "benchmarks.md").read_text("utf-8")
    found = re.findall(r"`python (benchmarks/[^`]+)`", page)
    return [each.split() for each in dict.fromkeys(found)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("folder", "data", "earlier"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--only", default="", help="run just the commands that hold this word")
    parser.add_argument("--peer-python", default=sys.executable, help="one with featuretools")
    given, failed = parser.parse_args(), False
    given.folder.mkdir(exist_ok=True)
    values = {word: given.data / name for word, name in TABLES.items()}
    values |= {"FOLDER": given.folder, "EARLIER_SRC": given.earlier, "PYTHON": given.peer_python}
    for words in commands():
        if given.only not in (line := " ".join(words)):
            continue
        log = given.folder / (re.sub(r"\W+", "-", line.removeprefix("benchmarks/")) + ".txt")
        with log.open("w") as out:
            command = [sys.executable, *(values.get(each, each) for each in words)]
            status = subprocess.call(command, cwd=ROOT, stdout=out, stderr=subprocess.STDOUT)
        print("Failed:" if status else "Done:", line, "->", log, flush=True)
        failed |= bool(status)
    sys.exit(failed)


if __name__ == "__main__":
    main()
