"""Outcomes with a row for each customer: a label, an amount or a date of leaving, by id."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._text import counted, fold, listing, words
from eprofits._validation import as_amounts
from eprofits.data._calendar import NEVER, date_of, day_of, days, is_placeholder, today
from eprofits.data._coverage import last_usual_day
from eprofits.data._headers import (
    find_role_column,
    looks_like_id,
    records_leaving,
    resolve_column,
    role_candidates,
    same_header,
)
from eprofits.data._ids import id_column, match_ids, require_unique
from eprofits.data._labels import NO, YES, Labels, blank_missing_labels, describe_churn_values
from eprofits.data._spells import Spells
from eprofits.data._tenure import DAY_FIRST
from eprofits.data.history._columns import LABEL
from eprofits.data.history._timeline import WEEKEND
from eprofits.diagnostics import InputError
from eprofits.io._dates import as_dates
from eprofits.io._keyed_parts import KeyedParts
from eprofits.io._lazy_type_inference import require_numbers
from eprofits.io._tables import RawTable, Table
from eprofits.io._writers import unescape_ids
from eprofits.ledger._contact_list import ContactList
from eprofits.ledger._list_guessing import guess_ids
from eprofits.settings._experiments import AuditSettings, LearnSettings

UNMATCHED = "unmatched-outcomes"  # the code of outcomes that are those of other customers
_FEW = 0.05  # a share of customers that cannot move a result by much
_LONGEST_LULL = 14  # days without a departure that an export may end with
_GOOD_OUTCOME = r"\b(?:purchased?|bought|converted|conversion|spend|spent)\b"


@dataclass(frozen=True)
class OutcomeColumns:
    """The table's columns, as far as the user named them."""

    id: str | None = None
    label: str | None = None
    churned: object = None  # the label's value that marks a churner
    end: str | None = None  # the date of leaving
    amount: str | None = None  # an outcome in place of churn
    reached: str | None = None
    accepted: str | None = None
    actual_cost: str | None = None
    list_ids: Sequence[str] = ()  # the headers of the ids on the lists

    @classmethod
    def from_settings(cls, settings: AuditSettings | LearnSettings) -> Self:
        columns = cls(id=settings.id, label=settings.label, churned=settings.churned)
        if isinstance(settings, LearnSettings):
            return columns
        return replace(
            columns,
            reached=settings.reached,
            accepted=settings.accepted,
            actual_cost=settings.actual_cost,
        )

    @property
    def delivery(self) -> list[str]:
        """Those that say what became of each contact."""
        return [name for name in (self.reached, self.accepted, self.actual_cost) if name]

    def needed_among(self, header: Sequence[str]) -> list[str]:
        """Those that may be read, for their names or for their usual headers."""
        named = [name for name in (self.label, self.end, self.amount) if name]
        outcomes = [resolve_column(name, header) for name in named]
        outcomes += [*role_candidates("label", header), *role_candidates("end", header)]
        outcomes += filter(records_leaving, header)
        if not outcomes:
            return list(header)  # which the refusal lists
        ids = [name for name in header if looks_like_id(name)]
        for name in (self.id, *self.list_ids):
            ids += same_header(name, header)
        return [*ids, *outcomes, *(resolve_column(name, header) for name in self.delivery)]


@dataclass(frozen=True)
class MatchedOutcomes:
    """By row of a list."""

    ids: pl.Series  # the list's own, as text
    churned: pl.Series  # null where it is not known, or where the outcome is an amount
    others: list[pl.Series]  # any "amount", and what is told of the delivery
    unlisted: int  # outcomes of other customers
    reading: str  # how they were read, for the verdict


@dataclass(frozen=True)
class LeavingDates:
    """Who left when, by a column of dates. It answers as a history's ``Departures`` do."""

    ids: pl.Series
    churned: pl.Series  # at any time; null where it is not known
    left_on: pl.Series
    known_until: datetime.date

    @property
    def spells(self) -> Spells:
        rows = pl.DataFrame({"id": self.ids, "left": self.churned, "gone": days(self.left_on)})
        rows = rows.drop_nulls(["id", "left"]).select(
            "id", since=pl.lit(-NEVER, pl.Int32), gone=pl.when("left").then("gone")
        )
        return Spells(rows, day_of(self.known_until))

    @property
    def payments(self) -> None:
        """Nothing shows what anyone paid."""

    def day_that_shows(self, end: datetime.date) -> datetime.date | None:
        return end if end <= self.known_until else None

    def between(self, start: datetime.date, end: datetime.date) -> pl.DataFrame:
        """The ids, with ``LABEL`` if they left by the end. Nothing shows when they joined."""
        left = self.churned & (self.left_on <= end).fill_null(True)
        left = left.set(self.churned.is_null(), None)
        return pl.DataFrame([self.ids, left.alias(LABEL)])


