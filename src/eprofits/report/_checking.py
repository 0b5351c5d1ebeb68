"""How a table is read: in words, and as a settings file."""

import json
import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from eprofits.report._page import Brief
from eprofits.report._tables import COUNT, TextTable
from eprofits.report._words import money
from eprofits.settings._commands import CheckSettings
from eprofits.settings._economics import Assumptions
from eprofits.settings._option import options
from eprofits.tables._customers import Customers
from eprofits.tables._overview import Overview
from eprofits.tables._tenure import LEFT


def check_brief(customers: Customers, found: Overview, warnings: Sequence[str]) -> Brief:
    verdict = [f"{customers.headcount} ({found.churners / found.customers:.1%})."]
    verdict += [*customers.choices, f"The mean lifetime value is {money(found.mean_clv)}."]
    if (share := found.share_at_retention_cap) is not None:
        verdict[-1] += f" {share:.0%} of customers are at the retention cap."
    verdict += [f"Left out {name!r}: {reason}." for name, reason in found.excluded.items()]
    rows = []
    for values in customers.frame:
        roles = [role for role, name in customers.roles.items() if name == values.name]
        roles += ["feature"] * (values.name in found.features)
        kind = "text" if values.dtype == pl.String else "numbers"
        kind = "dates" if values.dtype.is_temporal() else kind
        counts = values.drop_nulls().n_unique(), values.null_count()
        rows.append([values.name, ", ".join(roles) or "left out", kind, *map(COUNT, counts)])
    table = TextTable("Columns", ["Column", "Use", "Holds", "Values", "Empty"], rows)
    return Brief("How the table is read", verdict, [table], [], warnings)


def _toml(value: Any) -> str:
    """JSON's strings, numbers and lists are TOML's too, but for one character."""
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")


def _comment(text: str) -> str:
    return "# " + re.sub(r"[\x00-\x1f\x7f]", " ", text)


def settings_file(customers: Customers, found: Overview, given: CheckSettings) -> str:
    roles, economics = dict(customers.roles), customers.economics
    churners = customers.frame[roles["label"]].filter(customers.y).unique().sort().cast(pl.String)
    settings: dict[str, Any] = {"label": roles.pop("label"), "churned": churners.to_list()} | roles
    if settings["label"] == LEFT:
        del settings["label"], settings["churned"]
    if "start" in roles:
        del settings["tenure"]
    elif "tenure" in roles:
        settings["tenure_unit"] = economics.tenure_unit
    settings |= {"revenue_unit": economics.revenue_unit} if "revenue" in roles else {}
    settings["date_order"] = customers.dates.date_order
    settings |= {key: getattr(given, key) for key in ("window", "decimal", "sheet")}
    settings |= {"encoding": given.encoding} if given.encoding != "utf-8" else {}
    lines = ["# Settings for eprofits. Pass this file with --config; a flag overrides it.", ""]
    lines += ["# How the table is read"]
    lines += [f"{key} = {_toml(value)}" for key, value in settings.items() if value is not None]
    if "start" in roles:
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
