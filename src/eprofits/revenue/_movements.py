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
from eprofits.data.history._timeline import blocks_of_customers
from eprofits.revenue._business import CAUSE_OF_END, IS_ACTIVE, Business, Cause, Past, last_of_each

_MONTH = pl.col("month")
_CHANGE = pl.col("change")
_UNTIL = pl.col("until")
_MOVEMENTS = ("new", "reactivation", "expansion", "contraction", "churn")
_MOVEMENT = pl.Enum(_MOVEMENTS)
_KEY = pl.col("key")
_MONTHS_IN_KEY = 2**17  # more than there are up to the year 9999
_LARGEST_SUM = 1e18  # that a whole number of 64 bits holds, with room to spare


class Churn(Record):
    """Customers who left, and the MRR that went with them."""

    customers: int
    """[customers] How many left."""
    mrr: float | None
    """[money] The MRR that went with them."""


class Month(Record):
    month: str
    """The month, such as 2024-06."""
    start: float | None
    """[money] The MRR at its start."""
    new: float | None
    """[money] The MRR of new customers."""
    reactivation: float | None
    """[money] The MRR of customers who came back."""
    expansion: float | None
    """[money] The MRR gained from customers who pay more."""
    contraction: float | None
    """[money] The MRR lost to customers who pay less, as a positive amount."""
    churn: float | None
    """[money] The MRR of customers who left, as a positive amount."""
    end: float | None
    """[money] The MRR at its end."""
    customers: int
    """[customers] Those who are active at its end."""
    paused: int
    """[customers] Those who are paused at its end, and so not active."""
    lost_customers: int
    """[customers] Those who left."""
    customer_churn: float | None
    """[share] The customers who left."""
    churn_by_cause: dict[str, Churn]
    """What was lost as `voluntary`, `failed_payment` and `not_known`."""
    departures: str
    """Whether its departures are "known", "provisional" or "missing"."""
    partial: bool
    """Whether the export is from before its last day."""


class Cohort(Record):
    """Those who first paid in one month, at the end of that month and of each later one."""

    month: str
    """The month of first payment."""
    size: int
    """[customers] How many first paid then."""
    customers: list[int]
    """[customers] Those who are active at the end of that month, and of each later one."""
    mrr: list[float | None]
    """[money] Their MRR at the same times."""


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
        rows = pl.concat(
            _changes(periods, past.as_of, units_in_one)
            for periods in blocks_of_customers(past.periods)
        )

        paying = rows["month"].filter(rows["change"] > 0)
        first_month = (rows["month"] if paying.is_empty() else paying).to_numpy()
        return cls(
            rows=rows,
            unit=1 / units_in_one,
            months=range(first_month.min(initial=last_month), last_month + 1),
        )


def _changes(periods: pl.DataFrame, as_of: int, units_in_one: float) -> pl.DataFrame:
    runs_on = as_of < _UNTIL
    periods = periods.with_columns(
        first=_months_of(periods["start"]),
        after=_months_of(periods["until"].clip(None, as_of)) + runs_on,
    )
    levels = _month_end_levels(periods, units_in_one)
    return _with_causes(_name_movements(levels).filter(month_of(as_of) >= _MONTH), periods)


def _months_of(days: pl.Series) -> pl.Series:
    """Looking a day's month up is several times quicker than working it out."""
    if days.is_empty():
        return days
    earliest = days.to_numpy().min()
    calendar = pl.select(months(pl.int_range(earliest, days.to_numpy().max() + 1))).to_series()
    return calendar.gather(days - earliest)


def _month_end_levels(periods: pl.DataFrame, units_in_one: float) -> pl.DataFrame:
    """A customer's "mrr", "active" periods and all "periods", at the end of a month with a step.

    A period adds to the "first" month whose end it covers, and takes away "after" the last.
    """
    amounts = {
        "mrr": (pl.col("revenue") * units_in_one).round().cast(pl.Int64),
        "active": IS_ACTIVE.cast(pl.Int32),
        "periods": pl.lit(1, pl.Int32),
    }
    covering = periods.select("customer", "first", "after", **amounts)
    covering = covering.filter(pl.col("first") < pl.col("after"))
    levels = pl.col(*amounts)
    starts = covering.select(_customer_and("first"), levels)
    ends = covering.select(_customer_and("after"), -levels)
    # Each customer's steps add up to nothing, so one running sum serves all.
    steps = pl.concat([starts, ends]).sort("key").with_columns(levels.cum_sum())
    return steps.filter(_KEY.ne_missing(_KEY.shift(-1)))


