"""What a driver raises, as an error that has a remedy and no password."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from eprofits.diagnostics import Hints, InputError
from eprofits.io.database._urls import PASSWORD_VARIABLE, USUAL_DRIVERS, hide_passwords

if TYPE_CHECKING:
    from sqlalchemy import URL


class _Failure(NamedTuple):
    """Each is known by the drivers' codes, as their words may be translated or quote any name."""

    code: str
    remedy: str
    sqlite: tuple[int, ...] = ()  # primary result codes
    postgresql: tuple[str, ...] = ()  # how the SQLSTATE starts
    mysql: tuple[int, ...] = ()  # error numbers
    duckdb: tuple[str, ...] = ()  # classes
    system: tuple[int, ...] = ()  # errno

    def matches(self, error: BaseException) -> bool:
        library = type(error).__module__.lower()
        if isinstance(error, sqlite3.Error):
            return getattr(error, "sqlite_errorcode", 0) & 0xFF in self.sqlite
        if "psycopg" in library:
            return _sqlstate(error).startswith(self.postgresql)
        if "mysql" in library:
            return bool(error.args) and error.args[0] in self.mysql
        if "duckdb" in library:
            return type(error).__name__ in self.duckdb
        if isinstance(error, TimeoutError):  # of our own wait for a lock
            return errno.ETIMEDOUT in self.system
        return isinstance(error, OSError) and error.errno in self.system


_FAILURES = (
    _Failure(
        "database-login",
        "Check the names of the user and the database, and the password, which may be in the "
        f"variable {PASSWORD_VARIABLE}.",
        postgresql=("28",),
        mysql=(1044, 1045, 1049, 1698),
    ),
    _Failure(
        "database-busy",
        "Another program is using it. Close that program or let it finish, and try again.",
        sqlite=(sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED),
        postgresql=("55P03", "40"),
        mysql=(1205, 1213),
        system=(errno.ETIMEDOUT,),
    ),
    _Failure(
        "database-full",
        "Make room on the disk and try again.",
        sqlite=(sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR),
        postgresql=("53100",),
        mysql=(1021, 1114),
        system=(errno.ENOSPC, errno.EFBIG),
    ),
    _Failure(
        "database-unreachable",
        "Check that the server is running, and the host, port, user and database in the URL.",
        postgresql=("08", "57P"),
        mysql=(2002, 2003, 2005, 2006, 2013),
    ),
    _Failure(
        "database-permission",
        "Check that you have the right to do so.",
        sqlite=(sqlite3.SQLITE_PERM, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN),
        postgresql=("42501", "25006"),
        mysql=(1142, 1143, 1227, 1290),
        duckdb=("PermissionException",),
        system=(errno.EACCES, errno.EPERM, errno.EROFS),
    ),
    _Failure(
        "database-damaged",
        "The file is damaged. Restore it from a copy.",
        sqlite=(sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB),
        duckdb=("SerializationException",),
    ),
    _Failure(
        "database-file",
        "Check that you may use the file, that it is whole, and that its disk has room.",
        duckdb=("IOException",),
        system=(errno.ENOENT,),
    ),
)
_OTHER_FAILURE = _Failure(
    "database-error",
    "Check the names and types of the tables and columns, and any SQL that you gave.",
)
_REFUSED_WRITE = _Failure(
    "query-not-read-only",
    "",
    sqlite=(sqlite3.SQLITE_AUTH,),
    postgresql=("25006",),
    mysql=(1792,),
    duckdb=("TransactionException",),
)
# Where PostgreSQL refuses a second statement, an INTO, and a WITH that writes. Their SQLSTATEs are
# those of other mistakes too.
_REFUSING_FUNCTIONS = ("exec_parse_message", "transformSelectStmt", "transformDeclareCursorStmt")
# The extra of eprofits that installs each driver.
_EXTRAS = {
    "duckdb": "duckdb",
    "postgresql+psycopg": "postgresql",
    "mysql+pymysql": "mysql",
    "mariadb+pymysql": "mysql",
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
    from sqlalchemy.exc import NoSuchModuleError

    driver_error = getattr(error, "orig", None) or error
    first_line = str(driver_error).strip().partition("\n")[0]
    cause = " ".join(hide_passwords(first_line, url).split())
    cause = cause[:300].rstrip(".") or type(error).__name__
    if users_query and _is_refused_write(driver_error):
        return query_not_read_only()
    if isinstance(error, ImportError | NoSuchModuleError):
        return InputError(
            f"The driver for the database {name!r} is missing ({cause}).",
            code="missing-driver",
            hint=_how_to_install(url),
        )
    failure = next((known for known in _FAILURES if known.matches(driver_error)), _OTHER_FAILURE)
    return InputError(
        f"Could not use the database {name!r}: {cause}.", code=failure.code, hint=failure.remedy
    )


def _sqlstate(error: BaseException) -> str:
    """That of psycopg 3 or 2. A failure to connect has none, so it gets the one that fits."""
    state = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None)
    if state:
        return str(state)
    if type(error).__name__ not in ("OperationalError", "ConnectionTimeout"):
        return ""
    attempt = getattr(error, "pgconn", None)
    if attempt and (attempt.needs_password or attempt.used_password):
        return "28000"
    return "08000"


def _is_refused_write(error: BaseException) -> bool:
    if isinstance(error, sqlite3.ProgrammingError):  # as for a second statement
        return True
    function = getattr(getattr(error, "diag", None), "source_function", None)
    return function in _REFUSING_FUNCTIONS or _REFUSED_WRITE.matches(error)


def _how_to_install(url: "URL | None") -> str:
    # A file has no URL, and of the drivers for files only DuckDB's can be missing.
    scheme = USUAL_DRIVERS.get(url.drivername, url.drivername) if url else "duckdb"
    if scheme in _EXTRAS:
        return f"Install it with: pip install 'eprofits[{_EXTRAS[scheme]}]'"
    return "Check how the URL starts, and install the package that SQLAlchemy needs for it."
