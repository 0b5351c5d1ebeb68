"""Who was watched from which tenure to which, as the counts that a curve learns from."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from eprofits._arrays import Bools, Floats


class Counts(NamedTuple):
    """The customers who left, and who were last seen staying, at each tenure in ascending order.

    A customer who enters the records late counts as -1 stayer at that tenure, which takes them out
    of those at risk before it. ``stayed`` can therefore be negative.
    """

    tenures: Floats
    churned: Floats
    stayed: Floats

    @classmethod
    def of(cls, times: Floats, churned: Floats, stayed: Floats) -> Self:
        used = (churned != 0) | (stayed != 0)
        tenures, place = np.unique(times[used], return_inverse=True)
        sums = (np.bincount(place, each[used]).astype(np.float64) for each in (churned, stayed))
        return cls(tenures, *sums)


def step_of(window: float) -> float:
    """A window is watched in equal steps of at most a month."""
    return window / math.ceil(window)


@dataclass(frozen=True)
class SurvivalData:
    """Each row was watched from ``entry`` to its time, or for ``window`` months from its time."""

    times: Floats
    events: Bools
    weights: Floats
    entry: Floats | None = None
    window: float | None = None

    def among(self, rows: Bools) -> Self:
        return replace(self, weights=self.weights * rows)

    def tallied(self) -> Self:
        """With one row for each time and outcome. It is for rows that have no ``entry``."""
        times, *weights = replace(self, window=None).counts()
        events = np.repeat([True, False], len(times))
        return replace(
            self, times=np.tile(times, 2), events=events, weights=np.concatenate(weights)
        )

    def counts(self, leaves_at: float = 1.0) -> Counts:
        """``leaves_at`` is how far into a step of the window its churners are counted."""
        times, churned, stayed = self.times, self.weights * self.events, self.weights * ~self.events
        if self.window is not None:
            return _over_window(times, churned, stayed, self.window, leaves_at)
        if self.entry is not None:
            late = self.weights * (self.entry > 0)
            times, stayed = np.append(times, self.entry), np.append(stayed, -late)
            churned = np.append(churned, np.zeros(len(late)))
        return Counts.of(times, churned, stayed)


def _over_window(
    times: Floats, churned: Floats, stayed: Floats, window: float, leaves_at: float
) -> Counts:
    """Spread the churners over the window at a constant hazard, since their dates are unknown."""
    step, steps = step_of(window), math.ceil(window)
    # Only risk sets that begin and end together give that hazard back exactly.
    first, churned, stayed = Counts.of(np.rint(times / step), churned, stayed)
    shares = (stayed.sum() / (churned + stayed).sum()) ** (np.arange(steps) / steps)
    left = np.outer(churned, shares / shares.sum()).ravel()
    when = np.add.outer(first, np.arange(steps) + leaves_at).ravel()
    return Counts.of(
        step * np.concatenate([when, first + steps, first]),
        np.concatenate([left, np.zeros(2 * len(first))]),
        np.concatenate([np.zeros(len(left)), stayed, -(churned + stayed)]),
    )
