"""The types of arrays, and ways to take their rows: in blocks that fit the cache, or a sample."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Bools: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.intp]
Values: TypeAlias = float | Floats  # one number for all rows, or one for each

BLOCK = 2**16  # rows


def blocks(rows: int, width: int = 1) -> list[slice]:
    """Cut the rows into blocks that fit the cache, which spares large temporary arrays.

    Rows that each hold ``width`` numbers come in smaller blocks, once that is many.
    """
    size = BLOCK // (1 + width // 64)
    if rows <= size:
        return [slice(0, rows)]
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def part(values: Any, rows: Any) -> Any:
    """Take some rows of a value, unless it is one number for all."""
    return values[rows] if isinstance(values, np.ndarray) else values


def some_rows(rows: int, most: int = 100_000) -> Any:
    """The same random rows every time, in order. Even steps could follow a pattern in the file."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
