"""Where a plan's list is, which of its rows to leave alone, and how it begins."""

from collections.abc import Sequence

import polars as pl

from eprofits._money import Money
from eprofits._text import counted
from eprofits.campaign._list_summary import ListSummary
from eprofits.report._tables import Column, TextTable, tabulate

_SHOWN = 10


def where(found: ListSummary, places: Sequence[str]) -> list[str]:
    """``places`` name the list, and then the control group if that is written apart."""
    said = [f"The list is in {places[0]}."] if places else []
    if not found.control:
        return said
    held = f"The control group of {counted(found.control, 'customer')} must not be contacted."
    if len(places) > 1:
        return [*said, f"{held} They are not on the list, but in {places[1]}."]
    return [
        *said,
        f"{held} Before you send the list, remove its last {counted(found.control, 'row')}, in "
        "which the column 'control' is true.",
    ]


def top_of_the_list(
    contacts: pl.DataFrame, found: ListSummary, places: Sequence[str], money: Money
) -> list[TextTable]:
    """Without the columns that were carried along, which may be personal."""
    top = contacts.head(min(_SHOWN, found.contacted))
    columns: list[Column] = [
        ("offer", "Offer", str),
        ("churn_probability", "Churn probability", "{:.0%}".format),
        ("clv", "Lifetime value", money),
        ("expected_gain", "Expected profit", money),
    ]
    columns += [("reason_1", "Main reason for the risk", str)] * bool(top["reason_1"].count())
    rows = zip(map(str, top.to_series()), top.to_dicts(), strict=True)
    order = (
        f"Of the {found.contacted:,} to contact, these {len(top)} are expected to earn the most."
    )
    note, prose = " ".join([order, *where(found, places)]), ["Offer", "Main reason for the risk"]
    table = tabulate("The top of the list", "Customer", rows, columns, note, prose)
    return [table] * bool(len(top))
