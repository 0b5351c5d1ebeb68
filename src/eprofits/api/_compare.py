"""Train models, and rank them by profit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from eprofits._inputs import whole_number
from eprofits.api._job import FilePath, names
from eprofits.api._study import Study, announce, begin, finish
from eprofits.io._sources import read_table
from eprofits.metrics._payoffs import Threshold, check_threshold
from eprofits.study.judging._in_memory import judge
from eprofits.study.judging._what_if import BANDS
from eprofits.study.storage import _folder as run
from eprofits.study.training._families import DEFAULT_MODELS, resolve_families
from eprofits.study.training._fit_cache import Store
from eprofits.study.training._objectives import DEFAULT, resolve_criteria
from eprofits.study.training._splits import splits
from eprofits.study.training._train import Training, screen_columns, train
from eprofits.study.training._tuning import Engine
from eprofits.study.training._workers import workers
from eprofits.tables._customers import prepare
from eprofits.tables._roles import resolve
from eprofits.tables._tenure import Dates
from eprofits.value._economics import Economics


def compare(
    customers: Any,
    *,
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
    tune_rows: int = 100_000,
    segment: str | Sequence[str] = (),
    seed: int = 0,
    jobs: int = -1,
    scheduler: str | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
    sheet: str | None = None,
    out: FilePath | None = None,
    force: bool = False,
    progress: bool = False,
) -> Study:
    """Train, tune and calibrate churn models, and measure their profit on held-out customers.

    Parameters
    ----------
    customers
        A data frame, or the path of a CSV, Excel or Parquet file.
    label, churned, id
        The label column, the value or values in it that mark a churner, and the id column.
        Whatever is not given is found from usual names.
    start, end, as_of, date_order
        The date columns to count tenure from, the day of the export, and ``"day-first"`` or
        ``"month-first"`` where the dates leave that open.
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
    tune_rows
        The most training rows to cross-validate on. Beyond them, a random sample is used.
    segment
        Columns to report profit by, besides value quintile and tenure band.
    seed
        Seeds the split, the bootstrap, and every estimator that has no seed of its own.
    jobs
        Fits to run at once; -1 uses all cores. The result does not depend on it.
    scheduler
        The address of a Dask scheduler, to run the fits there.
    encoding, decimal, sheet
        The file's text encoding; its decimal mark and its sheet, where the file leaves them open.
    out, force
        A run folder to write, and whether it may replace a finished run. Finished fits are stored
        there, and reused if their data and settings are the same.
    progress
        Print choices and progress to standard error.
    """
    job = begin(out, force, progress)
    threshold, seed = check_threshold(threshold), whole_number("seed", seed, 0, 2**31 - 1)
    families, criteria = resolve_families(models, grid, seed), resolve_criteria(tune_on)
    how = Training(families, criteria, bool(calibrate), threshold, seed)
    table = read_table(
        customers, encoding=encoding, decimal=decimal, sheet=sheet, unused=names(drop, id, group)
    )
    known = prepare(
        table,
        economics or Economics(),
        label=label,
        churned=churned,
        id=id,
        group=group,
        time=time,
        dates=Dates(start, end, as_of, date_order),
    )
    segment = [resolve(name, [*table.frame.columns, *BANDS]) for name in names(segment)]
    parts = splits(known, holdout, folds, repeats, seed, tune_rows)
    screenings = [screen_columns(known, part.train, names(drop), names(keep)) for part in parts]
    announce(job, known, screenings[0])

    if parts[0].sample < len(parts[0].train):
        job.say(f"Tuning on a random sample of {parts[0].sample:,} training customers.")

    with workers(jobs, scheduler, job.say) as pool, TemporaryDirectory() as scratch:
        store = Store(Path(scratch) if out is None else Path(out, run.FITS))
        engine = Engine(pool, store, job.track, job.say, job.warn)
        first = train(known, customers, parts[0], screenings[0], how, engine)
        results = [judge(first)]
        # Later splits only count wins, which the first objective decides.
        how = replace(how, criteria=criteria[:1])
        for number, (part, screening) in list(enumerate(zip(parts, screenings, strict=True), 1))[
            1:
        ]:
            job.say(f"Split {number} of {len(parts)}.")
            results.append(judge(train(known, customers, part, screening, how, engine)))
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
        "tune_rows": tune_rows,
    }
    study = finish(job, customers, results, segment, settings, engine.seconds)
    if out is not None:
        study.save(out, force=force)
    return study
