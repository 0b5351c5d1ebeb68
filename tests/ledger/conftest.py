import datetime

import pytest
from ledgers import DAY, HOW

import eprofits


@pytest.fixture(scope="session")
def folder(scored, tmp_path_factory):
    """A run, and today's customers."""
    folder = tmp_path_factory.mktemp("ledger")
    eprofits.evaluate(scored, score="good", window=3, out=folder / "run")
    active = scored.drop("churned", "cancel_reason")
    active.with_columns(phone="+44" + active["customer_id"]).write_parquet(folder / "today.parquet")
    return folder


@pytest.fixture
def planned(folder, tmp_path, monkeypatch):
    """Plan in an empty folder, so many days after the first day."""
    monkeypatch.chdir(tmp_path)

    def planned(days=0, **given):
        how = HOW | {"as_of": DAY + datetime.timedelta(days)} | given
        return eprofits.plan(folder / "run", folder / "today.parquet", **how)

    return planned
