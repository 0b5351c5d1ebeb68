"""Checks of one setting, which take its name and value and return the value to use."""

import math
from collections.abc import Collection
from typing import Any, Literal, TypeAlias

from eprofits._validation import number, one_of, whole_number
from eprofits.diagnostics import InputError
from eprofits.settings._option import Check

Threshold: TypeAlias = float | Literal["break-even"]


def whole(lower: float, upper: float = math.inf) -> Check:
    return lambda name, setting: whole_number(name, setting, lower, upper)


def between(lower: float, upper: float = math.inf) -> Check:
    """Allow a number in this range, with both of its ends."""

    def check(name: str, setting: Any) -> Any:
        number(name, setting, lower, upper)
        return setting

    return check


def above(lower: float, *, at_most: float, why: str = "") -> Check:
    """Allow a range without its lower end. ``why`` ends the sentence that refuses that end."""

    def check(name: str, setting: Any) -> Any:
        if number(name, setting, lower, at_most) == lower:
            raise _at_open_end(name, f"above {lower}", why)
        return setting

    return check


def below(upper: float, *, at_least: float, why: str = "") -> Check:
    """Allow a range without its upper end. ``why`` ends the sentence that refuses that end."""

    def check(name: str, setting: Any) -> Any:
        if number(name, setting, at_least, upper) == upper:
            raise _at_open_end(name, f"below {upper}", why)
        return setting

    return check


def _at_open_end(name: str, limit: str, why: str) -> InputError:
    ending = f", {why}." if why else "."
    return InputError(f"`{name}=` must be {limit}{ending}", code="out-of-range")


def among(*choices: str) -> Check:
    return lambda name, setting: one_of(name, setting, choices)


def as_names(_: str, setting: str | Collection[str] | None) -> tuple[str, ...]:
    """One name may stand for a list of one."""
    if isinstance(setting, str):
        return (setting,)
    return tuple(setting or ())


def as_switch(_: str, setting: object) -> bool:
    return bool(setting)


def check_text(name: str, setting: Any) -> str:
    if not isinstance(setting, str) or not setting.strip():
        raise InputError(f"`{name}=` must be text that is not empty.", code="not-text")
    return setting


check_cap = below(1, at_least=0, why="or lifetime value has no limit")


def check_step(name: str, step: Any) -> float:
    if number(name, step) <= 0:
        raise InputError(
            f"`{name}=` must be a positive number of months, not {step:g}.", code="out-of-range"
        )
    return float(step)


def check_threshold(name: str, threshold: Any) -> Threshold:
    if not isinstance(threshold, str):
        return number(name, threshold, 0, 1)
    if threshold != "break-even":
        raise InputError(
            f"`{name}=` is a probability such as 0.5, or 'break-even', not {threshold!r}.",
            code="not-a-number",
        )
    return "break-even"