def read_table(cells: RawTable | KeyedParts, columns: OutcomeColumns) -> Table:
    """Only amounts are typed."""
    if isinstance(cells, KeyedParts):
        cells = cells.select(set(columns.needed_among(cells.layout.header)))
    numbers = same_header(columns.amount, cells.header)
    numbers += same_header(columns.actual_cost, cells.header)
    return cells.table(text=[name for name in cells.header if name not in numbers])


def read_rows(cells: RawTable | KeyedParts, columns: OutcomeColumns) -> pl.DataFrame:
    table = read_table(cells, columns)
    diagnostics.emit(*table.warnings)
    return table.frame


def read_leaving_dates(
    rows: pl.DataFrame,
    columns: OutcomeColumns,
    id: str,
    stated_day: datetime.date | None,
    date_order: str | None,
) -> LeavingDates | None:
    """None unless a column dates the departures, and nearly all of those that a label marks."""
    label = columns.label or find_role_column("label", rows.columns)
    names = [columns.end] if columns.end else role_candidates("end", rows.columns)
    if len(names) != 1:
        return None
    cells = rows[resolve_column(names[0], rows.columns)]
    if label is None and not columns.end and not records_leaving(cells.name):
        return None  # it may be the end of a contract's term
    try:
        (dates,), _ = as_dates([cells], DAY_FIRST.get(date_order))
    except InputError:
        if label is None or columns.end:
            raise
        return None  # the label can do without them
    left_on = dates.cast(pl.Date)
    is_real = ~is_placeholder(pl.lit(days(left_on)))
    left_on = pl.select(pl.when(is_real).then(left_on).alias(left_on.name)).to_series()
    is_dated = left_on.is_not_null()

    churned = is_dated
    if label is not None:
        churned, _ = _read_churn(rows[resolve_column(label, rows.columns)], columns.churned)
        dates_churners = (churned & ~is_dated).sum() <= _FEW * float(churned.sum())
        dates_stayers = (~churned & is_dated).sum() > float((~churned).sum()) / 2
        if not dates_churners or dates_stayers:
            return None
    latest = _latest_departure(left_on.filter(churned.fill_null(False)))
    day = stated_day or latest
    if day is None:
        return None
    if label is None:
        diagnostics.warn(
            "label-from-end-date",
            "The outcomes have no label that says who churned, so customers count as churners if "
            f"their {cells.name!r} is within the horizon or before it.",
        )
    return LeavingDates(ids=rows[id], churned=churned, left_on=left_on, known_until=day)


def _latest_departure(left_on: pl.Series) -> datetime.date | None:
    """The last day that the dates can speak for, if any has passed."""
    departure_days, counts = np.unique(days(left_on.drop_nulls()).to_numpy(), return_counts=True)
    if not (departure_days <= today()).any():
        return None
    latest = last_usual_day(departure_days, counts, today())
    # Where few customers leave, a lull as long as a recent one says nothing.
    lulls = np.diff(departure_days[departure_days <= latest][-30:])
    lull = min(int(lulls.max(initial=WEEKEND)), _LONGEST_LULL)
    return date_of(min(latest + lull, today()))


def with_delivery(
    leavers: pl.DataFrame, rows: pl.DataFrame, columns: OutcomeColumns
) -> pl.DataFrame:
    """Add what any of a customer's rows says of the contact. The id is the first column."""
    id = leavers.columns[0]
    for name in dict.fromkeys(resolve_column(name, rows.columns) for name in columns.delivery):
        told = rows.select(id, name).drop_nulls().unique(maintain_order=True)
        require_unique(told[id], f"the outcomes, whose rows differ in {name!r}")
        leavers = leavers.join(told, on=id, how="left", maintain_order="left")
    return leavers


