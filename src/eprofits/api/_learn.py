"""Who responds to which offer, from a randomised campaign."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from eprofits import _progress, diagnostics
from eprofits._docstrings import documented, with_example
from eprofits._frames import frame_like
from eprofits._money import Money
from eprofits._text import counted
from eprofits.api._command import command
from eprofits.api._examples import LEARN
from eprofits.api._experiment_sources import as_list, read_task
from eprofits.api._output_guard import OutputGuard
from eprofits.api._result import SAVING, HasRun, Result, RunKey
from eprofits.economics._economics import unit_economics
from eprofits.experiment._balance_checks import (
    choose_features,
    find_nonrandom_assignment,
    find_shifted_effects,
)
from eprofits.experiment._benchmark_learners import benchmark_learners, parse_effect_columns
from eprofits.experiment._cross_fitting import cross_fit
from eprofits.experiment._learning_task import LearningTask
from eprofits.experiment._policy_evaluation import (
    PolicyEvaluation,
    check_policy_names,
    evaluate_policies,
)
from eprofits.experiment._uplift_sample import fit_uplift
from eprofits.io._paths import local_path
from eprofits.io._writers import text_writer
from eprofits.report import _experiment_page, _html
from eprofits.report._check_page import unused_columns
from eprofits.report._figure import Figure
from eprofits.run import _folder as folder
from eprofits.run._run import Provenance, Run, learnt_key, learnt_run
from eprofits.run._storage import run_writers
from eprofits.settings._experiments import LearnSettings
from eprofits.settings._groups import FilePath

FOLDS = 5  # of the cross-fitting


@with_example(LEARN)
@dataclass(frozen=True, repr=False)
class Learning(Result, HasRun):
    """The result of :func:`learn`. :func:`plan` takes it in place of a run folder."""

    _record: PolicyEvaluation
    _run: Run
    _settings: dict[str, Any]
    _like: Any

    @property
    def policies(self) -> Any:
        """What each policy would have earned on these customers, as a frame."""
        policies = self._record.policies
        columns = {
            key: [getattr(policy, key) for policy in policies]
            for key in ("name", "profit", "contacted", "spend", "lead")
        }
        columns["low"] = [policy.interval[0] for policy in policies]
        columns["high"] = [policy.interval[1] for policy in policies]
        return frame_like(columns, self._like)

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The report's figures by name."""
        figure = _experiment_page.spend_figure(self._record, Money(self._run.currency))
        return {"spend": replace(figure, data=frame_like(figure.data, self._like))}

    def to_dict(self) -> dict[str, Any]:
        """Return what ``--json`` prints."""
        return super().to_dict() | RunKey(self._run.key).to_dict()

    def to_html(self) -> str:
        """Return the report: one page that works offline, and names no customer."""
        return _html.page(self._brief, self.figures)

    @documented(SAVING)
    def save(self, out: FilePath, *, force: bool = False) -> None:
        """Write the run folder. One that holds a finished run is replaced only with ``force``."""
        results = folder.versioned_json(self.to_dict())
        files = {folder.REPORT: text_writer(self.to_html()), folder.RESULTS: results}
        self._guard.write_run(
            local_path(out), run_writers(self._run, self._settings) | files, force
        )


@with_example(LEARN)
@command(LearnSettings)
def learn(settings: LearnSettings) -> Learning:
    """Learn who responds to each offer, and judge in money what acting on that would earn."""
    return learn_in_folds(settings, FOLDS)


def learn_in_folds(settings: LearnSettings, folds: int) -> Learning:
    guard = OutputGuard.from_settings(settings)
    if settings.out is not None:
        guard.check_run(local_path(settings.out), settings.force)
    task = read_task(settings)
    effect_columns = parse_effect_columns(settings.effect, task.sample)
    task = _screen_columns(task, list(effect_columns.values()), settings.keep)
    sample = task.sample
    benchmarks = benchmark_learners(effect_columns, settings.learners, task.features, settings.seed)
    check_policy_names(benchmarks, sample.offers)

    # Policies are judged by models that did not see the customer, and plans use one that saw all.
    scores = cross_fit(sample, task.features, benchmarks, folds=folds, seed=settings.seed)
    model = fit_uplift(sample, task.features, settings.seed)
    if not task.imbalances and not task.was_recorded:
        shifts = find_shifted_effects(sample, scores, task.features, settings.keep)
        diagnostics.emit(*(shift.warning for shift in shifts))
        task = replace(task, imbalances=shifts)
    roles = task.basis.customers.schema.table_roles
    terms = unit_economics(task.basis.customers.economics).terms
    evaluation = evaluate_policies(
        sample, scores, model, roles=roles, excluded=task.excluded, terms=terms
    )

    money = Money(settings.currency or task.basis.currency)
    doubt = _experiment_page.forecast_doubt(evaluation, task.imbalances, money)
    provenance = Provenance(
        key=learnt_key(task.basis.customers, [policy.to_dict() for policy in evaluation.policies]),
        winner=task.basis.risk_model_name,
        profits={policy.name: policy.profit for policy in evaluation.policies},
        beat_baselines=(),
        warnings=diagnostics.emitted(),
    )
    model = replace(model, doubt=doubt, errors=evaluation.effect_errors)
    run = learnt_run(task.basis.customers, model, provenance, money.currency)
    warnings = diagnostics.emitted_texts()
    learning = Learning(
        _record=evaluation,
        _brief=_experiment_page.learning_brief(evaluation, task, folds, warnings, money),
        _run=run,
        _settings=settings.stored() | {"command": "learn"},
        _like=_empty_frame_like(settings.experiment),
        _guard=guard,
    )
    if settings.out is not None:
        learning.save(settings.out, force=settings.force)
    return learning


def _screen_columns(
    task: LearningTask, effect_columns: list[str], keep: Collection[str]
) -> LearningTask:
    """Keep only the features that were known before the offer, and say what was found."""
    candidates = [name for name in task.features if name not in effect_columns]
    choice = choose_features(task.sample, candidates, keep)
    excluded = task.excluded | dict.fromkeys(effect_columns, "it is an effect to judge")
    excluded |= choice.excluded
    imbalances = task.imbalances
    if not task.was_recorded:
        imbalances = find_nonrandom_assignment(task.sample, choice.features) + imbalances
    _progress.say(f"Read {counted(len(task.sample), 'customer')}.", *task.choices)
    _progress.say(*unused_columns(excluded))
    diagnostics.emit(*(imbalance.warning for imbalance in imbalances), *choice.warnings)
    return replace(task, features=choice.features, excluded=excluded, imbalances=imbalances)


def _empty_frame_like(experiment: Any) -> Any:
    """It remembers the library of the caller's first table, without holding on to the table."""
    sources = as_list(experiment)
    return frame_like({"empty": np.empty(0)}, sources[0] if sources else None)
