"""The one way by which a command writes, and what it may never replace."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from eprofits._text import listing
from eprofits.diagnostics import InputError
from eprofits.io._atomic_write import Commit, left_by_killed_writer, write_files
from eprofits.io._paths import inputs, is_hidden, local_path, same_file
from eprofits.io._writers import Writer
from eprofits.io.database._sql_source import SqlSource
from eprofits.run import _folder as run
from eprofits.settings._groups import FilePath
from eprofits.settings._option import Settings

_CHANGE_OUT = "Change `out=`."


@dataclass(frozen=True)
class OutputGuard:
    """``force`` replaces an earlier output, but no input and no single file of a run."""

    input_paths: tuple[Path, ...] = ()
    sql_inputs: tuple[SqlSource, ...] = ()

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        sources = settings.inputs()
        sql_inputs = tuple(source for source in sources if isinstance(source, SqlSource))
        return cls(input_paths=inputs(sources), sql_inputs=sql_inputs)

    def check_files(self, paths: list[Path], force: bool) -> None:
        for path in paths:
            _check_writable(path.parent)
        leftovers = left_by_killed_writer(paths)
        for path in paths:
            self._check_no_input(path)
            if path.is_dir():
                raise InputError(
                    f"{str(path)!r} is a folder.",
                    code="output-is-folder",
                    hint="Give `out=` a file's name.",
                )
            if run.is_part(path):
                raise InputError(
                    f"{str(path)!r} would replace a file of that run.",
                    code="output-is-part-of-run",
                    hint=_CHANGE_OUT,
                )
            if path.exists() and not force and path not in leftovers:
                raise output_exists(f"{str(path)!r} exists already.")

    def write_files(
        self, writers: Mapping[Path, Writer], force: bool, commit: Commit = nullcontext
    ) -> None:
        check = partial(self.check_files, list(writers), force)
        check()  # before any folder is made, and again when no other writer can interfere
        write_files(writers, check, commit)

    def check_text(self, out: FilePath, force: bool, what: str, *suffixes: str) -> None:
        """Check a single file, whose name must end in one of the suffixes, as ``what`` explains."""
        path = local_path(out)
        if path.suffix.lower() not in suffixes:
            raise InputError(
                f"{what}, so end `out=` in {suffixes[0]}: {path.name!r}.", code="output-suffix"
            )
        self.check_files([path], force)

    def check_run(self, folder: Path, force: bool) -> list[str]:
        """Return the files of an earlier run that a new one would replace."""
        _check_writable(folder)
        present = [name for name in run.FILES if (folder / name).exists()]
        for name in present:
            self._check_no_input(folder / name)
        of_the_run = run.written(folder)
        if of_the_run:
            self._check_no_input(folder)
        foreign = [name for name in present if name not in of_the_run or (folder / name).is_dir()]
        if foreign:
            raise InputError(
                f"{str(folder)!r} already holds {listing(foreign)}, which no run wrote and a run "
                "would replace.",
                code="output-holds-other-files",
                hint="Move that away, or choose another `out=`.",
            )
        leftovers = left_by_killed_writer([folder / name for name in run.FILES])
        if not force and any(folder / name not in leftovers for name in present):
            content = "a finished run" if run.RESULTS in present else "part of a run"
            raise output_exists(f"{str(folder)!r} already holds {content}.")
        return present

    def write_run(self, folder: Path, writers: Mapping[str, Writer], force: bool) -> None:
        writers = run.with_checksums(writers)

        def stale_files() -> list[Path]:
            return [folder / name for name in self.check_run(folder, force) if name not in writers]

        self.check_run(folder, force)
        write_files({folder / name: write for name, write in writers.items()}, check=stale_files)

    def _check_no_input(self, path: Path) -> None:
        if any(
            same_file(path, source) or _is_read_with(path, source) for source in self.input_paths
        ):
            raise InputError(
                f"{str(path)!r} is an input, which the output would replace.",
                code="output-is-input",
                hint=_CHANGE_OUT,
            )


def output_exists(message: str) -> InputError:
    return InputError(
        message, code="output-exists", hint="Choose another `out=`, or replace it with `force=`."
    )


def _is_read_with(path: Path, folder: Path) -> bool:
    """Whether a file is read as part of a folder. A run's folder may hold other files too."""
    real = path.parent.resolve() / path.name
    if not path.exists() or not real.is_relative_to(folder) or run.written(folder):
        return False
    return not is_hidden(real.relative_to(folder))


def _check_writable(folder: Path) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(
            f"{str(existing)!r} is not a folder that can be written.",
            code="output-not-writable",
            hint=_CHANGE_OUT,
        )
