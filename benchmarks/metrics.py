"""Time the metrics beside Empulse, in one run: python benchmarks/metrics.py [--rows 1000]

Both sides are warm and validate their input. Calls alternate, and the best time of each counts.
With --first, it times each metric's first call after installing instead, and needs no Empulse.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial

import numpy as np

import eprofits.metrics as ours

FIRST_CALL = """
import sys, time
start = time.process_time()
import eprofits.metrics as m
imported = time.process_time() - start
import numpy as np
rng = np.random.default_rng(0)
y = (rng.random(1000) < 0.2).astype(int)
scores, clv = 1 / (1 + np.exp(-rng.normal(1.5 * y - 1.5))), rng.gamma(2, 200, 1000)
start = time.process_time()
m.{name}(y, scores, {given})
print(imported, time.process_time() - start)
"""
KEYWORDS = {
    "": "empc_score mpc_score empa_score mpa_score empcs_score mpcs_score empc empa empcs "
    "lift_score expected_cost_loss_churn expected_cost_loss_acquisition",
    "clv=clv": "empb_score empb auepc_score e_profits_score",
    "fn_cost=clv, fp_cost=50": "max_profit_score expected_cost_loss expected_log_cost_loss "
    "expected_savings_score cost_loss savings_score",
    "alpha=5.5": "empc_score",
}


def cases(rows):
    import empulse.metrics as theirs

    rng = np.random.default_rng(0)
    y = (rng.random(rows) < 0.2).astype(int)
    scores = 1 / (1 + np.exp(-rng.normal(1.5 * y - 1.5)))
    clv = rng.gamma(2, 200, rows)
    retention = rng.uniform(0.8, 1, rows)
    costs = {"fp_cost": 0.13 * clv, "fn_cost": clv}
    same = dict.fromkeys(["empc_score", "empa_score", "empcs_score", "mpc_score"], {})  # noqa: RUF024
    same |= {"empb_score": {"clv": clv}, "auepc_score": {"clv": clv}, "expected_cost_loss": costs}
    found = {}
    for name, given in same.items():
        found[name] = [partial(getattr(side, name), y, scores, **given) for side in (ours, theirs)]
        np.testing.assert_allclose(*(call() for call in found[name]), rtol=1e-6)
    found["e_profits_score"] = [
        partial(ours.e_profits_score, y, scores, revenue=clv / 30, retention=retention),
        partial(theirs.cost_loss, y, scores, **costs),
    ]
    return found, partial(np.sort, scores)


def best_seconds(calls, rounds, repeats):
    best = [np.inf] * len(calls)
    for _ in range(rounds):
        for index, call in enumerate(calls):
            start = time.perf_counter()
            for _ in range(repeats):
                call()
            best[index] = min(best[index], (time.perf_counter() - start) / repeats)
    return best


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def in_new_process(package, statement, processes):
    program = (
        f"import time; start = time.perf_counter(); import {package}.metrics as m; {statement}; "
        "print(time.perf_counter() - start)"
    )
    runs = (subprocess.check_output([sys.executable, "-c", program]) for _ in range(processes))
    return min(map(float, runs))


def main(sizes):
    print("| Rows | Metric | Ours, ms | Empulse, ms | Times faster | Times np.sort | Peak MB |")
    print("|---|---|---|---|---|---|---|")
    for rows in sizes:
        found, sort = cases(rows)
        rounds, repeats = (30, 20) if rows < 10**5 else (9 if rows <= 10**6 else 2, 1)
        for name, calls in found.items():
            mine, peer, sorting = best_seconds([*calls, sort], rounds, repeats)
            memory = " / ".join(f"{peak_megabytes(call):.3g}" for call in calls)
            print(
                f"| {rows:,} | `{name}` | {1e3 * mine:.3g} | {1e3 * peer:.4g} | {peer / mine:.1f} "
                f"| {mine / sorting:.2f} | {memory} |",
                flush=True,
            )


def start_up(processes):
    print("\n| In a new process | Ours, s | Empulse, s | Times faster |\n|---|---|---|---|")
    first = "m.empc_score([0, 1, 0, 1], [0.1, 0.4, 0.5, 0.8])"
    for title, statement in (("Import", "pass"), ("Import and first `empc_score`", first)):
        mine = in_new_process("eprofits", statement, processes)
        peer = in_new_process("empulse", statement, processes)
        print(f"| {title} | {mine:.2f} | {peer:.2f} | {peer / mine:.1f} |")


def first_calls():
    """Each on 1,000 rows, in a new process with an empty numba cache."""
    print("| Metric | Keywords | Import, CPU s | First call, CPU s |\n|---|---|---|---|")
    for given, names in KEYWORDS.items():
        for name in names.split():
            program = FIRST_CALL.format(name=name, given=given)
            with tempfile.TemporaryDirectory() as cache:
                printed = subprocess.check_output(
                    [sys.executable, "-c", program], env=os.environ | {"NUMBA_CACHE_DIR": cache}
                )
            imported, called = map(float, printed.split())
            print(f"| `{name}` | {given} | {imported:.3f} | {called:.4f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[10**3, 10**6, 10**7])
    parser.add_argument("--processes", type=int, default=3, help="for each time of starting up")
    parser.add_argument("--first", action="store_true")
    given = parser.parse_args()
    if given.first:
        first_calls()
    else:
        main(given.rows)
        start_up(given.processes)
