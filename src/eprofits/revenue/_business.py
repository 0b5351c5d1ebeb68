"""Each customer's state and monthly recurring revenue (MRR) on the day of the export."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self, SupportsFloat

import numpy as np
import polars as pl

from eprofits._records import Record
from eprofits.data._calendar import NEVER, date_of, day_of, horizon_end, month_of, months
from eprofits.data._customers import LabelledCustomers
from eprofits.data._ids import ROW
from eprofits.data.billing._billing import Shape
from eprofits.data.billing._periods import State
from eprofits.data.history._records import Records
from eprofits.data.history._schema import HistorySchema
from eprofits.data.history._timeline import Timeline, blocks_of_customers, rows_of_customers
from eprofits.economics._economics import unit_economics

# The states of a customer besides those of a period.
ON_TRIAL = "on_trial"
LEFT = "left"
NEVER_PAID = "never_paid"
CUSTOMER_STATE = pl.Enum([*(state.value for state in State), ON_TRIAL, LEFT, NEVER_PAID])

# Amounts keep fractions of a cent, so that sums of them agree as closely as their parts do.
DECIMALS = 6

_START = pl.col("start")
_UNTIL = pl.col("until")
_REVENUE = pl.col("revenue")
_STATE = pl.col("state")
_IS_FREE = pl.col("state") == State.FREE.value
IS_ACTIVE = _STATE.is_in([State.PAYING.value, State.PAST_DUE.value, State.NOTICE.value])


class Cause(StrEnum):
    """Why a customer left."""

    VOLUNTARY = "voluntary"
    FAILED_PAYMENT = "failed_payment"
    NOT_KNOWN = "not_known"


CAUSE = pl.Enum([cause.value for cause in Cause])
# That of a period's end.
CAUSE_OF_END = pl.col("failed_payment").replace_strict(
    {True: Cause.FAILED_PAYMENT.value, False: Cause.VOLUNTARY.value},
    default=Cause.NOT_KNOWN.value,
    return_dtype=CAUSE,
)


class Headcount(Record):
    """The customers by their state on the day of the export, and what the active ones pay."""

    active_customers: int
    """[customers] Those who are active on the day of the export."""
    mrr: float | None
    """[money] Their monthly recurring revenue."""
    paused: int
    """[customers] Those who have paused. Nobody is in two of these counts."""
    on_trial: int
    """[customers] Those who are on a trial."""
    on_free_plan: int
    """[customers] Those who are on a free plan."""
    left: int
    """[customers] Those who have left."""
    never_paid: int
    """[customers] All the others."""


@dataclass(frozen=True, kw_only=True)
class Past:
    """What a dated export knows of earlier days."""

    periods: pl.DataFrame  # the timeline's paid periods, without those of free plans
    as_of: int
    last_month_is_partial: bool
    # The export lacks the departures before this month. It is NEVER if it lacks them all.
    departures_from: int | None
    departures_known_until: int  # a day, after which a customer may only be late
    shows_joining: bool  # or else whoever was there when the export begins looks new

    @property
    def year_ago(self) -> int:
        return _year_before(self.as_of)

    def lacks_departures(self, month: int) -> bool:
        return self.departures_from is not None and month < self.departures_from


@dataclass(frozen=True, kw_only=True)
class Business:
    """One export's customers, whatever its shape."""

    # A row for each "customer", in order, with their "id", "state" and "mrr", and the source's
    # "row" that describes them. With a past there are also "next_renewal", "leaves_on", "left_on",
    # "cause", the month of their "cohort", and "mrr_year_ago".
    customers: pl.DataFrame
    id_column: str
    source: pl.DataFrame
    has_revenue: bool
    currency: str | None  # if the export or the exchange rates name it
    left_out: Mapping[str, int]  # rows, by the words that follow "because"
    past: Past | None

    @classmethod
    def from_timeline(cls, schema: HistorySchema, records: Records, timeline: Timeline) -> Self:
        has_revenue = "revenue" in schema.roles
        periods = timeline.paid_periods
        if not has_revenue:  # a lifetime value may stand in its place
            periods = periods.with_columns(revenue=0.0)
        as_of = timeline.as_of
        customers = pl.concat(
            customers_of_periods(
                everyone.lazy(), periods_of_block, as_of=as_of, on_trial=timeline.on_trial
            )
            for everyone, periods_of_block in _in_blocks(_everyone(records, as_of), periods)
        )
        customers = customers.with_columns(id=records.ids.gather(customers["customer"]))
        periods = periods.filter(~_IS_FREE)
        shape = schema.billing.shape
        ends_month = month_of(as_of + 1) > month_of(as_of)
        past = Past(
            periods=periods,
            as_of=as_of,
            last_month_is_partial=not ends_month and shape is not Shape.SNAPSHOTS,
            departures_from=_first_month_with_departures(timeline, periods),
            departures_known_until=timeline.departures_known_until,
            shows_joining=shape in (Shape.SUBSCRIPTIONS, Shape.PLAN_CHANGES),
        )
        at_par = [code for code, rate in schema.billing.exchange_rates.items() if rate == 1]
        return cls(
            customers=customers,
            id_column=records.id_column or ROW,
            source=records.source,
            has_revenue=has_revenue,
            currency=at_par[0] if len(at_par) == 1 else None,
            left_out=_with_unusable_rows(timeline.left_out, records.unusable_rows),
            past=past,
        )

    @classmethod
    def from_labelled_table(cls, table: LabelledCustomers) -> Self:
        """Whoever has a row that did not churn is active."""
        frame = table.frame
        has_revenue = "revenue" in table.roles
        revenue = pl.zeros(len(frame), eager=True)
        if has_revenue:
            billed_months = unit_economics(table.economics).value.billed_months(frame)
            revenue = pl.Series(frame[table.roles["revenue"]].to_numpy().clip(0) / billed_months)
        id_column = table.roles.get("group") or table.roles.get("id")
        ids = frame[id_column] if id_column else pl.Series(table.positions + 1)
        rows = pl.DataFrame({"id": ids, "revenue": revenue, "churned": table.y})
        # Rows without an id are not known to be of one customer.
        rows = rows.with_row_index("row").with_columns(alone=pl.when(ids.is_null()).then("row"))
        has_left = pl.col("churned").all()
        state = pl.when(has_left).then(pl.lit(LEFT)).otherwise(pl.lit(State.PAYING.value))
        customers = rows.group_by("id", "alone", maintain_order=True).agg(
            pl.col("row").sort_by(~pl.col("churned"), "revenue").last(),
            state=state.cast(CUSTOMER_STATE),
            mrr=_REVENUE.filter(~pl.col("churned")).sum(),
        )
        return cls(
            customers=customers.drop("alone").with_row_index("customer"),
            id_column=id_column or ROW,
            source=frame,
            has_revenue=has_revenue,
            currency=None,
            left_out=_with_unusable_rows({}, len(table.source.frame) - len(frame)),
            past=None,
        )

    def amount(self, total: SupportsFloat) -> float | None:
        """A sum of revenue as a result gives it."""
        return round(float(total), DECIMALS) + 0.0 if self.has_revenue else None

    @property
    def headcount(self) -> Headcount:
        by_state = dict(self.customers["state"].value_counts().iter_rows())
        return Headcount(
            active_customers=self.customers.select(IS_ACTIVE.sum()).item(),
            mrr=self.amount(self.customers["mrr"].sum()),
            paused=by_state.get(State.PAUSED, 0),
            on_trial=by_state.get(ON_TRIAL, 0),
            on_free_plan=by_state.get(State.FREE, 0),
            left=by_state.get(LEFT, 0),
            never_paid=by_state.get(NEVER_PAID, 0),
        )


