"""Each active customer's chance of leaving, and the inputs that raise it."""

import re
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl
from joblib import cpu_count

from eprofits._arrays import Floats, Indices, blocks, some_rows
from eprofits._text import fold
from eprofits.data._export import POSITION
from eprofits.diagnostics import InputError
from eprofits.models._wrapping import take
from eprofits.risk._ensemble import Ensemble, library_of, own_columns
from eprofits.run._run import Run
from eprofits.selection._fit_cache import packages

REASONS = 3
EXPLAINED = 3000
_OTHERS = (np.arange(4) + 0.5) / 4  # quantiles that stand for the other customers
_SLIGHT = 0.005
_BANDS = 50
_BEAR_THREADS = {"eprofits", "lightgbm", "numpy", "sklearn", "xgboost"}
_THREADS = 8  # at most, as each holds a block of encoded rows


@dataclass(frozen=True)
class Scoring:
    """A run's model with some customers' inputs."""

    model: Ensemble
    inputs: pl.DataFrame
    own: Any
    gains: list[Floats]

    @classmethod
    def of(cls, run: Run, model: Ensemble, frame: pl.DataFrame, source: Any) -> Self:
        if model.library not in (None, library_of(source)):
            raise InputError(
                f"The winning pipeline was trained on a {model.library} frame's own column types, "
                f"so pass the customers to plan() as a {model.library} frame."
            )
        gains: list[Floats] = []
        if any(each.calibration and each.calibration.needs_gains for each in model.members):
            payoffs = run.economics._pricing.payoffs(frame)
            gains = [payoffs.churner, payoffs.stayer]
        return replace(cls._unpriced(model, frame, source), gains=gains)

    @classmethod
    def _unpriced(cls, model: Ensemble, frame: pl.DataFrame, source: Any) -> Self:
        inputs, own = frame[model.features.names], None
        if model.library:
            places = frame.get_column(POSITION, default=pl.int_range(len(frame), eager=True))
            own = own_columns(source, places.to_numpy(), inputs)
        found = cls(model, inputs, own, [])
        return found if found._encoded else replace(found, inputs=_as_trained(inputs, model))

    def probability(self) -> Floats:
        if self._encoded and len(parts := blocks(len(self.inputs))) > 1:
            return np.concatenate(self._each(lambda rows: self.take(rows).probability(), parts))
        own = self.inputs if self.own is None else self.own
        return self.model.probability(self.inputs, own, self.gains)

    def take(self, rows: Indices | slice) -> Self:
        own = None if self.own is None else take(self.own, rows)
        return replace(self, inputs=self.inputs[rows], own=own, gains=[g[rows] for g in self.gains])

    def reasons(
        self, today: pl.DataFrame, learnt: pl.DataFrame, source: Any
    ) -> dict[str, pl.Series]:
        """Name the inputs whose swap for other customers' values lowers the probability most.

        ``today`` stands for all of today's customers, listed or not.
        """
        names, listed = self.inputs.columns, _as_trained(self.inputs, self.model)
        rises = np.zeros((len(names), size := len(listed)), np.float32)
        some = np.unique(np.linspace(0, size - 1, min(size, EXPLAINED)).astype(np.intp))
        risk = (sample := self.take(some)).probability()
        # The user's own types are not stored, so then the others are those in this file.
        others = replace(self, inputs=learnt[names][some_rows(len(learnt))])
        others = others if self.own is None else self._unpriced(self.model, today, source)

        def explain(index: int) -> None:
            name = names[index]
            order = others.inputs[name].arg_sort().to_numpy()
            picks = order[(_OTHERS * len(order)).astype(int)]
            ranks = others.inputs[name][picks].rank("dense").fill_null(0).to_numpy()
            _, first, counts = np.unique(ranks, return_index=True, return_counts=True)
            swapped = sample.take(np.tile(np.arange(len(some)), len(first)))
            swapped = swapped._with(name, others, np.repeat(picks[first], len(some)))
            rise = risk - counts @ swapped.probability().reshape(len(first), -1) / counts.sum()
            rises[index] = _spread(listed[name], some, rise)

        self._each(explain, range(len(names)))
        top = np.empty((REASONS, size), np.intp)
        for place in top:
            best = rises.argmax(axis=0), np.arange(size)
            place[:], rises[best] = np.where(rises[best] > _SLIGHT, best[0], -1), 0
        # Only the values that are named get written out. The first text is for no reason.
        texts, places = pl.Series([None], dtype=pl.String), np.zeros(top.shape, np.intp)
        for index, name in enumerate(names):
            if len(rows := (named := np.nonzero(top == index))[1]):
                places[named] = len(texts) + np.arange(len(rows))
                texts.append(_in_words(listed[name].gather(rows), today[name]))
        return {f"reason_{n}": texts.gather(each) for n, each in enumerate(places, 1)}

    @property
    def _encoded(self) -> bool:
        """Whether no pipeline of the user's reads the table itself."""
        return all(each.encode for each in self.model.members)

    def _each(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """Side by side, unless the rows are few or a user's own code may not bear threads."""
        models = (each.estimator for each in self.model.members)
        known = all({*packages(each)} <= _BEAR_THREADS for each in models)
        if not (known and self._encoded) or len(self.inputs) <= EXPLAINED:
            return [*map(work, items)]
        # scikit-learn swaps the warning filters, which its threads may put back in any order.
        with warnings.catch_warnings(), ThreadPoolExecutor(min(cpu_count(), _THREADS)) as pool:
            return [*pool.map(work, items)]

    def _with(self, name: str, others: "Scoring", rows: Indices) -> Self:
        own = self.own
        if own is not None:
            mine, theirs = (nw.from_native(each, eager_only=True) for each in (own, others.own))
            same = [theirs[each][rows] for each in mine.columns if fold(each) == fold(name)]
            own = mine.with_columns(*same).to_native() if same else own
        return replace(self, inputs=self.inputs.with_columns(others.inputs[name][rows]), own=own)


def _in_words(own: pl.Series, everyone: pl.Series) -> pl.Series:
    """Such as "logins in the last 30 days: 0 (usually 9)", where 9 is today's median."""
    name = re.sub(r", last (\d+ days)$", r" in the last \1", own.name)
    name = re.sub(r"^(.*), days since the last$", r"days since the last of their \1", name)
    if not own.dtype.is_numeric():
        return f"{name}: " + own.cast(pl.String).fill_null("(empty)")
    middle = pl.Series([everyone.quantile(0.5, "lower")], dtype=pl.Float64)
    shown, usual = _rounded(own).fill_null("(empty)"), _rounded(middle).item()
    if usual is None:
        return f"{name}: " + shown
    return f"{name}: " + shown.zip_with(shown == usual, shown + f" (usually {usual})")


def _rounded(values: pl.Series) -> pl.Series:
    values = values.cast(pl.Float64)
    short = values.round(2).zip_with((values.abs() >= 1).fill_null(True), values.round_sig_figs(2))
    return short.cast(pl.String).str.replace(r"\.0$", "").str.replace(r"^-0$", "0")


def _as_trained(inputs: pl.DataFrame, model: Ensemble) -> pl.DataFrame:
    """Spell known levels as in training, for a pipeline that does its own encoding."""
    features, columns = model.features, []
    for name, levels in features.levels.items():
        codes = pl.Series(features.codes(inputs, name)[0])
        known = pl.Series(name, levels, pl.String).gather(codes.set(codes < 0, None))
        columns.append(known.fill_null(inputs[name].cast(pl.String)))
    return inputs.with_columns(columns)


def _spread(values: pl.Series, some: Indices, rise: Floats) -> Floats:
    """Give the customers outside the sample the mean rise of those in it with a like value."""
    if values.dtype.is_numeric():
        numbers = values.cast(pl.Float64).to_numpy()
        below = np.arange(1, _BANDS) * len(numbers) // _BANDS
        edges = np.sort(numbers)[below[below > 0] - 1]
        ranks = np.where(np.isnan(numbers), 0, 1 + edges.searchsorted(numbers))
    else:
        ranks = values.rank("dense").fill_null(0).to_numpy().astype(np.intp)
    size = ranks.max() + 1
    means = np.bincount(ranks[some], rise, size) / np.bincount(ranks[some], None, size).clip(1)
    whole = means[ranks]
    whole[some] = rise
    return np.asarray(whole)
