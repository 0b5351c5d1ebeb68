"""Work put off until it is needed: imports, and derived attributes."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")


def exports(package: str, homes: dict[str, str]) -> Callable[[str], Any]:
    """Return a module ``__getattr__`` that imports each name from its home on first use."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(homes[name], package), name)

    return find


class cached(Generic[_Value]):
    """``functools.cached_property`` without the lock that makes it slow in Python 3.11."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, owner: Any, kind: Any = None) -> _Value:
        if owner is None:
            return self  # type: ignore[return-value]
        value = owner.__dict__[self._compute.__name__] = self._compute(owner)
        return value
