"""Propose how a history is read: its shape, its roles, its terms, its units and its label."""

from dataclasses import replace

import polars as pl

from eprofits import diagnostics
from eprofits._text import fold, listing
from eprofits.data._amount_columns import unapplied_quantities
from eprofits.data._headers import role_candidates
from eprofits.data._labels import LEFT_WORDS, NO, Labels
from eprofits.data.billing._amounts import currency_code
from eprofits.data.billing._billing import MONEY, Billing, Shape
from eprofits.data.billing._table import read_exchange_rates
from eprofits.data.history._columns import HORIZON
from eprofits.data.history._schema import HistorySchema
from eprofits.data.history._shapes import schema_class
from eprofits.data.infer import _units
from eprofits.data.infer._billing_money import settle_money
from eprofits.data.infer._billing_terms import find_terms, known_statuses
from eprofits.data.infer._history_roles import history_roles
from eprofits.data.infer._layout import Layout, find_layout
from eprofits.data.infer._roles import copy_economics, set_amount_columns
from eprofits.diagnostics import InputError
from eprofits.economics._economics import Economics, unit_in_force
from eprofits.io._lazy_type_inference import require_numbers
from eprofits.io._tables import Table
from eprofits.settings._commands import HistorySettings


def propose_schema(
    table: Table, settings: HistorySettings, needs_revenue: bool
) -> tuple[HistorySchema, Economics]:
    """Return the schema, and the economics with the source's columns and units."""
    frame = table.frame
    economics = copy_economics(settings)
    layout = find_layout(frame, settings, table.joined)
    schema = propose_dates(frame, settings, economics, layout, needs_revenue)
    roles = schema.roles
    _units.take_units_row(economics, roles, table.units)
    set_amount_columns(economics, roles)
    if "tenure" in roles:
        schema = replace(schema, tenure_unit=unit_in_force(economics, "tenure_unit"))
    return propose_money(frame, schema, settings, economics, layout), economics


def propose_dates(
    frame: pl.DataFrame,
    settings: HistorySettings,
    economics: Economics,
    layout: Layout,
    needs_revenue: bool,
) -> HistorySchema:
    """All that says who was a customer when. Its terms of money are still only candidates."""
    horizon = settings.horizon or HORIZON
    if horizon != int(horizon) or horizon > 36:
        raise InputError(
            f"`horizon=` must be a whole number of months up to 36, not {horizon:g}.",
            code="out-of-range",
        )
    shaped = history_roles(frame, settings, economics, layout, needs_revenue)
    shape = shaped.shape
    layout = replace(layout, columns={**shaped.terms, **layout.columns})
    terms = find_terms(frame, shaped.roles, shape, layout, settings)
    roles, labels = _propose_label(frame, shaped.roles, terms, shape, settings)
    billing = Billing(
        system=layout.system,
        shape=shape,
        columns=terms,
        statuses=known_statuses(frame, terms, shape, layout),
        decimals=layout.decimals,
    )
    return schema_class(roles)(
        roles=roles, labels=labels, billing=billing, horizon=int(horizon), grace=settings.grace
    )


def propose_money(
    frame: pl.DataFrame,
    schema: HistorySchema,
    settings: HistorySettings,
    economics: Economics,
    layout: Layout,
) -> HistorySchema:
    billing = schema.billing
    unit = None
    uniform_columns = []
    if "revenue" in schema.roles:
        header = schema.roles["revenue"]
        require_numbers(frame[header], "revenue")
        billing, unit = settle_money(frame, schema.roles, billing, layout, economics)
        if "quantity" not in (*billing.columns, *layout.named):
            uniform_columns = unapplied_quantities(frame, header)
    else:
        billing = billing.without(set(MONEY) - {"currency"} if "clv" in schema.roles else MONEY)

    rates = read_exchange_rates(settings.exchange_rates or {})
    if "currency" in billing.columns:
        codes = set(map(currency_code, frame[billing.columns["currency"]].drop_nulls().unique()))
        if len(codes) == 1 and not rates:  # so that a later export with another is refused
            rates = {codes.pop(): 1.0}
    elif rates:
        raise InputError(
            "There are exchange rates, but no column says which currency each amount is in.",
            code="no-currency-column",
            hint="Name it in `billing=`, as 'currency=COL'.",
        )
    return replace(
        schema,
        billing=replace(billing, exchange_rates=rates),
        revenue_unit=unit,
        uniform_columns=uniform_columns,
    )


def _propose_label(
    frame: pl.DataFrame,
    roles: dict[str, str],
    terms: dict[str, str],
    shape: Shape,
    settings: HistorySettings,
) -> tuple[dict[str, str], Labels]:
    """The label's values where they must be guessed, and the roles without a label of no use."""
    if "label" not in roles or settings.churned is not None:
        return roles, Labels()
    without_label = {role: name for role, name in roles.items() if role != "label"}
    if shape is not Shape.SNAPSHOTS and roles["label"] == terms.get("status"):
        return without_label, Labels()  # a status says more than who has left
    if _has_usual_values(frame[roles["label"]]):
        return roles, Labels()
    labels = _guess_statuses(frame[roles["label"]]) if shape is Shape.SNAPSHOTS else Labels()
    if not labels.churned and settings.label is None:  # the dates say enough
        return without_label, labels
    return roles, labels


def _has_usual_values(label: pl.Series) -> bool:
    try:
        with diagnostics.capture(), diagnostics.gathering_questions():
            Labels().churners(label)
    except InputError:
        return False
    return True


def _guess_statuses(status: pl.Series) -> Labels:
    """In snapshots, any status is a current customer's unless it is a word for having left."""
    levels = set(map(fold, status.drop_nulls().unique()))
    gone_words = NO if role_candidates("active", [status.name]) else LEFT_WORDS | {"inactive"}
    gone = sorted(levels & gone_words)
    if not gone:
        return Labels()
    still_there = sorted(levels - gone_words)
    diagnostics.warn(
        "guessed-label-values",
        f"In {status.name!r}, {listing(gone)} is read as having left, and {listing(still_there)} "
        "as still there.",
        "Correct that with `churned=`.",
    )
    return Labels(gone, still_there)
