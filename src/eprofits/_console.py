"""Notes and progress in a terminal. Users' text is never read as markup or control codes."""

import re
import time
from collections.abc import Iterable, Iterator
from typing import Any

from rich import progress
from rich.console import Console
from rich.text import Text

_LONGEST_SILENCE = 30  # seconds between two lines of a log
_WORTH_MENTIONING = 5  # seconds left
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def as_flags(message: str) -> str:
    """Spell the arguments that a message names as the command line does."""
    message = message.replace("`offers=`", "`offer=`")  # the flag is given once for each
    return re.sub(r"`([a-z_]+)=`", lambda match: "--" + match[1].replace("_", "-"), message)


def printable(text: str) -> str:
    """Write control characters as escapes, so that they cannot act on the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def say(text: str, style: str = "", *, stderr: bool = True) -> None:
    Console(stderr=stderr).print(plain(text, style), soft_wrap=True)


def track(items: Iterable[Any], total: int | None, what: str) -> Iterator[Any]:
    """Show how far the items have come and, if their number is known, the time left."""
    console = Console(stderr=True)
    if console.is_terminal or console.is_jupyter:
        yield from progress.track(
            items, description=what, total=total, console=console, transient=total is None
        )
        return
    # A log cannot redraw a bar, so it gets a line at the start and for each fifth of the work.
    # Work of unknown length may be brief, so it is mentioned only once it has taken a while.
    started = last_line = 0.0
    for done, item in enumerate(items, 1):
        now = time.monotonic()
        if done == 1:
            started = last_line = now
        if _is_milestone(done, total) or now - last_line >= _LONGEST_SILENCE:
            say(f"{what}: {_progress_text(done, total, now - started)}")
            last_line = now
        yield item


def _is_milestone(done: int, total: int | None) -> bool:
    """Whether this item is the first, the last, or ends a fifth of a long task."""
    if not total:
        return False
    if done in (1, total):
        return True
    return total > 10 and 5 * done // total > 5 * (done - 1) // total


def _progress_text(done: int, total: int | None, seconds: float) -> str:
    """``seconds`` have passed since the first item came."""
    if total is None:
        return f"{done:,} so far"
    text = f"{done:,} of {total:,}"
    seconds_left = seconds / max(done - 1, 1) * (total - done)
    if seconds_left >= 90:
        return f"{text}, about {seconds_left / 60:,.0f} minutes left"
    if seconds_left >= _WORTH_MENTIONING:
        return f"{text}, about {seconds_left:.0f} seconds left"
    return text
