"""Whom to contact, with which offer."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._docstrings import documented, with_example
from eprofits._frames import frame_in_library_of, frame_like
from eprofits.api._command import command
from eprofits.api._examples import PLAN
from eprofits.api._list_writer import Destination
from eprofits.api._output_guard import OutputGuard
from eprofits.api._result import SAVING, Result, run_of
from eprofits.campaign._contact_history import ContactHistory
from eprofits.campaign._export_check import check_todays_export
from eprofits.campaign._forecast import forecast_today
from eprofits.campaign._plan import PlanSummary, make_plan
from eprofits.campaign._recording import (
    DraftCampaign,
    LedgerReceipt,
    draft_campaign,
    last_written_to,
)
from eprofits.campaign._request import PlanChoices, resolve_request
from eprofits.campaign._used_ledgers import UsedLedgers
from eprofits.io._paths import is_path, local_path
from eprofits.io.database._database import Database
from eprofits.ledger._contact_list import warn_of_escaped_cells
from eprofits.ledger._ledger import Ledger
from eprofits.report._figure import Figure
from eprofits.report._plan_page import PlanPage, plan_figures
from eprofits.run._run import Run
from eprofits.settings._campaigns import PlanSettings
from eprofits.settings._groups import FilePath


@with_example(PLAN)
@dataclass(frozen=True, repr=False)
class Plan(Result):
    """The result of :func:`plan`. Its length is the number of customers to contact."""

    _record: PlanSummary
    _assignments: pl.DataFrame  # the contacts, and then the control group
    _like: Any  # an empty frame in the library of the user's table
    _run: Run
    _receipt: LedgerReceipt
    _page: PlanPage
    _destination: Destination  # that the list was written to

    @property
    def contacts(self) -> Any:
        """The customers to contact, by falling gain, as a frame."""
        return frame_in_library_of(self._assignments.filter(control=False), self._like)

    @property
    def control_group(self) -> Any:
        """The customers who are held back and must not be contacted, with the list's columns."""
        return frame_in_library_of(self._assignments.filter(control=True), self._like)

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The report's figures by name."""
        return {
            name: replace(figure, data=frame_like(figure.data, self._like))
            for name, figure in plan_figures(self._record).items()
        }

    def to_html(self) -> str:
        """Return the report: one page that works offline. It shows the list's first ten ids."""
        return self._page.html(self._destination.places)

    @documented(SAVING)
    def save(
        self, out: FilePath, *, force: bool = False, control_out: FilePath | None = None
    ) -> None:
        """Write the list and any control group, and beside a file the report as ``.html``.

        Parameters
        ----------
        out
            A ``.csv``, ``.xlsx`` or ``.parquet`` file, or ``DATABASE#table``.
        control_out
            Where to write the control group. If unset, it goes beside the list, as
            ``contacts-control.csv`` or the table ``contacts_control``.
        """
        has_control_group = self._record.list_summary.control > 0
        destination = Destination.from_options(out, control_out, has_control_group)
        page = partial(self._page.html, destination.places)
        destination.write(self._assignments, page, self._guard, force)

    def to_dict(self) -> dict[str, Any]:
        """Return what ``--json`` prints."""
        return super().to_dict() | self._receipt.to_dict()

    def __len__(self) -> int:
        return self._record.list_summary.contacted


@with_example(PLAN)
@command(cast(Callable[..., PlanSettings], PlanSettings))  # it also takes the economics' keywords
def plan(settings: PlanSettings) -> Plan:
    """Choose the customers and offers with the highest expected profit within the limits."""
    guard = OutputGuard.from_settings(settings)
    has_control_group = bool(settings.control or settings.explore)  # explorers always have one
    destination = Destination.from_options(settings.out, settings.control_out, has_control_group)
    retriable = _retriable_campaign(settings, destination)
    destination.check(guard, force=settings.force or retriable is not None)

    run = run_of(settings.run)
    used_ledgers = _used_ledgers(settings, destination)
    if settings.ledger is not None and not settings.accept_changes:
        used_ledgers.check_ledger(Database.from_address(settings.ledger))
    request = resolve_request(run, settings, PlanChoices.from_settings(settings))
    today = forecast_today(request, _read_ledger(settings))
    with _open_ledger(settings) as ledger:
        today = check_todays_export(today, ledger)
        if ledger is None:
            if not settings.accept_changes:
                used_ledgers.check_no_ledger(today.day)
            draft = DraftCampaign(make_plan(today, settings, ContactHistory()))
        else:
            draft = draft_campaign(today, settings, ledger, destination.by_name)
        contacts = draft.plan.contacts
        if any(file.suffix.lower() == ".csv" for file in destination.files):
            warn_of_escaped_cells(contacts, today.customers.carried)

        page = PlanPage.from_plan(draft.plan, draft.receipt, diagnostics.emitted_texts())
        chosen = Plan(
            _record=draft.plan.summary,
            _brief=page.brief(destination.places),
            _assignments=contacts,
            _like=frame_like({"empty": np.empty(0)}, settings.customers),
            _run=run,
            _receipt=draft.receipt,
            _page=page,
            _destination=destination,
            _guard=guard,
        )
        # A retry replaces what its killed plan left. If that had finished, it changes nothing.
        is_retry = retriable is not None and retriable == draft.receipt.campaign
        is_resumed = is_retry and (draft.receipt.recorded or destination.holds(contacts))
        destination.write(
            contacts, chosen.to_html, guard, force=settings.force or is_resumed, commit=draft.commit
        )
        if ledger is not None and not settings.dry_run:
            used_ledgers.remember(ledger.database)
    return chosen


def _retriable_campaign(settings: PlanSettings, destination: Destination) -> int | None:
    """The campaign whose plan, which may have been killed, left what is at the destination."""
    ledger = None if settings.force or settings.dry_run else _read_ledger(settings)
    return None if ledger is None else last_written_to(ledger, destination.by_name)


def _read_ledger(settings: PlanSettings) -> Ledger | None:
    if settings.ledger is None:
        return None
    return Ledger.read(Database.from_address(settings.ledger), required=False)


def _used_ledgers(settings: PlanSettings, destination: Destination) -> UsedLedgers:
    """Where the run's folder is read-only, the list's stands in. A Study has no folder."""
    if not is_path(settings.run):
        return UsedLedgers(folders=[])
    list_folders = [file.parent for file in destination.files[:1]]
    return UsedLedgers(folders=[local_path(settings.run), *list_folders])


def _open_ledger(settings: PlanSettings) -> AbstractContextManager[Ledger | None]:
    """A ledger is locked from the choice to the delivery, so that two plans share no customer."""
    if settings.ledger is None:
        return nullcontext()
    database = Database.from_address(settings.ledger)
    if settings.dry_run:
        return nullcontext(Ledger.read(database, required=False))
    return Ledger.locked(database, required=False)


def assignments_of(chosen: Plan) -> pl.DataFrame:
    """Return a plan's contacts and control group in Polars, whatever the user's library."""
    return chosen._assignments  # noqa: SLF001


def destination_of(chosen: Plan) -> Destination:
    """Return where plan wrote the list."""
    return chosen._destination  # noqa: SLF001


def run_behind(chosen: Plan) -> Run:
    """Return the run that made a plan. As an attribute, this would be a promise to users."""
    return chosen._run  # noqa: SLF001
