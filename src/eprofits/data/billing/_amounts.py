"""What a row's amount comes to in a month, in whole units of one currency, without tax."""

import math
import re
from collections.abc import Collection, Mapping

import polars as pl

from eprofits import diagnostics
from eprofits._text import counted, fold, listing
from eprofits._validation import as_amounts
from eprofits.data._headers import same_header
from eprofits.data._labels import YES
from eprofits.data.billing._billing import Billing
from eprofits.data.billing._cells import by_level
from eprofits.data.billing._cycles import whole_cycle
from eprofits.diagnostics import InputError
from eprofits.economics._time_units import TIMES, months_in, months_in_name, unreadable_periods
from eprofits.io._lazy_type_inference import require_numbers

# The currencies of ISO 4217 whose minor unit is not a hundredth, by their number of decimals.
_UNUSUAL_DECIMALS = {
    0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
    3: "BHD IQD JOD KWD LYD OMR TND",
}
_DECIMALS = {code: count for count, codes in _UNUSUAL_DECIMALS.items() for code in codes.split()}
_FIRST_ITEM = re.compile(r"(?<=[._\[/ ])0(?=[._\]/ ])")  # as in items.data.0.quantity


def read_numbers(cells: pl.Series, role: str, least: float = -math.inf) -> pl.Series:
    numbers = require_numbers(cells, role).cast(pl.Float64)
    as_amounts(f"Column {cells.name!r}", numbers.fill_null(0), least)
    return numbers


def read_revenue(
    source: pl.DataFrame,
    header: str,
    unit: str | None,
    billing: Billing,
    terms: Mapping[str, pl.Series],
) -> dict[str, pl.Series]:
    """Each row's monthly "revenue", and its "price", which is that before any discount.

    The "cycle" is the months for which a row is billed, where the export says so. A charge without
    one keeps its whole amount, for its dates to spread. A missing amount stays missing.
    """
    cells = {term: source[name] for term, name in billing.columns.items()}
    amount = _amount_of_all_items(source, header, billing.columns.get("quantity"))
    _require_some_money(amount, header)
    if "tax" in cells:
        amount = amount - read_numbers(cells["tax"], "tax").fill_null(0)
    if not billing.shape.is_charges:  # among charges, a negative amount is a credit or a refund
        amount = _at_least_zero(amount, header)

    months = _months_of_amounts(source, unit, amount, billing, terms)
    worth = _worth_of_one(cells.get("currency"), header, billing)
    per_month = worth / (1.0 if months is None else months.fill_null(1))
    price = amount * per_month
    revenue = _after_discounts(amount, cells) * per_month
    if "mrr" in cells:  # which has the add-ons and the coupons, but is wiped on leaving
        stated = read_numbers(cells["mrr"], "revenue") * worth
        revenue = stated.zip_with((stated > 0).fill_null(False), revenue)
    columns = {"revenue": revenue, "price": price}

    if "interval" in cells:
        cycle = _stated_cycles(cells["interval"], cells.get("interval_count"))
        columns["cycle"] = _with_unstated_counts(cycle, amount, billing, terms)
    elif months is not None and (billing.shape.is_charges or not months_in(unit)):
        columns["cycle"] = months
    if "refund" in cells:
        columns["is_refunded"] = _is_refunded(cells["refund"], source[header])
    return columns


def further_items(header: Collection[str], first: str | None) -> list[str]:
    """The columns such as items.1.price and items.2.price, beside ``first``, items.0.price."""
    columns: list[str] = []
    while first and _FIRST_ITEM.search(first):
        matches = same_header(_FIRST_ITEM.sub(str(len(columns) + 1), first, count=1), header)
        if not matches:
            break
        columns.append(matches[0])
    return columns


