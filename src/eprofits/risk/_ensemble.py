"""The winning model, as it scores new customers."""

from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from eprofits._arrays import Floats, Indices, blocks
from eprofits._text import fold
from eprofits.models._calibration import Calibration
from eprofits.models._encoding import Features
from eprofits.models._wrapping import raw_scores, take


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
    """The mean of its members' probabilities."""

    features: Features
    members: list[Member]
    library: str | None  # of the user's frame, if a member was trained on that frame's own types

    def probability(self, inputs: pl.DataFrame, own: Any, gains: list[Floats]) -> Floats:
        """``own`` is from :func:`own_columns`, and ``gains`` are under the run's economics."""
        total = np.zeros(len(inputs))
        for rows in blocks(len(inputs)):
            matrix, stakes = self.features.matrix(inputs[rows]), [each[rows] for each in gains]
            for member in self.members:
                scores = raw_scores(member.model, matrix if member.encode else take(own, rows))
                total[rows] += calibrated(member.calibration, scores, stakes)
        return total / len(self.members)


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
    places = {fold(name): at for at, name in enumerate(frame.columns)}
    columns = [places[name] for name in map(fold, inputs.columns) if name in places]
    return frame[rows, columns].to_native()
