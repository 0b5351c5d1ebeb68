"""Transactions, locks and failures, in each kind of database."""

import datetime as dt
import socket
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath, PureWindowsPath

import duckdb
import polars as pl
import pytest
import sqlalchemy as sa
from polars.testing import assert_frame_equal

from eprofits import InputError
from eprofits.io._paths import inputs, without_password
from eprofits.io._source import Source
from eprofits.io.database._database import Database, is_database
from eprofits.io.database._sql_source import as_sql_source
from eprofits.io.database._sqlite import file_uri
from eprofits.io.database._transaction import Transaction
from messages import refused

ODD = 'a "b"; DROP TABLE t; -- 100% :x ?'
ROWS = pl.DataFrame(
    {
        ODD: ["007", None, "", 'a,"b"\r\n\\.'],
        "whole": [2**62 + 1, None, -1, 0],
        "real": [0.1 + 0.2, None, 2.0, 1e-300],
        "truth": [True, None, False, True],
        "day": [dt.date(2024, 2, 29), None, dt.date(1, 1, 1), dt.date(9999, 12, 31)],
        "blob": [bytes(range(256)) * 4000, None, b"", b"\0"],
    }
)
ONE = pl.DataFrame({"n": [1]})


@pytest.fixture
def database(address):
    with Database.from_address(address).writing() as transaction:
        transaction.append("t", ONE)
    return Database.from_address(address)


def held(database):
    with database.reading() as transaction:
        return {name: transaction.read(name).rows() for name in transaction.tables()}


def test_values_and_types_come_back_exactly(database, address):
    frames = {ODD: ROWS, "empty": ROWS.clear(), "nulls": ROWS.clear(2), "lone": ROWS.select(ODD)}
    with database.writing() as transaction:
        for name, frame in frames.items():
            transaction.append(name, frame)
    if address.startswith("mysql"):  # whose BOOLEAN is only a name for a small integer
        frames = {name: frame.cast({pl.Boolean: pl.Int64}) for name, frame in frames.items()}
    with database.reading() as transaction:
        for name, frame in frames.items():
            assert_frame_equal(transaction.read(name), frame)
            assert_frame_equal(pl.concat(transaction.table_batches(name, 3)), frame)
        where = {ODD: ["007", ""], "whole": [*range(-1, 2500), -1], "day": ROWS["day"].to_list()}
        assert transaction.read(ODD, where)["real"].to_list() == [2.0]
        assert_frame_equal(transaction.read(ODD, where={"whole": []}), frames["empty"])
        with refused("table-lacks-column", match="'m'"):
            transaction.read("t", where={"m": [1]})
        with refused("no-table", match="'u'.*'empty', 'lone', 'nulls', 't'"):
            transaction.read("u")


def test_a_failure_takes_back_everything_since_the_outermost_start(database, address):
    def work():
        with database.writing() as outer:
            outer.replace("t", ONE + 1)
            with Database.from_address(address).writing() as inner:
                inner.append("u", ONE)
            assert held(database) == {"t": [(2,)], "u": [(1,)]}
            raise KeyError("ours")

    with pytest.raises(KeyError, match="ours"):
        work()
    assert held(database) == {"t": [(1,)]}


def test_a_name_may_have_a_schema(database, address):
    schema = "public" if "://" in address else "main"
    if address.startswith("mysql"):
        schema = address.rpartition("/")[2]
    with database.writing() as transaction:
        transaction.append(f"{schema}.t", ONE)
        transaction.append("no.schema", ONE)
    assert held(database) == {"no.schema": [(1,)], "t": [(1,), (1,)]}


def test_writers_take_turns_across_transactions(database, tmp_path):
    def count(_):
        with database.lock():
            last = max(held(database)["t"])[0]
            with database.writing() as transaction:
                transaction.append("t", ONE + last)
        return held(database)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(count, range(6)))
    assert sorted(held(database)["t"]) == [(n,) for n in range(1, 8)]
    assert len(list(tmp_path.iterdir())) == bool(database.path)


