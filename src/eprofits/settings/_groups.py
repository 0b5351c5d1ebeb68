"""Options that several commands share."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

from eprofits.diagnostics import InputError
from eprofits.settings._checks import Threshold, among, between, check_threshold, names, whole
from eprofits.settings._economics import EconomicsOptions, assumed, column
from eprofits.settings._option import Settings, option

FilePath: TypeAlias = str | os.PathLike[str]
FRAME = "Also a SQLAlchemy engine, or a data frame; a lazy one is collected."
_file, _training = partial(option, "File"), partial(option, "Training")
running = partial(option, "Run", stored=False)


class Usual(str):
    """A table or a query from a settings file, which also serves commands that are given a file."""


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"`{name}=` must be text that is not empty.")
    return value


class File(Settings):
    encoding: str = _file("utf-8", "NAME", "The file's text encoding.")
    decimal: str | None = _file(
        None, "MARK", "The decimal mark, for numbers such as 1,234 that could be read either way."
    )
    sheet: str | None = _file(None, "NAME", "The workbook's sheet, where several hold a table.")
    table: str | None = _file(
        None, "NAME", "The database's table or view, where it has several.", _text, stored=False
    )
    query: str | None = _file(
        None, "SQL", "A SELECT statement to read in place of a table.", _text, stored=False
    )


class Label(Settings):
    label: str | None = column(None, "COL", "The column that says who churned.")
    churned: object = column(
        None, "VALUE", "The label's value that marks a churner.", kind=list[str]
    )
    id: str | None = column(None, "COL", "The column of customer ids.")


class Dated(Settings):
    as_of: Any = column(
        None, "DATE", "The day of the export, such as 2024-12-31. If unset, the latest date."
    )
    window: float | None = column(
        None,
        "MONTHS",
        "The period of the label in months: it says who left within so many months of the day "
        "that the other columns describe.",
        between(0.01, 1200),
    )
    date_order: str | None = column(
        None,
        "ORDER",
        "day-first or month-first, for dates such as 03/04/2024 that could be either.",
        check=among("day-first", "month-first"),
    )


class Columns(File, Dated, Label):
    start: str | None = column(None, "COL", "The date of joining, to count tenure from.")
    end: str | None = column(None, "COL", "The date of leaving.")
    group: str | None = column(
        None,
        "COL",
        "The column that names the account, if one has several rows. An account is then never "
        "used for both training and testing.",
    )
    drop: str | Sequence[str] = column((), "COL", "A column to leave out.", names)
    keep: str | Sequence[str] = column(
        (), "COL", "A column to use even if it looks like an id or a leak.", names
    )
    economics: Any = assumed(
        None,
        None,
        "An :class:`Economics`, of which a copy is fitted. Columns that it does not name are found "
        "from usual headers.",
        kind=EconomicsOptions,
        stored=False,
    )

    @property
    def unused(self) -> list[str]:
        """The columns that no model will read."""
        return [*self.drop, *filter(None, [self.id, self.group])]


class Time(Settings):
    time: str | None = _training(
        None, "COL", "A column of dates. The models are then tested on the latest rows."
    )


class Training(Time):
    models: str | Sequence[str] | Mapping[str, Any] = _training(
        ("logit", "rf", "lgbm"),
        "A,B",
        "The built-in models to try; for a history, also hazard. Others include gbc, xgb, cbc, "
        "ebm, cslogit and csboost.",
        more="Also a dict from a name to a built-in name, an estimator, an ``(estimator, grid)`` "
        "pair or a :class:`Family`.",
    )
    grid: str = _training(
        "small",
        "small|paper",
        "The settings to try for each built-in model: small, or paper for the larger set of the "
        "e-Profits paper.",
    )
    tune_on: Any = _training(
        "log-loss",
        "A,B",
        "What tuning tries to improve: one or more of log-loss, auc, accuracy, f1, emp and "
        "e-profits, or all. The first picks the winner.",
        more="Also :class:`Metric` objects or their scorers.",
    )
    calibrate: bool = _training(
        True,
        "",
        "Adjust each model's probabilities to match how often customers really left.",
        lambda _, on: bool(on),
    )
    holdout: Any = _training(
        0.3,
        "X",
        "The share of customers that is kept out of training, to test the models on.",
        kind=float,
        more="Also a scikit-learn splitter, the held-out rows, or a ``(train, test)`` pair of "
        "positions in the table.",
    )
    folds: Any = _training(
        5,
        "N",
        "The number of cross-validation folds.",
        kind=int,
        more="Also a scikit-learn splitter, or a list of pairs of positions in the whole table.",
    )
    repeats: int = _training(
        1,
        "N",
        "Repeat the study on this many splits of the customers, and count each model's wins. All "
        "other figures come from the first split.",
        whole(1),
    )
    tune_rows: int = _training(
        100_000, "N", "Cross-validate on a sample of at most this many rows.", whole(100)
    )
    jobs: int = _training(
        -1, "N", "Fits to run at once; -1 uses all cores. No result depends on it.", stored=False
    )
    scheduler: str | None = _training(
        None, "ADDRESS", "The address of a Dask scheduler, to run the fits there.", stored=False
    )


def _currency(name: str, value: Any) -> str:
    if len(sign := _text(name, value).strip()) > 8 or not re.fullmatch(r"[^\d\s-]+", sign):
        raise InputError(f"`{name}=` is a symbol such as $ or a code such as CHF, not {value!r}.")
    return sign


class Priced(Settings):
    currency: str | None = assumed(
        None,
        "SYMBOL",
        "The symbol or code to show on amounts, such as '$' or CHF. It converts nothing. If unset, "
        "that of the run or the ledger.",
        _currency,
    )


class Output(Settings):
    force: bool = running(False, "", "Replace what is at `out=`.")


class Progress(Settings):
    progress: bool = running(False, None, "Print choices and progress to standard error.")


class Judging(Priced, Progress, Output):
    threshold: Threshold = assumed(
        "break-even",
        "X",
        "Contact customers whose churn probability is above this number. With break-even, contact "
        "each customer for whom that is expected to pay.",
        check_threshold,
    )
    seed: int = option(
        "Run",
        0,
        "N",
        "Seeds the split, the bootstrap, and every model that has no seed of its own.",
        whole(0, 2**31 - 1),
    )
    out: FilePath | None = running(
        None, "FOLDER", "The run folder to write. Fits that it holds are reused if unchanged."
    )
