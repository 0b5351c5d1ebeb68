"""A later table, which says what became of a list's customers.

It does so by a label, by an amount, or by the dates of a billing export.
"""

import datetime
import re
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from eprofits import diagnostics
from eprofits._text import counted, fold, listing, words
from eprofits._validation import as_amounts
from eprofits.data._export import Export
from eprofits.data._headers import find_role_column, records_leaving, resolve_column, same_header
from eprofits.data._ids import id_column, match_ids, require_unique
from eprofits.data._labels import NO, YES, Labels, blank_missing_labels, describe_churn_values
from eprofits.data._schema import ExportOptions
from eprofits.data._tenure import DAY_FIRST, has_passed
from eprofits.data.history._columns import LABEL
from eprofits.data.history._schema import Departures, HistorySchema
from eprofits.data.infer._history import read_departures
from eprofits.diagnostics import InputError
from eprofits.io._dates import as_date
from eprofits.io._lazy_type_inference import require_numbers
from eprofits.io._source import Source
from eprofits.io._tables import RawTable
from eprofits.io._writers import unescape_ids
from eprofits.ledger._contact_list import ContactList, Period
from eprofits.ledger._list_guessing import guess_ids
from eprofits.settings._campaigns import AuditSettings, LearnSettings

UNMATCHED = "unmatched-outcomes"  # the code of outcomes that are those of other customers
_SLACK = datetime.timedelta(3)  # an export's last record may be a weekend older than the export
_GOOD_OUTCOME = r"\b(?:purchased?|bought|converted|conversion|spend|spent)\b"


@dataclass(frozen=True)
class OutcomeColumns:
    """The table's columns, as far as the user named them."""

    id: str | None = None
    label: str | None = None
    churned: object = None  # the label's value that marks a churner
    amount: str | None = None  # an outcome in place of churn
    reached: str | None = None
    accepted: str | None = None
    actual_cost: str | None = None

    @classmethod
    def from_settings(cls, settings: AuditSettings | LearnSettings) -> Self:
        columns = cls(id=settings.id, label=settings.label, churned=settings.churned)
        if isinstance(settings, LearnSettings):
            return replace(columns, amount=settings.outcome)
        return replace(
            columns,
            reached=settings.reached,
            accepted=settings.accepted,
            actual_cost=settings.actual_cost,
        )

    @property
    def need_row_per_customer(self) -> bool:
        return any([self.label, self.amount, self.reached, self.accepted, self.actual_cost])


@dataclass(frozen=True)
class MatchedOutcomes:
    """By row of a list."""

    ids: pl.Series  # the list's own, as text
    # "churned" or "amount", which is null where it is not known, and what is told of the delivery.
    columns: list[pl.Series]
    label: str  # the outcome's header
    unlisted: int  # outcomes of other customers
    reading: str  # how they were read, for the verdict


@dataclass(frozen=True)
class OutcomeTable:
    cells: RawTable
    columns: OutcomeColumns
    day: datetime.date  # up to which it knows who left
    departures: Departures | None = None  # if it is a billing export

    @classmethod
    def read(
        cls,
        cells: RawTable,
        settings: AuditSettings | LearnSettings,
        list_id: str,
        schema: HistorySchema | None,
    ) -> Self:
        """``schema`` is that of the run which made the list, if it read a history."""
        columns = OutcomeColumns.from_settings(settings)
        if not columns.need_row_per_customer:
            options = ExportOptions.from_settings(settings)
            departures = read_departures(cells, schema, list_id, options)
            if departures is not None:
                return cls(cells, columns, day=departures.known_until, departures=departures)
        return cls(cells, columns, day=day_of_outcomes(settings))

    @classmethod
    def for_list(
        cls, contacts: ContactList, cells: RawTable, settings: AuditSettings | LearnSettings
    ) -> Self:
        """An export's dates are of use only for a list that names its own."""
        if contacts.period is None:
            return cls(cells, OutcomeColumns.from_settings(settings), day=datetime.date.today())
        return cls.read(cells, settings, list_id=contacts.first_column.name, schema=None)

    def with_amount(self, name: str | None) -> Self:
        """The same table, read for that outcome. None stands for churn."""
        return replace(self, columns=replace(self.columns, amount=name))

    def reaches(self, end: datetime.date) -> bool:
        if self.departures is None:
            return end <= self.day
        return end <= self.day + _SLACK

    def match(self, contacts: ContactList) -> MatchedOutcomes:
        """What became of a list's customers within its horizon."""
        period = contacts.period
        if period is None:
            return _match(contacts, self.cells, self.columns, until=None)
        if self.departures is None or self.columns.amount:
            return _match(contacts, self.cells, self.columns, until=period.end)
        if not self.reaches(period.end):
            diagnostics.warn(
                "early-outcomes",
                f"The list's horizon ends on {period.end}, but the export knows who left only up "
                f"to {self.day}. The result is an early one, which understates the profit.",
            )
        last_day = min(period.end, self.day)
        leavers = Source(self.departures.between(period.start, last_day)).raw()
        columns = OutcomeColumns(id=self.departures.ids.name, label=LABEL)
        return replace(
            _match(contacts, leavers, columns, until=None),
            reading=f"Who left between {period.start} and {last_day} was told from the export's "
            "dates.",
        )

    def warn_of_late_label(self, name: str, period: Period) -> None:
        """A label has no date, so it may cover more time than the forecast did."""
        if self.departures is not None:
            return
        has_label = self.columns.label or find_role_column("label", Export(self.cells).header)
        if has_label and _is_late(period, self.day):
            diagnostics.warn(
                "late-outcomes",
                f"{_lateness(name, period, self.day)} If their label counts later departures too, "
                "the result covers more time than the forecast.",
                hint="Otherwise, set `as_of=` to the day that they describe.",
            )


