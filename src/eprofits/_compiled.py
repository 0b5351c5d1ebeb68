"""Compilation of hot loops. Import this, and the kernels, only where they are called."""

from typing import TypeVar, cast

import numba

Kernel = TypeVar("Kernel")


def compiled(kernel: Kernel) -> Kernel:
    """Compile on first use, and cache on disk if there is anywhere to write."""
    try:
        return cast(Kernel, numba.njit(cache=True, nogil=True)(kernel))
    except RuntimeError:
        return cast(Kernel, numba.njit(nogil=True)(kernel))
