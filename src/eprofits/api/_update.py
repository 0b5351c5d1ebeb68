"""Bring a project up to date, by the other commands."""

import datetime
import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from eprofits import _progress, diagnostics
from eprofits._cached import forget_runs
from eprofits._cluster import connected_to
from eprofits._docstrings import with_example
from eprofits._text import months_text
from eprofits.api._audit import Audit, audit
from eprofits.api._command import command
from eprofits.api._compare import compare
from eprofits.api._examples import UPDATE
from eprofits.api._monitor import Monitoring, monitor
from eprofits.api._outcome_sources import stated_day
from eprofits.api._output_guard import OutputGuard
from eprofits.api._overview import Overview, overview, with_only_ids
from eprofits.api._plan import Plan, plan
from eprofits.api._project_steps import TOO_LITTLE_TO_LEARN, Steps, for_update, in_file
from eprofits.api._result import Result, brief_of
from eprofits.api._site import check_site, gather_programme, home_of, model_check, write_site
from eprofits.campaign._recording import LedgerReceipt
from eprofits.campaign._used_ledgers import UsedLedgers
from eprofits.data._calendar import month_name
from eprofits.diagnostics import InputError
from eprofits.io._paths import local_path, without_password
from eprofits.io.database._database import Database
from eprofits.ledger._ledger import ANNOUNCED, Ledger
from eprofits.project._file import DECLARED, ECONOMICS, FILE, as_arguments, read_settings
from eprofits.project._folder import ProjectFolder, ProjectRun
from eprofits.project._schedule import Schedule
from eprofits.report._project_page import (
    UpdateSummary,
    changed_settings,
    recorded_plan,
    update_brief,
)
from eprofits.settings._campaigns import MonitorSettings, PlanSettings
from eprofits.settings._commands import CompareSettings, OverviewSettings
from eprofits.settings._experiments import AuditSettings
from eprofits.settings._option import options
from eprofits.settings._project import ProjectSettings, UpdateSettings

# What compare could be given, but which must not change how models are ranked.
_LIMITS = {"budget": None, "budget_on": None}
# A change of these leaves a model as good as it was.
_NO_BEARING_ON_TRAINING = (*_LIMITS, "customers", "ledger", "jobs", "scheduler", "segment")
# A project expects a first campaign, and reads its export whether or not one has ended.
_EXPECTED = ("new-ledger", "outcomes-unused")
_UNUSABLE_RUN = ("damaged-run", "not-a-run")


@with_example(UPDATE)
@dataclass(frozen=True, repr=False)
class Update(Result):
    """The result of :func:`update`."""

    _record: UpdateSummary

    @property
    def list(self) -> Path | None:
        """The file with the current campaign's customers to contact, if there is one."""
        return None if self._record.list is None else Path(self._record.list)

    @property
    def new_list(self) -> bool:
        """Whether this update is the first to give that list, which is then still to be sent."""
        return self._record.new_list

    @property
    def site(self) -> Path | None:
        """The home page of the project's site. A dry run writes none."""
        return None if self._record.site is None else Path(self._record.site)


@dataclass(frozen=True, kw_only=True)
class _Project:
    folder: ProjectFolder
    written: Mapping[str, Any]  # the settings as its file has them
    settings: ProjectSettings  # checked, and with their defaults
    steps: Steps
    database: Database  # of the ledger; in a dry run, a copy
    scratch: Path | None  # where a dry run writes


@dataclass(frozen=True, kw_only=True)
class _NewCampaign:
    plan: Plan | None = None  # None while the history is too short
    monitoring: Monitoring | None = None
    retrained: str | None = None  # the reason


@with_example(UPDATE)
@command(UpdateSettings)
def update(settings: UpdateSettings) -> Update:
    """Read a project's export, audit, retrain if needed, and plan the campaign if one is due.

    It is safe to run every day: until the next campaign is due, it gives the same list.
    """
    with (
        diagnostics.revising_errors(in_file),
        diagnostics.ignoring(*_EXPECTED),
        _opened(settings) as project,
        connected_to(project.settings.scheduler),
    ):
        return _update(project, settings)


