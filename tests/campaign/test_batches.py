"""A plan from batches of rows, or from an engine, is the plan in memory."""

import datetime
import sqlite3
import tempfile
import threading
from contextlib import closing

import dask.dataframe
import polars as pl
import pytest
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal
from sklearn.tree import DecisionTreeClassifier

import eprofits
from batch_sizes import use_batch_sizes
from eprofits import Offer, plan, prepare
from eprofits.data import _active_customers
from eprofits.datasets._simulated_business import World, simulate_business
from eprofits.economics import _knapsack
from eprofits.io._lazy_frames import fetch_in_parts, lazy
from eprofits.io._source import Source
from eprofits.io.database import _driver_values
from eprofits.io.database._sql_source import SqlSource
from eprofits.risk._ensemble import _FEW_ROWS
from messages import refused

ROW = pl.int_range(pl.len())
ALL_ACCEPT = eprofits.Economics(accept_rate=1)
OFFERS = [Offer("call", cost=0, contact_cost=15, accept_rate=0.2, capacity=20), Offer("gift")]
SMALL_BATCHES = {
    "rows": 200,
    "small_parquet_rows": 200,
    "small_text_bytes": 5000,
    "text_characters": 9000,
}


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    """These tests are of whole commands, which have no options for such sizes."""
    use_batch_sizes(monkeypatch, rows=200, small_parquet_rows=200)
    monkeypatch.setattr(_active_customers, "SAMPLE", 300)


@pytest.fixture(scope="module")
def quick(scored):
    """A run with no model, whose plans take no time."""
    return eprofits.evaluate(scored, score="good", economics=ALL_ACCEPT)


@pytest.fixture(scope="module")
def today(scored):
    """Each batch has a few customers with something amiss."""
    revenue = pl.col("monthly_revenue")
    odd = pl.when(ROW % 90 == 1).then(-revenue).when(ROW % 110 != 2).then(revenue)
    plans = pl.when(ROW % 150 == 3).then(pl.lit("new")).otherwise("plan")
    return scored.head(620).with_columns(monthly_revenue=odd, plan=plans)


def assert_same(chosen, expected):
    assert len(expected)
    assert_frame_equal(pl.DataFrame(chosen.contacts), expected.contacts, rel_tol=1e-9)
    held = pl.DataFrame(chosen.control_group)
    assert_frame_equal(held, expected.control_group, rel_tol=1e-9)
    assert chosen.warnings == expected.warnings
    ours = chosen.to_dict()
    theirs = expected.to_dict()
    for key in ("by_budget", "offers", "mean_clv_by_retention"):
        assert ours.pop(key) == [pytest.approx(row) for row in theirs.pop(key)]
    for key, value in theirs.items():
        assert ours[key] == (pytest.approx(value) if isinstance(value, float) else value)


def test_a_parquet_folder_gives_the_plan_in_memory(study, today, tmp_path, monkeypatch, capsys):
    given = {"budget": 3000, "offers": OFFERS, "control": 0.2, "explore": 0.1, "horizon": 3}
    given |= {"do_not_contact": [*today["customer_id"][::7], "nobody"], "carry": ["useless"]}
    expected = plan(study, today, **given)
    for place, part in enumerate(today.iter_slices(270)):
        part.write_parquet(tmp_path / f"{place}.parquet")
    monkeypatch.setattr(_knapsack, "_SPAN", 250)
    assert_same(plan(study, tmp_path, progress=True, **given), expected)
    progress = capsys.readouterr().err
    assert "Reading: 3 of 3" in progress
    assert "Scoring: 3 of 3" in progress


