"""The whole description of each command that reads or studies customers."""

from collections.abc import Sequence
from dataclasses import MISSING
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from eprofits.settings._checks import among, between, names
from eprofits.settings._economics import Assumptions, assumed, column
from eprofits.settings._groups import (
    FRAME,
    Columns,
    FilePath,
    Judging,
    Output,
    Progress,
    Time,
    Training,
    running,
)
from eprofits.settings._history import Histories
from eprofits.settings._option import option, source

_scores, _campaign = partial(option, "Scores"), partial(option, "Campaign")
_FILE = "A CSV, Excel or Parquet file of customers, or a database."
_HISTORY = "A file or a database of subscriptions with their dates, or of snapshots."
_LAZY = (
    "Also a data frame. A lazy Polars, DuckDB, Dask or PySpark frame stays in its engine, and a "
    "large Parquet file or folder is streamed."
)


class Unset(str):
    """A default, which can be told from the same word when a user gives it."""


class HistorySettings(Histories, Columns):
    pass


class PrepareSettings(Progress, Output, HistorySettings):
    not_from_file = ("out", "force")
    customers: Any = source("file", _HISTORY, FRAME, kw_only=False)
    out: FilePath | None = running(None, "FILE", "The table to write, as .parquet, .csv or .xlsx.")


class CheckSettings(Output, Time, HistorySettings):
    not_from_file = ("out", "force")
    customers: Any = source("file", _FILE, FRAME, kw_only=False)
    out: FilePath | None = running(None, "FILE", "The settings file to write, as .toml.")


class StudySettings(Judging, Columns):
    # In a settings file these are a plan's, and must not change how the models are ranked.
    not_from_file: ClassVar[tuple[str, ...]] = ("budget", "budget_on", "offer")
    customers: Any = source("file", _FILE, FRAME, kw_only=False)
    segment: str | Sequence[str] = column(
        (), "COL", "A column to report profit by, besides value and tenure.", names
    )
    budget: float | None = _campaign(
        None,
        "X",
        "The most that one campaign over all customers may spend. Models are ranked within it.",
        between(0),
    )
    budget_on: str = _campaign(
        "worst-case",
        "SPEND",
        "What the budget caps: the worst-case spend, if all take the offer, or the expected one.",
        check=among("worst-case", "expected"),
    )
    offers: Any = _campaign(
        (),
        "NAME:KEY=X,...",
        "An offer, with its cost or offer_rate, contact_cost, accept_rate and capacity. A customer "
        "gets at most one. Without any, the offer is that of the economics.",
        kind=list[str],
        more="Pass :class:`Offer` objects.",
        flag="offer",
        stored=False,
    )


class CompareSettings(Training, StudySettings, HistorySettings):
    tune_on: Any = option(
        "Training",
        Unset("log-loss"),
        "A,B",
        "What tuning tries to improve: one or more of log-loss, auc, accuracy, f1, emp and "
        "e-profits, or all. The first picks the winner. With a budget or a capacity, the "
        "default becomes e-profits.",
        more="Also :class:`Metric` objects or their scorers.",
    )


class DemoSettings(Training, Judging):
    economics: Any = assumed(None, None, "The demo's economics.", kind=Assumptions)


class EvaluateSettings(StudySettings):
    # In a settings file, calibrate is about the models that compare trains.
    not_from_file = (*StudySettings.not_from_file, "calibrate")
    customers: Any = source("file", _FILE, _LAZY, kw_only=False)
    score: str | Sequence[str] = _scores(
        MISSING, "COL", "A column of churn probabilities. One is required.", names
    )
    calibrate: bool = _scores(
        False,
        "",
        "Turn scores on any scale into churn probabilities. A plan then uses those too.",
        lambda _, on: bool(on),
    )
    history: Any = _scores(
        None,
        "FILE",
        "Other customers, with the same label and tenure, to learn the retention curve from.",
        more="Also a frame, or a list of tables.",
        kind=list[Path],
        stored=False,
    )
