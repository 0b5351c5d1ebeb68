"""The two special functions that an audit needs, as scipy.special would add a tenth to its time."""

import math
from typing import Any

import numpy as np

from eprofits._arrays import Floats


def xlogy(x: float, y: float) -> float:
    """Return x times the logarithm of y. That is 0 where x is, whatever y."""
    if x == 0:
        return 0.0
    return x * math.log(y)


def logsumexp(logs: Floats, axis: int | None = None) -> Any:
    """Return log(sum(exp(logs))) of finite numbers, as in Blanchard, Higham and Higham (2021)."""
    largest = logs.max(axis=axis, keepdims=True)
    is_largest = logs == largest
    ties = is_largest.sum(axis=axis)
    rest = np.where(is_largest, 0, np.exp(logs - largest)).sum(axis=axis)
    return np.log1p(rest / ties) + np.log(ties) + largest.squeeze(axis)
