"""Finished fits' predictions on disk, so that a run can resume and memory stays flat."""

import inspect
import sys
import sysconfig
import time
import uuid
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import joblib
import numpy as np

from eprofits.diagnostics import InputError
from eprofits.risk._packages import packages
from eprofits.selection._fitting import FitResult

ONCE = "once-"
_VERSION, _STARTED = version("eprofits"), time.time()
_LIBRARIES = (sysconfig.get_path("stdlib"), str(Path(__file__).parents[2]))


def fingerprint(*content: Any) -> str:
    """Hash content. What cannot be hashed gets a new name each time, and so is never reused."""
    try:
        return str(joblib.hash(content, hash_name="sha1"))
    except Exception:
        return _unique()


def _unique() -> str:
    return f"{ONCE}{uuid.uuid4().hex}"


def _own_file(module: Any) -> str | None:
    """The module's source file, unless it belongs to Python or to an installed package."""
    file = vars(module).get("__file__") if inspect.ismodule(module) else None
    if not isinstance(file, str) or not file.endswith(".py") or file.startswith(_LIBRARIES):
        return None
    return None if {"site-packages", "dist-packages"} & set(Path(file).parts) else file


def _own_code() -> str:
    """Hash all of the user's loaded code: their class may call any of it."""
    files = sorted({file for each in list(sys.modules.values()) if (file := _own_file(each))})
    if any(Path(file).stat().st_mtime > _STARTED for file in files):
        return _unique()  # the file may no longer be what is running
    return fingerprint([Path(file).read_bytes() for file in files])


def _code(package: str) -> str:
    module = sys.modules.get(package)
    if _own_file(module):
        return _own_code()
    # A notebook's code has no file and no version.
    return str(getattr(module, "__version__", "") or _unique())


def identity(estimator: Any) -> str:
    """Name an estimator by its settings and its code. One that starts with ONCE is never reused."""
    try:
        code = [_code(package) for package in packages(estimator)]
    except OSError:
        return _unique()
    lasting = not any(each.startswith(ONCE) for each in code)
    return fingerprint(estimator, code, _VERSION) if lasting else _unique()


class FitCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, key: str) -> FitResult | None:
        """Return a stored fit. A missing or damaged one is simply to be fitted again."""
        try:
            with (self._folder / f"{key}.npz").open("rb") as file, np.load(file) as stored:
                return FitResult(stored["scores"], float(stored["seconds"]))
        except (OSError, ValueError, EOFError, KeyError, TypeError, BadZipFile):
            return None

    def write(self, key: str, outcome: FitResult) -> None:
        aside = self._folder / f".{key}.npz"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            np.savez(aside, scores=np.asarray(outcome.scores), seconds=outcome.seconds)
            aside.replace(self._folder / f"{key}.npz")
        except OSError as error:
            raise InputError(f"Could not write to {str(self._folder)!r}: {error}") from error
