"""Months without a day, time zones, and dates that are none."""

import datetime

import dask.dataframe as dd
import duckdb
import pandas as pd
import polars as pl
import pytest

from eprofits import prepare
from eprofits.datasets._simulated_business import World, simulate_business
from eprofits.io._dates import as_dates, as_months_or_dates, without_times, zones
from eprofits.io._lazy_frames import collect
from eprofits.io._source import Source
from eprofits.io.database._database import Database
from messages import refused
from servers import run_sql


@pytest.mark.parametrize("month", ["2024-03", "2024/3", "Mar 2024", "03/2024", 202403])
def test_a_month_is_its_first_day_only_on_request(month):
    cells = [pl.Series("month", [month, None])]
    assert as_months_or_dates(cells, None)[0][0].to_list() == [datetime.date(2024, 3, 1), None]
    with refused("unreadable-dates"):
        as_dates(cells, None)


def test_zones():
    ends = ["Z", "+00:00", " UTC", ".123+0100", "+01", " pm", "", " CST"]
    cells = pl.Series([*(f"2024-01-05 10:00:00{end}" for end in ends), "2024-01-05", None])
    assert zones(cells) == {"UTC": 5, "CST": 1}


@pytest.mark.parametrize(
    ("written", "day"),
    [
        ("2024-02-28T23:30:00.5-0800", "2024-02-29"),
        ("01/03/2024 12:15 am GMT+5:30", "2024-02-29"),
        ("2024-03-01T05:30+05:30[Asia/Kolkata]", "2024-03-01"),
        ("2024-03-01 23:00-01", "2024-03-02"),
        ("2024-03-01 9:00 - 10:00", "2024-03-01"),
        ("2024-03-01 23:00 CST", "2024-03-01"),
        ("9999-12-31 23:59:59-08", None),
        ("-Infinity", None),
    ],
)
def test_a_written_time_falls_on_its_day_in_utc(written, day):
    cells = pl.Series("seen", [written, None])
    for form in (cells, without_times(cells)):
        (times,), _ = as_dates([form], day_first=True)
        assert times.cast(pl.Date).cast(pl.String).to_list() == [day, None]


def test_every_route_gives_the_same_days(tmp_path, empty_postgres):
    written = ["2024-06-30 23:30:00-04", "2024-07-02 00:30:00+02", "infinity", "-infinity"]
    rows = ", ".join(f"({number}, '{text}')" for number, text in enumerate(written, 10))
    script = ["CREATE TABLE t (n int, seen timestamptz)", f"INSERT INTO t VALUES {rows}"]
    files = [str(tmp_path / "t.db"), str(tmp_path / "t.duckdb")]
    for address in (*files, empty_postgres):
        run_sql(address, *script)
    pl.DataFrame({"n": range(10, 14), "seen": written}).write_csv(tmp_path / "t.csv")
    session = duckdb.connect()
    session.execute("; ".join([*script, "SET TimeZone = 'Pacific/Honolulu'"]))
    parquet = tmp_path / "t.parquet"
    session.table("t").write_parquet(str(parquet))
    moments = [*map(datetime.datetime.fromisoformat, written[:2]), None, None]
    objects = pd.DataFrame({"n": range(10, 14), "seen": moments})
    in_tokyo = objects.assign(seen=pd.to_datetime(moments, utc=True).tz_convert("Asia/Tokyo"))
    frames = [objects, in_tokyo, pl.from_pandas(in_tokyo)]
    lazy = [session.table("t"), pl.scan_parquet(parquet), dd.from_pandas(in_tokyo, npartitions=1)]

    expected = [datetime.date(2024, 7, 1)] * 2 + [None] * 2
    for given in (tmp_path / "t.csv", parquet, *files, empty_postgres, *frames, *lazy):
        (days,), _ = as_dates([without_times(Source(given).read().frame["seen"])], None)
        assert days.to_list() == expected, given
    for given in lazy:
        assert collect(Source(given).lazy_frame)["seen"].dt.date().to_list() == expected, given


def at_midnight(name, zone):
    return pl.col(name).cast(pl.Datetime).dt.replace_time_zone(zone)


@pytest.mark.parametrize("months_left_out", [0, 5])  # so that the first is in winter, or in summer
def test_snapshots_at_london_s_midnight_are_one_a_month(months_left_out):
    snapshots = simulate_business(200, World(months=18, predating=0.6)).snapshots
    month = pl.col("month")
    firsts = snapshots.with_columns(month + datetime.timedelta(1))
    firsts = firsts.filter(month.rank("dense") > months_left_out)
    zoned = firsts.with_columns(at_midnight("month", "Europe/London"))
    expected = prepare(firsts).table.drop("cutoff")
    assert prepare(zoned).table.drop("cutoff").equals(expected)


@pytest.mark.parametrize("zone", ["Europe/London", "Europe/Berlin"])
def test_a_month_s_total_is_not_moved_into_the_month_before(zone):
    business = simulate_business(200, World(months=12, predating=0.6))
    totals = business.snapshots.select("customer_id", "logins", date=pl.col("month"))
    zoned = totals.with_columns(pl.col("date").dt.month_start())
    zoned = zoned.with_columns(at_midnight("date", zone))
    written = zoned.with_columns(pl.col("date").dt.to_string("%FT%T%:z"))
    for usage in (zoned, written):
        with refused("ambiguous-event-month", "local dates"):
            prepare(business.subscriptions, events={"usage": usage})
    assert len(prepare(business.subscriptions, events={"usage": totals}).table)


def test_an_end_of_infinity_has_not_come(tmp_path, empty_postgres):
    subscriptions = simulate_business(200, World(months=12, predating=0.6)).subscriptions
    expected = prepare(subscriptions).table
    subscriptions.with_columns(pl.col("end_date").cast(pl.String).fill_null("infinity")).write_csv(
        tmp_path / "dump.csv"
    )
    for address in (str(tmp_path / "t.duckdb"), empty_postgres):
        with Database.from_address(address).writing() as transaction:
            transaction.append("t", subscriptions)
        run_sql(address, "UPDATE t SET end_date = 'infinity' WHERE end_date IS NULL")
        assert prepare(address).table.equals(expected)
    assert prepare(tmp_path / "dump.csv").table.equals(expected)


@pytest.mark.parametrize("serial", [45292, 45292.75, "45292,75"])
def test_excel_s_serial_dates_are_named(serial):
    with refused("excel-serial-dates", match="2024-01-01"):
        as_months_or_dates([without_times(pl.Series("start", [serial]))], None)
