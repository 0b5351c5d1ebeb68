"""What the jobs share: progress on request, warnings that are kept, and a result in words."""

import copy
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from eprofits import _console
from eprofits._inputs import DataWarning, frame_like
from eprofits.report import _page

FilePath: TypeAlias = str | os.PathLike[str]


@dataclass
class Job:
    progress: bool
    warnings: list[str] = field(default_factory=list)

    def say(self, *texts: str) -> None:
        for text in texts if self.progress else ():
            _console.say(text)

    def warn(self, *texts: str) -> None:
        for text in texts:
            if text not in self.warnings:
                self.warnings.append(text)
                warnings.warn(text, DataWarning, stacklevel=3)

    def track(self, items: Iterable[Any], total: int, what: str) -> Iterable[Any]:
        return _console.track(items, total, what) if self.progress else items


def names(*given: str | Iterable[str] | None) -> list[str]:
    return [name for each in given for name in ([each] if isinstance(each, str) else each or ())]


def framed(rows: Sequence[dict[str, Any]], like: Any) -> Any:
    return frame_like({key: [row[key] for row in rows] for key in rows[0]}, like)


@dataclass(frozen=True, repr=False)
class Outcome:
    _found: dict[str, Any]
    _said: _page.Brief

    @property
    def verdict(self) -> str:
        """The result in plain sentences."""
        return " ".join(self._said.verdict)

    @property
    def warnings(self) -> list[str]:
        """Everything that bears on how far to trust the result."""
        return list(self._said.warnings)

    def to_dict(self) -> dict[str, Any]:
        """Return what ``--json`` prints."""
        words = {"verdict": self.verdict, "warnings": self.warnings}
        return copy.deepcopy(self._found) | words | {"assumptions": list(self._said.assumptions)}

    def _brief(self) -> _page.Brief:
        return self._said

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._said.verdict[0]}>"

    def _repr_html_(self) -> str:
        return _page.fragment(self._said)
