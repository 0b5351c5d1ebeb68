"""The one way by which a command writes, and what it may never replace."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from eprofits._text import listing
from eprofits.diagnostics import InputError
from eprofits.io._atomic_write import Commit, write_files
from eprofits.io._paths import inputs, is_hidden, local, same
from eprofits.io._writers import Writer
from eprofits.io.database._sql_source import SqlSource
from eprofits.run import _folder as run
from eprofits.settings._groups import FilePath
from eprofits.settings._option import Settings


@dataclass(frozen=True)
class OutputGuard:
    """``force`` replaces an earlier output, but no input and no single file of a run."""

    sources: tuple[Path, ...] = ()
    selections: tuple[SqlSource, ...] = ()  # the sources that are in a database

    @classmethod
    def of(cls, settings: Settings) -> Self:
        given = settings.inputs()
        return cls(inputs(given), tuple(e for e in given if isinstance(e, SqlSource)))

    def check_files(self, paths: list[Path], force: bool) -> None:
        for path in paths:
            _check_writable(path.parent)
            self._check_no_input(path)
            if path.is_dir():
                raise InputError(f"{str(path)!r} is a folder. Give `out=` a file's name.")
            if run.is_part(path):
                raise InputError(f"{str(path)!r} would replace a file of that run. Change `out=`.")
            if path.exists() and not force:
                raise InputError(
                    f"{str(path)!r} exists already. Choose another `out=`, or replace it with "
                    "`force=`."
                )

    def write_files(
        self, writers: Mapping[Path, Writer], force: bool, commit: Commit = nullcontext
    ) -> None:
        self.check_files(paths := list(writers), force)
        write_files(writers, lambda: self.check_files(paths, force), commit)

    def check_text(self, out: FilePath, force: bool, what: str, *suffixes: str) -> None:
        if (path := local(out)).suffix.lower() not in suffixes:
            raise InputError(f"{what}, so end `out=` in {suffixes[0]}: {path.name!r}.")
        self.check_files([path], force)

    def check_run(self, folder: Path, force: bool) -> list[str]:
        """Return the files of an earlier run that a new one would replace."""
        _check_writable(folder)
        there, own = [name for name in run.FILES if (folder / name).exists()], run.written(folder)
        for name in there:
            self._check_no_input(folder / name)
        if foreign := [name for name in there if name not in own or (folder / name).is_dir()]:
            raise InputError(
                f"{str(folder)!r} already holds {listing(foreign)}, which no run wrote and a run "
                "would replace. Move that away, or choose another `out=`."
            )
        if there and not force:
            held = "a finished run" if run.RESULTS in there else "part of a run"
            raise InputError(
                f"{str(folder)!r} already holds {held}. Choose another `out=`, or replace it with "
                "`force=`."
            )
        return there

    def write_run(self, folder: Path, writers: Mapping[str, Writer], force: bool) -> None:
        def stale() -> list[Path]:
            return [folder / name for name in self.check_run(folder, force) if name not in whole]

        whole = run.with_checksums(writers)
        self.check_run(folder, force)
        write_files({folder / name: write for name, write in whole.items()}, stale)

    def _check_no_input(self, path: Path) -> None:
        if any(same(path, each) or _in_table(path, each) for each in self.sources):
            raise InputError(
                f"{str(path)!r} is an input, which the output would replace. Change `out=`."
            )


def _in_table(path: Path, source: Path) -> bool:
    """Whether a file is read as part of a folder. A run's folder may hold other files too."""
    real = path.parent.resolve() / path.name
    inside = path.exists() and real.is_relative_to(source) and not run.written(source)
    return inside and not is_hidden(real.relative_to(source))


def _check_writable(folder: Path) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"{str(existing)!r} is not a folder that can be written. Change `out=`.")
