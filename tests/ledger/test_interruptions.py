"""Plans that are killed, that fail, or that run at once. A kill is real: the process dies."""

import contextlib
import datetime
import errno
import shutil
import sqlite3
import time
import warnings
from pathlib import Path

import polars as pl
import pytest
from ledgers import HOW, ids, statuses, table

import eprofits
from eprofits import audit, campaigns
from eprofits.io import _atomic_write
from eprofits.io._source import Source
from eprofits.ledger._ledger import Ledger
from messages import codes, refused
from plans import read_assigned
from processes import KILLED, die_at, start

FILES = {"out": "contacts.csv"}
BESIDE_THE_LEDGER = {"out": "campaigns.db#contacts"}
IN_ANOTHER_DATABASE = {"out": "crm.db#contacts"}
# Where the list goes, and the call before which the process dies: its function and its count.
# The files arrive in the order report, control group, list. Then the run's note is replaced.
MOMENTS = {
    "before the commit": (FILES, "commit", 1),
    "after the commit": (FILES, "move", 1),
    "between the files": (FILES, "move", 3),
    "after the files": (FILES, "commit", 2),
    "after the delivery": (FILES, "clear", 1),
    "before the note": (FILES, "move", 5),
    "before the shared commit": (BESIDE_THE_LEDGER, "commit", 1),
    "before the table": (IN_ANOTHER_DATABASE, "commit", 2),
    "after the table": (IN_ANOTHER_DATABASE, "commit", 3),
}
UNRECORDED = ["before the commit", "before the shared commit"]
DELIVERED = ["after the delivery", "before the note"]
PENDING = [moment for moment in MOMENTS if moment not in UNRECORDED + DELIVERED]


def plan_until_killed(folder, moment):
    places, function, fatal_call = MOMENTS[moment]
    die_at(function, fatal_call)
    eprofits.plan("run", folder / "today.parquet", **HOW, **places)


@pytest.fixture(scope="module")
def after_kill(folder, tmp_path_factory):
    """For each moment, the folder that the killed plan left. It had one earlier campaign."""
    earlier = tmp_path_factory.mktemp("earlier")
    shutil.copytree(folder / "run", earlier / "run")
    with contextlib.chdir(earlier):
        eprofits.plan("run", folder / "today.parquet", **HOW | {"as_of": "2024-07-15"})
    folders = {moment: tmp_path_factory.mktemp("killed") for moment in [*MOMENTS, "never"]}
    for moment, place in folders.items():
        shutil.copytree(earlier, place, dirs_exist_ok=True)
        if moment in MOMENTS:
            with contextlib.chdir(place):
                process = start(plan_until_killed, folder, moment)
            process.join()
            assert process.exitcode == KILLED
    return folders


@pytest.fixture(scope="module")
def uninterrupted(folder, after_kill):
    with contextlib.chdir(after_kill["never"]):
        return eprofits.plan("run", folder / "today.parquet", **HOW, **FILES)


@pytest.fixture
def killed(after_kill, planned, tmp_path):
    """Go on from a moment, in a folder of another name, and give the places of the list."""

    def killed(moment):
        shutil.copytree(after_kill[moment], tmp_path, dirs_exist_ok=True)
        return MOMENTS[moment][0]

    return killed


@pytest.mark.parametrize("moment", MOMENTS)
def test_the_same_plan_finishes_the_job(killed, folder, uninterrupted, scored, moment):
    places = killed(moment)
    state = "pending" if moment in PENDING else "over"
    assert statuses() == (["over"] if moment in UNRECORDED else ["over", state])
    again = eprofits.plan("run", folder / "today.parquet", **HOW, **places)
    expected = uninterrupted.to_dict() | {"recorded": moment not in DELIVERED}
    if places is not FILES or moment in DELIVERED:
        expected["verdict"] = again.verdict  # which names the places, and says what was recorded
    assert again.to_dict() == expected
    assert statuses() == ["over", "over"]
    written = Source(places["out"]).read().frame["customer_id"]
    assert written.equals(uninterrupted.contacts["customer_id"])
    assert audit(places["out"], scored).to_dict()["control"] == len(uninterrupted.control_group)
    assert not list(Path().rglob("_eprofits-*"))
    assert '"campaign": 2' in Path("run/used-ledgers.json").read_text()


@pytest.mark.parametrize("out", ["list.csv", "list.xlsx", "campaigns.db#contacts"])
def test_a_plan_that_had_finished_may_be_run_again(planned, out):
    planned(out=out, carry="phone")
    assert not planned(out=out, carry="phone").to_dict()["recorded"]
    with refused("output-exists"):  # as it would lose that column
        planned(out=out)


def plan_without_ledger(folder, fatal_move=None):
    if fatal_move:
        die_at("move", fatal_move)
    eprofits.plan(folder / "run", folder / "today.parquet", **HOW | FILES | {"ledger": None})


def evaluate_scores(folder, fatal_move=None):
    if fatal_move:
        die_at("move", fatal_move)
    eprofits.evaluate(folder / "run" / "table.parquet", score="good", out="run")


@pytest.mark.parametrize("write", [plan_without_ledger, evaluate_scores])
def test_files_that_a_killed_command_put_in_place_need_no_force(planned, folder, write):
    process = start(write, folder, 3)
    process.join()
    assert process.exitcode == KILLED
    write(folder)
    assert not list(Path().rglob("_eprofits-*"))
    with refused("output-exists"):
        write(folder)


@pytest.mark.parametrize("moment", UNRECORDED)
def test_a_kill_before_the_commit_leaves_neither_campaign_nor_list(
    killed, planned, uninterrupted, moment
):
    killed(moment)
    later = planned(1, cooldown=30)
    assert ids(later, control=False) & ids(uninterrupted, control=False)
    assert not Path("contacts.csv").exists()
    assert "contacts" not in table("sqlite_master")["name"]


