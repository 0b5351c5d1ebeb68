"""Paths as users write them. Nothing heavy is imported here, as the command line needs it."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

_ALSO_READ: ContextVar[tuple[Path, ...]] = ContextVar("also_read", default=())
_URL = re.compile(r"[A-Za-z][\w+.-]+://")
# The name of a URL's parameter that may hold a password. ODBC packs one into odbc_connect.
SECRET = r"\w*(?:pass|pwd|secret|token|key|credential|odbc_connect|conninfo|dsn)\w*"


def _expanded(path: str | os.PathLike[str]) -> str:
    # Path.expanduser fails on a name such as ~old.csv, which is nobody's home.
    return os.path.expanduser(path)  # noqa: PTH111


def local(path: Any) -> Path:
    """The path, with ``~`` as the home folder."""
    return Path(_expanded(path))


def is_url(given: Any) -> bool:
    return isinstance(given, str) and bool(_URL.match(given))


def without_password(word: str) -> str:
    """A word with stars for whatever may be the password of a URL in it, however ill formed."""
    # One slash is what a URL has left once it has been taken for a path.
    if not (scheme := re.search(r"[A-Za-z][\w+.-]+:/+", word)):
        return word
    start, rest = word[: scheme.end()], word[scheme.end() :]
    named = re.search(rf"(?i)[?&;]{SECRET}=", rest)
    cut = named.end() if named else len(rest)
    colon, at = rest.find(":"), rest.rfind("@")
    if 0 <= colon < min(at, cut):
        rest = f"{rest[:colon]}:***" + (rest[at:cut] + "***" * bool(named) if at < cut else "")
    elif named:
        rest = f"{rest[:cut]}***"
    return start + rest


def is_hidden(inside: Path) -> bool:
    """Whether a folder of data keeps this file for its own books, as Hive and Spark do."""
    return any(part[0] in "._" for part in inside.parts)


@contextmanager
def also_read(path: Path) -> Iterator[None]:
    """Count a file among the inputs of the work that is done within, which is not told of it."""
    token = _ALSO_READ.set((*_ALSO_READ.get(), path))
    try:
        yield
    finally:
        _ALSO_READ.reset(token)


def inputs(given: Iterable[Any]) -> tuple[Path, ...]:
    """The real paths of the files and folders that these values name."""
    named = (each for each in (*given, *_ALSO_READ.get()) if isinstance(each, str | os.PathLike))
    return tuple(Path(each).resolve() for each in filter(os.path.exists, map(_expanded, named)))


def same(one: Path, other: Path) -> bool:
    """Whether both are one existing file, through any link or difference of case."""
    return one.exists() and other.exists() and one.samefile(other)
