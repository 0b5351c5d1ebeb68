"""Whom to contact, with which offer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl

from eprofits._inputs import InputError, frame_like
from eprofits.api._job import Job, Outcome
from eprofits.api._study import Study
from eprofits.campaign._planning import Outlook, planned
from eprofits.io._sinks import check_files, table_writer, text, write_files
from eprofits.io._sources import is_path
from eprofits.report import _campaign, _page, _tables
from eprofits.report._figure import Figure
from eprofits.settings._commands import PlanSettings
from eprofits.settings._groups import FilePath
from eprofits.settings._option import takes
from eprofits.study.storage import _folder as folder
from eprofits.study.storage._saved_run import Run


@dataclass(frozen=True, repr=False)
class Plan(Outcome):
    """The result of :func:`plan`. Its length is that of the list, control group included."""

    _found: Outlook
    _contacts: pl.DataFrame
    _like: Any

    @property
    def contacts(self) -> Any:
        """The list, as a frame: those to contact by falling gain, then the control group."""
        columns = {
            each.name: each.to_list() if each.dtype == pl.String else each.to_numpy()
            for each in self._contacts
        }
        like_polars = isinstance(self._like, pl.DataFrame)
        return self._contacts.clone() if like_polars else frame_like(columns, self._like)

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The report's figures by name."""
        figure = _campaign.budget_figure(self._found)
        return {"budget": replace(figure, data=frame_like(figure.data, self._like))}

    def to_html(self) -> str:
        """Return the report: one page that works offline, and names no customer."""
        details = _tables.lifetimes(self._found.mean_clv_by_retention)
        return _page.page(self._said, self.figures, details=details)

    def save(self, out: FilePath, *, force: bool = False) -> None:
        """Write the list as ``.csv``, ``.xlsx`` or ``.parquet``, and the report as ``.html``."""
        path, report = _files(out, force)
        write = table_writer(path)
        writers = {
            report.name: text(self.to_html()),
            path.name: lambda aside: write(self._contacts, aside),
        }
        write_files(path.parent, writers)

    def __len__(self) -> int:
        return len(self._contacts)


def _files(out: FilePath, force: bool) -> tuple[Path, Path]:
    path = Path(out)
    table_writer(path)
    report = path.with_suffix(".html")
    if {path.name, report.name} & {*folder.FILES} and (path.parent / folder.RESULTS).exists():
        raise InputError(f"{str(path)!r} would replace a file of that run. Change `out=`.")
    check_files([path, report], force)
    return path, report


@takes(cast(Callable[..., PlanSettings], PlanSettings))  # it also takes the economics' keywords
def plan(settings: PlanSettings) -> Plan:
    """Choose the customers and offers with the highest expected profit within the limits."""
    job, run, out = Job(settings), settings.run, settings.out
    if out is not None:
        path, _ = _files(out, settings.force)
        inputs = filter(is_path, (settings.customers, settings.do_not_contact))
        if path.exists() and any(Path(each).resolve() == path.resolve() for each in inputs):
            raise InputError(
                f"{str(path)!r} is an input, which the list would replace. Change `out=`."
            )
    if not isinstance(run, Study) and not is_path(run):
        raise InputError("plan() takes a Study or a run folder first, and then the customers.")
    own = run._run if isinstance(run, Study) else Run.load(Path(run), job.warn)
    found = planned(own, settings, job.say, job.warn)
    brief = _campaign.plan_brief(found, tuple(job.warnings))
    like = frame_like({"empty": np.empty(0)}, settings.customers)
    result = Plan(found.outlook, brief, found.contacts, like)
    if out is not None:
        result.save(out, force=settings.force)
    return result
