"""A project that has run for a year, in a simulated business that reacts to its lists."""

import shutil
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from eprofits import _progress
from eprofits._money import Money
from eprofits._text import counted, joined, percent
from eprofits.api._init import init
from eprofits.api._output_guard import OutputGuard, output_exists
from eprofits.api._update import Update, update
from eprofits.campaign._used_ledgers import NOTE
from eprofits.datasets._reacting_business import MARGIN, ReactingBusiness
from eprofits.datasets._simulated_business import World, simulate_business
from eprofits.datasets._stripe_export import crm_accounts, stripe_subscriptions
from eprofits.diagnostics import DataWarning, InputError
from eprofits.economics._economics import Economics
from eprofits.economics._offer import Offer
from eprofits.io._paths import local_path
from eprofits.io._writers import text_writer
from eprofits.project._file import FILE, USUAL_LEDGER
from eprofits.project._folder import ProjectFolder
from eprofits.run import _folder as run_folder

CUSTOMERS = 4_000
CAMPAIGNS = 12
_HISTORY_MONTHS = 12
_BUDGET = 10_000
_OWNERS = ("North team", "East team", "South team", "West team")
# One quick model, where the user names none, leaves the time for twelve updates.
_OPTIONS: dict[str, Any] = {"models": "logit", "currency": "$"}

_EXPORT = "simulated-export"  # the folder of the project's sources
_PROJECT_PARTS = (
    FILE,
    USUAL_LEDGER,
    NOTE,
    "campaigns",
    "runs",
    "unused",
    "site",
)
# The tutorials' files are of another business, which has run no campaign.
_TUTORIAL_CUSTOMERS = 12_000
_TUTORIAL_WORLD = World(months=18, predating=0.5)


@dataclass(frozen=True)
class Demo:
    last_update: Update
    truth: str  # what the offers really do, in words
    report: Path  # on the current model


def demo(
    out: Path,
    seed: int = 0,
    force: bool = False,
    economics: Economics | None = None,
    **init_options: Any,
) -> Demo:
    """Every month it does what a user would: put the export in place, update, and send the list."""
    folder = local_path(out)
    guard = OutputGuard()
    _make_room(folder, guard, force)
    _write_tutorial_files(folder, guard, seed, force)

    business = ReactingBusiness(CUSTOMERS, seed=seed, months=CAMPAIGNS, history=_HISTORY_MONTHS)
    subscriptions = folder / _EXPORT / "subscriptions.csv"
    usage = folder / _EXPORT / "usage.csv"
    options = _OPTIONS | init_options
    if economics is None or economics.margin is Economics.margin:
        options["margin"] = MARGIN
    money = Money(options["currency"])

    for campaign in range(1, CAMPAIGNS + 1):
        business.step()
        export = {subscriptions: _with_owners(business.subscriptions()), usage: business.usage()}
        guard.write_files({path: table.write_csv for path, table in export.items()}, force=True)
        with warnings.catch_warnings():
            if campaign < CAMPAIGNS:  # only the last update's warnings still hold
                warnings.simplefilter("ignore", DataWarning)
            if campaign == 1:
                init(
                    subscriptions,
                    events=usage,
                    as_of=business.today,
                    offers=_stated_offers(business),
                    budget=_BUDGET,
                    carry=["owner"],
                    drop=["owner"],
                    economics=economics,
                    seed=seed,
                    out=folder,
                    **options,
                )
            updated = update(folder, as_of=business.today)
        assert updated.list is not None
        business.send(pl.read_csv(updated.list, columns=["customer_id", "offer"]))
        with _progress.shown(True):
            _progress.say(_progress_line(updated, money))

    run = ProjectFolder(folder).current_run()
    assert run is not None
    page = (run.folder / run_folder.REPORT).read_text(encoding="utf-8")
    guard.write_files({folder / run_folder.REPORT: text_writer(page)}, force)
    return Demo(last_update=updated, truth=_truth(business), report=out / run_folder.REPORT)


def _make_room(folder: Path, guard: OutputGuard, force: bool) -> None:
    """Clear away an earlier demo or run, but never a real project, whose ledger has no copy."""
    project = [folder / name for name in _PROJECT_PARTS if (folder / name).exists()]
    if _is_demo(folder):
        if not force:
            raise output_exists(f"{str(folder)!r} already holds a demo.")
        replaced = [*project, folder / run_folder.REPORT]
    elif project:
        raise InputError(
            f"{str(folder)!r} holds {project[0].name!r}, which no demo wrote and this one would "
            "replace.",
            code="output-holds-other-files",
            hint="Choose another `out=`.",
        )
    else:
        replaced = [folder / name for name in guard.check_run(folder, force)]
    for path in replaced:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _is_demo(folder: Path) -> bool:
    """A demo whose settings now name another export has become a real project."""
    if (folder / FILE).exists():
        return f"{_EXPORT}/subscriptions.csv".encode() in (folder / FILE).read_bytes()
    return (folder / _EXPORT).is_dir()


def _write_tutorial_files(folder: Path, guard: OutputGuard, seed: int, force: bool) -> None:
    business = simulate_business(_TUTORIAL_CUSTOMERS, _TUTORIAL_WORLD, seed)
    tables = {
        "subscriptions.csv": business.subscriptions,
        "logins.csv": business.logins,
        "tickets.csv": business.tickets,
        "stripe-subscriptions.csv": stripe_subscriptions(business),
        "accounts.csv": crm_accounts(business),
    }
    guard.write_files({folder / name: table.write_csv for name, table in tables.items()}, force)


def _with_owners(subscriptions: pl.DataFrame) -> pl.DataFrame:
    """The site's list can be filtered by them. They have no bearing on who leaves."""
    number = pl.col("customer_id").str.slice(1).cast(pl.Int64)
    owner = (number % len(_OWNERS)).replace_strict(dict(enumerate(_OWNERS)))
    return subscriptions.with_columns(owner=owner)


def _stated_offers(business: ReactingBusiness) -> list[Offer]:
    """The project is told what the offers cost, but not what they do."""
    return [
        Offer(offer.name, cost=offer.cost, contact_cost=offer.contact_cost)
        for offer in business.offers
    ]


def _progress_line(updated: Update, money: Money) -> str:
    figures = updated.to_dict()
    plan = figures["plan"]
    sent = [counted(offer["contacted"], offer["name"]) for offer in plan["offers"]]
    return f"{figures['month']}: {joined(sent)}, expected to earn {money(plan['expected_profit'])}."


def _truth(business: ReactingBusiness) -> str:
    shares = business.kept_shares()
    kept = [f"a {offer.name} keeps {percent(shares[offer.name][0])}" for offer in business.offers]
    return (
        f"In this simulation, {joined(kept)} of the customers who would have left. The project was "
        "not told that."
    )
