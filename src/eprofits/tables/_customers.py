"""A table with its roles settled and its unusable rows counted out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from eprofits._inputs import Bools, InputError, Rows, both_classes, counted, listing
from eprofits.io._dates import holds_dates
from eprofits.io._sources import Table
from eprofits.tables import _roles
from eprofits.tables._screening import FEW_LEVELS
from eprofits.tables._settling import describe, rate_columns, settle
from eprofits.tables._tenure import Dates
from eprofits.value._economics import Economics, negative_values
from eprofits.value._units import unit_in_header


@dataclass(frozen=True)
class Reading:
    """How a table was read, wherever its rows are."""

    size: int
    churners: int
    roles: dict[str, str]
    labels: _roles.Labels
    named_churned: object  # the churner's label as the user named it, if they did
    economics: Economics  # unfitted, with its columns and units filled in
    dates: Dates
    choices: list[str]  # how each role was read, in words
    warnings: list[str]


@dataclass(frozen=True)
class Customers(Reading):
    frame: pl.DataFrame
    y: Bools
    source: Table  # with the unusable rows too
    source_rows: Rows  # each usable row's position in it

    @property
    def positions(self) -> Rows:
        """Each row's position in what the user passed."""
        return self.source.positions[self.source_rows]


def prepare(
    table: Table,
    economics: Economics,
    *,
    label: str | None,
    churned: object,
    id: str | None,
    group: str | None = None,
    time: str | None = None,
    dates: Dates = Dates(),  # noqa: B008
    not_roles: Sequence[str] = (),
) -> Customers:
    """Settle the roles, never guessing one of ``not_roles``."""
    named = {"label": label, "id": id, "group": group, "time": time}
    try:
        economics, roles, dates = settle(table.frame, economics, dates, not_roles, **named)
    except InputError as error:
        sheet = [note for note in table.notes if "`sheet=`" in note]
        raise InputError(" ".join([str(error), *sheet])) from error
    _take_units(economics, roles, table.units)
    churned = economics.pos_label if churned is None else churned
    frame, read = table.frame, list[str]()
    frame = frame.with_columns(_roles.without_gaps(frame[roles["label"]], churned))
    when = [roles[role] for role in ("start", "end") if role in roles]
    when += [roles["time"]] if time and holds_dates(frame[roles["time"]]) else []
    frame, dates = dates.parsed(frame, when)
    if "start" in roles:
        left = _roles.Labels().left(frame[roles["label"]], churned)
        frame, dates, read = dates.in_table(frame, left, roles["tenure"])
    money = {role: roles[role] for role in ("tenure", "revenue", "clv") if role in roles}
    rates = rate_columns(economics.get_params(), frame.columns)
    for role, name in (money | rates).items():
        require_numbers(frame[name], role)
    splitting = [roles[role] for role in ("group", "time") if role in roles]

    if tenure_is_optional(economics, roles) and frame[roles["tenure"]].has_nulls():
        del roles["tenure"], money["tenure"]
    usable, warnings = complete_rows(frame, [roles["label"], *money.values(), *splitting])
    warnings += _worthless_churners(frame, roles, churned)
    frame = frame.filter(usable)
    y, values = labels(frame[roles["label"]], churned)
    choices = describe(frame[roles["label"]], roles, values, economics, dates)
    warnings = [*table.notes, *read, *warnings, *_oddities(frame, roles), *unused(economics)]
    known = _roles.Labels.of(frame[roles["label"]], y)
    reading = len(y), int(y.sum()), roles, known, churned, economics, dates, choices, warnings
    return Customers(*reading, frame, y, table, np.flatnonzero(usable))


def tenure_is_optional(economics: Economics, roles: dict[str, str]) -> bool:
    """Tenure only draws the retention curve when lifetime values come ready."""
    return roles.keys() >= {"clv", "tenure"} and economics.tenure is None and "start" not in roles


def _take_units(economics: Economics, roles: dict[str, str], row: dict[str, str]) -> None:
    """A row of units speaks where neither the user nor the header does."""
    for role in roles.keys() & {"tenure", "revenue"}:
        setting, name = f"{role}_unit", roles[role]
        if not (getattr(economics, setting) or unit_in_header(setting, name)):
            economics.set_params(**{setting: unit_in_header(setting, row.get(name, ""))})


def _worthless_churners(frame: pl.DataFrame, roles: dict[str, str], churned: object) -> list[str]:
    """Billing systems often wipe the revenue of those who leave, which is what a campaign saves."""
    money = roles["revenue"] if "revenue" in roles else roles["clv"]
    frame = frame.filter(frame[roles["label"]].is_not_null())
    y, _ = labels(frame[roles["label"]], churned)
    wiped = (frame[money].fill_null(0) <= 0).to_numpy()
    return wiped_revenue(money, int(wiped[y].sum()), wiped[y].mean(), wiped[~y].mean())


