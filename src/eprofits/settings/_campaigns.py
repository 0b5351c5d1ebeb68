"""The whole description of each command that plans or measures a campaign."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from eprofits.diagnostics import InputError
from eprofits.settings._checks import above, among, as_names, as_switch, below, between, whole
from eprofits.settings._economics import Assumptions
from eprofits.settings._groups import (
    FRAME_HELP,
    LEDGER_HELP,
    Changes,
    Columns,
    Dated,
    FilePath,
    Joins,
    Label,
    Output,
    Priced,
    Progress,
    ledger_option,
)
from eprofits.settings._history import RecordOptions, TimelineOptions
from eprofits.settings._option import FromFile, HelpSection, Reads, argument, option

RISK_HALF_LIFE = 12.0  # months


class ScoringSettings(Changes, Priced, Progress, Output, RecordOptions, Joins, Dated, Label):
    """A run, and the customers to use it on."""

    reads_later_table = True

    run: Any = argument(
        flag="run",
        help="The folder that compare, evaluate or learn wrote.",
        python_help="Also a :class:`Study` or a :class:`Learning`.",
        reads=Reads.RUN_OR_LEDGER,
        kw_only=False,
    )
    customers: Any = argument(
        flag="file",
        help="Today's customers, with the run's columns.",
        python_help=FRAME_HELP,
        reads=Reads.TABLES,
        main_source=True,
        kw_only=False,
    )
    score: str | None = option(
        default=None,
        section=HelpSection.CAMPAIGN,
        metavar="COL",
        help="Churn probabilities to use in place of the run's winning model or column.",
        from_file=FromFile.IGNORED,
        place_in_ledger=8,
    )


AUTO = "auto"


def _check_control(name: str, share: Any) -> Any:
    if isinstance(share, str) and share == AUTO:
        return share
    return below(1, at_least=0, why="such as 0.1, or nobody is contacted")(name, share)


class PlanSettings(ScoringSettings):
    budget: float | None = option(
        default=None,
        section=HelpSection.CAMPAIGN,
        metavar="X",
        help="The most to spend.",
        check=between(0),
        place_in_ledger=1,
    )
    budget_on: str = option(
        default="worst-case",
        section=HelpSection.CAMPAIGN,
        metavar="SPEND",
        help="What the budget caps: the worst-case spend, if all take the offer, or the expected "
        "one.",
        check=among("worst-case", "expected"),
        place_in_ledger=2,
    )
    max_contacts: int | None = option(
        default=None,
        section=HelpSection.CAMPAIGN,
        metavar="N",
        help="The most customers to contact.",
        check=whole(0),
        place_in_ledger=3,
    )
    offers: Any = option(
        default=(),
        section=HelpSection.CAMPAIGN,
        metavar="NAME:KEY=X,...",
        help="An offer, with its cost or offer_rate, contact_cost, accept_rate and capacity. A "
        "customer gets at most one. Without any, the offer is that of the run's economics.",
        python_help="Pass :class:`Offer` objects.",
        flag="offer",
        flag_type=list[str],
    )
    # A flag overrides any other setting, but must not let a barred customer be contacted.
    do_not_contact: Any = option(
        default=None,
        section=HelpSection.CAMPAIGN,
        metavar="FILE|COL",
        help="The ids of customers to leave alone, or a column that is true for them.",
        python_help="Also a frame, or a list of ids, files, columns and frames.",
        flag_type=list[Path],
        reads=Reads.TABLES_OR_IDS,
        from_file=FromFile.ADDED,
    )
    allow_unmatched_opt_outs: bool = option(
        default=False,
        section=HelpSection.CAMPAIGN,
        help="Go on although a do-not-contact list is empty, or names none of these customers.",
        check=as_switch,
        stored=False,
    )
    control: float | str = option(
        default=0.0,
        section=HelpSection.CAMPAIGN,
        metavar="X",
        help="The share of the chosen customers to leave alone at random, so that an audit can "
        "measure the campaign. They do not count towards any limit. With auto, the share falls "
        "from a third to a twentieth as the doubt about the offers narrows.",
        check=_check_control,
        place_in_ledger=4,
    )
    explore: float = option(
        default=0.0,
        section=HelpSection.CAMPAIGN,
        metavar="SHARE",
        help="The share of contacts to give at random to customers and offers outside the best "
        "list.",
        check=below(1, at_least=0, why="such as 0.1"),
        place_in_ledger=5,
    )
    horizon: float | None = option(
        default=None,
        section=HelpSection.CAMPAIGN,
        metavar="MONTHS",
        help="The months to forecast. If unset, the run's horizon or window, or else 3. Without a "
        "window, the retention curve says how many customers leave within so many months.",
        check=above(0, at_most=1200, why="such as 12 for a year"),
        place_in_ledger=6,
    )
    risk_half_life: float = option(
        default=RISK_HALF_LIFE,
        section=HelpSection.CAMPAIGN,
        metavar="MONTHS",
        help="For a labelled table, how fast a customer's own risk fades towards that of the "
        "retention curve, which sets what they are worth. With 0, the curve alone values everyone.",
        check=between(0, 1200),
    )
    ledger: Any = ledger_option("The record of campaigns to respect, and to add this one to")
    cooldown: int | None = option(
        default=None,
        section=HelpSection.LEDGER,
        metavar="DAYS",
        help="Leave alone whoever a campaign in the ledger contacted this recently. If unset, "
        "until that campaign's horizon is over.",
        check=whole(0, 36_600),
        place_in_ledger=10,
    )
    measured_rates: bool = option(
        default=True,
        section=HelpSection.LEDGER,
        help="Learn from the ledger's campaigns what each offer does, and with a control group "
        "also try what is still in doubt. Otherwise the plan rests on the guess alone.",
        place_in_ledger=11,
    )
    additional: bool = option(
        default=False,
        section=HelpSection.LEDGER,
        help="Plan a further campaign, for other customers, although the ledger has one of a "
        "later day, or one of the same day with the same settings.",
    )
    dry_run: bool = option(
        default=False,
        section=HelpSection.LEDGER,
        help="Respect the ledger, but record nothing in it.",
    )
    carry: str | Sequence[str] = option(
        default=(),
        section=HelpSection.RUN,
        metavar="COL,COL",
        help="Columns to copy onto the list, such as an email address.",
        check=as_names,
        stored=False,
    )
    seed: int = option(
        default=0,
        section=HelpSection.RUN,
        metavar="N",
        help="The seed for the random choice of the control group, and of contacts outside the "
        "best list.",
        check=whole(0),
        place_in_ledger=9,
        stored=False,
    )
    out: FilePath | None = option(
        default=None,
        section=HelpSection.RUN,
        metavar="FILE",
        help="The list to write: a .csv, .xlsx or .parquet file, beside its report, or "
        "DATABASE#table.",
        flag_type=str,
        from_file=FromFile.IGNORED,
        stored=False,
    )
    control_out: FilePath | None = option(
        default=None,
        section=HelpSection.RUN,
        metavar="FILE",
        help="Where to write the control group. If unset, it goes beside the list, as "
        "contacts-control.csv or the table contacts_control. The list's own name puts it on the "
        "list.",
        flag_type=str,
        from_file=FromFile.IGNORED,
        stored=False,
    )
    economics: Mapping[str, Any] = option(
        section=HelpSection.ECONOMICS,
        help="Settings of :class:`Economics` that differ from the run's, such as "
        "``accept_rate=0.3``.",
        flag_group=Assumptions,
        place_in_ledger=12,
        gathers_keywords=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ledger is None and self.cooldown is not None:
            raise _needs_ledger("cooldown")
        if self.ledger is None and self.measured_rates and self.was_given("measured_rates"):
            raise _needs_ledger("measured_rates")


def _needs_ledger(name: str) -> InputError:
    return InputError(
        f"`{name}=` needs the record of earlier campaigns.",
        code="needs-ledger",
        hint="Name it with `ledger=`, such as campaigns.db, which is created if it is missing.",
    )


class MonitorSettings(ScoringSettings):
    ledger: Any = ledger_option(
        "The record of campaigns, whose contacts must not count as model errors"
    )
    out: FilePath | None = option(
        default=None,
        section=HelpSection.RUN,
        metavar="FILE",
        help="The report to write, as .html.",
        from_file=FromFile.IGNORED,
        stored=False,
    )


class CampaignsSettings(Priced):
    ledger: Any = argument(
        flag="ledger",
        help=f"The ledger: {LEDGER_HELP}.",
        flag_type=str,
        reads=Reads.RUN_OR_LEDGER,
        kw_only=False,
    )
    withdraw: int | None = option(
        default=None,
        section=HelpSection.LEDGER,
        metavar="N",
        help="Withdraw this campaign, which was never sent, and free its customers.",
        check=whole(1),
        from_file=FromFile.IGNORED,
    )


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
        help="An offer, named for its arm, with its cost or offer_rate and its contact_cost.",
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
