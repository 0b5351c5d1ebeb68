"""How often columns that are as of the export are found, and honest ones lost, by values alone.

python benchmarks/hindsight.py [--sizes 300 2000 20000] [--seeds 5] [--first-seed 0]
"""

import argparse
import time
from collections import Counter

import numpy as np
import polars as pl

from eprofits.data.infer._target_leakage import leaks_in_history, leaks_in_labelled_table
from eprofits.datasets._simulated_business import simulate_business
from worlds import HELD_OUT, WORLDS

MONTH = 365.25 / 12
TOTALS = {"total paid", "invoices", "tickets ever", "logins ever", "log of the total"}
OWN_END = "logins in the 90 days before their own end"


def _count(events, ids, since, until):
    spans = pl.DataFrame({"customer_id": ids, "since": since, "until": until}).with_row_index()
    inside = pl.col("date").to_physical().is_between("since", "until")
    rows = spans.join(events, on="customer_id").filter(inside)["index"]
    return np.bincount(rows, minlength=len(ids))


def export(customers, world, seed):
    """Leaks, honest columns, and the other arguments of `hindsight`, for a simulated business."""
    business = simulate_business(customers, world, seed)
    rng = np.random.default_rng(seed)
    table = business.subscriptions
    today, n, ids = pl.Series([business.as_of]).to_physical()[0], len(table), table["customer_id"]
    start = 1.0 * table["start_date"].to_physical().to_numpy()
    end = 1.0 * table["end_date"].to_physical().fill_null(today).to_numpy()
    left = table["cancel_reason"].is_not_null().to_numpy()
    running = table["end_date"].is_null().to_numpy()
    revenue = table["monthly_revenue"].to_numpy()
    plan = table["plan"].rank("dense").to_numpy().astype(int)
    latest = business.logins.group_by("customer_id").agg(pl.col("date").max().to_physical())
    latest = ids.to_frame().join(latest, on="customer_id", how="left", maintain_order="left")
    day = (end - start.min()).astype(int)
    joined = (today - start) / MONTH
    recent = np.clip(end - np.maximum(start, today - 183), 0, None) / 183

    def within(events, days):
        return _count(events, ids, np.full(n, today - days), np.full(n, today))

    def ever(events, a_month):
        before_the_data = np.clip(joined - world.months, 0, None)
        return _count(events, ids, start, end) + rng.poisson(a_month * before_the_data)

    leaks = {
        "index on the day of leaving": rng.normal(size=day.max() + 1).cumsum()[day],
        "return on the day of leaving": rng.normal(size=day.max() + 1)[day],
        "figure of the month of leaving": rng.normal(size=day.max() + 1)[day // 30],
        "total paid": table["total_paid"],
        "log of the total": np.log1p(table["total_paid"]),
        "invoices": np.ceil((end - start) / MONTH),
        "tickets ever": ever(business.tickets, 0.17),
        "logins ever": ever(business.logins, 10),
        "tickets in 6 months": within(business.tickets, 183),
        "tickets in 12 months": within(business.tickets, 365),
        "count in 6 months, mean 0.5": rng.poisson(0.5 * recent),
        "the same, with some after leaving": rng.poisson(0.9 * recent + 0.1),
        "logins in 30 days": within(business.logins, 30),
        "any login in 7 days": within(business.logins, 7) > 0,
        "rating in 6 months, or empty": np.where(
            rng.random(n) < 0.5 * recent, rng.integers(1, 6, n), np.nan
        ),
        "days since the last login": today - latest["date"],
        "status": np.where(running, "active", np.where(left, "cancelled", "changed")),
        "reason": table["cancel_reason"],
        "reason, for half, with notices": rng.random(n) < np.where(left, 0.5, 0.015),
        "auto-renew": running & (rng.random(n) < 0.85),
        "list price raised for those there": 30.0 * plan + 5 * (end > today - 270),
        "own price raised for those there": revenue * (1 + 0.2 * (end > today - 270)),
    }
    channel = table["channel"].to_numpy()
    honest = {
        **table["plan", "contract", "city", "channel"].to_dict(),
        "age": rng.normal(43, 14, n).round(),
        "channel introduced late": np.where((channel == "Ads") & (joined > 12), "Organic", channel),
        "channel dropped": np.where((channel == "Ads") & (joined < 18), "Organic", channel),
        "yearly introduced late": (table["contract"] == "Yearly").to_numpy() & (joined < 15),
        "signup month": start // MONTH,
        "signup quarter": (start // 91).astype(str),
        "list price raised for newcomers": 30.0 * plan + 5 * (joined < 9) + 5 * (joined < 20),
        "own price raised for newcomers": revenue * 0.99**joined,
        "asked only lately": np.where(joined < 10, rng.integers(1, 6, n), np.nan),
        "seats": np.ceil(plan * rng.lognormal(1, 0.8, n)),
        "revenue": revenue,
        OWN_END: _count(business.logins, ids, end - 90, end),
    }
    return pl.DataFrame(leaks), pl.DataFrame(honest), (start, end, left, revenue)


def strong(customers, seed):
    """Honest columns that each drive leaving hard, in a business of another make."""
    rng, n = np.random.default_rng(seed), customers
    joined = rng.uniform(0, 48, n)
    honest = {
        "tenfold hazard": rng.random(n) < 0.25,
        "tenfold hazard, dropped": (rng.random(n) < 0.2) & (joined > 15),
        "a tenth of the hazard, growing": rng.random(n) < 0.6 - joined / 90,
        "ends only on anniversaries": rng.random(n) < 0.3,
        "seats that keep customers": np.ceil(rng.lognormal(1.5 + joined / 120, 0.9)),
        "credit score": rng.normal(600, 80, n).round(),
        "plan closed on one day": (rng.random(n) < 0.1) & (joined > 12),
    }
    risky, dropped, safe, yearly, seats, credit, closed = honest.values()
    rate = (
        0.05 * 10.0 ** (1.0 * risky + dropped - safe) * seats**-0.6 * np.exp((600 - credit) / 100)
    )
    months = rng.exponential(1 / rate)
    months = np.where(yearly, 12 * np.ceil(months / 12), months)
    months = np.where(closed, np.minimum(months, joined - 5), months)
    start, end = (np.round(MONTH * each) for each in (-joined, np.minimum(months - joined, 0)))
    return pl.DataFrame(), pl.DataFrame(honest), (start, end, months < joined, None)


def _flagged(columns, spells, labelled):
    neutral = columns.rename({name: f"x{i}" for i, name in enumerate(columns.columns)})
    found = (
        leaks_in_labelled_table(neutral, *spells[:3])
        if labelled
        else leaks_in_history(neutral, *spells)
    )
    return {columns.columns[int(name[1:])] for name in found}


def _report(title, exports):
    tried = Counter()
    wrong = Counter()
    for leaks, honest, spells in exports:
        columns = pl.DataFrame([*leaks, *honest])
        for mode in ("history", "labelled"):
            found = _flagged(columns, spells, mode == "labelled")
            for name in columns.columns:
                leak = name in leaks and not (mode == "labelled" and name in TOTALS)
                # In a history this one leaks, though only its header could show that.
                if (mode, name) != ("history", OWN_END):
                    tried[mode, leak] += 1
                    wrong[mode, leak, name] += (name in found) != leak
    print(f"\n{title}")
    for (mode, leak), count in sorted(tried.items()):
        errors = {key[2]: n for key, n in wrong.most_common() if key[:2] == (mode, leak) and n}
        kind = "leaks missed" if leak else "false alarms"
        print(f"  {mode}, {kind}: {sum(errors.values())} of {count}", errors or "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[300, 2000, 20_000])
    parser.add_argument("--seeds", type=int, default=5, help="one is used from 20,000 customers")
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    first = given.first_seed
    for customers in given.sizes:
        seeds = range(first, first + (given.seeds if customers < 20_000 else 1))
        for kind, worlds in {"usual": WORLDS, "held-out": HELD_OUT}.items():
            exports = (export(customers, each, s) for each in worlds.values() for s in seeds)
            _report(f"{customers:,} customers, {kind} worlds", exports)
        exports = (strong(customers, s) for s in range(first, first + 4 * len(seeds)))
        _report(f"{customers:,} customers, strong honest columns", exports)
    leaks, honest, spells = export(max(given.sizes), WORLDS["monthly"], 0)
    columns = pl.DataFrame([*honest, *leaks][:30])
    began = time.process_time()
    leaks_in_history(columns, *spells)
    print(f"\n{len(columns):,} rows by 30 columns: {time.process_time() - began:.2f} s of CPU")


if __name__ == "__main__":
    main()
