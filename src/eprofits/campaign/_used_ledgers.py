"""A run's note of the ledgers that it has planned with, by which a lost one is noticed.

A ledger that was deleted or mistyped looks like a new one, so something else must remember it. The
note is in the run's folder but no part of the run, so that it outlasts a retraining.
"""

import datetime
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from eprofits._text import listing
from eprofits.diagnostics import InputError
from eprofits.io._atomic_write import write_files
from eprofits.io._writers import text_writer
from eprofits.io.database._database import Database
from eprofits.ledger._ledger import Ledger

NOTE = "used-ledgers.json"


@dataclass(frozen=True)
class UsedLedger:
    """A ledger is known by its latest campaign and not by its name, so it may be moved."""

    name: str
    campaign: int
    date: datetime.date  # of that campaign
    run: str  # that planned it
    running_until: datetime.date  # when the last of its campaigns ends

    @classmethod
    def of(cls, ledger: Ledger) -> Self:
        latest = ledger.standing[-1]
        return cls(
            name=ledger.name,
            campaign=latest.campaign,
            date=latest.date,
            run=latest.run,
            running_until=max(campaign.ends for campaign in ledger.standing),
        )

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            name=stored["ledger"],
            campaign=stored["campaign"],
            date=datetime.date.fromisoformat(stored["date"]),
            run=stored["run"],
            running_until=datetime.date.fromisoformat(stored["running_until"]),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "ledger": self.name,
            "campaign": self.campaign,
            "date": str(self.date),
            "run": self.run,
            "running_until": str(self.running_until),
        }

    def is_in(self, ledger: Ledger) -> bool:
        held = [(campaign.campaign, campaign.date, campaign.run) for campaign in ledger.listed]
        return (self.campaign, self.date, self.run) in held


@dataclass(frozen=True)
class UsedLedgers:
    folders: Sequence[Path]  # the note is kept in the first of them that can be written
    user: str = "run"  # what messages call the owner of those folders

    def check_ledger(self, database: Database) -> None:
        """Refuse one that is missing, that is another, or that is an old copy."""
        used = self._read_all()  # first, as a plan that runs meanwhile writes it last
        ledger = Ledger.read(database, required=False)
        if not used or any(earlier.is_in(ledger) for earlier in used):
            return
        latest = used[-1]
        fault = "does not hold that campaign" if ledger.listed else "is missing or empty"
        raise InputError(
            f"This {self.user} recorded campaign {latest.campaign}, as of {latest.date}, in the "
            f"ledger {latest.name!r}, but the ledger that is given now, {ledger.name!r}, {fault}. "
            "Customers who were contacted or held back could be listed again, so nothing was "
            "written.",
            code="ledger-lost",
            hint=(
                "Correct `ledger=`, or restore the ledger from its latest backup.",
                f"If this {self.user} is meant to go on with another ledger, pass "
                "`accept_changes=` once.",
            ),
        )

    def check_no_ledger(self, day: datetime.date) -> None:
        """Refuse a plan without any, while one has customers to keep off the list."""
        running = [used for used in self._read_all() if day < used.running_until]
        if not running:
            return
        raise InputError(
            f"This run has recorded campaigns in {listing([used.name for used in running])} that "
            f"last until {max(used.running_until for used in running)}. Without a ledger, their "
            "contacts and control groups could be listed again, so nothing was written.",
            code="ledger-left-out",
            hint=(
                "Name it in `ledger=`.",
                "To try settings without recording a campaign, add `dry_run=` too.",
                "To plan without regard to those campaigns, pass `accept_changes=`.",
            ),
        )

    def check_outcomes_explained(self, ledger: Ledger | None, day: datetime.date | None) -> None:
        """Refuse to learn from who had left by a day, without the record of who was contacted."""
        used = self._read_all()
        if ledger is not None and any(earlier.is_in(ledger) for earlier in used):
            return
        # Only a first campaign is known to have had none before it.
        begun = [past for past in used if day is None or past.date < day or past.campaign > 1]
        if not begun:
            return
        fault = "No ledger is given" if ledger is None else f"{ledger.name!r} does not hold them"
        raise InputError(
            f"This {self.user} has recorded campaigns in {listing([past.name for past in begun])}. "
            f"{fault}, so the customers whom offers kept would look as if they were never at risk.",
            code="ledger-left-out" if ledger is None else "ledger-lost",
            hint=(
                "Name that ledger in `ledger=`.",
                "To go on without regard to those campaigns, pass `accept_changes=`.",
            ),
        )

    def remember(self, database: Database) -> None:
        """The list has been delivered by now, so a folder that cannot be written is no error."""
        for folder in self.folders:
            with suppress(InputError):
                _add_to_note(folder / NOTE, Ledger.read(database))
                return

    def _read_all(self) -> list[UsedLedger]:
        return [used for folder in self.folders for used in _read_note(folder / NOTE)]


def _read_note(path: Path) -> list[UsedLedger]:
    if not path.exists():
        return []
    try:
        return [UsedLedger.from_json(used) for used in json.loads(path.read_bytes())["ledgers"]]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{str(path)!r}, which says what ledgers this run has used, cannot be read.",
            code="damaged-ledger-note",
            hint="Check that `ledger=` is right, and then delete that file.",
        ) from error


def _add_to_note(path: Path, ledger: Ledger) -> None:
    def write(staged: Path) -> None:
        """Other writers are kept out here, so none of their ledgers is lost."""
        others = [
            used for used in _read_note(path) if used.name != ledger.name and not used.is_in(ledger)
        ]
        ledgers = [used.to_json() for used in (*others, UsedLedger.of(ledger))]
        text_writer(json.dumps({"ledgers": ledgers}, indent=2) + "\n")(staged)

    write_files({path: write}, check=lambda: None)