def last_of_each(rows: pl.DataFrame, key: str, order: Sequence[str]) -> pl.DataFrame:
    """For each key in turn, its row that is last by these columns. Most keys have only one."""
    rows = rows.sort(key)
    is_last = pl.col(key).ne_missing(pl.col(key).shift(-1))
    is_alone = is_last & pl.col(key).ne_missing(pl.col(key).shift())
    chosen = rows.filter(~is_alone).sort(key, *order).filter(is_last)
    return pl.concat([rows.filter(is_alone), chosen]).sort(key)


def _year_before(day: int) -> int:
    return day_of(horizon_end(date_of(day), -12))


def _with_unusable_rows(left_out: Mapping[str, int], unusable: int) -> dict[str, int]:
    if not unusable:
        return dict(left_out)
    return {**left_out, "they cannot be used, as the warnings explain": unusable}


def _first_month_with_departures(timeline: Timeline, periods: pl.DataFrame) -> int | None:
    """None if the export has those of all its months."""
    if timeline.spells["exit"].is_null().all():
        # A customer who stays may still have given up one of several subscriptions.
        starts = periods.select("customer", until="start")
        ended = periods.filter(timeline.as_of >= _UNTIL)
        if ended.join(starts, ["customer", "until"], "anti").is_empty():
            return NEVER
    if timeline.first_month > timeline.spells["first"].to_numpy().min():
        return timeline.first_month
    return None


