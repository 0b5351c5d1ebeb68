"""Putting several files in place: all of them or none, and one writer at a time."""

import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from eprofits.diagnostics import InputError
from eprofits.io._writers import Writer

# In plain sight, should a kill leave it behind. Readers of Parquet folders pass over such a name.
_ASIDE = "_eprofits-writing"
_PATIENCE = 600  # seconds
Commit: TypeAlias = Callable[[Any], AbstractContextManager[object]]


def write_files(
    writers: Mapping[Path, Writer],
    check: Callable[[], Sequence[Path] | None],
    commit: Commit = nullcontext,
) -> None:
    """``check`` runs when no other writer can. It refuses, or names any old files to remove.

    The last file is the first to go and the last to arrive, so it marks a complete set. The files
    arrive within ``commit``, which is given the path at which the last one waits until then.
    """
    folder = [*writers][-1].parent
    try:
        with ExitStack() as held:
            folders = sorted({path.parent.resolve() for path in writers})
            asides = {each: held.enter_context(_alone_in(each)) for each in folders}

            def aside(path: Path, age: str) -> Path:
                return asides[path.parent.resolve()] / age / path.name

            stale = check() or ()
            for path, write in writers.items():
                folder = path.parent
                write(aside(path, "new"))
            there = [path for path in (*stale, *reversed(list(writers))) if path.exists()]
            moves = [(path, aside(path, "old")) for path in there]
            moves += [(aside(path, "new"), path) for path in writers]
            with commit(moves[-1][0]):
                _move_all(moves)
    except (OSError, pl.exceptions.ComputeError) as error:  # a full disk, to the Parquet writer
        raise InputError(
            f"Could not write to {str(folder)!r}: {str(error).rstrip('.')}. Nothing was replaced. "
            "If a file there is open in another program, close it. If the disk is full, make room "
            "or choose another `out=`."
        ) from error


class _StrandedError(InputError):
    """Old files are still set aside, and must not be cleared away."""


@contextmanager
def _alone_in(folder: Path) -> Iterator[Path]:
    """Lock the folder, and give an empty one inside it to work in."""
    from filelock import FileLock

    aside, lock = folder / _ASIDE, folder / f"{_ASIDE}.lock"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(lock, timeout=_PATIENCE):
        stranded = False
        try:
            if aside.exists():  # the lock dies with its process, so this is a dead writer's
                shutil.rmtree(aside)
            # Not mkdtemp: on Windows, files keep its owner-only permissions when they move out.
            own = aside / secrets.token_hex(4)  # so that no later writer's files pass for these
            for each in (aside, own, own / "new", own / "old"):
                each.mkdir()
            yield own
        except _StrandedError:
            stranded = True
            raise
        finally:
            if not stranded:
                shutil.rmtree(aside, ignore_errors=True)
            # Safe as the holder's last act: filelock tries again if the file that it won is gone.
            # Windows refuses, and there filelock removes it.
            with suppress(OSError):
                lock.unlink()


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every move, or take back those that were made."""
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))  # beforehand, as Ctrl-C may come right after the move
            source.replace(target)
    except BaseException:
        try:
            for source, target in reversed(begun):
                if not source.exists():
                    target.replace(source)
        except OSError as error:
            raise _StrandedError(
                f"Could not write the new files, nor put the old ones back: {error}. They are in "
                f"{str(moves[0][1].parent)!r}. Move them out before you write there again."
            ) from error
        raise
