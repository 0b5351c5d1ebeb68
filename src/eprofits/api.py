"""The whole jobs, as functions."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from eprofits import _console
from eprofits._inputs import DataWarning, InputError, counted, frame_like, whole_number
from eprofits._study import Study
from eprofits.metrics._payoffs import Threshold, check_threshold
from eprofits.study import _run_folder as run
from eprofits.study._families import DEFAULT_MODELS, resolve_families
from eprofits.study._objectives import DEFAULT, resolve_criteria
from eprofits.study._results import Results, cautions, judge
from eprofits.study._splits import splits
from eprofits.study._statistics import statistics, wins
from eprofits.study._store import Store
from eprofits.study._trials import Training, read_scores, screen_columns, train
from eprofits.study._tuning import Engine
from eprofits.study._what_if import BANDS, segments
from eprofits.study._workers import workers
from eprofits.tables._customers import Customers, prepare
from eprofits.tables._reading import read_table
from eprofits.tables._roles import resolve
from eprofits.tables._screening import Screening
from eprofits.value._economics import Economics

__all__ = ["Study", "compare", "evaluate"]

_Path = str | os.PathLike[str]


@dataclass
class _Job:
    """What :func:`compare` and :func:`evaluate` share: checks first, notes as they arise."""

    source: Any
    out: _Path | None
    force: bool
    progress: bool
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.out is not None:
            run.check_folder(Path(self.out), self.force)

    def say(self, text: str) -> None:
        if self.progress:
            _console.say(text)

    def warn(self, *texts: str) -> None:
        for text in texts:
            if text not in self.warnings:
                self.warnings.append(text)
                warnings.warn(text, DataWarning, stacklevel=3)

    def track(self, items: Iterable[Any], total: int, what: str) -> Iterable[Any]:
        return _console.track(items, total, what) if self.progress else items

    def announce(self, customers: Customers, screening: Screening) -> None:
        y = customers.y
        self.say(f"Read {counted(len(y), 'customer')}, of whom {y.sum():,} churned.")
        for text in customers.choices:
            self.say(text)
        for name, reason in screening.excluded.items():
            self.say(f"Left out {name!r}: {reason}.")
        self.warn(*customers.warnings, *screening.warnings)

    def finish(
        self,
        repeats: list[Results],
        segment: list[str],
        settings: dict[str, Any],
        model: dict[str, Any] | None = None,
        seconds: dict[str, dict[str, float]] | None = None,
    ) -> Study:
        results, trial = repeats[0], repeats[0].trial
        self.warn(*cautions(results))
        tables = statistics(results) | ({"wins": wins(repeats)} if len(repeats) > 1 else {})
        usual = BANDS[: 1 if trial.economics.curve_ is None else 2]
        by_segment = {by: segments(results, by) for by in (*usual, *segment)}
        libraries = ("eprofits", "numpy", "scikit-learn", "lightgbm", "skops")
        settings |= {
            "roles": trial.customers.roles,
            "churned": trial.customers.named_churned,
            "economics": trial.economics.get_params(),
            "threshold": trial.threshold,
            "seed": trial.seed,
            "versions": {name: version(name) for name in libraries},
        }
        like = frame_like({"empty": np.empty(0)}, self.source)
        study = Study(
            results, tables, by_segment, seconds or {}, tuple(self.warnings), settings, model, like
        )
        if self.out is not None:
            study.save(self.out, force=self.force)
        return study


def _names(*given: str | Iterable[str] | None) -> list[str]:
    return [name for each in given for name in ([each] if isinstance(each, str) else each or ())]


def compare(
    customers: Any,
    *,
    label: str | None = None,
    churned: object = None,
    id: str | None = None,
    economics: Economics | None = None,
    drop: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    models: str | Sequence[str] | Mapping[str, Any] = DEFAULT_MODELS,
    grid: str = "small",
    tune_on: Any = DEFAULT,
    calibrate: bool = True,
    threshold: Threshold = "break-even",
    holdout: Any = 0.3,
    folds: Any = 5,
    group: str | None = None,
    time: str | None = None,
    repeats: int = 1,
    segment: str | Sequence[str] = (),
    seed: int = 0,
    jobs: int = -1,
    scheduler: str | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
    out: _Path | None = None,
    force: bool = False,
    progress: bool = False,
) -> Study:
    """Train, tune and calibrate churn models, and measure their profit on held-out customers.

    Parameters
    ----------
    customers
        A data frame, or the path of a CSV or Parquet file.
    label, churned, id
        The label column, the value or values in it that mark a churner, and the id column.
        Whatever is not given is found from usual names.
    economics
        An :class:`Economics`. Columns that it does not name are found from usual headers. A copy
        is fitted on the training rows.
    drop, keep
        Columns to leave out, and columns to use even if they look like ids or leaks.
    models
        Built-in names, or a dict from a name to a built-in name, an estimator, an
        ``(estimator, grid)`` pair or a :class:`Family`.
    grid
        The built-in families' grids: ``"small"`` or ``"paper"``.
    tune_on
        One or more objectives, all scored from the same fits: names, :class:`Metric` objects or
        their scorers. The first picks the winner. ``"all"`` is the default and the paper's five.
    calibrate
        Whether to calibrate each model on its out-of-fold predictions.
    threshold
        Contact above this probability, or above each customer's own ``"break-even"``.
    holdout, folds
        The share of customers held out, and the number of folds in the rest. Either may be a
        scikit-learn splitter. ``holdout`` may also be the held-out rows or a ``(train, test)``
        pair, and ``folds`` a list of such pairs, as positions in the whole table.
    group, time
        A column whose rows stay on one side of every split, or one by which later rows are held
        out.
    repeats
        The number of splits over which to count wins. Everything else comes from the first.
    segment
        Columns to report profit by, besides value quintile and tenure band.
    seed
        Seeds the split, the bootstrap, and every estimator that has no seed of its own.
    jobs
        Fits to run at once; -1 uses all cores. The result does not depend on it.
    scheduler
        The address of a Dask scheduler, to run the fits there.
    encoding, decimal
        The file's text encoding, and its decimal mark where the file leaves that open.
    out, force
        A run folder to write, and whether it may replace a finished run. Finished fits are stored
        there, and reused if their data and settings are the same.
    progress
        Print choices and progress to standard error.
    """
    job = _Job(customers, out, force, progress)
    threshold, seed = check_threshold(threshold), whole_number("seed", seed, 0, 2**31 - 1)
    families, criteria = resolve_families(models, grid, seed), resolve_criteria(tune_on)
    how = Training(families, criteria, bool(calibrate), threshold, seed)
    table = read_table(
        customers, encoding=encoding, decimal=decimal, unused=_names(drop, id, group)
    )
    known = prepare(
        table, economics or Economics(), label=label, churned=churned, id=id, group=group, time=time
    )
    segment = [resolve(name, [*table.frame.columns, *BANDS]) for name in _names(segment)]
    parts = splits(known, holdout, folds, repeats, seed)
    screenings = [screen_columns(known, part.train, _names(drop), _names(keep)) for part in parts]
    job.announce(known, screenings[0])

    with workers(jobs, scheduler, job.say) as pool, TemporaryDirectory() as scratch:
        store = Store(Path(scratch) if out is None else Path(out, run.FITS))
        engine = Engine(pool, store, job.track, job.say, job.warn)
        first, model = train(known, customers, parts[0], screenings[0], how, engine)
        results = [judge(first)]
        # Later splits only count wins, which the first objective decides.
        how = replace(how, criteria=criteria[:1])
        for number, (part, screening) in list(enumerate(zip(parts, screenings, strict=True), 1))[
            1:
        ]:
            job.say(f"Split {number} of {len(parts)}.")
            results.append(judge(train(known, customers, part, screening, how, engine)[0]))
    for name, spent in engine.seconds.items():
        job.say(f"{name}: {spent['fitting']:,.1f} s fitting, {spent['scoring']:,.1f} s scoring.")

    settings = {
        "command": "compare",
        "models": list(families),
        "grid": grid,
        "tune_on": [each.name for each in criteria],
        "calibrate": how.calibrate,
        "features": screenings[0].features,
        "holdout": holdout if isinstance(holdout, float) else parts[0].how,
        "folds": len(parts[0].folds),
        "repeats": repeats,
    }
    return job.finish(results, segment, settings, model, engine.seconds)


def evaluate(
    customers: Any,
    *,
    score: str | Sequence[str],
    history: Any = None,
    label: str | None = None,
    churned: object = None,
    id: str | None = None,
    economics: Economics | None = None,
    drop: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    threshold: Threshold = "break-even",
    group: str | None = None,
    segment: str | Sequence[str] = (),
    seed: int = 0,
    encoding: str = "utf-8",
    decimal: str | None = None,
    out: _Path | None = None,
    force: bool = False,
    progress: bool = False,
) -> Study:
    """Give the verdict of :func:`compare` for churn probabilities that were made elsewhere.

    Parameters
    ----------
    score
        The column, or columns, of churn probabilities.
    history
        A frame or file with the same label and tenure columns, to fit retention on. Without it,
        retention is fitted on ``customers``.

    The other parameters are those of :func:`compare`; ``drop`` and ``keep`` decide what the
    simple rule may use.
    """
    job = _Job(customers, out, force, progress)
    threshold, seed = check_threshold(threshold), whole_number("seed", seed, 0, 2**31 - 1)
    table = read_table(
        customers, encoding=encoding, decimal=decimal, unused=_names(drop, id, group)
    )
    scores = list(dict.fromkeys(resolve(name, table.frame.columns) for name in _names(score)))
    if not scores:
        raise InputError("Name at least one column of churn probabilities with `score=`.")
    known = prepare(
        table,
        economics or Economics(),
        label=label,
        churned=churned,
        id=id,
        group=group,
        not_roles=scores,
    )
    screening = screen_columns(known, slice(None), _names(drop), _names(keep), scores)
    job.announce(known, screening)
    past = None if history is None else read_table(history, encoding=encoding, decimal=decimal)
    trial = read_scores(
        known, scores, past, screening, threshold=threshold, seed=seed, warn=job.warn
    )
    return job.finish([judge(trial)], _names(segment), {"command": "evaluate", "scores": scores})
