"""How a table is read, in words: the results of ``check`` and ``prepare``."""

from collections.abc import Mapping, Sequence

import polars as pl

from eprofits._money import Money
from eprofits._text import counted, months_text
from eprofits.data._calendar import date_of
from eprofits.data._customers import LabelledCustomers, TableSummary
from eprofits.data.history._columns import DURATION, EVENT, LABEL
from eprofits.data.history._prepared_table import PreparedTableSummary
from eprofits.io._distinct_values import SHORT
from eprofits.report._brief import Brief
from eprofits.report._overview_page import describe_left_out, other_customers, two_numbers
from eprofits.report._tables import COUNT, TextTable
from eprofits.revenue._business import Business
from eprofits.revenue._overview import left_out_rows


def unused_columns(excluded: Mapping[str, str]) -> list[str]:
    return [f"The column {name!r} is not used: {reason}." for name, reason in excluded.items()]


def describe_business(business: Business, is_read_otherwise: bool) -> list[str]:
    """``is_read_otherwise`` if a model would learn from the table's label, and not its dates."""
    as_of = None if business.past is None else str(date_of(business.past.as_of))
    headcount = business.headcount
    sentences = [
        two_numbers(headcount, as_of, Money(business.currency)),
        *other_customers(headcount),
    ]
    if is_read_otherwise:
        sentences.append(
            "Those figures come from the table's dates. A model would learn from its label, as "
            "follows."
        )
    return [*sentences, *describe_left_out(left_out_rows(business))]


def describe_training(customers: LabelledCustomers, summary: TableSummary) -> list[str]:
    assert summary.mean_clv is not None
    worth = f"The mean lifetime value is {Money()(summary.mean_clv)}, in the currency of your data."
    if summary.share_at_retention_cap is not None:
        worth += (
            " Everyone is assumed to have at least a small chance of leaving each month (the "
            f"retention cap), which lowers the value of {summary.share_at_retention_cap:.0%} of "
            "customers."
        )
    return [
        f"{customers.headcount} ({summary.churners / summary.customers:.1%}).",
        *customers.choices,
        worth,
        *unused_columns(summary.excluded),
    ]


def check_brief(
    sentences: Sequence[str], tables: Sequence[TextTable], warnings: Sequence[str], questions: int
) -> Brief:
    verdict = list(dict.fromkeys(sentences))  # both readings tell of the rows that are left out
    if questions:
        verdict.insert(
            0,
            "The other commands would refuse this table, because it leaves "
            f"{counted(questions, 'question')} open. The warnings say how to answer. Until then, "
            "what follows rests on a guess.",
        )
    return Brief(
        subject="How the table is read",
        verdict=verdict,
        tables=tables,
        assumptions=[],
        warnings=warnings,
    )


def columns_table(customers: LabelledCustomers, features: set[str]) -> TextTable:
    rows = []
    for values in customers.frame:
        if values.name in customers.working_columns:
            continue
        uses = [role for role, name in customers.roles.items() if name == values.name]
        if values.name in features:
            uses.append("feature")
        rows.append(
            [
                values.name,
                ", ".join(uses) or "left out",
                _kind(values),
                COUNT(_count_distinct(values)),
                COUNT(values.null_count()),
            ]
        )
    return TextTable(
        title="Columns", header=["Column", "Use", "Holds", "Values", "Empty"], rows=rows
    )


def _kind(values: pl.Series) -> str:
    if values.dtype.is_temporal():
        return "dates"
    return "text" if values.dtype == pl.String else "numbers"


def _count_distinct(values: pl.Series) -> int:
    # For the short columns of a wide table, a set is quicker than a call to Polars.
    is_short = len(values) <= SHORT and not values.dtype.is_temporal()
    with_empty = len(set(values.to_list())) if is_short else values.n_unique()
    return with_empty - values.has_nulls()


def prepared_brief(
    summary: PreparedTableSummary, choices: list[str], warnings: Sequence[str]
) -> Brief:
    rows = (
        f"The table has {summary.rows:,} rows. Each describes one of "
        f"{counted(summary.customers, 'customer')} on one cut-off, which is a day from which "
        f"churn is forecast. There is one cut-off a month, from {summary.cutoffs[0]} to "
        f"{summary.cutoffs[-1]}, and a customer has a row for each one on which they were active."
    )
    label = (
        f"Its {counted(len(summary.features), 'feature')} use only what was known before the "
        f"row's cut-off. {LABEL!r} says whether the customer left within "
        f"{months_text(summary.horizon)} of that day. They did in "
        f"{summary.churned_rows / summary.labelled_rows:.1%} of the {summary.labelled_rows:,} rows "
        "whose outcome is known. The column is empty where that time is not over yet, as for "
        "today's customers at the last cut-off."
    )
    survival = (
        f"{DURATION!r} says for how many months after the cut-off the customer was observed, "
        f"and {EVENT!r} whether that time ended with their leaving. Both are for survival "
        "models. Never use them as features, because they give the outcome away."
    )
    verdict = [rows, label, survival, *choices, *unused_columns(summary.excluded)]
    return Brief(
        subject="A table to learn from",
        verdict=verdict,
        tables=[],
        assumptions=[],
        warnings=warnings,
    )
