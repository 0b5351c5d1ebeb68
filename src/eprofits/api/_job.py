"""What every job shares: progress on request, and warnings that are kept as they arise."""

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from eprofits import _console
from eprofits._inputs import DataWarning, frame_like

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