@pytest.mark.parametrize("moment", PENDING)
def test_a_pending_campaign_rests_its_customers(killed, planned, uninterrupted, moment):
    killed(moment)
    shutil.rmtree("_eprofits-writing", ignore_errors=True)
    later = planned(30, out="later.csv", cooldown=0)
    assert len(later)
    assert not ids(later) & ids(uninterrupted)
    assert "pending-campaign" in codes(later)
    assert statuses() == ["over", "pending", "over"]


def test_a_pending_campaign_is_audited_only_by_its_number(killed, scored):
    killed("after the files")
    audit(scored, ledger="campaigns.db", as_of="2024-10-15")  # when the first campaign ended
    pooled = audit(scored, ledger="campaigns.db", as_of="2025-04-30")
    assert [campaign["campaign"] for campaign in pooled.to_dict()["campaigns"]] == [1]
    assert pooled.to_dict()["waiting"] == []
    assert "pending-campaign" in codes(pooled)
    assert "pending-campaign" in codes(campaigns("campaigns.db"))
    named = audit(scored, ledger="campaigns.db", as_of="2025-04-30", campaign=2)
    assert "pending-campaign" not in codes(named)
    assert statuses() == ["audited", "audited"]


def test_withdrawing_a_pending_campaign_frees_its_customers(killed, planned, uninterrupted):
    killed("after the commit")
    assert not codes(campaigns("campaigns.db", withdraw=2))
    assert ids(planned(1, cooldown=30)) == ids(uninterrupted)
    assert statuses() == ["over", "withdrawn", "over"]


def test_a_retry_that_would_give_another_list_is_refused(killed, planned, uninterrupted):
    places = killed("after the commit")
    opted_out = uninterrupted.contacts.select("customer_id").head(3)
    for changes in ({"days": 1}, {"do_not_contact": opted_out}):
        with refused("unfinished-campaign", match="Campaign 2, as of 2025-01-31"):
            planned(**places, **changes)
    assert "pending-campaign" in codes(planned(dry_run=True))
    assert statuses() == ["over", "pending"]


def test_a_plan_without_a_day_is_finished_on_the_next_day(planned, monkeypatch):
    def interrupt(moves):
        raise KeyboardInterrupt

    yesterday = datetime.date.today() - datetime.timedelta(1)
    with monkeypatch.context() as patch:
        patch.setattr(_atomic_write, "_move_all", interrupt)
        with pytest.raises(KeyboardInterrupt):
            planned(as_of=yesterday, out="contacts.csv")
    again = planned(as_of=None, out="contacts.csv")
    assert set(again.contacts["date"]) == {yesterday}
    assert statuses() == ["running"]


def test_only_the_same_plan_replaces_only_what_the_killed_one_wrote(killed, planned):
    places = killed("after the files")
    with refused("output-exists"):
        planned(30, **places)
    Path("mine.html").write_text("mine")
    with refused("output-exists"):
        planned(out="mine.csv")
    Path("contacts.csv").write_text("customer_id\nmine\n")
    with refused("output-exists"):
        planned(**places)
    assert statuses() == ["over", "pending"]


def no_space(moves):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_failed_retry_leaves_the_campaign_pending(killed, planned, monkeypatch):
    places = killed("after the files")
    monkeypatch.setattr(_atomic_write, "_move_all", no_space)
    with refused("write-failed"):
        planned(**places)
    assert statuses() == ["over", "pending"]


def test_a_list_that_cannot_be_marked_delivered_stays_pending(planned, monkeypatch):
    def full(*_):
        raise eprofits.InputError("Full.", code="database-full")

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "append_event", full)
        with refused("database-full", match="campaign 1 is still pending"):
            planned(out="contacts.csv")
    assert statuses() == ["pending"]
    assert planned(out="contacts.csv").to_dict()["campaign"] == 1
    assert statuses() == ["over"]


@pytest.mark.parametrize("code", ["database-full", "write-failed"])
def test_a_full_disk_leaves_neither_campaign_nor_list(planned, monkeypatch, code):
    planned()

    def cramped(*arguments, connect=sqlite3.connect, **keywords):
        connection = connect(*arguments, **keywords)
        connection.execute("PRAGMA max_page_count = 1")  # no page beyond those it has
        return connection

    with monkeypatch.context() as patch:
        if code == "database-full":
            patch.setattr(sqlite3, "connect", cramped)
        else:
            patch.setattr(_atomic_write, "_move_all", no_space)
        with refused(code):
            planned(100, out="contacts.csv")
    assert [path.name for path in Path().iterdir()] == ["campaigns.db"]
    assert statuses() == ["over"]


def plan_slowly(folder, run, seed):
    """Wait, once the ledger is read, for longer than the other plan needs to catch up."""
    new_campaign = Ledger.new_campaign

    def slow(*arguments, **keywords):
        time.sleep(1)
        return new_campaign(*arguments, **keywords)

    Ledger.new_campaign = slow
    warnings.simplefilter("ignore")
    how = HOW | {"seed": seed, "additional": True}
    eprofits.plan(run, folder / "today.parquet", **how, out=f"{seed}.csv")


def test_two_plans_at_once_share_no_customer(planned, folder, run):
    processes = [start(plan_slowly, folder, run, seed) for seed in (1, 2)]
    for process in processes:
        process.join()
        assert process.exitcode == 0
    both = pl.concat([read_assigned(f"{seed}.csv")["customer_id"] for seed in (1, 2)])
    assert both.is_unique().all()
    assert sorted(both) == sorted(table("eprofits_assignments")["customer"])
