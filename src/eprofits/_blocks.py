"""Row-wise arithmetic in blocks that fit the cache, which spares large temporary arrays."""

from typing import Any

import numpy as np

BLOCK = 2**16


def blocks(rows: int) -> list[slice]:
    if rows <= BLOCK:
        return [slice(0, rows)]
    return [slice(start, min(start + BLOCK, rows)) for start in range(0, rows, BLOCK)]


def part(values: Any, rows: Any) -> Any:
    """Take some rows of a value, unless it is one number for all."""
    return values[rows] if isinstance(values, np.ndarray) else values
