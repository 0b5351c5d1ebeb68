"""Which of a command's sources are in a database. A job meets those only as selections."""

import os
import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from eprofits.io._paths import Url, local
from eprofits.io.database._sql_source import SqlSource, narrowed, selected
from eprofits.settings._groups import File, Usual
from eprofits.settings._option import Settings, options

_NO_TABLES = ("out", "control_out", "ledger", "run")
_FILE = r"(?i)[/\\]|\.(csv|tsv|txt|gz|xlsx|parquet)$"
# An id may look like a URL, as gid://shop/Customer/7 does.
_NO_ID = (
    r"(?i)^(sqlite|duckdb|postgres|postgresql|mysql|mariadb|mssql|oracle|\w+\+\w+)(\+\w+)?://"
    r"|://.*[#@]|\.(db|sqlite3?|duckdb)(#|$)"
)


def resolve_sources(settings: Settings) -> None:
    if not isinstance(settings, File):
        return
    given = vars(settings)
    fields = [
        each
        for each, described in options(settings)
        if not each.kw_only or described.metavar == "FILE"
        if each.name not in _NO_TABLES and given[each.name] is not None
    ]
    # Where the main source is optional and left out, the last argument stands for it.
    places = [each.name for each in fields if not each.kw_only]
    main = settings.main if settings.main in places or not places else places[-1]
    given[main] = _each(given.get(main), selected)
    own = given[main] if type(given[main]) in (list, tuple) else [given[main]]
    databases = [each for each in own if isinstance(each, SqlSource)]
    _apply_options(given, main, databases)

    def resolved(source: Any) -> Any:
        source = selected(source)
        if databases and isinstance(source, str | os.PathLike):
            name = os.fspath(source)
            if not re.search(_FILE, name) and not os.path.exists(local(name)):  # noqa: PTH110
                return SqlSource(databases[0].database, name)
        return source

    @cache
    def tables() -> set[str]:
        with databases[0].database.reading() as session:
            return set(session.tables())

    def among_ids(entry: Any) -> Any:
        if isinstance(entry, Url) and not isinstance(entry := selected(entry), SqlSource):
            return local(entry)  # which refuses it
        if isinstance(entry, str) and not re.search(_NO_ID, entry):
            return resolved(entry) if databases and entry in tables() else entry
        return resolved(entry)

    for each in fields:
        value = given[each.name]
        ids = each.name == "do_not_contact" and type(value) in (list, tuple, set)
        given[each.name] = _each(value, among_ids if ids else resolved)


def _apply_options(given: dict[str, Any], main: str, databases: list[SqlSource]) -> None:
    """Move ``table`` and ``query`` into the main source, so that they describe no other."""
    asked = {name: given[name] for name in ("table", "query") if given[name] is not None}
    open_ones = [each for each in databases if each.table is None]
    # A settings file serves other commands too, so it yields to a flag and to the source itself.
    typed = {name: value for name, value in asked.items() if not isinstance(value, Usual)}
    asked = typed if typed or not open_ones else asked
    table, query = asked.get("table"), asked.get("query")
    if not open_ones:
        narrowed(next(iter(databases), None), table, query)  # which refuses either

    def chosen(each: Any) -> Any:
        return narrowed(each, table, query) if any(each is one for one in open_ones) else each

    given |= {main: _each(given[main], chosen), "table": None, "query": None}


def _each(given: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(given, Mapping):
        return {name: change(each) for name, each in given.items()}
    if type(given) in (list, tuple, set):  # and no subclass, such as SQLAlchemy's URL
        return type(given)(map(change, given))
    return change(given)
