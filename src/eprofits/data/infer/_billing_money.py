"""What a billing export's amounts are: their unit, their period, and what is already in them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import narwhals as nw
import numpy as np
import polars as pl
import polars.selectors as cs

from eprofits import diagnostics
from eprofits._text import counted, listing, words
from eprofits.data._amount_columns import names_a_currency, names_minor_units
from eprofits.data._headers import role_candidates
from eprofits.data.billing._amounts import further_items
from eprofits.data.billing._billing import Billing, Shape
from eprofits.data.billing._cells import by_level
from eprofits.data.infer import _units
from eprofits.data.infer._layout import Layout
from eprofits.data.infer._term_headers import term_candidates
from eprofits.diagnostics import InputError
from eprofits.economics._economics import Economics, unit_in_force
from eprofits.economics._time_units import TIMES, months_in_name, unit_in_header
from eprofits.io._dates import holds_unix_times

_GLANCE = 100_000  # rows
_OF_ONE_UNIT = r"\bunit\b|\bper (?:seat|user|licen[cs]e)\b|\bseat price\b"
_SEATS = r"(?:(?:number of|num) )?(?:seats?|users|licen[cs]es)(?: count)?"
_A_TOTAL = r"\b(?:mrr|arr|acv|arp[ua]|total|subtotal|net|paid|due|revenue|charges?|value|spend)\b"
_WITH_TAX = r"\b(?:total|gross|paid|due|incl\w*)\b"
_WITHOUT_TAX = r"\b(?:subtotal|net|excl\w*|pre ?tax)\b"
_COUPON_ID = r"(?:discount )?(?:coupon|discount)(?: (?:id|code))?"
_DISCOUNTS = ("discount_percent", "discount_share", "discount_amount")
_LEAST_IN_CENTS = 200  # the usual price, below which minor units would be too little to believe
_LEAST_SURE_IN_CENTS = 1000  # below which a price such as 499 is as likely in whole units
_USUAL_CENTS = [0.0, 50.0, 90.0, 95.0, 99.0]  # in which a price ends
_YEARS_PRICE = (9, 12.1)  # in months' prices, since a year often comes with some months free
_OF_A_LOADER = "_(?:fivetran|sdc|airbyte|dlt)_"  # a column of a warehouse's own
_RFC_3339 = r"\dT\d\d:.*Z$"


@dataclass(frozen=True)
class _Amounts:
    """The rows that have a price, or as many as show its pattern."""

    rows: pl.DataFrame
    header: str

    @property
    def values(self) -> pl.Series:
        return self.rows[self.header].cast(pl.Float64)

    def column(self, name: str, empty: float) -> pl.Series:
        return self.rows[name].cast(pl.Float64).fill_null(empty)

    def header_has(self, pattern: str) -> bool:
        return bool(re.search(pattern, words(self.header)))

    def includes(self, undone: pl.Series) -> bool | None:
        """Whether something is already in the amounts, given what they would be without it.

        A business has few prices, and taking out what is really there leaves just those.
        """
        before = self.values.round(1).n_unique()
        after = undone.round(1).n_unique()
        if after < 0.75 * before:
            return True
        return False if before < 0.75 * after else None


def settle_money(
    frame: pl.DataFrame,
    roles: Mapping[str, str],
    billing: Billing,
    layout: Layout,
    economics: Economics,
) -> tuple[Billing, str | None]:
    """Keep the terms that change the amounts, and return those with the unit of revenue.

    With no unit, each row's own dates or rhythm give its period.
    """
    header = roles["revenue"]
    amounts = _Amounts(frame.filter(pl.col(header) > 0).head(_GLANCE), header)
    terms = dict(billing.columns)
    is_vendors = layout.columns.get("revenue") == header

    def is_open(term: str) -> bool:
        return term not in layout.named and not (is_vendors and term in layout.columns)

    if is_open("currency") and names_a_currency(header):
        terms.pop("currency", None)
    if "quantity" not in layout.named:
        _settle_quantity(amounts, terms, billing.shape, is_sure=not is_open("quantity"))
    if is_open("tax") and "tax" in terms and not _includes_tax(amounts, terms["tax"]):
        del terms["tax"]
    if all(map(is_open, _DISCOUNTS)):
        _settle_discounts(amounts, terms, billing.shape, layout)
    # A cell such as '25%' is read as 0.25.
    if "discount_percent" in terms and _are_shares(amounts.column(terms["discount_percent"], 0)):
        terms["discount_share"] = terms.pop("discount_percent")
    is_net_or_answered = {"mrr", *_DISCOUNTS} & {*terms, *layout.named}
    if is_vendors and billing.shape is Shape.SUBSCRIPTIONS and not is_net_or_answered:
        _ask_of_coupons(amounts)
    unit = _find_unit(frame, amounts, terms, billing.shape, layout, economics)
    start = frame[roles.get("start", header)]
    minor_units = _has_minor_units(amounts, start, billing.shape, layout, is_vendors)
    if billing.shape is Shape.INVOICES:
        _require_one_period_a_row(frame, roles)
    return replace(billing, columns=terms, minor_units=minor_units), unit


def _ask_of_coupons(amounts: _Amounts) -> None:
    """A vendor's price is before any coupon, and the coupon's id does not say what it takes off."""
    for cells in amounts.rows:
        is_coupon = re.fullmatch(_COUPON_ID, words(cells.name)) and cells.dtype == pl.String
        if is_coupon and cells.count() and not amounts.header_has(_A_TOTAL):
            diagnostics.ask(
                "coupon-without-amount",
                f"{cells.name!r} names a coupon in {counted(cells.count(), 'row')}, but nothing "
                f"says how much it takes off {amounts.header!r}. The revenue would be too high.",
                (
                    "Add the table of coupons with `join=`, and name its column in `billing=`, as "
                    "'discount_percent=COL' or 'discount_amount=COL'.",
                    "To count full prices, give 'discount_amount=' there.",
                ),
            )


def _has_minor_units(
    amounts: _Amounts, start: pl.Series, shape: Shape, layout: Layout, is_vendors: bool
) -> bool:
    if layout.minor_units_named:
        return bool(layout.minor_units)
    values = amounts.values
    is_in_header = names_minor_units(amounts.header)
    stated = is_in_header or (layout.minor_units if is_vendors else None)
    if stated is False or values.is_empty():
        return bool(is_in_header)
    usual = float(np.median(values.to_numpy()))
    if is_in_header:
        if usual >= _LEAST_IN_CENTS:
            return True
        evidence = f"The header speaks of cents, but its usual value is only {usual:,.0f}"
    elif (values != values.round()).any() or _were_divided(amounts):
        return False
    elif stated:
        doubt = _doubt_of_cents(amounts, usual, start, shape)
        if doubt is None:
            return True
        evidence = f"{layout.system} writes cents there, but {doubt}"
    elif usual >= _LEAST_IN_CENTS and words(amounts.header).endswith("unit amount"):
        evidence = "Under that header some systems write cents, and others whole units"
    elif usual >= _LEAST_IN_CENTS and holds_unix_times(start) and start.name != amounts.header:
        evidence = "Systems that write Unix times, as this one does, mostly write cents"
    else:
        return False
    diagnostics.ask(
        "unknown-money-unit",
        f"{usual:,.0f} in {amounts.header!r} may mean {usual:,.0f} or {usual / 100:,.2f}. "
        f"{evidence}. Every amount depends on which.",
        "Give 'minor_units=true' in `billing=` for cents, or 'minor_units=false'.",
    )
    return bool(stated)


def _were_divided(amounts: _Amounts) -> bool:
    """Whether another column still has the same amounts in cents."""
    for name in amounts.rows.select(cs.numeric()).columns:
        ratios = (amounts.rows[name] / amounts.values).drop_nulls().round(6).unique().to_list()
        if ratios == [100] and re.search(r"\b(?:amount|price|cents)\b", words(name)):
            return True
    return False


def _doubt_of_cents(amounts: _Amounts, usual: float, start: pl.Series, shape: Shape) -> str | None:
    """Why someone may have turned a vendor's cents into whole units, if anything suggests it.

    No amount proves that they did not: 2900 is as good a price in dollars as in cents.
    """
    if usual < _LEAST_SURE_IN_CENTS:
        return f"its usual value is only {usual:,.0f}"
    is_loaded = any(re.match(_OF_A_LOADER, name.lower()) for name in amounts.rows.columns)
    has_vendors_times = holds_unix_times(start) or (
        start.dtype == pl.String and start.head(100).str.contains(_RFC_3339).any()
    )
    if not (is_loaded or has_vendors_times):
        return "this file's dates were rewritten, and its amounts may have been too"
    values = amounts.values
    # Charges have tax and prorations in them, and prices that were bargained over may be anything.
    has_list_prices = not shape.is_charges and 5 * values.n_unique() <= len(values)
    if has_list_prices and (values % 100).is_in(_USUAL_CENTS).sum() < len(values) / 2:
        return "few of its prices end as prices in cents do"
    return None


def _require_one_period_a_row(frame: pl.DataFrame, roles: Mapping[str, str]) -> None:
    """An invoice's lines, side by side, would all be spread over the days of the first."""
    differs = pl.lit(False)
    for first in (roles["start"], roles["end"]):
        for name in further_items(frame.columns, first):
            differs |= pl.col(name).cast(pl.String) != pl.col(first).cast(pl.String)
    invoices = frame.select(differs.sum()).item()
    if invoices:
        raise InputError(
            f"In {counted(invoices, 'invoice')}, the lines are for different days, as prorations "
            "and one-off fees are. With one row for all of them, they cannot be told apart.",
            code="lines-side-by-side",
            hint="Export a row for each line of an invoice, or export the subscriptions.",
        )


