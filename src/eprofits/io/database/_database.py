"""A database, however it was named, with its transactions and its lock."""

import os
import re
import threading
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eprofits.diagnostics import InputError
from eprofits.io._atomic_write import LOCK_SECONDS, file_lock
from eprofits.io._paths import InFile, is_alchemy, is_url, local_path, without_password
from eprofits.io.database import _urls
from eprofits.io.database._database_files import counted_as_open, kind_of_file
from eprofits.io.database._errors import explaining_errors

if TYPE_CHECKING:
    from eprofits.io.database._transaction import Transaction

_FILE_KINDS = ("sqlite", "duckdb")
_USUAL_PORTS = {"postgresql": 5432, "mysql": 3306}
_TESTED_KINDS = (*_FILE_KINDS, *_USUAL_PORTS)
_SUFFIXES = {".db": "sqlite", ".sqlite": "sqlite", ".sqlite3": "sqlite", ".duckdb": "duckdb"}
_URL_OF_A_FILE = r"(?i)(https?|s?ftps?|s3a?|gc?s|az|abfss?|hdfs|hf|file)://"


class _ThisThread(threading.local):
    """What this thread holds. Asking for it a second time would wait for ever."""

    def __init__(self) -> None:
        self.writers: dict[Database, Transaction] = {}
        self.locked_places: set[Hashable] = set()


_THIS_THREAD = _ThisThread()


