"""Paths as users write them. Nothing heavy is imported here, as the command line needs it."""

import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from eprofits.diagnostics import InputError

_ALSO_READ: ContextVar[tuple[Path, ...]] = ContextVar("also_read", default=())
_URL = re.compile(r"[A-Za-z][\w+.-]+://")
# The name of a URL's parameter that may hold a password. ODBC packs one into odbc_connect.
SECRET = r"\w*(?:pass|pwd|secret|token|key|credential|odbc_connect|conninfo|dsn)\w*"
# One slash is what a URL has left once it has been taken for a path.
_SCHEME = re.compile(r"[A-Za-z][\w+.-]+:/+")
# As user:password@host, in a URL whose scheme is mistyped or left out.
_PASSWORD_BEFORE_HOST = re.compile(
    r"""
    ^(
        (?: [^/\\]*//                                   # postgresql//
          | (?:--[\w-]+=)? (?:postgres|mysql|mariadb|mssql|oracle)[\w+]* [/\\]+
        ) [^\s:/\\]+ (?=:)
      | [^\s:/\\]{2,} (?=:\S*@)                         # one letter would be a drive
    )
    :.*(@[^\s@])
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
# As Pwd=password, in a driver's connection string. It may hold anything, so the rest is hidden.
_PASSWORD_SETTING = re.compile(
    rf"((?:(?:^|[\s?&;=])(?:password|passwd|pwd)|;\s*{SECRET})\s*=).*", re.IGNORECASE | re.DOTALL
)


class InFile(ABC):
    """A source that is no path, but may be kept in a file."""

    @property
    @abstractmethod
    def file(self) -> Path | None: ...


class Url(str):
    """A URL that was given where no id can stand, as on the command line."""


def _expanded(path: str | os.PathLike[str]) -> str:
    # Path.expanduser fails on a name such as ~old.csv, which is nobody's home.
    return os.path.expanduser(path)  # noqa: PTH111


def local(path: Any) -> Path:
    """The path, with ``~`` as the home folder."""
    text = _expanded(path)
    shown = without_password(text)
    if is_url(text) or (shown != text and not os.path.lexists(text)):
        raise InputError(
            f"Cannot use {shown!r} as the path of a local file or folder. Where a database will "
            "do, write its URL as text, such as postgresql://user@host/database."
        )
    return Path(text)


def is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def is_url(given: Any) -> bool:
    return isinstance(given, str) and bool(_URL.match(given))


def is_alchemy(given: Any) -> bool:
    """Whether this is a URL object or an engine of SQLAlchemy."""
    library = sys.modules.get("sqlalchemy")  # whoever has such an object has imported it
    return library is not None and isinstance(given, library.URL | library.Engine)


def without_password(word: str) -> str:
    """A word with stars for whatever may be the password of a URL in it, however ill formed."""
    scheme = _SCHEME.search(word)
    if scheme:
        start = word[: scheme.end()]
        is_within_password = "//" in word[: scheme.start()] or _PASSWORD_SETTING.search(start)
        if not is_within_password:
            return start + _without_password_after_scheme(word[scheme.end() :])
    word = _PASSWORD_SETTING.sub(r"\1***", word)
    return _PASSWORD_BEFORE_HOST.sub(r"\1:***\2", word)


def _without_password_after_scheme(address: str) -> str:
    """Hide the text from the user's colon to the last @, and all after a secret parameter."""
    parameter = re.search(rf"(?i)[?&;]{SECRET}=", address)
    shown_until = parameter.end() if parameter else len(address)
    hidden_end = "***" if parameter else ""
    colon = address.find(":")
    last_at = address.rfind("@")
    if not 0 <= colon < min(last_at, shown_until):
        return address[:shown_until] + hidden_end
    user = f"{address[:colon]}:***"
    if last_at >= shown_until:  # that @ is within the parameter, so no host can be told
        return user
    return user + address[last_at:shown_until] + hidden_end


def without_passwords(said: str, given: Iterable[Any]) -> str:
    """A message that may quote any of these values, such as a URL given for the wrong option."""
    for each in given:
        if isinstance(each, list | tuple):
            said = without_passwords(said, each)
        elif isinstance(each, str) and (shown := without_password(each)) != each:
            said = said.replace(each, shown).replace(repr(each)[1:-1], shown)
    return said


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


def _file(given: Any) -> Any:
    """The file of a database that has one. Anything else stays as it is."""
    if isinstance(given, InFile):
        return given.file
    if is_alchemy(given):
        return getattr(given, "url", given).database
    if is_url(given) and (found := re.match(r"[^:]*:///(?:file:)?([^?#]+)", given)):
        return unquote(found[1])
    return given


def inputs(given: Iterable[Any]) -> tuple[Path, ...]:
    """The real paths of the files and folders that these values name."""
    files = map(_file, (*given, *_ALSO_READ.get()))
    named = (each for each in files if isinstance(each, str | os.PathLike))
    return tuple(Path(each).resolve() for each in filter(os.path.exists, map(_expanded, named)))


def same(one: Path, other: Path) -> bool:
    """Whether both are one existing file, through any link or difference of case."""
    return one.exists() and other.exists() and one.samefile(other)
