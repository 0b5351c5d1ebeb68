"""A plan as a campaign of a ledger, which holds each plan once."""

import json
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import polars as pl

from eprofits._inputs import InputError, months_text
from eprofits._records import Record
from eprofits.campaign._active import ROW
from eprofits.campaign._foreseeing import Foreseen
from eprofits.campaign._ledger import Ledger
from eprofits.campaign._past import Past
from eprofits.campaign._planning import Planned, planned
from eprofits.history._calendar import horizon_end
from eprofits.history._recipe import HORIZON
from eprofits.io._paths import local
from eprofits.io._replacing import Commit
from eprofits.io._sources import is_path

_DECISIVE = ["budget", "budget_on", "max_contacts", "control", "explore", "horizon", "window"]
_DECISIVE += ["score", "seed", "cooldown", "measured_rates", "economics"]


class Entered(Record):
    """What a ledger holds of a plan."""

    campaign: int | None = None  # its number there
    recorded: bool = False  # by this very call
    dry_run: bool = False


@dataclass(frozen=True)
class Draft:
    plan: Planned
    entered: Entered = field(default_factory=Entered)
    commit: Commit = nullcontext  # records it, around the delivery of its list


def drafted(today: Foreseen, ledger: Ledger, warn: Callable[..., None]) -> Draft:
    ids, run, settings = today.active.ids, today.run, _settings(today)
    if ids.name == ROW and run.roles.get("id", ROW) == ROW and today.settings.id is None:
        raise InputError(
            "A ledger must know each customer again next month, and these have no id. Add one to "
            "the export, and name it with `id=`."
        )
    if today.horizon is None:
        warn(
            "This forecast has no period, so the ledger takes the campaign to be over after "
            f"{months_text(HORIZON)}. Set `horizon=`, so that the forecast and the audit cover "
            "the same time."
        )
    for each in ledger.campaigns:
        if (each.date, each.run, each.settings) == (today.day, run.key, settings):
            said: list[str] = []
            again = planned(today, Past(ledger.before(each)), lambda *a, to=said: to.extend(a))
            if _same_list(again.contacts, ledger.assignments([each])):
                warn(*said)
                return Draft(again, Entered(each.campaign, dry_run=today.settings.dry_run))
    plan, horizon, folder = planned(today, Past(ledger), warn), today.horizon or HORIZON, None
    if today.settings.dry_run:
        return Draft(plan, Entered(dry_run=True))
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
    return Draft(plan, Entered(campaign.campaign, True), record)


def _settings(today: Foreseen) -> dict[str, Any]:
    """Those that decide the list, as JSON would hold them."""
    own = {name: getattr(today.settings, name) for name in _DECISIVE}
    own["offers"] = [asdict(each) for each in today.offering.offers]
    return dict(json.loads(json.dumps(own, default=str)))


def _same_list(contacts: pl.DataFrame, stored: pl.DataFrame) -> bool:
    own = contacts.select("offer", "control", customer=contacts.to_series().cast(pl.String))
    return own.sort("customer").equals(stored[own.columns].sort("customer"))
