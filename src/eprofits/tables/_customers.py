"""A table with its roles settled and its unusable rows counted out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from eprofits._inputs import Bools, InputError, Rows, both_classes, counted, fold, listing
from eprofits.metrics._payoffs import BOUNDS
from eprofits.tables import _roles
from eprofits.tables._reading import Table
from eprofits.value._economics import Economics, negative_values
from eprofits.value._units import unit_in_header


@dataclass(frozen=True)
class Customers:
    frame: pl.DataFrame
    y: Bools
    source: Table  # with the unusable rows too
    source_rows: Rows  # each usable row's position in it
    roles: dict[str, str]
    named_churned: object  # the churner's label as the user named it, if they did
    economics: Economics  # unfitted, with its columns and units filled in
    choices: list[str]  # how each role was read, in words
    warnings: list[str]

    @property
    def labels(self) -> _roles.Labels:
        label = self.frame[self.roles["label"]]
        sides = (label.filter(rows).unique().sort() for rows in (self.y, ~self.y))
        return _roles.Labels(*([fold(each) for each in side] for side in sides))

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
    not_roles: Sequence[str] = (),
) -> Customers:
    """Settle the roles, never guessing one of ``not_roles``."""
    frame = table.frame
    if not isinstance(economics, Economics):
        raise InputError("`economics=` takes an Economics object, such as Economics(margin=0.4).")
    economics = clone(economics)
    economics._check_settings()
    given = {"label": label, "id": id} | {
        role: getattr(economics, role) for role in ("tenure", "revenue", "clv")
    }
    roles = _settle_roles(frame, given, not_roles)
    # These may share a column with another role: an account's id often groups its rows.
    splitting = {
        role: _roles.resolve(name, frame.columns)
        for role, name in (("group", group), ("time", time))
        if name is not None
    }
    roles |= splitting
    rates = rate_columns(economics.get_params(), frame.columns)
    economics.retention = with_column(economics.retention, frame.columns)
    money = {role: roles[role] for role in ("tenure", "revenue", "clv") if role in roles}
    for role, name in (money | rates).items():
        require_numbers(frame[name], role)

    # Tenure only draws the retention curve when lifetime values come ready.
    if "clv" in roles and given["tenure"] is None and "tenure" in roles:
        tenure = frame[roles["tenure"]]
        if tenure.has_nulls():
            del roles["tenure"], money["tenure"]
    churned = economics.pos_label if churned is None else churned
    usable, warnings = complete_rows(frame, [roles["label"], *money.values(), *splitting.values()])
    warnings += _worthless_churners(frame, roles, churned)
    frame = frame.filter(usable)
    y, values = labels(frame[roles["label"]], churned)

    # Scorers made from the result then take the table's own labels.
    named = values[0] if len(values) == 1 and isinstance(values[0], str) else None
    economics.set_params(**money, **rates, pos_label=None if named == "True" else named)
    choices = _describe(frame, roles, values, economics)
    warnings = [*table.notes, *warnings, *_oddities(frame, roles), *unused(economics)]
    return Customers(
        frame, y, table, np.flatnonzero(usable), roles, churned, economics, choices, warnings
    )


def _worthless_churners(frame: pl.DataFrame, roles: dict[str, str], churned: object) -> list[str]:
    """Billing systems often wipe the revenue of those who leave, which is what a campaign saves."""
    money = roles["revenue"] if "revenue" in roles else roles["clv"]
    frame = frame.filter(frame[roles["label"]].is_not_null())
    y, _ = labels(frame[roles["label"]], churned)
    wiped = (frame[money].fill_null(0) <= 0).to_numpy()
    churners, stayers = wiped[y].mean(), wiped[~y].mean()
    if churners < 2 * stayers + 0.05 or wiped[y].sum() < 5:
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


def _settle_roles(
    frame: pl.DataFrame, given: dict[str, str | None], not_roles: Sequence[str]
) -> dict[str, str]:
    roles = {
        role: _roles.resolve(name, frame.columns)
        for role, name in given.items()
        if name is not None
    }
    if len(set(roles.values())) < len(roles):
        named = ", ".join(f"`{role}=` {name!r}" for role, name in roles.items())
        raise InputError(f"One column cannot have two roles: {named}. Name a column for each.")
    free = [name for name in frame.columns if name not in (*roles.values(), *not_roles)]
    for role in ("label", "tenure", "revenue", "clv"):
        valued = role in ("revenue", "clv") and roles.keys() & {"revenue", "clv"}
        if role not in roles and not valued and (name := _roles.find(role, free)) is not None:
            roles[role] = name
    for role in ("label",) if "clv" in roles else ("label", "revenue", "tenure"):
        if role not in roles:
            raise _roles.not_found(role, frame)
    # No figure depends on the id, so several candidates need not stop the run.
    if "id" not in roles and (ids := _roles.candidates("id", free)):
        roles["id"] = max(ids, key=lambda name: frame[name].n_unique())
    return {
        role: roles[role] for role in ("label", "tenure", "revenue", "clv", "id") if role in roles
    }


def rate_columns(settings: dict[str, Any], columns: Sequence[str]) -> dict[str, str]:
    """The rates that name a column, with that column's own spelling."""
    found = {}
    for name in (each for each in BOUNDS if isinstance(settings.get(each), str)):
        try:
            found[name] = _roles.resolve(settings[name], columns)
        except InputError as error:
            raise InputError(
                f"`{name}=` takes a number such as 0.3, or a column. {error}"
            ) from error
    return found


