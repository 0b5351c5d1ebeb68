"""How a project's file names its tables and its ledger, so that its folder can be moved."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eprofits.diagnostics import InputError
from eprofits.io._paths import is_path, is_url, local_path
from eprofits.io.database._database import Database
from eprofits.io.database._sql_source import SqlSource

# Any other name may be that of a column, or of a table beside the main one.
_LIKE_A_PATH = re.compile(r"(?i)[/\\]|\.(csv|tsv|txt|gz|xlsx|parquet|db|sqlite3?|duckdb)(#|$)")


def name_source(source: Any, folder: Path, main: Any = None) -> str:
    """As the file in ``folder`` writes it. A table beside the ``main`` one needs only its name."""
    if isinstance(source, SqlSource):
        if isinstance(main, SqlSource) and main.database == source.database and source.table:
            return source.table
        return "#".join(filter(None, [name_database(source.database, folder), source.table]))
    if not is_path(source):
        raise InputError(
            "A project reads its tables again at each update, so each must be a file or a "
            f"database, not {type(source).__name__}.",
            code="source-has-no-name",
            hint="Save it as a file, and give that file's path.",
        )
    path = local_path(source)
    if not path.exists() and not _LIKE_A_PATH.search(str(path)):
        return str(path)
    return _name_file(path, folder)


def name_database(database: Database, folder: Path) -> str:
    if database.path is not None:
        return _name_file(database.path, folder)
    if database.address is None:
        raise InputError(
            f"The connection to {str(database)!r} needs more than a URL and a password, and a "
            "project's file holds no secret.",
            code="source-has-no-name",
            hint="Name the database by a URL, and put any secret in its driver's own environment "
            "variables or files.",
        )
    return database.address


def _name_file(path: Path, folder: Path) -> str:
    """A link stays a link, as it may point to another export each month."""
    try:
        name = Path(os.path.relpath(path, folder.resolve())).as_posix()
    except ValueError:  # they are on two drives
        return str(path.absolute())
    return name if _LIKE_A_PATH.search(name) else f"./{name}"


def is_outside(name: str) -> bool:
    """Whether a file of this name stays behind when the project's folder alone is moved."""
    return name.startswith("../")


@dataclass(frozen=True)
class SourceFinder:
    """Turns a name in a project's file into what a command takes, from any working folder."""

    folder: Path
    first_folder: Path | None  # where the project was made

    def table(self, name: str) -> str | Path:
        if is_url(name):
            return name
        path = self.file(name)
        if _exists(path) or _LIKE_A_PATH.search(name):
            return path
        return Path(name)

    def database(self, name: str) -> str | Path:
        return name if is_url(name) else self.file(name)

    def file(self, name: str) -> Path:
        """It has moved with the project, or else is still where it was."""
        places = [self.folder]
        if self.first_folder is not None and is_outside(name):
            places.append(self.first_folder)
        paths = [Path(os.path.normpath(place / local_path(name))) for place in places]
        return next(filter(_exists, paths), paths[0])


def _exists(path: Path) -> bool:
    """It may be written as DATABASE#table."""
    return path.exists() or path.with_name(path.name.partition("#")[0] or "#").exists()
