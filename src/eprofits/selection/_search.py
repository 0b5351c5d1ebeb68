"""Fit every candidate once in each fold, then let each objective choose from the same fits."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from eprofits import _progress, diagnostics
from eprofits._arrays import Floats
from eprofits._text import counted
from eprofits.diagnostics import InputError
from eprofits.evaluation._leaderboard import Tuning
from eprofits.evaluation._predictions import AVERAGE, Candidate
from eprofits.models._calibration import Calibration
from eprofits.models._wrapping import cost_model, last_step, seeded
from eprofits.risk._ensemble import Member, calibrated
from eprofits.selection._families import Family, ResolvedFamily, shares
from eprofits.selection._fit_cache import ONCE, fingerprint, identity
from eprofits.selection._fit_runner import FitRunner
from eprofits.selection._fitting import TREES, Fit, FitResult, TrainingData, grows, trees_setting
from eprofits.selection._objectives import Criterion
from eprofits.selection._splits import Split

# For one objective, a function of the probabilities in each fold.
Judges: TypeAlias = list[Callable[[Floats], float]]
_Faults: TypeAlias = dict[str, dict[int, str]]  # by family and place in its grid
_DECISIVE = 5000  # rows, from which one fold is enough to tell settings apart


@dataclass(frozen=True)
class _Group:
    """Candidates that one fit serves: they differ at most in their number of trees."""

    family: str
    settings: dict[str, Any]  # of the largest
    sizes: tuple[int, ...]
    members: list[tuple[int, dict[str, Any], int]]  # place in the grid, settings, row of scores
    key: str
    # After a race, those for which it led, so that no objective changes the choice of another.
    objectives: list[int] | None = None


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
    data: TrainingData
    split: Split
    calibrate: bool
    seed: int
    engine: FitRunner
    _done: set[str] = field(default_factory=set)  # the keys of the fits so far

    def run(self) -> tuple[list[Candidate], list[Member]]:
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
            found, members = list[Candidate](), dict[str, Member]()
            for name, choice in chosen.items():
                (scores, model), family = refits[index, name], self.families[name]
                tuning = Tuning(choice.score, spelt(choice.settings) if choice.settings else "")
                probability = calibrated(choice.calibration, scores, gains)
                members[name] = Member(model, bool(family.encode), choice.calibration)
                found.append(
                    Candidate(name, family.title or name, probability, tuning, criterion.name)
                )
            mean = np.mean([each.probability for each in chosen.values()], axis=0)
            if len(found) > 1 and np.isfinite(score := self._score(index, mean)):
                probability = np.mean([each.probability for each in found], axis=0)
                title, tuning = "Blend of all models", Tuning(score, "")
                found.append(Candidate(AVERAGE, title, probability, tuning, criterion.name))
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

    def _score(self, criterion: int, probability: Floats, first: int = 0) -> float:
        """The mean over the folds from the first on."""
        ends = np.cumsum([len(rows) for _, rows in self.split.folds[first:]])[:-1]
        parts = zip(self.judges[criterion][first:], np.split(probability, ends), strict=True)
        try:
            return float(np.mean([judge(part) for judge, part in parts]))
        except InputError:  # a metric that came out as NaN
            return np.nan

    def _fit(
        self, family: str, settings: dict[str, Any], rows: Any, **more: Any
    ) -> Callable[[], Fit]:
        """Put off building a fit until it runs, so that a long queue holds no estimators."""
        own = self.families[family]
        more |= {"shares": shares(own)}
        return lambda: Fit(_configured(own, settings, self.seed), bool(own.encode), *rows, **more)

    def _choose(self, folds: list[str]) -> list[dict[str, _Choice]]:
        families = self.families
        groups = [each for name in families for each in _groups(name, families[name], self.seed)]
        for name in dict.fromkeys(each.family for each in groups if each.key.startswith(ONCE)):
            _progress.say(
                f"{name!r} cannot resume from saved fits, and is trained anew on every run, "
                "because it holds a lambda or code that is not saved in a file."
            )
        faults: _Faults = {}
        best = self._best(self._finalists(groups, folds, faults), folds, 0, faults)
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
            diagnostics.uncoded(message)
        return best

    def _finalists(self, groups: list[_Group], folds: list[str], faults: _Faults) -> list[_Group]:
        """Of a raced family, only the settings that lead on a fold or two go on to the others.

        Those are the last folds, which have the most to learn from where folds follow time.
        """
        first = len(folds) - (1 if len(self.split.folds[-1][1]) >= _DECISIVE else 2)
        rivals = Counter(each.family for each in groups)
        raced = [n for n, e in self.families.items() if isinstance(e, ResolvedFamily) and e.raced]
        heat = [each for each in groups if each.family in raced and rivals[each.family] > 1]
        if first < 1 or not heat:
            return groups
        best = self._best(heat, folds, first, faults)

        def leads(group: _Group) -> list[int]:
            places, chosen = (
                [each[0] for each in group.members],
                [e.get(group.family) for e in best],
            )
            return [at for at, each in enumerate(chosen) if each and each.place in places]

        ran = {id(each) for each in heat}
        found = (replace(e, objectives=leads(e)) if id(e) in ran else e for e in groups)
        return [each for each in found if each.objectives != []]

    def _best(
        self, groups: list[_Group], folds: list[str], first: int, faults: _Faults
    ) -> list[dict[str, _Choice]]:
        """Each objective's choice in each family, by the folds from the first on."""
        engine, pairs = self.engine, self.split.folds[first:]
        keys = [
            [self._key(group.family, group.settings, group.key, fold) for fold in folds[first:]]
            for group in groups
        ]
        fits = {  # fold by fold, so that each is encoded once
            own[at]: self._fit(group.family, group.settings, rows, sizes=group.sizes)
            for at, rows in enumerate(pairs)
            for group, own in zip(groups, keys, strict=True)
            if own[at] not in self._done
        }
        failed = engine.run(fits, self.data, "Trying settings" if first else "Tuning", reuse=fits)
        self._done.update(fits.keys() - failed)

        scored = np.concatenate([rows for _, rows in pairs])
        y, gains = self.data.y[scored], [each[scored] for each in self.data.gains]
        best: list[dict[str, _Choice]] = [{} for _ in self.criteria]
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
                for index in group.objectives or range(len(self.criteria)):
                    criterion = self.criteria[index]
                    score, rival = self._score(index, probability, first), best[index].get(name)
                    # As in GridSearchCV, the earliest in the grid wins a tie.
                    merit = criterion.sign * score, -place
                    if not np.isfinite(score):
                        fault = f"{spelt(settings)}: its {criterion.title} is NaN"
                        faults.setdefault(name, {})[place] = fault
                    elif rival is None or merit > (criterion.sign * rival.score, -rival.place):
                        choice = _Choice(place, settings, score, calibration, probability)
                        best[index][name] = choice
            new = (each for key, each in zip(own, seconds, strict=True) if key in fits)
            engine.spent(name, "fitting", sum(new))
            engine.spent(name, "scoring", time.perf_counter() - start)
        return best

    def _refit(
        self, choices: list[dict[str, _Choice]], rows: str
    ) -> dict[tuple[int, str], tuple[Floats, Any]]:
        """Fit each distinct choice on all training rows. The first objective's keep the model."""
        keys: dict[tuple[str, int], str] = {}
        fits, reuse = {}, []
        for index, chosen in enumerate(choices):
            # The slowest start first, so that no core is left with one of them at the end.
            for name in sorted(chosen, key=lambda each: -self.engine.seconds[each]["fitting"]):
                if (name, (choice := chosen[name]).place) in keys:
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
            outcome = special.get(key, FitResult())
            if (error := outcome.error) is not None:
                diagnostics.uncoded(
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
