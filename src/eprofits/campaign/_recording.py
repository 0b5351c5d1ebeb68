"""A plan as a campaign of a ledger, which holds each plan once.

A plan that the ledger already holds is a retry. It gives the same list again, and finishes its
campaign if that was left pending.
"""

import datetime
import json
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from eprofits import diagnostics
from eprofits._records import Record
from eprofits._text import counted
from eprofits.campaign._contact_history import ContactHistory
from eprofits.campaign._forecast import Forecast
from eprofits.campaign._plan import CampaignPlan, make_plan
from eprofits.data._calendar import horizon_end
from eprofits.data._ids import ROW, IdSpelling
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.experiment._ledger_outcomes import warn_of_assumed_outcomes
from eprofits.io._atomic_write import Commit
from eprofits.io._paths import is_path, local_path
from eprofits.io.database._sql_source import SqlSource
from eprofits.ledger._exports import export_as_text
from eprofits.ledger._ledger import PENDING, Campaign, Ledger, warn_of_pending
from eprofits.ledger._list_reader import read_part
from eprofits.run._stored_offer import write_offer
from eprofits.run._stored_schema import write_history_schema
from eprofits.settings._campaigns import PlanSettings

_RETRY_DAYS = 3  # a plan that failed on a Friday may be run again on Monday

# Where the list goes, and then any control group, by the names that messages give them.
Places: TypeAlias = Mapping[str, Path | SqlSource]


class LedgerReceipt(Record):
    """What a ledger holds of a plan."""

    campaign: int | None = None
    """[number] The campaign's number in the ledger, if it has one."""
    recorded: bool = False
    """Whether this call added the campaign to the ledger."""
    dry_run: bool = False
    """Whether it was a dry run."""


@dataclass(frozen=True)
class DraftCampaign:
    """A plan whose list is not yet written."""

    plan: CampaignPlan
    receipt: LedgerReceipt = field(default_factory=LedgerReceipt)
    commit: Commit = nullcontext  # records it, around the delivery of its list


@dataclass(frozen=True)
class _Retry:
    campaign: Campaign
    plan: CampaignPlan
    warnings: Sequence[Diagnostic]


def draft_campaign(
    today: Forecast, settings: PlanSettings, ledger: Ledger, places: Places
) -> DraftCampaign:
    """Plan in the light of the ledger. Nothing is stored until the draft's ``commit``."""
    _check_recordable(today)
    dry_run = settings.dry_run
    retry = _find_retry(today, settings, ledger)
    if retry is not None:
        return _draft_retry(retry, ledger, places, dry_run)
    if not dry_run:
        _refuse_changed_retry(today, settings, ledger)
    _protect_standing_lists(ledger, today.day, places)
    if not settings.additional:
        _check_campaign_on_top(today, settings, ledger)
    _warn_of_ledger(ledger)
    plan = _plan(today, settings, ledger)
    if dry_run:
        return DraftCampaign(plan, LedgerReceipt(dry_run=True))
    campaign = _new_campaign(today, settings, plan, ledger, places)
    export = export_as_text(today.customers.export)
    return DraftCampaign(
        plan=plan,
        receipt=LedgerReceipt(campaign.campaign, recorded=True),
        commit=partial(ledger.recording, campaign, plan.contacts, plan.inputs, export),
    )


def last_written_to(ledger: Ledger, places: Places) -> int | None:
    """The number of a pending campaign, or of the latest, whose plan wrote to these places.

    Its retry may replace what it left there, unless a place now holds something else.
    """
    for campaign in reversed([*ledger.standing[-1:], *ledger.pending]):
        if campaign.origin.get("destination", [])[:1] != list(places)[:1]:
            continue
        sizes = [campaign.size]
        if len(places) > 1:
            sizes = [campaign.forecast["contacted"], campaign.forecast["control"]]
        # A part that lists nobody cannot be known by its customers.
        filled = [place for place, size in zip(places.values(), sizes, strict=False) if size]
        if all(_campaign_in(place, ledger, [campaign]) for place in filled if place.exists()):
            return campaign.campaign
    return None


def _check_recordable(today: Forecast) -> None:
    request = today.request
    run_has_no_id = request.run.schema.table_roles.get("id", ROW) == ROW
    if run_has_no_id and request.settings.id is None and today.customers.ids.name == ROW:
        raise InputError(
            "A ledger must know each customer again next month, and these have no id.",
            code="ledger-needs-id",
            hint="Add one to the export, and name it with `id=`.",
        )
    if request.horizon.months is None:
        raise InputError(
            "A ledger must know when the campaign ends, and this run's experiment did not say how "
            "long its outcomes took.",
            code="ledger-needs-horizon",
            hint="Give that number of months as `horizon=`.",
        )


def _plan(today: Forecast, settings: PlanSettings, ledger: Ledger) -> CampaignPlan:
    plan = make_plan(today, settings, ContactHistory(ledger))
    if plan.summary.measured_rates:
        warn_of_assumed_outcomes(ledger, ledger.campaigns, "the measured acceptance rates")
    return plan


