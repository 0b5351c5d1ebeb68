"""Whom to contact, with which offer."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._docstrings import documented, with_example
from eprofits._frames import frame_in_library_of, frame_like
from eprofits._money import Money
from eprofits.api._command import command
from eprofits.api._examples import PLAN
from eprofits.api._list_writer import Destination
from eprofits.api._output_guard import OutputGuard
from eprofits.api._result import SAVING, Result, run_of
from eprofits.campaign._contact_history import ContactHistory
from eprofits.campaign._forecast import forecast_today
from eprofits.campaign._plan import PlanSummary, make_plan
from eprofits.campaign._recording import (
    DraftCampaign,
    LedgerReceipt,
    draft_campaign,
    interrupted_at,
)
from eprofits.campaign._request import resolve_request
from eprofits.io.database._database import Database
from eprofits.ledger._contact_list import warn_of_escaped_cells
from eprofits.ledger._ledger import Ledger
from eprofits.report import _html, _plan_page
from eprofits.report._brief import Brief
from eprofits.report._contact_list import top_of_the_list
from eprofits.report._figure import Figure
from eprofits.report._tables import lifetime_tables
from eprofits.run._run import Run
from eprofits.settings._campaigns import PlanSettings
from eprofits.settings._groups import FilePath


@with_example(PLAN)
@dataclass(frozen=True, repr=False)
class Plan(Result):
    """The result of :func:`plan`. Its length is that of the list, control group included."""

    _record: PlanSummary
    _contacts: pl.DataFrame
    _like: Any
    _maker: Run
    _entered: LedgerReceipt
    _briefed: Callable[[Sequence[str]], Brief]  # for the places that the list is written to
    _places: Sequence[str]

    @property
    def contacts(self) -> Any:
        """The list, as a frame: those to contact by falling gain, then the control group."""
        return frame_in_library_of(self._contacts.clone(), self._like)

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The report's figures by name."""
        figure = _plan_page.budget_figure(self._record)
        return {"budget": replace(figure, data=frame_like(figure.data, self._like))}

    def to_html(self) -> str:
        """Return the report: one page that works offline. It shows the list's first ten ids."""
        found, money = self._record, Money(self._record.currency)
        top = top_of_the_list(self._contacts, found.summary, self._places, money)
        brief = replace(self._brief, tables=[*top, *self._brief.tables])
        figures = self.figures if found.summary.worth_contacting else {}
        return _html.page(
            brief, figures, details=lifetime_tables(found.mean_clv_by_retention, money)
        )

    @documented(SAVING)
    def save(
        self, out: FilePath, *, force: bool = False, control_out: FilePath | None = None
    ) -> None:
        """Write the list, and beside a file the report as ``.html``.

        Parameters
        ----------
        out
            A ``.csv``, ``.xlsx`` or ``.parquet`` file, or ``DATABASE#table``.
        control_out
            Where to write the control group, which is then left off the list.
        """
        places = (destination := Destination.of(out, control_out)).places
        there = replace(self, _brief=self._briefed(places), _places=places)
        destination.write(self._contacts, there.to_html, self._guard, force)

    def to_dict(self) -> dict[str, Any]:
        """Return what ``--json`` prints."""
        return super().to_dict() | self._entered.to_dict()

    def __len__(self) -> int:
        return len(self._contacts)


@with_example(PLAN)
@command(cast(Callable[..., PlanSettings], PlanSettings))  # it also takes the economics' keywords
def plan(settings: PlanSettings) -> Plan:
    """Choose the customers and offers with the highest expected profit within the limits."""
    guard, force = OutputGuard.of(settings), settings.force
    destination = Destination.of(settings.out, settings.control_out)
    database = None if settings.ledger is None else Database.of(settings.ledger)
    interrupted = None  # the campaign whose killed plan left what is at the destination
    if database is not None and not force and not settings.dry_run:
        interrupted = interrupted_at(Ledger.read(database, required=False), destination.by_name)
    destination.check(guard, force=force or interrupted is not None)
    run = run_of(settings.run)
    today = forecast_today(resolve_request(run, settings))
    # The ledger is held from the choice to the delivery, so that two plans share no customer.
    with ExitStack() as held:
        if database is None:
            draft = DraftCampaign(make_plan(today, ContactHistory()))
        else:
            if settings.dry_run:
                ledger = Ledger.read(database, required=False)
            else:
                ledger = held.enter_context(Ledger.locked(database, required=False))
            draft = draft_campaign(today, ledger, destination.by_name)
        found = draft.plan
        if any(each.suffix.lower() == ".csv" for each in destination.files):
            warn_of_escaped_cells(found.contacts, today.customers.carried)
        briefed = partial(_plan_page.plan_brief, found, draft.receipt, diagnostics.emitted_texts())
        like = frame_like({"empty": np.empty(0)}, settings.customers)
        own = found.contacts, like, run, draft.receipt, briefed, destination.places
        result = Plan(found.outlook, briefed(destination.places), *own, _guard=guard)
        is_resumed = interrupted is not None and interrupted == draft.receipt.campaign
        destination.write(found.contacts, result.to_html, guard, force or is_resumed, draft.commit)
    return result
