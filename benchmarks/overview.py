"""The overview of a large file of invoices, beside a hand-written DuckDB query for the movements.

    python benchmarks/overview.py FOLDER [INVOICES]

Both run as whole processes on the same file and cores, as Parquet and as CSV. The query knows the
file: which statuses count, that amounts are in cents, and that ends are exclusive. The two must
agree on every month's movements.
"""

import json
import sys
from pathlib import Path

from processes import command, measure

AS_OF = "2024-12-31"
MONTHS = 48
MOVEMENTS = ("new", "reactivation", "expansion", "contraction", "churn")
QUERY = f"""
WITH lines AS (
    SELECT customer_id,
           year(period_start) * 12 + month(period_start) - 1 AS first,
           date_diff('month', period_start, period_end) AS months,
           amount_cents / 100 AS amount
    FROM invoices WHERE status = 'paid'
), monthly AS (
    SELECT customer_id, month, sum(mrr) AS mrr
    FROM (SELECT customer_id, unnest(range(first, first + months)) AS month, amount / months AS mrr
          FROM lines)
    WHERE month < 2025 * 12 GROUP BY ALL
), steps AS (
    SELECT month, mrr, lag(month) OVER customer AS earlier, lag(mrr) OVER customer AS was,
           lead(month) OVER customer AS later
    FROM monthly WINDOW customer AS (PARTITION BY customer_id ORDER BY month)
), totals AS (
    SELECT month,
           sum(mrr) FILTER (earlier IS NULL) AS new,
           sum(mrr) FILTER (earlier < month - 1) AS reactivation,
           sum(mrr - was) FILTER (earlier = month - 1 AND mrr > was) AS expansion,
           sum(was - mrr) FILTER (earlier = month - 1 AND mrr < was) AS contraction,
           sum(mrr) FILTER (later IS DISTINCT FROM month + 1) AS leaving
    FROM steps GROUP BY month
)
SELECT {", ".join(MOVEMENTS[:-1])}, lag(leaving) OVER (ORDER BY month) AS churn
FROM totals ORDER BY month
"""


def write_invoices(folder, invoices):
    """In the order of their dates. Some customers pay yearly, change price, or come back."""
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    customers = invoices // 8
    parts = []
    joined = rng.integers(0, MONTHS, customers)
    day = rng.integers(1, 29, customers)
    cycle = np.where(rng.random(customers) < 0.2, 12, 1)
    price = rng.choice([1000, 2500, 4900, 9900], customers)
    is_there = np.ones(customers, bool)
    for month in range(MONTHS):
        is_due = (joined <= month) & ((month - joined) % cycle == 0)
        is_old = is_due & (joined < month)
        draw = rng.random(customers)
        is_there ^= is_old & (draw < np.where(is_there, 0.03 * cycle**0.8, 0.01))
        price = np.where(is_old & (draw > 0.98), rng.choice([1000, 2500, 4900], customers), price)
        billed = np.flatnonzero(is_due & is_there)
        columns = {"number": billed, "day": day[billed], "cycle": cycle[billed]}
        parts.append(pl.DataFrame(columns).with_columns(month=month, price=price[billed]))
    rows = pl.concat(parts)
    # Whole customers are dropped, so that the file has as many invoices as were asked for.
    counts = np.cumsum(np.bincount(rows["number"].to_numpy(), minlength=customers))
    rows = rows.filter(pl.col("number") < np.searchsorted(counts, 0.99 * invoices))

    def date(month):
        return pl.date(2021 + month // 12, month % 12 + 1, "day")

    rows = rows.select(
        customer_id=pl.format("cus_{}", (pl.col("number").hash(1) % 10**14).cast(pl.String)),
        period_start=date(pl.col("month")),
        period_end=date(pl.col("month") + pl.col("cycle")),
        amount_cents=pl.col("price") * pl.col("cycle"),
        currency=pl.lit("usd"),
        status=pl.lit("paid"),
    )
    void = rows.sample(invoices - len(rows), seed=0).with_columns(status=pl.lit("void"))
    rows = pl.concat([rows, void]).sort("period_start")
    rows = rows.select(pl.format("in_{}", pl.int_range(pl.len())).alias("invoice_id"), pl.all())
    rows.write_parquet(folder / f"invoices-{invoices}.parquet")
    rows.write_csv(folder / f"invoices-{invoices}.csv")


def run_query(path):
    import duckdb

    connection = duckdb.connect()
    read = connection.read_csv if path.endswith(".csv") else connection.read_parquet
    read(path).create_view("invoices")
    rows = connection.sql(QUERY).fetchall()
    print(json.dumps({"months": [dict(zip(MOVEMENTS, row, strict=True)) for row in rows]}))


def main(folder, invoices=10_000_000):
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    if not (folder / f"invoices-{invoices}.csv").exists():
        write_invoices(folder, invoices)
    for suffix in ("parquet", "csv"):
        path = folder / f"invoices-{invoices}.{suffix}"
        theirs, ours = [], []
        for _ in range(2):
            theirs.append(measure(__file__, "query", path))
            ours.append(command("overview", path, "--as-of", AS_OF, "--json"))
        months = [json.loads(runs[0].output)["months"] for runs in (theirs, ours)]
        for expected, found in zip(*months, strict=True):
            for name in MOVEMENTS:
                if abs((expected[name] or 0) - found[name]) > 0.01:
                    raise SystemExit(f"They differ in {found['month']}: {expected} and {found}.")
        seconds = [min(run.seconds for run in runs) for runs in (ours, theirs)]
        memory = [max(run.gigabytes for run in runs) for runs in (ours, theirs)]
        print(f"{suffix}: overview takes {seconds[0] / seconds[1]:.1f} times as long as the query.")
        for name, time_taken, peak in zip(("overview", "query"), seconds, memory, strict=True):
            print(f"  {name}: {time_taken:.1f} s, {peak:.2f} GB")


if __name__ == "__main__":
    if sys.argv[1] == "query":
        run_query(sys.argv[2])
    else:
        main(sys.argv[1], *map(int, sys.argv[2:]))
