"""The verdict for scores made elsewhere, in memory or in the customers' own engine."""

from collections.abc import Collection
from dataclasses import replace

import narwhals as nw
import polars as pl

from eprofits import diagnostics
from eprofits._docstrings import with_example
from eprofits.api._command import command
from eprofits.api._examples import EVALUATE
from eprofits.api._reading import announce
from eprofits.api._study import Study, check_output, evaluation_options, finish_study, for_customers
from eprofits.data._customers import CustomerTable, LazyCustomers
from eprofits.data._headers import resolve_column
from eprofits.data._labelled_table import read_retention_table, retention_columns
from eprofits.data._tenure import truncate_timestamps
from eprofits.data.infer._labelled_table import (
    read_batched_table,
    read_labelled_table,
    read_lazy_table,
)
from eprofits.data.infer._roles import copy_economics
from eprofits.data.joins._joined_source import open_source
from eprofits.diagnostics import InputError
from eprofits.economics._covariate_retention import Cox
from eprofits.economics._lazy_payoffs import COUNT
from eprofits.economics._limits import Limits
from eprofits.economics._retention_setting import curve_for
from eprofits.evaluation._predictions import EvaluationOptions
from eprofits.evaluation._score_columns import ScoresInEngine, ScoresInMemory
from eprofits.io._paths import is_path
from eprofits.io._source import Source
from eprofits.io._spilled_table import read_or_spill
from eprofits.io._tables import Table
from eprofits.settings._commands import EvaluateSettings


@with_example(EVALUATE)
@command(EvaluateSettings)
def evaluate(settings: EvaluateSettings) -> Study:
    """Give the verdict of :func:`compare` for churn probabilities that were made elsewhere.

    ``drop`` and ``keep`` decide what the simple rule may use.
    """
    check_output(settings)
    if not settings.score:
        raise InputError(
            "Name at least one column of churn probabilities with `score=`.", code="no-score-column"
        )
    options = evaluation_options(settings)
    needs_memory = _needs_memory(settings, options.limits)
    source = open_source(settings.customers, settings)
    if needs_memory:
        table = source.read(unused=settings.unused)
        return _study_of(_in_memory(table, settings, options), settings)
    if source.lazy_frame is None:
        return _study_of(_from_one_reading(source, settings, options), settings)
    with source.refusing_damage():
        names = _score_names(settings.score, source.lazy_frame.collect_schema())
        customers = read_lazy_table(source.lazy_frame, settings, names)
        return _study_of(_in_engine(customers, names, settings, options), settings)


def _study_of(scores: ScoresInMemory | ScoresInEngine, settings: EvaluateSettings) -> Study:
    announce(scores.customers, scores.screening)
    results = scores.results()
    return finish_study(
        settings,
        [results],
        segment_by=settings.segment,
        resolved_settings={"command": "evaluate", "scores": scores.names},
    )


def _needs_memory(settings: EvaluateSettings, limits: Limits) -> bool:
    """A large file is read into memory after all if an option needs that. A lazy frame is not."""
    needs_memory = {
        "calibrate": settings.calibrate,
        "offers": bool(limits.named),
        "budget": limits.scarce,
    }
    option = next((name for name, given in needs_memory.items() if given), None)
    if is_path(settings.customers) or Source(settings.customers).lazy_frame is None:
        return option is not None or _has_cox_model(settings)
    if option is not None:
        raise InputError(
            f"`{option}=` needs the customers in memory, and a lazy frame stays in its engine.",
            code="needs-memory",
            hint=(
                "Collect it first.",
                "If you collect a random sample, scale any budget and capacities down to match.",
            ),
        )
    return False


def _has_cox_model(settings: EvaluateSettings) -> bool:
    """It gives each customer their own curve, so they cannot be counted in groups."""
    return isinstance(curve_for(copy_economics(settings).retention), Cox)


def _from_one_reading(
    source: Source, settings: EvaluateSettings, options: EvaluationOptions
) -> ScoresInMemory | ScoresInEngine:
    """How large a text file or a table in a database is shows only once it has been read."""
    table = read_or_spill(source).table(unused=settings.unused)
    if isinstance(table, Table):
        return _in_memory(table, settings, options)
    names = _score_names(settings.score, table.rows.columns)
    customers = replace(read_batched_table(table, settings, names), joined=table.layout.joined)
    return _in_engine(customers, names, settings, options)


def _in_memory(
    table: Table, settings: EvaluateSettings, options: EvaluationOptions
) -> ScoresInMemory:
    columns = table.frame.columns
    names = _score_names(settings.score, columns)
    customers = replace(read_labelled_table(table, settings, names), joined=table.joined)
    return ScoresInMemory(
        customers,
        names,
        options=for_customers(options, customers),
        history=_retention_history(customers, settings),
        columns=settings,
        calibrate=settings.calibrate,
    )


def _in_engine(
    customers: LazyCustomers,
    names: list[str],
    settings: EvaluateSettings,
    options: EvaluationOptions,
) -> ScoresInEngine:
    return ScoresInEngine(
        customers,
        names,
        options=options,
        history=_retention_history(customers, settings),
        columns=settings,
        for_report=settings.out is not None,
    )


def _score_names(given: Collection[str], columns: Collection[str]) -> list[str]:
    """As the table spells them, and each only once."""
    return list(dict.fromkeys(resolve_column(name, columns) for name in given))


def _retention_history(customers: CustomerTable, settings: EvaluateSettings) -> pl.DataFrame | None:
    """The rows of ``history=``, which the retention curve is then fitted on."""
    if settings.history is None:
        return None
    if "clv" in customers.roles:
        raise InputError(
            "Ready lifetime values need no retention curve, so leave out `history=`.",
            code="history-with-ready-values",
        )
    sources = settings.history if isinstance(settings.history, list | tuple) else [settings.history]
    parts = [
        _read_history(
            Source(given, encoding=settings.encoding, decimal=settings.decimal), customers
        )
        for given in sources
    ]
    if not parts:
        return None
    # A row stands for one customer, unless an engine counted them.
    count_if_present = pl.col(f"^{COUNT}$")
    return pl.concat(parts, how="diagonal_relaxed").with_columns(count_if_present.fill_null(1))


def _read_history(source: Source, customers: CustomerTable) -> pl.DataFrame:
    context = "In the history, which needs the same label and tenure: "
    with (
        diagnostics.revising_errors(lambda error: error.prefixed(context)),
        diagnostics.capture() as warnings,
    ):
        frame = source.lazy_frame
        if frame is None:
            frame = nw.from_native(truncate_timestamps(_rows_of_history(source, customers)))
        history = read_retention_table(frame, customers, source.decimal)
    for warning in warnings:
        diagnostics.emit(warning.prefixed("In the history: "))
    return history


def _rows_of_history(source: Source, customers: CustomerTable) -> pl.DataFrame:
    """Of a large table, only the columns that the curve needs."""
    table = read_or_spill(source).table()
    if isinstance(table, Table):
        diagnostics.emit(*table.warnings)
        return table.frame
    diagnostics.emit(*table.layout.warnings)
    needed = retention_columns(customers)
    return table.rows.frame([resolve_column(name, table.rows.columns) for name in needed])
