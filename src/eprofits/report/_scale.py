"""Where an axis puts each value, and which values it names."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

_PADDING = 0.04  # of the range, which keeps a mark off the edge
_NOTHING = 1e-6  # a range below this is rounding


@dataclass(frozen=True)
class Scale:
    """Maps the values from ``low`` to ``high`` onto the pixels from ``start`` to ``end``."""

    low: float
    high: float
    start: float = 0.0
    end: float = 1.0
    counts: bool = False  # every value is whole, so the ticks are too

    @classmethod
    def covering(cls, values: Iterable[float], *, may_count: bool) -> Self:
        finite = [value for value in values if math.isfinite(value)] or [0.0]
        low = min(finite)
        high = max(finite)
        if math.isclose(low, high, abs_tol=_NOTHING):
            low = min(low, 0)
            high = max(high, 0)
        if high - low < _NOTHING:
            high = low + 1
        padding = _PADDING * (high - low)
        counts = may_count and all(value == round(value) for value in finite)
        return cls(low - padding, high + padding, counts=counts)

    def __call__(self, value: float) -> float:
        return self.start + (self.end - self.start) * (value - self.low) / (self.high - self.low)

    def ticks(self, most_steps: int) -> list[float]:
        """Multiples of 1, 2 or 5 times a power of ten."""
        least = (self.high - self.low) / most_steps
        if self.counts:
            least = max(least, 1)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [multiple * step for multiple in multiples]
