"""The files of a run folder, and the checksums by which a damaged or edited one is refused."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from eprofits._records import plain
from eprofits.diagnostics import InputError
from eprofits.io._paths import same_file
from eprofits.io._writers import Writer, text_writer
from eprofits.run._migrations import FORMAT_VERSION, RunFiles

SETTINGS = "settings.json"
REPORT = "report.html"
TABLE = "table.parquet"
TRAINING = "training.parquet"
PREDICTIONS = "predictions.parquet"
MODEL = "model.skops"
HISTORY = "history.json"
RESPONSE = "response.json"
EXPORT = "export.json"
LATEST = "latest.parquet"
TIMINGS = "timings.json"
CHECKSUMS = "checksums.json"
RESULTS = "results.json"
FITS = "fits"

# In the order in which they are put in place. The settings come first, to mark the folder as a
# run, and one that has the results is finished.
FILES = (
    SETTINGS,
    REPORT,
    TABLE,
    TRAINING,
    PREDICTIONS,
    MODEL,
    HISTORY,
    RESPONSE,
    EXPORT,
    LATEST,
    TIMINGS,
    CHECKSUMS,
    RESULTS,
)
_CHECKED = (
    SETTINGS,
    TABLE,
    TRAINING,
    PREDICTIONS,
    MODEL,
    HISTORY,
    RESPONSE,
    EXPORT,
    LATEST,
    RESULTS,
)
_UNREADABLE = (OSError, ValueError, KeyError, TypeError, RecursionError)


def versioned_json(content: Mapping[str, Any], indent: int | None = 2) -> Writer:
    whole = {"format_version": FORMAT_VERSION, **plain(dict(content))}
    return text_writer(json.dumps(whole, indent=indent, allow_nan=False, default=str) + "\n")


def written(folder: Path) -> set[str]:
    """The names that a run in this folder wrote, even a damaged one. There are none without one."""
    checksums = _stored_entry(folder / CHECKSUMS, "sha256")
    if isinstance(checksums, dict):
        return {name for name in FILES if name in checksums or name not in _CHECKED}
    if _stored_entry(folder / SETTINGS, "roles") or _stored_entry(folder / RESULTS, "roles"):
        return set(FILES)
    return set()


def _stored_entry(path: Path, key: str) -> Any:
    """An entry of a JSON file that a run wrote, or None if the file is anything else."""
    try:
        content = _read_json(path)
        return content[key] if "format_version" in content else None
    except _UNREADABLE:
        return None


def is_part(path: Path) -> bool:
    """Whether a file of this name belongs, or would seem to belong, to a run in its folder."""
    named = path.name in FILES or any(same_file(path, path.with_name(name)) for name in FILES)
    return named and bool(written(path.parent))


def with_checksums(writers: Mapping[str, Writer]) -> dict[str, Writer]:
    """The whole run, in the order in which it is put in place."""

    def write_checksums(path: Path) -> None:
        writers[RESULTS](path.with_name(RESULTS))  # early, as they are put in place after this file
        sums = {name: _checksum(path.with_name(name)) for name in _CHECKED if name in writers}
        versioned_json({"sha256": sums})(path)

    complete = {**writers, CHECKSUMS: write_checksums}
    return {name: complete[name] for name in FILES if name in complete}


def damaged(folder: Path, cause: str) -> InputError:
    return InputError(
        f"The run {str(folder)!r} is damaged or was edited: {cause}.",
        code="damaged-run",
        hint="Restore it from a copy, or run compare again. To plan with other costs or margins, "
        "pass them as options to plan, and leave the run's files as they are.",
    )


def read_files(folder: Path) -> RunFiles:
    """Return the content of a run's files, once each of them is as it was written."""
    if not (folder / RESULTS).is_file():
        raise InputError(
            f"{str(folder)!r} is not a finished run: it has no {RESULTS}.",
            code="not-a-run",
            hint="Give the folder that compare wrote with `out=`.",
        )
    checked = _verify(folder)
    settings = _read_json(folder / SETTINGS)
    return RunFiles(
        version=settings["format_version"],
        settings=settings,
        results=_read_json(folder / RESULTS),
        history=_read_json(folder / HISTORY) if HISTORY in checked else None,
        response=_read_json(folder / RESPONSE) if RESPONSE in checked else None,
        export=_read_json(folder / EXPORT) if EXPORT in checked else None,
        training=pl.read_parquet((folder / TRAINING).read_bytes()),
    )


def read_latest(folder: Path) -> pl.DataFrame | None:
    """Of a run whose files have been verified."""
    path = folder / LATEST
    return pl.read_parquet(path.read_bytes()) if path.exists() else None


def _verify(folder: Path) -> set[str]:
    """Check the version and the checksums, and return the names of the files that have one."""
    name = CHECKSUMS
    try:
        for name in (SETTINGS, CHECKSUMS):
            _check_version(folder, _read_json(folder / name)["format_version"])
        sums = _read_json(folder / CHECKSUMS)["sha256"]
        for name in _CHECKED:
            belongs = name in sums or (folder / name).exists()
            if belongs and _checksum(folder / name) != sums[name]:
                raise damaged(folder, f"{name} is not as it was written")
    except InputError:
        raise
    except _UNREADABLE as error:
        raise damaged(folder, f"{name} is missing or cannot be read") from error
    return set(sums)


def _check_version(folder: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"The run {str(folder)!r} has format version {version}, and this eprofits reads up to "
            f"{FORMAT_VERSION}.",
            code="newer-format",
            hint="Upgrade eprofits.",
        )


def _read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8-sig"))


def _checksum(path: Path) -> str:
    if path.suffix == ".json":  # so that a change of line ends is no edit
        return hashlib.sha256(json.dumps(_read_json(path), sort_keys=True).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