def wiped_revenue(money: str, count: int, churners: float, stayers: float) -> list[str]:
    """Judge the churners' count, and each side's share, with no revenue."""
    if churners < 2 * stayers + 0.05 or count < 5:
        return []
    message = (
        f"{money!r} is zero or missing for {churners:.0%} of churners but {stayers:.0%} of "
        "stayers. If it was wiped when they left, profits are understated and the label leaks: "
        "use each churner's last value before leaving."
    )
    if churners > 0.9:
        raise InputError(message)
    return [message]


def unused(economics: Economics) -> list[str]:
    usual = Economics()
    settings, reason = ["retention_cap"], "`lifetime_months=` ends the sum"
    if economics.clv is not None:
        settings += ["margin", "revenue_unit", "retention_step", "retention_rate"]
        settings += ["lifetime_months", "discount_rate", *["retention"] * (not economics.tenure)]
        reason = f"{economics.clv!r} holds ready lifetime values"
    elif economics.lifetime_months is None:
        return []
    changed = [name for name in settings if getattr(economics, name) != getattr(usual, name)]
    return [f"`{name}=` has no effect, because {reason}." for name in changed]


def require_numbers(values: pl.Series, role: str) -> None:
    if not values.dtype.is_numeric() and values.null_count() < len(values):
        text = values.drop_nulls().cast(pl.String)
        words = text.filter(text.cast(pl.Float64, strict=False).is_null())
        shown = (words if len(words) else text).unique(maintain_order=True).head(3)
        raise InputError(
            f"The {role} column {values.name!r} must hold plain numbers, but has text such as "
            f"{listing(shown)}. Correct those cells, or name another column with `{role}=`."
        )


def complete_rows(frame: pl.DataFrame, needed: Sequence[str]) -> tuple[Bools, list[str]]:
    """Mark the rows that have every needed value, and count the others."""
    usable = np.ones(len(frame), dtype=np.bool_)
    warnings = []
    for name in needed:
        missing = usable & frame[name].is_null().to_numpy()
        usable &= ~missing
        warnings += left_out(name, int(missing.sum()), int(usable.sum()))
    return usable, warnings


def left_out(name: str, missing: int, left: int) -> list[str]:
    if not left:
        raise InputError(f"No row is left once those with an empty {name!r} are. Fill it in.")
    said = (
        f"Left out {counted(missing, 'row')} where {name!r} is missing (empty or NaN). Fill in "
        "those cells to include them."
    )
    return [said] * bool(missing)


def labels(label: pl.Series, churned: object) -> tuple[Bools, list[Any]]:
    values = _roles.churn_values(label, churned)
    y = label.is_in(values).to_numpy() if values else np.zeros(len(label), dtype=np.bool_)
    both_classes(y, f"The label {label.name!r}")
    return y, values


def money_signs(money: str, negative: int, zero: int, positive: int) -> list[str]:
    if not positive:
        raise InputError(
            f"{money!r} is positive for no customer, so no campaign can earn anything."
        )
    worthless = f"{money!r} is zero for {counted(zero, 'customer')}, who are worth nothing here."
    return [negative_values(money, negative)] * bool(negative) + [worthless] * bool(zero)


def _oddities(frame: pl.DataFrame, roles: dict[str, str]) -> list[str]:
    money = frame[roles["revenue"] if "revenue" in roles else roles["clv"]]
    found = money_signs(
        money.name, *(int(each.sum()) for each in (money < 0, money == 0, money > 0))
    )
    if repeats := len(frame) - frame.n_unique():
        found.append(
            f"Kept {counted(repeats, 'duplicate row')}. Copies of one customer make results look "
            "better and surer than they are."
        )
    elif "id" in roles and "group" not in roles:
        ids = frame[roles["id"]].drop_nulls()
        if repeats := len(ids) - ids.n_unique():
            found.append(
                f"{ids.name!r} repeats an earlier id in {counted(repeats, 'row')}. Each row counts "
                "as a customer of its own. If an account has several rows, name it with `group=`."
            )
    for values in frame if "group" not in roles else ():
        if values.name not in roles.values() and _roles.looks_like_account(values.name):
            filled = values.drop_nulls()
            if FEW_LEVELS < (count := filled.n_unique()) < 0.9 * len(filled):
                found.append(shared_accounts(f"{len(frame):,}", count, values.name))
    return found


def shared_accounts(rows: str, accounts: int, name: str) -> str:
    return (
        f"The {rows} rows belong to only {accounts:,} values of {name!r}. Name it with `group=`, "
        "or the rows of one are split and count as independent."
    )
