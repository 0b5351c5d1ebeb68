"""The verdict for scores made elsewhere, in memory or in the customers' own engine."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import narwhals as nw
import polars as pl

from eprofits import diagnostics
from eprofits._docstrings import with_example
from eprofits.api._command import command
from eprofits.api._examples import EVALUATE
from eprofits.api._reading import announce, read_source
from eprofits.api._study import Study, check_output, evaluation_options, finish_study, for_customers
from eprofits.data._customers import CustomerTable
from eprofits.data._headers import resolve_column
from eprofits.data._labelled_table import read_retention_table
from eprofits.data._tenure import truncate_timestamps
from eprofits.data.infer._labelled_table import read_labelled_table, read_lazy_table
from eprofits.diagnostics import InputError
from eprofits.economics._lazy_payoffs import COUNT
from eprofits.economics._limits import Limits
from eprofits.evaluation._predictions import EvaluationOptions
from eprofits.evaluation._score_columns import ScoresInEngine, ScoresInMemory
from eprofits.io._paths import is_path
from eprofits.io._source import Source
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
    source = Source(settings.customers)
    if not _stays_in_engine(source, settings, options.limits):
        return _study_of(_read_into_memory(settings, options), settings)
    with source.refusing_damage():
        return _study_of(_leave_in_engine(source.lazy_frame, settings, options), settings)


def _study_of(scores: ScoresInMemory | ScoresInEngine, settings: EvaluateSettings) -> Study:
    announce(scores.customers, scores.screening)
    results = scores.results()
    return finish_study(
        settings,
        [results],
        segment_by=settings.segment,
        resolved_settings={"command": "evaluate", "scores": scores.names},
    )


def _stays_in_engine(source: Source, settings: EvaluateSettings, limits: Limits) -> bool:
    """A large file is read into memory after all if an option needs that. A lazy frame is not."""
    needs_memory = {
        "calibrate": settings.calibrate,
        "join": settings.join is not None,
        "offers": bool(limits.named),
        "budget": limits.scarce,
    }
    option = next((name for name, given in needs_memory.items() if given), None)
    if option is None:
        return source.lazy_frame is not None
    if not is_path(source.given) and source.lazy_frame is not None:
        raise InputError(
            f"`{option}=` needs the customers in memory, and a lazy frame stays in its engine.",
            code="needs-memory",
            hint=(
                "Collect it first.",
                "If you collect a random sample, scale any budget and capacities down to match.",
            ),
        )
    return False


def _read_into_memory(settings: EvaluateSettings, options: EvaluationOptions) -> ScoresInMemory:
    table = read_source(settings)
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


def _leave_in_engine(
    frame: Any, settings: EvaluateSettings, options: EvaluationOptions
) -> ScoresInEngine:
    names = _score_names(settings.score, frame.collect_schema())
    customers = read_lazy_table(frame, settings, names)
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
            table = source.read()
            frame = nw.from_native(truncate_timestamps(table.frame))
            diagnostics.emit(*table.warnings)
        history = read_retention_table(frame, customers, source.decimal)
    for warning in warnings:
        diagnostics.emit(warning.prefixed("In the history: "))
    return history
