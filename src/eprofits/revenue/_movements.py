"""How customers and their MRR moved from one month's last day to the next.

The work is done on the months in which something changed for a customer, which are far fewer than
a row for each customer and month would be.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import polars as pl

from eprofits._records import Record
from eprofits.data._calendar import first_day, month_name, month_of, months
from eprofits.data.billing._periods import previous
from eprofits.revenue._business import CAUSE_OF_END, IS_ACTIVE, Business, Cause, Past

_MONTH = pl.col("month")
_CHANGE = pl.col("change")
_UNTIL = pl.col("until")
_MOVEMENTS = ("new", "reactivation", "expansion", "contraction", "churn")
_LARGEST_SUM = 1e18  # that a whole number of 64 bits holds, with room to spare


class Churn(Record):
    """Customers who left, and the MRR that went with them."""

    customers: int
    mrr: float | None


class Month(Record):
    month: str
    start: float | None
    new: float | None
    reactivation: float | None
    expansion: float | None
    contraction: float | None
    churn: float | None
    end: float | None
    customers: int
    paused: int
    lost_customers: int
    customer_churn: float | None
    churn_by_cause: dict[str, Churn]
    departures: str  # "known", "provisional" or "missing"
    partial: bool


class Cohort(Record):
    """Those who first paid in one month, at the end of that month and of each later one."""

    month: str
    size: int
    customers: list[int]
    mrr: list[float | None]


@dataclass(frozen=True)
class Changes:
    """A row for each "customer" and "month" at whose end they differ from the month before.

    The row has the "change" in their MRR, in whether they are "active" and in whether they are
    "subscribed", which a paused customer is too. It names the "movement", and the "cause" if they
    were lost. A change is a whole number of ``unit``, so that what is added and taken away again
    comes to exactly nothing.
    """

    rows: pl.DataFrame
    unit: float
    months: range

    @classmethod
    def from_past(cls, past: Past) -> Self:
        last_month = month_of(past.as_of)
        total = max(float(past.periods["revenue"].sum()), 1)
        units_in_one = 10.0 ** min(math.floor(math.log10(_LARGEST_SUM / total)), 12)
        periods = past.periods.lazy().with_columns(
            first=months(pl.col("start")),
            after=pl.when(past.as_of >= _UNTIL).then(months(_UNTIL.clip(None, past.as_of))),
        )
        periods = periods.with_columns(pl.col("after").fill_null(last_month + 1))
        moved = _name_movements(_net_changes(periods, units_in_one)).filter(last_month >= _MONTH)
        rows = _with_causes(moved.collect(), periods)

        paying = rows.filter(_CHANGE > 0)
        first_month = (rows if paying.is_empty() else paying)["month"].to_numpy()
        return cls(
            rows=rows,
            unit=1 / units_in_one,
            months=range(first_month.min(initial=last_month), last_month + 1),
        )


def _net_changes(periods: pl.LazyFrame, units_in_one: float) -> pl.LazyFrame:
    """A period adds to the "first" month whose end it covers, and takes away "after" the last."""
    amounts = {
        "change": (pl.col("revenue") * units_in_one).round().cast(pl.Int64),
        "active": IS_ACTIVE.cast(pl.Int32),
        "subscribed": pl.lit(1, pl.Int32),
    }
    covering = periods.filter(pl.col("first") < pl.col("after"))
    starts = covering.select("customer", month="first", **amounts)
    ends = covering.select("customer", month="after", **amounts)
    steps = pl.concat([starts, ends.with_columns(-pl.col(*amounts))])
    net = steps.group_by("customer", "month").agg(pl.col(*amounts).sum())
    return net.filter(pl.any_horizontal(pl.col(*amounts) != 0)).sort("customer", "month")


def _name_movements(net: pl.LazyFrame) -> pl.LazyFrame:
    # Each customer's changes add up to nothing, so one running sum serves all.
    levels = net.with_columns(
        mrr=_CHANGE.cum_sum(),
        active_periods=pl.col("active").cum_sum(),
        periods=pl.col("subscribed").cum_sum(),
    )
    mrr = pl.col("mrr")
    last_to_pay = pl.when(mrr > 0).then("customer").forward_fill().shift()
    movement = (
        pl.when(pl.col("periods") == 0)
        .then(pl.lit("churn"))
        .when(_CHANGE <= 0)
        .then(pl.lit("contraction"))
        .when(mrr > _CHANGE)
        .then(pl.lit("expansion"))
        .when(last_to_pay == pl.col("customer"))
        .then(pl.lit("reactivation"))
        .otherwise(pl.lit("new"))
    )

    def change_in_having(periods: str) -> pl.Expr:
        has_any = (pl.col(periods) > 0).cast(pl.Int8)
        return has_any - previous(has_any, "customer").fill_null(0)

    return levels.select(
        "customer",
        "month",
        "change",
        active=change_in_having("active_periods"),
        subscribed=change_in_having("periods"),
        movement=movement.cast(pl.Enum(_MOVEMENTS)),
    )


def _with_causes(rows: pl.DataFrame, periods: pl.LazyFrame) -> pl.DataFrame:
    """The cause is that of the last period to end in the month, and of several the dearest's."""
    keys = ["customer", "month"]
    lost = rows.lazy().filter(pl.col("movement") == "churn")
    ended = periods.rename({"after": "month"}).join(lost, keys, "semi")
    last = ended.sort("until", "revenue", "start", "row").unique(keys, keep="last")
    return rows.join(last.select(*keys, cause=CAUSE_OF_END).collect(), keys, "left")


