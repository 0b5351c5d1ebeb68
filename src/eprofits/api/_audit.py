"""What a campaign really earned."""

from dataclasses import dataclass

from eprofits import diagnostics
from eprofits._docstrings import with_example
from eprofits._money import Money
from eprofits.api._command import command
from eprofits.api._examples import AUDIT
from eprofits.api._output_guard import OutputGuard
from eprofits.api._plan import Plan
from eprofits.api._result import PageResult, check_page_output
from eprofits.diagnostics import InputError
from eprofits.experiment import _audit, _ledger_audit
from eprofits.experiment._outcomes import day_of_outcomes
from eprofits.io._source import Source
from eprofits.io.database._database import Database
from eprofits.ledger._contact_list import read_list, reunited
from eprofits.ledger._ledger import Ledger, warn_of_pending
from eprofits.report._audit_page import audit_brief, pooled_brief
from eprofits.report._ledger_page import profit_figure
from eprofits.settings._campaigns import AuditSettings
from eprofits.settings._groups import File
from eprofits.settings._option import values


@with_example(AUDIT)
@dataclass(frozen=True, repr=False)
class Audit(PageResult):
    """The result of :func:`audit`."""

    _page_name = "An audit"


@with_example(AUDIT)
@command(AuditSettings)
def audit(settings: AuditSettings) -> Audit:
    """Measure a campaign against its control group, or all the campaigns of a ledger."""
    guard = OutputGuard.of(settings)
    if settings.out is not None:
        check_page_output(Audit, guard, settings.out, settings.force)
    result = (_of_list if settings.ledger is None else _of_ledger)(settings, guard)
    if settings.out is not None:
        result.save(settings.out, force=settings.force)
    return result


def _of_list(settings: AuditSettings, guard: OutputGuard) -> Audit:
    given = (each for each in (settings.contacts, settings.control_in) if each is not None)
    tables = (each._contacts if isinstance(each, Plan) else each for each in given)
    rows, *others = reunited([read_list(each, settings) for each in tables])
    if others:
        raise InputError("`control_in=` takes the control group alone, as plan wrote it.")
    later = Source(settings.outcomes, **values(settings, File)).raw()
    found, reading = _audit.audit(rows, later, settings)
    planned = settings.contacts._record.currency if isinstance(settings.contacts, Plan) else None
    money = Money(settings.currency or planned)
    return Audit(
        found, audit_brief(found, reading, diagnostics.emitted_texts(), money), _guard=guard
    )


def _of_ledger(settings: AuditSettings, guard: OutputGuard) -> Audit:
    database, day = Database.of(settings.ledger), day_of_outcomes(settings)
    ledger, later = Ledger.read(database), None
    if settings.outcomes is not None:
        cells = Source(settings.outcomes, **values(settings, File)).raw()
        day = (later := _ledger_audit.later_of(ledger, cells, settings)).day
    if later or settings.missing:
        with Ledger.locked(database) as ledger:
            ledger = _ledger_audit.with_audits(ledger, later, settings)
    warn_of_pending(ledger.pending)
    pooled, scope = _ledger_audit.together(ledger, day, settings.missing)
    recorded = _ledger_audit.currency_of(ledger)
    money = Money(settings.currency or recorded)
    brief = pooled_brief(pooled, " ".join(scope), diagnostics.emitted_texts(), money)
    return Audit(pooled, brief, profit_figure(pooled.campaigns, money), _guard=guard)
