"""Event features beside featuretools, and their growth with the number of events.

    python benchmarks/event_features.py peer PYTHON [CUSTOMERS]
    python benchmarks/event_features.py scale

PYTHON is that of an environment with featuretools and pyarrow. It runs this file too, so eprofits
and Polars are imported only where they are used. Times are CPU seconds, without imports.
"""

import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

FIRST_DAY, DAYS = 19_358, 730  # from 2023-01-01
CUTOFFS = FIRST_DAY + 30 * np.arange(1, 25)
TOPICS = ["billing", "bug", "question"]


def write_events(folder, customers, events, seed=0):
    """A folder of Parquet files in the order of time. Some customers are far busier than others."""
    import polars as pl

    rng = np.random.default_rng(seed)
    shares = rng.gamma(1, size=customers)
    files = -(-events // 1_000_000)
    size, span = events // files, DAYS * 86_400_000 // files
    folder.mkdir()
    for number in range(files):
        times = FIRST_DAY * 86_400_000 + number * span + np.sort(rng.integers(0, span, size))
        columns = {
            "customer_id": rng.choice(customers, size, p=shares / shares.sum()),
            "timestamp": pl.Series(times).cast(pl.Datetime("ms")),
            "amount": rng.lognormal(3, 1, size).round(2),
            "topic": pl.Series(TOPICS).gather(rng.integers(0, len(TOPICS), size)),
        }
        pl.DataFrame(columns).write_parquet(folder / f"{number:04}.parquet")


def our_blocks(source, customers):
    """Read the events, and yield each block's features, by customer and then by cut-off."""
    import polars as pl

    from eprofits.data.events._features import BLOCK
    from eprofits.data.infer._events import infer_events

    codes = pl.int_range(customers, dtype=pl.UInt32, eager=True)
    keys = {"customer_id": pl.DataFrame({"id": codes.cast(pl.String), "customer": codes})}
    days = pl.DataFrame({"day": CUTOFFS}, {"day": pl.Int32})
    options = {"encoding": "utf-8", "decimal": None, "date_order": None}
    with infer_events({"events": source}, keys, **options) as (events,):
        for block in codes.to_frame("customer").iter_slices(BLOCK):
            yield events.features(block.join(days, how="cross", maintain_order="left_right"))


def featuretools_features(folder, customers):
    """The same table. Each window takes one call, which computes only that window's features."""
    import featuretools as ft
    import pandas as pd

    start = time.process_time()
    events = pd.read_parquet(folder).astype({"timestamp": "datetime64[ns]", "topic": "category"})
    events["day"] = events["timestamp"].to_numpy().astype("datetime64[D]").astype(int)
    types = {"customer_id": "Integer", "day": "Integer", "amount": "Double", "topic": "Categorical"}
    tables = ft.EntitySet()
    tables.add_dataframe(pd.DataFrame({"id": range(customers)}), "customers", index="id")
    tables.add_dataframe(
        events, "events", index="n", make_index=True, time_index="timestamp", logical_types=types
    )
    tables.add_relationship("customers", "id", "events", "customer_id")
    tables.add_last_time_indexes()
    index = pd.MultiIndex.from_product([range(customers), pd.to_datetime(CUTOFFS, unit="D")])
    cutoffs = index.to_frame(index=False, name=["id", "time"])

    def feature(column, primitive, **options):
        base = tables["events"].ww[column]
        return ft.Feature(base, parent_dataframe_name="customers", primitive=primitive, **options)

    def matrix(features, window):
        found = ft.calculate_feature_matrix(
            list(features.values()),
            tables,
            cutoffs,
            training_window=window,
            include_cutoff_time=False,
            cutoff_time_in_index=True,
        )
        return found.reindex(index).set_axis(list(features), axis=1).astype(float)

    count, topic = ft.primitives.Count, ft.Feature(tables["events"].ww["topic"])
    totals = {"events": feature("n", count)}
    more = {"events, sum of amount": feature("amount", ft.primitives.Sum)}
    more |= {f"events with topic {t}": feature("n", count, where=topic == t) for t in TOPICS}
    windows = [
        matrix(totals | (more if days > 7 else {}), f"{days} days").add_suffix(
            f", last {days} days"
        )
        for days in (7, 30, 90)
    ]
    found = pd.concat(windows, axis=1)
    # Max is vectorised, where TimeSinceLast would call Python for each customer.
    last = matrix({"day": feature("day", ft.primitives.Max)}, None)["day"]
    found["events, days since the last"] = np.tile(CUTOFFS, customers) - last
    month, quarter = found["events, last 30 days"], found["events, last 90 days"]
    found["events, trend"] = np.log((month + 1) / ((quarter - month) / 2 + 1))
    return found.reset_index(drop=True), time.process_time() - start


def in_own_process(python, *arguments):
    command = [python, __file__, *map(str, arguments)]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [float(each) for each in printed.split()]


def beside_featuretools(python, customers=40_000):
    """Our seconds and the peer's, at 50 events to a customer. Any unequal value is an error."""
    import polars as pl
    from polars.testing import assert_frame_equal

    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "events"), Path(folder, "theirs.parquet")
        write_events(source, customers, 50 * customers)
        import eprofits.data.infer._events  # noqa: F401

        start = time.process_time()
        ours = pl.concat(our_blocks(source, customers))
        seconds = time.process_time() - start
        (slow,) = in_own_process(python, "theirs", source, customers, result)
        theirs = pl.read_parquet(result).select(ours.columns)
    assert_frame_equal(ours.cast(pl.Float64), theirs, rel_tol=1e-12, abs_tol=1e-9)
    return seconds, slow


def at_scale(customers, events):
    """The seconds and the peak gigabytes of reading and of all features, in a fresh process."""
    with tempfile.TemporaryDirectory() as folder:
        write_events(source := Path(folder, "events"), customers, events)
        return in_own_process(sys.executable, "ours", source, customers)


def main(task, *arguments):
    if task == "peer":
        ours, theirs = beside_featuretools(arguments[0], *map(int, arguments[1:]))
        print(f"Equal values. Ours {ours:.2f} s, featuretools {theirs:.1f} s: {theirs / ours:.0f}x")
    elif task == "scale":
        for customers, events in (100_000, 5_000_000), (10**6, 5_000_000), (10**6, 50_000_000):
            seconds, peak = at_scale(customers, events)
            print(f"{customers:,} customers, {events:,} events: {seconds:.1f} s, {peak:.2f} GB")
    elif task == "theirs":
        found, seconds = featuretools_features(arguments[0], int(arguments[1]))
        found.to_parquet(arguments[2])
        print(seconds)
    elif task == "ours":
        import eprofits.data.infer._events  # noqa: F401

        start = time.process_time()
        sum(map(len, our_blocks(arguments[0], int(arguments[1]))))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(time.process_time() - start, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024))
    else:
        raise SystemExit(__doc__)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:] or ["help"])
