"""How a table is read, and what looks wrong, before anything is trained."""

from collections.abc import Sequence
from dataclasses import dataclass

from eprofits import diagnostics
from eprofits._docstrings import documented, with_example
from eprofits._records import Record, Spread
from eprofits.api._business import read_business
from eprofits.api._command import command
from eprofits.api._examples import CHECK
from eprofits.api._output_guard import OutputGuard
from eprofits.api._reading import read_customers, read_source
from eprofits.api._result import SAVING, Result
from eprofits.data._customers import TableSummary, summarise_table
from eprofits.data.infer._feature_screening import screen_columns
from eprofits.data.infer._history import load_history
from eprofits.data.infer._history_shape import is_history
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.evaluation._result_warnings import warn_if_mostly_capped
from eprofits.io._paths import local_path
from eprofits.io._tables import Table
from eprofits.io._writers import text_writer
from eprofits.report import _check_page
from eprofits.report._settings_file import settings_file, warn_of_unsaved_options
from eprofits.report._tables import TextTable
from eprofits.revenue._business import Business
from eprofits.revenue._overview import LeftOut, left_out_rows
from eprofits.settings._commands import CheckSettings
from eprofits.settings._groups import FilePath

# The refusals of a history that is read rightly, but has too few outcomes.
NOTHING_TO_LEARN = ("history-too-short", "no-churners")


class CheckSummary(Record):
    active_customers: int | None
    """[customers] As for `overview`, or null if that would refuse the table."""
    mrr: float | None
    """[money] Their monthly recurring revenue."""
    left_out: list[LeftOut]
    """The rows that those two leave out."""
    table: Spread[TableSummary]


@dataclass(frozen=True, kw_only=True)
class _Training:
    """How ``compare`` would read the table."""

    summary: TableSummary
    sentences: list[str]
    tables: list[TextTable]
    warnings: list[Diagnostic]
    settings_file: str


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
    """Show the active customers and their revenue, each column's role, and what looks wrong."""
    with diagnostics.gathering_questions() as asked:
        table = read_source(settings)
        training = _read_for_training(table, settings)
    questions = list(dict.fromkeys(asked))
    diagnostics.emit(*questions, *training.warnings)
    warn_if_mostly_capped(training.summary.share_at_retention_cap)
    business, opening = _read_as_overview(table, settings)
    if settings.out is not None:
        warn_of_unsaved_options(settings)
    checked = Check(
        _record=CheckSummary(
            active_customers=business.headcount.active_customers if business else None,
            mrr=business.headcount.mrr if business else None,
            left_out=left_out_rows(business) if business else [],
            table=training.summary,
        ),
        _brief=_check_page.check_brief(
            [*opening, *table.how_joined, *training.sentences],
            tables=training.tables,
            warnings=diagnostics.emitted_texts(),
            questions=len(questions),
        ),
        _questions=questions,
        _settings=training.settings_file,
        _guard=OutputGuard.from_settings(settings),
    )
    if settings.out is not None:
        checked.save(settings.out, force=settings.force)
    return checked


def _read_as_overview(table: Table, settings: CheckSettings) -> tuple[Business | None, list[str]]:
    """The business and its sentences. Where ``overview`` would refuse, no number is guessed."""
    try:
        with diagnostics.capture():  # the reading for training has warned of the same
            reading = read_business(table, settings)
        faults = reading.faults
    except InputError as error:
        faults = [error.diagnostic]
    if faults:
        return None, [f"The active customers cannot be counted yet. {faults[0].message}"]
    business = reading.business
    is_read_otherwise = business.past is not None and not is_history(table.frame, settings)
    return business, _check_page.describe_business(business, is_read_otherwise)


def _read_for_training(table: Table, settings: CheckSettings) -> _Training:
    try:
        customers = read_customers(table, settings)
    except InputError as error:
        if error.code not in NOTHING_TO_LEARN:
            raise
        return _read_short_history(table, settings, error.diagnostic)
    screening = screen_columns(customers, slice(None), settings)
    summary = summarise_table(customers, screening.features, screening.excluded)
    return _Training(
        summary=summary,
        sentences=_check_page.describe_training(customers, summary),
        tables=[_check_page.columns_table(customers, set(summary.features))],
        warnings=[*customers.warnings, *screening.warnings],
        settings_file=settings_file(customers, summary.excluded, settings),
    )


def _read_short_history(table: Table, settings: CheckSettings, refusal: Diagnostic) -> _Training:
    with load_history(table, settings, needs_revenue=True) as loaded:
        schema = loaded.schema
        units = {"tenure": schema.tenure_unit, "revenue": schema.revenue_unit}
        summary = TableSummary(
            customers=loaded.history.customers,
            churners=loaded.history.churners,
            roles=schema.roles,
            units={role: unit for role, unit in units.items() if unit},
            features=loaded.features,
            excluded=loaded.excluded,
            mean_clv=None,
            share_at_retention_cap=None,
        )
    return _Training(
        summary=summary,
        sentences=[
            f"The command compare would refuse this table. {refusal.message}",
            *loaded.choices,
            *_check_page.unused_columns(loaded.excluded),
        ],
        tables=[],
        warnings=[*loaded.warnings, refusal],
        settings_file=settings_file(loaded, loaded.excluded, settings),
    )