def _new_campaign(
    today: Forecast, settings: PlanSettings, plan: CampaignPlan, ledger: Ledger, places: Places
) -> Campaign:
    run = today.request.run
    horizon = today.request.horizon.months
    assert horizon is not None
    folder = ledger.locate(local_path(settings.run)) if is_path(settings.run) else None
    recipe = write_history_schema(run.schema)
    valuation = today.request.pricing.valuation
    return ledger.new_campaign(
        date=today.day,
        ends=horizon_end(today.day, horizon),
        horizon=horizon,
        run=run.key,
        id_column=today.customers.ids.name,
        settings=_deciding_settings(today, settings),
        forecast=plan.summary.to_dict(),
        origin={
            "folder": folder,
            "recipe": recipe,
            "destination": list(places),
            "margin": None if valuation.clv else valuation.margin,
        },
    )


def _deciding_settings(today: Forecast, settings: PlanSettings) -> dict[str, Any]:
    """Those that decide the list, as JSON would hold them."""
    deciding = settings.deciding_list()
    deciding["offers"] = [write_offer(offer) for offer in today.request.offers]
    return dict(json.loads(json.dumps(deciding, default=str)))


def _warn_of_ledger(ledger: Ledger, retried: Campaign | None = None) -> None:
    """Say what is doubtful in the ledger, apart from the campaign that is planned again."""
    # A mistyped name makes a new ledger, which knows of no earlier campaign.
    if not ledger.listed:
        diagnostics.warn(
            "new-ledger",
            f"The ledger {ledger.name!r} is new, so nobody was "
            "kept off the list for a recent contact or a control group. That is as it should be "
            "for a first campaign.",
            hint="If there were earlier ones, do not send this list, and correct `ledger=`.",
        )
    warn_of_pending([campaign for campaign in ledger.pending if campaign is not retried])


def _check_campaign_on_top(today: Forecast, settings: PlanSettings, ledger: Ledger) -> None:
    """Other settings ask for a second campaign. The same ones, or an earlier day, are a mishap."""
    day = today.day
    not_earlier = [past for past in ledger.standing if past.date >= day and past.size]
    if not not_earlier:
        return
    deciding = _deciding_settings(today, settings)
    mishaps = [
        past for past in not_earlier if past.date > day or _are_alike(past.settings, deciding)
    ]
    latest = (mishaps or not_earlier)[-1]
    when = "of the same day" if latest.date == day else f"of a later day, {latest.date}"
    message = (
        f"The ledger already has campaign {latest.campaign} {when}, and this list differs from it. "
        "As a further campaign it spends a second budget, on the next best customers."
    )
    withdraw = "If that campaign was never sent, withdraw it with the command campaigns."
    if mishaps and not settings.dry_run:
        raise InputError(
            f"{message} Nothing was written.",
            code="campaign-on-top",
            hint=(
                withdraw,
                "If this export is an old one, pass the latest.",
                "If both campaigns are to be sent, pass `additional=`.",
            ),
        )
    diagnostics.warn("campaign-on-top", message, hint=withdraw)


# Retries


def _find_retry(today: Forecast, settings: PlanSettings, ledger: Ledger) -> _Retry | None:
    """The campaign that this plan gives again, when it is made as that one was."""
    for campaign in ledger.standing:
        if not _has_same_settings(today, settings, campaign):
            continue
        then = today
        if settings.as_of is None and _was_just_interrupted(campaign, today, ledger):
            # A plan that takes its day from the clock is finished as of the day when it began.
            then = _as_of(today, campaign.date)
        if then.day != campaign.date:
            continue
        with diagnostics.capture() as warnings:
            plan = _plan(then, settings, ledger.before(campaign))
        if _is_same_list(plan.contacts, ledger.assignments([campaign])):
            return _Retry(campaign, plan, warnings)
    return None


def _as_of(today: Forecast, day: datetime.date) -> Forecast:
    settings = replace(today.request.settings, as_of=day)
    return replace(today, request=replace(today.request, settings=settings))


def _draft_retry(retry: _Retry, ledger: Ledger, places: Places, dry_run: bool) -> DraftCampaign:
    campaign = retry.campaign
    is_pending = ledger.state(campaign) == PENDING
    if not dry_run:
        _refuse_stale_export(campaign)
    _protect_standing_lists(ledger, campaign.date, places, retried=campaign)
    _warn_of_ledger(ledger, retried=campaign)
    if is_pending and dry_run:
        warn_of_pending([campaign])
    diagnostics.emit(*retry.warnings)
    if is_pending and not dry_run:
        receipt = LedgerReceipt(campaign.campaign, recorded=True)
        return DraftCampaign(retry.plan, receipt, commit=partial(ledger.delivering, campaign))
    return DraftCampaign(retry.plan, LedgerReceipt(campaign.campaign, dry_run=dry_run))


