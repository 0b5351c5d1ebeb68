"""Which of a command's sources are in a database. The command's work meets those as SqlSource."""

import os
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from eprofits.io._named_tables import map_sources
from eprofits.io._paths import Url, local_path
from eprofits.io.database import _urls
from eprofits.io.database._database import Database
from eprofits.io.database._sql_source import SqlSource, as_sql_source, with_table_or_query
from eprofits.settings._groups import File
from eprofits.settings._option import Reads, Settings, options

_Settings = TypeVar("_Settings", bound=Settings)

_LIKE_A_FILE = re.compile(r"(?i)[/\\]|\.(csv|tsv|txt|gz|xlsx|parquet)$")
# Not any URL, since an id may look like one, as gid://shop/Customer/7 does.
_LIKE_A_DATABASE = re.compile(
    r"(?i)^(sqlite|duckdb|postgres|postgresql|mysql|mariadb|mssql|oracle|\w+\+\w+)(\+\w+)?://"
    r"|://.*[#@]|\.(db|sqlite3?|duckdb)(#|$)"
)


def resolve_sources(settings: _Settings) -> _Settings:
    """Return the settings with a SqlSource for each source that is in a database.

    ``table`` and ``query`` move into the main source, so that they describe no other.
    """
    if not isinstance(settings, File):
        return settings
    main = _main_source_name(settings)
    main_source = map_sources(as_sql_source, getattr(settings, main))
    in_databases = _sql_sources_in(main_source)
    main_source = _with_table_or_query(main_source, settings)

    resolver = _Resolver(in_databases[0].database if in_databases else None)
    resolved: dict[str, Any] = {"table": None, "query": None}
    for field, option in options(settings):
        sources = main_source if field.name == main else getattr(settings, field.name)
        if option.reads not in (Reads.TABLES, Reads.TABLES_OR_IDS) or sources is None:
            continue
        if option.reads is Reads.TABLES_OR_IDS and type(sources) in (list, tuple, set):
            resolved[field.name] = map_sources(resolver.source_or_id, sources)
        else:
            resolved[field.name] = map_sources(resolver.source, sources)
    return replace(settings, **resolved)


def _main_source_name(settings: Settings) -> str:
    """Where the main source is optional and left out, the last table argument stands for it."""
    main = next(field.name for field, option in options(settings) if option.main_source)
    passed = [
        field.name
        for field, option in options(settings)
        if not field.kw_only
        and option.reads is Reads.TABLES
        and getattr(settings, field.name) is not None
    ]
    if passed and main not in passed:
        return passed[-1]
    return main


def _sql_sources_in(main_source: Any) -> list[SqlSource]:
    sources = main_source if type(main_source) in (list, tuple) else [main_source]
    return [source for source in sources if isinstance(source, SqlSource)]


def _with_table_or_query(main_source: Any, settings: File) -> Any:
    """Apply ``table`` or ``query`` to each database in the main source that names no table."""
    in_databases = _sql_sources_in(main_source)
    unnamed = [source for source in in_databases if source.table is None]

    # A settings file serves other commands too, so it yields to a flag and to the source itself.
    table = None if settings.came_from_file("table") else settings.table
    query = None if settings.came_from_file("query") else settings.query
    if unnamed and table is None and query is None:
        table = settings.table
        query = settings.query
    if not unnamed:
        with_table_or_query(
            in_databases[0] if in_databases else None, table, query
        )  # which refuses either

    def apply(source: Any) -> Any:
        if any(source is database for database in unnamed):
            return with_table_or_query(source, table, query)
        return source

    return map_sources(apply, main_source)


@dataclass
class _Resolver:
    """Where the main source is in a database, a bare name is that of another table there."""

    main_database: Database | None

    def source(self, source: Any) -> Any:
        source = as_sql_source(source)
        if self.main_database is not None and isinstance(source, str | os.PathLike):
            name = os.fspath(source)
            if not _LIKE_A_FILE.search(name) and not os.path.exists(local_path(name)):  # noqa: PTH110
                return SqlSource(self.main_database, name)
        return source

    def source_or_id(self, entry: Any) -> Any:
        """In a list of ids, text is an id unless it names a database or one of its tables."""
        if isinstance(entry, Url):
            entry = as_sql_source(entry)
            if not isinstance(entry, SqlSource):
                return local_path(entry)  # which refuses it
        may_be_id = isinstance(entry, str) and not _LIKE_A_DATABASE.search(entry)
        if may_be_id and _urls.is_mistyped(entry):
            raise _urls.unreadable(entry)
        if may_be_id and entry not in self._table_names:
            return entry
        return self.source(entry)

    @cached_property
    def _table_names(self) -> set[str]:
        if self.main_database is None:
            return set()
        with self.main_database.reading() as session:
            return set(session.tables())