def monthly_movements(business: Business, changes: Changes) -> Iterator[Month]:
    past = business.past
    assert past is not None
    sums = {name: _CHANGE.filter(pl.col("movement") == name).sum() for name in _MOVEMENTS}
    for cause in Cause:
        is_cause = pl.col("cause") == cause.value
        sums[f"{cause} mrr"] = _CHANGE.filter(is_cause).sum()
        sums[f"{cause} customers"] = is_cause.sum()
    levels = pl.col("change", "active", "subscribed")
    totals = changes.rows.group_by("month").agg(levels.sum(), **sums)
    first_month = totals["month"].to_numpy().min(initial=changes.months.start)
    grid = pl.select(month=pl.int_range(first_month, changes.months.stop, dtype=pl.Int32))
    totals = grid.join(totals, "month", "left", maintain_order="left").fill_null(0)
    totals = totals.with_columns(levels.cum_sum()).with_columns(
        start=_CHANGE.shift(fill_value=0),
        subscribed_before=pl.col("subscribed").shift(fill_value=0),
    )

    def amount(units: int) -> float | None:
        return business.amount(abs(units) * changes.unit)

    for row in totals.filter(changes.months.start <= _MONTH).iter_rows(named=True):
        by_cause = {
            cause.value: Churn(customers=row[f"{cause} customers"], mrr=amount(row[f"{cause} mrr"]))
            for cause in Cause
        }
        lost = sum(churn.customers for churn in by_cause.values())
        departures = _state_of_departures(past, row["month"])
        has_rate = row["subscribed_before"] and departures != "missing"
        yield Month(
            month=month_name(row["month"]),
            start=amount(row["start"]),
            **{name: amount(row[name]) for name in _MOVEMENTS},
            end=amount(row["change"]),
            customers=row["active"],
            paused=row["subscribed"] - row["active"],
            lost_customers=lost,
            customer_churn=lost / row["subscribed_before"] if has_rate else None,
            churn_by_cause=by_cause,
            departures=departures,
            partial=past.last_month_is_partial and row["month"] == changes.months[-1],
        )


def _state_of_departures(past: Past, month: int) -> str:
    if past.lacks_departures(month):
        return "missing"
    last_day = min(first_day(month + 1) - 1, past.as_of)
    return "known" if last_day <= past.departures_known_until else "provisional"


def cohorts(business: Business, changes: Changes) -> Iterator[Cohort]:
    """Those from before the export has departures would be only their survivors."""
    assert business.past is not None
    members = business.customers.select("customer", "cohort").drop_nulls()
    sizes = members.group_by("cohort").len().sort("cohort")
    # A customer may have been on a coupon of 100% before they first paid.
    rows = changes.rows.join(members, "customer").with_columns(_MONTH.clip(pl.col("cohort")))
    levels = pl.col("change", "active")
    totals = rows.group_by("cohort", "month").agg(levels.sum())
    grid = sizes.with_columns(month=pl.int_ranges("cohort", changes.months.stop, dtype=pl.Int32))
    totals = grid.explode("month").join(totals, ["cohort", "month"], "left", maintain_order="left")
    courses = totals.group_by("cohort", "len", maintain_order=True).agg(
        levels.fill_null(0).cum_sum()
    )
    for month, size, units, customers in courses.iter_rows():
        if not business.past.lacks_departures(month):
            mrr = [business.amount(total * changes.unit) for total in units]
            yield Cohort(month=month_name(month), size=size, customers=customers, mrr=mrr)
