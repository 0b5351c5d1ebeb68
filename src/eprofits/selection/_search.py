"""The grid search.

Every point of every family's grid is fitted once in each fold, and each objective then chooses
from those same fits. Two things save fits. Points that differ only in their number of trees share
one. And the points of a built-in family first race on a fold or two, after which only the leaders
go on to the other folds.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from eprofits import _progress, diagnostics
from eprofits._arrays import Floats, Indices
from eprofits._text import counted
from eprofits.diagnostics import InputError
from eprofits.evaluation._leaderboard import Tuning
from eprofits.evaluation._predictions import AVERAGE, Candidate
from eprofits.models._calibration import Calibration
from eprofits.models._wrapping import cost_model, fill_seeds, last_step
from eprofits.risk._ensemble import Member, calibrated
from eprofits.selection._families import Family, is_raced, is_rule, is_thread_safe
from eprofits.selection._fit_cache import (
    data_fingerprint,
    estimator_fingerprint,
    fingerprint,
    is_single_use,
)
from eprofits.selection._fit_runner import FitRunner
from eprofits.selection._fitting import (
    TREES,
    Fit,
    FitResult,
    TrainingData,
    has_staged_predictions,
    trees_setting,
)
from eprofits.selection._objectives import TuningObjective, ValidationFold
from eprofits.selection._rule_of_thumb import clearly_beats
from eprofits.selection._splits import Split

_DECISIVE_ROWS = 5000  # from which one fold is enough to tell settings apart


@dataclass(frozen=True)
class _GridPoint:
    """One combination of a family's settings."""

    family: str
    position: int  # in the family's grid
    settings: dict[str, Any]
    trees: int  # 0 unless a fit with more trees also gives its predictions


@dataclass(frozen=True)
class _FitGroup:
    """Grid points that one fit serves: they differ at most in their number of trees."""

    points: list[_GridPoint]
    largest: _GridPoint  # the one that is fitted
    tree_counts: tuple[int, ...]  # one for each row of the fit's scores
    fingerprint: str
    # After a race, only those for which it led, so that no objective changes another's choice.
    objectives: list[str]


@dataclass(frozen=True)
class _Choice:
    """A grid point with its cross-validation score under one objective."""

    point: _GridPoint
    score: float
    calibration: Calibration | None
    probability: Floats  # out of fold, the folds end to end

    def merit(self, sign: int) -> tuple[float, int]:
        # As in GridSearchCV, the earliest in the grid wins a tie.
        return sign * self.score, -self.point.position


class _Refit(NamedTuple):
    scores: Floats  # of the held-out rows
    model: Any  # kept only for the first objective


_Choices: TypeAlias = dict[str, dict[str, _Choice]]  # by objective, then by family
_Refits: TypeAlias = dict[tuple[str, int], _Refit]  # by family and position in its grid


