"""Read the customers that a study learns from, and say how they were read."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from eprofits import _progress, diagnostics
from eprofits.data._customers import CustomerTable, LabelledCustomers
from eprofits.data._labelled_table import prepare
from eprofits.data.history._panel import Panel, as_panel
from eprofits.data.infer._feature_screening import Screening, screen_columns
from eprofits.data.infer._history import load_history
from eprofits.data.infer._history_shape import better_way, is_history
from eprofits.io._source import Table, read_table
from eprofits.settings._commands import (
    CheckSettings,
    CompareSettings,
    PrepareSettings,
    StudySettings,
)
from eprofits.settings._groups import File
from eprofits.settings._option import values


def announce(customers: CustomerTable, screening: Screening) -> None:
    _progress.say(f"{customers.headcount}.", *customers.choices)
    _progress.say(*unused_columns(screening.excluded))
    diagnostics.uncoded(*customers.warnings, *screening.warnings)


def unused_columns(excluded: Mapping[str, str]) -> list[str]:
    return [f"The column {name!r} is not used: {why}." for name, why in excluded.items()]


def read(settings: CheckSettings | PrepareSettings | StudySettings) -> Table:
    return read_table(settings.customers, unused=settings.unused, **values(settings, File))


def customers_of(settings: CheckSettings | CompareSettings, seed: int = 0) -> LabelledCustomers:
    """A labelled table as it stands, or a history's rows at its cut-offs."""
    table = read(settings)
    if is_history(table.frame, settings):
        with load_history(table, settings, valued=True) as opened:
            panel = as_panel(opened, seed)
        idle = "`time=` has no effect, because a history is split by its own dates."
        return replace(panel, warnings=panel.warnings + [idle] * bool(settings.time))
    advice = better_way(table.frame, settings)
    with diagnostics.revising_errors(lambda error: error.with_hint(*advice)):
        known = prepare(table, settings)
    return replace(known, warnings=known.warnings + advice)


def screened(
    known: LabelledCustomers, rows: Any, settings: CheckSettings | CompareSettings
) -> Screening:
    if isinstance(known, Panel):
        return known.screened(rows, settings)
    return screen_columns(known, rows, settings)
