"""What a command is doing, on standard error, if its caller asked to see that."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from eprofits import _console

_Item = TypeVar("_Item")
_SHOWN = ContextVar("eprofits_progress", default=False)


@contextmanager
def shown(enabled: bool) -> Iterator[None]:
    """Show or hide the progress of the work within."""
    token = _SHOWN.set(enabled)
    try:
        yield
    finally:
        _SHOWN.reset(token)


def say(*lines: str) -> None:
    if _SHOWN.get():
        for line in lines:
            _console.say(line)


def track(items: Iterable[_Item], total: int | None, what: str) -> Iterable[_Item]:
    """Show how far the items have come, as they are taken."""
    if _SHOWN.get():
        return _console.track(items, total, what)
    return items
