"""What a driver raises, as an error that has a remedy and no password."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from eprofits.diagnostics import Hints, InputError
from eprofits.io.database._urls import PASSWORD_VARIABLE, hide_passwords

if TYPE_CHECKING:
    from sqlalchemy import URL


class _Failure(NamedTuple):
    code: str
    pattern: str  # in the driver's message
    remedy: str


# Drivers share no classes for these failures, so they are told by their words. The first one wins.
_FAILURES = (
    _Failure(
        "database-login",
        r"password|authenticat|access denied|role .* does not exist",
        "Check the user's name and the password, which may be in the variable "
        f"{PASSWORD_VARIABLE}.",
    ),
    _Failure(
        "database-busy",
        r"is locked|set lock|lock timeout|different configuration|another process",
        "Another program is using it. Close that program or let it finish, and try again.",
    ),
    _Failure(
        "database-full",
        r"disk is full|no space|disk full|disk i/o|too large",
        "Make room on the disk and try again.",
    ),
    _Failure(
        "database-unreachable",
        r"connect|resolve host",
        "Check that the server is running, and the host, port and database in the URL.",
    ),
    _Failure(
        "database-permission",
        r"permission|readonly|read-only|unable to open",
        "Check that you have the right to do so.",
    ),
    _Failure(
        "database-damaged",
        r"malformed|not a database|corrupt|not a valid",
        "The file is damaged. Restore it from a copy.",
    ),
    _Failure(
        "database-error",
        r"",
        "Check the names and types of the tables and columns, and any SQL that you gave.",
    ),
)
_WRITE_REFUSED = (
    r"(?i)read-only|not authorized|one statement|multiple commands|data-modif|INTO is not"
)
# The extra of eprofits that installs the driver, by the scheme of the URL.
_EXTRAS = {
    "duckdb": "duckdb",
    "postgres": "postgresql",
    "postgres+psycopg": "postgresql",
    "postgresql": "postgresql",
    "postgresql+psycopg": "postgresql",
}


def query_not_read_only(hint: Hints = ()) -> InputError:
    return InputError(
        "`query=` must be one SELECT statement that changes nothing, as eprofits never changes a "
        "database that it reads.",
        code="query-not-read-only",
        hint=hint,
    )


@contextmanager
def explaining_errors(name: str, url: "URL | None", users_query: bool = False) -> Iterator[None]:
    """Turn whatever a driver raises into an ``InputError`` about the database of this name."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        explained = _explain(error, name, url, users_query)
        try:
            raise explained from None
        finally:
            # `from None` hides the driver's error but keeps it, and it may quote the password.
            explained.__context__ = None


def _explain(error: Exception, name: str, url: "URL | None", users_query: bool) -> InputError:
    driver_error = getattr(error, "orig", None) or error
    first_line = str(driver_error).strip().partition("\n")[0]
    cause = " ".join(hide_passwords(first_line, url).split())
    cause = cause[:300].rstrip(".") or type(error).__name__
    if users_query and re.search(_WRITE_REFUSED, cause):
        return query_not_read_only()
    if isinstance(error, ImportError) or "load plugin" in cause:
        return InputError(
            f"The driver for the database {name!r} is missing ({cause}).",
            code="missing-driver",
            hint=_how_to_install(url),
        )
    failure = next(known for known in _FAILURES if re.search(known.pattern, first_line, re.I))
    return InputError(
        f"Could not use the database {name!r}: {cause}.", code=failure.code, hint=failure.remedy
    )


def _how_to_install(url: "URL | None") -> str:
    # A file has no URL, and of the drivers for files only DuckDB's can be missing.
    scheme = url.drivername if url else "duckdb"
    if scheme in _EXTRAS:
        return f"Install it with: pip install 'eprofits[{_EXTRAS[scheme]}]'"
    return "Check how the URL starts, and install the package that SQLAlchemy needs for it."
