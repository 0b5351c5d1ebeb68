"""Ledgers of older formats open whole. A reader leaves them as they are, and a writer upgrades."""

import gzip
import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from ledgers import edit, statuses, table

from eprofits import audit, campaigns
from eprofits.io.database._database import Database
from eprofits.ledger import _format
from eprofits.ledger._format import Migration
from eprofits.ledger._ledger import Ledger
from messages import refused

STORED = Path(__file__).parents[1] / "stored"
# Those of the present version need no upgrade, and the tests of projects open them.
RELEASED = sorted([*STORED.glob("2/**/campaigns.db"), *STORED.glob("2/**/campaigns.duckdb.gz")])
VERSION_1 = STORED / "2" / "ledger" / "campaigns.db"  # audited, withdrawn and over


def stored_rows(database):
    with database.reading() as transaction:
        return {name: transaction.read(name) for name in transaction.tables()}


def versions(database):
    return sorted(stored_rows(database)["eprofits_ledger"]["format_version"])


def contents(ledger):
    return [
        (
            campaign,
            ledger.state(campaign),
            ledger.contacts(campaign).rows(),
            ledger.inputs(campaign).rows(),
            ledger.observed([campaign]).rows(),
        )
        for campaign in ledger.listed
    ]


@pytest.mark.parametrize("file", RELEASED, ids=lambda file: str(file.relative_to(STORED)))
def test_a_released_ledger_is_read_as_it_is_and_upgraded_by_adding_rows(file, tmp_path):
    content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    copy = tmp_path / "ledger"
    copy.write_bytes(content)
    database = Database.from_address(copy)
    before = stored_rows(database)
    ledger = Ledger.read(database)
    as_read = contents(ledger)
    assert len(as_read) == len(before["eprofits_campaigns"])
    assert not ledger.pending
    assert copy.read_bytes() == content

    for _ in range(2):
        with Ledger.locked(database):
            pass
    assert versions(database) == [1, 2]
    assert contents(Ledger.read(database)) == as_read
    after = stored_rows(database)
    assert after.keys() - before.keys() == {"eprofits_exports"}
    for name, rows in before.items():
        assert after[name].head(len(rows)).select(rows.columns).equals(rows)


@pytest.fixture(params=["sqlite", "postgresql"])
def old_ledger(request, tmp_path):
    copy = shutil.copy(VERSION_1, tmp_path)
    if request.param == "sqlite":
        return copy
    url = request.getfixturevalue("empty_postgres")
    with Database.from_address(url).writing() as transaction:
        for name, rows in stored_rows(Database.from_address(copy)).items():
            transaction.append(name, rows)
    return url


def test_an_old_ledger_goes_on(old_ledger, planned, scored):
    tried = planned(170, ledger=old_ledger, dry_run=True)
    assert statuses(old_ledger) == ["audited", "withdrawn", "over"]
    assert versions(Database.from_address(old_ledger)) == [1]
    chosen = planned(170, ledger=old_ledger)
    assert chosen.contacts.equals(tried.contacts)
    assert versions(Database.from_address(old_ledger)) == [1, 2]
    audit(scored, ledger=old_ledger, as_of="2025-10-31", campaign=4)
    assert statuses(old_ledger) == ["audited", "withdrawn", "over", "audited"]


@pytest.mark.parametrize("still_waits", [True, False])
def test_a_list_that_waited_is_settled_once(tmp_path, monkeypatch, still_waits):
    monkeypatch.chdir(tmp_path)
    shutil.copy(VERSION_1, tmp_path)
    waited = tmp_path / "waiting.csv"
    origin = json.dumps({"folder": None, "recipe": None, "waited": str(waited)})
    edit("UPDATE eprofits_campaigns SET origin = ? WHERE campaign = 3", origin)
    expected = ["audited", "withdrawn", "over"]
    if still_waits:
        waited.touch()
        expected.pop()
    assert statuses() == expected
    campaigns("campaigns.db", withdraw=2)  # a writer, though it has nothing new to add
    if still_waits:
        waited.unlink()
    else:
        waited.touch()
    assert statuses() == expected


def test_a_failed_upgrade_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(VERSION_1, tmp_path)
    edit(
        "CREATE TRIGGER refusal BEFORE INSERT ON eprofits_ledger "
        "BEGIN SELECT raise(ABORT, 'no more versions'); END"
    )
    events = table("eprofits_events")
    with refused("database-error", match="no more versions"):
        campaigns("campaigns.db", withdraw=3)
    assert table("eprofits_events").equals(events)


def test_a_later_version_may_add_a_column(planned, monkeypatch, address):
    planned(ledger=address)
    monkeypatch.setitem(_format.TABLES["events"], "note", pl.String)
    later = Migration(version=3, new_columns={"events": ["note"]})
    monkeypatch.setattr(_format, "MIGRATIONS", [*_format.MIGRATIONS, later])
    assert statuses(address) == ["over"]
    campaigns(address, withdraw=1)
    assert statuses(address) == ["withdrawn"]
    assert versions(Database.from_address(address)) == [2, 3]
    assert "note" in stored_rows(Database.from_address(address))["eprofits_events"].columns


@pytest.mark.parametrize(
    ("harm", "code"),
    [
        ("UPDATE eprofits_ledger SET format_version = 99", "newer-ledger"),
        ("DELETE FROM eprofits_assignments WHERE place = 3", "damaged-ledger"),
        ("UPDATE eprofits_campaigns SET settings = '{'", "damaged-ledger"),
        ("UPDATE eprofits_campaigns SET origin = '{'", "damaged-ledger"),
        ("ALTER TABLE eprofits_events DROP COLUMN missing", "damaged-ledger"),
    ],
)
def test_a_newer_or_damaged_ledger_is_refused(planned, harm, code):
    shutil.copy(VERSION_1, ".")
    edit(harm)
    with refused(code):
        planned(1, cooldown=30)