def day_of_outcomes(settings: AuditSettings | LearnSettings) -> datetime.date:
    day = settings.as_of or datetime.date.today()
    return as_date("as_of", day, DAY_FIRST.get(settings.date_order))


def warn_of_late_absence(name: str, period: Period, day: datetime.date) -> None:
    """Absence from the outcomes of a ``day`` has no date either, where it is taken for churn."""
    if _is_late(period, day):
        diagnostics.warn(
            "late-absence",
            f"{_lateness(name, period, day)} Customers who are missing from them count as churners "
            "even if they left after the horizon, so the result covers more time than the "
            "forecast.",
            hint="Audit it with an export that also has those who left, with their end dates.",
        )


def _is_late(period: Period, day: datetime.date) -> bool:
    return day - period.end > (period.end - period.start) / 3


def _lateness(name: str, period: Period, day: datetime.date) -> str:
    gap = counted((day - period.end).days, "day")
    return f"The horizon of {name} ended on {period.end}, {gap} before its outcomes were taken."


# Matching a table that has a row for each customer


def _match(
    contacts: ContactList, cells: RawTable, columns: OutcomeColumns, until: datetime.date | None
) -> MatchedOutcomes:
    """A date of leaving counts up to the day ``until``."""
    numbers = same_header(columns.amount, cells.header)
    numbers += same_header(columns.actual_cost, cells.header)
    table = cells.table(text=[name for name in cells.header if name not in numbers])
    diagnostics.emit(*table.warnings)
    frame = table.frame

    listed_ids = guess_ids(contacts, named=columns.id, outcome_columns=frame.columns)
    listed_header = unescape_ids(pl.Series([listed_ids.name]))[0]
    id = id_column(columns.id, frame.columns, listed_header)
    label = columns.amount or columns.label or find_role_column("label", frame.columns)
    end_dates = [name for name in frame.columns if records_leaving(name)]
    if label is None and len(end_dates) == 1:
        label = "churned"
        frame = frame.with_columns(has_passed(frame[end_dates[0]], until).alias(label))
        diagnostics.warn(
            "label-from-end-date",
            "The outcomes have no label that says who churned, so customers whose "
            f"{end_dates[0]!r} has passed count as churners.",
        )
    if id is None or label is None:
        role = "id" if id is None else "label"
        raise InputError(
            f"The outcomes have no column with a usual header for the {role}.",
            code="no-id-column" if id is None else "no-label-column",
            hint=f"Name one of {listing(frame.columns, 40)} with `{role}=`.",
        )
    require_unique(unescape_ids(listed_ids), "the contact list")
    require_unique(unescape_ids(frame[id]), "the outcomes")

    outcome = frame[resolve_column(label, frame.columns)]
    if not blank_missing_labels(outcome, columns.churned).count():
        raise InputError(
            f"The column {outcome.name!r} of the outcomes is empty, so nothing says what became "
            "of the customers.",
            code="empty-outcomes",
            hint="Fill it in, or export the outcomes again.",
        )
    reading = f"Outcomes were matched on {id!r}."
    if columns.amount is None:
        outcome, marking = _read_churn(outcome, columns.churned)
        reading += f" {marking}"

    places = _find_listed(listed_ids, frame[id], outcome, id_was_named=columns.id is not None)
    listed_outcome = outcome.gather(places)
    if columns.amount is None:
        told = [listed_outcome.alias("churned")]
    else:
        told = [read_amounts(listed_outcome.alias(columns.amount)).alias("amount")]
    listed_rows = frame.select(pl.all().gather(places))
    told += _read_delivery(listed_rows, columns, contacts.rows["control"])
    return MatchedOutcomes(
        ids=unescape_ids(listed_ids),
        columns=told,
        label=outcome.name,
        unlisted=len(frame) - places.count(),
        reading=reading,
    )


