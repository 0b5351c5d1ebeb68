"""Row-wise arithmetic in blocks that fit the cache, which spares large temporary arrays."""

from typing import Any

import numpy as np

BLOCK = 2**16


def blocks(rows: int, width: int = 1) -> list[slice]:
    """Rows that each hold ``width`` numbers come in smaller blocks, once that is many."""
    size = BLOCK // (1 + width // 64)
    if rows <= size:
        return [slice(0, rows)]
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def part(values: Any, rows: Any) -> Any:
    """Take some rows of a value, unless it is one number for all."""
    return values[rows] if isinstance(values, np.ndarray) else values
