"""What init and update say."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from eprofits._records import Record
from eprofits._text import counted, joined, percent
from eprofits.report._brief import Brief, Paragraph

_IF_DEFAULT = {
    "margin": "The margin is only a default of {margin}, and every profit depends on it.",
    "offers": "No offer is named, so plans would use a default one, which costs a share of each "
    "customer's value.",
    "budget": "There is no budget, so a campaign spends whatever is expected to pay.",
}


class ProjectSummary(Record):
    """A new project, as the JSON of init has it."""

    settings: str
    """The path of the file that was written."""
    as_of: str
    """[date] The day of the export."""
    active_customers: int
    """[customers] Those who are active on that day."""
    mrr: float | None
    """[money] Their monthly recurring revenue."""
    can_train: bool
    """Whether the history has enough months and departures to learn from."""
    campaigns: int
    """[campaigns] Those that the ledger holds already."""
    defaults: list[str]
    """Which of the margin, the offers and the budget you did not set."""


class UpdateSummary(Record):
    """An update, as its JSON has it."""

    as_of: str
    """[date] The day of the export."""
    month: str
    """That of the current campaign, such as 2025-12."""
    list: str | None
    """The path of the current campaign's customers to contact. It is null if the project has no
    such file, as in a dry run of a campaign that is due."""
    new_list: bool
    """Whether this update is the first to give that list."""
    site: str | None
    """The path of the home page of the project's site, or null in a dry run."""
    next_month: str | None
    """That in which the next campaign is due, or null until the current one is recorded."""
    retrained: str | None
    """Why a model was trained, or null if none was."""
    dry_run: bool
    """Whether nothing was written."""
    plan: dict[str, Any] | None
    """The JSON of `plan` for the current campaign, or null with too little to learn from."""
    audit: dict[str, Any] | None
    """That of `audit` for the ledger, or null while it has no campaign."""
    overview: dict[str, Any]
    """That of `overview`."""
    monitor: dict[str, Any] | None
    """That of `monitor`, or null unless this update checked the model for a new campaign."""


def init_brief(
    summary: ProjectSummary,
    business: str,
    reading: Sequence[str],
    margin: float,
    warnings: Sequence[str],
) -> Brief:
    """``business`` is the overview's headline, and ``reading`` says how the export is read."""
    verdict: list[Paragraph] = [
        business,
        "If those are not the figures that you know, correct how the export is read before you "
        "send any list.",
        *reading,
    ]
    if not summary.can_train:
        verdict.append(
            "The history has too little to learn from yet, so update will give the overview and "
            "no list until it has grown."
        )
    if summary.campaigns:
        verdict.append(
            f"The project goes on from the {counted(summary.campaigns, 'campaign')} in its ledger."
        )
    cautions = [
        _IF_DEFAULT[name].format(margin=percent(margin))
        for name in summary.defaults
        if name in _IF_DEFAULT
    ]
    if cautions:
        cautions.append(f"Set your own in {summary.settings}.")
        verdict.append(" ".join(cautions))
    return Brief(subject="A new project", verdict=verdict, warnings=warnings)


def update_brief(
    summary: UpdateSummary,
    *,
    is_due: bool,
    plan: Brief | None,
    audit: Brief | None,
    overview: Brief,
    warnings: Sequence[str],
) -> Brief:
    """``plan`` is that of a campaign which this very update has planned."""
    verdict: list[Paragraph] = [_headline(summary, is_due)]
    if plan is not None:
        verdict += [plan.verdict[0], *plan.cautions]
    if summary.retrained:
        verb = "would be" if summary.dry_run else "was"
        verdict.append(f"A model {verb} trained, because {summary.retrained}.")
    if audit is not None:
        verdict += [audit.verdict[0], *audit.cautions]
    verdict.append(overview.headline)
    if summary.next_month and not summary.dry_run:
        verdict.append(
            f"The next campaign is due in {summary.next_month}, and any change to the settings "
            "counts from then."
        )
    if summary.next_month and summary.plan and not summary.plan["contacted"]:
        verdict.append(
            f"To plan {summary.month} again with other settings, withdraw campaign "
            f"{summary.plan['campaign']} with the command campaigns."
        )
    assumptions = [] if summary.plan is None else summary.plan["assumptions"]
    return Brief(subject="An update", verdict=verdict, warnings=warnings, assumptions=assumptions)


def _headline(summary: UpdateSummary, is_due: bool) -> str:
    if summary.plan is None:
        return "No campaign can be planned yet, because the history has too little to learn from."
    if is_due and summary.dry_run:
        return f"The campaign of {summary.month} is due. This dry run has not planned it."
    campaign = f"The campaign of {summary.month}"
    contacts = counted(summary.plan["contacted"], "customer")
    if not summary.plan["contacted"]:
        return f"{campaign} has nobody to contact."
    if summary.new_list:
        return f"{campaign} is ready, with {contacts} to contact."
    planned = (
        f"{campaign} was planned already, as number {summary.plan['campaign']} with {contacts} to "
        "contact, so nothing more is spent."
    )
    if summary.list is None:
        return f"{planned} Its list is not in the project's folder."
    return planned


def recorded_plan(campaign: int, as_of: object) -> str:
    """The verdict of a plan of which only the ledger's figures are left."""
    return f"These are the figures that the ledger holds of campaign {campaign}, as of {as_of}."


def changed_settings(names: Sequence[str], file: Path) -> str:
    return f"{file.name} has changed in {joined(names)}"