@contextmanager
def _opened(call: UpdateSettings) -> Iterator[_Project]:
    """The ledger is locked throughout, so that a second update waits and then finds nothing due."""
    path = local_path(call.project)
    folder = ProjectFolder(path.parent if path.name == FILE else path)
    folder = ProjectFolder(folder.path.absolute())
    written = read_settings(folder.path / FILE)
    arguments = as_arguments(written, folder.path)
    settings = ProjectSettings(
        economics={}, **{name: to for name, to in arguments.items() if name not in ECONOMICS}
    )
    database = Database.from_address(settings.ledger)
    arguments |= {"control": settings.control}

    def project(database: Database, scratch: Path | None) -> _Project:
        return _Project(
            folder=folder,
            written=written,
            settings=settings,
            steps=Steps(arguments | {"ledger": database}, call),
            database=database,
            scratch=scratch,
        )

    if not call.accept_changes:
        UsedLedgers([folder.path], user="project").check_ledger(database)
    if not call.dry_run:
        with database.lock():
            yield project(database, scratch=None)
        return
    # An audit stores what it finds, and the plan learns from that.
    with tempfile.TemporaryDirectory(prefix="eprofits-") as scratch:
        copy = Database.from_address(Path(scratch, "copy-of-ledger.db"))
        Ledger.read(database, required=False).copy_to(copy)
        yield project(copy, Path(scratch))


def _update(project: _Project, call: UpdateSettings) -> Update:
    folder = project.folder
    check_site(folder)
    with Ledger.locked(project.database, required=False) as ledger:
        ledger = folder.settle_pending(ledger, dry_run=call.dry_run)
    business = with_only_ids(project.steps.run(overview, OverviewSettings))
    schedule = _schedule(project, ledger, business.to_dict()["as_of"], call)
    audited = _audit(project) if ledger.standing else None

    new = _new_campaign(project, schedule.month) if schedule.is_due else _NewCampaign()
    if new.plan is not None and not call.dry_run:
        ledger = Ledger.read(project.database)
        # No export can tell anything yet of a first campaign.
        audited = audited or project.steps.run(audit, AuditSettings, as_of=schedule.day)
    summary = UpdateSummary(
        as_of=str(schedule.day),
        month=month_name(schedule.month),
        list=None,
        new_list=False,
        site=None if call.dry_run else str(home_of(folder)),
        next_month=None,
        retrained=new.retrained,
        dry_run=call.dry_run,
        plan=None if new.plan is None else new.plan.to_dict(),
        audit=None if audited is None else audited.to_dict(),
        overview=business.to_dict(),
        monitor=None if new.monitoring is None else new.monitoring.to_dict(),
    )
    last = folder.last_campaign(ledger)
    if last is not None and last.month == schedule.month:
        summary = _with_campaign(summary, project, ledger, number=last.number)
        summary = replace(summary, next_month=month_name(last.month + schedule.every))

    if not call.dry_run:
        _write(project, summary, business, audited)
    brief = update_brief(
        summary,
        is_due=schedule.is_due,
        plan=None if new.plan is None else brief_of(new.plan),
        audit=None if audited is None else brief_of(audited),
        overview=brief_of(business),
        warnings=diagnostics.emitted_texts(),
    )
    brief = replace(brief, verdict=[for_update(paragraph) for paragraph in brief.verdict])
    return Update(summary, brief, _guard=OutputGuard())


def _schedule(
    project: _Project, ledger: Ledger, as_of: str | None, call: UpdateSettings
) -> Schedule:
    if as_of is None:
        raise InputError(
            "The export no longer has dates of joining and leaving that can be used.",
            code="project-needs-history",
            hint="Export it as before. The command overview shows how it is read.",
        )
    of_audit = AuditSettings(
        ledger=project.database, as_of=call.as_of, date_order=project.settings.date_order
    )
    schedule = Schedule(
        day=datetime.date.fromisoformat(as_of),
        stated_day=stated_day(of_audit),
        today=datetime.date.today(),
        every=project.settings.every,
        last=project.folder.last_campaign(ledger),
    )
    fault = schedule.fault
    if fault is not None:
        raise InputError(fault.message, code=fault.code, hint=fault.hints)
    return schedule


def _audit(project: _Project) -> Audit:
    return project.steps.run(audit, AuditSettings, outcomes=project.settings.customers)


def _new_campaign(project: _Project, month: int) -> _NewCampaign:
    folder = project.folder
    run = folder.current_run()
    reason, monitoring = _reason_to_train(project, run, month)
    if run is None or reason is not None:
        _progress.say(f"Training a model, because {reason}.")
        try:
            run = _train(project, month)
        except InputError as error:
            still_holds = monitoring is not None and monitoring.decision == "keep"
            if error.code not in TOO_LITTLE_TO_LEARN or not (run is None or still_holds):
                raise
            diagnostics.emit(error.diagnostic.prefixed("No model could be trained. "))
            if run is None:
                return _NewCampaign()
            reason = None

    if project.scratch is not None:
        chosen = project.steps.run(plan, PlanSettings, run=run.folder, dry_run=True)
        return _NewCampaign(plan=chosen, monitoring=monitoring, retrained=reason)
    list_file = folder.list_file(month, project.settings.list_format)
    folder.make_room(list_file)
    chosen = project.steps.run(plan, PlanSettings, run=run.folder, out=list_file)
    if reason is not None:
        folder.adopt(run)
    folder.keep_check(list_file, model_check(monitoring, retrained=reason))
    return _NewCampaign(plan=chosen, monitoring=monitoring, retrained=reason)


