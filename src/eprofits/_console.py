"""Notes and progress in a terminal. Users' text is never read as markup or control codes."""

import re
import time
from collections.abc import Iterable, Iterator
from typing import Any

from rich import progress
from rich.console import Console
from rich.text import Text

_SILENCE, _BRIEF = 30, 5  # seconds: the longest between two lines, and too few to mention
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def as_flags(message: str) -> str:
    """Spell the arguments that a message names as the command line does."""
    return re.sub(r"`([a-z_]+)=`", lambda found: "--" + found[1].replace("_", "-"), message)


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def say(text: str, style: str = "", *, stderr: bool = True) -> None:
    Console(stderr=stderr).print(plain(text, style), soft_wrap=True)


def track(items: Iterable[Any], total: int | None, what: str) -> Iterator[Any]:
    """Show how far the items have come and, if their number is known, the time left."""
    console = Console(stderr=True)
    if console.is_terminal or console.is_jupyter:
        yield from progress.track(items, what, total, console=console, transient=total is None)
        return
    # A log cannot redraw a bar, so it gets a line at the start and for each fifth of the work.
    # Work of unknown length may be brief, so it is mentioned only once it has taken a while.
    first = said = 0.0
    for done, item in enumerate(items, 1):
        now = time.monotonic()
        if done == 1:
            first = said = now
        fifth = total and total > 10 and 5 * done // total > 5 * (done - 1) // total
        if (total and done in (1, total)) or fifth or now - said >= _SILENCE:
            say(f"{what}: {done:,}{_rest(done, total, now - first)}")
            said = now
        yield item


def _rest(done: int, total: int | None, seconds: float) -> str:
    """``seconds`` have passed since the first item came."""
    if total is None:
        return " so far"
    left = seconds / max(done - 1, 1) * (total - done)
    span = f"{left:.0f} seconds" if left < 90 else f"{left / 60:,.0f} minutes"
    return f" of {total:,}" + f", about {span} left" * (left >= _BRIEF)
