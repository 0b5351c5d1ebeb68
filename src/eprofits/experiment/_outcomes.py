"""A later table, which says what became of a list's customers within its horizon.

It does so by the dates of a history, or with a row for each customer.
"""

import datetime
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import polars as pl

from eprofits import diagnostics
from eprofits.data._export_summary import ExportSummary
from eprofits.data.history._columns import LABEL
from eprofits.data.history._departures import Departures
from eprofits.diagnostics import InputError
from eprofits.experiment._outcome_period import (
    check_label,
    is_late,
    leeway,
    misdated_list,
    too_early,
)
from eprofits.experiment._outcome_rows import (
    LeavingDates,
    MatchedOutcomes,
    OutcomeColumns,
    match_rows,
    read_table,
    with_delivery,
)
from eprofits.io._keyed_parts import KeyedParts
from eprofits.io._tables import RawTable, Table
from eprofits.ledger._contact_list import ContactList, Period

NO_SNAPSHOT = "no-snapshot-at-horizon"
_STRAY_DEPARTURES = 0.1  # the share that may precede a list, since its export was a little old


@dataclass(frozen=True)
class OutcomeTable:
    cells: RawTable | KeyedParts
    columns: OutcomeColumns
    stated_day: datetime.date | None  # by the user
    date_order: str | None
    missing: str | None  # what the user says became of the customers whom it lacks
    accept_changes: bool
    departures: Departures | LeavingDates | None = None  # if it says when customers left
    export: ExportSummary | None = None  # of a whole history, once it has been checked

    @property
    def day(self) -> datetime.date:
        """Up to which it knows who left. Today stands for a day that nothing shows."""
        if self.departures is not None:
            return self.departures.known_until
        return self.stated_day or datetime.date.today()

    @property
    def day_is_known(self) -> bool:
        return self.departures is not None or self.stated_day is not None

    def with_amount(self, name: str | None) -> Self:
        """The same table, read for that outcome. None stands for churn."""
        if name is None:
            return self
        # An amount has no dates, so it is as of the day that those of leaving show.
        day = self.stated_day if self.departures is None else self.day
        columns = replace(self.columns, amount=name)
        return replace(self, columns=columns, stated_day=day, departures=None)

    def reaches(self, end: datetime.date) -> bool:
        if end <= self.day:
            return True
        return self.departures is not None and self.departures.day_that_shows(end) is not None

    def overshoots(self, period: Period) -> bool:
        """Whether it also counts what happened long after, with no dates to tell that apart."""
        return self.departures is None and is_late(period, self.day)

    @cached_property
    def _table(self) -> Table:
        """It is read once, however many campaigns it is matched to."""
        return read_table(self.cells, self.columns)

    @property
    def _rows(self) -> pl.DataFrame:
        diagnostics.emit(*self._table.warnings)
        return self._table.frame

    def match(self, contacts: ContactList, name: str) -> MatchedOutcomes:
        """``name`` is the list or its campaign, as a sentence says it."""
        period = contacts.period(self.date_order)
        if self.departures is not None:
            return self._match_dates(self.departures, contacts, period, name)
        matched = match_rows(contacts, self._rows, self.columns)
        if period is not None:
            churned = matched.churned
            if self.missing == "churned" and self.columns.amount is None:
                churned = churned.fill_null(True)
            listed = contacts.rows.select(
                "control", "churn_probability", "accept_rate", churned=churned
            )
            check_label(name, period, listed, self.day, self.day_is_known)
        return matched

    def _match_dates(
        self,
        departures: Departures | LeavingDates,
        contacts: ContactList,
        period: Period | None,
        name: str,
    ) -> MatchedOutcomes:
        def left_by(last_day: datetime.date, joined_by: datetime.date) -> MatchedOutcomes:
            leavers = departures.between(joined_by, last_day)
            columns = replace(self.columns, label=LABEL, churned=None)
            if columns.delivery:
                leavers = with_delivery(leavers, self._rows, columns)
            matched = match_rows(contacts, leavers, columns)
            reading = (
                f"Outcomes were matched on {leavers.columns[0]!r}. Who had left by {last_day} was "
                "told from the export's dates."
            )
            return replace(matched, reading=reading)

        if period is None:
            return left_by(self.day, joined_by=self.day)
        if self.day > period.start:
            return left_by(self._last_day(departures, period, name), joined_by=period.start)

        # The list was planned from older data than its date says. These are its outcomes only if
        # its customers began to leave about one horizon before the export.
        matched = left_by(self.day, joined_by=self.day)
        start = self.day - (period.end - period.start)
        if not left_by(start + leeway(period), joined_by=self.day).churned.any():
            raise too_early(name, period, self.day)
        earlier = left_by(start - leeway(period), joined_by=self.day).churned.sum()
        if earlier > _STRAY_DEPARTURES * float(matched.churned.sum()):
            raise misdated_list(name, period, self.day)
        return matched

    def _last_day(
        self, departures: Departures | LeavingDates, period: Period, name: str
    ) -> datetime.date:
        last_day = departures.day_that_shows(period.end)
        if last_day is not None:
            return last_day
        if self.day < period.end:
            raise too_early(name, period, self.day)
        raise InputError(
            f"The horizon of {name} ended on {period.end}, and the export has no snapshot within a "
            "week of that day, so it does not show who had left by then.",
            code=NO_SNAPSHOT,
            hint="Add that snapshot, or pass an export with the dates of leaving.",
        )
