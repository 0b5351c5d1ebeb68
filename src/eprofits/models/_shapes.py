"""The shapes in which a column may enter a linear model."""

from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from eprofits._arrays import Floats

Shape: TypeAlias = list[Any]  # a name, and the numbers that place it
MOST_LEVELS = 20


def in_shape(values: Floats, shape: str, *at: float) -> Any:
    if shape == "missing":
        return np.isnan(values)
    if shape == "level":
        return values == at[0]
    rise = np.clip(values, at[0], at[1]) - at[0]
    return rise if shape == "line" else np.log1p(rise / at[2])


def level_shapes(codes: Floats) -> list[Shape]:
    levels, counts = np.unique(codes, return_counts=True)
    common = levels[np.argsort(-counts, kind="stable")][:MOST_LEVELS]
    return [["level", each] for each in common.tolist()]


def curve_shapes(values: Floats) -> tuple[list[Shape], list[Shape]]:
    """A number's main shapes, and the bends that refine them. Outliers are clipped."""
    main: list[Shape] = [["missing"]]
    known = np.sort(values[~np.isnan(values)])
    if not len(known):
        return main, []
    knots = np.unique(np.quantile(known, [0.001, 0.12, 0.5, 0.88, 0.999], method="nearest"))
    low, high = (knots if len(knots) > 1 else known)[[0, -1]].tolist()
    main.append(["line", low, high])
    if len(knots) < 3:
        return main, []
    above = known[known > low] - low
    if high - low > 5 * np.median(above):  # a long tail, as counts and amounts have
        main.append(["log", low, high, float(np.quantile(above, 0.1))])
    return main, [["line", *pair] for pair in pairwise(knots.tolist())]
