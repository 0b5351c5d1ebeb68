"""Small pieces of sentences about rates and lists of names."""

from collections.abc import Callable, Sequence


def joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def percent(share: float) -> str:
    return f"{100 * share:z.4g}%"


def setting(value: float | str, form: Callable[[float], str] = percent) -> str:
    return f"the customer's {value!r}" if isinstance(value, str) else form(value)
