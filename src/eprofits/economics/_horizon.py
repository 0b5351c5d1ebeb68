"""The months that churn is counted over, and the value that leaving within them puts at stake."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from eprofits._arrays import Floats


@dataclass(frozen=True)
class Period:
    window: float  # the months that the label covers
    horizon: float  # the months that are forecast
    # From a frame and a number of months, each row's chance of still being there after 0, 1, ...
    # so many months. Without it, customers share the retention curve.
    own: Callable[[Any, int], Floats] | None = None
    words: str = "each customer's own survival curve"  # for ``own``
    overlap: int = 1  # the rows that each month of a customer's is in

    @classmethod
    def of(cls, window: float | None) -> Self | None:
        return None if window is None else cls(window, window)

    def over_horizon(self, probability: Floats) -> Floats:
        """From the chance of leaving within the window, at a constant hazard."""
        if self.horizon == self.window:
            return probability
        return np.asarray(1 - (1 - probability) ** (self.horizon / self.window))


def months_at_stake(survival: Floats, horizon: float, discounts: Floats) -> Floats:
    """Return the extra months that a customer stays if they do not leave within the horizon.

    The months are discounted. ``survival`` has a column for each month from 0, up to the horizon at
    least. ``discounts`` has a factor for each month that is valued.
    """
    part, months = horizon % 1, np.arange(len(discounts))
    before, after = survival[:, [math.floor(horizon)]], survival[:, [math.ceil(horizon)]]
    outlast, alive = before ** (1 - part) * after**part, survival[:, months]
    # Where nobody outlasts the horizon, one who did is given no more than the horizon.
    stays = np.where(months <= horizon, 1.0, alive / np.where(outlast > 0, outlast, np.inf))
    # Where nobody leaves within it, one who did is as likely to leave at any time in it.
    some = outlast < 1 - 1e-12
    leaves = np.where(
        some, (alive - outlast) / np.where(some, 1 - outlast, 1), 1 - months / horizon
    )
    return np.asarray((stays.clip(None, 1) - leaves.clip(0)) @ discounts)
