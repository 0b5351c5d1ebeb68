"""An overview's figures, against a count that looks at every customer on every day."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eprofits.data._calendar import NEVER, day_of
from eprofits.data.billing._periods import FACTS
from eprofits.revenue._business import Business, Past, customers_of_periods
from eprofits.revenue._overview import summarise_business

FIRST_DAY = date(2023, 1, 1)
MOVEMENTS = ("new", "reactivation", "expansion", "contraction", "churn")
CAUSES = {True: "failed_payment", False: "voluntary", None: "not_known"}


@dataclass(frozen=True)
class Period:
    customer: int
    start: date
    until: date
    revenue: float
    state: str
    failed_payment: bool | None


@st.composite
def businesses(draw):
    """Periods that overlap, follow each other, and begin or end on the edges of months."""
    as_of = FIRST_DAY + timedelta(draw(st.sampled_from([40, 58, 364, 424, 500])))
    span = (as_of - FIRST_DAY).days
    offsets = st.integers(0, span) | st.sampled_from([0, 30, 31, span])
    periods = []
    for _ in range(draw(st.integers(1, 14))):
        start = FIRST_DAY + timedelta(draw(offsets))
        until = start + timedelta(draw(st.integers(1, 200) | st.sampled_from([1, 30, 31, 900])))
        state = draw(st.sampled_from(["paying", "paying", "past_due", "notice", "paused"]))
        revenue = 0 if state == "paused" else draw(st.sampled_from([0, 0.1, 9.99, 100 / 3, 250]))
        failed = draw(st.sampled_from([*CAUSES]))
        periods.append(Period(draw(st.integers(0, 4)), start, until, revenue, state, failed))
    return periods, as_of


def overview_of(periods, as_of):
    rows = pl.DataFrame(periods).with_row_index("row")
    day = day_of(as_of)
    rows = rows.with_columns(pl.col("start", "until").cast(pl.Int32), renewal=None, leaves=None)
    rows = rows.cast({**FACTS, "revenue": pl.Float64, "customer": pl.UInt32})
    rows = rows.with_columns(until=pl.when(pl.col("until") > day).then(NEVER).otherwise("until"))
    everyone = rows.group_by("customer").agg(id=pl.col("customer").first(), last_row=pl.max("row"))
    business = Business(
        customers=customers_of_periods(everyone.lazy(), rows, as_of=day, on_trial=[]),
        id_column="id",
        source=rows,
        has_revenue=True,
        currency=None,
        left_out={},
        past=Past(
            periods=rows,
            as_of=day,
            last_month_is_partial=(as_of + timedelta(1)).day > 1,
            departures_from=None,
            departures_known_until=day,
            shows_joining=True,
        ),
    )
    return summarise_business(business, ["revenue"]).to_dict()


def running(periods, customer, day):
    return [
        period
        for period in periods
        if period.customer == customer and period.start <= day < period.until
    ]


def mrr(periods, customer, day):
    return sum(period.revenue for period in running(periods, customer, day))


def is_active(periods, customer, day):
    return any(period.state != "paused" for period in running(periods, customer, day))


def months_day_by_day(periods, as_of):
    days = [FIRST_DAY + timedelta(offset) for offset in range((as_of - FIRST_DAY).days + 1)]
    last_days = {day.strftime("%Y-%m"): day for day in days}
    months = {month: Counter() for month in last_days}
    for customer in {period.customer for period in periods}:
        previous = FIRST_DAY - timedelta(1)
        has_paid = False
        for month, day in last_days.items():
            totals = months[month]
            before = mrr(periods, customer, previous)
            after = mrr(periods, customer, day)
            totals["start"] += before
            totals["end"] += after
            totals["customers"] += is_active(periods, customer, day)
            totals["subscribed_before"] += bool(running(periods, customer, previous))
            if running(periods, customer, previous) and not running(periods, customer, day):
                ended = [old for old in periods if old.customer == customer and old.until <= day]
                last = max(reversed(ended), key=lambda old: (old.until, old.revenue, old.start))
                totals["churn"] += before
                totals["lost_customers"] += 1
                totals[CAUSES[last.failed_payment]] += 1
            elif after < before:
                totals["contraction"] += before - after
            elif before:
                totals["expansion"] += after - before
            else:
                totals["reactivation" if has_paid else "new"] += after
            has_paid = has_paid or after > 0
            previous = day
    return months, last_days


@settings(max_examples=40)
@given(businesses())
def test_every_figure_is_that_of_a_count_day_by_day(business):
    periods, as_of = business
    overview = overview_of(periods, as_of)
    expected, last_days = months_day_by_day(periods, as_of)
    customers = {period.customer for period in periods}

    with_revenue = [month for month, totals in expected.items() if totals["end"]]
    if with_revenue:
        shown = [month["month"] for month in overview["months"]]
        assert shown == [month for month in expected if month >= with_revenue[0]]
    for month in overview["months"]:
        totals = expected[month["month"]]
        for key in ("start", *MOVEMENTS, "end", "customers", "lost_customers"):
            assert month[key] == pytest.approx(totals[key], abs=1e-5), (month["month"], key)
        for cause, churn in month["churn_by_cause"].items():
            assert churn["customers"] == totals[cause]
        at_start = totals["subscribed_before"]
        assert month["customer_churn"] == (month["lost_customers"] / at_start if at_start else None)
        gains = month["new"] + month["reactivation"] + month["expansion"]
        losses = month["contraction"] + month["churn"]
        assert month["start"] + gains - losses == pytest.approx(month["end"], abs=1e-5)

    today = expected[as_of.strftime("%Y-%m")]
    assert overview["active_customers"] == today["customers"]
    assert overview["mrr"] == pytest.approx(today["end"], abs=1e-5)

    year_ago = as_of.replace(year=as_of.year - 1, day=28 if as_of.month == 2 else as_of.day)
    then = {customer: mrr(periods, customer, year_ago) for customer in customers}
    now = {customer: mrr(periods, customer, as_of) for customer in customers if then[customer]}
    if now:
        capped = sum(min(amount, then[customer]) for customer, amount in now.items())
        base = sum(then.values())
        assert overview["net_revenue_retention"] == pytest.approx(sum(now.values()) / base)
        assert overview["gross_revenue_retention"] == pytest.approx(capped / base)
    else:
        assert overview["net_revenue_retention"] is None

    def cohort_of(customer):
        theirs = [period for period in periods if period.customer == customer]
        paid = [period for period in theirs if period.revenue] or theirs
        return min(period.start for period in paid).strftime("%Y-%m")

    assert sum(cohort["size"] for cohort in overview["cohorts"]) == len(customers)
    for cohort in overview["cohorts"]:
        members = [customer for customer in customers if cohort_of(customer) == cohort["month"]]
        days = [day for month, day in last_days.items() if month >= cohort["month"]]
        active = [sum(is_active(periods, member, day) for member in members) for day in days]
        amounts = [sum(mrr(periods, member, day) for member in members) for day in days]
        assert cohort["customers"] == active
        assert cohort["mrr"] == pytest.approx(amounts, abs=1e-5)

    for place, month in enumerate(overview["months"]):
        for key in ("start", *MOVEMENTS, "end", "customers", "lost_customers"):
            parts = [segment["months"][place][key] for segment in overview["segments"]]
            assert sum(parts) == pytest.approx(month[key], abs=1e-5)
