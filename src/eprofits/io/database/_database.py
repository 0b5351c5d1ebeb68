"""A database, however it was named, with its transactions and its lock."""

import os
import re
import threading
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eprofits.diagnostics import InputError
from eprofits.io._paths import InFile, is_alchemy, is_url, local
from eprofits.io.database import _urls
from eprofits.io.database._session import PATIENCE, Session, explained

_SUFFIXES = {".db": "sqlite", ".sqlite": "sqlite", ".sqlite3": "sqlite", ".duckdb": "duckdb"}
_OF_FILES = r"(?i)(https?|s?ftps?|s3a?|gc?s|az|abfss?|hdfs|hf|file)://"
_OPENING = threading.Lock()
_OPEN: dict[Path, list[bytes]] = {}  # how each file starts, once for each session on it
_MAGIC = {"sqlite": b"SQLite format 3\0", "duckdb": bytes(8) + b"DUCK\0"}


class _Held(threading.local):
    """What this thread has open, by database."""

    def __init__(self) -> None:
        self.readers: dict[Database, Session] = {}
        self.writers: dict[Database, Session] = {}
        self.locks: set[Hashable] = set()


_HELD = _Held()


def _start(path: Path) -> bytes | None:
    """A file's first bytes, which are none if it is missing. None for a folder or the like."""
    with suppress(OSError, ValueError):
        if not path.exists():
            return b""
        if path.is_file():
            return _first_bytes(path)
    return None


def _first_bytes(path: Path) -> bytes:
    # Closing any handle on a file drops the locks that this process's connections have on it.
    with _OPENING:
        if known := _OPEN.get(path.resolve()):
            return known[-1]
        with path.open("rb") as file:
            return file.read(16)


def _marked(start: bytes) -> str | None:
    if start == _MAGIC["sqlite"]:
        return "sqlite"
    return "duckdb" if start[8:12] == b"DUCK" and b"\0" in start[12:] else None


def is_database(given: Any) -> bool:
    if is_url(given):
        return not re.match(_OF_FILES, given)
    if isinstance(given, Database) or is_alchemy(given):
        return True
    if not isinstance(given, str | os.PathLike) or (start := _start(local(given))) is None:
        return False
    return bool(_marked(start)) if start else local(given).suffix.lower() in _SUFFIXES


