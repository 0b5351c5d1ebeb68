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


def _count_by_tenure(times: Floats, churned: Floats, stayed: Floats) -> Counts:
    used = (churned != 0) | (stayed != 0)
    tenures, places = np.unique(times[used], return_inverse=True)
    return Counts(
        tenures=tenures,
        churned=np.bincount(places, churned[used]).astype(np.float64),
        stayed=np.bincount(places, stayed[used]).astype(np.float64),
    )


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

    def aggregate(self) -> Self:
        """With one row for each time and outcome. It is for rows that have no ``entry``."""
        counts = replace(self, window=None).counts()
        return replace(
            self,
            times=np.tile(counts.tenures, 2),
            events=np.repeat([True, False], len(counts.tenures)),
            weights=np.concatenate([counts.churned, counts.stayed]),
        )

    def counts_by_step(self, step: float) -> Counts:
        """At every step up to the last, for rows that have no ``entry``."""
        if self.window is not None:
            return self.counts()
        # A churner counts at the end of their step, and a stayer at its nearer end.
        steps = (self.times / step).round(9)
        places = np.where(self.events, np.ceil(steps), np.rint(steps)).astype(np.intp)
        length = places[self.weights > 0].max() + 1
        return Counts(
            tenures=step * np.arange(length),
            churned=np.bincount(places, self.weights * self.events)[:length].astype(np.float64),
            stayed=np.bincount(places, self.weights * ~self.events)[:length].astype(np.float64),
        )

    def counts(self, leaves_at: float = 1.0) -> Counts:
        """``leaves_at`` is how far into a step of the window its churners are counted."""
        churned = self.weights * self.events
        stayed = self.weights * ~self.events
        if self.window is not None:
            return _spread_over_window(self.times, churned, stayed, self.window, leaves_at)
        if self.entry is None:
            return _count_by_tenure(self.times, churned, stayed)
        late_entries = self.weights * (self.entry > 0)
        return _count_by_tenure(
            times=np.append(self.times, self.entry),
            churned=np.append(churned, np.zeros(len(late_entries))),
            stayed=np.append(stayed, -late_entries),
        )


def _spread_over_window(
    times: Floats, churned: Floats, stayed: Floats, window: float, leaves_at: float
) -> Counts:
    """Spread the churners over the window at a constant hazard, since their dates are unknown."""
    step = step_of(window)
    steps = math.ceil(window)
    # Only risk sets that begin and end together give that hazard back exactly.
    first_step, churned, stayed = _count_by_tenure(np.rint(times / step), churned, stayed)
    entered = churned + stayed
    remaining = (stayed.sum() / entered.sum()) ** (np.arange(steps) / steps)
    leavers = np.outer(churned, remaining / remaining.sum()).ravel()
    leaving_step = np.add.outer(first_step, np.arange(steps) + leaves_at).ravel()
    # The rows are the leavers, then the stayers at the window's end, then everyone's late entry.
    return _count_by_tenure(
        times=step * np.concatenate([leaving_step, first_step + steps, first_step]),
        churned=np.concatenate([leavers, np.zeros(2 * len(first_step))]),
        stayed=np.concatenate([np.zeros(len(leavers)), stayed, -entered]),
    )
