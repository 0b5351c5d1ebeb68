"""A plan as a campaign of a ledger, which holds each plan once."""

import datetime
import json
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import polars as pl

from eprofits import diagnostics
from eprofits._records import Record
from eprofits._text import counted, months_text
from eprofits.campaign._contact_history import ContactHistory
from eprofits.campaign._forecast import Forecast
from eprofits.campaign._plan import CampaignPlan, make_plan
from eprofits.data._active_customers import ROW
from eprofits.data._calendar import horizon_end
from eprofits.data._ids import loose_ids
from eprofits.data.history._schema import HORIZON
from eprofits.diagnostics import InputError
from eprofits.experiment._ledger_audit import assumptions
from eprofits.io._atomic_write import Commit
from eprofits.io._paths import local
from eprofits.io._source import is_path
from eprofits.ledger._contact_list import read_list
from eprofits.ledger._ledger import Campaign, Ledger
from eprofits.settings._groups import File

_RETRY_DAYS = 3  # a plan that failed on a Friday may be run again on Monday


class LedgerReceipt(Record):
    """What a ledger holds of a plan."""

    campaign: int | None = None  # its number there
    recorded: bool = False  # by this very call
    dry_run: bool = False


@dataclass(frozen=True)
class PendingCampaign:
    plan: CampaignPlan
    entered: LedgerReceipt = field(default_factory=LedgerReceipt)
    commit: Commit = nullcontext  # records it, around the delivery of its list


def drafted(today: Forecast, ledger: Ledger, replaced: Mapping[str, Any]) -> PendingCampaign:
    """``replaced`` has the files or tables that the list would replace, by their names."""
    ids, run, settings = today.active.ids, today.run, _settings(today)
    if ids.name == ROW and run.roles.get("id", ROW) == ROW and today.settings.id is None:
        raise InputError(
            "A ledger must know each customer again next month, and these have no id. Add one to "
            "the export, and name it with `id=`."
        )
    if today.horizon is None:
        diagnostics.uncoded(
            "This forecast has no period, so the ledger takes the campaign to be over after "
            f"{months_text(HORIZON)}. Set `horizon=`, so that the forecast and the audit cover "
            "the same time."
        )
    for each in ledger.campaigns:
        if (each.date, each.run, each.settings) == (today.day, run.key, settings):
            with diagnostics.capture() as notes:
                again = _planned(today, ledger.before(each))
            if _same_list(again.contacts, ledger.assignments([each])):
                if not today.settings.dry_run:
                    _require_recent(each)
                _spare_lists(ledger, today.day, replaced, each)
                diagnostics.uncoded(*_if_new(ledger, each))
                diagnostics.emit(*notes)
                return PendingCampaign(
                    again, LedgerReceipt(each.campaign, dry_run=today.settings.dry_run)
                )
    _spare_lists(ledger, today.day, replaced)
    diagnostics.uncoded(*_if_new(ledger))
    plan, horizon, folder = _planned(today, ledger), today.horizon or HORIZON, None
    if today.settings.dry_run:
        return PendingCampaign(plan, LedgerReceipt(dry_run=True))
    if is_path(today.settings.run):
        folder = str(local(today.settings.run).resolve())
    campaign = ledger.draft(
        date=today.day,
        ends=horizon_end(today.day, horizon),
        horizon=horizon,
        run=run.key,
        id_column=ids.name,
        settings=settings,
        forecast=plan.outlook.to_dict(),
        origin={"folder": folder, "recipe": run.forecaster and asdict(run.forecaster.recipe)},
    )
    record = partial(ledger.recording, campaign, plan.contacts, plan.inputs)
    return PendingCampaign(plan, LedgerReceipt(campaign.campaign, True), record)


def _planned(today: Forecast, ledger: Ledger) -> CampaignPlan:
    plan = make_plan(today, ContactHistory(ledger))
    if plan.outlook.measured_rates:
        diagnostics.uncoded(*assumptions(ledger, ledger.campaigns, "the measured acceptance rates"))
    return plan


def _if_new(ledger: Ledger, own: Campaign | None = None) -> list[str]:
    """A mistyped name makes a new ledger, which knows of no earlier campaign."""
    return [
        f"The ledger {str(ledger.database.path or ledger.database)!r} is new, so nobody was kept "
        "off the list for a recent contact or a control group. That is as it should be for a "
        "first campaign. If there were earlier ones, do not send this list, and correct `ledger=`."
    ] * all(each is own for each in ledger.listed)


def _require_recent(same: Campaign) -> None:
    """Soon after, the same plan is a retry. Later, it is next month's plan from an old export."""
    recorded = datetime.datetime.fromisoformat(same.recorded_at)
    if (days := (datetime.datetime.now(datetime.UTC) - recorded).days) > _RETRY_DAYS:
        raise InputError(
            f"The export has not changed since campaign {same.campaign}, which was recorded "
            f"{counted(days, 'day')} ago: it is still as of {same.date}, and gives the same list. "
            "Sending that again would contact everyone twice, so nothing was written. Refresh the "
            "export. If you set `as_of=`, move it to the new export's day. If campaign "
            f"{same.campaign} was never sent, withdraw it with the command campaigns. To see its "
            "list again, pass `dry_run=`."
        )


def _spare_lists(
    ledger: Ledger, day: datetime.date, replaced: Mapping[str, Any], own: Campaign | None = None
) -> None:
    """Last month's list has been sent, but one of the same day may still be waiting."""
    standing = [each for each in ledger.campaigns if each.date == day and each is not own]
    for name, place in replaced.items() if standing else ():
        if each := _listed_in(place, ledger, standing):
            raise InputError(
                f"The list of campaign {each.campaign}, which is also as of {day}, is in {name}, "
                "and this plan's list is a different one. That campaign would go on counting as "
                "sent without its list, so nothing was replaced. If it was never sent, withdraw "
                "it with the command campaigns, and plan again. If this is meant to be a later "
                "campaign, refresh the export. To keep both lists, choose another `out=`."
            )


def _listed_in(place: Any, ledger: Ledger, campaigns: list[Campaign]) -> Campaign | None:
    """Going by content finds a list that was renamed, or saved after its plan was recorded."""
    try:
        with diagnostics.capture():
            there = read_list(place, File())
    except InputError:  # nothing is there, or no list
        return None

    def members(ids: pl.Series, control: pl.Series) -> set[tuple[str, bool]]:
        return {*zip(loose_ids(ids), control, strict=True)}

    found = members(there.to_series(), there["control"])
    # The contacts and the control group may each have a place of their own.
    part = pl.col("control").is_in(there["control"].unique().to_list())
    for each in campaigns:
        rows = ledger.assignments([each]).filter(part)
        if members(rows["customer"], rows["control"]) == found:
            return each
    return None


def _settings(today: Forecast) -> dict[str, Any]:
    """Those that decide the list, as JSON would hold them."""
    own = today.settings.deciding_list()
    own["offers"] = [asdict(each) for each in today.offering.offers]
    return dict(json.loads(json.dumps(own, default=str)))


def _same_list(contacts: pl.DataFrame, stored: pl.DataFrame) -> bool:
    own = contacts.select("offer", "control", customer=contacts.to_series().cast(pl.String))
    return own.sort("customer").equals(stored[own.columns].sort("customer"))
