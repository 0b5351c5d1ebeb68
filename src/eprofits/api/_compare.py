"""Train models, and rank them by profit."""

from dataclasses import replace

from eprofits import _progress
from eprofits._docstrings import with_example
from eprofits.api._command import command
from eprofits.api._examples import COMPARE
from eprofits.api._reading import announce, read_customers, read_ledger, read_source
from eprofits.api._replaced_run import check_against_replaced_run
from eprofits.api._study import Study, check_output, evaluation_options, finish_study, for_customers
from eprofits.data._headers import resolve_column
from eprofits.data.infer._feature_screening import screen_columns
from eprofits.economics._limits import Limits
from eprofits.evaluation._in_memory import InMemory
from eprofits.evaluation._results import compute_results
from eprofits.evaluation._segments import BY_TENURE, BY_VALUE
from eprofits.io._paths import local_path
from eprofits.run._folder import FITS
from eprofits.selection._families import ModelChoice, is_thread_safe
from eprofits.selection._fit_runner import open_fit_runner
from eprofits.selection._objectives import TuningObjective, resolve_objectives
from eprofits.selection._splits import SplitOptions
from eprofits.selection._training import Trainer
from eprofits.selection._validation_design import validation_design
from eprofits.settings._commands import CompareSettings


@with_example(COMPARE)
@command(CompareSettings)
def compare(settings: CompareSettings) -> Study:
    """Train, tune and calibrate churn models, and measure their profit on held-out customers.

    A dated history is judged by a backtest on its latest months.
    """
    # Whatever can be refused without the customers is refused before a long read.
    check_output(settings)
    models = ModelChoice(
        settings.models,
        grid=settings.grid,
        seed=settings.seed,
        by_default=not settings.was_given("models"),
    )
    options = evaluation_options(settings)
    objectives = _objectives(settings, options.limits)
    ledger = read_ledger(settings)

    # Read the customers, split them, and choose the features from each split's training rows.
    customers = read_customers(read_source(settings), settings, settings.seed, ledger)
    check_against_replaced_run(customers, settings, ledger)
    options = for_customers(options, customers)
    segmentations = [*customers.source.frame.columns, BY_VALUE, BY_TENURE]
    segment_by = [resolve_column(name, segmentations) for name in settings.segment]
    user_frame = None if customers.joined else settings.customers  # which lacks joined columns
    design = validation_design(customers, user_frame)
    splits = design.splits(_split_options(settings))
    families = design.families(models, splits, options.limits)
    screenings = [screen_columns(customers, split.train, settings) for split in splits]
    announce(customers, screenings[0])
    if splits[0].sample_size is not None:
        _progress.say(f"Tuning on a random sample of {splits[0].sample_size:,} training rows.")

    # Train and evaluate on each split.
    with open_fit_runner(
        cache_folder=None if settings.out is None else local_path(settings.out) / FITS,
        jobs=settings.jobs,
        threads=all(is_thread_safe(family) for family in families.values()),
    ) as runner:
        trainer = Trainer(
            families=families,
            objectives=objectives,
            calibrate=settings.calibrate,
            options=options,
            runner=runner,
        )
        predictions, winner = design.train(trainer, splits[0], screenings[0])
        repeats = [compute_results(predictions, InMemory(predictions))]
        # Later splits only count wins, which the first objective decides.
        later_trainer = replace(trainer, objectives=objectives[:1])
        for split, screening in zip(splits[1:], screenings[1:], strict=True):
            _progress.say(f"Split {len(repeats) + 1} of {len(splits)}.")
            predictions, _ = design.train(later_trainer, split, screening)
            repeats.append(compute_results(predictions, InMemory(predictions)))
        model = design.final_model(trainer, winner, repeats[0])
    for family, seconds in runner.seconds.items():
        _progress.say(
            f"{family}: {seconds['fitting']:,.1f} s fitting, {seconds['scoring']:,.1f} s scoring."
        )

    resolved_settings = {
        "command": "compare",
        "models": list(families),
        "default_models": models.by_default,  # whose forest is smaller than one asked for by name
        "tune_on": [objective.name for objective in objectives],
        "features": screenings[0].features,
        "holdout": settings.holdout if isinstance(settings.holdout, float) else splits[0].how,
        "folds": len(splits[0].folds),
    }
    return finish_study(
        settings,
        repeats,
        segment_by=segment_by,
        resolved_settings=resolved_settings,
        model=model,
        seconds=runner.seconds,
    )


def _objectives(settings: CompareSettings, limits: Limits) -> list[TuningObjective]:
    # Log loss counts every customer, but a limited list takes only the few at the top.
    if limits.scarce and not settings.was_given("tune_on"):
        return resolve_objectives("e-profits")
    return resolve_objectives(settings.tune_on)


def _split_options(settings: CompareSettings) -> SplitOptions:
    return SplitOptions(
        holdout=settings.holdout,
        folds=settings.folds,
        repeats=settings.repeats,
        tune_rows=settings.tune_rows,
        seed=settings.seed,
    )
