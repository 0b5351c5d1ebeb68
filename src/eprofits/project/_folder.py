"""What a project keeps where. The ledger alone says which campaigns there have been.

::

    eprofits.toml                   the settings
    campaigns.db                    the ledger, unless the settings name another
    used-ledgers.json               by which a lost ledger is noticed
    site/                           the pages, which every update writes anew
    campaigns/2025-01/              the list, its control group, its page, plan.json and check.json
    runs/1/                         a run, with trained-with.json once it has planned a campaign
    unused/                         what a withdrawn or killed plan had left in a month's folder
"""

import datetime
import json
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from eprofits.data._calendar import day_of, month_name, month_of
from eprofits.diagnostics import InputError
from eprofits.io._atomic_write import clear_after_killed_writer, left_by_killed_writer, write_files
from eprofits.io._writers import text_writer
from eprofits.ledger._ledger import ABANDONED, DELIVERED, Campaign, Ledger
from eprofits.project._schedule import LastCampaign, guessed_month
from eprofits.run._folder import RESULTS

_PLAN = "plan.json"
_CHECK = "check.json"
_TRAINED_WITH = "trained-with.json"
# The end of a list's place as the ledger records it, wherever the project was then.
_OWN_LIST = re.compile(r"[/\\]campaigns[/\\]+(\d{4})-(\d\d)[/\\]+contacts\.(\w+)['\"]$")


@dataclass(frozen=True, kw_only=True)
class ProjectRun:
    folder: Path
    month: int  # of the campaign that it was trained for
    settings: Mapping[str, Any]  # those that bear on training


@dataclass(frozen=True)
class ProjectFolder:
    path: Path

    @property
    def site(self) -> Path:
        return self.path / "site"

    # Campaigns

    def list_file(self, month: int, suffix: str) -> Path:
        return self.path / "campaigns" / month_name(month) / f"contacts.{suffix}"

    def list_of(self, campaign: Campaign) -> Path | None:
        """Where its list was put. None for a campaign that no project planned."""
        place = _own_place(campaign)
        return None if place is None else self.list_file(*place)

    def last_campaign(self, ledger: Ledger) -> LastCampaign | None:
        if not ledger.standing:
            return None
        latest = max(reversed(ledger.standing), key=_month_of_campaign)
        return LastCampaign(
            number=latest.campaign,
            month=_month_of_campaign(latest),
            day=latest.date,
            planned_on=_planned_on(latest),
        )

    def settle_pending(self, ledger: Ledger, dry_run: bool) -> Ledger:
        """Record what became of each campaign whose update was killed while it wrote the list.

        The export may have changed since, so it cannot be planned again. Its page arrives first
        and its list last, and so the folder shows whether anyone can have seen the list.
        A dry run records this in its copy of the ledger, and must leave the folder as evidence.
        """
        for campaign in ledger.pending:
            list_file = self.list_of(campaign)
            if list_file is None or not list_file.parent.exists():
                continue
            page = list_file.with_suffix(".html")
            has_arrived = page.exists() and not left_by_killed_writer([page, list_file])
            if list_file.exists() or has_arrived:
                ledger = ledger.append_event(campaign, DELIVERED)
            else:
                ledger = ledger.append_event(campaign, ABANDONED)
                if not dry_run:
                    self.make_room(list_file)
        return ledger

    def make_room(self, list_file: Path) -> None:
        """Clear the folder of a month that has no campaign, so that nothing there passes for it."""
        folder = list_file.parent
        if not folder.exists():
            return
        with _explaining_failure(folder):
            clear_after_killed_writer(folder)
            places = (self.path / "unused" / f"{folder.name}-{number}" for number in count(1))
            place = next(place for place in places if not place.exists())
            place.parent.mkdir(exist_ok=True)
            folder.rename(place)

    def keep_plan(self, list_file: Path, plan: Mapping[str, Any]) -> None:
        _write_json(list_file.with_name(_PLAN), plan)

    def stored_plan(self, list_file: Path, campaign: Campaign) -> dict[str, Any] | None:
        plan = _read_json(list_file.with_name(_PLAN))
        return plan if plan.get("campaign") == campaign.campaign else None

    def keep_check(self, list_file: Path, check: Mapping[str, Any]) -> None:
        """The model is checked, and perhaps replaced, only before a campaign."""
        _write_json(list_file.with_name(_CHECK), check)

    def stored_check(self, month: str) -> dict[str, Any]:
        return _read_json(self.path / "campaigns" / month / _CHECK)

    # Runs

    def results(self, run: ProjectRun) -> dict[str, Any]:
        return _read_json(run.folder / RESULTS)

    def current_run(self) -> ProjectRun | None:
        """The latest that has planned a campaign. A later one may stem from a damaged export."""
        for folder in reversed(self._run_folders()):
            note = _read_json(folder / _TRAINED_WITH)
            with suppress(KeyError, TypeError, ValueError):
                first_day = datetime.date.fromisoformat(f"{note['month']}-01")
                month = month_of(day_of(first_day))
                return ProjectRun(folder=folder, month=month, settings=note["settings"])
        return None

    def new_run_folder(self) -> Path:
        """An empty place beside the current run, which so outlasts any failure."""
        current = self.current_run()
        folder = self.path / "runs" / str(1 if current is None else int(current.folder.name) + 1)
        if folder.exists():
            with _explaining_failure(folder):
                shutil.rmtree(folder)
        return folder

    def adopt(self, run: ProjectRun) -> None:
        """Make a new run the current one. The one before it stays, and older ones go."""
        note = {"month": month_name(run.month), "settings": run.settings}
        _write_json(run.folder / _TRAINED_WITH, note)
        for folder in self._run_folders():
            if int(folder.name) < int(run.folder.name) - 1:
                shutil.rmtree(folder, ignore_errors=True)

    def _run_folders(self) -> list[Path]:
        numbered = [path for path in self.path.glob("runs/*") if path.name.isdecimal()]
        return sorted(numbered, key=lambda path: int(path.name))


def _own_place(campaign: Campaign) -> tuple[int, str] | None:
    """The month and the suffix of a list that a project wrote."""
    places = campaign.origin.get("destination") or [""]
    match = _OWN_LIST.search(places[0])
    if match is None:
        return None
    return 12 * int(match[1]) + int(match[2]) - 1, match[3]


def _month_of_campaign(campaign: Campaign) -> int:
    place = _own_place(campaign)
    return guessed_month(campaign.date, _planned_on(campaign)) if place is None else place[0]


def _planned_on(campaign: Campaign) -> datetime.date:
    return datetime.datetime.fromisoformat(campaign.recorded_at).astimezone().date()


def _write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_files({path: text_writer(json.dumps(content, indent=2) + "\n")}, check=lambda: None)


def _read_json(path: Path) -> dict[str, Any]:
    """Empty if it is missing or damaged, as the project can do without each such file."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}


@contextmanager
def _explaining_failure(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Could not clear {str(folder)!r}: {str(error).rstrip('.')}.",
            code="write-failed",
            hint="If a file there is open in another program, close it. If the disk is full, make "
            "room.",
        ) from error
