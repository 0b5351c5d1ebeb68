"""What is worked out when it is first needed, and then kept: by an object, or by a command."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class _Kept:
    caches: dict[Hashable, dict[Any, Any]] = field(default_factory=dict)
    contexts: ExitStack = field(default_factory=ExitStack)


_kept: ContextVar[_Kept | None] = ContextVar("kept", default=None)


@contextmanager
def caching() -> Iterator[ExitStack]:
    """Keep each ``command_cache`` until the outermost of these blocks ends.

    The stack that it gives is closed then too, and so suits the files of what is cached.
    """
    kept = _kept.get()
    if kept is not None:
        yield kept.contexts
        return
    kept = _Kept()
    token = _kept.set(kept)
    try:
        with kept.contexts:
            yield kept.contexts
    finally:
        _kept.reset(token)


def command_cache(name: Hashable) -> dict[Any, Any]:
    """A dictionary that a command shares with those that are its steps. Outside one, it is new."""
    kept = _kept.get()
    if kept is None:
        return {}
    return kept.caches.setdefault(name, {})


def run_cache(name: Hashable) -> dict[Any, Any]:
    """A ``command_cache`` for what is of use only with one trained model."""
    caches: dict[Hashable, dict[Any, Any]] = command_cache(run_cache)
    return caches.setdefault(name, {})


def forget_runs() -> None:
    """Free the memory of every ``run_cache``, before another model is trained."""
    command_cache(run_cache).clear()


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
