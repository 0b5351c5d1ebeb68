"""Train models, and rank them by profit."""

from pathlib import Path
from tempfile import TemporaryDirectory

from eprofits.api._job import read
from eprofits.api._study import Study, begin, finish
from eprofits.io._paths import local
from eprofits.settings._commands import CompareSettings
from eprofits.settings._option import takes
from eprofits.study.judging._in_memory import InMemory
from eprofits.study.judging._results import judge
from eprofits.study.judging._what_if import BANDS
from eprofits.study.storage._folder import FITS
from eprofits.study.training._families import resolve_families
from eprofits.study.training._fit_cache import Store
from eprofits.study.training._objectives import resolve_criteria
from eprofits.study.training._splits import splits
from eprofits.study.training._train import train
from eprofits.study.training._tuning import Engine
from eprofits.study.training._workers import workers
from eprofits.tables._preparing import prepare
from eprofits.tables._roles import resolve
from eprofits.tables._screening import screen_columns


@takes(CompareSettings)
def compare(settings: CompareSettings) -> Study:
    """Train, tune and calibrate churn models, and measure their profit on held-out customers."""
    job, out = begin(settings), settings.out
    families = resolve_families(settings.models, settings.grid, settings.seed)
    criteria = resolve_criteria(settings.tune_on)
    known = prepare(read(settings), settings)
    segment = [resolve(name, [*known.source.frame.columns, *BANDS]) for name in settings.segment]
    first, *later = parts = splits(known, settings, settings.seed)
    screening, *others = (screen_columns(known, part.train, settings) for part in parts)
    job.announce(known, screening)
    if first.sample < len(first.train):
        job.say(f"Tuning on a random sample of {first.sample:,} training customers.")

    with workers(settings.jobs, settings.scheduler, job.say) as pool, TemporaryDirectory() as spare:
        store = Store(Path(spare) if out is None else local(out) / FITS)
        engine = Engine(pool, store, job.track, job.say, job.warn)
        trial, model = train(known, first, screening, settings, families, criteria, engine)
        results = [judge(trial, InMemory.of(trial))]
        for part, columns in zip(later, others, strict=True):
            job.say(f"Split {len(results) + 1} of {len(parts)}.")
            # Later splits only count wins, which the first objective decides.
            trial, _ = train(known, part, columns, settings, families, criteria[:1], engine)
            results.append(judge(trial, InMemory.of(trial)))
    for name, spent in engine.seconds.items():
        job.say(f"{name}: {spent['fitting']:,.1f} s fitting, {spent['scoring']:,.1f} s scoring.")

    resolved = {
        "command": "compare",
        "models": list(families),
        "tune_on": [each.name for each in criteria],
        "features": screening.features,
        "holdout": settings.holdout if isinstance(settings.holdout, float) else first.how,
        "folds": len(first.folds),
    }
    return finish(job, settings, results, segment, resolved, model, engine.seconds)
