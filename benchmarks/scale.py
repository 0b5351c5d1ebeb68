"""Time and peak memory on large tables: python benchmarks/scale.py FOLDER evaluate|compare|plan

--millions has the sizes of the tables, which may be fractions. With --earlier, the src folder of
another checkout, compare times that too. With --table, it times the default comparison of that
file, as the median of three runs, in place of a million customers.

The tables are simulated into FOLDER, which needs 3 GB, and as much again for plan. Each job runs in
a process of its own.
"""

import argparse
import json
import shutil
import time
from operator import itemgetter
from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from processes import SOURCE, measure

PART = 1_000_000
COMMAND = ["-m", "eprofits"]


def part(seed):
    rng = np.random.default_rng(seed)
    tenure = rng.integers(1, 73, PART)
    usage = rng.normal(size=PART)
    risk = 1 / (1 + np.exp(0.03 * tenure + usage + rng.normal(size=PART)))
    columns = {
        "customer_id": seed * PART + np.arange(PART),
        "tenure": tenure,
        "monthly_revenue": rng.gamma(4, 15, PART).round(2),
        "plan": pl.Series(["basic", "plus", "pro"]).gather(rng.integers(0, 3, PART)),
        "usage": usage.round(2),
        "score": risk,
        "churned": rng.random(PART) < risk,
    }
    return pl.DataFrame(columns)


def write_parts(folder, millions, simulate):
    """A file for each million customers, which is used again if it is there."""
    folder.mkdir(exist_ok=True)
    customers = round(millions * PART)
    for number, first in enumerate(range(0, customers, PART)):
        path = folder / f"{number:03}.parquet"
        if not path.exists():
            simulate(number).head(customers - first).write_parquet(path)
    return folder


def by_hand(folder):
    """The default economics as a Polars user would write them, with no validation."""
    rows = pl.scan_parquet(folder)
    counts = rows.group_by("tenure").agg(pl.len(), left=pl.col("churned").sum())
    hazard = pl.col("left") / pl.col("len").cum_sum(reverse=True)
    kept = (1 - hazard.shift(-1).fill_null(0)).clip(upper_bound=0.995)
    months = counts.collect(engine="streaming").sort("tenure").select("tenure", life=1 / (1 - kept))
    clv = pl.col("monthly_revenue") * 0.3 * pl.col("life")
    cost = 0.1 * clv + (0.03 * clv).clip(5)
    profit = (pl.col("score") * clv > cost) * (pl.col("churned") * clv - cost)
    return (
        rows.join(months.lazy(), "tenure").select(profit.sum()).collect(engine="streaming").item()
    )


def with_economics(folder):
    from eprofits import Economics

    rows = pl.scan_parquet(folder)
    economics = Economics(revenue="monthly_revenue", tenure="tenure").fit(rows, "churned")
    total = economics.breakdown(rows, "churned", "score").select(pl.col("profit").sum())
    return total.collect(engine="streaming").item()


def totals(folder):
    """Each side's quickest call, with the calls alternating."""
    calls = {by_hand: [], with_economics: []}
    for work in [*calls] * 3:
        start = time.perf_counter()
        cpu_start = time.process_time()
        total = work(folder)
        seconds = time.perf_counter() - start
        cpu_seconds = time.process_time() - cpu_start
        calls[work].append({"total": total, "seconds": seconds, "cpu_seconds": cpu_seconds})
    print(json.dumps([min(side, key=itemgetter("seconds")) for side in calls.values()]))


def run(*arguments, source=SOURCE):
    """Return the JSON that Python printed, the seconds, and the peak memory in GB."""
    measured = measure(*arguments, source=source)
    return json.loads(measured.output), measured.seconds, measured.gigabytes


def evaluate(root, millions):
    print("| Customers | Work | Seconds | Ratio | CPU seconds | Ratio | GB |\n" + "|---" * 7 + "|")
    for size in millions:
        folder = write_parts(root / f"{size:g}m", size, part)
        (peer, economics), _, peak = run(__file__, folder, "totals")
        flags = ["--score", "score", "--out", root / "run", "--force", "--json"]
        command = measure(*COMMAND, "evaluate", folder, *flags)
        profit = json.loads(command.output)["models"][0]["e_profits"]
        np.testing.assert_allclose([economics["total"], profit], peer["total"], rtol=1e-9)
        rows = {
            "By hand": (peer["seconds"], peer["cpu_seconds"], ""),
            "`Economics`": (economics["seconds"], economics["cpu_seconds"], f"{peak:.2f}"),
            "`evaluate`": (command.seconds, command.cpu_seconds, f"{command.gigabytes:.2f}"),
        }
        for work, (seconds, cpu_seconds, memory) in rows.items():
            on_clock = f"{seconds:.2f} | {seconds / peer['seconds']:.1f}"
            on_cpu = f"{cpu_seconds:.2f} | {cpu_seconds / peer['cpu_seconds']:.1f}"
            print(f"| {size:g} million | {work} | {on_clock} | {on_cpu} | {memory} |", flush=True)
    page = (root / "run" / "report.html").stat().st_size / 1e6
    print(f"\nThe last report takes {page:.1f} MB.")


