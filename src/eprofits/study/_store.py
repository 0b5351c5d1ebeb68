"""Finished fits' predictions on disk, so that a run can resume and memory stays flat."""

import inspect
import sys
import uuid
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import joblib
import numpy as np

from eprofits._inputs import InputError
from eprofits.study._fitting import Outcome

_VERSION = version("eprofits")


def fingerprint(*content: Any) -> str:
    """Hash content. What cannot be hashed gets a new name each time, and so is never reused."""
    try:
        return str(joblib.hash(content, hash_name="sha1"))
    except Exception:
        return uuid.uuid4().hex


def _code(value: Any) -> Iterator[str]:
    """Name the code behind an estimator: a package's version, or else the source itself."""
    if isinstance(value, list | tuple | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _code(each)
    elif hasattr(value, "get_params") or callable(value):
        code = value if inspect.isroutine(value) or inspect.isclass(value) else type(value)
        for each in getattr(code, "__mro__", [code]):
            package = str(getattr(each, "__module__", "numpy")).partition(".")[0]
            if package not in sys.stdlib_module_names:
                yield getattr(sys.modules.get(package), "__version__", "") or inspect.getsource(
                    each
                )
        if code is not value and hasattr(value, "get_params"):
            yield from _code(value.get_params(deep=False))


def identity(estimator: Any) -> str:
    try:
        code = list(_code(estimator))
    except (OSError, TypeError):
        code = [uuid.uuid4().hex]
    return fingerprint(estimator, code, _VERSION)


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, key: str) -> Outcome | None:
        """Return a stored fit. A missing or damaged one is simply to be fitted again."""
        try:
            with (self._folder / f"{key}.npz").open("rb") as file, np.load(file) as stored:
                return Outcome(stored["scores"], float(stored["seconds"]))
        except (OSError, ValueError, EOFError, KeyError, TypeError, BadZipFile):
            return None

    def write(self, key: str, outcome: Outcome) -> None:
        aside = self._folder / f".{key}.npz"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            np.savez(aside, scores=np.asarray(outcome.scores), seconds=outcome.seconds)
            aside.replace(self._folder / f"{key}.npz")
        except OSError as error:
            raise InputError(f"Could not write to {str(self._folder)!r}: {error}") from error