def _settle_quantity(amounts: _Amounts, terms: dict[str, str], shape: Shape, is_sure: bool) -> None:
    """Keep the quantity only where the amount is the price of one unit."""
    is_unit_price = amounts.header_has(_OF_ONE_UNIT)
    seats = [name for name in amounts.rows.columns if re.fullmatch(_SEATS, words(name))]
    if is_unit_price and seats and amounts.rows[seats[0]].dtype.is_numeric():
        terms.setdefault("quantity", seats[0])
    name = terms.get("quantity")
    if name is None or is_unit_price:
        return
    if amounts.header_has(_A_TOTAL) or shape is Shape.PAYMENTS:
        del terms["quantity"]
        return
    quantity = amounts.column(name, empty=1)
    is_total = amounts.includes(amounts.values / quantity)
    is_price = is_sure or amounts.header_has(r"\bprice\b")
    if is_price and not is_total:
        return
    del terms["quantity"]
    several = int((quantity > 1).sum())
    if several and not is_total and shape is not Shape.INVOICES:
        diagnostics.ask(
            "quantity-not-applied",
            f"{name!r} is over 1 in {counted(several, 'row')}, and {amounts.header!r} may be the "
            "price of one unit or of them all.",
            f"To multiply the two, give {f'quantity={name}'!r} in `billing=`. If the amounts are "
            "right as they stand, give 'quantity='.",
        )


