"""What can be done in one transaction, whatever the database."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar

import polars as pl

from eprofits._text import listing
from eprofits.diagnostics import InputError
from eprofits.io.database._urls import PASSWORD, scrubbed

if TYPE_CHECKING:
    from sqlalchemy import URL

PATIENCE = 600  # seconds of waiting for another eprofits writer
BUSY = 60  # seconds of waiting for any other program
Name = tuple[str | None, str]  # a schema, if not the usual one, and a table
Where = Mapping[str, Sequence[Any]]

ONLY_READS = (
    "`query=` must be one SELECT statement that changes nothing, as eprofits never changes a "
    "database that it reads."
)
_SELECT = re.compile(r"(?is)(?:[\s(]|--[^\n]*\n|/\*.*?\*/)*+(?:select|with|values|from|table)\b")
_WRITES = (
    r"(?i);|\b(insert|update|delete|merge|into|create|alter|drop|truncate|grant|revoke|commit"
    r"|exec|execute|call)\b"
)
# Drivers share no classes for these failures, so they are told by their words.
_REMEDIES = {
    r"password|authenticat|access denied|role .* does not exist": (
        f"Check the user's name and the password, which may be in the variable {PASSWORD}."
    ),
    r"is locked|set lock|lock timeout|different configuration|another process": (
        "Another program is using it. Close that program or let it finish, and try again."
    ),
    r"disk is full|no space|disk full|disk i/o|too large": "Make room on the disk and try again.",
    r"connect|resolve host": (
        "Check that the server is running, and the host, port and database in the URL."
    ),
    r"permission|readonly|read-only|unable to open": "Check that you have the right to do so.",
    r"malformed|not a database|corrupt|not a valid": "The file is damaged. Restore it from a copy.",
    r"": "Check the names and types of the tables and columns, and any SQL that you gave.",
}
_REFUSED = r"(?i)read-only|not authorized|one statement|multiple commands|data-modif|INTO is not"


@contextmanager
def explained(name: str, url: "URL | None", query: bool = False) -> Iterator[None]:
    """Turn whatever a driver raises into an error that has a remedy and no password."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
        remedy = next(said for sign, said in _REMEDIES.items() if re.search(sign, cause, re.I))
        cause = " ".join(scrubbed(cause, url).split())[:300].rstrip(".") or type(error).__name__
        said = f"Could not use the database {name!r}: {cause}. {remedy}"
        if query and re.search(_REFUSED, cause):
            said = ONLY_READS
        elif isinstance(error, ImportError) or "load plugin" in cause:
            kind = url.get_backend_name() if url else "duckdb"
            extra = {"duckdb": "duckdb", "postgres": "postgresql", "postgresql": "postgresql"}
            how = "Check how the URL starts, and install the package that SQLAlchemy needs for it."
            if kind in extra and not (url and url.drivername.partition("+")[2] not in "psycopg"):
                how = f"Install it with: pip install 'eprofits[{extra[kind]}]'"
            said = f"The driver for the database {name!r} is missing ({cause}). {how}"
        failure = InputError(said)
        try:
            raise failure from None
        finally:
            failure.__context__ = None  # which `from None` hides but keeps


def check_words(query: str) -> None:
    """Where nothing forbids changes, any word that could make one is refused."""
    if found := re.search(_WRITES, query):
        raise InputError(f"{ONLY_READS} Write it without {found[0]!r}, or read a view.")


def check_names(names: Sequence[str]) -> None:
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"The query gives two columns named {twice[0]!r}. Rename one with AS.")


