"""The verdict for scores made elsewhere, in memory or in the customers' own engine."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import narwhals as nw
import polars as pl
from sklearn.base import clone

from eprofits._inputs import InputError, whole_number
from eprofits.api._job import FilePath, Job, names
from eprofits.api._study import Study, announce, begin, finish
from eprofits.io._sources import is_path, read_table, reading
from eprofits.metrics._payoffs import Threshold, check_threshold
from eprofits.study.judging import _in_engine, _in_memory
from eprofits.study.judging._binning import simple_rule
from eprofits.study.judging._results import Results, Setup
from eprofits.study.training._train import read_history, read_scores, scores_method, screen_columns
from eprofits.tables._customers import Reading, prepare
from eprofits.tables._roles import resolve
from eprofits.tables._streaming import Stream, stream, stream_history, streamed
from eprofits.tables._tenure import SET_AS_OF, Dates
from eprofits.value._economics import Economics
from eprofits.value._in_engine import CHURNED, Priced, as_customers, learn, tally


def evaluate(
    customers: Any,
    *,
    score: str | Sequence[str],
    history: Any = None,
    label: str | None = None,
    churned: object = None,
    id: str | None = None,
    start: str | None = None,
    end: str | None = None,
    as_of: Any = None,
    date_order: str | None = None,
    economics: Economics | None = None,
    drop: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    threshold: Threshold = "break-even",
    group: str | None = None,
    segment: str | Sequence[str] = (),
    seed: int = 0,
    encoding: str = "utf-8",
    decimal: str | None = None,
    sheet: str | None = None,
    out: FilePath | None = None,
    force: bool = False,
    progress: bool = False,
) -> Study:
    """Give the verdict of :func:`compare` for churn probabilities that were made elsewhere.

    Parameters
    ----------
    customers
        As in :func:`compare`; or a lazy Polars, DuckDB, Dask or PySpark frame, which stays in its
        engine. A large Parquet file or folder is streamed.
    score
        The column, or columns, of churn probabilities.
    history
        A frame or file with the same label and tenure columns, to fit retention on. Without it,
        retention is fitted on ``customers``.

    The other parameters are those of :func:`compare`; ``drop`` and ``keep`` decide what the
    simple rule may use.
    """
    job = begin(out, force, progress)
    threshold, seed = check_threshold(threshold), whole_number("seed", seed, 0, 2**31 - 1)
    economics, dates = economics or Economics(), Dates(start, end, as_of, date_order)
    roles: dict[str, Any] = {"label": label, "id": id, "group": group}
    file: dict[str, Any] = {"encoding": encoding, "decimal": decimal}
    settings: dict[str, Any] = {"command": "evaluate"}
    if (frame := streamed(customers)) is None:
        table = read_table(customers, sheet=sheet, unused=names(drop, id, group), **file)
        scores = settings["scores"] = _scores(score, table.frame.columns)
        known = prepare(table, economics, churned=churned, dates=dates, not_roles=scores, **roles)
        screening = screen_columns(known, slice(None), names(drop), names(keep), scores)
        announce(job, known, screening)
        past = _past(history, known, file, job)
        trial = read_scores(known, scores, past, screening, threshold=threshold, seed=seed)
        study = finish(job, customers, [_in_memory.judge(trial)], names(segment), settings)
    else:
        with reading(customers, "Parquet file") if is_path(customers) else nullcontext():
            scores = settings["scores"] = _scores(score, list(frame.collect_schema()))
            rows = stream(frame, economics, dates, scores, churned, **roles)
            past, columns = _past(history, rows, file, job), (names(drop), names(keep))
            results = _streamed(job, rows, scores, past, columns, threshold, seed)
            study = finish(job, customers, [results], names(segment), settings)
    if out is not None:
        study.save(out, force=force)
    return study


def _scores(score: str | Sequence[str], columns: list[str]) -> list[str]:
    if not (scores := list(dict.fromkeys(resolve(name, columns) for name in names(score)))):
        raise InputError("Name at least one column of churn probabilities with `score=`.")
    return scores


def _counted(customers: Reading, counts: pl.DataFrame) -> pl.DataFrame:
    label = counts[CHURNED].alias(customers.roles["label"])
    return as_customers(customers.economics, counts).with_columns(label)


def _past(history: Any, customers: Reading, file: dict[str, Any], job: Job) -> pl.DataFrame | None:
    """The history's rows, or its counts, with a boolean label."""
    if history is None:
        return None
    if "clv" in customers.roles:
        raise InputError("Ready lifetime values need no retention curve, so leave out `history=`.")
    try:
        if (frame := streamed(history)) is None:
            past, said = read_history(read_table(history, **file), customers)
        else:
            frame, said = stream_history(frame, customers)
            counts = tally(customers.economics, frame, {}, {CHURNED: nw.col(CHURNED)})
            past = _counted(customers, counts)
    except InputError as error:
        raise InputError(
            f"In the history, which needs the same label and tenure: {error}"
        ) from error
    # The history may be an earlier export, so the customers' as-of date is not its own.
    job.warn(*(f"In the history: {note.removesuffix(SET_AS_OF)}" for note in said))
    return past


def _streamed(
    job: Job,
    customers: Stream,
    scores: list[str],
    past: pl.DataFrame | None,
    drop_and_keep: tuple[list[str], list[str]],
    threshold: Threshold,
    seed: int,
) -> Results:
    economics = clone(customers.economics)
    priced = Priced.of(economics, customers.frame, scores, **{CHURNED: nw.col(CHURNED)})
    learnt = _counted(customers, priced.counts) if past is None else past
    learn(economics, learnt, customers.roles["label"])
    rows = _in_engine.InEngine.of(customers, priced, scores, threshold)
    gain = rows.payoffs.gain(nw.col(CHURNED))
    rule, screening = simple_rule(customers, rows.frame, gain, scores, *drop_and_keep)
    announce(job, customers, screening)
    trial = Setup(
        customers=customers,
        economics=economics,
        held_out=False,
        rule=rule,
        threshold=threshold,
        seed=seed,
        excluded=screening.excluded,
        method=scores_method(customers.size, len(scores), past),
        learnt=learnt,
    )
    results = _in_engine.judge(trial, rows, scores)
    job.say(results.trial.method[-1])
    return results
