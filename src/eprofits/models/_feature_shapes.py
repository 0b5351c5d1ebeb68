"""The shapes in which a column may enter a linear model."""

from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from eprofits._arrays import Floats

# A name and the numbers that place it, as a list so that it can be stored as JSON. It is one of
# ["missing"], ["level", code], ["line", low, high] and ["log", low, high, unit].
Shape: TypeAlias = list[Any]
MOST_LEVELS = 20


def apply_shape(values: Floats, shape: Shape) -> Any:
    kind = shape[0]
    if kind == "missing":
        return np.isnan(values)
    if kind == "level":
        return values == shape[1]
    low, high = shape[1:3]
    rise = np.clip(values, low, high) - low
    if kind == "line":
        return rise
    unit = shape[3]
    return np.log1p(rise / unit)


def level_shapes(codes: Floats) -> list[Shape]:
    """An indicator for each of a text column's commonest levels."""
    levels, counts = np.unique(codes, return_counts=True)
    common = levels[np.argsort(-counts, kind="stable")][:MOST_LEVELS]
    return [["level", level] for level in common.tolist()]


def curve_shapes(values: Floats) -> tuple[list[Shape], list[Shape]]:
    """A number's main shapes, and the bends that refine them. Outliers are clipped."""
    main: list[Shape] = [["missing"]]
    known = np.sort(values[~np.isnan(values)])
    if not len(known):
        return main, []
    knots = np.unique(np.quantile(known, [0.001, 0.12, 0.5, 0.88, 0.999], method="nearest"))
    span = knots if len(knots) > 1 else known
    low, high = span[[0, -1]].tolist()
    main.append(["line", low, high])
    if len(knots) < 3:
        return main, []
    above = known[known > low] - low
    if high - low > 5 * np.median(above):  # a long tail, as counts and amounts have
        main.append(["log", low, high, float(np.quantile(above, 0.1))])
    bends = [["line", start, end] for start, end in pairwise(knots.tolist())]
    return main, bends