def _everyone(records: Records, as_of: int) -> pl.DataFrame:
    """In order, each "customer" with their "last_row" in the source."""
    rows = records.frame
    if "start" in rows.columns and "date" not in rows.columns:
        rows = rows.select("customer", "row", "start")
        rows = rows.filter((as_of >= _START).fill_null(True))  # the others had not signed up yet
    last_rows = np.full(len(records.ids), -1, np.int32)
    np.maximum.at(last_rows, rows["customer"].to_numpy(), rows["row"].cast(pl.Int32).to_numpy())
    everyone = pl.DataFrame({"last_row": last_rows}).with_row_index("customer")
    return everyone.filter(pl.col("last_row") >= 0).cast({"last_row": pl.UInt32})


def _in_blocks(
    everyone: pl.DataFrame, periods: pl.DataFrame
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Some customers at a time, with their periods."""
    for block in blocks_of_customers(everyone):
        yield block, rows_of_customers(periods, block["customer"].to_numpy())


def customers_of_periods(
    everyone: pl.LazyFrame, periods: pl.DataFrame, as_of: int, on_trial: Sequence[int]
) -> pl.DataFrame:
    """``everyone`` has each "customer", with their "last_row" in the source."""
    today = (
        periods.lazy()
        .filter(as_of < _UNTIL)
        .group_by("customer")
        .agg(
            state=_STATE.min(),
            mrr=_REVENUE.sum(),
            next_renewal=pl.col("renewal").min(),
            leaves_on=pl.col("leaves").max(),
        )
    )
    paid = periods.lazy().filter(~_IS_FREE).with_columns(_UNTIL.clip(None, as_of + 1))
    year_ago = _year_before(as_of)
    lifetime = (
        paid.with_columns(
            first_paid=pl.when(_REVENUE > 0).then(_START),
            mrr_year_ago=_REVENUE * ((year_ago >= _START) & (year_ago < _UNTIL)),
        )
        .group_by("customer")
        .agg(pl.min("first_paid"), pl.sum("mrr_year_ago"), _UNTIL.max(), joined=_START.min())
        .collect()
    )
    # The dearest of their last periods describes a customer.
    order = ["revenue", "start", "row"]
    latest = paid.join(lifetime.lazy(), ["customer", "until"], "semi")
    latest = latest.select("customer", *order, "failed_payment")
    last = last_of_each(latest.collect(), "customer", order)
    last = last.select("customer", "row", cause=CAUSE_OF_END)
    for facts in (today, last.lazy(), lifetime.lazy()):
        everyone = everyone.join(facts, "customer", "full", coalesce=True)

    is_subscribed = (~_IS_FREE).fill_null(False)
    state = (
        pl.when(is_subscribed)
        .then(_STATE.cast(pl.String))
        .when(pl.col("joined").is_not_null())  # whose trial may never have been closed
        .then(pl.lit(LEFT))
        .when(pl.col("customer").is_in(list(on_trial)))
        .then(pl.lit(ON_TRIAL))
        .otherwise(_STATE.cast(pl.String).fill_null(NEVER_PAID))
    )
    customers = everyone.with_columns(state=state.cast(CUSTOMER_STATE)).select(
        "customer",
        pl.coalesce("row", "last_row"),
        "state",
        pl.col("mrr", "mrr_year_ago").fill_null(0),
        "next_renewal",
        leaves_on=pl.when(pl.col("state") == State.NOTICE.value).then("leaves_on"),
        left_on=pl.when(_STATE == LEFT).then(_UNTIL),
        cause=pl.when(_STATE == LEFT).then("cause"),
        cohort=months(pl.coalesce("first_paid", "joined")),
    )
    return customers.sort("customer").collect()