def match_rows(
    contacts: ContactList, frame: pl.DataFrame, columns: OutcomeColumns
) -> MatchedOutcomes:
    listed_ids = guess_ids(contacts, named=columns.id, outcome_columns=frame.columns)
    listed_header = unescape_ids(pl.Series([listed_ids.name]))[0]
    id = id_column(columns.id, frame.columns, listed_header)
    label = columns.amount or columns.label or find_role_column("label", frame.columns)
    end_dates = [name for name in frame.columns if records_leaving(name)]
    if label is None and len(end_dates) == 1 and not frame[end_dates[0]].count():
        label = LABEL  # an export of those who are still there
        frame = frame.with_columns(pl.lit(False).alias(label))
    if id is None or label is None:
        role = "id" if id is None else "label"
        raise InputError(
            f"The outcomes have no column with a usual header for the {role}.",
            code="no-id-column" if id is None else "no-label-column",
            hint=f"Name one of {listing(frame.columns, 40)} with `{role}=`.",
        )
    label = resolve_column(label, frame.columns)
    if columns.amount is None:  # rows that agree say one thing, but two equal amounts may be two
        read = [id, label, *(resolve_column(name, frame.columns) for name in columns.delivery)]
        frame = frame.unique(list(dict.fromkeys(read)), keep="first", maintain_order=True)
    require_unique(unescape_ids(listed_ids), "the contact list")
    require_unique(unescape_ids(frame[id]), "the outcomes")

    outcome = frame[label]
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
    listed_rows = frame.select(pl.all().gather(places))
    others = _read_delivery(listed_rows, columns, contacts.rows["control"], places.is_not_null())
    churned = listed_outcome
    if columns.amount is not None:
        others.append(read_amounts(listed_outcome.alias(columns.amount)).alias("amount"))
        churned = pl.repeat(None, len(places), dtype=pl.Boolean, eager=True)
    return MatchedOutcomes(
        ids=unescape_ids(listed_ids),
        churned=churned.alias("churned"),
        others=others,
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
        _refuse_chance_matches(listed_ids.name, ids)
    if loose_matches:
        diagnostics.warn(
            "loosely-matched-ids",
            f"{counted(loose_matches, 'id')} matched only when case and leading zeros were "
            "ignored, as happens after a spreadsheet has saved a file.",
            hint="Check that such ids do name the same customers.",
        )
    return places


def _refuse_chance_matches(listed_header: str, ids: pl.Series) -> None:
    """Two kinds of id that are both counted up from 1 match, although they name other customers."""
    numbers = unescape_ids(ids).drop_nulls().cast(pl.Float64, strict=False)
    if numbers.has_nulls() or len(numbers) <= _FEW * np.ptp(numbers.to_numpy()):
        return
    raise InputError(
        f"The outcomes have no {listed_header!r}, which is the list's id. Their {ids.name!r} holds "
        "serial numbers, which would match even if they were another kind of id.",
        code="id-columns-differ",
        hint=f"If {ids.name!r} holds the list's ids, name it with `id=`.",
    )


def _read_delivery(
    rows: pl.DataFrame, columns: OutcomeColumns, control: pl.Series, has_row: pl.Series
) -> list[pl.Series]:
    """What the outcomes say of who was reached, who accepted, and what each really cost."""
    delivery = []
    for role, name in {"reached": columns.reached, "accepted": columns.accepted}.items():
        if name is not None:
            delivery.append(_read_flags(rows[resolve_column(name, rows.columns)], role, control))
    if columns.actual_cost is not None:
        cells = rows[resolve_column(columns.actual_cost, rows.columns)]
        delivery.append(_read_costs(cells, is_contacted=~control & has_row))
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
    _check_control_group_left_alone(flags, control)
    return flags.alias(role)


def _check_control_group_left_alone(flags: pl.Series, control: pl.Series) -> None:
    """The effect is understated by the ratio of the two groups' shares who got the offer."""
    contacted_controls = int((flags & control).sum())
    if not contacted_controls:
        return
    finding = (
        f"{flags.name!r} is yes for {counted(contacted_controls, 'customer')} of the "
        f"{control.sum():,} in the control group, which should not have been contacted."
    )
    share_of_contacted = float((flags & ~control).sum()) / max(float((~control).sum()), 1)
    if contacted_controls > max(_FEW * share_of_contacted * float(control.sum()), 1):
        raise InputError(
            f"{finding} Comparing the two groups would understate the campaign's effect.",
            code="control-group-contacted",
            hint=(
                "If the column means something else for that group, empty it there.",
                "If they did get the offer, this campaign cannot be measured.",
            ),
        )
    diagnostics.warn(
        "control-group-contacted",
        f"{finding} They still count as part of that group, and are too few to move the result.",
    )


def _read_costs(cells: pl.Series, is_contacted: pl.Series) -> pl.Series:
    costs = require_numbers(cells, "actual_cost")
    as_amounts(f"The cost {costs.name!r}", costs.fill_null(0), lower=0)
    of_contacted = costs.filter(is_contacted)
    unknown = of_contacted.null_count()
    finding = f"{costs.name!r} is empty for {counted(unknown, 'contacted customer')}"
    if unknown > _FEW * len(of_contacted) and not (of_contacted == 0).any():
        raise InputError(
            f"{finding} and 0 for none, so an empty cell may mean either no cost or an unknown "
            "one.",
            code="missing-actual-costs",
            hint="Fill in 0 for those who cost nothing, and the list's cost for the others.",
        )
    if unknown:
        diagnostics.warn(
            "missing-actual-costs",
            f"{finding}, so the planned cost on the contact list is used for them.",
            hint="If they cost nothing, fill in 0.",
        )
    return costs.cast(pl.Float64).alias("actual_cost")
