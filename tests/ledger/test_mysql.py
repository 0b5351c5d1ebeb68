"""What only MySQL and MariaDB could get wrong. Run these with .ci/mysql."""

import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sqlalchemy as sa
from ledgers import DAY, statuses

from eprofits import audit
from eprofits.io._source import Source
from eprofits.io.database._database import Database
from eprofits.io.database._mysql import MySQLTransaction
from eprofits.ledger._ledger import Ledger
from messages import refused
from servers import run_sql

pytestmark = pytest.mark.mysql
VERSION_1 = Path(__file__).parents[1] / "stored" / "2" / "ledger" / "campaigns.db"
# The types with which version 1 made its tables.
RELEASED_TYPES = {
    pl.String: sa.Text,
    pl.Int64: sa.BigInteger,
    pl.Float64: sa.Double,
    pl.Boolean: sa.Boolean,
    pl.Date: sa.Date,
    pl.Binary: sa.LargeBinary,
}


def engine_for(url, **options):
    return sa.create_engine(url.replace(":", "+pymysql:", 1), **options)


def store_as_released(url):
    engine = engine_for(url, poolclass=sa.NullPool)
    with Database.from_address(VERSION_1).reading() as released, engine.begin() as connection:
        for name in released.tables():
            rows = released.read(name)
            columns = [sa.Column(column.name, RELEASED_TYPES[column.dtype]) for column in rows]
            table = sa.Table(name, sa.MetaData(), *columns)
            table.create(connection)
            connection.execute(table.insert(), rows.to_dicts())


@pytest.mark.parametrize("released", [False, True])
def test_a_ledger_holds_a_large_campaign_exactly(planned, empty_mysql, released):
    earlier = []
    if released:
        store_as_released(empty_mysql)
        earlier = ["audited", "withdrawn", "over"]
        assert statuses(empty_mysql) == earlier
    size = 6000
    ids = ["001A", "001a", "客😀", *map(str, range(size - 3))]
    contacts = planned(ledger=None).contacts.sample(size, with_replacement=True, seed=0)
    contacts = contacts.with_columns(customer_id=pl.Series(ids))
    inputs = pl.DataFrame(np.random.default_rng(0).random((size, 100)))  # more than one packet
    database = Database.from_address(empty_mysql)
    with Ledger.locked(database, required=False) as ledger:
        campaign = ledger.new_campaign(
            date=DAY,
            ends=DAY,
            horizon=1.0,
            run="key",
            id_column="customer_id",
            settings={"do_not_contact": ids * 2},
            forecast={"contacted": size, "control": 0},
            origin={},
        )
        with ledger.recording(campaign, contacts, inputs):
            pass
    ledger = Ledger.read(database)
    assert ledger.listed[len(earlier) :] == [campaign]
    assert ledger.inputs(campaign).equals(inputs.with_columns(contacts["customer_id"]))
    exact = ["customer_id", "control", "expected_gain"]
    assert ledger.contacts(campaign)[exact].rows() == contacts[exact].rows()
    question = "SELECT count(*) FROM eprofits_assignments WHERE customer = '001a'"
    assert run_sql(empty_mysql, question) == [(1,)]
    if released:
        original = Ledger.read(Database.from_address(VERSION_1))
        assert ledger.observed().equals(original.observed())
        assert ledger.inputs(ledger.listed[0]).equals(original.inputs(original.listed[0]))


def test_a_list_beside_its_ledger_is_audited(planned, empty_mysql, scored):
    tables = {"out": f"{empty_mysql}#calls", "control_out": f"{empty_mysql}#held"}
    chosen = planned(ledger=empty_mysql, **tables)
    expected = audit(chosen, scored, as_of="2025-04-30").to_dict()["incremental_profit"]
    by_list = audit(tables["out"], scored, control_in=tables["control_out"], as_of="2025-04-30")
    by_ledger = audit(scored, ledger=empty_mysql, as_of="2025-04-30")
    for audited in (by_list, by_ledger):
        assert audited.to_dict()["incremental_profit"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("last_table", ["calls", "eprofits_inputs", "eprofits_ledger"])
def test_the_empty_tables_of_a_killed_plan_stop_no_retry(
    planned, empty_mysql, monkeypatch, last_table
):
    create = MySQLTransaction._create

    def create_and_die(transaction, name, dtypes):
        create(transaction, name, dtypes)
        transaction._new_tables.clear()  # as a killed process drops none
        if name.table == last_table:
            raise KeyboardInterrupt

    places = {"ledger": empty_mysql, "out": f"{empty_mysql}#calls"}
    with monkeypatch.context() as patch:
        patch.setattr(MySQLTransaction, "_create", create_and_die)
        with pytest.raises(KeyboardInterrupt):
            planned(**places)
    assert run_sql(empty_mysql, "SELECT * FROM calls") == []
    assert planned(**places).to_dict()["campaign"] == 1
    assert statuses(empty_mysql) == ["over"]


def test_types_are_read_whatever_the_server_s_zone(empty_mysql):
    run_sql(
        empty_mysql,
        "CREATE TABLE t (id varchar(9), seen timestamp NULL, local datetime, ends date, "
        "fee decimal(9, 2), auto boolean, opted bit(1))",
        "INSERT INTO t VALUES ('007', '2024-07-01 03:30', '2024-07-01 03:30', '2024-02-29', 0.07, "
        "true, 1), ('7', NULL, NULL, NULL, NULL, false, 0)",
    )
    seen = datetime.datetime(2024, 6, 30, 15, 30)  # the server is twelve hours ahead
    local = datetime.datetime(2024, 7, 1, 3, 30)
    for options in ({}, {"query": "SELECT * FROM t"}):
        assert Source(empty_mysql, **options).read().frame.rows() == [
            ("007", seen, local, datetime.date(2024, 2, 29), 0.07, 1, 1),
            ("7", None, None, None, None, 0, 0),
        ]


def test_nothing_is_cut_to_fit_or_written_without_a_transaction(empty_mysql):
    run_sql(
        empty_mysql,
        "CREATE TABLE short (id varchar(2)) ENGINE = InnoDB",
        "CREATE TABLE plain (id text) ENGINE = MyISAM",
    )
    for table, code in (("short", "database-error"), ("plain", "table-without-transactions")):
        with refused(code), Database.from_address(empty_mysql).writing() as transaction:
            transaction.replace(table, pl.DataFrame({"id": ["007"]}))


def test_a_function_in_a_query_changes_nothing(empty_mysql):
    run_sql(
        empty_mysql,
        "CREATE TABLE t (n int) ENGINE = InnoDB",
        "CREATE FUNCTION f() RETURNS int DETERMINISTIC BEGIN DELETE FROM t; RETURN 1; END",
    )
    with refused("query-not-read-only"):
        Source(empty_mysql, query="SELECT f()").read()


def test_a_caller_s_engine_keeps_neither_our_settings_nor_our_lock(empty_mysql):
    engine = engine_for(empty_mysql, pool_size=1, max_overflow=0, isolation_level="AUTOCOMMIT")
    with Database.from_address(engine).writing() as transaction:
        transaction.append("t", pl.DataFrame({"n": [1]}))
    with engine.connect() as connection, Database.from_address(empty_mysql).lock(seconds=5):
        assert connection.exec_driver_sql("SELECT @@time_zone").scalar() == "+12:00"
    engine.dispose()


def test_a_wrong_password_is_explained(empty_mysql):
    with refused("database-login") as caught:
        Source(empty_mysql.replace(":pw", ":hunter")).read()
    assert "hunter" not in str(caught.value)