class GridSearch:
    """One search, over all the families and objectives, on one split."""

    def __init__(
        self,
        *,
        families: dict[str, Family],
        objectives: list[TuningObjective],
        data: TrainingData,
        split: Split,
        folds: list[ValidationFold],
        groups: Indices | None,
        calibrate: bool,
        seed: int,
        runner: FitRunner,
    ) -> None:
        self._families = families
        self._objectives = {objective.name: objective for objective in objectives}
        self._deciding_objective = objectives[0].name
        self._scorers = {
            objective.name: [objective.scorer_for(fold) for fold in folds]
            for objective in objectives
        }
        self._data = data
        self._split = split
        self._groups = groups
        self._calibrate = calibrate
        self._seed = seed
        self._runner = runner
        self._data_key = data_fingerprint(data)
        self._fold_keys = [fingerprint(self._data_key, train, test) for train, test in split.folds]
        self._finished_fits: set[str] = set()
        self._failures: dict[str, dict[int, str]] = defaultdict(dict)  # by family, then position

    def run(self) -> tuple[list[Candidate], list[Member]]:
        """Each objective's candidates, best first, and the fitted models that make the winner."""
        finalists = self._race(self._fit_groups())
        choices = self._cross_validate(finalists, first_fold=0)
        self._report_failures(any_succeeded=bool(choices[self._deciding_objective]))
        refits = self._refit(choices)

        candidates = []
        for name, objective in self._objectives.items():
            candidates += self._rank(objective, choices[name], refits)

        members = []
        for family, choice in choices[self._deciding_objective].items():
            refit = refits.get((family, choice.point.position))
            is_blended = candidates[0].name == AVERAGE and not is_rule(self._families[family])
            if refit is not None and (candidates[0].name == family or is_blended):
                encode = bool(self._families[family].encode)
                members.append(Member(refit.model, encode, choice.calibration))
        return candidates, members

    def _fit_groups(self) -> list[_FitGroup]:
        groups = []
        for name, family in self._families.items():
            family_groups = [
                self._fit_group(points) for points in _points_sharing_fits(name, family, self._seed)
            ]
            if any(is_single_use(group.fingerprint) for group in family_groups):
                _progress.say(
                    f"{name!r} cannot resume from saved fits, and is trained anew on every run, "
                    "because it holds a lambda or code that is not saved in a file."
                )
            groups += family_groups
        return groups

    def _fit_group(self, points: list[_GridPoint]) -> _FitGroup:
        largest = max(points, key=lambda point: point.trees)
        tree_counts = sorted({point.trees for point in points})
        estimator = self._estimator(largest)
        if largest.trees:
            last_step(estimator).set_params(**{TREES: 1})  # the counts are hashed beside it
        key = estimator_fingerprint(estimator)
        if not is_single_use(key):
            key = fingerprint(key, tree_counts, self._families[largest.family].encode)
        return _FitGroup(points, largest, tuple(tree_counts), key, list(self._objectives))

    def _race(self, groups: list[_FitGroup]) -> list[_FitGroup]:
        """Of a raced family, keep only the settings that lead on a fold or two.

        Those are the last folds, which have the most to learn from where folds follow time.
        """
        _, last_validation_rows = self._split.folds[-1]
        race_length = 1 if len(last_validation_rows) >= _DECISIVE_ROWS else 2
        first_fold = len(self._split.folds) - race_length
        group_counts = Counter(group.largest.family for group in groups)
        racing = {
            name
            for name, family in self._families.items()
            if is_raced(family) and group_counts[name] > 1
        }
        if first_fold < 1 or not racing:
            return groups

        entrants = [group for group in groups if group.largest.family in racing]
        leaders = self._cross_validate(entrants, first_fold)
        finalists = []
        for group in groups:
            if group.largest.family not in racing:
                finalists.append(group)
                continue
            objectives = _objectives_led(group, leaders)
            if objectives:
                finalists.append(replace(group, objectives=objectives))
        return finalists

    def _cross_validate(self, groups: list[_FitGroup], first_fold: int) -> _Choices:
        """Each objective's choice in each family, by the folds from the first on."""
        folds = range(first_fold, len(self._split.folds))
        keys = [
            [
                self._cache_key(group.largest, group.fingerprint, self._fold_keys[fold])
                for fold in folds
            ]
            for group in groups
        ]
        fits: dict[str, Callable[[], Fit]] = {}
        for step, fold in enumerate(folds):  # fold by fold, so that each is encoded once
            train, test = self._split.folds[fold]
            for group, group_keys in zip(groups, keys, strict=True):
                if group_keys[step] not in self._finished_fits:
                    tree_counts = group.tree_counts if len(group.tree_counts) > 1 else ()
                    fits[group_keys[step]] = partial(
                        self._make_fit, group.largest, train, test, tree_counts=tree_counts
                    )
        failed = self._run_fits(fits, task="Trying settings" if first_fold else "Tuning")

        choices: _Choices = {name: {} for name in self._objectives}
        for group, group_keys in zip(groups, keys, strict=True):
            errors = [failed[key].error for key in group_keys if key in failed]
            if errors:
                for point in group.points:
                    self._record_failure(point, str(errors[0]))
                continue
            start = time.perf_counter()
            fold_scores = []
            fitting_seconds = 0.0
            for key in group_keys:
                scores, seconds = self._runner.scores_and_seconds(key)
                fold_scores.append(scores)
                if key in fits:  # the time of the others was counted in the race
                    fitting_seconds += seconds
            for objective, choice in self._score_group(group, fold_scores, first_fold):
                _keep_better(choices[objective.name], choice, objective.sign)
            self._runner.add_time(
                group.largest.family, fitting=fitting_seconds, scoring=time.perf_counter() - start
            )
        return choices

    def _run_fits(self, fits: dict[str, Callable[[], Fit]], task: str) -> dict[str, FitResult]:
        """Return those that failed."""
        failed = self._runner.run(fits, self._data, task=task, reusable=fits)
        self._finished_fits.update(fits.keys() - failed)
        return failed

    def _score_group(
        self, group: _FitGroup, fold_scores: list[Floats], first_fold: int
    ) -> Iterator[tuple[TuningObjective, _Choice]]:
        """Calibrate each point's out-of-fold scores, and score them under each objective."""
        rows = np.concatenate([test for _, test in self._split.folds[first_fold:]])
        y = self._data.y[rows]
        gains = [gain[rows] for gain in self._data.gains]
        for point in group.points:
            stage = group.tree_counts.index(point.trees)
            scores = np.concatenate([stages[stage] for stages in fold_scores])
            calibration = None
            if self._takes_costs(point):  # its scores are no probabilities at all
                calibration = Calibration.fit(scores, y, gains=gains)
            elif self._calibrate and not is_rule(self._families[point.family]):
                calibration = Calibration.fit(scores, y)
            probability = calibrated(calibration, scores, gains)
            for name in group.objectives:
                objective = self._objectives[name]
                score = self._mean_score(objective, probability, first_fold)
                if np.isfinite(score):
                    yield objective, _Choice(point, score, calibration, probability)
                else:
                    self._record_failure(point, f"its {objective.title} is NaN")

    def _mean_score(
        self, objective: TuningObjective, probability: Floats, first_fold: int = 0
    ) -> float:
        """The mean over the folds from the first on."""
        sizes = [len(test) for _, test in self._split.folds[first_fold:]]
        parts = np.split(probability, np.cumsum(sizes)[:-1])
        scorers = self._scorers[objective.name][first_fold:]
        try:
            scores = [scorer(part) for scorer, part in zip(scorers, parts, strict=True)]
        except InputError:  # a metric that came out as NaN
            return np.nan
        return float(np.mean(scores))

    def _record_failure(self, point: _GridPoint, reason: str) -> None:
        settings = _settings_text(point.settings) or "its own settings"
        self._failures[point.family][point.position] = f"{settings}: {reason}"

    def _report_failures(self, any_succeeded: bool) -> None:
        messages = [
            f"{counted(len(reasons), 'candidate')} of {family!r} failed and cannot win. A "
            "candidate is one combination of the model's settings. The first failed with "
            f"{reasons[min(reasons)]}"
            for family, reasons in self._failures.items()
        ]
        if not any_succeeded:
            raise InputError(
                f"Every model failed. {'. '.join(messages)}", code="every-model-failed"
            )
        for message in messages:
            diagnostics.warn("candidates-failed", message)

    def _refit(self, choices: _Choices) -> _Refits:
        """Fit each distinct choice on all training rows. The first objective's keep the model."""
        split = self._split
        rows_key = fingerprint(self._data_key, split.train, split.test)
        keys: dict[tuple[str, int], str] = {}
        fits: dict[str, Callable[[], Fit]] = {}
        reusable = []
        for objective, by_family in choices.items():
            keep = objective == self._deciding_objective
            # The slowest start first, so that no core is left with one of them at the end.
            for family in sorted(
                by_family, key=lambda name: -self._runner.seconds[name]["fitting"]
            ):
                point = by_family[family].point
                if (family, point.position) in keys:
                    continue
                estimator_key = estimator_fingerprint(self._estimator(point))
                key = self._cache_key(point, estimator_key, self._families[family].encode, rows_key)
                keys[family, point.position] = key
                if key not in fits:
                    fits[key] = partial(self._make_fit, point, split.train, split.test, keep=keep)
                    if not keep:  # the cache holds scores, and no models
                        reusable.append(key)
        failed_or_kept = self._runner.run(fits, self._data, task="Refitting", reusable=reusable)

        refits = {}
        for (family, position), key in keys.items():
            outcome = failed_or_kept.get(key, FitResult())
            if outcome.error is not None:
                diagnostics.warn(
                    "refit-failed",
                    f"{family!r} failed when it was trained on all training rows, and cannot win: "
                    f"{outcome.error}",
                )
                continue
            scores, seconds = self._runner.scores_and_seconds(key)
            self._runner.add_time(family, fitting=seconds)
            refits[family, position] = _Refit(scores[0], outcome.model)
        return refits

    def _rank(
        self, objective: TuningObjective, choices: dict[str, _Choice], refits: _Refits
    ) -> list[Candidate]:
        """One objective's choice in each family, and their blend, best first."""
        gains = [gain[self._split.test] for gain in self._data.gains]
        candidates = []
        out_of_fold = {}
        for family, choice in choices.items():
            refit = refits.get((family, choice.point.position))
            if refit is None:
                continue
            out_of_fold[family] = choice.probability
            candidates.append(
                Candidate(
                    name=family,
                    title=self._families[family].title or family,
                    probability=calibrated(choice.calibration, refit.scores, gains),
                    tuning=Tuning(choice.score, _settings_text(choice.point.settings)),
                    objective=objective.name,
                    is_rule=is_rule(self._families[family]),
                )
            )
        if not candidates:
            raise InputError(
                f"No model could be tuned on {objective.title}.",
                code="every-model-failed",
                hint="See the warnings.",
            )

        models = [candidate for candidate in candidates if not candidate.is_rule]
        if len(models) > 1:
            out_of_fold[AVERAGE] = np.mean([out_of_fold[model.name] for model in models], axis=0)
            score = self._mean_score(objective, out_of_fold[AVERAGE])
            if np.isfinite(score):
                blend = Candidate(
                    name=AVERAGE,
                    title="Blend of all models",
                    probability=np.mean([model.probability for model in models], axis=0),
                    tuning=Tuning(score, ""),
                    objective=objective.name,
                )
                candidates.append(blend)

        def merit(candidate: Candidate) -> float:
            assert candidate.tuning is not None
            return objective.sign * candidate.tuning.cv_score

        return self._behind_the_rule(sorted(candidates, key=merit, reverse=True), out_of_fold)

    def _behind_the_rule(
        self, ranked: list[Candidate], out_of_fold: dict[str, Floats]
    ) -> list[Candidate]:
        """If the rule of thumb takes part, move behind it every model that is no clear gain."""
        rule = next((candidate for candidate in ranked if candidate.is_rule), None)
        if rule is None:
            return ranked
        rows = np.concatenate([test for _, test in self._split.folds])
        y = self._data.y[rows]
        groups = None if self._groups is None else self._groups[rows]
        ahead = []
        behind = []
        for model in ranked:
            if model is rule:
                continue
            if clearly_beats(out_of_fold[model.name], out_of_fold[rule.name], y, groups):
                ahead.append(model)
            else:
                behind.append(model)
        return [*ahead, rule, *behind]

    def _estimator(self, point: _GridPoint) -> Any:
        return _configure(self._families[point.family], point.settings, self._seed)

    def _make_fit(
        self,
        point: _GridPoint,
        train: Indices,
        test: Indices,
        *,
        tree_counts: tuple[int, ...] = (),
        keep: bool = False,
    ) -> Fit:
        family = self._families[point.family]
        return Fit(
            estimator=self._estimator(point),
            encode=bool(family.encode),
            train=train,
            test=test,
            tree_counts=tree_counts,
            keep=keep,
            thread_safe=is_thread_safe(family),
            sampled=True,
        )

    def _takes_costs(self, point: _GridPoint) -> bool:
        return cost_model(self._estimator(point)) is not None

    def _cache_key(self, point: _GridPoint, *content: Any) -> str:
        """Other economics make another fit only of a model that trains on them."""
        if self._takes_costs(point):
            return fingerprint(*content, self._costs_key)
        return fingerprint(*content)

    @cached_property
    def _costs_key(self) -> str:
        return fingerprint(self._data.gains, self._data.parameters)


