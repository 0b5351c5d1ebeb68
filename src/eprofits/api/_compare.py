"""Train models, and rank them by profit."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from eprofits import _progress
from eprofits._docstrings import with_example
from eprofits.api._command import command
from eprofits.api._examples import COMPARE
from eprofits.api._reading import announce, read_customers
from eprofits.api._study import Study, check_output, finish, limits_of
from eprofits.data._headers import resolve
from eprofits.data.history._panel import Panel
from eprofits.data.infer._feature_screening import screen_columns
from eprofits.evaluation._in_memory import InMemory
from eprofits.evaluation._predictions import HeldOutPredictions
from eprofits.evaluation._results import judge
from eprofits.evaluation._sensitivity import BANDS
from eprofits.io._paths import local
from eprofits.risk._ensemble import Ensemble
from eprofits.run._folder import FITS
from eprofits.selection._backtest import backtest, backtests
from eprofits.selection._families import BY_DEFAULT, FOR_HISTORIES, resolve_families, shares
from eprofits.selection._final_fit import FinalFit, fit_whole_history
from eprofits.selection._fit_cache import FitCache
from eprofits.selection._fit_runner import FitRunner
from eprofits.selection._objectives import resolve_criteria
from eprofits.selection._splits import splits
from eprofits.selection._train import train
from eprofits.selection._workers import workers
from eprofits.settings._commands import CompareSettings


@with_example(COMPARE)
@command(CompareSettings)
def compare(settings: CompareSettings) -> Study:
    """Train, tune and calibrate churn models, and measure their profit on held-out customers.

    A dated history is judged by a backtest on its latest months.
    """
    check_output(settings)
    out = settings.out
    seed = settings.seed
    given = settings.models
    usual = not settings.was_given("models")
    # This comes before a long read, for its errors.
    families = resolve_families(given, settings.grid, seed, BY_DEFAULT if usual else {})
    limits, tune_on = limits_of(settings), settings.tune_on
    # Log loss counts every customer, but a limited list takes only the few at the top.
    criteria = resolve_criteria(
        "e-profits" if limits.scarce and not settings.was_given("tune_on") else tune_on
    )
    known = read_customers(settings, seed)
    limits = limits.spelt(lambda name: resolve(name, known.frame.columns))
    segment = [resolve(name, [*known.source.frame.columns, *BANDS]) for name in settings.segment]
    study: Callable[..., tuple[HeldOutPredictions, Ensemble]] = train
    if isinstance(known, Panel):
        study, parts = backtest, backtests(known, settings)
        models = [*families, "hazard"] if usual else given
        families = resolve_families(models, settings.grid, seed, FOR_HISTORIES)
    else:
        parts = splits(known, settings)
    first, *later = parts
    screening, *others = (screen_columns(known, part.train, settings) for part in parts)
    announce(known, screening)
    if first.sample < len(first.train):
        _progress.say(f"Tuning on a random sample of {first.sample:,} training rows.")

    where = settings.jobs, settings.scheduler, all(map(shares, families.values()))
    with workers(*where) as pool, TemporaryDirectory() as spare:
        store = FitCache(Path(spare) if out is None else local(out) / FITS)
        engine = FitRunner(pool, store)
        trial, winner = study(known, first, screening, settings, families, criteria, limits, engine)
        results = [judge(trial, InMemory.of(trial))]
        for part, columns in zip(later, others, strict=True):
            _progress.say(f"Split {len(results) + 1} of {len(parts)}.")
            # Later splits only count wins, which the first objective decides.
            trial, _ = study(known, part, columns, settings, families, criteria[:1], limits, engine)
            results.append(judge(trial, InMemory.of(trial)))
        model: Ensemble | FinalFit = winner
        if isinstance(known, Panel):
            model = fit_whole_history(known, results[0], winner, settings.calibrate, seed, engine)
    for name, spent in engine.seconds.items():
        _progress.say(
            f"{name}: {spent['fitting']:,.1f} s fitting, {spent['scoring']:,.1f} s scoring."
        )

    resolved = {
        "command": "compare",
        "models": list(families),
        "default_models": usual,  # whose forest is smaller than one that is asked for by name
        "tune_on": [each.name for each in criteria],
        "features": screening.features,
        "holdout": settings.holdout if isinstance(settings.holdout, float) else first.how,
        "folds": len(first.folds),
    }
    return finish(settings, results, segment, resolved, model, engine.seconds)
