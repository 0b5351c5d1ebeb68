"""A history is read right, or the commands ask."""

from datetime import date

import polars as pl
import pytest

from eprofits import check, prepare
from messages import codes, refused

ROW = pl.int_range(pl.len())
END = pl.col("end_date")
CONTACTS = pl.DataFrame({"role": ["owner", "billing"]})


@pytest.fixture(scope="module")
def subscriptions():
    """Of 200 customers who pay 30 a month, every fourth has left."""
    start = pl.date(2024, 1, 1) + pl.duration(days=ROW * 3)
    return pl.DataFrame({"customer_id": [f"C{number}" for number in range(200)]}).with_columns(
        start_date=start,
        end_date=pl.when(ROW % 4 == 0).then(start + pl.duration(days=40 + ROW % 50)),
        mrr=30.0,
    )


@pytest.fixture(scope="module")
def snapshots():
    """Of 60 customers, one leaves each month."""
    months = pl.date_range(date(2024, 1, 1), date(2024, 12, 1), "1mo", eager=True).alias("month")
    rows = pl.DataFrame({"number": range(60)}).join(months.to_frame(), how="cross")
    rows = rows.filter(pl.col("month").dt.month() <= pl.col("number") + 1)
    return rows.select("month", customer_id=pl.format("C{}", "number"), mrr=30.0)


def status(running):
    return pl.when(END.is_null()).then(running).otherwise(pl.lit("canceled"))


def sometimes(rare, usual):
    return pl.when(ROW % 5 == 0).then(pl.lit(rare)).otherwise(pl.lit(usual))


def test_revenue_that_a_join_repeated_is_not_added_up(subscriptions, snapshots):
    for table in (subscriptions, snapshots):
        with refused("repeated-charges"):
            prepare(table.join(CONTACTS, how="cross"))
    two_each = subscriptions.join(CONTACTS, how="cross").with_columns(subscription_id=ROW)
    assert set(prepare(two_each).table["monthly_revenue"]) == {60}


@pytest.mark.parametrize(
    ("code", "column"),
    [
        ("missing-revenue", pl.when(ROW % 5 > 0).then("mrr")),
        ("unusable-rows", pl.when(ROW % 5 > 0).then("start_date")),
        ("inconsistent-dates", (ROW % 2 == 0).alias("churned")),
        ("ended-without-churn", (ROW % 16 == 0).alias("churned")),
        ("unknown-statuses", status(sometimes("limbo", "active")).alias("status")),
    ],
)
def test_a_fault_in_many_rows_is_refused(subscriptions, code, column):
    with refused(code):
        prepare(subscriptions.with_columns(column), horizon=3)


def test_statuses_of_paying_customers_raise_no_question(subscriptions):
    expected = prepare(subscriptions).table
    late = subscriptions.with_columns(status=status(sometimes("past_due", "active")))
    assert prepare(late, horizon=3).table[expected.columns].equals(expected)
    tiers = subscriptions.with_columns(status=sometimes("Gold", "Silver"))
    assert prepare(tiers, horizon=3, drop="status").table.equals(expected)


def test_missing_revenue_between_two_payments_is_no_departure(snapshots):
    is_gap = pl.col("month").dt.month().is_between(4, 6) & pl.col("customer_id").str.contains("C5.")
    found = prepare(snapshots.with_columns(pl.when(~is_gap).then("mrr")))
    assert "bridged-revenue" in codes(found)
    assert found.table.equals(prepare(snapshots).table)


def test_a_customer_who_leaves_twice_is_one_churner(subscriptions):
    again = subscriptions.drop_nulls().with_columns(pl.col(pl.Date) + pl.duration(days=200))
    checked = check(pl.concat([subscriptions, again]), as_of="2026-12-01")
    assert "Read 200 customers, of whom 50 churned (25.0%)." in checked.verdict


def test_ids_are_found_by_their_values_and_are_no_features(subscriptions, snapshots):
    loyalty = 10**5 + pl.col("customer_id").str.slice(1).cast(pl.Int64) * 4001
    for table in (pl.concat([subscriptions, subscriptions.with_columns(mrr=5.0)]), snapshots):
        table = table.with_columns(card=loyalty).rename({"customer_id": "pol_num"})
        found = prepare(table).to_dict()
        assert found["roles"]["id"] == "pol_num"
        assert "card" in found["excluded"]


def test_ids_that_differ_by_case_stay_apart(snapshots):
    twins = pl.concat([snapshots, snapshots.with_columns(pl.col("customer_id").str.to_lowercase())])
    assert prepare(twins).to_dict()["customers"] == 120
