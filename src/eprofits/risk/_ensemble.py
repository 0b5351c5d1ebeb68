"""The winning model, and customers' inputs in the form that it was trained on."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl

from eprofits._arrays import Floats, Indices, blocks
from eprofits._text import fold
from eprofits._threads import map_in_threads, threads_for
from eprofits.data._active_customers import POSITION
from eprofits.diagnostics import InputError
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.models._calibration import Calibration
from eprofits.models._encoding import Features
from eprofits.models._group_rates import GroupRates
from eprofits.models._wrapping import raw_scores, take
from eprofits.risk._packages import packages

_THREAD_SAFE = {"eprofits", "lightgbm", "numpy", "sklearn", "xgboost"}
_FEW_ROWS = 3000  # which do not repay threads
_MOST_THREADS = 8  # as each holds a block of encoded rows


@dataclass(frozen=True)
class Member:
    model: Any  # fitted; a pipeline that starts with the encoder, if ``encode``
    encode: bool
    calibration: Calibration | None

    @property
    def estimator(self) -> Any:
        return self.model[-1] if self.encode else self.model


@dataclass(frozen=True)
class Ensemble:
    """The mean of its members' probabilities. Most winners have one member."""

    features: Features
    members: list[Member]
    library: str | None  # of the user's frame, if a member was trained on that frame's own types

    @property
    def encodes_all(self) -> bool:
        """Whether no pipeline of the user's reads the table itself."""
        return all(member.encode for member in self.members)

    @property
    def rule(self) -> GroupRates | None:
        """The rule of thumb, if that is what won. It is never blended."""
        estimator = self.members[0].estimator
        return estimator if isinstance(estimator, GroupRates) else None

    def probability(self, inputs: pl.DataFrame, native: Any, gains: list[Floats]) -> Floats:
        """``native`` is from :func:`own_columns`, and ``gains`` are under the run's economics."""
        total = np.zeros(len(inputs))
        for rows in blocks(len(inputs)):
            matrix = self.features.matrix(inputs[rows])
            stakes = [gain[rows] for gain in gains]
            for member in self.members:
                scores = raw_scores(member.model, matrix if member.encode else take(native, rows))
                total[rows] += calibrated(member.calibration, scores, stakes)
        return total / len(self.members)


@dataclass(frozen=True)
class ModelInputs:
    """An ensemble with some customers' inputs."""

    ensemble: Ensemble
    inputs: pl.DataFrame
    native: Any  # the same rows of the user's own frame, if a pipeline needs those
    gains: list[Floats]  # of contacting a churner and a stayer, if a calibration needs those

    @classmethod
    def read(cls, ensemble: Ensemble, frame: pl.DataFrame, source: Any) -> Self:
        """``source`` is what the user passed, from which ``frame`` was read."""
        if ensemble.library not in (None, library_of(source)):
            raise InputError(
                f"The winning pipeline was trained on a {ensemble.library} frame's own column "
                f"types, so pass the customers to plan() as a {ensemble.library} frame.",
                code="other-frame-library",
            )
        inputs = frame[ensemble.features.names]
        native = None
        if ensemble.library:
            places = frame.get_column(POSITION, default=pl.int_range(len(frame), eager=True))
            native = own_columns(source, places.to_numpy(), inputs)
        if not ensemble.encodes_all:
            inputs = spell_as_trained(inputs, ensemble.features)
        return cls(ensemble, inputs, native, gains=[])

    def with_gains(self, pricing: UnitEconomics, frame: pl.DataFrame) -> Self:
        calibrations = [member.calibration for member in self.ensemble.members]
        if not any(calibration and calibration.needs_gains for calibration in calibrations):
            return self
        payoffs = pricing.payoffs(frame)
        return replace(self, gains=[payoffs.churner, payoffs.stayer])

    def probability(self) -> Floats:
        parts = blocks(len(self.inputs))
        if self.ensemble.encodes_all and len(parts) > 1:
            return np.concatenate(self.map(lambda rows: self.take(rows).probability(), parts))
        native = self.inputs if self.native is None else self.native
        return self.ensemble.probability(self.inputs, native, self.gains)

    def take(self, rows: Indices | slice) -> Self:
        return replace(
            self,
            inputs=self.inputs[rows],
            native=None if self.native is None else take(self.native, rows),
            gains=[gain[rows] for gain in self.gains],
        )

    def swap(self, name: str, others: "ModelInputs", rows: Indices) -> Self:
        """Replace one column by the values of these rows of other customers."""
        inputs = self.inputs.with_columns(others.inputs[name][rows])
        if self.native is None:
            return replace(self, inputs=inputs)
        native = nw.from_native(self.native, eager_only=True)
        theirs = nw.from_native(others.native, eager_only=True)
        for header in native.columns:
            if fold(header) == fold(name):
                native = native.with_columns(theirs[header][rows])
        return replace(self, inputs=inputs, native=native.to_native())

    def map(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """Work side by side, unless the rows are few or a user's own code may not bear threads."""
        used = {name for member in self.ensemble.members for name in packages(member.estimator)}
        threads = 1
        if used <= _THREAD_SAFE and self.ensemble.encodes_all:
            threads = threads_for(len(self.inputs), few=_FEW_ROWS, most=_MOST_THREADS)
        # scikit-learn swaps the warning filters, which its threads may put back in any order.
        with warnings.catch_warnings():
            return list(map_in_threads(work, items, threads))


def calibrated(calibration: Calibration | None, scores: Floats, gains: list[Floats]) -> Floats:
    return scores if calibration is None else calibration(scores, gains)


def library_of(source: Any) -> str | None:
    frame = nw.from_native(source, eager_only=True, pass_through=True)
    return str(frame.implementation) if isinstance(frame, nw.DataFrame) else None


def own_columns(source: Any, rows: Indices, inputs: pl.DataFrame) -> Any:
    """The features as the user's frame has them, so that their pipeline sees its usual types."""
    if library_of(source) is None:
        return inputs
    frame = nw.from_native(source, eager_only=True)
    places = {fold(name): place for place, name in enumerate(frame.columns)}
    columns = [places[name] for name in map(fold, inputs.columns) if name in places]
    return frame[rows, columns].to_native()


def spell_as_trained(inputs: pl.DataFrame, features: Features) -> pl.DataFrame:
    """Spell known levels as in training, for a pipeline that does its own encoding."""
    columns = []
    for name, levels in features.levels.items():
        codes = pl.Series(features.codes(inputs, name)[0])
        known = pl.Series(name, levels, pl.String).gather(codes.set(codes < 0, None))
        columns.append(known.fill_null(inputs[name].cast(pl.String)))
    return inputs.with_columns(columns)
