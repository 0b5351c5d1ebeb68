"""CPU seconds of `eprofits check` on a wide and on a long file: python benchmarks/wide.py [SRC]

SRC is the src folder of another checkout, which is timed in turn and must find the same things.
"""

import argparse
import compileall
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

OURS = Path(__file__).parents[1] / "src"


def customers(rows, columns):
    """Mostly numbers, as in a table of features, with some text, money, gaps and leaks."""
    rng = np.random.default_rng(0)
    y = rng.random(rows) < 0.3
    table = {
        "customer_id": [f"C{row:07}" for row in range(rows)],
        "tenure": rng.integers(1, 72, rows),
        "monthly_revenue": rng.gamma(4, 15, rows).round(2),
        "churn": y.astype(int),
        "exit_survey": pl.Series(np.where(y, rng.integers(1, 6, rows), np.nan)).fill_nan(None),
        "days_idle": rng.normal(10 + 2.2 * y).round(2),
    }
    kinds = [
        lambda: rng.normal(size=rows).round(4),
        lambda: rng.poisson(3, rows),
        lambda: rng.random(rows).round(4),
        lambda: rng.choice(["north", "south", "east", "west"], rows),
        lambda: rng.integers(0, 2, rows),
        lambda: rng.gamma(2, 50, rows).round(2),
        lambda: pl.Series(rng.normal(size=rows).round(3)).set(
            pl.Series(rng.random(rows) < 0.1), None
        ),
        lambda: rng.integers(0, 1000, rows),
        lambda: rng.choice(["Yes", "No"], rows),
        lambda: [f"${amount:,.2f}" for amount in rng.gamma(2, 500, rows)],
    ]
    for at in range(columns - len(table)):
        table[f"feature_{at}"] = kinds[at % len(kinds)]()
    return pl.DataFrame(table)


def checked(source, file):
    """Return the CPU seconds of the whole command in a new process, and what it found."""
    before = os.times()
    done = subprocess.run(
        [sys.executable, "-m", "eprofits", "check", file],
        env=os.environ | {"PYTHONPATH": str(source)},
        capture_output=True,
        text=True,
        check=True,
    )
    after = os.times()
    seconds = sum(after[2:4]) - sum(before[2:4])
    # Versions word things differently, so a warning counts by the column that it names first.
    warned = re.findall(r"^Warning: [^'\n]*'(\w+)'", done.stderr, re.MULTILINE)
    return seconds, (done.stdout.partition("\nColumns\n")[2], warned)


def installed(source, folder):
    """A copy with its bytecode, as an installer leaves it."""
    shutil.copytree(source / "eprofits", folder / "eprofits")
    compileall.compile_dir(folder, quiet=1)
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", nargs="?", type=Path, help="the src folder of another checkout")
    parser.add_argument("--shapes", nargs="+", default=["200x5000", "200000x21"])
    given = parser.parse_args()
    for shape in given.shapes:
        rows, columns = map(int, shape.split("x"))
        with tempfile.TemporaryDirectory() as folder:
            customers(rows, columns).write_csv(file := Path(folder, "customers.csv"))
            seconds, said = checked(installed(OURS, Path(folder, "ours")), file)
            line = f"{rows:,} rows by {columns:,} columns: {seconds:.1f} s"
            if given.other:
                theirs, other_said = checked(installed(given.other, Path(folder, "other")), file)
                line += f", against {theirs:.1f} s: {theirs / seconds:.1f} times faster"
                line += (
                    ", with the same findings" if said == other_said else ", with OTHER findings"
                )
        print(line, flush=True)


if __name__ == "__main__":
    main()
