"""Who responds to which offer, from a randomised campaign."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from eprofits._inputs import InputError, counted, frame_like
from eprofits.api._guard import Guard
from eprofits.api._job import HasRun, Job, Outcome, run_of
from eprofits.api._plan import Plan
from eprofits.api._taking import takes
from eprofits.campaign._joining import is_list, read_list
from eprofits.campaign._lists import Campaign, nearby_run, of_lists
from eprofits.experiment._checks import screened, shifted_by_columns
from eprofits.experiment._experiment import Experiment
from eprofits.experiment._findings import Lessons, lessons
from eprofits.experiment._reading import read_experiment
from eprofits.experiment._rivals import effect_columns, rivals
from eprofits.experiment._scoring import BY_RISK, LEARNT, Scores
from eprofits.io._paths import local
from eprofits.io._sinks import text
from eprofits.io._sources import is_path, read_cells
from eprofits.report import _lessons, _page
from eprofits.report._figure import Figure
from eprofits.settings._campaigns import LearnSettings
from eprofits.settings._groups import File, FilePath
from eprofits.settings._option import values
from eprofits.study.storage import _folder as folder
from eprofits.study.storage._saved_run import Judged, Run


@dataclass(frozen=True, repr=False)
class Learning(Outcome, HasRun):
    """The result of :func:`learn`. :func:`plan` takes it in place of a run folder."""

    _found: Lessons
    _run: Run
    _settings: dict[str, Any]
    _like: Any

    @property
    def policies(self) -> Any:
        """What each policy would have earned on these customers, as a frame."""
        rows = self._found.policies
        columns = {
            key: [getattr(e, key) for e in rows]
            for key in ("name", "profit", "contacted", "spend", "lead")
        }
        ends = {key: [e.interval[at] for e in rows] for at, key in enumerate(("low", "high"))}
        return frame_like(columns | ends, self._like)

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The report's figures by name."""
        figure = _lessons.spend_figure(self._found)
        return {"spend": replace(figure, data=frame_like(figure.data, self._like))}

    def to_dict(self) -> dict[str, Any]:
        """Return what ``--json`` prints."""
        return super().to_dict() | {"run": self._run.key}

    def to_html(self) -> str:
        """Return the report: one page that works offline, and names no customer."""
        return _page.page(self._said, self.figures)

    def save(self, out: FilePath, *, force: bool = False) -> None:
        """Write the run folder. One that holds a finished run is replaced only with ``force``."""
        results = folder.versioned_json(self.to_dict())
        own = {folder.REPORT: text(self.to_html()), folder.RESULTS: results}
        self._guard.write_run(local(out), self._run.writers(self._settings) | own, force)


@takes(LearnSettings)
def learn(settings: LearnSettings) -> Learning:
    """Learn who responds to each offer, and judge in money what acting on that would earn."""
    job, guard, seed = Job(settings), Guard.of(settings), settings.seed
    if settings.out is not None:
        guard.check_run(local(settings.out), settings.force)
    experiment = _read(settings, job)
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
    job.say(f"Read {counted(len(experiment.y), 'customer')}.", *experiment.choices)
    job.say(*(f"Left out {name!r}: {why}." for name, why in experiment.excluded.items()))
    job.warn(*experiment.doubts, *warnings)

    scores, model = Scores.of(experiment, others, seed, job.track), experiment.fitted(seed)
    job.warn(*shifted_by_columns(experiment, scores) if not experiment.doubts else ())
    found = lessons(experiment, scores, model)
    model = replace(model, doubt=_lessons.doubt(found, experiment.doubts))
    profits = {each.name: each.profit for each in found.policies}
    run = replace(experiment.run, judged=Judged(profits, (), tuple(job.warnings)), responder=model)
    brief = _lessons.lessons_brief(found, experiment, tuple(job.warnings))
    like = frame_like({"empty": np.empty(0)}, *_several(settings.experiment))
    result = Learning(
        found, brief, run, settings.stored() | {"command": "learn"}, like, _guard=guard
    )
    if settings.out is not None:
        result.save(settings.out, force=settings.force)
    return result


def _several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given] * (given is not None)


def _read(settings: LearnSettings, job: Job) -> Experiment:
    if settings.outcome and settings.label:
        raise InputError("Name churn with `label=`, or another outcome with `outcome=`, not both.")
    if settings.outcome_value is not None and not settings.outcome:
        raise InputError("`outcome_value=` needs the column that it values. Name it in `outcome=`.")
    sources, how = (
        [*_several(settings.experiment), *_several(settings.outcomes)],
        values(settings, File),
    )
    tables = [each._contacts if isinstance(each, Plan) else each for each in sources]
    read = [_cells(each, how) for each in tables]
    places = [at for at, cells in enumerate(read) if is_list(cells)]
    if not places:
        if len(read) != 1 or settings.features is not None or settings.run is not None:
            raise InputError(
                "No table is a list that plan wrote. Pass such lists with their outcomes, or else "
                "one table alone with each customer's arm, outcome and features."
            )
        return read_experiment(read[0], settings, job.warn)

    outcomes = [cells for at, cells in enumerate(read) if at not in places]
    features: list[Any] = [read_cells(each, **how) for each in _several(settings.features)]
    features = features or [None]
    for given, what in ((outcomes, "of outcomes"), (features, "in `features=`")):
        if len(given) not in (1, len(places)):
            raise InputError(
                f"Give one table {what} for each list, in the same order, or one for all. There "
                f"are {counted(len(places), 'list')} and {counted(len(given), 'such table')}."
            )
    lists = [read_list(tables[at], settings, job.warn) for at in places]
    campaigns = [
        Campaign(each, outcomes[at % len(outcomes)], features[at % len(features)])
        for at, each in enumerate(lists)
    ]
    return of_lists(
        campaigns, _maker(sources[places[-1]], lists[-1], settings, job), settings, job.warn
    )


def _cells(source: Any, how: dict[str, Any]) -> Any:
    """The settings describe the user's own files. A list may still be as plan wrote it."""
    try:
        return read_cells(source, **how)
    except InputError as error:
        try:
            if is_list(cells := read_cells(source)):
                return cells
        except InputError:
            pass
        raise error from None


def _maker(source: Any, contacts: pl.DataFrame, settings: LearnSettings, job: Job) -> Run | None:
    """The run that made the last list."""
    key = contacts["run"][0] if "run" in contacts.columns else None
    if settings.run is not None:
        run = run_of(settings.run, job)
        if key not in (None, run.key):
            job.warn(
                "The list was not made by the run in `run=`, whose risks and values may differ."
            )
        return run
    if isinstance(source, Plan):
        return source._maker
    folders = [local(source).parent, Path()] if is_path(source) and key else []
    if found := nearby_run(str(key), folders):
        job.say(f"The list was made by the run in {str(found)!r}.")
    return Run.load(found, job.warn) if found else None