def _configure(family: Family, settings: dict[str, Any], seed: int) -> Any:
    """Seed last, as a grid may bring estimators of its own."""
    estimator = clone(family.estimator).set_params(**clone(settings, safe=False))
    return fill_seeds(estimator, seed)


def _points_sharing_fits(name: str, family: Family, seed: int) -> list[list[_GridPoint]]:
    """A family's grid, in lists of points that differ at most in their number of trees."""
    alike = defaultdict(list)
    for position, settings in enumerate(ParameterGrid(family.grid)):
        estimator = _configure(family, settings, seed)
        trees = 0
        other_settings = dict(settings)
        if has_staged_predictions(estimator):
            trees = int(last_step(estimator).get_params()[TREES])
            other_settings.pop(trees_setting(estimator), None)
        # Objects are told apart by which one they are, as some cannot be hashed or compared.
        identities = {
            setting: choice if np.isscalar(choice) else id(choice)
            for setting, choice in other_settings.items()
        }
        alike[repr(identities)].append(_GridPoint(name, position, settings, trees))
    return list(alike.values())


def _objectives_led(group: _FitGroup, leaders: _Choices) -> list[str]:
    """The objectives whose choice in the group's family is one of the group's points."""
    positions = [point.position for point in group.points]
    objectives = []
    for objective, by_family in leaders.items():
        leader = by_family.get(group.largest.family)
        if leader is not None and leader.point.position in positions:
            objectives.append(objective)
    return objectives


def _keep_better(by_family: dict[str, _Choice], choice: _Choice, sign: int) -> None:
    rival = by_family.get(choice.point.family)
    if rival is None or choice.merit(sign) > rival.merit(sign):
        by_family[choice.point.family] = choice


def _settings_text(settings: dict[str, Any]) -> str:
    """Without the names of a pipeline's steps."""
    return " ".join(f"{name.rpartition('__')[2]}={choice}" for name, choice in settings.items())
