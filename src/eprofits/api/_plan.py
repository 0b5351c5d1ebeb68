"""Whom to contact, with which offer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl

from eprofits._inputs import frame_in_library_of, frame_like
from eprofits.api._guard import Guard
from eprofits.api._job import Job, Outcome, run_of
from eprofits.api._taking import takes
from eprofits.campaign._planning import Outlook, planned
from eprofits.io._paths import local
from eprofits.io._sinks import table_writer, text
from eprofits.report import _campaign, _page, _tables
from eprofits.report._figure import Figure
from eprofits.settings._campaigns import PlanSettings
from eprofits.settings._groups import FilePath
from eprofits.study.storage._saved_run import Run


@dataclass(frozen=True, repr=False)
class Plan(Outcome):
    """The result of :func:`plan`. Its length is that of the list, control group included."""

    _found: Outlook
    _contacts: pl.DataFrame
    _like: Any
    _maker: Run

    @property
    def contacts(self) -> Any:
        """The list, as a frame: those to contact by falling gain, then the control group."""
        return frame_in_library_of(self._contacts.clone(), self._like)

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
        path, report = _files(out)
        write = partial(table_writer(path), self._contacts)
        self._guard.write_files({report: text(self.to_html()), path: write}, force)

    def __len__(self) -> int:
        return len(self._contacts)


def _files(out: FilePath) -> list[Path]:
    table_writer(path := local(out))
    return [path, path.with_suffix(".html")]


@takes(cast(Callable[..., PlanSettings], PlanSettings))  # it also takes the economics' keywords
def plan(settings: PlanSettings) -> Plan:
    """Choose the customers and offers with the highest expected profit within the limits."""
    job, run, out = Job(settings), settings.run, settings.out
    guard = Guard.of(settings)
    if out is not None:
        guard.check_files(_files(out), settings.force)
    own = run_of(run, job)
    found = planned(own, settings, job.say, job.warn)
    brief = _campaign.plan_brief(found, tuple(job.warnings))
    like = frame_like({"empty": np.empty(0)}, settings.customers)
    result = Plan(found.outlook, brief, found.contacts, like, own, _guard=guard)
    if out is not None:
        result.save(out, force=settings.force)
    return result
