"""Finished fits' predictions on disk, so that a run can resume and memory stays flat.

A fit's key is a hash of all that decides its result: the data, the estimator and its code.
"""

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

from eprofits._arrays import blocks
from eprofits.diagnostics import InputError
from eprofits.models._wrapping import take
from eprofits.risk._packages import packages
from eprofits.selection._fitting import FitResult, TrainingData

_SINGLE_USE = "once-"
_VERSION = version("eprofits")
_STARTED = time.time()
_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), str(Path(__file__).parents[2]))


class FitCache:
    """A folder with one file of scores for each fit."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, key: str) -> FitResult | None:
        """Return a stored fit. A missing or damaged one is simply to be fitted again."""
        try:
            with (self._folder / f"{key}.npz").open("rb") as file, np.load(file) as stored:
                return FitResult(scores=stored["scores"], seconds=float(stored["seconds"]))
        except (OSError, ValueError, EOFError, KeyError, TypeError, BadZipFile):
            return None

    def write(self, key: str, outcome: FitResult) -> None:
        unfinished = self._folder / f".{key}.npz"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            np.savez(unfinished, scores=np.asarray(outcome.scores), seconds=outcome.seconds)
            unfinished.replace(self._folder / f"{key}.npz")
        except OSError as error:
            raise InputError(
                f"Could not write to {str(self._folder)!r}: {error}", code="write-failed"
            ) from error


def fingerprint(*content: Any) -> str:
    """Hash content. What cannot be hashed gets a new key each time, and so is never reused."""
    try:
        return str(joblib.hash(content, hash_name="sha1"))
    except Exception:
        return _single_use_key()


def data_fingerprint(data: TrainingData) -> str:
    """Hash all that a fit learns from, but for the costs."""
    frame_keys = []
    if data.frame is not None:  # in blocks, because hashing a frame makes copies of it
        frame_keys = [fingerprint(take(data.frame, rows)) for rows in blocks(len(data.y))]
    encoder_key = estimator_fingerprint(data.encoder)
    return fingerprint(data.columns, data.y, frame_keys, encoder_key, data.follow_up)


def estimator_fingerprint(estimator: Any) -> str:
    """Hash an estimator's settings and its code."""
    try:
        code = [_code_version(package) for package in packages(estimator)]
    except OSError:
        return _single_use_key()
    if any(is_single_use(key) for key in code):
        return _single_use_key()
    return fingerprint(estimator, code, _VERSION)


def is_single_use(key: str) -> bool:
    """Whether no other run can arrive at this key."""
    return key.startswith(_SINGLE_USE)


def _single_use_key() -> str:
    return f"{_SINGLE_USE}{uuid.uuid4().hex}"


def _code_version(package: str) -> str:
    module = sys.modules.get(package)
    if _user_file(module):
        return _user_code_fingerprint()
    # A notebook's code has no file and no version.
    return str(getattr(module, "__version__", "") or _single_use_key())


def _user_file(module: Any) -> str | None:
    """The module's source file, unless it belongs to Python or to an installed package."""
    if not inspect.ismodule(module):
        return None
    file = vars(module).get("__file__")
    if not isinstance(file, str) or not file.endswith(".py") or file.startswith(_LIBRARY_FOLDERS):
        return None
    if {"site-packages", "dist-packages"} & set(Path(file).parts):
        return None
    return file


def _user_code_fingerprint() -> str:
    """Hash all of the user's loaded code: their class may call any of it."""
    names = {_user_file(module) for module in list(sys.modules.values())}
    files = [Path(name) for name in sorted(filter(None, names))]
    if any(file.stat().st_mtime > _STARTED for file in files):
        return _single_use_key()  # the file may no longer be what is running
    return fingerprint([file.read_bytes() for file in files])
