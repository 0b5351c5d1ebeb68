"""How a table is read, in words."""

from collections.abc import Sequence

import polars as pl

from eprofits._money import Money
from eprofits._text import counted, months_text
from eprofits.data._customers import LabelledCustomers
from eprofits.data._table_summary import TableSummary
from eprofits.data.history._panel import Panel
from eprofits.data.history._schema import DURATION, EVENT, LABEL, MONTH
from eprofits.data.history._training_table import TrainingTableSummary
from eprofits.io._distinct_values import SHORT
from eprofits.report._brief import Brief
from eprofits.report._tables import COUNT, TextTable


def _distinct(values: pl.Series) -> int:
    short = len(values) <= SHORT and not values.dtype.is_temporal()
    found = len(set(values.to_list())) if short else values.n_unique()
    return found - values.has_nulls()


def check_brief(
    customers: LabelledCustomers, found: TableSummary, warnings: Sequence[str]
) -> Brief:
    verdict = [f"{customers.headcount} ({found.churners / found.customers:.1%})."]
    verdict += [
        *customers.choices,
        f"The mean lifetime value is {Money()(found.mean_clv)}, in the currency of your data.",
    ]
    if (share := found.share_at_retention_cap) is not None:
        verdict[-1] += (
            " Everyone is assumed to have at least a small chance of leaving each month (the "
            f"retention cap), which lowers the value of {share:.0%} of customers."
        )
    verdict += [
        f"The column {name!r} is not used: {reason}." for name, reason in found.excluded.items()
    ]
    rows, features = [], set(found.features)
    frame = customers.frame.drop([MONTH, DURATION, EVENT] * isinstance(customers, Panel))
    for values in frame:
        roles = [role for role, name in customers.roles.items() if name == values.name]
        roles += ["feature"] * (values.name in features)
        kind = "text" if values.dtype == pl.String else "numbers"
        kind = "dates" if values.dtype.is_temporal() else kind
        counts = _distinct(values), values.null_count()
        rows.append([values.name, ", ".join(roles) or "left out", kind, *map(COUNT, counts)])
    table = TextTable("Columns", ["Column", "Use", "Holds", "Values", "Empty"], rows)
    return Brief("How the table is read", verdict, [table], [], warnings)


def table_brief(found: TrainingTableSummary, choices: list[str], warnings: Sequence[str]) -> Brief:
    verdict = [
        (
            f"The table has {found.rows:,} rows. Each describes one of "
            f"{counted(found.customers, 'customer')} on one cut-off, which is a day from which "
            f"churn is forecast. There is one cut-off a month, from {found.cutoffs[0]} to "
            f"{found.cutoffs[-1]}, and a customer has a row for each one on which they were active."
        ),
        (
            f"Its {counted(len(found.features), 'feature')} use only what was known before the "
            f"row's cut-off. {LABEL!r} says whether the customer left within "
            f"{months_text(found.horizon)} of that day. They did in "
            f"{found.churned_rows / found.labelled_rows:.1%} of the {found.labelled_rows:,} rows "
            "whose outcome is known. The column is empty where that time is not over yet, as for "
            "today's customers at the last cut-off."
        ),
        (
            f"{DURATION!r} says for how many months after the cut-off the customer was observed, "
            f"and {EVENT!r} whether that time ended with their leaving. Both are for survival "
            "models. Never use them as features, because they give the outcome away."
        ),
        *choices,
        *(f"The column {name!r} is not used: {reason}." for name, reason in found.excluded.items()),
    ]
    return Brief("A table to learn from", verdict, [], [], warnings)
