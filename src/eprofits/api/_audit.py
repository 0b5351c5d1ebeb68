"""What a campaign really earned."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eprofits._inputs import InputError
from eprofits.api._job import FilePath, Job, Outcome
from eprofits.api._plan import Plan
from eprofits.campaign import _audit
from eprofits.io._sources import read_cells
from eprofits.report import _campaign, _page
from eprofits.study.storage import _folder as folder


@dataclass(frozen=True, repr=False)
class Audit(Outcome):
    """The result of :func:`audit`."""

    def to_html(self) -> str:
        """Return the report: one page that works offline."""
        return _page.page(self._said, {})

    def save(self, out: FilePath, *, force: bool = False) -> None:
        """Write the report to an ``.html`` file."""
        if (path := Path(out)).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"An audit is saved as a page, so end `out=` in .html: {path.name!r}.")
        folder.check_files([path], force)
        folder.write_files(path.parent, {path.name: folder.text(self.to_html())})


def audit(
    contacts: Any,
    outcomes: Any,
    *,
    id: str | None = None,
    label: str | None = None,
    churned: object = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
    sheet: str | None = None,
    out: FilePath | None = None,
    force: bool = False,
) -> Audit:
    """Measure a campaign against its control group.

    Parameters
    ----------
    contacts
        A :class:`Plan`, or its list as a frame or file.
    outcomes
        A later frame or file with each customer's id and whether they have churned.
    id, label, churned
        Those two columns of the outcomes, and the value that marks a churner, if not as usual.
    encoding, decimal, sheet
        How to read the outcomes, as in :func:`compare`.
    out, force
        The page to write, and whether it may replace one.
    """
    job = Job(progress=False)
    listed = contacts._contacts if isinstance(contacts, Plan) else contacts
    rows = _audit.read_list(read_cells(listed), job.warn)
    later = read_cells(outcomes, encoding=encoding, decimal=decimal, sheet=sheet)
    named = {"id": id, "label": label, "churned": churned}
    found, reading = _audit.audit(rows, later, named, job.warn)
    result = Audit(found, _campaign.audit_brief(found, reading, tuple(job.warnings)))
    if out is not None:
        result.save(out, force=force)
    return result
