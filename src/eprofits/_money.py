"""Amounts of money as people read them."""

import math
from dataclasses import dataclass

_CODES_OF_SIGNS = {
    "$": {"USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN"},
    "€": {"EUR"},
    "£": {"GBP"},
    "¥": {"JPY", "CNY"},
    "₹": {"INR"},
}


def may_be_same_currency(first: str, second: str) -> bool:
    """Each is a sign or a code."""
    first_codes = _CODES_OF_SIGNS.get(first, {first.upper()})
    return not first_codes.isdisjoint(_CODES_OF_SIGNS.get(second, {second.upper()}))


@dataclass(frozen=True)
class Money:
    """Writes amounts in a currency, which is a symbol or a code. Without one, they are bare."""

    currency: str | None = None

    @property
    def prefix(self) -> str:
        """A code stands apart from the number, by a space that no line ends at."""
        if not self.currency:
            return ""
        if self.currency[-1].isalpha():
            return self.currency + "\N{NO-BREAK SPACE}"
        return self.currency

    def __call__(self, amount: float) -> str:
        """Whole units from 100 up, and cents below. A tiny amount keeps two significant digits."""
        size = abs(amount)
        places = 0
        if 5e-7 < size < 99.995:
            places_for_two_digits = 1 - math.floor(math.log10(size))
            places = min(max(places_for_two_digits, 2), 6)
        return self._signed(amount, f"{size:,.{places}f}")

    def exact(self, amount: float) -> str:
        """With no digit added or dropped, for an amount that somebody set."""
        digits = f"{abs(amount):,.6f}".rstrip("0").rstrip(".")
        _, _, decimals = digits.partition(".")
        if len(decimals) == 1:  # 2.5 is written 2.50
            digits += "0"
        return self._signed(amount, digits)

    def span(self, low: float, high: float) -> str:
        return f"{self(low)} to {self(high)}"

    def _signed(self, amount: float, digits: str) -> str:
        shows_as_zero = not digits.strip("0.")
        sign = "-" if amount < 0 and not shows_as_zero else ""
        return sign + self.prefix + digits
