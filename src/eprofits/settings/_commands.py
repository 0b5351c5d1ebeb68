"""The whole description of each command that reads or studies customers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from eprofits.settings._checks import among, as_names, as_switch, between, whole
from eprofits.settings._economics import AmountColumns, Assumptions
from eprofits.settings._groups import (
    FRAME_HELP,
    OFFER_HELP,
    Changes,
    Cluster,
    Columns,
    FilePath,
    Judging,
    Output,
    Priced,
    Progress,
    Time,
    Training,
    ledger_option,
)
from eprofits.settings._history import Histories, TimelineOptions
from eprofits.settings._option import FromFile, HelpSection, Reads, Settings, argument, option

_FILE_HELP = "A CSV, Excel or Parquet file of customers, or a database."
_HISTORY_HELP = "A file or a database of subscriptions with their dates, or of snapshots."
_LAZY_HELP = (
    "Also a data frame. A lazy Polars, DuckDB, Dask or PySpark frame stays in its engine, and a "
    "large Parquet file or folder is streamed."
)


class HistorySettings(Histories, Columns):
    """How a table is read that may be a dated history."""


class Contacts(Settings):
    """For a command that learns who leaves if left alone."""

    ledger: Any = ledger_option("The record of campaigns, whose saved customers must not look safe")


class PrepareSettings(Contacts, Cluster, Progress, Output, HistorySettings):
    customers: Any = argument(
        flag="file",
        help=_HISTORY_HELP,
        python_help=FRAME_HELP,
        reads=Reads.TABLES,
        main_source=True,
        kw_only=False,
    )
    out: FilePath | None = option(
        default=None,
        section=HelpSection.RUN,
        metavar="FILE",
        help="The table to write, as .parquet, .csv or .xlsx.",
        from_file=FromFile.IGNORED,
        stored=False,
    )


class CheckSettings(Output, Time, HistorySettings):
    customers: Any = argument(
        flag="file",
        help=_FILE_HELP,
        python_help=FRAME_HELP,
        reads=Reads.TABLES,
        main_source=True,
        kw_only=False,
    )
    out: FilePath | None = option(
        default=None,
        section=HelpSection.RUN,
        metavar="FILE",
        help="The settings file to write, as .toml.",
        from_file=FromFile.IGNORED,
        stored=False,
    )


class OverviewSettings(Cluster, Output, Changes, Priced, TimelineOptions, Columns):
    customers: Any = argument(
        flag="file",
        help="A billing export or a table of customers, as a CSV, Excel or Parquet file or a "
        "database.",
        python_help=FRAME_HELP,
        reads=Reads.TABLES,
        main_source=True,
        kw_only=False,
    )
    segment: str | Sequence[str] = option(
        default=(),
        section=HelpSection.COLUMNS,
        metavar="COL",
        help="A column to split every figure by, also of a joined table.",
        check=as_names,
    )
    economics: Any = option(
        default=None,
        section=HelpSection.ECONOMICS,
        help="An :class:`Economics` that names the revenue's column or its unit, where the headers "
        "do not tell. Its assumptions play no part.",
        flag_group=AmountColumns,
        stored=False,
    )
    accept_changes: bool = option(
        default=False,
        section=HelpSection.RUN,
        help="Go on although the export looks damaged, because what it shows is real. A settings "
        "file cannot set this.",
        check=as_switch,
        from_file=FromFile.IGNORED,
        stored=False,
    )
    out: FilePath | None = option(
        default=None,
        section=HelpSection.RUN,
        metavar="FILE",
        help="The page to write, as .html.",
        from_file=FromFile.IGNORED,
        stored=False,
    )


class StudySettings(Judging, Columns):
    """What compare and evaluate share."""

    customers: Any = argument(
        flag="file",
        help=_FILE_HELP,
        python_help=FRAME_HELP,
        reads=Reads.TABLES,
        main_source=True,
        kw_only=False,
    )
    segment: str | Sequence[str] = option(
        default=(),
        section=HelpSection.COLUMNS,
        metavar="COL",
        help="A column to report profit by, besides value and tenure.",
        check=as_names,
    )
    # In a settings file the limits are a plan's, and must not change how the models are ranked.
    budget: float | None = option(
        default=None,
        section=HelpSection.CAMPAIGN,
        metavar="X",
        help="The most that one campaign over all customers may spend. Models are ranked within "
        "it.",
        check=between(0),
        from_file=FromFile.IGNORED,
    )
    budget_on: str = option(
        default="worst-case",
        section=HelpSection.CAMPAIGN,
        metavar="SPEND",
        help="What the budget caps: the worst-case spend, if all take the offer, or the expected "
        "one.",
        check=among("worst-case", "expected"),
        from_file=FromFile.IGNORED,
    )
    offers: Any = option(
        default=(),
        section=HelpSection.CAMPAIGN,
        metavar="NAME:KEY=X,...",
        help=f"{OFFER_HELP} Without any, the offer is that of the economics.",
        python_help="Pass :class:`Offer` objects.",
        flag="offer",
        flag_type=list[str],
        from_file=FromFile.IGNORED,
        stored=False,
    )


class CompareSettings(Contacts, Changes, Training, StudySettings, HistorySettings):
    tune_on: Any = option(
        default="log-loss",
        section=HelpSection.TRAINING,
        metavar="A,B",
        help="What tuning tries to improve: one or more of log-loss, auc, accuracy, f1, emp and "
        "e-profits, or all. The first picks the winner. With a budget or a capacity, the "
        "default becomes e-profits.",
        python_help="Also :class:`Metric` objects or their scorers.",
    )


class DemoSettings(Training, Priced, Output):
    seed: int = option(
        default=0,
        section=HelpSection.RUN,
        metavar="N",
        help="Seeds the simulated business, the models and the plans.",
        check=whole(0, 2**31 - 1),
    )
    out: FilePath | None = option(
        default=None,
        section=HelpSection.RUN,
        metavar="FOLDER",
        help="The project's folder. If unset, eprofits-demo, which is replaced without asking.",
        folder=True,
    )
    economics: Any = option(
        default=None,
        section=HelpSection.ECONOMICS,
        help="The demo's economics.",
        flag_group=Assumptions,
    )


class EvaluateSettings(StudySettings):
    customers: Any = argument(
        flag="file",
        help=_FILE_HELP,
        python_help=_LAZY_HELP,
        reads=Reads.TABLES,
        main_source=True,
        kw_only=False,
    )
    score: str | Sequence[str] = option(
        section=HelpSection.SCORES,
        metavar="COL",
        help="A column of churn probabilities. One is required.",
        check=as_names,
    )
    # In a settings file, calibrate is about the models that compare trains.
    calibrate: bool = option(
        default=False,
        section=HelpSection.SCORES,
        help="Turn scores on any scale into churn probabilities. A plan then uses those too.",
        check=as_switch,
        from_file=FromFile.IGNORED,
    )
    history: Any = option(
        default=None,
        section=HelpSection.SCORES,
        metavar="FILE",
        help="Other customers, with the same label and tenure, to learn the retention curve from.",
        python_help="Also a frame, or a list of tables.",
        flag_type=list[Path],
        reads=Reads.TABLES,
        stored=False,
    )
