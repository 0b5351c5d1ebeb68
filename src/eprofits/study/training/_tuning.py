"""Fit every candidate once in each fold, then let each objective choose from the same fits."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from eprofits._inputs import Floats, InputError, counted
from eprofits.models._calibration import Calibration
from eprofits.models._wrapping import cost_model, last_step, seeded
from eprofits.study.judging._rows import Tuning
from eprofits.study.judging._trial import AVERAGE, Entry
from eprofits.study.training._families import Family
from eprofits.study.training._fit_cache import ONCE, Store, fingerprint, identity
from eprofits.study.training._fitting import TREES, Data, Fit, Outcome, grows, trees_setting
from eprofits.study.training._objectives import Criterion
from eprofits.study.training._splits import Split
from eprofits.study.training._winner import Member, calibrated
from eprofits.study.training._workers import Workers

# Wraps an iterable of known length and a given description, to show progress.
Track: TypeAlias = Callable[[Iterable[Any], int, str], Iterable[Any]]
# For one objective, a function of the probabilities in each fold.
Judges: TypeAlias = list[Callable[[Floats], float]]


@dataclass(frozen=True)
class Engine:
    workers: Workers
    store: Store
    track: Track
    say: Callable[[str], None]
    warn: Callable[[str], None]
    seconds: dict[str, dict[str, float]] = field(default_factory=dict)  # by family

    def spent(self, family: str, work: str, seconds: float) -> None:
        self.seconds.setdefault(family, {"fitting": 0.0, "scoring": 0.0})[work] += seconds

    def run(
        self, fits: dict[str, Callable[[], Fit]], data: Data, what: str, reuse: Iterable[str]
    ) -> dict[str, Outcome]:
        """Run the fits, but for stored ones in ``reuse``. Return failures and kept models."""
        stored = {key for key in reuse if self.store.read(key) is not None}
        if stored:
            self.say(f"{what}: reusing {len(stored):,} of {counted(len(fits), 'fit')}.")
        if len(stored) == len(fits):
            return {}
        outcomes = self.workers(((key, fits[key]()) for key in fits if key not in stored), data)
        special = {}
        for key, outcome in self.track(outcomes, len(fits) - len(stored), what):
            if outcome.error is None:
                self.store.write(key, outcome)
            if outcome.error is not None or outcome.model is not None:
                special[key] = outcome
        return special

    def stored(self, key: str) -> tuple[Floats, float]:
        outcome = self.store.read(key)
        if outcome is None or outcome.scores is None:
            raise InputError(
                "The saved fits in the run folder were changed or removed while this run was using "
                "them. Check that no other run writes to that folder, and run again."
            )
        return outcome.scores, outcome.seconds


@dataclass(frozen=True)
class _Group:
    """Candidates that one fit serves: they differ at most in their number of trees."""

    family: str
    settings: dict[str, Any]  # of the largest
    sizes: tuple[int, ...]
    members: list[tuple[int, dict[str, Any], int]]  # place in the grid, settings, row of scores
    key: str


@dataclass(frozen=True)
class _Choice:
    place: int
    settings: dict[str, Any]
    score: float
    calibration: Calibration | None
    probability: Floats  # out of fold, the folds end to end


def _configured(family: Family, settings: dict[str, Any], seed: int) -> Any:
    """Seed last, as a grid may bring estimators of its own."""
    return seeded(clone(family.estimator).set_params(**clone(settings, safe=False)), seed)


def _groups(name: str, family: Family, seed: int) -> Iterator[_Group]:
    alike: dict[str, list[tuple[int, int, dict[str, Any]]]] = {}
    for place, settings in enumerate(list(ParameterGrid(family.grid))):
        estimator, size, others = _configured(family, settings, seed), 0, dict(settings)
        if grows(estimator):
            size = int(last_step(estimator).get_params()[TREES])
            others.pop(trees_setting(estimator), None)
        # Objects are told apart by which one they are, as some cannot be hashed or compared.
        key = repr([(k, v if np.isscalar(v) else id(v)) for k, v in others.items()])
        alike.setdefault(key, []).append((size, place, settings))
    for found in alike.values():
        sizes = sorted({size for size, _, _ in found})
        members = [(place, settings, sizes.index(size)) for size, place, settings in found]
        largest = max(found, key=lambda each: each[0])[2]
        estimator = _configured(family, largest, seed)
        if sizes != [0]:
            last_step(estimator).set_params(**{TREES: 1})
        key = identity(estimator)
        key = key if key.startswith(ONCE) else fingerprint(key, sizes, family.encode)
        yield _Group(name, largest, tuple(sizes) if len(sizes) > 1 else (), members, key)


@dataclass(frozen=True)
class Search:
    families: dict[str, Family]
    criteria: list[Criterion]
    judges: list[Judges]  # for each criterion
    data: Data
    split: Split
    calibrate: bool
    seed: int
    engine: Engine

    def run(self) -> tuple[list[Entry], list[Member]]:
        """Each objective's entries, best first, and the fitted models that make up the winner."""
        data = self.data
        content = fingerprint(
            data.matrix, data.y, data.frame, identity(data.encoder), data.follow_up
        )
        choices = self._choose([fingerprint(content, *fold) for fold in self.split.folds])
        refits = self._refit(choices, fingerprint(content, self.split.train, self.split.test))
        tuned, gains = [], [each[self.split.test] for each in data.gains]
        for index, criterion in enumerate(self.criteria):
            chosen = {k: each for k, each in choices[index].items() if (index, k) in refits}
            if not chosen:
                raise InputError(f"No model could be tuned on {criterion.title}. See the warnings.")
            found, members = list[Entry](), dict[str, Member]()
            for name, choice in chosen.items():
                (scores, model), family = refits[index, name], self.families[name]
                tuning = Tuning(choice.score, spelt(choice.settings) if choice.settings else "")
                probability = calibrated(choice.calibration, scores, gains)
                members[name] = Member(model, bool(family.encode), choice.calibration)
                found.append(Entry(name, family.title or name, probability, tuning, criterion.name))
            mean = np.mean([each.probability for each in chosen.values()], axis=0)
            if len(found) > 1 and np.isfinite(score := self._score(index, mean)):
                probability = np.mean([each.probability for each in found], axis=0)
                title, tuning = "Blend of all models", Tuning(score, "")
                found.append(Entry(AVERAGE, title, probability, tuning, criterion.name))
            found.sort(key=lambda e: -criterion.sign * (e.tuning.cv_score if e.tuning else 0))
            tuned += found
            if not index:  # only the first objective's fits are kept
                winner = [members[name] for name in members if tuned[0].name in (name, AVERAGE)]
        return tuned, winner

    def _takes_costs(self, family: str, settings: dict[str, Any]) -> bool:
        return cost_model(_configured(self.families[family], settings, self.seed)) is not None

    def _key(self, family: str, settings: dict[str, Any], *content: Any) -> str:
        """Other economics make another fit only of a model that trains on them."""
        costs = self._costs if self._takes_costs(family, settings) else ()
        return fingerprint(*content, *costs)

    @cached_property
    def _costs(self) -> tuple[str]:
        return (fingerprint(self.data.gains, self.data.parameters),)

    def _score(self, criterion: int, probability: Floats) -> float:
        ends = np.cumsum([len(rows) for _, rows in self.split.folds])[:-1]
        parts = zip(self.judges[criterion], np.split(probability, ends), strict=True)
        try:
            return float(np.mean([judge(part) for judge, part in parts]))
        except InputError:  # a metric that came out as NaN
            return np.nan

    def _fit(
        self, family: str, settings: dict[str, Any], rows: Any, **more: Any
    ) -> Callable[[], Fit]:
        """Put off building a fit until it runs, so that a long queue holds no estimators."""
        own = self.families[family]
        return lambda: Fit(_configured(own, settings, self.seed), bool(own.encode), *rows, **more)

    def _choose(self, folds: list[str]) -> list[dict[str, _Choice]]:
        engine, split, families = self.engine, self.split, self.families
        groups = [each for name in families for each in _groups(name, families[name], self.seed)]
        for name in dict.fromkeys(each.family for each in groups if each.key.startswith(ONCE)):
            engine.say(
                f"{name!r} cannot resume from saved fits, and is trained anew on every run, "
                "because it holds a lambda or code that is not saved in a file."
            )
        keys = [
            [self._key(group.family, group.settings, group.key, fold) for fold in folds]
            for group in groups
        ]
        fits = {
            key: self._fit(group.family, group.settings, rows, sizes=group.sizes)
            for group, own in zip(groups, keys, strict=True)
            for key, rows in zip(own, split.folds, strict=True)
        }
        failed = engine.run(fits, self.data, "Tuning", reuse=fits)

        scored = np.concatenate([rows for _, rows in split.folds])
        y, gains = self.data.y[scored], [each[scored] for each in self.data.gains]
        best: list[dict[str, _Choice]] = [{} for _ in self.criteria]
        faults: dict[str, dict[int, str]] = {}
        for group, own in zip(groups, keys, strict=True):
            name = group.family
            if errors := [failed[key].error for key in own if key in failed]:
                for place, settings, _ in group.members:
                    faults.setdefault(name, {})[place] = f"{spelt(settings)}: {errors[0]}"
                continue
            start = time.perf_counter()
            parts, seconds = zip(*map(engine.stored, own), strict=True)
            for place, settings, row in group.members:
                scores = np.concatenate([part[row] for part in parts])
                calibration = None
                if self._takes_costs(name, settings):  # its scores are no probabilities at all
                    calibration = Calibration.fit(scores, y, gains=gains)
                elif self.calibrate:
                    calibration = Calibration.fit(scores, y)
                probability = calibrated(calibration, scores, gains)
                for index, criterion in enumerate(self.criteria):
                    score, rival = self._score(index, probability), best[index].get(name)
                    # As in GridSearchCV, the earliest in the grid wins a tie.
                    merit = criterion.sign * score, -place
                    if not np.isfinite(score):
                        fault = f"{spelt(settings)}: its {criterion.title} is NaN"
                        faults.setdefault(name, {})[place] = fault
                    elif rival is None or merit > (criterion.sign * rival.score, -rival.place):
                        choice = _Choice(place, settings, score, calibration, probability)
                        best[index][name] = choice
            engine.spent(name, "fitting", sum(seconds))
            engine.spent(name, "scoring", time.perf_counter() - start)

        messages = [
            (
                f"{counted(len(found), 'candidate')} of {name!r} failed and cannot win. A "
                "candidate is one combination of the model's settings. The first failed with "
                f"{found[min(found)]}"
            )
            for name, found in faults.items()
        ]
        if not best[0]:
            raise InputError(f"Every model failed. {'. '.join(messages)}")
        for message in messages:
            engine.warn(message)
        return best

    def _refit(
        self, choices: list[dict[str, _Choice]], rows: str
    ) -> dict[tuple[int, str], tuple[Floats, Any]]:
        """Fit each distinct choice on all training rows. The first objective's keep the model."""
        keys: dict[tuple[str, int], str] = {}
        fits, reuse = {}, []
        for index, chosen in enumerate(choices):
            for name, choice in chosen.items():
                if (name, choice.place) in keys:
                    continue
                family = self.families[name]
                estimator = identity(_configured(family, choice.settings, self.seed))
                key = self._key(name, choice.settings, estimator, family.encode, rows)
                keys[name, choice.place] = key
                if key not in fits:
                    pair = self.split.train, self.split.test
                    fits[key] = self._fit(name, choice.settings, pair, keep=index == 0)
                    reuse += [key] if index else []
        special = self.engine.run(fits, self.data, "Refitting", reuse)
        found = {}
        for (name, place), key in keys.items():
            outcome = special.get(key, Outcome())
            if (error := outcome.error) is not None:
                self.engine.warn(
                    f"{name!r} failed when it was trained on all training rows, and cannot win: "
                    f"{error}"
                )
                continue
            scores, seconds = self.engine.stored(key)
            self.engine.spent(name, "fitting", seconds)
            for index, chosen in enumerate(choices):
                if name in chosen and chosen[name].place == place:
                    found[index, name] = scores[0], outcome.model
        return found


def spelt(parameters: dict[str, Any]) -> str:
    words = (f"{name.rpartition('__')[2]}={value}" for name, value in parameters.items())
    return " ".join(words) or "its own settings"
