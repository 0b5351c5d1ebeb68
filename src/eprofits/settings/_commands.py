"""The whole description of each command that reads or studies customers."""

from collections.abc import Sequence
from dataclasses import MISSING
from functools import partial
from pathlib import Path
from typing import Any

from eprofits.settings._checks import names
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

_scores = partial(option, "Scores")
_FILE = "A CSV, Excel or Parquet file of customers, or a database."
_HISTORY = "A file or a database of subscriptions with their dates, or of snapshots."
_LAZY = (
    "Also a data frame. A lazy Polars, DuckDB, Dask or PySpark frame stays in its engine, and a "
    "large Parquet file or folder is streamed."
)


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
    customers: Any = source("file", _FILE, FRAME, kw_only=False)
    segment: str | Sequence[str] = column(
        (), "COL", "A column to report profit by, besides value and tenure.", names
    )


class CompareSettings(Training, StudySettings, HistorySettings):
    pass


class DemoSettings(Training, Judging):
    economics: Any = assumed(None, None, "The demo's economics.", kind=Assumptions)


class EvaluateSettings(StudySettings):
    customers: Any = source("file", _FILE, _LAZY, kw_only=False)
    score: str | Sequence[str] = _scores(
        MISSING, "COL", "A column of churn probabilities. One is required.", names
    )
    history: Any = _scores(
        None,
        "FILE",
        "Fit retention on this table's label and tenure instead.",
        more="Also a frame, or a list of tables.",
        kind=list[Path],
        stored=False,
    )