def _includes_tax(amounts: _Amounts, name: str) -> bool:
    tax = amounts.column(name, empty=0)
    if amounts.header_has(_WITHOUT_TAX) or not (tax > 0).any():
        return amounts.header_has(_WITH_TAX) and not amounts.header_has(_WITHOUT_TAX)
    if amounts.header_has(_WITH_TAX):
        return True
    # Another column may be the sum of the two, or their difference.
    for other in amounts.rows:
        if other.dtype.is_numeric() and other.name not in (name, amounts.header):
            for sign, is_included in ((1, False), (-1, True)):
                if ((amounts.values + sign * tax - other).abs() < 0.011).all():
                    return is_included
    is_included_by_prices = amounts.includes(amounts.values - tax)
    is_on_top = _is_at_round_rates(tax, amounts.values)
    if is_included_by_prices is None and is_on_top != _is_at_round_rates(tax, amounts.values - tax):
        return not is_on_top
    if is_included_by_prices is None:
        diagnostics.ask(
            "tax-may-be-included",
            f"{amounts.header!r} may or may not include the tax in {name!r}, which is no revenue.",
            f"To deduct it, give {f'tax={name}'!r} in `billing=`. If it is not included, give "
            "'tax='.",
        )
    return bool(is_included_by_prices)


def _is_at_round_rates(tax: pl.Series, base: pl.Series) -> bool:
    """Whether the tax is, to the cent, a whole or half percentage of the base in most rows."""
    rate = (200 * tax / base).round() / 200
    is_round = ((rate * base - tax).abs() <= 0.0101).filter(tax > 0)
    return is_round.sum() > 0.9 * len(is_round)


