"""Compilation of hot loops. numba is imported only when a loop is first compiled."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

# The array items that Python gets through in about the time that numba takes to load its cache.
_PATIENCE = 300_000
_CALL = 20  # what a call costs, in those items
_interpreted = 0  # the items that this process has run as plain Python


def compiled(kernel: Kernel) -> Kernel:
    """Compile on first use, and cache on disk if there is anywhere to write."""
    import numba

    try:
        return cast(Kernel, numba.njit(cache=True, nogil=True)(kernel))
    except RuntimeError:
        return cast(Kernel, numba.njit(nogil=True)(kernel))


def compiled_when_busy(kernel: Kernel) -> Kernel:
    """Run as plain Python until the process has given such kernels enough work to repay compiling.

    The kernel may call no other, and must keep to arithmetic that rounds alike either way.
    """
    fast = None

    @wraps(kernel)
    def run(*arguments: Any) -> Any:
        global _interpreted
        nonlocal fast
        if _interpreted < _PATIENCE:
            _interpreted += _CALL + sum(getattr(argument, "size", 0) for argument in arguments)
            if _interpreted < _PATIENCE:
                with np.errstate(all="ignore"):  # as silent as compiled code
                    return kernel(*arguments)
        if fast is None:
            fast = compiled(kernel)
        return fast(*arguments)

    return cast(Kernel, run)
