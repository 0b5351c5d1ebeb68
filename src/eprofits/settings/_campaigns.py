"""The whole description of each command that plans or measures a campaign."""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from eprofits.diagnostics import InputError
from eprofits.settings._checks import among, between, names, whole
from eprofits.settings._economics import Assumptions, assumed, column
from eprofits.settings._groups import (
    FRAME,
    Columns,
    Dated,
    File,
    FilePath,
    Label,
    Output,
    Priced,
    Progress,
    running,
)
from eprofits.settings._history import Records
from eprofits.settings._option import option, source

_campaign = partial(option, "Campaign")
_experiment, _routine = partial(option, "Experiment"), partial(option, "Ledger")
_LEDGER = "a SQLite or DuckDB file, or a database's URL"
# A settings file says these of the run and its table.
_OF_THE_RUN = ("out", "force", "score", "label", "churned", "as_of", "sheet")


def _ledger(help: str) -> Any:
    return _routine(None, "DATABASE", f"{help}: {_LEDGER}.", kind=str, stored=False)


class TodaySettings(Priced, Progress, Output, Records, File, Dated, Label):
    """A run, and the customers to use it on."""

    not_from_file: ClassVar[tuple[str, ...]] = _OF_THE_RUN
    run: Any = source(
        "run",
        "The folder that compare, evaluate or learn wrote.",
        "Also a :class:`Study` or a :class:`Learning`.",
        kw_only=False,
    )
    customers: Any = source(
        "file", "Today's customers, with the run's columns.", FRAME, kw_only=False
    )
    score: str | None = _campaign(
        None, "COL", "Churn probabilities to use in place of the run's winning model or column."
    )


