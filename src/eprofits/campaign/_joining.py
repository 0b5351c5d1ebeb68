"""A contact list, and what became of the customers on it."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from eprofits import diagnostics
from eprofits._text import counted, listing
from eprofits._validation import as_amounts
from eprofits.campaign._columns import COLUMNS, NUMBERS, ROUNDING
from eprofits.diagnostics import InputError
from eprofits.io._layout import is_saved_index
from eprofits.io._sinks import as_text
from eprofits.io._sources import Cells, is_path, kind_of, read_cells
from eprofits.settings._groups import File, Label
from eprofits.settings._option import values
from eprofits.tables._ids import id_column, matched, require_unique
from eprofits.tables._labels import Labels, marked, without_gaps
from eprofits.tables._roles import (
    candidates,
    find,
    looks_like_account,
    records_leaving,
    resolve,
    same_header,
)
from eprofits.tables._tenure import has_passed
from eprofits.value._units import words

_GOOD = r"\b(?:purchased?|bought|converted|conversion|spend|spent)\b"
_CHANCE = "assignment_probability"


class Unmatched(InputError):
    """The outcomes are those of other customers."""


@dataclass(frozen=True)
class Joined:
    rows: pl.DataFrame  # the list
    ids: pl.Series
    outcome: pl.Series  # by row of the list, and null where there is none
    later: pl.DataFrame  # the outcomes' columns, by row of the list
    unlisted: int  # outcomes of other customers
    reading: str


def is_list(cells: Cells) -> bool:
    return all(same_header(name, cells.header) for name in ("control", "expected_gain", "offer"))


def _own_name(header: str) -> str:
    return next(iter(same_header(header, COLUMNS)), header)


def read_list(source: Any, settings: File) -> pl.DataFrame:
    """A list is as plan wrote it, or was saved again in the way that the settings describe."""
    try:
        return _list(read_cells(source))
    except InputError:
        given = values(settings, File)
        given |= {} if is_path(source) and kind_of(source) == "workbook" else {"sheet": None}
        if given == values(File(), File):
            raise
    return _list(read_cells(source, **given))


def _list(cells: Cells) -> pl.DataFrame:
    """The id comes first, as in the file."""
    header = {_own_name(name): name.strip() for name in cells.header}
    if missing := [name for name in ("offer", "control", *NUMBERS) if name not in header]:
        raise InputError(
            f"The contact list has no column {listing(missing)}. Pass the list as plan wrote it, "
            "and then the outcomes."
        )
    if cells.frame.is_empty():
        raise InputError("The contact list holds nobody, so there is nothing to audit.")
    table = cells.table(
        text=[name for key, name in header.items() if key not in (*NUMBERS, _CHANCE, "horizon")]
    )
    diagnostics.uncoded(*(f"In the contact list: {note}" for note in table.notes))
    frame = table.frame.rename(_own_name)
    flags = frame["control"].cast(pl.String).str.to_lowercase()
    if not flags.is_in(["true", "false", "1", "0"]).fill_null(False).all():
        raise InputError("The contact list's 'control' column must be true or false in every row.")
    # A contact that explores may be expected to lose money.
    ranges: dict[str, tuple[float, ...]] = {
        n: () if n in ("expected_gain", "accept_rate") else (0,) for n in NUMBERS
    }
    ranges |= {_CHANCE: (1e-9, 1)} if _CHANCE in frame.columns else {}
    numbers = [pl.Series(n, as_amounts(f"The list's {n!r}", frame[n], *ranges[n])) for n in ranges]
    frame = frame.with_columns(
        *numbers, as_text(frame["offer"]), control=flags.is_in(["true", "1"])
    )
    if (frame["clv"] < frame["cost"] - frame["contact_cost"] - ROUNDING).any():
        raise InputError(
            "On the contact list, some offers cost more than the customer's lifetime value in "
            "'clv', so the list seems to have been edited. Pass the list as plan wrote it."
        )
    return frame


def reunited(lists: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    """Put each control group that has a file of its own back on its list."""

    def made(each: pl.DataFrame) -> tuple[Any, ...]:
        return tuple(str(each[name][0])[:16] for name in ("run", "date") if name in each.columns)

    whole = [each for each in lists if not each["control"].all()] or [*lists]
    for group in (each for each in lists if not any(each is one for one in whole)):
        places = [at for at, each in enumerate(whole) if made(each) == made(group)]
        if not (places := [at for at in places if not whole[at]["control"].any()]):
            raise InputError(
                "One file holds only a control group, but its 'run' and 'date' match no contact "
                "list that lacks a control group. Pass the list and the control group that the "
                "same plan wrote."
            )
        whole[places[0]] = pl.concat([whole[places[0]], group], how="diagonal_relaxed")
    for each in whole:
        if _CHANCE in each.columns and (each[_CHANCE] < 1).any() and not each["control"].any():
            diagnostics.uncoded(
                "The list was drawn with a control group, but those customers are not in this "
                "file. Without them, the campaign's effect cannot be measured. If plan wrote them "
                "to a file of their own, pass that file too. For an audit, name it in "
                "`control_in=`."
            )
    return whole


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


def joined(
    contacts: pl.DataFrame,
    cells: Cells,
    settings: Label,
    amount: str | None = None,
    numbers: tuple[str, ...] = (),
    until: datetime.date | None = None,
) -> Joined:
    """The outcome is churn, unless ``amount`` names another. ``numbers`` are typed like that.

    A date of leaving counts up to the day ``until``.
    """
    typed = [name for each in (amount, *numbers) for name in same_header(each, cells.header)]
    table = cells.table(text=[name for name in cells.header if name not in typed])
    diagnostics.uncoded(*table.notes)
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
        left, doubts = Labels().left(outcome, settings.churned)
        diagnostics.uncoded(*doubts)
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
    return Joined(contacts, ids, outcome, later, len(frame) - places.count(), reading)
