"""A run that has used a ledger does not plan without it."""

import errno
import shutil
from pathlib import Path

import pytest
from ledgers import ids, statuses

from eprofits import evaluate
from eprofits.io import _atomic_write
from messages import codes, refused


def test_a_ledger_that_is_mistyped_deleted_or_an_old_copy_is_refused(planned):
    planned()
    shutil.copy("campaigns.db", "backup.db")
    second = planned(30)
    Path("campaigns.db").rename("moved.db")
    for ledger in ("campaigns.db", "typo/moved.db", "backup.db"):
        for dry_run in (False, True):
            with refused("ledger-lost", match="campaign 2, as of 2025-03-02"):
                planned(60, ledger=ledger, dry_run=dry_run, out="list.csv")
    assert {path.name for path in Path().iterdir()} == {"backup.db", "moved.db"}
    assert not ids(planned(60, ledger="moved.db")) & ids(second)


def test_another_ledger_is_accepted_once_and_then_both_are_known(planned):
    planned()
    assert "new-ledger" in codes(planned(1, ledger="north.db", accept_changes=True))
    planned(30)
    planned(31, ledger="north.db")
    assert len(statuses()) == len(statuses("north.db")) == 2


def test_a_plan_without_the_ledger_is_refused_while_a_campaign_runs(planned):
    planned()
    with refused("ledger-left-out", match="until 2025-04-30"):
        planned(88, ledger=None)
    assert len(planned(88, ledger=None, accept_changes=True))
    assert len(planned(89, ledger=None))


def test_retraining_into_the_folder_does_not_forget_the_ledger(planned, run, scored):
    planned()
    evaluate(scored[100:], score="good", window=3, out=run, force=True)
    with refused("ledger-lost"):
        planned(30, ledger="typo.db")


def test_a_read_only_run_keeps_its_note_beside_the_list(planned, run, monkeypatch):
    def read_only_run(path, lock=_atomic_write.file_lock):
        if path.parent == run.resolve():
            raise OSError(errno.EROFS, "Read-only file system")
        return lock(path)

    monkeypatch.setattr(_atomic_write, "file_lock", read_only_run)
    planned()
    planned(30, out="lists/march.csv")
    assert len(statuses()) == 2
    with refused("ledger-lost"):
        planned(60, ledger="typo.db", out="lists/april.csv")


@pytest.mark.parametrize("content", ["", '{"ledgers": [{}]}'])
def test_a_damaged_note_is_named(planned, run, content):
    (run / "used-ledgers.json").write_text(content)
    with refused("damaged-ledger-note"):
        planned()
