import datetime
import shutil

import pytest
from ledgers import DAY, HOW

import eprofits


@pytest.fixture(scope="session")
def folder(scored, tmp_path_factory):
    """A run, and today's customers."""
    folder = tmp_path_factory.mktemp("ledger")
    economics = eprofits.Economics(accept_rate=1)
    eprofits.evaluate(scored, score="good", window=3, economics=economics, out=folder / "run")
    active = scored.drop("churned", "cancel_reason")
    active.with_columns(phone="+44" + active["customer_id"]).write_parquet(folder / "today.parquet")
    return folder


@pytest.fixture
def run(folder, tmp_path_factory):
    """A copy of the run, as it will remember the ledgers that a test uses."""
    return shutil.copytree(folder / "run", tmp_path_factory.mktemp("copy") / "run")


@pytest.fixture
def planned(folder, run, tmp_path, monkeypatch):
    """Plan in an empty folder, so many days after the first day."""
    monkeypatch.chdir(tmp_path)

    def planned(days=0, customers=folder / "today.parquet", **given):
        how = HOW | {"as_of": DAY + datetime.timedelta(days)} | given
        return eprofits.plan(run, customers, **how)

    return planned