def _amount_of_all_items(source: pl.DataFrame, header: str, quantity: str | None) -> pl.Series:
    prices = [header, *further_items(source.columns, header)]
    quantities = [quantity, *further_items(source.columns, quantity)] if quantity else []
    amounts = [read_numbers(source[name], "revenue") for name in prices]
    for place, name in enumerate(quantities[: len(amounts)]):
        amounts[place] = amounts[place] * read_numbers(source[name], "quantity").fill_null(1)
    total = amounts[0]
    for amount in amounts[1:]:
        total = total + amount.fill_null(0)
    return total


def _require_some_money(amount: pl.Series, header: str) -> None:
    if not (amount > 0).any():
        raise InputError(
            f"{header!r} is positive in no row.",
            code="no-positive-value",
            hint="Name another with `revenue=`.",
        )


def _at_least_zero(amount: pl.Series, header: str) -> pl.Series:
    negative = int((amount < 0).sum())
    if negative:
        diagnostics.warn(
            "negative-values",
            f"{header!r} is negative in {counted(negative, 'row')}, where it counts as zero.",
        )
    return amount.clip(0)


def _after_discounts(amount: pl.Series, cells: Mapping[str, pl.Series]) -> pl.Series:
    net = amount
    for term, whole in (("discount_percent", 100), ("discount_share", 1)):
        if term in cells:
            share = read_numbers(cells[term], "discount").abs().fill_null(0) / whole
            if (share > 1).any():
                raise InputError(
                    f"{cells[term].name!r} is over {whole} in "
                    f"{counted(int((share > 1).sum()), 'row')}, so it is no share of the price.",
                    code="discount-over-price",
                    hint="If it is an amount, name it as 'discount_amount' in `billing=`.",
                )
            net = net * (1 - share)
    if "discount_amount" in cells:
        taken_off = read_numbers(cells["discount_amount"], "discount").abs().fill_null(0)
        net = net - taken_off.zip_with(taken_off <= net, net.clip(0))
    if "discount_duration" in cells:  # a coupon for one invoice leaves the recurring price alone
        is_once = by_level(
            cells["discount_duration"], lambda cell: fold(cell) == "once", pl.Boolean
        )
        net = amount.zip_with(is_once.fill_null(False), net)
    return net


def _is_refunded(refund: pl.Series, amount: pl.Series) -> pl.Series:
    """The column is a flag, or else the amount that was given back."""
    if refund.dtype.is_numeric() and (refund.abs() > 1).any():
        return ((refund.abs() >= amount) & (amount > 0)).fill_null(False)
    return by_level(refund, lambda cell: fold(cell) in YES, pl.Boolean).fill_null(False)


# The billing period


def _months_of_amounts(
    source: pl.DataFrame,
    unit: str | None,
    amount: pl.Series,
    billing: Billing,
    terms: Mapping[str, pl.Series],
) -> pl.Series | None:
    """Without a unit, a subscription's amount is for its current period."""
    if unit is None:
        if billing.shape.is_charges or not {"period_start", "period_end"} <= terms.keys():
            return None
        return _months_by_dates(terms, amount)

    *counts, name = unit.split(TIMES, 1)
    fixed = months_in(name)
    if fixed:
        months = pl.repeat(fixed, len(source), eager=True)
    else:
        months = by_level(source[name], months_in_name, pl.Float64)
        unread = source[name].filter(months.is_null() & (amount > 0))
        if len(unread) and not billing.shape.is_charges:
            raise unreadable_periods(name, unread.drop_nulls().unique().sort().to_list())
    for count_name in counts:
        count = read_numbers(source[count_name], "period")
        unread = count.filter((amount > 0) & ~count.is_between(1, 9999).fill_null(False))
        if len(unread):
            raise unreadable_periods(count_name, unread.drop_nulls().unique().sort().to_list())
        months = months * count.set(count < 1, None)
    if name == billing.columns.get("interval") and not counts:
        return _with_unstated_counts(months, amount, billing, terms)
    return months


