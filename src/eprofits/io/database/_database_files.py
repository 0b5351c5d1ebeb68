"""Which kind of database a file holds, found without disturbing those who have it open.

Closing any handle on a file drops the locks that this process's connections have on it. Another
program could then write to it at the same time.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_HEADER_BYTES = 16
_CONNECTIONS: dict[Path, list[str]] = {}  # the file's kind, once for each of our connections
_CONNECTIONS_LOCK = threading.Lock()


@contextmanager
def counted_as_open(path: Path, kind: str) -> Iterator[None]:
    with _CONNECTIONS_LOCK:
        _CONNECTIONS.setdefault(path, []).append(kind)
    try:
        yield
    finally:
        # Without the lock, as the garbage collector may close a reader while this thread has it.
        _CONNECTIONS[path].pop()


def kind_of_file(path: Path, if_new: str | None) -> str | None:
    """Its kind by its first bytes, or ``if_new`` if it is missing or empty. None if no database."""
    with suppress(OSError, ValueError):
        if not path.exists():
            return if_new
        if not path.is_file():
            return None
        with _CONNECTIONS_LOCK:
            open_as = list(_CONNECTIONS.get(path.resolve(), ()))
            if open_as:
                return open_as[-1]
            start = _header(path)
        if not start:
            return if_new
        if start == b"SQLite format 3\0":
            return "sqlite"
        if start[8:12] == b"DUCK" and b"\0" in start[12:]:
            return "duckdb"
    return None


def _header(path: Path) -> bytes:
    """Read through the handle of the caller's own connection, if there is one."""
    status = path.stat()
    for handle in Path("/dev/fd").glob("*"):  # of which Windows has none
        with suppress(OSError):
            if os.path.samestat(os.fstat(int(handle.name)), status):
                return os.pread(int(handle.name), _HEADER_BYTES, 0)
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES)
