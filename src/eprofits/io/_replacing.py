"""Putting several files in a folder: all of them or none, and one writer at a time."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl

from eprofits._inputs import InputError
from eprofits.io._sinks import Writer

# In plain sight, should a kill leave it behind. Readers of Parquet folders pass over such a name.
_ASIDE = "_eprofits-writing"
_PATIENCE = 600  # seconds


def write_files(
    folder: Path, writers: Mapping[str, Writer], check: Callable[[], Sequence[str] | None]
) -> None:
    """``check`` runs when no other writer can. It refuses, or names any old files to remove.

    The last file is the first to go and the last to arrive, so it marks a complete set.
    """
    try:
        with _alone_in(folder) as aside:
            stale = check() or ()
            for name, write in writers.items():
                write(aside / "new" / name)
            there = [
                name for name in (*stale, *reversed(list(writers))) if (folder / name).exists()
            ]
            moves = [(folder / name, aside / "old" / name) for name in there]
            _move_all(moves + [(aside / "new" / name, folder / name) for name in writers])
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
            for each in (aside, aside / "new", aside / "old"):
                each.mkdir()
            yield aside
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
