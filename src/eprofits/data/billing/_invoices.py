"""The paid periods of invoices or their lines: each amount is spread over its service period."""

import polars as pl

from eprofits import diagnostics
from eprofits._text import counted
from eprofits.data._calendar import NEVER
from eprofits.data.billing._charges import IS_PAID, chain_charges, usable_charges
from eprofits.data.billing._cycles import whole_cycle
from eprofits.data.billing._periods import Periods, Reading, following, previous
from eprofits.data.billing._statuses import Status, has_status
from eprofits.economics._time_units import DAYS_PER_MONTH

_DUNNING = 90  # days, since an invoice may have long terms
_ROUNDING = 0.035  # the share by which a part of a period, priced by the day, may miss the price
_SAMPLE = 100_000  # rows

_START = pl.col("start")
_END = pl.col("end")
_REVENUE = pl.col("revenue")


def from_invoices(rows: pl.DataFrame, reading: Reading) -> Periods:
    rows, as_of = usable_charges(rows, reading)
    rows = _with_service_periods(rows, reading)
    rows = rows.with_columns(service_end=pl.lit(None, pl.Int32))
    # A void invoice comes before the one that replaced it, and that one just before its prorations.
    rows = rows.sort("key", "start", ~has_status(Status.NEVER_PAID), ~IS_PAID, "end", "row")
    if _ends_are_inclusive(rows.head(_SAMPLE)):
        rows = rows.with_columns(end=_END + 1)
    as_billed = _add_up_lines(rows)
    rows = as_billed.with_columns(months=whole_cycle(_START, _END))
    rows = _spread_over_months(rows)
    rows = reading.leave_out(rows, _REVENUE < 0, "they are credits for no paid period")
    return chain_charges(rows, as_billed, reading, as_of, _DUNNING)


def _with_service_periods(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    has_no_period = (_START.is_null() | (_END == NEVER) | (_END <= _START)).fill_null(True)
    lacking = rows.select(has_no_period.sum()).item()
    if 2 * lacking > len(rows):
        diagnostics.ask(
            "invoices-without-periods",
            f"In {lacking:,} of {counted(len(rows), 'row')}, {reading.roles['start']!r} and "
            f"{reading.roles.get('end')!r} span no days. Those would be left out as one-off fees.",
            "To go by the invoices' dates instead, give 'shape=payments' in `billing=`.",
        )
    return reading.leave_out(rows, has_no_period, "they are one-off fees")


def _ends_are_inclusive(rows: pl.DataFrame) -> bool:
    """Whether an end is the last day of service, and not the first day without."""

    def evidence(first_day_without: pl.Expr) -> pl.Expr:
        is_anniversary = first_day_without.cast(pl.Date).dt.day() == _START.cast(pl.Date).dt.day()
        return 2 * (following(_START) == first_day_without).sum() + is_anniversary.sum()

    return bool(rows.select(evidence(_END + 1) > evidence(_END)).item())


def _add_up_lines(rows: pl.DataFrame) -> pl.DataFrame:
    """The paid lines for the same days are one charge, and so are the unpaid ones of one status."""
    is_same = (previous(_START) == _START) & (_END.shift() == _END)
    is_same = (is_same & (pl.col("status").shift() == pl.col("status"))).fill_null(False)
    if not rows.select(is_same.any()).item():
        return rows
    rows = rows.with_columns(charge=(~is_same).cum_sum())
    # Invoices that failed at the same amount are attempts at one charge.
    is_retry = is_same & ~IS_PAID & (_REVENUE.shift() == _REVENUE)
    total = pl.when(is_retry).then(0.0).otherwise(_REVENUE).sum().over("charge")
    return rows.with_columns(revenue=total).filter(pl.col("charge").is_first_distinct())


def _spread_over_months(rows: pl.DataFrame) -> pl.DataFrame:
    """Make each amount a monthly one. One whose "cycle" was stated is that already."""
    length = _END - _START
    is_proration = (previous(_END) == _END) & IS_PAID & IS_PAID.shift()
    rows = rows.with_columns(is_proration=is_proration.fill_null(False))
    # A proration is priced by the days of the period that it falls in, which ends with it.
    months_a_day = pl.when(~pl.col("is_proration")).then(
        pl.col("months").fill_null(length / DAYS_PER_MONTH) / length
    )
    whole_months = pl.when(~pl.col("is_proration")).then("months")
    months = pl.coalesce(whole_months, months_a_day.forward_fill() * length)
    monthly = pl.when(pl.col("cycle").is_null()).then(_REVENUE / months).otherwise(_REVENUE)
    rows = rows.with_columns(revenue=monthly)
    if rows["is_proration"].any():
        period = (~pl.col("is_proration")).cum_sum()
        rows = rows.with_columns(
            revenue=_REVENUE.cum_sum().over(period),
            end=pl.when(following(pl.col("is_proration"))).then(following(_START)).otherwise(_END),
            months=whole_months,
        )
        # The credit for the rest of a plan that was replaced or cancelled leaves nothing of it.
        is_credited = pl.col("is_proration") & (_REVENUE.abs() < _ROUNDING * _REVENUE.shift().abs())
        rows = rows.filter(~is_credited)
    return rows.with_columns(revenue=_price_of_neighbour())


def _price_of_neighbour() -> pl.Expr:
    """A part of a period takes the price of the whole one beside it, if only rounding differs."""
    whole = pl.when(pl.col("months").is_not_null()).then(_REVENUE)
    neighbours = [
        pl.when((price - _REVENUE).abs() <= _ROUNDING * price).then(price)
        for price in (following(whole), previous(whole))
    ]
    return pl.coalesce(whole, *neighbours, _REVENUE)
