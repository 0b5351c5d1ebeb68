"""The figures that a finance lead asks for first, of a whole business and of its segments."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import polars as pl

from eprofits._records import Record, Spread
from eprofits.data._calendar import date_of, month_of
from eprofits.data.billing._periods import State
from eprofits.revenue._business import DECIMALS, IS_ACTIVE, Business, Cause, Headcount
from eprofits.revenue._movements import Changes, Churn, Cohort, Month, cohorts, monthly_movements

YEAR = 12  # months
MOST_LEVELS = 12  # of a segment's column, of which the last stands for all the others
_EMPTY = "(empty)"
_OTHERS = "(all others)"
_MRR = pl.col("mrr")
_STATE = pl.col("state")


class Stake(Record):
    """Some running subscriptions: how many customers have one, and what they bring in a month."""

    customers: int
    """[customers] How many have such a subscription."""
    mrr: float | None
    """[money] What those subscriptions bring in a month."""


class AtStake(Record):
    renewal_in_30_days: Stake
    """The subscriptions without notice that renew within 30 days."""
    renewal_in_90_days: Stake
    """Those that renew within 90 days."""
    renewal_unknown: Stake
    """Those whose day of renewal is not known."""
    notice: Stake
    """Those on which notice has been given."""
    past_due: Stake
    """Those whose payment is overdue."""


class Figures(Record):
    """Those of a whole business, or of one segment."""

    headcount: Spread[Headcount]
    customer_churn: float | None = None
    """[share] The customers who are lost in a month, over the latest 12 whole months whose
    departures are known."""
    net_revenue_retention: float | None = None
    """[share] Over 12 months, or null if the export does not show the departures of so many."""
    gross_revenue_retention: float | None = None
    """[share] The same, with each customer capped at their MRR of a year before."""
    churn_by_cause: dict[str, Churn] | None = None
    """What was lost in the latest 12 months as `voluntary`, `failed_payment` and `not_known`, or
    null if the export has no departures."""
    at_stake: AtStake | None = None
    """The revenue that may end soon."""
    months: Sequence[Month] = ()
    """How the MRR moved in each month."""
    cohorts: Sequence[Cohort] = ()
    """The customers by their month of first payment."""


class Segment(Record):
    column: str
    """A column of `--segment`."""
    value: str
    """The value in it that these customers have."""
    figures: Spread[Figures]


class LeftOut(Record):
    rows: int
    """[rows] How many are left out."""
    reason: str
    """Why they are no paid period."""


class BusinessOverview(Record):
    as_of: str | None
    """[date] The day of the export."""
    currency: str | None
    """The symbol or code that labels amounts."""
    whole: Spread[Figures]
    segments: list[Segment]
    """The same figures for each value of each column of `--segment`."""
    left_out: list[LeftOut]
    """The rows that are no paid period."""


def left_out_rows(business: Business) -> list[LeftOut]:
    return [LeftOut(rows=rows, reason=reason) for reason, rows in business.left_out.items()]


def summarise_business(business: Business, segment_columns: Sequence[str]) -> BusinessOverview:
    changes = None if business.past is None else Changes.from_past(business.past)
    segments: list[Segment] = []
    for column in segment_columns:
        segments += _segments(business, changes, column)
    return BusinessOverview(
        as_of=None if business.past is None else date_of(business.past.as_of).isoformat(),
        currency=business.currency,
        whole=_figures(business, changes),
        segments=segments,
        left_out=left_out_rows(business),
    )


def customer_table(business: Business) -> pl.DataFrame:
    """What a user gets to see of each customer."""
    mrr = _MRR.round(DECIMALS) if business.has_revenue else pl.lit(None, pl.Float64)
    table = business.customers.select(_STATE, mrr=mrr)
    if business.past is not None:
        dates = pl.col("next_renewal", "leaves_on", "left_on").cast(pl.Date)
        table = table.hstack(business.customers.select(dates, "cause"))
    id_column = "id" if business.id_column in table.columns else business.id_column
    return table.insert_column(0, business.customers["id"].alias(id_column))


def _figures(business: Business, changes: Changes | None) -> Figures:
    if changes is None:
        return Figures(headcount=business.headcount)
    months = list(monthly_movements(business, changes))
    net, gross = _revenue_retention(business)
    return Figures(
        headcount=business.headcount,
        customer_churn=_customer_churn(months),
        net_revenue_retention=net,
        gross_revenue_retention=gross,
        churn_by_cause=_churn_by_cause(business, months),
        at_stake=_at_stake(business),
        months=months,
        cohorts=list(cohorts(business, changes)),
    )


def settled_months(months: Sequence[Month]) -> list[tuple[Month, Month]]:
    """The latest year of whole months whose departures are known, each after the one before it."""
    pairs = [
        (before, month)
        for before, month in pairwise(months)
        if month.departures == "known" and not month.partial
    ]
    return pairs[-YEAR:]


def _customer_churn(months: Sequence[Month]) -> float | None:
    """The share of customers that is lost in a month."""
    pairs = settled_months(months)
    at_start = sum(before.customers + before.paused for before, _ in pairs)
    return sum(month.lost_customers for _, month in pairs) / at_start if at_start else None


def _churn_by_cause(business: Business, months: Sequence[Month]) -> dict[str, Churn] | None:
    latest = [month for month in months[-YEAR:] if month.departures != "missing"]
    if not latest:
        return None
    totals = {}
    for cause in Cause:
        losses = [month.churn_by_cause[cause] for month in latest]
        totals[cause.value] = Churn(
            customers=sum(lost.customers for lost in losses),
            mrr=business.amount(sum(lost.mrr or 0 for lost in losses)),
        )
    return totals


def _revenue_retention(business: Business) -> tuple[float | None, float | None]:
    """Net and gross, of the customers who had any MRR twelve months ago."""
    past = business.past
    assert past is not None
    then = pl.col("mrr_year_ago")
    customers = business.customers.select(then, _MRR).filter(then > 0)
    if customers.is_empty() or past.lacks_departures(month_of(past.year_ago + 1)):
        return None, None
    shares = customers.select(
        net=_MRR.sum() / then.sum(), gross=pl.min_horizontal(_MRR, then).sum() / then.sum()
    )
    return shares["net"].item(), shares["gross"].item()


def _at_stake(business: Business) -> AtStake:
    assert business.past is not None
    as_of = business.past.as_of
    running = business.past.periods.select("customer", "until", "state", "renewal", "revenue")
    running = running.filter(pl.col("until") > as_of, IS_ACTIVE)
    has_notice = pl.col("state") == State.NOTICE.value
    renewal = pl.col("renewal")

    def stake(condition: pl.Expr) -> Stake:
        periods = running.filter(condition)
        return Stake(
            customers=periods["customer"].n_unique(), mrr=business.amount(periods["revenue"].sum())
        )

    return AtStake(
        renewal_in_30_days=stake(~has_notice & (renewal <= as_of + 30)),
        renewal_in_90_days=stake(~has_notice & (renewal <= as_of + 90)),
        renewal_unknown=stake(~has_notice & renewal.is_null()),
        notice=stake(has_notice),
        past_due=stake(pl.col("state") == State.PAST_DUE.value),
    )


def _segments(business: Business, changes: Changes | None, column: str) -> Iterator[Segment]:
    """A customer is in one segment for all their past, so that the segments add up to the whole."""
    cells = business.source[column].gather(business.customers["row"])
    levels = cells.cast(pl.String).fill_null(_EMPTY)
    sizes = business.customers.group_by(level=levels).agg(_MRR.sum(), IS_ACTIVE.sum(), pl.len())
    ranked = sizes.sort("mrr", "state", "len", "level", descending=[True, True, True, False])
    names = ranked["level"].to_list()
    groups = [(name, [name]) for name in names[:MOST_LEVELS]]
    if len(names) > MOST_LEVELS:
        groups[-1] = (_OTHERS, names[MOST_LEVELS - 1 :])
    for name, members in groups:
        customers = business.customers.filter(levels.is_in(members))
        yield Segment(column=column, value=name, figures=_figures_of(customers, business, changes))


def _figures_of(customers: pl.DataFrame, business: Business, changes: Changes | None) -> Figures:
    """Those of some of the customers, over the months of the whole business."""
    segment = replace(business, customers=customers)
    if business.past is None or changes is None:
        return _figures(segment, None)
    is_member = pl.col("customer").is_in(customers["customer"].implode())
    past = replace(business.past, periods=business.past.periods.filter(is_member))
    return _figures(
        replace(segment, past=past), replace(changes, rows=changes.rows.filter(is_member))
    )
