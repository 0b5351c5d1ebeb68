"""A database's URL, and the passwords in it that no message may hold."""

import os
import re
from contextlib import suppress
from itertools import takewhile
from typing import TYPE_CHECKING
from urllib.parse import quote, quote_plus

from eprofits.diagnostics import InputError
from eprofits.io._paths import SECRET, without_password

if TYPE_CHECKING:
    from sqlalchemy import URL

PASSWORD = "EPROFITS_DATABASE_PASSWORD"


def parsed(text: str) -> "URL":
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    # With a stray @ or &, a part of the password would pass for a host or a parameter.
    stray = rf"(?is)://[^:/]*:(?:[^@]*@.*@|[^@]*\?[^@]*=[^@]*@)|[?&]{SECRET}=[^&]*&[^=&]*(?:&|$)"
    if not re.search(stray, text):
        with suppress(ArgumentError, ValueError):  # their messages quote the URL
            return make_url(text)
    raise InputError(
        f"{without_password(text)!r} cannot be read as a database's URL. Write it as "
        "postgresql://user@host:port/database, with any other @ as %40 and an & in a password as "
        f"%26. The password is best left out, and put in the environment variable {PASSWORD}."
    )


def completed(url: "URL") -> "URL":
    """With the password from the environment, and the driver that the extra installs."""
    if url.drivername in ("postgresql", "postgres"):
        url = url.set(drivername="postgresql+psycopg")
    if url.password is None and "password" not in url.query and os.environ.get(PASSWORD):
        url = url.set(password=os.environ[PASSWORD])
    return url


def shown(url: "URL") -> str:
    return without_password(url.set(query={}).render_as_string())


def public(url: "URL") -> str:
    """A URL that still works once the environment gives the password."""
    plain = takewhile(lambda name: not re.fullmatch(SECRET, name, re.IGNORECASE), url.query)
    query = {name: url.query[name] for name in plain}
    parts = url.drivername, url.username, None, url.host, url.port, url.database
    return url.create(*parts, query).render_as_string()


def scrubbed(said: str, url: "URL | None") -> str:
    """A driver's message, with stars for each password that it was given."""
    if url is None:
        return said
    secrets, after = [completed(url).password, os.environ.get("PGPASSWORD")], False
    for name, values in url.normalized_query.items():
        named = bool(re.fullmatch(SECRET, name, re.IGNORECASE))
        # What follows a password may be the rest of it, cut off at an &.
        secrets += [*values] if named else [name, *values] if after else []
        after = after or named
    forms = {write(str(each)) for each in secrets if each for write in (str, quote, quote_plus)}
    for form in sorted(forms, key=len, reverse=True):
        said = re.sub(rf"(?<![^\W_]){re.escape(form)}(?![^\W_])", "***", said)
    return said
