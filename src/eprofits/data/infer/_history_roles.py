"""The shape of a history, and the columns that say who was a customer when and for how much."""

from dataclasses import dataclass, field

import polars as pl

from eprofits._text import counted, listing, words
from eprofits.data._headers import (
    AMOUNTS,
    looks_like_id,
    names_a_customer,
    resolve_column,
    role_candidates,
)
from eprofits.data._identifiers import LEAST_DISTINCT
from eprofits.data.billing._billing import Shape
from eprofits.data.billing._table import ROLES
from eprofits.data.infer._billing_shape import customer_columns, guess_shape, may_be_a_category
from eprofits.data.infer._layout import Layout
from eprofits.data.infer._roles import named_columns, require_distinct_columns, unnamed_roles
from eprofits.data.infer._term_headers import date_columns, may_hold_dates
from eprofits.diagnostics import InputError
from eprofits.economics._economics import Economics
from eprofits.settings._commands import HistorySettings

_IN_SETTINGS = ("id", "group", "snapshot", "start", "end", "label")
_MOST_DATES = 120  # of the charges or snapshots of a usual customer
_ORDER = ("id", "snapshot", "start", "end", "label", *AMOUNTS)
_NEEDS_DATES = (
    "A history needs start and end dates, or a row for each customer and month, with its date "
    "column named in `snapshot=`.",
    "For a table whose label covers a known number of months, give those as `window=` instead.",
)
_HEADERS_OF_START = {
    Shape.SUBSCRIPTIONS: ("start",),
    Shape.SNAPSHOTS: ("start",),
    Shape.PLAN_CHANGES: ("change_date", "start", "snapshot"),
    Shape.INVOICES: ("service_start", "start"),
    Shape.PAYMENTS: ("charge_date", "snapshot", "start"),
}


@dataclass(frozen=True)
class HistoryRoles:
    shape: Shape
    roles: dict[str, str]
    terms: dict[str, str] = field(default_factory=dict)  # which choosing the roles has settled


def named_roles(
    frame: pl.DataFrame, settings: HistorySettings, economics: Economics, layout: Layout
) -> dict[str, str]:
    """Those that the user names, and else those of the layout."""
    named = named_columns(_IN_SETTINGS, settings, economics)
    roles = {role: resolve_column(name, frame.columns) for role, name in named.items() if name}
    if "group" in roles:  # an account is one customer
        roles["id"] = roles.pop("group")
    for role in ROLES:
        name = layout.columns.get(role)
        is_replaced = role in roles or (role == "revenue" and "clv" in roles)
        if name is not None and name not in roles.values() and not is_replaced:
            roles[role] = name
    return roles


def find_shape(frame: pl.DataFrame, roles: dict[str, str], layout: Layout) -> HistoryRoles:
    """With the roles that showed it."""
    if layout.shape is not None:
        return HistoryRoles(Shape.SNAPSHOTS if "snapshot" in roles else layout.shape, roles)
    shape, shown_by = guess_shape(frame, roles)
    return HistoryRoles(shape, roles | shown_by)