class Session(ABC):
    """A table's name may be ``schema.table``, where no table has that very name."""

    ignores_case: ClassVar[bool] = False

    def __init__(self, name: str, url: "URL | None") -> None:
        self.name, self._url = name, url

    def tables(self) -> list[str]:
        """The tables and views that need no schema before their names."""
        with explained(self.name, self._url):
            return sorted(self._tables(None))

    def has(self, name: str) -> bool:
        with explained(self.name, self._url):
            return self._find(name)[1]

    def read(
        self, name: str, columns: Sequence[str] | None = None, where: Where | None = None
    ) -> pl.DataFrame:
        """The rows in which each column of ``where`` has one of its values, in no set order."""
        with explained(self.name, self._url):
            found = self._existing(name)
            self._check_columns(found, [*(columns or ()), *(where or ())])
            return self._read(found, columns, where or {})

    def parts(self, name: str, cells: int | None) -> Iterator[pl.DataFrame]:
        """A table in at least one part, each with about so many cells, or else whole."""
        with explained(self.name, self._url):
            yield from self._table_parts(self._existing(name), cells)

    def answer(self, query: str, cells: int | None) -> Iterator[pl.DataFrame]:
        """The same for a user's query, which is refused if it would change anything."""
        if not _SELECT.match(query):
            raise InputError(ONLY_READS)
        with explained(self.name, self._url, query=True):
            yield from self._query_parts(query.rstrip("; \t\r\n"), cells)

    def append(self, name: str, frame: pl.DataFrame) -> None:
        """Add the rows, to a new table if there is none."""
        frame = frame.with_columns(
            pl.col(pl.Categorical, pl.Enum, pl.Null).cast(pl.String),
            pl.col(pl.Float32).cast(pl.Float64),
        )
        with explained(self.name, self._url):
            found, there = self._find(name)
            if there:
                self._check_columns(found, frame.columns)
            else:
                self._create(found, frame)
            if len(frame):
                self._insert(found, frame)

    def drop(self, name: str) -> None:
        with explained(self.name, self._url):
            self._drop(self._existing(name))

    def _find(self, name: str) -> tuple[Name, bool]:
        """Where the table is or would be, and whether it is there."""
        same = str.lower if self.ignores_case else str
        schema, _, table = name.partition(".")
        places: list[Name] = [(None, name)]
        places += [
            (each, table) for each in self._schemas() if table and same(each) == same(schema)
        ]
        for within, wanted in places:
            for each in self._tables(within):
                if same(each) == same(wanted):
                    return (within, each), True
        return places[-1], False

    def _existing(self, name: str) -> Name:
        found, there = self._find(name)
        if not there:
            others = sorted(self._tables(found[0]))
            held = f"Name one of {listing(others, 30)}." if others else "It has no tables at all."
            raise InputError(f"The database {self.name!r} has no table {name!r}. {held}")
        return found

    def _check_columns(self, name: Name, wanted: Sequence[str]) -> None:
        # SQLite would take an unknown name in quotes for text.
        there = self._columns(name)
        if missing := [each for each in wanted if each not in there]:
            raise InputError(
                f"The table {name[1]!r} in {self.name!r} has no column {listing(missing)}. Its "
                f"columns are {listing(there, 30)}. Name another table."
            )

    @abstractmethod
    def _schemas(self) -> list[str]: ...
    @abstractmethod
    def _tables(self, schema: str | None) -> list[str]: ...
    @abstractmethod
    def _columns(self, name: Name) -> list[str]: ...
    @abstractmethod
    def _read(self, name: Name, columns: Sequence[str] | None, where: Where) -> pl.DataFrame: ...
    @abstractmethod
    def _table_parts(self, name: Name, cells: int | None) -> Iterator[pl.DataFrame]: ...
    @abstractmethod
    def _query_parts(self, query: str, cells: int | None) -> Iterator[pl.DataFrame]: ...
    @abstractmethod
    def _create(self, name: Name, frame: pl.DataFrame) -> None: ...
    @abstractmethod
    def _insert(self, name: Name, frame: pl.DataFrame) -> None: ...
    @abstractmethod
    def _drop(self, name: Name) -> None: ...
    @abstractmethod
    def begin(self, write: bool) -> None: ...
    @abstractmethod
    def commit(self) -> None: ...
    @abstractmethod
    def close(self) -> None:
        """Take back whatever was not committed."""