def wide(seed):
    """A million customers with 30 columns, five of them text."""
    rng = np.random.default_rng(seed)
    table = part(seed).drop("score")
    numbers = {f"x{n}": rng.normal(table["churned"] * 0.03 * (n % 5)).round(3) for n in range(20)}
    levels = {f"t{n}": pl.Series(list("abcdef")).gather(rng.integers(0, 6, PART)) for n in range(4)}
    return table.with_columns(**numbers, **levels)


def active_customers(number):
    return wide(number + 1).drop("churned")


def afresh(folder, table, *flags, source=SOURCE):
    """Compare with no stored fits to reuse."""
    shutil.rmtree(folder, ignore_errors=True)
    flags = ("--accept-rate", 1, *flags)  # so that a plan from it has a long list
    return run(*COMMAND, "compare", table, "--out", folder, "--json", *flags, source=source)


def small(root, versions, table):
    times = {name: [] for name in versions}
    for name, source in [*versions.items()] * 4:
        times[name].append(afresh(root / name, table, source=source)[1])
    for name, (_, *warm) in times.items():  # the first run compiles
        print(f"{name}: {np.median(warm):.1f} s")


def compare(root, versions, millions, flags, jobs):
    """Each version plans from its own run."""
    table = wide(0).head(round(millions * PART))
    table.write_parquet(path := root / "wide.parquet")
    table.drop("churned").write_parquet(active := root / "active.parquet")
    for name, source in versions.items():
        found, seconds, peak = afresh(root / name, path, *flags, source=source)
        profit = found["models"][0]["e_profits"]
        print(f"{name}, compare: {seconds:.0f} s, {peak:.2f} GB, earning {profit:,.0f}", flush=True)
        listing = ["--budget", 1e7, "--out", root / "contacts.parquet", "--force", "--json"]
        found, seconds, peak = run(*COMMAND, "plan", root / name, active, *listing, source=source)
        print(f"{name}, plan: {seconds:.1f} s, {peak:.2f} GB, listing {found['contacted']:,}")
    _, _, peak = afresh(root / "now", path, *flags, "--jobs", jobs)
    print(f"now, compare with {jobs} jobs: {peak:.2f} GB")


def plan(root, millions, models):
    """The same budget for each size. The smallest is also planned in memory, as one batch."""
    wide(0).head(30_000).write_parquet(sample := root / "sample.parquet")
    flags = ["--force", "--json"]
    run(
        *COMMAND,
        "compare",
        sample,
        "--models",
        models,
        "--accept-rate",
        1,
        "--out",
        root / "small",
        *flags,
    )
    print("| Customers | Listed | Seconds | GB |\n" + "|---" * 4 + "|")
    for size in sorted(millions):
        folder = write_parts(root / f"active{size:g}m", size, active_customers)
        given = [root / "small", folder, "--budget", 1e7, "--out", root / f"list{size:g}m.parquet"]
        found, seconds, peak = run(*COMMAND, "plan", *given, *flags)
        print(
            f"| {size:g} million | {found['contacted']:,} | {seconds:.0f} | {peak:.2f} |",
            flush=True,
        )
    import eprofits

    customers = pl.read_parquet(root / f"active{min(millions):g}m")
    eprofits.plan(root / "small", customers, budget=1e7, out=root / "list.parquet", force=True)
    lists = (pl.read_parquet(root / f"list{each}.parquet") for each in ("", f"{min(millions):g}m"))
    assert_frame_equal(*(each.drop("date") for each in lists))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("job", choices=["evaluate", "compare", "plan", "totals"])
    parser.add_argument("--millions", nargs="+", type=float, help="compare takes one, of at most 1")
    parser.add_argument("--models", help="to train, in place of the usual ones")
    parser.add_argument("--jobs", type=int, default=8, help="for the last comparison")
    parser.add_argument("--earlier", type=Path)
    parser.add_argument("--table", type=Path)
    given = parser.parse_args()
    versions = ({"earlier": given.earlier} if given.earlier else {}) | {"now": SOURCE}
    given.folder.mkdir(exist_ok=True)
    if given.job == "evaluate":
        evaluate(given.folder, given.millions or [10, 100])
    elif given.job == "plan":
        plan(given.folder, given.millions or [5, 50], given.models or "logit,lgbm")
    elif given.job == "totals":
        totals(given.folder)
    elif given.table:
        small(given.folder, versions, given.table)
    else:
        (millions,) = given.millions or [1]
        flags = ["--models", given.models] if given.models else []
        compare(given.folder, versions, millions, flags, given.jobs)


if __name__ == "__main__":
    main()
