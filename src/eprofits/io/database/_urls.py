"""A database's URL, and the passwords in it that no message may hold."""

import os
import re
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import quote, quote_plus

from eprofits.diagnostics import InputError
from eprofits.io._paths import SECRET, without_password

if TYPE_CHECKING:
    from sqlalchemy import URL

PASSWORD_VARIABLE = "EPROFITS_DATABASE_PASSWORD"

# By the scheme of a URL that names no driver, the one that our extra installs.
USUAL_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
}
# With a stray @ or &, a part of the password would pass for a host or a parameter.
_AMBIGUOUS = re.compile(
    rf"""
      ://[^:/]*:[^@]*@.*@                   # user:pass@word@host
    | ://[^:/]*:[^@]*\?[^@]*=[^@]*@         # host:port/name?password=pass@word
    | [?&]{SECRET}=[^&]*&[^=&]*(?:&|$)      # ?password=pass&word
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_MISTYPED = re.compile(
    r"""
      (?:postgres(?:ql)?|mysql|mariadb|mssql|oracle|sqlite|duckdb)(?:\+\w+)?(?:[:;]|//)
    | (?:server|host|data\ source|driver|dsn|dbname|database|uid|user(?:\ id)?)\s*=.*[;\s].*=
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


def parse(text: str) -> "URL":
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    if not _AMBIGUOUS.search(text):
        with suppress(ArgumentError, ValueError):  # their messages quote the URL
            return make_url(text)
    raise unreadable(text)


def is_mistyped(text: str) -> bool:
    """Whether a text that is no URL was meant as one, or is a driver's connection string."""
    return bool(_MISTYPED.match(text))


def unreadable(text: str) -> InputError:
    return InputError(
        f"{without_password(text)!r} cannot be read as a database's URL.",
        code="unreadable-url",
        hint=(
            "Write it as postgresql://user@host:port/database, with any other @ as %40 and an & "
            "in a password as %26.",
            "The password is best left out, and put in the environment variable "
            f"{PASSWORD_VARIABLE}.",
        ),
    )


def holds_password(url: "URL") -> bool:
    return url.password is not None or "password" in url.query


def for_connecting(url: "URL") -> "URL":
    """With the password from the environment, and the driver that the extra installs."""
    url = url.set(drivername=USUAL_DRIVERS.get(url.drivername, url.drivername))
    if not holds_password(url) and os.environ.get(PASSWORD_VARIABLE):
        url = url.set(password=os.environ[PASSWORD_VARIABLE])
    return url


def for_messages(url: "URL") -> str:
    """With stars for the password, and without the parameters."""
    return without_password(url.set(query={}).render_as_string())


def for_settings(url: "URL") -> str | None:
    """With all but the password, which the environment can give. None if it has another secret."""
    query = url.difference_update_query(["password"]).query
    if any(map(_is_secret, query)):
        return None
    public = url.create(
        url.drivername,
        username=url.username,
        host=url.host,
        port=url.port,
        database=url.database,
        query=query,
    )
    return public.render_as_string()


def hide_passwords(message: str, url: "URL | None") -> str:
    """A driver's message, with stars for each password that it was given."""
    if url is None:
        return message
    spellings = set()
    for secret in _secrets(url):
        spellings |= {secret, quote(secret), quote_plus(secret)}
    for spelling in sorted(spellings, key=len, reverse=True):
        whole_word = rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])"
        message = re.sub(whole_word, "***", message)
    return message


def _secrets(url: "URL") -> list[str]:
    secrets = [for_connecting(url).password, os.environ.get("PGPASSWORD")]
    follows_secret = False
    for name, settings in url.normalized_query.items():
        if _is_secret(name):
            secrets += settings
            follows_secret = True
        elif follows_secret:  # it may be the rest of the password, cut off at an &
            secrets += [name, *settings]
    return [str(secret) for secret in secrets if secret]


def _is_secret(parameter: str) -> bool:
    return bool(re.fullmatch(SECRET, parameter, re.IGNORECASE))
