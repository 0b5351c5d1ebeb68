"""A database wherever a file is read."""

import datetime as dt
import sqlite3
import tomllib
import uuid
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl
import psycopg
import pytest
import sqlalchemy as sa
from polars.testing import assert_frame_equal

from batch_sizes import use_batch_sizes
from eprofits import Economics, check, compare, plan
from eprofits.datasets._simulated_business import World, simulate_business
from eprofits.io._source import Source
from eprofits.io.database._database import Database
from messages import refused, warning

QUICK = {"models": "logit", "folds": 2, "jobs": 1, "economics": Economics(accept_rate=1)}
UNUSUAL = "SELECT n % 4 = 0 AS gone, n % 50 AS a, n * 1.5 AS b FROM generate_series(1, 200) AS n"
KEY = uuid.UUID(int=2**127 + 5)
TYPED = f"""
CREATE TABLE t (id text, long decimal(30, 0), fee decimal(20, 6), rate real, auto boolean,
    day date, seen timestamptz, local timestamp, key uuid, tags int[], wait interval);
INSERT INTO t VALUES
    ('007', {10**25 + 1}, 1234567.123457, 0.1, true, '2024-02-29', '2024-06-30 23:30:00.25-04',
        '2024-06-30 23:30', '{KEY}', ARRAY[1], '1 day'),
    ('7', 2, 0.07, NULL, false, NULL, '1850-01-01 00:00:00+00', NULL, NULL, NULL, NULL);
"""


def store(address, **tables):
    with Database.from_address(address).writing() as transaction:
        for name, frame in tables.items():
            transaction.append(name, frame)
    return address


@pytest.fixture
def addresses(tmp_path, empty_postgres):
    return [str(tmp_path / "crm.db"), f"duckdb:///{tmp_path}/crm.duckdb", empty_postgres]


def test_types_are_read_as_from_parquet(tmp_path, empty_postgres):
    moments = [dt.datetime(2024, 7, 1, 3, 30, 0, 250_000), dt.datetime(1850, 1, 1)]
    pl.DataFrame(
        {
            "id": ["007", "7"],
            "long": [Decimal(10**25 + 1), Decimal(2)],
            "fee": [Decimal("1234567.123457"), Decimal("0.07")],
            "rate": pl.Series([0.1, None], dtype=pl.Float32),
            "auto": [True, False],
            "day": [dt.date(2024, 2, 29), None],
            "seen": [moment.replace(tzinfo=dt.UTC) for moment in moments],
            "local": [dt.datetime(2024, 6, 30, 23, 30), None],
            "key": [KEY.bytes, None],
            "tags": [[1], None],
            "wait": [dt.timedelta(1), None],
        }
    ).write_parquet(tmp_path / "t.parquet")
    expected = Source(tmp_path / "t.parquet").read()
    with duckdb.connect(tmp_path / "t.duckdb") as one, psycopg.connect(empty_postgres) as other:
        one.execute(TYPED)
        other.execute(TYPED)
    for address in (tmp_path / "t.duckdb", empty_postgres):
        read = Source(address).read()
        assert_frame_equal(read.frame, expected.frame, check_exact=True)
        assert read.warnings == expected.warnings


def test_sqlite_columns_are_read_by_what_they_hold(tmp_path):
    with closing(sqlite3.connect(tmp_path / "t.db")) as connection:
        connection.executescript(
            "CREATE TABLE t (id TEXT, fee INTEGER, mixed, auto BOOLEAN, odd BOOLEAN, day DATE);"
            "INSERT INTO t VALUES ('007', 1, 1.5, 1, 2, '2024-02-29'), ('7', 2.5, '', 0, 1, NULL),"
            "('8', NULL, '$3', NULL, 0, '2024-03-01');"
            'ALTER TABLE t ADD COLUMN "" TEXT;'  # as from a CSV file whose lines end in a comma
        )
    assert Source(tmp_path / "t.db").read().frame.rows() == [
        ("007", 1.0, 1.5, "True", 2, dt.date(2024, 2, 29)),
        ("7", 2.5, None, "False", 1, None),
        ("8", None, 3.0, None, 0, dt.date(2024, 3, 1)),
    ]
    query = "SELECT value FROM json_each('[4]')"
    assert Source(tmp_path / "t.db", query=query).read().frame.item() == 4


def test_the_same_customers_give_the_same_plan(customers, addresses, tmp_path):
    known = customers[:600]
    today = customers[600:900].drop("churned")
    study = compare(known, **QUICK)
    today.write_csv(tmp_path / "today.csv")
    first, second = plan(study, today).contacts[:2, 0]
    expected = plan(study, tmp_path / "today.csv", do_not_contact=[first, second]).contacts
    for address in addresses:
        store(address, today=today, optout=pl.DataFrame({today.columns[0]: [first]}))
        chosen = plan(study, address, table="today", do_not_contact=["optout", second])
        assert_frame_equal(chosen.contacts, expected, check_exact=True)