class PlanSettings(TodaySettings):
    not_from_file, rest = (*_OF_THE_RUN, "control_out"), "economics"
    budget: float | None = _campaign(None, "X", "The most to spend.", between(0))
    budget_on: str = _campaign(
        "worst-case",
        "SPEND",
        "What the budget caps: the worst-case spend, if all take the offer, or the expected one.",
        check=among("worst-case", "expected"),
    )
    max_contacts: int | None = _campaign(None, "N", "The most customers to contact.", whole(0))
    offers: Any = _campaign(
        (),
        "NAME:KEY=X,...",
        "An offer, with its cost or offer_rate, contact_cost, accept_rate and capacity. A customer "
        "gets at most one. Without any, the offer is that of the run's economics.",
        kind=list[str],
        more="Pass :class:`Offer` objects.",
        flag="offer",
    )
    do_not_contact: Any = _campaign(
        None,
        "FILE",
        "The ids of customers to leave alone.",
        kind=list[Path],
        more="A file, a frame, or a list of ids, files and frames.",
    )
    control: float = _campaign(
        0.0,
        "X",
        "The share of the chosen customers to leave alone at random, so that an audit can measure "
        "the campaign. They do not count towards any limit.",
        between(0, 1, 1, ", such as 0.1, or nobody is contacted."),
    )
    explore: float = _campaign(
        0.0,
        "SHARE",
        "The share of contacts to give at random to customers and offers outside the best list.",
        between(0, 1, 1, ", such as 0.1."),
    )
    horizon: float | None = _campaign(
        None,
        "MONTHS",
        "The months to forecast. If unset, the run's horizon or window. Without either, the "
        "probabilities are shifted to what the retention curve expects within so many months.",
        between(0, 1200, 0, ", such as 12 for a year."),
    )
    ledger: Any = _ledger("The record of campaigns to respect, and to add this one to")
    cooldown: int | None = _routine(
        None,
        "DAYS",
        "Leave alone whoever a campaign in the ledger contacted this recently.",
        whole(0, 36_600),
    )
    measured_rates: bool = _routine(
        False, "", "Use the acceptance rates that the ledger's audits measured."
    )
    dry_run: bool = _routine(False, "", "Respect the ledger, but record nothing in it.")
    carry: str | Sequence[str] = running(
        (), "COL,COL", "Columns to copy onto the list, such as an email address.", names
    )
    seed: int = running(
        0,
        "N",
        "The seed for the random choice of the control group, and of contacts outside the best "
        "list.",
        whole(0),
    )
    out: FilePath | None = running(
        None,
        "FILE",
        "The list to write: a .csv, .xlsx or .parquet file, beside its report, or DATABASE#table.",
        kind=str,
    )
    control_out: FilePath | None = running(
        None, "FILE", "Write the control group here, and leave it off the list.", kind=str
    )
    economics: Mapping[str, Any] = assumed(
        MISSING,
        None,
        "Settings of :class:`Economics` that differ from the run's, such as ``accept_rate=0.3``.",
        kind=Assumptions,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        needy = {"cooldown": self.cooldown is not None, "measured_rates": self.measured_rates}
        if self.ledger is None and any(needy.values()):
            raise InputError(
                f"`{max(needy, key=needy.__getitem__)}=` needs the record of earlier campaigns. "
                "Name it with `ledger=`, such as campaigns.db, which is created if it is missing."
            )


class MonitorSettings(TodaySettings):
    ledger: Any = _ledger("The record of campaigns, whose contacts must not count as model errors")
    out: FilePath | None = running(None, "FILE", "The report to write, as .html.")


class CampaignsSettings(Priced):
    not_from_file, main = ("withdraw",), "ledger"
    ledger: Any = source("ledger", f"The ledger: {_LEDGER}.", "", kw_only=False, kind=str)
    withdraw: int | None = _routine(
        None, "N", "Withdraw this campaign, which was never sent, and free its customers.", whole(1)
    )


class AuditSettings(Priced, Output, File, Label):
    not_from_file, main = (*_OF_THE_RUN, "campaign", "control_in"), "outcomes"
    contacts: Any = source(
        "contacts",
        "The list that plan wrote. Leave it out to audit a ledger.",
        "Also a Plan, or a frame.",
        kw_only=False,
        default=None,
    )
    outcomes: Any = source(
        "outcomes",
        "A later file with each id and its label, or a later billing export.",
        FRAME,
        kw_only=False,
        default=None,
    )
    control_in: Any = _campaign(
        None, "FILE", "The list's control group, if plan wrote it to a file of its own."
    )
    ledger: Any = _ledger("The record of campaigns to audit, and to keep their outcomes in")
    campaign: int | None = _routine(
        None, "N", "Take the outcomes for this campaign alone, in place of any it has.", whole(1)
    )
    as_of: Any = column(
        None, "DATE", "The day of the outcomes. If unset, an export's latest date, or else today."
    )
    date_order: str | None = column(
        None,
        "ORDER",
        "day-first or month-first, for dates such as 03/04/2024 that could be either.",
        check=among("day-first", "month-first"),
    )
    missing: str | None = _campaign(
        None,
        "MEANING",
        "What became of listed customers who have no outcome: churned, stayed, or random if they "
        "were lost by chance. If unset, the result is given as bounds where it matters.",
        among("churned", "stayed", "random"),
    )
    reached: str | None = _campaign(None, "COL", "The outcomes' column that says who was reached.")
    accepted: str | None = _campaign(
        None, "COL", "The outcomes' column that says who took the offer."
    )
    actual_cost: str | None = _campaign(
        None, "COL", "The outcomes' column of what each contact and offer really cost."
    )
    out: FilePath | None = running(None, "FILE", "The report to write, as .html.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ledger is not None and self.outcomes is None:  # the ledger stands for the list
            vars(self).update(contacts=None, outcomes=self.contacts)
        if self.ledger is None and (self.contacts is None or self.outcomes is None):
            raise InputError(
                "An audit needs the list that plan wrote and then its outcomes, or else the "
                "outcomes and a record of campaigns in `ledger=`."
            )
        if self.ledger is not None and not (self.contacts is self.control_in is None):
            raise InputError(
                "The ledger holds the lists, so with `ledger=` pass only the outcomes."
            )
        if self.campaign is not None and (self.ledger is None or self.outcomes is None):
            raise InputError("`campaign=` says which campaign of `ledger=` the outcomes are for.")


class LearnSettings(Priced, Progress, Output, Columns):
    not_from_file, main = ("out", "force"), "experiment"
    experiment: Any = source(
        "files",
        "A file with each customer's arm and outcome, or lists that plan wrote and their outcomes.",
        "Also a frame, a Plan, or a list of them.",
        kw_only=False,
        kind=list[Path],
        default=None,
    )
    outcomes: Any = source(
        "",
        "For lists, a table of outcomes, or one for each list.",
        "",
        kw_only=False,
        default=None,
    )
    ledger: Any = _ledger("The record of campaigns to learn from, in place of lists")
    arm: str | None = _experiment(
        None,
        "COL",
        "The column that says who got which offer. Each of its values is called an arm.",
    )
    control_arm: object = _experiment(None, "VALUE", "The arm of the customers who got no offer.")
    stratum: str | None = _experiment(
        None,
        "COL",
        "A column that names groups of customers, if the offers were given out in other "
        "proportions in each group.",
    )
    outcome: str | None = _experiment(
        None, "COL", "In place of churn, an outcome in money. The margin is applied to it."
    )
    outcome_value: float | None = _experiment(
        None,
        "AMOUNT",
        "The revenue from an outcome of 1, such as a purchase.",
        between(0, 1e20, 0, "."),
    )
    offers: Any = _experiment(
        (),
        "NAME:KEY=X,...",
        "An offer, named for its arm, with its cost or offer_rate and its contact_cost.",
        kind=list[str],
        more="Pass :class:`Offer` objects.",
        flag="offer",
        stored=False,
    )
    features: Any = _experiment(
        None,
        "FILE",
        "The customers that a list was planned from.",
        kind=list[Path],
        more="Also a frame, or one table for each list.",
        stored=False,
    )
    run: Any = _experiment(
        None,
        "FOLDER",
        "The run that made the list. If unset, it is looked for beside the list and here.",
        kind=Path,
        more="Also a :class:`Study`.",
        stored=False,
    )
    effect: str | Sequence[str] = _experiment(
        (), "OFFER:COL", "A column of effects that were estimated elsewhere, to judge too.", names
    )
    learners: Any = _experiment(
        None,
        None,
        "A dict of your own effect models to judge too: estimators whose ``fit`` takes ``arm``, "
        "EconML estimators, or plain classifiers or regressors, which are fitted for each arm.",
        stored=False,
    )
    seed: int = option("Run", 0, "N", "Seeds the folds and the models.", whole(0, 2**31 - 1))
    out: FilePath | None = running(None, "FOLDER", "The run folder to write.")