def _with_unstated_counts(
    months: pl.Series, amount: pl.Series, billing: Billing, terms: Mapping[str, pl.Series]
) -> pl.Series:
    """Where a vendor's interval has no count, only the dates tell a quarter from a month.

    In the export of an unknown system, those dates may as well be a contract's.
    """
    has_dates = {"period_start", "period_end"} <= terms.keys()
    if billing.system is None or "interval_count" in billing.columns or not has_dates:
        return months
    price = pl.DataFrame({"amount": amount, "months": months}).to_struct()
    count = _months_of_current_periods(terms, price) / months
    is_whole = ((count - count.round()).abs() < 1e-6) & (count > 1)
    return (months * count.round()).zip_with(is_whole.fill_null(False), months)


def _stated_cycles(interval: pl.Series, count: pl.Series | None) -> pl.Series:
    months = by_level(interval, months_in_name, pl.Float64)
    return months if count is None else months * read_numbers(count, "period").fill_null(1).clip(1)


def _months_of_current_periods(terms: Mapping[str, pl.Series], price: pl.Series) -> pl.Series:
    """A period that is missing, cut short or a trial is as long as the others at the same price."""
    end = terms["period_end"]
    rows = pl.DataFrame({"start": terms["period_start"], "end": end, "price": price})
    is_trial = pl.lit(terms["trial_end"] >= end if "trial_end" in terms else False).fill_null(False)
    rows = rows.with_columns(
        months=pl.when(~is_trial).then(whole_cycle(pl.col("start"), pl.col("end")))
    )
    usual = pl.col("months").drop_nulls().mode().min().over("price")
    return rows.select(pl.coalesce("months", usual)).to_series()


def _months_by_dates(terms: Mapping[str, pl.Series], amount: pl.Series) -> pl.Series:
    months = _months_of_current_periods(terms, amount)
    if months.count():
        months = months.fill_null(months.drop_nulls().mode().min())
    if months.has_nulls():
        raise InputError(
            "The dates of the current billing periods show no period such as a month or a year.",
            code="unreadable-billing-period",
            hint="Name the period of the amounts, or its column, with `revenue_unit=`.",
        )
    return months


# The currency


def currency_code(cell: object) -> str:
    return fold(cell).upper()


def worth_of_minor_unit(code: str, billing: Billing) -> float:
    decimals = {**_DECIMALS, **billing.decimals}
    return 10.0 ** -decimals.get(code, 2)


def _worth_of_one(currency: pl.Series | None, header: str, billing: Billing) -> pl.Series | float:
    """What 1 in the column of amounts is worth, in whole units of the user's currency."""

    def major_units(code: str) -> float:
        return worth_of_minor_unit(code, billing) if billing.minor_units else 1.0

    if currency is None or currency.is_null().all():
        return major_units("")
    codes = sorted(set(map(currency_code, currency.drop_nulls().unique())))
    rates = billing.exchange_rates
    _require_rates(currency, codes, header, rates)
    worths = {code: major_units(code) * rates.get(code, 1.0) for code in codes}
    if len(codes) == 1:
        return worths[codes[0]]
    if currency.has_nulls():
        diagnostics.warn(
            "missing-currency",
            f"{currency.name!r} is empty in {counted(currency.null_count(), 'row')}, so the "
            "amounts there count as missing.",
        )
    return by_level(currency, lambda cell: worths[currency_code(cell)], pl.Float64)


def _require_rates(
    currency: pl.Series, codes: list[str], header: str, rates: Mapping[str, float]
) -> None:
    lacking = [code for code in codes if code not in rates]
    if not lacking or (len(codes) == 1 and not rates):
        return
    example = " and ".join(f"'{code}=RATE'" for code in lacking[:3])
    diagnostics.ask(
        "several-currencies",
        f"{currency.name!r} holds {listing(codes, 8)}, and there is no exchange rate for "
        f"{listing(lacking, 8)}. Amounts in different currencies cannot be compared or added up.",
        (
            f"Give `exchange_rates=` for each, as {example}. A rate is what 1 of that currency is "
            "worth in the currency of your costs, whose own rate is 1.",
            f"If {header!r} is already converted, give 'currency=' in `billing=`.",
        ),
    )
