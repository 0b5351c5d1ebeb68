import gc
import os
import uuid

import numpy as np
import polars as pl
import pytest
from hypothesis import settings

from engines import ENGINES, lazy_frames
from eprofits import Economics, compare, simulate_customers
from eprofits.api import _learn
from eprofits.cli import main
from remembered import remember_repeated_work
from servers import mysql_program, mysql_server, postgres_programs, postgres_server, run_sql

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _less_garbage_collection():
    # The modules and the collected tests last to the end, so the collector need not walk them.
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000)  # as the command does


@pytest.fixture(scope="session", autouse=True)
def _without_repeated_work():
    with pytest.MonkeyPatch.context() as patch:
        remember_repeated_work(patch)
        yield


@pytest.fixture(scope="session")
def customers():
    return simulate_customers(1500, seed=1)


@pytest.fixture(scope="session")
def scored(customers):
    """The customers with a good, a noisy and a useless churn probability, all calibrated."""
    rng = np.random.default_rng(0)
    y = (customers["churned"] == "Yes").to_numpy()
    prior = np.log(y.mean() / (1 - y.mean()))

    def probability(gap):
        signal = rng.normal(gap * y, 1)
        return 1 / (1 + np.exp(-(prior + gap * signal - gap**2 / 2)))

    columns = {"good": probability(2), "noisy": probability(0.7), "useless": probability(0.01)}
    return customers.with_columns(pl.Series(name, values) for name, values in columns.items())


@pytest.fixture(scope="session")
def study(customers):
    # A plan takes this rate. Without one, the default offer would pay for nobody.
    economics = Economics(accept_rate=1)
    return compare(customers, economics=economics, models="logit,lgbm", folds=3, jobs=1)


@pytest.fixture(scope="module", params=ENGINES)
def engine(request, tmp_path_factory):
    """Turns a Polars frame into a lazy one of each engine."""
    with lazy_frames(request.param, tmp_path_factory) as lazy:
        yield lazy


@pytest.fixture(scope="session")
def postgres():
    """The URL, with its password, of a database on a server that lasts as long as the tests."""
    if not postgres_programs():
        if os.environ.get("CI"):
            pytest.fail("PostgreSQL is not installed, and CI must not skip the tests on it")
        pytest.skip("PostgreSQL is not installed")
    with postgres_server() as url:
        yield url


@pytest.fixture
def empty_postgres(postgres):
    """The URL of a database on that server which no other test uses."""
    import psycopg

    name = f"crm_{uuid.uuid4().hex}"
    with psycopg.connect(postgres, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres.rpartition('/')[0]}/{name}"


@pytest.fixture(scope="session")
def mysql():
    """The URL, with its password, of a MariaDB or MySQL server that lasts as long as the tests."""
    if not mysql_program():
        if os.environ.get("CI"):
            pytest.fail("MariaDB is not installed, and CI must not skip the tests on it")
        pytest.skip("Neither MariaDB nor MySQL is installed")
    with mysql_server() as url:
        yield url


@pytest.fixture
def empty_mysql(mysql):
    """The URL of a database on that server which no other test uses."""
    name = f"crm_{uuid.uuid4().hex}"
    run_sql(mysql, f"CREATE DATABASE {name}")
    return f"{mysql}/{name}"


@pytest.fixture(
    params=["sqlite", "duckdb", "postgres", pytest.param("mysql", marks=pytest.mark.mysql)]
)
def address(request, tmp_path):
    """That of an empty database of each kind."""
    if request.param in ("postgres", "mysql"):
        return request.getfixturevalue(f"empty_{request.param}")
    return str(tmp_path / f"crm.{request.param}")


@pytest.fixture
def two_folds(monkeypatch):
    """Halve the time of a learn that the manual or a command runs, which takes no ``folds``."""
    monkeypatch.setattr(_learn, "FOLDS", 2)


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run the command in an empty folder; give its exit status, output and error output."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(each) for each in arguments])
        return (stop.value.code, *capsys.readouterr())

    return run