@pytest.mark.parametrize("name", ["today.csv", "today.parquet"])
def test_numbers_and_dates_in_text_give_the_plan_in_memory(name, today, tmp_path, monkeypatch):
    """Only the last rows show the decimal mark, and that the day comes first."""
    start = pl.date(2020, 1 + ROW % 12, pl.when(ROW > 600).then(25).otherwise(1 + ROW % 11))
    table = today.select("customer_id", "monthly_revenue", "good", "churned", start_date=start)
    settings = {"score": "good", "economics": ALL_ACCEPT, "window": 3, "as_of": "2021-06-01"}
    run = eprofits.evaluate(table, **settings)
    revenue = pl.format("{},{}", 20 + ROW % 70, pl.when(ROW > 600).then(5).otherwise(125))
    starts = pl.col("start_date").dt.strftime("%d/%m/%Y")
    table = table.with_columns(starts, monthly_revenue=revenue)
    path = tmp_path / name
    write = table.write_csv if path.suffix == ".csv" else table.write_parquet
    write(path)
    use_batch_sizes(monkeypatch)
    expected = plan(run, path, as_of="2021-09-01")
    use_batch_sizes(monkeypatch, **SMALL_BATCHES)
    monkeypatch.setattr(Source, "raw", None)  # which would load it whole
    assert_same(plan(run, path, as_of="2021-09-01"), expected)


def test_a_text_file_gives_the_monitor_in_memory(study, today, tmp_path, monkeypatch):
    today.write_csv(path := tmp_path / "today.csv")
    expected = eprofits.monitor(study, today).to_dict()
    monkeypatch.setattr(Source, "raw", None)
    use_batch_sizes(monkeypatch, **SMALL_BATCHES)
    found = eprofits.monitor(study, path).to_dict()
    assert expected["outcomes"]
    assert found.pop("outcomes") == [pytest.approx(month) for month in expected.pop("outcomes")]
    assert found == expected


def test_an_engine_gives_the_plan_in_memory(engine, quick, today):
    assert_same(plan(quick, engine(today), budget=3000), plan(quick, today, budget=3000))


def test_an_engine_gives_the_prepared_table_in_memory(engine):
    history = simulate_business(60, World(months=8), seed=1)
    expected = prepare(history.subscriptions, events=history.tickets).table
    prepared = prepare(engine(history.subscriptions), events=engine(history.tickets)).table
    assert_frame_equal(pl.DataFrame(prepared), expected)


def test_a_table_in_a_database_is_fetched_once_and_in_batches(quick, today, tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "crm.db")) as database, database:
        database.execute(f"CREATE TABLE customers ({', '.join(today.columns)})")
        marks = ", ".join("?" * today.width)
        database.executemany(f"INSERT INTO customers VALUES ({marks})", today.rows())
    use_batch_sizes(monkeypatch, rows=200, small_parquet_rows=200, database_cells=1000)
    monkeypatch.setattr(_driver_values, "_FETCHED_AT_ONCE", 50)
    sizes = []
    fetch = SqlSource.batches

    def counting(source, cells):
        for batch in fetch(source, cells):
            sizes.append(len(batch))
            yield batch

    monkeypatch.setattr(SqlSource, "batches", counting)
    assert_same(plan(quick, tmp_path / "crm.db", budget=3000), plan(quick, today, budget=3000))
    assert sum(sizes) == len(today)
    assert max(sizes) < 200


def test_a_dask_cluster_gives_what_memory_does(quick, today):
    def on_cluster(frame):
        return dask.dataframe.from_pandas(frame.to_pandas(), npartitions=2)

    history = simulate_business(60, World(months=8), seed=1)
    table = prepare(history.subscriptions, events=history.tickets).table
    local = {"processes": False, "dashboard_address": "127.0.0.1:0", "protocol": "inproc://"}
    with LocalCluster(n_workers=1, **local) as cluster, Client(cluster):
        assert_same(plan(quick, on_cluster(today), budget=3000), plan(quick, today, budget=3000))
        prepared = prepare(on_cluster(history.subscriptions), events=on_cluster(history.tickets))
        assert_frame_equal(pl.DataFrame(prepared.table), table)