@dataclass(frozen=True, repr=False)
class Database(InFile):
    path: Path | None
    _place: Hashable  # of one that is no file, which is what a lock holds
    _account: Hashable  # the user and the options, which decide what a table's name means
    _name: str = field(compare=False)
    _kind: str = field(compare=False)
    _url: Any = field(compare=False, default=None)
    _engine: Any = field(compare=False, default=None)  # the caller's own

    @classmethod
    def of(cls, given: Any) -> "Database":
        """A path that has no file yet is SQLite's, unless it ends in .duckdb."""
        if isinstance(given, Database):
            return given
        if not is_url(given) and not is_alchemy(given):
            if isinstance(given, str | os.PathLike):
                return cls._of_file(given, None)
            raise InputError(
                f"Cannot use {type(given).__name__} as a database. Give the path of a SQLite or "
                "DuckDB file, or a SQLAlchemy URL or engine."
            )
        engine = given if hasattr(given, "url") else None
        url = _urls.parsed(given) if is_url(given) else getattr(given, "url", given)
        kind, name = _urls.completed(url).get_backend_name(), _urls.shown(url)
        if kind in _MAGIC:
            if url.database not in (None, "", ":memory:") and url.query.get("mode") != "memory":
                path = url.database.removeprefix("file:") if "uri" in url.query else url.database
                return cls._of_file(path, kind)
            if engine is None or kind == "duckdb":
                raise InputError(f"{name!r} names no file. Write it as {kind}:///crm.db.")
            return cls(None, engine, None, name, kind, url, engine)
        host = "localhost" if url.host in ("127.0.0.1", "::1") else url.host
        port = url.port or (5432 if kind == "postgresql" else None)
        options = dict(url.difference_update_query(["password"]).normalized_query)
        place = kind, host, port, url.database, options.get("host"), options.get("port")
        account = url.username, frozenset(options.items())
        return cls(
            None, place if url.database else (place, engine), account, name, kind, url, engine
        )

    @classmethod
    def _of_file(cls, given: Any, kind: str | None) -> "Database":
        path, name = local(given), os.fspath(given)
        if (start := _start(path)) is None or (start and not _marked(start)):
            raise InputError(
                f"{name!r} is not a SQLite or DuckDB file that can be read. Name one that is, or "
                "a file that does not exist yet."
            )
        kind = _marked(start) or kind or _SUFFIXES.get(path.suffix.lower(), "sqlite")
        return cls(path.resolve(), None, None, name, kind)

    @property
    def file(self) -> Path | None:
        return self.path

    @property
    def place(self) -> Hashable:
        """The same for every user of one database."""
        return self.path or self._place

    @property
    def address(self) -> str:
        """How a settings file can name it, which is without its password."""
        return self._name if self.path else _urls.public(self._url)

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"Database({self._name!r})"

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """One view of the database, or the transaction that this thread has open on it."""
        with self.borrowed() as session, ExitStack() as stack:
            if self not in _HELD.readers:
                _HELD.readers[self] = session
                stack.callback(_HELD.readers.pop, self)
            yield session

    @contextmanager
    def borrowed(self) -> Iterator[Session]:
        """As ``reading``, but nothing else joins it, so a generator may keep it while it waits."""
        if session := _HELD.writers.get(self) or _HELD.readers.get(self):
            yield session
            return
        if self.path and not self.path.exists():
            raise InputError(f"There is no database {self._name!r}. Check the file's path.")
        with self._session(write=False) as session:
            yield session

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """One transaction, which any that this thread opens within it joins."""
        if self in _HELD.writers:
            yield _HELD.writers[self]
            return
        if self.path and self in _HELD.readers:
            raise RuntimeError("A writer would wait for ever for the reader around it.")
        with self.alone(), ExitStack() as undo:
            if self.path and not self.path.exists():
                undo.callback(self.path.unlink, missing_ok=True)
            with self._session(write=True) as session:
                _HELD.writers[self] = session
                try:
                    yield session
                finally:
                    del _HELD.writers[self]
                with explained(self._name, self._url):
                    session.commit()
                undo.pop_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Keep other eprofits writers out. The lock dies with its process."""
        with ExitStack() as stack:
            if (key := self.place) not in _HELD.locks:
                with explained(self._name, self._url):
                    if self.path:
                        stack.enter_context(_locked(self.path))
                    elif self._kind != "sqlite":  # one in memory has no other writers
                        holder: Any = stack.enter_context(self._session(write=True))
                        holder.lock()
                _HELD.locks.add(key)
                stack.callback(_HELD.locks.remove, key)
            yield

    @contextmanager
    def _session(self, write: bool) -> Iterator[Session]:
        with ExitStack() as stack:
            if self.path:
                with _OPENING:
                    _OPEN.setdefault(self.path, []).append(_MAGIC[self._kind])
                stack.callback(_OPEN[self.path].pop)
            with explained(self._name, self._url):
                session = self._connected(write)
                stack.callback(self._close, session)
                session.begin(write)
            yield session

    def _close(self, session: Session) -> None:
        with explained(self._name, self._url):
            session.close()

    def _connected(self, write: bool) -> Session:
        if self.path and self._kind == "duckdb":
            from eprofits.io.database._duckdb import DuckDB

            return DuckDB(self._name, self.path, write)
        import sqlalchemy as sa

        from eprofits.io.database._postgresql import PostgreSQL, Psycopg
        from eprofits.io.database._sqlalchemy import SqlAlchemySession
        from eprofits.io.database._sqlite import SQLite, engine_of

        engine = engine_of(self.path, write) if self.path else self._engine
        engine = engine or sa.create_engine(_urls.completed(self._url), poolclass=sa.NullPool)
        kinds: dict[str, type[SqlAlchemySession]] = {"sqlite": SQLite, "postgresql": PostgreSQL}
        ours = self._kind == "postgresql" and engine.driver == "psycopg"
        kind = Psycopg if ours else kinds.get(self._kind, SqlAlchemySession)
        return kind(self._name, engine.url, engine.connect())


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = path.with_name(f"_eprofits-{path.name}.lock")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock).acquire(timeout=PATIENCE)
    except Timeout:
        raise TimeoutError("the database is locked by another eprofits command") from None
    with held:
        try:
            yield
        finally:
            # Safe as the holder's last act: filelock tries again if the file that it won is gone.
            with suppress(OSError):
                lock.unlink()
