"""Read the customers that a study learns from, and say how they were read."""

from dataclasses import replace
from functools import partial

from eprofits import _progress, diagnostics
from eprofits.campaign._left_alone import effects_for_training, refuse_contacted_table
from eprofits.data._contact_effects import EstimateEffects
from eprofits.data._customers import CustomerTable, LabelledCustomers
from eprofits.data.infer._customer_parts import read_by_customer
from eprofits.data.infer._feature_screening import Screening
from eprofits.data.infer._history import read_panel
from eprofits.data.infer._history_shape import is_history, suggest_history
from eprofits.data.infer._labelled_table import read_labelled_table
from eprofits.data.joins._joined_source import open_source
from eprofits.diagnostics import Diagnostic
from eprofits.io._tables import Table
from eprofits.io.database._database import Database
from eprofits.ledger._ledger import Ledger
from eprofits.report._check_page import unused_columns
from eprofits.settings._commands import (
    CheckSettings,
    CompareSettings,
    Contacts,
    HistorySettings,
    PrepareSettings,
    StudySettings,
)

_TIME_HAS_NO_EFFECT = Diagnostic(
    "unused-option", "`time=` has no effect, because a history is split by its own dates."
)


def read_source(settings: CheckSettings | PrepareSettings | StudySettings) -> Table:
    source = open_source(settings.customers, settings)
    if isinstance(settings, HistorySettings):
        prefers_dates = isinstance(settings, PrepareSettings)
        return read_by_customer(source, settings, settings.unused, prefers_dates)
    return source.read(unused=settings.unused)


def read_ledger(settings: Contacts) -> Ledger | None:
    return None if settings.ledger is None else Ledger.read(Database.from_address(settings.ledger))


def effects_in(ledger: Ledger | None) -> EstimateEffects | None:
    return None if ledger is None else partial(effects_for_training, ledger)


def read_customers(
    table: Table,
    settings: CheckSettings | CompareSettings,
    seed: int = 0,
    ledger: Ledger | None = None,
) -> LabelledCustomers:
    """A labelled table as it stands, or a history's rows at its cut-offs."""
    return replace(_read_by_shape(table, settings, seed, ledger), joined=table.joined)


def _read_by_shape(
    table: Table, settings: CheckSettings | CompareSettings, seed: int, ledger: Ledger | None
) -> LabelledCustomers:
    if is_history(table.frame, settings):
        panel = read_panel(table, settings, seed, effects_in(ledger))
        if settings.time:
            return replace(panel, warnings=[*panel.warnings, _TIME_HAS_NO_EFFECT])
        return panel

    customers = _read_labelled(table, settings)
    if ledger is not None:
        refuse_contacted_table(customers, ledger)
    return customers


def _read_labelled(table: Table, settings: CheckSettings | CompareSettings) -> LabelledCustomers:
    suggestion = suggest_history(table.frame, settings)
    if suggestion is None:
        return read_labelled_table(table, settings)
    # Reading it as a history may be the remedy for any refusal too.
    advice = (suggestion.message, *suggestion.hints)
    with diagnostics.revising_errors(lambda error: error.with_hint(*advice)):
        customers = read_labelled_table(table, settings)
    return replace(customers, warnings=[*customers.warnings, suggestion])


def announce(customers: CustomerTable, screening: Screening) -> None:
    _progress.say(f"{customers.headcount}.", *customers.choices)
    _progress.say(*unused_columns(screening.excluded))
    diagnostics.emit(*customers.warnings, *screening.warnings)