def test_a_killed_writer_leaves_neither_rows_nor_its_lock(database, address):
    script = (
        "import sys, polars as pl; from eprofits.io.database._database import Database\n"
        "with Database.from_address(sys.argv[1]).writing() as transaction:\n"
        "    transaction.replace('t', pl.DataFrame({'n': range(2, 100_000)}))\n"
        "    transaction.append('u', pl.DataFrame({'blob': [bytes(500_000)] * 10}))\n"
        "    print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, address], **pipes) as writer:
        assert writer.stdout.readline()
        with refused("database-busy"), database.lock(seconds=0.05):
            pass
        writer.kill()
    left_empty = {"u": []} if address.startswith("mysql") else {}
    assert held(database) == {"t": [(1,)], **left_empty}
    with database.writing() as transaction:
        transaction.replace("t", ONE)


WRITES = [
    "DELETE FROM t",
    "SELECT 1; DELETE FROM t",
    "SELECT 1; COMMIT; DROP TABLE t",
    "COMMIT; DROP TABLE t",
    "WITH gone AS (DELETE FROM t RETURNING n) SELECT * FROM gone",
    "WITH one AS (SELECT 1) DELETE FROM t",
    "SELECT * INTO u FROM t",
    "SELECT 1) TO STDOUT; COMMIT; DROP TABLE t; COPY (SELECT 1",
    "/* SELECT */ PRAGMA user_version = 3",
    "ATTACH 'other.db' AS other",
    "COPY t TO 'other.csv'",
    "VACUUM INTO 'other.db'",
]


@pytest.mark.parametrize("around", ["reading", "writing"])
def test_a_query_changes_nothing(database, around, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with getattr(database, around)():
        for query in WRITES:
            with pytest.raises(InputError) as caught:
                Source(database, query=query).read()
            assert (
                caught.value.code == "query-not-read-only"
                or "syntax error" in str(caught.value).lower()
            )
    assert held(database) == {"t": [(1,)]}
    assert not list(tmp_path.glob("other*"))


def test_a_function_in_a_query_changes_nothing(empty_postgres):
    import psycopg

    with psycopg.connect(empty_postgres) as connection:
        connection.execute("CREATE TABLE t AS SELECT 1 AS n")
        connection.execute(
            "CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'DELETE FROM t; VALUES (1)'"
        )
    with Database.from_address(empty_postgres).writing(), refused("query-not-read-only"):
        Source(empty_postgres, query="SELECT f()").read()


def test_a_query_stays_as_written(database, address):
    text = "a%s :n %% ?" if address.startswith("mysql") else "a%s :n; %% ?"
    query = f"-- first\nSELECT '{text}' AS text, n % 2 AS odd FROM t -- last\n;"
    assert Source(database, query=query).read().frame.rows() == [(text, 1)]
    with refused("query-repeats-column", match="'n'"):
        Source(database, query="SELECT n, n FROM t").read()


def test_an_untested_database_is_only_read(empty_postgres, monkeypatch):
    with Database.from_address(empty_postgres).writing() as transaction:
        transaction.append(ODD, ROWS)
    engine = sa.create_engine(empty_postgres.replace(":", "+psycopg:", 1), poolclass=sa.NullPool)
    monkeypatch.setattr(sa.URL, "get_backend_name", lambda _: "another")
    other = Database.from_address(engine)
    with other.reading() as transaction:
        assert type(transaction) is Transaction
        assert_frame_equal(pl.concat(transaction.table_batches(ODD, None)), ROWS)
        assert next(transaction.query_batches("SELECT '5% :n' AS a", None)).item() == "5% :n"
        with refused("query-not-read-only", match="';'"):
            next(transaction.query_batches("SELECT 1; COMMIT", None))
    for start in (other.writing, other.lock):
        with refused("untested-database"), start():
            pass


@pytest.mark.parametrize("name", ["connection_type", "password_age", "permission", "corrupt"])
def test_a_name_in_an_error_is_not_taken_for_its_cause(database, name):
    with refused("database-error", match=name):
        Source(database, query=f"SELECT {name} FROM t").read()


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PureWindowsPath(r"\\server\share\my crm.db"), "file:////server/share/my%20crm.db"),
        (PureWindowsPath(r"C:\data\crm#1.db"), "file:///C:/data/crm%231.db"),
        (PurePosixPath("/data/é?100%.db"), "file:///data/%C3%A9%3F100%25.db"),
    ],
)
def test_the_uri_of_a_sqlite_file_has_no_host(path, uri):
    assert file_uri(path) == uri


def test_a_duckdb_file_that_the_caller_has_open_is_shared_and_stays_locked(tmp_path):
    file = tmp_path / "crm.duckdb"
    with duckdb.connect(file) as callers:
        callers.execute("CREATE TABLE t AS SELECT 1 AS n; CREATE SEQUENCE s")
        with Database.from_address(file).writing() as transaction:
            transaction.append("t", ONE + 1)
        assert Source(file).read().frame.rows() == callers.sql("FROM t").fetchall() == [(1,), (2,)]
        with refused("query-not-read-only"):
            Source(file, query="SELECT nextval('s')").read()
        script = "import duckdb, sys; duckdb.connect(sys.argv[1])"
        rival = subprocess.run([sys.executable, "-c", script, file], capture_output=True)
        assert b"IOException" in rival.stderr
    with duckdb.connect(file, read_only=True):
        assert len(Source(file).read().frame) == 2
        with refused("database-open-here"), Database.from_address(file).writing():
            pass


