"""The whole description of each command that measures what offers did."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from eprofits.diagnostics import InputError
from eprofits.settings._checks import above, among, as_names, between, whole
from eprofits.settings._groups import (
    FRAME_HELP,
    Changes,
    Columns,
    FilePath,
    Joins,
    Label,
    Output,
    Priced,
    Progress,
    ledger_option,
)
from eprofits.settings._history import TimelineOptions
from eprofits.settings._option import FromFile, HelpSection, Reads, argument, option


def _missing() -> Any:
    return option(
        default=None,
        section=HelpSection.CAMPAIGN,
        metavar="MEANING",
        help="What became of listed customers who have no outcome: churned, stayed, or random if "
        "they were lost by chance. If unset and it matters, audit gives bounds and learn stops.",
        check=among("churned", "stayed", "random"),
    )


def _run_of_list() -> Any:
    return option(
        default=None,
        section=HelpSection.CAMPAIGN,
        metavar="FOLDER",
        help="The run that made the list. If unset, it is looked for beside the list and here.",
        python_help="Also a :class:`Study`.",
        flag_type=Path,
        folder=True,
        reads=Reads.RUN_OR_LEDGER,
        stored=False,
    )


def _export_column(meaning: str) -> Any:
    return option(
        default=None,
        section=HelpSection.COLUMNS,
        metavar="COL",
        help=f"{meaning} If unset, as for the run that made the list.",
    )


class AuditSettings(Changes, Priced, Output, TimelineOptions, Joins, Label):
    reads_later_table = True

    contacts: Any = argument(
        default=None,
        flag="contacts",
        help="The list that plan wrote. Leave it out to audit a ledger.",
        python_help="Also a Plan, or a frame.",
        reads=Reads.TABLES,
        kw_only=False,
    )
    outcomes: Any = argument(
        default=None,
        flag="outcomes",
        help="A later file with each id and its label, or a later billing export.",
        python_help=FRAME_HELP,
        reads=Reads.TABLES,
        main_source=True,
        kw_only=False,
    )
    control_in: Any = option(
        default=None,
        section=HelpSection.CAMPAIGN,
        metavar="FILE",
        help="The list's control group, if it is not where plan puts it, beside the list.",
        reads=Reads.TABLES,
        from_file=FromFile.IGNORED,
    )
    ledger: Any = ledger_option("The record of campaigns to audit, and to keep their outcomes in")
    campaign: int | None = option(
        default=None,
        section=HelpSection.LEDGER,
        metavar="N",
        help="Take the outcomes for this campaign alone, in place of any it has.",
        check=whole(1),
        from_file=FromFile.IGNORED,
    )
    as_of: Any = option(
        default=None,
        section=HelpSection.COLUMNS,
        metavar="DATE",
        help="The day of the outcomes. If unset, an export's latest date, or else today.",
        from_file=FromFile.IGNORED,
    )
    date_order: str | None = option(
        default=None,
        section=HelpSection.COLUMNS,
        metavar="ORDER",
        help="day-first or month-first, for dates such as 03/04/2024 that could be either.",
        check=among("day-first", "month-first"),
    )
    start: str | None = _export_column("A billing export's date of joining.")
    end: str | None = _export_column("The date of leaving.")
    group: str | None = _export_column(
        "The column that names the account, if one has several rows."
    )
    revenue: str | None = _export_column(
        "In snapshots, the revenue, which is 0 once they have left."
    )
    run: Any = _run_of_list()
    margin: float | None = option(
        default=None,
        section=HelpSection.CAMPAIGN,
        metavar="SHARE",
        help="The share of the revenue received that is profit. If unset, that of each campaign "
        "in a ledger, or of a list's run.",
        check=between(0, 1),
        from_file=FromFile.IGNORED,
    )
    missing: str | None = _missing()
    reached: str | None = option(
        default=None,
        section=HelpSection.CAMPAIGN,
        metavar="COL",
        help="The outcomes' column that says who was reached.",
    )
    accepted: str | None = option(
        default=None,
        section=HelpSection.CAMPAIGN,
        metavar="COL",
        help="The outcomes' column that says who took the offer.",
    )
    actual_cost: str | None = option(
        default=None,
        section=HelpSection.CAMPAIGN,
        metavar="COL",
        help="The outcomes' column of what each contact and offer really cost.",
    )
    out: FilePath | None = option(
        default=None,
        section=HelpSection.RUN,
        metavar="FILE",
        help="The report to write, as .html.",
        from_file=FromFile.IGNORED,
        stored=False,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ledger is not None and self.outcomes is None:
            # The ledger stands for the list, so a lone argument is the outcomes.
            object.__setattr__(self, "outcomes", self.contacts)
            object.__setattr__(self, "contacts", None)
        if self.ledger is None and (self.contacts is None or self.outcomes is None):
            raise InputError(
                "An audit needs the list that plan wrote and then its outcomes, or else the "
                "outcomes and a record of campaigns in `ledger=`.",
                code="missing-argument",
            )
        if self.ledger is not None and (self.contacts is not None or self.control_in is not None):
            raise InputError(
                "The ledger holds the lists, so with `ledger=` pass only the outcomes.",
                code="conflicting-options",
            )
        if self.campaign is not None and (self.ledger is None or self.outcomes is None):
            raise InputError(
                "`campaign=` says which campaign of `ledger=` the outcomes are for.",
                code="needs-ledger",
            )


class LearnSettings(Changes, Priced, Progress, Output, TimelineOptions, Columns):
    experiment: Any = argument(
        default=None,
        flag="files",
        help="A file with each customer's arm and outcome, or lists that plan wrote and their "
        "outcomes.",
        python_help="Also a frame, a Plan, or a list of them.",
        flag_type=list[Path],
        reads=Reads.TABLES,
        main_source=True,
        kw_only=False,
    )
    outcomes: Any = argument(
        default=None,
        help="For lists, a table of outcomes, or one for each list.",
        python_only=True,
        reads=Reads.TABLES,
        kw_only=False,
    )
    ledger: Any = ledger_option("The record of campaigns to learn from, in place of lists")
    arm: str | None = option(
        default=None,
        section=HelpSection.EXPERIMENT,
        metavar="COL",
        help="The column that says who got which offer. Each of its values is called an arm.",
    )
    control_arm: object = option(
        default=None,
        section=HelpSection.EXPERIMENT,
        metavar="VALUE",
        help="The arm of the customers who got no offer.",
    )
    stratum: str | None = option(
        default=None,
        section=HelpSection.EXPERIMENT,
        metavar="COL",
        help="A column that names groups of customers, if the offers were given out in other "
        "proportions in each group.",
    )
    outcome: str | None = option(
        default=None,
        section=HelpSection.EXPERIMENT,
        metavar="COL",
        help="In place of churn, an outcome in money. The margin is applied to it.",
    )
    outcome_value: float | None = option(
        default=None,
        section=HelpSection.EXPERIMENT,
        metavar="AMOUNT",
        help="The revenue from an outcome of 1, such as a purchase.",
        check=above(0, at_most=1e20),
    )
    offers: Any = option(
        default=(),
        section=HelpSection.EXPERIMENT,
        metavar="NAME:KEY=X,...",
        help="An offer, named for its arm, with its cost, offer_rate or discount, and its "
        "contact_cost.",
        python_help="Pass :class:`Offer` objects.",
        flag="offer",
        flag_type=list[str],
        stored=False,
    )
    features: Any = option(
        default=None,
        section=HelpSection.EXPERIMENT,
        metavar="FILE",
        help="The customers that a list was planned from.",
        python_help="Also a frame, or one table for each list.",
        flag_type=list[Path],
        reads=Reads.TABLES,
        stored=False,
    )
    run: Any = _run_of_list()
    missing: str | None = _missing()
    effect: str | Sequence[str] = option(
        default=(),
        section=HelpSection.EXPERIMENT,
        metavar="OFFER:COL",
        help="A column of effects that were estimated elsewhere, to judge too.",
        check=as_names,
    )
    learners: Any = option(
        default=None,
        section=HelpSection.EXPERIMENT,
        help="A dict of your own effect models to judge too: estimators whose ``fit`` takes "
        "``arm``, EconML estimators, or plain classifiers or regressors, which are fitted for each "
        "arm.",
        python_only=True,
        stored=False,
    )
    seed: int = option(
        default=0,
        section=HelpSection.RUN,
        metavar="N",
        help="Seeds the folds and the models.",
        check=whole(0, 2**31 - 1),
    )
    out: FilePath | None = option(
        default=None,
        section=HelpSection.RUN,
        metavar="FOLDER",
        help="The run folder to write.",
        folder=True,
        from_file=FromFile.IGNORED,
        stored=False,
    )