def _settle_discounts(
    amounts: _Amounts, terms: dict[str, str], shape: Shape, layout: Layout
) -> None:
    """Keep a discount only where it is not yet deducted."""
    stated = {term: terms.pop(term) for term in _DISCOUNTS if term in terms}
    is_net = amounts.header_has(r"\b(?:net|paid|total|due|discounted|after)\b")
    if shape is Shape.PAYMENTS or is_net or any(term in layout.columns for term in _DISCOUNTS):
        return
    for values in amounts.rows:
        if words(values.name) == "discount" and values.dtype.is_numeric() and not stated:
            kind = _kind_of_discount(amounts, values.name)
            stated = {kind: values.name} if kind else {}
    for term, name in stated.items():
        discount = amounts.column(name, empty=0).abs()
        if term == "discount_percent" and _are_shares(discount):
            term = "discount_share"
        before = _before_discount(amounts.values, term, discount)
        # After a discount of 100%, no amount would be left.
        is_deducted = amounts.includes(before) if before.is_finite().all() else False
        discounted = int((discount > 0).sum())
        if is_deducted is False or (is_deducted is None and not amounts.header_has(_A_TOTAL)):
            terms[term] = name
        elif is_deducted is None and discounted:
            diagnostics.ask(
                "discount-may-be-deducted",
                f"{name!r} gives a discount in {counted(discounted, 'row')}, and "
                f"{amounts.header!r} may be the amount before it or after it.",
                f"To deduct it, give {f'{term}={name}'!r} in `billing=`. If it is already "
                f"deducted, give '{term}='.",
            )


def _before_discount(amounts: pl.Series, term: str, discount: pl.Series) -> pl.Series:
    if term == "discount_amount":
        return amounts + discount
    return amounts / (1 - discount / (100 if term == "discount_percent" else 1))


def _are_shares(discount: pl.Series) -> bool:
    return bool((discount <= 1).all() and discount.is_between(0, 1, "none").any())


def _kind_of_discount(amounts: _Amounts, name: str) -> str | None:
    """None for a column that only says whether there is one."""
    discount = amounts.column(name, empty=0).abs()
    if _are_shares(discount):
        return "discount_share"
    if (discount <= 1).all():
        return None
    if (discount > 100).any():
        return "discount_amount"
    if "%" in name or (discount > amounts.values).any():
        return "discount_percent"
    example = discount.filter(discount > 1)[0]
    diagnostics.ask(
        "unknown-discount-unit",
        f"{example:g} in {name!r} may mean {example:g}% off the price, or that amount off it.",
        f"Give {f'discount_percent={name}'!r} or {f'discount_amount={name}'!r} in `billing=`. If "
        "it is already deducted, give 'discount_amount='.",
    )
    return None


# The period


def _find_unit(
    frame: pl.DataFrame,
    amounts: _Amounts,
    terms: dict[str, str],
    shape: Shape,
    layout: Layout,
    economics: Economics,
) -> str | None:
    header = amounts.header
    given = economics.revenue_unit
    header_says = unit_in_header("revenue_unit", header)
    if "interval" in terms and given is None and not header_says:
        return TIMES.join(terms[term] for term in ("interval_count", "interval") if term in terms)
    if shape is Shape.INVOICES and given is None:
        return None
    unit = _units.find_revenue_unit(nw.from_native(frame), header, given)
    if "interval" not in (*terms, *layout.columns) and (header_says or given):
        terms |= _billing_cycle(amounts.rows)
    if unit is None and not header_says:
        unit = _period_in_plans(amounts, terms, shape)
    elif unit is None and header_says == "month" and "plan" in terms:
        unit = _plans_that_belie_header(amounts, terms["plan"])
    if unit is not None:
        return unit
    if not header_says:
        has_dates = "period_start" in terms and "period_end" in terms
        if shape is Shape.PAYMENTS or (has_dates and not role_candidates("revenue", [header])):
            return None
        _units.check_assumed_period(frame, economics)
        _ask_if_some_are_yearly(amounts)
    return unit_in_force(economics, "revenue_unit")