def _has_same_settings(today: Forecast, settings: PlanSettings, campaign: Campaign) -> bool:
    if campaign.run != today.request.run.key:
        return False
    return _are_alike(campaign.settings, _deciding_settings(today, settings))


def _are_alike(recorded: Mapping[str, Any], deciding: Mapping[str, Any]) -> bool:
    """To learn or not is no reason for a second campaign, though it may change the list.

    Nor is a setting that did not exist when the campaign was recorded.
    """
    return {**deciding, **recorded, "measured_rates": None} == {**deciding, "measured_rates": None}


def _was_just_interrupted(campaign: Campaign, today: Forecast, ledger: Ledger) -> bool:
    days_later = (today.day - campaign.date).days
    return ledger.state(campaign) == PENDING and 0 <= days_later <= _RETRY_DAYS


def _is_same_list(contacts: pl.DataFrame, assignments: pl.DataFrame) -> bool:
    planned = contacts.select("offer", "control", customer=contacts.to_series().cast(pl.String))
    return planned.sort("customer").equals(assignments[planned.columns].sort("customer"))


def _refuse_changed_retry(today: Forecast, settings: PlanSettings, ledger: Ledger) -> None:
    """As a new campaign, it would spend the budget a second time, on the next best customers."""
    for campaign in ledger.pending:
        if _has_same_settings(today, settings, campaign) and _was_just_interrupted(
            campaign, today, ledger
        ):
            raise InputError(
                f"Campaign {campaign.campaign}, as of {campaign.date}, is pending: its plan was "
                "interrupted. This plan has the same settings, but another day or other "
                "customers, so it cannot finish that campaign. Nothing was written.",
                code="unfinished-campaign",
                hint=(
                    "To finish it, plan again from the same export and as of the same day.",
                    "If its list was never sent, you can instead withdraw it with the command "
                    "campaigns, and plan again.",
                ),
            )


def _refuse_stale_export(campaign: Campaign) -> None:
    """Soon after, the same plan is a retry. Later, it is next month's plan from an old export."""
    recorded_at = datetime.datetime.fromisoformat(campaign.recorded_at)
    days = (datetime.datetime.now(datetime.UTC) - recorded_at).days
    if days > _RETRY_DAYS:
        raise InputError(
            f"The export has not changed since campaign {campaign.campaign}, which was recorded "
            f"{counted(days, 'day')} ago: it is still as of {campaign.date}, and gives the same "
            "list. Sending that again would contact everyone twice, so nothing was written.",
            code="stale-export",
            hint=(
                "Refresh the export.",
                "If you set `as_of=`, move it to the new export's day.",
                f"If campaign {campaign.campaign} was never sent, withdraw it with the command "
                "campaigns.",
                "To see its list again, pass `dry_run=`.",
            ),
        )


# Lists that are already in the places


def _protect_standing_lists(
    ledger: Ledger, day: datetime.date, places: Places, retried: Campaign | None = None
) -> None:
    """Last month's list has been sent, but one of the same day may still be waiting."""
    of_the_day = [
        campaign for campaign in ledger.standing if campaign.date == day and campaign is not retried
    ]
    if not of_the_day:
        return
    for name, place in places.items():
        campaign = _campaign_in(place, ledger, of_the_day)
        if campaign is not None:
            raise InputError(
                f"The list of campaign {campaign.campaign}, which is also as of {day}, is in "
                f"{name}, and this plan's list is a different one. That campaign would go on "
                "counting as sent without its list, so nothing was replaced.",
                code="output-is-standing-list",
                hint=(
                    "If it was never sent, withdraw it with the command campaigns, and plan again.",
                    "If this is meant to be a later campaign, refresh the export.",
                    "To keep both lists, choose another `out=`.",
                ),
            )


def _campaign_in(
    place: Path | SqlSource, ledger: Ledger, campaigns: Sequence[Campaign]
) -> Campaign | None:
    """The one of these campaigns whose rows in the ledger the place holds.

    This decides only what may be replaced, never a campaign's state. It goes by content, because
    a list may have been renamed, or saved after its plan was recorded.
    """
    try:
        with diagnostics.capture():
            written = read_part(place)
    except InputError:  # nothing is there, or no list
        return None
    # The contacts and the control group may each have a place of their own.
    is_in_part = pl.col("control").is_in(written.rows["control"].unique().to_list())
    for campaign in campaigns:
        rows = ledger.assignments([campaign]).filter(is_in_part)
        spelling = IdSpelling.of([rows["customer"]])
        recorded = _members(spelling.keys(rows["customer"]), rows["control"])
        if recorded == _members(spelling.keys(written.first_column), written.rows["control"]):
            return campaign
    return None


def _members(ids: pl.Series, control: pl.Series) -> set[tuple[str, bool]]:
    return set(zip(ids, control, strict=True))
