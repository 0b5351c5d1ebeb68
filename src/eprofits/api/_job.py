"""What the jobs share: progress on request, warnings that are kept, and a result in words."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from eprofits import _progress, diagnostics
from eprofits._docstrings import documented
from eprofits._records import Record
from eprofits.api._guard import Guard
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.history._opening import read_history
from eprofits.history._panel import Panel, as_panel
from eprofits.history._shape import better_way, is_history
from eprofits.io import _sinks
from eprofits.io._paths import local
from eprofits.io._sources import Table, is_path, read_table
from eprofits.report import _page
from eprofits.report._brief import Brief
from eprofits.report._figure import Figure
from eprofits.settings._commands import (
    CheckSettings,
    CompareSettings,
    PrepareSettings,
    StudySettings,
)
from eprofits.settings._groups import File, FilePath
from eprofits.settings._option import values
from eprofits.study.storage._saved_run import Run
from eprofits.tables._customers import Customers, Reading
from eprofits.tables._preparing import prepare
from eprofits.tables._screening import Screening, screen_columns

SAVING = """
out
    The path to write to. It is written whole or not at all.
force
    Whether to replace what is there already.
"""


def announce(customers: Reading, screening: Screening) -> None:
    _progress.say(f"{customers.headcount}.", *customers.choices)
    _progress.say(*unused_columns(screening.excluded))
    diagnostics.uncoded(*customers.warnings, *screening.warnings)


def unused_columns(excluded: Mapping[str, str]) -> list[str]:
    return [f"The column {name!r} is not used: {why}." for name, why in excluded.items()]


def read(settings: CheckSettings | PrepareSettings | StudySettings) -> Table:
    return read_table(settings.customers, unused=settings.unused, **values(settings, File))


def customers_of(settings: CheckSettings | CompareSettings, seed: int = 0) -> Customers:
    """A labelled table as it stands, or a history's rows at its cut-offs."""
    table = read(settings)
    if is_history(table.frame, settings):
        with read_history(table, settings, valued=True) as opened:
            panel = as_panel(opened, seed)
        idle = "`time=` has no effect, because a history is split by its own dates."
        return replace(panel, warnings=panel.warnings + [idle] * bool(settings.time))
    advice = better_way(table.frame, settings)
    with diagnostics.revising_errors(lambda error: error.with_hint(*advice)):
        known = prepare(table, settings)
    return replace(known, warnings=known.warnings + advice)


def screened(known: Customers, rows: Any, settings: CheckSettings | CompareSettings) -> Screening:
    if isinstance(known, Panel):
        return known.screened(rows, settings)
    return screen_columns(known, rows, settings)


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
class Outcome:
    _found: Record
    _said: Brief
    _guard: Guard = field(kw_only=True)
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
        return _page.fragment(self._said)


@dataclass(frozen=True, repr=False)
class Page(Outcome):
    """A result whose only file is its report."""

    _what: ClassVar[str]
    _figures: Mapping[str, Figure] = field(default_factory=dict)

    @classmethod
    def _check(cls, guard: Guard, out: FilePath, force: bool) -> None:
        guard.check_text(out, force, f"{cls._what} is saved as a page", ".html", ".htm")

    def to_html(self) -> str:
        """Return the report: one page that works offline."""
        return _page.page(self._said, self._figures)

    @documented(SAVING)
    def save(self, out: FilePath, *, force: bool = False) -> None:
        """Write the report to an ``.html`` file."""
        self._check(self._guard, out, force)
        self._guard.write_files({local(out): _sinks.text(self.to_html())}, force)
