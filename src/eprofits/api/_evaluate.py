"""The verdict for scores made elsewhere, in memory or in the customers' own engine."""

from contextlib import nullcontext
from typing import Any

import narwhals as nw
import polars as pl

from eprofits import _progress, diagnostics
from eprofits._docstrings import with_example
from eprofits.api._command import command
from eprofits.api._examples import EVALUATE
from eprofits.api._reading import announce, read_source
from eprofits.api._study import Study, check_output, finish, limits_of
from eprofits.data._customers import CustomerTable
from eprofits.data._headers import resolve
from eprofits.data._labelled_table import read_retention_table
from eprofits.data._tenure import by_day
from eprofits.data.infer._labelled_table import read_labelled_table, read_lazy_table
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.economics._lazy_payoffs import COUNT
from eprofits.economics._limits import Limits
from eprofits.evaluation._score_columns import judge_scores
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
    source = Source(settings.customers)
    if not settings.score:
        raise InputError("Name at least one column of churn probabilities with `score=`.")
    limits = limits_of(settings)
    frame = _streamed(source, settings, limits)
    table = read_source(settings) if frame is None else None
    # A streamed file shows its damage only as it is read.
    with source.refusing_damage() if table is None else nullcontext():
        columns = (table.frame if table else frame).collect_schema()
        scores = list(dict.fromkeys(resolve(name, columns) for name in settings.score))
        known = (
            read_labelled_table(table, settings, scores)
            if table
            else read_lazy_table(frame, settings, scores)
        )
        limits, past = (
            limits.spelt(lambda name: resolve(name, columns)),
            _past(known, settings),
        )
        results = judge_scores(known, scores, past, settings, limits, announce)
        if not table:
            _progress.say(results.trial.method[-1])
        resolved = {"command": "evaluate", "scores": scores}
        return finish(settings, [results], settings.segment, resolved)


def _streamed(source: Source, settings: EvaluateSettings, limits: Limits) -> Any:
    """The customers' lazy frame, or none if they are to be read into memory."""
    asked = {"calibrate": settings.calibrate, "offers": limits.named, "budget": limits.scarce}
    if not (needs := [name for name, given in asked.items() if given]):
        return source.lazy_frame
    if not is_path(source.given) and source.lazy_frame is not None:
        raise InputError(
            f"`{needs[0]}=` needs the customers in memory, and a lazy frame stays in its engine. "
            "Collect it first. If you collect a random sample, scale any budget and capacities "
            "down to match."
        )
    return None


def _past(customers: CustomerTable, settings: EvaluateSettings) -> pl.DataFrame | None:
    if (given := settings.history) is None:
        return None
    if "clv" in customers.roles:
        raise InputError("Ready lifetime values need no retention curve, so leave out `history=`.")
    parts = []
    for history in given if isinstance(given, list | tuple) else [given]:
        try:
            source = Source(history, encoding=settings.encoding, decimal=settings.decimal)
            frame = source.lazy_frame
            notes: list[Diagnostic] = []
            if frame is None:
                table = source.read()
                frame, notes = nw.from_native(by_day(table.frame)), list(table.warnings)
            with diagnostics.capture() as warnings:
                past = read_retention_table(frame, customers, settings.decimal)
        except InputError as error:
            needs = "In the history, which needs the same label and tenure"
            raise InputError(f"{needs}: {error}") from error
        diagnostics.emit(*(note.prefixed("In the history: ") for note in notes + warnings))
        parts.append(past)
    whole = pl.concat(parts, how="diagonal_relaxed") if parts else None
    # A row stands for one customer, unless an engine counted them.
    return whole if whole is None else whole.with_columns(pl.col(f"^{COUNT}$").fill_null(1))