@dataclass(frozen=True, repr=False)
class Database(InFile):
    """A SQLite or DuckDB file, or a database on a server. It connects for each transaction."""

    place: Hashable  # the same for every user of one database, and so what a lock holds
    path: Path | None
    _account: Hashable  # the user and the options, which decide what a table's name means
    _name: str = field(compare=False)  # as messages show it
    _kind: str = field(compare=False)  # SQLAlchemy's name of the backend
    _url: Any = field(compare=False, default=None)
    _engine: Any = field(compare=False, default=None)  # the caller's own

    @classmethod
    def from_address(cls, given: Any) -> "Database":
        """A path that has no file yet is SQLite's, unless it ends in .duckdb."""
        if isinstance(given, Database):
            return given
        if is_url(given):
            return cls._from_url(_urls.parse(given))
        if is_alchemy(given):
            if hasattr(given, "url"):
                return cls._from_url(given.url, engine=given)
            return cls._from_url(given)
        if isinstance(given, str | os.PathLike):
            return cls._from_path(given)
        raise InputError(
            f"Cannot use {type(given).__name__} as a database.",
            code="not-a-database",
            hint="Give the path of a SQLite or DuckDB file, or a SQLAlchemy URL or engine.",
        )

    @classmethod
    def _from_path(cls, given: Any, kind: str | None = None) -> "Database":
        path = local_path(given)
        name = without_password(os.fspath(given))
        if _urls.is_mistyped(name) and not os.path.lexists(path):
            raise _urls.unreadable(name)
        kind = kind_of_file(path, if_new=kind or _SUFFIXES.get(path.suffix.lower(), "sqlite"))
        if kind is None:
            raise InputError(
                f"{name!r} is not a SQLite or DuckDB file that can be read.",
                code="not-a-database",
                hint="Name one that is, or a file that does not exist yet.",
            )
        path = path.resolve()
        return cls(place=path, path=path, _account=None, _name=name, _kind=kind)

    @classmethod
    def _from_url(cls, url: Any, engine: Any = None) -> "Database":
        kind = _urls.for_connecting(url).get_backend_name()
        if kind == "mariadb":
            kind = "mysql"
        name = _urls.for_messages(url)
        if kind in _FILE_KINDS:
            if file := _file_in(url):
                return cls._from_path(file, kind)
            if engine is None or kind == "duckdb":
                raise InputError(
                    f"{name!r} names no file.",
                    code="url-without-file",
                    hint=f"Write it as {kind}:///crm.db.",
                )
            place, account = engine, None
        else:
            options = dict(url.difference_update_query(["password"]).normalized_query)
            account = (url.username, frozenset(options.items()))
            place = _server_and_database(url, kind)
            if not url.database:  # then only the engine knows which it is
                place = (place, engine)
        return cls(
            place=place,
            path=None,
            _account=account,
            _name=name,
            _kind=kind,
            _url=url,
            _engine=engine,
        )

    @property
    def file(self) -> Path | None:
        return self.path

    @property
    def address(self) -> str | None:
        """How a settings file can name it, without its password. None if more would be lost."""
        if self.path:
            return self._name
        if self._engine:  # whose arguments for connecting, such as for TLS, are not in its URL
            return None
        return _urls.for_settings(self._url)

    @property
    def has_password(self) -> bool:
        """Whether its URL holds one, which ``address`` leaves out."""
        return self._url is not None and _urls.holds_password(self._url)

    @property
    def is_missing_file(self) -> bool:
        """Whether it is a file that the first writer will create."""
        return self.path is not None and not self.path.exists()

    @property
    def is_being_written(self) -> bool:
        """Whether this thread has a transaction open, which ``writing`` would join."""
        return self in _THIS_THREAD.writers

    def require_writable(self) -> None:
        """A write must be whole, under a lock, and each database has its own ways to fail that."""
        if self._kind not in _TESTED_KINDS:
            raise InputError(
                f"eprofits only reads {self._name!r}. It is not tested with that kind of database, "
                "so a failed write might leave half a list or half a campaign.",
                code="untested-database",
                hint="Use a file, or SQLite, DuckDB, PostgreSQL, MySQL or MariaDB. To move a "
                "ledger, copy its tables, whose names start with eprofits_.",
            )

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"Database({self._name!r})"

    @contextmanager
    def reading(self) -> Iterator["Transaction"]:
        """The database at one moment, or the transaction that this thread is writing in."""
        if self.is_being_written:
            yield _THIS_THREAD.writers[self]
            return
        if self.is_missing_file:
            raise InputError(
                f"There is no database {self._name!r}.",
                code="no-database",
                hint="Check the file's path.",
            )
        with self._transaction(write=False) as transaction:
            yield transaction

    @contextmanager
    def writing(self) -> Iterator["Transaction"]:
        """One transaction, under the lock. Any that this thread opens within it joins it.

        So a list and its ledger are committed together where they share a database.
        """
        if self.is_being_written:
            yield _THIS_THREAD.writers[self]
            return
        with self.lock(), ExitStack() as on_failure:
            if self.path and self.is_missing_file:
                on_failure.callback(self.path.unlink, missing_ok=True)
            with self._transaction(write=True) as transaction:
                _THIS_THREAD.writers[self] = transaction
                try:
                    yield transaction
                finally:
                    del _THIS_THREAD.writers[self]
                transaction.commit()
                on_failure.pop_all()

    @contextmanager
    def lock(self, seconds: float = LOCK_SECONDS) -> Iterator[None]:
        """Keep other eprofits writers out, waiting so long for one. It dies with its process."""
        self.require_writable()
        if self.place in _THIS_THREAD.locked_places:
            yield
            return
        with ExitStack() as stack:
            with explaining_errors(self._name, self._url):
                if self.path:
                    stack.enter_context(_lock_beside(self.path, seconds))
                elif self._kind != "sqlite":  # one in memory has no other writers
                    stack.enter_context(self._transaction(write=True)).lock(seconds)
            _THIS_THREAD.locked_places.add(self.place)
            stack.callback(_THIS_THREAD.locked_places.remove, self.place)
            yield

    @contextmanager
    def _transaction(self, write: bool) -> Iterator["Transaction"]:
        with ExitStack() as stack:
            if self.path:
                stack.enter_context(counted_as_open(self.path, self._kind))
            with explaining_errors(self._name, self._url):
                transaction = self._connect(write)
                stack.callback(transaction.close)
                transaction.begin()
            yield transaction

    def _connect(self, write: bool) -> "Transaction":
        import sqlalchemy as sa

        from eprofits.io.database import _mysql, _postgresql, _sqlite, _transaction

        if self.path and self._kind == "duckdb":
            from eprofits.io.database import _duckdb  # which needs an extra

            connection = _duckdb.file_engine(self.path, write).connect()
            return _duckdb.DuckDBTransaction(self._name, connection, write)
        if self.path:
            engine = _sqlite.file_engine(self.path, write)
        elif self._engine:
            engine = self._engine
        else:
            engine = sa.create_engine(_urls.for_connecting(self._url), poolclass=sa.NullPool)

        transaction_class = _transaction.Transaction
        if self._kind == "sqlite":
            transaction_class = _sqlite.SQLiteTransaction
        elif self._kind == "postgresql" and engine.driver == "psycopg":
            transaction_class = _postgresql.PsycopgTransaction
        elif self._kind == "postgresql":
            transaction_class = _postgresql.PostgreSQLTransaction
        elif self._kind == "mysql":
            transaction_class = _mysql.MySQLTransaction
        return transaction_class(self._name, engine.connect(), write)


def is_database(given: Any) -> bool:
    """A file is known by its content, or by its suffix while it has none."""
    if is_url(given):
        return not re.match(_URL_OF_A_FILE, given)
    if isinstance(given, Database) or is_alchemy(given):
        return True
    if not isinstance(given, str | os.PathLike):
        return False
    path = local_path(given)
    return kind_of_file(path, if_new=_SUFFIXES.get(path.suffix.lower())) is not None


def _file_in(url: Any) -> str | None:
    """The file that a URL of SQLite or DuckDB names. One in memory has none."""
    if url.database in (None, "", ":memory:") or url.query.get("mode") == "memory":
        return None
    file: str = url.database
    return file.removeprefix("file:") if "uri" in url.query else file


def _server_and_database(url: Any, kind: str) -> Hashable:
    """The same for the usual spellings of one address."""
    host = "localhost" if url.host in ("127.0.0.1", "::1") else url.host
    port = url.port or _USUAL_PORTS.get(kind)
    options = url.normalized_query
    return kind, host, port, url.database, options.get("host"), options.get("port")


@contextmanager
def _lock_beside(path: Path, seconds: float) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(file_lock(path.with_name(f"_eprofits-{path.name}.lock"), seconds))
        except TimeoutError:
            raise TimeoutError("the database is locked by another eprofits command") from None
        yield
