"""The terms of the linear hazard: of a row's columns, of the month, and their products."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from eprofits._inputs import Bools, Floats, Rows

Singles: TypeAlias = NDArray[np.float32]
# A column, a shape, two numbers that place the shape, and the mean and spread of the result.
Term: TypeAlias = list[Any]

KNOTS = np.array([0, 1, 2, 3, 4, 6, 9, 12, 18, 24, 36, 48, 72, 120])  # months
MOST_LEVELS, MOST_VARYING = 20, 60


def anniversary(tenure: Floats, month: Rows) -> Bools:
    return np.asarray(tenure % 12 == 11 - month % 12)


def ramps(months: Any) -> Singles:
    """A rise from each knot to the next. A ridge on these keeps neighbouring months alike."""
    steps = (np.arange(KNOTS[-1] + 1)[:, None] - KNOTS[:-1]) / np.diff(KNOTS)
    table = np.clip(steps, 0, 1).astype(np.float32)
    return np.asarray(table[np.minimum(months, KNOTS[-1]).astype(np.intp)])


def _shaped(values: Floats, shape: str, low: float, high: float) -> Any:
    """NaN stands for the term's mean."""
    if shape == "missing":
        return np.isnan(values)
    if shape == "level":
        return values == low
    rise = np.clip(values, low, high) - low
    return rise if shape == "line" else np.log1p(rise / float(shape))


def _shapes(values: Floats, text: bool) -> tuple[list[Term], list[Term]]:
    """A column's main shapes, whose effect may change with the month, and its bends."""
    known = values[~np.isnan(values)]
    if text:
        levels, counts = np.unique(known, return_counts=True)
        common = levels[np.argsort(-counts, kind="stable")][:MOST_LEVELS]
        return [["level", each, each] for each in common.tolist()], []
    main: list[Term] = [["missing", 0, 0]]
    if not len(known) or known.min() == known.max():
        return main, []
    knots = np.unique(np.quantile(known, [0.001, 0.1, 0.35, 0.65, 0.9, 0.999], method="nearest"))
    low, high = (knots[[0, -1]] if len(knots) > 1 else np.sort(known)[[0, -1]]).tolist()
    bends = [["line", *pair] for pair in pairwise(knots.tolist())] if len(knots) > 2 else []
    above = known[known > low] - low
    if bends and high - low > 5 * np.median(above):  # a long tail, as counts and amounts have
        unit = float(np.quantile(above, 0.1))
        return [*main, [repr(unit), low, high], ["line", low, high]], bends
    return [*main, ["line", low, high]], bends


@dataclass(frozen=True)
class Terms:
    """Plain values, so that a fitted model can be stored as JSON."""

    terms: list[Term]
    groups: list[int]  # terms of one group share a penalty
    varying: int  # the effects of so many first terms change with the month

    @classmethod
    def of(cls, matrix: Floats, text: list[int]) -> Self:
        main, bends = [], []
        for at, values in enumerate(matrix.T):
            straight, bent = _shapes(values, at in text)
            main += [straight] if at in text else [[each] for each in straight]
            bends.append(bent)
            for term in (*straight, *bent):
                shaped = _shaped(values, *term).astype(float)
                spread = np.nanstd(shaped) if term[0] not in ("level", "missing") else 0.5
                varies = np.nanmax(shaped) > np.nanmin(shaped)
                term[:] = [at, *term, float(np.nanmean(shaped)), float(spread * varies)]
        ordered = [*sorted(main, key=len), *bends]
        used = [(at, term) for at, group in enumerate(ordered) for term in group if term[-1]]
        varying = min(sum(at < len(main) for at, _ in used), MOST_VARYING)
        return cls([term for _, term in used], [at for at, _ in used], varying)

    def of_rows(self, matrix: Floats) -> Singles:
        found = np.empty((len(self.terms), len(matrix)), np.float32)
        columns = np.ascontiguousarray(matrix.T)
        for into, (at, shape, low, high, mean, spread) in zip(found, self.terms, strict=True):
            into[:] = (_shaped(columns[at], shape, low, high) - mean) / spread
        found[np.isnan(found)] = 0
        return found.T

    def penalty_groups(self) -> Rows:
        """For each column of the design. The first two, which are not penalised, are group 0."""
        own = np.array(self.groups, dtype=np.intp)
        parts = [own, *[own[: self.varying]] * 3]
        step = own.max(initial=0) + 1
        timed = np.repeat([0, 1, 2, 3], [2, 1, len(KNOTS) - 1, len(KNOTS) - 1])
        found = np.concatenate([timed, *(4 + at * step + each for at, each in enumerate(parts))])
        return np.unique(found, return_inverse=True)[1]

    def design(self, rows: Singles, month: Rows, age: Floats, yearly: Bools) -> Singles:
        """One line for each pair of a row and a month."""
        timed = np.column_stack([np.ones_like(yearly), month == 0, yearly])
        main = rows[:, : self.varying]
        products = [main * each.astype(np.float32)[:, None] for each in _fading(month, yearly)]
        return np.hstack([timed, ramps(month), ramps(age), rows, *products], dtype=np.float32)

    def margins(
        self, weights: Floats, rows: Singles, month: Rows, age: Floats, yearly: Bools
    ) -> Floats:
        """The design times the weights, for every row in every month, without building it."""
        sizes = [3, len(KNOTS) - 1, len(KNOTS) - 1, len(self.terms)]
        timed, by_month, by_age, steady, changing = np.split(weights, np.cumsum(sizes))
        ages = ramps(np.arange(KNOTS[-1] + 1)) @ by_age
        found = ages[np.minimum(age, KNOTS[-1]).astype(np.intp)] + timed[2] * yearly
        found += timed[0] + timed[1] * (month == 0) + ramps(month) @ by_month
        wide = rows.astype(float)
        found += (wide @ steady)[:, None]
        for each, own in zip(_fading(month, yearly), changing.reshape(3, -1), strict=True):
            found += (wide[:, : self.varying] @ own)[:, None] * each
        return np.asarray(found)


def _fading(month: Rows, yearly: Bools) -> list[Any]:
    """How an effect may change: it fades within a quarter or a year, or waits for a renewal."""
    return [np.expm1(-month / 2), np.expm1(-month / 8), yearly]
