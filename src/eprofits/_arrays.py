"""Row-wise arithmetic in blocks that fit the cache, which spares large temporary arrays."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

BLOCK = 2**16
_Item = TypeVar("_Item")
_Done = TypeVar("_Done")


def blocks(rows: int, width: int = 1) -> list[slice]:
    """Rows that each hold ``width`` numbers come in smaller blocks, once that is many."""
    size = BLOCK // (1 + width // 64)
    if rows <= size:
        return [slice(0, rows)]
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def part(values: Any, rows: Any) -> Any:
    """Take some rows of a value, unless it is one number for all."""
    return values[rows] if isinstance(values, np.ndarray) else values


def in_threads(work: Callable[[_Item], _Done], items: Iterable[_Item], rows: int) -> list[_Done]:
    """Work on several columns at once, if they are long enough for NumPy's share to matter."""
    if rows <= BLOCK:
        return [*map(work, items)]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:  # each holds temporary arrays
        return [*pool.map(work, items)]


def some_rows(rows: int, most: int = 100_000) -> Any:
    """The same random rows every time, in order. Even steps could follow a pattern in the file."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


Floats: TypeAlias = NDArray[np.float64]

Bools: TypeAlias = NDArray[np.bool_]

Indices: TypeAlias = NDArray[np.intp]

# One number for all rows, or one for each.
Values: TypeAlias = float | Floats
