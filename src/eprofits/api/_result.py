"""What the results of the commands share: their numbers, their words and their warnings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from eprofits import diagnostics
from eprofits._cached import run_cache
from eprofits._docstrings import documented
from eprofits._records import Record
from eprofits.api._output_guard import OutputGuard
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.io import _writers
from eprofits.io._paths import is_path, local_path
from eprofits.report import _html
from eprofits.report._brief import Brief
from eprofits.report._figure import Figure
from eprofits.settings._groups import FilePath

if TYPE_CHECKING:
    from eprofits.run._run import Run

# The parameters of every result's save method, for ``documented``.
SAVING = """
out
    The path to write to. It is written whole or not at all.
force
    Whether to replace what is there already.
"""


class HasRun:
    """A result that a plan can start from."""

    _run: "Run"


def run_of(source: Any) -> "Run":
    """Return the run of a Study or a Learning, or load the one in a folder."""
    from eprofits.run._storage import load_run  # and so the models, which an overview is spared

    if isinstance(source, HasRun):
        return source._run  # noqa: SLF001
    if not is_path(source):
        raise InputError(
            f"A run is a folder, a Study or a Learning, not {type(source).__name__}.",
            code="not-a-run",
            hint="plan() takes the run first, and then the customers.",
        )
    folder = local_path(source)
    # An update's monitor and plan open the same one.
    runs: dict[Path, tuple[Run, list[diagnostics.Diagnostic]]] = run_cache(run_of)
    if folder not in runs:
        with diagnostics.capture() as warnings:
            runs[folder] = load_run(folder), warnings
    run, warnings = runs[folder]
    diagnostics.emit(*warnings)
    return run


class HasBrief(Protocol):
    """The result of any command."""

    @property
    def _brief(self) -> Brief: ...


def brief_of(result: HasBrief) -> Brief:
    """Return a result's sentences and tables. As a method, this would be a promise to users."""
    return result._brief  # noqa: SLF001


class Wording(Record):
    """The keys that every command's JSON has."""

    verdict: str
    """The result in plain sentences."""
    warnings: list[str]
    """Everything that bears on how far to trust the result."""
    assumptions: list[str]
    """How the data was read, and what the figures take for granted."""


class RunKey(Record):
    run: str
    """A key that identifies this run on the lists that are planned from it."""


class ResultInWords:
    """What the result of every command can say."""

    _brief: Brief
    _diagnostics: tuple[Diagnostic, ...]

    @property
    def verdict(self) -> str:
        """The result in plain sentences."""
        return " ".join(self._brief.sentences)

    @property
    def warnings(self) -> list[str]:
        """Everything that bears on how far to trust the result."""
        return list(self._brief.warnings)

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """The same warnings, each with its code."""
        return list(self._diagnostics)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._brief.headline}>"

    def _repr_html_(self) -> str:
        return _html.fragment(self._brief)


@dataclass(frozen=True, repr=False)
class Result(ResultInWords):
    """The numbers that a command arrived at, and the same in words."""

    _record: Record
    _brief: Brief
    _guard: OutputGuard = field(kw_only=True)
    _diagnostics: tuple[Diagnostic, ...] = field(kw_only=True, default_factory=diagnostics.emitted)

    def to_dict(self) -> dict[str, Any]:
        """Return what ``--json`` prints."""
        wording = Wording(self.verdict, self.warnings, list(self._brief.assumptions))
        return self._record.to_dict() | wording.to_dict()


@dataclass(frozen=True, repr=False)
class PageResult(Result):
    """A result whose only file is its report."""

    _page_name: ClassVar[str]  # what an error calls it, such as "An audit"
    _figures: Mapping[str, Figure] = field(default_factory=dict)

    def to_html(self) -> str:
        """Return the report: one page that works offline."""
        return _html.page(self._brief, self._figures)

    @documented(SAVING)
    def save(self, out: FilePath, *, force: bool = False) -> None:
        """Write the report to an ``.html`` file."""
        check_page_output(type(self), self._guard, out, force)
        self._guard.write_files({local_path(out): _writers.text_writer(self.to_html())}, force)


def record_of(result: Result) -> Record:
    """Return a result's numbers. As an attribute, this would be a promise to users."""
    return result._record  # noqa: SLF001


def figures_of(result: PageResult) -> Mapping[str, Figure]:
    return result._figures  # noqa: SLF001


def check_page_output(
    result_class: type[PageResult], guard: OutputGuard, out: FilePath, force: bool
) -> None:
    """Refuse a place that the page could not be saved to. A command asks before it starts."""
    guard.check_text(out, force, f"{result_class._page_name} is saved as a page", ".html", ".htm")  # noqa: SLF001
