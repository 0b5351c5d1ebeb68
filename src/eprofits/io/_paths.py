"""Paths and URLs as users write them: which files they name, and how to show them safely.

Nothing heavy is imported here, as the command line needs it.
"""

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
# Others only name the file that holds one, as sslkey and passfile do.
SECRET = (
    r"(?!(?:ssl_?key|\w*(?:file|path))\b)"
    r"\w*(?:pass|pwd|secret|token|key|credential|odbc_connect|conninfo|dsn)\w*"
)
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


def _expand_home(path: str | os.PathLike[str]) -> str:
    # Path.expanduser fails on a name such as ~old.csv, which is nobody's home.
    return os.path.expanduser(path)  # noqa: PTH111


def local_path(path: Any) -> Path:
    """The path, with ``~`` as the home folder."""
    text = _expand_home(path)
    shown = without_password(text)
    if is_url(text) or (shown != text and not os.path.lexists(text)):
        raise InputError(
            f"Cannot use {shown!r} as the path of a local file or folder.",
            code="not-a-local-path",
            hint="Where a database will do, write its URL as text, such as "
            "postgresql://user@host/database.",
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


def without_passwords(message: str, given: Iterable[Any]) -> str:
    """A message that may quote any of these values, such as a URL given for the wrong option."""
    for argument in given:
        if isinstance(argument, list | tuple):
            message = without_passwords(message, argument)
        elif isinstance(argument, str):
            shown = without_password(argument)
            if shown != argument:
                as_quoted = repr(argument)[1:-1]
                message = message.replace(argument, shown).replace(as_quoted, shown)
    return message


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


def _database_file(given: Any) -> Any:
    """The file of a database that has one. Anything else stays as it is."""
    if isinstance(given, InFile):
        return given.file
    if is_alchemy(given):
        return getattr(given, "url", given).database
    if is_url(given):
        file_url = re.match(r"[^:]*:///(?:file:)?([^?#]+)", given)
        if file_url:
            return unquote(file_url[1])
    return given


def inputs(given: Iterable[Any]) -> tuple[Path, ...]:
    """The real paths of the files and folders that these values name."""
    paths = []
    for argument in (*given, *_ALSO_READ.get()):
        file = _database_file(argument)
        # Path.exists fails on text that is too long to be a name, such as a query.
        if is_path(file) and os.path.exists(_expand_home(file)):  # noqa: PTH110
            paths.append(Path(_expand_home(file)).resolve())
    return tuple(paths)


def same_file(one: Path, other: Path) -> bool:
    """Whether both are one existing file, through any link or difference of case."""
    return one.exists() and other.exists() and one.samefile(other)
