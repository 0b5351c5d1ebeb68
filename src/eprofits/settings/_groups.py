"""Options that several commands share."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from eprofits.diagnostics import InputError
from eprofits.settings._checks import (
    Threshold,
    among,
    as_names,
    as_switch,
    between,
    check_text,
    check_threshold,
    whole,
)
from eprofits.settings._economics import EconomicsOptions
from eprofits.settings._option import FromFile, HelpSection, Reads, Settings, option

FilePath: TypeAlias = str | os.PathLike[str]
FRAME_HELP = "Also a SQLAlchemy engine, or a data frame; a lazy one is collected."
_FORCE_HELP = "Replace what is at `out=`."
OFFER_HELP = (
    "An offer. Its terms are a cost, an offer_rate, or a discount with its months; contact_cost; "
    "accept_rate; a capacity, which capacity_per=COL makes hold for each owner; and "
    "only=COL:VALUE. A customer gets at most one."
)
LEDGER_HELP = "a SQLite or DuckDB file, or a database's URL"


def ledger_option(purpose: str) -> Any:
    return option(
        default=None,
        section=HelpSection.LEDGER,
        metavar="DATABASE",
        help=f"{purpose}: {LEDGER_HELP}.",
        reads=Reads.RUN_OR_LEDGER,
        stored=False,
    )


class File(Settings):
    """How a file or a database is read."""

    encoding: str = option(
        default="utf-8", section=HelpSection.FILE, metavar="NAME", help="The file's text encoding."
    )
    decimal: str | None = option(
        default=None,
        section=HelpSection.FILE,
        metavar="MARK",
        help="The decimal mark, for numbers such as 1,234 that could be read either way.",
    )
    sheet: str | None = option(
        default=None,
        section=HelpSection.FILE,
        metavar="NAME",
        help="The workbook's sheet, where several hold a table.",
        from_file=FromFile.FOR_TRAINING_TABLE,
    )
    table: str | None = option(
        default=None,
        section=HelpSection.FILE,
        metavar="NAME",
        help="The database's table or view, where it has several.",
        check=check_text,
        stored=False,
    )
    query: str | None = option(
        default=None,
        section=HelpSection.FILE,
        metavar="SQL",
        help="A SELECT statement to read in place of a table.",
        check=check_text,
        stored=False,
    )


class Joins(File):
    """The other tables whose columns are added to the main one."""

    join: Any = option(
        default=None,
        section=HelpSection.FILE,
        metavar="FILE",
        help="A table whose columns are added by a shared key, such as prices to subscriptions, or "
        "a CRM's owners to customers.",
        python_help="Also a frame, a list of tables, or a dict from a name to a table.",
        flag_type=list[Path],
        reads=Reads.TABLES,
        stored=False,
    )
    join_on: str | Sequence[str] = option(
        default=(),
        section=HelpSection.FILE,
        metavar="TABLE:COL=COL",
        help="The key of a joined table, where the files cannot tell, as accounts:customer_id=id. "
        "The second column is the joined table's own.",
        check=as_names,
        stored=False,
    )


class Label(Settings):
    """Who each customer is, and who churned."""

    label: str | None = option(
        default=None,
        section=HelpSection.COLUMNS,
        metavar="COL",
        help="The column that says who churned.",
        from_file=FromFile.FOR_TRAINING_TABLE,
    )
    churned: object = option(
        default=None,
        section=HelpSection.COLUMNS,
        metavar="VALUE",
        help="The label's value that marks a churner.",
        flag_type=list[str],
        from_file=FromFile.FOR_TRAINING_TABLE,
    )
    id: str | None = option(
        default=None, section=HelpSection.COLUMNS, metavar="COL", help="The column of customer ids."
    )


class Dated(Settings):
    """The day that a table describes, and how its dates are read."""

    as_of: Any = option(
        default=None,
        section=HelpSection.COLUMNS,
        metavar="DATE",
        help="The day of the export, such as 2024-12-31. If unset, the latest date.",
        from_file=FromFile.FOR_TRAINING_TABLE,
    )
    window: float | None = option(
        default=None,
        section=HelpSection.COLUMNS,
        metavar="MONTHS",
        help="The period of the label in months: it says who left within so many months of the day "
        "that the other columns describe.",
        check=between(0.01, 1200),
        place_in_ledger=7,
    )
    date_order: str | None = option(
        default=None,
        section=HelpSection.COLUMNS,
        metavar="ORDER",
        help="day-first or month-first, for dates such as 03/04/2024 that could be either.",
        check=among("day-first", "month-first"),
    )


class Columns(Joins, Dated, Label):
    """All that says how a table of customers is read and valued."""

    start: str | None = option(
        default=None,
        section=HelpSection.COLUMNS,
        metavar="COL",
        help="The date of joining, to count tenure from.",
    )
    end: str | None = option(
        default=None, section=HelpSection.COLUMNS, metavar="COL", help="The date of leaving."
    )
    group: str | None = option(
        default=None,
        section=HelpSection.COLUMNS,
        metavar="COL",
        help="The column that names the account, if one has several rows. An account is then never "
        "used for both training and testing.",
    )
    drop: str | Sequence[str] = option(
        default=(),
        section=HelpSection.COLUMNS,
        metavar="COL",
        help="A column to leave out.",
        check=as_names,
    )
    keep: str | Sequence[str] = option(
        default=(),
        section=HelpSection.COLUMNS,
        metavar="COL",
        help="A column to use even if it looks like an id or a leak.",
        check=as_names,
    )
    economics: Any = option(
        default=None,
        section=HelpSection.ECONOMICS,
        help="An :class:`Economics`, of which a copy is fitted. Columns that it does not name are "
        "found from usual headers.",
        flag_group=EconomicsOptions,
        stored=False,
    )

    @property
    def unused(self) -> list[str]:
        """The columns that no model will read."""
        identifiers = [name for name in (self.id, self.group) if name]
        return [*self.drop, *identifiers]

    @property
    def settled(self) -> list[str]:
        """The columns that the user has decided on, which are no cause for a question."""
        return [*self.drop, *self.keep]


class Time(Settings):
    """The column by which customers are split in time."""

    time: str | None = option(
        default=None,
        section=HelpSection.TRAINING,
        metavar="COL",
        help="A column of dates. The models are then tested on the latest rows.",
    )


class Cluster(Settings):
    scheduler: str | None = option(
        default=None,
        section=HelpSection.RUN,
        metavar="ADDRESS",
        help="The address of a Dask scheduler, whose workers then read a large export, train and "
        "forecast.",
        stored=False,
    )


class Training(Cluster, Time):
    """Which models are trained, and how."""

    models: str | Sequence[str] | Mapping[str, Any] = option(
        default=("logit", "rf", "lgbm"),
        section=HelpSection.TRAINING,
        metavar="A,B",
        help="The built-in models to try; for a history, also hazard and rule, the rule of thumb. "
        "Others include gbc, xgb, cbc, ebm, cslogit and csboost.",
        python_help="Also a dict from a name to a built-in name, an estimator, an ``(estimator, "
        "grid)`` pair or a :class:`Family`.",
    )
    grid: str = option(
        default="small",
        section=HelpSection.TRAINING,
        metavar="small|paper",
        help="The settings to try for each built-in model: small, or paper for the larger set of "
        "the e-Profits paper.",
    )
    tune_on: Any = option(
        default="log-loss",
        section=HelpSection.TRAINING,
        metavar="A,B",
        help="What tuning tries to improve: one or more of log-loss, auc, accuracy, f1, emp and "
        "e-profits, or all. The first picks the winner.",
        python_help="Also :class:`Metric` objects or their scorers.",
    )
    calibrate: bool = option(
        default=True,
        section=HelpSection.TRAINING,
        help="Adjust each model's probabilities to match how often customers really left.",
        check=as_switch,
    )
    holdout: Any = option(
        default=0.3,
        section=HelpSection.TRAINING,
        metavar="X",
        help="The share of customers that is kept out of training, to test the models on.",
        python_help="Also a scikit-learn splitter, the held-out rows, or a ``(train, test)`` pair "
        "of positions in the table.",
        flag_type=float,
    )
    folds: Any = option(
        default=5,
        section=HelpSection.TRAINING,
        metavar="N",
        help="The number of cross-validation folds.",
        python_help="Also a scikit-learn splitter, or a list of pairs of positions in the whole "
        "table.",
        flag_type=int,
    )
    repeats: int = option(
        default=1,
        section=HelpSection.TRAINING,
        metavar="N",
        help="Repeat the study on this many splits of the customers, and count each model's wins. "
        "All other figures come from the first split.",
        check=whole(1),
    )
    tune_rows: int = option(
        default=100_000,
        section=HelpSection.TRAINING,
        metavar="N",
        help="Cross-validate on a sample of at most this many rows.",
        check=whole(100),
    )
    jobs: int = option(
        default=-1,
        section=HelpSection.TRAINING,
        metavar="N",
        help="Fits to run at once; -1 uses all cores. No result depends on it.",
        stored=False,
    )


def _check_currency(name: str, currency: Any) -> str:
    sign = check_text(name, currency).strip()
    if len(sign) > 8 or not re.fullmatch(r"[^\d\s-]+", sign):
        raise InputError(
            f"`{name}=` is a symbol such as $ or a code such as CHF, not {currency!r}.",
            code="bad-currency",
        )
    return sign


class Priced(Settings):
    """For a command that shows amounts of money."""

    currency: str | None = option(
        default=None,
        section=HelpSection.ECONOMICS,
        metavar="SYMBOL",
        help="The symbol or code to show on amounts, such as '$' or CHF. It converts nothing. If "
        "unset, that of the run or the ledger.",
        check=_check_currency,
    )


class Output(Settings):
    """For a command that writes files."""

    force: bool = option(
        default=False,
        section=HelpSection.RUN,
        help=_FORCE_HELP,
        from_file=FromFile.IGNORED,
        stored=False,
    )


class Changes(Settings):
    """For a command that compares its input with what a run or a ledger last saw."""

    # It answers for one export. In a settings file it would switch the checks off for good.
    accept_changes: bool = option(
        default=False,
        section=HelpSection.RUN,
        help="Go on although the input differs from what the run or the ledger last saw, because "
        "the change is real. A settings file cannot set this.",
        check=as_switch,
        from_file=FromFile.IGNORED,
        stored=False,
    )


class Progress(Settings):
    """For a command that may take long. On the command line, progress is always shown."""

    progress: bool = option(
        default=False,
        section=HelpSection.RUN,
        help="Print choices and progress to standard error.",
        python_only=True,
        stored=False,
    )


class Judging(Priced, Progress, Output):
    """How a study judges models, and where it writes its run."""

    threshold: Threshold = option(
        default="break-even",
        section=HelpSection.ECONOMICS,
        metavar="X",
        help="Contact customers whose churn probability is above this number. With break-even, "
        "contact each customer for whom that is expected to pay.",
        check=check_threshold,
    )
    # In a settings file, `force=` and `out=` are a study's. The other commands ignore them.
    force: bool = option(default=False, section=HelpSection.RUN, help=_FORCE_HELP, stored=False)
    seed: int = option(
        default=0,
        section=HelpSection.RUN,
        metavar="N",
        help="Seeds the split, the bootstrap, and every model that has no seed of its own.",
        check=whole(0, 2**31 - 1),
    )
    out: FilePath | None = option(
        default=None,
        section=HelpSection.RUN,
        metavar="FOLDER",
        help="The run folder to write. Fits that it holds are reused if unchanged.",
        folder=True,
        stored=False,
    )
