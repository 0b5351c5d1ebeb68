"""Checks of one setting, which take its name and value and return the value to use."""

import math
from collections.abc import Callable, Collection
from typing import Any, Literal, TypeAlias

from eprofits._validation import number, one_of, whole_number
from eprofits.diagnostics import InputError

Check: TypeAlias = Callable[[str, Any], Any]
Threshold: TypeAlias = float | Literal["break-even"]


def whole(lower: float, upper: float = math.inf) -> Check:
    return lambda name, value: whole_number(name, value, lower, upper)


def between(
    lower: float, upper: float = math.inf, but: float | None = None, why: str = ""
) -> Check:
    """``but`` is an end of the range that is refused, for the reason given."""

    def check(name: str, value: Any) -> Any:
        if number(name, value, lower, upper) == but:
            raise InputError(f"`{name}=` must be {'above' if but == lower else 'below'} {but}{why}")
        return value

    return check


def among(*choices: str) -> Check:
    return lambda name, value: one_of(name, value, choices)


def names(_: str, given: str | Collection[str] | None) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())


check_cap = between(0, 1, 1, ", or lifetime value has no limit.")


def check_step(name: str, step: Any) -> float:
    if number(name, step) <= 0:
        raise InputError(f"`{name}=` must be a positive number of months, not {step:g}.")
    return float(step)


def check_threshold(name: str, threshold: Any) -> Threshold:
    if not isinstance(threshold, str):
        return number(name, threshold, 0, 1)
    if threshold != "break-even":
        raise InputError(
            f"`{name}=` is a probability such as 0.5, or 'break-even', not {threshold!r}."
        )
    return "break-even"