def test_files_are_known_by_content_and_never_made_by_reading(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("text.db").write_text("customer,DUCKS,churned\n")
    assert is_database("new.duckdb")
    assert not any(map(is_database, ["text.db", "new.ledger", ".", "s3://bucket/a.csv", ONE]))
    with refused("not-a-database"):
        Database.from_address("text.db")
    ledger = Database.from_address("new.ledger")
    with refused("no-database", match="'new.ledger'"):
        held(ledger)
    with refused("no-table"), ledger.writing() as transaction:
        transaction.read("t")
    assert list(Path().iterdir()) == [Path("text.db")]
    with ledger.writing() as transaction:
        transaction.append("t", ONE)
    url = "sqlite:///new.ledger"
    for spelling in ("new.ledger", url, sa.make_url(url), sa.create_engine(url), ledger):
        assert is_database(spelling)
        assert Database.from_address(spelling) == ledger
        assert inputs([spelling]) == (ledger.path,)


def test_a_full_disk_is_explained(tmp_path):
    def fill():
        with Database.from_address(tmp_path / "crm.db").writing() as transaction:
            transaction.connection.exec_driver_sql("PRAGMA max_page_count = 5")
            transaction.append("t", ROWS)

    with refused("database-full"):
        fill()


def test_a_missing_driver_names_its_extra(monkeypatch, tmp_path, closed_port):
    monkeypatch.delitem(sys.modules, "eprofits.io.database._duckdb", raising=False)
    monkeypatch.delattr("eprofits.io.database._duckdb", raising=False)
    for module in ("psycopg", "pymysql", "duckdb"):
        monkeypatch.setitem(sys.modules, module, None)
    places = {"postgresql": f"postgresql://127.0.0.1:{closed_port}/crm", "duckdb": "a.duckdb"}
    places["mysql"] = f"mysql://127.0.0.1:{closed_port}/crm"
    monkeypatch.chdir(tmp_path)
    for extra, given in places.items():
        with (
            refused("missing-driver", match=rf"eprofits\[{extra}\]"),
            Database.from_address(given).writing(),
        ):
            pass


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://ann:hunter@{}/crm",
        "postgresql://ann:hunter%40tiger@{}/crm#logins",
        "postgresql://ann:hunter/ #?tiger@{}/crm",
        "postgresql://ann:hunter@tiger@{}/crm",
        "postgresql://ann:hunter@{}tiger/crm",
        "postgresql://ann@{}/crm?password=hunter#tiger",
        "postgresql://{}/crm?password=hunter@tiger",
        "postgresql://{}/crm?password=hunter&tiger",
        "postgresql://{}/crm?password=hunter&tiger=1",
        "postgresql:/ann:hunter@{}/crm",
        "jdbc:postgresql://{}/crm?password=hunter",
        "nosuch://ann:hunter@{}/crm",
        "ann:hunter@{}/crm",
        "postgresql//ann:hunter@{}/crm",
        "Server={};Pwd=hunter;tiger",
    ],
)
def test_no_failure_shows_a_password(form, closed_port):
    url = form.format(f"127.0.0.1:{closed_port}")
    with pytest.raises(InputError) as caught:
        Source(url).read()
    assert caught.value.__context__ is caught.value.__cause__ is None
    shown = "".join(traceback.format_exception(caught.value))
    for text in (shown, without_password(url), without_password(f"--events={url}")):
        assert "hunter" not in text
        assert "tiger" not in text or form.endswith("tiger/crm")  # there it is the port


@pytest.mark.parametrize(
    "path", [r"C:\ann@home\a.csv", "lists/06:00/ann@home.csv", "key=1/a.parquet", "ann@a.invalid"]
)
def test_a_path_is_not_taken_for_a_password(path):
    assert without_password(path) == path


@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
def test_a_refused_connection_is_explained(closed_port, scheme):
    with refused("database-unreachable"):
        Source(f"{scheme}://127.0.0.1:{closed_port}/crm").read()


@pytest.mark.parametrize(
    ("given", "saved"),
    [
        ("sslkey=k.pem&sslmode=verify-full", "sslkey=k.pem&sslmode=verify-full"),
        ("password=hunter&sslmode=require", "sslmode=require"),
        ("passfile=p&sslrootcert=ca.pem", "passfile=p&sslrootcert=ca.pem"),
        ("ssl_ca=ca.pem&ssl_key=k.pem", "ssl_ca=ca.pem&ssl_key=k.pem"),
        ("sslpassword=hunter&sslmode=require", None),
    ],
)
def test_an_address_keeps_all_that_secures_its_connection(closed_port, given, saved):
    place = f"127.0.0.1:{closed_port}/crm"
    source = as_sql_source(f"postgresql://ann:hunter@{place}?{given}#logins")
    assert source.table == "logins"
    assert source.database.address == (saved and f"postgresql://ann@{place}?{saved}")


@pytest.mark.parametrize("variable", ["PGPASSWORD", "EPROFITS_DATABASE_PASSWORD"])
def test_the_password_may_come_from_the_environment(postgres, variable, monkeypatch):
    password = sa.make_url(postgres).password
    bare = postgres.replace(f":{password}", "")
    monkeypatch.setenv(variable, "wrong")
    with refused("database-login"):
        Source(bare, query="SELECT 1 AS n").read()
    monkeypatch.setenv(variable, password)
    assert Source(bare, query="SELECT 1 AS n").read().frame.item() == 1
    assert Database.from_address(bare) == Database.from_address(postgres)
    assert (
        password
        not in f"{Database.from_address(postgres)!r} {Database.from_address(postgres).address}"
    )
