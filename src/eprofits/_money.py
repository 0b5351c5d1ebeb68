"""Amounts of money as people read them."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Money:
    """Writes amounts in a currency, which is a symbol or a code. Without one, they are bare."""

    currency: str | None = None

    @property
    def prefix(self) -> str:
        """A code stands apart from the number, by a space that no line ends at."""
        sign = self.currency or ""
        return sign + "\N{NO-BREAK SPACE}" * sign[-1:].isalpha()

    def __call__(self, amount: float) -> str:
        """Whole units from 100 up, and cents below. A tiny amount keeps two significant digits."""
        size, places = abs(amount), 0
        if 5e-7 < size < 99.995:
            places = min(max(1 - math.floor(math.log10(size)), 2), 6)
        return self._signed(amount, f"{size:,.{places}f}")

    def exact(self, amount: float) -> str:
        """With no digit added or dropped, for an amount that somebody set."""
        digits = f"{abs(amount):,.6f}".rstrip("0").rstrip(".")
        return self._signed(amount, digits + "0" * (digits[-2:-1] == "."))

    def span(self, low: float, high: float) -> str:
        return f"{self(low)} to {self(high)}"

    def _signed(self, amount: float, digits: str) -> str:
        return ("-" if amount < 0 and digits.strip("0.") else "") + self.prefix + digits