@pytest.mark.slow
def test_a_history_with_its_events_gives_the_same_plan(addresses, tmp_path, monkeypatch):
    business = simulate_business(400, World(months=12, predating=0.6))
    tables = {"subscriptions": business.subscriptions, "logins": business.logins}
    for name, frame in tables.items():
        frame.write_csv(tmp_path / f"{name}.csv")
    file = tmp_path / "subscriptions.csv"
    events = tmp_path / "logins.csv"
    study = compare(file, events=events, **QUICK)
    expected = plan(study, file, events=events, accept_rate=1).contacts
    assert len(expected)
    use_batch_sizes(monkeypatch, database_cells=len(tables["logins"]) // 2)
    for address in addresses:
        store(address, **tables)
        logins = Source(f"{address}#logins")
        assert len(list(logins.batches())) > 1
        next(logins.batches())  # as for a header alone
        chosen = plan(study, address, table="subscriptions", events="logins", accept_rate=1)
        assert_frame_equal(chosen.contacts, expected, check_exact=True)


def test_the_command_saves_and_prints_no_password(command, empty_postgres):
    business = simulate_business(400, World(months=12, predating=0.6))
    url = store(empty_postgres, subs=business.subscriptions, logins=business.logins)
    business.subscriptions.write_csv("subs.csv")
    quick = ["--models", "logit", "--folds", 2, "--jobs", 1]
    results = [
        command("check", url, "--table", "subs", "--events", "logins", "--out", "a.toml"),
        command("check", "subs.csv", "--events", f"{url}#logins", "--out", "b.toml"),
        command("compare", url, "--config", "a.toml", *quick, "--out", "run"),
        command("plan", "run", url, "--config", "a.toml", "--out", "list.csv"),
        command("check", "subs.csv", url),
        command("plan", url, "subs.csv"),
        command("compare", "subs.csv", "--out", url),
        command("check", "subs.csv", f"--grace={url}"),
        command("check", "subs.csv", "--label", url),
        command("check", "subs.csv", "--date-order", url),
        command(url),
        command("plan", "run", url, "--config", "a.toml", "--do-not-contact", "file:///optout"),
        command("check", url, "--query", UNUSUAL),
    ]
    assert [status for status, _, _ in results] == [0] * 4 + [2] * 9, results
    assert "eprofits check 'postgresql://analyst:***@" in results[-1][2]
    password = sa.make_url(url).password
    assert password not in str(results)
    for file in Path().rglob("*"):
        assert file.is_dir() or password.encode() not in file.read_bytes()
    events = tomllib.loads(Path("b.toml").read_text())["events"]
    assert events == [url.replace(f":{password}", "") + "#logins"]


def test_a_connection_that_cannot_be_saved_whole_is_left_out(empty_postgres, tmp_path):
    business = simulate_business(400, World(months=12, predating=0.6))
    url = store(empty_postgres, logins=business.logins)
    # The engine's URL does not show how it connects.
    engine = sa.create_engine(
        url.replace(":", "+psycopg:", 1), connect_args={"sslmode": "allow"}, poolclass=sa.NullPool
    )
    checked = check(business.subscriptions, events=engine, out=tmp_path / "a.toml")
    assert "`events=`" in warning(checked, "option-not-saved")
    assert "events" not in tomllib.loads(checked.to_toml())
    assert "Give --events" in checked.to_toml()


def test_a_table_from_a_settings_file_yields_to_the_command_line(command, customers):
    store("crm.sqlite", few=customers[:300], more=customers[:400])
    customers[:500].write_csv("most.csv")
    Path("a.toml").write_text('table = "few"')
    for rows, words in {
        300: ["crm.sqlite"],
        400: ["sqlite:///crm.sqlite#more"],
        350: ["crm.sqlite", "--query", "SELECT * FROM more LIMIT 350"],
        500: ["most.csv"],
    }.items():
        status, output, _ = command("check", *words, "--config", "a.toml")
        assert status == 0
        assert f"{rows} customers" in output


@pytest.mark.parametrize("mistyped", ["postgresql//ann:hunter@db.invalid", "Server=a;Pwd=hunter"])
def test_a_mistyped_database_of_opt_outs_is_not_taken_for_an_id(mistyped):
    with refused("unreadable-url") as caught:
        plan("run", "today.csv", do_not_contact=["C000001", mistyped])
    assert "hunter" not in str(caught.value)


def test_what_to_read_must_be_clear(customers, tmp_path):
    crm = store(tmp_path / "crm.sqlite", a=customers[:300], b=customers[:300])
    for given, options, code, named in [
        (crm, {}, "unnamed-table", "'a', 'b'"),
        (crm, {"table": "a", "query": "SELECT 1"}, "table-and-query", None),
        (f"{crm}#a", {"table": "b"}, "table-named-twice", "'a'"),
        (customers, {"table": "a"}, "not-a-database", None),
    ]:
        with refused(code, match=named):
            check(given, **options)


def test_an_engine_is_a_source(customers):
    engine = sa.create_engine("sqlite://")
    store(engine, customers=customers[:300])
    assert check(engine).to_dict() == check(customers[:300]).to_dict()
    engine.dispose()


def test_no_output_replaces_a_database_that_is_read(customers, tmp_path):
    url = sa.make_url(f"sqlite:///{store(tmp_path / 'crm.toml', customers=customers[:300])}")
    with refused("output-is-input"):
        check(url, out=tmp_path / "crm.toml", force=True)
