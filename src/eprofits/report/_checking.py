"""How a table is read: in words, and as a settings file."""

import json
import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from eprofits._inputs import counted
from eprofits.report._page import Brief
from eprofits.report._tables import TextTable
from eprofits.report._words import money
from eprofits.tables._customers import Customers
from eprofits.tables._screening import Screening

_ECONOMICS = {
    "margin": "The share of revenue that is profit.",
    "offer_rate": "The offer's cost, as a share of lifetime value.",
    "contact_rate": "A contact's cost, as a share of the offer.",
    "min_contact_cost": "The least that a contact costs.",
    "accept_rate": "The share of contacted churners who stay. 1 is the best case.",
    "retention": "kaplan-meier, weibull, beta-geometric, or by:COLUMN.",
    "retention_cap": "The highest monthly retention.",
    "retention_rate": "trr for the retention at each customer's tenure, or arr for its mean.",
    "retention_step": "The months over which retention is measured.",
    "lifetime_months": "The months that lifetime value is summed over.",
    "discount_rate": "By the year.",
}


def check_brief(
    customers: Customers, screening: Screening, found: dict[str, Any], warnings: Sequence[str]
) -> Brief:
    verdict = [
        f"Read {counted(customers.size, 'customer')}, of whom {customers.churners:,} churned "
        f"({customers.churners / customers.size:.1%}).",
        *customers.choices,
        f"The mean lifetime value is {money(found['mean_clv'])}.",
    ]
    if (share := found["share_at_retention_cap"]) is not None:
        verdict[-1] += f" {share:.0%} of customers are at the retention cap."
    verdict += [f"Left out {name!r}: {reason}." for name, reason in screening.excluded.items()]
    rows = []
    for values in customers.frame:
        roles = [role for role, name in customers.roles.items() if name == values.name]
        roles += ["feature"] * (values.name in screening.features)
        kind = (
            "dates"
            if values.dtype == pl.Date
            else "text"
            if values.dtype == pl.String
            else "numbers"
        )
        counts = values.drop_nulls().n_unique(), values.null_count()
        rows.append(
            [values.name, ", ".join(roles) or "left out", kind, *map("{:,}".format, counts)]
        )
    table = TextTable("Columns", ["Column", "Use", "Holds", "Values", "Empty"], rows)
    return Brief("How the table is read", verdict, [table], [], warnings)


def _toml(value: Any) -> str:
    """JSON's strings, numbers and lists are TOML's too, but for one character."""
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")


def _comment(text: str) -> str:
    return "# " + re.sub(r"[\x00-\x1f\x7f]", " ", text)


def settings_file(customers: Customers, screening: Screening, given: dict[str, Any]) -> str:
    roles, economics = dict(customers.roles), customers.economics
    churners = customers.frame[roles["label"]].filter(customers.y).unique().sort().cast(pl.String)
    settings: dict[str, Any] = {"label": roles.pop("label"), "churned": churners.to_list()} | roles
    if "start" in roles:
        del settings["tenure"]
    elif "tenure" in roles:
        settings["tenure_unit"] = economics.tenure_unit
    settings |= {"revenue_unit": economics.revenue_unit} if "revenue" in roles else {}
    settings["date_order"] = customers.dates.date_order
    settings |= {key: given[key] for key in ("decimal", "sheet")}
    settings |= {"encoding": given["encoding"]} if given["encoding"] != "utf-8" else {}
    lines = ["# Settings for eprofits. Pass this file with --config; a flag overrides it.", ""]
    lines += ["# How the table is read"]
    lines += [f"{key} = {_toml(value)}" for key, value in settings.items() if value is not None]
    if "start" in roles:
        lines += [f"as_of = {_toml(customers.dates.as_of)}  # Change it with each export."]
    lines += ["", "# Columns to leave out, and columns to use although they look like leaks or ids"]
    lines += [f"{key} = {_toml(given[key])}" for key in ("drop", "keep")]
    lines += [_comment(f"{name!r} is left out: {why}.") for name, why in screening.excluded.items()]
    lines += ["", "# Economics. Put in your own figures: every profit depends on them."]
    lines += [
        f"{name} = {_toml(value)}  # {meaning}"
        for name, meaning in _ECONOMICS.items()
        if isinstance(value := getattr(economics, name), str | int | float)
    ]
    return "\n".join([*lines, ""])
