"""A contact list, and what became of the customers on it."""

import datetime
import re
from dataclasses import dataclass

import polars as pl

from eprofits import diagnostics
from eprofits._text import counted, listing
from eprofits.data._headers import (
    candidates,
    find,
    looks_like_account,
    records_leaving,
    resolve,
    same_header,
)
from eprofits.data._ids import id_column, matched, require_unique
from eprofits.data._labels import Labels, marked, without_gaps
from eprofits.data._tenure import has_passed
from eprofits.diagnostics import InputError
from eprofits.economics._time_units import words
from eprofits.io._header_row import is_saved_index
from eprofits.io._source import RawTable
from eprofits.io._writers import as_text
from eprofits.ledger._contact_list import (
    COLUMNS,
)
from eprofits.settings._groups import Label

_GOOD = r"\b(?:purchased?|bought|converted|conversion|spend|spent)\b"


class Unmatched(InputError):
    """The outcomes are those of other customers."""


@dataclass(frozen=True)
class MatchedOutcomes:
    rows: pl.DataFrame  # the list
    ids: pl.Series
    outcome: pl.Series  # by row of the list, and null where there is none
    later: pl.DataFrame  # the outcomes' columns, by row of the list
    unlisted: int  # outcomes of other customers
    reading: str


def _listed_ids(contacts: pl.DataFrame, theirs: list[str], named: str | None) -> pl.Series:
    """The list may have gained columns on its way through a spreadsheet or a CRM."""
    own = [name for name in contacts.columns if name not in COLUMNS and not is_saved_index(name)]
    shared = [name for name in own if same_header(name, theirs)]
    accounts = list(filter(looks_like_account, own))
    first = contacts.columns[:1] * (contacts.columns[1:2] == COLUMNS[:1])  # as plan wrote it
    first = [name for name in first if name in own and "run" in contacts.columns]
    named_ones = same_header(named, own)
    for found in (own, named_ones, first, candidates("id", shared), shared, accounts):
        if len(found) == 1:
            return contacts[found[0]]
    raise InputError(
        "Cannot tell which column of the contact list is the customer "
        f"id{f' among {listing(own)}' * bool(own)}. Pass the list as plan wrote it."
    )


def match_outcomes(
    contacts: pl.DataFrame,
    cells: RawTable,
    settings: Label,
    amount: str | None = None,
    numbers: tuple[str, ...] = (),
    until: datetime.date | None = None,
) -> MatchedOutcomes:
    """The outcome is churn, unless ``amount`` names another. ``numbers`` are typed like that.

    A date of leaving counts up to the day ``until``.
    """
    typed = [name for each in (amount, *numbers) for name in same_header(each, cells.header)]
    table = cells.table(text=[name for name in cells.header if name not in typed])
    diagnostics.emit(*table.warnings)
    frame = table.frame
    ids = _listed_ids(contacts, frame.columns, settings.id)
    id = id_column(settings.id, frame.columns, as_text(pl.Series([ids.name]))[0])
    label = amount or settings.label or find("label", frame.columns)
    ends = list(filter(records_leaving, frame.columns))
    if label is None and len(ends) == 1:
        frame = frame.with_columns(has_passed(frame[ends[0]], until).alias(label := "churned"))
        diagnostics.uncoded(
            f"The outcomes have no label that says who churned, so customers whose {ends[0]!r} has "
            "passed count as churners."
        )
    if id is None or label is None:
        role = "id" if id is None else "label"
        raise InputError(
            f"The outcomes have no column with a usual header for the {role}. Name one of "
            f"{listing(frame.columns, 40)} with `{role}=`."
        )
    require_unique(as_text(ids), "the contact list")
    require_unique(as_text(frame[id]), "the outcomes")
    outcome, reading = frame[resolve(label, frame.columns)], f"Outcomes were matched on {id!r}."
    if not without_gaps(outcome, settings.churned).count():
        raise InputError(
            f"The column {outcome.name!r} of the outcomes is empty, so nothing says what became "
            "of the customers. Fill it in, or export the outcomes again."
        )
    if amount is None:
        if settings.churned is None and re.search(_GOOD, words(outcome.name)):
            raise InputError(
                f"{outcome.name!r} seems to be a good outcome, such as a purchase, and not churn. "
                "If it holds 0 and 1, set `churned=` to the value that marks customers without "
                "that outcome. If it is an amount of money, run learn on the list instead."
            )
        outcome = without_gaps(outcome, settings.churned)
        left = Labels().churners(outcome, settings.churned)
        reading += f" {marked(outcome, left)}"
        outcome = pl.Series(outcome.name, left).set(outcome.is_null(), None)
    places, loosely = matched(ids, frame[id])
    if not places.count():
        raise Unmatched(
            f"No listed id, such as {listing(ids[:3])}, has an outcome. In the outcomes, {id!r} "
            f"holds ids such as {listing(frame[id][:3])}. Name the column that holds the list's "
            "ids with `id=`."
        )
    if not (outcome := outcome.gather(places)).count():
        raise Unmatched(
            f"The column {outcome.name!r} of the outcomes is empty for every listed customer, so "
            "nothing says what became of them. Fill it in, or export the outcomes again."
        )
    if settings.id is None and not same_header(ids.name, [id]):
        diagnostics.uncoded(
            f"The list's {ids.name!r} was matched with {id!r} in the outcomes. If those are "
            "different kinds of id, customers get the wrong outcomes. In that case, name the right "
            "column with `id=`."
        )
    if loosely:
        diagnostics.uncoded(
            f"{counted(loosely, 'id')} matched only when case and leading zeros were ignored, as "
            "happens after a spreadsheet has saved a file. Check that such ids do name the same "
            "customers."
        )
    later = frame.select(pl.all().gather(places))
    return MatchedOutcomes(contacts, ids, outcome, later, len(frame) - places.count(), reading)
