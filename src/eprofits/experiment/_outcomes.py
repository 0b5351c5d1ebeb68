"""A later table, which says who left: by a label, or by the dates of a billing export."""

import datetime
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from eprofits import diagnostics
from eprofits._text import counted
from eprofits.data._active_history import rows_of
from eprofits.data._calendar import date_of, day_of, horizon_end
from eprofits.data._export import Export
from eprofits.data._headers import find
from eprofits.data._tenure import ORDERS
from eprofits.data.history._history import timeline_of
from eprofits.data.history._records import SubscriptionRecords, first_recipe
from eprofits.data.history._schema import LABEL, HistorySchema
from eprofits.data.history._timeline import Timeline
from eprofits.data.infer._history_shape import is_history
from eprofits.experiment._matching import MatchedOutcomes, match_outcomes
from eprofits.io._dates import as_date, as_dates
from eprofits.io._source import RawTable, Source
from eprofits.ledger._contact_list import DELIVERY
from eprofits.settings._campaigns import AuditSettings, LearnSettings
from eprofits.settings._commands import HistorySettings
from eprofits.settings._groups import Label

_SLACK = datetime.timedelta(3)  # an export's last record may be a weekend older than the export
_READING = ("id", "label", "churned", "as_of", "date_order")


@dataclass(frozen=True)
class OutcomeTable:
    cells: RawTable
    settings: AuditSettings | LearnSettings
    day: datetime.date  # up to which it knows who left
    history: tuple[pl.Series, Timeline] | None = None  # an export's ids, and their dates

    @classmethod
    def of(
        cls,
        cells: RawTable,
        settings: AuditSettings | LearnSettings,
        id: str,
        recipe: HistorySchema | None,
    ) -> Self:
        """``id`` is the list's, and ``recipe`` that of the run which made it, if it had one."""
        if (rows := _as_history(cells, settings, id, recipe)) is not None:
            timeline = timeline_of(rows, [])
            return cls(cells, settings, date_of(timeline.settled), (rows.ids, timeline))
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
            (ids, timeline), last = self.history, min(end, self.day)
            if not self.reaches(end):
                diagnostics.uncoded(
                    f"The list's horizon ends on {end}, but the export knows who left only up to "
                    f"{self.day}. The result is an early one, which understates the profit."
                )
            left = timeline.left(day_of(start), day_of(last))
            outcomes = left.select(ids.gather(left["customer"]), pl.col("left").alias(LABEL))
            found = match_outcomes(
                contacts, Source(outcomes).raw(), Label(id=ids.name, label=LABEL)
            )
            said = f"Who left between {start} and {last} was told from the export's dates."
            return replace(found, reading=said)
        return match_outcomes(contacts, self.cells, self.settings, amount, numbers, end)

    def doubts(self, name: str, start: datetime.date, end: datetime.date) -> list[str]:
        """A label has no date, so it may cover more time than the forecast did."""
        header = Export.of(self.cells, None).header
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


def _as_history(
    cells: RawTable, settings: AuditSettings | LearnSettings, id: str, recipe: HistorySchema | None
) -> SubscriptionRecords | None:
    # These name columns of a table that has a row for each customer.
    if any(getattr(settings, name, None) for name in ("label", "outcome", *DELIVERY)):
        return None
    export = Export.of(cells, settings.id)
    given: dict[str, Any] = {name: getattr(settings, name) for name in _READING}
    if recipe:
        dates = ["snapshot"] if recipe.shape == "snapshots" else ["start", "end"]
        if all(export.has(recipe.roles[role]) for role in dates):
            roles = {r: n for r, n in recipe.roles.items() if r == "id" or export.has(n)}
            own = replace(recipe, roles=roles, changing=())
            return rows_of(own, export, [], set(), HistorySettings(**given))
    given["id"] = export.id(id)
    reading = HistorySettings(**given)
    table = cells.table(unused=export.header, text=[*filter(None, [reading.id])])
    if reading.id is None or not is_history(table.frame, reading):
        return None
    diagnostics.emit(*table.warnings)
    return SubscriptionRecords.of(table.frame, first_recipe(table, reading, False)[0], reading)
