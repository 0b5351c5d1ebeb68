"""The tables of an option that takes several, each under the name that its columns will carry."""

from collections.abc import Callable, Mapping
from typing import Any

from eprofits._text import fold
from eprofits.diagnostics import InputError
from eprofits.io._paths import is_path, local_path
from eprofits.io.database._sql_source import SqlSource


def name_tables(given: Any, option: str, code: str) -> dict[str, Any]:
    """A frame is named after the ``option``. ``code`` is that of the refusal of a repeated name."""
    if given is None:
        return {}
    if isinstance(given, Mapping):
        names = [str(name) for name in given]
        tables = list(given.values())
    else:
        tables = list(given) if isinstance(given, list | tuple) else [given]
        names = []
        nameless = 0
        for table in tables:
            name = table_name(table)
            if name is None:
                nameless += 1
                name = option if nameless == 1 else f"{option} {nameless}"
            names.append(name)
    folded = [fold(name) for name in names]
    for name in names:
        if folded.count(fold(name)) > 1:
            raise InputError(
                f"Two tables in `{option}=` are named {name!r}, so the columns that come from them "
                "would have the same names.",
                code=code,
                hint="Rename one, or combine them if they hold the same kind of rows.",
            )
    return dict(zip(names, tables, strict=True))


def table_name(table: Any) -> str | None:
    """A file's stem, or the name of a database's table. A frame has none."""
    if isinstance(table, SqlSource) and table.table:
        return table.table.rpartition(".")[2]  # without its schema
    file: Any = table.file if isinstance(table, SqlSource) else table
    if not is_path(file):
        return None
    path = local_path(file).absolute()
    if path.suffix.lower() == ".gz":
        path = path.with_suffix("")
    return path.stem


def map_sources(convert: Callable[[Any], Any], sources: Any) -> Any:
    """Convert one source, or each in a list or a dict."""
    if isinstance(sources, Mapping):
        return {name: convert(source) for name, source in sources.items()}
    if type(sources) in (list, tuple, set):  # and no subclass, such as SQLAlchemy's URL
        return type(sources)(map(convert, sources))
    return convert(sources)
