"""A large text file or table in a database gets the checks and the totals of one in memory."""

import datetime
import gc
import tempfile

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from batch_sizes import use_batch_sizes
from eprofits import Economics, InputError, evaluate, plan
from eprofits.economics._covariate_retention import Cox
from eprofits.io import _size_limits
from eprofits.io._source import Source

ROW = pl.int_range(pl.len())
LATE = ROW > 1400


@pytest.fixture(scope="module")
def table(scored):
    return scored.select("customer_id", "tenure_months", "monthly_revenue", "good", "churned")


@pytest.fixture
def as_large(monkeypatch):
    """From when this is called, a table of over 100 rows is large, and cannot be loaded whole."""

    def shrink():
        sizes = {"small_text_bytes": 9000, "text_characters": 30_000, "database_cells": 3000}
        use_batch_sizes(monkeypatch, rows=600, small_parquet_rows=100, **sizes)
        monkeypatch.setattr(Source, "raw", None)

    return shrink


def assert_same(study, expected):
    found = study.to_dict()
    exact = expected.to_dict()
    for key in ("customers", "churners", "roles", "warnings"):
        assert found[key] == exact[key]
    for key in ("e_profits", "contacted", "spend"):
        assert found["models"][0][key] == pytest.approx(exact["models"][0][key], rel=1e-9)
    assert study._run.schema == expected._run.schema
    assert "not checked for duplicate" not in str(found["assumptions"])
    assert_frame_equal(study.predictions.collect(), expected.predictions.drop("row"))


def with_dates(table):
    start = pl.lit(datetime.datetime(2018, 1, 1)) + pl.duration(hours=17 * ROW)
    end = pl.when(pl.col("churned") == "Yes").then(start + pl.duration(days=40 + ROW % 300))
    dated = table.drop("tenure_months", "churned")
    dated = dated.hstack(table.select(start_date=start, end_date=end))
    return dated.with_columns(pl.col(pl.Datetime).dt.strftime("%d/%m/%Y %H:%M"))


CHANGES = {
    "copies at the end": lambda table: pl.concat([table, table[:200]]),
    "copies without an id": lambda table: pl.concat([table, table[:9]]).drop("customer_id"),
    "accounts": lambda table: table.with_columns(account_id=ROW // 3, currency=pl.lit("EUR")),
    "formatted money": lambda table: table.with_columns(
        monthly_revenue=pl.when(ROW % 99 > 0).then(pl.format("${}", "monthly_revenue"))
    ),
    "timestamps": with_dates,
}


@pytest.mark.parametrize("case", CHANGES)
def test_a_text_file_gives_the_totals_in_memory(case, table, tmp_path, as_large, monkeypatch):
    CHANGES[case](table).write_csv(path := tmp_path / "scored.csv")
    expected = evaluate(path, score="good")
    as_large()
    monkeypatch.setitem(vars(_size_limits.DISTINCT_TEXTS_IN_ENGINE), "most", 10)
    assert_same(evaluate(path, score="good"), expected)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"customer_id": ROW % 1450}, "repeated-ids"),
        ({"ccy": pl.when(LATE).then(pl.lit("JPY")).otherwise(pl.lit("EUR"))}, "several-currencies"),
        ({"churn": pl.when(LATE).then(pl.lit("No")).otherwise("churned")}, "unnamed-roles"),
    ],
)
def test_a_fault_in_the_last_rows_is_refused(change, code, table, tmp_path, as_large, monkeypatch):
    monkeypatch.setattr("eprofits.data.infer._labelled_table.GLANCE", 100)
    table.with_columns(**change).write_csv(path := tmp_path / "scored.csv")
    with pytest.raises(InputError) as in_memory:
        evaluate(path, score="good")
    as_large()
    with pytest.raises(InputError) as on_disk:
        evaluate(path, score="good")
    assert on_disk.value.diagnostic == in_memory.value.diagnostic
    assert on_disk.value.diagnostic.code == code


def test_a_database_gives_the_totals_in_memory_and_a_run(table, tmp_path, as_large):
    with duckdb.connect(path := tmp_path / "crm.duckdb") as database:
        database.from_arrow(table.to_arrow()).create("scored")
    expected = evaluate(table, score="good")
    as_large()
    assert_same(evaluate(path, score="good", out=tmp_path / "run"), expected)
    listed = plan(tmp_path / "run", path, accept_rate=1).contacts["customer_id"]
    assert listed.equals(plan(expected, path, accept_rate=1).contacts["customer_id"])


def test_a_history_of_other_customers_gives_the_same_curve(table, scored, tmp_path, as_large):
    table.write_csv(path := tmp_path / "scored.csv")
    scored[::2].write_csv(history := tmp_path / "history.csv")
    expected = evaluate(path, score="good", history=history)
    as_large()
    assert_same(evaluate(path, score="good", history=history), expected)


def test_a_joined_table_keeps_its_own_decimal_mark(table, tmp_path, as_large, monkeypatch):
    prices = table.select("customer_id", monthly_revenue=pl.format("{},125", 20 + ROW % 70))
    table.drop("monthly_revenue").write_csv(path := tmp_path / "scored.csv")
    join = {"join": tmp_path / "prices.csv"}
    prices[0, "monthly_revenue"] = "20,5"  # the only cell that shows the mark
    prices.reverse().write_csv(join["join"], separator=";")
    expected = evaluate(path, score="good", **join)
    listed = plan(expected, path, accept_rate=1, **join).contacts
    assert 20 < expected.predictions["clv"].mean() < 20_000
    raw = Source.raw
    as_large()
    monkeypatch.setattr(Source, "raw", lambda source: source.given != path and raw(source))
    assert_same(evaluate(path, score="good", **join), expected)
    assert_frame_equal(plan(expected, path, accept_rate=1, **join).contacts, listed)


def test_the_files_last_as_long_as_the_predictions(table, tmp_path, as_large, monkeypatch):
    table.write_csv(path := tmp_path / "scored.csv")
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    as_large()
    churners = evaluate(path, score="good").predictions.filter("churned")
    gc.collect()
    assert len(churners.collect()) == (table["churned"] == "Yes").sum()
    del churners
    gc.collect()
    assert not any(temporary.iterdir())


def test_a_cox_model_has_a_large_file_read_into_memory(scored, tmp_path, monkeypatch):
    scored.write_csv(path := tmp_path / "scored.csv")
    use_batch_sizes(monkeypatch, small_parquet_rows=100, small_text_bytes=9000)
    cox = Cox({"monthly_revenue": 0.01}, offset=0.0, tenures=[12, 24], hazards=[0.2, 0.4])
    study = evaluate(path, score="good", economics=Economics(retention=cox))
    assert "row" in study.predictions.columns