def _customer_and(month: str) -> pl.Expr:
    """One number for both, which is much quicker to sort and to look for than two."""
    return (pl.col("customer").cast(pl.Int64) * _MONTHS_IN_KEY + pl.col(month)).alias("key")


def _name_movements(levels: pl.DataFrame) -> pl.DataFrame:
    def change_in(level: pl.Expr) -> pl.Expr:
        return level - level.shift(fill_value=0)  # the last customer's has come back to nothing

    mrr = pl.col("mrr")
    rows = levels.with_columns(
        customer=(_KEY // _MONTHS_IN_KEY).cast(pl.UInt32),
        month=(_KEY % _MONTHS_IN_KEY).cast(pl.Int32),
        change=change_in(mrr),
        active=change_in((pl.col("active") > 0).cast(pl.Int8)),
        subscribed=change_in((pl.col("periods") > 0).cast(pl.Int8)),
    )
    rows = rows.filter(pl.any_horizontal(pl.col("change", "active", "subscribed") != 0))
    last_to_pay = pl.when(mrr > 0).then("customer").forward_fill().shift()
    movement = (
        pl.when(pl.col("periods") == 0)
        .then(pl.lit("churn", _MOVEMENT))
        .when(_CHANGE <= 0)
        .then(pl.lit("contraction", _MOVEMENT))
        .when(mrr > _CHANGE)
        .then(pl.lit("expansion", _MOVEMENT))
        .when(last_to_pay == pl.col("customer"))
        .then(pl.lit("reactivation", _MOVEMENT))
        .otherwise(pl.lit("new", _MOVEMENT))
    )
    return rows.with_columns(movement=movement).drop("mrr", "periods")


def _with_causes(rows: pl.DataFrame, periods: pl.DataFrame) -> pl.DataFrame:
    """The cause is that of the last period to end in the month, and of several the dearest's."""
    is_churn = pl.col("movement") == "churn"
    lost = rows.filter(is_churn)
    order = ["until", "revenue", "start", "row"]
    ended = periods.select(_customer_and("after"), *order, "failed_payment")
    ended = ended.filter(_KEY.is_in(lost["key"].implode()))
    causes = last_of_each(ended, "key", order).select(cause=CAUSE_OF_END)
    return pl.concat([rows.filter(~is_churn), lost.hstack(causes)], how="diagonal").drop("key")


def monthly_movements(business: Business, changes: Changes) -> Iterator[Month]:
    past = business.past
    assert past is not None
    sums = {name: _CHANGE.filter(pl.col("movement") == name).sum() for name in _MOVEMENTS}
    for cause in Cause:
        is_cause = pl.col("cause") == cause.value
        sums[f"{cause} mrr"] = _CHANGE.filter(is_cause).sum()
        sums[f"{cause} customers"] = pl.col("rows").filter(is_cause).sum()
    levels = pl.col("change", "active", "subscribed")
    kinds = changes.rows.lazy().group_by("month", "movement", "cause")
    by_kind = kinds.agg(levels.sum(), rows=pl.len()).collect(engine="streaming")
    totals = by_kind.group_by("month").agg(levels.sum(), **sums)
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
    levels = pl.col("change", "active")
    places = members["customer"].search_sorted(changes.rows["customer"])
    rows = changes.rows.lazy().select(levels, "month", cohort=members["cohort"].gather(places))
    rows = rows.with_columns(_MONTH.clip(pl.col("cohort")))
    totals = rows.group_by("cohort", "month").agg(levels.sum()).collect(engine="streaming")
    grid = sizes.with_columns(month=pl.int_ranges("cohort", changes.months.stop, dtype=pl.Int32))
    totals = grid.explode("month").join(totals, ["cohort", "month"], "left", maintain_order="left")
    courses = totals.group_by("cohort", "len", maintain_order=True).agg(
        levels.fill_null(0).cum_sum()
    )
    for month, size, units, customers in courses.iter_rows():
        if not business.past.lacks_departures(month):
            mrr = [business.amount(total * changes.unit) for total in units]
            yield Cohort(month=month_name(month), size=size, customers=customers, mrr=mrr)