def _read_churn(cells: pl.Series, churned: object) -> tuple[pl.Series, str]:
    """Who left, with null where it is not known, and a sentence on what marks a churner."""
    if churned is None and re.search(_GOOD_OUTCOME, words(cells.name)):
        raise InputError(
            f"{cells.name!r} seems to be a good outcome, such as a purchase, and not churn.",
            code="good-outcome-as-churn",
            hint=(
                "If it holds 0 and 1, set `churned=` to the value that marks customers without "
                "that outcome.",
                "If it is an amount of money, run learn on the list instead.",
            ),
        )
    cells = blank_missing_labels(cells, churned)
    left = Labels().churners(cells, churned)
    return pl.Series(cells.name, left).set(cells.is_null(), None), describe_churn_values(
        cells, left
    )


def read_amounts(cells: pl.Series) -> pl.Series:
    """An outcome other than churn as numbers, with null where it is missing."""
    cells = blank_missing_labels(cells, None)
    if cells.dtype == pl.String:
        spellings = {fold(cell) for cell in cells.drop_nulls().unique()}
        if spellings <= {"true", "false", "yes", "no"}:
            cells = cells.str.to_lowercase().is_in(["true", "yes"]).cast(pl.Int64)
    for_churn = "For churn, use `label=` instead."
    with diagnostics.revising_errors(lambda error: error.with_hint(for_churn)):
        amounts = require_numbers(cells, "outcome").cast(pl.Float64)
    as_amounts(f"The outcome {amounts.name!r}", amounts.fill_null(0))
    return amounts


def _find_listed(
    listed_ids: pl.Series, ids: pl.Series, outcome: pl.Series, id_was_named: bool
) -> pl.Series:
    """Each listed customer's row among the outcomes, or null."""
    places, loose_matches = match_ids(listed_ids, ids)
    if not places.count():
        raise InputError(
            f"No listed id, such as {listing(listed_ids[:3])}, has an outcome. In the outcomes, "
            f"{ids.name!r} holds ids such as {listing(ids[:3])}.",
            code=UNMATCHED,
            hint="Name the column that holds the list's ids with `id=`.",
        )
    if not outcome.gather(places).count():
        raise InputError(
            f"The column {outcome.name!r} of the outcomes is empty for every listed customer, so "
            "nothing says what became of them.",
            code=UNMATCHED,
            hint="Fill it in, or export the outcomes again.",
        )
    if not id_was_named and not same_header(listed_ids.name, [ids.name]):
        diagnostics.warn(
            "id-columns-differ",
            f"The list's {listed_ids.name!r} was matched with {ids.name!r} in the outcomes. If "
            "those are different kinds of id, customers get the wrong outcomes.",
            hint="In that case, name the right column with `id=`.",
        )
    if loose_matches:
        diagnostics.warn(
            "loosely-matched-ids",
            f"{counted(loose_matches, 'id')} matched only when case and leading zeros were "
            "ignored, as happens after a spreadsheet has saved a file.",
            hint="Check that such ids do name the same customers.",
        )
    return places


def _read_delivery(
    rows: pl.DataFrame, columns: OutcomeColumns, control: pl.Series
) -> list[pl.Series]:
    """What the outcomes say of who was reached, who accepted, and what each really cost."""
    delivery = []
    for role, name in {"reached": columns.reached, "accepted": columns.accepted}.items():
        if name is not None:
            delivery.append(_read_flags(rows[resolve_column(name, rows.columns)], role, control))
    if columns.actual_cost is not None:
        delivery.append(
            _read_costs(rows[resolve_column(columns.actual_cost, rows.columns)], control)
        )
    return delivery


def _read_flags(cells: pl.Series, role: str, control: pl.Series) -> pl.Series:
    cells = cells.cast(pl.String)
    levels = cells.drop_nulls().unique().sort()
    unreadable = [level for level in levels if fold(level) not in YES | NO]
    if unreadable:
        raise InputError(
            f"`{role}=` needs a column of yes or no, but {cells.name!r} holds "
            f"{listing(unreadable, 5)}.",
            code="not-yes-or-no",
            hint="Correct those cells, or name another column.",
        )
    flags = cells.is_in([level for level in levels if fold(level) in YES]).fill_null(False)
    contacted_controls = int((flags & control).sum())
    if contacted_controls:
        diagnostics.warn(
            "control-group-contacted",
            f"{cells.name!r} is yes for {counted(contacted_controls, 'customer')} in the control "
            "group, which should not have been contacted. They still count as part of that group, "
            "so the campaign's effect is understated.",
        )
    return flags.alias(role)


def _read_costs(cells: pl.Series, control: pl.Series) -> pl.Series:
    costs = require_numbers(cells, "actual_cost")
    as_amounts(f"The cost {costs.name!r}", costs.fill_null(0), lower=0)
    unknown = int((costs.is_null() & ~control).sum())
    if unknown:
        diagnostics.warn(
            "missing-actual-costs",
            f"{costs.name!r} is empty for {counted(unknown, 'contacted customer')}, so the planned "
            "cost on the contact list is used for them.",
            hint="If they cost nothing, fill in 0.",
        )
    return costs.cast(pl.Float64).alias("actual_cost")
