"""Updates that are killed, that fail, or that run at once. A kill is real: the process dies."""

import errno
import os
import time
import warnings
from pathlib import Path

import pytest
from projects import (
    AUGUST,
    JULY,
    contents,
    edit,
    listed,
    recorded,
    refresh,
    update_on,
)

import eprofits
from eprofits.io import _atomic_write
from eprofits.io.database._database import Database
from eprofits.ledger._ledger import Ledger
from messages import refused
from processes import KILLED, start

AUGUSTS_LIST = Path("retention/campaigns/2025-08/contacts.csv")
LATER = "2025-08-20"


def update_until_killed(file_name, is_moved):
    """Die as this file is put in place."""
    real = Path.replace

    def deadly(path, target):
        is_fatal = Path(target).name == file_name and Path(target).parent.name != "old"
        if is_fatal and is_moved:
            real(path, target)
        if is_fatal:
            os._exit(KILLED)
        return real(path, target)

    Path.replace = deadly
    warnings.simplefilter("ignore")
    eprofits.update("retention", as_of=AUGUST)


def kill(file_name, is_moved=False):
    refresh(AUGUST)
    process = start(update_until_killed, file_name, is_moved)
    process.join()
    assert process.exitcode == KILLED


def contacts_in_ledger():
    ledger = Ledger.read(Database.from_address("retention/campaigns.db"))
    assert not ledger.pending
    return set(ledger.assignments(ledger.campaigns[-1:]).filter(control=False)["customer"])


@pytest.mark.parametrize(
    ("file_name", "is_moved", "day_of_campaign"),
    [
        ("contacts.csv", False, LATER),
        pytest.param("contacts.csv", True, AUGUST, marks=pytest.mark.slow),
        pytest.param("contacts.html", False, LATER, marks=pytest.mark.slow),
        pytest.param("used-ledgers.json", False, AUGUST, marks=pytest.mark.slow),
        pytest.param("plan.json", False, AUGUST, marks=pytest.mark.slow),
    ],
)
def test_after_a_kill_the_month_has_one_list(july, file_name, is_moved, day_of_campaign):
    """By the next update the export has changed, so the same plan cannot be made again."""
    kill(file_name, is_moved)
    seen = listed(AUGUSTS_LIST) if AUGUSTS_LIST.exists() else None
    updated = update_on(LATER)
    assert updated.new_list
    assert recorded() == [JULY, day_of_campaign]
    assert listed(updated.list) == contacts_in_ledger()
    assert seen in (None, listed(updated.list))
    assert not list(Path().rglob("_eprofits-writing/*/contacts*"))  # which would hold customers


@pytest.mark.slow
def test_a_dry_run_after_a_kill_changes_nothing_and_costs_no_list(july):
    kill("contacts.csv")
    before = contents("retention/campaigns")
    eprofits.update("retention", as_of=AUGUST, dry_run=True)
    assert contents("retention/campaigns") == before
    assert listed(update_on(AUGUST).list) == contacts_in_ledger()


@pytest.mark.slow
def test_a_list_that_was_taken_away_after_a_kill_still_counts(july):
    kill("contacts.csv", is_moved=True)
    taken = AUGUSTS_LIST.rename("imported.csv")
    assert update_on(LATER).list is None
    assert listed(taken) == contacts_in_ledger()


@pytest.mark.slow
def test_a_killed_retraining_leaves_the_old_run(july):
    before = contents("retention/runs/1")
    edit("margin = 0.5", "margin = 0.4")
    kill("results.json")
    assert contents("retention/runs/1") == before
    edit("margin = 0.4", "margin = 0.5")
    updated = update_on(AUGUST)
    assert (updated.new_list, updated.to_dict()["retrained"]) == (True, None)


@pytest.mark.slow
def test_a_full_disk_loses_no_campaign_and_adds_none(july, monkeypatch):
    real = _atomic_write._move_all

    def update_without_room_for(file_name):
        def move(moves):
            if any(move.target.name == file_name for move in moves):
                raise OSError(errno.ENOSPC, "No space left on device")
            real(moves)

        with monkeypatch.context() as patch, refused("write-failed"):
            patch.setattr(_atomic_write, "_move_all", move)
            update_on(AUGUST)

    update_without_room_for("contacts.csv")
    assert (recorded(), AUGUSTS_LIST.exists()) == ([JULY], False)
    update_without_room_for("plan.json")
    updated = update_on(AUGUST)
    assert updated.new_list  # as no update has given it yet
    assert recorded() == [JULY, AUGUST]


def update_slowly(name):
    """Wait, once a campaign is found due, for longer than the other update needs to catch up."""
    new_campaign = Ledger.new_campaign

    def slow(*arguments, **keywords):
        time.sleep(1)
        return new_campaign(*arguments, **keywords)

    Ledger.new_campaign = slow
    warnings.simplefilter("ignore")
    updated = eprofits.update("retention", as_of=AUGUST)
    Path(name).write_text(f"{updated.list.parent.name} {updated.new_list}")


def test_two_updates_at_once_plan_one_campaign(july):
    refresh(AUGUST)
    processes = [start(update_slowly, name) for name in ("one", "other")]
    for process in processes:
        process.join()
        assert process.exitcode == 0
    assert {Path(name).read_text() for name in ("one", "other")} == {
        "2025-08 True",
        "2025-08 False",
    }
    assert recorded() == [JULY, AUGUST]
