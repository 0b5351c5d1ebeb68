"""What a campaign really earned."""

import datetime
from dataclasses import dataclass
from typing import Any

from eprofits import diagnostics
from eprofits._docstrings import with_example
from eprofits._money import Money
from eprofits.api._command import command
from eprofits.api._examples import AUDIT
from eprofits.api._outcome_sources import (
    names_currency,
    open_outcomes,
    outcomes_of_ledger,
    outcomes_of_list,
    stated_day,
)
from eprofits.api._output_guard import OutputGuard
from eprofits.api._result import PageResult, check_page_output
from eprofits.diagnostics import InputError
from eprofits.experiment._audit import audit_list
from eprofits.experiment._ledger_audit import (
    audit_ledger,
    follow_past_horizons,
    ledger_currency,
    require_one_currency,
)
from eprofits.experiment._ledger_outcomes import record_audits
from eprofits.experiment._postponement import stored_postponements
from eprofits.io.database._database import Database
from eprofits.ledger._ledger import Ledger, warn_of_pending
from eprofits.ledger._list_reader import read_lists
from eprofits.report._audit_page import audit_brief, pooled_brief
from eprofits.report._follow_up import follow_up_figure
from eprofits.report._ledger_page import profit_figure
from eprofits.settings._experiments import AuditSettings


@with_example(AUDIT)
@dataclass(frozen=True, repr=False)
class Audit(PageResult):
    """The result of :func:`audit`."""

    _page_name = "An audit"


@with_example(AUDIT)
@command(AuditSettings)
def audit(settings: AuditSettings) -> Audit:
    """Measure a campaign against its control group, or all the campaigns of a ledger."""
    guard = OutputGuard.from_settings(settings)
    if settings.out is not None:
        check_page_output(Audit, guard, settings.out, settings.force)
    if settings.ledger is None:
        audited = _audit_of_list(settings, guard)
    else:
        audited = _audit_of_ledger(settings, guard)
    if settings.out is not None:
        audited.save(settings.out, force=settings.force)
    return audited


def _audit_of_list(settings: AuditSettings, guard: OutputGuard) -> Audit:
    # These bring scikit-learn with them, which the audit of a ledger is spared.
    from eprofits.api._list_sources import export_of_list, margin_of_list, table_of
    from eprofits.api._plan import Plan

    sources = [table_of(settings.contacts)]
    if settings.control_in is not None:
        sources.append(table_of(settings.control_in))
    contacts, *other_lists = read_lists(sources, settings)
    if other_lists:
        raise InputError(
            "`control_in=` takes the control group alone, as plan wrote it.",
            code="not-a-control-group",
        )
    source = open_outcomes(settings.outcomes, settings)
    stored, earlier = export_of_list(settings.contacts, contacts, settings.run)
    outcomes = outcomes_of_list(source, contacts, stored, settings, stated_day(settings), earlier)
    margin = settings.margin
    if margin is None:
        margin = margin_of_list(settings.contacts, contacts, settings.run)
    measured, notes = audit_list(contacts, outcomes, margin)
    currency = settings.currency
    forecasts = []
    if isinstance(settings.contacts, Plan):
        forecasts.append(settings.contacts.to_dict())
        currency = currency or forecasts[0]["currency"]
    money = Money(currency)
    brief = audit_brief(
        measured, notes, diagnostics.emitted_texts(), money, _value_terms(forecasts)
    )
    return Audit(measured, brief, follow_up_figure(measured.follow_up, money), _guard=guard)


def _audit_of_ledger(settings: AuditSettings, guard: OutputGuard) -> Audit:
    database = Database.from_address(settings.ledger)
    ledger = Ledger.read(database)
    if not names_currency(settings):
        require_one_currency(ledger.campaigns)
    day = stated_day(settings) or datetime.date.today()
    outcomes = None
    if settings.outcomes is not None:
        outcomes = outcomes_of_ledger(settings.outcomes, ledger, settings)
        day = outcomes.day
    postponement = stored_postponements(ledger)
    if outcomes is not None or settings.missing:
        with Ledger.locked(database) as locked:
            ledger = record_audits(
                locked, outcomes, named=settings.campaign, missing=settings.missing
            )
            if outcomes is not None:
                ledger, postponement = follow_past_horizons(ledger, outcomes)
    warn_of_pending(ledger.pending)
    pooled, notes = audit_ledger(
        ledger,
        today=day,
        missing=settings.missing,
        postponement=postponement,
        outcomes=outcomes,
        margin=settings.margin,
    )
    money = Money(settings.currency or ledger_currency(ledger))
    terms = _value_terms([ledger.numbered(entry.campaign).forecast for entry in pooled.campaigns])
    brief = pooled_brief(pooled, notes, diagnostics.emitted_texts(), money, terms)
    figures = profit_figure(pooled.campaigns, money)
    figures |= follow_up_figure(pooled.together.follow_up, money)
    return Audit(pooled, brief, figures, _guard=guard)


def _value_terms(forecasts: list[dict[str, Any]]) -> set[int | None]:
    """The months that these plans' values cover. It is empty unless every plan says."""
    methods = [forecast.get("mean_clv_by_retention") for forecast in forecasts]
    if not all(methods):
        return set()
    return {method[0]["lifetime_months"] for method in methods if method}  # the first was in use
