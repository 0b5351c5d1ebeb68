"""Whether a run still holds."""

from dataclasses import dataclass

from eprofits import diagnostics
from eprofits._docstrings import with_example
from eprofits.api._command import command
from eprofits.api._examples import MONITOR
from eprofits.api._output_guard import OutputGuard
from eprofits.api._result import PageResult, check_page_output, run_of
from eprofits.campaign._contact_history import ContactHistory
from eprofits.campaign._export_check import check_todays_export
from eprofits.campaign._forecast import read_today
from eprofits.campaign._monitor import MonitorReport, monitor_run
from eprofits.campaign._request import PlanChoices, resolve_request
from eprofits.campaign._used_ledgers import UsedLedgers
from eprofits.io._paths import is_path, local_path
from eprofits.io.database._database import Database
from eprofits.ledger._ledger import Ledger
from eprofits.report._monitor_page import monitor_brief, monitor_figures
from eprofits.risk._drift import DRIFT
from eprofits.settings._campaigns import MonitorSettings


@with_example(MONITOR)
@dataclass(frozen=True, repr=False)
class Monitoring(PageResult):
    """The result of :func:`monitor`."""

    _record: MonitorReport
    _page_name = "This report"

    @property
    def decision(self) -> str:
        """Either ``"keep"`` or ``"retrain"``."""
        return self._record.decision


@with_example(MONITOR)
@command(MonitorSettings)
def monitor(settings: MonitorSettings) -> Monitoring:
    """Say whether to keep a run or to retrain, from a later export of the customers."""
    guard = OutputGuard.from_settings(settings)
    if settings.out is not None:
        check_page_output(Monitoring, guard, settings.out, settings.force)
    ledger = None
    if settings.ledger is not None:
        ledger = Ledger.read(Database.from_address(settings.ledger))

    run = run_of(settings.run)
    request = resolve_request(run, settings, PlanChoices())
    with diagnostics.ignoring(DRIFT):  # the verdict names the columns that have moved
        today = read_today(request, ledger, with_outcomes=True)
    if is_path(settings.run) and not settings.accept_changes:
        UsedLedgers([local_path(settings.run)]).check_outcomes_explained(ledger, today.day)
    today = check_todays_export(today, ledger)
    report = monitor_run(today, ContactHistory(ledger))

    brief = monitor_brief(
        report,
        has_ledger=ledger is not None,
        guesses=run.response.guesses(request.offers, request.pricing.terms),
        warnings=diagnostics.emitted_texts(),
        money=request.money,
    )
    monitoring = Monitoring(
        _record=report, _brief=brief, _figures=monitor_figures(report), _guard=guard
    )
    if settings.out is not None:
        monitoring.save(settings.out, force=settings.force)
    return monitoring