def history_roles(
    frame: pl.DataFrame,
    settings: HistorySettings,
    economics: Economics,
    layout: Layout,
    needs_revenue: bool,
) -> HistoryRoles:
    """A ready lifetime value will do for the revenue."""
    shaped = find_shape(frame, named_roles(frame, settings, economics, layout), layout)
    shape = shaped.shape
    roles = shaped.roles
    terms: dict[str, str] = {}
    ambiguous: dict[str, list[str]] = {}

    def unused() -> list[str]:
        taken = (*roles.values(), *terms.values())
        return [name for name in frame.columns if name not in taken]

    def find(role: str, headers_of: str = "") -> bool:
        if role in roles or role in layout.columns:
            return role in roles
        names = date_columns(headers_of or role, frame[unused()])
        if role == "revenue" and headers_of:
            names = [name for name in names if frame[name].dtype.is_numeric()]
        if names:
            roles[role] = names[0]
        if len(names) > 1 and role != "label":  # the dates make a label optional
            ambiguous[role] = names
        return role in roles

    if shape is Shape.SNAPSHOTS:
        find("snapshot")
    for headers_of in _HEADERS_OF_START[shape]:
        find("start", headers_of)
    if shape is Shape.INVOICES:
        find("end", headers_of="service_end")
    if shape is not Shape.PLAN_CHANGES:
        was_named = "end" in roles
        find("end")
        if shape is Shape.SUBSCRIPTIONS and "end" in roles:
            _tell_request_from_end(frame, roles, terms, may_change=not was_named)
    if shape in (Shape.SUBSCRIPTIONS, Shape.SNAPSHOTS):
        find("label")
    if "clv" not in roles and not find("revenue"):
        if shape.is_charges:
            find("revenue", headers_of="charge")
        if economics.revenue_unit or role_candidates("period", frame.columns):
            find("revenue", headers_of="amount")
        if "revenue" not in roles and not find("clv"):
            find("revenue", headers_of="amount")
    if shape is Shape.SNAPSHOTS:
        find("tenure")
        find("label", headers_of="active")
    elif "tenure" in roles:
        raise InputError(
            "A history counts tenure from its dates, so leave out `tenure=`.",
            code="tenure-from-dates",
        )
    if "id" not in roles:
        roles |= _find_id(frame, roles, shape)
    require_distinct_columns(roles)

    missing = [role for role in shape.date_roles if role not in roles]
    introduction = _NEEDS_DATES if missing else ()
    needs_revenue = needs_revenue or shape.is_charges
    if needs_revenue and "revenue" not in roles and "clv" not in roles:
        missing.append("revenue")
    if missing or ambiguous:
        raise unnamed_roles(frame[unused()], missing, ambiguous, introduction=introduction)
    return HistoryRoles(shape, {role: roles[role] for role in _ORDER if role in roles}, terms)


def _tell_request_from_end(
    frame: pl.DataFrame, roles: dict[str, str], terms: dict[str, str], may_change: bool
) -> None:
    """Beside a date of cancelling, an end date is when the service stopped, or else a term's end.

    It is a term's if those who have not cancelled have one too.
    """
    cancellations = role_candidates("cancellation", frame.columns)
    others = [name for name in frame.columns if name not in cancellations]
    ends = [name for name in role_candidates("end", others) if may_hold_dates(frame[name])]
    if len(cancellations) != 1 or len(ends) != 1:
        return
    cancellation = cancellations[0]
    end = ends[0]
    of_the_others = frame[end].filter(frame[cancellation].is_null())
    is_term = of_the_others.count() > 0.5 * len(of_the_others)
    is_term = is_term and "ended" not in words(end).split()
    if may_change and not is_term:
        roles["end"] = end
    if roles["end"] == end and not is_term:
        terms["cancel_request"] = cancellation
    elif roles["end"] == cancellation and is_term:
        terms["period_end"] = end


def _find_id(frame: pl.DataFrame, roles: dict[str, str], shape: Shape) -> dict[str, str]:
    ids = [name for name in customer_columns(frame) if name not in roles.values()]
    if shape is Shape.SUBSCRIPTIONS:
        ids = [name for name in ids if not _groups_customers(frame[name])]
    elif not ids:
        raise InputError(
            f"{shape.replace('-', ' ').capitalize()} need the customer's id, to follow each "
            "customer from one date to the next.",
            code="no-id-column",
            hint=f"Name one of {listing(frame.columns, 40)} with `id=`.",
        )
    if not ids:
        return {}
    _refuse_categories_as_ids(frame[ids[0]], shape)
    return {"id": ids[0]}


def _refuse_categories_as_ids(values: pl.Series, shape: Shape) -> None:
    """The whole business would count as a few customers who never leave."""
    most_rows_each = 1 / LEAST_DISTINCT if shape is Shape.SUBSCRIPTIONS else _MOST_DATES
    if may_be_a_category(values, most_rows_each):
        kinds = values.drop_nulls().unique().sort()
        raise InputError(
            f"{values.name!r} holds only {listing(kinds, 5)} in {counted(len(values), 'row')}, so "
            "it may say what kind of customer each is, and not who.",
            code="id-may-be-a-category",
            hint=(
                "Name the column that identifies the customer with `id=`, even if it is that one.",
                "If there is none, give that column another header.",
            ),
        )


def _groups_customers(values: pl.Series) -> bool:
    """Whether a column of codes, such as 'branch_no', has too few of them to name customers."""
    if looks_like_id(values.name) or names_a_customer(values.name):
        return False
    return values.n_unique() < LEAST_DISTINCT * len(values)
