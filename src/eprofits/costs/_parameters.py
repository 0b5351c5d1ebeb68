"""Parameters' values, and the constraints on them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from eprofits._validation import as_values, extremes, number, span
from eprofits.costs._distributions import Distribution, at_means, from_scipy, is_scipy_distribution
from eprofits.diagnostics import InputError

Predicate = Callable[[dict[str, Any]], Any]


def as_parameter(name: str, value: Any, rows: int) -> Any:
    """Return a number, a number for each row, or a distribution."""
    if isinstance(value, float) and math.isfinite(value):
        return np.float64(value)
    if not isinstance(value, (float, int, np.ndarray)):
        if isinstance(value, Distribution):
            return value
        if is_scipy_distribution(value):
            return from_scipy(name, value)
    values = as_values(name, value, rows)
    # Python's floats raise or turn complex where NumPy's give inf or NaN, which are caught later.
    return np.float64(values) if isinstance(values, float) else values


def by_symbol(values: Mapping[str, Any], aliases: Mapping[str, str]) -> dict[str, Any]:
    """Key the values by the names in the formulas, in place of their aliases."""
    if not aliases:
        return dict(values)
    renamed = {}
    for name, value in values.items():
        symbol = aliases.get(name, name)
        if symbol in renamed:
            spellings = [other for other in values if aliases.get(other, other) == symbol]
            raise InputError(
                f"{' and '.join(spellings)} are the same parameter.",
                code="duplicate-parameter",
                hint="Pass only one of them.",
            )
        renamed[symbol] = value
    return renamed


@dataclass(frozen=True)
class Constraint:
    """Bounds on the parameter that ``target`` names, or a predicate of all the parameters."""

    target: str | Predicate
    lower: float = -math.inf
    upper: float = math.inf
    message: str | None = None

    def check(self, values: Mapping[str, Any]) -> None:
        if not isinstance(self.target, str):
            holds = self.target(at_means(values))
            if isinstance(holds, np.ndarray):
                holds = holds.all()
            if not holds:
                raise InputError(str(self.message), code="broken-constraint")
            return
        value = values[self.target]
        if isinstance(value, Distribution):
            # A normal distribution's far tails may stray past a bound without making it a mistake.
            least, most = value.quantile(np.array([0.001, 0.999]))
        elif isinstance(value, np.ndarray):
            least, most = extremes(value)
        else:
            least = most = value
        if least < self.lower or most > self.upper:
            offending = least if least < self.lower else most
            default = f"{self.target} must be {span(self.lower, self.upper)}, not {offending:g}."
            raise InputError(self.message or default, code="broken-constraint")


def make_constraint(target: Any, lower: Any, upper: Any, message: str | None) -> Constraint:
    """Validate the arguments of a ``constrain`` method."""
    bounded = lower is not None or upper is not None
    is_predicate = callable(target) and not hasattr(target, "free_symbols")  # not from sympy
    if is_predicate:
        if message is None or bounded:
            raise InputError(
                "A constraint that is a function needs a `message=` to show when it fails, and "
                "takes no `lower=` or `upper=` bounds.",
                code="invalid-constraint",
                hint="To set bounds, pass a parameter's name instead.",
            )
        return Constraint(target, message=message)
    least = -np.inf if lower in (None, -np.inf) else number("lower", lower)
    most = np.inf if upper in (None, np.inf) else number("upper", upper)
    if not bounded or least > most:
        raise InputError(
            f"The constraint on {target} has lower={lower!r} and upper={upper!r}, which is not a "
            "range.",
            code="invalid-constraint",
            hint="Give it a `lower=` bound, an `upper=` bound above it, or both.",
        )
    return Constraint(str(target), lower=least, upper=most, message=message)
