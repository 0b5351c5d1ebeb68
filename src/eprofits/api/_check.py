"""How a table is read, and what looks wrong, before anything is trained."""

from dataclasses import dataclass

from eprofits import diagnostics
from eprofits._docstrings import documented, with_example
from eprofits.api._examples import CHECK
from eprofits.api._guard import Guard
from eprofits.api._job import SAVING, Outcome, customers_of, screened
from eprofits.api._taking import takes
from eprofits.io._paths import local
from eprofits.io._sinks import text
from eprofits.report._checking import check_brief, settings_file
from eprofits.settings._commands import CheckSettings
from eprofits.settings._groups import FilePath
from eprofits.study.judging._results import capped
from eprofits.tables._overview import overview


@with_example(CHECK)
@dataclass(frozen=True, repr=False)
class Check(Outcome):
    """The result of :func:`check`."""

    _settings: str

    def to_toml(self) -> str:
        """Return a commented settings file, for the commands' ``--config``."""
        return self._settings

    @documented(SAVING)
    def save(self, out: FilePath, *, force: bool = False) -> None:
        """Write the settings to a ``.toml`` file."""
        self._guard.check_text(out, force, "Settings are saved as TOML", ".toml")
        self._guard.write_files({local(out): text(self._settings)}, force)


@with_example(CHECK)
@takes(CheckSettings)
def check(settings: CheckSettings) -> Check:
    """Show each column's role, the columns that would be left out, and what looks wrong."""
    known = customers_of(settings)
    screening = screened(known, slice(None), settings)
    found = overview(known, screening)
    diagnostics.uncoded(*known.warnings, *screening.warnings, *capped(found.share_at_retention_cap))
    brief = check_brief(known, found, diagnostics.emitted_texts())
    result = Check(found, brief, settings_file(known, found, settings), _guard=Guard.of(settings))
    if settings.out is not None:
        result.save(settings.out, force=settings.force)
    return result
