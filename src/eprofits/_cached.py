"""Attributes that are worked out when they are first needed."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")


class cached(Generic[_Value]):
    """``functools.cached_property`` without the lock that makes it slow in Python 3.11."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, owner: Any, kind: Any = None) -> _Value:
        if owner is None:
            return self  # type: ignore[return-value]
        value = self._compute(owner)
        owner.__dict__[self._compute.__name__] = value  # which hides this descriptor from now on
        return value
