"""Gathering what a project's site tells, from an update and the folder, and putting it in place."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

import polars as pl

from eprofits import diagnostics
from eprofits._records import Record
from eprofits.api._audit import Audit
from eprofits.api._monitor import Monitoring
from eprofits.api._overview import Overview, ids_of
from eprofits.api._project_steps import for_update
from eprofits.api._result import PageResult, brief_of, figures_of, record_of
from eprofits.campaign._monitor import MonitorReport
from eprofits.data._calendar import month_name
from eprofits.diagnostics import InputError
from eprofits.experiment._ledger_audit import CampaignSummary, PooledAudit
from eprofits.io._atomic_write import replace_files
from eprofits.io._writers import text_writer, unescape_ids
from eprofits.ledger._ledger import Ledger
from eprofits.ledger._list_reader import read_part
from eprofits.project._folder import ProjectFolder
from eprofits.report._brief import Paragraph
from eprofits.report._project_page import UpdateSummary
from eprofits.report.site._programme import (
    ModelCheck,
    Place,
    Programme,
    StoredModel,
    StoredPlan,
    Told,
)
from eprofits.report.site._site import GENERATOR, site_pages, without_customers

_Stored = TypeVar("_Stored", bound=Record)
_HEAD_BYTES = 1000  # of a page, within which it names its generator


def home_of(folder: ProjectFolder) -> Path:
    return folder.site / Place.HOME.file


def check_site(folder: ProjectFolder) -> None:
    """A project may be made in a folder that has a site of the user's own."""
    for place in Place:
        path = folder.site / place.file
        if path.exists() and not _is_own_page(path):
            raise InputError(
                f"{str(path)!r} is not a page that update wrote, and the project's site would "
                "replace it.",
                code="output-holds-other-files",
                hint="Move it away.",
            )


def _is_own_page(path: Path) -> bool:
    """An empty file is what a power cut leaves of one."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return not head or GENERATOR.encode() in head


def write_site(folder: ProjectFolder, programme: Programme) -> None:
    """The home page comes last, so that it never tells of more than the others have."""
    pages = site_pages(programme)
    writers = {place.file: text_writer(pages[place]) for place in reversed(pages)}
    replace_files(folder.site, writers, stale=[place.file for place in Place if place not in pages])


def model_check(monitoring: Monitoring | None, retrained: str | None) -> dict[str, Any]:
    """As the project keeps it, for the sites of later days."""
    report = None if monitoring is None else cast(MonitorReport, record_of(monitoring))
    return ModelCheck(monitor=report, retrained=retrained).to_dict()


def gather_programme(
    folder: ProjectFolder,
    ledger: Ledger,
    summary: UpdateSummary,
    *,
    business: Overview,
    audited: Audit | None,
    shows_list: bool,
) -> Programme:
    """The plan, the run and its check are read from the folder, as most updates make none."""
    reword = _rewording(business, summary)
    planned = summary.plan or {}
    run = folder.current_run()
    list_file = None if summary.list is None else Path(summary.list)
    plans = {str(past.date): _read(StoredPlan, past.forecast) for past in ledger.campaigns}
    warnings = _all_warnings([for_update(text) for text in planned.get("warnings", [])])
    return Programme(
        name=folder.path.resolve().name,
        as_of=summary.as_of,
        month=summary.month,
        next_month=summary.next_month,
        overview=_told(business, reword),
        audit=None if audited is None else _with_new_campaign(_told(audited, reword), ledger),
        plan=_read(StoredPlan, planned),
        plans={day: plan for day, plan in sorted(plans.items()) if plan is not None},
        plan_assumptions=[reword(text) for text in planned.get("assumptions", [])],
        shows_list=shows_list,
        list_place=None if list_file is None else list_file.relative_to(folder.path).as_posix(),
        contacts=_contacts(list_file) if shows_list and list_file else None,
        model=None if run is None else _read(StoredModel, folder.results(run)),
        model_month=None if run is None else month_name(run.month),
        check=_read(ModelCheck, folder.stored_check(summary.month)),
        warnings=[reword(warning) for warning in warnings],
    )


def _read(kind: type[_Stored], content: Mapping[str, Any]) -> _Stored | None:
    """None for what is missing or damaged, as the site can do without each part."""
    with suppress(TypeError):
        return kind.from_dict(content)
    return None


def _all_warnings(of_plan: Sequence[str]) -> list[str]:
    """This update's, and those that were given when the current campaign was planned."""
    warnings = list(diagnostics.emitted_texts())
    messages = [warning.message for warning in diagnostics.emitted()]
    return warnings + [text for text in of_plan if not any(known in text for known in messages)]


def _rewording(business: Overview, summary: UpdateSummary) -> Callable[[Paragraph], str]:
    """Other commands' words, as an update says them, and with no customer named."""
    ids = ids_of(business).cast(pl.String)
    no_longer_exported = set() if summary.audit is None else set(summary.audit["unmatched"])

    def is_customer(values: list[str]) -> bool:
        return ids.is_in(values).any() or not no_longer_exported.isdisjoint(values)

    return lambda paragraph: without_customers(for_update(paragraph), is_customer)


def _told(result: PageResult, reword: Callable[[Paragraph], str]) -> Told[Any]:
    brief = brief_of(result)
    brief = replace(
        brief,
        verdict=[reword(paragraph) for paragraph in brief.verdict],
        cautions=[reword(caution) for caution in brief.cautions],
        assumptions=[reword(assumption) for assumption in brief.assumptions],
    )
    return Told(record_of(result), brief, figures_of(result))


def _with_new_campaign(audit: Told[PooledAudit], ledger: Ledger) -> Told[PooledAudit]:
    """An update audits before it plans, so that the plan can learn from the audit."""
    pooled = audit.record
    known = [entry.campaign for entry in [*pooled.campaigns, *pooled.waiting]]
    new = [past for past in ledger.campaigns if past.size and past.campaign not in known]
    waiting = [*pooled.waiting, *(CampaignSummary.as_planned(campaign) for campaign in new)]
    return replace(audit, record=replace(pooled, waiting=waiting))


def _contacts(list_file: Path) -> pl.DataFrame | None:
    """None if it lists nobody, or somebody has edited it beyond reading."""
    try:
        with diagnostics.capture():
            rows = read_part(list_file).rows
    except InputError:
        return None
    rows = rows.filter(control=False)
    if list_file.suffix == ".csv":
        rows = rows.with_columns(unescape_ids(cells) for cells in rows if cells.dtype == pl.String)
    return rows if len(rows) else None
