"""The whole description of each command that plans campaigns or watches over them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from eprofits.diagnostics import InputError
from eprofits.settings._checks import above, among, as_names, as_switch, below, between, whole
from eprofits.settings._economics import Assumptions
from eprofits.settings._groups import (
    FRAME_HELP,
    LEDGER_HELP,
    OFFER_HELP,
    Changes,
    Cluster,
    Dated,
    FilePath,
    Joins,
    Label,
    Output,
    Priced,
    Progress,
    ledger_option,
)
from eprofits.settings._history import RecordOptions
from eprofits.settings._option import FromFile, HelpSection, Reads, argument, option

RISK_HALF_LIFE = 12.0  # months


class ScoringSettings(
    Cluster, Changes, Priced, Progress, Output, RecordOptions, Joins, Dated, Label
):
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
        help=f"{OFFER_HELP} Without any, the offer is that of the run's economics.",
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
        "from a quarter to a twentieth as the doubt about the offers narrows.",
        check=_check_control,
        place_in_ledger=4,
    )
    never_control: Any = option(
        default=None,
        section=HelpSection.CAMPAIGN,
        metavar="FILE",
        help="The ids of key accounts, which are never held back. An audit leaves them out of its "
        "comparison.",
        python_help="Also a frame, or a list of ids, files and frames.",
        flag_type=list[Path],
        reads=Reads.TABLES_OR_IDS,
        from_file=FromFile.ADDED,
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
    lead_days: int = option(
        default=7,
        section=HelpSection.CAMPAIGN,
        metavar="DAYS",
        help="The days that an offer needs to change a decision. Whoever's contract or notice runs "
        "out sooner after the export is left off the list.",
        check=whole(0, 36_600),
        place_in_ledger=13,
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
