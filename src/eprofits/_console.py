"""Notes and progress in a terminal. Users' text is never read as markup or control codes."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from rich import progress
from rich.console import Console
from rich.text import Text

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


def track(items: Iterable[Any], total: int, what: str) -> Iterator[Any]:
    console = Console(stderr=True)
    if console.is_terminal or console.is_jupyter:
        yield from progress.track(items, what, total, console=console)
        return
    # A log cannot redraw a bar, so it gets a line at the start and for each fifth of the work.
    for done, item in enumerate(items, 1):
        if done in (1, total) or (total > 10 and 5 * done // total > 5 * (done - 1) // total):
            say(f"{what}: {done:,} of {total:,}")
        yield item
