"""Who responds to which offer, from a randomised campaign."""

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
from eprofits.api._experiment_sources import experiment_of, several
from eprofits.api._output_guard import OutputGuard
from eprofits.api._result import SAVING, HasRun, Result
from eprofits.diagnostics import InputError
from eprofits.experiment._balance_checks import screened, shifted_by_columns
from eprofits.experiment._benchmark_learners import effect_columns, rivals
from eprofits.experiment._cross_fitting import BY_RISK, CrossFittedScores
from eprofits.experiment._policy_evaluation import PolicyEvaluation, evaluate_policies
from eprofits.io._paths import local
from eprofits.io._writers import text
from eprofits.report import _experiment_page, _html
from eprofits.report._check_page import unused_columns
from eprofits.report._figure import Figure
from eprofits.response._uplift import LEARNT
from eprofits.run import _folder as folder
from eprofits.run._run import Provenance, Run, learnt_run
from eprofits.run._storage import run_writers
from eprofits.settings._campaigns import LearnSettings
from eprofits.settings._groups import FilePath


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
        rows = self._record.policies
        columns = {
            key: [getattr(e, key) for e in rows]
            for key in ("name", "profit", "contacted", "spend", "lead")
        }
        ends = {key: [e.interval[at] for e in rows] for at, key in enumerate(("low", "high"))}
        return frame_like(columns | ends, self._like)

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The report's figures by name."""
        figure = _experiment_page.spend_figure(self._record, Money(self._run.currency))
        return {"spend": replace(figure, data=frame_like(figure.data, self._like))}

    def to_dict(self) -> dict[str, Any]:
        """Return what ``--json`` prints."""
        return super().to_dict() | {"run": self._run.key}

    def to_html(self) -> str:
        """Return the report: one page that works offline, and names no customer."""
        return _html.page(self._brief, self.figures)

    @documented(SAVING)
    def save(self, out: FilePath, *, force: bool = False) -> None:
        """Write the run folder. One that holds a finished run is replaced only with ``force``."""
        results = folder.versioned_json(self.to_dict())
        own = {folder.REPORT: text(self.to_html()), folder.RESULTS: results}
        self._guard.write_run(local(out), run_writers(self._run, self._settings) | own, force)


@with_example(LEARN)
@command(LearnSettings)
def learn(settings: LearnSettings) -> Learning:
    """Learn who responds to each offer, and judge in money what acting on that would earn."""
    guard, seed = OutputGuard.of(settings), settings.seed
    if settings.out is not None:
        guard.check_run(local(settings.out), settings.force)
    experiment = experiment_of(settings)
    columns = effect_columns(settings.effect, experiment)
    others = rivals(columns, settings.learners, seed)
    if taken := others.keys() & {BY_RISK, LEARNT}:
        raise InputError(f"A policy is already named {taken.pop()!r}. Give yours another name.")
    experiment = replace(
        experiment,
        inputs=[name for name in experiment.inputs if name not in columns.values()],
        excluded=experiment.excluded | dict.fromkeys(columns.values(), "it is an effect to judge"),
    )
    experiment, warnings = screened(experiment, settings.keep)
    _progress.say(f"Read {counted(len(experiment.y), 'customer')}.", *experiment.choices)
    _progress.say(*unused_columns(experiment.excluded))
    diagnostics.uncoded(*experiment.doubts, *warnings)

    scores, model = CrossFittedScores.of(experiment, others, seed), experiment.fitted(seed)
    diagnostics.uncoded(*shifted_by_columns(experiment, scores) if not experiment.doubts else ())
    found = evaluate_policies(experiment, scores, model)
    money = Money(settings.currency or experiment.currency)
    model = replace(model, doubt=_experiment_page.doubt(found, experiment.doubts, money))
    profits = {each.name: each.profit for each in found.policies}
    provenance = Provenance(
        winner=experiment.risk_model_name,
        profits=profits,
        beat_baselines=(),
        warnings=diagnostics.emitted(),
    )
    run = learnt_run(experiment.customers, model, provenance, money.currency)
    brief = _experiment_page.lessons_brief(found, experiment, diagnostics.emitted_texts(), money)
    like = frame_like({"empty": np.empty(0)}, *several(settings.experiment)[:1] or [None])
    result = Learning(
        found, brief, run, settings.stored() | {"command": "learn"}, like, _guard=guard
    )
    if settings.out is not None:
        result.save(settings.out, force=settings.force)
    return result
