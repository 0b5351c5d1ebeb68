"""Reading a table from PostgreSQL, beside pandas.read_sql.

    python benchmarks/databases.py [ROWS]

The server is one that this script starts, on the same computer. Times are the median seconds on
the clock, so they count the server's work, and the connection.
"""

import sys
import time
from pathlib import Path
from statistics import median

import pandas as pd
import polars as pl
import sqlalchemy as sa

from eprofits import simulate_customers
from eprofits.io._source import Source
from eprofits.io.database._database import Database
from eprofits.io.database._sql_source import SqlSource

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from servers import postgres_server

ROUNDS = 5


def store(url, rows):
    """Simulated customers, with a date, a moment and a boolean added."""
    minutes = pl.int_range(rows)
    customers = simulate_customers(rows).with_columns(
        joined=(18_000 + minutes % 2_000).cast(pl.Date),
        last_seen=pl.datetime(2024, 1, 1, time_zone="UTC") + pl.duration(minutes=minutes),
        renews=minutes % 3 == 0,
    )
    with Database.from_address(url).writing() as transaction:
        transaction.append("customers", customers)
    return customers.shape


def readers(url):
    usual = {"options": "-c datestyle=ISO -c timezone=UTC"}  # the tests' server has odd ones
    address = url.replace(":", "+psycopg:", 1)
    engine = sa.create_engine(address, poolclass=sa.NullPool, connect_args=usual)
    table = SqlSource(Database.from_address(url), "customers")
    return {
        "pandas.read_sql": lambda: pd.read_sql("SELECT * FROM customers", engine),
        "eprofits, fetching": table.read,
        "eprofits, fetching and cleaning": lambda: Source(table).read().frame,
    }


def main(rows=1_000_000):
    with postgres_server() as url:
        shape = store(url, rows)
        ways = readers(url)
        seconds = {name: [] for name in ways}
        for _ in range(ROUNDS):  # in turns, so that any other load falls on all alike
            for name, read in ways.items():
                start = time.perf_counter()
                assert read().shape == shape
                seconds[name].append(time.perf_counter() - start)
    print(f"{shape[0]:,} rows, {shape[1]} columns")
    for name, times in seconds.items():
        ratios = [ours / peer for ours, peer in zip(times, seconds["pandas.read_sql"], strict=True)]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"{name:32} {median(times):6.2f} s   ratio {median(ratios):.2f} ({spread})")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