def with_column(retention: Any, columns: Sequence[str]) -> Any:
    """Spell the column in ``"by:contract"`` as the table does."""
    kind, by, name = retention.partition(":") if isinstance(retention, str) else ("", "", "")
    return f"{kind}:{_roles.resolve(name, columns)}" if by else retention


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
        if not usable.any():
            raise InputError(f"No row is left once those with an empty {name!r} are. Fill it in.")
        if missing.any():
            warnings.append(
                f"Left out {counted(int(missing.sum()), 'row')} where {name!r} is missing (empty "
                "or NaN). Fill in those cells to include them."
            )
    return usable, warnings


def labels(label: pl.Series, churned: object) -> tuple[Bools, list[Any]]:
    values = _roles.churn_values(label, churned)
    y = label.is_in(values).to_numpy() if values else np.zeros(len(label), dtype=np.bool_)
    both_classes(y, f"The label {label.name!r}")
    return y, values


def _describe(
    frame: pl.DataFrame, roles: dict[str, str], churned: list[Any], economics: Economics
) -> list[str]:
    """Say how each role is read, filling in the units that the user left open."""
    others = [each for each in frame[roles["label"]].unique().sort() if each not in churned]
    detail = {"label": f", where {listing(churned)} is a churner and {listing(others)} is not"}
    for role, wording in (("tenure", "in"), ("revenue", "per")):
        if role in roles:
            setting = f"{role}_unit"
            unit = getattr(economics, setting) or unit_in_header(setting, roles[role])
            assumed = "" if unit else " (assumed, as the header names no unit)"
            detail[role] = f", {wording} {economics._unit(setting)}{assumed}"
            economics.set_params(**{setting: economics._unit(setting)})
    detail["clv"] = ", taken as a ready lifetime value with no margin applied"
    return [
        f"{'CLV' if role == 'clv' else role.capitalize()}: {name!r}{detail.get(role, '')}."
        for role, name in roles.items()
    ]


def _oddities(frame: pl.DataFrame, roles: dict[str, str]) -> list[str]:
    found = []
    money = roles["revenue"] if "revenue" in roles else roles["clv"]
    if negative := int((frame[money] < 0).sum()):
        found.append(negative_values(money, negative))
    if not (frame[money] > 0).any():
        raise InputError(
            f"{money!r} is positive for no customer, so no campaign can earn anything."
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
    return found
