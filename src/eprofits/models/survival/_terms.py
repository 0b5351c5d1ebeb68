"""The terms of the linear hazard: of a row's columns, of the month, and their products."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from eprofits._arrays import Bools, Floats, Indices
from eprofits.models._shapes import curve_shapes, in_shape, level_shapes
from eprofits.models.survival._months import LONGEST

Singles: TypeAlias = NDArray[np.float32]

KNOTS = np.array([0, 1, 2, 3, 4, 6, 9, 12, 18, 24, 36, 48, 72, 120])  # months
# A rise from each knot to the next, by month. A ridge on these keeps neighbouring months alike.
RAMPS = np.clip((np.arange(LONGEST + 1) - KNOTS[:-1, None]) / np.diff(KNOTS)[:, None], 0, 1)
RAMPS = RAMPS.astype(np.float32)
MOST_MAIN = 60


def anniversary(tenure: Floats, month: Indices) -> Bools:
    """Whether tenure + month + 1, the months completed in that month, make whole years."""
    return np.asarray(tenure % 12 == 11 - month % 12)


@dataclass(frozen=True)
class Terms:
    """Plain values, so that a fitted model can be stored as JSON."""

    terms: list[list[Any]]  # a column, a shape, and the mean and spread of the result
    groups: list[int]  # terms of one group share a penalty
    main: int  # so many first terms have every kind of effect

    @classmethod
    def of(cls, matrix: Floats, text: list[int]) -> Self:
        main, bends = [], []
        for at, values in enumerate(matrix.T):
            if at in text:
                main.append((at, level_shapes(values)))
            else:
                straight, bent = curve_shapes(values)
                main += [(at, [each]) for each in straight]
                bends.append((at, bent))
        main.sort(key=lambda group: len(group[1]))  # long lists of levels are the first to be cut
        terms, groups = [], []
        for group, (at, shapes) in enumerate(main + bends):
            for shape in shapes:
                found = in_shape(matrix[:, at], *shape)
                found = found[~np.isnan(found)]
                if found.min() < found.max():
                    # Scaled by their own spread, rare levels would escape the penalty.
                    spread = 0.5 if found.dtype == bool else float(found.std())
                    terms.append([at, shape, float(found.mean()), spread])
                    groups.append(group)
        return cls(terms, groups, min(sum(each < len(main) for each in groups), MOST_MAIN))

    def of_rows(self, matrix: Floats) -> Singles:
        """A line for each term, and a column for each row. A missing number counts as the mean."""
        found = np.empty((len(self.terms), len(matrix)), np.float32)
        columns = np.ascontiguousarray(matrix.T)
        for into, (at, shape, mean, spread) in zip(found, self.terms, strict=True):
            into[:] = (in_shape(columns[at], *shape) - mean) / spread
        found[np.isnan(found)] = 0
        return found

    def penalty_groups(self) -> Indices:
        """For each line of the design. The first two, which are not penalised, are group 0."""
        own = np.array(self.groups, dtype=np.intp)
        parts = [own[:size] for size, _ in self._effects(np.zeros(1, np.intp), np.zeros(1, bool))]
        step = own.max(initial=0) + 1
        timed = np.repeat([0, 1, 2, 3], [2, 1, len(KNOTS) - 1, len(KNOTS) - 1])
        found = np.concatenate([timed, *(4 + at * step + each for at, each in enumerate(parts))])
        return np.unique(found, return_inverse=True)[1]

    def design(self, rows: Singles, month: Indices, age: Indices, yearly: Bools) -> Singles:
        """A line for each weight, and a column for each pair of a row and a month."""
        timed = [np.ones_like(yearly), month == 0, yearly, RAMPS[:, month], RAMPS[:, age]]
        effects = self._effects(month, yearly)
        return np.vstack([*timed, *(rows[:size] * each.astype("f4") for size, each in effects)])

    def margins(
        self, weights: Floats, rows: Singles, month: Indices, age: Indices, yearly: Bools
    ) -> Floats:
        """The weights times the design, for every row in every month, without building it."""
        effects = self._effects(month, yearly)
        sizes = [3, len(RAMPS), len(RAMPS), *(size for size, _ in effects[:-1])]
        timed, by_month, by_age, *parts = np.split(weights, np.cumsum(sizes))
        found = (by_age @ RAMPS)[age] + timed[2] * yearly
        found += timed[0] + timed[1] * (month == 0) + (by_month @ RAMPS)[month]
        for own, (size, each) in zip(parts, effects, strict=True):
            found += np.einsum("t,tr->r", own, rows[:size])[:, None] * each
        return np.asarray(found)

    def _effects(self, month: Indices, yearly: Bools) -> list[tuple[int, Any]]:
        """An effect may last, fade within a quarter or a year, or wait for a renewal.

        For each kind, return how many terms have it, and its strength in each month.
        """
        every, main = len(self.terms), self.main
        lasting, brief, slow = np.ones(len(month)), np.exp(-month / 2), np.exp(-month / 10)
        return [(every, lasting), (main, brief), (every, slow), (main, yearly)]
