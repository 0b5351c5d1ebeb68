"""The page of this month's list, which alone holds customers' rows.

Each column is its distinct values in order, and each row's place among them. So the page stays
small, and its script sorts and filters whole numbers and formats nothing.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from eprofits._money import Money
from eprofits._text import counted, joined, months_text
from eprofits.data.billing._periods import State
from eprofits.io._writers import escape_formulas
from eprofits.ledger._contact_list import COLUMNS
from eprofits.report._words import sentence
from eprofits.report.site._decisions import listed_but_to_stop, offer_standings
from eprofits.report.site._programme import Page, Programme, StoredPlan, month_in_words
from eprofits.risk._reasons import REASONS

_MOST_CHOICES = 200  # of a filter
_ROWS_PER_CHOICE = 3  # on average, below which a column names customers rather than groups
_STATES: dict[str, str] = {
    State.PAYING: "",  # which is not worth a line
    State.PAST_DUE: "Past due",
    State.NOTICE: "Under notice",
    State.PAUSED: "Paused",
    State.FREE: "Free",
}


@dataclass(frozen=True)
class _Column:
    name: str  # on the list
    heading: str = ""  # of its cell, unless it shares the cell before it
    kind: Literal["text", "group", "number", "line"] = "text"  # a group can be filtered by
    form: Callable[[Any], str] = str


def list_page(programme: Programme) -> Page:
    plan = programme.plan
    month = month_in_words(programme.month)
    if plan is None:
        lead = ["The history has too little to learn from."]
        return Page(headline="There is no list yet.", lead=lead, own={"table": None})
    lead = []
    if not plan.contacted:
        lead.append(plan.why_nobody)
    elif programme.contacts is None:
        lead.append(_why_no_rows(programme))
    elif plan.control:
        lead.append(
            f"A control group of {plan.control:,} is not on this list, so contact nobody else."
        )
    if programme.next_month:
        lead.append(f"The next list comes in {month_in_words(programme.next_month)}.")
    whom = counted(plan.contacted, "customer") if plan.contacted else "nobody"
    table = None
    if programme.contacts is not None:
        contacts = _with_numeric_mrr(programme.contacts)
        columns = _columns(contacts, plan, programme.money)
        table = {
            "file": f"contacts-{programme.month}.csv",
            "horizon": months_text(plan.horizon),
            "columns": [_encoded(contacts[column.name], column) for column in columns],
        }
    cautions = []
    to_stop = listed_but_to_stop(offer_standings(programme))
    if to_stop:
        cautions.append(f"This list still has {joined(to_stop)}, which the results say to stop.")
    headline = f"The list of {month} has {whom} to contact."
    return Page(headline=headline, lead=lead, cautions=cautions, own={"table": table})


def _why_no_rows(programme: Programme) -> str:
    if programme.list_place is None:
        return "The list is not in the project's folder, so it cannot be shown here."
    return f"The list in {programme.list_place} was changed or cannot be read, so it is not shown."


def _columns(contacts: pl.DataFrame, plan: StoredPlan, money: Money) -> list[_Column]:
    """Those that have any values."""
    id_column, *others = contacts.columns
    described = [
        _Column("churn_probability", "Risk", "number", "{:.0%}".format),
        _Column("mrr", "MRR", "number", money),
        _Column("clv", "Lifetime value", "number", money),
        _Column("expected_gain", "Expected profit", "number", money),
        _Column("next_renewal", "Renewal"),
        _Column("reason_1", "Why"),
        *(_Column(f"reason_{number}", kind="line") for number in range(2, REASONS + 1)),
    ]
    known = [*COLUMNS, *_account_columns(contacts)]
    carried = [name for name in others if name not in known]
    owners = [terms.capacity_per for terms in plan.offer_terms]
    groups = [name for name in carried if _is_group(contacts[name], owners)]
    state = [_Column("state", kind="line", form=_STATES.__getitem__)] if "state" in known else []
    columns = [
        _Column(id_column, "Customer"),
        *state,
        *(_Column(name, kind="line") for name in carried if name not in groups),
        *(_Column(name, sentence(name.replace("_", " ")), "group") for name in groups),
        _Column("offer", "Offer", "group"),
        *(column for column in described if column.name in known),
    ]
    return [column for column in columns if contacts[column.name].count()]


def _with_numeric_mrr(contacts: pl.DataFrame) -> pl.DataFrame:
    if "mrr" not in contacts.columns:
        return contacts
    amounts = contacts["mrr"].cast(pl.Float64, strict=False).fill_nan(None)
    if amounts.count() < contacts["mrr"].count():
        return contacts
    return contacts.with_columns(amounts)


def _account_columns(contacts: pl.DataFrame) -> list[str]:
    """A carried column may have taken the name of one, as a "state" that holds "Texas" would."""
    names = []
    if contacts.schema.get("mrr") == pl.Float64:
        names.append("mrr")
    if "state" in contacts.columns and set(contacts["state"].drop_nulls()) <= _STATES.keys():
        names.append("state")
    if "next_renewal" in contacts.columns:
        names.append("next_renewal")
    return names


def _is_group(cells: pl.Series, owners: Collection[str | None]) -> bool:
    choices = cells.drop_nulls().n_unique()
    repeats = choices <= min(_MOST_CHOICES, cells.count() / _ROWS_PER_CHOICE)
    return cells.name in owners or "owner" in cells.name.lower() or repeats


def _encoded(cells: pl.Series, column: _Column) -> dict[str, Any]:
    """``texts`` are shown and ``cells`` downloaded. A row without a value has the place -1."""
    values = cells.drop_nulls().unique().sort()
    places = cells.rank("dense").cast(pl.Int64).fill_null(0) - 1
    texts = [column.form(value) for value in values]
    downloaded = values.cast(pl.String)
    if column.kind != "number":
        downloaded = escape_formulas(downloaded)
    return {
        "name": escape_formulas(pl.Series([column.name])).item(),
        "heading": column.heading,
        "kind": column.kind,
        "texts": texts,
        "cells": None if downloaded.to_list() == texts else downloaded.to_list(),
        "places": places.to_list(),
    }
