"""What a campaign really earned."""

from dataclasses import dataclass

from eprofits import diagnostics
from eprofits._docstrings import with_example
from eprofits._money import Money
from eprofits.api._examples import AUDIT
from eprofits.api._guard import Guard
from eprofits.api._job import Page
from eprofits.api._plan import Plan
from eprofits.api._taking import takes
from eprofits.campaign import _audit, _pooling
from eprofits.campaign._joining import read_list, reunited
from eprofits.campaign._later import day_of_outcomes
from eprofits.campaign._ledger import Ledger
from eprofits.diagnostics import InputError
from eprofits.io._databases import Database
from eprofits.io._sources import read_cells
from eprofits.report._audit import audit_brief, pooled_brief
from eprofits.report._routine import profit_figure
from eprofits.settings._campaigns import AuditSettings
from eprofits.settings._groups import File
from eprofits.settings._option import values


@with_example(AUDIT)
@dataclass(frozen=True, repr=False)
class Audit(Page):
    """The result of :func:`audit`."""

    _what = "An audit"


@with_example(AUDIT)
@takes(AuditSettings)
def audit(settings: AuditSettings) -> Audit:
    """Measure a campaign against its control group, or all the campaigns of a ledger."""
    guard = Guard.of(settings)
    if settings.out is not None:
        Audit._check(guard, settings.out, settings.force)
    result = (_of_list if settings.ledger is None else _of_ledger)(settings, guard)
    if settings.out is not None:
        result.save(settings.out, force=settings.force)
    return result


def _of_list(settings: AuditSettings, guard: Guard) -> Audit:
    given = (each for each in (settings.contacts, settings.control_in) if each is not None)
    tables = (each._contacts if isinstance(each, Plan) else each for each in given)
    rows, *others = reunited([read_list(each, settings) for each in tables])
    if others:
        raise InputError("`control_in=` takes the control group alone, as plan wrote it.")
    later = read_cells(settings.outcomes, **values(settings, File))
    found, reading = _audit.audit(rows, later, settings)
    planned = settings.contacts._found.currency if isinstance(settings.contacts, Plan) else None
    money = Money(settings.currency or planned)
    return Audit(
        found, audit_brief(found, reading, diagnostics.emitted_texts(), money), _guard=guard
    )


def _of_ledger(settings: AuditSettings, guard: Guard) -> Audit:
    database, day = Database.of(settings.ledger), day_of_outcomes(settings)
    ledger, later = Ledger.read(database), None
    if settings.outcomes is not None:
        cells = read_cells(settings.outcomes, **values(settings, File))
        day = (later := _pooling.later_of(ledger, cells, settings)).day
    if later or settings.missing:
        with Ledger.held(database) as ledger:
            ledger = _pooling.with_audits(ledger, later, settings)
    pooled, scope = _pooling.together(ledger, day, settings.missing)
    recorded = _pooling.currency_of(ledger)
    money = Money(settings.currency or recorded)
    brief = pooled_brief(pooled, " ".join(scope), diagnostics.emitted_texts(), money)
    return Audit(pooled, brief, profit_figure(pooled.campaigns, money), _guard=guard)
