"""Time the metrics beside Empulse, in one run: python benchmarks/metrics.py [ROWS ...]

Both sides are warm and validate their input. Calls alternate, and the best time of each counts.
"""

import subprocess
import sys
import time
import tracemalloc
from functools import partial

import empulse.metrics as theirs
import numpy as np

import eprofits.metrics as ours


def cases(rows):
    rng = np.random.default_rng(0)
    y = (rng.random(rows) < 0.2).astype(int)
    scores = 1 / (1 + np.exp(-rng.normal(1.5 * y - 1.5)))
    clv, retention = rng.gamma(2, 200, rows), rng.uniform(0.8, 1, rows)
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


def in_new_process(package, statement):
    program = (
        f"import time; start = time.perf_counter(); import {package}.metrics as m; {statement}; "
        "print(time.perf_counter() - start)"
    )
    runs = (subprocess.check_output([sys.executable, "-c", program]) for _ in range(3))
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


def start_up():
    print("\n| In a new process | Ours, s | Empulse, s | Times faster |\n|---|---|---|---|")
    first = "m.empc_score([0, 1, 0, 1], [0.1, 0.4, 0.5, 0.8])"
    for title, statement in (("Import", "pass"), ("Import and first `empc_score`", first)):
        mine, peer = (in_new_process(package, statement) for package in ("eprofits", "empulse"))
        print(f"| {title} | {mine:.2f} | {peer:.2f} | {peer / mine:.1f} |")


if __name__ == "__main__":
    main([int(each) for each in sys.argv[1:]] or [10**3, 10**6, 10**7])
    if len(sys.argv) == 1:
        start_up()
