"""Parameters' values, and the constraints on them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from eprofits._validation import as_values, extremes, number, span
from eprofits.costs._laws import Law, at_means, from_scipy, is_scipy_law
from eprofits.diagnostics import InputError

Predicate = Callable[[dict[str, Any]], Any]


def as_parameter(name: str, value: Any, rows: int) -> Any:
    """Return a number, a number for each row, or a law."""
    if isinstance(value, float) and math.isfinite(value):
        return np.float64(value)
    if not isinstance(value, (float, int, np.ndarray)):
        if isinstance(value, Law):
            return value
        if is_scipy_law(value):
            return from_scipy(name, value)
    values = as_values(name, value, rows)
    # Python's floats raise or turn complex where NumPy's give inf or NaN, which are caught later.
    return np.float64(values) if isinstance(values, float) else values


def by_symbol(values: Mapping[str, Any], aliases: Mapping[str, str]) -> dict[str, Any]:
    if not aliases:
        return dict(values)
    found = {}
    for name, value in values.items():
        if (symbol := aliases.get(name, name)) in found:
            both = " and ".join(each for each in values if aliases.get(each, each) == symbol)
            raise InputError(f"{both} are the same parameter. Pass only one of them.")
        found[symbol] = value
    return found


@dataclass(frozen=True)
class Constraint:
    target: str | Predicate
    lower: float
    upper: float
    message: str | None

    @classmethod
    def of(cls, target: Any, lower: Any, upper: Any, message: str | None) -> "Constraint":
        bounded = lower is not None or upper is not None
        if callable(target) and not hasattr(target, "free_symbols"):
            if message is None or bounded:
                raise InputError(
                    "A constraint that is a function needs a `message=` to show when it fails, "
                    "and takes no `lower=` or `upper=` bounds. To set bounds, pass a parameter's "
                    "name instead."
                )
            return cls(target, -np.inf, np.inf, message)
        least = -np.inf if lower in (None, -np.inf) else number("lower", lower)
        most = np.inf if upper in (None, np.inf) else number("upper", upper)
        if not bounded or least > most:
            raise InputError(
                f"The constraint on {target} has lower={lower!r} and upper={upper!r}, which is "
                "not a range. Give it a `lower=` bound, an `upper=` bound above it, or both."
            )
        return cls(str(target), least, most, message)

    def check(self, values: Mapping[str, Any]) -> None:
        if not isinstance(self.target, str):
            holds = self.target(at_means(values))
            if not (holds.all() if isinstance(holds, np.ndarray) else holds):
                raise InputError(str(self.message))
            return
        least = most = value = values[self.target]
        if isinstance(value, Law):
            # A normal law's far tails may stray past a bound without making it a mistake.
            least, most = value.quantile(np.array([0.001, 0.999]))
        elif isinstance(value, np.ndarray):
            least, most = extremes(value)
        if least < self.lower or most > self.upper:
            found = least if least < self.lower else most
            usual = f"{self.target} must be {span(self.lower, self.upper)}, not {found:g}."
            raise InputError(self.message or usual)
