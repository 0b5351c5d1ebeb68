"""The run folder: what a finished comparison leaves on disk."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from eprofits.diagnostics import InputError
from eprofits.io._paths import same
from eprofits.io._writers import Writer, text

FORMAT_VERSION = 2
REPORT, SETTINGS, RESULTS = "report.html", "settings.json", "results.json"
TABLE, PREDICTIONS, MODEL = "table.parquet", "predictions.parquet", "model.skops"
TRAINING, TIMINGS, CHECKSUMS, FITS = "training.parquet", "timings.json", "checksums.json", "fits"
HISTORY, RESPONSE = "history.json", "response.json"
# The settings come first, to mark the folder as a run. One that has the results is finished.
FILES: tuple[str, ...] = (SETTINGS, REPORT, TABLE, TRAINING, PREDICTIONS, MODEL, HISTORY)
FILES += (RESPONSE, TIMINGS, CHECKSUMS, RESULTS)
_CHECKED = (SETTINGS, TABLE, TRAINING, PREDICTIONS, MODEL, HISTORY, RESPONSE, RESULTS)


def versioned_json(content: Mapping[str, Any]) -> Writer:
    whole = {"format_version": FORMAT_VERSION, **content}
    return text(json.dumps(whole, indent=2, allow_nan=False, default=str) + "\n")


def written(folder: Path) -> set[str]:
    """The names that a run in this folder wrote, even a damaged one. There are none without one."""

    def entry(name: str, key: str) -> Any:
        with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
            if "format_version" in (content := _json(folder / name)):
                return content[key]
        return None

    if isinstance(sums := entry(CHECKSUMS, "sha256"), dict):
        return {name for name in FILES if name in sums or name not in _CHECKED}
    return set(FILES) if entry(SETTINGS, "roles") or entry(RESULTS, "roles") else set()


def is_part(path: Path) -> bool:
    """Whether a file of this name belongs, or would seem to belong, to a run in its folder."""
    named = path.name in FILES or any(same(path, path.with_name(name)) for name in FILES)
    return named and bool(written(path.parent))


def with_checksums(writers: Mapping[str, Writer]) -> dict[str, Writer]:
    """The whole run, in the order in which it is put in place."""

    def checksums(path: Path) -> None:
        writers[RESULTS](path.with_name(RESULTS))  # early, as they are put in place after this file
        found = {name: _checksum(path.with_name(name)) for name in _CHECKED if name in writers}
        versioned_json({"sha256": found})(path)

    writers = {**writers, CHECKSUMS: checksums}
    return {name: writers[name] for name in FILES if name in writers}


def damaged(folder: Path, cause: str) -> InputError:
    return InputError(
        f"The run {str(folder)!r} is damaged or was edited: {cause}. Restore it from a copy, or "
        "run compare again. To plan with other costs or margins, pass them as options to plan, and "
        "leave the run's files as they are."
    )


def _json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8-sig"))


def _checksum(path: Path) -> str:
    if path.suffix == ".json":  # so that a change of line ends is no edit
        return hashlib.sha256(json.dumps(_json(path), sort_keys=True).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_run(folder: Path) -> dict[str, Any]:
    """Return the content of its JSON files by name, once every file is as it was written."""
    if not (folder / RESULTS).is_file():
        raise InputError(
            f"{str(folder)!r} is not a finished run: it has no {RESULTS}. Give the folder that "
            "compare wrote with `out=`."
        )
    name = CHECKSUMS
    try:
        for name in (SETTINGS, CHECKSUMS):
            if (version := _json(folder / name)["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"The run {str(folder)!r} has format version {version}, and this eprofits "
                    f"reads up to {FORMAT_VERSION}. Upgrade eprofits."
                )
        sums = _json(folder / CHECKSUMS)["sha256"]
        for name in _CHECKED:
            if (name in sums or (folder / name).exists()) and _checksum(folder / name) != sums[
                name
            ]:
                raise damaged(folder, f"{name} is not as it was written")
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise damaged(folder, f"{name} is missing or cannot be read") from error
    optional = [name for name in (HISTORY, RESPONSE) if name in sums]
    return {name: _json(folder / name) for name in (SETTINGS, RESULTS, *optional)}
