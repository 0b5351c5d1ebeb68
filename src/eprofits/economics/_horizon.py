"""The months that are forecast, and the months that a churn label covers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from eprofits._arrays import Floats


@dataclass(frozen=True)
class Horizon:
    """Both lengths are in months, and either is None where it is not known."""

    months: float | None = None  # that are forecast
    window: float | None = None  # that the label covers
    overlap: int = 1  # the number of training rows that each month of a customer's is in

    @classmethod
    def of_label(cls, window: float | None) -> Self:
        """Forecast just the months that the label covers."""
        return cls(months=window, window=window)

    @property
    def needs_curve(self) -> bool:
        """Whether only a retention curve can say how many leave within the months to forecast."""
        return self.months is not None and self.window is None

    def rescale(self, probability: Floats) -> Floats:
        """Convert the chance of leaving within the window to the horizon, at a constant hazard."""
        if self.window is None or self.months is None or self.months == self.window:
            return probability
        return np.asarray(1 - (1 - probability) ** (self.months / self.window))
