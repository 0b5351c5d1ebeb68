"""Whether a run still holds."""

from dataclasses import dataclass

from eprofits._docstrings import with_example
from eprofits.api._examples import MONITOR
from eprofits.api._guard import Guard
from eprofits.api._job import Job, Page, run_of
from eprofits.api._taking import takes
from eprofits.campaign._drift import HAVE_MOVED
from eprofits.campaign._foreseeing import Foreseen
from eprofits.campaign._ledger import Ledger
from eprofits.campaign._monitoring import Health, health
from eprofits.campaign._past import Past
from eprofits.io._databases import Database
from eprofits.report._acceptance import Acceptance
from eprofits.report._monitor import churn_figure, health_brief
from eprofits.settings._campaigns import MonitorSettings, PlanSettings, TodaySettings
from eprofits.settings._option import values


@with_example(MONITOR)
@dataclass(frozen=True, repr=False)
class Monitoring(Page):
    """The result of :func:`monitor`."""

    _found: Health
    _what = "This report"

    @property
    def decision(self) -> str:
        """Either ``"keep"`` or ``"retrain"``."""
        return self._found.decision


@with_example(MONITOR)
@takes(MonitorSettings)
def monitor(settings: MonitorSettings) -> Monitoring:
    """Say whether to keep a run or to retrain, from a later export of the customers."""
    job, guard = Job(settings), Guard.of(settings)
    if settings.out is not None:
        Monitoring._check(guard, settings.out, settings.force)
    ledger = None if settings.ledger is None else Ledger.read(Database.of(settings.ledger))

    def warn(*texts: str) -> None:
        job.warn(*(each for each in texts if not each.startswith(HAVE_MOVED)))  # the verdict's

    planning = PlanSettings(**values(settings, TodaySettings), economics={})
    today = Foreseen.today(run_of(settings.run, job), planning, job.say, warn, looking_back=True)
    found = health(today, Past(ledger), job.warn)
    assumed = Acceptance.of(today.offering.offers, today.offering.pricing, None)
    guess = [] if today.run.responder else [settings.advised(assumed.caution)]
    brief = health_brief(found, ledger is not None, tuple(job.warnings), today.money, guess)
    result = Monitoring(found, brief, churn_figure(found), _guard=guard)
    if settings.out is not None:
        result.save(settings.out, force=settings.force)
    return result