def _training_settings(project: _Project) -> dict[str, Any]:
    taken = {*ECONOMICS, *(field.name for field, _ in options(CompareSettings))}
    bearing = [name for name in DECLARED if name in taken and name not in _NO_BEARING_ON_TRAINING]
    settings = {name: project.written[name] for name in bearing if name in project.written}
    return dict(_for_the_record(json.loads(json.dumps(settings, default=str))))


def _for_the_record(setting: Any) -> Any:
    """A password that was typed into the project's file stays there, and may change freely."""
    if isinstance(setting, dict):
        return {name: _for_the_record(part) for name, part in setting.items()}
    if isinstance(setting, list):
        return [_for_the_record(part) for part in setting]
    return without_password(setting) if isinstance(setting, str) else setting


def _reason_to_train(
    project: _Project, run: ProjectRun | None, month: int
) -> tuple[str | None, Monitoring | None]:
    """With what the monitor says of the run, unless that run cannot read the export as asked."""
    if run is None:
        return "the project had none", None
    settings = _training_settings(project)
    names = dict.fromkeys([*settings, *run.settings])
    changed = [name for name in names if settings.get(name) != run.settings.get(name)]
    if changed:
        return changed_settings(changed, Path(FILE)), None
    try:
        ledger = _used_ledger(project)
        monitoring = project.steps.run(monitor, MonitorSettings, run=run.folder, ledger=ledger)
    except InputError as error:
        if error.code not in _UNUSABLE_RUN:
            raise
        return "the last one was damaged", None
    if monitoring.decision == "retrain":
        return "the last one no longer held", monitoring
    if month - run.month >= project.settings.retrain_every:
        return f"the last one was {months_text(month - run.month)} old", monitoring
    return None, monitoring


def _used_ledger(project: _Project) -> Database | None:
    """Only a plan takes a ledger that has no campaign yet."""
    return project.database if Ledger.read(project.database, required=False).standing else None


def _train(project: _Project, month: int) -> ProjectRun:
    forget_runs()
    out = project.folder.new_run_folder() if project.scratch is None else project.scratch / "run"
    project.steps.run(compare, CompareSettings, out=out, ledger=_used_ledger(project), **_LIMITS)
    return ProjectRun(folder=out, month=month, settings=_training_settings(project))


def _with_campaign(
    summary: UpdateSummary, project: _Project, ledger: Ledger, number: int
) -> UpdateSummary:
    """Add the current campaign. A list that is gone is not restored, as it may have gone out."""
    campaign = ledger.numbered(number)
    is_announced = ledger.latest(campaign, ANNOUNCED) is not None
    list_file = project.folder.list_of(campaign)
    stored = None if list_file is None else project.folder.stored_plan(list_file, campaign)
    is_in_place = list_file is not None and list_file.exists()
    planned = summary.plan
    if planned is None:
        words = {
            "verdict": recorded_plan(campaign.campaign, campaign.date),
            "warnings": [],
            "assumptions": [],
        }
        receipt = LedgerReceipt(campaign.campaign, dry_run=summary.dry_run)
        planned = (stored or campaign.forecast | words) | receipt.to_dict()
    return replace(
        summary,
        list=str(list_file) if is_in_place else None,
        new_list=is_in_place and not is_announced and not summary.dry_run,
        plan=planned,
    )


def _write(
    project: _Project, summary: UpdateSummary, business: Overview, audited: Audit | None
) -> None:
    folder = project.folder
    ledger = Ledger.read(project.database, required=False)
    if ledger.standing:
        UsedLedgers([folder.path], user="project").remember(project.database)
    programme = gather_programme(
        folder,
        ledger,
        summary,
        business=business,
        audited=audited,
        shows_list=project.settings.list_on_site,
    )
    write_site(folder, programme)
    if summary.new_list:
        assert summary.list is not None
        assert summary.plan is not None
        folder.keep_plan(Path(summary.list), summary.plan)
        # This comes last, so that an update which fails leaves the list for the next one to give.
        ledger.append_event(ledger.numbered(summary.plan["campaign"]), ANNOUNCED)
