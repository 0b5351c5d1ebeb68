"""The default method's held-out profit over ten splits, beside that of an earlier version.

python benchmarks/splits.py FOLDER EARLIER_SRC FILE [FILE ...]

EARLIER_SRC is the src folder of another checkout. Its results are kept in FOLDER, and used again.
"""

import argparse
import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np

SPLITS = 10


def standard_error(differences):
    """The splits overlap, so this has the correction of Nadeau and Bengio (2003)."""
    return np.std(differences, ddof=1) * np.sqrt(1 / len(differences) + 0.3 / 0.7)


def profits(path, jobs=-1):
    """Per held-out customer, with whichever eprofits this process imports."""
    from eprofits import compare

    group = "account_id" if "account_id" in Path(path).read_text("utf-8")[:500] else None
    with warnings.catch_warnings(action="ignore"):
        studies = (compare(path, seed=seed, group=group, jobs=jobs) for seed in range(SPLITS))
        return [each.table["e_profits_per_customer"][0] for each in studies]


def earlier(folder, source, path, jobs=-1):
    if not (kept := folder / f"splits-{path.stem}.json").exists():
        code = f"import json, sys, splits; print(json.dumps(splits.profits(sys.argv[1], {jobs})))"
        paths = {"PYTHONPATH": os.pathsep.join([str(source), str(Path(__file__).parent)])}
        command = [sys.executable, "-c", code, path]
        kept.write_bytes(subprocess.check_output(command, env=os.environ | paths))
    return json.loads(kept.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("earlier", type=Path)
    parser.add_argument("files", nargs="+", type=Path)
    given = parser.parse_args()
    given.folder.mkdir(exist_ok=True)
    print("| Table | Earlier | Now | Difference | Standard error |\n|---|---|---|---|---|")
    for path in given.files:
        then, now = earlier(given.folder, given.earlier, path), profits(path)
        lead = np.subtract(now, then)
        cells = f"{np.mean(then):.1f} | {np.mean(now):.1f} | {lead.mean():+.1f}"
        print(f"| {path.stem} | {cells} | {standard_error(lead):.1f} |", flush=True)


if __name__ == "__main__":
    main()
