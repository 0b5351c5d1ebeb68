"""Putting several files in place: all of them or none, and one writer at a time."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

import polars as pl

from eprofits.diagnostics import InputError
from eprofits.io._writers import Writer

LOCK_SECONDS = 600  # of waiting for another eprofits writer

# In plain sight, should a kill leave it behind. Readers of Parquet folders pass over such a name.
_STAGING = "_eprofits-writing"

# Makes the context in which outputs that are ready arrive in their places.
Commit: TypeAlias = Callable[[], AbstractContextManager[object]]


class _Move(NamedTuple):
    source: Path
    target: Path


class _StrandedError(InputError):
    """Old files are still in the staging folder, which must not be cleared away."""


def write_files(
    writers: Mapping[Path, Writer],
    check: Callable[[], Sequence[Path] | None],
    commit: Commit = nullcontext,
) -> None:
    """Write the files in a staging folder beside their places, and then move them there.

    ``check`` runs when no other writer can. It refuses, or names any old files to remove. The
    last file is the first to go and the last to arrive, so it marks a complete set. The moves
    are made within ``commit``, which sees an ``OSError`` only if they were all taken back.
    """
    paths = list(writers)
    blamed_folder = paths[-1].parent
    try:
        with ExitStack() as stack:
            # Sorted, so that two writers never wait for each other.
            folders = sorted({path.parent.resolve() for path in paths})
            for folder in folders:
                stack.enter_context(file_lock(folder / f"{_STAGING}.lock"))
            stale = check() or ()  # while what a killed writer staged is still to be seen
            for folder in folders:
                stack.enter_context(_staging_in(folder))
            for path, write in writers.items():
                blamed_folder = path.parent
                write(_staged(path, "new"))
            old = [path for path in (*stale, *reversed(paths)) if path.exists()]
            moves = [_Move(path, _staged(path, "old")) for path in old]
            moves += [_Move(_staged(path, "new"), path) for path in paths]
            with commit():
                _move_all(moves)
    except (OSError, pl.exceptions.ComputeError) as error:  # a full disk, to the Parquet writer
        raise _write_failed(blamed_folder, error, "Nothing was replaced.") from error


def replace_files(folder: Path, writers: Mapping[str, Writer], stale: Sequence[str]) -> None:
    """For files that people may be reading, none of which may be missing for even a moment.

    All are written aside first. Each then takes the place of its predecessor in one step, so a
    kill leaves every file whole, although the last may be older than the first.
    """
    try:
        with file_lock(folder / f"{_STAGING}.lock"), _staging_in(folder.resolve()):
            for name, write in writers.items():
                write(_staged(folder / name, "new"))
            for name in writers:
                _staged(folder / name, "new").replace(folder / name)
            for name in stale:
                (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise _write_failed(folder, error, "Its files may be out of date.") from error


def _write_failed(folder: Path, error: Exception, consequence: str) -> InputError:
    return InputError(
        f"Could not write to {str(folder)!r}: {str(error).rstrip('.')}. {consequence}",
        code="write-failed",
        hint=(
            "If a file there is open in another program, close it.",
            "If the disk is full, make room or choose another `out=`.",
        ),
    )


def left_by_killed_writer(paths: Sequence[Path]) -> list[Path]:
    """Those of a set of files that had arrived, if their writer died before the others did."""
    waiting = [path for path in paths if _staged(path, "new").exists()]
    if all(path.exists() for path in waiting):
        return []
    return [path for path in paths if path not in waiting]


def clear_after_killed_writer(folder: Path) -> None:
    """Remove what a write there would, which may hold customers. No writer may be at work."""
    shutil.rmtree(folder / _STAGING, ignore_errors=True)
    (folder / f"{_STAGING}.lock").unlink(missing_ok=True)


@contextmanager
def file_lock(path: Path, seconds: float = LOCK_SECONDS) -> Iterator[None]:
    """Hold a lock that dies with its process, and leave no file behind. It may time out."""
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path, timeout=seconds):
        try:
            yield
        finally:
            # Safe as the holder's last act: filelock tries again if the file that it won is gone.
            # Windows refuses, and there filelock removes it.
            with suppress(OSError):
                path.unlink()


def _staged(path: Path, age: str) -> Path:
    return path.parent.resolve() / _STAGING / age / path.name


@contextmanager
def _staging_in(folder: Path) -> Iterator[None]:
    """Make an empty staging folder inside one that is locked."""
    staging = folder / _STAGING
    is_stranded = False
    try:
        if staging.exists():  # the lock dies with its process, so this is a dead writer's
            shutil.rmtree(staging)
        # Not mkdtemp: on Windows, files keep its owner-only permissions when they move out.
        for new_folder in (staging, staging / "new", staging / "old"):
            new_folder.mkdir()
        yield
    except _StrandedError:
        is_stranded = True
        raise
    finally:
        if not is_stranded:
            shutil.rmtree(staging, ignore_errors=True)


def _move_all(moves: Sequence[_Move]) -> None:
    """Make every move, or take back those that were made."""
    begun = []
    try:
        for move in moves:
            begun.append(move)  # beforehand, as Ctrl-C may come right after the move
            move.source.replace(move.target)
    except BaseException:
        try:
            for move in reversed(begun):
                if not move.source.exists():
                    move.target.replace(move.source)
        except OSError as error:
            raise _StrandedError(
                f"Could not write the new files, nor put the old ones back: {error}. They are in "
                f"{str(moves[0].target.parent)!r}.",
                code="old-files-stranded",
                hint="Move them out before you write there again.",
            ) from error
        raise