def test_an_engine_sends_its_rows_in_order_and_in_bounded_parts(engine, today):
    parts = list(fetch_in_parts(lazy(engine(today, parts=3)), rows=100))
    assert max(map(len, parts)) <= 100
    assert pl.concat(parts)["customer_id"].equals(today["customer_id"])


def test_an_engine_is_asked_only_for_the_columns_that_are_used(quick, today):
    unreadable = today.lazy().with_columns(pl.col("city").cast(pl.Int64))
    assert len(plan(quick, unreadable, max_contacts=5)) == 5


def test_places_and_types_do_not_depend_on_the_batch(quick, today):
    note = pl.when(ROW > 450).then(pl.lit(2**60) + ROW)
    table = today.with_columns(note=note, half=pl.when(ROW > 300).then(0.5).otherwise(1.0))
    table = table.drop("customer_id")
    run = eprofits.evaluate(table, score="good", economics=ALL_ACCEPT)
    given = {"carry": ["note", "half"]}
    assert_same(plan(run, table.lazy(), **given), plan(run, table, **given))


def test_tenure_and_leaving_are_dated_by_all_the_batches(today):
    start = pl.lit(datetime.date(2020, 1, 1)) + pl.duration(days=ROW)
    end = pl.when(pl.col("churned") == "Yes").then(start + pl.duration(days=40))
    table = today.select("customer_id", "monthly_revenue", "good", start_date=start, end_date=end)
    run = eprofits.evaluate(table, score="good", economics=ALL_ACCEPT)
    assert_same(plan(run, table.lazy()), plan(run, table))


@pytest.mark.parametrize(
    ("change", "code", "named"),
    [
        ({"customer_id": ROW % 618}, "duplicate-ids", "has 2 duplicate ids: 0, 1"),
        (
            {"good": pl.when(ROW == 500).then(1.5).otherwise("good")},
            "out-of-range",
            "Probabilities are needed",
        ),
        (
            {"tenure_months": pl.when(ROW == 500).then(-1).otherwise(3)},
            "out-of-range",
            "among customers",
        ),
        (
            {"churned": pl.when(ROW % 300 == 0).then(pl.lit("?!"))},
            "unknown-label-values",
            "3 rows, not understood",
        ),
        (
            {"monthly_revenue": pl.when(ROW < 200).then(pl.lit("$5")).otherwise(pl.lit("€5"))},
            "mixed-units",
            None,
        ),
    ],
)
def test_bad_input_is_found_across_batches(quick, today, change, code, named):
    with refused(code, match=named):
        plan(quick, today.with_columns(**change).lazy())


def test_no_customer_is_left_on_disk(quick, today, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    chosen = plan(quick, today.lazy())
    assert len(chosen)
    assert not any(tmp_path.iterdir())


def test_a_row_of_totals_and_a_column_of_lists_are_refused(quick, scored):
    table = scored.select("customer_id", "tenure_months", "monthly_revenue", "good").head(620)
    summed = table.select(pl.lit("Total").alias("customer_id"), pl.exclude(pl.String).sum())
    with refused("unverifiable-totals-row", match="'Total'"):
        plan(quick, pl.concat([table, summed.with_columns(good=0.5)]).lazy())
    with refused("unreadable-columns", match="'tags'"):
        plan(quick, table.with_columns(tags=pl.lit([1, 2])).lazy(), carry="tags")


def test_a_users_own_model_is_called_from_one_thread(customers):
    threads = set()

    class Own(DecisionTreeClassifier):
        def predict_proba(self, X):
            threads.add(threading.get_ident())
            return super().predict_proba(X)

    run = eprofits.compare(customers, models={"own": Own(max_depth=3)}, folds=2, jobs=1)
    many = eprofits.simulate_customers(4000, seed=2).drop("churned")
    chosen = plan(run, many, offers=Offer("free", cost=0, contact_cost=0))
    assert len(chosen) > _FEW_ROWS  # so that a built-in model would be given threads
    assert threads == {threading.get_ident()}
