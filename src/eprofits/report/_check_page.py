"""How a table is read: in words, and as a settings file."""

import json
import os
import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from eprofits._money import Money
from eprofits._text import counted, months_text
from eprofits.data._customers import LabelledCustomers
from eprofits.data._table_summary import TableSummary
from eprofits.data._tenure import LEFT
from eprofits.data.history._panel import Panel
from eprofits.data.history._schema import DURATION, EVENT, LABEL, MONTH
from eprofits.data.history._training_table import TrainingTableSummary
from eprofits.io._distinct_values import SHORT
from eprofits.io._source import is_path
from eprofits.io.database._sql_source import SqlSource
from eprofits.report._brief import Brief
from eprofits.report._tables import COUNT, TextTable
from eprofits.settings._commands import CheckSettings
from eprofits.settings._economics import Assumptions
from eprofits.settings._option import options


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


def _toml(value: Any) -> str:
    """JSON's strings, numbers and lists are TOML's too, but for one character."""
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")


def _comment(text: str) -> str:
    return "# " + re.sub(r"[\x00-\x1f\x7f]", " ", text)


def _read_as(customers: LabelledCustomers) -> dict[str, Any]:
    if isinstance(customers, Panel):
        recipe = customers.recipe
        known = {"horizon": recipe.horizon, "grace": recipe.grace}
        units = {"tenure_unit": recipe.tenure_unit, "revenue_unit": recipe.revenue_unit}
        return recipe.roles | known | units
    roles, economics = dict(customers.roles), customers.economics
    churners = customers.frame[roles["label"]].filter(customers.y).unique().sort().cast(pl.String)
    settings: dict[str, Any] = {"label": roles.pop("label"), "churned": churners.to_list()} | roles
    if settings["label"] == LEFT:
        del settings["label"], settings["churned"]
    if "start" in roles:
        del settings["tenure"]
    elif "tenure" in roles:
        settings["tenure_unit"] = economics.tenure_unit
    return settings | ({"revenue_unit": economics.revenue_unit} if "revenue" in roles else {})


def _named(source: Any, given: CheckSettings) -> str | None:
    """How a settings file names a source, if it can."""
    if not isinstance(source, SqlSource):
        return os.fspath(source) if is_path(source) else None
    if isinstance(given.customers, SqlSource) and given.customers.database == source.database:
        return source.table
    return "#".join(filter(None, [source.database.address, source.table]))


def settings_file(customers: LabelledCustomers, found: TableSummary, given: CheckSettings) -> str:
    roles, economics, settings = customers.named, customers.economics, _read_as(customers)
    settings.setdefault("churned", given.churned)
    events = given.events if isinstance(given.events, list | tuple) else [given.events]
    settings["events"] = [name for each in events if (name := _named(each, given))] or None
    if isinstance(main := given.customers, SqlSource):
        # A query may hold a password, as one that reaches another server does.
        risky = re.search(r"(?i)://|password|pwd|secret|token|credential|dblink", main.query or "")
        settings |= {"table": main.table, "query": None if risky else main.query}
    settings["date_order"] = customers.dates.date_order
    settings |= {key: getattr(given, key) for key in ("window", "decimal", "sheet")}
    settings |= {"encoding": given.encoding} if given.encoding != "utf-8" else {}
    lines = ["# Settings for eprofits. Pass this file with --config; a flag overrides it.", ""]
    lines += ["# How the table is read"]
    lines += [f"{key} = {_toml(value)}" for key, value in settings.items() if value is not None]
    if "start" in roles and "snapshot" not in roles:
        lines += [f"as_of = {_toml(customers.dates.as_of)}  # Change it with each export."]
    lines += ["", "# Columns to leave out, and columns to use although they look like leaks or ids"]
    lines += [f"{key} = {_toml(getattr(given, key))}" for key in ("drop", "keep")]
    lines += [_comment(f"{name!r} is left out: {why}.") for name, why in found.excluded.items()]
    lines += ["", "# Economics. Put in your own figures: every profit depends on them."]
    lines += [
        f"{each.name} = {_toml(value)}  # {described.help}"
        for each, described in options(Assumptions)
        if isinstance(value := getattr(economics, each.name), str | int | float)
    ]
    return "\n".join([*lines, ""])
