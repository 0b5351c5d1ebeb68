"""The run folder: what a finished comparison leaves on disk."""

import json
import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from eprofits._inputs import InputError

FORMAT_VERSION = 1
REPORT, SETTINGS, RESULTS = "report.html", "settings.json", "results.json"
TABLE, PREDICTIONS, MODEL = "table.parquet", "predictions.parquet", "model.skops"
TIMINGS, FITS = "timings.json", "fits"
# The results come last: a folder that has them is finished.
FILES = (REPORT, SETTINGS, TABLE, PREDICTIONS, MODEL, TIMINGS, RESULTS)

Writer: TypeAlias = Callable[[Path], object]


def text(content: str) -> Writer:
    return lambda path: path.write_text(content, encoding="utf-8", newline="\n")


def versioned_json(content: Mapping[str, Any]) -> Writer:
    whole = {"format_version": FORMAT_VERSION, **content}
    return text(json.dumps(whole, indent=2, allow_nan=False, default=str) + "\n")


def check_folder(folder: Path, force: bool) -> None:
    """Refuse, before any work is done, a folder that could not or should not be written."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"{str(existing)!r} is not a folder that can be written. Change `out=`.")
    if not force and (there := [name for name in FILES if (folder / name).exists()]):
        held = "a finished run" if RESULTS in there else there[0]
        raise InputError(
            f"{str(folder)!r} already holds {held}. Choose another `out=`, or replace it with "
            "`force=`."
        )


def write_files(folder: Path, writers: Mapping[str, Writer], stale: tuple[str, ...] = ()) -> None:
    """Write every file aside first, so that a failure leaves the old ones as they were."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as aside:
            for name, write in writers.items():
                write(Path(aside, name))
            for name in stale:
                (folder / name).unlink(missing_ok=True)
            for name in writers:
                Path(aside, name).replace(folder / name)
    except OSError as error:
        raise InputError(f"Could not write to {str(folder)!r}: {error}") from error


def write_run(folder: Path, writers: Mapping[str, Writer], force: bool) -> None:
    check_folder(folder, force)
    ordered = {name: writers[name] for name in FILES if name in writers}
    # With the old results gone first, a mix of two runs never passes for a finished one.
    write_files(folder, ordered, stale=(RESULTS, *(name for name in FILES if name not in writers)))
