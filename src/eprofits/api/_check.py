"""How a table is read, and what looks wrong, before anything is trained."""

from collections.abc import Sequence
from dataclasses import dataclass

from eprofits import diagnostics
from eprofits._docstrings import documented, with_example
from eprofits.api._command import command
from eprofits.api._examples import CHECK
from eprofits.api._output_guard import OutputGuard
from eprofits.api._reading import read_customers
from eprofits.api._result import SAVING, Result
from eprofits.data._customers import summarise_table
from eprofits.data.infer._feature_screening import screen_columns
from eprofits.diagnostics import Diagnostic
from eprofits.evaluation._result_warnings import warn_if_mostly_capped
from eprofits.io._paths import local_path
from eprofits.io._writers import text_writer
from eprofits.report._check_page import check_brief
from eprofits.report._settings_file import settings_file, warn_of_unsaved_options
from eprofits.settings._commands import CheckSettings
from eprofits.settings._groups import FilePath


@with_example(CHECK)
@dataclass(frozen=True, repr=False)
class Check(Result):
    """The result of :func:`check`."""

    _settings: str
    _questions: Sequence[Diagnostic]

    def to_toml(self) -> str:
        """Return a commented settings file, for the commands' ``--config``."""
        for question in self._questions:  # in the file, a guess would pass for the user's answer
            diagnostics.ask(question.code, question.message, question.hints)
        return self._settings

    @documented(SAVING)
    def save(self, out: FilePath, *, force: bool = False) -> None:
        """Write the settings to a ``.toml`` file."""
        self._guard.check_text(out, force, "Settings are saved as TOML", ".toml")
        self._guard.write_files({local_path(out): text_writer(self.to_toml())}, force)


@with_example(CHECK)
@command(CheckSettings)
def check(settings: CheckSettings) -> Check:
    """Show each column's role, the columns that would be left out, and what looks wrong."""
    with diagnostics.gathering_questions() as asked:
        customers = read_customers(settings)
        screening = screen_columns(customers, slice(None), settings)
    questions = list(dict.fromkeys(asked))
    summary = summarise_table(customers, screening.features, screening.excluded)
    diagnostics.emit(*questions, *customers.warnings, *screening.warnings)
    warn_if_mostly_capped(summary.share_at_retention_cap)
    if settings.out is not None:
        warn_of_unsaved_options(settings)
    checked = Check(
        _record=summary,
        _brief=check_brief(customers, summary, diagnostics.emitted_texts(), len(questions)),
        _questions=questions,
        _settings=settings_file(customers, summary.excluded, settings),
        _guard=OutputGuard.from_settings(settings),
    )
    if settings.out is not None:
        checked.save(settings.out, force=settings.force)
    return checked
