"""What is worked out when it is first needed, and then kept: by an object, or by a command."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")
_caches: ContextVar[dict[Hashable, dict[Any, Any]] | None] = ContextVar("caches", default=None)


@contextmanager
def caching() -> Iterator[None]:
    """Keep each ``command_cache`` until the outermost of these blocks ends."""
    caches = _caches.get()
    token = _caches.set({} if caches is None else caches)
    try:
        yield
    finally:
        _caches.reset(token)


def command_cache(name: Hashable) -> dict[Any, Any]:
    """A dictionary that a command shares with those that are its steps. Outside one, it is new."""
    caches = _caches.get()
    if caches is None:
        return {}
    return caches.setdefault(name, {})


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
