"""Give each role its column, and say how it is read."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from sklearn.base import clone

from eprofits._text import listing, months_text
from eprofits.data import _headers
from eprofits.data._headers import AMOUNTS
from eprofits.data._tenure import LEFT, Dates
from eprofits.data.infer._roles import found_roles
from eprofits.diagnostics import InputError
from eprofits.economics._economics import Economics, with_context
from eprofits.economics._horizon import Horizon
from eprofits.economics._time_units import TIMES, unit_in_header
from eprofits.settings._economics import BOUNDS
from eprofits.settings._groups import Columns

_IN_SETTINGS = ("label", "id", "group", "time", "start", "end")


def own_economics(settings: Columns) -> Economics:
    """A checked copy, for the roles to be filled in."""
    given = settings.economics or Economics()
    if not isinstance(given, Economics):
        raise InputError("`economics=` takes an Economics object, such as Economics(margin=0.4).")
    economics: Economics = with_context(clone(given), horizon=Horizon.of_label(settings.window))
    economics._check_settings()
    return economics


def settle(
    frame: pl.DataFrame, settings: Columns, not_roles: Sequence[str]
) -> tuple[Economics, dict[str, str], Dates]:
    """Never guess one of ``not_roles``. The frame may have no rows, but only its types."""
    economics = own_economics(settings)
    named = {role: getattr(settings, role, None) for role in _IN_SETTINGS}
    named |= {role: getattr(economics, role) for role in AMOUNTS}
    given = {k: _headers.resolve(v, frame.columns) for k, v in named.items() if v is not None}
    if taken := [name for name in not_roles if name in given.values()]:
        raise InputError(
            f"{taken[0]!r} already has another role, so it cannot also be a score. Name another "
            "column with `score=`."
        )
    economics.set_params(**{role: given.get(role) for role in AMOUNTS})
    # These may share a column with another role: an account's id often groups its rows.
    splitting = {role: given.pop(role) for role in ("group", "time") if role in given}
    hints = settings.as_of is not None, economics.revenue_unit is not None, bool(settings.window)
    roles = found_roles(frame, given, not_roles, *hints) | splitting
    if roles["label"] == LEFT and settings.churned is not None:
        raise InputError("`churned=` needs a label, but none was found. Name it with `label=`.")
    if "start" in roles and economics.tenure_unit not in (None, "days"):
        raise InputError("Tenure from dates is in days, so leave out `tenure_unit=`.")
    economics.set_params(**rate_columns(economics.get_params(), frame.columns))
    economics.retention = with_column(economics.retention, frame.columns)
    dates = Dates(roles.get("start"), roles.get("end"), settings.as_of, settings.date_order)
    return economics, roles, dates


def take_units(economics: Economics, roles: dict[str, str], row: dict[str, str]) -> None:
    """Use the file's row of units, where neither a setting nor the header gives the unit."""
    for role in roles.keys() & {"tenure", "revenue"}:
        setting, name = f"{role}_unit", roles[role]
        if not (getattr(economics, setting) or unit_in_header(setting, name)):
            economics.set_params(**{setting: unit_in_header(setting, row.get(name, ""))})


def rate_columns(settings: dict[str, Any], columns: Sequence[str]) -> dict[str, str]:
    """The rates that name a column, with that column's own spelling."""
    found = {}
    for name in (each for each in BOUNDS if isinstance(settings.get(each), str)):
        try:
            found[name] = _headers.resolve(settings[name], columns)
        except InputError as error:
            raise InputError(
                f"`{name}=` takes a number such as 0.3, or a column. {error}"
            ) from error
    return found


def with_column(retention: Any, columns: Sequence[str]) -> Any:
    """Spell the column in ``"by:contract"`` as the table does."""
    kind, by, name = retention.partition(":") if isinstance(retention, str) else ("", "", "")
    return f"{kind}:{_headers.resolve(name, columns)}" if by else retention


def describe(
    label: pl.Series, roles: dict[str, str], churned: list[Any], economics: Economics, dates: Dates
) -> list[str]:
    """Say how each role is read, and fill in the economics' columns and units."""
    # Scorers made from the result then take the table's own labels.
    named = churned[0] if len(churned) == 1 and isinstance(churned[0], str) else None
    economics.set_params(pos_label=None if named == "True" else named)
    economics.set_params(**{role: roles.get(role) for role in AMOUNTS})
    others = [each for each in label.unique().sort() if each not in churned]
    detail = {
        "label": (
            f", where {listing(churned)} marks a customer who left and {listing(others)} one who "
            "stayed"
        )
    }
    for role, wording in (("tenure", "in"), ("revenue", "per")):
        if role in roles:
            setting = f"{role}_unit"
            unit = getattr(economics, setting) or unit_in_header(setting, roles[role])
            assumed = "" if unit else " (assumed, as the header names no unit)"
            detail[role] = f", {wording} {economics._unit(setting)}{assumed}"
            economics.set_params(**{setting: economics._unit(setting)})
    if economics._pricing.valuation.billing_columns:
        parts = str(economics.revenue_unit).split(TIMES)
        detail["revenue"] = f", for the billing period {' times '.join(map(repr, parts))}"
    if roles["label"] == LEFT:
        detail["label"] = (
            f", which counts a customer as having left if their {dates.end!r} is on or before "
            f"{dates.as_of}"
        )
    period = economics._pricing.valuation.window
    if period:
        detail["label"] += f", over a window of {months_text(period)}"
    if "start" in roles:
        until = (
            "the window's first day," if period else "the end date or, for current customers, to"
        )
        detail["tenure"] += f", counted from the start to {until} {dates.as_of}"
        detail["start"] = f", with {dates.date_order} dates" if dates.date_order else ""
    detail["clv"] = ", taken as each customer's lifetime value, with no margin applied"
    return [
        f"{'CLV' if role == 'clv' else role.capitalize()}: {name!r}{detail.get(role, '')}."
        for role, name in roles.items()
    ]
