"""What the jobs share: progress on request, warnings that are kept, and a result in words."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from eprofits import diagnostics
from eprofits._docstrings import documented
from eprofits._records import Record
from eprofits.api._output_guard import OutputGuard
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.io import _writers
from eprofits.io._paths import local
from eprofits.io._source import is_path
from eprofits.report import _html
from eprofits.report._brief import Brief
from eprofits.report._figure import Figure
from eprofits.run._run import Run
from eprofits.settings._groups import FilePath

SAVING = """
out
    The path to write to. It is written whole or not at all.
force
    Whether to replace what is there already.
"""


class HasRun:
    """A result that a plan can start from."""

    _run: Run


def run_of(given: Any) -> Run:
    if isinstance(given, HasRun):
        return given._run
    if not is_path(given):
        raise InputError(
            f"A run is a folder, a Study or a Learning, not {type(given).__name__}. plan() takes "
            "the run first, and then the customers."
        )
    return Run.load(local(given))


@dataclass(frozen=True, repr=False)
class Result:
    _found: Record
    _said: Brief
    _guard: OutputGuard = field(kw_only=True)
    _diagnostics: tuple[Diagnostic, ...] = field(kw_only=True, default_factory=diagnostics.emitted)

    @property
    def verdict(self) -> str:
        """The result in plain sentences."""
        return " ".join(self._said.sentences)

    @property
    def warnings(self) -> list[str]:
        """Everything that bears on how far to trust the result."""
        return list(self._said.warnings)

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """The same warnings, each with its code."""
        return list(self._diagnostics)

    def to_dict(self) -> dict[str, Any]:
        """Return what ``--json`` prints."""
        words = {"verdict": self.verdict, "warnings": self.warnings}
        return self._found.to_dict() | words | {"assumptions": list(self._said.assumptions)}

    def _brief(self) -> Brief:
        return self._said

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._said.verdict[0]}>"

    def _repr_html_(self) -> str:
        return _html.fragment(self._said)


@dataclass(frozen=True, repr=False)
class PageResult(Result):
    """A result whose only file is its report."""

    _what: ClassVar[str]
    _figures: Mapping[str, Figure] = field(default_factory=dict)

    @classmethod
    def _check(cls, guard: OutputGuard, out: FilePath, force: bool) -> None:
        guard.check_text(out, force, f"{cls._what} is saved as a page", ".html", ".htm")

    def to_html(self) -> str:
        """Return the report: one page that works offline."""
        return _html.page(self._said, self._figures)

    @documented(SAVING)
    def save(self, out: FilePath, *, force: bool = False) -> None:
        """Write the report to an ``.html`` file."""
        self._check(self._guard, out, force)
        self._guard.write_files({local(out): _writers.text(self.to_html())}, force)