def _billing_cycle(rows: pl.DataFrame) -> dict[str, str]:
    """How often each is billed does not change a monthly amount, but gives the next renewal."""
    periods = role_candidates("period", rows.columns)
    if len(periods) == 1 and rows[periods[0]].dtype == pl.String:
        return {"interval": periods[0]}
    return {}


def _period_in_plans(amounts: _Amounts, terms: Mapping[str, str], shape: Shape) -> str | None:
    """The column of plans, if their names give the period of each amount, as 'pro annual' does."""
    names = [terms["plan"]] if "plan" in terms else []
    others = [name for name in amounts.rows.columns if name not in names]
    for name in [*names, *term_candidates("plan", others, shape)]:
        months = by_level(amounts.rows[name], months_in_name, pl.Float64)
        if not (months != 1).any():
            continue
        if shape is Shape.PAYMENTS:  # which are what was charged, and never a monthly rate
            return name
        priced = pl.DataFrame({"months": months, "amount": amounts.values})
        # The lower prices are those that seats and currencies such as the yen distort least.
        lower_price = pl.col("amount").quantile(0.25)
        usual = priced.drop_nulls().group_by("months").agg(lower_price).sort("months")
        growth = float(usual["amount"][-1] / usual["amount"][0])
        span = float(usual["months"][-1] / usual["months"][0])
        if span > 1 and growth >= max(0.5 * span, 2) and not months.has_nulls():
            return name
        if span > 1 and growth <= 1.25 and usual["months"][0] == 1:
            return "month"
        examples = amounts.rows[name].unique().sort()
        diagnostics.ask(
            "guessed-billing-period",
            f"{name!r} holds {listing(examples, 5)}, so {amounts.header!r} may be the charge for "
            "each plan's own period, or for the same period in every row. Every amount depends on "
            "which.",
            f"Set `revenue_unit=` to {name!r} for the first, or to a period such as 'month'.",
        )
        return "month"
    return None


def _plans_that_belie_header(amounts: _Amounts, name: str) -> str | None:
    """The column of plans, if 'pro annual' has a year's price of 'pro monthly' as its MRR."""

    def without_period(plan: object) -> str:
        return " ".join(word for word in words(str(plan)).split() if not months_in_name(word))

    plans = amounts.rows[name]
    priced = pl.DataFrame(
        {
            "product": by_level(plans, without_period, pl.String),
            "months": by_level(plans, months_in_name, pl.Float64),
            "price": amounts.values,
        }
    ).unique(maintain_order=True)
    # With several prices for a plan, those who pay yearly may just have more seats.
    if priced["months"].has_nulls() or priced.select("product", "months").is_duplicated().any():
        return None
    monthly = priced.filter(months=1)
    pairs = priced.filter(months=12).join(monthly, "product", suffix="_monthly")
    ratios = pairs["price"] / pairs["price_monthly"]
    if ratios.is_empty() or not ratios.is_between(*_YEARS_PRICE).all():
        return None
    diagnostics.warn(
        "revenue-not-monthly",
        f"{amounts.header!r} is {ratios[0]:.3g} times as high for a yearly plan in {name!r} as "
        "for the same plan by the month, so each amount is read as that of its plan's own period.",
        "If the amounts are all monthly, set `revenue_unit=` to 'month'.",
    )
    return name


def _ask_if_some_are_yearly(amounts: _Amounts) -> None:
    """Nothing names the period, but a price of twelve or ten times another hints at a year's."""
    if role_candidates("revenue", [amounts.header]) or amounts.rows.is_empty():
        return
    shares = amounts.values.alias("price").value_counts(normalize=True)
    common = shares.filter(pl.col("proportion") >= 0.05)["price"].sort().to_list()
    for price in common:
        for yearly in common:
            if 9.9 <= yearly / price <= 12.1 and len(common) <= 6:
                diagnostics.ask(
                    "doubtful-revenue-unit",
                    f"{amounts.header!r} names no period, and {yearly:g} there may be a year's "
                    f"price where {price:g} is a month's.",
                    "Set `revenue_unit=` to the column that holds each row's period, or to 'month' "
                    "if all are monthly.",
                )
                return
