"""A later table, which says who left: by a label, or by the dates of a billing export."""

import datetime
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from eprofits import diagnostics
from eprofits._text import counted
from eprofits.data._calendar import horizon_end
from eprofits.data._export import Export
from eprofits.data._headers import find
from eprofits.data._schema import ExportOptions
from eprofits.data._tenure import ORDERS
from eprofits.data.history._columns import LABEL
from eprofits.data.history._schema import Departures, HistorySchema
from eprofits.data.infer._history import read_departures
from eprofits.experiment._matching import MatchedOutcomes, match_outcomes
from eprofits.io._dates import as_date, as_dates
from eprofits.io._source import RawTable, Source
from eprofits.ledger._contact_list import DELIVERY
from eprofits.settings._campaigns import AuditSettings, LearnSettings
from eprofits.settings._groups import Label

_SLACK = datetime.timedelta(3)  # an export's last record may be a weekend older than the export


@dataclass(frozen=True)
class OutcomeTable:
    cells: RawTable
    settings: AuditSettings | LearnSettings
    day: datetime.date  # up to which it knows who left
    history: Departures | None = None  # by an export's dates

    @classmethod
    def of(
        cls,
        cells: RawTable,
        settings: AuditSettings | LearnSettings,
        id: str,
        recipe: HistorySchema | None,
    ) -> Self:
        """``id`` is the list's, and ``recipe`` that of the run which made it, if it had one."""
        # These name columns of a table that has a row for each customer.
        if not any(getattr(settings, name, None) for name in ("label", "outcome", *DELIVERY)):
            departures = read_departures(cells, recipe, id, ExportOptions.from_settings(settings))
            if departures is not None:
                return cls(cells, settings, departures.known_until, departures)
        return cls(cells, settings, day_of_outcomes(settings))

    @classmethod
    def for_list(
        cls, contacts: pl.DataFrame, cells: RawTable, settings: AuditSettings | LearnSettings
    ) -> Self:
        """An export's dates are of use only for a list that names its own."""
        if period_of(contacts) is None:
            return cls(cells, settings, datetime.date.today())
        return cls.of(cells, settings, contacts.columns[0], None)

    def reaches(self, end: datetime.date) -> bool:
        return end <= self.day + _SLACK * bool(self.history)

    def joined(
        self, contacts: pl.DataFrame, amount: str | None = None, numbers: tuple[str, ...] = ()
    ) -> MatchedOutcomes:
        """What became of a list's customers within its horizon."""
        start, end = period_of(contacts) or (None, None)
        if start and end and self.history and not amount:
            last = min(end, self.day)
            if not self.reaches(end):
                diagnostics.uncoded(
                    f"The list's horizon ends on {end}, but the export knows who left only up to "
                    f"{self.day}. The result is an early one, which understates the profit."
                )
            columns = Label(id=self.history.ids.name, label=LABEL)
            outcomes = self.history.between(start, last)
            found = match_outcomes(contacts, Source(outcomes).raw(), columns)
            said = f"Who left between {start} and {last} was told from the export's dates."
            return replace(found, reading=said)
        return match_outcomes(contacts, self.cells, self.settings, amount, numbers, end)

    def doubts(self, name: str, start: datetime.date, end: datetime.date) -> list[str]:
        """A label has no date, so it may cover more time than the forecast did."""
        header = Export(self.cells).header
        labelled = not self.history and (self.settings.label or find("label", header))
        return [
            f"{late} If their label counts later departures too, the result covers more time than "
            "the forecast. Otherwise, set `as_of=` to the day that they describe."
            for late in _lateness(name, start, end, self.day)
            if labelled
        ]


def absence_doubts(
    name: str, start: datetime.date, end: datetime.date, day: datetime.date
) -> list[str]:
    """Absence from the outcomes of a ``day`` has no date either, where it is taken for churn."""
    return [
        f"{late} Customers who are missing from them count as churners even if they left after "
        "the horizon, so the result covers more time than the forecast. Audit it with an export "
        "that also has those who left, with their end dates."
        for late in _lateness(name, start, end, day)
    ]


def _lateness(name: str, start: datetime.date, end: datetime.date, day: datetime.date) -> list[str]:
    gap = counted((day - end).days, "day")
    late = day - end > (end - start) / 3
    return [f"The horizon of {name} ended on {end}, {gap} before its outcomes were taken."] * late


def day_of_outcomes(settings: AuditSettings | LearnSettings) -> datetime.date:
    day = settings.as_of or datetime.date.today()
    return as_date("as_of", day, ORDERS.get(settings.date_order))


def period_of(contacts: pl.DataFrame) -> tuple[datetime.date, datetime.date] | None:
    """The day of a list and the last of its horizon, if it names both."""
    if not {"date", "horizon"} <= {*contacts.columns} or contacts["horizon"].has_nulls():
        return None
    # A spreadsheet may have rewritten the date in an order that nothing shows.
    written = contacts["date"].cast(pl.String).unique()
    if len(written) != 1 or not written.str.contains(r"^\d{4}-").all():
        return None
    day: datetime.date = as_dates([written], None)[0][0].cast(pl.Date)[0]
    return day, horizon_end(day, float(contacts["horizon"][0]))
