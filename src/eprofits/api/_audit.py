"""What a campaign really earned."""

from dataclasses import dataclass

from eprofits.api._guard import Guard
from eprofits.api._job import Job, Outcome
from eprofits.api._plan import Plan
from eprofits.api._taking import takes
from eprofits.campaign import _audit
from eprofits.campaign._joining import read_list
from eprofits.io._sources import read_cells
from eprofits.report import _page
from eprofits.report._audit import audit_brief
from eprofits.settings._campaigns import AuditSettings
from eprofits.settings._groups import File, FilePath
from eprofits.settings._option import values


@dataclass(frozen=True, repr=False)
class Audit(Outcome):
    """The result of :func:`audit`."""

    def to_html(self) -> str:
        """Return the report: one page that works offline."""
        return _page.page(self._said, {})

    def save(self, out: FilePath, *, force: bool = False) -> None:
        """Write the report to an ``.html`` file."""
        what = "An audit is saved as a page"
        self._guard.write_text(out, self.to_html(), force, what, ".html", ".htm")


@takes(AuditSettings)
def audit(settings: AuditSettings) -> Audit:
    """Measure a campaign against its control group."""
    job, listed = Job(settings), settings.contacts
    listed = listed._contacts if isinstance(listed, Plan) else listed
    rows = read_list(listed, settings, job.warn)
    later = read_cells(settings.outcomes, **values(settings, File))
    found, reading = _audit.audit(rows, later, settings, job.warn)
    brief = audit_brief(found, reading, tuple(job.warnings))
    result = Audit(found, brief, _guard=Guard.of(settings))
    if settings.out is not None:
        result.save(settings.out, force=settings.force)
    return result
