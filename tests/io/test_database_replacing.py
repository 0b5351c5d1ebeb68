"""A table's rows are replaced all at once, and the table itself stays."""

import polars as pl
import pytest

from eprofits.io.database._database import Database
from messages import refused
from servers import run_sql

ROWS = pl.DataFrame({"id": ["007", "a"], "gain": [9.5, 2.0]})
OLD = [("a", 1.0)]


@pytest.fixture
def create(address):
    def create(table, columns):
        engine = "ENGINE = InnoDB" if address.startswith("mysql") else ""
        run_sql(
            address,
            f"CREATE TABLE {table} ({columns}) {engine}",
            f"INSERT INTO {table} (id, gain) VALUES ('a', 1)",
        )

    create(
        "list", "id varchar(9) PRIMARY KEY, gain double precision, note varchar(9) DEFAULT 'new'"
    )
    return create


def replace(address, **tables):
    with Database.from_address(address).writing() as transaction:
        for name, rows in tables.items():
            transaction.has_rows("list")  # which must not keep MySQL from altering it
            transaction.replace(name, rows)


def test_views_keys_and_defaults_stay_and_new_columns_are_added(address, create):
    run_sql(address, "CREATE VIEW calls AS SELECT id, gain, note FROM list")
    replace(address, held=ROWS, list=ROWS.with_columns(pl.lit("é").alias("10% off")))
    calls = run_sql(address, "SELECT * FROM calls ORDER BY id")
    assert calls == [("007", 9.5, "new"), ("a", 2.0, "new")]
    assert [row[-1] for row in run_sql(address, "SELECT * FROM list")] == ["é", "é"]
    with refused("database-error"):
        replace(address, list=pl.concat([ROWS, ROWS]))  # against the key


def test_a_failure_in_the_second_table_leaves_both_as_they_were(address, create):
    create("held", "id varchar(9), gain double precision CHECK (gain < 5)")
    with refused("database-error"):
        replace(address, list=ROWS, new=ROWS, held=ROWS.with_columns(added=1))
    for table in ("list", "held"):
        assert run_sql(address, f"SELECT id, gain FROM {table}") == OLD
    with Database.from_address(address).reading() as transaction:
        assert transaction.tables() == ["held", "list"]


def test_what_would_not_hold_the_rows_is_refused(address, create):
    create("rounding", "id varchar(9), gain integer")
    run_sql(address, "CREATE VIEW calls AS SELECT * FROM list")
    with refused("output-is-view"):
        replace(address, calls=ROWS)
    with refused("table-lacks-column", match="'account'"):
        replace(address, list=ROWS.rename({"id": "account"}))
    with refused("column-of-other-type", match="9.5"):
        replace(address, rounding=ROWS)
    with refused("column-of-other-type", match="'007'"):
        replace(address, list=ROWS.with_columns(gain="id"))
    assert run_sql(address, "SELECT id, gain FROM list") == OLD


def test_grants_stay(empty_postgres):
    run_sql(empty_postgres, "CREATE TABLE list (id text)", "GRANT SELECT ON list TO pg_monitor")
    with Database.from_address(empty_postgres).writing() as transaction:
        transaction.replace("list", ROWS)
    question = "SELECT has_table_privilege('pg_monitor', 'list', 'SELECT')"
    assert run_sql(empty_postgres, question) == [(True,)]
